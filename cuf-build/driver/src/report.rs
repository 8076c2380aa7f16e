//! What the driver tells its caller: diagnostics of the program, and failures of its own.

use std::fmt;
use std::path::PathBuf;

use cuf_syntax::{Diagnostic, SourceMap};
use serde::{Deserialize, Serialize};

/// A diagnostic, ready to show.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    /// Whether it is an error rather than a warning.
    pub is_error: bool,
    /// One line: `FILE:LINE:COL: text`.
    pub short: String,
    /// As rustc would show it.
    pub plain: String,
    /// The same, with a terminal's colours.
    pub colored: String,
}

impl Message {
    pub(crate) fn new(diagnostic: &Diagnostic, sources: &SourceMap) -> Message {
        let position = sources.position(diagnostic.span);
        Message {
            is_error: diagnostic.is_error(),
            short: format!(
                "{}:{}:{}: {}",
                sources.name(position.file),
                position.line,
                position.column,
                diagnostic.message
            ),
            plain: diagnostic.render(sources, false),
            colored: diagnostic.render(sources, true),
        }
    }
}

/// A failure that has no line in the program.
#[derive(Debug)]
pub enum Error {
    /// A source file cannot be read.
    Read(PathBuf, std::io::Error),
    /// The toolchain or the configuration will not do. The text says how to mend that.
    Setup(String),
    /// A fault of the compiler.
    Internal(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Read(path, cause) => write!(f, "cannot read `{}`: {cause}", path.display()),
            Error::Setup(text) => f.write_str(text),
            Error::Internal(text) => {
                write!(f, "internal error in cargo-cuf, not in your code: {text}")
            }
        }
    }
}

impl std::error::Error for Error {}

impl From<cuf_codegen::Error> for Error {
    fn from(error: cuf_codegen::Error) -> Self {
        match error {
            cuf_codegen::Error::Toolchain(text) => Error::Setup(text),
            cuf_codegen::Error::Internal(text) => Error::Internal(text),
        }
    }
}
