//! Help, colours, `--quiet` and completions.

use cuf_test_support::have;

use crate::support::{Folder, Ran};

const COLOUR: &str = "\x1b[";

#[test]
fn every_command_has_examples_that_it_accepts() {
    let folder = Folder::new();
    let help = folder.run("cargo cuf --help").exits(0).prints("Examples:").stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().lines();
    let names = listed.map_while(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|&name| name != "help").collect();
    assert!(names.contains(&"completions"));
    for name in names {
        let help = folder.run(&format!("cargo cuf {name} --help")).exits(0).stdout;
        let (_, examples) = help.split_once("Examples:\n").unwrap();
        for example in examples.lines() {
            let example = example.split(['#', '>']).next().unwrap().trim();
            assert!(example.starts_with(&format!("cargo cuf {name}")), "{example}");
            // With no crate or file there most fail, but later than a usage error would.
            Folder::new().run(example).lacks("Usage:").lacks("unexpected").lacks("invalid value");
        }
    }
}

#[test]
fn a_misspelt_word_on_the_command_line_gets_a_suggestion() {
    for (line, meant) in [
        ("biuld", "'build'"),
        ("new x --template sovler", "a similar value exists: 'solver'"),
        ("test --device smi", "did you mean `sim`?"),
        ("test --device simulator", "did you mean `sim`?"),
        ("test --devcie sim", "a similar argument exists: '--device'"),
        ("run --relase a.f90", "a similar argument exists: '--release'"),
        ("check --message-format jsno", "a similar value exists: 'json'"),
    ] {
        Folder::new().run(&format!("cargo cuf {line}")).exits(2).says(meant);
    }
}

#[test]
fn colours_follow_cargos_rules() {
    let folder = Folder::new().with("TERM", "xterm");
    folder.write("bad.f90", "x = = 1\nend\n");
    if !have("script") {
        return;
    }
    for (variables, flag, on_a_terminal, on_a_pipe) in [
        ("", "", true, false),
        ("NO_COLOR=1", "", false, false),
        ("NO_COLOR=", "", true, false),
        ("NO_COLOR=1", "--color always", true, true),
        ("CARGO_TERM_COLOR=always", "", true, true),
        ("CARGO_TERM_COLOR=always", "--color=never", false, false),
        ("CARGO_TERM_COLOR=never", "--color auto", true, false),
    ] {
        for command in ["check bad.f90", "new --help"] {
            let line = format!(
                "env -u CARGO_TERM_COLOR -u NO_COLOR -u CLICOLOR_FORCE -u CLICOLOR {variables} cargo-cuf {command} {flag}"
            );
            let terminal = Ran::of(folder.command("script -qec").args([&line, "/dev/null"]));
            let pipe = Ran::of(folder.command("sh -c").arg(&line));
            let coloured = [terminal, pipe].map(|ran| (ran.stdout + &ran.stderr).contains(COLOUR));
            assert_eq!(coloured, [on_a_terminal, on_a_pipe], "{line}");
        }
    }
}

#[test]
fn quiet_leaves_only_diagnostics() {
    let folder = Folder::new();
    folder.run("cargo cuf new a").exits(0).says("Created");
    for line in [
        "cargo cuf new b -q",
        "cargo cuf --quiet new c",
        "env CARGO_TERM_QUIET=true cargo cuf new d",
    ] {
        assert_eq!(folder.run(line).exits(0).stderr, "");
    }
    folder.write("w.f90", "!$acc\nend\n").run("cargo cuf -q check w.f90").exits(0).says("OpenACC");
}

#[test]
fn bash_completes_our_words_and_leaves_cargos_to_cargo() {
    let folder = Folder::new();
    folder.write("script", &folder.run("cargo cuf completions bash").exits(0).stdout);
    for (typed, expected) in [
        ("cuf pro", "profile"),
        ("cuf run --dev", "--device"),
        ("cuf build --rel", "--release"),
        ("cuf test --device s", "sim"),
        ("cuf new --template so", "solver"),
        ("cuf emit pt", "ptx"),
        ("bui", "cargo's"),
    ] {
        let script = format!(
            r#"_cargo() {{ COMPREPLY=("cargo's"); }}; . ./script
            COMP_WORDS=(cargo {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _cargo_or_cuf cargo "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[*]}}""#
        );
        assert_eq!(Ran::of(folder.command("bash -c").arg(script)).exits(0).stdout.trim(), expected);
    }
    folder.run("cargo cuf completions zsh").exits(0).prints("_cargo-cuf()").prints("--device");
    folder
        .run("cargo cuf completions fish")
        .exits(0)
        .prints("complete -c cargo")
        .prints("-l device");
}
