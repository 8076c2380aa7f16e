//! Cuts one line into the preprocessor's tokens. Put end to end, they are the line less its C comments.

use std::ops::Range;

use crate::Span;
use crate::text::{Origin, Text, dotted_word, is_word, skip, skip_blanks, string_end};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    /// A word that must not expand, such as a macro's name inside its own expansion.
    Painted,
    Number,
    String,
    /// A string that the line does not close, with its quote.
    OpenString(u8),
    Space,
    /// From `!` to the end of the line.
    Comment,
    /// A C comment that the line closes.
    BlockComment,
    /// A C comment that the line does not close.
    CommentStart,
    /// A backslash that ends a line of Fortran.
    Splice,
    Punct,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub text: String,
    pub origin: Origin,
}

impl Token {
    pub fn made(kind: Kind, text: impl Into<String>, span: Span) -> Token {
        Token { kind, text: text.into(), origin: Origin::Expanded(span) }
    }

    pub fn space(span: Span) -> Token {
        Token::made(Kind::Space, " ", span)
    }

    pub fn span(&self) -> Span {
        self.origin.span()
    }

    pub fn is(&self, punct: &str) -> bool {
        self.kind == Kind::Punct && self.text == punct
    }

    pub fn is_blank(&self) -> bool {
        matches!(self.kind, Kind::Space | Kind::Comment)
    }
}

/// `tokens` without the blanks at either end.
pub(super) fn trim(tokens: &[Token]) -> &[Token] {
    let start = tokens.iter().take_while(|token| token.is_blank()).count();
    let end = tokens.iter().rposition(|token| !token.is_blank()).map_or(start, |last| last + 1);
    &tokens[start..end]
}

pub(super) fn spell(tokens: &[Token]) -> String {
    tokens.iter().map(|token| token.text.as_str()).collect()
}

pub(super) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    /// In a directive `!` is an operator and `/*` always starts a comment.
    is_directive: bool,
    quote: Option<u8>,
}

impl<'a> Scanner<'a> {
    pub fn directive(text: &'a str) -> Scanner<'a> {
        Scanner { text, at: 0, is_directive: true, quote: None }
    }

    pub fn fortran(text: &'a str, at: usize, quote: Option<u8>) -> Scanner<'a> {
        // A comment line may stand between the halves of a string.
        let quote = quote.filter(|_| !text.trim_ascii_start().starts_with('!') || at > 0);
        Scanner { text, at, is_directive: false, quote }
    }

    pub fn from(self, at: usize) -> Scanner<'a> {
        Scanner { at, ..self }
    }

    /// The tokens of `line`, which is the text being scanned.
    pub fn tokens(self, line: &'a Text) -> impl Iterator<Item = Token> {
        self.filter_map(|(kind, range)| {
            let (text, origin) = (&line.as_str()[range.clone()], line.origin(range));
            match kind {
                // Traditional preprocessors paste with an empty comment.
                Kind::BlockComment if text == "/**/" => None,
                Kind::BlockComment => Some(Token::space(origin.span())),
                _ => Some(Token { kind, text: text.to_owned(), origin }),
            }
        })
    }

    fn string(&self, from: usize, quote: u8) -> (Kind, usize) {
        match string_end(self.text, from, quote) {
            Some(end) => (Kind::String, end),
            None => (Kind::OpenString(quote), self.text.len()),
        }
    }

    /// A number stops after the `_` of its kind, so that the kind may be a macro.
    fn number(&self) -> usize {
        let alphanumeric = |at| skip(self.text, at, |byte| byte.is_ascii_alphanumeric());
        let mut end = alphanumeric(self.at);
        if self.text[end..].starts_with('.') && dotted_word(self.text, end).is_none() {
            end = alphanumeric(end + 1);
        }
        end + usize::from(self.text[end..].starts_with('_'))
    }

    fn block_comment(&self) -> (Kind, usize) {
        let inside = &self.text[self.at + 2..];
        // Fortran's one use of these characters is a format such as `(a/*(i3))`.
        let may_be_format = !self.is_directive
            && inside.trim_ascii_start().starts_with('(')
            && !self.text[..self.at].trim_ascii_end().is_empty();
        if may_be_format {
            return (Kind::Punct, self.at + 1);
        }
        match inside.find("*/") {
            Some(end) => (Kind::BlockComment, self.at + end + 4),
            None => (Kind::CommentStart, self.text.len()),
        }
    }
}

impl Iterator for Scanner<'_> {
    type Item = (Kind, Range<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        let (text, at) = (self.text, self.at);
        let (kind, end) = match (self.quote.take(), &text.as_bytes()[at..]) {
            (_, []) => return None,
            (Some(quote), _) => self.string(at, quote),
            (_, [quote @ (b'\'' | b'"'), ..]) => self.string(at + 1, *quote),
            (_, [b'0'..=b'9', ..]) => (Kind::Number, self.number()),
            (_, [first, ..]) if is_word(*first) => (Kind::Word, skip(text, at, is_word)),
            (_, [first, ..]) if first.is_ascii_whitespace() => (Kind::Space, skip_blanks(text, at)),
            (_, [b'!', ..]) if !self.is_directive => (Kind::Comment, text.len()),
            (_, [b'\\']) if !self.is_directive => (Kind::Splice, text.len()),
            (_, [b'/', b'/', ..] | [b'#', b'#', ..]) => (Kind::Punct, at + 2),
            (_, [b'/', b'*', ..]) => self.block_comment(),
            (_, [b'.', b'.', b'.', ..]) => (Kind::Punct, at + 3),
            _ => (Kind::Punct, at + text[at..].chars().next()?.len_utf8()),
        };
        self.at = end;
        Some((kind, at..end))
    }
}
