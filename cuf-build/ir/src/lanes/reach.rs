//! Facts about the addresses that a kernel uses: where they are, and how they move.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Plan, Shape};
use crate::*;

/// A loop with no more passes than this is over before it could use what it asked for.
const FEW_PASSES: i64 = 32;
/// How many operations deep two addresses are compared.
const DEPTH: u32 = 10;
/// How many of a block's accesses each is compared with.
const COMPARED: usize = 64;

/// The memory that an address is sure to be in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Memory {
    /// The block's, which only one thread of the host uses.
    Shared,
    /// The thread's own, or a constant: small, and likely to be in the cache.
    Near,
    Any,
}

pub(super) fn memories(func: &Function, space: impl Fn(&Symbol) -> Space) -> Vec<Memory> {
    let memory = |mut address: Value| loop {
        return match &func[address].op {
            Op::Offset => {
                address = func[address].args[0];
                continue;
            }
            Op::Special(Special::DynamicShared) => Memory::Shared,
            Op::Global(symbol) if space(symbol) == Space::Shared => Memory::Shared,
            Op::Global(symbol) if space(symbol) != Space::Device => Memory::Near,
            Op::Slot(_) | Op::Special(_) => Memory::Near,
            _ => Memory::Any,
        };
    };
    func.values().map(memory).collect()
}

impl Plan {
    /// Whether an address is sure to be in shared memory, which only one thread of the host uses.
    pub fn is_shared(&self, address: Value) -> bool {
        self.memories[address.index()] == Memory::Shared
    }

    /// Whether an address may be in an array too large for the cache.
    pub fn is_far(&self, address: Value) -> bool {
        self.memories[address.index()] == Memory::Any
    }

    /// Whether the kernel is meant for blocks of more than one row.
    pub fn has_rows(&self) -> bool {
        self.func.insts.iter().any(|inst| inst.op == Op::Special(Special::ThreadIdx(1)))
    }

    /// Whether a block is the first of a loop.
    pub fn starts_loop(&self, block: Block) -> bool {
        self.loop_ends[block.index()].is_some()
    }

    /// The first block of the smallest loop around `block` that may make many passes, and whether
    /// that loop has a barrier.
    pub fn long_loop(&self, block: Block) -> Option<(Block, bool)> {
        let (func, rank) = (&self.func, self.rank[block.index()]);
        (0..=rank).rev().find_map(|start| {
            let end = self.loop_ends[self.order[start].index()].filter(|&end| end > rank)?;
            let blocks = &self.order[start..end];
            let ends_soon = |&block: &Block| {
                let Exit::Branch(on, edges) = &func[block].exit else { return false };
                let leaves = edges.iter().any(|edge| self.rank[edge.to.index()] >= end);
                let is_small =
                    |&arg: &Value| func.constant(arg).is_some_and(|c| c.abs() <= FEW_PASSES);
                let is_count = |&arg: &Value| match func[arg].op {
                    Op::Binary(Binary::Sub) => is_small(&func[arg].args[0]),
                    _ => is_small(&arg) && func[*on].args[0] != arg,
                };
                leaves && self.shape(*on) == Shape::UNIFORM && func[*on].args.iter().any(is_count)
            };
            let waits =
                |&block: &Block| self.stop(block).is_some_and(|stop| !self.stays_in_warp(stop));
            (!blocks.iter().any(ends_soon)).then(|| (blocks[0], blocks.iter().any(waits)))
        })
    }

    /// A number that addresses share if they differ only by constants in subscripts that differ
    /// from lane to lane.
    pub fn row_of(&self, address: Value) -> u64 {
        self.unshifted(address, |subscript| self.shape(subscript) != Shape::UNIFORM).0
    }

    /// Whether a block also uses a later row of the same array, and so has been over this one lately.
    pub fn trails(&self, address: Value, block: Block) -> bool {
        let (array, row) = self.unshifted(address, |_| true);
        let insts = self.func[block].insts.iter().map(|&value| &self.func[value]);
        let accesses = insts.filter(|inst| matches!(inst.op, Op::Load(_) | Op::Store(_)));
        accesses.take(COMPARED).any(|inst| {
            let (other, other_row) = self.unshifted(inst.args[0], |_| true);
            other == array && other_row > row
        })
    }

    /// A hash of an address without the small constants that are added to the subscripts that `loose`
    /// picks, and the sum of those constants that are in subscripts which all lanes share.
    fn unshifted(&self, address: Value, loose: impl Fn(Value) -> bool) -> (u64, i64) {
        let (mut hasher, mut rows) = (DefaultHasher::new(), 0);
        let mut work = vec![(address, DEPTH)];
        while let Some((value, depth)) = work.pop() {
            let Inst { op, args, ty, .. } = &self.func[value];
            if let Some((rest, shift)) = self.func.with_constant(value, &Op::Binary(Binary::Add))
                && *ty == Ty::I32
                && shift.abs() <= 4
                && loose(value)
            {
                rows += if self.shape(value) == Shape::UNIFORM { shift } else { 0 };
                work.push((rest, depth));
            } else if op.is_pure() && depth > 0 {
                op.hash(&mut hasher);
                work.extend(args.iter().map(|&arg| (arg, depth - 1)));
            } else {
                value.hash(&mut hasher);
            }
        }
        (hasher.finish(), rows)
    }
}
