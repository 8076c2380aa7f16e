//! Text put together from pieces of source, in which every byte still has a span.

use std::ops::Range;

use crate::Span;

/// A string, and where each part of it came from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Text {
    string: String,
    pieces: Vec<(usize, Origin)>,
}

/// Where some text came from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    /// It is a copy of these bytes.
    Typed(Span),
    /// The macro call here produced it.
    Expanded(Span),
}

impl Origin {
    pub fn span(self) -> Span {
        match self {
            Origin::Typed(span) | Origin::Expanded(span) => span,
        }
    }

    /// The origin of a part of the text.
    pub fn slice(self, range: Range<usize>) -> Origin {
        match self {
            Origin::Typed(span) => {
                let start = span.start as usize;
                Origin::Typed(Span::new(span.file, start + range.start..start + range.end))
            }
            Origin::Expanded(_) => self,
        }
    }
}

impl Text {
    pub fn new(string: &str, origin: Origin) -> Text {
        Text { string: string.to_owned(), pieces: vec![(0, origin)] }
    }

    pub fn as_str(&self) -> &str {
        &self.string
    }

    pub fn push(&mut self, string: &str, origin: Origin) {
        if string.is_empty() {
            return;
        }
        match (self.pieces.last_mut(), origin) {
            (Some((_, Origin::Typed(last))), Origin::Typed(next))
                if (last.file, last.end) == (next.file, next.start) =>
            {
                last.end = next.end;
            }
            _ => self.pieces.push((self.string.len(), origin)),
        }
        self.string.push_str(string);
    }

    /// Keeps the first `length` bytes.
    pub fn truncate(&mut self, length: usize) {
        self.string.truncate(length);
        while self.pieces.pop_if(|(start, _)| *start >= length).is_some() {}
        if let Some((start, origin)) = self.pieces.last_mut() {
            *origin = origin.slice(0..length - *start);
        }
    }

    /// A copy of a part.
    pub fn slice(&self, range: Range<usize>) -> Text {
        let mut part = Text::default();
        part.append(self, range);
        part
    }

    /// Appends a part of `other`.
    pub fn append(&mut self, other: &Text, range: Range<usize>) {
        for (part, origin) in other.parts(range) {
            self.push(&other.string[part], origin);
        }
    }

    /// The origin of a range, which is `Typed` only if it lies in one typed piece.
    pub fn origin(&self, range: Range<usize>) -> Origin {
        let index = self.piece_at(range.start);
        let Some(&(start, origin)) = self.pieces.get(index) else {
            return Origin::Expanded(Span::default());
        };
        let end = self.piece_end(index);
        let first = origin.slice(range.start - start..range.end.min(end) - start);
        if range.end <= end {
            return first;
        }
        let last = self.origin(range.end - 1..range.end);
        Origin::Expanded(first.span().to(last.span()))
    }

    pub fn span(&self, range: Range<usize>) -> Span {
        self.origin(range).span()
    }

    fn parts(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, Origin)> {
        (self.piece_at(range.start)..self.pieces.len()).map_while(move |index| {
            let (start, origin) = self.pieces[index];
            let part = range.start.max(start)..range.end.min(self.piece_end(index));
            (!part.is_empty())
                .then(|| (part.clone(), origin.slice(part.start - start..part.end - start)))
        })
    }

    fn piece_at(&self, at: usize) -> usize {
        self.pieces.partition_point(|&(start, _)| start <= at).saturating_sub(1)
    }

    fn piece_end(&self, index: usize) -> usize {
        self.pieces.get(index + 1).map_or(self.string.len(), |&(start, _)| start)
    }
}

/// Whether `byte` can be part of a name.
pub(crate) fn is_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$')
}

/// The first offset from `at` whose byte fails `test`, or the end.
pub(crate) fn skip(text: &str, mut at: usize, test: impl Fn(u8) -> bool) -> usize {
    let bytes = text.as_bytes();
    while at < bytes.len() && test(bytes[at]) {
        at += 1;
    }
    at
}

/// The first offset from `at` that is not blank, or the end.
pub(crate) fn skip_blanks(text: &str, at: usize) -> usize {
    skip(text, at, |byte| byte.is_ascii_whitespace())
}

/// The offset past the next `quote` from `at`. A doubled quote reads as one string after another.
pub(crate) fn string_end(text: &str, at: usize, quote: u8) -> Option<usize> {
    let end = skip(text, at, |byte| byte != quote);
    (end < text.len()).then_some(end + 1)
}

/// The `.letters.` at `at`, if there is one. It is what keeps `1.eq.2` from starting with a real.
pub(crate) fn dotted_word(text: &str, at: usize) -> Option<&str> {
    let bytes = text.as_bytes();
    if bytes.get(at) != Some(&b'.') {
        return None;
    }
    let end = skip(text, at + 1, |byte| byte.is_ascii_alphabetic());
    (end > at + 1 && bytes.get(end) == Some(&b'.')).then(|| &text[at..=end])
}
