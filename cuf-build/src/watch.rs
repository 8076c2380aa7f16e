//! Chooses the paths that cargo watches for a build's inputs.
//!
//! Cargo runs a script every time if a watched path is missing, or if anything at any depth under it
//! changed during the last build. So a missing path is watched through a link to it, which cargo
//! passes over for as long as it dangles. The folder above it might hold the target folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use crate::cargo::{self, Cargo};

/// What to watch so that an edit, addition or removal among `inputs` is seen. It makes the folder `links` anew.
pub(crate) fn paths<'a>(
    cargo: &Cargo,
    links: &Path,
    inputs: impl Iterator<Item = &'a PathBuf>,
) -> BTreeSet<PathBuf> {
    let root = &cargo.root;
    let out_dir = cargo.out_dir.canonicalize().unwrap_or_else(|_| cargo.out_dir.clone());
    _ = fs::remove_dir_all(links);
    let mut watched = BTreeSet::new();
    for (number, input) in inputs.enumerate() {
        // What cannot be spelt to cargo is seen through the folder above it.
        let usable = |path: &&Path| cargo::spell(path).is_some() && root.join(path).exists();
        let Some(path) = input.ancestors().find(usable) else { continue };
        let Ok(real) = root.join(path).canonicalize() else { continue };
        // The build script writes what is under `OUT_DIR` anew on each run.
        if real.starts_with(&out_dir) {
            continue;
        }
        let full = root.join(input);
        if !full.exists() && link(&full, links, number).is_ok() {
            watched.insert(links.to_owned());
            continue;
        }
        let path = if path == Path::new("") { Path::new(".") } else { path };
        if watched.insert(path.to_owned()) && out_dir.starts_with(&real) {
            cargo::warn_that(&format!(
                "`{}` holds cargo's target folder, so every build must look there for new Fortran \
                 files: give the sources a folder of their own",
                path.display()
            ));
        }
    }
    watched
}

fn link(target: &Path, folder: &Path, number: usize) -> io::Result<()> {
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_file as symlink;

    fs::create_dir_all(folder)?;
    symlink(target, folder.join(number.to_string()))?;
    fs::File::open(folder)?.set_modified(SystemTime::UNIX_EPOCH)
}
