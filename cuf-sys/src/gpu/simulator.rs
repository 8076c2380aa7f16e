//! What the simulator offers beyond the driver's interface. With NVIDIA's driver none of it is called.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::OnceLock;

use libloading::Library;

use super::driver::symbol;
use crate::Result;

type Demangler = unsafe extern "C" fn(*const c_char, *mut c_char, usize);

/// Set once the driver has turned out to be the simulator, whose library is never unloaded.
static SIMULATOR: OnceLock<Simulator> = OnceLock::new();

struct Simulator {
    last_report: unsafe extern "C" fn(*mut c_char, usize) -> usize,
    keep: unsafe extern "C" fn(u64) -> i32,
    failure_flag: unsafe extern "C" fn(u64) -> i32,
    assume_set: Option<unsafe extern "C" fn(u64, usize) -> i32>,
}

/// Has the simulator word its reports as our own faults are worded.
pub(super) fn attach(library: &Library) -> Result<()> {
    let set_style: unsafe extern "C" fn(u32, Demangler) -> i32 = symbol(library, "cufSimSetStyle")?;
    let simulator = Simulator {
        last_report: symbol(library, "cufSimLastReport")?,
        keep: symbol(library, "cufSimKeep")?,
        failure_flag: symbol(library, "cufSimFailureFlag")?,
        assume_set: symbol(library, "cufSimAssumeSet").ok(),
    };
    SIMULATOR.get_or_init(|| simulator);
    // SAFETY: that is the function's type, and `demangle` writes within its buffer. It fails only
    // on a bad setting, which then fails the next call too.
    unsafe { set_style(1, demangle) };
    Ok(())
}

/// What the simulator says about this thread's last failed call.
pub(super) fn last_report() -> Option<String> {
    let last_report = SIMULATOR.get()?.last_report;
    // SAFETY: with no buffer it only gives the length.
    let length = unsafe { last_report(ptr::null_mut(), 0) };
    let mut text = vec![0u8; length + 1];
    // SAFETY: the buffer has that much room.
    unsafe { last_report(text.as_mut_ptr().cast(), text.len()) };
    (length > 0).then(|| String::from_utf8_lossy(&text[..length]).into_owned())
}

/// Says that an allocation may last until exit, so that only Rust's arrays count as leaks.
pub(super) fn keep(address: u64) {
    // SAFETY: the simulator only looks the address up.
    SIMULATOR.get().map(|simulator| unsafe { (simulator.keep)(address) });
}

/// Says that an allocation is a `CufRecord`. A thread that faults leaves its work undone, and the
/// races and unset data that follow must not hide the fault, or break the context.
pub(super) fn watch_record(address: u64) {
    // SAFETY: as above.
    SIMULATOR.get().map(|simulator| unsafe { (simulator.failure_flag)(address) });
}

/// Says that bytes which no one may have set are about to be copied out, only to be put back.
pub(crate) fn assume_set(address: u64, bytes: usize) {
    // SAFETY: as above.
    SIMULATOR
        .get()
        .and_then(|it| it.assume_set)
        .map(|assume_set| unsafe { assume_set(address, bytes) });
}

/// # Safety
///
/// `name` must be a C string, and `buffer` must have `room` writable bytes.
unsafe extern "C" fn demangle(name: *const c_char, buffer: *mut c_char, room: usize) {
    // SAFETY: as the caller promised.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    if let Some(name) = fortran_name(&name).filter(|name| name.len() < room) {
        // SAFETY: the name and its terminator fit.
        unsafe {
            buffer.copy_from(name.as_ptr().cast(), name.len());
            buffer.add(name.len()).write(0);
        }
    }
}

/// The name that the user wrote, if the symbol is one of our compiler's.
fn fortran_name(symbol: &str) -> Option<&str> {
    let parts: Vec<_> = symbol.split('$').collect();
    match parts[..] {
        _ if parts.contains(&"") => None,
        [_module, name] | [_module, name, "proved"] => Some(name),
        [_module, .., variable, number] if number.parse::<u32>().is_ok() => Some(variable),
        _ => None,
    }
}
