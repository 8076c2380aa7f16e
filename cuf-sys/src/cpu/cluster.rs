//! The blocks of one cluster, which one thread runs in turns, and whose memory lasts until all have finished.

use std::sync::atomic::Ordering::Relaxed;

use cuf_abi::{CufBlock, CufCohort, CufDim3};

use super::block::{Outcome, Scheduler};
use super::{Job, coordinates};
use crate::Result;
use crate::memory::Heap;

pub(super) struct Cluster {
    /// By rank.
    members: Vec<Member>,
    _memory: Heap,
}

// SAFETY: each block points into the memory and its scheduler, which move with it, and to tables that are only read.
unsafe impl Send for Cluster {}

struct Member {
    block: CufBlock,
    scheduler: Scheduler,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    Arrived,
    Finished,
}

impl Cluster {
    pub(super) fn new(job: &Job<'_>) -> Result<Self> {
        let size = (job.blocks / job.clusters()) as usize;
        let memory = Heap::zeroed(job.block_bytes().saturating_mul(size))?;
        let member = |rank| {
            let mut scheduler = Scheduler::new();
            scheduler.pauses = true;
            let block = job.block_in(&memory, rank, &mut scheduler);
            Member { block, scheduler, state: State::Finished }
        };
        Ok(Self { members: (0..size).map(member).collect(), _memory: memory })
    }

    /// Runs clusters until none is left. A thread that cannot get memory leaves them to the others.
    pub(super) fn work(job: &Job<'_>) {
        let Ok(mut cluster) = Self::new(job) else { return };
        loop {
            let number = job.next.0.fetch_add(1, Relaxed);
            if number >= job.clusters() || job.state().load(Relaxed) != 0 {
                return;
            }
            cluster.start(number);
            while cluster.run(job).is_some() {}
        }
    }

    /// Becomes the cluster with this number, with x fastest.
    pub(super) fn start(&mut self, number: u64) {
        for (rank, Member { block, state, .. }) in (0..).zip(&mut self.members) {
            let (grid, size) = (block.grid_dim, block.cluster_dim);
            let clusters = CufDim3 { x: grid.x / size.x, y: grid.y / size.y, z: grid.z / size.z };
            let (outer, inner) = (coordinates(number, clusters), coordinates(rank, size));
            block.index = CufDim3 {
                x: outer.x * size.x + inner.x,
                y: outer.y * size.y + inner.y,
                z: outer.z * size.z + inner.z,
            };
            *state = State::Running;
        }
    }

    /// Runs until every block has finished, or one has a fault. Or else it gives a cohort that is
    /// spinning, and another `run` goes on from there.
    pub(super) fn run(&mut self, job: &Job<'_>) -> Option<(CufBlock, CufCohort)> {
        while self.has(State::Running) {
            let mut spinning = None;
            for Member { block, scheduler, state } in &mut self.members {
                if *state != State::Running {
                    continue;
                }
                // SAFETY: `block` has the memory that the entry asks for, and `launch`'s caller vouches
                // for the parameters.
                match unsafe { scheduler.run(job.entry, job.packed.params, block) } {
                    Outcome::Finished => *state = State::Finished,
                    Outcome::Arrived => *state = State::Arrived,
                    Outcome::Paused(cohort) => spinning = Some((*block, cohort)),
                    Outcome::Faulted => return None,
                    Outcome::Deadlocked(cohort) => {
                        job.report_deadlock(block, &cohort);
                        return None;
                    }
                }
            }
            if spinning.is_some() {
                return spinning;
            }
            // As on a GPU, the barrier does not wait for threads that have returned.
            for member in self.members.iter_mut().filter(|it| it.state == State::Arrived) {
                member.state = State::Running;
            }
        }
        None
    }

    pub(super) fn has_finished_block(&self) -> bool {
        self.has(State::Finished)
    }

    fn has(&self, state: State) -> bool {
        self.members.iter().any(|member| member.state == state)
    }
}
