//! The commands that build a crate.

use crate::support::{Folder, Ran, turn};

const PRINT_ANSWER: &str = r#"mod kernels { cuf_sys::include_cuf!("kernels"); }
fn main() { println!("{}", kernels::answers::ANSWER); }
"#;

#[test]
fn the_default_template_works_at_once() {
    let _turn = turn();
    let x = Folder::new();
    x.run("cargo cuf new x").exits(0);
    let x = x.enter("x");
    x.run("cargo cuf test").exits(0).says("Device cpu").prints("1 passed").lacks("`x` (bin");
    x.run("cargo test").exits(0).prints("1 passed").lacks("Compiling");
    x.run("cargo cuf run --device cpu")
        .exits(0)
        .says("Device cpu\n")
        .prints("@@")
        .prints("cooled from 100 to 11.9");
    x.run("cargo fmt --check").exits(0);

    x.run("cargo cuf emit rust").exits(0).prints("pub fn step");
    x.edit("build.rs", ".compile(", ".arch(\"sm_90\").fuse(false).compile(")
        .write("src/main.rs", "not Rust");
    x.run("cargo cuf emit ptx")
        .exits(0)
        .prints(".target sm_90")
        .prints(".entry heat$step")
        .lacks("fma.");
    x.run("cargo cuf emit ptx --arch sm_80").exits(0).prints(".target sm_80");
    x.run("cargo cuf check").exits(1).says("src/main.rs:1:");
}

#[test]
fn the_lib_template_passes_on_the_cpu_and_the_simulator() {
    let _turn = turn();
    let lib = Folder::new().new_crate("my-blas", "lib");
    lib.run("cargo cuf test").exits(0).prints("2 passed");
    lib.run("cargo cuf test --device sim").exits(0).says("Device sim").prints("2 passed");
    lib.run("cargo cuf test adds --lib -- --nocapture").exits(0).prints("1 passed");
    lib.run("cargo cuf test --doc").exits(0).says("Doc-tests my_blas");
    lib.run("cargo fmt --check").exits(0);

    lib.edit("fortran/blas.cuf", "if (i <= size(y)) y(i) = axpy(a, x(i), y(i))", "y(1) = i");
    let racy = lib.with("CUF_DEVICE", "sim").run("cargo cuf test adds");
    racy.exits(101).says("fortran/blas.cuf:13: race on global memory");
}

/// `examples/solver` is made of the same files, and is what builds and tests them.
#[test]
fn the_solver_template_is_the_example() {
    let made = Folder::new().new_crate("cg", "solver");
    assert_eq!(made.read("src/main.rs"), include_str!("../../templates/solver/src/main.rs"));
    assert!(made.read("fortran/poisson.cuf").contains("!$cuf kernel do"));
    made.run("cargo fmt --check").exits(0);
}

#[test]
fn a_workspace_works_with_cargos_flags_and_exit_codes() {
    let _turn = turn();
    let root = Folder::new();
    root.write("Cargo.toml", "[workspace]\nresolver = \"3\"\nmembers = []\n");
    let note = root.run("cargo cuf new plate").exits(0).stderr;
    let (_, profiles) = note.split_once("Cargo.toml`:\n").unwrap();
    root.new_crate("vectors", "lib");
    root.write("Cargo.toml", &(root.read("Cargo.toml") + profiles));
    root.run("cargo cuf test --workspace")
        .exits(0)
        .prints("1 passed")
        .prints("2 passed")
        .lacks("profiles for the non root");
    root.run("cargo cuf emit ir -p vectors").exits(0).prints("saxpy").lacks("heat");
    root.enter("plate").run("cargo cuf emit ir").exits(0).prints("heat").lacks("saxpy");

    let echo = "fn main() { println!(\"{:?}\", Vec::from_iter(std::env::args().skip(1))); std::process::exit(7) }";
    root.write("plate/src/main.rs", echo);
    root.run("cargo cuf run -- --device a.cuf").exits(7).prints(r#"["--device", "a.cuf"]"#);
    root.write("vectors/src/lib.rs", "not Rust");
    let quiet = root.run("cargo cuf run -qp plate --device=cpu first --second").exits(7);
    quiet.prints(r#"["first", "--second"]"#).lacks("Device");
    root.run("cargo cuf build -p plate --message-format json")
        .exits(0)
        .prints(r#""reason":"build-finished""#);
    root.run("cargo cuf test -p vectors").exits(101).says("vectors/src/lib.rs:1:").lacks("Device");
}

#[test]
fn diagnostics_look_like_rustcs() {
    let _turn = turn();
    let broken = Folder::new().new_crate("broken", "bin");
    let good = broken.read("fortran/heat.cuf");
    broken.edit("fortran/heat.cuf", "nx = size(old, 1)", "nx = width").edit(
        "fortran/heat.cuf",
        "size(old, 2)",
        "height",
    );
    broken.write("fortran/more.cuf", "module more\n  integer :: = 3\nend module\n");
    let all = |ran: Ran| {
        let ran = ran
            .says("fortran/heat.cuf:14:10")
            .says("fortran/heat.cuf:15:10")
            .says("fortran/more.cuf:2:");
        ran.says("3 previous errors").lacks("panicked")
    };
    for (command, code) in [
        ("build", 101),
        ("test", 101),
        ("run", 101),
        ("profile", 101),
        ("check", 1),
        ("emit ir", 1),
    ] {
        let ran = all(broken.run(&format!("cargo cuf {command}")).exits(code));
        ran.says("\n14 |     nx = width\n")
            .says("`broken v0.1.0")
            .lacks("custom build")
            .lacks("cargo:");
    }
    all(broken.run("cargo build").exits(101));

    broken.write("fortran/more.cuf", "module more\nend module\n");
    broken
        .write("fortran/heat.cuf", &good.replace("    nx = size", "    !$acc loop\n    nx = size"));
    let one_line = "fortran/heat.cuf:14:5: OpenACC directives are not acted on";
    broken.run("cargo cuf build").exits(0).says("\nwarning: OpenACC directives").lacks(one_line);
    broken.run("cargo build").exits(0).says(one_line);
    let failed = broken.write("src/main.rs", "not Rust").run("cargo cuf build").exits(101);
    assert_eq!(failed.stderr.matches("OpenACC").count(), 1, "{}", failed.stderr);
    let bad_llvm = broken.with("CUF_LLVM", "/no/such/libLLVM.so").run("cargo cuf build");
    bad_llvm.exits(101).says("/no/such/libLLVM.so").lacks("custom build").lacks("panicked");

    broken.write("build.rs", "fn main() { panic!(\"the script's own\") }");
    broken.run("cargo cuf build").exits(101).says("custom build").says("the script's own");
}

#[test]
fn a_crate_is_rebuilt_when_an_input_changes_and_only_then() {
    let _turn = turn();
    let package = Folder::new().new_crate("answers", "bin");
    package
        .write("src/main.rs", PRINT_ANSWER)
        .write("first/other.h", "")
        .write("second/answer.h", "#define VALUE 1\n");
    package.edit("build.rs", ".compile(", ".include(\"first\").include(\"second\").compile(");
    package.write(
        "fortran/heat.cuf",
        "module answers\n#include \"answer.h\"\ninteger, parameter :: answer = VALUE\nend module\n",
    );
    let gives = |answer: &str| {
        assert_eq!(
            package.run("cargo run").exits(0).says("Compiling answers").stdout.trim(),
            answer
        );
        package.run("cargo build").exits(0).lacks("Compiling");
    };
    gives("1");
    package.write("second/answer.h", "#define VALUE 2\n");
    gives("2");
    package.write("first/answer.h", "#define VALUE 3\n");
    gives("3");
    package.edit("fortran/heat.cuf", "= VALUE", "= 10*VALUE");
    gives("30");
    package.write("notes.txt", "").run("cargo build").exits(0).lacks("Compiling");
    package.write("fortran/new/twin.cuf", "module answers\nend module\n");
    package.run("cargo build").exits(101).says("module `answers` is defined twice");
}

#[test]
fn profile_shows_a_strided_access_and_a_bank_conflict() {
    let _turn = turn();
    let package = Folder::new().new_crate("counted", "bin");
    package.write(
        "fortran/été.cuf",
        "attributes(global) subroutine gather(a, b)
           real, intent(in) :: a(:); real :: b(:)
           real, shared :: s(32, 32)
           s(1, threadIdx%x) = a(8*threadIdx%x)
           call syncthreads()
           b(threadIdx%x) = s(1, 1)
         end subroutine\n",
    );
    package.write(
        "src/main.rs",
        r#"mod kernels { cuf_sys::include_cuf!("kernels"); }
        fn main() -> cuf_sys::Result<()> {
            let stream = cuf_sys::Device::best()?.stream()?;
            let (a, mut b) = (stream.zeros::<f32>(256)?, stream.zeros::<f32>(32)?);
            kernels::gather(stream.launch(1, 32), &a, &mut b)?;
            kernels::gather(stream.launch(1, 32), &a.view().reverse(0)?, &mut b)?;
            stream.synchronize()
        }"#,
    );
    let ran = package
        .run("cargo cuf profile --lines 1")
        .exits(0)
        .prints("\ngather, 2 launches\n")
        .prints("predict no time");
    let worst = ran.stdout.lines().nth(4).unwrap().split_whitespace().skip(2).collect::<Vec<_>>();
    assert_eq!(worst[..6], ["64", "8", "2", "62", "fortran/été.cuf:4", "s(1,"], "{}", ran.stdout);
    ran.lacks("été.cuf:6");
}

#[test]
fn a_terminal_gets_a_progress_bar_and_a_pipe_does_not() {
    let _turn = turn();
    let package = Folder::new().new_crate("slow", "lib").with("TERM", "xterm");
    if !cuf_test_support::have("script") {
        return;
    }
    // Cargo draws nothing in a build's first half second.
    package.edit(
        "build.rs",
        "fn main() {",
        "fn main() { std::thread::sleep(std::time::Duration::from_secs(2));",
    );
    let ran = Ran::of(
        package
            .command("script -qec")
            .args(["stty cols 100 rows 24; cargo cuf build", "/dev/null"]),
    )
    .exits(0);
    let screen = console::strip_ansi_codes(&ran.stdout);
    let is_our_bar = |frame: &str| {
        frame.contains("Building [=") && frame.contains("slow(build)") && !frame.contains(": slow")
    };
    assert!(screen.split('\r').any(is_our_bar), "{screen:?}");
    package
        .edit("build.rs", "(2)", "(1)")
        .run("cargo cuf build")
        .exits(0)
        .says("Compiling slow")
        .lacks("Building");
}
