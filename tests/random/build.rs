//! Writes the random kernels and a table of them, and compiles them with fusing off.

mod generator;

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

/// Files are what compiles in parallel.
const CASES_PER_FILE: usize = 10;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("`OUT_DIR` is not set")?);
    let (first, count) = (setting("CUF_RANDOM_SEED", 0)?, setting("CUF_RANDOM_CASES", 100)?);
    let seeds: Vec<u64> = (first..first + count).collect();
    let mut build = cuf_build::Build::new();
    build.file("fortran/basics.cuf").fuse(false);
    let mut table = String::new();
    for (number, seeds) in seeds.chunks(CASES_PER_FILE).enumerate() {
        let mut text = String::new();
        for &seed in seeds {
            let source = generator::module(seed);
            writeln!(table, "case!({seed}, case_{seed}, {source:?}),")?;
            text += &source;
        }
        let path = out_dir.join(format!("cases_{number}.cuf"));
        // Cargo watches the file, so touching it would run this script at every build.
        if fs::read_to_string(&path).ok().as_ref() != Some(&text) {
            fs::write(&path, text)?;
        }
        build.file(path);
    }
    fs::write(out_dir.join("cases.rs"), format!("&[\n{table}]"))?;
    build.compile("random");
    Ok(())
}

fn setting(name: &str, default: u64) -> Result<u64, String> {
    println!("cargo:rerun-if-env-changed={name}");
    let Ok(text) = env::var(name) else { return Ok(default) };
    let number: u32 = text.parse().map_err(|error| format!("{name} is `{text}`: {error}"))?;
    Ok(number.into())
}
