//! Makes a line read as it looks: outside strings, a blank of any kind is a space, and what takes no room is gone.

use super::token::{Kind, Scanner};
use crate::text::{Origin, Text};

/// `line` with only plain blanks. `quote` is that of a string which the line before left open.
pub(super) fn plain(line: Text, quote: Option<u8>) -> Text {
    let text = line.as_str();
    if !text.chars().any(|it| stand_in(it).is_some()) {
        return line;
    }
    let code = text.trim_start_matches(|it: char| it.is_whitespace() || stand_in(it).is_some());
    let indent = text.len() - code.len();
    let scanner = match code.starts_with('#') {
        true => Scanner::directive(text).from(indent),
        false => Scanner::fortran(text, indent, quote),
    };
    let mut plain = Text::default();
    for (kind, range) in [(Kind::Space, 0..indent)].into_iter().chain(scanner) {
        if !matches!(kind, Kind::Space | Kind::Punct) {
            plain.append(&line, range);
            continue;
        }
        for (offset, character) in text[range.clone()].char_indices() {
            let at = range.start + offset;
            let own = at..at + character.len_utf8();
            // A form feed takes no column of the margin, but elsewhere it parts words.
            match stand_in(character).filter(|_| character != '\x0c' || at == 0) {
                Some(blank) => plain.push(blank, Origin::Expanded(line.span(own))),
                None => plain.append(&line, own),
            }
        }
    }
    plain
}

fn stand_in(character: char) -> Option<&'static str> {
    match character {
        ' ' | '\t' => None,
        // Ctrl-Z ends a DOS file, and a byte order mark stays in the middle of files that were joined.
        '\x0c' | '\x1a' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => Some(""),
        _ => character.is_whitespace().then_some(" "),
    }
}
