//! The simulator's own entry points, by which a client recognises it and a test questions it.

use std::ffi::c_char;

use super::{DRIVER, c_text, code, put_text, with_driver};
use crate::config::Injection;
use crate::memory::{Allocation, SET};
use crate::status::{Status, require};
use crate::style::{Demangler, Style};

/// The version of the `cufSim` interface. NVIDIA's driver has no such symbol.
#[unsafe(no_mangle)]
pub extern "C" fn cufSimVersion() -> i32 {
    1
}

/// Copies out the report behind this thread's last failed call, which is empty if it had none.
/// Like `snprintf`, it ends the text with a zero and returns its full length.
///
/// # Safety
/// `buffer` must be null, or have `room` writable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cufSimLastReport(buffer: *mut c_char, room: usize) -> usize {
    let text = with_driver(|driver| Ok(driver.thread().last_report.clone().unwrap_or_default()));
    let text = text.unwrap_or_else(|_| DRIVER.as_ref().err().cloned().unwrap_or_default());
    // SAFETY: as the caller has promised.
    unsafe { put_text(buffer, room, &text) };
    text.len()
}

/// Has reports count threads, blocks and lanes from `first_index`, and spell names as `demangler`
/// does. A name for which that writes nothing stays as it is.
///
/// # Safety
/// `demangler` must be null, or write within its buffer and stay callable until exit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cufSimSetStyle(first_index: u32, demangler: Option<Demangler>) -> i32 {
    code(with_driver(|driver| {
        require(first_index <= 1)?;
        driver.config.style = Style { first_index, demangler };
        Ok(())
    }))
}

/// Says that the allocation at `address` may last until exit without being a leak.
#[unsafe(no_mangle)]
pub extern "C" fn cufSimKeep(address: u64) -> i32 {
    mark(address, |allocation| allocation.is_kept = true)
}

/// Says that kernels set the first word of the allocation at `address` when they give up. While it
/// is set, a kernel that has its address as a parameter gets only the reports that a card would give.
#[unsafe(no_mangle)]
pub extern "C" fn cufSimFailureFlag(address: u64) -> i32 {
    mark(address, |allocation| allocation.is_failure_flag = true)
}

/// Has bytes count as initialized, for a client that copies them out only in order to put them back.
#[unsafe(no_mangle)]
pub extern "C" fn cufSimAssumeSet(address: u64, bytes: usize) -> i32 {
    code(with_driver(|driver| {
        let span = driver.memory.span(address, bytes).ok_or(Status::INVALID_VALUE)?;
        // SAFETY: the span has so many states, and nothing runs while the driver is locked.
        span.states.inspect(|states| unsafe { states.write_bytes(SET, bytes) });
        Ok(())
    }))
}

fn mark(address: u64, change: fn(&mut Allocation)) -> i32 {
    code(with_driver(|driver| {
        driver.memory.starting_at(address).map(change).ok_or(Status::INVALID_VALUE)
    }))
}

/// Counts the calls so far of the entry point `name`, or of all if that is null, by this thread or by all.
///
/// # Safety
/// `name` must be null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cufSimCallCount(name: *const c_char, this_thread_only: i32) -> u64 {
    // SAFETY: as the caller has promised.
    let name = unsafe { c_text(name) }.ok();
    let count = with_driver(|driver| {
        let threads =
            driver.threads.iter().filter(|(id, _)| this_thread_only == 0 || **id == driver.caller);
        let calls = threads.flat_map(|(_, thread)| &thread.calls);
        Ok(calls
            .filter(|(call, _)| name.as_ref().is_none_or(|name| name == *call))
            .map(|(_, n)| n)
            .sum())
    });
    count.unwrap_or(0)
}

/// Counts the allocations, made by this thread or by all, whose free has not been asked for.
#[unsafe(no_mangle)]
pub extern "C" fn cufSimLiveAllocations(this_thread_only: i32) -> u64 {
    let count = with_driver(|driver| {
        let live = driver.memory.live().filter(|allocation| allocation.is_outstanding());
        Ok(live.filter(|a| this_thread_only == 0 || a.owner.thread == driver.caller).count() as u64)
    });
    count.unwrap_or(0)
}

/// Makes this thread's `nth` `call` from now fail with `error`, as `CUF_SIM_FAIL` does for the
/// process. A null `call` withdraws all that this thread has asked for.
///
/// # Safety
/// `call` must be null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cufSimFail(call: *const c_char, nth: u64, error: i32) -> i32 {
    // SAFETY: as the caller has promised.
    let call = unsafe { c_text(call) }.ok();
    code(with_driver(|driver| {
        require(call.is_none() || error > 0)?;
        let injections = &mut driver.thread().injections;
        match call {
            Some(call) => injections.push(Injection::new(&call, nth, error)),
            None => injections.clear(),
        }
        Ok(())
    }))
}
