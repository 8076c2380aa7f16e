//! The math library's Fortran source, embedded in the compiler.
//!
//! Most files are written once for both precisions, and appear here twice. Macros put before the
//! text say which: `WP` is the kind, `R(exp)` is `exp_r4` or `exp_r8`, and `C(exp)` is `exp_c4` or
//! `exp_c8`. So a procedure's name exists only after preprocessing.

use std::collections::HashSet;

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

/// Those of [`MATH_SOURCES`] that define these procedures, and those that they use.
///
/// It goes by the text, since parsing all of it would take longer than compiling a kernel.
pub fn math_sources_for<'a>(
    procedures: impl IntoIterator<Item = &'a str>,
) -> Vec<(&'static str, &'static str)> {
    let mut wanted: HashSet<String> = procedures.into_iter().map(str::to_owned).collect();
    let mut sources = Vec::new();
    for &(file, text) in MATH_SOURCES.iter().rev() {
        let module = file.trim_end_matches(".cuf");
        let kind = module.rsplit_once("_r").map_or("", |(_, kind)| kind);
        let names_after = |keyword| {
            let rests = text.match_indices(keyword).map(|(at, word): (_, &str)| at + word.len());
            rests.map(|at| first_name(&text[at..], kind))
        };
        let mut defined = names_after(" function ").chain(names_after(" subroutine "));
        if wanted.contains(module) || defined.any(|name| wanted.contains(&name)) {
            wanted.extend(names_after(" use "));
            sources.insert(0, (file, text));
        }
    }
    sources
}

/// The name that `text` starts with, once its macro is expanded.
fn first_name(text: &str, kind: &str) -> String {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    match words.next().unwrap_or_default() {
        "R" => format!("{}_r{kind}", words.next().unwrap_or_default()),
        "C" => format!("{}_c{kind}", words.next().unwrap_or_default()),
        name => name.to_owned(),
    }
}
