//! Each kernel runs with whole vectors of threads, with partial ones, and with both.

use cuf_kernel_tests::lanes::*;
use cuf_sys::Result;

use crate::{each, scattered, stream};

const WIDTHS: [usize; 4] = [8, 16, 50, 96];

#[test]
fn subscripts_that_are_nearly_adjacent() -> Result<()> {
    const N: i32 = 203;
    let (s, len) = (stream(), N as usize);
    let (a, order) = (scattered(len), each(len, |i| i * 45 % N + 1));
    let at = |i: i32| a[i as usize - 1];
    let from = |to: &dyn Fn(i32) -> i32| each(len, |j| (1..=N).find(|&i| to(i) == j).unwrap());
    for width in WIDTHS {
        let mut r = s.zeros_nd::<i32, 2>([len, 8])?;
        let (mut turned, mut sent) = (s.zeros::<i32>(len)?, s.zeros::<i32>(len)?);
        let (on, values) = (s.cover(len, width), s.upload(&a)?);
        subscripts(on, &values, &s.upload(&order)?, &mut r, &mut turned, &mut sent)?;
        let expected = [
            each(len, |i| at((i - 3).max(1))),
            each(len, |i| at((i - 8).rem_euclid(N) + 1)),
            each(len, |i| at(i % N + 1)),
            each(len, |i| at(N + 1 - i)),
            each(len, |i| at(order[i as usize - 1])),
            each(len, |i| at((i - 1) / 40 + 1)),
            each(len, |i| if at(i) > 0 { at(N - i % N) } else { 0 }),
            from(&|i| order[i as usize - 1]),
        ];
        assert_eq!(r.to_vec()?, expected.concat());
        assert_eq!(turned.to_vec()?, each(len, |j| (N + 1 - j) * i32::from(at(N + 1 - j) != 2)));
        assert_eq!(sent.to_vec()?, from(&|i| (i + 20) % N + 1));
    }
    Ok(())
}

#[test]
fn quotients_are_exact_at_the_ends_of_the_range() -> Result<()> {
    let s = stream();
    let edges = [i32::MIN, i32::MIN + 1, -46341, -7, -1, 1, 2, 3, 46341, i32::MAX - 1, i32::MAX];
    let pairs = edges.iter().flat_map(|&a| edges.map(|b| (a, b)));
    let fits = pairs.filter(|(a, b)| a.checked_div(*b).is_some());
    let (a, b): (Vec<_>, Vec<_>) = fits.chain([(0, 1000); 64]).unzip();
    let mut r = s.zeros_nd::<i32, 2>([3, a.len()])?;
    quotients(s.cover(a.len(), 64), &s.upload(&a)?, &s.upload(&b)?, &mut r)?;
    let expected = (1..).zip(a.iter().zip(&b)).flat_map(|(i, (a, b))| [a / b, a % b, (i - 5) % b]);
    assert_eq!(r.to_vec()?, expected.collect::<Vec<_>>());
    Ok(())
}

#[test]
fn thread_numbers_are_cut_into_rows() -> Result<()> {
    let s = stream();
    for start in [-40, -1, 1000, i32::MAX - 40] {
        for length in [-7, 1, 15, 16, 17, 50, i32::MAX] {
            let mut r = s.zeros_nd::<i32, 2>([2, 70])?;
            cut(s.launch(1, 70), start, length, &mut r)?;
            let expected = each(70, |t| start.wrapping_add(t))
                .into_iter()
                .flat_map(|n| [n / length, n % length]);
            assert_eq!(r.to_vec()?, expected.collect::<Vec<_>>(), "{start} {length}");
        }
    }
    Ok(())
}

#[test]
fn a_search_ends_at_each_threads_own_pass() -> Result<()> {
    let (s, a) = (stream(), scattered(30));
    let mut r = s.zeros::<i32>(40)?;
    search(s.launch(1, 40), &s.upload(&a)?, &mut r)?;
    let expected = each(40, |t| match (1..).zip(&a).find(|&(_, &value)| value == t - 12) {
        Some((k @ ..=5, _)) => k + 100,
        Some((k, _)) => 3 * k,
        None => -3 * t,
    });
    assert_eq!(r.to_vec()?, expected);
    Ok(())
}

#[test]
fn a_constant_limit_keeps_the_rules_for_zeros_and_nans() -> Result<()> {
    let s = stream();
    let mut r = s.zeros_nd::<f32, 2>([5, 5])?;
    limits(s.launch(1, 5), &s.upload(&[0.0, -0.0, f32::NAN, 2.0, -2.0])?, &mut r)?;
    let expected = [
        [0.0f32, 0.0, -0.0, 0.0, 0.0],
        [0.0, -0.0, -0.0, -0.0, -0.0],
        [0.0, 0.0, -0.0, -0.0, 1.5],
        [2.0, 0.0, -0.0, 2.0, 1.5],
        [0.0, -2.0, -2.0, -0.0, -2.0],
    ];
    assert_eq!(format!("{:?}", r.to_vec()?), format!("{:?}", expected.as_flattened()));
    Ok(())
}

#[test]
fn each_thread_has_local_arrays_of_its_own() -> Result<()> {
    let s = stream();
    for width in WIDTHS {
        let mut r = s.zeros::<i32>(width)?;
        locals(s.launch(1, width), 7, &mut r)?;
        let expected = each(width, |t| {
            let mut own = each(7, |k| if k == 6 && t % 3 == 0 { -1 } else { t * k });
            own[t as usize % 7] = 1000;
            own[6 - t as usize % 5] + (1..).zip(&own).map(|(k, own)| k * own).sum::<i32>()
        });
        assert_eq!(r.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn a_guard_sees_a_value_wrap() -> Result<()> {
    let s = stream();
    for start in [-20, 0, i32::MAX - 20] {
        for limit in [i32::MIN + 3, -10, 16, 17, 32, 100, i32::MAX - 10, i32::MAX] {
            let mut r = s.zeros::<i32>(64)?;
            guards(s.launch(1, 64), start, limit, &mut r)?;
            let expected = each(64, |t| {
                let v = start.wrapping_add(t);
                let third = v == limit || limit.wrapping_sub(t) >= 0;
                i32::from(v <= limit) + 2 * i32::from(v > limit || t == 7) + 4 * i32::from(third)
            });
            assert_eq!(r.to_vec()?, expected, "{start} {limit}");
        }
    }
    Ok(())
}

#[test]
fn updates_of_one_place_each_get_their_turn() -> Result<()> {
    let s = stream();
    let (mut counters, mut total) = (s.upload(&[10, 5, 0])?, s.scalar(1.0f32)?);
    let (mut seen, mut before) = (s.zeros_nd::<i32, 2>([99, 5])?, s.zeros::<f32>(99)?);
    in_turn(s.launch(1, 99), &mut counters, &mut total, &mut seen, &mut before)?;
    let sorted = |mut values: Vec<i32>| {
        values.sort_unstable();
        values
    };
    let of_threads = |all: &[i32]| sorted([&all[..49], &all[50..]].concat());
    let seen: Vec<_> = seen.to_vec()?.chunks(99).map(of_threads).collect();
    assert_eq!(counters.to_vec()?, [10 + 3 * 98, 99, 0]);
    assert_eq!(seen[0], each(98, |turn| 7 + 3 * turn));
    assert!(seen[1][0] == 5 && seen[1][97] > 5, "{:?}", seen[1]);
    assert_eq!(seen[2], sorted(each(98, |turn| turn % 2)));
    assert_eq!(seen[3], sorted(each(98, |turn| turn % 7)));
    assert_eq!(seen[4], seen[3]);
    let halves: Vec<_> = before.to_vec()?.iter().map(|sum| (2.0 * sum) as i32).collect();
    assert_eq!(of_threads(&halves), each(98, |turn| turn + 1));
    Ok(())
}

#[test]
fn shuffles_by_any_distance_in_rows_of_any_length() -> Result<()> {
    let s = stream();
    for (width, height) in [(96, 1), (32, 3), (48, 2), (16, 6)] {
        for d in [1, 5, 16, 31] {
            let mut r = s.zeros_nd::<i32, 2>([6, 96])?;
            distances(s.launch(1, (width, height)), d, &mut r)?;
            let expected = each(96, |t| {
                let (lane, x) = ((t - 1) % 32, (t - 1) % width);
                let first = t - lane;
                [
                    if lane >= d { t - d } else { t },
                    if lane + d < 32 { t + d } else { t },
                    first + (lane ^ d),
                    first + t * d % 32,
                    (0..32).filter(|k| (first + k) % d == 0).fold(0, |mask, k| mask | 1 << k),
                    x % 64 + 100 * (x / 32) + 1000 * (x % 32),
                ]
            });
            assert_eq!(r.to_vec()?, expected.as_flattened(), "{width} {d}");
        }
    }
    Ok(())
}

#[test]
fn rows_of_different_lengths() -> Result<()> {
    let s = stream();
    let start = each(41, |i| 1 + (i - 1) * (i - 1) / 9);
    let (column, x) = (each(200, |k| k * 7 % 200 + 1), scattered(200));
    let mut y = s.zeros::<i32>(40)?;
    rows(s.cover(40, 32), &s.upload(&start)?, &s.upload(&column)?, &s.upload(&x)?, &mut y)?;
    let term = |k: i32| x[k as usize - 1] * x[column[k as usize - 1] as usize - 1];
    let sums = start.windows(2).map(|row| (row[0]..row[1]).map(term).sum::<i32>());
    assert_eq!(y.to_vec()?, sums.collect::<Vec<_>>());
    Ok(())
}

#[test]
#[cfg(not(feature = "unchecked"))]
fn one_thread_of_a_vector_is_out_of_bounds() -> Result<()> {
    let s = stream();
    let subscripts: [fn(i32) -> i32; 4] = [|t| t, |t| 65 - t, |t| 2 * t, |t| ((t - 1) ^ 1) + 1];
    for (way, subscript) in (1..).zip(subscripts) {
        for width in [64, 58] {
            let all = each(width, subscript);
            let (least, most) = (*all.iter().min().unwrap(), *all.iter().max().unwrap());
            let (a, mut r) = (s.zeros::<i32>((most - least + 1) as usize)?, s.zeros::<i32>(width)?);
            for (shift, bad) in [(1, None), (0, Some(least)), (2, Some(most))] {
                reach(s.launch(1, width), &a, way, shift - least, &mut r)?;
                let error = s.synchronize().err();
                let fault = error.as_ref().map(|error| error.fault().unwrap());
                let found = fault.map(|it| (it.index().unwrap(), it.thread().unwrap().x as usize));
                let thread = |bad| all.iter().position(|&index| index == bad).unwrap() + 1;
                let expected = bad.map(|bad| (i64::from(bad + shift - least), thread(bad)));
                assert_eq!(found, expected, "{way} {width}");
            }
        }
    }
    Ok(())
}
