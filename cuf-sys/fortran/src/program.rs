//! A program's start and its ends: `end program`, `stop` and `error stop`.

use std::ffi::{CStr, c_char};
use std::io::Write;
use std::sync::{Mutex, OnceLock};

use cuf_abi::{CUF_FAULT_STOP, CUF_STOP_ERROR, CUF_STOP_HAS_CODE, CUF_STOP_QUIET};

use crate::{HostFault, c_text, fault, io, lock};

/// Takes the exit status so far, and gives the one to use.
type Hook = fn(i32) -> i32;

static ARGUMENTS: OnceLock<Vec<Vec<u8>>> = OnceLock::new();
static HOOKS: Mutex<Vec<Hook>> = Mutex::new(Vec::new());

/// The command and its arguments. With no Fortran main program, they are the Rust program's.
pub fn arguments() -> &'static [Vec<u8>] {
    ARGUMENTS.get_or_init(|| std::env::args_os().map(|text| text.into_encoded_bytes()).collect())
}

/// Has `hook` called once when the program ends or stops, though not after a fault, when its owner
/// may be half way through something. It takes the exit status so far, and gives the one to use.
pub fn at_end(hook: fn(i32) -> i32) {
    lock(&HOOKS).push(hook);
}

/// Ends the process as a quiet `stop` with that code does, even under a binding.
pub fn exit(status: i32) -> ! {
    std::process::exit(finish(status))
}

/// Prints a line on standard error, which unlike `eprintln!` cannot panic.
pub(crate) fn complain(text: &str) {
    _ = std::io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Flushes every unit for the last time. Output that is lost makes a failure of a success.
pub(crate) fn flush(status: i32) -> i32 {
    io::abandon_statements(std::ptr::null_mut());
    let Err(message) = io::flush_each(true) else { return status };
    complain(&message);
    if status == 0 { fault::STATUS } else { status }
}

fn finish(status: i32) -> i32 {
    let hooks = std::mem::take(&mut *lock(&HOOKS));
    flush(hooks.into_iter().fold(flush(status), |status, hook| hook(status)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_program_start(argc: i32, argv: *mut *mut c_char) {
    // SAFETY: these are the arguments of C's `main`.
    let argument = |n| unsafe { CStr::from_ptr(*argv.add(n)) }.to_bytes().to_vec();
    ARGUMENTS.get_or_init(|| (0..argc.max(0) as usize).map(argument).collect());
    // glibc raises its limits to these only bit by bit, and until then gives the pages of an array's
    // temporary back to the kernel at each statement.
    #[cfg(target_env = "gnu")]
    for (limit, bytes) in [(libc::M_MMAP_THRESHOLD, 32 << 20), (libc::M_TRIM_THRESHOLD, 64 << 20)] {
        // SAFETY: these change only when the allocator asks the kernel.
        unsafe { libc::mallopt(limit, bytes) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuf_program_end() -> i32 {
    finish(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_stop(
    flags: u32,
    code: i64,
    text: *const c_char,
    length: i64,
    file: *const c_char,
    line: u32,
) {
    let is_error = flags & CUF_STOP_ERROR != 0;
    let (status, code) = if !text.is_null() {
        // SAFETY: compiled code keeps to `cuf_host.h`.
        let text = unsafe { crate::bytes(text, length) };
        (is_error.into(), format!(" {}", String::from_utf8_lossy(text)))
    } else if flags & CUF_STOP_HAS_CODE != 0 {
        (code, format!(" {code}"))
    } else {
        (is_error.into(), String::new())
    };
    let stop = HostFault {
        kind: CUF_FAULT_STOP,
        // SAFETY: as above.
        file: unsafe { c_text(file) },
        line,
        variable: String::new(),
        message: format!("{}STOP{code}", if is_error { "ERROR " } else { "" }),
        values: [status, 0, 0],
    };
    if fault::catching() {
        return stop.raise();
    }
    let status = finish(status as i32);
    if flags & CUF_STOP_QUIET == 0 {
        if is_error {
            complain(&stop.to_string());
        } else if !code.is_empty() {
            complain(&stop.message);
        }
    }
    std::process::exit(status)
}
