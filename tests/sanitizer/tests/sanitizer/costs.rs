//! What the simulator counts: a launch's driver calls, and a kernel's memory traffic.

use std::fs;
use std::path::Path;

use cuf_sanitizer_tests::transposes::{naive, padded, tiled};
use cuf_sanitizer_tests::workload::{announce, combine, on_stack};
use cuf_sys::{Array, Launch, Result};

use crate::support::*;

#[test]
fn a_launch_is_one_driver_call() {
    silently(&[], || {
        let stream = stream()?;
        let (x, mut y) = (stream.upload(&one_to(4))?, stream.zeros(4)?);
        let launch = stream.launch(1, 4);
        let mut five_launches = || {
            combine(launch, &x, &mut y)?;
            combine(launch, &x.view().reverse(0)?, &mut y)?;
            combine(launch.shared_bytes(100_000), &x, &mut y)?;
            on_stack(launch, 3, &mut y)?;
            announce(launch, 1)
        };
        five_launches()?;
        let before = driver_calls();
        five_launches()?;
        assert_eq!(driver_calls() - before, 5);
        Ok(())
    });
}

#[test]
fn transposes_show_the_textbook_difference() {
    const N: usize = 64;
    const WARPS: u64 = (N * N / 32) as u64;
    type Kernel = fn(Launch<'_>, &Array<f32, 2>, &mut Array<f32, 2>) -> Result<()>;
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.tsv", std::process::id()));
    let stderr = on_sim(&[("CUF_SIM_PROFILE", file.to_str().unwrap())], || {
        let stream = stream()?;
        let a = stream.upload_nd(&Vec::from_iter((0..N * N).map(|i| i as f32)), [N, N])?;
        let expected = Vec::from_iter((0..N * N).map(|i| (i % N * N + i / N) as f32));
        for kernel in [naive, tiled, padded] as [Kernel; 3] {
            let mut b = stream.zeros_nd([N, N])?;
            kernel(stream.cover((N, N), (32, 32)), &a, &mut b)?;
            assert_eq!(b.to_vec()?, expected);
        }
        Ok(())
    });
    let Some(stderr) = stderr else { return };
    assert_eq!(stderr, "");
    let profile = fs::read_to_string(&file).unwrap();
    fs::remove_file(file).unwrap();
    let records: Vec<Vec<_>> = profile.lines().map(|line| line.split('\t').collect()).collect();
    // Sectors, ideal sectors, shared accesses and bank conflicts, for each warp.
    let counts = |kernel: &str, only_marked: bool| {
        let records = records.iter().filter(|fields| {
            let place = format!("{}:{}", fields[1], fields[2]);
            fields[0].split('$').nth(1) == Some(kernel)
                && (!only_marked || marked("checked/transposes", kernel).contains(&place))
        });
        let total = |n: usize| records.clone().map(|r| r[n].parse::<u64>().unwrap()).sum::<u64>();
        [6, 7, 8, 9].map(|field| total(field) as f64 / WARPS as f64)
    };
    // A warp's 32 reals fill 4 sectors if they are side by side, and touch 32 if they are in a row.
    assert_eq!(counts("naive", false), [36.0, 8.0, 0.0, 0.0]);
    assert_eq!(counts("naive", true), [36.0, 8.0, 0.0, 0.0]);
    // A row of a tile that is 32 high lies in one bank, and takes 32 passes.
    assert_eq!(counts("tiled", false), [8.0, 8.0, 2.0, 31.0]);
    assert_eq!(counts("tiled", true), [4.0, 4.0, 1.0, 31.0]);
    assert_eq!(counts("padded", false), [8.0, 8.0, 2.0, 0.0]);
}
