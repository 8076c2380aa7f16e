//! Threads that last as long as the process and lend themselves to any caller's work.
//!
//! Work is a closure that each of several threads calls once, and that returns when nothing is left
//! to start. A caller and a worker meet in that worker's mailbox, one word, so a launch that finds its
//! workers awake takes no lock and makes no system call. Nothing here knows about kernels.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{hint, ptr, thread};

use smallvec::SmallVec;

use crate::error::bail;
use crate::{Result, lock};

pub(super) const MAX_THREADS: usize = 1024;
/// What `Kernel::uses_stack` asks for, and room for our own frames.
const STACK_BYTES: usize = 65 << 20;
/// How long a thread that waits keeps its core to itself.
const SPIN: Duration = Duration::from_micros(20);
/// How long it goes on watching before it sleeps. Waking it costs the next launch a good part of this.
const WATCH: Duration = Duration::from_micros(200);

/// A mailbox holds this, or the address of an `Offer`.
const IDLE: usize = 0;
/// Added to that address once the worker has begun.
const BEGUN: usize = 1;

static WORKERS: [OnceLock<&Worker>; MAX_THREADS] = [const { OnceLock::new() }; MAX_THREADS];
/// Held while starting a worker.
static HIRING: Mutex<()> = Mutex::new(());

#[derive(Default)]
#[repr(align(128))]
struct Worker {
    mailbox: AtomicUsize,
    /// How many threads sleep until the mailbox changes: the worker, or callers that it is working for.
    sleepers: AtomicUsize,
    bed: Mutex<()>,
    changed: Condvar,
}

/// One worker's seat at some work.
struct Offer<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    seat: usize,
    worker: &'static Worker,
}

/// Calls `work` on at least one and at most `threads` threads, each with another number below that, and
/// returns when all calls have. A caller that has the pool to itself gets the same thread for a number each
/// time. `work` must not panic.
pub(super) fn run(work: &(dyn Fn(usize) + Sync), threads: usize, caller_joins: bool) -> Result<()> {
    let first = usize::from(caller_joins);
    if threads == first {
        work(0);
        return Ok(());
    }
    let limit = super::settings()?.threads - first;
    // With room for every seat, no offer moves while a worker has its address.
    let mut offers = SmallVec::<[Offer<'_>; 32]>::new();
    offers.reserve_exact(threads - first);
    let mut number = 0;
    while first + offers.len() < threads {
        let needs_one = first + offers.len() == 0;
        // A caller that cannot help must not queue behind another's work.
        if number >= limit && !needs_one {
            break;
        }
        let worker = match worker(number % MAX_THREADS) {
            Ok(worker) => worker,
            Err(error) if needs_one => return Err(error),
            Err(_) => break,
        };
        offers.push(Offer { work, seat: first + offers.len(), worker });
        if !worker.exchange(IDLE, offers[offers.len() - 1].address()) {
            offers.pop();
        }
        number += 1;
    }

    if caller_joins {
        work(0);
    }
    for offer in &offers {
        let (address, mailbox) = (offer.address(), &offer.worker.mailbox);
        // Once any thread has returned nothing is left to start, so a late worker is not waited for.
        let is_withdrawn = offer.seat > 0
            && mailbox.load(Relaxed) == address
            && mailbox.compare_exchange(address, IDLE, Relaxed, Relaxed).is_ok();
        if !is_withdrawn {
            offer.worker.wait_until(|mail| mail & !BEGUN != address);
        }
    }
    Ok(())
}

/// The worker with this number, which is started if it is new.
fn worker(number: usize) -> Result<&'static Worker> {
    if let Some(worker) = WORKERS[number].get() {
        return Ok(worker);
    }
    let _hiring = lock(&HIRING);
    if let Some(worker) = WORKERS[number].get() {
        return Ok(worker);
    }
    let builder = thread::Builder::new().name("cuf-cpu".to_owned()).stack_size(STACK_BYTES);
    if let Err(error) = builder.spawn(move || WORKERS[number].wait().serve()) {
        bail!(OutOfMemory, "cannot start a thread for the CPU device: {error}");
    }
    Ok(WORKERS[number].get_or_init(|| Box::leak(Box::default())))
}

impl Offer<'_> {
    fn address(&self) -> usize {
        ptr::from_ref(self).expose_provenance()
    }
}

impl Worker {
    fn serve(&self) -> ! {
        loop {
            let address = self.wait_until(|mail| mail != IDLE);
            if self.mailbox.compare_exchange(address, address | BEGUN, Acquire, Relaxed).is_ok() {
                // SAFETY: the offer can no longer be withdrawn, so its caller keeps it until the
                // mailbox changes.
                let &Offer { work, seat, .. } = unsafe { &*ptr::with_exposed_provenance(address) };
                work(seat);
                self.exchange(address | BEGUN, IDLE);
            }
        }
    }

    /// Changes the mailbox if it holds `old`, and wakes whoever waits for that.
    fn exchange(&self, old: usize, new: usize) -> bool {
        let is_changed = self.mailbox.compare_exchange(old, new, SeqCst, Relaxed).is_ok();
        if is_changed && self.sleepers.load(SeqCst) > 0 {
            drop(lock(&self.bed));
            self.changed.notify_all();
        }
        is_changed
    }

    /// Gives the mail that is `wanted`. It spins, then lets other threads have its core, and then sleeps.
    fn wait_until(&self, wanted: impl Fn(usize) -> bool) -> usize {
        let mut start = None;
        loop {
            for _ in 0..32 {
                let mail = self.mailbox.load(Acquire);
                if wanted(mail) {
                    return mail;
                }
                hint::spin_loop();
            }
            let waited = start.get_or_insert_with(Instant::now).elapsed();
            if waited > WATCH {
                self.sleep(&wanted);
                start = None;
            } else if waited > SPIN {
                thread::yield_now();
            }
        }
    }

    /// Returns at the next change even if that has been undone, since more launches are then likely.
    fn sleep(&self, wanted: impl Fn(usize) -> bool) {
        let bed = lock(&self.bed);
        self.sleepers.fetch_add(1, SeqCst);
        if !wanted(self.mailbox.load(SeqCst)) {
            drop(self.changed.wait(bed).unwrap_or_else(PoisonError::into_inner));
        }
        self.sleepers.fetch_sub(1, Release);
    }
}
