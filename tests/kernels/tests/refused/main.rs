//! Has rustc judge `calls.rs`: it must refuse exactly the lines that say so, with their words.

use std::path::Path;
use std::process::Command;

#[test]
fn wrong_calls_do_not_compile() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/refused/calls.rs");
    let deps = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    let libraries = deps.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let runtime = libraries
        .filter(|path| {
            path.file_name().unwrap().to_string_lossy().starts_with("libcuf_sys-")
                && path.extension().unwrap() == "rlib"
        })
        .max_by_key(|path| path.metadata().unwrap().modified().unwrap())
        .expect("cargo has built cuf-sys");
    let output = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args([
            "--edition=2021",
            "--crate-type=lib",
            "--emit=metadata",
            "--error-format=short",
            "-Aunused",
        ])
        .args([
            "--out-dir",
            env!("CARGO_TARGET_TMPDIR"),
            "--extern",
            &format!("cuf_sys={}", runtime.display()),
            "-L",
        ])
        .args([&deps, &source])
        .env("OUT_DIR", env!("OUT_DIR"))
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stderr);

    for (number, line) in (1..).zip(include_str!("calls.rs").lines()) {
        let mut errors =
            report.lines().filter(|error| error.contains(&format!("calls.rs:{number}:")));
        match line.split_once("// error: ") {
            Some((_, words)) => assert!(
                errors.any(|error| error.contains(words)),
                "line {number} should say `{words}`:\n{report}"
            ),
            None => assert_eq!(errors.next(), None),
        }
    }
    assert!(!report.contains("kernels.rs"), "the bindings themselves must compile:\n{report}");
}
