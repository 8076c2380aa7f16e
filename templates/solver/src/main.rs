//! Drives the conjugate-gradient solver in `fortran/`, whose state stays on the device.

use cuf_sys::{Device, Result, Stream};
use kernels::poisson::Solver;

mod kernels {
    cuf_sys::include_cuf!("kernels");
}

fn main() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let n = 200;
    let solver = solve(&stream, n)?;
    let (device, steps) = (stream.device(), solver.steps());
    println!("{n} x {n} points on {device}: {steps} steps");
    println!("largest error: {:.1e}", error(&solver, n)?);
    Ok(())
}

/// Dropping the solver frees its arrays.
fn solve(stream: &Stream, n: usize) -> Result<Solver> {
    let f = sample(n, |x, y| 2.0 * (arch(x) + arch(y)));
    let mut solver = Solver::new(stream)?;
    solver.start(stream, &stream.upload_nd(&f, [n, n])?)?;
    for _ in 0..n * n {
        if solver.residual(stream)? < 1e-10 {
            break;
        }
        solver.step(stream)?;
    }
    Ok(solver)
}

/// The largest difference from the exact solution.
fn error(solver: &Solver, n: usize) -> Result<f64> {
    let exact = sample(n, |x, y| arch(x) * arch(y));
    let found = solver.u()?.to_vec()?;
    let errors = found.iter().zip(exact).map(|(a, b)| (a - b).abs());
    Ok(errors.max_by(f64::total_cmp).unwrap_or(0.0))
}

fn arch(x: f64) -> f64 {
    x * (1.0 - x)
}

/// A function at the grid's inner points, in column-major order.
fn sample(n: usize, f: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let at = |i: usize| (i + 1) as f64 / (n + 1) as f64;
    (0..n * n).map(|k| f(at(k % n), at(k / n))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_exact_solution() -> Result<()> {
        let solver = solve(&Device::best()?.stream()?, 12)?;
        assert!(error(&solver, 12)? < 1e-10);
        assert!(solver.steps() < 30, "{} steps", solver.steps());
        Ok(())
    }

    #[test]
    fn a_step_before_the_start_is_an_error() -> Result<()> {
        let stream = Device::best()?.stream()?;
        let error = Solver::new(&stream)?.step(&stream).unwrap_err();
        assert!(error.to_string().contains("poisson.cuf"), "{error}");
        Ok(())
    }
}
