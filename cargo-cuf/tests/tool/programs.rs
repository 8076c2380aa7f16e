//! Whole Fortran programs: `run` and `build` on files, and the tests of a crate.

use cuf_test_support::have;

use crate::support::{Folder, Ran};

const MAIN: &str = "program main
  use tables
  implicit none
  character(20) :: word
  call get_command_argument(1, word)
  print '(a, 1x, i0, 1x, i0)', trim(word), kind(1.0), kind(1)
  print '(i0)', lookup(len_trim(word))
  stop 3
end program
";

const TABLES: &str = "module tables
  implicit none
  integer :: squares(4) = [1, 4, 9, 16]
contains
  integer function lookup(i)
    integer, intent(in) :: i
    lookup = squares(i)
  end function
end module
";

fn sources() -> Folder {
    let folder = Folder::new();
    folder.write("main.f90", MAIN).write("tables.f90", TABLES);
    folder
}

#[test]
fn run_gives_the_programs_output_and_exit_code() {
    let folder = sources();
    let run = |options| folder.run(&format!("cargo cuf run {options}"));
    assert_eq!(run("main.f90 tables.f90 -- -lx").exits(3).stdout, "-lx 4 4\n9\n");
    run("--release -r8 -i8 tables.f90 main.f90 -- ab").exits(3).prints("ab 8 8\n4\n");
    for options in ["main.f90 tables.f90 -- abcde", "-r --checked main.f90 tables.f90 -- abcde"] {
        run(options).exits(2).prints("abcde").says("tables.f90:7:").says("`squares`");
    }
    folder.edit("tables.f90", "9, 16", "-9, 16");
    run("main.f90 tables.f90 -- abc").exits(3).prints("\n-9\n");
}

#[test]
fn build_gives_an_executable_that_stands_alone() {
    let folder = sources();
    folder.run("cargo cuf build main.f90 tables.f90").exits(0);
    folder.run("env -i ./main a").exits(3).prints("a 4 4\n1\n");
    folder.run("readelf -d main").exits(0).prints("libc.so").lacks("cuf");
    folder.run("cargo cuf build main.f90 tables.f90 -o tables.f90").exits(1).says("the source");
    assert_eq!(folder.read("tables.f90"), TABLES);
}

/// LLVM ends the process from one thread while the others are still compiling.
#[test]
fn an_unusable_target_cpu_is_one_error() {
    let folder = sources();
    let mut files = "main.f90 tables.f90".to_owned();
    for number in 0..8 {
        folder.write(&format!("s{number}.f90"), &format!("subroutine s{number}\nprint *, 1\nend"));
        files += &format!(" s{number}.f90");
    }
    let build = |cpu| folder.run(&format!("cargo cuf build --target-cpu {cpu} {files}")).exits(1);
    build("i386").says("no 64-bit mode");
    for _ in 0..10 {
        let ran = build("z80").says("z80").says("is unknown").lacks("internal error");
        assert_eq!(ran.stderr.matches("error:").count(), 1, "{}", ran.stderr);
    }
}

#[test]
fn gdb_stops_on_a_fortran_line() {
    let folder = sources();
    folder.run("cargo cuf build main.f90 tables.f90 -o tool").exits(0);
    if have("gdb") {
        let mut gdb = folder.command("gdb -nx -batch tool");
        for command in ["break tables.f90:7", "run a", "backtrace", "next"] {
            gdb.args(["-ex", command]);
        }
        let ran = Ran::of(&mut gdb).exits(0).prints("lookup = squares(i)").prints("end function");
        ran.prints("lookup () at tables.f90:7").prints("main () at main.f90:7");
    }
}

#[test]
fn objects_libraries_and_old_fortran_link() {
    let folder = Folder::new();
    let main = "      COMMON /C/ N, M(1000)\n      M(1000) = ITWICE(N) +\n     &  1\n      \
                PRINT '(I0)', M(1000)\n      END\n";
    let data = "      BLOCK DATA\n      COMMON /C/ N\n      DATA N /20/\n      END\n";
    folder.write("main.f", main).write("data.f", data).write("main.f90", main);
    folder.write("lib/twice.c", "int itwice_(int *n) { return 2 * *n; }\n");
    folder.run("cc -c lib/twice.c").exits(0);
    folder.run("cc -shared -fPIC lib/twice.c -o lib/libtwice.so").exits(0);
    for options in ["main.f twice.o", "main.f -L lib -ltwice", "--fixed-form main.f90 twice.o"] {
        assert_eq!(folder.run(&format!("cargo cuf run data.f {options}")).exits(0).stdout, "41\n");
    }
    folder
        .run("cargo cuf run main.f data.f")
        .exits(1)
        .says("main.f:2:17")
        .says("`itwice`")
        .says("-l");
    folder.run("cargo cuf run main.f -lnowhere").exits(1).says("nowhere");
    folder.run("cargo cuf check --free-form main.f").exits(1).says("main.f:");
}

#[test]
fn a_program_needs_one_main_and_a_linker() {
    let folder = sources();
    folder.write("other.f90", "\nprogram other\nend program\n");
    folder.run("cargo cuf run tables.f90").exits(1).says("no main program in `tables.f90`");
    let both = folder.run("cargo cuf run main.f90 tables.f90 other.f90").exits(1);
    both.says("more than one main program").says("other.f90:2").says("main.f90:1");
    folder.run("cargo cuf check .").exits(0);
    // Once it has run, it needs neither cargo nor rustc.
    let run = format!("{} run other.f90", env!("CARGO_BIN_EXE_cargo-cuf"));
    folder.run(&run).exits(0);
    folder.with("PATH", "").with("CARGO", "").run(&run).exits(1).says("the linker `cc`");
}

#[test]
fn test_runs_the_programs_in_a_crates_tests_folder() {
    let _turn = crate::support::turn();
    let folder = Folder::new().new_crate("fortran_tests", "lib");
    let test = |expected| {
        format!(
            "program t\n  use tables\n  use asserts\n  print *, 'looking'\n  \
             call same(lookup(3), {expected})\nend program\n"
        )
    };
    let asserts = "module asserts\ncontains\n  subroutine same(i, j)\n    \
                   if (i /= j) error stop 'differs'\n  end subroutine\nend module\n";
    folder.write("fortran/tables.f90", TABLES).write("fortran/main.f90", MAIN);
    folder.write("tests/asserts.f90", asserts);
    folder.write("tests/right.f90", &test(9)).write("tests/wrong.cuf", &test(8));

    let all = folder.run("cargo cuf test").exits(101).prints("test right ... ok");
    let all = all.prints("test wrong ... FAILED").prints("---- wrong stdout ----\n looking");
    all.prints("tests/asserts.f90:4: ERROR STOP differs").prints("FAILED. 1 passed; 1 failed");
    folder.run("cargo cuf test righ").exits(0).prints("1 passed; 0 failed").lacks("looking");
    folder.run("cargo cuf test --tests -- --skip wrong --nocapture").exits(0).prints("looking");
    folder.run("cargo cuf test --test right").exits(0).prints("right ... ok").lacks("unittests");
    folder.run("cargo cuf test --lib").exits(0).lacks("right");
    folder.write("tests/wrong.cuf", "program t\n  x = \nend program\n");
    folder.run("cargo cuf test --test wrong").exits(101).says("tests/wrong.cuf:2");

    // A fault needs no unwinding.
    let main = "mod k { cuf_sys::include_cuf!(\"kernels\"); }
        fn main() { println!(\"{:?} {:?}\", k::tables::lookup(5).is_err(), k::tables::lookup(2)); }";
    folder.write("src/bin/aborts.rs", main);
    folder.run("cargo rustc --bin aborts -- -Cpanic=abort").exits(0);
    let built = Ran::of(folder.command("sh -c").arg("$CARGO_TARGET_DIR/debug/aborts"));
    built.exits(0).prints("true Ok(4)");
}
