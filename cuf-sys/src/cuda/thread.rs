//! What CUDA keeps for each host thread, and what is left to report when a program ends.

use std::cell::RefCell;
use std::sync::Arc;

use cuf_fortran::HostFault;

use super::card::Card;
use super::status::{self, File};
use super::stream::{self, Stream};
use crate::queue::Queue;

#[derive(Default)]
pub(super) struct Thread {
    /// The current device, once there is one.
    pub card: Option<&'static Card>,
    pub last_error: i32,
    /// The first launch that failed since the program last asked for the last error.
    pub failed_launch: Option<HostFault>,
    /// What `cudaforSetDefaultStream` chose.
    pub default_stream: i64,
    /// How many bindings are running.
    pub calls: u32,
    /// The stream of the Rust code that called in, which stands in for stream 0 of its device.
    pub caller: Option<Arc<Queue>>,
    /// Stream 0 of each device used. The driver has one for all threads, but each of ours has a queue
    /// of its own on it, so that a fault goes to the thread that launched the kernel.
    pub null_streams: Vec<crate::Stream>,
    /// The streams on which it has queued work that no wait has collected.
    pub busy: Vec<Stream>,
    /// Whether work on `caller` may use host memory that was only lent for the call.
    pub borrows_host: bool,
    /// Whether Rust has lent the call an array that both the host and a card can reach.
    pub shares_arrays: bool,
}

thread_local! {
    static THREAD: RefCell<Thread> = RefCell::default();
}

/// Runs `body`, which must not come back in here, on this thread's state. A thread whose state has been
/// destroyed gets a new one each time, so that a handle's destructor can still free its arrays.
pub(super) fn with<T>(body: impl FnOnce(&mut Thread) -> T) -> T {
    if THREAD.try_with(|_| ()).is_ok() {
        THREAD.with_borrow_mut(body)
    } else {
        body(&mut Thread::default())
    }
}

/// Waits for the thread's work except that on `spared`, and raises what went wrong unnoticed.
pub(super) fn finish(spared: Option<&Arc<Queue>>) {
    let waited =
        stream::wait_for_all(|queue| spared.is_none_or(|spared| !Arc::ptr_eq(spared, queue)));
    status::or_raise(waited, File::NONE, 0);
    if let Some(fault) = with(|thread| thread.failed_launch.take()) {
        fault.raise();
    }
}

/// Ends a program. If it is failing already, it has said why, and what is found here is added.
pub(super) fn at_end(status: i32) -> i32 {
    match cuf_fortran::catch(|| finish(None)) {
        Ok(()) => status,
        Err(fault) if status == 0 => {
            fault.raise();
            status
        }
        Err(fault) => {
            eprintln!("{fault}");
            status
        }
    }
}
