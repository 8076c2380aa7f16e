//! Finds pi as an integral, adding up the terms with warp shuffles.

use std::error::Error;
use std::f64::consts::PI;

use cuf_sys::Device;
use kernels::quadrature::{add_up, sample};

mod kernels {
    cuf_sys::include_cuf!("kernels");
}

fn main() -> Result<(), Box<dyn Error>> {
    run(10_000_000)
}

fn run(n: usize) -> Result<(), Box<dyn Error>> {
    let stream = Device::best()?.stream()?;
    let mut terms = stream.zeros(n)?;
    let mut total = stream.scalar(0.0)?;
    sample(stream.cover(n, 256), &mut terms)?;
    add_up(stream.launch(64, 256), &terms, &mut total)?;
    let total = total.to_scalar()?;
    println!("{n} terms add up to {total:.14} on {}", stream.device());

    // The midpoint rule's own error for this integrand.
    let expected = PI + 1.0 / (12.0 * (n as f64).powi(2));
    if (total - expected).abs() < 1e-13 {
        Ok(())
    } else {
        Err(format!("the sum should be {expected}").into())
    }
}

#[test]
fn a_length_that_leaves_some_threads_idle() -> Result<(), Box<dyn Error>> {
    cuf_test_support::assemble_library(env!("OUT_DIR"), "kernels");
    run(20_011)
}
