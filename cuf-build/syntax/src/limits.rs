//! The limits on a source file. Past any of them the answer is a diagnostic.

/// How deep parentheses, constructs, procedures and macro calls in arguments may each nest.
pub const NESTING: usize = 256;

/// The height of an expression's tree, which a chain such as `a + b + c` raises by one for each operator.
pub const EXPRESSION_HEIGHT: usize = 5_000;

/// How deep included files may nest.
pub const INCLUDE_DEPTH: usize = 64;

/// How many times one file may include others, at all depths together.
pub const INCLUDES: usize = 10_000;

/// The bytes that macros may produce in one line, and in one file before [`EXPANSION_PER_BYTE`].
pub const EXPANSION: usize = 1 << 20;

/// The further bytes that macros may produce for each byte of source.
pub const EXPANSION_PER_BYTE: usize = 64;

/// The bytes of a file together with all that it includes.
pub const SOURCE_BYTES: usize = 1 << 28;

/// The errors reported for one file.
pub const ERRORS: usize = 100;

/// The warnings reported for one file.
pub const WARNINGS: usize = 1_000;

/// The errors, and the warnings, reported for one line. Each shows the line, which may be very long.
pub const PER_LINE: usize = 8;
