//! Alone in its process, since it measures the whole heap.
#![cfg(target_env = "gnu")]

use cuf_host_tests::{arguments, faults, handles};
use cuf_sys::Device;

unsafe extern "C" {
    safe fn mallinfo2() -> Counts;
}

#[repr(C)]
struct Counts([usize; 10]);

/// The bytes in mapped blocks and in all others.
fn in_use() -> usize {
    let Counts(counts) = mallinfo2();
    counts[4] + counts[7]
}

#[test]
fn results_handles_and_faults_leave_nothing_allocated() {
    // The CPU device's memory is the heap's.
    let stream = Device::cpu().and_then(|cpu| cpu.stream()).unwrap();
    let x = stream.zeros(100).unwrap();
    let calls = || {
        let mut table = handles::filled(100).unwrap();
        assert!(handles::fill(&mut table, 100).is_ok() && handles::filled(0).is_err());
        assert!(handles::field_of(&stream, &x).is_ok());
        assert!(faults::element(&[1.0; 100], 101, 3).is_err());
        assert!(faults::refuse(100).is_err() && faults::read_number("x").is_err());
        assert!(
            arguments::positives(&[1.0; 100]).is_ok() && arguments::greeting("x", None).is_ok()
        );
    };
    // The allocator's own lists fill up first.
    (0..100).for_each(|_| calls());
    let before = in_use();
    (0..1000).for_each(|_| calls());
    assert!(in_use() < before + 8000, "{before} bytes became {}", in_use());
}
