//! Questions about the form of an expression, answered without lowering it.

use cuf_sema::typed::*;

use crate::Lowerer;
use crate::place::Place;

/// The object that a designator is part of.
#[derive(PartialEq)]
enum Root<'a> {
    Var(VarId),
    Global(&'a Name),
    /// Any automatic or assumed-size shared array, since those may overlap.
    DynamicShared,
}

impl<'a> Lowerer<'a> {
    fn kind(&self, id: ExprId) -> &'a ExprKind {
        &self.body.exprs[id].kind
    }

    /// What a designator is a part of.
    fn parent(&self, id: ExprId) -> Option<ExprId> {
        match self.kind(id) {
            ExprKind::Component { base, .. }
            | ExprKind::ComplexPart { base, .. }
            | ExprKind::Index { base, .. } => Some(*base),
            _ => None,
        }
    }

    fn root(&self, id: ExprId) -> Option<Root<'a>> {
        match self.kind(id) {
            ExprKind::Var(var) => match self.body.vars[*var].storage {
                Storage::Associate(selector) => self.root(selector).or(Some(Root::Var(*var))),
                Storage::Shared if !self.has_fixed_size(*var) => Some(Root::DynamicShared),
                _ => Some(Root::Var(*var)),
            },
            ExprKind::Global(name) => Some(Root::Global(name)),
            _ => self.root(self.parent(id)?),
        }
    }

    pub fn has_fixed_size(&self, var: VarId) -> bool {
        let constant = |bound| matches!(self.kind(bound), ExprKind::Constant(..));
        self.body.vars[var]
            .dims
            .iter()
            .all(|dim| dim.lower.is_none_or(constant) && dim.upper.is_some_and(constant))
    }

    pub fn is_variable(&self, id: ExprId) -> bool {
        self.root(id).is_some()
    }

    /// Whether a designator is a variable that the procedure may change.
    pub fn is_definable(&self, id: ExprId) -> bool {
        match self.root(id) {
            Some(Root::Var(var)) => {
                self.dummy_of(var).is_none_or(|dummy| dummy.intent != Some(Intent::In))
            }
            Some(Root::Global(name)) => self.file.declarations.globals[name].memory != Memory::Constant,
            root => root.is_some(),
        }
    }

    /// Whether an expression is a whole argument of a kernel, which all its threads share.
    pub fn is_kernel_argument(&self, id: ExprId) -> bool {
        matches!(self.kind(id), ExprKind::Var(var) if self.dummy_of(*var).is_some())
            && self.is_kernel()
    }

    fn dummy_of(&self, var: VarId) -> Option<&'a Dummy> {
        match self.body.vars[var].storage {
            Storage::Dummy(position) => Some(&self.procedure.signature.dummies[position]),
            _ => None,
        }
    }

    /// Gives a place the lower bounds that `lbound` reports: those of a whole array, and else 1.
    pub fn rebase(&mut self, place: &mut Place<'a>, id: ExprId) {
        let whole = match self.kind(id) {
            ExprKind::Var(_) | ExprKind::Global(_) | ExprKind::Constant(..) => true,
            ExprKind::Component { base, .. } => self.body.exprs[*base].shape.is_empty(),
            _ => false,
        };
        if !whole {
            place.dims.iter_mut().for_each(|dim| dim.lower = self.b.long(1));
        }
    }

    /// Whether an expression names memory, which may be a constant's.
    pub fn is_designator(&self, id: ExprId) -> bool {
        match self.kind(id) {
            ExprKind::Constant(constant, _) => !constant.dims.is_empty(),
            _ => {
                self.is_variable(id) || self.parent(id).is_some_and(|base| self.is_designator(base))
            }
        }
    }

    /// A designator without its subscripts, for messages.
    pub fn name_of(&self, id: ExprId) -> String {
        match self.kind(id) {
            ExprKind::Var(var) => self.body.vars[*var].name.clone(),
            ExprKind::Global(name) => cuf_sema::short_name(name).to_owned(),
            ExprKind::Constant(_, Some(name)) => name.clone(),
            ExprKind::Component { base, index } => {
                format!(
                    "{}%{}",
                    self.name_of(*base),
                    self.types.components(&self.body.exprs[*base].ty)[*index].name
                )
            }
            _ => self.parent(id).map_or_else(|| "the array".to_owned(), |base| self.name_of(base)),
        }
    }

    /// The expressions directly inside one.
    fn children(&self, id: ExprId) -> Vec<ExprId> {
        fn of_items(items: &[Item], out: &mut Vec<ExprId>) {
            for item in items {
                match item {
                    Item::Value(value) => out.push(*value),
                    Item::Loop(counter, inner) => {
                        out.extend([counter.first, counter.last].into_iter().chain(counter.step));
                        of_items(inner, out);
                    }
                }
            }
        }
        let mut out: Vec<_> = self.parent(id).into_iter().collect();
        match self.kind(id) {
            ExprKind::Index { subscripts, .. } => {
                out.extend(subscripts.iter().flat_map(parts).flatten())
            }
            ExprKind::Paren(a) | ExprKind::Convert(a) | ExprKind::Negate(a) | ExprKind::Not(a) => {
                out.push(*a)
            }
            ExprKind::Binary(_, a, b) => out.extend([a, b]),
            ExprKind::Call(Call { args, .. }) | ExprKind::Intrinsic { args, .. } => {
                out.extend(args.iter().flatten())
            }
            ExprKind::Array(items) => of_items(items, &mut out),
            ExprKind::Structure(values) => out.extend(values),
            ExprKind::Constant(..)
            | ExprKind::Var(_)
            | ExprKind::Global(_)
            | ExprKind::Geometry(_)
            | ExprKind::Component { .. }
            | ExprKind::ComplexPart { .. } => {},
            _ => unreachable!("only host code has this")
        }
        out
    }

    fn contains(&self, id: ExprId, test: &impl Fn(&Expr) -> bool) -> bool {
        test(&self.body.exprs[id])
            || self.children(id).into_iter().any(|child| self.contains(child, test))
    }

    /// Whether an operand should be computed only when its value is needed.
    ///
    /// Fortran promises no such thing, but real code guards subscripts with `.and.` and `merge`. An
    /// operation with other threads is never skipped, since they may be counting on it.
    pub fn is_guarded(&self, id: ExprId) -> bool {
        let may_fault = |expr: &Expr| match &expr.kind {
            ExprKind::Index { .. } | ExprKind::Call(_) => true,
            ExprKind::Var(var) => self.present.contains_key(var),
            ExprKind::Binary(BinaryOp::Divide, _, divisor) => self.may_be_zero(*divisor),
            ExprKind::Intrinsic {
                op: Intrinsic::Elemental(Elemental::Mod | Elemental::Modulo),
                args,
            } => args[1].is_some_and(|divisor| self.may_be_zero(divisor)),
            _ => false,
        };
        let collective = |expr: &Expr| matches!(expr.kind, ExprKind::Intrinsic { op: Intrinsic::Device(op), .. } if !matches!(op, DeviceOp::Atomic(_) | DeviceOp::CompareAndSwap));
        self.contains(id, &may_fault) && !self.contains(id, &collective)
    }

    fn may_be_zero(&self, divisor: ExprId) -> bool {
        matches!(self.body.exprs[divisor].ty, Type::Integer(_))
            && !matches!(self.kind(divisor), ExprKind::Constant(..))
    }

    /// Whether storing `value` in `target` an element at a time might read one that was already stored.
    pub fn overlaps(&self, target: ExprId, value: ExprId) -> bool {
        self.reads(target, value, true)
    }

    /// Whether a vector subscript of `target` might read what is stored in it.
    pub fn indexes_itself(&self, target: ExprId) -> bool {
        self.vectors(target).into_iter().any(|vector| self.reads(target, vector, false))
    }

    fn vectors(&self, designator: ExprId) -> Vec<ExprId> {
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
    fn reads(&self, target: ExprId, value: ExprId, in_step: bool) -> bool {
        let expr = &self.body.exprs[value];
        let any = |operands: Vec<ExprId>, in_step| {
            operands.into_iter().any(|operand| self.reads(target, operand, in_step))
        };
        // Scalars, constructors and function results are computed before anything is stored, but
        // a scalar of derived type is only pointed at.
        if expr.shape.is_empty() && !matches!(expr.ty, Type::Derived(_)) {
            return false;
        }
        if self.is_designator(value) {
            let shared = self.root(value) == self.root(target);
            return (shared && !(in_step && self.same_or_apart(target, value)))
                || any(self.vectors(value), false);
        }
        match &expr.kind {
            ExprKind::Array(_) | ExprKind::Structure(_) => false,
            ExprKind::Call(call) if !call.callee.elemental => false,
            ExprKind::Call(_) if !matches!(self.root(target), Some(Root::Var(_))) => true,
            ExprKind::Intrinsic { op: Intrinsic::Array(_), .. } => any(self.children(value), false),
            _ => any(self.children(value), in_step),
        }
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

fn parts(subscript: &Subscript) -> [Option<ExprId>; 3] {
    match *subscript {
        Subscript::Element(index) | Subscript::Vector(index) => [Some(index), None, None],
        Subscript::Range(first, last, step) => [first, last, step],
    }
}
