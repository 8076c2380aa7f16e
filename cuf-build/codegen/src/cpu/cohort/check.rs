//! Checks, for all the running lanes at once.

use cuf_ir::lanes::Shape;
use cuf_ir::*;

use super::Emitter;
use crate::text::{Reg, Writer};

impl Emitter<'_> {
    /// Faults for the first running lane in which `args[0]` does not hold.
    pub(super) fn check(&mut self, w: &mut Writer<'_, '_>, site: usize, args: &[Value]) {
        let kept: Vec<_> = args.iter().map(|&arg| self.kept(w, arg)).collect();
        let raise = |w: &mut Writer<'_, '_>, failing: &Reg| {
            let lane = self.lanes.first(w, failing);
            w.set(&self.faulting_lane, &lane);
            let values: Vec<_> = args
                .iter()
                .zip(&kept)
                .skip(1)
                .map(|(&arg, reg)| self.lanes.pick(w, reg, self.step(arg), &lane))
                .collect();
            self.fault.raise(w, site, &values);
        };
        let exact = |w: &mut Writer<'_, '_>, ok: &Reg| {
            let passing = self.lanes.filter(w, &self.mask, ok);
            let failing = w.binary("xor", &self.mask, &passing);
            let all = w.compare("icmp eq", &failing, &failing.filled(0));
            w.unless(&all, |w, _| raise(w, &failing));
        };
        if kept[0].lanes == 1 {
            return w.unless(&kept[0], |w, _| raise(w, &self.mask));
        }
        let Some((index, step, extent)) = self.linear_range(args[0]) else {
            return exact(w, &kept[0]);
        };
        // Evenly spaced subscripts are all in range if the first and the last are.
        let last = w.binary("add", index, &index.filled(step * i64::from(self.lanes.0 - 1)));
        let highest = w.overloaded("umax", &[index, &last]);
        let inside = w.compare("icmp ult", &highest, extent);
        w.unless(&inside, |w, after| {
            let (indices, extents) =
                (self.lanes.spread(w, index, step), self.lanes.spread(w, extent, 0));
            let ok = w.compare("icmp ult", &indices, &extents);
            exact(w, &ok);
            w.goto(after);
        });
    }

    /// Lane 0's subscript, its step and the extent, if `ok` is this block's test of an evenly
    /// spaced subscript.
    fn linear_range(&self, ok: Value) -> Option<(&Reg, i64, &Reg)> {
        let (Op::Compare(Compare::Below), &[index, extent]) =
            (&self.func[ok].op, &self.func[ok].args[..])
        else {
            return None;
        };
        let Shape::Linear(step) = self.shape(index) else { return None };
        let known = |value| self.local.get(&value).or_else(|| self.floating.get(&value));
        let applies =
            self.func[index].op == Op::Cast(Cast::Index) && self.shape(extent) == Shape::UNIFORM;
        applies.then(|| Some((known(index)?, step, known(extent)?)))?
    }
}
