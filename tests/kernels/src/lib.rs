//! The bindings of the test kernels.

cuf_sys::include_cuf!("kernels");

/// The kernels of `rounding.cuf`, with fusing off.
pub mod unfused {
    cuf_sys::include_cuf!("unfused");
}
