//! Compiles the Fortran.

fn main() {
    cuf_build::Build::new().dir("fortran").define("STEP", "10").r8(true).compile("kernels");
}
