//! Finds a device function, and what it calls, among all the units of a build.

use std::collections::HashMap;

use crate::*;

/// The device code of a build. It is made once, for all the files that are linked against it.
pub struct Library<'a> {
    functions: HashMap<&'a Symbol, (&'a Unit, &'a Function)>,
    imports: HashMap<&'a Symbol, Vec<&'a Import>>,
}

impl<'a> Library<'a> {
    /// Of these units. Where several have a copy of a type's routine, the last is taken.
    pub fn new(units: impl IntoIterator<Item = &'a Unit>) -> Self {
        let mut library = Library { functions: HashMap::new(), imports: HashMap::new() };
        for unit in units {
            let functions = unit.functions.iter().map(|func| (&func.header.symbol, (unit, func)));
            library.functions.extend(functions);
            unit.functions.iter().for_each(|func| _ = library.imports.remove(&func.header.symbol));
            for import in &unit.imports {
                library.imports.entry(&import.from).or_default().push(import);
            }
        }
        library
    }

    /// A function, after its unit.
    pub(super) fn get(&self, symbol: &Symbol) -> Option<&(&'a Unit, &'a Function)> {
        self.functions.get(symbol)
    }

    pub(super) fn imports(&self, caller: &Function) -> &[&'a Import] {
        self.imports.get(&caller.header.symbol).map_or(&[], Vec::as_slice)
    }
}
