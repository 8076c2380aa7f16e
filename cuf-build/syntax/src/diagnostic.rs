//! Errors and warnings of every stage, and their rendering in rustc's manner.

use std::fmt::Display;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::{FileId, SourceMap, Span};

/// Whether a diagnostic fails the build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// Something to tell the user about a place in their source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Diagnostic {
    /// Whether it fails the build.
    pub severity: Severity,
    /// The place that it is about.
    pub span: Span,
    /// The headline.
    pub message: String,
    /// Text shown at places in the source. One at `span` goes under the primary mark.
    pub labels: Vec<(Span, String)>,
    /// Background.
    pub notes: Vec<String>,
    /// Ways out.
    pub helps: Vec<String>,
    /// A misspelt name, and what was probably meant. One of `helps` says the same.
    pub correction: Option<(String, String)>,
    /// The program may well be right: it is the compiler that falls short.
    pub unsupported: bool,
}

impl Diagnostic {
    /// The program is wrong at `span`.
    pub fn error(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity: Severity::Error,
            span,
            message: message.into(),
            labels: Vec::new(),
            notes: Vec::new(),
            helps: Vec::new(),
            correction: None,
            unsupported: false,
        }
    }

    /// The program is suspect at `span`.
    pub fn warning(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(span, message).into_warning()
    }

    /// An error: the program uses `feature`, which the compiler lacks.
    pub fn unsupported(span: Span, feature: impl Display) -> Diagnostic {
        let error = Diagnostic::error(span, format!("not supported yet: {feature}"));
        Diagnostic { unsupported: true, ..error }
    }

    /// The same words as a warning.
    pub fn into_warning(self) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..self }
    }

    /// Shows `text` at `span`, which may be in any file.
    pub fn label(mut self, span: Span, text: impl Into<String>) -> Diagnostic {
        self.labels.push((span, text.into()));
        self
    }

    /// Adds a way out.
    pub fn help(mut self, text: impl Into<String>) -> Diagnostic {
        self.helps.push(text.into());
        self
    }

    /// Adds, as the first way out, the candidate that `name` at its span is most likely a misspelling of.
    pub fn suggest<S: AsRef<str>>(
        mut self,
        name: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Diagnostic {
        if let Some(meant) = crate::closest(name, candidates) {
            self.helps.insert(0, format!("did you mean `{}`?", meant.as_ref()));
            self.correction = Some((name.to_owned(), meant.as_ref().to_owned()));
        }
        self
    }

    /// Adds background.
    pub fn note(mut self, text: impl Into<String>) -> Diagnostic {
        self.notes.push(text.into());
        self
    }

    /// Whether it fails the build.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The text for a terminal, with `FILE:LINE:COL` and the source lines. It has no final newline.
    pub fn render(&self, sources: &SourceMap, color: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut marks: Vec<Mark<'_>> =
            self.labels.iter().map(|(span, text)| (*span, Some(text.as_str()))).collect();
        match marks.iter().position(|&(span, _)| span == self.span) {
            Some(primary) => marks[..=primary].rotate_right(1),
            None => marks.insert(0, (self.span, None)),
        }
        let mut group = Group::with_title(level.primary_title(&self.message));
        while let Some(&(first, _)) = marks.first() {
            let here: Vec<_> = marks.extract_if(.., |(span, _)| span.file == first.file).collect();
            group = group.element(self.snippet(sources, first.file, &here));
        }
        let group = group
            .elements(self.notes.iter().map(|note| Level::NOTE.message(note)))
            .elements(self.helps.iter().map(|help| Level::HELP.message(help)));
        if color { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }

    /// Only the lines from the first mark to the last are handed over, so the cost is not the file's size.
    fn snippet<'a>(
        &self,
        sources: &'a SourceMap,
        file: FileId,
        marks: &[Mark<'a>],
    ) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
        let all = marks.iter().fold(marks[0].0, |all, &(span, _)| all.to(span));
        let first_line = sources.position(all).line;
        let last_line = sources.position(Span { start: all.end, ..all }).line;
        let start = sources.line_range(file, first_line).start;
        let text = &sources.contents(file)[start..sources.line_range(file, last_line).end];
        let offset = |at: u32| (at as usize - start).min(text.len());
        let annotations = marks.iter().map(|&(span, label)| {
            let kind =
                if span == self.span { AnnotationKind::Primary } else { AnnotationKind::Context };
            kind.span(offset(span.start)..offset(span.end)).label(label)
        });
        Snippet::source(text)
            .line_start(first_line as usize)
            .path(sources.name(file).replace(char::is_control, " "))
            .annotations(annotations)
    }
}

type Mark<'a> = (Span, Option<&'a str>);
