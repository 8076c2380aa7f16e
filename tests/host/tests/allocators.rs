//! `Build::descriptor_allocator`, with more launches than a stream lets pile up.

use std::sync::atomic::Ordering::Relaxed;

use cuf_host_tests::{counted, own};
use cuf_sys::{Device, Result};

const LAUNCHES: i32 = 1500;

#[test]
fn an_allocator_in_rust_serves_every_launch() -> Result<()> {
    assert_eq!(counted::launches::total(&Device::best()?.stream()?, LAUNCHES)?, 5 * LAUNCHES);
    assert_eq!(counted::CALLS.each_ref().map(|calls| calls.load(Relaxed) as i32), [LAUNCHES; 2]);
    Ok(())
}

#[test]
fn an_allocator_in_fortran_may_call_the_runtime() -> Result<()> {
    assert_eq!(own::launches::total(&Device::best()?.stream()?, LAUNCHES)?, 5 * LAUNCHES);
    assert_eq!(own::own::counts()?, [LAUNCHES; 2]);
    Ok(())
}
