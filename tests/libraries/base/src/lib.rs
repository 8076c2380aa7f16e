//! The Fortran library at the bottom of a diamond of crates.

cuf_sys::include_cuf!("kernels");
