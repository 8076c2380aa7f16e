//! Whether the two sides of an assignment may overlap, which is when it needs a temporary.

use cuf_sema::typed::*;

use crate::inspect::{Root, parts};
use crate::{Lowerer, data};

impl<'a> Lowerer<'a> {
    /// Whether storing `value` in `target` an element at a time might read one that was already stored.
    pub fn overlaps(&self, target: ExprId, value: ExprId) -> bool {
        self.reads(target, value, true)
    }

    /// Whether an assignment reads its target only as sections that are moved toward their start, or
    /// with `backward` toward their end. A loop in that direction reads each element before storing it.
    pub fn slides(&self, target: ExprId, value: ExprId, backward: bool) -> bool {
        let is_ahead = |(to, from): (&Subscript, &Subscript)| match (*to, *from) {
            (Subscript::Element(_), Subscript::Element(_)) => true,
            (Subscript::Range(to, to_last, None), Subscript::Range(from, from_last, None)) => {
                let (early, late, late_last) =
                    if backward { (from, to, to_last) } else { (to, from, from_last) };
                let excess = early.zip(late).and_then(|(early, late)| self.excess(early, late));
                early.is_none() || late_last.is_none() || excess.is_some_and(|it| it >= 0)
            }
            _ => false,
        };
        match (self.kind(target), self.kind(value)) {
            // An impure elemental function is called in array element order.
            _ if !self.overlaps(target, value) => {
                !backward || !self.contains(value, &|it| matches!(self.kind(it), ExprKind::Call(_)))
            }
            (
                ExprKind::Index { base: a, subscripts: to },
                ExprKind::Index { base: b, subscripts: from },
            ) => {
                self.equal(*a, *b)
                    && to.len() == self.body.exprs[*a].shape.len()
                    && to.iter().zip(from).all(is_ahead)
            }
            _ if self.is_operation(value) && !data::is_pointed_at(&self.body.exprs[value].ty) => {
                self.children(value)
                    .into_iter()
                    .all(|operand| self.slides(target, operand, backward))
            }
            _ => false,
        }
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
            ExprKind::Call(call) if !expr.shape.is_empty() && self.lends_scalar(call, target) => {
                true
            }
            ExprKind::Intrinsic { op: Intrinsic::Array(_), .. } => any(self.children(value), false),
            _ => any(self.children(value), in_step),
        }
    }

    /// Whether an elemental function is lent a scalar that is part of a variable. It reads that
    /// again for each element.
    fn lends_scalar(&self, call: &Call, variable: ExprId) -> bool {
        call.args.iter().flatten().any(|&arg| {
            self.body.exprs[arg].shape.is_empty()
                && self.is_variable(arg)
                && self.may_share(variable, arg)
        })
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
        if self.root(a) == self.root(b) {
            return !self.in_other_components(a, b);
        }
        self.may_be_pointed_at(a) && self.may_be_pointed_at(b) && (is_alias(a) || is_alias(b))
    }

    /// Whether two designators of one variable go into different components of it.
    fn in_other_components(&self, a: ExprId, b: ExprId) -> bool {
        matches!(self.root(a), Some(Root::Var(_) | Root::Global(_)))
            && self.component_names(a).iter().zip(&self.component_names(b)).any(|(a, b)| a != b)
    }

    /// The components that a designator goes through. A parent is none, since a type guard can add one.
    fn component_names(&self, id: ExprId) -> Vec<&'a str> {
        let mut names = match self.kind(id) {
            ExprKind::Var(var) => match self.body.vars[*var].storage {
                Storage::Associate(selector) if self.is_variable(selector) => {
                    self.component_names(selector)
                }
                _ => Vec::new(),
            },
            _ => self.parent(id).map_or_else(Vec::new, |base| self.component_names(base)),
        };
        if let ExprKind::Component { base, index } = *self.kind(id) {
            let ty = &self.body.exprs[base].ty;
            if index > 0 || self.types.parent(ty).is_none() {
                names.push(&self.types.components(ty)[index].name);
            }
        }
        names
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
                let other_component = match (self.kind(*x), self.kind(*y)) {
                    (
                        ExprKind::Component { index: i, .. },
                        ExprKind::Component { index: j, .. },
                    ) => i != j,
                    _ => false,
                };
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
    pub fn equal(&self, a: ExprId, b: ExprId) -> bool {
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

    /// By how much the integer `b` exceeds `a`, if they differ only in a small constant that is added.
    pub fn excess(&self, a: ExprId, b: ExprId) -> Option<i64> {
        let small = |id| match self.kind(id) {
            ExprKind::Constant(constant, _) => match *constant.elements {
                [Scalar::Integer(value)] if value.unsigned_abs() < 1 << 16 => Some(value),
                _ => None,
            },
            _ => None,
        };
        if let Some((a, b)) = small(a).zip(small(b)) {
            return Some(b - a);
        }
        let split = |id| {
            if let ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), rest, last) =
                *self.kind(id)
                && let Some(added) = small(last)
            {
                return (rest, if op == BinaryOp::Add { added } else { -added });
            }
            (id, 0)
        };
        let ((a, before), (b, after)) = (split(a), split(b));
        self.equal(a, b).then_some(after - before)
    }

    fn equal_lists(&self, a: &[Option<ExprId>], b: &[Option<ExprId>]) -> bool {
        a.iter().zip(b).all(|pair| match pair {
            (Some(x), Some(y)) => self.equal(*x, *y),
            (x, y) => x == y,
        })
    }
}
