//! Lets three hot spots spread over a plate, checks the result against the exact solution, and
//! draws it in `heat.png`.

use std::error::Error;
use std::fs::File;

use cuf_sys::Device;

mod kernels {
    cuf_sys::include_cuf!("kernels");
}

const RATE: f32 = 0.2;

/// The centre of each spot as a fraction of the plate, and its peak temperature.
const SPOTS: [(f64, f64, f64); 3] = [(0.35, 0.35, 1.0), (0.62, 0.48, 0.8), (0.42, 0.68, 0.6)];

fn main() -> Result<(), Box<dyn Error>> {
    let (n, steps) = (384, 1500);
    println!("{n} x {n} cells, {steps} steps, on {}", Device::best()?);
    let temperature = simulate(n, steps)?;
    check(&temperature, n, steps)?;
    draw(&temperature, n, "heat.png")?;
    println!("wrote heat.png");
    Ok(())
}

fn simulate(n: usize, steps: u32) -> cuf_sys::Result<Vec<f32>> {
    let stream = Device::best()?.stream()?;
    let mut old = stream.upload_nd(&exact(n, 0), [n, n])?;
    let mut new = stream.zeros_nd([n, n])?;
    for _ in 0..steps {
        kernels::plate::diffuse(stream.cover((n, n), (32, 8)), RATE, &old, &mut new)?;
        std::mem::swap(&mut old, &mut new);
    }
    old.to_vec()
}

/// A Gaussian spot stays Gaussian, and its variance grows by `2 * RATE` a step.
fn exact(n: usize, steps: u32) -> Vec<f32> {
    let size = n as f64;
    let first_variance = (size / 20.0).powi(2);
    let variance = first_variance + 2.0 * f64::from(RATE) * f64::from(steps);
    let at = |cell: usize| {
        let spot = |&(x, y, peak): &(f64, f64, f64)| {
            let (dx, dy) = ((cell % n) as f64 - x * size, (cell / n) as f64 - y * size);
            peak * first_variance / variance * (-(dx * dx + dy * dy) / (2.0 * variance)).exp()
        };
        SPOTS.iter().map(spot).sum::<f64>() as f32
    };
    (0..n * n).map(at).collect()
}

fn check(temperature: &[f32], n: usize, steps: u32) -> Result<(), String> {
    let errors =
        temperature.iter().zip(exact(n, steps)).map(|(found, exact)| (found - exact).abs());
    let worst = errors.max_by(f32::total_cmp).unwrap_or(f32::NAN);
    println!("largest difference from the exact solution: {worst:.1e}");
    if worst < 2e-3 { Ok(()) } else { Err("the temperature is wrong".into()) }
}

/// Colours run from black through red and yellow to white, in bands like a contour map's.
fn draw(temperature: &[f32], n: usize, path: &str) -> Result<(), Box<dyn Error>> {
    let hottest = temperature.iter().copied().fold(0.0, f32::max);
    let colour = |value: &f32| {
        let band = (value / hottest * 24.0).round() / 24.0;
        [0.0, 1.0, 2.0].map(|channel| ((3.0 * band - channel) * 255.0) as u8)
    };
    let mut encoder = png::Encoder::new(File::create(path)?, n as u32, n as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&temperature.iter().flat_map(colour).collect::<Vec<_>>())?;
    Ok(writer.finish()?)
}

#[test]
fn a_small_plate_follows_the_exact_solution() -> Result<(), Box<dyn Error>> {
    cuf_test_support::assemble_library(env!("OUT_DIR"), "kernels");
    Ok(check(&simulate(100, 60)?, 100, 60)?)
}
