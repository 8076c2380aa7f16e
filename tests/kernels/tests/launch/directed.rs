//! CUDA's intrinsics with a rounding, a cache hint or a width in their name.

use std::cmp::Ordering;

use cuf_kernel_tests::directed::*;
use cuf_sys::{Complex, Result, f16};

use crate::{each, stream};

/// The four roundings of a value, from the nearest and from how the true one compares with that.
macro_rules! roundings {
    ($nearest:expr, $exact:expr) => {{
        let (nearest, exact): (_, Ordering) = ($nearest, $exact);
        let up = if exact.is_gt() { nearest.next_up() } else { nearest };
        let down = if exact.is_lt() { nearest.next_down() } else { nearest };
        [nearest, if nearest < 0.0 { up } else { down }, up, down]
    }};
}

/// Each residual is exact, since the operands are whole numbers well inside the range.
macro_rules! arithmetic {
    ($test:ident, $kernel:ident, $real:ty) => {
        #[test]
        fn $test() -> Result<()> {
            let s = stream();
            let whole = |i: i32| {
                (i64::from(i).wrapping_mul(0x5851_f42d_4c95_7f2d) >> (8 + i % 40)) as $real
            };
            let operands = each(40, |i| [whole(i), whole(i + 47), whole(i + 101)]);
            let expected = |&[a, b, c]: &[$real; 3]| {
                let [i, j, k] = [a, b, c].map(|it| it as i128);
                let sum = |nearest: $real, exact: i128| {
                    roundings!(nearest, exact.cmp(&(nearest as i128)))
                };
                let sign = |residual: $real| residual.partial_cmp(&0.0).unwrap();
                let quotient =
                    |a: $real| roundings!(a / b, sign((a / b).mul_add(-b, a) * b.signum()));
                let root = a.abs().sqrt();
                let root = roundings!(root, sign(root.mul_add(-root, a.abs())));
                let fused = sum(a.mul_add(b, c), i * j + k);
                [sum(a + b, i + j), sum(a * b, i * j), quotient(a), fused, quotient(1.0), root]
                    .concat()
            };
            let run = |operands: &[[$real; 3]]| {
                let mut out = s.zeros_nd::<$real, 3>([4, 6, operands.len()])?;
                let x = s.upload_nd(operands.as_flattened(), [3, operands.len()])?;
                $kernel(s.launch(1, operands.len()), &x, &mut out).and_then(|()| out.to_vec())
            };
            assert_eq!(run(&operands)?, operands.iter().flat_map(expected).collect::<Vec<_>>());

            let (most, least) = (<$real>::MAX, <$real>::from_bits(1));
            let edges = run(&[[most, most, 0.0], [least, 0.25, 0.0], [1.0, -1.0, 0.0]])?;
            assert_eq!(edges[..4], [<$real>::INFINITY, most, <$real>::INFINITY, most]);
            assert_eq!(edges[28..32], [0.0, 0.0, least, 0.0]);
            assert_eq!(
                Vec::from_iter(edges[48..52].iter().map(|zero| zero.signum())),
                [1.0, 1.0, 1.0, -1.0]
            );
            Ok(())
        }
    };
}

arithmetic!(single_precision_rounds_as_named, singles, f32);
arithmetic!(double_precision_rounds_as_named, doubles, f64);

#[test]
fn conversions_to_integers_saturate() -> Result<()> {
    let s = stream();
    let x =
        [0.0, 2.5, -2.5, 3.5, -0.25, 3e9, -3e9, 5e9, 1e19, 2e19, -1e19, f64::INFINITY, f64::NAN];
    let mut out = s.zeros_nd::<i64, 3>([4, 8, x.len()])?;
    to_integers(s.launch(1, x.len()), &s.upload(&x)?, &mut out)?;
    let expected = |x: f64, nan_word: i64| {
        let whole = [x.round_ties_even(), x.trunc(), x.ceil(), x.floor()];
        if x.is_nan() {
            return [[nan_word; 4], [nan_word; 4], [i64::MIN; 4], [i64::MIN; 4]].concat();
        }
        let words =
            [whole.map(|w| w as i32), whole.map(|w| w as u32 as i32)].map(|it| it.map(i64::from));
        [words[0], words[1], whole.map(|w| w as i64), whole.map(|w| w as u64 as i64)].concat()
    };
    let both = |x: f64| [expected((x as f32).into(), 0), expected(x, i32::MIN.into())].concat();
    assert_eq!(out.to_vec()?, x.map(both).concat());
    Ok(())
}

#[test]
fn conversions_to_reals_round_as_named() -> Result<()> {
    let s = stream();
    let x =
        [0, 1, -1, (1 << 24) + 1, -(1 << 24) - 3, (1 << 53) + 1, i64::MAX, i64::MIN, i64::MIN + 1];
    let mut out = s.zeros_nd::<f64, 3>([4, 8, x.len()])?;
    to_reals(s.launch(1, x.len()), &s.upload(&x)?, &mut out)?;
    let single = |n: i128| roundings!(n as f32, n.cmp(&(n as f32 as i128))).map(f64::from);
    let double = |n: i128| roundings!(n as f64, n.cmp(&(n as f64 as i128)));
    let expected = |x: i64| {
        let [int, uint, long, ulong]: [i128; 4] =
            [(x as i32).into(), (x as u32).into(), x.into(), (x as u64).into()];
        [
            [int, uint, uint, long, ulong].map(single).concat(),
            [long, ulong, uint].map(double).concat(),
        ]
        .concat()
    };
    let bits = |values: Vec<f64>| Vec::from_iter(values.into_iter().map(f64::to_bits));
    assert_eq!(bits(out.to_vec()?), bits(x.map(expected).concat()));
    Ok(())
}

#[test]
fn short_products_and_distances_wrap() -> Result<()> {
    let s = stream();
    let mut out = s.zeros::<i32>(4)?;
    for (i, j) in [(3, 7), (-3, 0x7f80_0001), (i32::MIN, i32::MAX), (0xff_ffff, 0xff_ffff)] {
        words(s.launch(1, 1), i, j, &mut out)?;
        let products =
            [(i << 8 >> 8).wrapping_mul(j << 8 >> 8), (i & 0xff_ffff).wrapping_mul(j & 0xff_ffff)];
        let distances =
            [i.abs_diff(j), (i as u32).abs_diff(j as u32)].map(|it| it.wrapping_add(5) as i32);
        assert_eq!(out.to_vec()?, [products, distances].concat());
    }
    Ok(())
}

#[test]
fn saturate_clamps_and_half_rounds() -> Result<()> {
    let s = stream();
    let mut x = s.upload_nd(&[-2.0, 0.0, 0.1, 0.0, 2049.0, 0.0, f32::NAN, 0.0], [2, 4])?;
    clamps(s.launch(1, 4), &mut x)?;
    assert_eq!(x.to_vec()?[..7], [0.0, -2.0, 0.1, f16::from_f32(0.1).to_f32(), 1.0, 2048.0, 0.0]);
    Ok(())
}

#[test]
fn cache_hints_change_no_value() -> Result<()> {
    let s = stream();
    let mut a = s.upload_nd(&each(37, |t| [t, 100, 3, 4]).concat(), [4, 37])?;
    let mut z = s.upload(&each(37, |t| Complex::new(1.0, f64::from(t))))?;
    let mut h = s.upload(&each(37, |t| f16::from_f64(t.into())))?;
    hinted(s.launch(1, 37), &mut a, &mut z, &mut h)?;
    assert_eq!(a.to_vec()?, each(37, |t| [4, 3, 100, t + 100]).concat());
    assert_eq!(z.to_vec()?, each(37, |t| Complex::new(1.0, -f64::from(t))));
    assert_eq!(h.to_vec()?, each(37, |t| f16::from_f64((2 * t).into())));
    Ok(())
}

#[test]
fn the_timer_goes_forward() -> Result<()> {
    let s = stream();
    let mut times = s.zeros::<i64>(2)?;
    timed(s.launch(1, 1), &mut times)?;
    let times = times.to_vec()?;
    assert!((1..10_000_000_000).contains(&(times[1] - times[0])), "{times:?}");
    Ok(())
}
