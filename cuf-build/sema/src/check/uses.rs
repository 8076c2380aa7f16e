//! Use association: `use` statements, and the search for a name through the modules that they name.

use std::collections::HashSet;
use std::sync::Arc;

use cuf_syntax::{Diagnostic, Span, ast};

use super::scope::{Found, ScopeId};
use super::units::ModuleState;
use super::{Checked, Checker, error, intrinsics};
use crate::builtin::{builtin_module, is_well_known};
use crate::interface::{Callee, Entity, Interface, Use};

/// All that a scope's `use` statements give for one name.
#[derive(Default)]
pub struct Imported {
    /// Each entity, with its module and its name there. More than one is ambiguous.
    entities: Vec<(Arc<Interface>, String, Entity)>,
    pub specifics: Vec<Arc<Callee>>,
    pub generic: bool,
    /// Whether the search reached a module that could not be found.
    incomplete: bool,
}

impl Imported {
    pub fn has_entity(&self) -> bool {
        !self.entities.is_empty()
    }

    /// The module of a user's entity that a declaration of this name would clash with.
    pub fn clash(&self) -> Option<&str> {
        self.entities
            .iter()
            .map(|(module, ..)| module.name())
            .find(|name| builtin_module(name).is_none())
    }
}

impl<'a> Checker<'a> {
    pub fn use_statement(&mut self, statement: &'a ast::Use) {
        let interface = self.used_module(&statement.module);
        let interface = self.report(interface).ok();
        let names = |item: &ast::UseItem| {
            (item.local.as_ref().unwrap_or(&item.remote).to_string(), item.remote.to_string())
        };
        let module = interface.as_ref().map(|interface| interface.name().to_owned());
        self.here_mut().uses.push(Use {
            module,
            only: statement.only,
            private: false,
            names: statement.items.iter().map(names).collect(),
        });
        let Some(interface) = interface else { return };

        for item in &statement.items {
            let (name, module) = (item.remote.to_string(), interface.name());
            let found = self.search(vec![(Some(module.to_owned()), name.clone(), true, false)]);
            if found.has_entity() || found.generic || found.incomplete {
                continue;
            }
            let message = format!("module `{module}` has no public `{name}`");
            let candidates = self.public_names(module);
            let diagnostic = Diagnostic::error(item.remote.span(), message);
            self.note(Err(diagnostic.suggest(&name, candidates).into()));
            self.here_mut().uses.push(Use {
                module: None,
                only: true,
                private: false,
                names: vec![names(item)],
            });
        }
    }

    pub fn used_module(&mut self, name: &ast::Name) -> Checked<Arc<Interface>> {
        let whole = self.modules.imported(name.as_str()).unwrap_or(name.as_str());
        match self.find_module(whole, name.span)? {
            Some(interface) => Ok(interface),
            None if is_well_known(name.as_str()) => {
                let diagnostic = Diagnostic::unsupported(name.span, format!("module `{name}`"));
                Err(match name.as_str() {
                    "mpi" => {
                        let mut diagnostic = diagnostic.help(cuf_syntax::NEEDS_MPI);
                        diagnostic.message = "module `mpi` is provided only with `--mpi`".into();
                        diagnostic
                    }
                    "mpi_f08" => diagnostic
                        .help("`use mpi` has the same routines, with integers for handles"),
                    _ => diagnostic.note("cargo-cuf does not provide this module yet"),
                }
                .into())
            }
            None => {
                let diagnostic =
                    Diagnostic::error(name.span, format!("cannot find module `{name}`"));
                Err(diagnostic.suggest(name.as_str(), self.module_names()).into())
            }
        }
    }

    fn find_module(&mut self, name: &str, span: Span) -> Checked<Option<Arc<Interface>>> {
        match self.known_modules.get(name) {
            Some(ModuleState::Done(interface)) => Ok(Some(Arc::clone(interface))),
            Some(ModuleState::Missing) => Ok(None),
            Some(ModuleState::Active) => {
                error(span, format!("module `{name}` uses itself, directly or through others"))
            }
            Some(ModuleState::Pending(module)) => self.module(module, span).map(Some),
            None => {
                let found = self.modules.find(name);
                self.known_modules.insert(
                    name.to_owned(),
                    found.clone().map_or(ModuleState::Missing, ModuleState::Done),
                );
                Ok(found)
            }
        }
    }

    /// A module that an interface names, which has been analyzed if it exists.
    pub fn reached_module(&mut self, name: &str) -> Option<Arc<Interface>> {
        self.find_module(name, Span::default()).ok().flatten()
    }

    pub fn imported(&mut self, id: ScopeId, name: &str) -> Arc<Imported> {
        let scope = self.scope_at(id);
        if let Some(imported) = scope.imported.get(name) {
            return Arc::clone(imported);
        }
        let imported = Arc::new(self.search(sources(&scope.uses, name, false).collect()));
        if !self.scope_at(id).uses.is_empty() {
            self.scope_at_mut(id).imported.insert(name.to_owned(), Arc::clone(&imported));
        }
        imported
    }

    fn search(&mut self, mut pending: Vec<Source>) -> Imported {
        let (mut found, mut seen) = (Imported::default(), HashSet::new());
        while let Some(source) = pending.pop() {
            if !seen.insert(source.clone()) {
                continue;
            }
            let (module, name, listed, private) = source;
            let Some(module) = module.and_then(|module| self.reached_module(&module)) else {
                found.incomplete = true;
                continue;
            };
            if !private && !module.access.is_public(&name) {
                continue;
            }
            let specifics = module.generics.get(&name);
            found.generic |= specifics.is_some();
            found.specifics.extend(specifics.into_iter().flatten().cloned());
            // Unless it is listed, an intrinsic must not clash with a user's name.
            let entity = module.entities.get(&name).cloned().or_else(|| {
                let has_intrinsics = matches!(module.name(), "cudafor" | "cudadevice");
                (listed && has_intrinsics && intrinsics::is_known(&name))
                    .then(|| Entity::Intrinsic(name.clone()))
            });
            if specifics.is_some() || matches!(entity, None | Some(Entity::Type(_))) {
                pending.extend(sources(&module.uses, &name, listed));
            }
            let is_new = |entity: &Entity| {
                !found.entities.iter().any(|(other_module, other_name, other)| {
                    match (entity, other) {
                        (Entity::Intrinsic(a), Entity::Intrinsic(b)) => a == b,
                        (Entity::Procedure(a), Entity::Procedure(b)) => a.name == b.name,
                        (Entity::External(a, _), Entity::External(b, _)) => a == b,
                        _ => other_module.name == module.name && *other_name == name,
                    }
                })
            };
            if let Some(entity) = entity.filter(is_new) {
                found.entities.push((module, name, entity));
            }
        }
        // The built-in modules may know a name that a user's compiler does not.
        if found.clash().is_some() {
            found.entities.retain(|(module, ..)| builtin_module(module.name()).is_none());
        }
        found.entities.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        found
    }

    pub fn use_associated(&mut self, id: ScopeId, name: &ast::Name) -> Checked<Option<Found>> {
        let imported = self.imported(id, name.as_str());
        let (module, remote, entity) = match &imported.entities[..] {
            [] => return Ok(None),
            [only] => only,
            // Procedures that share their generic's name are told apart by their arguments.
            several
                if imported.generic
                    && several.iter().all(|it| matches!(it.2, Entity::Procedure(_))) =>
            {
                return Ok(None);
            }
            [(first, ..), (second, ..), ..] => {
                let (first, second) = (first.name(), second.name());
                let message =
                    format!("`{name}` is ambiguous: it comes from both `{first}` and `{second}`");
                return Err(Diagnostic::error(name.span, message)
                    .help("rename one, or leave it out with `only:`")
                    .into());
            }
        };
        self.adopt(entity, name.span)?;
        let own = self.module_scopes.get(module.name()).map(|scope| self.scope_at(*scope));
        let span =
            own.and_then(|scope| scope.symbols.get(remote.as_str())).map(|symbol| symbol.span);
        Ok(Some(Found { entity: entity.clone(), span, module: Some(Arc::clone(&module.name)) }))
    }

    /// Whether a module that could not be found might have declared `name`.
    pub fn may_be_missing(&mut self, name: &str) -> bool {
        self.chain(name).into_iter().any(|id| self.imported(id, name).incomplete)
    }
}

/// A module to look in, the name there, whether a `use` on the way listed it, and whether it may be private.
type Source = (Option<String>, String, bool, bool);

fn sources<'u>(uses: &'u [Use], name: &'u str, listed: bool) -> impl Iterator<Item = Source> + 'u {
    uses.iter().flat_map(move |statement| {
        // As nvfortran has it, `a => a_d` also hides the same module's own `a`.
        let renamed = || {
            let same_module = uses.iter().filter(|other| other.module == statement.module);
            same_module
                .flat_map(|other| &other.names)
                .any(|(local, remote)| (remote == name) != (local == name))
        };
        let whole = (!statement.only && !renamed())
            .then(|| (statement.module.clone(), name.to_owned(), listed, statement.private));
        let named = statement.names.iter().filter(move |(local, _)| local == name);
        named
            .map(|(_, remote)| (statement.module.clone(), remote.clone(), true, false))
            .chain(whole)
    })
}
