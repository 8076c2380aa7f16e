//! Compiles the CUDA Fortran under `fortran/`, and writes its Rust bindings.

fn main() {
    cuf_build::Build::new().dir("fortran").compile("kernels");
}
