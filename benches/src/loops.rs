//! `!$cuf` loops on the CPU device, beside the same source under gfortran's OpenMP.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::table::{Limit, Row, Table};
use crate::tool::{Tool, installed, least, stdout_of};

const SOURCE: &str = include_str!("../loops/loops.F90");
const ROUNDS: usize = 5;
/// Each row, the loop's name in the source, and its extent.
const LOOPS: &[(&str, &str, u32)] = &[
    ("triad, 4,000,000 doubles", "triad", 4_000_000),
    ("triad, 20,000 doubles", "triad", 20_000),
    ("triad, 1,000 doubles", "triad", 1000),
    ("5-point stencil, 2000^2 singles", "smooth", 2000),
    ("5-point stencil, 250^2 singles", "smooth", 250),
    ("7-point stencil, 150^3 doubles", "diffuse", 150),
    ("sum, 8,000,000 doubles", "total", 8_000_000),
    ("sum, 50,000 doubles", "total", 50_000),
    ("sum and maximum, 150^3 doubles", "norms", 150),
    ("Chebyshev series, 200,000 singles", "chebyshev", 200_000),
];
const EMPTY_MICROSECONDS: f64 = 5.0;

pub fn tables(tool: &Tool) -> Result<Vec<Table>> {
    if !installed("`!$cuf` loops on the CPU", &["gfortran"]) {
        return Ok(Vec::new());
    }
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("loops.F90"), SOURCE)?;
    let build = |command: &mut Command, flags: &str, name: &str| {
        command.current_dir(&folder).args(flags.split(' ')).args(["loops.F90", "-o", name]);
        stdout_of(command).map(|_| folder.path().join(name))
    };
    let ours = build(&mut tool.command()?, "build --release --target-cpu native", "ours")?;
    let peer = build(&mut Command::new("gfortran"), "-O3 -march=native -fopenmp", "peer")?;

    let mut rows = Vec::new();
    for &(what, name, extent) in LOOPS {
        let [checks, expected] = [&ours, &peer].map(|program| run(program, name, extent));
        let (checks, expected) = (checks?.1, expected?.1);
        if !checks.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 1e-6 * b.abs()) {
            return Err(format!("{what}: ours gives {checks:?}, and gfortran {expected:?}").into());
        }
        let time = |program| run(program, name, extent).map(|(micros, _)| micros);
        let [ours, peer] = least(ROUNDS, [&mut || time(&ours), &mut || time(&peer)])?;
        rows.push(Row::new(what, ours, peer));
    }
    let [empty] = least(ROUNDS, [&mut || Ok(run(&ours, "nothing", 128)?.0)])?;
    let empty = vec![Row::new("a loop with no body", empty, EMPTY_MICROSECONDS)];
    Ok(vec![
        Table::new("`!$cuf` loops on the CPU", "us", "OpenMP", &[Limit::Each(1.1)], rows),
        Table::new("a launch on the CPU", "us", "limit", &[Limit::Each(1.0)], empty),
    ])
}

/// The microseconds that one run of a loop takes, and the checks of its results.
fn run(program: &Path, name: &str, extent: u32) -> Result<(f64, [f64; 3])> {
    let mut command = Command::new(program);
    // Unbound, OpenMP's threads may start on one core and spin against each other.
    command.envs([("CUF_DEVICE", "cpu"), ("OMP_PROC_BIND", "true")]);
    let text = stdout_of(command.arg(name).arg(extent.to_string()))?;
    let numbers: Vec<f64> = text.split_whitespace().flat_map(str::parse).collect();
    match numbers[..] {
        [seconds, a, b, c] => Ok((seconds * 1e6, [a, b, c])),
        _ => Err(format!("{command:?} printed `{text}`").into()),
    }
}
