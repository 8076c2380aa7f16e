//! The driver's streams and events.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{CUevent, CUevent_flags, CUstream};

use super::Gpu;
use super::driver::{call, check};
use crate::Result;
use crate::error::bail;

/// `CU_STREAM_PER_THREAD`.
const PER_THREAD: CUstream = ptr::without_provenance_mut(2);

pub(crate) struct GpuStream {
    pub(super) gpu: &'static Gpu,
    pub cudarc: Arc<CudaStream>,
}

/// An event that has been recorded.
pub(crate) struct GpuEvent {
    gpu: &'static Gpu,
    handle: CUevent,
}

// SAFETY: the driver lets any thread use an event, once it has bound the context.
unsafe impl Send for GpuEvent {}
// SAFETY: as above.
unsafe impl Sync for GpuEvent {}

impl GpuStream {
    pub(crate) fn new(gpu: &'static Gpu, cudarc: Arc<CudaStream>) -> Result<Self> {
        if cudarc.cu_stream() == PER_THREAD {
            bail!(Unavailable, "the per-thread stream cannot be shared: use `new_stream` instead");
        }
        Ok(Self { gpu, cudarc })
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: `self` keeps the stream alive.
        unsafe { call!(cuStreamSynchronize(self.handle())) }
    }

    pub(crate) fn record(&self) -> Result<GpuEvent> {
        GpuEvent::record(self.gpu, &self.cudarc, CUevent_flags::CU_EVENT_DEFAULT)
    }

    pub(crate) fn wait(&self, event: &GpuEvent) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: the stream and the event are alive.
        unsafe { call!(cuStreamWaitEvent(self.handle(), event.handle, 0)) }
    }

    /// Makes later work here wait for all that is queued on `other`, a stream of the same context.
    pub(crate) fn follow(&self, other: &CudaStream) -> Result<()> {
        self.join(other, &self.cudarc)
    }

    /// Makes later work on `other`, a stream of the same context, wait for all that is queued here.
    pub(crate) fn precede(&self, other: &CudaStream) -> Result<()> {
        // A slice on the per-thread stream may be freed from another thread's. And if the streams
        // cannot be joined, it is still not safe to return with the work running.
        if other.cu_stream() == PER_THREAD || self.join(&self.cudarc, other).is_err() {
            self.synchronize()?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for `Queue::copy`.
    pub(crate) unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: as the caller promised. Addresses are unified on every card that we run on.
        unsafe { call!(cuMemcpyAsync(to, from, bytes, self.handle())) }
    }

    /// # Safety
    ///
    /// As for `Queue::zero`.
    pub(crate) unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: as the caller promised.
        unsafe { call!(cuMemsetD8Async(address, 0, bytes, self.handle())) }
    }

    pub(super) fn handle(&self) -> CUstream {
        self.cudarc.cu_stream()
    }

    fn join(&self, first: &CudaStream, then: &CudaStream) -> Result<()> {
        if first.cu_stream() == then.cu_stream() {
            return Ok(());
        }
        let event = GpuEvent::record(self.gpu, first, CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        // SAFETY: the context is current and both are alive. The wait outlasts the event's handle.
        unsafe { call!(cuStreamWaitEvent(then.cu_stream(), event.handle, 0)) }
    }
}

impl GpuEvent {
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: the event is alive.
        unsafe { call!(cuEventSynchronize(self.handle)) }
    }

    /// Both events have completed, and are of one context.
    pub(crate) fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        self.gpu.bind()?;
        let mut millis = 0.0;
        // SAFETY: the events are alive, and the driver's library is never unloaded.
        let result =
            unsafe { (self.gpu.driver.elapsed_time)(&mut millis, start.handle, self.handle) };
        check("cuEventElapsedTime", result)?;
        Ok(Duration::try_from_secs_f64(f64::from(millis) / 1e3).unwrap_or_default())
    }

    fn record(gpu: &'static Gpu, stream: &CudaStream, flags: CUevent_flags) -> Result<Self> {
        gpu.bind()?;
        let mut handle = ptr::null_mut();
        // SAFETY: the context is current, and the stream is alive and belongs to it.
        unsafe {
            call!(cuEventCreate(&mut handle, flags as u32))?;
            let event = Self { gpu, handle };
            call!(cuEventRecord(handle, stream.cu_stream()))?;
            Ok(event)
        }
    }
}

impl Drop for GpuEvent {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again. A failure means that the context is dead.
        let _ = self.gpu.bind().and_then(|()| unsafe { call!(cuEventDestroy_v2(self.handle)) });
    }
}
