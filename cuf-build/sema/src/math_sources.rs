//! The math library's Fortran source, embedded in the compiler.
//!
//! Most files are written once for both precisions, and appear here twice. Macros put before the
//! text say which: `WP` is the kind, `R(exp)` is `exp_r4` or `exp_r8`, and `C(exp)` is `exp_c4` or
//! `exp_c8`. So a procedure's name exists only after preprocessing.

macro_rules! source {
    ($topic:literal) => {
        (
            concat!("cuf_math_", $topic, ".cuf"),
            include_str!(concat!("../modules/math/", $topic, ".cuf")),
        )
    };
    ($topic:literal, $kind:literal) => {
        (
            concat!("cuf_math_", $topic, "_r", $kind, ".cuf"),
            concat!(
                concat!("#define WP ", $kind, "\n"),
                concat!("#define R(name) name##_r", $kind, "\n"),
                concat!("#define C(name) name##_c", $kind, "\n"),
                include_str!(concat!("../modules/math/", $topic, ".cuf")),
            ),
        )
    };
}

/// The name and text of each file of the math library, each after those that it uses. A file holds
/// one module, and is named after it. The library must be compiled with fusing off.
pub const MATH_SOURCES: &[(&str, &str)] = &[
    source!("bits", 8),
    source!("bits", 4),
    source!("polynomials", 8),
    source!("polynomials", 4),
    source!("tables"),
    source!("series"),
    source!("reduction"),
    source!("algebraic", 8),
    source!("algebraic", 4),
    source!("exp", 8),
    source!("exp", 4),
    source!("log", 8),
    source!("log", 4),
    source!("hyperbolic", 8),
    source!("hyperbolic", 4),
    source!("erf", 8),
    source!("erf", 4),
    source!("trig", 8),
    source!("trig", 4),
    source!("inverse_trig", 8),
    source!("inverse_trig", 4),
    source!("complex", 8),
    source!("complex", 4),
    source!("complex_trig", 8),
    source!("complex_trig", 4),
    source!("gamma"),
    source!("bessel"),
];
