//! Names the characters that an encoding or a word processor leaves in code, where Fortran has none.
//!
//! A comment may hold anything, and a string any UTF-8. Odd blanks are not here: see `preprocess::blanks`.

use std::char::REPLACEMENT_CHARACTER;

use crate::free_form::Statement;
use crate::text::string_end;
use crate::{Diagnostic, FileId, SourceMap, Span};

const SAVE: &str = "save the file as UTF-8";

/// The error for a file that starts as no text in UTF-8 does.
pub(crate) fn unreadable(sources: &SourceMap, file: FileId) -> Option<Diagnostic> {
    sources.contents(file).chars().take(4).any(|it| it == '\0').then(|| {
        let message = "this file has NUL bytes, so it is UTF-16 or is not text";
        Diagnostic::error(Span::new(file, 0..0), message).help(SAVE)
    })
}

/// The error for a statement that lost bytes in decoding. A string would have another length and value.
pub(crate) fn undecoded(statement: &Statement, sources: &SourceMap) -> Option<Diagnostic> {
    let at = statement.lower.find(REPLACEMENT_CHARACTER)?;
    let span = statement.text.span(at..at + REPLACEMENT_CHARACTER.len_utf8());
    let error = Diagnostic::error(span, "this byte is not UTF-8, and is outside a comment");
    (!sources.is_utf8(span.file)).then(|| error.help(SAVE))
}

/// The error for a statement that has a look-alike of ASCII outside its strings.
pub(crate) fn mistyped(statement: &Statement) -> Option<Diagnostic> {
    let (text, mut from) = (statement.text.as_str(), 0);
    loop {
        let is_of_note = |it: char| matches!(it, '\'' | '"') || look_alike(it).is_some();
        let at = from + text[from..].find(is_of_note)?;
        if let quote @ (b'\'' | b'"') = text.as_bytes()[at] {
            // A string that is not closed may have been meant to end at a typographic quote.
            from = string_end(text, at + 1, quote).unwrap_or(at + 1);
            continue;
        }
        let character = text[at..].chars().next()?;
        return misplaced(character, statement.text.span(at..at + character.len_utf8()));
    }
}

/// The error for `character` in code, if it is a look-alike of ASCII.
pub(crate) fn misplaced(character: char, span: Span) -> Option<Diagnostic> {
    let (name, meant) = look_alike(character)?;
    let message = format!("this is {name} (U+{:04X}), not `{meant}`", u32::from(character));
    Some(Diagnostic::error(span, message).help(format!("type `{meant}` in its place")))
}

fn look_alike(character: char) -> Option<(&'static str, char)> {
    Some(match character {
        '‘' | '’' | '‚' | '′' | '´' => ("a typographic quote", '\''),
        '“' | '”' | '„' | '″' | '«' | '»' => ("a typographic quote", '"'),
        '\u{2010}'..='\u{2015}' | '−' => ("a typographic dash", '-'),
        '×' | '∗' | '·' => ("a multiplication sign", '*'),
        // These stand in the order of ASCII's own.
        '！'..='～' => ("a full-width form", char::from_u32(u32::from(character) - 0xfee0)?),
        _ => return None,
    })
}
