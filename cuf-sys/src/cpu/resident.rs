//! A cooperative launch: every block has memory of its own, and one that spins makes way for the next.
//!
//! The grid's barrier is compiled code that spins, so any number of threads can take the blocks in turn.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread;

use cuf_abi::{CufBlock, CufHeader};

use super::block::{Outcome, Scheduler};
use super::{Job, Scratch, coordinates};
use crate::error::bail;
use crate::memory::Heap;
use crate::{Result, lock};

/// More than the largest cards hold.
const MAX_BLOCKS: u64 = 8192;

pub(super) struct Grid<'a> {
    job: &'a Job<'a>,
    /// The blocks that have not finished and that no thread is running.
    turns: Mutex<VecDeque<Box<Resident>>>,
    any_finished: AtomicBool,
}

struct Resident {
    block: CufBlock,
    scratch: Scratch,
}

// SAFETY: `block` points into `scratch`, which moves with it, and to tables that are only read.
unsafe impl Send for Resident {}

impl<'a> Grid<'a> {
    pub(super) fn new(job: &'a Job<'a>) -> Result<Self> {
        let blocks = job.blocks;
        if blocks > MAX_BLOCKS {
            bail!(Launch, "it has {blocks} blocks, but the CPU holds only {MAX_BLOCKS} at once");
        }
        let bytes = job.sizes().into_iter().fold(0, usize::saturating_add);
        let resident = |number| {
            let mut scratch = Scratch { memory: Heap::zeroed(bytes)?, scheduler: Scheduler::new() };
            scratch.scheduler.pauses = true;
            let mut block = job.block_in(&mut scratch);
            block.index = coordinates(number, block.grid_dim);
            Ok(Box::new(Resident { block, scratch }))
        };
        let turns = Mutex::new((0..blocks).map(resident).collect::<Result<_>>()?);
        Ok(Self { job, turns, any_finished: AtomicBool::new(false) })
    }

    /// Runs blocks until each that is left has a thread of its own. After a fault they still get their
    /// turns, in which they see it and free what they hold.
    pub(super) fn work(&self) {
        let Job { entry, packed, blocks, .. } = self.job;
        let mut next = lock(&self.turns).pop_front();
        for turn in 1u64.. {
            let Some(mut resident) = next else { return };
            let Resident { block, scratch } = &mut *resident;
            // SAFETY: `block` has the memory that the entry asks for, and `launch`'s caller vouches
            // for the parameters.
            let outcome = unsafe { scratch.scheduler.run(entry, packed.params, block) };
            match outcome {
                Outcome::Finished => self.any_finished.store(true, SeqCst),
                Outcome::Faulted => {}
                Outcome::Paused(_) if !self.is_stuck() => {}
                Outcome::Paused(cohort) | Outcome::Deadlocked(cohort) => {
                    self.job.report_deadlock(block, &cohort)
                }
            }
            let mut turns = lock(&self.turns);
            turns.extend(matches!(outcome, Outcome::Paused(_)).then_some(resident));
            next = turns.pop_front();
            drop(turns);
            // The block that the rest wait for may be with a thread that has no core.
            if turn % blocks == 0 {
                thread::yield_now();
            }
        }
    }

    /// Whether blocks are at the barrier, which one that has finished will never reach.
    fn is_stuck(&self) -> bool {
        // SAFETY: the parameters start with a header, whose barrier is only touched atomically meanwhile.
        let barrier = unsafe {
            AtomicU32::from_ptr((*self.job.packed.params.cast::<CufHeader>()).grid_barrier)
        };
        self.any_finished.load(SeqCst) && barrier.load(Relaxed) << 1 != 0
    }
}
