//! The C interface: the CUDA driver's entry points, as `cuda.h` declares them, and the simulator's own.
//!
//! Handles are pointer-sized integers here, and a pointer for a result is an `Option<&mut T>`.
#![allow(non_snake_case)]

/// Defines entry points. Each body has the locked driver and gives a `Result<()>`.
macro_rules! entry_points {
    ($(fn $name:ident($driver:ident $(, $argument:ident: $ty:ty)* $(,)?) $body:block)*) => {$(
        #[doc = concat!("The driver's `", stringify!($name), "`.")]
        ///
        /// # Safety
        /// Pointers must be valid as `cuda.h` requires for this call.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $ty),*) -> i32 {
            $crate::api::call(stringify!($name), |$driver| $body)
        }
    )*};
}

mod context;
mod copy;
mod inspect;
mod memory;
mod module;
mod stream;
mod unsupported;

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

pub use self::{context::*, copy::*, inspect::*, memory::*, module::*, stream::*, unsupported::*};
use crate::config::Config;
use crate::driver::Driver;
use crate::status::{Result, Status, announce};

/// The driver, or why the settings make none.
static DRIVER: LazyLock<std::result::Result<Mutex<Driver>, String>> = LazyLock::new(|| {
    let config =
        Config::from_environment().inspect_err(|why| announce(&format!("error: {why}")))?;
    // SAFETY: the library is linked never to be unloaded, so the handler outlives the process's code.
    unsafe { libc::atexit(at_exit) };
    Ok(Mutex::new(Driver::new(config)))
});

// Neither has a destructor, so a client's own thread-local destructors may still call the driver.
thread_local! {
    static THREAD: Cell<u64> = const { Cell::new(0) };
    static IN_DRIVER: Cell<bool> = const { Cell::new(false) };
}

extern "C" fn at_exit() {
    // Another thread may be in a long kernel, and exit must not wait for it.
    if let Ok(Ok(mut driver)) = DRIVER.as_ref().map(Mutex::try_lock) {
        driver.exit();
    }
}

fn with_driver<T>(body: impl FnOnce(&mut Driver) -> Result<T>) -> Result<T> {
    static THREADS: AtomicU64 = AtomicU64::new(1);
    let driver = DRIVER.as_ref().map_err(|_| Status::INVALID_VALUE)?;
    // A stream's callback may not call the driver.
    if IN_DRIVER.replace(true) {
        return Err(Status::NOT_PERMITTED);
    }
    if THREAD.get() == 0 {
        THREAD.set(THREADS.fetch_add(1, Ordering::Relaxed));
    }
    let mut driver = driver.lock().unwrap_or_else(PoisonError::into_inner);
    driver.caller = THREAD.get();
    let outcome = catch_unwind(AssertUnwindSafe(|| body(&mut driver))).unwrap_or_else(|_| {
        Err(driver.refuse(Status::UNKNOWN, "the simulator itself has failed".into()))
    });
    driver.settle();
    IN_DRIVER.set(false);
    outcome
}

fn call(name: &'static str, body: impl FnOnce(&mut Driver) -> Result<()>) -> i32 {
    code(with_driver(|driver| {
        let earlier = driver.thread().last_report.take();
        driver.admit(name)?;
        if !driver.initialized && !matches!(name, "cuInit" | "cuDriverGetVersion") {
            return Err(Status::NOT_INITIALIZED);
        }
        body(driver).map(|()| driver.thread().last_report = earlier)
    }))
}

fn code(outcome: Result<()>) -> i32 {
    outcome.map_or_else(|status| status.0, |()| 0)
}

fn put<T>(out: Option<&mut T>, value: T) -> Result<()> {
    *out.ok_or(Status::INVALID_VALUE)? = value;
    Ok(())
}

/// Stores a result that the client need not ask for.
fn offer<T>(out: Option<&mut T>, value: T) {
    if let Some(out) = out {
        *out = value;
    }
}

/// # Safety
/// `text` must be null, or a C string that outlives the result.
unsafe fn c_text<'t>(text: *const c_char) -> Result<std::borrow::Cow<'t, str>> {
    crate::status::require(!text.is_null())?;
    // SAFETY: it is not null, and the caller vouches for the rest.
    Ok(unsafe { CStr::from_ptr(text) }.to_string_lossy())
}

/// Writes as much of `text` as fits before a terminating zero, and returns how much that is.
///
/// # Safety
/// `buffer` must be null, or have `room` writable bytes.
unsafe fn put_text(buffer: *mut c_char, room: usize, text: &str) -> usize {
    if buffer.is_null() || room == 0 {
        return 0;
    }
    let length = text.len().min(room - 1);
    // SAFETY: these are at most `room` bytes.
    unsafe {
        buffer.copy_from(text.as_ptr().cast(), length);
        buffer.add(length).write(0);
    }
    length
}
