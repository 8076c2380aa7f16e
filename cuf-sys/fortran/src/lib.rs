//! What any Fortran program needs at run time: the functions of `cuf_host.h`, and the intrinsics
//! that are not compiled in line. Nothing here knows of devices.
//!
//! This crate has no stable API. Its version must match that of cuf-build and cuf-sys exactly.

mod descriptor;
mod element;
mod fault;
mod intrinsics;
pub mod io;
mod matmul;
mod program;
mod stores;
mod text;

use std::ffi::{CStr, c_char};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use descriptor::Descriptor;
pub use element::{Element, Type};
pub use fault::{HostFault, catch, expand, faulted, raise};
pub use program::{arguments, at_end, exit};
pub use text::trimmed;

/// Ignores poison: a panic cannot leave an `extern "C"` function, so nobody would see it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A C string as text. Null is empty.
///
/// # Safety
/// `text` is null or ends in NUL.
pub unsafe fn c_text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Fortran text as a slice. A length that is not positive gives an empty one, whatever the address.
///
/// # Safety
/// `length` bytes at `text` are readable, and unchanged while the slice is used.
pub unsafe fn bytes<'a>(text: *const c_char, length: i64) -> &'a [u8] {
    if length > 0 {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(text.cast(), length as usize) }
    } else {
        &[]
    }
}
