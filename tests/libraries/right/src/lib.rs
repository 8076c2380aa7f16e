//! The other side of a diamond of crates with Fortran.

cuf_sys::include_cuf!("kernels");
