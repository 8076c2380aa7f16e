//! Fortran names as Rust identifiers that are valid, conventional and distinct.

use std::collections::HashSet;

const KEYWORDS: &[&str] = &[
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "do", "dyn",
    "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let",
    "loop", "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return",
    "static", "struct", "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use",
    "virtual", "where", "while", "yield",
];

/// What cannot be a raw identifier, and what generated code takes from the prelude.
const RESERVED: &[&str] =
    &["_", "crate", "self", "super", "Self", "Default", "Into", "Option", "Some", "None"];

/// The names that are taken in one Rust namespace.
#[derive(Default)]
pub(crate) struct Names(HashSet<String>);

impl Names {
    /// For a function, module, field or parameter: as in Fortran, in lower case.
    pub fn value(&mut self, name: &str) -> String {
        self.claim(identifier(name))
    }

    pub fn constant(&mut self, name: &str) -> String {
        // With no letter it could have a parameter's name, which would then be a pattern that matches it.
        let start = if name.contains(|c: char| c.is_ascii_alphabetic()) { "" } else { "N" };
        self.claim(format!("{start}{}", identifier(name).to_uppercase()))
    }

    /// `grid_cell` becomes `GridCell`.
    pub fn structure(&mut self, name: &str) -> String {
        let capitalize = |word: &str| word[..1].to_uppercase() + &word[1..];
        let camel: String =
            identifier(name).split('_').filter(|word| !word.is_empty()).map(capitalize).collect();
        self.claim(identifier(&camel))
    }

    /// A name that is taken gets an underscore after it.
    fn claim(&mut self, mut name: String) -> String {
        while RESERVED.contains(&name.as_str()) || !self.0.insert(name.clone()) {
            name.push('_');
        }
        if KEYWORDS.contains(&name.as_str()) { format!("r#{name}") } else { name }
    }
}

fn identifier(name: &str) -> String {
    let body = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if body.starts_with(|c: char| !c.is_ascii_digit()) { body } else { format!("_{body}") }
}
