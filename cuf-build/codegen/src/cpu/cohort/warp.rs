//! Votes and shuffles of a vector that is a whole warp, which need no other cohort.

use cuf_ir::lanes::{Shape, WARP};
use cuf_ir::*;

use super::Emitter;
use crate::cpu::scattered::Spilled;
use crate::cpu::vector::permute;
use crate::text::{Reg, Writer};

impl Emitter<'_> {
    pub(super) fn within_warp(&self, w: &mut Writer<'_, '_>, sync: Sync, inst: &Inst) -> Reg {
        let all = self.lanes.whole().bits;
        let (predicate, against) = match sync {
            Sync::Shuffle(mode) => return self.shuffle(w, mode, inst),
            Sync::Yield | Sync::Warp | Sync::ActiveMask => return all,
            Sync::All => ("icmp eq", -1),
            _ => ("icmp ne", 0),
        };
        let votes = self.vector(w, inst.args[1]);
        let votes = w.compare("icmp ne", &votes, &votes.filled(0));
        let ballot = self.lanes.filter(w, &all, &votes);
        if sync == Sync::Ballot {
            return ballot;
        }
        let outcome = w.compare(predicate, &ballot, &ballot.filled(against));
        w.resize("zext", &outcome, inst.ty)
    }

    /// As PTX's `shfl.sync`.
    fn shuffle(&self, w: &mut Writer<'_, '_>, mode: Shuffle, inst: &Inst) -> Reg {
        let [own, b, c] = [1, 2, 3].map(|at| self.vector(w, inst.args[at]));
        let lane = self.lanes.spread(w, &Reg::constant(Ty::I32, 0), 1);
        let high = w.binary("lshr", &c, &c.filled(8));
        let [offset, clamp, segment] =
            [&b, &c, &high].map(|it| w.binary("and", it, &it.filled(31)));
        let (start, free) =
            (w.binary("and", &lane, &segment), w.binary("xor", &segment, &c.filled(31)));
        let in_segment = |w: &mut Writer<'_, '_>, number: &Reg| {
            let low = w.binary("and", number, &free);
            w.binary("or", &start, &low)
        };
        let source = match mode {
            Shuffle::Index => in_segment(w, &offset),
            Shuffle::Up => w.binary("sub", &lane, &offset),
            Shuffle::Down => w.binary("add", &lane, &offset),
            Shuffle::Xor => w.binary("xor", &lane, &offset),
        };
        let edge = in_segment(w, &clamp);
        let inside =
            w.compare(if mode == Shuffle::Up { "icmp sge" } else { "icmp sle" }, &source, &edge);
        let is_uniform = self.shape(inst.args[2]) == Shape::UNIFORM;
        let moved = match mode {
            Shuffle::Index if is_uniform && self.func.constant(inst.args[3]) == Some(31) => {
                let from = self.lanes.pick(w, &offset, 0, &Reg::constant(Ty::I64, 0));
                return self.lanes.pick(w, &own, 0, &from);
            }
            Shuffle::Up | Shuffle::Down | Shuffle::Xor if is_uniform => {
                by_distance(w, mode, &own, self.known(inst.args[2]))
            }
            _ => {
                let source = w.binary("and", &source, &source.filled(31));
                let (sources, values) = (Spilled::new(w, &source, 0), Spilled::new(w, &own, 0));
                self.lanes.each(w, &self.mask, own.ty, |w, lane| {
                    let from = sources.lane(w, lane);
                    let from = w.resize("zext", &from, Ty::I64);
                    values.lane(w, &from)
                })
            }
        };
        w.select(&inside, &moved, &own)
    }
}

/// Moves every lane's value by one distance, a bit of it at a time. What would leave the warp comes round.
fn by_distance(w: &mut Writer<'_, '_>, mode: Shuffle, values: &Reg, distance: &Reg) -> Reg {
    (0..WARP.ilog2()).map(|bit| 1 << bit).fold(values.clone(), |values, step: u32| {
        let source = |lane: u32| match mode {
            Shuffle::Up => (lane + WARP - step) % WARP,
            Shuffle::Down => (lane + step) % WARP,
            _ => lane ^ step,
        };
        let moved = permute(w, &values, (0..WARP).map(source));
        let bit = w.binary("and", distance, &distance.filled(step.into()));
        let moves = w.compare("icmp ne", &bit, &bit.filled(0));
        w.select(&moves, &moved, &values)
    })
}
