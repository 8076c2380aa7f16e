//! Measures our kernels beside their twins, and the tool, in one run: `cargo run --release -p cuf-benches`.
//!
//! It exits with 1 if a ratio is above its limit.

mod cpu;
mod hello;
mod sass;

use std::error::Error;
use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// One comparison. Less is better.
struct Row {
    what: &'static str,
    unit: &'static str,
    ours: f64,
    twin: f64,
    limit: f64,
}

fn main() -> Result<ExitCode> {
    if cfg!(debug_assertions) {
        return Err("the Rust twins need `--release`".into());
    }
    let rows: Vec<_> =
        sass::rows()?.into_iter().chain(cpu::rows()?).chain([hello::row()?]).collect();
    println!("{:<32}{:<22}{:>8}{:>8}{:>8}{:>8}", "what", "unit", "ours", "twin", "ratio", "limit");
    for Row { what, unit, ours, twin, limit } in &rows {
        println!("{what:<32}{unit:<22}{ours:>8.2}{twin:>8.2}{:>8.2}{limit:>8.2}", ours / twin);
    }
    Ok(if rows.iter().all(|row| row.ours <= row.limit * row.twin) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

#[test]
fn ptxas_accepts_the_ptx() {
    cuf_test_support::assemble_library(env!("OUT_DIR"), "gpu");
    cuf_test_support::assemble_library(env!("OUT_DIR"), "cpu");
}
