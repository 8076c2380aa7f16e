//! Chooses how many lanes a kernel's vectors have.

use super::{Plan, Shape};
use crate::*;

/// Two AVX registers for each value: enough to hide some latency, and few enough not to spill.
const VECTOR_BYTES: u32 = 64;
/// A loop with no more vector operations than this spends its time waiting for the last pass.
const SHORT_LOOP: usize = 10;
/// A kernel with more instructions than this has too much else that wider vectors would slow.
const SMALL_KERNEL: usize = 300;

impl Plan {
    /// How many lanes suit a wide plan: 8, 16 or 32.
    pub fn lanes(&self) -> u32 {
        let count =
            |ty| self.func.values().filter(|&v| self.func[v].ty == ty && self.varies(v)).count();
        let element = if count(Ty::F64) > count(Ty::F32) { 8 } else { 4 };
        VECTOR_BYTES / element * if self.waits_on_a_chain() { 2 } else { 1 }
    }

    fn varies(&self, value: Value) -> bool {
        self.shape(value) == Shape::Varying
    }

    /// Whether the kernel is mostly a short loop of arithmetic in which each pass needs the last.
    /// More lanes then cost nothing, since they fill the pipeline.
    fn waits_on_a_chain(&self) -> bool {
        let func = &self.func;
        // The rows of a 2-D block are seldom long enough.
        let has_rows = func.insts.iter().any(|inst| inst.op == Op::Special(Special::ThreadIdx(1)));
        let is_chain = |l: &crate::cfg::Loop| {
            let insts = || l.blocks.iter().flat_map(|&block| &func[block].insts).copied();
            let on_vectors = || {
                insts()
                    .filter(|&v| self.varies(v) && func[v].ty != Ty::I1 && func[v].ty != Ty::Void)
            };
            func[l.header].params.iter().any(|&param| self.varies(param))
                && insts().all(|v| {
                    !matches!(func[v].op, Op::Sync(_) | Op::Store(_) | Op::Atomic(_) | Op::Call(_))
                })
                && on_vectors().count() <= SHORT_LOOP
        };
        !has_rows
            && func.code().count() <= SMALL_KERNEL
            && Cfg::new(func).loops().is_some_and(|loops| loops.all.iter().any(is_chain))
    }
}
