//! Splits PTX text into tokens, dropping comments.

use super::{Error, Number};

/// A word, a directive with its dot, a string with its quotes, or one punctuation mark.
#[derive(Clone, Copy)]
pub struct Token<'t> {
    pub text: &'t str,
    pub line: u32,
}

pub fn tokens(text: &str) -> Result<Vec<Token<'_>>, Error> {
    let mut tokens = Vec::new();
    let mut line = 1;
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let unclosed = |what| Error { line, message: format!("this {what} never ends") };
        let (length, keep) = if first.is_whitespace() {
            (first.len_utf8(), false)
        } else if rest.starts_with("//") {
            (rest.find('\n').unwrap_or(rest.len()), false)
        } else if let Some(comment) = rest.strip_prefix("/*") {
            (comment.find("*/").ok_or_else(|| unclosed("comment"))? + 4, false)
        } else if first == '"' {
            (rest[1..].find('"').ok_or_else(|| unclosed("string"))? + 2, true)
        } else if first.is_ascii_alphanumeric() || "_$%.".contains(first) {
            (word_length(rest.as_bytes()), true)
        } else {
            (first.len_utf8(), true)
        };
        let (text, after) = rest.split_at(length);
        if keep {
            tokens.push(Token { text, line });
        }
        line += text.bytes().filter(|&byte| byte == b'\n').count() as u32;
        rest = after;
    }
    Ok(tokens)
}

pub fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let digits = |text: &str, radix| u64::from_str_radix(text.trim_end_matches('U'), radix).ok();
    Some(match text.split_at_checked(2).unwrap_or((text, "")) {
        ("0f" | "0F", bits) => Number::Single(digits(bits, 16)?.try_into().ok()?),
        ("0d" | "0D", bits) => Number::Double(f64::from_bits(digits(bits, 16)?)),
        ("0x" | "0X", rest) => Number::Integer(digits(rest, 16)?),
        ("0b" | "0B", rest) => Number::Integer(digits(rest, 2)?),
        _ if text.contains(['.', 'e', 'E']) => Number::Double(text.parse().ok()?),
        _ => Number::Integer(digits(text, if text.starts_with('0') { 8 } else { 10 })?),
    })
}

fn word_length(text: &[u8]) -> usize {
    let mut length = 1;
    loop {
        length += match text[length..] {
            // Directives may abut, as in `.reg.b32`, while an opcode keeps its modifiers.
            [b'.', ..] if text[0] != b'.' => 1,
            [b':', b':', ..] => 2,
            [b'e' | b'E', b'+' | b'-', ..]
                if text[0].is_ascii_digit() && text[..length].contains(&b'.') =>
            {
                2
            }
            [next, ..] if next.is_ascii_alphanumeric() || b"_$".contains(&next) => 1,
            _ => return length,
        };
    }
}
