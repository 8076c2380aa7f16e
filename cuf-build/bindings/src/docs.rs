//! Doc comments as rustdoc that can hold no doctest, link or HTML.

use cuf_sema::typed::{Kernel, Origin};

/// The author's comment, and then `what` and where it is.
pub(crate) fn item(origin: &Origin, what: &str) -> String {
    let place = match origin.line {
        0 => "built in".to_owned(),
        line => code(&format!("{}:{line}", origin.file)),
    };
    let text = if origin.doc.trim().is_empty() {
        String::new()
    } else {
        format!("{}\n\n", prose(&origin.doc))
    };
    comment(&format!("{text}{what} ({place})."))
}

/// A list of the dummy arguments, as they are declared.
pub(crate) fn arguments(procedure: &Kernel) -> String {
    let entry = |(origin, declared): &(Origin, String)| {
        let doc = prose(&origin.doc).replace('\n', " ");
        format!("\n- {}{}{doc}", code(declared), if doc.is_empty() { "" } else { ": " })
    };
    comment(&procedure.dummies.iter().map(entry).collect::<String>())
}

/// An entry in the list of what has no binding.
pub(crate) fn unbound(name: &str, why: &str) -> String {
    comment(&format!("- {} has no binding: {why}.", code(name)))
}

pub(crate) fn comment(text: &str) -> String {
    text.lines().map(|line| format!("/// {line}").trim_end().to_owned() + "\n").collect()
}

/// Text as inline code.
pub(crate) fn code(text: &str) -> String {
    format!("`{}`", plain_line(text).replace('`', "'"))
}

/// The author's text, with inline code kept.
pub(crate) fn prose(text: &str) -> String {
    let lines = text.trim().lines().map(|line| prose_line(&plain_line(line)));
    lines.collect::<Vec<_>>().join("\n")
}

/// Invariant: a backquote that is not escaped has its partner in the line, so no span or fence stays open.
fn prose_line(mut line: &str) -> String {
    let mut text = String::new();
    while let Some(first) = line.chars().next() {
        let quoted = line.strip_prefix('`').and_then(|rest| rest.split_once('`'));
        // In a table, a bar would end the code before its backquote does.
        if let Some((code, rest)) =
            quoted.filter(|(code, _)| !code.is_empty() && !code.contains('|'))
        {
            text.extend(["`", code, "`"]);
            line = rest;
            continue;
        }
        if matches!(first, '\\' | '`' | '~' | '<' | '[' | ']') {
            text.push('\\');
        }
        text.push(first);
        line = &line[first.len_utf8()..];
    }
    text
}

/// One line with single spaces, since indented text is code to rustdoc, and without the characters
/// that rustc refuses in a comment.
fn plain_line(text: &str) -> String {
    let hidden =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(hidden, " ").split_whitespace().collect::<Vec<_>>().join(" ")
}
