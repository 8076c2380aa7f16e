//! The arithmetic of shapes and strides. Nothing here touches memory.
//!
//! Invariant: every element of a layout lies within the packed layout that it was derived from, and
//! no two that can be written share an address. So no product of an extent and a stride overflows.

use std::ops::{Bound, Range, RangeBounds};

use smallvec::SmallVec;

use crate::Result;
use crate::error::bail;

/// One dimension. The stride is in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Dim {
    pub extent: usize,
    pub stride: isize,
}

/// Where the elements of an array or view lie.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout<const N: usize> {
    /// Of the first element.
    pub address: u64,
    /// The size of an element.
    pub item: usize,
    pub dims: [Dim; N],
}

/// A `Layout` whose rank is known only at run time.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub address: u64,
    pub item: usize,
    pub dims: SmallVec<[Dim; 7]>,
}

impl<const N: usize> Layout<N> {
    /// Column-major, with no gaps.
    pub(crate) fn packed(address: u64, item: usize, shape: [usize; N]) -> Result<Self> {
        let mut factors = shape.iter().map(|&extent| extent.max(1));
        let bytes = factors.try_fold(item.max(1), usize::checked_mul);
        if bytes.is_none_or(|bytes| bytes > isize::MAX as usize) {
            bail!(OutOfMemory, "shape {shape:?} of {item}-byte elements is too large");
        }
        Ok(Self { address, item, dims: shape.map(packer(item)) })
    }

    /// The same, of memory that exists, and so cannot be too large.
    pub(crate) fn of_memory(address: usize, item: usize, shape: [usize; N]) -> Self {
        // Where there is no element, the other extents may be anything.
        let dims = shape.map(packer(if shape.contains(&0) { 0 } else { item }));
        Self { address: address as u64, item, dims }
    }

    pub(crate) fn shape(&self) -> [usize; N] {
        self.dims.map(|dim| dim.extent)
    }

    pub(crate) fn len(&self) -> usize {
        self.shape().iter().product()
    }

    pub(crate) fn region(&self) -> Region {
        Region { address: self.address, item: self.item, dims: SmallVec::from_slice(&self.dims) }
    }

    /// Fails unless it has exactly `count` elements.
    pub(crate) fn expect_len(&self, count: usize) -> Result<()> {
        let (shape, len) = (self.shape(), self.len());
        if len != count {
            bail!(Shape, "shape {shape:?} has {len} elements, but there are {count}");
        }
        Ok(())
    }

    pub(crate) fn slice(mut self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let extent = self.dim(axis)?.extent;
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&start) => start as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => extent as u128,
        };
        if start > end || end > extent as u128 {
            bail!(Shape, "range {start}..{end} does not fit axis {axis}, whose extent is {extent}");
        }
        self.dims[axis].extent = (end - start) as usize;
        Ok(self.advance(axis, start as usize))
    }

    pub(crate) fn step_by(mut self, axis: usize, step: usize) -> Result<Self> {
        let Dim { extent, stride } = self.dim(axis)?;
        if step == 0 {
            bail!(Shape, "the step along axis {axis} is 0");
        }
        let extent = extent.div_ceil(step);
        let stride = if extent > 1 { stride * step as isize } else { stride };
        self.dims[axis] = Dim { extent, stride };
        Ok(self)
    }

    pub(crate) fn reverse(self, axis: usize) -> Result<Self> {
        let mut reversed = self.advance(axis, self.dim(axis)?.extent.saturating_sub(1));
        reversed.dims[axis].stride *= -1;
        Ok(reversed)
    }

    pub(crate) fn transpose(mut self) -> Self {
        self.dims.reverse();
        self
    }

    /// `M` is `N - 1`.
    pub(crate) fn index_axis<const M: usize>(self, axis: usize, index: usize) -> Result<Layout<M>> {
        let extent = self.dim(axis)?.extent;
        if index >= extent {
            bail!(Shape, "index {index} does not fit axis {axis}, whose extent is {extent}");
        }
        let Self { address, item, dims } = self.advance(axis, index);
        let dims = std::array::from_fn(|kept| dims[kept + usize::from(kept >= axis)]);
        Ok(Layout { address, item, dims })
    }

    pub(crate) fn reshape<const M: usize>(self, shape: [usize; M]) -> Result<Layout<M>> {
        if !self.region().is_contiguous() {
            bail!(Shape, "cannot reshape a view that is not contiguous");
        }
        let reshaped = Layout::packed(self.address, self.item, shape)?;
        reshaped.expect_len(self.len())?;
        Ok(reshaped)
    }

    /// A contiguous layout, with rank 1.
    pub(crate) fn flat(self) -> Layout<1> {
        let dims = [Dim { extent: self.len(), stride: self.item as isize }];
        Layout { address: self.address, item: self.item, dims }
    }

    fn dim(&self, axis: usize) -> Result<Dim> {
        match self.dims.get(axis) {
            Some(dim) => Ok(*dim),
            None => bail!(Shape, "an array of rank {N} has no axis {axis}: axes count from 0"),
        }
    }

    /// An empty layout stays put, so that its address never leaves the allocation.
    fn advance(mut self, axis: usize, count: usize) -> Self {
        if self.len() != 0 {
            self.address = self.dims[axis].offset(self.address, count);
        }
        self
    }
}

impl Dim {
    /// The address `count` elements on.
    pub(crate) fn offset(self, address: u64, count: usize) -> u64 {
        address.wrapping_add_signed((self.stride * count as isize) as i64)
    }
}

impl Region {
    pub(crate) fn len(&self) -> usize {
        self.dims.iter().map(|dim| dim.extent).product()
    }

    /// The same shape with no gaps, at another address.
    pub(crate) fn packed_at(&self, address: u64) -> Self {
        Self { address, item: self.item, dims: self.packed_dims().collect() }
    }

    /// The dimensions, with each stride that cannot matter replaced by that of a packed array.
    pub(crate) fn normal_dims(&self) -> impl Iterator<Item = Dim> {
        let empty = self.len() == 0;
        let dims = self.dims.iter().zip(self.packed_dims());
        dims.map(move |(&dim, packed)| if empty || dim.extent == 1 { packed } else { dim })
    }

    pub(crate) fn is_contiguous(&self) -> bool {
        self.normal_dims().zip(self.packed_dims()).all(|(dim, packed)| dim.stride == packed.stride)
    }

    fn packed_dims(&self) -> impl Iterator<Item = Dim> {
        self.dims.iter().map(|dim| dim.extent).map(packer(self.item))
    }

    /// The addresses from its lowest byte to its highest.
    pub(crate) fn span(&self) -> Range<u64> {
        if self.len() == 0 {
            return self.address..self.address;
        }
        let mut span = self.address..self.address + self.item as u64;
        for dim in &self.dims {
            let edge = if dim.stride < 0 { &mut span.start } else { &mut span.end };
            *edge = dim.offset(*edge, dim.extent - 1);
        }
        span
    }
}

/// Gives each extent in turn its stride in a packed array.
fn packer(item: usize) -> impl FnMut(usize) -> Dim {
    let mut next = item;
    move |extent| {
        let stride = next as isize;
        next *= extent.max(1);
        Dim { extent, stride }
    }
}
