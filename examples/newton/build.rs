//! Compiles the Fortran, and links the system's LAPACK.

fn main() {
    cuf_build::Build::new().dir("fortran").compile("solver");
    println!("cargo:rustc-link-lib=lapack");
}
