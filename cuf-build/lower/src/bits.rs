//! The elemental intrinsics on bits. A shift by the width or more moves every bit out.

use cuf_ir::{Binary, Cast, Compare, Ty, Unary, Value};
use cuf_sema::typed::Elemental;

use crate::Lowerer;

impl Lowerer<'_> {
    /// A function of integers, whose result has the type `result`.
    pub fn bit_function(&mut self, op: Elemental, v: &[Value], result: Ty) -> Value {
        let ty = self.b.ty(v[0]);
        let count = |l: &mut Self, op| {
            let count = l.b.unary(op, v[0]);
            l.b.cast(Cast::Unsigned, count, result)
        };
        let bit = |l: &mut Self| {
            let (one, position) = (l.b.int(ty, 1), l.b.cast(Cast::Signed, v[1], ty));
            l.b.binary(Binary::Shl, one, position)
        };
        match op {
            Elemental::And => self.b.binary(Binary::And, v[0], v[1]),
            Elemental::Or => self.b.binary(Binary::Or, v[0], v[1]),
            Elemental::Xor => self.b.binary(Binary::Xor, v[0], v[1]),
            Elemental::Not => self.b.not(v[0]),
            Elemental::ShiftLeft => self.shift(Binary::Shl, v[0], v[1]),
            Elemental::ShiftRight => self.shift(Binary::LShr, v[0], v[1]),
            Elemental::ShiftArithmetic => self.shift(Binary::AShr, v[0], v[1]),
            Elemental::Shift => {
                let (right, back) = (self.b.compare_const(Compare::Lt, v[1], 0), self.negate(v[1]));
                let (down, up) =
                    (self.shift(Binary::LShr, v[0], back), self.shift(Binary::Shl, v[0], v[1]));
                self.b.select(right, down, up)
            }
            Elemental::Rotate => self.rotate(v[0], v[1], v.get(2).copied()),
            Elemental::DoubleShiftLeft => self.funnel(v[0], v[1], v[2]),
            Elemental::DoubleShiftRight => {
                let left = self.complement(v[2], ty);
                self.funnel(v[0], v[1], left)
            }
            Elemental::BitTest => {
                let bit = bit(self);
                let kept = self.b.binary(Binary::And, v[0], bit);
                self.b.compare_const(Compare::Ne, kept, 0)
            }
            Elemental::BitSet => {
                let bit = bit(self);
                self.b.binary(Binary::Or, v[0], bit)
            }
            Elemental::BitClear => {
                let bit = bit(self);
                let others = self.b.not(bit);
                self.b.binary(Binary::And, v[0], others)
            }
            Elemental::Bits => {
                let (field, mask) =
                    (self.shift(Binary::LShr, v[0], v[1]), self.mask(Binary::Shl, v[2], ty));
                self.b.binary(Binary::And, field, mask)
            }
            Elemental::MergeBits => self.merge_bits(v[0], v[1], v[2]),
            Elemental::MaskLeft => self.mask(Binary::LShr, v[0], result),
            Elemental::MaskRight => self.mask(Binary::Shl, v[0], result),
            Elemental::BitsLess => {
                let wide = ty.max(self.b.ty(v[1]));
                let [a, b] = [v[0], v[1]].map(|value| self.b.cast(Cast::Unsigned, value, wide));
                self.b.compare(Compare::Below, a, b)
            }
            Elemental::PopCount => count(self, Unary::PopCount),
            Elemental::PopParity => {
                let ones = count(self, Unary::PopCount);
                self.b.binary_const(Binary::And, ones, 1)
            }
            Elemental::LeadingZeros => count(self, Unary::LeadingZeros),
            Elemental::TrailingZeros => count(self, Unary::TrailingZeros),
            Elemental::ReverseBits => self.b.unary(Unary::ReverseBits, v[0]),
            Elemental::MultiplyHigh { signed } => {
                self.b.binary(if signed { Binary::MulHigh } else { Binary::UMulHigh }, v[0], v[1])
            }
            _ => unreachable!("{op:?} is not a function on bits"),
        }
    }

    fn shift(&mut self, op: Binary, value: Value, count: Value) -> Value {
        let ty = self.b.ty(value);
        let within = self.b.compare_const(Compare::Below, count, ty.bits().into());
        let count = self.b.cast(Cast::Signed, count, ty);
        let shifted = self.b.binary(op, value, count);
        let gone =
            if op == Binary::AShr { self.b.binary_const(op, value, -1) } else { self.b.int(ty, 0) };
        self.b.select(within, shifted, gone)
    }

    /// `count` ones, at the end that `op` shifts away from.
    fn mask(&mut self, op: Binary, count: Value, ty: Ty) -> Value {
        let ones = self.b.int(ty, -1);
        let rest = self.shift(op, ones, count);
        self.b.not(rest)
    }

    /// The width of `ty`, less `count`.
    fn complement(&mut self, count: Value, ty: Ty) -> Value {
        let width = self.b.int(self.b.ty(count), ty.bits().into());
        self.b.binary(Binary::Sub, width, count)
    }

    /// `high` shifted left, filled from the top of `low`.
    fn funnel(&mut self, high: Value, low: Value, count: Value) -> Value {
        let rest = self.complement(count, self.b.ty(high));
        let (high, low) =
            (self.shift(Binary::Shl, high, count), self.shift(Binary::LShr, low, rest));
        self.b.binary(Binary::Or, high, low)
    }

    fn merge_bits(&mut self, a: Value, b: Value, mask: Value) -> Value {
        let differences = self.b.binary(Binary::Xor, a, b);
        let chosen = self.b.binary(Binary::And, differences, mask);
        self.b.binary(Binary::Xor, b, chosen)
    }

    fn rotate(&mut self, value: Value, count: Value, size: Option<Value>) -> Value {
        let ty = self.b.ty(value);
        let count = self.b.cast(Cast::Signed, count, Ty::I32);
        let size = match size {
            Some(size) => self.b.cast(Cast::Signed, size, Ty::I32),
            None => self.b.int(Ty::I32, ty.bits().into()),
        };
        let (right, around) =
            (self.b.compare_const(Compare::Lt, count, 0), self.b.binary(Binary::Add, count, size));
        let left = self.b.select(right, around, count);
        let mask = self.mask(Binary::Shl, size, ty);
        let field = self.b.binary(Binary::And, value, mask);
        let rest = self.b.binary(Binary::Sub, size, left);
        let (up, down) =
            (self.shift(Binary::Shl, field, left), self.shift(Binary::LShr, field, rest));
        let rotated = self.b.binary(Binary::Or, up, down);
        self.merge_bits(rotated, value, mask)
    }
}
