//! Fourteen kernels, each in CUDA Fortran, CUDA C and OpenCL, and what is measured of them.
//!
//! The sources are in `benches/suite`. All three versions of a kernel take the same arguments.

pub mod cases;
pub mod counts;
pub mod cuda;
mod opencl;
mod ours;
pub mod sass;
pub mod times;

use cuf_sys::{Device, DeviceKind};

pub(crate) use self::ours::{checked::fortran as checked, unchecked::fortran as unchecked};
use crate::Result;
use crate::table::Row;

/// Whose code runs.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Who {
    Checked,
    Unchecked,
    /// Unchecked, with explicit-shape arguments.
    Explicit,
    /// CUDA C on a card or the simulator, and OpenCL on the CPU.
    Peer,
}

const EVERYONE: [Who; 4] = [Who::Checked, Who::Unchecked, Who::Explicit, Who::Peer];

/// One version of a kernel, with its data in place.
trait Side {
    /// Runs the kernel so many times, and waits for it.
    fn run(&mut self, times: usize) -> Result<()>;

    /// Each array that the kernel gives, or else each of its totals.
    fn results(&mut self) -> Result<Vec<Vec<f64>>>;
}

/// One version of a kernel, ready to run on a device.
fn side<'a>(case: &'a cases::Case, who: Who, device: &Device) -> Result<(Who, Box<dyn Side + 'a>)> {
    Ok(match (who, device.kind()) {
        (Who::Peer, DeviceKind::Cpu) => (who, Box::new(opencl::OpenCl::new(case)?)),
        (Who::Peer, _) => (who, Box::new(cuda::Cuda::new(case, device)?)),
        _ => (who, Box::new(ours::Ours::new(case, who, device)?)),
    })
}

/// A table of one side's figures beside another's.
fn rows(figures: &[(&str, [f64; 4])], ours: Who, peer: Who) -> Vec<Row> {
    let row = |(what, of): &(&str, [f64; 4])| Row::new(*what, of[ours as usize], of[peer as usize]);
    figures.iter().map(row).collect()
}

/// Runs each side once, and fails unless all give what the first does.
fn check(case: &cases::Case, sides: &mut [(Who, Box<dyn Side + '_>)]) -> Result<()> {
    let mut first = None;
    for (who, side) in sides {
        side.run(1)?;
        let results = side.results()?;
        let expected = first.get_or_insert_with(|| results.clone());
        if results.len() != expected.len()
            || !results.iter().zip(expected).all(|(a, b)| agree(a, b, case.tolerance()))
        {
            return Err(format!("{}: the result of {who:?} differs", case.kernel.title).into());
        }
    }
    Ok(())
}

/// Results that are all zero agree with nothing: no kernel ran.
fn agree(given: &[f64], expected: &[f64], tolerance: f64) -> bool {
    let typical = expected.iter().map(|value| value.abs()).sum::<f64>() / expected.len() as f64;
    let close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * (b.abs() + typical);
    typical > 0.0 && given.len() == expected.len() && given.iter().zip(expected).all(close)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_results_do_not_agree() {
        assert!(agree(&[1.0, 2.0], &[1.0, 2.0 + 1e-9], 1e-6));
        assert!(!agree(&[1.0, 2.0], &[1.0, 2.1], 1e-6));
        assert!(!agree(&[1.0, f64::NAN], &[1.0, 2.0], 1e-6));
        assert!(!agree(&[0.0], &[0.0], 1e-6));
    }

    /// On the simulator or a card the peer is CUDA C.
    #[test]
    fn every_version_of_every_kernel_agrees() {
        let device = cuf_sys::Device::best().unwrap();
        let tool = if device.as_cudarc().is_some() { "nvcc" } else { "clinfo" };
        if cuf_test_support::have(tool) {
            for kernel in cases::chosen() {
                times::sides(&kernel.case(cases::Scale::Test), &device).unwrap();
            }
        }
    }

    #[test]
    fn ptxas_accepts_the_ptx() {
        cuf_test_support::assemble_library(env!("OUT_DIR"), "unchecked");
    }
}
