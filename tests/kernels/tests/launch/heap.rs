//! Allocatables of device code. Every binding here is safe.

use cuf_kernel_tests::heap::*;
use cuf_sys::{FaultKind, Result};

use crate::{each, stream};

#[test]
fn allocatables_are_returned_passed_moved_and_reallocated() -> Result<()> {
    let s = stream();
    let mut out = s.zeros_nd::<i32, 2>([3, 40])?;
    local_arrays(s.launch(1, 40), &mut out)?;
    assert_eq!(out.to_vec()?, each(40, |t| [t * (t + 1) / 2 + 100, -42, t]).concat());
    Ok(())
}

#[test]
fn assignment_copies_components_at_any_depth() -> Result<()> {
    let s = stream();
    let mut out = s.zeros_nd::<i32, 2>([3, 9])?;
    deep_copies(s.launch(1, 9), &mut out)?;
    let sums = |t| [t * (t + 1) / 2, t * (t + 1), t * (t + 1) + 998];
    assert_eq!(out.to_vec()?, each(9, sums).concat());
    Ok(())
}

#[test]
fn a_full_heap_sets_stat_or_is_a_fault() -> Result<()> {
    let s = stream();
    let mut status = s.zeros::<i32>(1)?;
    too_large(s.launch(1, 1), 1 << 55, &mut status, true)?;
    assert_eq!(status.to_vec()?, [5014]);
    too_large(s.launch(1, 1), 1 << 55, &mut status, false)?;
    let error = s.synchronize().unwrap_err();
    assert_eq!(error.fault().map(|fault| fault.kind()), Some(FaultKind::OutOfMemory));
    assert!(error.to_string().contains("`a` needs 144115188075855872 bytes"), "{error}");
    Ok(())
}

/// A GPU's heap has 8 MiB, and the launches that fault hold 10 in all.
#[cfg(not(feature = "unchecked"))]
#[test]
fn a_fault_frees_what_every_thread_holds() -> Result<()> {
    let s = stream();
    let mut out = s.zeros::<i32>(4)?;
    for _ in 0..20 {
        fault_while_holding(s.launch(1, 8), &mut out, 8 << 10)?;
        let error = s.synchronize().unwrap_err();
        assert_eq!(error.fault().map(|fault| fault.kind()), Some(FaultKind::Bounds), "{error}");
    }
    Ok(())
}
