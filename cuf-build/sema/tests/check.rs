//! Runs the files of `tests/check`, `tests/fold.cuf` and `tests/fold_host.cuf`.
//!
//! In the first, a line that ends in `! error: TEXT` or `! warning: TEXT` must get one diagnostic that
//! starts with that text, and no other line may get any. `! help: TEXT` after it must start one of its
//! helps. A line `! next file` starts another file, which sees the modules of those before it.

mod support;

use cuf_sema::typed::{Scalar, Type};
use support::Project;

/// What is wrong with one file's diagnostics.
fn mismatches(name: &str, text: &str) -> Vec<String> {
    let project = Project::default();
    let (mut problems, mut lines_before) = (Vec::new(), 0);
    for part in text.split_inclusive("! next file\n") {
        let part = "\n".repeat(lines_before) + part;
        lines_before = part.lines().count();
        let (analysis, sources) = project.add(name, &part);
        if analysis.unit.is_some() && analysis.diagnostics.iter().any(|it| it.is_error()) {
            problems.push(format!("{name}: a file with errors has a typed program"));
        } else if analysis.unit.is_none() && !text.contains("! error: ") {
            problems.push(format!("{name}: a clean file has no typed program"));
        }
        let mut found = analysis.diagnostics;
        for (line, number) in part.lines().zip(1..) {
            let Some((error, wanted)) =
                (line.split_once("! error: ").map(|(_, rest)| (true, rest)))
                    .or(line.split_once("! warning: ").map(|(_, rest)| (false, rest)))
            else {
                continue;
            };
            let (message, help) =
                wanted.split_once(" ! help: ").map_or((wanted, None), |(a, b)| (a, Some(b)));
            let at = found.iter().position(|it| {
                sources.position(it.span).line == number
                    && it.is_error() == error
                    && it.message.starts_with(message)
                    && it.unsupported == it.message.starts_with("not supported yet")
                    && help.is_none_or(|help| it.helps.iter().any(|it| it.starts_with(help)))
            });
            match at {
                Some(at) => drop(found.remove(at)),
                None => problems.push(format!("{name}:{number}: missing: {wanted}")),
            }
        }
        problems
            .extend(found.iter().map(|it| format!("unexpected {}", it.render(&sources, false))));
    }
    problems
}

#[test]
fn each_line_gets_the_diagnostic_that_it_names() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/check");
    let files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    let check = |path: &std::path::PathBuf| {
        mismatches(
            &path.file_name().unwrap().to_string_lossy(),
            &std::fs::read_to_string(path).unwrap(),
        )
    };
    let problems: Vec<_> = files.iter().flat_map(check).collect();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn constant_expressions_have_the_right_values() {
    let text = concat!(include_str!("fold.cuf"), include_str!("fold_host.cuf"));
    let unit = Project::default().add_clean("fold.cuf", text).unit.unwrap();
    let constants = unit.declarations.modules.iter().flat_map(|module| &module.constants);
    let claims: Vec<_> = constants.filter(|it| matches!(it.value.ty, Type::Logical(_))).collect();
    assert!(!claims.is_empty());
    let mut wrong = Vec::new();
    for claim in claims {
        let false_ones =
            claim.value.elements.iter().zip(1..).filter(|(it, _)| **it != Scalar::Logical(true));
        wrong.extend(false_ones.map(|(_, index)| format!("{}({index})", claim.name)));
    }
    assert!(wrong.is_empty(), "these are false: {wrong:?}");
}

#[test]
fn the_built_in_modules_and_the_math_library_are_clean() {
    let project = Project::default();
    let built_in = [
        "iso_c_binding",
        "iso_fortran_env",
        "ieee_exceptions",
        "ieee_arithmetic",
        "ieee_features",
        "cudafor",
        "cudadevice",
    ];
    let built_in = built_in.map(|name| (name, cuf_sema::builtin_module(name).unwrap()));
    for (name, text) in built_in.iter().chain(cuf_sema::MATH_SOURCES) {
        assert!(project.add_clean(name, text).unit.is_some(), "{name}");
    }
}

#[test]
fn each_math_procedure_is_found_with_just_the_files_that_it_needs() {
    let project = Project::default();
    for &(file, text) in cuf_sema::MATH_SOURCES {
        let mut sources = cuf_syntax::SourceMap::new();
        let id = sources.add(file.into(), text.into());
        let (tree, _) = cuf_syntax::parse(&mut sources, id, &Default::default(), &mut |_| None);
        for procedure in project.add_clean(file, text).unit.unwrap().procedures {
            let name = &procedure.signature.name.name;
            let found = cuf_sema::math_sources_for([&**name]);
            let has = |module: &str| found.iter().any(|it| it.0 == format!("{module}.cuf"));
            assert_eq!(found.last().map(|it| it.0), Some(file), "{name}");
            assert!(tree.modules_used().all(|used| has(used.name.as_str())), "{name}");
        }
    }
    assert!(cuf_sema::math_sources_for(["exp_r4"]).len() < cuf_sema::MATH_SOURCES.len() / 4);
}
