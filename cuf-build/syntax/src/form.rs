//! The source forms, and the columns of a line in fixed form.
//!
//! `Form::card` spells such a line as free form would, so that the preprocessor need know only one way to
//! write a comment, a sentinel and a continuation. Joining the lines is left to `fixed_form`.

use std::path::Path;

use crate::Diagnostic;
use crate::sentinel::{Sentinel, sentinel};
use crate::text::{Origin, Text, skip_blanks};

/// How the lines of a file, and of all that it includes, are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Form {
    /// Statements start anywhere, and `&` continues them.
    Free,
    /// Labels are in columns 1 to 5, continuation marks in column 6 and statements in 7 to 72.
    Fixed,
    /// Fixed form with statements up to column 132.
    Extended,
}

/// The extensions of files in fixed form, in lower case.
pub const FIXED_FORM_EXTENSIONS: [&str; 5] = ["f", "for", "ftn", "f77", "fpp"];

/// The columns before the statement.
const MARGIN: usize = 6;

/// The columns after the statement in which a card has its sequence number.
const SEQUENCE_FIELD: usize = 8;

impl Form {
    /// The form that the extension of `path` stands for, in either letter case.
    pub fn of(path: &Path) -> Form {
        let extension = path.extension().unwrap_or_default();
        let is_fixed = FIXED_FORM_EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it));
        if is_fixed { Form::Fixed } else { Form::Free }
    }

    /// Whether `line` is for the preprocessor.
    pub(crate) fn is_directive(self, line: &str) -> bool {
        let is_mark = self != Form::Free && line.starts_with("     #");
        line.trim_ascii_start().starts_with('#') && !is_mark
    }

    /// `line` with `!` for the mark of a comment, and a leading `&` for that of a continuation.
    /// `quote` is that of a string which the line before left open.
    pub(crate) fn card(self, line: Text, quote: Option<u8>) -> (Text, Option<Diagnostic>) {
        let last_column = match self {
            Form::Free => return (line, None),
            Form::Fixed => 72,
            Form::Extended => 132,
        };
        let line = with_free_comment(line);
        let text = line.as_str();
        let first = skip_blanks(text, 0);
        let is_marked = text.starts_with("     ") && first == MARGIN - 1;
        let label = match sentinel(text) {
            Some((kind, end)) if first == 0 && kind != Sentinel::OpenAcc => end,
            _ if is_marked => 0,
            _ if text[first..].starts_with('!') || text[first..].starts_with("/*") => {
                return (line, None);
            }
            _ => 0,
        };
        let mut card = line.slice(0..label);
        let margin = margin(text, label);
        if let Some(odd) = text[label..margin.label_end].find(|c| !matches!(c, ' ' | '0'..='9')) {
            let rest = label + odd..text.len();
            if text[rest.clone()].starts_with('!') {
                return (card, None);
            }
            let error = Diagnostic::error(line.span(rest), "columns 1 to 5 can hold only a label")
                .help("start the statement in column 7, or name a file in free form `.f90`");
            return (card, Some(error));
        }
        let here = |at: usize| Origin::Expanded(line.span(at..at));
        if margin.continues {
            card.push("&", here(margin.label_end));
        } else {
            card.append(&line, label..margin.label_end);
            card.push(" ", here(margin.label_end));
        }
        let (field, width) = (&text[margin.end..], last_column - MARGIN);
        let kept = field.char_indices().nth(width).map_or(field, |(end, _)| &field[..end]);
        let end = margin.end + kept.len();
        card.append(&line, margin.end..end);
        // A string that goes on in the next line takes in the blanks up to the last column.
        card.push(&" ".repeat(width - kept.chars().count()), here(end));
        let is_lost = !is_remark(&text[end..]) && !has_comment(kept, quote);
        let warning = is_lost.then(|| {
            let message = format!("what follows column {last_column} is ignored in fixed form");
            Diagnostic::warning(line.span(end..text.len()), message)
                .help("go on in the next line, with a mark such as `&` in column 6")
        });
        (card, warning)
    }
}

/// The offsets at which the label and the whole margin of a line end.
struct Margin {
    label_end: usize,
    end: usize,
    continues: bool,
}

/// A tab ends the label, and a digit after it marks a continuation.
fn margin(text: &str, from: usize) -> Margin {
    for (column, (at, character)) in (1..).zip(text.char_indices()).skip(from) {
        if character == '\t' {
            let continues = matches!(text.as_bytes().get(at + 1), Some(b'1'..=b'9'));
            return Margin { label_end: at, end: at + 1 + usize::from(continues), continues };
        }
        if column == MARGIN {
            let continues = !matches!(character, ' ' | '0');
            return Margin { label_end: at, end: at + character.len_utf8(), continues };
        }
    }
    Margin { label_end: text.len(), end: text.len(), continues: false }
}

/// `d` marks a line for debugging, which compilers take for a comment unless they are told otherwise.
fn with_free_comment(line: Text) -> Text {
    if !line.as_str().starts_with(['c', 'C', '*', 'd', 'D']) {
        return line;
    }
    let mut comment = Text::new("!", line.origin(0..1));
    comment.append(&line, 1..line.as_str().len());
    comment
}

/// Whether what follows the last column is meant to be ignored: a sequence number, a comment, or the `&`
/// of a file that is valid in both forms.
fn is_remark(rest: &str) -> bool {
    let is_sequence = rest.len() == SEQUENCE_FIELD
        && rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b' ');
    let rest = rest.trim_ascii_start();
    is_sequence || matches!(rest, "" | "&") || rest.starts_with('!')
}

fn has_comment(code: &str, mut quote: Option<u8>) -> bool {
    code.bytes().any(|byte| {
        match quote {
            Some(open) if open == byte => quote = None,
            None if matches!(byte, b'\'' | b'"') => quote = Some(byte),
            _ => {}
        }
        quote.is_none() && byte == b'!'
    })
}
