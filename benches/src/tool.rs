//! Runs and times other programs: our own tool, built on first need, and the peers.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use crate::Result;

/// The `cargo-cuf` that is measured.
pub struct Tool(OnceCell<PathBuf>);

impl Tool {
    /// The one at this path, or else a release build of the checkout's.
    pub fn new(path: Option<PathBuf>) -> Self {
        Tool(path.map(OnceCell::from).unwrap_or_default())
    }

    pub fn path(&self) -> Result<&Path> {
        if let Some(path) = self.0.get() {
            return Ok(path);
        }
        let path = built("cargo-cuf", "cargo-cuf")?;
        Ok(self.0.get_or_init(|| path))
    }

    pub fn command(&self) -> Result<Command> {
        Ok(Command::new(self.path()?))
    }
}

/// A file that a release build of one of the checkout's packages makes.
fn built(package: &str, file: &str) -> Result<PathBuf> {
    let mut build = Command::new(env!("CARGO"));
    build.current_dir(env!("CARGO_MANIFEST_DIR"));
    stdout_of(build.args(["build", "--release", "-p", package]))?;
    Ok(std::env::current_exe()?.with_file_name("../release").join(file).canonicalize()?)
}

/// The simulator's library: the one that `CUF_SIM_LIBRARY` names, or else the checkout's.
pub fn simulator() -> Result<PathBuf> {
    let named = std::env::var_os("CUF_SIM_LIBRARY");
    named.map_or_else(|| built("cuf-sim", "libcuf_sim.so"), |path| Ok(path.into()))
}

/// Whether all of these are installed. If not, it says that `what` is skipped.
pub fn installed(what: &str, programs: &[&str]) -> bool {
    let missing =
        programs.iter().find(|name| Command::new(name).arg("--version").output().is_err());
    missing.inspect(|name| println!("skipped {what}: `{name}` is not installed\n")).is_none()
}

pub fn stdout_of(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if output.status.success() {
        Ok(String::from_utf8(output.stdout)?)
    } else {
        Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into())
    }
}

/// The wall time of some work, in seconds.
pub fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed().as_secs_f64())
}

/// The least figure that each side gives in `runs` rounds. The sides take turns, so that a busy moment hits all alike.
pub fn least<const N: usize>(
    runs: usize,
    mut sides: [&mut dyn FnMut() -> Result<f64>; N],
) -> Result<[f64; N]> {
    let mut best = [f64::INFINITY; N];
    for _ in 0..runs {
        for (best, side) in best.iter_mut().zip(&mut sides) {
            *best = best.min(side()?);
        }
    }
    Ok(best)
}
