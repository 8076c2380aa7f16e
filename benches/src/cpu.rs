//! Times compute-bound kernels on the CPU device, checks on, beside parallel Rust loops.
//!
//! A twin uses the same threads and instruction set, gives the same bits, and is timed at each of
//! several vector widths, of which the best counts.

use std::time::Instant;

use cuf_sys::Device;
use rayon::prelude::*;

use crate::{Result, Row};

mod kernels {
    cuf_sys::include_cuf!("cpu");
}

/// Each side's time is the least of this many runs, taken in turns.
const RUNS: usize = 15;

/// A loop that computes `W` neighbouring results at once.
trait Twin: Sync {
    fn lanes<const W: usize>(&self, first: usize) -> [f32; W];
}

struct Potential([Vec<f32>; 4]);

impl Twin for Potential {
    #[inline(always)]
    fn lanes<const W: usize>(&self, first: usize) -> [f32; W] {
        let [x, y, z, mass] = &self.0;
        let [xi, yi, zi] =
            [x, y, z].map(|axis| std::array::from_fn::<_, W, _>(|lane| axis[first + lane]));
        let mut total = [0.0; W];
        for (((x, y), z), mass) in x.iter().zip(y).zip(z).zip(mass) {
            for lane in 0..W {
                let (dx, dy, dz) = (x - xi[lane], y - yi[lane], z - zi[lane]);
                total[lane] -= mass / dz.mul_add(dz, dy.mul_add(dy, dx.mul_add(dx, 0.01))).sqrt();
            }
        }
        total
    }
}

struct Polynomial([Vec<f32>; 2]);

impl Twin for Polynomial {
    #[inline(always)]
    fn lanes<const W: usize>(&self, first: usize) -> [f32; W] {
        let [c, x] = &self.0;
        let at: [f32; W] = std::array::from_fn(|lane| x[first + lane]);
        let mut total = [0f32; W];
        for &c in c {
            for lane in 0..W {
                total[lane] = total[lane].mul_add(at[lane], c);
            }
        }
        total
    }
}

pub fn rows() -> Result<Vec<Row>> {
    let stream = Device::cpu()?.stream()?;
    let wave = |n: usize, k: f32| (0..n).map(|i| (k * i as f32).sin()).collect::<Vec<_>>();

    let n = 8192;
    let twin = Potential([1.0, 2.0, 3.0, 4.0].map(|k| wave(n, k)));
    let [x, y, z, mass] = twin.0.each_ref().map(|values| stream.upload(values));
    let (x, y, z, mass, mut phi) = (x?, y?, z?, mass?, stream.zeros(n)?);
    let potential = compare("n-body potential on the CPU", &twin, n, || {
        kernels::cpu::potential(stream.cover(n, 256), &x, &y, &z, &mass, &mut phi)?;
        phi.to_vec()
    })?;

    let n = 1 << 16;
    let twin = Polynomial([wave(4096, 1.0), wave(n, 0.1)]);
    let (c, x, mut y) = (stream.upload(&twin.0[0])?, stream.upload(&twin.0[1])?, stream.zeros(n)?);
    let polynomial = compare("Horner's rule on the CPU", &twin, n, || {
        kernels::cpu::polynomial(stream.cover(n, 256), &c, &x, &mut y)?;
        y.to_vec()
    })?;
    Ok(vec![potential, polynomial])
}

fn compare<T: Twin>(
    what: &'static str,
    twin: &T,
    n: usize,
    mut kernel: impl FnMut() -> cuf_sys::Result<Vec<f32>>,
) -> Result<Row> {
    let mut row = Row { what, unit: "ms", ours: f64::INFINITY, twin: f64::INFINITY, limit: 1.5 };
    for _ in 0..RUNS {
        let ours = timed(&mut row.ours, &mut kernel)?;
        for width in [parallel::<T, 8>, parallel::<T, 16>, parallel::<T, 32>, parallel::<T, 64>] {
            if timed(&mut row.twin, || width(twin, n)) != ours {
                return Err(format!("{what}: the kernel and its twin disagree").into());
            }
        }
    }
    Ok(row)
}

fn timed<T>(least: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *least = least.min(start.elapsed().as_secs_f64() * 1e3);
    result
}

fn parallel<T: Twin, const W: usize>(twin: &T, n: usize) -> Vec<f32> {
    let mut results = vec![0.0; n];
    results
        .par_chunks_exact_mut(W)
        .enumerate()
        .for_each(|(chunk, out)| out.copy_from_slice(&vectorized::<T, W>(twin, chunk * W)));
    results
}

fn vectorized<T: Twin, const W: usize>(twin: &T, first: usize) -> [f32; W] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<T: Twin, const W: usize>(twin: &T, first: usize) -> [f32; W] {
            twin.lanes(first)
        }
        // SAFETY: the processor has both features.
        return unsafe { with_avx2(twin, first) };
    }
    twin.lanes(first)
}
