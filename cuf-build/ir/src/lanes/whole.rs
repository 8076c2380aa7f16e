//! What can be assumed while every lane of a group is running, as nearly always they are.

use std::ops::Range;

use super::{Plan, WARP};
use crate::*;

impl Plan {
    /// Whether a `Sync` needs no stop when the running lanes are a whole warp.
    pub fn stays_in_warp(&self, value: Value) -> bool {
        self.lanes == WARP && is_within_warp(&self.func, value)
    }

    /// The places in `order` of the loop that starts at `rank`, if lanes that enter it together
    /// also leave together, and a whole group never stops in it.
    pub fn steady_loop(&self, rank: usize) -> Option<Range<usize>> {
        let ranks = rank..self.loop_ends[self.order[rank].index()]?;
        let steady = |&block: &Block| {
            let edges = self.func[block].exit.edges();
            let leaves = edges.iter().any(|edge| !ranks.contains(&self.rank[edge.to.index()]));
            let together = self.is_together(block, &ranks);
            (!leaves || (together && !self.diverges(block)))
                && self.stop(block).is_none_or(|stop| together && self.stays_in_warp(stop))
        };
        self.order[ranks.clone()].iter().all(steady).then_some(ranks)
    }

    /// Whether a block is only ever run by a whole group. A twin starts as one, and its lanes neither
    /// stop nor return early.
    pub fn is_always_whole(&self, block: Block) -> bool {
        self.func.header.is_twin() && self.waiting[block.index()].is_empty()
    }

    /// How many lanes run a block of a twin, if they are always the first half, quarter or so.
    pub fn first_lanes(&self, block: Block) -> Option<u32> {
        let func = &self.func;
        let before = self.order[self.rank[block.index()].checked_sub(1)?];
        let Exit::Branch(condition, [then, _]) = &func[before].exit else { return None };
        let Inst { op: Op::Compare(Compare::Lt), args, .. } = &func[*condition] else {
            return None;
        };
        let (lanes, shift) = func.with_constant(args[1], &Op::Binary(Binary::LShr))?;
        let entrances =
            self.order.iter().flat_map(|&it| func[it].exit.edges()).filter(|it| it.to == block);
        let is_part = func[args[0]].op == Op::Special(Special::ThreadIdx(0))
            && func[lanes].op == Op::Special(Special::BlockDim(0))
            && self.is_always_whole(before)
            && then.to == block
            && entrances.count() == 1;
        let count = self.lanes.checked_shr(shift.try_into().ok()?)?;
        (is_part && (2..self.lanes).contains(&count)).then_some(count)
    }

    /// Whether a block of a steady loop is run by all the lanes that entered the loop.
    pub fn is_together(&self, block: Block, steady: &Range<usize>) -> bool {
        self.waiting[block.index()].range(steady.clone()).next().is_none()
    }
}

/// Whether an instruction is a vote, a shuffle or a meeting of all the lanes of a warp that can come.
pub(super) fn is_within_warp(func: &Function, value: Value) -> bool {
    let Inst { op: Op::Sync(sync), args, .. } = &func[value] else { return false };
    (sync.is_warp() || *sync == Sync::Yield)
        && !matches!(sync, Sync::MatchAny | Sync::MatchAll)
        && matches!(args.first().and_then(|&mask| func.constant(mask)), Some(0 | -1))
}
