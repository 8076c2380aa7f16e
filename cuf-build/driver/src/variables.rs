//! The object that holds the table of each variable that the runtime keeps on a device.

use std::collections::{BTreeMap, BTreeSet};

use cuf_codegen::{HostText, Variable};
use cuf_sema::typed::Memory;

use crate::load::Owner;
use crate::output::Backend;
use crate::{Artifact, Error, Program};

impl Program {
    /// Nothing, if there is no such variable.
    pub(crate) fn variable_object(&self, backend: &Backend<'_>) -> Result<Option<Artifact>, Error> {
        let images = self.files.iter().flat_map(|file| &file.images);
        let reached: BTreeSet<_> =
            images.flat_map(|image| image.variables().map(|(symbol, _)| symbol)).collect();
        let mut variables = BTreeMap::new();
        let mut first = None;
        for file in &self.files {
            for (name, global) in &file.declarations.globals {
                let (symbol, on_device) = (cuf_lower::symbol(name), global.is_on_device());
                let is_ours =
                    !matches!(file.owner, Owner::Import(_)) && !self.prefixes.is_imported(&symbol);
                if if on_device { is_ours } else { reached.contains(&symbol) } {
                    first.get_or_insert(&file.name);
                    variables.entry(symbol.clone()).or_insert_with(|| Variable {
                        global: cuf_lower::global(&file.declarations, name),
                        managed: on_device
                            && matches!(global.memory, Memory::Managed | Memory::Unified),
                        host: (!on_device).then_some(symbol),
                    });
                }
            }
        }
        let Some(file) = first else { return Ok(None) };
        let (unit, options) =
            (cuf_codegen::variable_tables(&variables, &self.prefixes), self.options());
        let bytes = backend.cached(file, "variables", &unit, || {
            Ok(HostText::of_data(&unit, &options).compile(backend.llvm, &options)?)
        })?;
        Ok(Some(Artifact { path: format!("{}.cuf/variables.o", self.config.name), bytes }))
    }
}
