//! CUDA's arithmetic and conversions that are named for their rounding.

use cuf_ir::{Binary, Cast, Compare, Direction, Op, Rounded as Ir, Ty, Unary, Value};
use cuf_sema::typed::{ExprId, Rounded, Rounding, Type};

use crate::{Lowerer, data};

impl Lowerer<'_> {
    pub fn rounded(
        &mut self,
        op: Rounded,
        rounding: Rounding,
        args: &[Option<ExprId>],
        ty: &Type,
    ) -> Value {
        let mut args: Vec<_> = args.iter().flatten().map(|&arg| self.scalar(arg).one()).collect();
        let (ty, from) = (data::working(ty), self.b.ty(args[0]));
        let (direction, whole) = match rounding {
            Rounding::TowardZero => (Direction::Zero, Unary::Trunc),
            Rounding::Up => (Direction::Up, Unary::Ceil),
            Rounding::Down => (Direction::Down, Unary::Floor),
            Rounding::HalfEven | Rounding::HalfAway => (Direction::Nearest, Unary::RoundEven),
        };
        let op = match op {
            Rounded::Add => Ir::Add,
            Rounded::Multiply => Ir::Mul,
            Rounded::Divide => Ir::Div,
            Rounded::Sqrt => Ir::Sqrt,
            Rounded::Fma => Ir::Fma,
            Rounded::Convert { signed } if !ty.is_float() => {
                let whole = self.b.unary(whole, args[0]);
                return self.saturated(whole, signed, ty);
            }
            Rounded::Convert { .. } if from.is_float() => Ir::Narrow,
            Rounded::Convert { signed } => {
                args[0] = self.b.cast(
                    if signed { Cast::Signed } else { Cast::Unsigned },
                    args[0],
                    Ty::I64,
                );
                if signed || from != Ty::I64 { Ir::FromSigned } else { Ir::FromUnsigned }
            }
        };
        self.b.emit(Op::Rounded(op, direction), &args, ty)
    }

    /// A whole real as an integer, as CUDA defines it for every value.
    fn saturated(&mut self, whole: Value, signed: bool, ty: Ty) -> Value {
        let from = self.b.ty(whole);
        let mut number = self.b.cast(Cast::ToInt, whole, if signed { ty } else { Ty::I64 });
        if !signed {
            number = self.b.binary_const(Binary::Max, number, 0);
        }
        if !signed && ty == Ty::I32 {
            number = self.b.binary_const(Binary::Min, number, u32::MAX.into());
            number = self.b.cast(Cast::Unsigned, number, ty);
        } else if !signed {
            let half = self.b.float(from, 2f64.powi(63));
            let (is_high, above) = (
                self.b.compare(Compare::Le, half, whole),
                self.b.binary(Binary::FSub, whole, half),
            );
            let above = self.b.cast(Cast::ToInt, above, ty);
            let high = self.b.binary_const(Binary::Xor, above, i64::MIN);
            number = self.b.select(is_high, high, number);
        }
        if (from, ty) == (Ty::F32, Ty::I32) {
            return number;
        }
        let (is_nan, top) =
            (self.b.compare(Compare::Ne, whole, whole), self.b.int(ty, 1 << (ty.bits() - 1)));
        self.b.select(is_nan, top, number)
    }
}
