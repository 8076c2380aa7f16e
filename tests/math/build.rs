//! Compiles the kernels that call each math intrinsic.

fn main() {
    cuf_build::Build::new().dir("fortran").compile("kernels");
}
