//! The standard streams and the ways that a process ends. Each test runs itself again as the program.

use std::fs::{self, File};
use std::process::Command;
use std::{env, ptr, thread};

use cuf_abi::*;
use tempfile::TempDir;

use crate::calls::{Statement, Variable};

struct Ended {
    status: i32,
    /// Standard output and standard error, which were one file.
    printed: String,
    folder: TempDir,
}

/// Runs `program` as a main program, whose standard input holds the line `5`.
fn run(program: impl FnOnce()) -> Ended {
    const START: &str = "the program starts\n";
    if env::var_os("CUF_TEST_PROGRAM").is_some() {
        print!("{START}");
        program();
        // SAFETY: it has no conditions.
        std::process::exit(unsafe { cuf_program_end() });
    }
    let folder = tempfile::tempdir().unwrap();
    let [input, log] = ["input", "log"].map(|name| folder.path().join(name));
    fs::write(&input, "5\n").unwrap();
    let output = File::create(&log).unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env("CUF_TEST_PROGRAM", "1");
    command
        .current_dir(&folder)
        .stdin(File::open(input).unwrap())
        .stderr(output.try_clone().unwrap())
        .stdout(output);
    let status = command.status().unwrap().code().unwrap();
    let printed = fs::read_to_string(log).unwrap().split_once(START).unwrap().1.to_owned();
    Ended { status, printed, folder }
}

fn write(unit: i32, text: &str) -> Statement<'static> {
    Statement::new(CUF_IO_WRITE)
        .given(c"unit", Variable::integer(unit))
        .format("(a)")
        .item(&mut Variable::text(text))
}

fn stop(flags: u32, code: i64, text: &str) {
    let address = if text.is_empty() { ptr::null() } else { text.as_ptr().cast() };
    // SAFETY: the text has that length, and the name is a C string.
    unsafe { cuf_stop(flags, code, address, text.len() as i64, c"test.f90".as_ptr(), 9) };
}

#[test]
fn the_standard_streams_keep_their_order() {
    let ended = run(|| {
        let mut number = Variable::integer(0);
        Statement::new(CUF_IO_READ).format("*").item(&mut number).end();
        Statement::new(CUF_IO_WRITE).format("(i0)").item(&mut number).end();
        write(0, "error").end();
        write(6, "host").end();
        cuf_fortran::io::show_output();
        println!("device");
        write(6, "last").end();
    });
    assert_eq!((ended.status, &*ended.printed), (0, "5\nerror\nhost\ndevice\nlast\n"));
}

#[test]
fn a_fault_leaves_files_whole() {
    let ended = run(|| {
        write(6, "before").end();
        write(12, "kept").end();
        write(12, "half");
        cuf_fortran::raise(CUF_FAULT_BOUNDS, "test.f90", 3, "a", "out of bounds");
    });
    assert_eq!((ended.status, &*ended.printed), (2, "before\ntest.f90:3: out of bounds\n"));
    assert_eq!(fs::read_to_string(ended.folder.path().join("fort.12")).unwrap(), "kept\nhalf\n");
}

#[test]
fn the_first_transfer_gives_an_unopened_unit_its_form() {
    let ended = run(|| {
        let on_unit = |kind| Statement::new(kind).given(c"unit", Variable::integer(12));
        on_unit(CUF_IO_ENDFILE).end();
        on_unit(CUF_IO_REWIND).end();
        on_unit(CUF_IO_WRITE).item(&mut Variable::integer(9)).end();
    });
    let written = fs::read(ended.folder.path().join("fort.12")).unwrap();
    assert_eq!(written, [4, 9, 4].map(i32::to_ne_bytes).concat());
}

#[test]
fn any_exit_flushes() {
    let ended = run(|| {
        write(12, "kept").end();
        std::process::exit(4);
    });
    assert_eq!(ended.status, 4);
    assert_eq!(fs::read_to_string(ended.folder.path().join("fort.12")).unwrap(), "kept\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_reported() {
    let ended = run(|| {
        Statement::new(CUF_IO_OPEN)
            .given(c"unit", Variable::integer(12))
            .given(c"file", Variable::text("/dev/full"))
            .end();
        write(12, "lost").end();
    });
    let expected = "test.f90:7: cannot write to unit 12 (`/dev/full`): No space left on device\n";
    assert_eq!((ended.status, &*ended.printed), (2, expected));
}

#[test]
fn stop_prints_its_code() {
    let ended = run(|| stop(CUF_STOP_HAS_CODE, 3, ""));
    assert_eq!((ended.status, &*ended.printed), (3, "STOP 3\n"));
}

#[test]
fn error_stop_names_its_line() {
    let ended = run(|| stop(CUF_STOP_ERROR, 0, "why"));
    assert_eq!((ended.status, &*ended.printed), (1, "test.f90:9: ERROR STOP why\n"));
}

#[test]
fn a_hook_may_change_the_status() {
    let ended = run(|| {
        cuf_fortran::at_end(|status| status + 10);
        stop(CUF_STOP_HAS_CODE | CUF_STOP_QUIET, 1, "");
    });
    assert_eq!((ended.status, &*ended.printed), (11, ""));
}
