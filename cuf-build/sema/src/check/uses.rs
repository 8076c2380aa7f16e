//! Use association: `use` statements, the modules that they name, and what a name means through them.

use std::sync::Arc;

use cuf_syntax::{Diagnostic, Span, ast};

use super::lookup::Imported;
use super::scope::{Found, ScopeId};
use super::units::ModuleState;
use super::{Checked, Checker, error};
use crate::builtin::is_well_known;
use crate::interface::{Entity, Interface, Source};

impl<'a> Checker<'a> {
    pub fn use_statement(&mut self, statement: &'a ast::Use) {
        let interface = self.used_module(&statement.module);
        let module = self.report(interface).ok().map(|interface| Arc::clone(&interface.name));
        if !statement.only {
            self.here_mut().uses.whole.insert((module.clone(), false));
        }
        for item in &statement.items {
            let local = item.local.as_ref().unwrap_or(&item.remote).to_string();
            let name = item.remote.to_string();
            self.here_mut().uses.list(&module, local.clone(), name.clone());
            let (used, remote) = (module.clone(), name.as_str().into());
            let source = Source { module: used, name: remote, listed: true, private: false };
            let found = self.search(vec![source]);
            if found.has_entity() || found.generic || found.incomplete {
                continue;
            }
            let whole = module.as_deref().unwrap_or_default();
            let message = format!("module `{whole}` has no public `{name}`");
            let candidates = self.public_names(whole);
            let diagnostic = Diagnostic::error(item.remote.span(), message);
            self.note(Err(diagnostic.suggest(&name, candidates).into()));
            self.here_mut().uses.list(&None, local, name);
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
        if scope.uses.is_empty() {
            return Arc::clone(&self.nothing_imported);
        }
        if let Some(imported) = scope.imported.get(name) {
            return Arc::clone(imported);
        }
        let imported = Arc::new(self.search(scope.uses.sources(&name.into(), false)));
        self.scope_at_mut(id).imported.insert(name.to_owned(), Arc::clone(&imported));
        imported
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
                let message =
                    format!("`{name}` is ambiguous: it comes from both `{first}` and `{second}`");
                return Err(Diagnostic::error(name.span, message)
                    .help("rename one, or leave it out with `only:`")
                    .into());
            }
        };
        self.adopt(entity, name.span)?;
        let own = self.module_scopes.get(&**module).map(|scope| self.scope_at(*scope));
        let span = own.and_then(|scope| scope.symbols.get(&**remote)).map(|symbol| symbol.span);
        Ok(Some(Found { entity: entity.clone(), span, module: Some(Arc::clone(module)) }))
    }

    /// Whether a module that could not be found might have declared `name`.
    pub fn may_be_missing(&mut self, name: &str) -> bool {
        self.chain(name).into_iter().any(|id| self.imported(id, name).incomplete)
    }
}
