//! Links each file's kernels, and reports what shows only across files.

use std::collections::HashMap;
use std::sync::Arc;

use cuf_ir::Image;
use cuf_sema::typed::{Declarations, Intent, Passing};
use cuf_syntax::Diagnostic;

use crate::front::Compiled;
use crate::guard;
use crate::load::Sources;

/// One of the user's files, with its kernels linked.
pub(crate) struct Linked {
    pub name: Arc<str>,
    pub declarations: Declarations,
    pub images: Vec<Image>,
}

pub(crate) fn link(files: Vec<Compiled>, sources: &mut Sources<'_>) -> Option<Vec<Linked>> {
    if !definitions_are_unique(&files, sources) {
        return None;
    }
    let units: Vec<_> = files.iter().map(|file| &file.ir).collect();
    let mut errors = Vec::new();
    let mut linked = Vec::new();
    for file in files.iter().filter(|file| !file.built_in) {
        guard::working_on(&file.name);
        match cuf_ir::link(&file.ir, &units) {
            Ok(images) => linked.push(Linked {
                name: file.name.clone(),
                declarations: file.declarations.clone(),
                images,
            }),
            Err(found) => errors.extend(found),
        }
    }
    for (index, error) in errors.iter().enumerate() {
        if !errors[..index].contains(error) {
            sources.report(
                &Diagnostic::error(sources.line(&error.file, error.line), &error.message)
                    .help(&error.help),
            );
        }
    }
    linked.iter().for_each(|file| warn_of_hidden_writes(file, sources));
    errors.is_empty().then_some(linked)
}

fn definitions_are_unique(files: &[Compiled], sources: &mut Sources<'_>) -> bool {
    let mut defined = HashMap::new();
    let mut unique = true;
    for unit in files.iter().filter(|file| !file.built_in).map(|file| &file.ir) {
        for header in unit.functions.iter().map(|func| &func.header) {
            let here = (&unit.files[header.loc.file as usize], header.loc.line);
            if let Some(first) = defined.insert(&header.symbol, here) {
                let [here, first] = [here, first].map(|(file, line)| sources.line(file, line));
                sources.report(
                    &Diagnostic::error(
                        here,
                        format!("procedure `{}` is defined twice", header.name),
                    )
                    .label(first, "first defined here"),
                );
                unique = false;
            }
        }
    }
    unique
}

fn warn_of_hidden_writes(file: &Linked, sources: &mut Sources<'_>) {
    let declared = file
        .declarations
        .modules
        .iter()
        .flat_map(|module| &module.kernels)
        .chain(&file.declarations.external_kernels);
    for kernel in declared {
        let symbol = cuf_lower::symbol(&kernel.signature.name);
        for code in file
            .images
            .iter()
            .flat_map(|image| &image.kernels)
            .filter(|code| code.header().symbol == symbol)
        {
            for ((dummy, (origin, _)), param) in
                kernel.signature.dummies.iter().zip(&kernel.dummies).zip(&code.abi.arguments)
            {
                if dummy.intent == Some(Intent::In)
                    && dummy.passing != Passing::Value
                    && code.effects.written_params.contains(param)
                {
                    let message = format!(
                        "`{}` is `intent(in)`, but a procedure that it is passed to may write it",
                        dummy.name
                    );
                    let warning = Diagnostic::warning(
                        sources.line(&origin.file, origin.line),
                        message,
                    )
                    .note("its binding takes `&mut`")
                    .help("declaring that procedure's argument `intent(in)` will show the write");
                    sources.report(&warning);
                }
            }
        }
    }
}
