//! Branches, loops and jumps, where threads part ways.

use cuf_kernel_tests::control::*;
use cuf_sys::Result;

use crate::{each, stream};

#[test]
fn loops_of_different_lengths() -> Result<()> {
    let s = stream();
    let mut steps = s.zeros::<i32>(300)?;
    collatz(s.cover(300, 64), &mut steps)?;
    let next = |&n: &i64| (n != 1).then_some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    assert_eq!(
        steps.to_vec()?,
        each(300, |i| std::iter::successors(Some(i.into()), next).count() as i32 - 1)
    );
    Ok(())
}

#[test]
fn a_counter_keeps_the_value_that_its_thread_left_with() -> Result<()> {
    let s = stream();
    let mut counts = s.zeros_nd::<i32, 2>([24, 16])?;
    mandelbrot(s.launch(16, 24), &mut counts)?;
    let expected = each(24 * 16, |n| {
        let (cx, cy) =
            (-2.0 + f64::from((n - 1) % 24 + 1) / 8.0, -1.0 + f64::from((n - 1) / 24 + 1) / 8.0);
        let (mut x, mut y) = (0f64, 0f64);
        let escapes = |_: &i32| {
            (x, y) = (x.mul_add(x, -y * y) + cx, x.mul_add(y, y * x) + cy);
            x.abs() > 2.0 || y.abs() > 2.0
        };
        (1..=60).find(escapes).unwrap_or(61)
    });
    assert_eq!(counts.to_vec()?, expected);
    Ok(())
}

#[test]
fn exit_and_cycle_of_an_outer_loop() -> Result<()> {
    let s = stream();
    let mut r = s.zeros::<i32>(70)?;
    nested(s.launch(1, 70), &mut r)?;
    let expected = each(70, |t| {
        let (mut total, mut i, mut j) = (0, 0, 0);
        'outer: loop {
            i += 1;
            if i > 9 {
                break;
            }
            j = i;
            while j >= 1 {
                if (i * j + t) % 7 == 0 {
                    continue 'outer;
                }
                if i * j > t + 20 {
                    break 'outer;
                }
                total += if (j + t) % 3 == 0 { 0 } else { i * j };
                j -= 2;
            }
            total += 1000;
        }
        total + 100_000 * i + 10_000_000 * j
    });
    assert_eq!(r.to_vec()?, expected);
    Ok(())
}

#[test]
fn select_case_and_block() -> Result<()> {
    let s = stream();
    let mut r = s.zeros::<i32>(32)?;
    cases(s.launch(1, 32), &mut r)?;
    let expected = each(32, |t| match t - 5 {
        ..=-2 => 1,
        0 | 2 | 4..=6 => 2,
        20.. => 3 + t % 2,
        _ => 6 - i32::from(t > 10),
    });
    assert_eq!(r.to_vec()?, expected);
    Ok(())
}

#[test]
fn goto_into_a_loop() -> Result<()> {
    let s = stream();
    let mut r = s.zeros::<i32>(60)?;
    spaghetti(s.launch(1, 60), &mut r)?;
    let expected = each(60, |t| {
        let mut k = 2 * (t + 3 * (t % 2));
        while k < 100 {
            k = 2 * (k + 3);
        }
        k + [11_000, 10_000, 0][t as usize % 3]
    });
    assert_eq!(r.to_vec()?, expected);
    Ok(())
}

#[test]
fn trip_counts_do_not_wrap() -> Result<()> {
    let s = stream();
    let loops = [
        (1, 0, 1),
        (5, 5, -3),
        (1, 10, 3),
        (10, 1, -4),
        (i32::MIN, i32::MAX, 1 << 30),
        (i32::MAX, -5, i32::MIN),
        (0, 9, -1),
    ];
    let [first, last, step] = [loops.map(|l| l.0), loops.map(|l| l.1), loops.map(|l| l.2)]
        .map(|values| s.upload(&values));
    let mut r = s.zeros::<i32>(7)?;
    trips(s.launch(1, 7), &first?, &last?, &step?, &mut r)?;
    assert_eq!(r.to_vec()?, [200, 301, 404, 503, 604, 702, 800]);
    Ok(())
}
