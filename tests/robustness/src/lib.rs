//! What must hold of any input to the five parts that read text, with inputs to start from and ways to spoil them.
//!
//! `tests/mangled.rs` tries a few thousand inputs from a fixed seed. The targets in `fuzz` try millions.

mod format;
mod mangle;
mod ptx;
mod seeds;
mod semantics;
mod syntax;

pub use mangle::{Mangler, cross};

/// A part that reads text.
pub struct Target {
    /// The name of its fuzzer.
    pub name: &'static str,
    /// Panics if the part fails on this input, and says whether the part accepted it.
    pub check: fn(&[u8]) -> bool,
    /// Inputs, from the repository's own files.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Pieces of text that are likely to upset it, with `|` between them.
    snippets: &'static str,
}

pub use format::FORMAT;
pub use ptx::PTX;
pub use semantics::SEMANTICS;
pub use syntax::{PARSER, PREPROCESSOR};

/// Every target.
pub const TARGETS: [&Target; 5] = [&PREPROCESSOR, &PARSER, &SEMANTICS, &FORMAT, &PTX];
