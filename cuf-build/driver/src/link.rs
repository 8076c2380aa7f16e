//! Links each file's kernels and host code, and reports what shows only across files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use cuf_codegen::Prefixes;
use cuf_ir::{Image, Linkage, Unit};
use cuf_sema::typed::{Declarations, Intent, Passing};
use cuf_syntax::Diagnostic;

use crate::front::{Code, Compiled};
use crate::load::{Owner, Sources};
use crate::reach::Reach;
use crate::{Cache, Config, Error, guard, host};

/// A file, with its kernels linked.
pub(crate) struct Linked {
    pub name: Arc<str>,
    /// Only the user's have images and bindings, and an imported one has no host code either.
    pub owner: Owner,
    pub declarations: Declarations,
    pub images: Vec<Image>,
    pub host: Unit,
    pub summary: cuf_bindings::Summary,
}

pub(crate) fn link(
    mut files: Vec<Compiled>,
    config: &Config,
    cache: Option<&Cache>,
    sources: &mut Sources<'_>,
) -> Result<Option<Vec<Linked>>, Error> {
    let keeps_main = |Compiled { name, owner, .. }: &Compiled| {
        config.whole_program
            && *owner == Owner::User
            && config.main_file.as_ref().is_none_or(|main| main.as_os_str() == &**name)
    };
    for file in files.iter_mut().filter(|file| !keeps_main(file)) {
        file.code.host.functions.retain(|func| *func.header.symbol != *host::MAIN);
    }
    let users = || files.iter().filter(|file| file.owner != Owner::BuiltIn).map(|file| &file.code);
    if !definitions_are_unique(users().map(|code| &code.device), sources)
        || !definitions_are_unique(users().map(|code| &code.host), sources)
        || !imported_commons_are_kept(&files, sources)
    {
        return Ok(None);
    }
    let mut hosts: Vec<_> =
        files.iter_mut().map(|file| std::mem::take(&mut file.code.host)).collect();
    leave_commons_to_mpi(&files, &mut hosts);
    let mut errors = cuf_ir::settle_commons(&mut hosts).err().unwrap_or_default();
    let units = cuf_ir::Library::new(files.iter().map(|file| &file.code.device));
    let reach = Reach::new(&files);
    let images = config.jobs.map(&files, |file| {
        guard::working_on(&file.name);
        let has_kernels = file.code.device.functions.iter().any(|it| it.header.kernel.is_some());
        if file.owner != Owner::User || !has_kernels {
            return Ok(Ok(Vec::new()));
        }
        let (slot, key) = (("link", &file.name), reach.key(file));
        Ok(cache.and_then(|cache| cache.get(&slot, key)).map(Ok).unwrap_or_else(|| {
            cuf_ir::link(&file.code.device, &units)
                .inspect(|images| _ = cache.inspect(|cache| cache.put(&slot, key, images)))
        }))
    })?;
    for (file, host) in files.iter().zip(&mut hosts) {
        guard::working_on(&file.name);
        if let Owner::Import(_) = file.owner {
            *host = Unit::default();
        } else if !host.imports.is_empty() {
            cuf_ir::adopt_library(host, &units);
        }
    }
    let mut linked = Vec::new();
    for ((Compiled { name, owner, code, .. }, host), images) in
        files.into_iter().zip(hosts).zip(images)
    {
        let Code { declarations, summary, .. } = code;
        match images {
            Ok(images) => linked.push(Linked { name, owner, declarations, images, host, summary }),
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
    Ok(errors.is_empty().then_some(linked))
}

/// What starts the symbols of these files.
pub(crate) fn prefixes(files: &[Compiled], config: &Config) -> Prefixes {
    let mut externals = BTreeMap::new();
    for Compiled { owner, code, .. } in files {
        let Some(import) = config.import(*owner) else { continue };
        let on_device = code.device.functions.iter().map(|func| func.header.symbol.clone());
        let on_host = code.declarations.external_procedures.iter();
        for symbol in on_device.chain(on_host.map(|it| cuf_lower::symbol(&it.signature.name))) {
            let name = symbol.strip_prefix("_.").and_then(|path| path.split('.').next());
            externals.extend(name.map(|name| (name.to_owned(), import.prefix.clone())));
        }
    }
    Prefixes { own: config.prefix.clone(), exported: config.exported, externals }
}

/// An imported library's objects have settled the size and the values of its `common` blocks.
fn imported_commons_are_kept(files: &[Compiled], sources: &mut Sources<'_>) -> bool {
    let commons = |imported: bool| {
        let files = files
            .iter()
            .filter(move |it| it.owner != Owner::BuiltIn && (it.owner != Owner::User) == imported);
        let globals =
            files.flat_map(|file| file.code.host.globals.iter().map(move |it| (file, it)));
        globals.filter(|(_, (_, global))| global.linkage == Linkage::Common)
    };
    let mut settled = HashMap::new();
    for (file, (symbol, global)) in commons(true) {
        let (_, size, has_values) = settled.entry(symbol).or_insert((&file.name, 0, false));
        *size = global.layout.size.max(*size);
        *has_values |= !global.is_zero();
    }
    let mut kept = true;
    for (file, (symbol, global)) in commons(false) {
        let Some(&(other, size, has_values)) = settled.get(symbol) else { continue };
        let change = match has_values && global.layout.size > size {
            true => "makes it larger",
            false if !global.is_zero() => "gives it initial values",
            false => continue,
        };
        let name = symbol.trim_start_matches(cuf_ir::FOREIGN).trim_end_matches('_');
        let message =
            format!("`{name}` is shared with `{other}` of another crate, and this file {change}");
        let error = Diagnostic::error(sources.line(&file.name, 1), message);
        sources.report(&error.help("do that in the other crate, or rename the `common` block"));
        kept = false;
    }
    kept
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
