//! Takes expressions apart: their operands, and the variable that a designator is part of.

use cuf_sema::typed::*;

use super::walk::Walker;
use super::{Root, types};

impl<'a> Walker<'a> {
    /// How many associate names a designator is reached through.
    pub(super) fn associations(&self, id: ExprId) -> usize {
        match self.at(id).kind {
            ExprKind::Var(var) => match self.procedure.body.vars[var].storage {
                Storage::Associate(selector) => {
                    usize::from(self.allocated_root(selector).is_some())
                        + self.associations(selector)
                }
                _ => 0,
            },
            _ => self.base(id).map_or(0, |base| self.associations(base)),
        }
    }

    /// The variable that a designator is part of.
    pub(super) fn root(&self, id: ExprId) -> Option<Root> {
        match &self.at(id).kind {
            ExprKind::Var(var) => self.variable(*var),
            ExprKind::Global(name) => Some(Root::Global(name.clone())),
            _ => self.root(self.base(id)?),
        }
    }

    pub(super) fn variable(&self, var: VarId) -> Option<Root> {
        match self.procedure.body.vars[var].storage {
            Storage::Dummy(position) => Some(Root::Dummy(self.key.clone(), position)),
            Storage::Associate(selector) => self.root(selector),
            Storage::Host(outer) => self.host?.variable(outer),
            Storage::Local | Storage::Shared | Storage::Pointee(_) => {
                Some(Root::Local(self.key.clone(), var.into_raw().into_u32()))
            }
        }
    }

    /// The declaration of a root that is a dummy.
    pub(super) fn declared(&self, root: &Root) -> Option<(&'a Dummy, &'a Variable)> {
        let Root::Dummy(owner, position) = root else { return None };
        let Procedure { signature, body, dummies, .. } =
            self.host.filter(|host| host.key == *owner).unwrap_or(self).procedure;
        Some((&signature.dummies[*position], &body.vars[dummies[*position]]))
    }

    /// The root of a designator that lies in allocated memory, or leads to some.
    pub(super) fn allocated_root(&self, id: ExprId) -> Option<Root> {
        let mut path = std::iter::successors(Some(id), |&part| self.base(part));
        let is_allocated =
            self.owns(&self.at(id).ty) || path.any(|part| self.deferred(part).is_some());
        self.root(id).filter(|_| is_allocated)
    }

    /// What a designator is a part of.
    pub(super) fn base(&self, id: ExprId) -> Option<ExprId> {
        match self.at(id).kind {
            ExprKind::Component { base, .. }
            | ExprKind::ComplexPart { base, .. }
            | ExprKind::Substring { base, .. }
            | ExprKind::Index { base, .. } => Some(base),
            _ => None,
        }
    }

    pub(super) fn deferred(&self, id: ExprId) -> Option<Deferred> {
        match &self.at(id).kind {
            ExprKind::Var(var) => self.procedure.body.vars[*var].deferred,
            ExprKind::Global(name) => self.declarations.globals[name].deferred,
            &ExprKind::Component { base, index } => self.component(base, index)?.deferred,
            _ => None,
        }
    }

    pub(super) fn component(&self, base: ExprId, index: usize) -> Option<&'a Component> {
        let (Type::Derived(name) | Type::Class(Some(name))) = &self.at(base).ty else {
            return None;
        };
        self.declarations.types[name].components.get(index)
    }

    pub(super) fn owns(&self, ty: &Type) -> bool {
        types::owns_memory(self.declarations, ty)
    }

    pub(super) fn at(&self, id: ExprId) -> &'a Expr {
        &self.procedure.body.exprs[id]
    }
}

/// The expressions that one is directly made of, apart from the items of an array constructor.
pub(super) fn operands(expr: &Expr) -> Vec<ExprId> {
    match &expr.kind {
        ExprKind::Constant(..)
        | ExprKind::Var(_)
        | ExprKind::Global(_)
        | ExprKind::Geometry(_)
        | ExprKind::Array(_)
        | ExprKind::Null
        | ExprKind::Procedure(_) => Vec::new(),
        ExprKind::Component { base: one, .. }
        | ExprKind::ComplexPart { base: one, .. }
        | ExprKind::Fetch(one)
        | ExprKind::Paren(one)
        | ExprKind::Convert(one)
        | ExprKind::Negate(one)
        | ExprKind::Not(one)
        | ExprKind::HasType(one, _) => vec![*one],
        ExprKind::DeviceReduction(reduction) => reduction.operands().collect(),
        ExprKind::Substring { base, first, last } => {
            [Some(*base), *first, *last].into_iter().flatten().collect()
        }
        ExprKind::Index { base, subscripts } => {
            let parts = subscripts.iter().flat_map(|subscript| match *subscript {
                Subscript::Element(one) | Subscript::Vector(one) => [Some(one), None, None],
                Subscript::Range(first, last, step) => [first, last, step],
            });
            parts.flatten().chain([*base]).collect()
        }
        ExprKind::Binary(_, a, b) => vec![*a, *b],
        ExprKind::Call(Call { args, .. }) | ExprKind::Intrinsic { args, .. } => {
            args.iter().flatten().copied().collect()
        }
        ExprKind::Structure(values) => values.clone(),
        ExprKind::Let(values, result) => {
            values.iter().map(|(_, value)| *value).chain([*result]).collect()
        }
        ExprKind::Choice { index, arms } => arms.iter().copied().chain([*index]).collect(),
    }
}
