//! The runner, in small bundles whose jobs are shell commands.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Instant;

use cuf_bundle::{CONTENTS, Contents, Job, Work};

/// Gives whether it succeeded, and what it printed with runs of spaces closed up.
fn run(scripts: &[(&str, &str)], arguments: &[&str]) -> (bool, String) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let folder = folder.path();
    let mut jobs = vec![Job { name: "refused".into(), work: Work::NeedsCheckout }];
    for &(name, script) in scripts {
        fs::write(folder.join(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        let work = match name.split('-').next() {
            Some("program") => Work::Program(name.into(), vec!["card".into()]),
            Some("fault") => Work::Fault(name.into(), vec!["a.cuf:3: ".into()]),
            _ => Work::Tests(name.into()),
        };
        jobs.push(Job { name: name.into(), work });
    }
    let contents = Contents { commit: "abc1234".into(), jobs };
    fs::write(folder.join(CONTENTS), serde_json::to_string(&contents).unwrap()).unwrap();
    fs::copy(env!("CARGO_BIN_EXE_run"), folder.join("run")).unwrap();
    let output = Command::new(folder.join("run")).args(arguments).env("CI", "true").output();
    let output = output.unwrap();
    let text = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    let words: Vec<_> = text.split(' ').filter(|word| !word.is_empty()).collect();
    (output.status.success(), words.join(" "))
}

/// One test, since a file cannot be run while another thread's child holds it open for writing.
#[test]
fn the_table_and_the_exit_code_tell_what_happened() {
    let check = |(succeeded, text): (bool, String), expected: bool, parts: &[&str]| {
        assert_eq!(succeeded, expected, "{text}");
        parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
    };
    let good =
        "echo 'skipped: `ptxas` is not installed'; echo 'test result: ok. 3 passed; 0 failed'
        test \"$CUF_DEVICE$CI\" = cpu";
    let parts = [
        "commit abc1234 on cpu\n",
        "refused skipped 0.0 needs the checkout\n",
        " 3 passed; skipped what needs `ptxas`\n",
        "1 passed, 0 failed, 1 skipped",
    ];
    check(run(&[("good", good)], &["cpu"]), true, &parts);

    let start = Instant::now();
    let scripts = [("hung", "exec /bin/sleep 60"), ("bad", "echo why; exit 3"), ("good", good)];
    let parts = ["out of time\n", "why\n", "exit status: 3\n", "1 passed, 2 failed, 1 skipped"];
    check(run(&scripts, &["cpu", "6"]), false, &parts);
    assert!(start.elapsed().as_secs() < 30);

    let scripts = [
        ("program", "echo 'not measured: it'; test $1 = card"),
        ("fault-found", "echo 'a.cuf:3: no'; exit 2"),
        ("fault-elsewhere", "echo 'a.cuf:4: no'; exit 2"),
        ("fault-ignored", "echo 'a.cuf:3: no'"),
    ];
    let parts = [" not measured\n", "did not say \"a.cuf:3: \"", "2 passed, 2 failed, 1 skipped"];
    check(run(&scripts, &["cpu"]), false, &parts);

    check(run(&[], &["cpu"]), false, &["0 passed"]);
    check(run(&[("good", good)], &["gpu:99"]), false, &["there is no GPU"]);
    check(run(&[], &["cpu", "soon"]), false, &["usage: "]);
}
