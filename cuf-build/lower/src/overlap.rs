//! Whether the two sides of an assignment may overlap, which is when it needs a temporary.

use cuf_sema::typed::*;

use crate::inspect::{Root, parts};
use crate::{Lowerer, data};

impl<'a> Lowerer<'a> {
    /// Whether storing `value` in `target` an element at a time might read one that was already stored.
    pub fn overlaps(&self, target: ExprId, value: ExprId) -> bool {
        self.reads(target, value, true)
    }

    /// Whether a vector subscript of `target` might read what is stored in it.
    pub fn indexes_itself(&self, target: ExprId) -> bool {
        self.vectors(target).into_iter().any(|vector| self.reads(target, vector, false))
    }

    pub fn vectors(&self, designator: ExprId) -> Vec<ExprId> {
        let subscripts = std::iter::successors(Some(designator), |&id| self.parent(id)).flat_map(
            |id| match self.kind(id) {
                ExprKind::Index { subscripts, .. } => &subscripts[..],
                _ => &[],
            },
        );
        subscripts
            .filter_map(|subscript| {
                if let Subscript::Vector(vector) = subscript { Some(*vector) } else { None }
            })
            .collect()
    }

    /// `in_step` says that each element of `value` is used only for the same element of `target`.
    pub fn reads(&self, target: ExprId, value: ExprId, in_step: bool) -> bool {
        let expr = &self.body.exprs[value];
        let any = |operands: Vec<ExprId>, in_step| {
            operands.into_iter().any(|operand| self.reads(target, operand, in_step))
        };
        // Scalars, constructors and function results are computed before anything is stored, but
        // text and a scalar of derived type are only pointed at.
        if expr.shape.is_empty() && !data::is_pointed_at(&expr.ty) {
            return false;
        }
        if self.is_designator(value) {
            // Only the very same designator is known to be the same elements of a pointer or a block.
            let alike = match self.root(value) {
                Some(Root::Target | Root::Block(_)) => self.equal(target, value),
                root => root == self.root(target) && self.same_or_apart(target, value),
            };
            return (self.may_share(target, value) && !(in_step && alike))
                || any(self.vectors(value), false);
        }
        match &expr.kind {
            ExprKind::Array(_)
            | ExprKind::Structure(_)
            | ExprKind::Choice { .. }
            | ExprKind::DeviceReduction(_)
            | ExprKind::Fetch(_) => false,
            ExprKind::Binary(BinaryOp::Concat, ..) if expr.shape.is_empty() => false,
            ExprKind::Call(call) if !call.callee.elemental => false,
            ExprKind::Call(call) if self.may_reach(call, target) => true,
            ExprKind::Intrinsic { op: Intrinsic::Array(_), .. } => any(self.children(value), false),
            _ => any(self.children(value), in_step),
        }
    }

    /// Whether a function may read a variable other than through its arguments.
    fn may_reach(&self, call: &Call, variable: ExprId) -> bool {
        match call.callee.linkage {
            Linkage::Runtime { .. } => false,
            Linkage::Internal => true,
            _ => {
                !matches!(self.root(variable), Some(Root::Var(_)))
                    || self.may_be_pointed_at(variable)
            }
        }
    }

    pub fn may_be_pointed_at(&self, id: ExprId) -> bool {
        match self.root(id) {
            Some(Root::Var(var)) => self.body.vars[var].target,
            Some(Root::Global(name)) => self.file.declarations.globals[name].target,
            root => matches!(root, Some(Root::Target | Root::Block(_))),
        }
    }

    /// Whether two designators may have any memory in common.
    pub fn may_share(&self, a: ExprId, b: ExprId) -> bool {
        // A dummy that is a target may be any other target.
        let is_alias = |id| match self.root(id) {
            Some(Root::Var(var)) => self.body.vars[var].storage != Storage::Local,
            root => root == Some(Root::Target),
        };
        self.root(a) == self.root(b)
            || (self.may_be_pointed_at(a)
                && self.may_be_pointed_at(b)
                && (is_alias(a) || is_alias(b)))
    }

    /// Whether `value` may read any part of the object of `target` but that very designator.
    pub fn reads_elsewhere(&self, target: ExprId, value: ExprId) -> bool {
        if self.is_designator(value) {
            let chain = std::iter::successors(Some(value), |&id| self.parent(id));
            let mut inner = chain
                .flat_map(|id| self.children(id).into_iter().skip(self.parent(id).iter().len()));
            return (self.may_share(target, value) && !self.equal(target, value))
                || inner.any(|id| self.reads_elsewhere(target, id));
        }
        matches!(self.kind(value), ExprKind::Call(call) if self.may_reach(call, target))
            || self.children(value).into_iter().any(|id| self.reads_elsewhere(target, id))
    }

    /// Whether two designators of one object are the same elements in the same order, or share none.
    fn same_or_apart(&self, a: ExprId, b: ExprId) -> bool {
        let whole = |subscripts: &[Subscript]| {
            subscripts.iter().all(|s| matches!(s, Subscript::Range(None, None, None)))
        };
        match (self.kind(a), self.kind(b)) {
            (ExprKind::Index { base, subscripts }, _) if whole(subscripts) => {
                self.same_or_apart(*base, b)
            }
            (_, ExprKind::Index { base, subscripts }) if whole(subscripts) => {
                self.same_or_apart(a, *base)
            }
            (
                ExprKind::Index { base: x, subscripts: s },
                ExprKind::Index { base: y, subscripts: t },
            ) => {
                let alike = |(s, t): (&Subscript, &Subscript)| match (s, t) {
                    (Subscript::Element(_), Subscript::Element(_)) => true,
                    (Subscript::Range(..), Subscript::Range(..)) => {
                        self.equal_lists(&parts(s), &parts(t))
                    }
                    _ => false,
                };
                let other_component = matches!((self.kind(*x), self.kind(*y)), (ExprKind::Component { index: i, .. }, ExprKind::Component { index: j, .. }) if i != j);
                self.same_or_apart(*x, *y) && (other_component || s.iter().zip(t).all(alike))
            }
            (ExprKind::Component { base: x, .. }, ExprKind::Component { base: y, .. })
            | (ExprKind::ComplexPart { base: x, .. }, ExprKind::ComplexPart { base: y, .. }) => {
                self.same_or_apart(*x, *y)
            }
            (ExprKind::Var(_) | ExprKind::Global(_), _) => self.equal(a, b),
            _ => false,
        }
    }

    /// Whether two expressions surely have one value.
    fn equal(&self, a: ExprId, b: ExprId) -> bool {
        let same = match (self.kind(a), self.kind(b)) {
            (ExprKind::Constant(x, _), ExprKind::Constant(y, _)) => x == y,
            (ExprKind::Var(x), ExprKind::Var(y)) => x == y,
            (ExprKind::Global(x), ExprKind::Global(y)) => x == y,
            (ExprKind::Geometry(x), ExprKind::Geometry(y)) => x == y,
            (ExprKind::Component { index: x, .. }, ExprKind::Component { index: y, .. }) => x == y,
            (ExprKind::Binary(x, ..), ExprKind::Binary(y, ..)) => x == y,
            (ExprKind::Paren(_), ExprKind::Paren(_)) => true,
            (ExprKind::Index { subscripts: s, .. }, ExprKind::Index { subscripts: t, .. }) => {
                let form = |it: &Subscript| {
                    (std::mem::discriminant(it), parts(it).map(|part| part.is_some()))
                };
                s.iter().map(form).eq(t.iter().map(form))
            }
            _ => false,
        };
        same && self.children(a).into_iter().zip(self.children(b)).all(|(x, y)| self.equal(x, y))
    }

    fn equal_lists(&self, a: &[Option<ExprId>], b: &[Option<ExprId>]) -> bool {
        a.iter().zip(b).all(|pair| match pair {
            (Some(x), Some(y)) => self.equal(*x, *y),
            (x, y) => x == y,
        })
    }
}
