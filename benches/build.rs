//! Compiles the GPU's kernels without checks, as nvcc's twins have none, and the CPU's with them.

fn main() {
    // The benchmark includes its PTX, so it needs more than the bindings even to be checked.
    // SAFETY: no other thread has started.
    unsafe { std::env::remove_var("DOCS_RS") };
    let mut gpu = cuf_build::Build::new();
    // SAFETY: the benchmark launches these only on arrays of the sizes that it passes.
    unsafe { gpu.unchecked() }.file("fortran/gpu.cuf").compile("gpu");
    cuf_build::Build::new().file("fortran/cpu.cuf").compile("cpu");
}
