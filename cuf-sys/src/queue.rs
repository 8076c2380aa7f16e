//! The inside of a stream: numbers its work, orders it after other streams', and collects its
//! faults and output.
//!
//! On the CPU all work is done by the time it is "queued", but faults and output still wait to be
//! collected, so that a program behaves alike on every device.
//!
//! Locks are taken in this order: a device's modules, variables, one queue, a buffer.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, Weak};
use std::{ptr, slice};

use cuf_abi::CufRecord;

use crate::buffer::{Access, Owner};
use crate::cuda::{Loans, Scratch};
use crate::gpu::GpuStream;
use crate::image::Module;
use crate::memory::{Memory, Purpose, Space, pointer_to};
use crate::output::Log;
use crate::{Device, Error, Fault, Result, lock};

pub(crate) struct Queue {
    pub device: Device,
    pub gpu: Option<GpuStream>,
    /// The `CufRecord` of a GPU's kernels. On the CPU each launch has its own.
    pub record: Memory,
    /// The descriptors that its kernels have been lent.
    pub loans: Loans,
    pub scratch: Scratch,
    /// The sequence number of the last work queued, from 1.
    submitted: AtomicU64,
    /// Work up to this number has finished.
    completed: AtomicU64,
    /// Work up to this number has finished, and any fault in it has been returned.
    settled: AtomicU64,
    /// A wait has failed, and said so, when this much work had been queued.
    failed: AtomicU64,
    /// What a wait failed with where nothing could return it. The simulator may say it only once.
    unreturned: Mutex<Option<Error>>,
    state: Mutex<State>,
}

/// What only the thread that is queuing or collecting may touch.
#[derive(Default)]
pub(crate) struct State {
    /// The first fault not yet returned, and the earliest work that may have caused it.
    fault: Option<(u64, Fault)>,
    log: Option<Log>,
    grid_barrier: Option<Memory>,
    /// The first work that may have printed since the log was last emptied.
    unprinted: Option<u64>,
    /// How far this stream has been made to wait for each other one.
    joined: Vec<(Weak<Queue>, u64)>,
    /// Whether the stream has been dropped. Its arrays can still queue copies on it.
    closed: bool,
}

impl Queue {
    pub(crate) fn new(device: Device, gpu: Option<GpuStream>) -> Result<Arc<Self>> {
        let record = Memory::new(device, Space::Pinned, size_of::<CufRecord>())?;
        record.declare(Purpose::Record);
        Ok(Arc::new(Self {
            device,
            gpu,
            record,
            loans: Loans::default(),
            scratch: Scratch::default(),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            settled: AtomicU64::new(0),
            failed: AtomicU64::new(u64::MAX),
            unreturned: Mutex::default(),
            state: Mutex::default(),
        }))
    }

    /// Lets `work` queue operations that touch only what `accesses` describe.
    pub(crate) fn submit(
        self: &Arc<Self>,
        accesses: &[Access<'_>],
        work: impl FnOnce(&mut State) -> Result<()>,
    ) -> Result<()> {
        let mut state = lock(&self.state);
        self.order(&mut state, accesses)?;
        // Even work that failed may have been queued in part.
        let mut result = work(&mut state);
        let sequence = self.submitted() + 1;
        self.submitted.store(sequence, Release);
        for access in accesses {
            match (&access.owner, &self.gpu) {
                (Owner::Buffer(buffer), _) => buffer.note(access, self, sequence),
                (Owner::Cudarc { stream, .. }, Some(gpu)) => {
                    result = result.and(gpu.precede(stream));
                }
                (Owner::Cudarc { .. }, None) => {}
            }
        }
        // The pool takes a queue that has gone for idle, and no later wait is sure to come.
        if state.closed {
            self.wait_quietly(sequence);
        }
        result
    }

    /// As `submit`, for work that also touches borrowed host memory, and so must finish now.
    pub(crate) fn submit_and_wait(
        self: &Arc<Self>,
        access: &Access<'_>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut state = lock(&self.state);
        self.order(&mut state, slice::from_ref(access))?;
        work().and(self.wait())
    }

    /// Waits for all work, prints its output, and returns its fault if it had one.
    pub(crate) fn synchronize(&self) -> Result<()> {
        let mut state = lock(&self.state);
        self.collect(&mut state)?;
        self.settled.store(self.submitted(), Release);
        let fault = state.fault.take();
        // This runs the user's code, which may use the stream.
        drop(state);
        self.loans.reclaim(self.completed.load(Acquire));
        fault.map_or(Ok(()), |(_, fault)| Err(fault.into()))
    }

    /// As `synchronize`, when work up to `sequence` has finished. Later work is waited for only if
    /// there is something to collect, since that needs an idle stream.
    pub(crate) fn report_up_to(&self, sequence: u64) -> Result<()> {
        let state = lock(&self.state);
        let mut firsts = state.unprinted.iter().chain(state.fault.as_ref().map(|(first, _)| first));
        let anything = firsts.any(|&first| first <= sequence) || self.record_is_set();
        drop(state);
        if anything || lock(&self.unreturned).is_some() { self.synchronize() } else { Ok(()) }
    }

    /// As `synchronize`, but a fault stays for any array that outlives the stream to return.
    pub(crate) fn close(&self) -> Result<()> {
        let mut state = lock(&self.state);
        state.closed = true;
        let already_told = self.failed.load(Acquire) == self.submitted();
        if let Err(error) = self.collect(&mut state) {
            *lock(&self.unreturned) = Some(error.clone());
            return if already_told { Ok(()) } else { Err(error) };
        }
        if let Some((_, fault)) = &state.fault {
            return Err(fault.clone().into());
        }
        self.settled.store(self.submitted(), Release);
        Ok(())
    }

    /// Waits for all work, and collects nothing.
    pub(crate) fn wait(&self) -> Result<()> {
        let submitted = self.submitted();
        let waited = self.finish();
        let outcome = lock(&self.unreturned).take().map_or(waited, Err);
        outcome.inspect_err(|_| self.failed.store(submitted, Release))
    }

    /// Waits for work up to `sequence`, and leaves a failure for the next `wait`. A wait fails only
    /// once the work has been given up, so nothing still runs.
    pub(crate) fn wait_quietly(&self, sequence: u64) {
        if !self.is_complete(sequence)
            && let Err(error) = self.finish()
        {
            lock(&self.unreturned).get_or_insert(error);
        }
    }

    pub(crate) fn submitted(&self) -> u64 {
        self.submitted.load(Acquire)
    }

    pub(crate) fn is_settled(&self, sequence: u64) -> bool {
        sequence <= self.settled.load(Acquire)
    }

    /// Notes a fault in the work that is being submitted.
    pub(crate) fn defer(&self, state: &mut State, fault: Fault) {
        state.fault.get_or_insert((self.submitted() + 1, fault));
    }

    /// The address of the `CufLog`, for the work that is being submitted.
    pub(crate) fn log(&self, state: &mut State) -> Result<u64> {
        let log = match &mut state.log {
            Some(log) => log,
            none => none.insert(Log::new(self)?),
        };
        state.unprinted.get_or_insert(self.submitted() + 1);
        Ok(log.address())
    }

    /// The word at which the next launch's blocks wait for one another. A fault may have left it half full.
    pub(crate) fn grid_barrier(&self, state: &mut State) -> Result<u64> {
        let word = match &mut state.grid_barrier {
            Some(word) => word,
            none => none.insert(Memory::new(self.device, Space::Device, size_of::<u32>())?),
        };
        // SAFETY: it has that many bytes, and lasts as long as the stream.
        unsafe { self.zero(word.address(), size_of::<u32>()) }.map(|()| word.address())
    }

    /// # Safety
    ///
    /// Both ranges must be host memory or this device's, must not overlap, and must last until the
    /// stream has passed the copy.
    pub(crate) unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        match &self.gpu {
            _ if bytes == 0 => {}
            // SAFETY: as the caller promised.
            Some(gpu) => unsafe { gpu.copy(to, from, bytes) }?,
            // SAFETY: as the caller promised.
            None => unsafe {
                ptr::copy_nonoverlapping::<u8>(pointer_to(from), pointer_to(to), bytes)
            },
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The range must be this device's memory, and last until the stream has passed this.
    pub(crate) unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        match &self.gpu {
            _ if bytes == 0 => {}
            // SAFETY: as the caller promised.
            Some(gpu) => unsafe { gpu.fill(address, &[0], bytes) }?,
            // SAFETY: as the caller promised.
            None => unsafe { pointer_to::<u8>(address).write_bytes(0, bytes) },
        }
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        let submitted = self.submitted();
        self.gpu.as_ref().map_or(Ok(()), GpuStream::synchronize)?;
        self.completed.fetch_max(submitted, Release);
        Ok(())
    }

    pub(crate) fn is_complete(&self, sequence: u64) -> bool {
        sequence <= self.completed.load(Acquire)
    }

    fn order(self: &Arc<Self>, state: &mut State, accesses: &[Access<'_>]) -> Result<()> {
        let Some(gpu) = &self.gpu else { return Ok(()) };
        for access in accesses {
            match access.owner {
                Owner::Buffer(buffer) => {
                    for (other, sequence) in buffer.conflicts(access, self) {
                        state.join(gpu, &other, sequence)?;
                    }
                }
                Owner::Cudarc { stream, .. } => gpu.follow(stream.cu_stream())?,
            }
        }
        Ok(())
    }

    fn record_is_set(&self) -> bool {
        // SAFETY: the record is host memory, and starts with its state, which kernels swap.
        unsafe { AtomicU32::from_ptr(self.record.host()) }.load(Acquire) != 0
    }

    fn collect(&self, state: &mut State) -> Result<()> {
        self.wait()?;
        if self.record_is_set() {
            // SAFETY: the stream is idle, and `state` keeps other threads from launching on it.
            let record = unsafe { self.record.host::<CufRecord>().replace(CufRecord::default()) };
            // SAFETY: every launch gives the address of a static module as its origin. It is still
            // null if a report of the simulator's ended the kernel while the record was being filled.
            if let Some(module) = unsafe { pointer_to::<Module>(record.origin).as_ref() } {
                state.fault.get_or_insert((0, Fault::in_kernel(module, &record)));
            }
        }
        match (state.unprinted.take(), &state.log) {
            (Some(_), Some(log)) => log.print(self),
            _ => Ok(()),
        }
    }
}

impl State {
    /// Makes `stream` wait for `other` to pass `sequence`, unless it has, or already will.
    fn join(&mut self, stream: &GpuStream, other: &Arc<Queue>, sequence: u64) -> Result<()> {
        let is_other = |queue: &Weak<Queue>| queue.as_ptr() == Arc::as_ptr(other);
        let joined = self.joined.iter().any(|(queue, up_to)| is_other(queue) && sequence <= *up_to);
        let Some(theirs) = other.gpu.as_ref().filter(|_| !joined && !other.is_complete(sequence))
        else {
            return Ok(());
        };
        let up_to = other.submitted();
        stream.follow(theirs.handle())?;
        self.joined.retain(|(queue, _)| !is_other(queue) && queue.strong_count() > 0);
        self.joined.push((Arc::downgrade(other), up_to));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_left_running_on_a_dropped_stream() -> Result<()> {
        let stream = Device::best()?.stream()?;
        let (x, mut y) = (stream.upload(&[1, 2])?, stream.zeros::<i32>(2)?);
        drop(stream);
        y.copy_from(&x)?;
        assert!(y.storage.home.is_complete(y.storage.home.submitted()));
        assert_eq!(y.to_vec()?, [1, 2]);
        Ok(())
    }
}
