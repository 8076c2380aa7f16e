//! Reads the descriptors that compiled code passes for transfers and for `cudafor`'s untyped arguments.

use std::ffi::c_void;

use cuf_abi::{
    CUF_ALLOCATOR_DEVICE, CUF_ALLOCATOR_SHIFT, CUF_ATTRIBUTE_OTHER, CUF_TYPE_C_POINTER,
    CufAllocator, CufBounds, CufDescriptor,
};
use cuf_fortran::Descriptor;

use super::memory;
use super::status::{Code, narrow};
use crate::Result;
use crate::error::bail;
use crate::layout::{Dim, Region};
use crate::memory::{address_of, pointer_to};

/// The address of a valid descriptor, or null for an absent argument. Only compiled code makes one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Described(*mut CufDescriptor);

/// An argument that stands for the memory from some address on: data, a `c_ptr` or a `c_devptr`.
pub(super) struct Storage {
    pub address: u64,
    /// What one of a count is: an element, or for a C address a byte.
    pub unit: usize,
    pub typed: bool,
    /// How many bytes there are, where that is known.
    room: Option<u64>,
    name: &'static str,
}

impl Described {
    pub(super) fn get(&self) -> Option<Descriptor<'_>> {
        // SAFETY: it is null or valid. Elements are read only through arguments that are in host memory.
        unsafe { Descriptor::new(self.0) }
    }

    pub(super) fn present(&self) -> Result<Descriptor<'_>> {
        self.get().ok_or_else(|| Code::InvalidValue.error())
    }

    pub(super) fn region(&self) -> Result<Region> {
        let descriptor = self.present()?;
        let dim = |bounds: &CufBounds| Dim {
            extent: bounds.extent.max(0) as usize,
            stride: bounds.stride as isize,
        };
        let dims = descriptor.bounds().iter().map(dim).collect();
        Ok(Region {
            address: address_of(descriptor.header().base),
            item: descriptor.element_bytes(),
            dims,
        })
    }

    pub(super) fn in_device_memory(&self) -> bool {
        let allocator =
            |d: Descriptor<'_>| CufAllocator::from(d.header().extra >> CUF_ALLOCATOR_SHIFT & 7);
        self.get().map(allocator) == Some(CUF_ALLOCATOR_DEVICE)
    }

    /// The value and the kind of an integer.
    pub(super) fn integer(&self) -> Option<(i64, usize)> {
        self.get()?.element(0).map(|element| (element.integer(), element.bytes()))
    }

    /// Where a `c_ptr` or a `c_devptr` keeps its address, if it is one.
    pub(super) fn c_address(&self) -> Option<*mut *mut c_void> {
        let descriptor =
            self.get().filter(|d| d.code() == CUF_TYPE_C_POINTER && !self.in_device_memory())?;
        Some(descriptor.header().base.cast::<*mut c_void>()).filter(|place| !place.is_null())
    }

    /// `name` is the argument's, for messages.
    pub(super) fn storage(&self, name: &'static str) -> Result<Storage> {
        if let Some(place) = self.c_address() {
            // SAFETY: it is a C address in host memory.
            let address = address_of(unsafe { place.read() });
            return Ok(Storage { address, unit: 1, typed: false, room: None, name });
        }
        let (region, bounds) = (self.region()?, self.present()?.bounds());
        let sized = bounds.last().is_some_and(|last| last.extent >= 0);
        // An array of unknown size has no gaps.
        if sized && !region.is_contiguous() {
            bail!(Shape, "argument `{name}` must be contiguous");
        }
        let room = sized.then(|| (region.len() * region.item) as u64);
        Ok(Storage { address: region.address, unit: region.item, typed: true, room, name })
    }

    /// Gives an allocatable or a pointer of this rank, or a C address, the memory that `allocate` makes
    /// for so many bytes.
    pub(super) fn allocate(
        &self,
        extents: &[i64],
        allocate: impl FnOnce(usize) -> Result<u64>,
    ) -> Result<()> {
        let bytes = |unit: usize| {
            extents.iter().try_fold(unit, |bytes, &extent| {
                Ok::<_, crate::Error>(bytes.saturating_mul(narrow(extent)?))
            })
        };
        if let Some(place) = self.c_address() {
            let address = allocate(bytes(1)?)?;
            // SAFETY: it is a C address in host memory, which the routine may set.
            unsafe { place.write(pointer_to(address)) };
            return Ok(());
        }
        let descriptor = self.present()?;
        if u32::from(descriptor.header().attribute) == CUF_ATTRIBUTE_OTHER
            || descriptor.rank() != extents.len()
        {
            bail!(
                Shape,
                "it can allocate only a C address, or an allocatable or pointer of rank {}",
                extents.len()
            );
        }
        let mut stride = descriptor.element_bytes() as i64;
        let address = allocate(bytes(stride as usize)?)?;
        // SAFETY: this is the variable's own descriptor, with bounds for each extent.
        unsafe {
            (*self.0).base = pointer_to(address);
            for (axis, &extent) in extents.iter().enumerate() {
                self.0.add(1).cast::<CufBounds>().add(axis).write(CufBounds {
                    lower: 1,
                    extent,
                    stride,
                });
                stride *= extent;
            }
        }
        Ok(())
    }

    /// Frees what `allocate` would set, and leaves an allocatable or a pointer unallocated.
    pub(super) fn free(&self) -> Result<()> {
        if self.c_address().is_some() {
            return memory::free(self.storage("devptr")?.address);
        }
        let header = self.present()?.header();
        if u32::from(header.attribute) == CUF_ATTRIBUTE_OTHER {
            bail!(Shape, "it can free only a C address, an allocatable or a pointer");
        }
        memory::free(address_of(header.base))?;
        // SAFETY: this is the variable's own descriptor.
        unsafe { (*self.0).base = std::ptr::null_mut() };
        Ok(())
    }
}

impl Storage {
    /// Checks that it has `bytes`. Too few in a variable is a fault, and in an allocation a status.
    pub(super) fn expect(&self, bytes: usize) -> Result<()> {
        let Self { address, unit, room, name, .. } = *self;
        if let Some(room) = room.filter(|&room| room < bytes as u64) {
            let (needed, room) = (bytes.div_ceil(unit.max(1)), room / unit.max(1) as u64);
            bail!(
                Shape,
                "the count covers {needed} elements of argument `{name}`, which has {room}"
            );
        }
        let fits =
            memory::find(address).is_none_or(|known| bytes as u64 <= known.range.end - address);
        Code::InvalidValue.unless(bytes == 0 || (fits && address != 0))
    }

    /// The bytes in `count` of its units.
    pub(super) fn bytes(&self, count: i64) -> Result<usize> {
        let bytes = narrow::<usize>(count)?
            .checked_mul(self.unit)
            .filter(|&bytes| bytes <= isize::MAX as usize);
        bytes.ok_or_else(|| Code::InvalidValue.error())
    }
}
