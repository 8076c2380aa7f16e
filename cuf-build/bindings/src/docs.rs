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
fn prose_line(line: &str) -> String {
    let escaped = |text: &str| -> String {
        let is_markup = |c| matches!(c, '\\' | '`' | '~' | '<' | '[' | ']');
        text.chars().flat_map(|c| is_markup(c).then_some('\\').into_iter().chain([c])).collect()
    };
    let (mut text, mut rest) = (String::new(), line);
    while let [before, code, after] = rest.splitn(3, '`').collect::<Vec<_>>()[..] {
        let quoted = format!("`{code}`");
        text += &escaped(before);
        // In a table, a bar would end the code before its backquote does.
        text += &if code.is_empty() || code.contains('|') { escaped(&quoted) } else { quoted };
        rest = after;
    }
    text + &escaped(rest)
}

/// One line with single spaces, since indented text is code to rustdoc, and without the characters
/// that rustc refuses in a comment.
fn plain_line(text: &str) -> String {
    let hidden =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(hidden, " ").split_whitespace().collect::<Vec<_>>().join(" ")
}
