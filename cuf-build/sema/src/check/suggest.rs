//! The names that a misspelt one may stand for. Each list is sorted, so that a tie always falls the same way.

use std::collections::{BTreeSet, HashSet};

use cuf_syntax::Diagnostic;

use super::scope::FILE;
use super::units::ModuleState;
use super::{Checker, intrinsics};
use crate::builtin;
use crate::interface::Use;

impl Checker<'_> {
    /// Adds the module that would declare `name`, or else the visible name that is most like it.
    pub fn suggest_declared(&mut self, diagnostic: Diagnostic, name: &str) -> Diagnostic {
        if let Some(help) = builtin::missing_use(name) {
            return diagnostic.help(help);
        }
        let mut candidates = Vec::new();
        for id in self.chain(name).into_iter().chain([FILE]) {
            let scope = self.scope_at(id);
            candidates.extend(scope.order.iter().map(|&name| name.to_owned()));
            candidates.extend(scope.generics.keys().cloned());
            let uses = scope.uses.clone();
            candidates.extend(self.used_names(&uses, &mut HashSet::new()));
        }
        diagnostic
            .suggest(name, candidates.into_iter().chain(intrinsics::names().map(str::to_owned)))
    }

    /// What a `use` of `module` may list.
    pub fn public_names(&mut self, module: &str) -> BTreeSet<String> {
        let module = Some(module.to_owned());
        let whole = Use { module, only: false, private: false, names: Vec::new() };
        self.used_names(&[whole], &mut HashSet::new())
    }

    /// What a `use` may name.
    pub fn module_names(&self) -> BTreeSet<String> {
        let known = self.known_modules.iter().filter(|it| !matches!(it.1, ModuleState::Missing));
        let built_in = builtin::MODULES.iter().map(|&(name, _)| name.to_owned());
        known.map(|(name, _)| name.clone()).chain(self.modules.names()).chain(built_in).collect()
    }

    /// The names that some `use` statements bring in, apart from those of the modules in `seen`.
    fn used_names(&mut self, uses: &[Use], seen: &mut HashSet<String>) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for statement in uses {
            names.extend(statement.names.iter().map(|(local, _)| local.clone()));
            let whole = statement.module.as_ref().filter(|_| !statement.only);
            let fresh = whole.filter(|&module| seen.insert(module.clone()));
            let Some(module) = fresh.and_then(|module| self.reached_module(module)) else {
                continue;
            };
            let own = module.entities.keys().chain(module.generics.keys()).cloned();
            let all = own.chain(self.used_names(&module.uses, seen));
            names.extend(all.filter(|name| module.access.is_public(name)));
        }
        names
    }
}
