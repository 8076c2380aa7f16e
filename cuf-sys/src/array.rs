//! The arrays that own their memory, and the methods that they share with views.

use std::marker::PhantomData;
use std::sync::Arc;
use std::{fmt, slice};

use crate::argument::sealed::{Readable, Writable};
use crate::buffer::Buffer;
use crate::layout::Layout;
use crate::memory::Space;
use crate::queue::Queue;
use crate::{Device, Element, Result, Strided, View, ViewMut, transfer};

/// An array of rank `N` in a device's memory, in column-major order as in Fortran.
///
/// A [`Stream`](crate::Stream) makes it, and runs its copies and fills. Any stream of the device may
/// use it, and waits for earlier uses as needed. Its memory is not reused while any is running.
///
/// ```
/// # let stream = cuf_sys::Device::best()?.stream()?;
/// let mut a = stream.upload_nd(&[1, 2, 3, 4, 5, 6], [2, 3])?;
/// a.view_mut().index_axis(1, 2)?.fill(0)?; // a(:, 3) = 0
/// assert_eq!(a.to_vec()?, [1, 2, 3, 4, 0, 0]);
/// # Ok::<(), cuf_sys::Error>(())
/// ```
pub struct Array<T, const N: usize = 1> {
    pub(crate) storage: Storage,
    pub(crate) layout: Layout<N>,
    element: PhantomData<T>,
}

/// An array in page-locked host memory, which kernels reach across the bus.
///
/// Copies between it and an [`Array`] are queued, and so can overlap other work.
///
/// ```
/// # let stream = cuf_sys::Device::best()?.stream()?;
/// let mut host = stream.pinned::<f32>(3)?;
/// host.as_mut_slice()?.copy_from_slice(&[1.0, 2.0, 3.0]);
/// let mut x = stream.zeros::<f32>(3)?;
/// x.copy_from(&host)?;
/// assert_eq!(x.to_vec()?, [1.0, 2.0, 3.0]);
/// # Ok::<(), cuf_sys::Error>(())
/// ```
pub struct PinnedArray<T, const N: usize = 1> {
    pub(crate) storage: Storage,
    pub(crate) layout: Layout<N>,
    element: PhantomData<T>,
}

/// An array in managed memory, which moves to whichever of host and device touches it.
///
/// Some cards crash a host that touches any managed memory while any kernel runs. There this is
/// pinned memory instead.
///
/// ```
/// # let stream = cuf_sys::Device::best()?.stream()?;
/// let mut x = stream.managed::<i32>(2)?;
/// x.fill(7)?;
/// assert_eq!(x.as_slice()?, [7, 7]);
/// # Ok::<(), cuf_sys::Error>(())
/// ```
pub struct ManagedArray<T, const N: usize = 1> {
    pub(crate) storage: Storage,
    pub(crate) layout: Layout<N>,
    element: PhantomData<T>,
}

/// A buffer, and the stream that made it.
pub(crate) struct Storage {
    pub buffer: Buffer,
    pub home: Arc<Queue>,
}

impl<T: Element, const N: usize> Array<T, N> {
    pub(crate) fn upload(home: &Arc<Queue>, values: &[T], shape: [usize; N]) -> Result<Self> {
        let layout = Layout::packed(0, size_of::<T>(), shape)?;
        layout.expect_len(values.len())?;
        let buffer = Buffer::unset_on(home, Space::Device, size_of_val(values))?;
        let mut array = Self::new(home, buffer, layout);
        array.copy_from_host(values)?;
        Ok(array)
    }
}

impl<T: Element> Array<T, 0> {
    /// Waits, as [`to_vec`](Self::to_vec) does, and reads the one element.
    pub fn to_scalar(&self) -> Result<T> {
        Ok(self.to_vec()?[0])
    }
}

macro_rules! owned {
    ($($name:ident in $space:ident),*) => {$(
        impl<T: Element, const N: usize> $name<T, N> {
            /// The same elements, in the same order, with another shape. Nothing is copied.
            pub fn reshape<const M: usize>(self, shape: [usize; M]) -> Result<$name<T, M>> {
                let layout = self.layout.reshape(shape)?;
                Ok($name { storage: self.storage, layout, element: PhantomData })
            }

            /// The same elements with rank 1. Nothing is copied.
            pub fn flatten(self) -> $name<T, 1> {
                $name { layout: self.layout.flat(), storage: self.storage, element: PhantomData }
            }

            pub(crate) fn zeros(home: &Arc<Queue>, shape: [usize; N]) -> Result<Self> {
                let layout = Layout::packed(0, size_of::<T>(), shape)?;
                let buffer = Buffer::zeroed(home, Space::$space, layout.len() * layout.item)?;
                Ok(Self::new(home, buffer, layout))
            }

            fn new(home: &Arc<Queue>, buffer: Buffer, layout: Layout<N>) -> Self {
                let layout = Layout { address: buffer.memory.address(), ..layout };
                let storage = Storage { buffer, home: Arc::clone(home) };
                Self { storage, layout, element: PhantomData }
            }
        }
    )*};
}
owned!(Array in Device, PinnedArray in Pinned, ManagedArray in Managed);

macro_rules! host_visible {
    ($($name:ident),*) => {$(
        impl<T: Element, const N: usize> $name<T, N> {
            /// Waits, as [`to_vec`](Self::to_vec) does, and lends the elements to the host.
            pub fn as_slice(&self) -> Result<&[T]> {
                let start = self.storage.settle(false)?;
                // SAFETY: all writes have finished, and no other can start while `self` is
                // borrowed. The memory was zeroed, and any bits are valid.
                Ok(unsafe { slice::from_raw_parts(start, self.len()) })
            }

            /// As [`as_slice`](Self::as_slice), but also waits for work that reads the array.
            pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
                let start = self.storage.settle(true)?;
                // SAFETY: all work on it has finished, and none can start while `self` is borrowed.
                // The memory was zeroed, and any bits are valid.
                Ok(unsafe { slice::from_raw_parts_mut(start, self.len()) })
            }
        }
    )*};
}
host_visible!(PinnedArray, ManagedArray);

impl Storage {
    pub(crate) fn settle<T>(&self, writes: bool) -> Result<*mut T> {
        self.buffer.whole(writes).settle(&self.home)?;
        self.home.synchronize()?;
        Ok(self.buffer.memory.host())
    }
}

macro_rules! readable {
    ($($name:ident $(<$life:lifetime>)?),*) => {$(
        impl<T: Element, const N: usize> $name<$($life,)? T, N> {
            /// The extent of each axis.
            pub fn shape(&self) -> [usize; N] {
                self.layout.shape()
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.layout.len()
            }

            /// Whether it has no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The device that it belongs to.
            pub fn device(&self) -> Device {
                self.storage.buffer.device
            }

            /// Borrows all of it as a view, from which sections can be taken.
            pub fn view(&self) -> View<'_, T, N> {
                View::new(&self.storage, self.layout)
            }

            /// Copies the elements to the host, in column-major order.
            ///
            /// This waits for the stream that made the array and for any that wrote these elements,
            /// and returns a fault on one of them.
            pub fn to_vec(&self) -> Result<Vec<T>> {
                let operand = self.operand();
                operand.access.settle(&self.storage.home)?;
                transfer::download(&self.storage.home, &operand)
            }

            /// As [`to_vec`](Self::to_vec), into a slice of the same length.
            pub fn copy_to_host(&self, values: &mut [T]) -> Result<()> {
                self.layout.expect_len(values.len())?;
                let operand = self.operand();
                operand.access.settle(&self.storage.home)?;
                // SAFETY: the lengths agree.
                unsafe { transfer::download_to(&self.storage.home, &operand, values.as_mut_ptr()) }
            }
        }

        impl<T: Element, const N: usize> fmt::Debug for $name<$($life,)? T, N> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut fields = f.debug_struct(stringify!($name));
                fields.field("shape", &self.shape()).field("device", &self.device()).finish()
            }
        }
    )*};
}
readable!(Array, PinnedArray, ManagedArray, View<'_>, ViewMut<'_>);

macro_rules! writable {
    ($($name:ident $(<$life:lifetime>)?),*) => {$(
        impl<T: Element, const N: usize> $name<$($life,)? T, N> {
            /// Borrows all of it as a writable view, from which sections can be taken.
            pub fn view_mut(&mut self) -> ViewMut<'_, T, N> {
                ViewMut::new(&self.storage, self.layout)
            }

            /// Sets the elements, in column-major order, from a slice of the same length. The copy
            /// has finished when this returns.
            pub fn copy_from_host(&mut self, values: &[T]) -> Result<()> {
                self.layout.expect_len(values.len())?;
                transfer::upload(&Arc::clone(&self.storage.home), &self.operand_mut(), values)
            }

            /// Queues a copy from an array or view of the same shape and device, on the stream that
            /// made this array. [`Stream::copy`](crate::Stream::copy) chooses the stream.
            pub fn copy_from(&mut self, source: &(impl Strided<T, N> + ?Sized)) -> Result<()> {
                transfer::copy(&Arc::clone(&self.storage.home), self.operand_mut(), source.operand())
            }

            /// Sets every element to `value`.
            pub fn fill(&mut self, value: T) -> Result<()> {
                transfer::upload(&Arc::clone(&self.storage.home), &self.operand_mut(), &[value])
            }
        }
    )*};
}
writable!(Array, PinnedArray, ManagedArray, ViewMut<'_>);
