//! The names that a misspelt one may stand for. Each list is sorted, so that a tie always falls the same way.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use cuf_syntax::{Diagnostic, limits};

use super::scope::FILE;
use super::units::ModuleState;
use super::{Checker, intrinsics};
use crate::builtin;
use crate::interface::Uses;

impl Checker<'_> {
    /// Adds the module that would declare `name`, or else the visible name that is most like it.
    pub fn suggest_declared(&mut self, diagnostic: Diagnostic, name: &str) -> Diagnostic {
        if let Some(help) = builtin::missing_use(name) {
            return diagnostic.help(help);
        }
        if !self.may_suggest() {
            return diagnostic;
        }
        let mut candidates = Vec::new();
        for id in self.chain(name).into_iter().chain([FILE]) {
            let scope = self.scope_at(id);
            candidates.extend(scope.order.iter().map(|&name| name.to_owned()));
            candidates.extend(scope.generics.keys().cloned());
            let uses = scope.uses.clone();
            candidates.extend(self.used_names(&uses));
        }
        diagnostic
            .suggest(name, candidates.into_iter().chain(intrinsics::names().map(str::to_owned)))
    }

    /// What a `use` of `module` may list.
    pub fn public_names(&mut self, module: &str) -> BTreeSet<String> {
        if self.may_suggest() { self.used_names(&Uses::of(module, false)) } else { BTreeSet::new() }
    }

    /// What a `use` may name.
    pub fn module_names(&mut self) -> BTreeSet<String> {
        if !self.may_suggest() {
            return BTreeSet::new();
        }
        let known = self.known_modules.iter().filter(|it| !matches!(it.1, ModuleState::Missing));
        let built_in = builtin::MODULES.iter().map(|&(name, _)| name.to_owned());
        known.map(|(name, _)| name.clone()).chain(self.modules.names()).chain(built_in).collect()
    }

    /// Each suggestion looks at every name, so they end where the errors that are shown do.
    fn may_suggest(&mut self) -> bool {
        self.suggestions += 1;
        self.suggestions <= limits::ERRORS
    }

    /// The names that some `use` statements bring in.
    fn used_names(&mut self, uses: &Uses) -> BTreeSet<String> {
        let mut names = Vec::new();
        self.add_used_names(uses, &mut HashSet::new(), &mut names);
        names.into_iter().collect()
    }

    fn add_used_names(
        &mut self,
        uses: &Uses,
        seen: &mut HashSet<Arc<str>>,
        names: &mut Vec<String>,
    ) {
        names.extend(uses.listed.keys().cloned());
        for (module, _) in &uses.whole {
            let fresh = module.as_ref().filter(|&module| seen.insert(Arc::clone(module)));
            let Some(module) = fresh.and_then(|module| self.reached_module(module)) else {
                continue;
            };
            let start = names.len();
            names.extend(module.entities.keys().chain(module.generics.keys()).cloned());
            self.add_used_names(&module.uses, seen, names);
            let access = &module.access;
            if access.private_by_default || access.listed.values().any(|public| !public) {
                names.extract_if(start.., |name| !access.is_public(name)).for_each(drop);
            }
        }
    }
}
