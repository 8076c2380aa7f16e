//! Turns the bytes of a CUDA Fortran file into a syntax tree with spans, and renders diagnostics.
//!
//! Invariants: the crate does no I/O, and it knows nothing of what a name means. Whatever the input, a tree
//! comes back, together with the diagnostics for the statements that were left out of it.

pub mod ast;
mod diagnostic;
mod source;

use std::path::{Path, PathBuf};

pub use diagnostic::{Diagnostic, Severity};
pub use source::{FileId, Position, SourceMap, Span};

/// What the command line tells the preprocessor.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Folders searched by `#include` and `include`, after the including file's own.
    pub includes: Vec<PathBuf>,
    /// Macros, as name and replacement. The name may carry parameters, as in `SQUARE(x)`.
    pub defines: Vec<(String, String)>,
}

/// Preprocesses and parses `file`. Included files come from `read`, and are added to `sources`.
pub fn parse(
    sources: &mut SourceMap,
    file: FileId,
    options: &Options,
    read: &mut dyn FnMut(&Path) -> Option<Vec<u8>>,
) -> (ast::File, Vec<Diagnostic>) {
    let _ = (options, read);
    (ast::File::default(), vec![Diagnostic::unsupported(sources.line_span(file, 1), "parsing")])
}
