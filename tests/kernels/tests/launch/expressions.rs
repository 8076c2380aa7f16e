//! Array expressions and array intrinsics.

use cuf_kernel_tests::expressions::*;
use cuf_sys::Result;

use crate::{each, scattered, stream};

#[test]
fn overlapping_sides_are_read_before_they_are_written() -> Result<()> {
    let s = stream();
    let mut expected = scattered(11 * 4 * 20);
    let mut a = s.upload(&expected)?;
    overlapping(s.launch(1, 20), &mut a, 11)?;
    for own in expected.chunks_mut(44) {
        own.copy_within(0..10, 1);
        own[11..22].reverse();
        let first = own[22];
        (22..33).for_each(|i| own[i] += own[i + 11] - first);
        (33..44).step_by(2).for_each(|i| own[i] = 0);
    }
    assert_eq!(a.to_vec()?, expected);
    Ok(())
}

#[test]
fn reductions_and_locations() -> Result<()> {
    let s = stream();
    let a = scattered(7 * 20);
    let mut r = s.zeros_nd::<i32, 2>([17, 20])?;
    reductions(s.launch(1, 20), &s.upload_nd(&a, [7, 20])?, &mut r)?;
    for (v, got) in a.chunks(7).zip(r.to_vec()?.chunks(17)) {
        let all = || v.iter().copied();
        let (max, min, positive) =
            (all().max().unwrap(), all().min().unwrap(), all().filter(|&x| x > 0).count() as i32);
        let place = |index: Option<usize>| index.map_or(0, |index| index as i32 + 1);
        let expected = [
            all().sum(),
            all().take(3).product(),
            max,
            min,
            positive,
            all().filter(|&x| x < 0).sum(),
            place(all().position(|x| x == max)),
            place(all().rposition(|x| x == min)),
            place(all().position(|x| x == 3)),
            all().fold(-1, |a, b| a & b),
            all().fold(0, |a, b| a | b),
            all().fold(0, |a, b| a ^ b),
            v.contains(&0).into(),
            (min > -8).into(),
            positive % 2,
            i32::MIN,
            all().map(|x| x * x).sum(),
        ];
        assert_eq!(got, expected);
    }
    Ok(())
}

#[test]
fn reductions_along_a_dimension() -> Result<()> {
    let s = stream();
    let a = s.upload_nd(&[1.0, 4.0, -2.0, -3.0, 9.0, 2.0], [2, 3])?;
    let (mut by_row, mut by_column, mut largest, mut at) =
        (s.zeros(2)?, s.zeros(3)?, s.zeros(2)?, s.zeros(2)?);
    along(s.launch(1, 1), &a, &mut by_row, &mut by_column, &mut largest, &mut at)?;
    assert_eq!(by_row.to_vec()?, [8.0, 3.0]);
    assert_eq!(by_column.to_vec()?, [1.0, f64::MAX, 2.0]);
    assert_eq!(largest.to_vec()?, [3.0, 1.0]);
    assert_eq!(at.to_vec()?, [1, 3]);
    Ok(())
}

#[test]
fn matrix_products() -> Result<()> {
    let s = stream();
    let (a, b, v) = (each(6, |i| i as f32), each(12, |i| (i * i) as f32), [2.0, 3.0, 6.0]);
    let (mut c, mut w) = (s.zeros_nd::<f32, 2>([4, 2])?, s.zeros::<f32>(7)?);
    matrices(
        s.launch(1, 1),
        &s.upload(&a)?,
        &s.upload_nd(&b, [3, 4])?,
        &s.upload(&v)?,
        &mut c,
        &mut w,
    )?;
    let dot =
        |x: &[f32], step, y: &[f32]| x.iter().step_by(step).zip(y).map(|(x, y)| x * y).sum::<f32>();
    assert_eq!(
        c.to_vec()?,
        (0..8).map(|n| dot(&a[n / 4..], 2, &b[3 * (n % 4)..])).collect::<Vec<_>>()
    );
    let rows =
        (0..2).map(|i| dot(&a[i..], 2, &v)).chain(b.chunks(3).map(|column| dot(&v, 1, column)));
    assert_eq!(w.to_vec()?, rows.chain([7.0]).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn norm2_neither_overflows_nor_underflows() -> Result<()> {
    let s = stream();
    let scales = [0.0, 1.0, 2f32.powi(100), 2f32.powi(-100), f32::from_bits(8)];
    let mut r = s.zeros::<f32>(5)?;
    norms(
        s.launch(1, 5),
        &s.upload_nd(scales.map(|k| [3.0 * k, -4.0 * k]).as_flattened(), [2, 5])?,
        &mut r,
    )?;
    assert_eq!(r.to_vec()?, scales.map(|k| 5.0 * k));
    Ok(())
}

#[test]
fn shifts_packs_and_reshapes() -> Result<()> {
    let s = stream();
    let (mut r, mut grid) = (s.zeros::<i32>(42)?, s.zeros::<i32>(12)?);
    moves(s.launch(1, 1), &s.upload(&[11, 22, 33, 44, 55, 66])?, 2, &mut r, &mut grid)?;
    let expected = [
        [33, 44, 55, 66, 11, 22],
        [99, 99, 11, 22, 33, 44],
        [22, 44, 66, -4, -5, -6],
        [0, 0, 11, 22, 33, 44],
        [11, 11, 22, 22, 33, 33],
        [66, 11, 55, 22, 44, 33],
        [22, 33, 11, 66, 55, 44],
    ];
    assert_eq!(r.to_vec()?, expected.as_flattened());
    assert_eq!(grid.to_vec()?, [11, 44, 22, 55, 33, 66, 33, 7, 7, 22, 11, 44]);
    Ok(())
}

#[test]
fn where_evaluates_its_mask_once() -> Result<()> {
    let s = stream();
    let values: Vec<_> = scattered(60).into_iter().map(|x| x as f32).collect();
    let (mut a, mut b) = (s.upload_nd(&values, [6, 10])?, s.zeros_nd::<f32, 2>([6, 10])?);
    masked(s.launch(1, 10), &mut a, &mut b)?;
    let mark = |&x: &f32| {
        [(x > 2.0, 1.0), (x < 0.0, 2.0), (x == 0.0, 3.0)]
            .iter()
            .find(|case| case.0)
            .map_or(0.0, |case| case.1)
    };
    assert_eq!(a.to_vec()?, values.iter().map(|x| -x.abs()).collect::<Vec<_>>());
    assert_eq!(b.to_vec()?, values.iter().map(mark).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn a_constructor_of_run_time_length() -> Result<()> {
    let s = stream();
    let (mut r, mut length) = (s.zeros::<i32>(10)?, s.scalar(0)?);
    constructors(s.launch(1, 1), 3, &mut r, &mut length)?;
    assert_eq!((r.to_vec()?, length.to_scalar()?), (vec![1, 2, 4, 3, 6, 9, 3, 5, 7, 0], 9));
    Ok(())
}

#[test]
fn automatic_arrays_and_results_differ_in_size_by_thread() -> Result<()> {
    let s = stream();
    let mut r = s.zeros::<i32>(40)?;
    automatic(s.launch(1, 40), &mut r)?;
    assert_eq!(r.to_vec()?, each(40, |n| n * (n + 1) * (2 * n + 1) / 6 + 500_000 * n * (n + 1)));
    Ok(())
}

#[test]
fn transfer_keeps_the_bits() -> Result<()> {
    let s = stream();
    let (x, mut halves, mut bytes, mut bits) =
        (-0.1f64, s.zeros::<i32>(2)?, s.zeros::<i8>(8)?, s.scalar(0)?);
    reinterpret(s.launch(1, 1), x, &mut halves, &mut bytes, &mut bits)?;
    assert_eq!(halves.to_vec()?, [x.to_bits() as i32, (x.to_bits() >> 32) as i32]);
    assert_eq!(bytes.to_vec()?, x.to_le_bytes().map(|byte| byte as i8));
    assert_eq!(bits.to_scalar()?, (x as f32).to_bits() as i32);
    Ok(())
}
