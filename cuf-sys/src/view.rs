//! Borrowed, strided parts of arrays. What they share with whole arrays is in `array`.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use crate::array::Storage;
use crate::layout::Layout;
use crate::{Element, Result};

/// A borrowed section of an array, with any strides. Taking one copies nothing.
///
/// Axes and indices count from 0, and ranges leave out their end, as everywhere in Rust.
///
/// ```
/// # let stream = cuf_sys::Device::best()?.stream()?;
/// let a = stream.upload_nd(&[11, 21, 31, 12, 22, 32], [3, 2])?;
/// let a = a.view();
/// assert_eq!(a.slice(0, 1..)?.to_vec()?, [21, 31, 22, 32]); // a(2:, :)
/// assert_eq!(a.step_by(0, 2)?.to_vec()?, [11, 31, 12, 32]); // a(::2, :)
/// assert_eq!(a.index_axis(0, 1)?.reverse(0)?.to_vec()?, [22, 21]); // a(2, 2:1:-1)
/// assert_eq!(a.transpose().to_vec()?, [11, 12, 21, 22, 31, 32]);
/// assert!(a.slice(1, 0..3).is_err());
/// # Ok::<(), cuf_sys::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct View<'a, T, const N: usize = 1> {
    pub(crate) storage: &'a Storage,
    pub(crate) layout: Layout<N>,
    element: PhantomData<&'a [T]>,
}

/// A [`View`] that can be written.
///
/// Taking a section consumes it; call [`view_mut`](Self::view_mut) first to keep it.
///
/// ```
/// # let stream = cuf_sys::Device::best()?.stream()?;
/// let mut a = stream.upload(&[1, 2, 0, 0])?;
/// let (front, mut back) = a.view_mut().split_at(0, 2)?;
/// back.copy_from(&front.reverse(0)?)?;
/// assert_eq!(a.to_vec()?, [1, 2, 2, 1]);
/// # Ok::<(), cuf_sys::Error>(())
/// ```
pub struct ViewMut<'a, T, const N: usize = 1> {
    pub(crate) storage: &'a Storage,
    pub(crate) layout: Layout<N>,
    element: PhantomData<&'a mut [T]>,
}

macro_rules! sections {
    ($storage:ty: $($name:ident),*) => {$(
        impl<'a, T: Element, const N: usize> $name<'a, T, N> {
            /// Keeps a range along one axis.
            pub fn slice(self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
                Ok(Self::new(self.storage, self.layout.slice(axis, range)?))
            }

            /// Keeps a range along each axis, as in `section([1..4, 0..2])`.
            pub fn section(self, ranges: [impl RangeBounds<usize>; N]) -> Result<Self> {
                let mut ranges = ranges.into_iter().enumerate();
                ranges.try_fold(self, |view, (axis, range)| view.slice(axis, range))
            }

            /// Keeps the first element along an axis, and each `step`th after it.
            pub fn step_by(self, axis: usize, step: usize) -> Result<Self> {
                Ok(Self::new(self.storage, self.layout.step_by(axis, step)?))
            }

            /// Runs backwards along an axis.
            pub fn reverse(self, axis: usize) -> Result<Self> {
                Ok(Self::new(self.storage, self.layout.reverse(axis)?))
            }

            /// Reverses the order of the axes.
            pub fn transpose(self) -> Self {
                Self::new(self.storage, self.layout.transpose())
            }

            /// Splits into the parts before `index` along an axis, and from it on.
            pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self)> {
                let part = |layout| Self::new(self.storage, layout);
                Ok((part(self.layout.slice(axis, ..index)?), part(self.layout.slice(axis, index..)?)))
            }

            /// Whether its elements lie in column-major order with no gaps.
            pub fn is_contiguous(&self) -> bool {
                self.layout.region().is_contiguous()
            }

            /// The same elements with another shape. It must be contiguous.
            pub fn reshape<const M: usize>(self, shape: [usize; M]) -> Result<$name<'a, T, M>> {
                Ok($name::new(self.storage, self.layout.reshape(shape)?))
            }

            /// The same elements with rank 1. It must be contiguous.
            pub fn flatten(self) -> Result<$name<'a, T, 1>> {
                let len = self.len();
                self.reshape([len])
            }

            pub(crate) fn new(storage: $storage, layout: Layout<N>) -> Self {
                Self { storage, layout, element: PhantomData }
            }
        }

        drop_rank!($name: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    )*};
}

macro_rules! drop_rank {
    ($name:ident: $($rank:literal)*) => {$(
        impl<'a, T: Element> $name<'a, T, $rank> {
            /// Fixes the index along one axis, which lowers the rank by one.
            pub fn index_axis(self, axis: usize, index: usize) -> Result<$name<'a, T, { $rank - 1 }>> {
                Ok($name::new(self.storage, self.layout.index_axis(axis, index)?))
            }
        }
    )*};
}

sections!(&'a Storage: View, ViewMut);
pub(crate) use {drop_rank, sections};
