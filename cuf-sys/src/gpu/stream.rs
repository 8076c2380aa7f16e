//! The driver's streams and events.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{self, CUevent, CUevent_flags, CUresult, CUstream};

use super::Gpu;
use super::driver::{call, call_by_name, check};
use crate::Result;
use crate::error::bail;

/// `CU_STREAM_PER_THREAD`.
const PER_THREAD: CUstream = ptr::without_provenance_mut(2);

pub(crate) struct GpuStream {
    pub(super) gpu: &'static Gpu,
    handle: CUstream,
    /// What owns the handle. Without one it is ours.
    pub cudarc: Option<Arc<CudaStream>>,
}

// SAFETY: the driver lets any thread use a stream, once it has bound the context.
unsafe impl Send for GpuStream {}
// SAFETY: as above.
unsafe impl Sync for GpuStream {}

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
        Ok(Self { gpu, handle: cudarc.cu_stream(), cudarc: Some(cudarc) })
    }

    /// A stream with CUDA's flags and priority. cudarc makes only non-blocking ones.
    pub(crate) fn create(gpu: &'static Gpu, flags: u32, priority: i32) -> Result<Self> {
        gpu.bind()?;
        let mut handle: CUstream = ptr::null_mut();
        // SAFETY: the context is current, and these are the call's types.
        unsafe {
            call_by_name!(gpu, cuStreamCreateWithPriority(&raw mut handle, flags, priority))
        }?;
        Ok(Self { gpu, handle, cudarc: None })
    }

    /// Whether all its work has finished.
    pub(crate) fn is_idle(&self) -> Result<bool> {
        self.gpu.bind()?;
        // SAFETY: `self` keeps the stream alive.
        is_ready("cuStreamQuery", unsafe { sys::cuStreamQuery(self.handle) })
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: `self` keeps the stream alive.
        unsafe { call!(cuStreamSynchronize(self.handle())) }
    }

    pub(crate) fn record(&self) -> Result<GpuEvent> {
        GpuEvent::recorded(self.gpu, self.handle, CUevent_flags::CU_EVENT_DEFAULT)
    }

    pub(crate) fn wait(&self, event: &GpuEvent) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: the stream and the event are alive.
        unsafe { call!(cuStreamWaitEvent(self.handle(), event.handle, 0)) }
    }

    /// Makes later work here wait for all that is queued on `other`, a stream of the same context.
    pub(crate) fn follow(&self, other: CUstream) -> Result<()> {
        self.join(other, self.handle)
    }

    /// Makes later work on `other`, a stream of the same context, wait for all that is queued here.
    pub(crate) fn precede(&self, other: &CudaStream) -> Result<()> {
        // A slice on the per-thread stream may be freed from another thread's. And if the streams
        // cannot be joined, it is still not safe to return with the work running.
        if other.cu_stream() == PER_THREAD || self.join(self.handle, other.cu_stream()).is_err() {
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

    /// Sets `bytes` to copies of `pattern`, which has 1, 2 or 4.
    ///
    /// # Safety
    ///
    /// As for `Queue::zero`. The address and `bytes` are multiples of the pattern's length.
    pub(crate) unsafe fn fill(&self, address: u64, pattern: &[u8], bytes: usize) -> Result<()> {
        self.gpu.bind()?;
        let (count, stream) = (bytes / pattern.len(), self.handle);
        // SAFETY: as the caller promised.
        unsafe {
            match *pattern {
                [a, b, c, d] => {
                    call!(cuMemsetD32Async(
                        address,
                        u32::from_ne_bytes([a, b, c, d]),
                        count,
                        stream
                    ))
                }
                [a, b] => {
                    call!(cuMemsetD16Async(address, u16::from_ne_bytes([a, b]), count, stream))
                }
                _ => call!(cuMemsetD8Async(address, pattern[0], count, stream)),
            }
        }
    }

    pub(crate) fn handle(&self) -> CUstream {
        self.handle
    }

    fn join(&self, first: CUstream, then: CUstream) -> Result<()> {
        if first == then {
            return Ok(());
        }
        let event = GpuEvent::recorded(self.gpu, first, CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        // SAFETY: the context is current and both are alive. The wait outlasts the event's handle.
        unsafe { call!(cuStreamWaitEvent(then, event.handle, 0)) }
    }
}

impl Drop for GpuStream {
    fn drop(&mut self) {
        if self.cudarc.is_none() {
            // SAFETY: the handle is not used again. A failure means that the context is dead.
            let _ =
                self.gpu.bind().and_then(|()| unsafe { call!(cuStreamDestroy_v2(self.handle)) });
        }
    }
}

impl GpuEvent {
    /// An event that has not been recorded, with CUDA's flags.
    pub(crate) fn new(gpu: &'static Gpu, flags: u32) -> Result<Self> {
        gpu.bind()?;
        let mut handle = ptr::null_mut();
        // SAFETY: the context is current.
        unsafe { call!(cuEventCreate(&mut handle, flags)) }?;
        Ok(Self { gpu, handle })
    }

    pub(crate) fn handle(&self) -> CUevent {
        self.handle
    }

    /// Moves it to the end of a stream's work.
    pub(crate) fn record(&self, stream: &GpuStream) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: both are alive, and the driver refuses a stream of another context.
        unsafe { call!(cuEventRecord(self.handle, stream.handle)) }
    }

    pub(crate) fn has_completed(&self) -> Result<bool> {
        self.gpu.bind()?;
        // SAFETY: the event is alive.
        is_ready("cuEventQuery", unsafe { sys::cuEventQuery(self.handle) })
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: the event is alive.
        unsafe { call!(cuEventSynchronize(self.handle)) }
    }

    /// Both events have completed, and are of one context.
    pub(crate) fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        let millis = self.millis_since(start)?;
        Ok(Duration::try_from_secs_f64(f64::from(millis) / 1e3).unwrap_or_default())
    }

    pub(crate) fn millis_since(&self, start: &Self) -> Result<f32> {
        self.gpu.bind()?;
        let mut millis = 0.0;
        // SAFETY: the events are alive, and the driver's library is never unloaded.
        let result =
            unsafe { (self.gpu.driver.elapsed_time)(&mut millis, start.handle, self.handle) };
        check("cuEventElapsedTime", result).map(|()| millis)
    }

    fn recorded(gpu: &'static Gpu, stream: CUstream, flags: CUevent_flags) -> Result<Self> {
        let event = Self::new(gpu, flags as u32)?;
        // SAFETY: the context is current, and the stream is alive and belongs to it.
        unsafe { call!(cuEventRecord(event.handle, stream)) }?;
        Ok(event)
    }
}

impl Drop for GpuEvent {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again. A failure means that the context is dead.
        let _ = self.gpu.bind().and_then(|()| unsafe { call!(cuEventDestroy_v2(self.handle)) });
    }
}

fn is_ready(call: &str, result: CUresult) -> Result<bool> {
    match result {
        CUresult::CUDA_ERROR_NOT_READY => Ok(false),
        _ => check(call, result).map(|()| true),
    }
}
