//! Compiles each file's host code to an object, and tells which symbols it takes from outside.

use std::collections::BTreeSet;

use cuf_codegen::HostText;
use cuf_ir::{FOREIGN, Op};

use crate::link::Linked;
use crate::output::{Backend, stem, unsound};
use crate::{Artifact, Error, Program, guard};

/// The symbol of a main program.
pub(crate) const MAIN: &str = "=main";

impl Program {
    /// Whether one of its files has a main program.
    pub fn has_main(&self) -> bool {
        self.own_files().any(|file| file.declarations.program.is_some())
    }

    /// The symbols that host code takes from outside the program: the runtime's, C's and libraries'.
    pub fn foreign_symbols(&self) -> BTreeSet<&str> {
        let hosts = || self.files.iter().map(|file| &file.host);
        let functions = || hosts().flat_map(|host| &host.functions);
        let globals = hosts().flat_map(|host| host.globals.keys());
        let defined: BTreeSet<_> =
            functions().map(|func| &func.header.symbol).chain(globals).collect();
        let foreign = functions().flat_map(|func| &func.insts).filter_map(|inst| match &inst.op {
            Op::Global(symbol) if !defined.contains(symbol) => symbol.strip_prefix(FOREIGN),
            _ => None,
        });
        foreign.collect()
    }

    /// The files that have host code or host data.
    pub(crate) fn hosts(&self) -> Vec<&Linked> {
        let is_empty =
            |file: &Linked| file.host.functions.is_empty() && file.host.globals.is_empty();
        self.files.iter().filter(|file| !is_empty(file)).collect()
    }

    pub(crate) fn host_text(&self, file: &Linked) -> Result<HostText, Error> {
        guard::working_on(&file.name);
        let verified = cuf_ir::verify_host(&file.host)
            .map_err(|error| unsound(&error, &file.host.files, file))?;
        Ok(HostText::new(verified, &self.options(), &self.config.debug_root.to_string_lossy()))
    }

    pub(crate) fn host_objects(&self, backend: &Backend<'_>) -> Result<Vec<Artifact>, Error> {
        let (files, options) = (self.hosts(), self.options());
        let objects = self.config.jobs.map(&files, |file| {
            let input = (&file.host, self.config.debug_root.as_os_str());
            backend.cached(&file.name, "host", &input, || {
                Ok(self.host_text(file)?.compile(backend.llvm, &options)?)
            })
        })?;
        let artifact = |(number, (file, bytes))| Artifact {
            path: format!("{}.cuf/host{number}-{}.o", self.config.name, stem(file)),
            bytes,
        };
        Ok(files.into_iter().zip(objects).enumerate().map(artifact).collect())
    }
}
