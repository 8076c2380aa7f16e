//! Lets a hot spot spread over a plate, with the kernel in `fortran/heat.cuf`.

use cuf_sys::{Device, Result};

mod kernels {
    cuf_sys::include_cuf!("kernels");
}

/// Points along each side of the plate.
const N: usize = 48;
/// The diffusivity times dt / dx².
const R: f32 = 0.2;

fn main() -> Result<()> {
    let spot = N / 2 - 4..N / 2 + 4;
    let hot = |i, j| spot.contains(&i) && spot.contains(&j);
    let start = plate(|i, j| if hot(i, j) { 100.0 } else { 0.0 });
    let end = diffuse(&start, 200)?;

    let peak = end.iter().copied().fold(0.0, f32::max);
    for row in end.chunks(N).step_by(2) {
        let shade = |t: &f32| char::from(b" .:-=+*#%@"[(9.0 * t / peak).round() as usize]);
        println!("{}", row.iter().map(shade).collect::<String>());
    }
    println!("The hottest point has cooled from 100 to {peak:.1} degrees.");
    Ok(())
}

/// A temperature for each point, in Fortran's order.
fn plate(temperature: impl Fn(usize, usize) -> f32) -> Vec<f32> {
    (0..N * N).map(|k| temperature(k % N, k / N)).collect()
}

/// The plate after some time steps, on a GPU where there is one and else on the CPU.
fn diffuse(start: &[f32], steps: i32) -> Result<Vec<f32>> {
    let stream = Device::best()?.stream()?;
    let mut old = stream.upload_nd(start, [N, N])?;
    let mut new = stream.zeros_nd::<f32, 2>([N, N])?;
    for _ in 0..steps {
        kernels::heat::step(stream.cover((N, N), (32, 8)), R, &old, &mut new)?;
        std::mem::swap(&mut old, &mut new);
    }
    old.to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step scales the plate's lowest sine mode by a factor that theory gives.
    #[test]
    fn a_sine_mode_decays_at_the_exact_rate() -> Result<()> {
        let k = std::f32::consts::PI / (N - 1) as f32;
        let start = plate(|i, j| (k * i as f32).sin() * (k * j as f32).sin());
        let decay = (1.0 - 8.0 * R * (k / 2.0).sin().powi(2)).powi(50);
        for (got, start) in diffuse(&start, 50)?.into_iter().zip(start) {
            let expected = decay * start;
            assert!((got - expected).abs() < 1e-4, "{got} is not {expected}");
        }
        Ok(())
    }
}
