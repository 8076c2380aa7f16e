//! Runs each random kernel on the CPU, on `Device::best()` and through gfortran, and compares bits.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use cuf_random_tests::{Arguments, CASES, Case};
use cuf_sys::{Device, DeviceKind, Result, Stream};
use cuf_test_support::{assemble_library, have, run};
use fastrand::Rng;

/// The matrices that a kernel writes, and their columns, in the order of `Trial::run`'s words.
const RESULTS: [(&str, usize); 3] = [("g", 8), ("ints", 1), ("reals", 6)];

#[test]
fn ptxas_accepts_the_ptx() {
    assemble_library(env!("OUT_DIR"), "random");
}

#[test]
fn devices_agree_with_gfortran() -> Result<()> {
    if !have("gfortran") {
        return Ok(());
    }
    let mut devices = vec![Device::cpu()?];
    devices.extend(Some(Device::best()?).filter(|best| best.kind() != DeviceKind::Cpu));
    let trials: Vec<_> = CASES.iter().flat_map(Trial::both).collect();
    let expected = gfortran(&trials).expect("the twin's files can be written and read");
    let mut report = String::new();
    for (trial, expected) in trials.iter().zip(&expected) {
        for device in &devices {
            let fault = match trial.run(&device.stream()?) {
                Ok(actual) => trial.difference(&actual, expected),
                Err(error) => Some(error.to_string()),
            };
            if let Some(fault) = fault {
                let Trial { case: Case { seed, source, .. }, blocks, block, u, .. } = trial;
                let kind = device.kind();
                report += &format!(
                    "seed {seed} on {kind:?}, <<<{blocks}, {block:?}>>>, u = {u}: {fault}\n{source}\n"
                );
            }
        }
    }
    assert!(report.is_empty(), "{report}repeat one with CUF_RANDOM_SEED=N CUF_RANDOM_CASES=1");
    Ok(())
}

/// One launch of a case.
struct Trial {
    case: &'static Case,
    blocks: u32,
    block: (u32, u32),
    u: i32,
    xs: Vec<i32>,
    ys: Vec<f32>,
    g: Vec<i32>,
}

impl Trial {
    /// A launch that the CPU runs in vectors, and one so narrow that it runs a thread at a time.
    fn both(case: &'static Case) -> [Trial; 2] {
        let mut rng = Rng::with_seed(!case.seed);
        let wide = [(64, 1), (rng.u32(4..=66), 1), (rng.u32(4..=22), rng.u32(2..=3))];
        [wide[rng.usize(..wide.len())], (rng.u32(1..=3), rng.u32(3..=9))].map(|(x, y)| {
            let block = (x, if case.source.contains("threadIdx%y") { y } else { 1 });
            let blocks = if x * block.1 < 4 { 9 } else { rng.u32(2..=3) };
            let threads = blocks * block.0 * block.1;
            Trial {
                case,
                blocks,
                block,
                u: integer(&mut rng),
                xs: (0..512).map(|_| integer(&mut rng)).collect(),
                ys: (0..512).map(|_| real(&mut rng)).collect(),
                g: (0..threads * 8).map(|_| integer(&mut rng)).collect(),
            }
        })
    }

    fn threads(&self) -> usize {
        (self.blocks * self.block.0 * self.block.1) as usize
    }

    /// The bits of every result, each widened to 64.
    fn run(&self, stream: &Stream) -> Result<Vec<u64>> {
        let [g, ints, reals] = RESULTS.map(|(_, columns)| [self.threads(), columns]);
        let mut arguments = Arguments {
            n: self.threads() as i32,
            u: self.u,
            xs: stream.upload(&self.xs)?,
            ys: stream.upload(&self.ys)?,
            g: stream.upload_nd(&self.g, g)?,
            ints: stream.zeros_nd(ints)?,
            reals: stream.zeros_nd(reals)?,
        };
        (self.case.launch)(stream.launch(self.blocks, self.block), &mut arguments)?;
        let g = arguments.g.to_vec()?.into_iter().map(i64::from);
        let integers = g.chain(arguments.ints.to_vec()?).map(i64::cast_unsigned);
        Ok(integers.chain(arguments.reals.to_vec()?.into_iter().map(f64::to_bits)).collect())
    }

    /// The first result that differs, other than as one NaN from another.
    fn difference(&self, actual: &[u64], expected: &[u64]) -> Option<String> {
        let elements = RESULTS.iter().flat_map(|&(name, columns)| {
            (1..=columns).flat_map(move |k| (1..=self.threads()).map(move |t| (name, t, k)))
        });
        let shown = |name, bits: u64| match name {
            "reals" => format!("{:?}", f64::from_bits(bits)),
            _ => bits.cast_signed().to_string(),
        };
        let pairs = elements.zip(actual.iter().zip(expected));
        pairs.filter(|(_, (a, e))| a != e).find_map(|((name, t, k), (&a, &e))| {
            let (a, e) = (shown(name, a), shown(name, e));
            (a != e).then(|| format!("{name}({t},{k}) is {a}, and gfortran has {e}"))
        })
    }

    /// What `launch` in `twin.f90` reads.
    fn input(&self) -> impl Iterator<Item = u32> {
        let launch = [self.blocks, self.block.0, self.block.1, self.u.cast_unsigned()];
        (launch.into_iter())
            .chain(self.xs.iter().map(|x| x.cast_unsigned()))
            .chain(self.ys.iter().map(|y| y.to_bits()))
            .chain(self.g.iter().map(|x| x.cast_unsigned()))
    }
}

fn integer(rng: &mut Rng) -> i32 {
    match rng.u8(..16) {
        0 => [i32::MIN, i32::MAX][rng.usize(..2)],
        1..5 => rng.i32(..),
        _ => rng.i32(-9..=20),
    }
}

fn real(rng: &mut Rng) -> f32 {
    match rng.u8(..16) {
        0 => [0.0, -0.0, f32::INFINITY, f32::NAN, 1e-40][rng.usize(..5)],
        1 => f32::from_bits(rng.u32(..)),
        2..6 => f32::from(rng.i8(-20..=20)) / 2.0,
        _ => rng.f32() * 20.0 - 10.0,
    }
}

/// The results of each trial, from one program that gfortran compiles with its own checks on.
fn gfortran(trials: &[Trial]) -> std::io::Result<Vec<Vec<u64>>> {
    let mut source = include_str!("../fortran/twin.f90").to_owned();
    source += include_str!("../fortran/basics.cuf");
    let (mut uses, mut calls) = (String::new(), String::new());
    for Case { seed, source: module, .. } in CASES {
        source += module;
        _ = writeln!(uses, "use case_{seed}, only: kernel_{seed} => kernel");
    }
    for trial in trials {
        _ = writeln!(calls, "call launch(kernel_{}, 10, 11)", trial.case.seed);
    }
    let source = source
        .replace("attributes(global) ", "")
        .replace("attributes(device) ", "")
        .replace(":: g(n, 8)", ":: g(:, :)")
        .replace(", shared ::", ", save ::");
    let open = "open (10, file='input', access='stream')\n\
                open (11, file='output', access='stream', status='replace')";

    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("random");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("twin.f90"), format!("{source}use cudafor\n{uses}{open}\n{calls}end\n"))?;
    let input: Vec<_> = trials.iter().flat_map(Trial::input).flat_map(u32::to_ne_bytes).collect();
    fs::write(folder.join("input"), input)?;
    let flags = "-O0 -ffp-contract=off -fwrapv -fopenmp -fcheck=bounds -ffree-line-length-none -w";
    run(Command::new("gfortran")
        .args(flags.split(' '))
        .args(["twin.f90", "-o", "twin"])
        .current_dir(&folder));
    run(Command::new(folder.join("twin")).env("OMP_WAIT_POLICY", "passive").current_dir(&folder));
    let output = fs::read(folder.join("output"))?;
    fs::remove_dir_all(&folder)?;

    let mut words = output.as_chunks().0.iter().map(|&bytes| u64::from_ne_bytes(bytes));
    let columns: usize = RESULTS.iter().map(|(_, columns)| columns).sum();
    assert_eq!(words.len(), trials.iter().map(|trial| trial.threads() * columns).sum());
    Ok(trials
        .iter()
        .map(|trial| words.by_ref().take(trial.threads() * columns).collect())
        .collect())
}
