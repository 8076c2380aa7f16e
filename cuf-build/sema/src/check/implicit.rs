//! Calls with no explicit interface, whose dummies are made from their actuals.

use std::sync::Arc;

use cuf_syntax::{Diagnostic, Span, ast};

use super::call::{Actual, Called};
use super::scope::{FILE, Found, ScopeKind};
use super::{Checked, Checker, error, unsupported};
use crate::interface::{Callee, Entity};
use crate::typed::{
    Call, Dispatch, Dummy, ExprKind, Linkage, Memory, Name, Passing, Signature, Storage, Target,
    Type,
};

/// A procedure that is called with no explicit interface.
pub struct Implicit {
    pub name: String,
    pub result: Option<Type>,
    pub dispatch: Dispatch,
}

pub fn external_signature(name: &str, dummies: Vec<Dummy>, result: Option<Type>) -> Arc<Signature> {
    let name = Name { module: None, name: name.into() };
    Arc::new(Signature::plain(name, Linkage::External, dummies, result))
}

impl<'a> Checker<'a> {
    /// The external procedure with this name, if the file defines it.
    pub fn defined_external(&mut self, name: &str, span: Span) -> Option<Arc<Callee>> {
        match self.resolve(FILE, name, span) {
            Ok(Entity::Procedure(callee)) => Some(callee),
            _ => None,
        }
    }

    pub fn implicit_result(
        &mut self,
        name: &'a ast::Name,
        declared: Option<Type>,
        function: bool,
    ) -> Checked<Option<Type>> {
        match (declared, function) {
            (_, false) => Ok(None),
            (Some(Type::Character(None)), true) => {
                unsupported(name.span, "a function with no interface whose length is not constant")
            }
            (Some(Type::Class(_) | Type::Assumed), true) => {
                error(name.span, format!("`{name}` needs an explicit interface"))
            }
            (Some(ty), true) => Ok(Some(ty)),
            (None, true) => match self.implicit_type(name.as_str(), name.span)? {
                Some(ty) => self.implicit_result(name, Some(ty), true),
                None => Err(self.undeclared(
                    name,
                    Diagnostic::error(name.span, format!("cannot find array or function `{name}`")),
                )),
            },
        }
    }

    /// What a call of something that is declared as a variable is a call of.
    pub fn variable_called(
        &mut self,
        name: &'a ast::Name,
        found: &Found,
        function: bool,
        intrinsic: bool,
    ) -> Checked<Called> {
        let value = self.entity_value(name, found)?;
        if self.is_procedure(value) {
            return self.indirect(value, name, function);
        }
        // A function may be declared by its type alone, which looks like a variable.
        let (ty, result) = (self.ty(value).clone(), self.is_result(name));
        let own = self.whole_variable(value).is_none_or(|(variable, facts)| {
            let storage = match variable.storage {
                Storage::Host(var) => {
                    self.frames[self.scope_at(facts.scope).frame].body.vars[var].storage
                }
                storage => storage,
            };
            storage == Storage::Local
        });
        let of_module =
            matches!(self.kind(value), ExprKind::Global(global) if !global.name.contains('.'));
        if function && own && !of_module && !result && self.rank(value) == 0 {
            return if intrinsic {
                Ok(Called::Intrinsic(name.text.clone()))
            } else {
                self.external_called(name, name.as_str(), Some(ty), true)
            };
        }
        let wanted = if function { "an array or a function" } else { "a subroutine" };
        let diagnostic = Diagnostic::error(name.span, format!("`{name}` is not {wanted}"));
        Err(match result {
            true => {
                diagnostic.help("a function that calls itself needs a `result(...)` name").into()
            }
            false => found.explain(diagnostic, name).into(),
        })
    }

    /// A call of the external procedure `external`, which has no interface here.
    pub fn external_called(
        &mut self,
        name: &'a ast::Name,
        external: &str,
        declared: Option<Type>,
        function: bool,
    ) -> Checked<Called> {
        let defined = self.defined_external(external, name.span);
        // Where the file shows that a plain call would go wrong, the definition serves as the interface.
        let untyped = function
            && declared.is_none()
            && self.implicit_type(name.as_str(), name.span)?.is_none();
        if let Some(callee) = defined.filter(|it| {
            it.needs_interface || it.target != Target::Host || it.signature.is_err() || untyped
        }) {
            return Ok(Called::Procedure(callee.into()));
        }
        if self.scope_at(self.unit_scope()).kind == ScopeKind::Module {
            return Err(self.undeclared(
                name,
                Diagnostic::error(name.span, format!("cannot find array or function `{name}`")),
            ));
        }
        let result = self.implicit_result(name, declared, function)?;
        Ok(Called::Implicit(Implicit {
            name: external.to_owned(),
            result,
            dispatch: Dispatch::Direct,
        }))
    }

    /// A call whose dummies are made from its actuals.
    pub fn implicit_call(
        &mut self,
        implicit: Implicit,
        actuals: &[Actual<'a>],
        span: Span,
    ) -> Checked<Call> {
        let Implicit { name, result, dispatch } = implicit;
        let (mut dummies, mut args) = (Vec::new(), Vec::new());
        for (position, actual) in actuals.iter().enumerate() {
            let by_value = self.frame().by_value.contains(&actual.value);
            let value = if by_value { actual.value } else { self.unfolded(actual.value) };
            if actual.keyword.is_some()
                || self.is_assumed_rank(value)
                || matches!(self.kind(value), ExprKind::Null)
            {
                return error(
                    self.span(value),
                    format!("`{name}` needs an explicit interface to take this argument"),
                );
            }
            if *self.ty(value) == Type::Class(None) {
                return unsupported(
                    self.span(value),
                    "a `class(*)` argument in a call with no explicit interface",
                );
            }
            let passing = match self.kind(value) {
                _ if by_value || self.is_procedure(value) => Passing::Value,
                _ if self.rank(value) > 0 => Passing::Sequence { rank: 1 },
                ExprKind::Index { base, .. } if self.is_contiguous(*base) => {
                    Passing::Sequence { rank: 1 }
                }
                _ => Passing::Reference,
            };
            let ty = match self.ty(value) {
                Type::Character(_) if !by_value => Type::Character(None),
                Type::Class(Some(name)) => Type::Derived(name.clone()),
                ty => ty.clone(),
            };
            let name = format!("#{}", position + 1);
            dummies.push(Dummy {
                name,
                ty,
                passing,
                intent: None,
                optional: false,
                memory: Memory::Host,
                target: false,
            });
            args.push(Some(value));
        }
        let callee = external_signature(&name, dummies, result);
        if dispatch == Dispatch::Direct {
            self.frame_mut().references.push((callee.name.clone(), span));
            self.compare_with_definition(&callee, span);
        }
        Ok(Call { callee, args, dispatch })
    }

    /// Old code passes other types than it declares on purpose, so that is only a warning.
    fn compare_with_definition(&mut self, used: &Signature, span: Span) {
        let name = &used.name.name;
        let Some(Ok(defined)) =
            self.defined_external(name, span).map(|callee| callee.signature.clone())
        else {
            return;
        };
        let differs = |a: &Type, b: &Type| !self.types.is_compatible(a, b);
        let mut pairs = defined.dummies.iter().zip(&used.dummies);
        let message = if defined.dummies.len() != used.dummies.len() {
            format!(
                "`{name}` is defined with {} arguments, not {}",
                defined.dummies.len(),
                used.dummies.len()
            )
        } else if let Some((dummy, _)) = pairs.find(|(a, b)| differs(&a.ty, &b.ty)) {
            format!("argument `{}` of `{name}` is defined with another type", dummy.name)
        } else if defined
            .result
            .as_ref()
            .zip(used.result.as_ref())
            .is_some_and(|(a, b)| differs(&a.0, &b.0))
        {
            format!("`{name}` is defined with another type of result")
        } else {
            return;
        };
        self.warn(Diagnostic::warning(span, message));
    }
}
