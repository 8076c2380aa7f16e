//! Raw allocations on either device. Nothing here knows whether work still uses them.

use std::alloc::{self, Layout};
use std::ptr;

use cuf_abi::CUF_BLOCK_ALIGN;

use crate::error::bail;
use crate::{Device, Result, gpu};

/// Where an array lives. On the CPU all are the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Device,
    Pinned,
    Managed,
}

/// What is kept in memory that may last until the process ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Record,
    Log,
    Variable,
    /// Nothing, until it is allocated again.
    Pool,
    /// Whatever host Fortran allocates or needs.
    Fortran,
}

/// An allocation, whose address is not null even if it is empty.
pub(crate) enum Memory {
    Heap(Heap),
    Gpu(gpu::Allocation),
}

impl Memory {
    pub(crate) fn new(device: Device, space: Space, bytes: usize) -> Result<Self> {
        match device.as_gpu() {
            Some(gpu) => {
                device.with_room(|| gpu::Allocation::new(gpu, space, bytes.max(1))).map(Self::Gpu)
            }
            None => Heap::for_array(bytes).map(Self::Heap),
        }
        .map_err(|error| error.context(format_args!("cannot allocate {bytes} bytes on {device}")))
    }

    /// Says that it is not one of Rust's arrays.
    pub(crate) fn declare(&self, purpose: Purpose) {
        if let Self::Gpu(allocation) = self {
            allocation.declare(purpose);
        }
    }

    /// Whether it starts as zeros.
    pub(crate) fn is_zeroed(&self) -> bool {
        match self {
            Self::Heap(_) => true,
            Self::Gpu(allocation) => allocation.space == Space::Pinned,
        }
    }

    /// Its address for kernels.
    pub(crate) fn address(&self) -> u64 {
        match self {
            Self::Heap(heap) => address_of(heap.start()),
            Self::Gpu(allocation) => allocation.address,
        }
    }

    /// Its address for the host, which may follow it unless it is a GPU's device memory.
    pub(crate) fn host<T>(&self) -> *mut T {
        match self {
            Self::Heap(heap) => heap.start().cast(),
            Self::Gpu(allocation) => pointer_to(allocation.host),
        }
    }
}

/// Host memory aligned to `CUF_BLOCK_ALIGN`, which starts as zeros.
pub(crate) struct Heap {
    base: u64,
    layout: Layout,
    /// Whether it is from `mmap`, and not from the allocator.
    is_mapped: bool,
}

const ALIGN: usize = CUF_BLOCK_ALIGN as usize;
/// From this size an array is a mapping of its own, since the allocator's memory may have small pages already.
const MAPPED_BYTES: usize = 8 << 20;

impl Heap {
    pub(crate) fn zeroed(bytes: usize) -> Result<Self> {
        Self::new(bytes, false)
    }

    /// Kernels sweep their arrays, so huge pages save faults and misses of the TLB. Scratch memory, which
    /// is touched here and there, would only grow.
    fn for_array(bytes: usize) -> Result<Self> {
        Self::new(bytes, bytes >= MAPPED_BYTES)
    }

    fn new(bytes: usize, is_mapped: bool) -> Result<Self> {
        // Aligning by hand lets the allocator hand over fresh pages without touching them.
        if let Ok(layout) = Layout::array::<u8>(bytes.saturating_add(ALIGN)) {
            let base = match is_mapped {
                true => map_huge_pages(layout.size()),
                // SAFETY: the size is at least `ALIGN`, so not zero.
                false => unsafe { alloc::alloc_zeroed(layout) },
            };
            if !base.is_null() {
                return Ok(Self { base: address_of(base), layout, is_mapped });
            }
        }
        bail!(OutOfMemory, "out of memory")
    }

    pub(crate) fn start(&self) -> *mut u8 {
        pointer_to(self.base.next_multiple_of(ALIGN as u64))
    }

    pub(crate) fn len(&self) -> usize {
        self.layout.size() - ALIGN
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        match self.is_mapped {
            // SAFETY: `new` mapped so many bytes at `base`.
            true => _ = unsafe { libc::munmap(pointer_to(self.base), self.layout.size()) },
            // SAFETY: `new` allocated `base` with this layout.
            false => unsafe { alloc::dealloc(pointer_to(self.base), self.layout) },
        }
    }
}

/// Fresh zeros, or null.
fn map_huge_pages(bytes: usize) -> *mut u8 {
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the system chooses an address that is not in use.
    let base = unsafe { libc::mmap(ptr::null_mut(), bytes, access, kind, -1, 0) };
    if base == libc::MAP_FAILED {
        return ptr::null_mut();
    }
    // SAFETY: the advice changes no contents, and a system that declines it gives small pages.
    unsafe { libc::madvise(base, bytes, libc::MADV_HUGEPAGE) };
    base.cast()
}

pub(crate) fn address_of<T>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}

pub(crate) fn pointer_to<T>(address: u64) -> *mut T {
    ptr::with_exposed_provenance_mut(address as usize)
}
