//! The wall time of `cargo cuf run hello.cuf`, after the first use, beside the time that it may take.

use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use crate::{Result, Row};

const SOURCE: &str = include_str!("../fortran/hello.cuf");
const RUNS: usize = 9;

pub fn row() -> Result<Row> {
    let mut build = Command::new(env!("CARGO"));
    build.current_dir(env!("CARGO_MANIFEST_DIR")).args(["build", "--release", "-p", "cargo-cuf"]);
    if !build.status()?.success() {
        return Err("cannot build cargo-cuf".into());
    }
    let tools = env::current_exe()?.with_file_name("");
    // Cargo looks in its own `bin` first, and so would find an installed copy, unless `PATH` places it.
    let home = env::var_os("CARGO_HOME").map(|home| Path::new(&home).join("bin"));
    let others: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let path = env::join_paths([tools].into_iter().chain(others).chain(home))?;
    let folder = Path::new(env!("OUT_DIR"));
    let mut times = Vec::new();
    for run in 0..=RUNS {
        // Each program differs, so that none comes from the cache.
        let word = format!("hello {}.{run}", std::process::id());
        fs::write(folder.join("hello.cuf"), SOURCE.replace("'hello'", &format!("'{word}'")))?;
        let mut cargo = Command::new("cargo");
        cargo.args(["cuf", "run", "hello.cuf"]).current_dir(folder).env("PATH", &path);
        let started = Instant::now();
        let output = cargo.output()?;
        times.push(started.elapsed().as_secs_f64());
        if output.stdout != format!("{word}\n").as_bytes() {
            return Err(
                format!("hello.cuf failed: {}", String::from_utf8_lossy(&output.stderr)).into()
            );
        }
    }
    let times = &mut times[1..];
    times.sort_by(f64::total_cmp);
    Ok(Row {
        what: "cargo cuf run hello.cuf",
        unit: "seconds, of a budget",
        ours: times[RUNS / 2],
        twin: 0.5,
        limit: 1.0,
    })
}
