//! `seed-fuzzer FOLDER` writes each target's seeds to `FOLDER/TARGET`, and its dictionary to `FOLDER/TARGET.dict`.

use std::path::PathBuf;
use std::{env, fs, io};

use cuf_robustness::{Mangler, TARGETS};

fn main() -> io::Result<()> {
    let usage = || io::Error::other("usage: seed-fuzzer FOLDER");
    let root = PathBuf::from(env::args_os().nth(1).ok_or_else(usage)?);
    for target in TARGETS {
        let folder = root.join(target.name);
        fs::create_dir_all(&folder)?;
        for (number, seed) in (target.seeds)().iter().enumerate() {
            fs::write(folder.join(format!("seed-{number}")), seed)?;
        }
        let entry = |word: &Vec<u8>| {
            let escaped: Vec<_> = word.iter().map(|byte| format!("\\x{byte:02x}")).collect();
            format!("\"{}\"\n", escaped.concat())
        };
        let dictionary: String = Mangler::new(target).words().map(entry).collect();
        fs::write(folder.with_extension("dict"), dictionary)?;
    }
    Ok(())
}
