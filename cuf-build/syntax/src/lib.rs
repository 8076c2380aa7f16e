//! Turns the bytes of a CUDA Fortran file into a syntax tree with spans, and renders diagnostics.
//!
//! Invariants: the crate does no I/O, and it knows nothing of what a name means. Whatever the input, a tree
//! comes back, together with the diagnostics for the statements that were left out of it.

pub mod ast;
mod characters;
mod diagnostic;
mod fixed_form;
mod form;
mod free_form;
pub mod limits;
mod parser;
mod preprocess;
mod progress;
mod sentinel;
mod source;
mod spelling;
mod text;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

pub use diagnostic::{Diagnostic, Severity};
pub use form::{FIXED_FORM_EXTENSIONS, Form};
pub use progress::take_place;
pub use source::{FileId, Position, SourceMap, Span};
pub use spelling::closest;

/// The help for code that names MPI in a build that has none.
pub const NEEDS_MPI: &str = "pass `--mpi`, or in a build script call `Build::mpi`";

/// What the command line tells the preprocessor.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Folders searched by `#include` and `include`, after the including file's own and before
    /// that of the file being parsed.
    pub includes: Vec<PathBuf>,
    /// Macros, as name and replacement. The name may carry parameters, as in `SQUARE(x)`.
    pub defines: Vec<(String, String)>,
    /// The source form. `None` leaves it to the file's extension.
    pub form: Option<Form>,
}

/// Preprocesses and parses `file`. Included files come from `read`, and are added to `sources`.
///
/// After an error the tree lacks statements, so checking its meaning would report errors that are not there.
pub fn parse(
    sources: &mut SourceMap,
    file: FileId,
    options: &Options,
    read: &mut dyn FnMut(&Path) -> Option<Vec<u8>>,
) -> (ast::File, Vec<Diagnostic>) {
    let form = options.form.unwrap_or_else(|| Form::of(sources.path(file)));
    let mut lines = preprocess::Preprocessor::new(sources, file, form, options, read);
    let (statements, openacc) = if form == Form::Free {
        free_form::statements(&mut lines)
    } else {
        let (mut statements, openacc) = fixed_form::statements(&mut lines);
        parser::separate_keywords(&mut statements);
        (statements, openacc)
    };
    let (mut diagnostics, is_whole) = lines.finish();
    let (tree, syntax_errors) = parser::parse(&statements, sources);
    diagnostics.extend(statements.iter().filter_map(|it| characters::undecoded(it, sources)));
    // Only the parser knows whether a directive or a format may hold such a character.
    if syntax_errors.iter().any(Diagnostic::is_error) {
        diagnostics.extend(statements.iter().filter_map(characters::mistyped));
    }
    // A file that was cut short lacks its `end` statements through no fault of its own.
    if is_whole {
        diagnostics.extend(syntax_errors);
    }
    (ast::File { openacc, ..tree }, select(diagnostics, sources))
}

/// Puts diagnostics in source order, with no more than one error for a line: a second is an echo of the first.
fn select(mut diagnostics: Vec<Diagnostic>, sources: &SourceMap) -> Vec<Diagnostic> {
    let mut lines = HashSet::new();
    diagnostics.retain(|diagnostic| {
        !diagnostic.is_error()
            || lines.insert((diagnostic.span.file, sources.line(diagnostic.span)))
    });
    diagnostics.sort_by_key(|diagnostic| diagnostic.span);
    cut_off(&mut diagnostics, sources);
    diagnostics
}

/// Drops the diagnostics of one file that are past the [`limits`], and says so.
pub fn cut_off(diagnostics: &mut Vec<Diagnostic>, sources: &SourceMap) {
    let (mut lines, mut counts) = (HashMap::<_, usize>::new(), [0; 2]);
    diagnostics.retain_mut(|diagnostic| {
        let (span, is_error) = (diagnostic.span, diagnostic.is_error());
        let on_line = lines.entry((span.file, sources.line(span), is_error)).or_default();
        *on_line += 1;
        if *on_line > limits::PER_LINE {
            return false;
        }
        let (most, sort) =
            if is_error { (limits::ERRORS, "errors") } else { (limits::WARNINGS, "warnings") };
        let count = &mut counts[usize::from(is_error)];
        *count += 1;
        if *count == most + 1 {
            let message = format!("more than {most} {sort}; the rest are not shown");
            *diagnostic =
                Diagnostic { severity: diagnostic.severity, ..Diagnostic::error(span, message) };
        }
        *count <= most + 1
    });
}

/// The result of a step that gives up at its first error.
type Outcome<T = ()> = Result<T, Box<Diagnostic>>;
