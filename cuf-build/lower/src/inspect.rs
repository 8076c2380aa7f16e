//! Questions about the form of an expression, answered without lowering it.

use cuf_sema::typed::*;

use crate::Lowerer;
use crate::place::Place;

/// The object that a designator is part of.
#[derive(PartialEq)]
pub(crate) enum Root<'a> {
    Var(VarId),
    Global(&'a Name),
    /// Variables in `common` or an `equivalence`.
    Block(&'a BlockName),
    /// Whatever a pointer points at.
    Target,
    /// Any automatic or assumed-size shared array, since those may overlap.
    DynamicShared,
}

impl<'a> Lowerer<'a> {
    pub fn kind(&self, id: ExprId) -> &'a ExprKind {
        &self.body.exprs[id].kind
    }

    /// What a designator is a part of.
    pub fn parent(&self, id: ExprId) -> Option<ExprId> {
        match self.kind(id) {
            ExprKind::Component { base, .. }
            | ExprKind::ComplexPart { base, .. }
            | ExprKind::Substring { base, .. }
            | ExprKind::Index { base, .. } => Some(*base),
            _ => None,
        }
    }

    pub fn root(&self, id: ExprId) -> Option<Root<'a>> {
        match self.kind(id) {
            _ if self.deferred(id).is_some_and(|deferred| deferred.pointer) => Some(Root::Target),
            ExprKind::Var(var) => match self.body.vars[*var].storage {
                Storage::Pointee(_) => Some(Root::Target),
                Storage::Associate(selector) => self.root(selector).or(Some(Root::Var(*var))),
                Storage::Shared if !self.has_fixed_size(*var) => Some(Root::DynamicShared),
                _ => Some(Root::Var(*var)),
            },
            ExprKind::Global(name) => Some(match &self.file.declarations.globals[name].home {
                Home::Within(block, _) => Root::Block(block),
                Home::Own | Home::Label(_) => Root::Global(name),
            }),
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

    /// Whether an expression is `null()`.
    pub fn is_null(&self, id: ExprId) -> bool {
        match self.kind(id) {
            ExprKind::Constant(constant, _) => matches!(*constant.elements, [Scalar::Null]),
            kind => matches!(kind, ExprKind::Null),
        }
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
            Some(Root::Global(name)) => {
                self.file.declarations.globals[name].memory != Memory::Constant
            }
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
            ExprKind::Call(call) => cuf_sema::short_name(&call.callee.name).to_owned(),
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
    pub fn children(&self, id: ExprId) -> Vec<ExprId> {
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
            ExprKind::DeviceReduction(reduction) => out.extend(reduction.operands()),
            ExprKind::Structure(values) => out.extend(values),
            ExprKind::Substring { first, last, .. } => out.extend(first.iter().chain(last)),
            ExprKind::Let(bindings, value) => {
                out.extend(bindings.iter().map(|(_, value)| value).chain([value]))
            }
            ExprKind::Choice { index, arms } => out.extend(arms.iter().chain([index])),
            ExprKind::HasType(value, _) | ExprKind::Fetch(value) => out.push(*value),
            ExprKind::Constant(..)
            | ExprKind::Var(_)
            | ExprKind::Global(_)
            | ExprKind::Geometry(_)
            | ExprKind::Null
            | ExprKind::Procedure(_)
            | ExprKind::Component { .. }
            | ExprKind::ComplexPart { .. } => {}
        }
        out
    }

    /// Whether each element of an expression is an intrinsic function of the same elements of its children.
    pub fn is_operation(&self, id: ExprId) -> bool {
        matches!(
            self.kind(id),
            ExprKind::Paren(_)
                | ExprKind::Convert(_)
                | ExprKind::Negate(_)
                | ExprKind::Not(_)
                | ExprKind::Binary(..)
                | ExprKind::Intrinsic { op: Intrinsic::Elemental(_) | Intrinsic::Math(_), .. }
        )
    }

    pub fn contains(&self, id: ExprId, test: &impl Fn(ExprId) -> bool) -> bool {
        test(id) || self.children(id).into_iter().any(|child| self.contains(child, test))
    }

    /// Whether an operand should be computed only when its value is needed.
    ///
    /// Fortran promises no such thing, but real code guards subscripts with `.and.` and `merge`. An
    /// operation with other threads is never skipped, since they may be counting on it.
    pub fn is_guarded(&self, id: ExprId) -> bool {
        let may_fault = |id| match self.kind(id) {
            _ if self.deferred(id).is_some() => true,
            ExprKind::Index { .. } | ExprKind::Call(_) | ExprKind::Substring { .. } => true,
            ExprKind::Var(var) => self.present.contains_key(var),
            ExprKind::Binary(BinaryOp::Divide, _, divisor) => self.may_be_zero(*divisor),
            ExprKind::Intrinsic {
                op: Intrinsic::Elemental(Elemental::Mod | Elemental::Modulo),
                args,
            } => args[1].is_some_and(|divisor| self.may_be_zero(divisor)),
            _ => false,
        };
        let collective = |id| match self.kind(id) {
            ExprKind::Intrinsic { op: Intrinsic::Device(op), .. } => !matches!(
                op,
                DeviceOp::Atomic(_)
                    | DeviceOp::CompareAndSwap
                    | DeviceOp::Rounded(..)
                    | DeviceOp::Load(_)
            ),
            _ => false,
        };
        self.contains(id, &may_fault) && !self.contains(id, &collective)
    }

    /// Whether a scalar within an expression is a quotient whose divisor may be zero.
    pub fn has_risky_scalar(&self, id: ExprId) -> bool {
        self.contains(id, &|part| match self.kind(part) {
            ExprKind::Binary(BinaryOp::Divide, _, divisor) => {
                self.body.exprs[part].shape.is_empty() && self.may_be_zero(*divisor)
            }
            _ => false,
        })
    }

    fn may_be_zero(&self, divisor: ExprId) -> bool {
        matches!(self.body.exprs[divisor].ty, Type::Integer(_))
            && !matches!(self.kind(divisor), ExprKind::Constant(..))
    }
}

pub(crate) fn parts(subscript: &Subscript) -> [Option<ExprId>; 3] {
    match *subscript {
        Subscript::Element(index) | Subscript::Vector(index) => [Some(index), None, None],
        Subscript::Range(first, last, step) => [first, last, step],
    }
}
