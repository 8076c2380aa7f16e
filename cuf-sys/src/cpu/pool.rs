//! Threads that last as long as the process and lend themselves to any caller's work.
//!
//! Work is a closure that each of several threads calls once, and that returns when nothing is left
//! to start. Nothing here knows about kernels.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use crate::error::bail;
use crate::{Result, lock};

/// What `Kernel::uses_stack` asks for, and room for our own frames.
const STACK_BYTES: usize = 65 << 20;
/// How long a thread watches for news before it sleeps. Waking one costs about as much.
const WATCH: Duration = Duration::from_micros(50);

static STATE: Mutex<State> = Mutex::new(State {
    offers: Vec::new(),
    next_id: 0,
    workers: 0,
    watching: 0,
    sleeping: 0,
    blocked: 0,
});
static OFFERED: Signal = Signal::new();
static FINISHED: Signal = Signal::new();

struct State {
    offers: Vec<Offer>,
    next_id: u64,
    workers: usize,
    /// Workers that will see a new offer without being woken.
    watching: usize,
    /// Workers that must be woken.
    sleeping: usize,
    /// Callers that must be woken.
    blocked: usize,
}

struct Offer {
    id: u64,
    work: &'static (dyn Fn() + Sync),
    /// How many more workers may join.
    seats: usize,
    /// How many are in `work` now.
    active: usize,
}

/// News that threads may watch for or sleep on. It changes only under the lock.
struct Signal {
    count: AtomicU64,
    sleepers: Condvar,
}

type Guard = MutexGuard<'static, State>;

/// Calls `work` on at least one and at most `threads` threads, and returns when all calls have.
/// `work` must not panic.
pub(super) fn run(work: &(dyn Fn() + Sync), threads: usize, caller_joins: bool) -> Result<()> {
    let seats = threads - usize::from(caller_joins);
    if seats == 0 {
        work();
        return Ok(());
    }
    let mut state = lock(&STATE);
    // Callers that cannot help must not queue behind each other while there are cores to spare.
    let taken: usize = state.offers.iter().map(|offer| offer.seats + offer.active).sum();
    let wanted = (taken + seats).min(super::settings()?.threads);
    while state.workers < wanted {
        let builder = thread::Builder::new().name("cuf-cpu".to_owned()).stack_size(STACK_BYTES);
        if let Err(error) = builder.spawn(serve) {
            bail!(OutOfMemory, "cannot start a thread for the CPU device: {error}");
        }
        state.workers += 1;
    }
    let id = state.next_id;
    state.next_id += 1;
    // SAFETY: workers reach `work` only while they are active in the offer, and this function does
    // not return until none is and the offer is gone.
    let work = unsafe { mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(work) };
    state.offers.push(Offer { id, work, seats, active: 0 });
    OFFERED.count.fetch_add(1, Relaxed);
    let to_wake = seats.saturating_sub(state.watching).min(state.sleeping);
    drop(state);
    (0..to_wake).for_each(|_| OFFERED.sleepers.notify_one());

    if caller_joins {
        work();
    }
    let mut state = lock(&STATE);
    if caller_joins {
        state.offer(id).seats = 0;
    }
    if !state.offer(id).is_finished() {
        state = FINISHED.watch(state);
    }
    while !state.offer(id).is_finished() {
        state.blocked += 1;
        state = FINISHED.sleep(state);
        state.blocked -= 1;
    }
    state.offers.retain(|offer| offer.id != id);
    Ok(())
}

fn serve() {
    let mut state = lock(&STATE);
    let mut watched = false;
    loop {
        if let Some(offer) = state.offers.iter_mut().find(|offer| offer.seats > 0) {
            offer.seats -= 1;
            offer.active += 1;
            let (id, work) = (offer.id, offer.work);
            drop(state);
            work();
            state = lock(&STATE);
            let offer = state.offer(id);
            offer.seats = 0;
            offer.active -= 1;
            if offer.is_finished() {
                FINISHED.count.fetch_add(1, Relaxed);
                if state.blocked > 0 {
                    FINISHED.sleepers.notify_all();
                }
            }
            watched = false;
        } else if watched {
            state.sleeping += 1;
            state = OFFERED.sleep(state);
            state.sleeping -= 1;
            watched = false;
        } else {
            let seen = OFFERED.count.load(Relaxed);
            state.watching += 1;
            state = OFFERED.watch(state);
            state.watching -= 1;
            watched = OFFERED.count.load(Relaxed) == seen;
        }
    }
}

impl State {
    fn offer(&mut self, id: u64) -> &mut Offer {
        let offer = self.offers.iter_mut().find(|offer| offer.id == id);
        offer.expect("an offer stays until its caller and its workers are done")
    }
}

impl Offer {
    fn is_finished(&self) -> bool {
        self.seats == 0 && self.active == 0
    }
}

impl Signal {
    const fn new() -> Self {
        Self { count: AtomicU64::new(0), sleepers: Condvar::new() }
    }

    /// Lets go of the lock until there is news, or for `WATCH`.
    fn watch(&self, state: Guard) -> Guard {
        let seen = self.count.load(Relaxed);
        drop(state);
        let start = Instant::now();
        while self.count.load(Relaxed) == seen && start.elapsed() < WATCH {
            thread::yield_now();
        }
        lock(&STATE)
    }

    fn sleep(&self, state: Guard) -> Guard {
        self.sleepers.wait(state).unwrap_or_else(PoisonError::into_inner)
    }
}
