//! Feeds sources to `parse` and compares what comes out.
//!
//! Each file in `ok/` must parse to the tree in the `.tree` file beside it. Each file in `err/` must give
//! just the diagnostics that its `! error:` and `! warning:` comments name, on those lines, rendered as in the
//! `.stderr` file if it has one. `CUF_BLESS=1` rewrites the `.tree` and `.stderr` files.

mod dump;
mod fixed_form;
mod robustness;
mod saved;

use std::fs;
use std::path::{Path, PathBuf};

use cuf_syntax::{Diagnostic, Options, SourceMap, ast};

struct Parsed {
    sources: SourceMap,
    tree: ast::File,
    diagnostics: Vec<Diagnostic>,
}

impl Parsed {
    fn new(path: &Path, bytes: impl Into<Vec<u8>>) -> Parsed {
        let options = Options {
            includes: vec!["tests/include".into()],
            defines: vec![("GIVEN".into(), "7".into()), ("TWICE(x)".into(), "2*x".into())],
            form: None,
        };
        let mut sources = SourceMap::new();
        let file = sources.add(path.to_owned(), bytes.into());
        let (tree, diagnostics) =
            cuf_syntax::parse(&mut sources, file, &options, &mut |path| fs::read(path).ok());
        Parsed { sources, tree, diagnostics }
    }

    fn rendered(&self) -> String {
        self.diagnostics
            .iter()
            .map(|diagnostic| diagnostic.render(&self.sources, false) + "\n")
            .collect()
    }
}

/// The sources in a folder of `tests`, with their text.
fn cases(folder: &str) -> Vec<(PathBuf, String)> {
    let entries = fs::read_dir(Path::new("tests").join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "cuf"));
    paths.sort();
    assert!(!paths.is_empty());
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn compare(expected: &Path, actual: &str) {
    if std::env::var_os("CUF_BLESS").is_some() {
        fs::write(expected, actual).unwrap();
    }
    let is_same = fs::read_to_string(expected).is_ok_and(|text| text == actual);
    assert!(is_same, "{} differs; CUF_BLESS=1 rewrites it as:\n{actual}", expected.display());
}

#[test]
fn sound_sources_give_their_trees() {
    for (path, text) in cases("ok") {
        let parsed = Parsed::new(&path, text);
        assert!(parsed.diagnostics.is_empty(), "{}", parsed.rendered());
        compare(&path.with_extension("tree"), &dump::dump(&parsed.tree));
    }
}

#[test]
fn mistakes_give_their_diagnostics_and_no_others() {
    let mut failures = String::new();
    for (path, text) in cases("err") {
        let expected: Vec<_> = (text.lines().zip(1..))
            .filter_map(|(line, number)| {
                let start = line.find("! error: ").or(line.find("! warning: "))?;
                Some((number, line[start + 2..].to_owned()))
            })
            .collect();
        // The comments are no part of the case: a directive or an open string would take them in.
        let bare: String = (text.lines())
            .flat_map(|line| {
                [line.split("! error: ").next().unwrap().split("! warning: ").next().unwrap(), "\n"]
            })
            .collect();
        let parsed = Parsed::new(&path, bare);
        let actual: Vec<_> = (parsed.diagnostics.iter())
            .map(|diagnostic| {
                let severity = if diagnostic.is_error() { "error" } else { "warning" };
                (
                    parsed.sources.position(diagnostic.span).line,
                    format!("{severity}: {}", diagnostic.message),
                )
            })
            .collect();
        assert!(!expected.is_empty(), "{} expects nothing", path.display());
        for (side, ours, theirs) in
            [("missing", &expected, &actual), ("unexpected", &actual, &expected)]
        {
            for (line, message) in ours.iter().filter(|one| !theirs.contains(one)) {
                failures += &format!("{}:{line}: {side} {message}\n", path.display());
            }
        }
        if path.with_extension("stderr").exists() {
            compare(&path.with_extension("stderr"), &parsed.rendered());
        }
    }
    assert!(failures.is_empty(), "\n{failures}");
}

#[test]
fn modules_are_listed_from_any_depth() {
    let source = "module A\n use b\ncontains\n subroutine s\n  block\n   use, intrinsic :: c\n  end block\n end\nend\n\
                  submodule (d:e) f\nend\n";
    let tree = Parsed::new(Path::new("a.cuf"), source).tree;
    let defined: Vec<_> = tree.modules_defined().map(ast::Name::as_str).collect();
    let used: Vec<_> =
        tree.modules_used().map(|used| (used.name.as_str(), used.intrinsic)).collect();
    assert_eq!(defined, ["a"]);
    assert_eq!(used, [("b", false), ("c", true), ("d", false)]);
}

#[test]
fn spans_point_at_what_was_typed() {
    let source =
        "#define ADD(a, b) (a + b)\n  x = 'é' // ADD(first, &\n    second) // lo&\n  &ng\nend\n";
    let Parsed { sources, tree, .. } = Parsed::new(Path::new("a.cuf"), source);
    let names: Vec<_> = (tree.exprs.values())
        .filter(|expr| matches!(expr.kind, ast::ExprKind::Name(_) | ast::ExprKind::Paren(_)))
        .map(|expr| (sources.text(expr.span), sources.position(expr.span)))
        .map(|(text, position)| (text, position.line, position.column))
        .collect();
    let call = "ADD(first, &\n    second)";
    assert_eq!(
        names,
        [("x", 2, 3), ("first", 2, 18), ("second", 3, 5), (call, 2, 14), ("lo&\n  &ng", 3, 16)]
    );
    let file = sources.files().next().unwrap();
    assert_eq!(sources.text(sources.line_span(file, 4)), "&ng");
}
