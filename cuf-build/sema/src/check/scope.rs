//! Scopes and their symbols, and what a name means where it is written.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cuf_syntax::{Diagnostic, Span, ast};

use super::collect::Object;
use super::frame::Frame;
use super::lookup::Imported;
use super::procedure::{Definition, Heading};
use super::{Checked, Checker, Failure, data, error, intrinsics};
use crate::interface::{Access, Entity, Uses};
use crate::typed::{Name, VarId};
use crate::types::dim3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScopeId(usize);

/// The scope of the file's external procedures. It is the parent of none.
pub const FILE: ScopeId = ScopeId(0);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ScopeKind {
    #[default]
    File,
    Module,
    /// A procedure that the file defines, a main program or `block data`.
    Procedure,
    /// An interface body.
    Interface,
    /// A `block`, or a construct with names of its own.
    Block,
}

#[derive(Default)]
pub struct Scope<'a> {
    pub kind: ScopeKind,
    pub parent: Option<ScopeId>,
    pub frame: usize,
    pub module: Option<Arc<str>>,
    /// The procedures and blocks that it is in, each followed by a dot.
    pub path: String,
    /// The only names of the parent that it sees, where it does not see all.
    pub imports: Option<Vec<&'a str>>,
    /// Whether the parent's `implicit` statements apply.
    pub inherits_implicit: bool,
    pub implicit_none: bool,
    pub implicit: Vec<&'a ast::ImplicitRule>,
    pub uses: Uses,
    pub imported: HashMap<String, Arc<Imported>>,
    pub access: Access,
    pub symbols: HashMap<&'a str, Symbol<'a>>,
    /// The names that its statements declare, as they first appear.
    pub order: Vec<&'a str>,
    pub generics: BTreeMap<String, Vec<&'a ast::Name>>,
    pub save_all: bool,
    /// Whether it is in the body of a `!$cuf` loop, which is device code within a host procedure.
    pub in_kernel_loop: bool,
    /// Whether one of its declarations is being resolved.
    pub specifying: bool,
    pub data: Vec<data::Set<'a>>,
    pub vars: Vec<VarId>,
    /// Its `common` and `equivalence` statements, and those that give a block a label.
    pub overlays: Vec<&'a ast::Decl>,
    /// The interfaces of its separate module procedures.
    pub separate: HashMap<&'a str, &'a ast::Procedure>,
    /// The dummies and the result that an interface in another file gives it.
    pub inherited: HashMap<String, VarId>,
    pub internals: Vec<Definition<'a>>,
}

pub struct Symbol<'a> {
    pub span: Span,
    pub doc: Option<&'a str>,
    pub declared: Declared<'a>,
    pub state: State,
}

/// What the source says of a name.
#[derive(Clone)]
pub enum Declared<'a> {
    Object(Object<'a>),
    Type(&'a ast::DerivedType),
    Procedure(Heading<'a>),
    Enumerator { previous: Option<&'a ast::Name>, value: Option<ast::ExprId> },
}

pub enum State {
    Pending,
    Resolving,
    Resolved(Entity),
}

/// An entity, and where it comes from.
pub struct Found {
    pub entity: Entity,
    /// Its declaration, if that is in this file.
    pub span: Option<Span>,
    /// The module that it is used from.
    pub module: Option<Arc<str>>,
}

impl Found {
    /// Points a diagnostic about this entity at its declaration.
    pub fn explain(&self, diagnostic: Diagnostic, name: &ast::Name) -> Diagnostic {
        match (self.span, &self.module) {
            (Some(span), _) => diagnostic.label(span, format!("`{name}` is declared here")),
            (None, Some(module)) => {
                diagnostic.note(format!("`{name}` is declared in module `{module}`"))
            }
            (None, None) => diagnostic,
        }
    }
}

impl<'a> Checker<'a> {
    pub fn scope_at(&self, id: ScopeId) -> &Scope<'a> {
        &self.scopes[id.0]
    }

    pub fn scope_at_mut(&mut self, id: ScopeId) -> &mut Scope<'a> {
        &mut self.scopes[id.0]
    }

    pub fn here(&self) -> &Scope<'a> {
        self.scope_at(self.scope)
    }

    pub fn here_mut(&mut self) -> &mut Scope<'a> {
        self.scope_at_mut(self.scope)
    }

    /// Adds a scope that has a frame of its own.
    pub fn add_scope(&mut self, scope: Scope<'a>, frame: Frame) -> ScopeId {
        self.scopes.push(Scope { frame: self.frames.len(), ..scope });
        self.frames.push(frame);
        ScopeId(self.scopes.len() - 1)
    }

    /// Runs `analyze` in a new block scope, and gives the variables that it declared.
    pub fn in_block<T>(&mut self, analyze: impl FnOnce(&mut Self) -> T) -> (T, Vec<VarId>) {
        self.in_block_of(self.scope, analyze)
    }

    /// Likewise, for a block of the current frame that sees the names of `parent`.
    pub fn in_block_of<T>(
        &mut self,
        parent: ScopeId,
        analyze: impl FnOnce(&mut Self) -> T,
    ) -> (T, Vec<VarId>) {
        let outer = self.scope;
        let number = self.frame_mut().flow.next_construct().0;
        self.scopes.push(Scope {
            kind: ScopeKind::Block,
            parent: Some(parent),
            frame: self.here().frame,
            module: self.here().module.clone(),
            path: format!("{}{number}.", self.here().path),
            inherits_implicit: true,
            in_kernel_loop: self.here().in_kernel_loop,
            ..Scope::default()
        });
        self.scope = ScopeId(self.scopes.len() - 1);
        let result = analyze(self);
        let vars = std::mem::take(&mut self.here_mut().vars);
        self.scope = outer;
        (result, vars)
    }

    /// The procedure or module that the current scope is, or is a block of.
    pub fn unit_scope(&self) -> ScopeId {
        let mut id = self.scope;
        while let Scope { kind: ScopeKind::Block, parent: Some(parent), .. } = self.scope_at(id) {
            id = *parent;
        }
        id
    }

    /// The scopes in which `name` is looked for, innermost first.
    pub fn chain(&self, name: &str) -> Vec<ScopeId> {
        std::iter::successors(Some(self.scope), |id| {
            let scope = self.scope_at(*id);
            scope
                .parent
                .filter(|_| scope.imports.as_ref().is_none_or(|names| names.contains(&name)))
        })
        .collect()
    }

    pub fn qualify(&self, name: &str) -> Name {
        Name {
            module: self.here().module.clone(),
            name: format!("{}{name}", self.here().path).into(),
        }
    }

    /// What `name` stands for, if it is declared and is not only generic.
    pub fn lookup(&mut self, name: &ast::Name) -> Checked<Option<Found>> {
        for id in self.chain(name.as_str()) {
            if let Some(symbol) = self.scope_at(id).symbols.get(name.as_str()) {
                let span = Some(symbol.span);
                let entity = self.resolve(id, name.as_str(), name.span)?;
                return Ok(Some(Found {
                    entity: self.as_seen(entity, id, name)?,
                    span,
                    module: None,
                }));
            }
            if let Some(var) = self.scope_at(id).inherited.get(name.as_str()) {
                let entity = self.as_seen(Entity::Local(*var), id, name)?;
                return Ok(Some(Found { entity, span: None, module: None }));
            }
            if let Some(found) = self.use_associated(id, name)? {
                return Ok(Some(Found { entity: self.as_seen(found.entity, id, name)?, ..found }));
            }
        }
        let in_host_code =
            self.is_host() && self.scope_at(self.unit_scope()).kind != ScopeKind::Module;
        let entity = match name.as_str() {
            "dim3" => Entity::Type(dim3()),
            text if in_host_code && intrinsics::geometry(text).is_some() => return Ok(None),
            text if intrinsics::is_variable(text) => Entity::Intrinsic(text.to_owned()),
            _ => return Ok(None),
        };
        Ok(Some(Found { entity, span: None, module: None }))
    }

    /// The entity of a symbol of this scope, which is worked out on first use.
    pub fn resolve(&mut self, id: ScopeId, name: &str, used: Span) -> Checked<Entity> {
        let Some((&name, symbol)) = self.scope_at(id).symbols.get_key_value(name) else {
            return Err(Failure::Reported);
        };
        let (span, doc, declared) = match &symbol.state {
            State::Resolved(entity) => return Ok(entity.clone()),
            State::Resolving => {
                return error(used, format!("the declaration of `{name}` depends on itself"));
            }
            State::Pending => (symbol.span, symbol.doc, symbol.declared.clone()),
        };
        self.within(id, used, |this| {
            this.sources.reach(span);
            this.set_state(name, State::Resolving);
            let origin = this.origin(span, doc);
            let outer = std::mem::replace(&mut this.here_mut().specifying, true);
            let result = match declared {
                Declared::Object(object) => this.object(name, span, origin, &object),
                Declared::Type(definition) => this.derived_type(definition, origin),
                Declared::Procedure(procedure) => {
                    this.procedure_interface(procedure, false).map(Entity::Procedure)
                }
                Declared::Enumerator { previous, value } => this.enumerator(previous, value, span),
            };
            this.here_mut().specifying = outer;
            // What cannot be compiled yet is in the way only where code needs it.
            let can_wait = matches!(this.here().kind, ScopeKind::Module | ScopeKind::Interface);
            let entity = match result.as_ref().err().and_then(Failure::feature) {
                Some(feature) if can_wait => Entity::Unsupported(feature),
                _ => this.report(result).unwrap_or(Entity::Broken),
            };
            this.set_state(name, State::Resolved(entity.clone()));
            Ok(entity)
        })
    }

    /// Resolves every symbol of the current scope, so that an unused one is checked too.
    pub fn resolve_all(&mut self) {
        let mut names = self.here().order.clone();
        // Procedures come last, since a type that their dummies need may itself name them.
        names.sort_by_key(|name| {
            matches!(self.here().symbols[name].declared, Declared::Procedure(_))
        });
        for name in names {
            let resolved = self.resolve(self.scope, name, self.here().symbols[name].span);
            self.note(resolved.map(drop));
        }
        self.check_generics();
        self.finish_types();
        self.lay_out_overlays();
        self.apply_data();
    }

    pub fn set_state(&mut self, name: &str, state: State) {
        if let Some(symbol) = self.here_mut().symbols.get_mut(name) {
            symbol.state = state;
        }
    }

    /// Gives a name a meaning that no declaration gives it.
    pub fn bind(&mut self, id: ScopeId, name: &'a ast::Name, entity: Entity) {
        let declared = Declared::Object(Object::default());
        let symbol =
            Symbol { span: name.span, doc: None, declared, state: State::Resolved(entity) };
        self.scope_at_mut(id).symbols.insert(name.as_str(), symbol);
    }

    /// The failure for using `name`. Its later uses in this procedure are silent.
    pub fn refuse(&mut self, name: &'a ast::Name, diagnostic: Diagnostic) -> Failure {
        let unit = self.unit_scope();
        let scope = self.scope_at(unit);
        if scope.kind == ScopeKind::Procedure && !scope.symbols.contains_key(name.as_str()) {
            self.bind(unit, name, Entity::Broken);
        }
        diagnostic.into()
    }

    /// The failure for an entity that is not the `wanted` sort of thing, or cannot be used at all.
    pub fn misused(&mut self, name: &'a ast::Name, found: &Found, wanted: &str) -> Failure {
        let actual = match &found.entity {
            Entity::Broken => return Failure::Reported,
            Entity::Unsupported(feature) => {
                return self.refuse(
                    name,
                    found.explain(Diagnostic::unsupported(name.span, feature), name),
                );
            }
            Entity::Constant(_) => "a constant",
            Entity::Global { .. }
            | Entity::Opaque { .. }
            | Entity::Pointee { .. }
            | Entity::Local(_) => "a variable",
            Entity::Type(_) => "a type",
            Entity::Namelist(..) => "a namelist group",
            Entity::Intrinsic(text) if intrinsics::is_variable(text) => "a variable",
            Entity::Procedure(_)
            | Entity::External(..)
            | Entity::StatementFunction(_)
            | Entity::Intrinsic(_) => "a procedure",
        };
        found
            .explain(
                Diagnostic::error(name.span, format!("`{name}` is {actual}, not {wanted}")),
                name,
            )
            .into()
    }

    /// The failure for a name with no declaration, unless a missing module might have one.
    pub fn undeclared(&mut self, name: &'a ast::Name, diagnostic: Diagnostic) -> Failure {
        if self.may_be_missing(name.as_str()) {
            return Failure::Reported;
        }
        let diagnostic = self.suggest_declared(diagnostic, name.as_str());
        self.refuse(name, diagnostic)
    }
}
