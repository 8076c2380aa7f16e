//! The wall time of `cargo cuf run hello.cuf`, after the first use, beside the time that it may take.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::Result;
use crate::table::{Limit, Row, Table};
use crate::tool::{Tool, seconds, stdout_of};

const SOURCE: &str = include_str!("../fortran/hello.cuf");
const RUNS: usize = 9;

pub fn tables(tool: &Tool) -> Result<Vec<Table>> {
    let tools = tool.path()?.with_file_name("");
    // Cargo looks in its own `bin` first, and so would find an installed copy, unless `PATH` places it.
    let home = env::var_os("CARGO_HOME").map(|home| Path::new(&home).join("bin"));
    let others: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let path = env::join_paths([tools].into_iter().chain(others).chain(home))?;
    let folder = tempfile::tempdir()?;
    let mut times = Vec::new();
    for run in 0..=RUNS {
        // Each program differs, so that none comes from the cache.
        let word = format!("hello {}.{run}", std::process::id());
        fs::write(
            folder.path().join("hello.cuf"),
            SOURCE.replace("'hello'", &format!("'{word}'")),
        )?;
        let mut cargo = Command::new("cargo");
        cargo.args(["cuf", "run", "hello.cuf"]).current_dir(&folder).env("PATH", &path);
        times.push(seconds(|| match stdout_of(&mut cargo)? {
            printed if printed.trim_end() == word => Ok(()),
            printed => Err(format!("hello.cuf printed {printed:?}").into()),
        })?);
    }
    let times = &mut times[1..];
    times.sort_by(f64::total_cmp);
    let rows = vec![Row::new("cargo cuf run hello.cuf", times[RUNS / 2], 0.5)];
    Ok(vec![Table::new("Start-up", "s", "budget", &[Limit::Each(1.0)], rows)])
}
