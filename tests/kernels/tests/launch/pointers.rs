//! Pointers, addresses and type-bound procedures in device code.

use cuf_kernel_tests::pointers::*;
use cuf_sys::Result;

use crate::{each, stream};

#[test]
fn a_pointer_follows_its_target() -> Result<()> {
    let s = stream();
    let mut a = s.zeros_nd::<i32, 2>([3, 37])?;
    // SAFETY: its pointers stay within `a` and its own array.
    unsafe { point(s.launch(1, 37), &mut a) }?;
    let column = |t| if t % 2 == 0 { [2 * t, -1, 4 * t] } else { [-1, t, 4 * t] };
    assert_eq!(a.to_vec()?, each(37, column).concat());
    Ok(())
}

#[test]
fn each_thread_builds_and_frees_a_list() -> Result<()> {
    let s = stream();
    let mut sums = s.zeros::<i32>(37)?;
    // SAFETY: it uses no node that it has freed.
    unsafe { linked(s.launch(1, 37), &mut sums) }?;
    assert_eq!(sums.to_vec()?, each(37, |t| t * (t + 1) * (2 * t + 1) / 6));
    Ok(())
}

/// The array is `intent(in)`, and yet the binding must take it mutably.
#[test]
fn addresses_reach_global_and_shared_memory() -> Result<()> {
    let s = stream();
    let mut a = s.zeros_nd::<i32, 2>([4, 37])?;
    // SAFETY: `a` has a column for each thread.
    unsafe { addresses(s.launch(1, 37), &mut a) }?;
    assert_eq!(a.to_vec()?, each(37, |t| [0, 10, 20, 38 - t]).concat());
    Ok(())
}

#[test]
fn bindings_resolve_statically() -> Result<()> {
    let s = stream();
    let mut out = s.zeros_nd::<i32, 2>([2, 37])?;
    bound(s.launch(1, 37), &mut out)?;
    assert_eq!(out.to_vec()?, each(37, |t| [t + 20, 20]).concat());
    Ok(())
}

#[test]
fn ignore_tkr_passes_the_storage_in_the_dummys_type() -> Result<()> {
    let s = stream();
    let mut a = s.zeros::<i64>(2)?;
    // SAFETY: any bits are an integer.
    unsafe { untyped(s.launch(1, 1), &mut a, 3) }?;
    assert_eq!(a.to_vec()?, [(1 << 32) + 1, 1]);
    if cfg!(not(feature = "unchecked")) {
        // SAFETY: as above.
        unsafe { untyped(s.launch(1, 1), &mut a, 5) }.and_then(|()| s.synchronize()).unwrap_err();
    }
    Ok(())
}
