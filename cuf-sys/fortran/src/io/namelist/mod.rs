//! Namelist groups: their objects, with components in a tree.

mod input;
mod output;

use cuf_abi::{CufBounds, CufTypeCode};

pub(super) use input::read;
pub(super) use output::write;

use crate::{Descriptor, Element};

/// An object of a group, or a component of one.
pub(super) struct Object {
    /// In lower case.
    name: String,
    /// From its parent's first element, if it has a parent.
    offset: isize,
    base: *mut u8,
    code: CufTypeCode,
    bytes: usize,
    bounds: Vec<CufBounds>,
    components: Vec<Object>,
}

/// Adds an object to a group, or as `name%component` to the one that it is a component of.
pub(super) fn add(mut objects: &mut Vec<Object>, path: &str, descriptor: Descriptor<'_>) {
    let base = descriptor.header().base.cast::<u8>();
    let mut names = path.split('%');
    let name = names.next_back().unwrap_or(path).to_ascii_lowercase();
    let mut offset = 0;
    for _ in names {
        let Some(parent) = objects.last_mut() else { return };
        offset = base.addr().wrapping_sub(parent.base.addr()) as isize;
        objects = &mut parent.components;
    }
    let (code, bytes, bounds) =
        (descriptor.code(), descriptor.element_bytes(), descriptor.bounds().to_vec());
    objects.push(Object { name, offset, base, code, bytes, bounds, components: Vec::new() });
}

impl Object {
    /// Its first element, in that element of its parent if it has one.
    fn first(&self, parent: Option<*mut u8>) -> *mut u8 {
        parent.map_or(self.base, |parent| parent.wrapping_offset(self.offset))
    }

    /// # Safety
    /// `address` is that of one of the object's elements.
    unsafe fn element(&self, address: *mut u8) -> Element {
        // SAFETY: compiled code described the object, which lasts as long as the statement.
        unsafe { Element::new(address.cast(), self.code, self.bytes as i64) }
    }

    fn all(&self, parent: Option<*mut u8>) -> impl Iterator<Item = *mut u8> + use<> {
        self.addresses(self.first(parent), self.bounds.clone(), 0)
    }

    /// The address of each element of a section, in order. Something unallocated has none.
    fn addresses(
        &self,
        first: *mut u8,
        bounds: Vec<CufBounds>,
        skipped: usize,
    ) -> impl Iterator<Item = *mut u8> + use<> {
        let count = if self.base.is_null() { 0 } else { crate::descriptor::count(&bounds) };
        (skipped..count).map(move |position| {
            first.wrapping_offset(crate::descriptor::offset(&bounds, position))
        })
    }
}
