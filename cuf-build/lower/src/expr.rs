//! Expressions: constants, operators, and the choice of what is fused.

use cuf_ir::{Binary, Cast, Compare, FaultKind, Special, Ty, Value};
use cuf_sema::typed::{
    self, BinaryOp, Constant, ExprId, ExprKind, Geometry, Intrinsic, Memory, Type,
};

use crate::array::{Array, Scalar};
use crate::data::Bytes;
use crate::descriptor::allocatable;
use crate::place::Place;
use crate::{Lowerer, data};

impl<'a> Lowerer<'a> {
    pub fn scalar(&mut self, id: ExprId) -> Scalar {
        self.value(id).at(self, &[])
    }

    /// A scalar integer, as an `I64`.
    pub fn long(&mut self, id: ExprId) -> Value {
        let value = self.scalar(id).one();
        self.b.cast(Cast::Signed, value, Ty::I64)
    }

    pub fn values(&mut self, ids: impl IntoIterator<Item = ExprId>) -> Vec<Array<'a>> {
        ids.into_iter().map(|id| self.value(id)).collect()
    }

    pub fn value(&mut self, id: ExprId) -> Array<'a> {
        let expr = &self.body.exprs[id];
        let ty = &expr.ty;
        match &expr.kind {
            ExprKind::Constant(constant, _) if constant.dims.is_empty() => {
                Array::scalar(ty, self.constant(constant))
            }
            ExprKind::Geometry(which) => {
                let dim3 = self.temporary(ty);
                for axis in 0..3 {
                    let (part, value) =
                        (self.component(dim3.clone(), axis.into()), self.geometry(*which, axis));
                    self.store(&part, value.into());
                }
                self.read(dim3)
            }
            ExprKind::Constant(..)
            | ExprKind::Var(_)
            | ExprKind::Global(_)
            | ExprKind::Component { .. }
            | ExprKind::ComplexPart { .. }
            | ExprKind::Substring { .. }
            | ExprKind::Index { .. } => {
                let place = self.place(id);
                self.read(place)
            }
            ExprKind::Fetch(_) => self.value_with_bounds(id).0,
            ExprKind::DeviceReduction(source) => self.device_reduction(source, ty),
            ExprKind::Paren(inner) => self.value(*inner),
            ExprKind::Null => Array::scalar(ty, self.b.int(Ty::Ptr, 0)),
            ExprKind::Procedure(signature) => Array::scalar(ty, self.procedure_address(signature)),
            ExprKind::HasType(value, wanted) => Array::scalar(ty, self.has_type(*value, wanted)),
            ExprKind::Choice { index, arms } => self.choice(*index, arms, expr),
            ExprKind::Let(bindings, value) => {
                let values = self.values(bindings.iter().map(|&(_, value)| value));
                for (&(var, _), value) in bindings.iter().zip(values) {
                    let declared = &self.body.vars[var].ty;
                    let mold = self.recast(&value, declared);
                    let place = self.temporary(mold);
                    self.fill(&place, &value);
                    self.places.insert(var, place);
                }
                self.value(*value)
            }
            ExprKind::Binary(BinaryOp::Concat, ..) => self.concatenate(id),
            ExprKind::Convert(a) => {
                let value = self.value(*a);
                self.converted(value, ty)
            }
            ExprKind::Negate(a) => {
                let operands = self.values([*a]);
                self.elementwise(ty, operands, |l, x| l.each_part(x[0], Self::negate))
            }
            ExprKind::Not(a) => {
                let operands = self.values([*a]);
                self.elementwise(ty, operands, |l, x| l.b.not(x[0].one()).into())
            }
            ExprKind::Binary(op, a, b) => self.operator(id, *op, *a, *b),
            ExprKind::Call(_) if self.is_variable(id) => {
                let place = self.place(id);
                self.read(place)
            }
            ExprKind::Call(call) => self.call_function(call, ty),
            ExprKind::Intrinsic { op, args } => match op {
                Intrinsic::Elemental(op) => self.elemental(*op, args, ty),
                Intrinsic::Math(name) => {
                    let operands = self.values(args.iter().flatten().copied());
                    let types: Vec<_> = operands.iter().map(|operand| operand.ty.clone()).collect();
                    self.elementwise(ty, operands, move |l, x| {
                        let exact = l.math(typed::exact_form(name), &types, x, ty);
                        l.estimated(name, x[0], exact)
                    })
                }
                Intrinsic::Array(op @ typed::ArrayOp::Reduce(typed::Reduction::Sum, None)) => self
                    .fused_sum(args, ty)
                    .unwrap_or_else(|| self.array_intrinsic(*op, args, expr)),
                Intrinsic::Array(op) => self.array_intrinsic(*op, args, expr),
                Intrinsic::Device(typed::DeviceOp::Load(cache)) => self.hinted_load(*cache, args),
                Intrinsic::Device(op) => Array::scalar(ty, self.device_function(*op, args, ty)),
                Intrinsic::Inquiry(op) => Array::scalar(ty, self.inquiry(*op, args, ty)),
                Intrinsic::Text(op) => self.text_function(*op, args, ty),
                Intrinsic::Present => {
                    let present = args[0].and_then(|arg| self.presence(arg));
                    Array::scalar(ty, present.unwrap_or_else(|| self.b.flag(true)))
                }
            },
            ExprKind::Array(items) => self.construct(items, expr),
            ExprKind::Structure(values) => {
                let structure = self.temporary(ty);
                for (index, &value) in values.iter().enumerate() {
                    self.set_component(&structure, index, value);
                }
                self.read_temporary(structure)
            }
        }
    }

    /// A value as another type, as by assignment.
    pub fn converted(&mut self, value: Array<'a>, ty: &'a Type) -> Array<'a> {
        match ty {
            Type::Character(Some(_)) => self.resize(value, ty.into()),
            _ if data::is_pointed_at(ty) => value,
            _ => {
                let from = value.ty.clone();
                self.elementwise(ty, vec![value], move |l, x| l.convert(x[0], &from, ty))
            }
        }
    }

    /// Gives a component of a structure constructor its value.
    fn set_component(&mut self, structure: &Place<'a>, index: usize, value: ExprId) {
        let Some(held) = self.held_component(structure, index) else {
            let (component, value) = (self.component(structure.clone(), index), self.value(value));
            return self.fill(&component, &value);
        };
        let part = &self.types.components(&structure.ty)[index];
        self.reset(&held, part.memory);
        if held.deferred.pointer || self.is_null(value) {
            return self.point(&held, &[], value);
        }
        let Some(source) = self.held(value) else {
            let (value, lower) = self.value_with_bounds(value);
            return self.assign_held(&held, &value, &lower, &part.name);
        };
        let allocated = self.is_allocated(&source);
        self.when(allocated, |l| {
            let place = l.contents(&source);
            let lower = place.lower_bounds();
            let value = l.read(place);
            l.assign_held(&held, &value, &lower, &part.name);
        });
    }

    fn choice(&mut self, index: ExprId, arms: &[ExprId], expr: &typed::Expr) -> Array<'a> {
        let (index, count) = (self.long(index), self.b.long(arms.len() as i64));
        let position = self.b.binary_const(Binary::Sub, index, 1);
        let ok = self.b.compare(Compare::Below, position, count);
        self.require(
            ok,
            FaultKind::Argument,
            "",
            "`dim` is {0}, which is not between 1 and {1}",
            &[index, count],
        );
        let simple = expr.shape.is_empty() && !data::is_pointed_at(&expr.ty);
        let result = if simple {
            Ok(self.temporary(&expr.ty))
        } else {
            let held = self.new_held(&expr.ty, allocatable(expr.shape.len()), Memory::Host);
            self.deallocate_at_exit(&held, false);
            Err(held)
        };
        for (number, &arm) in (0..).zip(arms) {
            let chosen = self.b.compare_const(Compare::Eq, position, number);
            self.when(chosen, |l| {
                let (value, one) = (l.value(arm), l.b.long(1));
                match &result {
                    Ok(place) => l.fill(place, &value),
                    Err(held) => l.assign_held(held, &value, &vec![one; value.extents.len()], ""),
                }
            });
        }
        let place = result.unwrap_or_else(|held| self.contents(&held));
        self.read_temporary(place)
    }

    /// Whether an expression is present, if it is an optional dummy.
    pub fn presence(&self, id: ExprId) -> Option<Value> {
        match &self.body.exprs[id].kind {
            ExprKind::Var(var) => self.present.get(var).copied(),
            _ => None,
        }
    }

    fn geometry(&mut self, which: Geometry, axis: u8) -> Value {
        let (special, first) = match which {
            Geometry::ThreadIdx => (Special::ThreadIdx(axis), 1),
            Geometry::BlockIdx => (Special::BlockIdx(axis), 1),
            Geometry::BlockDim => (Special::BlockDim(axis), 0),
            Geometry::GridDim => (Special::GridDim(axis), 0),
        };
        let value = self.b.special(special);
        self.b.binary_const(Binary::Add, value, first)
    }

    fn constant(&mut self, constant: &Constant) -> Scalar {
        let ty = data::working(&constant.ty);
        match constant.elements[0] {
            typed::Scalar::Integer(value) => self.b.int(ty, value).into(),
            typed::Scalar::Logical(value) => self.b.flag(value).into(),
            typed::Scalar::Real(value) => self.b.float(ty, value).into(),
            typed::Scalar::Complex(re, im) => {
                Scalar::Complex(self.b.float(ty, re), self.b.float(ty, im))
            }
            typed::Scalar::Character(ref text) => self.literal(text),
            typed::Scalar::Derived(_) => self.structure(&constant.ty, self.types.encode(constant)),
            typed::Scalar::Procedure(ref signature) => self.procedure_address(signature),
            typed::Scalar::Null | typed::Scalar::Target(_) => self.b.int(Ty::Ptr, 0).into(),
        }
    }

    /// The value of derived type that has these bytes.
    pub fn structure(&mut self, ty: &Type, value: Bytes) -> Scalar {
        let Some(leaves) = self.types.leaves(ty).filter(|_| value.addresses.is_empty()) else {
            return self.table(value, None).into();
        };
        let address = self.temporary(ty).address;
        for (offset, ty) in leaves {
            let bits = value.bytes[offset as usize..][..ty.bytes() as usize]
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | i64::from(byte));
            let (field, value) = (self.b.field(address, offset), self.b.int(ty, bits));
            self.b.store(field, value);
        }
        address.into()
    }

    fn operator(&mut self, id: ExprId, op: BinaryOp, a: ExprId, b: ExprId) -> Array<'a> {
        let exprs = &self.body.exprs;
        let (ty, operand) = (&exprs[id].ty, &exprs[a].ty);
        match op {
            BinaryOp::And | BinaryOp::Or if exprs[id].shape.is_empty() && self.is_guarded(b) => {
                let first = self.scalar(a);
                let undecided =
                    if op == BinaryOp::And { first.one() } else { self.b.not(first.one()) };
                return Array::scalar(ty, self.choose(undecided, ty, |l| l.scalar(b), |_| first));
            }
            BinaryOp::Add | BinaryOp::Subtract
                if self.file.options.fuse && matches!(ty, Type::Real(4 | 8)) =>
            {
                let subtract = op == BinaryOp::Subtract;
                let terms = match (self.factors(a), self.factors(b)) {
                    (Some((factors, negated)), _) => {
                        let last = factors.len();
                        Some((
                            [factors, vec![b]].concat(),
                            [0, last - 1, last],
                            [negated, subtract],
                        ))
                    }
                    (_, Some((factors, negated))) => {
                        let last = factors.len();
                        Some((
                            [vec![a], factors].concat(),
                            [1, last, 0],
                            [negated != subtract, false],
                        ))
                    }
                    _ => None,
                };
                if let Some((operands, [x, y, z], negated)) = terms {
                    let operands = self.values(operands);
                    return self.elementwise(ty, operands, move |l, v| {
                        let [x, z] = [(x, negated[0]), (z, negated[1])].map(|(i, negate)| {
                            if negate { l.negate(v[i].one()) } else { v[i].one() }
                        });
                        l.fma(x, v[y].one(), z).into()
                    });
                }
            }
            // Scaling each part is faster, and keeps an infinite part from making the other a NaN.
            BinaryOp::Multiply | BinaryOp::Divide
                if self.is_widened_real(b)
                    || (op == BinaryOp::Multiply && self.is_widened_real(a)) =>
            {
                let (whole, real) = if self.is_widened_real(b) { (0, 1) } else { (1, 0) };
                let op = if op == BinaryOp::Multiply { Binary::FMul } else { Binary::FDiv };
                let operands = self.values([a, b]);
                return self.elementwise(ty, operands, move |l, v| {
                    l.each_part(v[whole], |l, part| l.b.binary(op, part, v[real].one()))
                });
            }
            _ => {}
        }
        let operands = match operand {
            Type::Character(_) => self.compared_texts([a, b]),
            _ => self.values([a, b]),
        };
        self.elementwise(ty, operands, move |l, v| l.apply(op, v[0], v[1], operand))
    }

    /// `sum` of the products of two vectors, which is fused as `dot_product` is.
    fn fused_sum(&mut self, args: &[Option<ExprId>], ty: &'a Type) -> Option<Array<'a>> {
        let is_plain = args[1..].iter().all(Option::is_none) && matches!(ty, Type::Real(4 | 8));
        let (factors, negated) =
            self.factors(args[0]?).filter(|_| is_plain && self.file.options.fuse)?;
        if negated || self.on_host || factors.iter().any(|&id| self.body.exprs[id].shape.len() != 1)
        {
            return None;
        }
        let values = self.values(factors);
        Some(Array::scalar(ty, self.inner_product(values[0].clone(), values.last()?, ty)))
    }

    /// The factors of `x*y` or the one of `x**2`, and whether it is negated. Parentheses hide them.
    fn factors(&self, id: ExprId) -> Option<(Vec<ExprId>, bool)> {
        let is_two = |id: ExprId| match &self.body.exprs[id].kind {
            ExprKind::Constant(constant, _) => {
                constant.dims.is_empty() && *constant.elements == [typed::Scalar::Integer(2)]
            }
            _ => false,
        };
        match self.body.exprs[id].kind {
            ExprKind::Binary(BinaryOp::Multiply, x, y) => Some((vec![x, y], false)),
            ExprKind::Binary(BinaryOp::Power, x, y) if is_two(y) => Some((vec![x], false)),
            ExprKind::Negate(inner) => {
                self.factors(inner).map(|(factors, negated)| (factors, !negated))
            }
            _ => None,
        }
    }

    /// Whether an expression is complex only because the other operand is.
    fn is_widened_real(&self, id: ExprId) -> bool {
        let complex = |id: ExprId| matches!(self.body.exprs[id].ty, Type::Complex(_));
        complex(id)
            && match &self.body.exprs[id].kind {
                ExprKind::Convert(inner) => !complex(*inner),
                ExprKind::Constant(constant, _) => {
                    matches!(*constant.elements, [typed::Scalar::Complex(_, im)] if im.to_bits() == 0)
                }
                _ => false,
            }
    }
}
