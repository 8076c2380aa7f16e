//! Uses the Fortran modules of a diamond of crates.

cuf_sys::include_cuf!("kernels");
