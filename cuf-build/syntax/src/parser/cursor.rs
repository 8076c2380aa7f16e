//! Reads words and punctuation from one statement.
//!
//! There is no token list, because what the characters mean depends on the place: `(/`, `::`, `>>>`, `*8e`.
//! Invariant: the cursor rests on a non-blank or at the end. To look ahead, copy it.

use crate::ast::{Label, Name};
use crate::text::{Text, dotted_word, is_word, skip, skip_blanks, string_end};
use crate::{Diagnostic, Outcome, Span};

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a Text,
    lower: &'a str,
    pub at: usize,
    /// The offset past the last thing read.
    last_end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a Text, lower: &'a str) -> Cursor<'a> {
        Cursor { text, lower, at: skip_blanks(lower, 0), last_end: 0 }
    }

    /// What is left, in lower case.
    pub fn rest(&self) -> &'a str {
        &self.lower[self.at..]
    }

    /// What is left, as written.
    pub fn rest_as_written(&self) -> &'a str {
        &self.text.as_str()[self.at..]
    }

    pub fn bytes(&self) -> &'a [u8] {
        &self.lower.as_bytes()[self.at..]
    }

    pub fn is_done(&self) -> bool {
        self.at == self.lower.len()
    }

    pub fn advance(&mut self, length: usize) {
        self.last_end = self.at + length;
        self.at = skip_blanks(self.lower, self.last_end);
    }

    /// A copy that has moved on.
    pub fn after(mut self, length: usize) -> Cursor<'a> {
        self.advance(length);
        self
    }

    /// From `start` to the end of the last thing read.
    pub fn span_from(&self, start: usize) -> Span {
        self.text.span(start..self.last_end.max(start))
    }

    pub fn span_of_rest(&self) -> Span {
        self.text.span(self.at..self.at + self.rest().trim_ascii_end().len())
    }

    pub fn is_at(&self, punct: &str) -> bool {
        self.bytes().starts_with(punct.as_bytes())
    }

    pub fn is_at_digit(&self) -> bool {
        matches!(self.bytes(), [b'0'..=b'9', ..])
    }

    /// Whether `=` is next, and not `==` or `=>`.
    pub fn is_at_equals(&self) -> bool {
        self.is_at("=") && !self.is_at("==") && !self.is_at("=>")
    }

    pub fn eat(&mut self, punct: &str) -> bool {
        let found = self.is_at(punct);
        if found {
            self.advance(punct.len());
        }
        found
    }

    pub fn expect(&mut self, punct: &str) -> Outcome {
        if self.eat(punct) { Ok(()) } else { Err(self.expected(&format!("`{punct}`"))) }
    }

    /// The name that is next, or nothing.
    pub fn word(&self) -> &'a str {
        if self.is_at_digit() {
            ""
        } else {
            &self.lower[self.at..skip(self.lower, self.at, is_word)]
        }
    }

    pub fn is_at_name(&self) -> bool {
        !self.word().is_empty()
    }

    /// Reads whole words. Where `keyword` has a blank, the source need not.
    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        let (source, mut at) = (self.lower.as_bytes(), self.at);
        for &byte in keyword.as_bytes() {
            if byte == b' ' {
                at = skip_blanks(self.lower, at);
            } else if at < source.len() && source[at] == byte {
                at += 1;
            } else {
                return false;
            }
        }
        let is_whole = at == source.len() || !is_word(source[at]);
        if is_whole {
            self.advance(at - self.at);
        }
        is_whole
    }

    pub fn expect_keyword(&mut self, keyword: &str) -> Outcome {
        if self.eat_keyword(keyword) { Ok(()) } else { Err(self.expected(&format!("`{keyword}`"))) }
    }

    /// Reads `keyword` and then `punct`, or nothing.
    pub fn eat_keyword_and(&mut self, keyword: &str, punct: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.eat_keyword(keyword) && ahead.eat(punct);
        if found {
            *self = ahead;
        }
        found
    }

    /// Reads the first keyword of `table` that is next.
    pub fn eat_one_of<T: Clone>(&mut self, table: &[(&str, T)]) -> Option<T> {
        table.iter().find(|(keyword, _)| self.eat_keyword(keyword)).map(|(_, value)| value.clone())
    }

    pub fn eat_name(&mut self) -> Option<Name> {
        let (start, word) = (self.at, self.word());
        (!word.is_empty()).then(|| {
            self.advance(word.len());
            Name { text: word.to_owned(), span: self.span_from(start) }
        })
    }

    pub fn name(&mut self) -> Outcome<Name> {
        self.eat_name().ok_or_else(|| self.expected("a name"))
    }

    /// Whether `name =` is next.
    pub fn is_at_keyword_value(&self) -> bool {
        let word = self.word();
        !word.is_empty() && self.after(word.len()).is_at_equals()
    }

    /// Reads `name =`.
    pub fn eat_keyword_equals(&mut self) -> Option<Name> {
        if !self.is_at_keyword_value() {
            return None;
        }
        self.eat_name().inspect(|_| self.advance(1))
    }

    /// Reads `name =>`.
    pub fn eat_name_arrow(&mut self) -> Option<Name> {
        if !self.after(self.word().len()).is_at("=>") {
            return None;
        }
        self.eat_name().inspect(|_| self.advance(2))
    }

    /// The digits that are next.
    pub fn digits(&self) -> &'a str {
        &self.lower[self.at..skip(self.lower, self.at, |byte| byte.is_ascii_digit())]
    }

    pub fn label(&mut self) -> Outcome<Label> {
        let (start, digits) = (self.at, self.digits());
        if digits.is_empty() {
            return Err(self.expected("a label"));
        }
        self.advance(digits.len());
        let span = self.span_from(start);
        match digits.parse() {
            Ok(value @ 1..=99_999) => Ok(Label { value, span }),
            _ => Err(Diagnostic::error(span, "a label must be from 1 to 99999").into()),
        }
    }

    /// The bytes that lie outside strings and inner brackets, by offset from here. The last is the bracket
    /// that closes the one which the cursor is in, if there is such.
    pub fn outer_bytes(&self) -> impl Iterator<Item = (usize, u8)> + use<'a> {
        let rest = self.rest();
        let (mut at, mut depth) = (0, 0usize);
        std::iter::from_fn(move || {
            loop {
                let (offset, byte) = (at, *rest.as_bytes().get(at)?);
                at += 1;
                match byte {
                    b'\'' | b'"' => at = string_end(rest, at, byte)?,
                    b'(' | b'[' => depth += 1,
                    b')' | b']' if depth > 0 => depth -= 1,
                    b')' | b']' => {
                        at = rest.len();
                        return Some((offset, byte));
                    }
                    _ if depth == 0 => return Some((offset, byte)),
                    _ => {}
                }
            }
        })
    }

    /// Passes over `(...)` or `[...]`, if that is next and is closed.
    pub fn skip_group(&mut self) -> bool {
        if !matches!(self.bytes(), [b'(' | b'[', ..]) {
            return false;
        }
        let inside = self.after(1);
        let close = inside.outer_bytes().find(|(_, byte)| matches!(byte, b')' | b']'));
        close.map(|(offset, _)| *self = inside.after(offset + 1)).is_some()
    }

    /// Passes over the `*8`, `*(n)` or `(...)` that may follow a type or a prefix.
    pub fn skip_operand(&mut self) {
        if self.eat("*") {
            self.advance(self.digits().len());
        }
        self.skip_group();
    }

    /// Whether a type and `::` are next.
    pub fn is_at_type_and_colons(&self) -> bool {
        let stop = self.outer_bytes().find(|(_, byte)| matches!(byte, b',' | b':' | b'='));
        self.is_at_name() && stop.is_some_and(|(offset, _)| self.rest()[offset..].starts_with("::"))
    }

    /// The span of the word or sign that is next, which is empty at the end.
    pub fn next_span(&self) -> Span {
        let start = if self.is_done() { self.last_end } else { self.at };
        self.text.span(start..start + self.next_length())
    }

    /// A misspelling of a keyword that `what` has in backquotes gets a suggestion.
    pub fn expected(&self, what: &str) -> Box<Diagnostic> {
        let next = &self.rest_as_written()[..self.next_length()];
        let found = match next.chars().next() {
            None => "the end of the statement".to_owned(),
            Some('\'' | '"') => "a string".to_owned(),
            Some(odd) if !odd.is_ascii_graphic() => {
                format!("the character U+{:04X}", u32::from(odd))
            }
            Some(_) => format!("`{next}`"),
        };
        let error = Diagnostic::error(self.next_span(), format!("expected {what}, found {found}"));
        Box::new(match next {
            "&" => {
                error.help("to continue a statement, put `&` last on the line that is not finished")
            }
            _ => error.suggest(self.word(), what.split('`').skip(1).step_by(2)),
        })
    }

    fn next_length(&self) -> usize {
        let rest = self.rest();
        let mut signs = ["<<<", ">>>", "::", "=>", "==", "**", "//"].into_iter();
        let sign = signs.find(|sign| rest.starts_with(sign)).or_else(|| dotted_word(rest, 0));
        let character = rest.chars().next().map_or(0, char::len_utf8);
        sign.map_or(skip(rest, 0, is_word).max(character), str::len)
    }
}
