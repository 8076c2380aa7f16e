//! Chooses the paths that cargo watches for a build's inputs.
//!
//! Cargo runs a script every time if a watched path is missing, or if anything at any depth under it
//! changed during the last build. So neither a missing path nor a target folder may be watched.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::{cargo, sources};

/// What to watch so that an edit, addition or removal among `inputs` is seen.
pub(crate) fn paths<'a>(
    root: &Path,
    out_dir: &Path,
    inputs: impl Iterator<Item = &'a PathBuf>,
) -> BTreeSet<PathBuf> {
    let out_dir = out_dir.canonicalize().unwrap_or_else(|_| out_dir.to_owned());
    let mut watcher = Watcher { root, out_dir, seen: HashSet::new(), watched: BTreeSet::new() };
    inputs.for_each(|input| watcher.add(input));
    watcher.watched
}

struct Watcher<'a> {
    root: &'a Path,
    out_dir: PathBuf,
    seen: HashSet<PathBuf>,
    watched: BTreeSet<PathBuf>,
}

impl Watcher<'_> {
    fn add(&mut self, input: &Path) {
        // What is missing, or cannot be spelt to cargo, is seen through the folder above it.
        let usable = |path: &&Path| cargo::spell(path).is_some() && self.root.join(path).exists();
        let Some(path) = input.ancestors().find(usable) else { return };
        let full = self.root.join(path);
        let Ok(real) = full.canonicalize() else { return };
        // The build script writes what is under `OUT_DIR` anew on each run.
        if real.starts_with(&self.out_dir) {
            return;
        }
        if !self.out_dir.starts_with(&real) && !sources::is_target_folder(&real.join("target")) {
            self.watched.insert(if path == Path::new("") { ".".into() } else { path.to_owned() });
        } else if self.seen.insert(real) {
            for entry in fs::read_dir(&full).into_iter().flatten().flatten() {
                if entry.path().is_dir() && !sources::is_ignored(&entry.path()) {
                    self.add(&path.join(entry.file_name()));
                }
            }
        }
    }
}
