//! Links each file's kernels and host code, and reports what shows only across files.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cuf_ir::{Image, Linkage, Unit};
use cuf_sema::typed::{Declarations, Intent, Passing};
use cuf_syntax::Diagnostic;

use crate::front::Compiled;
use crate::load::Sources;
use crate::{Config, guard, host};

/// A file, with its kernels linked.
pub(crate) struct Linked {
    pub name: Arc<str>,
    /// If so, it has no images and gets no bindings.
    pub built_in: bool,
    pub declarations: Declarations,
    pub images: Vec<Image>,
    pub host: Unit,
    pub summary: cuf_bindings::Summary,
}

pub(crate) fn link(
    mut files: Vec<Compiled>,
    config: &Config,
    sources: &mut Sources<'_>,
) -> Option<Vec<Linked>> {
    let keeps_main = |name: &str| {
        config.whole_program
            && config.main_file.as_ref().is_none_or(|main| main.as_os_str() == name)
    };
    for file in files.iter_mut().filter(|file| !keeps_main(&file.name)) {
        file.code.host.functions.retain(|func| *func.header.symbol != *host::MAIN);
    }
    let users = || files.iter().filter(|file| !file.built_in).map(|file| &file.code);
    if !definitions_are_unique(users().map(|code| &code.device), sources)
        || !definitions_are_unique(users().map(|code| &code.host), sources)
    {
        return None;
    }
    let mut hosts: Vec<_> =
        files.iter_mut().map(|file| std::mem::take(&mut file.code.host)).collect();
    leave_commons_to_mpi(&files, &mut hosts);
    cuf_ir::settle_commons(&mut hosts);
    let units: Vec<_> = files.iter().map(|file| &file.code.device).collect();
    let mut errors = Vec::new();
    let mut linked = Vec::new();
    for (file, mut host) in files.iter().zip(hosts) {
        guard::working_on(&file.name);
        if !host.imports.is_empty() {
            cuf_ir::adopt_library(&mut host, &units);
        }
        match if file.built_in { Ok(Vec::new()) } else { cuf_ir::link(&file.code.device, &units) } {
            Ok(images) => linked.push(Linked {
                name: file.name.clone(),
                built_in: file.built_in,
                declarations: file.code.declarations.clone(),
                images,
                host,
                summary: file.code.summary.clone(),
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

/// MPI knows `MPI_IN_PLACE` and its kin by their addresses, in `common` blocks that its library defines.
/// A copy of ours would go unrecognized wherever the linker did not export it, as in a `cdylib`.
fn leave_commons_to_mpi(files: &[Compiled], hosts: &mut [Unit]) {
    let of_mpi = files.iter().zip(&*hosts).filter(|(file, _)| file.of_mpi);
    let globals = of_mpi.flat_map(|(_, host)| &host.globals);
    let commons = globals.filter(|(_, global)| global.linkage == Linkage::Common);
    let symbols: HashSet<_> = commons.map(|(symbol, _)| symbol.clone()).collect();
    hosts.iter_mut().for_each(|host| host.globals.retain(|symbol, _| !symbols.contains(symbol)));
}

fn definitions_are_unique<'a>(
    units: impl Iterator<Item = &'a Unit>,
    sources: &mut Sources<'_>,
) -> bool {
    let mut defined = HashMap::new();
    let mut unique = true;
    let mut reported = HashSet::new();
    for unit in units {
        let headers = unit.functions.iter().map(|func| &func.header);
        for header in
            headers.filter(|h| h.host.as_ref().is_none_or(|h| h.linkage == Linkage::Public))
        {
            let Some(file) = unit.files.get(header.loc.file as usize) else { continue };
            let here = (file, header.loc.line);
            // A procedure may have several entries.
            if let Some(first) =
                defined.insert(&header.symbol, here).filter(|_| reported.insert(here))
            {
                let [here, first] = [here, first].map(|(file, line)| sources.line(file, line));
                let error = if *header.symbol == *host::MAIN {
                    Diagnostic::error(here, "there is more than one main program")
                        .label(first, "the first is here")
                        .help("leave one of the files out, and build it by itself")
                } else {
                    Diagnostic::error(here, format!("procedure `{}` is defined twice", header.name))
                        .label(first, "first defined here")
                };
                sources.report(&error);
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
