//! Literal constants.

use super::{Parser, fail};
use crate::ast::{ExprId, ExprKind, Name};
use crate::text::{dotted_word, is_word, skip, string_end};
use crate::{Diagnostic, Outcome};

impl Parser<'_> {
    /// The literal that is next, if one is. A complex literal is read with the other parentheses.
    pub(super) fn literal(&mut self) -> Outcome<Option<ExprKind>> {
        let rest = self.cursor.rest();
        let word = skip(rest, 0, is_word);
        let is_prefix = matches!(rest.as_bytes().get(word), Some(b'\'' | b'"'));
        Ok(Some(match self.cursor.bytes() {
            [b'\'' | b'"', ..] => ExprKind::String { value: self.string()?, kind: None },
            [b'b', ..] if is_prefix && word == 1 => self.boz(2)?,
            [b'o', ..] if is_prefix && word == 1 => self.boz(8)?,
            [b'z' | b'x', ..] if is_prefix && word == 1 => self.boz(16)?,
            _ if is_prefix && word > 1 && rest[..word].ends_with('_') => {
                let kind = self.kind(word - 1)?;
                self.cursor.advance(1);
                ExprKind::String { value: self.string()?, kind: Some(kind) }
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => self.number()?,
            [b'.', ..] => match dotted_word(rest, 0) {
                Some(word @ (".true." | ".false.")) => ExprKind::Logical {
                    value: word == ".true.",
                    kind: self.kind_after(word.len())?,
                },
                _ => return Ok(None),
            },
            _ => return Ok(None),
        }))
    }

    /// Digits with no kind.
    pub(super) fn unsigned(&mut self) -> Outcome<ExprId> {
        match self.cursor.digits().len() {
            0 => Err(self.cursor.expected("an integer")),
            length => self.kind(length),
        }
    }

    fn number(&mut self) -> Outcome<ExprKind> {
        let rest = self.cursor.rest();
        let digits_from = |at| skip(rest, at, |byte| byte.is_ascii_digit());
        let whole = digits_from(0);
        let has_point = rest[whole..].starts_with('.') && dotted_word(rest, whole).is_none();
        let mantissa = if has_point { digits_from(whole + 1) } else { whole };
        let (exponent, end) = match rest.as_bytes()[mantissa..] {
            [letter @ (b'e' | b'd' | b'q'), b'+' | b'-', b'0'..=b'9', ..] => {
                (letter, digits_from(mantissa + 2))
            }
            [letter @ (b'e' | b'd' | b'q'), b'0'..=b'9', ..] => (letter, digits_from(mantissa + 1)),
            [b'h', ..] if !has_point => {
                return Err(Diagnostic::unsupported(
                    self.cursor.next_span(),
                    "Hollerith constants",
                )
                .into());
            }
            _ => (b'e', mantissa),
        };
        if end == whole {
            let value = self.integer(whole)?;
            return Ok(ExprKind::Int { value, kind: self.kind_after(whole)? });
        }
        let text = rest[..end].replace(['d', 'q'], "e");
        Ok(ExprKind::Real { text, exponent: exponent.into(), kind: self.kind_after(end)? })
    }

    /// The value of the next `length` bytes, which are not consumed.
    fn integer(&self, length: usize) -> Outcome<u128> {
        let digits = &self.cursor.rest()[..length];
        digits.parse().or_else(|_| match self.cursor.digits().len() < length {
            true => fail(self.cursor.next_span(), "a kind must be an integer or a name"),
            false => fail(self.cursor.next_span(), "this integer is too large for any kind"),
        })
    }

    /// Passes a literal of `length` bytes, and reads its `_kind`.
    fn kind_after(&mut self, length: usize) -> Outcome<Option<ExprId>> {
        let has_kind = self.cursor.rest()[length..].starts_with('_');
        self.cursor.advance(length + usize::from(has_kind));
        match skip(self.cursor.rest(), 0, is_word) {
            _ if !has_kind => Ok(None),
            0 => Err(self.cursor.expected("a kind")),
            length => self.kind(length).map(Some),
        }
    }

    /// The next `length` bytes, as an integer or a name.
    fn kind(&mut self, length: usize) -> Outcome<ExprId> {
        let (start, text) = (self.cursor.at, &self.cursor.rest()[..length]);
        let value = self.cursor.is_at_digit().then(|| self.integer(length)).transpose()?;
        self.cursor.advance(length);
        let kind = match value {
            Some(value) => ExprKind::Int { value, kind: None },
            None => {
                ExprKind::Name(Name { text: text.to_owned(), span: self.cursor.span_from(start) })
            }
        };
        self.nested(|p| p.alloc(kind, start))
    }

    fn string(&mut self) -> Outcome<String> {
        let rest = self.cursor.rest_as_written();
        let quote = rest.as_bytes()[0];
        let (mut value, mut from) = (String::new(), 1);
        loop {
            let Some(end) = string_end(rest, from, quote) else {
                let error =
                    Diagnostic::error(self.cursor.span_of_rest(), "this string is not closed");
                return Err(error.help("to go on in the next line, end this one with `&`").into());
            };
            if rest.as_bytes().get(end) != Some(&quote) {
                self.cursor.advance(end);
                return Ok(value + &rest[from..end - 1]);
            }
            value += &rest[from..end];
            from = end + 1;
        }
    }

    fn boz(&mut self, radix: u32) -> Outcome<ExprKind> {
        let start = self.cursor.at;
        self.cursor.advance(1);
        let digits = self.string()?;
        let span = self.cursor.span_from(start);
        if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
            return fail(span, format!("expected digits of base {radix} in this constant"));
        }
        u128::from_str_radix(&digits, radix)
            .map(ExprKind::Boz)
            .or_else(|_| fail(span, "this constant has more than 128 bits"))
    }
}
