//! Decides a condition for all lanes with scalars, from the ends of evenly spaced values.

use cuf_ir::lanes::Shape;
use cuf_ir::*;

use super::Emitter;
use crate::text::{Reg, Writer};

/// How many logical operators deep a condition is followed.
const DEPTH: u32 = 8;

impl Emitter<'_> {
    /// A scalar that holds only if a known condition is `way` in every lane, if a cheap one exists.
    pub(super) fn surely(
        &self,
        w: &mut Writer<'_, '_>,
        condition: Value,
        way: bool,
    ) -> Option<Reg> {
        self.decide(w, condition, way, DEPTH)
    }

    fn decide(
        &self,
        w: &mut Writer<'_, '_>,
        condition: Value,
        way: bool,
        depth: u32,
    ) -> Option<Reg> {
        if self.shape(condition) == Shape::UNIFORM {
            let known = self.known(condition);
            return Some(w.binary("xor", known, &known.filled((!way).into())));
        }
        let (inst, depth) = (self.made_here(condition)?, depth.checked_sub(1)?);
        let &[a, b] = &inst.args[..] else { return None };
        match inst.op {
            Op::Binary(Binary::Xor) if self.func.constant(b)? != 0 => {
                self.decide(w, a, !way, depth)
            }
            Op::Binary(op @ (Binary::And | Binary::Or)) => {
                let [a, b] = [a, b].map(|part| self.decide(w, part, way, depth));
                let opcode = if (op == Binary::And) == way { "and" } else { "or" };
                Some(w.binary(opcode, &a?, &b?))
            }
            Op::Compare(op) if matches!(self.func[a].ty, Ty::I32 | Ty::I64) => match (op, way) {
                (Compare::Lt, true) => self.precedes(w, a, "slt", b),
                (Compare::Lt, false) => self.precedes(w, b, "sle", a),
                (Compare::Le, true) => self.precedes(w, a, "sle", b),
                (Compare::Le, false) => self.precedes(w, b, "slt", a),
                (Compare::Below, true) => self.precedes(w, a, "ult", b),
                (Compare::Below, false) => self.precedes(w, b, "ule", a),
                (Compare::BelowEq, true) => self.precedes(w, a, "ule", b),
                (Compare::BelowEq, false) => self.precedes(w, b, "ult", a),
                (Compare::Ne, true) | (Compare::Eq, false) => {
                    let (before, after) =
                        (self.precedes(w, a, "slt", b)?, self.precedes(w, b, "slt", a)?);
                    Some(w.binary("or", &before, &after))
                }
                (Compare::Ne, false) | (Compare::Eq, true) => {
                    let apart = self.shape(a).step()? != self.shape(b).step()?;
                    apart.then(|| Reg::constant(Ty::I1, 0))
                }
            },
            _ => None,
        }
    }

    /// Whether the greatest `a` comes before the least `b`, and neither wraps between its lanes.
    fn precedes(&self, w: &mut Writer<'_, '_>, a: Value, order: &str, b: Value) -> Option<Reg> {
        let in_order = format!("icmp {}le", &order[..1]);
        let mut ends = |value: Value| {
            let span = self.shape(value).step()?.checked_mul(i64::from(self.lanes.0 - 1))?;
            let first = self.known(value).clone();
            let last = w.binary("add", &first, &first.filled(i32::try_from(span).ok()?.into()));
            let (least, greatest) = if span < 0 { (last, first) } else { (first, last) };
            Some((w.compare(&in_order, &least, &greatest), least, greatest))
        };
        let ((a_fits, _, greatest), (b_fits, least, _)) = (ends(a)?, ends(b)?);
        let holds = w.compare(&format!("icmp {order}"), &greatest, &least);
        let fit = w.binary("and", &a_fits, &b_fits);
        Some(w.binary("and", &holds, &fit))
    }
}
