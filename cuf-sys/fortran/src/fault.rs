//! Failed checks: they end the process, unless a binding on the thread is there to report them.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};
use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};

use cuf_abi::{CUF_FAULT_IO, CufFaultKind};

use crate::{c_text, io, program};

/// The exit status after a fault, which is gfortran's.
pub(crate) const STATUS: i32 = 2;

/// A failed check or a `stop` in host code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostFault {
    /// Which check failed.
    pub kind: CufFaultKind,
    /// The source file. Empty if no statement is to blame.
    pub file: String,
    /// The line in that file, from 1.
    pub line: u32,
    /// The variable that it concerns, or empty.
    pub variable: String,
    /// What went wrong, with the values filled in.
    pub message: String,
    /// The check's values. For a `stop`, the first is the exit status that it asked for.
    pub values: [i64; 3],
}

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static RECORDED: RefCell<Option<HostFault>> = const { RefCell::new(None) };
}

/// How many threads have a recorded fault.
#[unsafe(export_name = "cuf_faults")]
static FAULTS: AtomicU32 = AtomicU32::new(0);

/// Runs Fortran code, and gives the first fault that it raised on this thread. Calls may nest.
///
/// What the code wrote is flushed, and a failure to do so is a fault too.
pub fn catch<T>(call: impl FnOnce() -> T) -> Result<T, HostFault> {
    /// Puts back the enclosing call's state, even if `call` panics.
    struct Outer(bool, Option<HostFault>);

    impl Drop for Outer {
        fn drop(&mut self) {
            CATCHING.set(self.0);
            exchange(self.1.take());
        }
    }

    let _outer = Outer(CATCHING.replace(true), exchange(None));
    let statements = io::statements_under_way();
    let _modes = crate::intrinsics::status::Saved::new();
    let value = call();
    io::abandon_statements(statements);
    if let Err(message) = io::flush_all() {
        raise(CUF_FAULT_IO, "", 0, "", message);
    }
    exchange(None).map_or(Ok(value), Err)
}

/// Raises a fault from the runtime. It returns only under [`catch`]. `name` may be empty.
pub fn raise(kind: CufFaultKind, file: &str, line: u32, name: &str, message: impl Into<String>) {
    let (file, variable, message) = (file.to_owned(), name.to_owned(), message.into());
    HostFault { kind, file, line, variable, message, values: [0; 3] }.raise();
}

/// Whether this thread has a recorded fault.
pub fn faulted() -> bool {
    FAULTS.load(Ordering::Relaxed) != 0
        && RECORDED.try_with(|fault| fault.borrow().is_some()).unwrap_or(false)
}

/// A check's message, with `{0}`, `{1}` and `{2}` replaced by its values and `{{` by `{`.
pub fn expand(template: &str, values: [i64; 3]) -> String {
    let fill = |piece: &str| {
        let numbered = values.iter().enumerate();
        numbered.fold(piece.to_owned(), |text, (n, value)| {
            text.replace(&format!("{{{n}}}"), &value.to_string())
        })
    };
    template.split("{{").map(fill).collect::<Vec<_>>().join("{")
}

pub(crate) fn catching() -> bool {
    CATCHING.get()
}

impl HostFault {
    /// Records it under [`catch`], and otherwise prints it and ends the process.
    pub fn raise(self) {
        if !catching() {
            self.abort();
        }
        if !faulted() {
            exchange(Some(self));
        }
    }

    fn abort(self) -> ! {
        program::flush(STATUS);
        program::complain(&self.to_string());
        std::process::exit(STATUS)
    }

    /// # Safety
    /// The arguments are those of `cuf_fault`.
    unsafe fn new(what: *const c_char, file: *const c_char, line: u32, values: [i64; 3]) -> Self {
        // SAFETY: `what` is a byte and two C strings, and `file` is a C string.
        unsafe {
            let name = what.add(1);
            let message = name.add(CStr::from_ptr(name).count_bytes() + 1);
            let (kind, message) = (*what as CufFaultKind, expand(&c_text(message), values));
            Self { kind, file: c_text(file), line, variable: c_text(name), message, values }
        }
    }
}

impl fmt::Display for HostFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.file.is_empty() {
            write!(f, "{}:{}: ", self.file, self.line)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for HostFault {}

/// Replaces the thread's fault, and keeps the count in step.
fn exchange(new: Option<HostFault>) -> Option<HostFault> {
    let is_fault = new.is_some();
    let old = RECORDED.try_with(|fault| fault.replace(new)).ok()?;
    match (old.is_some(), is_fault) {
        (false, true) => _ = FAULTS.fetch_add(1, Ordering::Relaxed),
        (true, false) => _ = FAULTS.fetch_sub(1, Ordering::Relaxed),
        _ => {}
    }
    old
}

#[unsafe(no_mangle)]
extern "C" fn cuf_faulted() -> i32 {
    faulted().into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_fault(
    what: *const c_char,
    file: *const c_char,
    line: u32,
    a: i64,
    b: i64,
    c: i64,
) {
    // SAFETY: compiled code keeps to `cuf_host.h`.
    unsafe { HostFault::new(what, file, line, [a, b, c]) }.raise();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_fatal(
    what: *const c_char,
    file: *const c_char,
    line: u32,
    a: i64,
    b: i64,
    c: i64,
) -> ! {
    // SAFETY: compiled code keeps to `cuf_host.h`.
    unsafe { HostFault::new(what, file, line, [a, b, c]) }.abort()
}
