//! The traits by which bindings accept arrays, and their implementations.
//!
//! They are sealed because a kernel trusts the address and extents that they give.

use std::sync::Arc;

use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop,
};
use smallvec::smallvec;

use self::sealed::{Rank, Readable, Writable};
use crate::buffer::{Access, Buffer, Owner};
use crate::error::bail;
use crate::layout::{Dim, Region};
use crate::{Array, Device, Element, ManagedArray, PinnedArray, Result, View, ViewMut};

/// What an `intent(in)` assumed-shape argument such as `a(:,:)` takes: any array or view of rank
/// `N`. cudarc's slices and views have rank 1.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a device array of `{T}` with rank {N}",
    label = "the Fortran argument has elements of `{T}` and rank {N}",
    note = "`Stream::upload` makes a device array from host data, and `reshape` changes its rank"
)]
pub trait Strided<T: Element, const N: usize>: Readable<T> + Rank<N> {}

/// As [`Strided`], for an argument that the kernel may write.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable device array of `{T}` with rank {N}",
    label = "the kernel may write this argument, which has elements of `{T}` and rank {N}",
    note = "pass `&mut` an array or a `ViewMut`; if the kernel only reads it, declare it `intent(in)`"
)]
pub trait StridedMut<T: Element, const N: usize>: Strided<T, N> + Writable<T> {}

/// What an `intent(in)` argument such as `a(n,m)` or `a(*)` takes, or with `N` = 0 a scalar passed
/// by reference: an array or view of rank `N`, or one of rank 1 as flat storage.
///
/// A view with gaps makes the launch fail.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a device array of `{T}` with rank {N} or 1",
    label = "the Fortran argument has elements of `{T}` and rank {N}",
    note = "`Stream::upload` and `Stream::scalar` make device arrays, and `flatten` gives rank 1"
)]
pub trait Contiguous<T: Element, const N: usize>: Readable<T> {}

/// As [`Contiguous`], for an argument that the kernel may write.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable device array of `{T}` with rank {N} or 1",
    label = "the kernel may write this argument, which has elements of `{T}` and rank {N}",
    note = "pass `&mut` an array or a `ViewMut`; if the kernel only reads it, declare it `intent(in)`"
)]
pub trait ContiguousMut<T: Element, const N: usize>: Contiguous<T, N> + Writable<T> {}

pub(crate) mod sealed {
    use super::Operand;

    pub trait Readable<T> {
        fn operand(&self) -> Operand<'_>;
    }

    pub trait Writable<T> {
        fn operand_mut(&mut self) -> Operand<'_>;
    }

    pub trait Rank<const N: usize> {}
}

/// An array that has been borrowed for one piece of work.
pub struct Operand<'a> {
    pub(crate) access: Access<'a>,
    pub(crate) region: Region,
}

/// How an array argument travels.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// With its extents and strides.
    Strided,
    /// The same, to a `contiguous` dummy.
    ContiguousStrided,
    /// With its length.
    Sequence,
    /// As the address of one element.
    Scalar,
}

impl<'a> Operand<'a> {
    /// Fails unless it can travel in this form to work on `device`.
    pub(crate) fn expect(&self, form: Form, device: Device) -> Result<()> {
        self.access.expect_device(device)?;
        if form != Form::Strided && !self.region.is_contiguous() {
            bail!(Shape, "the view is not contiguous");
        }
        if form == Form::Scalar && self.region.len() == 0 {
            bail!(Shape, "it is a scalar, but the array is empty");
        }
        Ok(())
    }

    pub(crate) fn of_buffer(buffer: &'a Buffer, region: Region, writes: bool) -> Self {
        Self::new(Owner::Buffer(buffer), region, writes)
    }

    fn of_cudarc<T>(
        stream: &'a CudaStream,
        (address, guard): (u64, SyncOnDrop<'a>),
        extent: usize,
        writes: bool,
    ) -> Self {
        // An empty slice's address may be null, which a kernel would take for an absent argument.
        const NEVER_FOLLOWED: u64 = 256;
        let address = if address == 0 { NEVER_FOLLOWED } else { address };
        let item = size_of::<T>();
        let region =
            Region { address, item, dims: smallvec![Dim { extent, stride: item as isize }] };
        Self::new(Owner::Cudarc { stream, _guard: guard }, region, writes)
    }

    fn new(owner: Owner<'a>, region: Region, writes: bool) -> Self {
        Self { access: Access { owner, span: region.span(), writes }, region }
    }
}

/// Lets a type of rank 1 stand for every other rank.
macro_rules! flat {
    ($trait:ident for $type:ty) => {
        flat!($trait for $type: 0 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    };
    ($trait:ident for $type:ty: $($rank:literal)*) => {$(
        #[doc(hidden)]
        impl<T: Element> $trait<T, $rank> for $type {}
    )*};
}

macro_rules! ours {
    ($($name:ident $(<$life:lifetime>)?),*) => {$(
        impl<T: Element, const N: usize> Readable<T> for $name<$($life,)? T, N> {
            fn operand(&self) -> Operand<'_> {
                Operand::of_buffer(&self.storage.buffer, self.layout.region(), false)
            }
        }
        impl<T: Element, const N: usize> Rank<N> for $name<$($life,)? T, N> {}
        impl<T: Element, const N: usize> Strided<T, N> for $name<$($life,)? T, N> {}
        impl<T: Element, const N: usize> Contiguous<T, N> for $name<$($life,)? T, N> {}
        flat!(Contiguous for $name<$($life,)? T, 1>);
    )*};
}
ours!(Array, PinnedArray, ManagedArray, View<'_>, ViewMut<'_>);

macro_rules! ours_mut {
    ($($name:ident $(<$life:lifetime>)?),*) => {$(
        impl<T: Element, const N: usize> Writable<T> for $name<$($life,)? T, N> {
            fn operand_mut(&mut self) -> Operand<'_> {
                Operand::of_buffer(&self.storage.buffer, self.layout.region(), true)
            }
        }
        impl<T: Element, const N: usize> StridedMut<T, N> for $name<$($life,)? T, N> {}
        impl<T: Element, const N: usize> ContiguousMut<T, N> for $name<$($life,)? T, N> {}
        flat!(ContiguousMut for $name<$($life,)? T, 1>);
    )*};
}
ours_mut!(Array, PinnedArray, ManagedArray, ViewMut<'_>);

macro_rules! cudarc {
    ($($type:ty),*) => {$(
        impl<T: Element> Readable<T> for $type {
            fn operand(&self) -> Operand<'_> {
                let stream = DeviceSlice::stream(self);
                Operand::of_cudarc::<T>(stream, self.device_ptr(stream), self.len(), false)
            }
        }
        impl<T: Element> Rank<1> for $type {}
        impl<T: Element> Strided<T, 1> for $type {}
        impl<T: Element> Contiguous<T, 1> for $type {}
        flat!(Contiguous for $type);
    )*};
}
cudarc!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);

macro_rules! cudarc_mut {
    ($($type:ty),*) => {$(
        impl<T: Element> Writable<T> for $type {
            fn operand_mut(&mut self) -> Operand<'_> {
                // SAFETY: the stream lies outside `self`, in an `Arc` that `self` keeps, and nothing
                // replaces that while the operand borrows `self`.
                let stream = unsafe { &*Arc::as_ptr(DeviceSlice::stream(self)) };
                let len = Self::len(self);
                Operand::of_cudarc::<T>(stream, self.device_ptr_mut(stream), len, true)
            }
        }
        impl<T: Element> StridedMut<T, 1> for $type {}
        impl<T: Element> ContiguousMut<T, 1> for $type {}
        flat!(ContiguousMut for $type);
    )*};
}
cudarc_mut!(CudaSlice<T>, CudaViewMut<'_, T>);
