//! Calls between device procedures.

use cuf_kernel_tests::calls::*;
use cuf_sys::Result;

use crate::{each, stream};

#[test]
fn sections_are_copied_in_and_out_only_where_strided() -> Result<()> {
    let s = stream();
    let mut a = s.zeros_nd::<i32, 2>([5, 3])?;
    sequences(s.launch(1, 5), &mut a)?;
    assert_eq!(a.to_vec()?, [100, 201, 301, 400, 500].repeat(3));
    let mut a = s.zeros_nd::<i32, 2>([3, 5])?;
    sequences(s.launch(1, 5), &mut a.view_mut().transpose())?;
    assert_eq!(a.to_vec()?, [100, 201, 301, 400, 500].map(|value| [value; 3]).as_flattened());
    Ok(())
}

#[test]
fn an_element_starts_a_sequence() -> Result<()> {
    let s = stream();
    let mut a = s.zeros::<i32>(12)?;
    from_element(s.launch(1, 1), &mut a, 6)?;
    assert_eq!(a.to_vec()?, each(12, |i| i32::from(i > 6)));
    Ok(())
}

#[test]
fn copying_out_keeps_what_other_threads_wrote() -> Result<()> {
    let s = stream();
    let mut a = s.zeros_nd::<i32, 2>([2, 20])?;
    shared_row(s.launch(1, 20), &mut a)?;
    assert_eq!(a.to_vec()?, each(20, |t| [0, t]).as_flattened());
    Ok(())
}

#[test]
fn one_dummy_takes_local_shared_and_global_memory() -> Result<()> {
    let s = stream();
    let mut a = s.upload(&[3; 32])?;
    any_space(s.launch(1, 32), &mut a)?;
    assert_eq!(a.to_vec()?, each(32, |t| -990 * t + 3));
    Ok(())
}

#[test]
fn an_elemental_subroutine_on_sections() -> Result<()> {
    let s = stream();
    let mut a = s.upload_nd(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    swap_rows(s.launch(1, 1), &mut a)?;
    assert_eq!(a.to_vec()?, [6, 5, 4, 3, 2, 1]);
    Ok(())
}

#[test]
fn recursion_and_calls_that_are_not_inlined() -> Result<()> {
    let s = stream();
    let mut r = s.zeros_nd::<i32, 2>([3, 40])?;
    recursion(s.launch(1, 40), &mut r)?;
    let fib = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89];
    assert_eq!(
        r.to_vec()?,
        each(40, |t| [fib[t as usize % 12], 1 - t % 9 % 2, t * t]).as_flattened()
    );
    Ok(())
}

#[test]
fn a_kernel_outside_any_module() -> Result<()> {
    let s = stream();
    let mut a = s.zeros::<i32>(3)?;
    cuf_kernel_tests::outside_any_module(s.launch(1, 3), &mut a)?;
    assert_eq!(a.to_vec()?, [16, 32, 48]);
    Ok(())
}
