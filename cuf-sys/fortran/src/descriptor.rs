//! A view of a `CufDescriptor`: its shape, and its elements in array element order.

use std::slice;

use cuf_abi::{CufBounds, CufDescriptor, CufTypeCode};

use crate::{Element, Type};

/// A scalar or an array that compiled code has described.
#[derive(Clone, Copy)]
pub struct Descriptor<'a> {
    header: &'a CufDescriptor,
    bounds: &'a [CufBounds],
}

impl<'a> Descriptor<'a> {
    /// The descriptor at an address. Null, as for an absent argument, gives `None`.
    ///
    /// # Safety
    /// `descriptor` is null, or is followed by its bounds and unchanged for `'a`. Unless its base is
    /// null, each element that it describes is as [`Element::new`] asks.
    pub unsafe fn new(descriptor: *const CufDescriptor) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let header = descriptor.as_ref()?;
            let bounds = slice::from_raw_parts(descriptor.add(1).cast(), header.rank.into());
            Some(Self { header, bounds })
        }
    }

    /// Everything but the bounds.
    pub fn header(self) -> &'a CufDescriptor {
        self.header
    }

    /// The number of dimensions.
    pub fn rank(self) -> usize {
        self.bounds.len()
    }

    /// Each dimension's lower bound, extent and stride.
    pub fn bounds(self) -> &'a [CufBounds] {
        self.bounds
    }

    /// The elements' type and kind.
    pub fn code(self) -> CufTypeCode {
        self.header.code.into()
    }

    /// The elements' type.
    pub fn ty(self) -> Type {
        Type::of(self.code())
    }

    /// The size of an element.
    pub fn element_bytes(self) -> usize {
        self.header.element_bytes as usize
    }

    /// The number of elements: 1 for a scalar, and 0 for anything unallocated.
    pub fn count(self) -> usize {
        if self.header.base.is_null() {
            return 0;
        }
        count(self.bounds)
    }

    /// The element at a position in array element order, from 0.
    pub fn element(self, position: usize) -> Option<Element> {
        if position >= self.count() {
            return None;
        }
        let address = self.header.base.wrapping_byte_offset(offset(self.bounds, position));
        // SAFETY: each subscript is below its extent, so this is one of the elements that `new` was promised.
        Some(unsafe { Element::new(address, self.code(), self.element_bytes() as i64) })
    }

    /// Gives `visit` each element in array element order, with a division only for each column.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(Element)) {
        let (length, stride) =
            self.bounds.first().map_or((1, 0), |it| (it.extent.max(1), it.stride));
        let (mut start, count, code, bytes) =
            (0, self.count(), self.code(), self.element_bytes() as i64);
        while start < count {
            let first = self.header.base.wrapping_byte_offset(offset(self.bounds, start));
            for row in 0..length {
                let address = first.wrapping_byte_offset((row * stride) as isize);
                // SAFETY: it is in the column that starts at `start`, and so is one of the elements.
                visit(unsafe { Element::new(address, code, bytes) });
            }
            start += length as usize;
        }
    }

    /// All elements, in array element order.
    pub fn elements(self) -> impl Iterator<Item = Element> + 'a {
        (0..).map_while(move |position| self.element(position))
    }
}

pub(crate) fn count(bounds: &[CufBounds]) -> usize {
    bounds.iter().map(|bounds| bounds.extent.max(0) as usize).product()
}

/// The bytes from the first element to the one at a position below the count.
pub(crate) fn offset(bounds: &[CufBounds], mut position: usize) -> isize {
    let mut offset = 0;
    for bounds in bounds {
        let extent = bounds.extent as usize;
        offset += (position % extent) as isize * bounds.stride as isize;
        position /= extent;
    }
    offset
}
