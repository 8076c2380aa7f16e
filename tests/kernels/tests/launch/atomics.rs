//! Atomic operations, and the locks that are made of them.

use cuf_kernel_tests::atomics::*;
use cuf_sys::Result;

use crate::{each, stream};

#[test]
fn no_update_is_lost() -> Result<()> {
    let s = stream();
    let (mut i4, mut i8, mut r4, mut r8, mut tickets) =
        (s.zeros(5)?, s.zeros(4)?, s.zeros(4)?, s.zeros(4)?, s.zeros(300)?);
    arithmetic(s.launch(6, 50), &mut i4, &mut i8, &mut r4, &mut r8, &mut tickets)?;
    let sum = (-99..=200).sum::<i32>();
    let results = [sum, -sum, 200, -99];
    assert_eq!(i4.to_vec()?[..4], results);
    assert_eq!(i8.to_vec()?, results.map(|k| i64::from(k) * 10_000_000_000));
    assert_eq!(r4.to_vec()?, results.map(|k| 0.25 * k as f32));
    assert_eq!(
        r8.to_vec()?,
        results
            .iter()
            .zip([300.0, -300.0, 1.0, 1.0])
            .map(|(&k, n)| f64::from(k) + n * 2f64.powi(-20))
            .collect::<Vec<_>>()
    );
    let mut tickets = tickets.to_vec()?;
    tickets.sort();
    assert_eq!(tickets, each(300, |i| i - 1));
    Ok(())
}

#[test]
fn bitwise_wrapping_and_swapping() -> Result<()> {
    let s = stream();
    let (mut m, mut x, mut won) =
        (s.upload(&[0, -1, 0, 0, 0, 0])?, s.zeros::<f64>(2)?, s.zeros::<i32>(200)?);
    bitwise(s.launch(4, 50), &mut m, &mut x, &mut won)?;
    let m = m.to_vec()?;
    assert_eq!(
        m[..5],
        [0x55555, !0xff, (1..=200).fold(0, |all, i| all ^ (i * i)), 200 % 17, 17 - 200 % 17]
    );
    assert_eq!(won.to_vec()?, each(200, |i| if i == m[5] { 0 } else { m[5] }));
    assert_eq!(x.to_vec()?.iter().sum::<f64>(), 20100.0);
    Ok(())
}

#[test]
fn a_histogram_in_shared_memory() -> Result<()> {
    let s = stream();
    let (values, mut bins) = (each(5000, |i| (i * i % 13) as i8), s.zeros::<i32>(16)?);
    histogram(s.launch(5, 96), &s.upload(&values)?, &mut bins)?;
    assert_eq!(
        bins.to_vec()?,
        each(16, |bin| values.iter().filter(|&&value| i32::from(value) == bin - 1).count() as i32)
    );
    Ok(())
}

#[test]
fn a_lock_among_the_lanes_of_a_warp() -> Result<()> {
    let s = stream();
    let mut counts = s.zeros::<i32>(2)?;
    locked(s.launch(6, 48), &mut s.scalar(0)?, &mut counts, 2)?;
    assert_eq!(counts.to_vec()?, [6 * 47, 6]);
    Ok(())
}

#[test]
fn a_block_spins_on_the_one_before() -> Result<()> {
    let s = stream();
    let mut totals = s.upload(&each(13, |i| i32::from(i == 1)))?;
    chained(s.launch(12, 8), &mut totals)?;
    assert_eq!(totals.to_vec()?, each(13, |i| 1 + i * (i - 1) / 2));
    Ok(())
}
