//! Chooses how many lanes a kernel's vectors have.

use super::{Plan, Shape, WARP, whole};
use crate::*;

/// Two AVX registers for each value: enough to hide some latency, and few enough not to spill.
const VECTOR_BYTES: u32 = 64;
/// A loop with no more vector operations than this spends its time waiting for the last pass.
const SHORT_LOOP: usize = 10;
/// A kernel with more operations than this has too much else that wider vectors would slow.
const SMALL_KERNEL: usize = 150;
/// A kernel with no more vector operations than this spends its time starting groups.
const SLIGHT_KERNEL: u64 = 8;
/// About how many vector operations cost as much more in vectors of a whole warp as one stop does.
const WORK_PER_STOP: u64 = 24;
/// How many passes a loop is taken to make.
const PASSES: u64 = 16;

impl Plan {
    /// How many lanes suit a wide plan.
    pub(super) fn best_lanes(&self) -> u32 {
        let func = &self.func;
        let stops = self.weigh(|value| matches!(func[value].op, Op::Sync(_)).into());
        if stops == 0 && self.is_faster_alone() {
            return 1;
        }
        // The rows of a 2-D block are seldom long enough, unless they are meant to be warps.
        let has_rows = self.has_rows();
        let in_warp = self.weigh(|value| whole::is_within_warp(func, value).into());
        let spared = if has_rows { 0 } else { stops } + 8 * in_warp;
        if spared > 0 && spared * WORK_PER_STOP >= self.weigh(|v| self.is_vector_work(v).into()) {
            return WARP;
        }
        let count = |ty| func.values().filter(|&v| func[v].ty == ty && self.varies(v)).count();
        let element = if count(Ty::F64) > count(Ty::F32) { 8 } else { 4 };
        let is_slight = self.weigh(|v| self.is_vector_work(v).into()) <= SLIGHT_KERNEL;
        let doubles = !has_rows && (is_slight || self.waits_on_a_chain());
        VECTOR_BYTES / element * if doubles { 2 } else { 1 }
    }

    fn varies(&self, value: Value) -> bool {
        self.shape(value) == Shape::Varying
    }

    /// Whether an instruction gives a vector, other than on the way to an address or a branch.
    fn is_vector_work(&self, value: Value) -> bool {
        self.varies(value) && self.is_work(value)
    }

    fn is_work(&self, value: Value) -> bool {
        let inst = &self.func[value];
        match inst.op {
            Op::Cast(Cast::Index) | Op::Binary(Binary::Add | Binary::Mul) => inst.ty != Ty::I64,
            _ => !matches!(inst.ty, Ty::Void | Ty::I1 | Ty::Ptr),
        }
    }

    /// The sum of `cost` over the instructions, each counted as often as it is likely to run.
    fn weigh(&self, cost: impl Fn(Value) -> u64) -> u64 {
        let of_block = |&block: &Block| {
            let sum: u64 = self.func[block].insts.iter().map(|&value| cost(value)).sum();
            sum * PASSES.pow(self.depth(block).min(4) as u32)
        };
        self.order.iter().map(of_block).sum()
    }

    /// Whether gathers and scatters would cost more than vectors save, as where each thread walks a
    /// row of a sparse matrix. Costs are in quarters of an instruction for each thread.
    fn is_faster_alone(&self) -> bool {
        const THREAD: u64 = 48;
        let func = &self.func;
        let accesses = |value: Value| matches!(func[value].op, Op::Load(_) | Op::Store(_));
        let alone = self.weigh(|value| 4 * u64::from(accesses(value) || self.is_work(value)));
        let together = self.weigh(|value| match &func[value] {
            inst if accesses(value) && self.is_irregular(inst.args[0]) => 16,
            _ => self.is_vector_work(value).into(),
        });
        THREAD + alone < together
    }

    /// Whether an address has a term that follows no pattern from lane to lane.
    fn is_irregular(&self, address: Value) -> bool {
        let (mut work, mut budget) = (vec![address], 32);
        while let Some(value) = work.pop() {
            let inst = &self.func[value];
            match inst.op {
                _ if self.trend(value).is_some() => {}
                Op::Offset | Op::Binary(Binary::Add | Binary::Mul) | Op::Cast(Cast::Index)
                    if budget > 0 =>
                {
                    budget -= 1;
                    work.extend(&inst.args);
                }
                _ => return true,
            }
        }
        false
    }

    /// Whether the kernel is mostly a short loop of arithmetic in which each pass needs the last.
    /// More lanes then cost nothing, since they fill the pipeline.
    fn waits_on_a_chain(&self) -> bool {
        let func = &self.func;
        let is_chain = |l: &crate::cfg::Loop| {
            let insts = || l.blocks.iter().flat_map(|&block| &func[block].insts).copied();
            func[l.header].params.iter().any(|&param| self.varies(param))
                && insts().all(|v| {
                    !matches!(func[v].op, Op::Sync(_) | Op::Store(_) | Op::Atomic(_) | Op::Call(_))
                })
                && insts().filter(|&v| self.is_vector_work(v)).count() <= SHORT_LOOP
        };
        self.order.iter().flat_map(|&b| &func[b].insts).filter(|&&v| self.is_work(v)).count()
            <= SMALL_KERNEL
            && Cfg::new(func).loops().is_some_and(|loops| loops.all.iter().any(is_chain))
    }
}
