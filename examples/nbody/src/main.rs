//! Lets a spinning disc of stars collapse, and checks that its energy is conserved.

use std::error::Error;

use cuf_sys::Device;
use kernels::gravity::{Body, SOFTENING, drift, kick};

mod kernels {
    cuf_sys::include_cuf!("kernels");
}

const DT: f64 = 0.005;

fn main() -> Result<(), Box<dyn Error>> {
    run(1024, 200)
}

fn run(n: usize, steps: u32) -> Result<(), Box<dyn Error>> {
    let start: Vec<Body> = (0..n).map(|i| star(i, n)).collect();
    let stream = Device::best()?.stream()?;
    let mut bodies = stream.upload(&start)?;
    let launch = stream.cover(n, 64);
    for _ in 0..steps {
        drift(launch, &mut bodies, DT / 2.0)?;
        kick(launch, &mut bodies, DT)?;
        drift(launch, &mut bodies, DT / 2.0)?;
    }
    let end = bodies.to_vec()?;

    let released = potential_energy(&start) - potential_energy(&end);
    let gained = kinetic_energy(&end) - kinetic_energy(&start);
    println!("{n} bodies, {steps} steps, on {}", stream.device());
    println!("potential energy released {released:.6}, kinetic energy gained {gained:.6}");
    if (gained - released).abs() < 1e-3 * released {
        Ok(())
    } else {
        Err("energy is not conserved".into())
    }
}

/// A star on a sunflower's spiral, turning too slowly to stay there.
fn star(i: usize, n: usize) -> Body {
    let radius = ((i as f64 + 0.5) / n as f64).sqrt();
    let (sin, cos) = (2.399_963 * i as f64).sin_cos();
    let (x, y) = (radius * cos, radius * sin);
    Body {
        position: [x, y, 0.1 * (i as f64).sin()],
        velocity: [-0.5 * y, 0.5 * x, 0.0],
        mass: 1.0 / n as f64,
    }
}

fn kinetic_energy(bodies: &[Body]) -> f64 {
    bodies
        .iter()
        .map(|body| 0.5 * body.mass * body.velocity.iter().map(|v| v * v).sum::<f64>())
        .sum()
}

fn potential_energy(bodies: &[Body]) -> f64 {
    let pair = |a: &Body, b: &Body| {
        let squared: f64 = a.position.iter().zip(b.position).map(|(p, q)| (p - q).powi(2)).sum();
        -a.mass * b.mass / (squared + SOFTENING).sqrt()
    };
    bodies.iter().enumerate().flat_map(|(i, a)| bodies[..i].iter().map(move |b| pair(a, b))).sum()
}

#[test]
fn a_small_disc_conserves_energy() -> Result<(), Box<dyn Error>> {
    cuf_test_support::assemble_library(env!("OUT_DIR"), "kernels");
    run(70, 40)
}
