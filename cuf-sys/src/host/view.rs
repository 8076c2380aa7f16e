//! Arrays of any rank in the program's own memory.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut, RangeBounds};

use crate::layout::Layout;
use crate::view::{drop_rank, sections};
use crate::{Element, Result};

/// A borrowed array with any strides, for an assumed-shape argument of a host procedure.
///
/// Slices, `Vec`s and arrays turn into one of rank 1, and `[[T; ROWS]; COLUMNS]` into one of rank 2.
/// With the feature `ndarray` so do that crate's arrays and views, whose `a[[i, j]]` is then Fortran's
/// `a(i+1, j+1)` in either memory order.
///
/// ```
/// let a = cuf_sys::HostView::from_shape(&[11, 21, 31, 12, 22, 32], [3, 2])?;
/// assert_eq!(a[[2, 1]], 32);
/// assert_eq!(a.step_by(0, 2)?.transpose()[[0, 1]], 31);
/// # Ok::<(), cuf_sys::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct HostView<'a, T, const N: usize = 1> {
    storage: PhantomData<&'a ()>,
    pub(super) layout: Layout<N>,
    element: PhantomData<&'a [T]>,
}

/// A [`HostView`] that can be written.
///
/// Taking a section consumes it, and so does a call; use [`view_mut`](Self::view_mut) to keep it.
#[derive(Debug)]
pub struct HostViewMut<'a, T, const N: usize = 1> {
    storage: PhantomData<&'a ()>,
    pub(super) layout: Layout<N>,
    element: PhantomData<&'a mut [T]>,
}

/// An array in column-major order that owns its elements: the result of a function, of rank 2 or more.
#[derive(Clone, Debug, PartialEq)]
pub struct HostArray<T, const N: usize> {
    pub(super) elements: Vec<T>,
    pub(super) shape: [usize; N],
}

sections!(PhantomData<&'a ()>: HostView, HostViewMut);

macro_rules! borrowed {
    ($name:ident: $address:ident $view:ident $($mut:tt)?) => {
        impl<'a, T: Element, const N: usize> $name<'a, T, N> {
            /// The elements of a slice, in column-major order. It must have as many as the shape.
            pub fn from_shape(elements: &'a $($mut)? [T], shape: [usize; N]) -> Result<Self> {
                $name::from(elements).reshape(shape)
            }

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
        }

        impl<T: Element, const N: usize> Index<[usize; N]> for $name<'_, T, N> {
            type Output = T;
            fn index(&self, index: [usize; N]) -> &T {
                // SAFETY: the view borrows each element of its layout.
                unsafe { &*element(&self.layout, index) }
            }
        }

        impl<'a, T: Element> From<&'a $($mut)? [T]> for $name<'a, T> {
            fn from(slice: &'a $($mut)? [T]) -> Self {
                let (len, address) = (slice.len(), slice.$address().expose_provenance());
                Self::new(PhantomData, Layout::of_memory(address, size_of::<T>(), [len]))
            }
        }

        impl<'a, T: Element> From<&'a $($mut)? Vec<T>> for $name<'a, T> {
            fn from(vec: &'a $($mut)? Vec<T>) -> Self {
                Self::from(& $($mut)? vec[..])
            }
        }

        impl<'a, T: Element, const LEN: usize> From<&'a $($mut)? [T; LEN]> for $name<'a, T> {
            fn from(array: &'a $($mut)? [T; LEN]) -> Self {
                Self::from(& $($mut)? array[..])
            }
        }

        impl<'a, T: Element, const ROWS: usize, const COLUMNS: usize>
            From<&'a $($mut)? [[T; ROWS]; COLUMNS]> for $name<'a, T, 2>
        {
            fn from(columns: &'a $($mut)? [[T; ROWS]; COLUMNS]) -> Self {
                let address = columns.$address().expose_provenance();
                Self::new(PhantomData, Layout::of_memory(address, size_of::<T>(), [ROWS, COLUMNS]))
            }
        }

        impl<T: Element, const N: usize> HostArray<T, N> {
            /// Borrows all of it.
            pub fn $view(& $($mut)? self) -> $name<'_, T, N> {
                let address = self.elements.$address().expose_provenance();
                $name::new(PhantomData, Layout::of_memory(address, size_of::<T>(), self.shape))
            }
        }

        impl<'a, T: Element, const N: usize> From<&'a $($mut)? HostArray<T, N>> for $name<'a, T, N> {
            fn from(array: &'a $($mut)? HostArray<T, N>) -> Self {
                array.$view()
            }
        }

        impl<T: Element, const N: usize> HostViewMut<'_, T, N> {
            /// Borrows all of it for a while.
            pub fn $view(& $($mut)? self) -> $name<'_, T, N> {
                $name::new(PhantomData, self.layout)
            }
        }
    };
}
borrowed!(HostView: as_ptr view);
borrowed!(HostViewMut: as_mut_ptr view_mut mut);

impl<T: Element, const N: usize> IndexMut<[usize; N]> for HostViewMut<'_, T, N> {
    fn index_mut(&mut self, index: [usize; N]) -> &mut T {
        // SAFETY: the view borrows each element of its layout mutably.
        unsafe { &mut *element(&self.layout, index) }
    }
}

impl<T, const N: usize> HostArray<T, N> {
    /// The extent of each axis.
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// Its elements, in column-major order.
    pub fn as_slice(&self) -> &[T] {
        &self.elements
    }

    /// Its elements, in column-major order.
    pub fn into_vec(self) -> Vec<T> {
        self.elements
    }
}

impl<T: Element, const N: usize> Index<[usize; N]> for HostArray<T, N> {
    type Output = T;
    fn index(&self, index: [usize; N]) -> &T {
        // SAFETY: the array owns each element of its view.
        unsafe { &*element(&self.view().layout, index) }
    }
}

/// The address of an element. Like a slice's indexing, it panics if there is none.
#[track_caller]
fn element<T, const N: usize>(layout: &Layout<N>, index: [usize; N]) -> *mut T {
    let address = layout.dims.iter().zip(index).fold(layout.address, |address, (dim, at)| {
        assert!(at < dim.extent, "index {index:?} is outside the shape {:?}", layout.shape());
        dim.offset(address, at)
    });
    std::ptr::with_exposed_provenance_mut(address as usize)
}
