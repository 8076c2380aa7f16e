//! Launches each kernel on `Device::best()`, and compares with what plain Rust computes.

mod arrays;
mod atomics;
mod barriers;
mod calls;
mod control;
mod data;
mod directed;
mod expressions;
#[cfg(not(feature = "unchecked"))]
mod faults;
mod groups;
mod heap;
mod lanes;
mod numbers;
mod pointers;
mod proofs;
mod warps;

use cuf_sys::{Device, Result, Stream};

fn stream() -> Stream {
    Device::best().and_then(|device| device.stream()).expect("there is a device")
}

/// `f(1)` to `f(n)`, as threads are numbered.
fn each<T>(n: usize, f: impl FnMut(i32) -> T) -> Vec<T> {
    (1..=n as i32).map(f).collect()
}

/// Small numbers of both signs, in no order.
fn scattered(n: usize) -> Vec<i32> {
    each(n, |i| (i * 37 + i * i * 11) % 19 - 9)
}

#[test]
fn ptxas_accepts_the_ptx() {
    cuf_test_support::assemble_library(env!("OUT_DIR"), "kernels");
    cuf_test_support::assemble_library(env!("OUT_DIR"), "unfused");
}

/// Output goes to the process's own stdout, so this runs itself as a child.
#[test]
fn print_is_as_on_the_host() -> Result<()> {
    if std::env::var_os("PRINT_CHILD").is_some() {
        let s = stream();
        cuf_kernel_tests::printing::report(s.launch(1, 8), &s.upload(&[0.25, -1e100])?)?;
        return s.synchronize();
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = cuf_test_support::run(
        child.args(["print_is_as_on_the_host", "--nocapture"]).env("PRINT_CHILD", "1"),
    );
    // What gfortran prints for the same statements.
    let expected = concat!(
        " thread number           3   1.50000000                (1.00000000,-2.00000000)\n",
        "  0.25000000000000000       -1.0000000000000000E+100      7 T F x           1 x           2\n",
        "a rather long textcut 003  1.00 -2.00\n T FFFF\n",
        "1:  2.50E-001\n2: -1.00E+100\n",
    );
    assert!(output.contains(expected), "{output}");
    Ok(())
}
