//! Intrinsic operators and conversions, on one value at a time.

use cuf_ir::{Binary, Cast, Compare, Edge, FaultKind, Op, Ty, Unary, Value};
use cuf_sema::typed::{BinaryOp, Type};

use crate::array::Scalar;
use crate::{Lowerer, data};

impl Lowerer<'_> {
    /// `a op b`, where `a` has the type `ty`.
    pub fn apply(&mut self, op: BinaryOp, a: Scalar, b: Scalar, ty: &Type) -> Scalar {
        if let Scalar::Text(..) = a {
            let (order, zero) = (self.compare_text(a, b), self.b.int(Ty::I32, 0));
            return self.apply(op, order.into(), zero.into(), &Type::Integer(4));
        }
        let (x, y) = (a.one(), b.one());
        let float = self.b.ty(x).is_float();
        let arithmetic = |l: &mut Self, int, real| {
            l.zip_parts(a, b, |l, x, y| {
                let result = l.b.binary(if float { real } else { int }, x, y);
                l.round(result, ty)
            })
        };
        match op {
            BinaryOp::Add => arithmetic(self, Binary::Add, Binary::FAdd),
            BinaryOp::Subtract => arithmetic(self, Binary::Sub, Binary::FSub),
            BinaryOp::Multiply => match (a, b) {
                (Scalar::Complex(p, q), Scalar::Complex(r, s)) => {
                    let (qs, qr) =
                        (self.b.binary(Binary::FMul, q, s), self.b.binary(Binary::FMul, q, r));
                    let qs = self.negate(qs);
                    Scalar::Complex(self.multiply_add(p, r, qs), self.multiply_add(p, s, qr))
                }
                _ => arithmetic(self, Binary::Mul, Binary::FMul),
            },
            BinaryOp::Divide if matches!(ty, Type::Complex(_)) => {
                self.math("divide", &[ty.clone(), ty.clone()], &[a, b], ty)
            }
            BinaryOp::Divide => {
                if !float {
                    self.check_divisor(y);
                }
                arithmetic(self, Binary::Div, Binary::FDiv)
            }
            BinaryOp::Power if !self.b.ty(y).is_float() => self.integer_power(a, y, ty),
            BinaryOp::Power => {
                let wide = if *ty == Type::Real(2) { Type::Real(4) } else { ty.clone() };
                let power = self.math("pow", &[wide.clone(), wide.clone()], &[a, b], &wide);
                self.convert(power, &wide, ty)
            }
            BinaryOp::Eq | BinaryOp::Eqv => {
                match self.zip_parts(a, b, |l, x, y| l.b.compare(Compare::Eq, x, y)) {
                    Scalar::Complex(re, im) => self.b.binary(Binary::And, re, im).into(),
                    equal => equal,
                }
            }
            BinaryOp::Ne | BinaryOp::Neqv => {
                let equal = self.apply(BinaryOp::Eq, a, b, ty).one();
                self.b.not(equal).into()
            }
            BinaryOp::Lt => self.b.compare(Compare::Lt, x, y).into(),
            BinaryOp::Le => self.b.compare(Compare::Le, x, y).into(),
            BinaryOp::Gt => self.b.compare(Compare::Lt, y, x).into(),
            BinaryOp::Ge => self.b.compare(Compare::Le, y, x).into(),
            BinaryOp::And => self.b.binary(Binary::And, x, y).into(),
            BinaryOp::Or => self.b.binary(Binary::Or, x, y).into(),
            BinaryOp::Concat => unreachable!("only text is concatenated"),
        }
    }

    pub fn check_divisor(&mut self, divisor: Value) {
        let nonzero = self.b.compare_const(Compare::Ne, divisor, 0);
        self.check(nonzero, FaultKind::DivisionByZero, "", "integer division by zero", &[]);
    }

    /// Rounds a result to `real(2)`, if that is its type.
    pub fn round(&mut self, value: Value, ty: &Type) -> Value {
        if *ty != Type::Real(2) {
            return value;
        }
        let half = self.pack(value, ty);
        self.unpack(half, ty)
    }

    pub fn each_part(&mut self, a: Scalar, op: impl Fn(&mut Self, Value) -> Value) -> Scalar {
        self.zip_parts(a, a, |l, x, _| op(l, x))
    }

    pub fn zip_parts(
        &mut self,
        a: Scalar,
        b: Scalar,
        op: impl Fn(&mut Self, Value, Value) -> Value,
    ) -> Scalar {
        match (a, b) {
            (Scalar::Complex(p, q), Scalar::Complex(r, s)) => {
                Scalar::Complex(op(self, p, r), op(self, q, s))
            }
            (Scalar::Text(p, q), Scalar::Text(r, s)) => {
                Scalar::Text(op(self, p, r), op(self, q, s))
            }
            _ => op(self, a.one(), b.one()).into(),
        }
    }

    pub fn negate(&mut self, a: Value) -> Value {
        if self.b.ty(a).is_float() {
            self.b.unary(Unary::FNeg, a)
        } else {
            self.b.binary_const(Binary::Mul, a, -1)
        }
    }

    pub fn absolute(&mut self, a: Value) -> Value {
        if self.b.ty(a).is_float() {
            return self.b.unary(Unary::FAbs, a);
        }
        let negated = self.negate(a);
        self.b.binary(Binary::Max, a, negated)
    }

    /// The result of a math function, which for some a GPU's hardware gives instead.
    pub fn estimated(&mut self, name: &str, x: Scalar, exact: Scalar) -> Scalar {
        let function = match name {
            _ if self.on_host => return exact,
            "rsqrt" => cuf_ir::Estimate::Rsqrt,
            "__expf" => cuf_ir::Estimate::Exp,
            "__logf" => cuf_ir::Estimate::Log,
            "__log10f" => cuf_ir::Estimate::Log10,
            "__sinf" => cuf_ir::Estimate::Sin,
            "__cosf" => cuf_ir::Estimate::Cos,
            _ => return exact,
        };
        self.b.binary(Binary::Estimate(function), x.one(), exact.one()).into()
    }

    pub fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.b.emit(Op::Fma, &[a, b, c], self.b.ty(a))
    }

    /// `a*b + c` of reals, fused if that is allowed.
    pub fn multiply_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        if self.file.options.fuse {
            return self.fma(a, b, c);
        }
        let product = self.b.binary(Binary::FMul, a, b);
        self.b.binary(Binary::FAdd, product, c)
    }

    /// A small whole number, in any intrinsic type.
    pub fn number(&mut self, value: i64, ty: &Type) -> Scalar {
        let working = data::working(ty);
        match ty {
            Type::Complex(_) => {
                Scalar::Complex(self.b.float(working, value as f64), self.b.float(working, 0.0))
            }
            Type::Real(_) => self.b.float(working, value as f64).into(),
            _ => self.b.int(working, value).into(),
        }
    }

    pub fn convert(&mut self, value: Scalar, from: &Type, to: &Type) -> Scalar {
        let (x, ty) = (value.one(), data::working(to));
        match (from, to) {
            _ if from == to || data::is_pointed_at(to) => value,
            (Type::Complex(_), Type::Complex(_)) => {
                self.each_part(value, |l, part| l.b.cast(Cast::Float, part, ty))
            }
            (_, Type::Complex(kind)) => Scalar::Complex(
                self.convert(value, from, &Type::Real(*kind)).one(),
                self.b.float(ty, 0.0),
            ),
            (Type::Logical(_), Type::Logical(_)) => value,
            (Type::Logical(_), _) => {
                let number = self.b.cast(Cast::Unsigned, x, Ty::I32);
                self.convert(number.into(), &Type::Integer(4), to)
            }
            (_, Type::Logical(_)) => self.b.compare_const(Compare::Ne, x, 0).into(),
            (Type::Integer(_), Type::Integer(_)) => self.b.cast(Cast::Signed, x, ty).into(),
            (_, Type::Integer(_)) => self.b.cast(Cast::ToInt, x, ty).into(),
            (Type::Integer(_), _) => {
                let real = self.b.cast(Cast::ToFloat, x, ty);
                self.round(real, to).into()
            }
            _ => {
                let stored = self.pack(x, to);
                self.unpack(stored, to).into()
            }
        }
    }

    /// `base**exponent` by repeated squaring, which gives the same bits whether or not the exponent
    /// is a constant.
    fn integer_power(&mut self, base: Scalar, exponent: Value, ty: &Type) -> Scalar {
        let multiply = |l: &mut Self, a, b| l.apply(BinaryOp::Multiply, a, b, ty);
        let one = self.number(1, ty);
        let power = match self.b.known(exponent) {
            Some(exponent) => {
                let (mut left, mut square, mut power) = (exponent.unsigned_abs(), base, None);
                while left != 0 {
                    if left & 1 == 1 {
                        power = Some(power.map_or(square, |power| multiply(self, power, square)));
                    }
                    left >>= 1;
                    square = multiply(self, square, square);
                }
                power.unwrap_or(one)
            }
            None => {
                let (power, square) = (self.temporary(ty), self.temporary(ty));
                self.store(&power, one);
                self.store(&square, base);
                let (pass, after) = (self.b.block(&[self.b.ty(exponent)]), self.b.block(&[]));
                let magnitude = self.absolute(exponent);
                self.b.jump(pass, &[magnitude]);
                let left = self.b.enter(pass)[0];
                let (so_far, factor) = (self.load(&power), self.load(&square));
                let (odd, more) =
                    (self.b.cast(Cast::Unsigned, left, Ty::I1), multiply(self, so_far, factor));
                let chosen = self.zip_parts(more, so_far, |l, a, b| l.b.select(odd, a, b));
                self.store(&power, chosen);
                let squared = multiply(self, factor, factor);
                self.store(&square, squared);
                let left = self.b.binary_const(Binary::LShr, left, 1);
                let again = self.b.compare_const(Compare::Ne, left, 0);
                self.b.branch(again, Edge { to: pass, args: vec![left] }, after);
                self.b.enter(after);
                self.load(&power)
            }
        };
        let negative = self.b.compare_const(Compare::Lt, exponent, 0);
        if self.b.known(negative) == Some(0) {
            return power;
        }
        let invert = |l: &mut Self| match ty {
            // The power may have wrapped, but only that of 1 or -1 has an inverse other than 0.
            Type::Integer(_) => {
                let inverse = l.apply(BinaryOp::Divide, one, base, ty).one();
                let unit = l.absolute(inverse);
                l.b.binary(Binary::Mul, unit, power.one()).into()
            }
            _ => l.apply(BinaryOp::Divide, one, power, ty),
        };
        self.choose(negative, ty, invert, |_| power)
    }
}
