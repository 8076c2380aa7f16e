//! Counts the machine instructions that NVIDIA's assembler makes of our PTX, and of nvcc's, for `sm_90`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cuf_sys::Device;

use crate::{Result, Row};

mod kernels {
    cuf_sys::include_cuf!("gpu");
}

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/gpu.cuf/0-gpu.sm_70.ptx"));
const TWINS: &str = include_str!("../cuda/twins.cu");

/// An instruction's address and text.
type Instruction = (u64, String);

pub fn rows() -> Result<Vec<Row>> {
    check_results()?;
    let missing = |tool: &&str| Command::new(tool).arg("--version").output().is_err();
    if let Some(tool) = ["ptxas", "nvcc", "cuobjdump", "nvdisasm"].into_iter().find(missing) {
        println!("skipped the instruction counts: `{tool}` is not installed");
        return Ok(Vec::new());
    }
    let folder = std::env::temp_dir().join(format!("cuf-benches-{}", std::process::id()));
    fs::create_dir_all(&folder)?;
    let ours = compile(Command::new("ptxas"), &folder.join("ours.ptx"), PTX)?;
    let mut nvcc = Command::new("nvcc");
    nvcc.arg("-cubin");
    let twins = compile(nvcc, &folder.join("twins.cu"), TWINS)?;
    let row = |what, entry, twin, part: fn(&[Instruction]) -> &[Instruction]| -> Result<Row> {
        let ours = per_fma(part(&disassemble(&ours, entry)?));
        let twin = per_fma(part(&disassemble(&twins, twin)?));
        Ok(Row { what, unit: "SASS per FMA", ours, twin, limit: 1.15 })
    };
    let rows = vec![
        row("saxpy, unchecked", "gpu$saxpy$unit", "saxpy", up_to_exit)?,
        row("tiled matmul's loop, unchecked", "gpu$tiled_matmul", "tiled_matmul", hot_loop)?,
    ];
    fs::remove_dir_all(folder)?;
    Ok(rows)
}

fn compile(mut tool: Command, source: &Path, text: &str) -> Result<PathBuf> {
    let cubin = source.with_extension("cubin");
    fs::write(source, text)?;
    stdout_of(tool.args(["-O3", "-arch", "sm_90", "-o"]).arg(&cubin).arg(source))?;
    Ok(cubin)
}

fn stdout_of(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if output.status.success() {
        Ok(String::from_utf8(output.stdout)?)
    } else {
        Err(format!("{command:?} failed").into())
    }
}

/// A short kernel is worth nothing if it is wrong.
fn check_results() -> Result<()> {
    let (stream, n) = (Device::best()?.stream()?, 32);
    let values: Vec<f32> = (0..n * n).map(|i| (i % 7) as f32).collect();
    let (a, mut c) = (stream.upload(&values)?, stream.zeros(n * n)?);
    kernels::gpu::tiled_matmul(stream.cover((n, n), (16, 16)), n as i32, &a, &a, &mut c)?;
    kernels::gpu::saxpy(stream.cover(n * n, 256), 2.0, &a, &mut c)?;
    let expected = |at: usize| {
        (0..n).map(|k| values[at % n + n * k] * values[k + n * (at / n)]).sum::<f32>()
            + 2.0 * values[at]
    };
    if c.to_vec()?.into_iter().eq((0..n * n).map(expected)) {
        Ok(())
    } else {
        Err("the GPU kernels are wrong".into())
    }
}

fn disassemble(cubin: &Path, function: &str) -> Result<Vec<Instruction>> {
    let parse = |line: &str| {
        let (address, rest) = line.trim().strip_prefix("/*")?.split_once("*/")?;
        Some((u64::from_str_radix(address, 16).ok()?, rest.split_once(';')?.0.trim().to_owned()))
    };
    let listing =
        stdout_of(Command::new("cuobjdump").args(["-sass", "-fun", function]).arg(cubin))?;
    Ok(listing.lines().filter_map(parse).collect())
}

fn fmas(code: &[Instruction]) -> usize {
    code.iter().filter(|(_, text)| text.contains("FFMA")).count()
}

fn per_fma(code: &[Instruction]) -> f64 {
    code.len() as f64 / fmas(code) as f64
}

/// The whole kernel, without the padding after it.
fn up_to_exit(code: &[Instruction]) -> &[Instruction] {
    &code[..code.iter().rposition(|(_, text)| text == "EXIT").map_or(0, |last| last + 1)]
}

/// The span of the backward branch that holds the most FMAs.
fn hot_loop(code: &[Instruction]) -> &[Instruction] {
    let body = |(end, (_, text)): (usize, &Instruction)| {
        let target =
            u64::from_str_radix(text.split_once("BRA")?.1.rsplit_once("0x")?.1, 16).ok()?;
        Some(&code[code[..end].iter().position(|&(address, _)| address == target)?..=end])
    };
    code.iter().enumerate().filter_map(body).max_by_key(|body| fmas(body)).unwrap_or_default()
}
