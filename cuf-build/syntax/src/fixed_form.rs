//! Joins the lines of fixed form and drops their blanks, giving one line of free form for each statement.
//!
//! Only the next line tells that a statement is over, so the comments met meanwhile are held back.
//! Keywords come out run together with names, and `parser::separate_keywords` parts them.

use crate::free_form::{Splitter, Statement, included_name};
use crate::preprocess::Preprocessor;
use crate::sentinel::{Sentinel, sentinel};
use crate::text::{Origin, Text, skip_blanks};
use crate::{Diagnostic, Span};

/// The statements of a file, and its `!$acc` lines.
pub(crate) fn statements(lines: &mut Preprocessor<'_>) -> (Vec<Statement>, Vec<Span>) {
    let mut joiner = Joiner::default();
    while let Some(line) = lines.next_line(joiner.open.quote) {
        joiner.line(line, lines);
    }
    joiner.flush(lines);
    joiner.splitter.end(lines)
}

#[derive(Default)]
struct Joiner {
    splitter: Splitter,
    open: Joined,
    held: Vec<Text>,
}

/// A statement that the next line may continue.
#[derive(Default)]
struct Joined {
    /// The sentinel of a directive, whose blanks are kept.
    sentinel: Option<Sentinel>,
    code: Text,
    /// The first comment that follows code on a line.
    comment: Option<Text>,
    quote: Option<u8>,
    /// The characters that a Hollerith constant still lacks.
    hollerith: usize,
}

impl Joiner {
    fn line(&mut self, line: Text, lines: &mut Preprocessor<'_>) {
        let text = line.as_str();
        let (kind, prefix) = match sentinel(text) {
            Some((Sentinel::OpenAcc, _)) => return self.held.push(line),
            Some((Sentinel::Conditional, end)) => (None, end),
            Some((kind, end)) => (Some(kind), end),
            None => (None, 0),
        };
        let mut start = skip_blanks(text, prefix);
        if start == text.len() || text[start..].starts_with('!') {
            return self.held.push(line);
        }
        if !text[prefix..].starts_with('&') {
            self.flush(lines);
            self.open.sentinel = kind;
            if kind.is_some() {
                start = 0;
            }
        } else if self.open.code.as_str().is_empty() || kind != self.open.sentinel {
            let span = line.span(start..text.trim_ascii_end().len());
            let error = Diagnostic::error(span, "this continuation line follows no statement");
            return lines.report(error.help("leave column 6 blank in a statement's first line"));
        } else {
            start += 1;
        }
        if kind.is_some() {
            return self.open.code.append(&line, start..text.len());
        }
        self.open.squeeze(&line, start);
        // The included lines must be read before the next one of this file.
        let last = self.open.code.as_str().rsplit(';').next().unwrap_or_default();
        let may_include = last.get(..7).is_some_and(|word| word.eq_ignore_ascii_case("include"));
        if may_include && included_name(&last.to_ascii_lowercase()).is_some() {
            self.flush(lines);
        }
    }

    fn flush(&mut self, lines: &mut Preprocessor<'_>) {
        let Joined { mut code, comment, .. } = std::mem::take(&mut self.open);
        if let Some(comment) = comment {
            code.append(&comment, 0..comment.as_str().len());
        }
        for line in [code].into_iter().chain(self.held.drain(..)) {
            self.splitter.line(&line, lines);
        }
    }
}

impl Joined {
    /// Adds `line` from `start`, less its comment and the blanks outside strings.
    fn squeeze(&mut self, line: &Text, start: usize) {
        let text = line.as_str();
        for (offset, character) in text[start..].char_indices() {
            let range = start + offset..start + offset + character.len_utf8();
            let origin = line.origin(range.clone());
            match (self.quote, character) {
                _ if self.hollerith > 0 => {
                    self.hollerith_character(&text[range], origin);
                    continue;
                }
                (Some(quote), _) if character == char::from(quote) => self.quote = None,
                (Some(_), _) => {}
                (None, '\'' | '"') => self.quote = Some(character as u8),
                (None, '!') => {
                    let comment = || line.slice(range.start..text.len());
                    self.comment.get_or_insert_with(comment);
                    return;
                }
                (None, 'h' | 'H') if self.start_hollerith(origin) => continue,
                (None, _) if character.is_ascii_whitespace() => continue,
                (None, _) => {}
            }
            self.code.push(&text[range], origin);
        }
    }

    /// Opens a string, if the `h` that has come follows the count of a Hollerith constant. In a format the
    /// string stands for the constant. Elsewhere the count stays, by which the parser knows it.
    fn start_hollerith(&mut self, origin: Origin) -> bool {
        let code = self.code.as_str();
        let before = code.trim_end_matches(|c: char| c.is_ascii_digit());
        let Ok(count @ 1..) = code[before.len()..].parse() else { return false };
        let unlabelled = code.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_format = unlabelled.len() < code.len()
            && unlabelled.get(..7).is_some_and(|word| word.eq_ignore_ascii_case("format("));
        let is_repeated = matches!(before.as_bytes(), [.., b'0'..=b'9', b'*']);
        let origin = Origin::Expanded(origin.span());
        if is_format {
            self.code.truncate(before.len());
            self.code.push(" '", origin);
        } else if is_repeated || before.ends_with(['(', ',', '/', '=', '.']) {
            self.code.push("h'", origin);
        } else {
            return false;
        }
        self.hollerith = count;
        true
    }

    fn hollerith_character(&mut self, character: &str, origin: Origin) {
        let made = Origin::Expanded(origin.span());
        self.code.push(character, origin);
        if character == "'" {
            self.code.push("'", made);
        }
        self.hollerith -= 1;
        if self.hollerith == 0 {
            self.code.push("' ", made);
        }
    }
}
