//! The commands that build no crate: `check` and `emit` on files, `doctor`, and usage errors.

use crate::support::{Folder, Ran};

const SCALE: &str = "module scaling
  use constants
  implicit none
contains
  attributes(global) subroutine stretch(a)
    real :: a(:)
    a(threadIdx%x) = factor*a(threadIdx%x)
  end subroutine
end module
";

fn sources() -> Folder {
    let folder = Folder::new();
    folder.write("scale.cuf", SCALE).write(
        "constants.f90",
        "module constants\n  real, parameter :: factor = 3.0\nend module\n",
    );
    folder
}

#[test]
fn check_is_silent_on_good_files_in_any_order() {
    let ran = sources().run("cargo cuf check scale.cuf constants.f90").exits(0);
    assert_eq!(ran.stdout + &ran.stderr, "");
    sources().with("CUF_LLVM", "/no/such/libLLVM.so").run("cargo cuf check .").exits(0);
}

#[test]
fn check_gives_each_error_its_place() {
    let folder = sources();
    folder.edit("scale.cuf", "factor*a(threadIdx%x)", "one\n    a(1) = two");
    let ran = folder.run("cargo cuf check scale.cuf constants.f90").exits(1);
    ran.says("scale.cuf:7:22").says("scale.cuf:8:12").says("2 previous errors").lacks("\x1b[");
    folder.run("cargo cuf check --color always scale.cuf").exits(1).says("\x1b[");
    folder.run("cargo cuf check missing.cuf").exits(1).says("cannot read `missing.cuf`");
}

#[test]
fn check_takes_includes_and_macros() {
    let folder = Folder::new();
    folder.write("a.F90", "module a\n#include \"n.h\"\nend module\n");
    folder.write("headers/n.h", "#if !ON\n#error off\n#endif\ninteger, parameter :: n = VALUE\n");
    folder.run("cargo cuf check -Iheaders -D ON a.F90 -DVALUE=3").exits(0);
    folder.run("cargo cuf check -I headers -DVALUE=3 a.F90").exits(1).says("headers/n.h:2:");
    folder.run("cargo cuf check a.F90").exits(1).says("a.F90:2:");
}

#[test]
fn emit_prints_each_stage() {
    let folder = sources();
    let emit = |options: &str| {
        folder.run(&format!("cargo cuf emit {options} scale.cuf constants.f90")).exits(0)
    };
    emit("ir").prints("scaling.stretch");
    emit("llvm").prints("nvptx64").prints("for the host");
    emit("rust").prints("pub mod scaling").prints("pub fn stretch");
    emit("ptx --arch sm_90").prints(".target sm_90");
    let checked =
        emit("ptx").prints(".target sm_70").prints(".entry scaling$stretch").prints("setp");
    emit("ptx --release").prints(".entry scaling$stretch").lacks("setp");
    assert_eq!(emit("ptx --release --checked").stdout, checked.stdout);
    folder.run("cargo cuf emit ptx scale.cuf").exits(1).says("scale.cuf:2:").lacks(".entry");
}

#[test]
fn a_closed_stdout_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = sources();
    let ran = Ran::of(folder.command("cargo cuf emit ir scale.cuf constants.f90").stdout(writer));
    assert_eq!(ran.exits(0).stderr, "");
}

#[test]
fn doctor_names_what_it_finds_and_what_is_wrong() {
    let folder = sources();
    let ran = folder.run("cargo cuf doctor").exits(0).lacks("error");
    ran.prints("ok    LLVM").prints("libLLVM").prints("ok    linker").prints("ok    device    cpu");
    folder.with("AR", "/no/such/ar").run("cargo cuf doctor").exits(1).prints("install binutils");
    for path in ["/no/such/libLLVM.so", "./scale.cuf"] {
        let folder = folder.with("CUF_LLVM", path);
        folder
            .run("cargo cuf doctor")
            .exits(1)
            .prints("error LLVM")
            .prints(path)
            .prints("ok    linker");
        folder.run("cargo cuf emit ptx .").exits(1).says("CUF_LLVM").says(path).lacks("panicked");
    }
}

#[test]
fn bad_usage_is_named() {
    let folder = sources();
    for (line, code, words) in [
        ("frobnicate", 2, "unrecognized subcommand 'frobnicate'"),
        ("run --release --device tpu", 2, "choose gpu, gpu:N, cpu or sim"),
        ("test --device", 2, "a value is required"),
        ("profile --device cpu", 2, "possible values: sim"),
        ("emit sass scale.cuf", 2, "possible values: ptx, llvm, ir, rust"),
        ("emit ptx --arch sm_35 scale.cuf", 2, "choose from sm_70"),
        ("check -DN=3", 2, "<FILE>"),
        ("run -lblas", 2, "<FILE>"),
        ("new x --template gui", 2, "possible values: bin, lib, solver"),
        ("check --fast scale.cuf", 1, "unexpected argument `--fast`"),
        ("build --fast", 1, "unexpected argument '--fast'"),
        ("test --fast", 1, "unexpected argument '--fast'"),
        ("run", 101, "could not find `Cargo.toml`"),
        ("emit ptx", 1, "could not find `Cargo.toml`"),
        ("run --device gpu", 1, "cannot use the device `gpu`"),
    ] {
        folder.run(&format!("cargo cuf {line}")).exits(code).says(words).lacks("panicked");
    }
    folder.with("CUF_DEVICE", "tpu").run("cargo cuf test").exits(1).says("CUF_DEVICE is `tpu`");
    folder.run("cargo cuf run --release --help").exits(0).prints("--device");
}

#[test]
fn new_never_overwrites_and_wants_a_valid_name() {
    let folder = Folder::new();
    folder.write("mine/build.rs", "mine");
    folder.run("cargo cuf new mine").exits(1).says("`mine` already exists");
    folder.run("cargo cuf new missing/../mine").exits(1).says("does not exist");
    assert_eq!(folder.read("mine/build.rs"), "mine");
    for name in ["3d", "a.b", "fn", "cuf_sys"] {
        folder.run(&format!("cargo cuf new {name}")).exits(1).says(name).says("--name");
        folder.run(&format!("cargo cuf new {name} --name solver")).exits(0);
        assert!(folder.enter(name).read("Cargo.toml").contains("name = \"solver\""));
    }
}

#[test]
fn an_installed_tool_points_new_crates_at_its_own_source() {
    let folder = Folder::new();
    folder.write("root/bin/.keep", "");
    Ran::of(folder.command("cp").args([env!("CARGO_BIN_EXE_cargo-cuf"), "root/bin"])).exits(0);
    let version = env!("CARGO_PKG_VERSION");
    for (name, source, place) in [
        (
            "a",
            "git+file:///srv/cuf?branch=main#0123abc",
            r#"git = "file:///srv/cuf", rev = "0123abc""#,
        ),
        ("b", "registry+file:///srv/index", r#"registry-index = "file:///srv/index""#),
    ] {
        folder.write(
            "root/.crates2.json",
            &format!(r#"{{"installs":{{"cargo-cuf {version} ({source})":{{}}}}}}"#),
        );
        folder.run(&format!("env root/bin/cargo-cuf new {name}")).exits(0);
        let manifest = folder.enter(name).read("Cargo.toml");
        assert!(
            manifest.contains(&format!("cuf-sys = {{ version = \"={version}\", {place} }}")),
            "{manifest}"
        );
    }
}
