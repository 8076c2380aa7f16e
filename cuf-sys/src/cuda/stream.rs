//! Finds the queue behind a stream's number, and waits for streams.
//!
//! On a GPU the number is the driver's handle, so that a program can give it to a library.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use cuf_abi::CUF_NO_STREAM;

use super::card::Card;
use super::status::{self, Code, File};
use super::thread;
use crate::gpu::GpuStream;
use crate::memory::address_of;
use crate::queue::Queue;
use crate::{Result, lock};

pub(super) const NO_STREAM: i64 = CUF_NO_STREAM as i64;
pub(super) const NON_BLOCKING: u32 = 1;
/// `cudaStreamPerThread`. It and `cudaStreamLegacy` are stream 0 here, which orders more than they must.
const LAST_ALIAS: i64 = 2;

#[derive(Clone)]
pub(super) struct Stream {
    pub queue: Arc<Queue>,
    /// Whether it and stream 0 wait for each other.
    blocking: bool,
}

/// The streams that programs have made.
static MADE: Mutex<BTreeMap<i64, Stream>> = Mutex::new(BTreeMap::new());

/// A number for a stream or an event of the CPU, which is no aligned address and is never used twice.
pub(super) fn new_cpu_handle() -> i64 {
    static NEXT: AtomicI64 = AtomicI64::new(LAST_ALIAS + 1);
    NEXT.fetch_add(2, Relaxed)
}

impl Stream {
    pub(super) fn find(handle: i64) -> Result<Stream> {
        let handle =
            if handle == NO_STREAM { thread::with(|thread| thread.default_stream) } else { handle };
        if (0..=LAST_ALIAS).contains(&handle) {
            return Stream::null(Card::current()?);
        }
        lock(&MADE).get(&handle).cloned().ok_or_else(|| {
            let message = format!("stream {handle} has not been created, or has been destroyed");
            Code::InvalidResourceHandle.because(message)
        })
    }

    /// Stream 0 of a device.
    pub(super) fn null(card: &Card) -> Result<Stream> {
        let device = card.device;
        let known = thread::with(|thread| {
            let own = thread.null_streams.iter().map(|stream| &stream.queue);
            thread.caller.iter().chain(own).find(|queue| queue.device == device).cloned()
        });
        let queue = match known {
            Some(queue) => queue,
            None => {
                let legacy = device.as_cudarc().map(|context| context.default_stream());
                let stream = crate::Stream::new(device, legacy)?;
                let queue = Arc::clone(&stream.queue);
                thread::with(|thread| thread.null_streams.push(stream));
                queue
            }
        };
        Ok(Stream { queue, blocking: true })
    }

    pub(super) fn create(flags: u32, priority: i32) -> Result<i64> {
        Code::InvalidValue.unless(flags <= NON_BLOCKING)?;
        let device = Card::current()?.device;
        let gpu = device.as_gpu().map(|gpu| GpuStream::create(gpu, flags, priority)).transpose()?;
        let handle =
            gpu.as_ref().map_or_else(new_cpu_handle, |gpu| address_of(gpu.handle()) as i64);
        let stream = Stream { queue: Queue::new(device, gpu)?, blocking: flags != NON_BLOCKING };
        lock(&MADE).insert(handle, stream);
        Ok(handle)
    }

    /// Waits for a stream, since its kernels still use its fault record, and forgets it.
    pub(super) fn destroy(handle: i64) -> Result<()> {
        let stream =
            lock(&MADE).remove(&handle).ok_or_else(|| Code::InvalidResourceHandle.error())?;
        thread::with(|thread| {
            if thread.default_stream == handle {
                thread.default_stream = 0;
            }
        });
        stream.wait()
    }

    pub(super) fn destroy_all(card: &Card) -> Result<()> {
        let made = lock(&MADE);
        let own = made.iter().filter(|(_, stream)| stream.queue.device == card.device);
        let handles: Vec<_> = own.map(|(&handle, _)| handle).collect();
        drop(made);
        handles.into_iter().try_for_each(Stream::destroy)
    }

    pub(super) fn exists(handle: i64) -> bool {
        lock(&MADE).contains_key(&handle)
    }

    /// Its queue, for work that is about to be queued.
    pub(super) fn start(&self) -> Result<&Arc<Queue>> {
        thread::with(|thread| {
            let first_use = !thread.busy.iter().any(|busy| busy.is(&self.queue));
            if first_use {
                thread.busy.push(self.clone());
            }
            // The driver orders blocking streams with its own stream 0, but not with a stand-in for it.
            match &thread.caller {
                Some(caller) if self.is(caller) => {
                    let mut others =
                        thread.busy.iter().filter(|busy| busy.blocking && !busy.is(caller));
                    others.try_for_each(|other| follow(caller, &other.queue))
                }
                Some(caller) if first_use || self.blocking => follow(&self.queue, caller),
                _ => Ok(()),
            }
        })?;
        Ok(&self.queue)
    }

    /// Waits for its work, and gives the fault of any kernel of this thread that is known to have had one.
    pub(super) fn wait(&self) -> Result<()> {
        self.start()?;
        wait_for_all(|queue| self.is(queue))
    }

    fn is(&self, queue: &Arc<Queue>) -> bool {
        Arc::ptr_eq(&self.queue, queue)
    }
}

/// Waits for those of the thread's busy streams that are `chosen`, and looks for faults on the rest.
pub(super) fn wait_for_all(chosen: impl Fn(&Arc<Queue>) -> bool) -> Result<()> {
    let busy: smallvec::SmallVec<[_; 4]> =
        thread::with(|thread| thread.busy.iter().cloned().collect());
    let mut outcome = Ok(());
    for Stream { queue, .. } in &busy {
        let waits = chosen(queue);
        outcome =
            outcome.and(if waits { queue.synchronize() } else { queue.report_up_to(u64::MAX) });
        if waits {
            thread::with(|thread| thread.busy.retain(|busy| !busy.is(queue)));
        }
    }
    outcome
}

/// Waits for all work on a device, whoever queued it.
pub(super) fn wait_for_card(card: &Card) -> Result<()> {
    wait_for_all(|queue| queue.device == card.device)?;
    card.device.as_gpu().map_or(Ok(()), |gpu| card.device.pool().wait_for(gpu))
}

/// Whether the thread has work queued, and `separate` would order all work as a wait does.
pub(super) fn can_separate() -> bool {
    thread::with(|thread| !thread.busy.is_empty())
        && lock(&MADE).values().all(|stream| stream.blocking)
        && Card::opened().len() == 1
}

/// Has later work on a device start after all that is queued, and looks for faults and output.
pub(super) fn separate(card: &Card) -> Result<()> {
    if !lock(&MADE).is_empty() {
        // Blocking streams meet at anything that stream 0 is given.
        Stream::null(card)?.start()?.gpu.as_ref().map(GpuStream::record).transpose()?;
    }
    wait_for_all(|_| false)
}

fn follow(later: &Queue, earlier: &Queue) -> Result<()> {
    match (&later.gpu, &earlier.gpu) {
        (Some(later), Some(earlier)) => later.wait(&earlier.record()?),
        _ => Ok(()),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cuda_wait(stream: i64, file: File, line: u32) {
    if thread::with(|thread| thread.caller.is_some() || !thread.busy.is_empty()) {
        status::or_raise(Stream::find(stream).and_then(|stream| stream.wait()), file, line);
    }
}
