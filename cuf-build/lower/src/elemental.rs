//! The elemental intrinsics on numbers. Those on bits are in `bits`.

use cuf_ir::{Binary, Cast, Compare, Ty, Unary, Value};
use cuf_sema::typed::{Elemental, ExprId, Rounding, Type};

use crate::array::{Array, Scalar};
use crate::mold::Mold;
use crate::{Lowerer, data};

impl<'a> Lowerer<'a> {
    pub fn elemental(&mut self, op: Elemental, args: &[Option<ExprId>], ty: &'a Type) -> Array<'a> {
        if let (Elemental::Merge, &[Some(a), Some(b), Some(mask)]) = (op, args)
            && !crate::mold::is_unsized(ty)
            && (self.is_guarded(a) || self.is_guarded(b) || matches!(ty, Type::Derived(_)))
        {
            return self.guarded_merge([a, b, mask], ty);
        }
        let operands = self.values(args.iter().flatten().copied());
        if let (Elemental::Min | Elemental::Max, Type::Character(_)) = (op, ty) {
            return self.extreme_texts(operands, op == Elemental::Max);
        }
        let mold = if data::is_pointed_at(ty) { Mold::from(&operands[0]) } else { ty.into() };
        self.elementwise(mold, operands, move |l, args| l.element_of(op, args, ty))
    }

    fn guarded_merge(&mut self, [a, b, mask]: [ExprId; 3], ty: &'a Type) -> Array<'a> {
        if [a, b, mask].iter().all(|&id| self.body.exprs[id].shape.is_empty()) {
            // An operand that must not be skipped is computed first.
            let [early_a, early_b] =
                [a, b].map(|id| (!self.is_guarded(id)).then(|| self.scalar(id)));
            let mask = self.scalar(mask).one();
            let chosen = self.choose(
                mask,
                ty,
                |l| early_a.unwrap_or_else(|| l.scalar(a)),
                |l| early_b.unwrap_or_else(|| l.scalar(b)),
            );
            return Array::scalar(ty, chosen);
        }
        let [a, b, mask] = [a, b, mask].map(|id| self.value(id));
        let extents = self.conform([&a.extents[..], &b.extents, &mask.extents]);
        Array::new(ty.clone(), extents, move |l, index| {
            let mask = mask.at(l, index).one();
            l.choose(mask, ty, |l| a.at(l, index), |l| b.at(l, index))
        })
    }

    fn element_of(&mut self, op: Elemental, args: &[Scalar], ty: &Type) -> Scalar {
        let v: Vec<_> = args.iter().map(|arg| arg.one()).collect();
        let float = self.b.ty(v[0]).is_float();
        let (min, max) =
            if float { (Binary::FMin, Binary::FMax) } else { (Binary::Min, Binary::Max) };
        let result = match (op, args[0]) {
            (Elemental::Complex, _) => return Scalar::Complex(v[0], v[1]),
            (Elemental::Conjugate, Scalar::Complex(re, im)) => {
                return Scalar::Complex(re, self.negate(im));
            }
            (Elemental::Merge, _) => {
                return self.zip_parts(args[0], args[1], |l, a, b| l.b.select(v[2], a, b));
            }
            (Elemental::Imaginary, Scalar::Complex(_, im)) => im,
            (Elemental::Abs, _) => self.absolute(v[0]),
            (Elemental::Sign, _) if float => {
                let sign = self.b.cast(Cast::Float, v[1], self.b.ty(v[0]));
                self.b.binary(Binary::CopySign, v[0], sign)
            }
            (Elemental::Sign, _) => {
                let (negative, magnitude) =
                    (self.b.compare_const(Compare::Lt, v[1], 0), self.absolute(v[0]));
                let negated = self.negate(magnitude);
                self.b.select(negative, negated, magnitude)
            }
            (Elemental::Dim, _) => {
                let difference =
                    self.b.binary(if float { Binary::FSub } else { Binary::Sub }, v[0], v[1]);
                let (none, zero) =
                    (self.b.compare(Compare::Le, v[0], v[1]), self.number(0, ty).one());
                self.b.select(none, zero, difference)
            }
            (Elemental::Min, _) => v[1..].iter().fold(v[0], |a, &b| self.extreme(min, a, b)),
            (Elemental::Max, _) => v[1..].iter().fold(v[0], |a, &b| self.extreme(max, a, b)),
            (Elemental::Mod, _) => {
                self.check_divisor(v[1]);
                self.b.binary(Binary::Rem, v[0], v[1])
            }
            (Elemental::Modulo, _) => {
                self.check_divisor(v[1]);
                self.modulo(v[0], v[1])
            }
            (Elemental::Sqrt, _) => self.b.unary(Unary::Sqrt, v[0]),
            (Elemental::Fma, _) => self.fma(v[0], v[1], v[2]),
            (Elemental::Whole(rounding), _) => self.whole(v[0], rounding),
            (Elemental::ToInteger(rounding), _) => {
                let whole = if rounding == Rounding::TowardZero {
                    v[0]
                } else {
                    self.whole(v[0], rounding)
                };
                self.b.cast(Cast::ToInt, whole, data::working(ty))
            }
            _ => self.bit_function(op, &v, data::working(ty)),
        };
        self.round(result, ty).into()
    }

    /// The remainder that has the sign of `p`.
    pub fn modulo(&mut self, a: Value, p: Value) -> Value {
        let rest = self.b.binary(Binary::Rem, a, p);
        let signs = self.b.binary(Binary::Xor, rest, p);
        let (differ, nonzero) = (
            self.b.compare_const(Compare::Lt, signs, 0),
            self.b.compare_const(Compare::Ne, rest, 0),
        );
        let (wrong_side, moved) =
            (self.b.binary(Binary::And, differ, nonzero), self.b.binary(Binary::Add, rest, p));
        self.b.select(wrong_side, moved, rest)
    }

    fn whole(&mut self, x: Value, rounding: Rounding) -> Value {
        match rounding {
            Rounding::TowardZero => self.b.unary(Unary::Trunc, x),
            Rounding::Down => self.b.unary(Unary::Floor, x),
            Rounding::Up => self.b.unary(Unary::Ceil, x),
            Rounding::HalfEven => self.b.unary(Unary::RoundEven, x),
            Rounding::HalfAway => {
                // Adding exactly a half would round the number just below a half up to 1.
                let ty = self.b.ty(x);
                let nearly_half = self.b.float(
                    ty,
                    if ty == Ty::F32 { 0.5f32.next_down().into() } else { 0.5f64.next_down() },
                );
                let push = self.b.binary(Binary::CopySign, nearly_half, x);
                let pushed = self.b.binary(Binary::FAdd, x, push);
                self.b.unary(Unary::Trunc, pushed)
            }
        }
    }
}
