//! How a cohort stops to wait for other threads, and how it goes on.

use std::mem::offset_of;

use cuf_abi::*;
use cuf_ir::*;

use super::{Emitter, element};
use crate::cpu::vector::{Fill, Mask};
use crate::text::{Reg, Writer};

impl Emitter<'_> {
    /// Stops the running lanes at a barrier or warp operation.
    pub(super) fn stop(&mut self, w: &mut Writer<'_, '_>, rank: usize, value: Value, sync: Sync) {
        let (inst, frame, mask) = (&self.func[value], self.frame, self.mask.clone());
        let (block, plan) = (self.block, self.entry.plan);
        let (wait, operands) = protocol(sync);
        for (&arg, &(array, ty)) in inst.args.iter().zip(operands) {
            let operand = self.vector(w, arg);
            let operand = w.resize("zext", &operand, ty);
            let address = self.exchange(w, array, ty);
            self.lanes.store(w, &address, &operand, &mask);
        }
        for &live in frame.saved[&block].iter().filter(|&&live| !plan.is_recomputed(live)) {
            let reg = self.kept(w, live);
            frame.save(w, &self.cohort.memory, live, &reg, &mask);
        }
        let count = w.get(&self.cohort.stopped);
        let entry =
            element(w, &Reg::named(Ty::Ptr, "%waiting"), &count, size_of::<CufCohort>() as u64);
        let whole = w.load(&self.cohort.address, Ty::I32, size_of::<CufCohort>() as u32 / 4);
        w.store(&entry, &whole);
        let point = (rank as i64 + 1) << CUF_WAIT_BITS | i64::from(wait);
        w.set_field(&entry, offset_of!(CufCohort, point), &Reg::constant(Ty::I32, point));
        let lanes = w.resize("zext", &mask.bits, Ty::I32);
        w.set_field(&entry, offset_of!(CufCohort, lanes), &lanes);
        let site = Site::new(
            FaultKind::Deadlock,
            "",
            "this waits for threads that are waiting somewhere else",
        );
        let site = w.module.sites.number(&site, inst.loc);
        w.set_field(&entry, offset_of!(CufCohort, site), &Reg::constant(Ty::I32, site as i64));
        let count = w.binary("add", &count, &count.filled(1));
        w.set(&self.cohort.stopped, &count);
        w.goto(&self.after(&[]));
    }

    /// Writes where lanes go on that the current block stopped at `value`.
    pub(super) fn resume(&self, w: &mut Writer<'_, '_>, value: Value) {
        let (block, frame, inst) = (self.block, self.frame, &self.func[value]);
        w.label(&format!("resume{}", block.index()));
        let mask = w.get(&self.running);
        for &live in &frame.saved[&block] {
            let reg = if self.entry.plan.is_recomputed(live) {
                self.recompute(w, live)
            } else {
                let (ty, lanes) = (self.func[live].ty, self.lanes_of(live));
                frame.restore(w, &self.cohort.memory, live, ty, lanes, &mask)
            };
            w.set(&self.vars[&live], &reg);
        }
        if let Some(var) = self.vars.get(&value) {
            let address = self.exchange(w, offset_of!(CufExchange, value), Ty::I64);
            let result = if var.lanes == 1 {
                let leader = self.lanes.first(w, &mask);
                let address = self.lanes.pick(w, &address, 8, &leader);
                w.load(&address, Ty::I64, 1)
            } else {
                self.lanes.load(w, &address, Ty::I64, &Mask { bits: mask, fill: Fill::Part })
            };
            let result = w.resize("zext", &result, inst.ty);
            w.set(var, &result);
        }
        w.goto(&self.label("b", self.func[block].exit.edges()[0].to));
    }

    pub(super) fn recompute(&self, w: &mut Writer<'_, '_>, value: Value) -> Reg {
        self.floating.get(&value).cloned().unwrap_or_else(|| {
            let Inst { op, args, ty, .. } = &self.func[value];
            let args: Vec<_> = args.iter().map(|&arg| self.recompute(w, arg)).collect();
            w.pure(op, &args, *ty)
        })
    }

    /// Lane 0's entry in an array of the `CufExchange`.
    fn exchange(&self, w: &mut Writer<'_, '_>, array: usize, ty: Ty) -> Reg {
        let array = w.at(&self.cohort.exchange, array);
        element(w, &array, &self.cohort.first, ty.bytes())
    }
}

/// The `CufWait` for an operation, and the array of `CufExchange` that takes each operand.
fn protocol(sync: Sync) -> (u32, &'static [(usize, Ty)]) {
    const OPERANDS: [(usize, Ty); 4] = [
        (offset_of!(CufExchange, mask), Ty::I32),
        (offset_of!(CufExchange, value), Ty::I64),
        (offset_of!(CufExchange, lane), Ty::I32),
        (offset_of!(CufExchange, clamp), Ty::I32),
    ];
    let wait = match sync {
        Sync::Yield => return (CUF_WAIT_YIELD, &[]),
        Sync::Barrier => CUF_WAIT_BARRIER,
        Sync::BarrierAnd => CUF_WAIT_BARRIER_AND,
        Sync::BarrierOr => CUF_WAIT_BARRIER_OR,
        Sync::BarrierCount => CUF_WAIT_BARRIER_COUNT,
        Sync::Cluster => CUF_WAIT_CLUSTER,
        Sync::Warp | Sync::ActiveMask => CUF_WAIT_CONVERGE,
        Sync::All => CUF_WAIT_ALL,
        Sync::Any => CUF_WAIT_ANY,
        Sync::Ballot => CUF_WAIT_BALLOT,
        Sync::MatchAny => CUF_WAIT_MATCH_ANY,
        Sync::MatchAll => CUF_WAIT_MATCH_ALL,
        Sync::Shuffle(Shuffle::Index) => CUF_WAIT_SHUFFLE,
        Sync::Shuffle(Shuffle::Up) => CUF_WAIT_SHUFFLE_UP,
        Sync::Shuffle(Shuffle::Down) => CUF_WAIT_SHUFFLE_DOWN,
        Sync::Shuffle(Shuffle::Xor) => CUF_WAIT_SHUFFLE_XOR,
    };
    (wait, if sync.is_warp() { &OPERANDS } else { &OPERANDS[1..] })
}
