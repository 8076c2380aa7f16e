//! The names by which the linker and the runtime know symbols, which keep libraries apart.

use std::collections::BTreeMap;

use cuf_ir::{FOREIGN, IMPORTED};

use crate::mangle;

/// What starts the symbols of a library, and of those that it imports.
#[derive(Clone, Debug, Default, Hash)]
pub struct Prefixes {
    /// That of the library being compiled.
    pub own: String,
    /// Whether other libraries' kernels may reach its variables.
    pub exported: bool,
    /// By name, that of each imported procedure that is in no module, and so has none in its symbol.
    pub externals: BTreeMap<String, String>,
}

impl Prefixes {
    /// A symbol of host code, as the linker sees it.
    pub fn link_name(&self, symbol: &str) -> String {
        match (symbol.strip_prefix(FOREIGN), self.imported(symbol)) {
            (Some(exact), _) => exact.to_owned(),
            (None, Some((prefix, symbol))) => format!("{}${}", mangle(prefix), mangle(&symbol)),
            (None, None) => format!("{}${}", mangle(&self.own), mangle(symbol)),
        }
    }

    /// A variable that the runtime owns, as PTX names it. Its table has one name for all PTX modules.
    pub(crate) fn variable_name(&self, symbol: &str) -> String {
        if self.exported || self.imported(symbol).is_some() {
            self.link_name(symbol)
        } else {
            mangle(symbol)
        }
    }

    /// Whether a symbol belongs to an imported library.
    pub fn is_imported(&self, symbol: &str) -> bool {
        self.imported(symbol).is_some()
    }

    /// The prefix of the imported library that a symbol belongs to, and the symbol there.
    fn imported<'a>(&'a self, symbol: &'a str) -> Option<(&'a str, String)> {
        let (module, rest) = symbol.split_once('.')?;
        match module.split_once(IMPORTED) {
            Some((module, prefix)) => Some((prefix, format!("{module}.{rest}"))),
            None if module == "_" => {
                Some((self.externals.get(rest.split('.').next()?)?, symbol.to_owned()))
            }
            None => None,
        }
    }
}
