//! Compares the designators and expressions of a loop's body by their form.

use std::mem::discriminant;

use crate::check::Checker;
use crate::check::node::children;
use crate::check::scope::FILE;
use crate::typed::{ExprId, ExprKind, Inquiry, Intrinsic, Subscript, VarId};

impl Checker<'_> {
    /// What a designator is directly a part of. An associate name is a variable like any other here.
    pub(super) fn whole_of(&self, id: ExprId) -> Option<ExprId> {
        self.parts(id).nth(1).filter(|_| !matches!(self.kind(id), ExprKind::Var(_)))
    }

    /// The variable of a designator, and then each smaller part of it.
    pub(super) fn path(&self, id: ExprId) -> Vec<ExprId> {
        let mut path: Vec<_> = std::iter::successors(Some(id), |&id| self.whole_of(id)).collect();
        path.reverse();
        path
    }

    /// The subscripts that a part adds to its whole.
    pub(super) fn own_subscripts(&self, part: ExprId) -> Vec<ExprId> {
        self.whole_of(part).map_or(Vec::new(), |_| children(self.kind(part)).split_off(1))
    }

    /// Whether a variable is declared in the body of a `!$cuf` loop, or is made for one expression.
    pub fn is_loop_local(&self, var: VarId) -> bool {
        let scope = self.frame().facts[var].scope;
        scope == FILE || self.scope_at(scope).in_kernel_loop
    }

    /// Whether an expression is a whole variable from outside the loop.
    pub(super) fn is_outer(&self, id: ExprId) -> bool {
        match self.kind(id) {
            ExprKind::Var(var) => !self.is_loop_local(*var),
            kind => matches!(kind, ExprKind::Global(_)),
        }
    }

    /// Whether two expressions are written alike.
    pub(super) fn is_same_expr(&self, a: ExprId, b: ExprId) -> bool {
        let form = |subscript: &Subscript| match *subscript {
            Subscript::Range(first, last, step) => Some([first, last, step].map(|it| it.is_some())),
            Subscript::Element(_) | Subscript::Vector(_) => None,
        };
        let given = |args: &[Option<ExprId>]| args.iter().map(Option::is_some).collect::<Vec<_>>();
        use ExprKind::*;
        let alike = match (self.kind(a), self.kind(b)) {
            (Var(x), Var(y)) => x == y,
            (Global(x), Global(y)) => x == y,
            (Constant(x, _), Constant(y, _)) => x == y,
            (Component { index: x, .. }, Component { index: y, .. }) => x == y,
            (ComplexPart { imaginary: x, .. }, ComplexPart { imaginary: y, .. }) => x == y,
            (Index { subscripts: x, .. }, Index { subscripts: y, .. }) => {
                x.iter().map(form).eq(y.iter().map(form))
            }
            (Binary(x, ..), Binary(y, ..)) => x == y,
            (Intrinsic { op: x, args: s }, Intrinsic { op: y, args: t }) => {
                x == y && given(s) == given(t)
            }
            (Call(x), Call(y)) => x.callee == y.callee && given(&x.args) == given(&y.args),
            (x @ (Paren(_) | Convert(_) | Negate(_) | Not(_)), y) => {
                discriminant(x) == discriminant(y)
            }
            _ => a == b,
        };
        let pairs = || children(self.kind(a)).into_iter().zip(children(self.kind(b)));
        alike && self.ty(a) == self.ty(b) && pairs().all(|(x, y)| self.is_same_expr(x, y))
    }

    /// Whether two paths from one variable may have memory in common.
    pub(super) fn may_meet(&self, a: &[ExprId], b: &[ExprId]) -> bool {
        let differ = |pair: (&Subscript, &Subscript)| match pair {
            (Subscript::Element(x), Subscript::Element(y)) => {
                self.known_integer(*x).zip(self.known_integer(*y)).is_some_and(|(x, y)| x != y)
            }
            _ => false,
        };
        let part = |(&a, &b): (&ExprId, &ExprId)| match (self.kind(a), self.kind(b)) {
            (ExprKind::Component { index: x, .. }, ExprKind::Component { index: y, .. }) => {
                Some(x == y)
            }
            (
                ExprKind::ComplexPart { imaginary: x, .. },
                ExprKind::ComplexPart { imaginary: y, .. },
            ) => Some(x == y),
            (ExprKind::Index { subscripts: x, .. }, ExprKind::Index { subscripts: y, .. }) => {
                Some(!x.iter().zip(y).any(differ))
            }
            _ => None,
        };
        a.iter().zip(b).skip(1).map_while(part).all(|meets| meets)
    }

    /// Whether an expression asks about its arguments without needing their elements or their address.
    pub(super) fn is_inquiry(&self, id: ExprId) -> bool {
        let ExprKind::Intrinsic { op, .. } = *self.kind(id) else { return false };
        op.is_inquiry() && op != Intrinsic::Inquiry(Inquiry::Address)
    }
}
