//! Where this tool came from, so that new crates, the runtime and the simulator come from there too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub enum Source {
    /// The root of a checkout.
    Path(PathBuf),
    Git {
        url: String,
        rev: String,
    },
    /// With its index, unless it is cargo's default.
    Registry(Option<String>),
}

/// What `cargo install` keeps beside the `bin` folder.
#[derive(Deserialize)]
struct Installed {
    installs: BTreeMap<String, IgnoredAny>,
}

impl Source {
    pub fn of_this_tool() -> Result<Source> {
        if let Some(source) = installed_from().as_deref().and_then(Source::parse) {
            return Ok(source);
        }
        let package = Path::new(env!("CARGO_MANIFEST_DIR"));
        // A published package is unpacked into a folder that is named with its version.
        let Some(root) = package.parent().filter(|_| package.ends_with("cargo-cuf")) else {
            return Ok(Source::Registry(None));
        };
        ensure!(
            root.join("cuf-sys/Cargo.toml").is_file(),
            "cargo-cuf was built from `{}`, which is no longer there: install it again",
            root.display()
        );
        Ok(Source::Path(root.to_owned()))
    }

    /// The manifest's line for one of our packages, which is in `folder` of a checkout.
    pub fn dependency(&self, package: &str, folder: &str) -> String {
        let place = match self {
            Source::Path(root) => format!("path = {}", quote(&root.join(folder).to_string_lossy())),
            Source::Git { url, rev } => format!("git = {}, rev = {}", quote(url), quote(rev)),
            Source::Registry(Some(index)) => format!("registry-index = {}", quote(index)),
            Source::Registry(None) => return format!("{package} = \"={VERSION}\""),
        };
        format!("{package} = {{ version = \"={VERSION}\", {place} }}")
    }

    /// The start of a `Cargo.lock` for a crate that depends on `packages`, which cargo completes.
    ///
    /// Unless a git commit is locked, cargo fetches it again, though installing left it in cargo's cache.
    pub fn lock_file(&self, packages: &[&str]) -> Option<String> {
        let Source::Git { url, rev } = self else { return None };
        let source = quote(&format!("git+{url}?rev={rev}#{rev}"));
        let entry = |name| {
            format!(
                "\n[[package]]\nname = \"{name}\"\nversion = \"{VERSION}\"\nsource = {source}\n"
            )
        };
        Some(format!("version = 4\n{}", packages.iter().map(entry).collect::<String>()))
    }

    /// Reads one of cargo's source ids. A path is left to what the compiler recorded.
    fn parse(id: &str) -> Option<Source> {
        if (cargo_metadata::Source { repr: id.to_owned() }).is_crates_io() {
            return Some(Source::Registry(None));
        }
        match id.split_once('+')? {
            ("git", rest) => {
                let (url, rev) = rest.rsplit_once('#')?;
                Some(Source::Git { url: url.split('?').next()?.to_owned(), rev: rev.to_owned() })
            }
            ("registry", index) => Some(Source::Registry(Some(index.to_owned()))),
            ("sparse", _) => Some(Source::Registry(Some(id.to_owned()))),
            _ => None,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Source::Path(root) => write!(f, "{}", root.display()),
            Source::Git { url, rev } => write!(f, "{url} at {rev}"),
            Source::Registry(index) => {
                f.write_str(index.as_deref().unwrap_or("cargo's default registry"))
            }
        }
    }
}

/// Every JSON string is also a TOML string.
fn quote(text: &str) -> serde_json::Value {
    text.into()
}

/// The source id that `cargo install` recorded for this executable.
fn installed_from() -> Option<String> {
    let executable = env::current_exe().ok()?;
    let bin = executable.parent().filter(|folder| folder.ends_with("bin"))?;
    let installed: Installed =
        serde_json::from_slice(&fs::read(bin.with_file_name(".crates2.json")).ok()?).ok()?;
    let start = format!("cargo-cuf {VERSION} (");
    installed
        .installs
        .keys()
        .find_map(|key| Some(key.strip_prefix(&start)?.strip_suffix(')')?.to_owned()))
}
