//! Times the suite on a card, beside CUDA C, and on the CPU, beside OpenCL.

use cuf_sys::{Device, DeviceKind};

use super::cases::{self, Case, Scale};
use super::{EVERYONE, Side, Who, check, opencl, rows, side};
use crate::Result;
use crate::table::Limit::{Each, Mean};
use crate::table::Table;
use crate::tool::{Tool, installed, least, seconds};

pub fn on_card(_: &Tool) -> Result<Vec<Table>> {
    let device = Device::best()?;
    if device.kind() != DeviceKind::Gpu {
        println!("not measured: the suite's times on a card, since there is none\n");
        return Ok(Vec::new());
    }
    if !installed("the suite's times on a card", &["nvcc"]) {
        return Ok(Vec::new());
    }
    let times = measure(&device, Scale::Card, 7, 10)?;
    let table = |title, peer, limits: &[_], ours, against| {
        let title = format!("{title} on {}", device.name());
        Table::new(title, "ms", peer, limits, rows(&times, ours, against))
    };
    Ok(vec![
        table("Unchecked", "nvcc", &[Mean(1.0), Each(1.1)], Who::Unchecked, Who::Peer),
        table("Checked", "unchecked", &[Mean(1.1)], Who::Checked, Who::Unchecked),
        table("Assumed shape", "explicit", &[Mean(1.02)], Who::Unchecked, Who::Explicit),
    ])
}

pub fn on_cpu(_: &Tool) -> Result<Vec<Table>> {
    if opencl::device().is_none() {
        println!("skipped the suite's times on the CPU: PoCL is not installed\n");
        return Ok(Vec::new());
    }
    // A kernel that waits on memory seldom has it to itself: the least of 15 runs varies by a tenth.
    let times = measure(&Device::cpu()?, Scale::Cpu, 100, 1)?;
    let table = |title, peer, limits: &[_], ours, against| {
        Table::new(format!("{title} on the CPU"), "ms", peer, limits, rows(&times, ours, against))
    };
    Ok(vec![
        table("Unchecked", "PoCL", &[Mean(1.0 / 1.5), Each(1.1)], Who::Unchecked, Who::Peer),
        table("Checked", "unchecked", &[Mean(1.25)], Who::Checked, Who::Unchecked),
        table("Assumed shape", "explicit", &[Mean(1.02)], Who::Unchecked, Who::Explicit),
    ])
}

/// Every version of a kernel, once they are known to agree.
pub(super) fn sides<'a>(case: &'a Case, device: &Device) -> Result<[Box<dyn Side + 'a>; 4]> {
    let [a, b, c, d] = EVERYONE.map(|who| side(case, who, device));
    let mut sides = [a?, b?, c?, d?];
    check(case, &mut sides)?;
    Ok(sides.map(|(_, side)| side))
}

/// Each side's least time for one launch, in milliseconds, over `rounds` rounds of `launches` launches.
fn measure(
    device: &Device,
    scale: Scale,
    rounds: usize,
    launches: usize,
) -> Result<Vec<(&'static str, [f64; 4])>> {
    let of_kernel = |kernel: &'static cases::Kernel| {
        let case = kernel.case(scale);
        let mut timers = sides(&case, device)?
            .map(|mut side| move || Ok(seconds(|| side.run(launches))? * 1e3 / launches as f64));
        let [a, b, c, d] = &mut timers;
        Ok((kernel.title, least(rounds, [a, b, c, d])?))
    };
    cases::chosen().map(of_kernel).collect()
}
