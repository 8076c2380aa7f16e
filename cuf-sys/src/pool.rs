//! Keeps a card's freed memory for its next allocations. The driver's own free waits for the whole card.
//!
//! Invariant: a block is given out or given back only when no work can still use it, or when all that
//! work is on the stream that will use it next. A block is one of the driver's allocations, so peers and
//! MPI can reach it as they could a new one.

use std::sync::{Arc, Mutex, Weak};

use smallvec::SmallVec;

use crate::device::setting;
use crate::error::bail;
use crate::gpu::{Allocation, Gpu};
use crate::memory::{Memory, Purpose, Space};
use crate::queue::Queue;
use crate::{DeviceKind, Result, lock};

/// The pool holds one in this many of a card's bytes, so that other allocators still find room.
const SHARE_OF_CARD: usize = 8;
const MOST_BLOCKS: usize = 256;
/// With this many blocks of a size that only a wait would make free, waiting is better than allocating.
const MOST_UNSURE: usize = 4;

pub(crate) struct Pool {
    most_bytes: usize,
    state: Mutex<State>,
}

struct State {
    /// Oldest first.
    blocks: Vec<Block>,
    /// How many have ever been put here.
    count: u64,
}

struct Block {
    number: u64,
    allocation: Allocation,
    users: Users,
}

/// The work that may still use a block.
pub(crate) enum Users {
    /// That up to a sequence number on each of these streams. One that has gone was waited for.
    Known(SmallVec<[(Weak<Queue>, u64); 2]>),
    /// Any that had been queued when it was freed, even by a library on a stream of its own.
    Unknown,
}

impl Pool {
    pub(crate) const fn of_size(most_bytes: usize) -> Self {
        Self { most_bytes, state: Mutex::new(State { blocks: Vec::new(), count: 0 }) }
    }

    pub(crate) fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self::of_size(match setting("CUF_POOL_MB") {
            Some(value) => match value.parse::<usize>() {
                Ok(megabytes) => megabytes.saturating_mul(1 << 20),
                Err(_) => {
                    bail!(Environment, "CUF_POOL_MB is `{value}`, but must be a whole number")
                }
            },
            // The simulator can report on memory only as far as it sees each allocation and free.
            None if gpu.kind() == DeviceKind::Sim => 0,
            None => gpu.memory()?[1] / SHARE_OF_CARD,
        }))
    }

    /// Whether `put` would keep this memory, and so not wait for its users.
    pub(crate) fn would_keep(&self, memory: &Memory) -> bool {
        matches!(memory, Memory::Gpu(it) if it.space == Space::Device && it.bytes <= self.most_bytes)
    }

    /// Frees memory once its users have finished, which may be after this returns.
    pub(crate) fn put(&self, memory: Memory, users: Users) {
        let keeps = self.would_keep(&memory);
        let allocation = match memory {
            Memory::Gpu(allocation) if keeps => allocation,
            Memory::Gpu(ref allocation) => return users.wait(Some(allocation.gpu)),
            Memory::Heap(_) => return users.wait(None),
        };
        allocation.declare(Purpose::Pool);
        let mut state = lock(&self.state);
        let State { blocks, count } = &mut *state;
        blocks.push(Block { number: *count, allocation, users });
        *count += 1;
        let mut bytes = 0;
        let kept = blocks.iter().rev().take(MOST_BLOCKS).take_while(|block| {
            bytes += block.allocation.bytes;
            bytes <= self.most_bytes
        });
        let excess = blocks.len() - kept.count();
        let oldest: Vec<_> = blocks.drain(..excess).collect();
        drop(state);
        oldest.into_iter().for_each(Block::free);
    }

    /// Device memory for work that follows what is queued on `queue`, or with none for any work at all.
    pub(crate) fn take(&self, bytes: usize, queue: Option<&Arc<Queue>>) -> Option<Memory> {
        let blocks = &mut lock(&self.state).blocks;
        let usable = |block: &Block| block.suits(bytes) && block.users.are_all_on(queue);
        let choices = blocks.iter().enumerate().rev().filter(|(_, block)| usable(block));
        let (index, _) = choices.min_by_key(|(_, block)| block.allocation.bytes)?;
        Some(Memory::Gpu(blocks.remove(index).allocation))
    }

    /// Whether so many blocks of this size await the card that it should be waited for.
    pub(crate) fn is_crowded(&self, bytes: usize) -> bool {
        let is_unsure =
            |block: &&Block| block.suits(bytes) && matches!(block.users, Users::Unknown);
        let unsure = lock(&self.state).blocks.iter().filter(is_unsure).count();
        unsure >= MOST_UNSURE || (unsure > 0 && (unsure + 1) * bytes > self.most_bytes)
    }

    /// Waits for all work on the card, which leaves the blocks that were here with no users.
    pub(crate) fn wait_for(&self, gpu: &Gpu) -> Result<()> {
        let count = lock(&self.state).count;
        gpu.synchronize()?;
        let blocks = &mut lock(&self.state).blocks;
        let earlier = blocks.iter_mut().filter(|block| block.number < count);
        earlier.for_each(|block| block.users = Users::none());
        Ok(())
    }

    /// Gives every block back to the driver, and says whether there was one.
    pub(crate) fn release(&self) -> bool {
        let blocks = std::mem::take(&mut lock(&self.state).blocks);
        blocks.into_iter().map(Block::free).count() > 0
    }
}

impl Block {
    /// Whether it is large enough, and wastes little.
    fn suits(&self, bytes: usize) -> bool {
        self.allocation.bytes.checked_sub(bytes).is_some_and(|waste| waste <= 256 + bytes / 8)
    }

    fn free(self) {
        self.users.wait(Some(self.allocation.gpu));
    }
}

impl Users {
    pub(crate) fn none() -> Users {
        Users::Known(SmallVec::new())
    }

    fn are_all_on(&self, queue: Option<&Arc<Queue>>) -> bool {
        let Users::Known(users) = self else { return false };
        users.iter().all(|(user, sequence)| {
            queue.is_some_and(|queue| user.as_ptr() == Arc::as_ptr(queue))
                || user.upgrade().is_none_or(|user| user.is_complete(*sequence))
        })
    }

    fn wait(&self, gpu: Option<&Gpu>) {
        match self {
            Users::Known(users) => users.iter().for_each(|(user, sequence)| {
                user.upgrade().inspect(|user| user.wait_quietly(*sequence));
            }),
            // A wait fails only once the work has been given up, and then so does the next.
            Users::Unknown => _ = gpu.map(Gpu::synchronize),
        }
    }
}
