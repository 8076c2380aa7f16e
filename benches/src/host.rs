//! Whole programs of host code, beside the faster of gfortran and flang, each for this processor.

use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::table::{Limit, Row, Table};
use crate::tool::{Tool, installed, least, seconds, stdout_of};

const PROGRAMS: [&str; 8] =
    ["waves", "multigrid", "statistics", "molecules", "fields", "words", "tables", "restarts"];
const PEERS: [&str; 2] = ["gfortran", "flang-22"];
const RUNS: usize = 3;
/// How far results may differ, relative to their size: the peers fuse, and order sums their own way.
const TOLERANCE: f64 = 1e-9;
/// A peer whose first run takes this many times the other's is not run again.
const OUTCLASSED: f64 = 2.0;

pub fn tables(tool: &Tool) -> Result<Vec<Table>> {
    if !installed("host code", &PEERS) {
        return Ok(Vec::new());
    }
    let rows = PROGRAMS.iter().map(|name| measure(tool, name)).collect::<Result<_>>()?;
    Ok(vec![Table::new("Host code", "s", "best peer", &[Limit::Mean(1.05)], rows)])
}

fn measure(tool: &Tool, name: &str) -> Result<Row> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("host/{name}.f90"));
    let folder = tempfile::tempdir()?;
    let build = |compiler: &mut Command, executable: &str| {
        stdout_of(compiler.arg(&source).args(["-o", executable]).current_dir(&folder))
    };
    let run = |executable: &str| {
        stdout_of(Command::new(folder.path().join(executable)).current_dir(&folder))
    };

    build(tool.command()?.args(["build", "--release", "--target-cpu", "native"]), "ours")?;
    let ours = run("ours")?;
    let mut first = Vec::new();
    for peer in PEERS {
        build(Command::new(peer).args(["-O3", "-march=native"]), peer)?;
        first.push(seconds(|| match run(peer)? {
            theirs if agree(&ours, &theirs) => Ok(()),
            theirs => Err(format!("{name} gives {ours:?}, but {theirs:?} with {peer}").into()),
        })?);
    }
    let time = |peer: usize| match first[peer] > OUTCLASSED * first[1 - peer] {
        true => Ok(first[peer]),
        false => seconds(|| run(PEERS[peer])),
    };
    let [ours, peers @ ..] =
        least(RUNS, [&mut || seconds(|| run("ours")), &mut || time(0), &mut || time(1)])?;
    let best = usize::from(peers[1] < peers[0]);
    Ok(Row::new(format!("{name} ({})", PEERS[best]), ours, peers[best]))
}

/// Whether two outputs are the same numbers, and there are some.
fn agree(ours: &str, theirs: &str) -> bool {
    let numbers = |text: &str| {
        text.split_whitespace().map(|it| it.parse().ok()).collect::<Option<Vec<f64>>>()
    };
    numbers(ours).zip(numbers(theirs)).is_some_and(|(ours, theirs)| {
        let close = |(a, b): (&f64, &f64)| (a - b).abs() <= TOLERANCE * b.abs();
        !ours.is_empty() && ours.len() == theirs.len() && ours.iter().zip(&theirs).all(close)
    })
}

#[test]
fn only_the_same_numbers_agree() {
    assert!(agree(" 1.0000000000001E+003 7\n", "1000. 7"));
    for (ours, theirs) in [("1000.001", "1000"), ("NaN", "NaN"), ("1", "1 2"), ("", ""), ("x", "x")]
    {
        assert!(!agree(ours, theirs), "{ours} and {theirs}");
    }
}
