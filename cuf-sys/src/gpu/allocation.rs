//! Device, pinned and managed memory from the driver.

use std::ptr;

use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUmemAttach_flags};

use super::driver::call;
use super::{Gpu, simulator};
use crate::Result;
use crate::memory::{Purpose, Space, address_of, pointer_to};

/// Pinned memory starts as zeros; the other kinds start unset.
pub(crate) struct Allocation {
    pub gpu: &'static Gpu,
    pub space: Space,
    pub bytes: usize,
    /// Its address for kernels.
    pub address: u64,
    /// Its address for the host.
    pub host: u64,
}

impl Allocation {
    /// `bytes` is not zero.
    pub(crate) fn new(gpu: &'static Gpu, space: Space, bytes: usize) -> Result<Self> {
        // Without concurrent access, a kernel launched anywhere in the process would make a lent
        // host slice of managed memory crash. No borrow can rule that out.
        let space =
            if space == Space::Managed && !gpu.concurrent_managed { Space::Pinned } else { space };
        gpu.bind()?;
        let mut address = 0;
        let global = CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
        match space {
            // SAFETY: the context is current, and the pointer is to a live integer.
            Space::Device => unsafe { call!(cuMemAlloc_v2(&mut address, bytes)) }?,
            // SAFETY: as above.
            Space::Managed => unsafe { call!(cuMemAllocManaged(&mut address, bytes, global)) }?,
            Space::Pinned => return Self::pinned(gpu, bytes),
        }
        Ok(Self { gpu, space, bytes, address, host: address })
    }

    /// Tells the simulator, if that is the driver, what the runtime uses this for.
    pub(crate) fn declare(&self, purpose: Purpose) {
        simulator::keep(self.address);
        if purpose == Purpose::Record {
            simulator::watch_record(self.address);
        }
    }

    fn pinned(gpu: &'static Gpu, bytes: usize) -> Result<Self> {
        let mut host = ptr::null_mut();
        // SAFETY: the context is current, and the driver gives `bytes` of host memory at `host`.
        unsafe {
            call!(cuMemHostAlloc(&mut host, bytes, CU_MEMHOSTALLOC_DEVICEMAP))?;
            let mut pinned =
                Self { gpu, space: Space::Pinned, bytes, address: 0, host: address_of(host) };
            host.cast::<u8>().write_bytes(0, bytes);
            call!(cuMemHostGetDevicePointer_v2(&mut pinned.address, host, 0))?;
            Ok(pinned)
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the memory came from the matching call, and its owner has waited for all work on
        // it. A failure means that the context is dead, and has taken the memory with it.
        let _ = self.gpu.bind().and_then(|()| unsafe {
            match self.space {
                Space::Device | Space::Managed => call!(cuMemFree_v2(self.address)),
                Space::Pinned => call!(cuMemFreeHost(pointer_to(self.host))),
            }
        });
    }
}
