//! A value of a Fortran type that is more than its bytes, as its handle in Rust owns it.
//!
//! Invariant: its descriptors change only in a call that borrows it mutably, and so not while a view lasts.
//! All work on its device arrays is noted in `storages`, as for one of Rust's own arrays.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{fmt, ptr, slice};

use cuf_abi::{CUF_TYPE_DERIVED, CufBounds, CufDescriptor, CufType};

use super::call::Described;
use super::run::{Call, Lend, Needs};
use super::{HostView, HostViewMut};
use crate::array::Storage;
use crate::buffer::Buffer;
use crate::layout::Layout;
use crate::memory::{Heap, Space, address_of, pointer_to};
use crate::queue::Queue;
use crate::{Element, Fault, Result, Stream, View, ViewMut};

/// The address of a type's table, which its library keeps.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Table(&'static CufType);

// SAFETY: a table is never written.
unsafe impl Sync for Table {}
// SAFETY: likewise.
unsafe impl Send for Table {}

/// What the runtime must know of a handle's type.
#[derive(Clone, Copy)]
pub struct Kind {
    /// Its table.
    pub table: Table,
    /// Whether a value can hold a device's memory, or uses a device when it ends.
    pub uses_device: bool,
    /// What its finalization reaches.
    pub needs: Needs,
}

/// What is inside a handle.
pub struct Value {
    bytes: Heap,
    kind: Kind,
    /// Whether `bytes` hold a value, which must be destroyed.
    is_set: bool,
    /// They stand for its `device` and its `managed` arrays, if it can have any.
    storages: Option<[Storage; 2]>,
}

/// How a handle is made.
///
/// # Safety
///
/// The kind must describe the type that the handle's methods take its value for.
pub unsafe trait Owner {
    /// Its type.
    fn kind() -> Kind;
    /// # Safety
    /// The value must be set, and of that kind.
    unsafe fn own(value: Value) -> Self;
}

/// How a handle is passed.
///
/// # Safety
///
/// Both methods must give the one value that it owns, whose type is that of the handle.
pub unsafe trait Object {
    /// Its value, for a procedure that only reads it.
    fn __lend(&self) -> Lend<'_>;
    /// Its value, for any procedure.
    fn __lend_mut(&mut self) -> Lend<'_>;
}

/// A value that a function returns in memory.
#[repr(C)]
pub struct Returned<const WORDS: usize>([MaybeUninit<u64>; WORDS]);

/// Where a component is, and its name.
#[derive(Clone, Copy)]
pub struct Part(pub usize, pub &'static str);

macro_rules! components {
    ($plain:ident $slice:ident $host:ident($host_view:ident) $device:ident($view:ident), $from:ident $($mut:tt)?) => {
        /// A component that is not allocatable.
        ///
        /// # Safety
        /// It must be a `T`, for which any bits are valid.
        pub unsafe fn $plain<T>(& $($mut)? self, part: Part) -> & $($mut)? T {
            // SAFETY: as the caller promised. Kernels get only copies of these bytes.
            unsafe { & $($mut)? *self.address().byte_add(part.0).cast() }
        }

        /// All elements of an allocatable component in host memory, or the bytes of text.
        ///
        /// # Safety
        /// It must have rank `N`, and be made of `T`s.
        pub unsafe fn $slice<T: Copy, const N: usize>(
            & $($mut)? self,
            part: Part,
        ) -> Result<& $($mut)? [T]> {
            // SAFETY: as the caller promised, and the invariant keeps it allocated.
            unsafe {
                let layout = self.layout::<N>(part)?;
                let len = layout.len() * layout.item / size_of::<T>().max(1);
                Ok(slice::$from(pointer_to(layout.address), len))
            }
        }

        /// An allocatable component in host memory.
        ///
        /// # Safety
        /// It must have rank `N`, and elements of `T`.
        pub unsafe fn $host<T: Element, const N: usize>(
            & $($mut)? self,
            part: Part,
        ) -> Result<$host_view<'_, T, N>> {
            // SAFETY: as the caller promised.
            Ok($host_view::new(PhantomData, unsafe { self.layout(part) }?))
        }

        /// An allocatable component that kernels can reach.
        ///
        /// # Safety
        /// It must have rank `N` and elements of `T`, and be `managed` or `device` as said.
        pub unsafe fn $device<T: Element, const N: usize>(
            & $($mut)? self,
            part: Part,
            managed: bool,
        ) -> Result<$view<'_, T, N>> {
            // SAFETY: as the caller promised.
            let layout = unsafe { self.layout(part) }?;
            Ok($view::new(&self.storages()[usize::from(managed)], layout))
        }
    };
}

impl Value {
    /// A handle with its type's default initialization. A type that uses a device has a stream.
    pub fn initialized<T: Owner>(stream: Option<&Stream>) -> Result<T> {
        let mut value = Self::unset(T::kind(), stream.map(|stream| &stream.queue))?;
        // SAFETY: the memory has the type's size. The routine only stores constants, and cannot fault.
        unsafe {
            value.kind.table.0.initialize.inspect(|initialize| initialize(value.address()));
            value.is_set = true;
            Ok(T::own(value))
        }
    }

    /// Runs a function, and gives its result a handle.
    ///
    /// # Safety
    /// Unless it faults, `entry` must return a value of the handle's type, and `WORDS` must hold one.
    pub unsafe fn result_of<T: Owner, const WORDS: usize>(
        call: Call<'_>,
        entry: impl FnOnce() -> Returned<WORDS>,
    ) -> Result<T> {
        let mut value = Self::unset(T::kind(), call.queue)?;
        let (mut call, mut is_set) = (call.narrowed(), false);
        let to = call.object("result", Some(Lend { value: &value, writes: true }))?.address();
        let outcome = call.run(|| {
            let returned = entry();
            is_set = !cuf_fortran::faulted();
            // SAFETY: both have the type's size.
            unsafe { ptr::copy::<u8>(returned.0.as_ptr().cast(), to.cast(), value.bytes.len()) };
        });
        // A kernel's fault may be found after the function has made its result, which must then be freed.
        value.is_set = is_set;
        // SAFETY: with no fault it is set.
        outcome.map(|()| unsafe { T::own(value) })
    }

    fn unset(kind: Kind, queue: Option<&Arc<Queue>>) -> Result<Self> {
        let storages = queue.filter(|_| kind.uses_device).map(|queue| -> Result<_> {
            let storage = |space| -> Result<_> {
                Ok(Storage {
                    buffer: Buffer::stand_in(queue.device, space)?,
                    home: Arc::clone(queue),
                })
            };
            Ok([storage(Space::Device)?, storage(Space::Managed)?])
        });
        let bytes = Heap::zeroed(kind.table.0.bytes as usize)?;
        Ok(Self { bytes, kind, is_set: false, storages: storages.transpose()? })
    }

    /// It, for a procedure that only reads it.
    pub fn lend(&self) -> Lend<'_> {
        Lend { value: self, writes: false }
    }

    /// It, for any procedure.
    pub fn lend_mut(&mut self) -> Lend<'_> {
        Lend { value: self, writes: true }
    }

    /// Waits until the host may read its managed arrays, or write them.
    pub fn settle(&self, writes: bool) -> Result<()> {
        self.storages().last().map_or(Ok(()), |managed| managed.settle::<u8>(writes).map(drop))
    }

    components!(plain slice host(HostView) device(View), from_raw_parts);
    components!(plain_mut slice_mut host_mut(HostViewMut) device_mut(ViewMut), from_raw_parts_mut mut);

    pub(super) fn address(&self) -> *mut c_void {
        self.bytes.start().cast()
    }

    pub(super) fn storages(&self) -> &[Storage] {
        self.storages.as_ref().map_or(&[], |storages| storages)
    }

    pub(super) fn describe(&self) -> Described<0> {
        let layout = Layout::of_memory(address_of(self.address()) as usize, self.bytes.len(), []);
        Described::new(&layout, CUF_TYPE_DERIVED as i8).of_type(self.kind.table.0)
    }

    /// # Safety
    /// The part must be an allocatable component of rank `N`.
    unsafe fn layout<const N: usize>(&self, Part(offset, name): Part) -> Result<Layout<N>> {
        // SAFETY: as the caller promised, and bounds follow the head of a descriptor.
        let (head, bounds) = unsafe {
            let head = self.address().byte_add(offset).cast::<CufDescriptor>();
            (&*head, &*head.add(1).cast::<[CufBounds; N]>())
        };
        if head.base.is_null() {
            return Err(Fault::unallocated(name, format!("`{name}` is not allocated")).into());
        }
        let shape = bounds.map(|bounds| bounds.extent.max(0) as usize);
        Ok(Layout::of_memory(address_of(head.base) as usize, head.element_bytes as usize, shape))
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        let Some(destroy) = self.kind.table.0.destroy.filter(|_| self.is_set) else { return };
        // A wait that could fail must not come first, or a kernel's fault would leave all unfreed.
        self.storages().iter().for_each(|storage| storage.buffer.wait_quietly());
        let home = self.storages().first().map(|storage| &storage.home);
        let mut call = Call::on(home, Needs { managed: false, ..self.kind.needs });
        let outcome =
            call.class("self", Some(Lend { value: self, writes: true })).and_then(|mut it| {
                // SAFETY: it describes a value of the table's type, which nothing uses again.
                call.run(|| unsafe { destroy(it.address().cast(), 1) })
            });
        if let Err(error) = outcome {
            eprintln!("error while a Fortran value was dropped: {error}");
        }
    }
}
