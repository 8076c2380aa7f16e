//! Runs each program of `tests/programs`. One checks itself, and one in `faults` says on the line
//! that must fail what the message must hold.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Folder, Ran, turn};

pub fn programs(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let paths: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|it| it.is_file() && it.extension().is_none_or(|it| it != "stdout"))
        .collect();
    assert!(!paths.is_empty());
    paths
}

pub fn with_file(folder: &Folder, line: &str, path: &Path) -> Command {
    eprintln!("{line} {}", path.display());
    let mut command = folder.command(line);
    command.arg(path);
    command
}

#[test]
fn programs_pass_in_debug_and_release() {
    let (_turn, folder) = (turn(), Folder::new());
    for path in programs("tests/programs") {
        for line in ["cargo-cuf cuf run", "cargo-cuf cuf run --release"] {
            let ran = Ran::of(&mut with_file(&folder, line, &path)).exits(0);
            // A program that does not check itself has its output beside it.
            if let Ok(expected) = fs::read_to_string(path.with_extension("stdout")) {
                assert_eq!(ran.stdout, expected);
            }
        }
    }
}

#[test]
fn programs_leak_nothing_and_touch_only_their_own_memory() {
    if !cuf_test_support::have("valgrind") {
        return;
    }
    let (_turn, folder) = (turn(), Folder::new());
    for path in programs("tests/programs") {
        Ran::of(&mut with_file(&folder, "cargo-cuf cuf build -o program", &path)).exits(0);
        folder.run("valgrind -q --leak-check=full --errors-for-leak-kinds=definite --error-exitcode=9 ./program").exits(0);
    }
}

#[test]
fn a_fault_names_its_line_and_cause() {
    expect_faults("tests/programs/faults", "cargo-cuf cuf run");
}

/// Runs each program of a folder with the command `run`.
pub fn expect_faults(programs_in: &str, run: &str) {
    let (_turn, folder) = (turn(), Folder::new());
    for path in programs(programs_in) {
        let text = fs::read_to_string(&path).unwrap();
        let marked =
            |(line, text): (usize, &str)| Some((line, text.split_once("! fault: ")?.1.to_owned()));
        let (line, message) = (1..).zip(text.lines()).find_map(marked).unwrap();
        let place = format!("{}:{line}: ", path.file_name().unwrap().display());
        Ran::of(&mut with_file(&folder, run, &path)).exits(2).says(&place).says(&message);
    }
}
