//! Expressions: constants, operators, and the choice of what is fused.

use cuf_ir::{Binary, Cast, Special, Ty, Value};
use cuf_sema::typed::{self, BinaryOp, Constant, ExprId, ExprKind, Geometry, Intrinsic, Type};

use crate::array::{Array, Scalar};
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
            | ExprKind::Index { .. } => {
                let place = self.place(id);
                self.read(place)
            }
            ExprKind::Paren(inner) => self.value(*inner),
            ExprKind::Convert(a) => {
                let (from, operands) = (&self.body.exprs[*a].ty, self.values([*a]));
                self.elementwise(ty, operands, move |l, x| l.convert(x[0], from, ty))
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
            ExprKind::Call(call) => self.call_function(call, ty),
            ExprKind::Intrinsic { op, args } => match op {
                Intrinsic::Elemental(op) => self.elemental(*op, args, ty),
                Intrinsic::Math(name) => {
                    let operands = self.values(args.iter().flatten().copied());
                    let types: Vec<_> = operands.iter().map(|operand| operand.ty.clone()).collect();
                    self.elementwise(ty, operands, move |l, x| l.math(name, &types, x, ty))
                }
                Intrinsic::Array(op) => self.array_intrinsic(*op, args, expr),
                Intrinsic::Device(op) => Array::scalar(ty, self.device_function(*op, args, ty)),
                Intrinsic::Present => {
                    let present = args[0].and_then(|arg| self.presence(arg));
                    Array::scalar(ty, present.unwrap_or_else(|| self.b.flag(true)))
                },
                _ => unreachable!("only host code has this")
            },
            ExprKind::Array(items) => self.construct(items, expr),
            ExprKind::Structure(values) => {
                let structure = self.temporary(ty);
                for (index, &value) in values.iter().enumerate() {
                    let (component, value) =
                        (self.component(structure.clone(), index), self.value(value));
                    self.fill(&component, &value);
                }
                self.read(structure)
            },
            _ => unreachable!("only host code has this")
        }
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
            typed::Scalar::Character(_) | typed::Scalar::Derived(_) => {
                self.structure(&constant.ty, self.types.encode(constant).bytes)
            },
            _ => unreachable!("only host code has this")
        }
    }

    /// The value of derived type that has these bytes.
    pub fn structure(&mut self, ty: &Type, bytes: Vec<u8>) -> Scalar {
        let Some(leaves) = self.types.leaves(ty).filter(|_| matches!(ty, Type::Derived(_))) else {
            return self.table(bytes, None).into();
        };
        let address = self.temporary(ty).address;
        for (offset, ty) in leaves {
            let bits = bytes[offset as usize..][..ty.bytes() as usize]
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
                    (Some((x, y, negated)), _) => Some(([x, y, b], [0, 1, 2], [negated, subtract])),
                    (_, Some((x, y, negated))) => {
                        Some(([a, x, y], [1, 2, 0], [negated != subtract, false]))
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
        let operands = self.values([a, b]);
        self.elementwise(ty, operands, move |l, v| l.apply(op, v[0], v[1], operand))
    }

    /// The factors of `x*y` or `-x*y`, and whether it is the second. Parentheses hide them.
    fn factors(&self, id: ExprId) -> Option<(ExprId, ExprId, bool)> {
        match self.body.exprs[id].kind {
            ExprKind::Binary(BinaryOp::Multiply, x, y) => Some((x, y, false)),
            ExprKind::Negate(inner) => self.factors(inner).map(|(x, y, negated)| (x, y, !negated)),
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
