//! What the bindings take from the libraries whose modules the Fortran uses.
//!
//! Those have bindings of their own, in their crates and perhaps private there. So these repeat only
//! the types that they need.

use std::collections::BTreeSet;

use cuf_sema::typed::{Declarations, Module, Type};

use crate::names::Names;
use crate::{File, Summary, handle};

/// An imported library.
pub struct Import<'a> {
    /// What docs call it.
    pub package: &'a str,
    /// What its files declare.
    pub declarations: Vec<&'a Declarations>,
    /// The summaries that its own bindings were made from.
    pub summaries: Vec<&'a Summary>,
}

/// Names the crates that hold imported objects, since rustc links no crate that Rust does not name.
pub fn link_crates(crates: &[String]) -> String {
    let line = |name: &String| {
        let name = Names::default().value(name);
        format!("\n#[allow(unused_extern_crates)]\nextern crate {name} as _;\n")
    };
    crates.iter().map(line).collect()
}

/// Imported files, with nothing public but the handles that the procedures of `files` can take or give.
pub(crate) fn wanted(imports: &[Import<'_>], files: &[File<'_>]) -> Vec<Declarations> {
    let mut mentioned = BTreeSet::new();
    for File { declarations, .. } in files {
        let modules = || declarations.modules.iter();
        let methods = modules().flat_map(|it| &it.handles).flat_map(|it| &it.methods);
        let procedures = modules().flat_map(|it| &it.procedures).chain(methods.map(|it| &it.2));
        for procedure in procedures.chain(&declarations.external_procedures) {
            let result = procedure.signature.result.iter().map(|(ty, _)| ty);
            for ty in procedure.signature.dummies.iter().map(|dummy| &dummy.ty).chain(result) {
                if let Type::Derived(name) | Type::Class(Some(name)) = ty {
                    mentioned.insert(name);
                }
            }
        }
    }
    let trim = |file: &&Declarations| {
        let modules = file.modules.iter().filter_map(|module| {
            let mut handles = module.handles.clone();
            handles.retain(|it| handle::lineage(file, &it.name).any(|it| mentioned.contains(it)));
            (!handles.is_empty()).then(|| Module {
                name: module.name.clone(),
                origin: module.origin.clone(),
                handles,
                ..Module::default()
            })
        });
        Declarations {
            modules: modules.collect(),
            types: file.types.clone(),
            ..Declarations::default()
        }
    };
    imports.iter().flat_map(|import| &import.declarations).map(trim).collect()
}

/// A module's name in its own library.
pub(crate) fn plain(module: &str) -> &str {
    module.split(cuf_ir::IMPORTED).next().unwrap_or(module)
}
