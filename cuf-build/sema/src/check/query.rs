//! What is known of the object that an expression designates.

use super::Checker;
use super::frame::Facts;
use crate::typed::{
    Component, Deferred, ExprId, ExprKind, Name, Storage, Subscript, Type, Variable,
};
use crate::types::declared_name;

impl Checker<'_> {
    /// The variable that an expression is the whole of.
    pub fn whole_variable(&self, id: ExprId) -> Option<(&Variable, &Facts)> {
        let ExprKind::Var(var) = self.kind(id) else { return None };
        Some((&self.frame().body.vars[*var], &self.frame().facts[*var]))
    }

    /// The component that an expression is the whole of.
    pub fn named_component(&self, id: ExprId) -> Option<&Component> {
        let ExprKind::Component { base, index } = self.kind(id) else { return None };
        Some(&self.types.get(self.declared_type(*base)?).layout.components[*index])
    }

    /// The derived type that a value is declared with, by `type` or by `class`.
    pub fn declared_type(&self, id: ExprId) -> Option<&Name> {
        declared_name(self.ty(id))
    }

    /// What makes a whole variable, a component or a function's result allocatable or a data pointer.
    pub fn deferred(&self, id: ExprId) -> Option<Deferred> {
        match self.kind(id) {
            ExprKind::Var(var) => self.frame().body.vars[*var].deferred,
            ExprKind::Global(name) => self.declarations.globals[name].deferred,
            ExprKind::Component { .. } => self.named_component(id)?.deferred,
            ExprKind::Call(call) => call.callee.deferred_result,
            _ => None,
        }
    }

    /// Whether it is a data pointer, a procedure pointer or `null()`.
    pub fn is_pointer(&self, id: ExprId) -> bool {
        match self.kind(id) {
            ExprKind::Null => true,
            ExprKind::Procedure(_) => false,
            ExprKind::Var(var) if self.is_procedure(id) => !self.frame().facts[*var].by_value,
            _ => self.is_procedure(id) || self.deferred(id).is_some_and(|it| it.pointer),
        }
    }

    pub fn is_procedure(&self, id: ExprId) -> bool {
        *self.ty(id) == Type::Procedure
    }

    pub fn is_assumed_size(&self, id: ExprId) -> bool {
        self.whole_variable(id).is_some_and(|(_, facts)| facts.assumed_size)
    }

    pub fn is_assumed_rank(&self, id: ExprId) -> bool {
        self.whole_variable(id).is_some_and(|(_, facts)| facts.assumed_rank)
    }

    /// Whether it is a whole dummy argument that may be absent.
    pub fn is_optional(&self, id: ExprId) -> bool {
        self.whole_variable(id).is_some_and(|(_, facts)| facts.optional)
    }

    /// Whether it has storage of its own, which the result of a pointer function also does.
    pub fn is_variable(&self, id: ExprId) -> bool {
        let root = self.root(id);
        matches!(self.kind(root), ExprKind::Var(_) | ExprKind::Global(_)) || self.is_pointer(root)
    }

    /// Whether a pointer may point at it.
    pub fn is_target(&self, id: ExprId) -> bool {
        self.parts(id).any(|part| {
            self.is_pointer(part)
                || match self.kind(part) {
                    ExprKind::Var(var) => self.frame().body.vars[*var].target,
                    ExprKind::Global(name) => self.declarations.globals[name].target,
                    _ => false,
                }
        })
    }

    /// Whether its last part has a vector subscript.
    pub fn has_vector_subscript(&self, id: ExprId) -> bool {
        let ExprKind::Index { subscripts, .. } = self.kind(id) else { return false };
        subscripts.iter().any(|it| matches!(it, Subscript::Vector(_)))
    }

    /// Whether an array is known to have no gaps.
    pub fn is_contiguous(&self, array: ExprId) -> bool {
        if let Some(deferred) = self.deferred(array) {
            return deferred.contiguous;
        }
        match self.kind(array) {
            ExprKind::Var(var) => match self.frame().body.vars[*var].storage {
                Storage::Associate(selector) => self.is_contiguous(selector),
                _ => !self.frame().facts[*var].strided,
            },
            ExprKind::Component { base, .. } => self.rank(*base) == 0,
            ExprKind::Index { base, subscripts } => {
                let mut rest = subscripts
                    .iter()
                    .skip_while(|it| matches!(it, Subscript::Range(None, None, None)));
                matches!(
                    rest.next(),
                    None | Some(Subscript::Element(_) | Subscript::Range(_, _, None))
                ) && rest.all(|it| matches!(it, Subscript::Element(_)))
                    && self.is_contiguous(*base)
            }
            ExprKind::ComplexPart { .. } | ExprKind::Substring { .. } => false,
            _ => true,
        }
    }
}
