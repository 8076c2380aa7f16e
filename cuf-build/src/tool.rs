//! What `cargo cuf` shares with the build scripts that it runs. It is no part of the public API.

use std::path::Path;

use cuf_driver::{Config, Host, Message};
use serde::{Deserialize, Serialize};

pub use crate::mpi::find_mpi;
pub use crate::sources::{complete, is_source, walk};
use crate::{Error, output};

/// Starts the directive that names a library's folder. It is printed even when the build fails.
pub const LINK_SEARCH: &str = "cargo:rustc-link-search=native=";
pub(crate) const RECORD: &str = "record";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// How a library was last built, and what came of it.
#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    /// The settings, unless they were wrong.
    pub config: Option<Config>,
    /// The errors and warnings.
    pub messages: Vec<Message>,
    /// Why the build failed, if it did.
    pub failure: Option<String>,
}

impl Record {
    /// The record in a library's folder, if this version of cuf-build left one there.
    pub fn read(folder: &Path) -> Option<Record> {
        let bytes = std::fs::read(folder.join(RECORD)).ok()?;
        let (version, rest) = postcard::take_from_bytes::<&str>(&bytes).ok()?;
        (version == VERSION).then(|| postcard::from_bytes(rest).ok())?
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<(), Error> {
        let path = folder.join(RECORD);
        match postcard::to_allocvec(&(VERSION, self)) {
            Ok(bytes) => output::update(&path, &bytes),
            // Serde takes only UTF-8 paths. Without a record the tool shows cargo's own report.
            Err(_) => output::update(&path, &[]),
        }
    }
}

/// The number of an architecture such as `sm_90`.
pub fn architecture(name: &str) -> Result<u32, Error> {
    let spell = |arch| format!("sm_{arch}");
    cuf_driver::architectures().find(|&arch| spell(arch) == name).ok_or_else(|| {
        let known = cuf_driver::architectures().map(spell).collect::<Vec<_>>().join(", ");
        Error::new(format!("unknown GPU architecture {name:?}: choose from {known}"))
    })
}

/// Any machine of a target that we support.
pub fn portable_host(triple: &str) -> Result<Host, Error> {
    match triple.split('-').collect::<Vec<_>>()[..] {
        ["x86_64" | "aarch64", _, "linux"] | ["x86_64" | "aarch64", _, "linux", "gnu" | "musl"] => {
            Ok(Host { triple: triple.to_owned(), cpu: None, debug: false, opt_level: 0 })
        }
        _ => Err(Error::new(format!(
            "the target `{triple}` is not supported: CUDA Fortran is compiled for Linux on x86-64 or AArch64"
        ))),
    }
}

/// A warning as cargo is given it: one line, whatever its file is called.
pub fn warning_line(message: &Message) -> String {
    message.short.replace(char::is_control, " ").trim_end().to_owned()
}

/// The count of errors, in rustc's words.
pub fn previous_errors(messages: &[Message]) -> String {
    let count = messages.iter().filter(|message| message.is_error).count();
    format!("{count} previous error{}", if count == 1 { "" } else { "s" })
}
