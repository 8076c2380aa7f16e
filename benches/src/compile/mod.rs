//! Times the compiler as a whole process: one kernel file to PTX, and `check` on a large project.
//!
//! Neither command keeps anything of a source from one run to the next.

mod project;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;
use crate::table::Limit::Each;
use crate::table::{Row, Table};
use crate::tool::{Tool, installed, least, seconds, stdout_of};

const LINES: usize = 100_000;

pub fn tables(tool: &Tool) -> Result<Vec<Table>> {
    let mut tables = Vec::new();
    if installed("the time to PTX", &["nvcc"]) {
        tables.extend(to_ptx(tool)?);
    }
    if installed("the time of `check`", &["gfortran", "time"]) {
        tables.extend(check(tool)?);
    }
    Ok(tables)
}

fn to_ptx(tool: &Tool) -> Result<[Table; 2]> {
    let suite = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("suite"))?;
    let mut files: Vec<_> = suite.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    files.retain(|file| file.extension() == Some("cuf".as_ref()));
    files.sort();
    let (mut unchecked, mut checked) = (Vec::new(), Vec::new());
    for file in files {
        let time = |command: &mut Command| {
            seconds(|| match stdout_of(command)?.contains(".entry ") {
                true => Ok(()),
                false => Err(format!("{command:?} made no kernel").into()),
            })
        };
        let ours =
            |flags: &[&str]| time(tool.command()?.args(["emit", "ptx"]).args(flags).arg(&file));
        let mut nvcc = Command::new("nvcc");
        nvcc.args(["-ptx", "-o", "/dev/stdout"]).arg(file.with_extension("cu"));
        let times =
            least(3, [&mut || ours(&["--release"]), &mut || ours(&[]), &mut || time(&mut nvcc)])?;
        let [without, with, peer] = times.map(|time| 1e3 * time);
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        unchecked.push(Row::new(name.clone(), without, peer));
        checked.push(Row::new(name, with, peer));
    }
    Ok([
        Table::new("Source to PTX", "ms", "nvcc", &[Each(0.2)], unchecked),
        Table::new("Source to PTX, with checks", "ms", "nvcc", &[Each(0.2)], checked),
    ])
}

fn check(tool: &Tool) -> Result<[Table; 3]> {
    let folder = tempfile::tempdir()?;
    let (mut times, mut memories, mut growth) = (Vec::new(), Vec::new(), Vec::new());
    for joined in [false, true] {
        let [large, small] = [LINES, LINES / 10].map(|lines| write(folder.path(), lines, joined));
        let (large, small) = (large?, small?);
        let ours =
            |files: &[PathBuf]| seconds(|| stdout_of(tool.command()?.arg("check").args(files)));
        let mut gfortran = Command::new("gfortran");
        gfortran.current_dir(&folder).arg("-fsyntax-only").args(&large);
        let [peer] = least(1, [&mut || seconds(|| stdout_of(&mut gfortran))])?;
        let [time, tenth] = least(3, [&mut || ours(&large), &mut || ours(&small)])?;
        let [memory, memory_of_tenth] = [&large, &small].map(|files| megabytes(tool, files));
        let (memory, memory_of_tenth) = (memory?, memory_of_tenth?);
        let what = if joined { "one file".to_owned() } else { format!("{} files", large.len()) };
        times.push(Row::new(&what, time, peer));
        memories.push(Row::new(&what, memory, 1000.0));
        growth.push(Row::new(format!("{what}, ms"), 1e3 * time, 1e3 * tenth));
        growth.push(Row::new(format!("{what}, MB"), memory, memory_of_tenth));
    }
    let title = "`check` on 100,000 lines";
    Ok([
        Table::new(title, "s", "gfortran", &[Each(1.0)], times),
        Table::new(title, "MB at most", "allowed", &[Each(1.0)], memories),
        // A larger program fits the processor's caches less well.
        Table::new(title, "growth", "a tenth", &[Each(12.0)], growth),
    ])
}

/// Writes a project, and gives its files in the order that gfortran needs.
fn write(folder: &Path, lines: usize, joined: bool) -> Result<Vec<PathBuf>> {
    let modules = project::modules(lines);
    let texts = if joined { vec![modules.concat()] } else { modules };
    let file = |(number, text)| {
        let path = folder.join(format!("{lines}-{number}.f90"));
        fs::write(&path, text)?;
        Ok(path)
    };
    texts.into_iter().enumerate().map(file).collect()
}

/// The peak of our memory, from GNU `time`: the kernel's figure for a child of ours would include our own.
fn megabytes(tool: &Tool, files: &[PathBuf]) -> Result<f64> {
    let mut time = Command::new("time");
    time.args(["-f", "%M", "-o", "/dev/stdout"]).arg(tool.path()?).arg("check").args(files);
    Ok(stdout_of(&mut time)?.trim().parse::<f64>()? * 1024.0 / 1e6)
}
