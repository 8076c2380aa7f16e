//! The search for a name through the modules that a scope uses, and those that they use.
//!
//! Where modules make public all that they use, a search may reach most of a project. So answers are kept
//! for the whole build, and a name that no module has is not searched for at all.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Checker, intrinsics};
use crate::builtin::builtin_module;
use crate::interface::{Callee, Entity, Source};

/// What is known of the names in one build's modules. Its files may share it, on any threads.
#[derive(Default)]
pub struct Lookups(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// The modules whose names are in `names`, as are those of all that they use without `only`. Each
    /// says whether one of those could not be found.
    modules: HashMap<Arc<str>, bool>,
    names: HashSet<String>,
    answers: HashMap<Source, Arc<Imported>>,
}

/// All that some `use` statements give for one name.
#[derive(Default)]
pub struct Imported {
    /// Each entity, after its module and its name there. More than one is ambiguous.
    pub entities: Vec<(Arc<str>, Arc<str>, Entity)>,
    pub specifics: Vec<Arc<Callee>>,
    pub generic: bool,
    /// Whether the search reached a module that could not be found.
    pub incomplete: bool,
}

impl Imported {
    pub fn has_entity(&self) -> bool {
        !self.entities.is_empty()
    }

    /// The module of a user's entity that a declaration of this name would clash with.
    pub fn clash(&self) -> Option<&str> {
        let mut modules = self.entities.iter().map(|(module, ..)| &**module);
        modules.find(|name| builtin_module(name).is_none())
    }

    fn add_entity(&mut self, new: (Arc<str>, Arc<str>, Entity)) {
        let is_it = |old: &(Arc<str>, Arc<str>, Entity)| match (&new.2, &old.2) {
            (Entity::Intrinsic(a), Entity::Intrinsic(b)) => a == b,
            (Entity::Procedure(a), Entity::Procedure(b)) => a.name == b.name,
            (Entity::External(a, _), Entity::External(b, _)) => a == b,
            _ => (&old.0, &old.1) == (&new.0, &new.1),
        };
        if !self.entities.iter().any(is_it) {
            self.entities.push(new);
        }
    }

    fn include(&mut self, other: &Imported) {
        other.entities.iter().for_each(|entity| self.add_entity(entity.clone()));
        self.specifics.extend(other.specifics.iter().cloned());
        self.generic |= other.generic;
        self.incomplete |= other.incomplete;
    }

    /// A module that is reached in two ways gives its specifics twice.
    fn drop_repeats(&mut self) {
        let mut seen = HashSet::new();
        self.specifics.retain(|callee| seen.insert(Arc::as_ptr(callee)));
    }
}

impl Checker<'_> {
    /// What all of `sources` give together.
    pub fn search(&mut self, sources: Vec<Source>) -> Imported {
        let mut found = Imported::default();
        for source in sources.into_iter().rev() {
            let Some(module) = &source.module else {
                found.incomplete = true;
                continue;
            };
            let incomplete = self.enter_names(module);
            // A `use` may list an intrinsic, which is among no module's names.
            if source.listed || incomplete || self.known_names().names.contains(&*source.name) {
                found.include(&self.answer(source));
            }
        }
        found.drop_repeats();
        // The built-in modules may know a name that a user's compiler does not.
        if found.clash().is_some() {
            found.entities.retain(|(module, ..)| builtin_module(module).is_none());
        }
        found.entities.sort_by(|a, b| a.0.cmp(&b.0));
        found
    }

    fn known_names(&self) -> MutexGuard<'_, Known> {
        self.lookups.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Enters the names that a module may give, and says whether it may give others too.
    fn enter_names(&mut self, start: &Arc<str>) -> bool {
        if let Some(&incomplete) = self.known_names().modules.get(start) {
            return incomplete;
        }
        let (mut pending, mut opened) = (vec![Arc::clone(start)], HashSet::new());
        while let Some(name) = pending.pop() {
            let module = self.reached_module(&name);
            let known = &mut *self.known_names();
            let Some(module) = module.filter(|_| !known.modules.contains_key(&name)) else {
                continue;
            };
            let used = || module.uses.whole.iter().map(|(module, _)| module.as_ref());
            if opened.insert(Arc::clone(&name)) {
                pending.push(name);
                pending.extend(used().flatten().filter(|it| !opened.contains(*it)).cloned());
                continue;
            }
            let own = module.entities.keys().chain(module.generics.keys());
            known.names.extend(own.chain(module.uses.listed.keys()).cloned());
            let incomplete =
                used().any(|used| used.and_then(|it| known.modules.get(it)) != Some(&false));
            known.modules.insert(name, incomplete);
        }
        self.known_names().modules.get(start) != Some(&false)
    }

    fn answer(&mut self, start: Source) -> Arc<Imported> {
        if let Some(answer) = self.known_names().answers.get(&start) {
            return Arc::clone(answer);
        }
        let (mut found, mut seen) = (Imported::default(), HashSet::new());
        let mut pending = vec![start.clone()];
        while let Some(source) = pending.pop() {
            if !seen.insert(source.clone()) {
                continue;
            }
            if let Some(answer) = self.known_names().answers.get(&source) {
                found.include(answer);
                continue;
            }
            let Source { module, name, listed, private } = source;
            let Some(module) = module.and_then(|module| self.reached_module(&module)) else {
                found.incomplete = true;
                continue;
            };
            if !private && !module.access.is_public(&name) {
                continue;
            }
            let specifics = module.generics.get(&*name);
            found.generic |= specifics.is_some();
            found.specifics.extend(specifics.into_iter().flatten().cloned());
            // Unless it is listed, an intrinsic must not clash with a user's name.
            let entity = module.entities.get(&*name).cloned().or_else(|| {
                let has_intrinsics = matches!(module.name(), "cudafor" | "cudadevice");
                (listed && has_intrinsics && intrinsics::is_known(&name))
                    .then(|| Entity::Intrinsic(name.to_string()))
            });
            if specifics.is_some() || matches!(entity, None | Some(Entity::Type(_))) {
                pending.extend(module.uses.sources(&name, listed));
            }
            if let Some(entity) = entity {
                found.add_entity((Arc::clone(&module.name), name, entity));
            }
        }
        found.drop_repeats();
        let found = Arc::new(found);
        // What one module settles is as quickly found again.
        if seen.len() > 1 {
            self.known_names().answers.insert(start, Arc::clone(&found));
        }
        found
    }
}
