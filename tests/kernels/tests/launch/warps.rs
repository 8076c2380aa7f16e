//! Shuffles, votes and matches.

use cuf_kernel_tests::warps::*;
use cuf_sys::Result;

use crate::{each, scattered, stream};

/// The mask of the lanes, from 0, for which `holds` does.
fn lanes(holds: impl Fn(usize) -> bool) -> i32 {
    (0..32).filter(|&lane| holds(lane)).fold(0, |mask, lane| mask | 1 << lane)
}

#[test]
fn each_shuffle() -> Result<()> {
    let s = stream();
    let (mut r, mut wide) = (s.zeros_nd::<i32, 2>([6, 64])?, s.zeros::<f64>(64)?);
    shuffles(s.launch(1, 64), &mut r, &mut wide)?;
    let expected = each(64, |t| {
        let lane = (t - 1) % 32;
        let or_own = |valid: bool, source| if valid { source } else { t };
        [
            t - lane + 4,
            or_own(lane >= 3, t - 3),
            or_own(lane < 30, t + 2),
            ((t - 1) ^ 6) + 1,
            or_own(lane % 8 < 7, t + 1),
            t - lane % 4 + 1,
        ]
    });
    assert_eq!(r.to_vec()?, expected.as_flattened());
    assert_eq!(wide.to_vec()?, each(64, |t| f64::from(((t - 1) ^ 1) + 1) + 2f64.powi(-40)));
    Ok(())
}

#[test]
fn votes_and_matches_in_warps_that_span_rows() -> Result<()> {
    let s = stream();
    let a = [scattered(64), vec![5; 32]].concat();
    let mut r = s.zeros_nd::<i32, 2>([6, 96])?;
    votes(s.launch(1, (12, 8)), &s.upload(&a)?, &mut r)?;
    for (t, got) in r.to_vec()?.chunks(6).enumerate() {
        let warp = &a[t / 32 * 32..][..32];
        let positive = lanes(|lane| warp[lane] > 0);
        let agreed = i32::from(positive == 0 || positive == -1);
        assert_eq!(
            got,
            [
                positive,
                (positive == -1).into(),
                warp.contains(&3).into(),
                lanes(|lane| warp[lane] == a[t]),
                -agreed,
                agreed
            ]
        );
    }
    Ok(())
}

#[test]
fn operations_among_some_lanes() -> Result<()> {
    let s = stream();
    let mut r = s.zeros_nd::<i32, 2>([3, 32])?;
    divergent(s.launch(1, 32), &mut r)?;
    let expected = each(32, |t| {
        let partner = |bits| ((t - 1) ^ bits) + 1;
        let total = 3 * partner(1) + (1..=3).filter(|k| t <= 8 * k).map(|k| 8000 * k).sum::<i32>();
        match t % 2 {
            1 => [lanes(|lane| lane % 2 == 0 && lane >= 8), partner(2), total],
            _ => [lanes(|lane| lane % 2 == 1 && lane < 8), -partner(4), total],
        }
    });
    assert_eq!(r.to_vec()?, expected.as_flattened());
    Ok(())
}

#[test]
fn a_warp_comes_together_after_a_loop() -> Result<()> {
    let s = stream();
    let mut total = s.scalar(0)?;
    sum_after_loop(s.launch(3, 64), &s.upload(&each(1001, |i| i))?, &mut total)?;
    assert_eq!(total.to_scalar()?, 1001 * 501);
    Ok(())
}

#[test]
fn syncwarp_orders_shared_memory() -> Result<()> {
    let s = stream();
    let mut a = s.upload(&each(64, |i| i))?;
    through_shared(s.launch(1, 64), &mut a)?;
    assert_eq!(a.to_vec()?, each(64, |t| ((t - 1) ^ 31) + 1));
    Ok(())
}

#[test]
fn volatile_shared_memory_keeps_a_warp_in_step() -> Result<()> {
    let s = stream();
    let mut a = s.upload(&each(64, |i| i))?;
    in_step(s.launch(1, 64), &mut a)?;
    assert_eq!(a.to_vec()?[0], 32 * 65);
    Ok(())
}
