//! The stores of a `forall`, held back until every value is known.

use std::ffi::c_void;
use std::ptr;

#[derive(Clone, Copy)]
#[repr(align(16))]
struct Chunk(#[expect(dead_code, reason = "used through pointers")] [u8; 16]);

/// `CufStores`.
#[derive(Default)]
struct Stores {
    /// Where each store goes, and its size.
    places: Vec<(*mut c_void, usize)>,
    /// The values, each from the start of a chunk.
    values: Vec<Chunk>,
}

#[unsafe(no_mangle)]
extern "C" fn cuf_stores_begin() -> Box<Stores> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn cuf_stores_add(stores: &mut Stores, to: *mut c_void, bytes: i64) -> *mut c_void {
    let (start, bytes) = (stores.values.len(), bytes.max(0) as usize);
    stores.places.push((to, bytes));
    stores.values.resize(start + bytes.div_ceil(size_of::<Chunk>()), Chunk([0; 16]));
    stores.values.as_mut_ptr().wrapping_add(start).cast()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_stores_end(stores: Box<Stores>) {
    let mut value = stores.values.as_ptr();
    for &(to, bytes) in &stores.places {
        // SAFETY: `cuf_stores_add` made room for the value, and was told that `to` takes as much.
        unsafe { ptr::copy_nonoverlapping(value.cast::<u8>(), to.cast(), bytes) };
        value = value.wrapping_add(bytes.div_ceil(size_of::<Chunk>()));
    }
}
