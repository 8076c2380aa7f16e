//! Finds the source files under folders, and checks the paths and macros of a build.

use std::fs;
use std::path::{Path, PathBuf};

use cuf_driver::Config;
use walkdir::{DirEntry, WalkDir};

use crate::Error;

const EXTENSIONS: [&str; 6] = ["cuf", "f90", "f95", "f03", "f08", "f18"];

/// Checks a configuration, and adds the sources under `dirs` to its files.
pub fn complete(config: &mut Config, dirs: &[PathBuf]) -> Result<(), Error> {
    if let Some((name, _)) = config.defines.iter().find(|(name, _)| !is_macro_name(name)) {
        return Err(Error::new(format!("cannot define {name:?}, which is not a macro's name")));
    }
    for folder in dirs.iter().chain(&config.includes) {
        let unreadable = |cause| Error::file("read the folder", folder, cause);
        fs::read_dir(config.root.join(folder)).map_err(unreadable)?;
    }
    let mut found = Vec::new();
    for dir in dirs {
        found.extend(find(&config.root, dir)?);
    }
    if !found.is_empty() {
        let included = cuf_driver::included(config, &[&config.files[..], &found].concat());
        let is_included = |path: &PathBuf| {
            config.root.join(path).canonicalize().is_ok_and(|path| included.contains(&path))
        };
        // Files that all include each other stay, for the compiler to report the cycle.
        if !config.files.is_empty() || !found.iter().all(is_included) {
            found.retain(|path| !is_included(path));
        }
    }
    config.files.extend(found);
    if config.files.is_empty() {
        return Err(Error::new("there are no source files: name some with `file` or `dir`"));
    }
    Ok(())
}

/// Whether an entry is hidden, or is a folder that a build tool has marked as its own.
fn is_ignored(path: &Path) -> bool {
    let hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    hidden || is_target_folder(path)
}

fn is_target_folder(path: &Path) -> bool {
    ["CACHEDIR.TAG", ".rustc_info.json"].iter().any(|mark| path.join(mark).exists())
}

fn is_macro_name(name: &str) -> bool {
    // A function-like macro has its parameters here.
    let name = name.split_once('(').map_or(name, |(name, _)| name);
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether a file is named as Fortran is.
pub fn is_source(path: &Path) -> bool {
    has_extension(path, &EXTENSIONS) || has_extension(path, &cuf_syntax::FIXED_FORM_EXTENSIONS)
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    extensions.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// All that is under a folder and is not ignored, in the order of its names.
pub fn walk(folder: &Path) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    let wanted = |entry: &DirEntry| entry.depth() == 0 || !is_ignored(entry.path());
    WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted)
}

fn find(root: &Path, dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let full = root.join(dir);
    let shown = |path: &Path| {
        let path = dir.join(path.strip_prefix(&full).unwrap_or(path));
        path.strip_prefix(".").unwrap_or(&path).to_owned()
    };
    let mut found = Vec::new();
    for entry in walk(&full) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_source(entry.path()) => {
                found.push(shown(entry.path()));
            }
            Ok(_) => {}
            Err(error) => {
                // A link that loops holds nothing new, and editors leave dangling ones as locks.
                if let (Some(path), Some(cause)) = (error.path(), error.io_error())
                    && !is_ignored(path)
                    && (is_source(path) || path.is_dir())
                {
                    return Err(Error::file("read", &shown(path), cause));
                }
            }
        }
    }
    if found.is_empty() {
        let (dir, known) = (
            dir.display(),
            [&EXTENSIONS[..], &cuf_syntax::FIXED_FORM_EXTENSIONS].concat().join(", ."),
        );
        return Err(Error::new(format!("there are no source files (.{known}) under `{dir}`")));
    }
    Ok(found)
}
