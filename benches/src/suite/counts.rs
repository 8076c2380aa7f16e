//! Has the simulator count the instructions and the memory sectors of the suite, and of its CUDA C.
//!
//! The simulator writes its profile when a process exits, so each side of each kernel gets a process.

use std::process::Command;
use std::{env, fs};

use cuf_sys::Device;

use super::cases::{self, Kernel, Scale};
use super::{EVERYONE, Who, check, rows, side};
use crate::Result;
use crate::table::Limit::Mean;
use crate::table::Table;
use crate::tool::{Tool, installed, simulator, stdout_of};

pub fn tables(_: &Tool) -> Result<Vec<Table>> {
    if !installed("the simulator's counts", &["nvcc"]) {
        return Ok(Vec::new());
    }
    let (mut instructions, mut sectors) = (Vec::new(), Vec::new());
    let library = simulator()?;
    for kernel in cases::chosen() {
        let [a, b, c, d] = EVERYONE.map(|who| count(kernel, who, &library));
        let counts = [a?, b?, c?, d?];
        instructions.push((kernel.title, counts.map(|[instructions, _]| instructions)));
        sectors.push((kernel.title, counts.map(|[_, sectors]| sectors)));
    }
    let executed = |title, peer, limit, ours, against| {
        let rows = rows(&instructions, ours, against);
        Table::new(title, "simulated instructions", peer, &[Mean(limit)], rows)
    };
    let sectors = rows(&sectors, Who::Unchecked, Who::Peer);
    Ok(vec![
        executed("Unchecked", "nvcc", 1.05, Who::Unchecked, Who::Peer),
        Table::new("Unchecked", "simulated sectors", "nvcc", &[Mean(1.05)], sectors),
        executed("Checked", "unchecked", 1.3, Who::Checked, Who::Unchecked),
        executed("Assumed shape", "explicit", 1.02, Who::Unchecked, Who::Explicit),
    ])
}

/// What the process does: runs one side on the simulator, and checks it against the CPU device.
pub fn run_once(who: Who) -> Result<()> {
    for kernel in cases::chosen() {
        let case = kernel.case(Scale::Simulator);
        let expected = side(&case, Who::Checked, &Device::cpu()?)?;
        check(&case, &mut [expected, side(&case, who, &Device::best()?)?])?;
    }
    Ok(())
}

/// The instructions, counted once for a warp, and the sectors.
fn count(kernel: &Kernel, who: Who, simulator: &std::path::Path) -> Result<[f64; 2]> {
    let profile = tempfile::NamedTempFile::new()?;
    let mut process = Command::new(env::current_exe()?);
    process.args(["--kernel", kernel.name, "--count", &format!("{who:?}").to_lowercase()]);
    process.envs([("CUF_SIM_LIBRARY", simulator), ("CUF_SIM_PROFILE", profile.path())]);
    process.envs([("CUF_DEVICE", "sim"), ("CUF_SIM_RACES", "0"), ("CUF_SIM_UNINITIALIZED", "0")]);
    stdout_of(&mut process)?;
    let profile = fs::read_to_string(profile.path())?;
    let total = |field| -> Result<f64> {
        let figure = |line: &str| Ok(line.split('\t').nth(field).unwrap_or("").parse::<f64>()?);
        profile.lines().map(figure).sum()
    };
    Ok([total(4)?, total(6)?])
}
