//! Solves the heat equation on a plate whose columns are shared out among MPI ranks, and checks the
//! result against the exact solution. The answer has the same bits on any number of ranks.
//!
//! `cargo build -p heat-mpi --features mpi && mpirun -n 4 target/debug/heat-mpi`

use std::error::Error;
use std::f64::consts::PI;

use cuf_sys::Device;
use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_replace_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

mod kernels {
    cuf_sys::include_cuf!("kernels");
}

const N: usize = 62;
const STEPS: i32 = 40;
const RATE: f64 = 0.2;
/// The plate starts as a sum of sine waves, with these many half periods along each side.
const WAVES: [(f64, f64); 2] = [(1.0, 1.0), (3.0, 8.0)];

fn main() {
    let universe = mpi::initialize().expect("MPI is started only here");
    let world = universe.world();
    if let Err(error) = solve(&world) {
        eprintln!("rank {}: {error}", world.rank());
        // Returning would finalize MPI, which waits for the ranks that are waiting for this one.
        world.abort(1);
    }
}

fn solve(world: &SimpleCommunicator) -> Result<(), Box<dyn Error>> {
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    if ranks > N {
        return Err(format!("{N} columns cannot be shared among {ranks} ranks").into());
    }
    let columns = N * rank / ranks..N * (rank + 1) / ranks;
    let (shape, cells) = ([N, columns.len()], N * columns.start..N * columns.end);
    let exact = |steps| cells.clone().map(|cell| exact(cell, steps)).collect::<Vec<_>>();

    let stream = own_device(world)?.stream()?;
    let (mut old, mut new) = (stream.upload_nd(&exact(0), shape)?, stream.zeros_nd(shape)?);
    let (mut first, mut last) = (stream.zeros(N)?, stream.zeros(N)?);
    for _ in 0..STEPS {
        kernels::strip::edges(stream.cover(N, 64), &old, &mut first, &mut last)?;
        let before = stream.upload(&exchange(world, first.to_vec()?, -1))?;
        let after = stream.upload(&exchange(world, last.to_vec()?, 1))?;
        let launch = stream.cover((N, columns.len()), (32, 4));
        kernels::strip::diffuse(launch, RATE, &before, &old, &after, &mut new)?;
        std::mem::swap(&mut old, &mut new);
    }

    let found = old.to_vec()?;
    if !found.iter().zip(exact(STEPS)).all(|(found, exact)| (found - exact).abs() < 1e-12) {
        return Err("the temperature is wrong".into());
    }
    let rotated = |(cell, value): (usize, &f64)| value.to_bits().rotate_left(cell as u32);
    let (own, mut checksum) = (cells.zip(&found).map(rotated).fold(0, |a, b| a ^ b), 0u64);
    world.all_reduce_into(&own, &mut checksum, SystemOperation::bitwise_xor());
    if rank == 0 {
        println!("{N} x {N} cells, {STEPS} steps: checksum {checksum:016x}");
    }
    Ok(())
}

/// The ranks of a machine take its cards in turn.
fn own_device(world: &SimpleCommunicator) -> cuf_sys::Result<Device> {
    let local_rank = world.split_shared(0).rank() as usize;
    let wants_cpu = std::env::var("CUF_DEVICE").is_ok_and(|device| device == "cpu");
    match if wants_cpu { 0 } else { Device::gpu_count()? } {
        0 => Device::best(),
        cards => Device::gpu(local_rank % cards),
    }
}

/// Swaps a column for that of the rank on one side. Beyond the plate it is cold.
fn exchange(world: &SimpleCommunicator, mut column: Vec<f64>, side: i32) -> Vec<f64> {
    let other = world.rank() + side;
    if (0..world.size()).contains(&other) {
        let other = world.process_at_rank(other);
        send_receive_replace_into(&mut column[..], &other, &other);
    } else {
        column.fill(0.0);
    }
    column
}

/// Each step of the scheme scales a sine wave by the same factor.
fn exact(cell: usize, steps: i32) -> f64 {
    let wave = |&(across, along): &(f64, f64)| {
        let [x, y] = [across, along].map(|halves| halves * PI / (N + 1) as f64);
        let factor = 1.0 + RATE * (2.0 * x.cos() + 2.0 * y.cos() - 4.0);
        factor.powi(steps) * (x * (cell % N + 1) as f64).sin() * (y * (cell / N + 1) as f64).sin()
    };
    WAVES.iter().map(wave).sum()
}
