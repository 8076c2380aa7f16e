//! Finds the repository's own sources.

use std::fs;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

/// The text of each file under `folders` that has one of `extensions`, in a fixed order.
pub(crate) fn files(folders: &[&str], extensions: &[&str]) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let walk = |folder| {
        let entries = WalkDir::new(root.join(folder)).sort_by_file_name().into_iter();
        entries.filter_entry(|entry| entry.file_name() != "target").map(Result::unwrap)
    };
    let is_wanted = |entry: &DirEntry| {
        entry.path().extension().is_some_and(|it| extensions.iter().any(|wanted| it == *wanted))
    };
    let read = |entry: DirEntry| String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into();
    folders.iter().flat_map(walk).filter(is_wanted).map(read).collect()
}

/// The Fortran of the tests, without comments other than directives.
pub(crate) fn fortran() -> Vec<String> {
    let folders =
        ["cargo-cuf/tests", "cuf-build/driver/tests", "cuf-build/sema/tests", "examples", "tests"];
    let bare = |text: &String| {
        let lines = text.lines().map(|line| line.split("! ").next().unwrap_or_default().trim_end());
        lines.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
    };
    files(&folders, &["cuf", "f90"]).iter().map(bare).collect()
}
