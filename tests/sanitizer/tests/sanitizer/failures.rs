//! Injected failures. Each is an `Err` that names its cause, leaks nothing, and spoils nothing.

use cuf_sanitizer_tests::races::lost_update;
use cuf_sys::{Device, ErrorKind};

use crate::support::*;

/// Fails the first `call` of a workload, then the second, and so on, and gives the parent their count.
/// Each has a new process, so that what the runtime does only once has its turn too.
fn fail_each(call: &str, code: i32, kind: ErrorKind, words: &str) -> Option<u32> {
    const ALL_TRIED: &str = "no call failed";
    let mut failed = 0;
    loop {
        let stderr = on_sim(&[("CUF_SIM_FAIL", &format!("{call}:{}:{code}", failed + 1))], || {
            let Err(error) = workload(Device::best()?) else {
                eprint!("{ALL_TRIED}");
                return Ok(());
            };
            assert_fails::<()>(Err(error), kind, words);
            assert!(live_allocations() <= VARIABLES);
            workload(Device::best()?)?;
            assert_eq!(live_allocations(), VARIABLES);
            Ok(())
        })?;
        if stderr == ALL_TRIED {
            assert!(failed > 0, "the workload makes no {call}");
            return Some(failed);
        }
        assert_eq!(stderr, "");
        failed += 1;
    }
}

#[test]
fn out_of_memory_at_each_allocation() {
    if let Some(allocations) = fail_each("alloc", 2, ErrorKind::OutOfMemory, "out of memory") {
        // Two records, two variables, four arrays, a log, and two stages for strided copies.
        assert_eq!(allocations, 11);
    }
}

#[test]
fn a_card_that_is_full() {
    silently(&[("CUF_SIM_MEMORY_MB", "1")], || {
        let stream = stream()?;
        let most = stream.zeros::<i8>(900_000)?;
        let words = "cannot allocate 900000 bytes on sim:0";
        assert_fails(stream.zeros::<i8>(900_000), ErrorKind::OutOfMemory, words);
        drop(most);
        Ok(stream.zeros::<i8>(900_000).map(drop)?)
    });
}

macro_rules! failing {
    ($($test:ident: $call:literal, $code:literal, $kind:ident, $words:literal;)*) => {$(
        #[test]
        fn $test() {
            fail_each($call, $code, ErrorKind::$kind, $words);
        }
    )*};
}

failing! {
    failed_load: "load", 218, Driver, "the PTX could not be compiled";
    missing_entry: "cuModuleGetFunction", 500, Driver, "named symbol not found";
    missing_variable: "cuModuleGetGlobal_v2", 500, Driver, "variable `";
    failed_launch: "cuLaunchKernel", 701, Driver, "the launch needs too many resources";
    failed_copy: "cuMemcpyAsync", 999, Driver, "cuMemcpyAsync failed";
    failed_fill: "cuMemsetD8Async", 999, Driver, "cuMemsetD8Async failed";
    failed_mapping: "cuMemHostGetDevicePointer_v2", 1, Driver, "cannot allocate";
    no_more_streams: "cuStreamCreate", 2, OutOfMemory, "creating a stream";
    no_more_events: "cuEventCreate", 2, OutOfMemory, "cuEventCreate failed";
    no_room_for_stacks: "cuCtxSetLimit", 2, OutOfMemory, "lower `stack_bytes`";
}

#[test]
fn a_failed_load_names_the_kernel_and_its_file() {
    silently(&[("CUF_SIM_FAIL", "load:1:218")], || {
        let stream = stream()?;
        let launched = lost_update(stream.launch(1, 1), false, &mut stream.zeros(1)?);
        let words = "cannot launch `lost_update`: loading the PTX of fortran/checked/races.cuf";
        assert_fails(launched, ErrorKind::Driver, words);
        Ok(())
    });
}
