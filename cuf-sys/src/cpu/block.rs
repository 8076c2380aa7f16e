//! Runs one block: calls the entry with the cohorts that are ready, until every thread has returned.
//!
//! Invariant: between calls, each thread that has not returned is in exactly one waiting cohort. A
//! cohort may span two warps, and its lanes may have different masks, so warp operations complete
//! thread by thread, and a cohort goes on once all of its threads have their results.

use std::{mem, thread};

use cuf_abi::{
    CUF_MAX_THREADS, CUF_WAIT_BARRIER, CUF_WAIT_BARRIER_AND, CUF_WAIT_BARRIER_COUNT,
    CUF_WAIT_BARRIER_OR, CUF_WAIT_CLUSTER, CUF_WAIT_CONVERGE, CUF_WAIT_YIELD, CufBlock, CufCohort,
    CufDim3, CufExchange,
};

use super::warp::{WARP, Warp, lanes_of, wait_of};
use crate::image::CpuEntry;

const THREADS: usize = CUF_MAX_THREADS as usize;
/// How often a spinning block lets the system run the block that it may be waiting for.
const YIELDS_BEFORE_PAUSE: u32 = 1024;

pub(super) enum Outcome {
    Finished,
    Faulted,
    /// With one of the cohorts that are stuck at a warp operation, or at the cluster's barrier.
    Deadlocked(CufCohort),
    /// With a cohort that is spinning. Another `run` goes on from there.
    Paused(CufCohort),
    /// At its cluster's barrier. Another `run` goes on from there.
    Arrived,
}

pub(super) struct Scheduler {
    /// The block's extents and the entry's lanes, for which `start` was made.
    shape: (CufDim3, u32),
    start: Vec<CufCohort>,
    ready: Vec<CufCohort>,
    /// Those that the last call stopped.
    arrived: Vec<CufCohort>,
    /// Those that earlier calls stopped, and that cannot go on yet.
    held: Vec<CufCohort>,
    /// One more than a block has, for the empty upper half of the last cohort.
    warps: Vec<Warp>,
    exchange: Vec<CufExchange>,
    yields: u32,
    /// Whether a block that spins, or waits for its cluster, makes way for others.
    pub pauses: bool,
    paused: bool,
}

impl Scheduler {
    pub(super) fn new() -> Self {
        let list = || Vec::with_capacity(THREADS);
        Self {
            shape: (CufDim3::default(), 0),
            start: list(),
            ready: list(),
            arrived: list(),
            held: list(),
            warps: Vec::with_capacity(THREADS / WARP + 1),
            exchange: vec![CufExchange::default()],
            yields: 0,
            pauses: false,
            paused: false,
        }
    }

    /// Gets ready for the blocks of one launch, and gives `block` its exchange.
    pub(super) fn prepare(&mut self, block: &mut CufBlock, lanes: u32) {
        block.exchange = self.exchange.as_mut_ptr();
        let CufDim3 { x: width, y: height, z: depth } = block.block_dim;
        if self.shape != (block.block_dim, lanes) {
            self.shape = (block.block_dim, lanes);
            self.start.clear();
            for row in 0..height * depth {
                for x in (0..width).step_by(lanes as usize) {
                    self.start.push(CufCohort {
                        lanes: u32::MAX >> (32 - lanes.min(width - x)),
                        group: self.start.len() as u32,
                        first: row * width + x,
                        thread: CufDim3 { x, y: row % height, z: row / height },
                        ..CufCohort::default()
                    });
                }
            }
        }
        // A block that finishes leaves these clean, but the last launch may have abandoned one.
        self.held.clear();
        self.warps.clear();
        self.warps.resize((width * height * depth) as usize / WARP + 2, Warp::default());
    }

    /// # Safety
    ///
    /// `block` must have been prepared for `entry`, and with `params` be all that the entry needs.
    #[inline]
    pub(super) unsafe fn run(
        &mut self,
        entry: &CpuEntry,
        params: *const u8,
        block: &CufBlock,
    ) -> Outcome {
        let mut ready = if mem::take(&mut self.paused) { &self.ready } else { &self.start };
        loop {
            let (count, waiting) = (ready.len() as u32, self.arrived.as_mut_ptr());
            // SAFETY: `waiting` has room for every thread of a block; the caller gives the rest.
            let stopped = unsafe { (entry.run)(params, block, ready.as_ptr(), count, waiting) };
            let Ok(stopped) = usize::try_from(stopped) else { return Outcome::Faulted };
            // SAFETY: the entry wrote that many cohorts.
            unsafe { self.arrived.set_len(stopped) };
            if self.held.is_empty() && stopped == 0 {
                return Outcome::Finished;
            }
            // SAFETY: `prepare` set this to our exchange, which no entry is using now.
            let exchange = unsafe { &mut *block.exchange };
            if self.held.is_empty() && self.serve_together(exchange) {
                mem::swap(&mut self.ready, &mut self.arrived);
            } else if let Some(stuck) = self.schedule(exchange) {
                return Outcome::Deadlocked(stuck);
            }
            ready = &self.ready;
            if self.pauses && is_at_cluster(&ready[0]) {
                self.paused = true;
                return Outcome::Arrived;
            }
            let spins = |cohort: &&CufCohort| wait_of(cohort.point) == CUF_WAIT_YIELD;
            if self.pauses
                && let Some(&cohort) = ready.iter().find(spins)
            {
                self.paused = true;
                return Outcome::Paused(cohort);
            }
        }
    }

    /// The usual case: the whole block has stopped at one point, and all of it can go on.
    fn serve_together(&mut self, exchange: &mut CufExchange) -> bool {
        let point = self.arrived[0].point;
        if self.arrived.iter().any(|cohort| cohort.point != point) {
            return false;
        }
        match wait_of(point) {
            CUF_WAIT_BARRIER | CUF_WAIT_CLUSTER => {}
            CUF_WAIT_YIELD => self.note_spinning(),
            ..CUF_WAIT_CONVERGE => reduce(&self.arrived, exchange),
            wait => {
                count(&mut self.warps, &self.arrived);
                let warps = self.warps.iter().zip((0..).step_by(WARP));
                if !warps.clone().all(|(warp, base)| warp.is_unanimous(base, exchange)) {
                    return false;
                }
                warps.for_each(|(warp, base)| warp.serve_all(wait, base, exchange));
            }
        }
        true
    }

    fn note_spinning(&mut self) {
        self.yields = (self.yields + 1) % YIELDS_BEFORE_PAUSE;
        if self.yields == 0 {
            thread::yield_now();
        }
    }

    /// Moves the cohorts that can go on to `ready`. If there are none, gives one that is stuck.
    fn schedule(&mut self, exchange: &mut CufExchange) -> Option<CufCohort> {
        for cohort in
            self.arrived.iter().filter(|cohort| wait_of(cohort.point) >= CUF_WAIT_CONVERGE)
        {
            for (warp, lanes) in halves(cohort) {
                self.warps[warp].arrive(warp * WARP, lanes, cohort.point, exchange);
            }
        }
        self.held.append(&mut self.arrived);
        self.ready.clear();
        if self.held.iter().all(is_at_barrier) {
            if !self.held.iter().all(is_at_cluster)
                && let Some(stuck) = self.held.iter().copied().find(is_at_cluster)
            {
                return Some(stuck);
            }
            reduce(&self.held, exchange);
            mem::swap(&mut self.ready, &mut self.held);
            return None;
        }

        count(&mut self.warps, &self.held);
        if self.held.iter().any(|cohort| wait_of(cohort.point) == CUF_WAIT_YIELD) {
            self.note_spinning();
        }
        for (number, warp) in self.warps.iter_mut().enumerate() {
            warp.serve(number * WARP, exchange);
        }
        self.release();
        // Lanes with results may be tied to others without, and so be unable to run after all.
        while self.ready.is_empty() {
            let mut warps = self.warps.iter_mut().enumerate();
            if !warps.any(|(number, warp)| warp.serve_lowest(number * WARP, exchange)) {
                return self.held.iter().copied().find(|cohort| !is_at_barrier(cohort));
            }
            self.release();
        }
        None
    }

    fn release(&mut self) {
        let Self { held, ready, warps, .. } = self;
        held.retain(|cohort| {
            let goes = wait_of(cohort.point) == CUF_WAIT_YIELD
                || halves(cohort).iter().all(|&(warp, lanes)| lanes & !warps[warp].served == 0);
            if goes {
                halves(cohort).iter().for_each(|&(warp, lanes)| warps[warp].served &= !lanes);
                ready.push(*cohort);
            }
            !goes
        });
    }
}

/// Tells each warp which of its lanes are in `cohorts`, which hold all that have not returned.
fn count(warps: &mut [Warp], cohorts: &[CufCohort]) {
    warps.iter_mut().for_each(Warp::start_round);
    for cohort in cohorts {
        for (warp, lanes) in halves(cohort) {
            warps[warp].count(lanes, wait_of(cohort.point) == CUF_WAIT_YIELD);
        }
    }
}

fn is_at_cluster(cohort: &CufCohort) -> bool {
    wait_of(cohort.point) == CUF_WAIT_CLUSTER
}

fn is_at_barrier(cohort: &CufCohort) -> bool {
    (CUF_WAIT_BARRIER..CUF_WAIT_CONVERGE).contains(&wait_of(cohort.point))
}

/// A cohort's lanes in the warp where its group starts, and in the next.
fn halves(cohort: &CufCohort) -> [(usize, u32); 2] {
    let first = cohort.first as usize;
    let lanes = u64::from(cohort.lanes) << (first % WARP);
    [(first / WARP, lanes as u32), (first / WARP + 1, (lanes >> WARP) as u32)]
}

/// Gives the results of the barriers that have one.
fn reduce(cohorts: &[CufCohort], exchange: &mut CufExchange) {
    for wait in [CUF_WAIT_BARRIER_AND, CUF_WAIT_BARRIER_OR, CUF_WAIT_BARRIER_COUNT] {
        let threads = || {
            let here = cohorts.iter().filter(|cohort| wait_of(cohort.point) == wait);
            here.flat_map(|cohort| lanes_of(cohort.lanes).map(|lane| cohort.first as usize + lane))
        };
        let ones = threads().filter(|&thread| exchange.value[thread] != 0).count();
        let result = match wait {
            CUF_WAIT_BARRIER_AND => u64::from(ones == threads().count()),
            CUF_WAIT_BARRIER_OR => u64::from(ones != 0),
            _ => ones as u64,
        };
        threads().for_each(|thread| exchange.value[thread] = result);
    }
}
