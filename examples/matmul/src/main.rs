//! Multiplies two matrices in tiles of shared memory, and checks every element.

use std::error::Error;

use cuf_sys::Device;
use kernels::matrices::{TILE, multiply};

mod kernels {
    cuf_sys::include_cuf!("kernels");
}

fn main() -> Result<(), Box<dyn Error>> {
    run(500, 300, 400)
}

/// Multiplies an `m` by `k` matrix with a `k` by `n` one. Both are column-major, as in Fortran.
fn run(m: usize, k: usize, n: usize) -> Result<(), Box<dyn Error>> {
    let a: Vec<f32> = (0..m * k).map(|i| (i as f32).sin()).collect();
    let b: Vec<f32> = (0..k * n).map(|i| (i as f32).cos()).collect();

    let stream = Device::best()?.stream()?;
    let (left, right) = (stream.upload_nd(&a, [m, k])?, stream.upload_nd(&b, [k, n])?);
    let mut product = stream.zeros_nd([m, n])?;
    let start = stream.record()?;
    multiply(stream.cover((m, n), (TILE, TILE)), &left, &right, &mut product)?;
    let end = stream.record()?;
    end.synchronize()?;
    println!(
        "{m} x {k} times {k} x {n} took {:.1?} on {}",
        end.elapsed_since(&start)?,
        stream.device()
    );

    let error = |(at, &found): (usize, &f32)| {
        let exact: f64 =
            (0..k).map(|l| f64::from(a[at % m + m * l]) * f64::from(b[l + k * (at / m)])).sum();
        (f64::from(found) - exact).abs()
    };
    let worst =
        product.to_vec()?.iter().enumerate().map(error).max_by(f64::total_cmp).unwrap_or(f64::NAN);
    println!("largest difference from double precision: {worst:.1e}");
    if worst < 1e-4 { Ok(()) } else { Err("the product is wrong".into()) }
}

#[test]
fn sizes_that_are_not_whole_tiles() -> Result<(), Box<dyn Error>> {
    cuf_test_support::assemble_library(env!("OUT_DIR"), "kernels");
    run(50, 37, 21)
}
