//! Builds the simulator's library from the source that this tool came from.
//!
//! The cache is an ordinary cargo package that depends on the simulator. Cargo is asked every time, so
//! its own locks and fingerprints keep the library whole and current.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};

use crate::cargo::{self, Flags, Show};
use crate::source::{self, Source};

/// Tells the runtime where the library is.
pub const VARIABLE: &str = "CUF_SIM_LIBRARY";

/// The library's path, for the target that `flags` name.
pub fn library(flags: &Flags) -> Result<PathBuf> {
    if let Some(path) = env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
        // Cargo runs each package's tests in that package's folder.
        return fs::canonicalize(&path)
            .with_context(|| format!("{VARIABLE} is `{}`", path.display()));
    }
    let rustc = cargo::rustc_version()?;
    let target = flags.value("--target").map_or_else(|| cargo::host(&rustc), Ok)?;
    let dependency = Source::of_this_tool()?.dependency("cuf-sim", "cuf-sys/sim");
    let mut hasher = DefaultHasher::new();
    (&dependency, &rustc, target).hash(&mut hasher);
    let folder = cache()?.join(format!("sim-{}-{:016x}", source::VERSION, hasher.finish()));
    let manifest = write_package(&folder, &dependency)
        .with_context(|| format!("cannot write to `{}`", folder.display()))?;

    let offline = flags.has("--offline") || flags.has("--frozen");
    let mut own = if offline { Flags::default().with("--offline") } else { Flags::default() };
    if flags.has("--quiet") {
        own = own.with("--quiet");
    }
    let own = own
        .with("--release")
        .with("--package=cuf-sim")
        .with(format!("--target={target}"))
        .with(format!("--manifest-path={}", manifest.display()))
        .with(format!("--target-dir={}", folder.join("target").display()));
    let built = cargo::build("build", &own, Show::Progress)?;
    let files = built.artifacts.iter().filter(|artifact| artifact.target.name == "cuf_sim");
    match files.flat_map(|artifact| &artifact.filenames).find(|file| file.extension() == Some("so"))
    {
        Some(library) if built.status.success() => Ok(library.into()),
        _ => {
            built.show_held();
            bail!("could not build the simulator in `{}`", folder.display())
        }
    }
}

/// The folder for what this tool builds for itself.
pub fn cache() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(folder.context("there is no home folder for a cache: set XDG_CACHE_HOME")?.join("cargo-cuf"))
}

fn write_package(folder: &Path, dependency: &str) -> Result<PathBuf> {
    let text = format!(
        "[package]\nname = \"cuf-sim-cache\"\nedition = \"2024\"\n\n[lib]\npath = \"lib.rs\"\n\n\
         [dependencies]\n{dependency}\n\n[workspace]\n"
    );
    let manifest = folder.join("Cargo.toml");
    if fs::read_to_string(&manifest).ok().as_ref() != Some(&text) {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("lib.rs"), "")?;
        // Another run may be about to read it.
        let whole = tempfile::NamedTempFile::new_in(folder)?;
        fs::write(&whole, text)?;
        whole.persist(&manifest)?;
    }
    Ok(manifest)
}
