//! Solves Bratu's problem, `u'' + exp(u) = 0` with `u(0) = u(1) = 0`. The equations are Rust, Newton's
//! method is Fortran, and each of its steps is solved by LAPACK.

use std::slice;

mod solver {
    cuf_sys::include_cuf!("solver");
}

/// The interface `equations` of `newton.f90`.
type Equations = unsafe extern "C" fn(n: i32, x: *const f64, residual: *mut f64);

fn main() -> cuf_sys::Result<()> {
    let mut u = [0.0; 99];
    let steps = solve(bratu, &mut u)?;
    println!("u(0.5) = {:.6}, after {steps} steps", u[49]);
    Ok(())
}

fn solve(equations: Equations, x: &mut [f64]) -> cuf_sys::Result<i32> {
    // SAFETY: `equations` has the interface that the solver declares, and LAPACK keeps to its arrays.
    unsafe { solver::newton::solve(equations as _, x, 1e-12) }
}

unsafe extern "C" fn bratu(n: i32, u: *const f64, residual: *mut f64) {
    let (n, h) = (n as usize, 1.0 / f64::from(n + 1));
    // SAFETY: the solver passes two different arrays of `n` elements.
    let (u, residual) =
        unsafe { (slice::from_raw_parts(u, n), slice::from_raw_parts_mut(residual, n)) };
    let at = |i: usize| u.get(i).copied().unwrap_or(0.0);
    for (i, residual) in residual.iter_mut().enumerate() {
        *residual = at(i.wrapping_sub(1)) - 2.0 * u[i] + at(i + 1) + h * h * u[i].exp();
    }
}

#[test]
fn the_peak_is_where_theory_puts_it() {
    // The peak is 2 ln cosh(t/4), where t = sqrt(2) cosh(t/4).
    let t = (0..100).fold(1.0f64, |t, _| 2f64.sqrt() * (t / 4.0).cosh());
    let mut u = [0.0; 99];
    solve(bratu, &mut u).unwrap();
    assert!((u[49] - 2.0 * (t / 4.0).cosh().ln()).abs() < 1e-5);
}

#[test]
fn error_stop_is_an_err() {
    unsafe extern "C" fn always_one(_: i32, _: *const f64, residual: *mut f64) {
        // SAFETY: there is one equation.
        unsafe { *residual = 1.0 };
    }
    let error = solve(always_one, &mut [0.0]).unwrap_err();
    assert!(error.to_string().ends_with("the Jacobian is singular"), "{error}");
}
