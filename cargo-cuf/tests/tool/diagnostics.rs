//! Suggestions, JSON for editors, and calls of what nothing defines.

use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};
use cargo_metadata::{CompilerMessage, Message};

use crate::support::{Folder, Ran, turn};

const SHAPES: &str = "module base
  integer :: inherited
end
module shapes
  use base
  type circle
    real :: radius
  contains
    procedure :: area
  end type
  integer :: counter, nx
contains
  real function area(self, factor)
    class(circle) :: self
    area = factor
  end
  attributes(device) subroutine smooth()
  end
  subroutine solve()
  end
end
";

/// The compiler's messages, once it is checked that all of stdout is JSON and that it ends as `success` says.
fn messages(ran: &Ran, success: bool) -> Vec<CompilerMessage> {
    let all: Vec<_> = Message::parse_stream(ran.stdout.as_bytes()).map(Result::unwrap).collect();
    assert!(!all.iter().any(|it| matches!(it, Message::TextLine(_))), "{}", ran.stdout);
    assert!(matches!(all.last(), Some(Message::BuildFinished(it)) if it.success == success));
    let own = |it| if let Message::CompilerMessage(it) = it { Some(it) } else { None };
    all.into_iter().filter_map(own).collect()
}

/// What an editor would replace, and with what.
fn quick_fix(diagnostic: &Diagnostic) -> Option<(&str, &str)> {
    let span = diagnostic.children.iter().flat_map(|child| &child.spans).next()?;
    let line = &span.text[0];
    let old = &line.text[line.highlight_start - 1..line.highlight_end - 1];
    Some((old, span.suggested_replacement.as_deref()?))
}

#[test]
fn a_misspelt_name_of_any_kind_gets_a_suggestion() {
    let cases = [
        ("x = conuter", "conuter", "counter"),
        ("x = nz", "nz", "nx"),
        ("x = inheritted", "inheritted", "inherited"),
        ("x = aera(c, 1.0)", "aera", "area"),
        ("x = sqtr(x)", "sqtr", "sqrt"),
        ("x = c%raduis", "raduis", "radius"),
        ("x = c%aera(1.0)", "aera", "area"),
        ("x = area(c, facter=1.0)", "facter", "factor"),
        ("x = sum([x], maks=.true.)", "maks", "mask"),
        ("outer: do; exit outr; end do outer", "outr", "outer"),
        ("block; use shaeps; end block", "shaeps", "shapes"),
        ("block; use unused; use bases; end block", "bases", "base"),
        ("block; use ieee_arithmatic; end block", "ieee_arithmatic", "ieee_arithmetic"),
        ("block; use shapes, only: inherted; end block", "inherted", "inherited"),
        ("type(cirlce) :: d", "cirlce", "circle"),
        ("real, alocatable :: a(:)", "alocatable", "allocatable"),
        ("real, devcie :: a(3)", "devcie", "device"),
        ("real, intent(inuot) :: a", "inuot", "inout"),
        ("intger :: i", "intger", "integer"),
        ("cal solve()", "cal", "call"),
        ("#defien N", "defien", "define"),
        ("end\nattributes(globl) subroutine k()", "globl", "global"),
        ("end\nattributes(global) subroutine k()\nuse shapes\ncall smoth()", "smoth", "smooth"),
        ("end\nsubroutine t(alpah)\nimplicit none\nreal :: alpha", "alpah", "alpha"),
    ];
    let folder = Folder::new();
    folder.write("z.f90", SHAPES).write("unused.f90", "module unused\nend\n");
    for (line, misspelt, meant) in cases {
        let head = "subroutine s\nuse shapes\nimplicit none\ntype(circle) :: c\nreal :: x";
        folder.write("a.cuf", &format!("{head}\n{line}\nend\n"));
        let ran = folder.run("cargo cuf check --message-format json .").exits(1);
        let ran = ran.prints(&format!("help: did you mean `{meant}`?"));
        assert_eq!(quick_fix(&messages(&ran, false)[0].message), Some((misspelt, meant)), "{line}");
    }
    folder.write(
        "a.cuf",
        "implicit none\nreal :: x\nx = real64\nx = cudaDeviceSynchronize()\nx = qqq\nend\n",
    );
    let ran = folder.run("cargo cuf check a.cuf").exits(1);
    ran.says("`use iso_fortran_env`").says("`use cudafor`").lacks("did you mean");
}

#[test]
fn files_give_json_in_rustcs_form() {
    let folder = Folder::new();
    folder.write("é a.f90", "implicit none\nprint *, 'é', (1 &\n + 2\nend\n");
    let check =
        |format| folder.run(&format!("cargo cuf check . --message-format={format}")).exits(1);
    let ran = check("json").lacks("\\u001b");
    assert!(!ran.stderr.contains("a.f90"), "{}", ran.stderr);
    let [CompilerMessage { message, .. }] = &messages(&ran, false)[..] else {
        panic!("{}", ran.stdout)
    };
    let spans = message.spans.iter();
    let places: Vec<_> = spans
        .map(|it| (&*it.file_name, it.line_start, it.column_start, it.byte_start, it.is_primary))
        .collect();
    assert_eq!(places, [("é a.f90", 3, 5, 38, true), ("é a.f90", 2, 15, 29, false)]);
    assert_eq!(message.spans[1].label.as_deref(), Some("to close this `(`"));
    assert_eq!(message.level, DiagnosticLevel::Error);
    assert!(check("human").stderr.starts_with(message.rendered.as_ref().unwrap()));
    check("json-diagnostic-rendered-ansi").prints("\\u001b[");
    check("json-render-diagnostics").says("a.f90:3:5").lacks("compiler-message");
    check("short").says("é a.f90:3:5: error: expected `)`").lacks("-->");

    folder.write("é a.f90", "!$acc\nend\n");
    let ran = folder.run("cargo cuf build . -o a --message-format json").exits(0);
    assert_eq!(messages(&ran, true)[0].message.level, DiagnosticLevel::Warning);
}

/// An editor applies a suggestion at these offsets.
#[test]
fn json_offsets_count_the_bytes_that_were_saved() {
    let folder = Folder::new();
    let source =
        b"\xef\xbb\xbfimplicit none ! \xe9t\xe9\r\nreal :: speed ! \xe2\x82\r\nspeeed = 1\r\nend";
    folder.write_bytes("a.f90", source);
    let ran = folder.run("cargo cuf check a.f90 --message-format=json").exits(1);
    let span = &messages(&ran, false)[0].message.spans[0];
    assert_eq!(&source[span.byte_start as usize..span.byte_end as usize], b"speeed");
}

const CALLS: &str = "subroutine calls()
  use shapes
  call fseek(10, 0, 0)
  call quad()
  call slove()
end
";

fn write_calls(folder: &Folder) {
    folder.write("fortran/shapes.cuf", SHAPES).write("fortran/calls.f90", CALLS);
    folder.write("fortran/quad.f90", "subroutine quad()\n  real(16) :: x\nend\n");
}

fn explains_calls(ran: Ran) {
    let ran = ran.says("error: `fseek` is used here").says("fortran/calls.f90:3:8");
    let ran = ran.says("note: `fseek` is an intrinsic of gfortran").says("fortran/calls.f90:4:8");
    ran.says("note: `quad` of `fortran/quad.f90` is not compiled").says("did you mean `solve`?");
}

#[test]
fn a_program_is_told_which_calls_nothing_defines() {
    let folder = Folder::new();
    write_calls(folder.write("main.f90", "call calls()\nend\n"));
    explains_calls(folder.run("cargo cuf run main.f90 fortran").exits(1).lacks("undefined symbol"));
}

#[test]
fn a_crate_gives_json_and_is_told_which_calls_nothing_defines() {
    let _turn = turn();
    let root = Folder::new();
    root.write(
        "Cargo.toml",
        &format!(
            "[workspace]\nresolver = \"3\"\n{}",
            include_str!("../../templates/profiles.toml")
        ),
    );
    let package = root.new_crate("edited", "bin");
    write_calls(&package);
    let main = "mod k { cuf_sys::include_cuf!(\"kernels\"); }\nfn main() { let idle = unsafe { k::calls() }; }";
    package.write("src/main.rs", main);
    let plain = root.run("cargo build").exits(101);
    plain.says("fortran/calls.f90:3:8: `fseek` is an intrinsic").says("calls.f90:4:8: `quad` of");
    explains_calls(root.run("cargo cuf build").exits(101));
    root.run("cargo cuf build -q").exits(101).says("warning: `fseek` is").lacks("Compiling");

    let places = |command: &str, code| {
        let ran = root.run(&format!("cargo cuf {command} --message-format json")).exits(code);
        let all = messages(&ran.lacks("custom build command"), code == 0);
        assert!(all.iter().all(|it| it.package_id.repr.ends_with("/edited#0.1.0")));
        let spans = all.iter().filter_map(|it| Some((it.message.level, it.message.spans.first()?)));
        spans
            .map(|(level, it)| format!("{level:?} {}:{}", it.file_name, it.line_start))
            .collect::<Vec<_>>()
    };
    assert!(places("build", 101).contains(&"Error edited/fortran/calls.f90:5".to_owned()));
    package.write("fortran/calls.f90", "subroutine calls()\n  common /c/ i\n  i = 1\nend\n");
    assert_eq!(
        places("build", 0),
        ["Warning edited/fortran/quad.f90:2", "Warning edited/src/main.rs:2"]
    );
    assert_eq!(places("run", 0), places("build", 0));
    root.run("cargo cuf run -q").exits(0).says("warning: not supported yet: `real` of kind 16");
    package.write("fortran/quad.f90", "\n\nx = = 1\nend\n");
    for command in ["build", "run", "test"] {
        assert_eq!(places(command, 101), ["Error edited/fortran/quad.f90:3"]);
    }
}
