//! Arithmetic and conversions for each intrinsic type.

use cuf_kernel_tests::numbers::*;
use cuf_sys::{Complex, Logical, Logical1, Logical2, Logical8, Result, f16};

use crate::{each, stream};

macro_rules! integers {
    ($test:ident, $kernel:ident, $int:ty) => {
        #[test]
        fn $test() -> Result<()> {
            let s = stream();
            let a: [$int; 8] = [7, -7, 7, -7, 0, 100, <$int>::MAX, <$int>::MIN + 1];
            let b: [$int; 8] = [2, 2, -3, -3, 1, -1, 11, -5];
            let mut r = s.zeros_nd::<$int, 2>([12, 8])?;
            $kernel(s.launch(1, 8), &s.upload(&a)?, &s.upload(&b)?, &mut r)?;
            for ((x, y), got) in
                a.map(i128::from).into_iter().zip(b.map(i128::from)).zip(r.to_vec()?.chunks(12))
            {
                let power = |n| x.wrapping_pow(n as u32);
                let (modulo, inverse) = ((x % y + y) % y, if y.abs() == 1 { y } else { 0 });
                let expected = [
                    x / y,
                    x % y,
                    modulo,
                    x.abs() * y.signum(),
                    (x - y).max(0),
                    x.max(y).max(0),
                    x.min(y),
                    x.abs(),
                ];
                let powers = [power(3), power(y.rem_euclid(4)), inverse, x * y - x];
                assert_eq!(
                    got,
                    expected
                        .into_iter()
                        .chain(powers)
                        .map(|value| value as $int)
                        .collect::<Vec<_>>()
                );
            }
            Ok(())
        }
    };
}

integers!(integers_of_one_byte, integers1, i8);
integers!(integers_of_two_bytes, integers2, i16);
integers!(integers_of_four_bytes, integers4, i32);
integers!(integers_of_eight_bytes, integers8, i64);

#[test]
fn bit_intrinsics_at_every_shift() -> Result<()> {
    let s = stream();
    let (x, y) = (0x9e37_79b9_u32, 0x7f4a_7c15_u32);
    let mut r = s.zeros_nd::<i32, 2>([22, 33])?;
    bits(s.launch(1, 33), x as i32, y as i32, &mut r)?;
    for (n, got) in (0..).zip(r.to_vec()?.chunks(22)) {
        let (left, right, low) =
            (x.unbounded_shl(n), x.unbounded_shr(n), !u32::MAX.unbounded_shl(n));
        let (pair, field, bit) = (u64::from(x) << 32 | u64::from(y), x & 0xfff, 1 << (n % 32));
        let expected = [
            left,
            right,
            (x as i32).unbounded_shr(n) as u32,
            x.rotate_left(n),
            x & !0xfff | (field << 12 | field) >> (n % 12) & 0xfff,
            (pair << n >> 32) as u32,
            (pair >> n) as u32,
            low.reverse_bits(),
            low,
            x >> (n / 2) & ((1 << (n / 2)) - 1),
            x & low | y & !low,
            right.count_ones(),
            right.count_ones() % 2,
            right.leading_zeros(),
            left.trailing_zeros(),
            x | bit,
            x & !bit,
            (x & bit != 0).into(),
            (x < y.unbounded_shl(n)).into(),
            (x + n).reverse_bits(),
            ((i64::from(x as i32) * i64::from(y + n)) >> 32) as u32,
            ((u64::from(x) * u64::from(y + n)) >> 32) as u32,
        ];
        assert_eq!(got, expected.map(|value| value as i32), "shift {n}");
    }
    Ok(())
}

#[test]
fn conversions_saturate_and_zeros_keep_their_sign() -> Result<()> {
    let s = stream();
    let x = [
        2.0,
        -2.5,
        0.5f32.next_down(),
        8_388_609.0,
        -0.0,
        0.0,
        -200.75,
        3e9,
        -1e30,
        f32::INFINITY,
        f32::NAN,
    ];
    let (mut whole, mut reals) = (s.zeros_nd::<i64, 2>([7, 11])?, s.zeros_nd::<f32, 2>([7, 11])?);
    conversions(s.launch(1, 11), &s.upload(&x)?, &mut whole, &mut reals)?;
    for (((t, x), whole), reals) in
        (1..).zip(x).zip(whole.to_vec()?.chunks(7)).zip(reals.to_vec()?.chunks(7))
    {
        let int = |x: f32| i64::from(x as i32);
        assert_eq!(
            whole,
            [
                int(x),
                int(x.round()),
                int(x.floor()),
                int(x.ceil()),
                x as i64,
                int(x),
                (x as i8).into()
            ]
        );
        let (max, min) = (if x >= 0.0 { x } else { -0.0 }, if x <= 0.0 { x } else { 0.0 });
        let expected = [
            x.trunc(),
            x.round(),
            2f32.copysign(x),
            max,
            min,
            if x <= 1.0 { 0.0 } else { x - 1.0 },
            x.powi(t - 4),
        ];
        assert_eq!(format!("{reals:?}"), format!("{expected:?}"));
    }
    Ok(())
}

/// NVPTX's own remainder gives 256 for this.
#[test]
fn the_remainder_of_a_huge_quotient_is_exact() -> Result<()> {
    let s = stream();
    let mut r = s.zeros::<f32>(2)?;
    remainders(s.launch(1, 1), 1e10, 3.0, &mut r)?;
    assert_eq!(r.to_vec()?, [1.0, 2.0]);
    Ok(())
}

#[test]
fn only_a_product_in_the_same_expression_is_fused() -> Result<()> {
    let s = stream();
    let (a, mut r) = (1.0 + 2f32.powi(-13), s.zeros::<f32>(6)?);
    let (once, twice) = (a.mul_add(a, -1.0), a * a - 1.0);
    assert_ne!(once, twice);
    cuf_kernel_tests::rounding::multiply_add(s.launch(1, 1), a, a, -1.0, &mut r)?;
    assert_eq!(r.to_vec()?, [once, twice, twice, -once, -once, once]);
    cuf_kernel_tests::unfused::rounding::multiply_add(s.launch(1, 1), a, a, -1.0, &mut r)?;
    assert_eq!(r.to_vec()?, [twice, twice, twice, -twice, -twice, twice]);
    Ok(())
}

#[test]
fn half_precision_rounds_each_operation() -> Result<()> {
    let s = stream();
    let (a, values) =
        (f16::from_f32(1.7), each(20, |i| f16::from_f32((i * i * i) as f32 / 7.0 - 40.0)));
    let (mut x, mut wide) = (s.upload(&values)?, s.zeros::<f64>(20)?);
    halves(s.launch(1, 20), a, &mut x, &mut wide)?;
    let root = |x: f16| f16::from_f32(x.to_f32().abs().sqrt());
    assert_eq!(
        x.to_vec()?,
        values.iter().map(|&x| a * x + root(x) / f16::from_f32(3.0)).collect::<Vec<_>>()
    );
    let small = [6e-8, -0.333].map(f16::from_f64);
    assert_eq!(
        wide.to_vec()?,
        each(20, |t| (values[t as usize - 1] * small[t as usize % 2]).to_f64())
    );
    Ok(())
}

#[test]
fn complex_arithmetic() -> Result<()> {
    let s = stream();
    let (z, w) = (each(9, |t| Complex::new(t as f32, -0.5 * t as f32)), Complex::new(0.75, -1.25));
    let mut r = s.zeros_nd::<Complex<f64>, 2>([10, 9])?;
    complexes(s.launch(1, 9), &s.upload(&z)?, w, &mut r)?;
    let norm = |z: Complex<f64>| z.re.hypot(z.im);
    let exp = |z: Complex<f64>| Complex::new(z.im.cos(), z.im.sin()) * z.re.exp();
    let log = |z: Complex<f64>| Complex::new(norm(z).ln(), z.im.atan2(z.re));
    for (t, got) in (1..).zip(r.to_vec()?.chunks(10)) {
        let (k, z) = (f64::from(t), Complex::new(f64::from(t), -0.5 * f64::from(t)));
        let algebra =
            [(z * w).conj(), z / w, z.conj() - 2.0 * w, z * z * z, w.powi(-t), norm(w).into()];
        let functions =
            [exp(w / k), exp(log(w * k) / 2.0), exp(w * log(w)), f64::from(t == 3).into()];
        for (got, expected) in got.iter().zip(algebra.into_iter().chain(functions)) {
            assert!(norm(got - expected) <= 1e-14 * norm(expected), "{got} is not {expected}");
        }
    }
    Ok(())
}

#[test]
fn logicals_of_each_kind() -> Result<()> {
    let s = stream();
    let (a, b) = (
        [false, false, true, true].map(Logical1::new),
        [false, true, false, true].map(Logical2::new),
    );
    let (mut c, mut d) = (s.zeros::<Logical>(4)?, s.zeros::<Logical8>(4)?);
    logicals(s.launch(1, 4), &s.upload(&a)?, &s.upload(&b)?, &mut c, &mut d)?;
    assert_eq!(c.to_vec()?, [false, true, true, false].map(Logical::new));
    assert_eq!(d.to_vec()?, [true, true, false, false].map(Logical8::new));
    Ok(())
}
