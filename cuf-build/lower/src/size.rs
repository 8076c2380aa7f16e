//! Arithmetic on sizes, which must not wrap: a size that wrapped would pass its check.

use cuf_ir::{Binary, Cast, Compare, Op, Value};

use crate::Lowerer;

/// No size is larger than this many bits, so that adding two cannot wrap.
const SIZE_BITS: u32 = 61;

impl Lowerer<'_> {
    /// The product of sizes. One too large for any memory is made merely huge, never small.
    pub fn product(&mut self, factors: &[Value]) -> Value {
        let mut product = self.b.long(1);
        for &factor in factors {
            let wrapped = self.b.binary(Binary::Mul, product, factor);
            product = if self.b.known(product) == Some(1)
                || self.b.known(factor) == Some(1)
                || self.bits(product) + self.bits(factor) <= SIZE_BITS
            {
                wrapped
            } else {
                let high = self.b.binary(Binary::UMulHigh, product, factor);
                let exact = self.b.compare_const(Compare::Eq, high, 0);
                let small = self.b.compare_const(Compare::Below, wrapped, 1 << SIZE_BITS);
                let fits = self.b.binary(Binary::And, exact, small);
                let huge = self.b.long(1 << SIZE_BITS);
                self.b.select(fits, wrapped, huge)
            };
        }
        product
    }

    /// A bound on how many bits the magnitude of an integer has.
    pub fn bits(&self, value: Value) -> u32 {
        self.bits_within(value, 6)
    }

    fn bits_within(&self, value: Value, depth: u32) -> u32 {
        let inst = &self.b.func()[value];
        let of = |arg: usize| self.bits_within(inst.args[arg], depth - 1);
        let bits = match inst.op {
            Op::Const(value) => 64 - value.unsigned_abs().leading_zeros(),
            _ if depth == 0 => 64,
            Op::Cast(Cast::Signed) | Op::Binary(Binary::Div) => of(0),
            Op::Cast(Cast::Index) => of(0) + 1,
            Op::Binary(Binary::Add | Binary::Sub) => of(0).max(of(1)) + 1,
            Op::Binary(Binary::Mul) => of(0) + of(1),
            Op::Binary(Binary::Max) => of(0).max(of(1)),
            _ => 64,
        };
        bits.min(inst.ty.bits() - 1)
    }

    /// `a/b` rounded up, for sizes.
    pub fn divide_up(&mut self, a: Value, b: Value) -> Value {
        let sum = self.b.binary(Binary::Add, a, b);
        let sum = self.b.binary_const(Binary::Add, sum, -1);
        self.b.binary(Binary::Div, sum, b)
    }
}
