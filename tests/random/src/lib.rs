//! Seeded random kernels, which the tests run on each device and compare with gfortran.
//!
//! | Variable, read at build time | Meaning | Default |
//! | --- | --- | --- |
//! | `CUF_RANDOM_SEED` | the first case's seed; each later case has the next | 0 |
//! | `CUF_RANDOM_CASES` | how many cases | 100 |

use cuf_sys::{Array, Launch, Result};

mod kernels {
    cuf_sys::include_cuf!("random");
}

/// One random kernel.
pub struct Case {
    /// What it was generated from.
    pub seed: u64,
    /// The module `case_SEED`, which has the subroutine `kernel`.
    pub source: &'static str,
    /// Launches it on at most 200 threads.
    pub launch: fn(Launch<'_>, &mut Arguments) -> Result<()>,
}

/// What every kernel takes. Thread `t` writes only row `t` of each matrix.
pub struct Arguments {
    /// The number of threads.
    pub n: i32,
    /// Any number.
    pub u: i32,
    /// 512 integers to read.
    pub xs: Array<i32>,
    /// 512 reals to read.
    pub ys: Array<f32>,
    /// 8 columns to read and write.
    pub g: Array<i32, 2>,
    /// One column, for a hash of the thread's integers and logicals.
    pub ints: Array<i64, 2>,
    /// 6 columns, for the thread's reals.
    pub reals: Array<f64, 2>,
}

macro_rules! case {
    ($seed:literal, $module:ident, $source:literal) => {
        Case {
            seed: $seed,
            source: $source,
            launch: |launch, Arguments { n, u, xs, ys, g, ints, reals }| {
                kernels::$module::kernel(launch, *n, *u, xs, ys, g, ints, reals)
            },
        }
    };
}

/// The cases of this build.
pub const CASES: &[Case] = include!(concat!(env!("OUT_DIR"), "/cases.rs"));
