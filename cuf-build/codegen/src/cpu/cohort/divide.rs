//! Quotients and remainders of vectors of `I32`, for which no processor has an instruction.

use cuf_ir::lanes::Shape;
use cuf_ir::*;

use super::Emitter;
use crate::cpu::vector::either;
use crate::text::{Reg, Writer};

impl Emitter<'_> {
    /// `Div` or `Rem` of known values.
    pub(super) fn divide(&self, w: &mut Writer<'_, '_>, op: Binary, a: Value, b: Value) -> Reg {
        if op == Binary::Div || self.entry.plan.trend(a).is_none() {
            return self.within_row(w, op, a, b);
        }
        // A subscript that wraps round an array is nearly always inside it already.
        let (dividends, divisors) = (self.vector(w, a), self.vector(w, b));
        let limits = w.overloaded("smax", &[&divisors, &divisors.filled(0)]);
        let inside = w.compare("icmp ult", &dividends, &limits);
        let all = self.lanes.all(w, &self.mask.bits, &inside);
        let rest = either(w, &all, |w, usual| {
            Some(if usual { dividends.clone() } else { self.within_row(w, op, a, b) })
        });
        rest.expect("both cases give one")
    }

    /// Where threads' numbers are cut into rows, a group is nearly always in one.
    fn within_row(&self, w: &mut Writer<'_, '_>, op: Binary, a: Value, b: Value) -> Reg {
        let (dividends, divisors) = (self.vector(w, a), self.vector(w, b));
        if (self.shape(a), self.shape(b)) != (Shape::Linear(1), Shape::UNIFORM) {
            return as_reals(w, op, &dividends, &divisors);
        }
        let (first, divisor) = (self.known(a), self.known(b));
        let positive = w.overloaded("smax", &[divisor, &divisor.filled(1)]);
        let (row, column) =
            (w.binary("udiv", first, &positive), w.binary("urem", first, &positive));
        let span = i64::from(self.lanes.0) - 1;
        let moderate = w.compare("icmp ule", first, &first.filled(i64::from(i32::MAX) - span));
        let last = w.binary("add", &column, &column.filled(span));
        let fits = w.compare("icmp slt", &last, divisor);
        let both = w.binary("and", &moderate, &fits);
        let result = either(w, &both, |w, usual| {
            Some(match (usual, op) {
                (false, _) => as_reals(w, op, &dividends, &divisors),
                (true, Binary::Div) => self.lanes.spread(w, &row, 0),
                (true, _) => self.lanes.spread(w, &column, 1),
            })
        });
        result.expect("both cases give one")
    }
}

/// A quotient of two `I32` that is not whole is too far from being so for rounding to 53 bits to
/// make it whole.
fn as_reals(w: &mut Writer<'_, '_>, op: Binary, a: &Reg, b: &Reg) -> Reg {
    let zero = w.compare("icmp eq", b, &b.filled(0));
    let minus_one = w.compare("icmp eq", b, &b.filled(-1));
    let special = w.binary("or", &zero, &minus_one);
    let divisor = w.select(&special, &b.filled(1), b);
    let [x, y] = [a, &divisor].map(|part| w.convert("sitofp", part, Ty::F64));
    let ratio = w.binary("fdiv", &x, &y);
    let whole = w.convert("fptosi", &ratio, Ty::I32);
    let negated = w.binary("sub", &whole.filled(0), &whole);
    let quotient = w.select(&minus_one, &negated, &whole);
    if op == Binary::Div {
        return quotient;
    }
    let product = w.binary("mul", &quotient, b);
    w.binary("sub", a, &product)
}
