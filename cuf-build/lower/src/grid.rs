//! The barrier of a whole grid, whose blocks are all resident.
//!
//! The first thread of each block adds to one word, and spins until its top bit changes. The first block
//! adds so much that the last to arrive changes that bit and leaves the rest 0, ready for the next time.

use cuf_ir::{Access, Atomic, Binary, Compare, FaultKind, Op, Scope, Special, Sync, Ty};

use crate::Lowerer;

impl Lowerer<'_> {
    pub fn grid_barrier(&mut self) {
        let thread = self.flat_index(Special::ThreadIdx, Special::BlockDim);
        let leads = self.b.compare_const(Compare::Eq, thread, 0);
        self.b.emit(Op::Sync(Sync::Barrier), &[], Ty::Void);
        self.when(leads, Self::arrive_and_spin);
        // The linker makes the spin poll, so after any fault the first thread leaves, and the rest follow.
        let passed = self.b.emit(Op::Sync(Sync::BarrierOr), &[leads], Ty::I32);
        let passed = self.b.compare_const(Compare::Ne, passed, 0);
        let message =
            "this waits for the whole grid, but the first thread of the block has returned";
        self.require(passed, FaultKind::Deadlock, "", message, &[]);
    }

    fn arrive_and_spin(&mut self) {
        let [x, y, z] = [0, 1, 2].map(|axis| self.b.special(Special::GridDim(axis)));
        let plane = self.b.binary(Binary::Mul, x, y);
        let blocks = self.b.binary(Binary::Mul, plane, z);
        let (one, whole) = (self.b.int(Ty::I32, 1), self.b.int(Ty::I32, (1 << 31) + 1));
        let rest = self.b.binary(Binary::Sub, whole, blocks);
        let block = self.flat_index(Special::BlockIdx, Special::GridDim);
        let is_first = self.b.compare_const(Compare::Eq, block, 0);
        let (word, share) =
            (self.b.special(Special::GridBarrier), self.b.select(is_first, rest, one));

        self.b.emit(Op::Fence(Scope::Device), &[], Ty::Void);
        let before = self.b.emit(Op::Atomic(Atomic::Add), &[word, share], Ty::I32);
        let (spin, after) = (self.b.block(&[]), self.b.block(&[]));
        self.fall_into(spin);
        let now = self.b.emit(Op::Load(Access::Volatile), &[word], Ty::I32);
        let changed = self.b.binary(Binary::Xor, now, before);
        let open = self.b.compare_const(Compare::Lt, changed, 0);
        self.b.branch(open, after, spin);
        self.b.enter(after);
        self.b.emit(Op::Fence(Scope::Device), &[], Ty::Void);
    }
}
