//! The bindings of the test kernels.

cuf_sys::include_cuf!("checked");

/// Kernels without checks, which only the simulator may run.
pub mod unchecked {
    cuf_sys::include_cuf!("unchecked");
}
