//! Generic names and operators: gathering their specifics, and choosing one for a call.

use std::sync::Arc;

use cuf_syntax::{Diagnostic, Span, ast};

use super::call::{Actual, Called};
use super::scope::{Found, ScopeId, State};
use super::{Checked, Checker, error, unsupported};
use crate::interface::{Callee, Entity, Formal};
use crate::typed::{Dispatch, ExprId, ExprKind, Memory, Storage, Target};

/// A specific procedure, and how a call reaches it.
#[derive(Clone)]
pub struct Invocation {
    pub callee: Arc<Callee>,
    pub dispatch: Dispatch,
    /// The object that it is called through, and the position of the dummy that takes it.
    pub passed: Option<(usize, ExprId)>,
}

impl From<Arc<Callee>> for Invocation {
    fn from(callee: Arc<Callee>) -> Self {
        Self { callee, dispatch: Dispatch::Direct, passed: None }
    }
}

/// The specifics of a generic in each scope that has some, innermost first.
pub type Generic = Vec<Vec<Invocation>>;

impl<'a> Checker<'a> {
    /// The generic with this name. It is empty if the name is not generic here.
    pub fn generic(&mut self, name: &str, span: Span) -> Checked<Generic> {
        let mut generic = Generic::new();
        for id in self.chain(name) {
            let (own, declared) = (
                self.scope_at(id).generics.contains_key(name),
                self.scope_at(id).symbols.contains_key(name)
                    || self.scope_at(id).inherited.contains_key(name),
            );
            let imported = self.imported(id, name);
            if own || imported.generic {
                imported.specifics.iter().try_for_each(|callee| self.adopt_callee(callee, span))?;
                let specifics =
                    self.own_specifics(id, name).into_iter().chain(imported.specifics.clone());
                let mut specifics: Vec<_> = specifics.map(Invocation::from).collect();
                for name in self.scope_at(id).generics.get(name).cloned().unwrap_or_default() {
                    specifics.extend(self.indirect_specific(id, name)?);
                }
                generic.push(specifics);
            } else if declared || imported.has_entity() {
                break;
            }
        }
        Ok(generic)
    }

    /// The specifics that a scope itself gives a generic. `check_generics` reports those that fail.
    pub fn own_specifics(&mut self, id: ScopeId, name: &str) -> Vec<Arc<Callee>> {
        let names = self.scope_at(id).generics.get(name).cloned().unwrap_or_default();
        // A specific's own declarations may use the generic, or the intrinsic that it extends.
        let specific = |name: &'a ast::Name| match self
            .scope_at(id)
            .symbols
            .get(name.as_str())
            .map(|it| &it.state)
        {
            Some(State::Resolving) => None,
            _ => self.within(id, name.span, |this| this.specific(name)).ok(),
        };
        names.into_iter().filter_map(specific).collect()
    }

    /// A specific of a generic of the scope `id`, if it is a dummy procedure or a local pointer there.
    fn indirect_specific(
        &mut self,
        id: ScopeId,
        name: &'a ast::Name,
    ) -> Checked<Option<Invocation>> {
        let symbol = self.scope_at(id).symbols.get(name.as_str());
        if symbol.is_none_or(|it| matches!(it.state, State::Resolving)) {
            return Ok(None);
        }
        let entity @ Entity::Local(_) = self.resolve(id, name.as_str(), name.span)? else {
            return Ok(None);
        };
        let found = Found { entity: self.as_seen(entity, id, name)?, span: None, module: None };
        let pointer = self.entity_value(name, &found)?;
        Ok(match self.indirect(pointer, name, false)? {
            Called::Procedure(invocation) => Some(invocation),
            _ => None,
        })
    }

    pub fn specific(&mut self, name: &'a ast::Name) -> Checked<Arc<Callee>> {
        match self.lookup(name)? {
            Some(found) => match &found.entity {
                Entity::Procedure(callee) => Ok(Arc::clone(callee)),
                Entity::Local(var) if self.frame().variable_protocols.contains_key(var) => {
                    unsupported(
                        name.span,
                        "a dummy procedure or a pointer of another scope as a specific of a generic",
                    )
                }
                _ => Err(self.misused(name, &found, "a procedure with an interface")),
            },
            None => Err(self.undeclared(
                name,
                Diagnostic::error(name.span, format!("cannot find procedure `{name}`")),
            )),
        }
    }

    /// Checks that the specifics which the current scope lists exist, and suit their generic.
    pub fn check_generics(&mut self) {
        for (generic, names) in self.here().generics.clone() {
            for name in names {
                let callee = self.indirect_specific(self.scope, name).and_then(|indirect| {
                    indirect.map_or_else(|| self.specific(name), |it| Ok(it.callee))
                });
                let checked = callee.and_then(|callee| {
                    let (suits, wanted) = match (generic.split_once('('), callee.formals.len()) {
                        (Some(("operator", _)), count) => (
                            callee.function && (1..=2).contains(&count),
                            "a function of one or two arguments",
                        ),
                        (Some(("assignment", _)), count) => {
                            (!callee.function && count == 2, "a subroutine of two arguments")
                        }
                        _ => return Ok(()),
                    };
                    if suits {
                        Ok(())
                    } else {
                        error(name.span, format!("`{name}` must be {wanted} to define `{generic}`"))
                    }
                });
                self.note(checked);
            }
        }
    }

    /// The specific that these arguments select, if any does.
    pub fn choose(
        &self,
        name: &str,
        generic: &Generic,
        actuals: &[Actual<'a>],
        function: bool,
        span: Span,
    ) -> Checked<Option<Invocation>> {
        for specifics in generic {
            let mut ranked: Vec<_> = (specifics.iter().filter(|it| it.callee.function == function))
                .filter_map(|callee| Some((self.distance(callee, actuals, span)?, callee)))
                .collect();
            ranked.sort_by(|a, b| (a.0, &a.1.callee.name).cmp(&(b.0, &b.1.callee.name)));
            ranked.dedup_by(|a, b| a.1.callee.name == b.1.callee.name);
            match ranked[..] {
                [] => {}
                [(best, first), (next, second), ..] if best == next && !best.0 => {
                    let (first, second) = (&first.callee.name.name, &second.callee.name.name);
                    return error(
                        span,
                        format!(
                            "this use of `{name}` is ambiguous: it fits both `{first}` and `{second}`"
                        ),
                    );
                }
                [(_, chosen), ..] => return Ok(Some(chosen.clone())),
            }
        }
        Ok(None)
    }

    /// How well a specific fits, least first. One that cannot be called from here comes last, and is
    /// chosen only to say so.
    fn distance(
        &self,
        invocation: &Invocation,
        actuals: &[Actual<'a>],
        span: Span,
    ) -> Option<(bool, bool, u32)> {
        let callee = &invocation.callee;
        let other_side = if self.is_host() { Target::Device } else { Target::Host };
        let uncallable = callee.target == other_side
            || (callee.target == Target::Global) != self.is_launch(callee, span);
        let mut total = 0;
        for (formal, actual) in
            callee.formals.iter().zip(self.associate_formals(invocation, actuals, span).ok()?)
        {
            let Some(actual) = actual else { continue };
            let rank = (!self.is_assumed_rank(actual)).then(|| self.rank(actual));
            let held = self.deferred(actual).map(|it| it.pointer);
            // Of two specifics, one may take an allocatable and the other a pointer.
            let other_holder = formal.pointer.is_some_and(|pointer| held != Some(pointer));
            if !self.is_untyped_null(actual)
                && (!self.takes(formal, actual)
                    || !callee.elemental && formal.rank.is_some() && formal.rank != rank)
            {
                return None;
            }
            total += u32::from(other_holder) * 4 + u32::from(formal.rank.is_none());
            total += if uncallable { 0 } else { self.memory_distance(formal, actual)? };
        }
        Some((uncallable, callee.elemental, total))
    }

    /// How far an actual's memory is from what a dummy asks for.
    pub fn memory_distance(&self, formal: &Formal, actual: ExprId) -> Option<u32> {
        if self.is_host() {
            return self.host_distance(formal, actual);
        }
        match (formal.memory, self.memory(actual).unwrap_or(self.default_memory())) {
            (wanted, memory) if wanted == memory => Some(0),
            (Memory::Device, _) => Some(2),
            // A `host,device` procedure's dummy with no attribute takes anything.
            (Memory::Host | Memory::Pinned, _) => Some(3),
            _ => None,
        }
    }

    /// Where a value of device code lives. That is not known of a dummy with no attribute.
    pub fn memory(&self, value: ExprId) -> Option<Memory> {
        match self.kind(self.root(value)) {
            ExprKind::Global(name) => Some(self.declarations.globals[name].memory),
            ExprKind::Var(var)
                if matches!(self.frame().body.vars[*var].storage, Storage::Dummy(_)) =>
            {
                self.frame().facts[*var].memory
            }
            ExprKind::Var(var) => self.frame().facts[*var].memory.or(Some(self.default_memory())),
            _ => Some(self.default_memory()),
        }
    }
}
