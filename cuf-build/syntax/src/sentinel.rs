//! Recognizes the lines that look like comments and are not.

use crate::text::{is_word, skip_blanks};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sentinel {
    /// `!@cuf`: ordinary source, since this is a CUDA Fortran compiler.
    Conditional,
    /// `!$cuf`.
    Cuf,
    /// `!dir$` or `!pgi$`.
    Directive,
    /// `!$acc`.
    OpenAcc,
}

/// The sentinel that starts `line`, and the offset past it.
pub(crate) fn sentinel(line: &str) -> Option<(Sentinel, usize)> {
    let start = skip_blanks(line, 0);
    let end = start + "!@cuf".len();
    let word = line.get(start..end)?.strip_prefix('!')?;
    let apart = !line.as_bytes().get(end).copied().is_some_and(is_word);
    let sentinel = match word.to_ascii_lowercase().as_str() {
        "@cuf" if apart => Sentinel::Conditional,
        "$cuf" => Sentinel::Cuf,
        "dir$" | "pgi$" => Sentinel::Directive,
        "$acc" if apart => Sentinel::OpenAcc,
        _ => return None,
    };
    Some((sentinel, end))
}
