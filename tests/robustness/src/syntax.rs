//! The preprocessor and the parser give a tree and diagnostics whose spans can be shown.

use std::path::Path;

use cuf_syntax::{Diagnostic, Form, Options, SourceMap, ast};

use crate::{Target, seeds};

/// Text with directives, macros from the command line, and files to include.
pub const PREPROCESSOR: Target = Target {
    name: "preprocessor",
    check: preprocess,
    seeds: || pieces(|text| text.contains("\n#") || text.contains("include")),
    snippets: "\n#define |\n#define F(a, ...) |\n#undef |\n#if |\n#ifdef |\n#ifndef |\n#elif |\n#else\n|\n#endif\n|\
        \n#include \"a\"\n|\n#include <b>\n|\ninclude 'a'\n|\n#line |\n# 7 \"c\"\n|\n#error |\n#warning |\n#pragma |\
        defined|GIVEN|TWICE(|F(|__VA_ARGS__|__VA_OPT__(|__LINE__|__FILE__|#|##|\\\n|/*|*/|//|(|)|,|'|\"|&\n|!|\
        <<|>>|/0|%|-|~|?|:|&&|==|0x|'a'|\u{e9}|\t|\r\n|\x0c|\n     & |\nc ",
};

/// Statements, in each source form.
pub const PARSER: Target = Target {
    name: "parser",
    check: |bytes| is_clean(&parse(bytes, &options(bytes), &mut |_| None).2),
    seeds: || pieces(|_| true),
    snippets: "(|)|[|]|(/|/)|'|\"|&|!|;|:|::|=|=>|,|%|_|.|*|**|//|/|\u{e9}|\0|\t|\r\n|\n|&\n|<<<|>>>|end|\n10 |\
        \n!$cuf |\n!@cuf |\n!$ |\n!$acc |!>|!<|\n      |\n     & |\nc |3h|z'|1.e|1d0|_8|.and.|.not.|.eq.|.true.|..|?",
};

/// The syntax tests and some of the others, in pieces that a fuzzer gets through quickly.
fn pieces(is_wanted: fn(&str) -> bool) -> Vec<Vec<u8>> {
    let mut texts = seeds::files(&["cuf-build/syntax/tests"], &["cuf", "h", "inc"]);
    texts.extend(seeds::fortran().into_iter().filter(|text| text.len() < 1500));
    texts.retain(|text| is_wanted(text));
    let paragraphs = texts.iter().flat_map(|text| text.split_inclusive("\n\n"));
    let mut seeds: Vec<String> = paragraphs.map(String::from).collect();
    seeds.extend(texts);
    let cards = |text: &String| text.lines().flat_map(|line| ["      ", line, "\n"]).collect();
    let fixed: Vec<String> = seeds.iter().step_by(3).map(cards).collect();
    seeds.into_iter().chain(fixed).map(Vec::from).collect()
}

/// The form goes by the first line's indent, so that most changes keep it.
fn options(bytes: &[u8]) -> Options {
    let form = match bytes.iter().take_while(|&&byte| byte == b' ').count() {
        ..6 => Form::Free,
        6 => Form::Fixed,
        _ => Form::Extended,
    };
    Options { form: Some(form), ..Options::default() }
}

/// The second half of the text is also the file `a`, and the whole is `b`.
fn preprocess(bytes: &[u8]) -> bool {
    let defines = vec![("GIVEN".into(), "7".into()), ("TWICE(x)".into(), "2*x".into())];
    let options = Options { defines, includes: vec!["include".into()], ..options(bytes) };
    let mut read = |path: &Path| match path.file_name()?.to_str()? {
        "a" => Some(bytes[bytes.len() / 2..].to_vec()),
        "b" => Some(bytes.to_vec()),
        _ => None,
    };
    is_clean(&parse(bytes, &options, &mut read).2)
}

pub(crate) fn parse(
    bytes: &[u8],
    options: &Options,
    read: &mut dyn FnMut(&Path) -> Option<Vec<u8>>,
) -> (SourceMap, ast::File, Vec<Diagnostic>) {
    let mut sources = SourceMap::new();
    let file = sources.add("input.cuf".into(), bytes.to_vec());
    let (tree, diagnostics) = cuf_syntax::parse(&mut sources, file, options, read);
    for span in tree.exprs.values().map(|expr| expr.span) {
        assert_eq!(sources.text(span).len() as u32, span.end - span.start);
    }
    show(&diagnostics, &sources);
    (sources, tree, diagnostics)
}

/// Rendering costs more than the rest together, so only a few get it.
pub(crate) fn show(diagnostics: &[Diagnostic], sources: &SourceMap) {
    for Diagnostic { span, .. } in diagnostics {
        assert_eq!(sources.text(*span).len() as u32, span.end - span.start);
    }
    for diagnostic in diagnostics.iter().take(2) {
        assert!(diagnostic.render(sources, false).contains("-->"));
    }
}

pub(crate) fn is_clean(diagnostics: &[Diagnostic]) -> bool {
    !diagnostics.iter().any(Diagnostic::is_error)
}
