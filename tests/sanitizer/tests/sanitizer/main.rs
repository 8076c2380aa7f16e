//! The runtime and compiled Fortran on the simulator, whatever `CUF_DEVICE` says.
//!
//! The driver and its settings belong to a process, so each test runs in a child of its own.

mod cards;
mod costs;
mod failures;
mod leaks;
mod pool;
mod reports;
mod support;

use std::path::Path;

#[test]
fn ptxas_accepts_the_ptx() {
    cuf_test_support::assemble_library(env!("OUT_DIR"), "checked");
    cuf_test_support::assemble_library(env!("OUT_DIR"), "unchecked");
}

#[test]
fn ptxas_accepts_the_runtimes_own_ptx() {
    let runtime = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../cuf-sys");
    if cuf_test_support::have("ptxas") {
        cuf_test_support::assemble(&runtime.join("src/gpu/copy.ptx"));
        cuf_test_support::assemble(&runtime.join("tests/runtime/kernels.ptx"));
    }
}
