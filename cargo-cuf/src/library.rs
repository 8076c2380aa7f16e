//! Builds the simulator and the runtime from the source that this tool came from.
//!
//! Each one's cache is an ordinary cargo package that depends on it, so cargo's own locks and
//! fingerprints keep it whole and current.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};

use crate::cache;
use crate::cargo::{self, Flags, Show};
use crate::source::{self, Source};

/// One of our packages that is built as a shared library.
pub struct Library {
    /// Names a shared library to use in its place.
    pub variable: &'static str,
    /// Follows `cuf-` in the package's name, and `cuf-sys/` in its folder's.
    name: &'static str,
    what: &'static str,
}

/// Its variable also tells the runtime where it is.
pub const SIMULATOR: Library =
    Library { variable: "CUF_SIM_LIBRARY", name: "sim", what: "simulator" };
/// The static library is beside the shared one.
pub const RUNTIME: Library = Library { variable: "CUF_RUNTIME", name: "runtime", what: "runtime" };

impl Library {
    /// As [`build`](Self::build) for this machine, but cargo is asked only once after an install.
    pub fn find(&self, flags: &Flags) -> Result<PathBuf> {
        self.named().unwrap_or_else(|| cache::remember(self.name, || self.build(flags)))
    }

    /// The library's path, for the target that `flags` name.
    pub fn build(&self, flags: &Flags) -> Result<PathBuf> {
        if let Some(path) = self.named() {
            return path;
        }
        let Library { name, what, .. } = self;
        let rustc = cargo::rustc_version()?;
        let target = flags.value("--target").map_or_else(|| cargo::host(&rustc), Ok)?;
        let package = format!("cuf-{name}");
        let source = Source::of_this_tool()?;
        let dependency = source.dependency(&package, &format!("cuf-sys/{name}"));
        let folder =
            cache::entry(&format!("{name}-{}", source::VERSION), (&dependency, &rustc, target))?;
        let manifest = write_package(&folder, &package, &dependency, source.lock_file(&[&package]))
            .with_context(|| format!("cannot write to `{}`", folder.display()))?;

        let offline = flags.has("--offline") || flags.has("--frozen");
        let mut own = if offline { Flags::default().with("--offline") } else { Flags::default() };
        if flags.has("--quiet") {
            own = own.with("--quiet");
        }
        let own = own
            .with("--release")
            .with(format!("--package={package}"))
            .with(format!("--target={target}"))
            .with(format!("--manifest-path={}", manifest.display()))
            .with(format!("--target-dir={}", folder.join("target").display()));
        let mut built = cargo::build("build", &own, Show::Progress)?;
        // It is the one file that cargo does not make again, if a kill or a full disk cut it short.
        if built.mentions("failed to parse lock file") {
            _ = fs::remove_file(folder.join("Cargo.lock"));
            built = cargo::build("build", &own, Show::Progress)?;
        }
        let ours = built.artifacts.iter().filter(|it| it.target.name == format!("cuf_{name}"));
        match ours.flat_map(|it| &it.filenames).find(|file| file.extension() == Some("so")) {
            Some(library) if built.status.success() => Ok(library.into()),
            _ => {
                built.show_held();
                bail!("could not build the {what} in `{}`", folder.display())
            }
        }
    }

    fn named(&self) -> Option<Result<PathBuf>> {
        let path = env::var_os(self.variable).filter(|path| !path.is_empty())?;
        // Cargo runs each package's tests in that package's folder.
        Some(
            fs::canonicalize(&path)
                .with_context(|| format!("{} is `{}`", self.variable, path.display())),
        )
    }
}

fn write_package(
    folder: &Path,
    package: &str,
    dependency: &str,
    lock_file: Option<String>,
) -> Result<PathBuf> {
    let text = format!(
        "[package]\nname = \"{package}-cache\"\nedition = \"2024\"\n\n[lib]\npath = \"lib.rs\"\n\n\
         [dependencies]\n{dependency}\n\n[workspace]\n"
    );
    let manifest = folder.join("Cargo.toml");
    if fs::read_to_string(&manifest).ok().as_ref() != Some(&text) {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("lib.rs"), "")?;
        let lock_file = lock_file.map(|text| (folder.join("Cargo.lock"), text));
        for (path, text) in lock_file.into_iter().chain([(manifest.clone(), text)]) {
            // Another run may be about to read it.
            let whole = tempfile::NamedTempFile::new_in(folder)?;
            fs::write(&whole, text)?;
            whole.persist(path)?;
        }
    }
    Ok(manifest)
}
