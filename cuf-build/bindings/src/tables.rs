//! Declares the tables that describe compiled code to the runtime. They are in the library's objects.

use std::collections::BTreeMap;
use std::fmt::Write;

use cuf_codegen::{CompiledKernel, Prefixes};
use cuf_ir::Symbol;
use cuf_sema::typed::Name;

use crate::{File, Library, indent};

/// The private Rust module that declares them.
pub(crate) const MODULE: &str = "__cuf";

/// The path of the static that remembers the device of the library's allocatable variables.
pub(crate) fn home() -> String {
    format!("{MODULE}::HOME")
}

pub(crate) struct Tables<'a> {
    prefixes: &'a Prefixes,
    externs: String,
    declared: usize,
    kernels: BTreeMap<&'a Symbol, &'a CompiledKernel>,
}

impl<'a> Tables<'a> {
    pub fn new(prefixes: &'a Prefixes, files: &[File<'a>]) -> Tables<'a> {
        let modules = files.iter().flat_map(|file| &file.modules);
        let kernels = modules.flat_map(|module| &module.kernels).map(|k| (&k.symbol, k)).collect();
        Tables { prefixes, externs: String::new(), declared: 0, kernels }
    }

    /// The path of a kernel's table, and its description.
    pub fn kernel(&mut self, symbol: &Symbol) -> (String, &'a CompiledKernel) {
        (self.declare(&cuf_ir::kernel_table(symbol), "Kernel"), self.kernels[symbol])
    }

    /// The path of a variable's table.
    pub fn variable(&mut self, symbol: &Symbol) -> String {
        self.declare(&cuf_ir::variable_table(symbol), "Variable")
    }

    /// The path of a handle's table.
    pub fn handle(&mut self, name: &Name) -> String {
        self.declare(&cuf_lower::convention::handle_symbol(name), "Table")
    }

    pub fn finish(self, library: &Library<'_>) -> String {
        if !library.has_objects {
            return String::new();
        }
        let (name, externs) = (library.name, indent(&self.externs));
        let home = if library.prefixes.exported || !library.imports.is_empty() {
            "#[allow(unused_imports)]\npub use ::cuf_sys::__private::host::HOME;"
        } else {
            "pub static HOME: ::std::sync::OnceLock<::cuf_sys::Device> = ::std::sync::OnceLock::new();"
        };
        format!(
            "#[link(name = {name:?}, kind = \"static\")]\nunsafe extern \"C\" {{\n{externs}}}\n{home}\n"
        )
    }

    fn declare(&mut self, symbol: &str, ty: &str) -> String {
        let name = format!("{}_{}", ty.to_uppercase(), self.declared);
        self.declared += 1;
        _ = writeln!(
            self.externs,
            "#[link_name = {:?}]\npub safe static {name}: ::cuf_sys::__private::{ty};",
            self.prefixes.link_name(symbol)
        );
        format!("{MODULE}::{name}")
    }
}
