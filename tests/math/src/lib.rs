//! Kernels that apply each math intrinsic to an array, for the accuracy test.

cuf_sys::include_cuf!("kernels");
