//! Measures thread-instructions a second with every check on, and fails below 50 million.
//!
//! A run with the profile on gives the instruction counts, and a run without it gives the times.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/sim/support.rs"]
mod support;

use std::process::Command;
use std::time::Instant;

use support::*;

const FLOOR: f64 = 50e6;
const RUNS: usize = 3;

fn main() {
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("CUF_SIM_LEAKS", "0") };
    let Some(ptx) = compiled("known") else { return };
    let module = load(&ptx);
    let floats = |count: usize| upload(&Vec::from_iter((0..count).map(|i| 1.0 + (i % 61) as f32)));
    let square = |name, blocks, threads| Launch {
        grid: [blocks, blocks, 1],
        block: [threads, threads, 1],
        ..module.kernel(name, 1, 1)
    };
    let million = 1 << 20;
    let linear = |name| Launch { shared: 1024, ..module.kernel(name, 4096, 256) };
    let cases = [
        (
            "saxpy",
            linear("saxpy"),
            vec![million as u64, 2f32.to_bits().into(), floats(million), floats(million)],
        ),
        (
            "matmul",
            square("matmul", 16, 16),
            vec![256, floats(65536), floats(65536), allocate(4 * 65536)],
        ),
        (
            "transpose_padded",
            square("transpose_padded", 32, 32),
            vec![1024, floats(million), allocate(4 * million)],
        ),
        ("sum_tree", linear("sum_tree"), vec![floats(million), upload(&[0])]),
        ("sum_shuffle", linear("sum_shuffle"), vec![floats(million), upload(&[0])]),
        (
            "math_single",
            module.kernel("math_single", 256, 256),
            vec![floats(65536), allocate(32 * 65536)],
        ),
    ];
    if std::env::var_os("CUF_SIM_PROFILE").is_some() {
        return cases.iter().for_each(|(_, launch, arguments)| launch.run(arguments));
    }

    let path = scratch("speed.tsv");
    std::fs::write(&path, "").unwrap();
    let mut counting = Command::new(std::env::current_exe().unwrap());
    assert!(counting.env("CUF_SIM_PROFILE", &path).output().unwrap().status.success());
    let profile = std::fs::read_to_string(path).unwrap();
    let mut slowest = f64::INFINITY;
    for (name, launch, arguments) in cases {
        let records = profile.lines().map(|line| Vec::from_iter(line.split('\t')));
        let count: f64 =
            records.filter(|r| r[0] == name).map(|r| r[5].parse::<f64>().unwrap()).sum();
        let times = (0..RUNS).map(|_| {
            let start = Instant::now();
            launch.run(&arguments);
            start.elapsed().as_secs_f64()
        });
        let rate = count / times.fold(f64::INFINITY, f64::min);
        println!("{name:18}{:6.0} million thread-instructions a second", rate / 1e6);
        slowest = slowest.min(rate);
    }
    assert!(slowest >= FLOOR, "the slowest kernel is under {FLOOR} a second");
}
