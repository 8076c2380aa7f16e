//! Compiles the GPU's kernels without checks, as nvcc's twins have none, and the CPU's with them.

fn main() {
    // SAFETY: the benchmark launches these only on arrays of the sizes that it passes.
    unsafe { cuf_build::Build::new().file("fortran/gpu.cuf").unchecked() }.compile("gpu");
    cuf_build::Build::new().file("fortran/cpu.cuf").compile("cpu");
}
