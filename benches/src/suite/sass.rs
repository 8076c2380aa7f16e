//! Counts the instructions and registers that NVIDIA's assembler makes of our PTX, and of nvcc's, for `sm_90`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::cases::{self, Kernel};
use super::cuda;
use crate::Result;
use crate::table::Limit::{Excess, Mean};
use crate::table::{Row, Table};
use crate::tool::{Tool, installed, stdout_of};

/// An instruction's address and text.
type Instruction = (u64, String);

pub fn tables(_: &Tool) -> Result<Vec<Table>> {
    if !installed("the machine code's figures", &["ptxas", "nvcc", "cuobjdump", "nvdisasm"]) {
        return Ok(Vec::new());
    }
    let cubin = tempfile::NamedTempFile::new()?.into_temp_path();
    let mut rows: [Vec<Row>; 4] = Default::default();
    for kernel in cases::chosen() {
        let ours = |library| {
            let (ptx, entry) = find(library, kernel)?;
            let mut ptxas = Command::new("ptxas");
            stdout_of(ptxas.args(["-O3", "-arch=sm_90", "-o"]).arg(&cubin).arg(ptx))?;
            measure(&cubin, &entry, kernel)
        };
        let (ours, explicit) = (ours("unchecked")?, ours("explicit")?);
        fs::write(&cubin, cuda::compile(kernel, ["-cubin", "-arch=sm_90"])?)?;
        let peer = measure(&cubin, kernel.name, kernel)?;
        let pairs =
            [(ours[0], peer[0]), (ours[1], peer[1]), (ours[2], peer[2]), (ours[0], explicit[0])];
        for (rows, (ours, peer)) in rows.iter_mut().zip(pairs) {
            rows.push(Row::new(kernel.title, ours, peer));
        }
    }
    let [instructions, registers, stack, shapes] = rows;
    Ok(vec![
        Table::new("Unchecked", "SASS instructions", "nvcc", &[Mean(1.05)], instructions),
        Table::new("Unchecked", "registers", "nvcc", &[Excess(4.0)], registers),
        Table::new("Unchecked", "bytes of stack", "nvcc", &[Excess(0.0)], stack),
        Table::new("Assumed shape", "SASS instructions", "explicit", &[Mean(1.02)], shapes),
    ])
}

/// A kernel's PTX file, and the entry that the suite's launches run.
fn find(library: &str, kernel: &Kernel) -> Result<(PathBuf, String)> {
    for file in fs::read_dir(Path::new(env!("OUT_DIR")).join(format!("{library}.cuf")))? {
        let path = file?.path();
        if path.extension() != Some("ptx".as_ref()) {
            continue;
        }
        let (ptx, module) = (fs::read_to_string(&path)?, format!("{}_m$", kernel.name));
        let names = ptx.split(".entry ").skip(1).filter_map(|rest| rest.split('(').next());
        let entries: Vec<_> = names.filter(|name| name.contains(&module)).collect();
        if let Some(entry) =
            entries.iter().find(|name| name.ends_with("$proved")).or(entries.first())
        {
            return Ok((path, entry.to_string()));
        }
    }
    Err(format!("`{library}` has no PTX for `{}`", kernel.name).into())
}

/// Instructions, registers, and bytes of stack, which any spill takes.
fn measure(cubin: &Path, entry: &str, kernel: &Kernel) -> Result<[f64; 3]> {
    let dump = |what| stdout_of(Command::new("cuobjdump").args([what, "-fun", entry]).arg(cubin));
    let parse = |line: &str| {
        let (address, rest) = line.trim().strip_prefix("/*")?.split_once("*/")?;
        let text = rest.split_once(';')?.0.trim();
        Some((u64::from_str_radix(address, 16).ok()?, text.to_owned())).filter(|_| text != "NOP")
    };
    let code: Vec<_> = dump("-sass")?.lines().filter_map(parse).collect();
    let usage = dump("-res-usage")?;
    let resource = |name| -> Result<f64> {
        let figure = usage.split_whitespace().find_map(|word| word.strip_prefix(name));
        Ok(figure.ok_or_else(|| format!("no {name} for `{entry}`"))?.parse()?)
    };
    let instructions = instructions(&code, kernel.loops);
    let instructions = instructions.ok_or_else(|| format!("cannot find the loops of `{entry}`"))?;
    Ok([instructions, resource("REG:")?, resource("STACK:")?])
}

/// The whole kernel, or one pass of each of these loops. Of a loop's copies the most unrolled counts.
fn instructions(code: &[Instruction], wanted: &[(&str, usize)]) -> Option<f64> {
    if wanted.is_empty() {
        // The last is a branch to itself, which nothing reaches.
        return Some(code.len().checked_sub(1)? as f64);
    }
    let mut loops = loops(code);
    loops.retain(|body| self::loops(body).len() == 1);
    let mut total = 0.0;
    for &(marker, each_pass) in wanted {
        let marks = |body: &[Instruction]| body.iter().filter(|it| it.1.contains(marker)).count();
        let body = loops.iter().filter(|it| marks(it) > 0).max_by_key(|it| marks(it))?;
        total += (body.len() * each_pass) as f64 / marks(body) as f64;
        loops.retain(|body| marks(body) == 0);
    }
    Some(total)
}

/// The spans of the backward branches.
fn loops(code: &[Instruction]) -> Vec<&[Instruction]> {
    let body = |(end, (_, text)): (usize, &Instruction)| {
        let target = text.split_once("BRA")?.1.rsplit_once("0x")?.1;
        let target = u64::from_str_radix(target, 16).ok()?;
        Some(&code[code[..end].iter().position(|&(address, _)| address == target)?..=end])
    };
    code.iter().enumerate().filter_map(body).collect()
}

#[test]
fn a_pass_is_a_share_of_the_most_unrolled_inner_loop() {
    let text = [
        "MOV",
        "LDG",
        "FFMA",
        "FFMA",
        "@P0 BRA 0x10",
        "LDG",
        "FFMA",
        "@P0 BRA 0x50",
        "@P1 BRA 0x0",
        "EXIT",
        "BRA 0xa0",
    ];
    let code: Vec<_> = (0..).step_by(16).zip(text.map(String::from)).collect();
    assert_eq!(instructions(&code, &[("FFMA", 1)]), Some(2.0));
    assert_eq!(instructions(&code, &[("DFMA", 1)]), None);
    assert_eq!(instructions(&code, &[]), Some(10.0));
}
