//! Joins continuation lines, splits at semicolons and drops comments, giving one `Statement` each.
//!
//! Invariant: every byte keeps its source span, so later errors point at what the user typed.
//! Keywords are unknown here, but for `include`, which makes a line and not a statement.

use std::ops::Range;

use crate::ast::Doc;
use crate::preprocess::Preprocessor;
use crate::sentinel::{Sentinel, sentinel};
use crate::text::{Origin, Text, skip, skip_blanks, string_end};
use crate::{Diagnostic, Span};

/// One statement or directive, which is not blank.
#[derive(Debug, Default)]
pub(crate) struct Statement {
    pub text: Text,
    /// `text` in lower case, offset for offset.
    pub lower: String,
    /// `Cuf` or `Directive`, which is not part of `text`.
    pub sentinel: Option<Sentinel>,
    pub doc: Doc,
}

/// The statements of a file, and its `!$acc` lines.
pub(crate) fn statements(lines: &mut Preprocessor<'_>) -> (Vec<Statement>, Vec<Span>) {
    let mut splitter = Splitter::default();
    while let Some(line) = lines.next_line(splitter.quote) {
        splitter.line(&line, lines);
    }
    splitter.end(lines)
}

#[derive(Default)]
pub(crate) struct Splitter {
    done: Vec<Statement>,
    openacc: Vec<Span>,
    current: Statement,
    /// The `&` that keeps `current` open.
    ampersand: Option<Span>,
    /// The quote of a string that goes on in the next line.
    quote: Option<u8>,
    /// What the line before documented, which a `!!` line goes on with.
    documenting: Option<Subject>,
}

#[derive(Clone, Copy)]
enum Subject {
    Next,
    Previous,
}

impl Splitter {
    /// The statements and the `!$acc` lines, once the last line has been given.
    pub fn end(mut self, lines: &mut Preprocessor<'_>) -> (Vec<Statement>, Vec<Span>) {
        self.abandon(lines);
        (self.done, self.openacc)
    }

    pub fn line(&mut self, line: &Text, lines: &mut Preprocessor<'_>) {
        let text = line.as_str();
        let (kind, start) = match sentinel(text) {
            Some((Sentinel::OpenAcc, _)) => {
                return self.openacc.push(line.span(skip_blanks(text, 0)..text.len()));
            }
            Some((Sentinel::Conditional, end)) => (None, end),
            Some((kind, end)) => (Some(kind), end),
            None => (None, 0),
        };
        let mut start = skip_blanks(text, start);
        if start == text.len() || text[start..].starts_with('!') {
            return self.comment(&text[start..], false);
        }
        if self.ampersand.is_some() && kind != self.current.sentinel {
            if self.current.sentinel.is_none() && kind == Some(Sentinel::Directive) {
                return;
            }
            self.abandon(lines);
        }
        self.current.sentinel = kind;
        if let Some(ampersand) = self.ampersand {
            if text[start..].trim_end() == "&" {
                return;
            } else if text[start..].starts_with('&') {
                start += 1;
            } else if self.quote.is_none() {
                self.current.text.push(" ", Origin::Expanded(ampersand));
            }
        }
        self.code(line, start, lines);
    }

    fn code(&mut self, line: &Text, mut start: usize, lines: &mut Preprocessor<'_>) {
        let text = line.as_str();
        let mut at = start;
        loop {
            if let Some(quote) = self.quote {
                let Some(end) = string_end(text, at, quote) else {
                    at = text.len();
                    break;
                };
                (at, self.quote) = (end, None);
            }
            at = skip(text, at, |byte| !matches!(byte, b'\'' | b'"' | b';' | b'!'));
            match text.as_bytes().get(at) {
                None | Some(b'!') => break,
                Some(b';') => {
                    self.current.text.append(line, start..at);
                    self.finish(lines);
                    start = at + 1;
                }
                Some(&quote) => self.quote = Some(quote),
            }
            at += 1;
        }
        let code = text[start..at].trim_ascii_end();
        let end = start + code.len();
        if code.ends_with('&') {
            self.current.text.append(line, start..end - 1);
            self.ampersand = Some(line.span(end - 1..end));
        } else {
            self.current.text.append(line, start..end);
            self.finish(lines);
            self.current.sentinel = None;
        }
        self.comment(&text[at..], true);
    }

    fn comment(&mut self, comment: &str, after_code: bool) {
        self.documenting = match comment.get(..2) {
            Some("!>") if !after_code => Some(Subject::Next),
            Some("!>" | "!<") => Some(Subject::Previous),
            Some("!!") if !after_code && !comment.starts_with("!!!") => self.documenting,
            _ => None,
        };
        let statement = match self.documenting {
            Some(Subject::Previous) if self.ampersand.is_none() => self.done.last_mut(),
            Some(_) => Some(&mut self.current),
            None => None,
        };
        let Some(Statement { doc, .. }) = statement else { return };
        let words = comment[2..].strip_prefix(' ').unwrap_or(&comment[2..]).trim_end();
        match doc {
            Some(doc) => doc.extend(["\n", words]),
            None => *doc = Some(words.to_owned()),
        }
    }

    fn finish(&mut self, lines: &mut Preprocessor<'_>) {
        (self.ampersand, self.quote) = (None, None);
        let text = std::mem::take(&mut self.current.text);
        let lower = text.as_str().to_ascii_lowercase();
        let sentinel = self.current.sentinel;
        if let Some(name) = included_name(&lower).filter(|_| sentinel.is_none()) {
            lines.include(&text.as_str()[name.clone()], text.span(name.start - 1..name.end + 1));
        } else if !lower.trim_ascii().is_empty() {
            // Documentation passes over a directive, to the procedure that both stand before.
            let doc = self.current.doc.take_if(|_| sentinel.is_none());
            self.done.push(Statement { text, lower, sentinel, doc });
        }
    }

    /// Ends a statement whose continuation line has not come.
    fn abandon(&mut self, lines: &mut Preprocessor<'_>) {
        let Some(ampersand) = self.ampersand else { return };
        let error = Diagnostic::error(ampersand, "no continuation line follows this `&`");
        lines.report(match self.current.sentinel {
            Some(_) => error.help("start each line of a directive with its sentinel"),
            None => error,
        });
        self.finish(lines);
    }
}

/// Where the name is in `include 'name'`.
pub(crate) fn included_name(lower: &str) -> Option<Range<usize>> {
    let quoted = lower.trim_ascii().strip_prefix("include")?.trim_ascii_start();
    let quote = quoted.bytes().next().filter(|quote| matches!(quote, b'\'' | b'"'))?;
    let end = lower.trim_ascii_end().len();
    (string_end(quoted, 1, quote) == Some(quoted.len())).then(|| end - quoted.len() + 1..end - 1)
}
