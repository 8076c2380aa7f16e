//! The warning at exit is for a user's arrays, and never for what the runtime keeps.

use std::mem;

use cuf_sys::Device;

use crate::support::*;

#[test]
fn a_correct_program_keeps_only_its_module_variables_and_gets_no_warning() {
    silently(&[], || {
        workload(Device::best()?)?;
        assert_eq!(live_allocations(), VARIABLES);
        Ok(())
    });
}

#[test]
fn a_forgotten_array_is_the_only_leak() {
    let stderr = on_sim(&[], || {
        workload(Device::best()?)?;
        mem::forget(stream()?.zeros::<i32>(25)?);
        Ok(())
    });
    let Some(stderr) = stderr else { return };
    let expected = "leaked allocations at exit: 1\n  1 x a device allocation of 100 bytes\n";
    assert_eq!(stderr, format!("cuf-sim: warning: {expected}"));
}
