//! The folder for what this tool builds and finds for itself.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};

pub fn folder() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(folder.context("there is no home folder for a cache: set XDG_CACHE_HOME")?.join("cargo-cuf"))
}

/// A place in the cache for each `key`.
pub fn entry(name: &str, key: impl Hash) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    Ok(folder()?.join(format!("{name}-{:016x}", hasher.finish())))
}

/// A folder that goes when it is dropped. Those that killed runs have left go after a day.
pub fn scratch() -> Result<tempfile::TempDir> {
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    // In the cache, because the system's temporary folder may not allow programs to run.
    let in_cache = folder().and_then(|folder| {
        let folder = folder.join("scratch");
        fs::create_dir_all(&folder)?;
        for entry in fs::read_dir(&folder)?.flatten() {
            let changed = entry.metadata().and_then(|it| it.modified());
            if changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > DAY)) {
                _ = fs::remove_dir_all(entry.path());
            }
        }
        Ok(tempfile::tempdir_in(folder)?)
    });
    in_cache.or_else(|_| tempfile::tempdir()).context("cannot make a folder for the objects")
}

/// The path that `find` gave this very executable before, if it still exists, and else what it gives
/// now. Asking cargo or rustc takes longer than all the rest of building a small program.
pub fn remember(name: &str, find: impl FnOnce() -> Result<PathBuf>) -> Result<PathBuf> {
    let tool = env::current_exe()?;
    let link =
        entry(&format!("found-{name}"), (&tool, ["RUSTC", "RUSTUP_TOOLCHAIN"].map(env::var_os)));
    let Ok(link) = link else { return find() };
    let changed = |path| fs::symlink_metadata(path).map(|it| (it.ctime(), it.ctime_nsec())).ok();
    if let Some(path) = fs::canonicalize(&link).ok().filter(|_| changed(&link) > changed(&tool)) {
        return Ok(path);
    }
    let path = find()?;
    // Without the link, the next run only takes longer.
    _ = fs::create_dir_all(folder()?);
    _ = fs::remove_file(&link);
    _ = symlink(&path, &link);
    Ok(path)
}
