//! A cooperative launch: every block has memory of its own, and one that spins makes way for the next.
//!
//! The grid's barrier is compiled code that spins, so any number of threads can take the blocks in turn,
//! a cluster at a time. Without `cluster_dims`, that is one block.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread;

use cuf_abi::CufHeader;

use super::Job;
use super::cluster::Cluster;
use crate::error::bail;
use crate::{Result, lock};

/// More than the largest cards hold.
const MAX_BLOCKS: u64 = 8192;

pub(super) struct Grid<'a> {
    job: &'a Job<'a>,
    /// The clusters that have not finished and that no thread is running.
    turns: Mutex<VecDeque<Cluster>>,
    any_finished: AtomicBool,
}

impl<'a> Grid<'a> {
    pub(super) fn new(job: &'a Job<'a>) -> Result<Self> {
        let blocks = job.blocks;
        if blocks > MAX_BLOCKS {
            bail!(Launch, "it has {blocks} blocks, but the CPU holds only {MAX_BLOCKS} at once");
        }
        let resident = |number| {
            let mut cluster = Cluster::new(job)?;
            cluster.start(number);
            Ok(cluster)
        };
        let turns = Mutex::new((0..job.clusters()).map(resident).collect::<Result<_>>()?);
        Ok(Self { job, turns, any_finished: AtomicBool::new(false) })
    }

    /// Runs clusters until each that is left has a thread of its own. After a fault they still get their
    /// turns, in which they see it and free what they hold.
    pub(super) fn work(&self) {
        let clusters = self.job.clusters();
        let mut next = lock(&self.turns).pop_front();
        for turn in 1u64.. {
            let Some(mut cluster) = next else { return };
            let spinning = cluster.run(self.job);
            if cluster.has_finished_block() {
                self.any_finished.store(true, SeqCst);
            }
            if let Some((block, cohort)) = spinning.as_ref().filter(|_| self.is_stuck()) {
                self.job.report_deadlock(block, cohort);
            }
            let mut turns = lock(&self.turns);
            turns.extend(spinning.map(|_| cluster));
            next = turns.pop_front();
            drop(turns);
            // The block that the rest wait for may be with a thread that has no core.
            if turn % clusters == 0 {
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
