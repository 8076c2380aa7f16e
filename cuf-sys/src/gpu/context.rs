//! What `cudafor` asks of a card and its context: attributes, limits, peers and hints about memory.

use std::ffi::c_void;
use std::ops::Range;

use super::driver::{call, call_by_name};
use super::{Gpu, GpuStream};
use crate::Result;

// SAFETY, for each `call_by_name` here: the arguments have the types that `cuda.h` gives, pointers
// for results are to live locals, and the driver checks the numbers and addresses.
impl Gpu {
    /// As `cuDriverGetVersion` counts.
    pub(crate) fn driver_version(&self) -> u32 {
        self.driver.version
    }

    /// A `CUdevice_attribute`.
    pub(crate) fn attribute(&self, which: i32) -> Result<i32> {
        let (mut value, device) = (0i32, self.context.cu_device());
        // SAFETY: see above.
        unsafe { call_by_name!(self, cuDeviceGetAttribute(&raw mut value, which, device)) }?;
        Ok(value)
    }

    /// The free and the total bytes of device memory.
    pub(crate) fn memory(&self) -> Result<[usize; 2]> {
        self.bind()?;
        let (mut free, mut total) = (0usize, 0usize);
        // SAFETY: see above.
        unsafe { call_by_name!(self, cuMemGetInfo_v2(&raw mut free, &raw mut total)) }?;
        Ok([free, total])
    }

    /// The driver's allocation that holds an address, and whether the host can reach it.
    pub(crate) fn allocation(&self, address: u64) -> Option<(Range<u64>, bool)> {
        const ON_DEVICE: u64 = 2;
        let attribute = |which: u32| {
            // An answer of fewer bytes fills the low ones.
            let mut value = 0u64;
            // SAFETY: see above.
            let asked = unsafe {
                call_by_name!(self, cuPointerGetAttribute(&raw mut value, which, address))
            };
            asked.ok().map(|()| value)
        };
        self.bind().ok()?;
        let (memory, managed, start, bytes) =
            (attribute(2)?, attribute(8)?, attribute(11)?, attribute(12)?);
        Some((start..start + bytes, memory != ON_DEVICE || managed != 0))
    }

    /// Waits for every stream of the context, whoever made it.
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.bind()?;
        // SAFETY: the context is current.
        unsafe { call!(cuCtxSynchronize()) }
    }

    /// A `CUlimit`.
    pub(crate) fn limit(&self, which: u32) -> Result<usize> {
        self.bind()?;
        let mut value = 0usize;
        // SAFETY: see above.
        unsafe { call_by_name!(self, cuCtxGetLimit(&raw mut value, which)) }?;
        Ok(value)
    }

    pub(crate) fn set_limit(&self, which: u32, value: usize) -> Result<()> {
        self.bind()?;
        // SAFETY: see above.
        unsafe { call_by_name!(self, cuCtxSetLimit(which, value)) }
    }

    pub(crate) fn set_cache_config(&self, config: u32) -> Result<()> {
        self.bind()?;
        // SAFETY: see above.
        unsafe { call_by_name!(self, cuCtxSetCacheConfig(config)) }
    }

    pub(crate) fn set_profiling(&self, on: bool) -> Result<()> {
        self.bind()?;
        // SAFETY: see above.
        unsafe {
            if on {
                call_by_name!(self, cuProfilerStart())
            } else {
                call_by_name!(self, cuProfilerStop())
            }
        }
    }

    /// The least and the greatest priority of a stream.
    pub(crate) fn priorities(&self) -> Result<[i32; 2]> {
        self.bind()?;
        let (mut least, mut greatest) = (0i32, 0i32);
        // SAFETY: see above.
        unsafe {
            call_by_name!(self, cuCtxGetStreamPriorityRange(&raw mut least, &raw mut greatest))
        }?;
        Ok([least, greatest])
    }

    pub(crate) fn can_access(&self, peer: &Gpu) -> Result<bool> {
        let (mut can, [ours, theirs]) = (0i32, [self, peer].map(|gpu| gpu.context.cu_device()));
        // SAFETY: see above.
        unsafe { call_by_name!(self, cuDeviceCanAccessPeer(&raw mut can, ours, theirs)) }?;
        Ok(can != 0)
    }

    /// Lets this card's kernels reach a peer's memory, or stops them.
    pub(crate) fn set_access(&self, peer: &Gpu, enabled: bool) -> Result<()> {
        self.bind()?;
        let context = peer.context.cu_ctx();
        // SAFETY: see above.
        unsafe {
            if enabled {
                call_by_name!(self, cuCtxEnablePeerAccess(context, 0u32))
            } else {
                call_by_name!(self, cuCtxDisablePeerAccess(context))
            }
        }
    }

    /// Page-locks host memory.
    ///
    /// # Safety
    ///
    /// The range must be the process's own memory.
    pub(crate) unsafe fn register(
        &self,
        start: *mut c_void,
        bytes: usize,
        flags: u32,
    ) -> Result<()> {
        self.bind()?;
        // SAFETY: see above, and as the caller promised.
        unsafe { call_by_name!(self, cuMemHostRegister_v2(start, bytes, flags)) }
    }

    pub(crate) fn unregister(&self, start: *mut c_void) -> Result<()> {
        self.bind()?;
        // SAFETY: see above.
        unsafe { call_by_name!(self, cuMemHostUnregister(start)) }
    }

    /// The address at which kernels see page-locked memory.
    pub(crate) fn device_address(&self, host: *mut c_void) -> Result<u64> {
        self.bind()?;
        let mut address = 0;
        // SAFETY: the context is current, and the driver only looks the address up.
        unsafe { call!(cuMemHostGetDevicePointer_v2(&mut address, host, 0)) }?;
        Ok(address)
    }

    /// Gives a `CUmem_advise` about managed memory, unless ours is pinned instead.
    pub(crate) fn advise(&self, start: u64, bytes: usize, advice: u32, device: i32) -> Result<()> {
        if !self.concurrent_managed {
            return Ok(());
        }
        self.bind()?;
        // SAFETY: see above.
        unsafe { call_by_name!(self, cuMemAdvise(start, bytes, advice, device)) }
    }
}

impl GpuStream {
    /// Queues a move of managed memory to a device, unless ours is pinned instead.
    pub(crate) fn prefetch(&self, start: u64, bytes: usize, device: i32) -> Result<()> {
        if !self.gpu.concurrent_managed {
            return Ok(());
        }
        self.gpu.bind()?;
        // SAFETY: these are the call's types, and the driver checks the range.
        unsafe { call_by_name!(self.gpu, cuMemPrefetchAsync(start, bytes, device, self.handle())) }
    }
}
