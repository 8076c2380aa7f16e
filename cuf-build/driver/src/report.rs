//! What the driver tells its caller: diagnostics of the program, and failures of its own.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use cuf_syntax::{Diagnostic, SourceMap, Span};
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
    /// The headline.
    pub text: String,
    /// The place that it is about, and then the others that it labels.
    pub marks: Vec<Mark>,
    /// Background.
    pub notes: Vec<String>,
    /// Ways out.
    pub helps: Vec<String>,
    /// What the first of `helps` would put in place of the first of `marks`.
    pub correction: Option<String>,
}

/// A place in a source, as an editor needs it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    /// The file's path, as it was given.
    pub file: String,
    /// Offsets in the file as it was saved.
    pub bytes: Range<u32>,
    /// The line and the column, from 1, of the first character.
    pub start: (u32, u32),
    /// Those of the character after the last.
    pub end: (u32, u32),
    /// The lines that it touches.
    pub lines: String,
    /// What is said of it.
    pub label: Option<String>,
}

impl Mark {
    fn new(span: Span, label: Option<&String>, sources: &SourceMap) -> Mark {
        let [start, end] = [span.start, span.end].map(|start| {
            let position = sources.position(Span { start, ..span });
            (position.line, position.column)
        });
        Mark {
            file: sources.name(span.file).to_string(),
            bytes: sources.saved_range(span),
            start,
            end,
            lines: sources.lines(span).to_owned(),
            label: label.cloned(),
        }
    }
}

impl Message {
    pub(crate) fn new(diagnostic: &Diagnostic, sources: &SourceMap) -> Message {
        let position = sources.position(diagnostic.span);
        let (own, others): (Vec<_>, Vec<_>) =
            diagnostic.labels.iter().partition(|(span, _)| *span == diagnostic.span);
        let first = Mark::new(diagnostic.span, own.first().map(|(_, label)| label), sources);
        let others = others.iter().map(|(span, label)| Mark::new(*span, Some(label), sources));
        // Where a macro made the name, or the mark covers more, other text would be replaced.
        let correction = diagnostic
            .correction
            .as_ref()
            .filter(|(name, _)| sources.text(diagnostic.span).eq_ignore_ascii_case(name));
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
            text: diagnostic.message.clone(),
            marks: [first].into_iter().chain(others).collect(),
            notes: diagnostic.notes.clone(),
            helps: diagnostic.helps.clone(),
            correction: correction.map(|(_, meant)| meant.clone()),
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
