//! What cargo tells a build script, and what the script tells cargo.
//!
//! Invariant: only this file writes to stdout, and nothing in a directive can end its line.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cuf_driver::{Host, Jobs, Message, Mpi};

use crate::{Error, tool};

static JOBSERVER: LazyLock<Option<jobserver::Client>> = LazyLock::new(|| {
    // SAFETY: the descriptors are cargo's, open for the life of the script, and are checked to be pipes
    // and then duplicated.
    unsafe { jobserver::Client::from_env_ext(true) }.client.ok()
});

/// The build script's environment.
pub(crate) struct Cargo {
    pub root: PathBuf,
    pub out_dir: PathBuf,
    pub host: Host,
    pub jobs: Jobs,
    /// The package's folder, as rustc would put it in debug information.
    pub debug_root: PathBuf,
    /// Whether the package has a `links` key, without which cargo tells its dependents nothing.
    pub exports: bool,
    /// Whether the crate is only being documented or checked, so that nothing will be linked.
    pub for_docs: bool,
    pub package: String,
    version: String,
}

impl Cargo {
    pub fn from_env() -> Result<Cargo, Error> {
        let text = |name| required(name).map(|value| value.to_string_lossy().into_owned());
        let optional = |name| env::var(name).unwrap_or_default();
        let (root, flags) =
            (PathBuf::from(required("CARGO_MANIFEST_DIR")?), optional("CARGO_ENCODED_RUSTFLAGS"));
        Ok(Cargo {
            out_dir: required("OUT_DIR")?.into(),
            debug_root: remapped(&root, &flags),
            root,
            host: Host {
                cpu: target_cpu(&flags),
                debug: !matches!(&*optional("DEBUG"), "" | "false" | "0" | "none"),
                // `s` and `z` ask for small code.
                opt_level: text("OPT_LEVEL").map_or(0, |level| level.parse().unwrap_or(1)),
                ..tool::portable_host(&text("TARGET")?)?
            },
            jobs: Jobs {
                most: optional("NUM_JOBS").parse().unwrap_or(1),
                server: JOBSERVER.clone(),
            },
            exports: env::var_os("CARGO_MANIFEST_LINKS").is_some(),
            for_docs: env::var_os("DOCS_RS").is_some(),
            package: text("CARGO_PKG_NAME")?,
            version: text("CARGO_PKG_VERSION")?,
        })
    }

    /// The hash tells apart two versions of a package, and names that differ only in punctuation.
    pub fn symbol_prefix(&self, library: &str) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.package, &self.version, library).hash(&mut hasher);
        let names = format!("{}_{library}", self.package);
        let names = names.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!("{names}_{:08x}", hasher.finish() as u32)
    }
}

/// The bindings name the library themselves, so that it goes only where they are included.
pub(crate) fn search_for_libraries_in(folder: &Path) -> Result<(), Error> {
    give_path(tool::LINK_SEARCH, folder)
}

/// Puts a library's objects in the package's library crate, even if that leaves its bindings out.
pub(crate) fn bundle(library: &str) {
    println!("cargo:rustc-link-lib=static={library}");
}

pub(crate) fn tell_dependents(key: &str, path: &Path) -> Result<(), Error> {
    give_path(&format!("cargo:{key}="), path)
}

fn give_path(directive: &str, path: &Path) -> Result<(), Error> {
    let unspellable = || Error::file("tell cargo of", path, "the path is not one line of UTF-8");
    println!("{directive}{}", spell(path).ok_or_else(unspellable)?);
    Ok(())
}

pub(crate) fn link(mpi: &Mpi) {
    // These come from words of one line.
    mpi.library_dirs.iter().for_each(|dir| println!("{}{}", tool::LINK_SEARCH, dir.display()));
    mpi.link_args.iter().for_each(|arg| println!("cargo:rustc-link-arg={arg}"));
    // The first goes with the package's library to its users. An executable beside that gets only the second.
    mpi.libraries
        .iter()
        .for_each(|name| println!("cargo:rustc-link-lib={name}\ncargo:rustc-link-arg=-l{name}"));
}

pub(crate) fn rerun_on(paths: &BTreeSet<PathBuf>) {
    println!("cargo:rerun-if-env-changed=CUF_LLVM");
    println!("cargo:rerun-if-env-changed=DOCS_RS");
    println!("cargo:rerun-if-env-changed={}", crate::mpi::VARIABLE);
    paths.iter().for_each(|path| watch(path));
}

pub(crate) fn watch(path: &Path) {
    spell(path).inspect(|path| println!("cargo:rerun-if-changed={path}"));
}

pub(crate) fn warn(message: &Message) {
    warn_that(&tool::warning_line(message));
}

pub(crate) fn warn_that(text: &str) {
    println!("cargo:warning={}", text.replace(char::is_control, " "));
}

/// A path as a directive's value, if cargo would read the same path back.
pub(crate) fn spell(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| !text.contains(['\n', '\r']) && text.trim_end() == *text)
}

fn required(name: &str) -> Result<OsString, Error> {
    let unset =
        || Error::new(format!("`{name}` is not set: cuf-build runs only in a build script"));
    env::var_os(name).ok_or_else(unset)
}

/// A path after the last `--remap-path-prefix` that applies to it.
fn remapped(path: &Path, encoded_flags: &str) -> PathBuf {
    let flags = encoded_flags.replace("--remap-path-prefix\x1f", "--remap-path-prefix=");
    let remapped = flags.rsplit('\x1f').find_map(|flag| {
        let (from, to) = flag.strip_prefix("--remap-path-prefix=")?.rsplit_once('=')?;
        Some(Path::new(to).join(path.strip_prefix(from).ok()?))
    });
    remapped.unwrap_or_else(|| path.to_owned())
}

/// The last `-C target-cpu`, in any of rustc's spellings.
fn target_cpu(encoded_flags: &str) -> Option<String> {
    encoded_flags.rsplit('\x1f').find_map(|flag| {
        let option = flag.strip_prefix("-C").or(flag.strip_prefix("--codegen=")).unwrap_or(flag);
        let (key, value) = option.split_once('=')?;
        matches!(key, "target-cpu" | "target_cpu").then(|| value.to_owned())
    })
}
