//! Compiles the Fortran.

fn main() {
    cuf_build::Build::new().dir("fortran").compile("kernels");
}
