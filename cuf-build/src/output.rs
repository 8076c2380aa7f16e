//! Writes a library's bindings, PTX and archive under `OUT_DIR`.
//!
//! The bindings are `NAME.rs`, and all else is in the folder `NAME.cuf`. A file that would not
//! change is left untouched. Each run compares every file with what it should hold, so nothing that a
//! killed run left is trusted.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use cuf_driver::Output;

use crate::{Error, exchange, tool};

/// The folder of one library.
pub(crate) struct Folder {
    out_dir: PathBuf,
    name: String,
    path: PathBuf,
    _turn: Option<fs::File>,
}

impl Folder {
    pub fn create(out_dir: &Path, name: &str) -> Result<Folder, Error> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if name.is_empty() || name.starts_with('-') || !name.chars().all(allowed) {
            return Err(Error::new(format!(
                "{name:?} cannot name a library: use ASCII letters, digits, `_` and `-`, as in \"kernels\""
            )));
        }
        let path = out_dir.join(format!("{name}.cuf"));
        fs::create_dir_all(&path).map_err(|cause| Error::file("create", &path, cause))?;
        Ok(Folder {
            out_dir: out_dir.to_owned(),
            name: name.to_owned(),
            _turn: take_turn(&path),
            path,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn archive_path(&self) -> PathBuf {
        self.path.join(format!("lib{}.a", self.name))
    }

    pub fn write(&self, output: &Output) -> Result<(), Error> {
        let mut current =
            HashSet::from([tool::RECORD, exchange::EXPORT].map(|it| self.path.join(it)));
        for artifact in output.ptx.iter().chain(&output.objects) {
            let path = self.out_dir.join(&artifact.path);
            update(&path, &artifact.bytes)?;
            current.insert(path);
        }
        if !output.objects.is_empty() {
            let path = self.archive_path();
            update(&path, &self.archive(output)?)?;
            current.insert(path);
        }
        let entries =
            fs::read_dir(&self.path).map_err(|cause| Error::file("read", &self.path, cause))?;
        for path in
            entries.flatten().map(|entry| entry.path()).filter(|path| !current.contains(path))
        {
            // Nothing reads what is left, and a killed build's `ar` may be removing it too.
            _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
        update(&self.out_dir.join(format!("{}.rs", self.name)), output.bindings.as_bytes())
    }

    /// `cc::Build::compile` would also probe for a C compiler, which we have no use for.
    fn archive(&self, output: &Output) -> Result<Vec<u8>, Error> {
        // The `ar` of a killed build may still be running, and ours would add to what one left.
        let scratch = self.path.join(format!("new-{}.a", std::process::id()));
        _ = fs::remove_file(&scratch);
        let found = cc::Build::new().cargo_metadata(false).cargo_warnings(false).try_get_archiver();
        let mut ar =
            found.map_err(|cause| Error::new(format!("cannot find an archiver: {cause}")))?;
        ar.current_dir(&self.out_dir).arg("qcsD").arg(&scratch);
        let ran = ar.args(output.objects.iter().map(|object| &object.path)).output();
        let program = Path::new(ar.get_program());
        let ran = ran.map_err(|cause| {
            Error::file("run", program, format!("{cause}; install binutils, or set `AR`"))
        })?;
        if !ran.status.success() {
            let said = String::from_utf8_lossy(&ran.stderr);
            return Err(Error::file(
                "archive the objects with",
                program,
                format!("{}\n{said}", ran.status),
            ));
        }
        fs::read(&scratch).map_err(|cause| Error::file("read", &scratch, cause))
    }
}

/// Waits until no other script has the folder. That of a killed cargo runs on, and must not write last.
fn take_turn(folder: &Path) -> Option<fs::File> {
    let folder = fs::File::open(folder).ok()?;
    #[cfg(unix)]
    // SAFETY: the descriptor is open. A file system with no locks refuses, which cargo also lets pass.
    unsafe {
        libc::flock(std::os::fd::AsRawFd::as_raw_fd(&folder), libc::LOCK_EX)
    };
    Some(folder)
}

/// Writes a file, unless it already has these contents.
pub(crate) fn update(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    fs::write(path, bytes).map_err(|cause| Error::file("write", path, cause))
}
