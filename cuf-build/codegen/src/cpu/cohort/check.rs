//! Checks, for all the running lanes at once.

use cuf_ir::lanes::Shape;
use cuf_ir::*;

use super::Emitter;
use crate::cpu::vector::Fill;
use crate::text::{Reg, Writer};

impl Emitter<'_> {
    /// Faults for the first running lane in which `args[0]` does not hold.
    pub(super) fn check(&self, w: &mut Writer<'_, '_>, site: usize, args: &[Value]) {
        let (ok, mask) = (self.known(args[0]), &self.mask.bits);
        let raise = |w: &mut Writer<'_, '_>, failing: &Reg| {
            let lane = self.lanes.first(w, failing);
            w.set(&self.faulting_lane, &lane);
            let values: Vec<_> = args[1..].iter().map(|&arg| self.in_lane(w, arg, &lane)).collect();
            self.fault.raise(w, site, &values);
        };
        if ok.lanes == 1 {
            return w.unless(ok, |w, _| raise(w, mask));
        }
        let raise_if_any = |w: &mut Writer<'_, '_>, failing: &Reg| {
            let none = w.compare("icmp eq", failing, &failing.filled(0));
            w.unless(&none, |w, _| raise(w, failing));
        };
        let exact = |w: &mut Writer<'_, '_>, ok: &Reg| {
            let passing = self.lanes.filter(w, mask, ok);
            let failing = w.binary("xor", mask, &passing);
            raise_if_any(w, &failing);
        };
        let Some((index, extent)) = self.range_test(args[0]) else { return exact(w, ok) };
        // An extent is not negative, so an `I32` that is, or that has wrapped, is never in range.
        let is_narrow = self.func[self.func[index].args[0]].ty == Ty::I32;
        let most = extent.filled(if is_narrow { 1 << 31 } else { -1 });
        let extent = &w.overloaded("umin", &[extent, &most]);
        if let Some(narrow) = self.before_widening(index) {
            let limit = w.resize("zext", extent, Ty::I32);
            let limit = self.lanes.spread(w, &limit, 0);
            let ok = w.compare("icmp ult", self.known(narrow), &limit);
            return exact(w, &ok);
        }
        let Some(step) = self.shape(index).step().filter(|&step| i32::try_from(step).is_ok())
        else {
            return exact(w, ok);
        };
        // Evenly spaced subscripts are all in range if the least leaves room for the others.
        let (first, span) = (self.known(index), step * i64::from(self.lanes.0 - 1));
        let least = w.binary("add", first, &first.filled(span.min(0)));
        let room = w.overloaded("usub.sat", &[extent, &extent.filled(span.abs())]);
        let inside = w.compare("icmp ult", &least, &room);
        w.unless(&inside, |w, after| {
            let beyond = self.beyond(w, first, step, extent);
            if self.mask.fill == Fill::Whole {
                // With no way back, LLVM knows afterwards that the test held.
                return raise(w, &beyond);
            }
            let failing = w.binary("and", mask, &beyond);
            raise_if_any(w, &failing);
            w.goto(after);
        });
    }

    /// The mask of the lanes whose evenly spaced subscripts are out of range.
    fn beyond(&self, w: &mut Writer<'_, '_>, first: &Reg, step: i64, extent: &Reg) -> Reg {
        let all = self.lanes.whole().bits;
        if step != 1 {
            let (indices, extents) =
                (self.lanes.spread(w, first, step), self.lanes.spread(w, extent, 0));
            let outside = w.compare("icmp uge", &indices, &extents);
            return self.lanes.filter(w, &all, &outside);
        }
        // The mask of the lanes whose subscripts are less than `bound`.
        let mut below = |bound: &Reg| {
            let count = w.overloaded("ssub.sat", &[bound, first]);
            let count = w.overloaded("smax", &[&count, &count.filled(0)]);
            let count = w.overloaded("smin", &[&count, &count.filled(self.lanes.0.into())]);
            let bit = w.binary("shl", &count.filled(1), &count);
            let bits = w.binary("add", &bit, &bit.filled(-1));
            w.resize("zext", &bits, all.ty)
        };
        let (negative, short) = (below(&extent.filled(0)), below(extent));
        let long = w.binary("xor", &short, &all);
        w.binary("or", &negative, &long)
    }

    /// The subscript and the extent that all lanes share, if `ok` is this block's test of one
    /// against the other.
    fn range_test(&self, ok: Value) -> Option<(Value, &Reg)> {
        let inst = self.made_here(ok).filter(|inst| inst.op == Op::Compare(Compare::Below))?;
        let (index, extent) = (inst.args[0], inst.args[1]);
        (self.func[index].op == Op::Cast(Cast::Index) && self.shape(extent) == Shape::UNIFORM)
            .then(|| (index, self.known(extent)))
    }

    /// The vector of `I32` that this block has widened to make a value.
    pub(super) fn before_widening(&self, value: Value) -> Option<Value> {
        let widens = |inst: &&Inst| matches!(inst.op, Op::Cast(Cast::Index | Cast::Signed));
        let narrow = self.made_here(value).filter(widens)?.args[0];
        let types = (self.func[narrow].ty, self.func[value].ty);
        (types == (Ty::I32, Ty::I64) && self.shape(narrow) == Shape::Varying).then_some(narrow)
    }

    /// One lane of a value, without keeping a widened vector for the sake of a message.
    fn in_lane(&self, w: &mut Writer<'_, '_>, value: Value, lane: &Reg) -> Reg {
        let source = self.before_widening(value).unwrap_or(value);
        let own = self.lanes.pick(w, self.known(source), self.step(source), lane);
        w.resize("sext", &own, Ty::I64)
    }
}
