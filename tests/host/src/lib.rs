//! The bindings that the tests call.

cuf_sys::include_cuf!("host");

/// One of the same files, with default reals of 8 bytes.
pub mod wide {
    cuf_sys::include_cuf!("wide");
}
