//! Runs every math intrinsic on `Device::best()`, and holds it to its bound and to the CPU's bits.
//!
//! The bounds are the CUDA C Programming Guide's. It has none for complex functions, or for
//! `log_gamma` among its negative zeros, so those are ours. `--nocapture` shows the worst errors.

mod measure;
mod reference;

use cuf_sys::{Array, Device, Launch, Result, Stream};

use crate::measure::Measure;
use crate::reference::{Real, groups};

type Kernel<T> = fn(Launch<'_>, &Array<T>, &mut Array<T>) -> Result<()>;

/// What one group of the reference must meet.
struct Check<T: Real> {
    group: &'static str,
    kernel: Kernel<T>,
    measure: Measure,
    bound: f64,
}

macro_rules! checks {
    ($($group:literal: $kernel:ident, $measure:ident, $single:literal, $double:literal;)*) => {
        const SINGLE: &[Check<f32>] = &[$(checks!(single, $group, $kernel, $measure, $single)),*];
        const DOUBLE: &[Check<f64>] = &[$(checks!(double, $group, $kernel, $measure, $double)),*];
    };
    ($module:ident, $group:literal, $kernel:ident, $measure:ident, $bound:literal) => {
        Check {
            group: $group,
            kernel: |launch, x, y| cuf_math_tests::$module::$kernel(launch, x, y),
            measure: Measure::$measure,
            bound: $bound as f64,
        }
    };
}

checks! {
    "sqrt": real_sqrt, Ulps, 0, 0;
    "rsqrt": real_rsqrt, Ulps, 2, 1;
    "exp": real_exp, Ulps, 2, 1;
    "log": real_log, Ulps, 1, 1;
    "log10": real_log10, Ulps, 2, 1;
    "sin": real_sin, Ulps, 2, 2;
    "cos": real_cos, Ulps, 2, 2;
    "tan": real_tan, Ulps, 4, 2;
    "sinpi": real_sinpi, Ulps, 1, 2;
    "cospi": real_cospi, Ulps, 1, 2;
    "asin": real_asin, Ulps, 2, 2;
    "acos": real_acos, Ulps, 2, 2;
    "atan": real_atan, Ulps, 2, 2;
    "sinh": real_sinh, Ulps, 3, 2;
    "cosh": real_cosh, Ulps, 2, 1;
    "tanh": real_tanh, Ulps, 2, 1;
    "asinh": real_asinh, Ulps, 3, 3;
    "acosh": real_acosh, Ulps, 4, 3;
    "atanh": real_atanh, Ulps, 3, 2;
    "erf": real_erf, Ulps, 2, 2;
    "erfc": real_erfc, Ulps, 4, 5;
    "erfc_scaled": real_erfc_scaled, Ulps, 4, 4;
    "gamma": real_gamma, Ulps, 5, 10;
    "log_gamma": real_log_gamma, Ulps, 6, 4;
    "log_gamma, -23 < x < -2.26": real_log_gamma, OfOne, 2, 2;
    "atan2": real_atan2, Ulps, 3, 2;
    "hypot": real_hypot, Ulps, 3, 2;
    "pow": real_pow, Ulps, 4, 2;
    "mod": real_mod, Ulps, 0, 0;
    "modulo": real_modulo, Ulps, 0, 0;
    "exponent": real_exponent, Ulps, 0, 0;
    "fraction": real_fraction, Ulps, 0, 0;
    "spacing": real_spacing, Ulps, 0, 0;
    "rrspacing": real_rrspacing, Ulps, 0, 0;
    "scale": real_scale, Ulps, 0, 0;
    "set_exponent": real_set_exponent, Ulps, 0, 0;
    "nearest": real_nearest, Ulps, 0, 0;
    "bessel_j0": real_bessel_j0, Ulps, 9, 7;
    "bessel_j0, x > 8": real_bessel_j0, Absolute, 2.2e-6, 5e-12;
    "bessel_j1": real_bessel_j1, Ulps, 9, 7;
    "bessel_j1, x > 8": real_bessel_j1, Absolute, 2.2e-6, 5e-12;
    "bessel_y0": real_bessel_y0, Ulps, 9, 7;
    "bessel_y0, x > 8": real_bessel_y0, Absolute, 2.2e-6, 5e-12;
    "bessel_y1": real_bessel_y1, Ulps, 9, 7;
    "bessel_y1, x > 8": real_bessel_y1, Absolute, 2.2e-6, 5e-12;
    "bessel_jn": real_bessel_jn, Absolute, 2.2e-6, 5e-12;
    "bessel_yn, n = 2, x < n": real_bessel_yn, Ulps, 7, 7;
    "bessel_yn, n = 128, x < n": real_bessel_yn, Ulps, 322, 322;
    "bessel_yn, x > n": real_bessel_yn, Absolute, 2.2e-6, 5e-12;
    "complex abs": complex_abs, Ulps, 3, 2;
    "complex divide": complex_divide, Ulps, 5, 5;
    "complex sqrt": complex_sqrt, Ulps, 5, 5;
    "complex exp": complex_exp, Ulps, 5, 5;
    "complex log": complex_log, Ulps, 5, 5;
    "complex sin": complex_sin, Ulps, 5, 5;
    "complex cos": complex_cos, Ulps, 5, 5;
    "complex tan": complex_tan, Ulps, 8, 8;
    "complex sinh": complex_sinh, Ulps, 5, 5;
    "complex cosh": complex_cosh, Ulps, 5, 5;
    "complex tanh": complex_tanh, Ulps, 8, 8;
    "complex asin": complex_asin, Ulps, 5, 5;
    "complex acos": complex_acos, Ulps, 5, 5;
    "complex atan": complex_atan, Ulps, 5, 5;
    "complex asinh": complex_asinh, Ulps, 5, 5;
    "complex acosh": complex_acosh, Ulps, 5, 5;
    "complex atanh": complex_atanh, Ulps, 5, 5;
    "complex pow": complex_pow, OfModulus, 1, 32;
}

#[test]
fn single_precision_is_within_its_bounds() -> Result<()> {
    run(SINGLE)
}

#[test]
fn double_precision_is_within_its_bounds() -> Result<()> {
    run(DOUBLE)
}

#[test]
fn ptxas_accepts_the_ptx() {
    cuf_test_support::assemble_library(env!("OUT_DIR"), "kernels");
}

fn run<T: Real>(checks: &[Check<T>]) -> Result<()> {
    let (stream, cpu) = (Device::best()?.stream()?, Device::cpu()?.stream()?);
    let groups = groups::<T>();
    assert_eq!(groups.len(), checks.len(), "each group needs one check");
    let mut report = format!("kind {}: worst error, bound, measure\n", size_of::<T>());
    let mut failures = String::new();
    for check in checks {
        let group = groups.iter().find(|group| group.name == check.group).expect(check.group);
        let launch = |stream: &Stream, block: usize| {
            let x = stream.upload(&group.arguments)?;
            let mut y = stream.zeros::<T>(group.results.len())?;
            (check.kernel)(stream.cover(group.cases, block), &x, &mut y)?;
            y.to_vec()
        };
        let results = launch(&stream, 64)?;
        // A block of one thread runs the CPU's scalar code. Only a NaN's bits may differ, or a GPU's estimate.
        let scalar = launch(&cpu, 1)?;
        let is_estimate = check.group == "rsqrt" && stream.as_cudarc().is_some();
        assert!(
            is_estimate || format!("{results:?}") == format!("{scalar:?}"),
            "{}: the devices disagree",
            check.group
        );

        let [arguments, got, wanted] = [&group.arguments, &results, &group.results]
            .map(|numbers| numbers.chunks(numbers.len() / group.cases));
        let (error, case) = arguments
            .zip(got.zip(wanted))
            .map(|case @ (x, (got, wanted))| (check.measure.error(x, got, wanted), case))
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap();
        let Check { group: name, kernel: _, measure, bound } = check;
        let line = match measure {
            Measure::Ulps => format!("{name:28} {error:8} {bound:8} {measure:?}"),
            _ => format!("{name:28} {error:8.1e} {bound:8.1e} {measure:?}"),
        };
        report += &format!("{line}\n");
        if error > *bound {
            let (x, (got, wanted)) = case;
            failures += &format!("{line}: {x:?} gave {got:?}, not {wanted:?}\n");
        }
    }
    println!("{report}");
    assert!(failures.is_empty(), "beyond the bound:\n{failures}");
    Ok(())
}
