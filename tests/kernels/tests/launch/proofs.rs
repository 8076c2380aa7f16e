//! A launch on a GPU drops the checks that the host has proved. It must fault exactly when a subscript is outside.

use cuf_kernel_tests::proofs::*;
use cuf_sys::{Array, Launch, Result};

use crate::{scattered, stream};

type Kernel = fn(Launch<'_>, &mut Array<i32>, i32, i32) -> Result<()>;
/// The subscripts that thread `i` uses, given `p` and `q`.
type Model = fn(i32, i32, i32) -> Vec<i32>;

const THREADS: i32 = 8;
const LENGTH: i32 = 9;
/// The values of `p` and `q`: round the ends of the array and of the grid, and where sums wrap.
const EDGES: [i32; 13] = [i32::MIN, -1, 0, 1, 2, 3, 4, 7, 8, 9, 10, i32::MAX - 4, i32::MAX];

fn when(condition: bool, subscript: i32) -> Vec<i32> {
    Vec::from_iter(condition.then_some(subscript))
}

/// The first passes of a `do` loop. Any loop with more has left the array.
fn passes(first: i32, last: i32, step: i64) -> impl Iterator<Item = i32> {
    let all = (0..20).map(move |pass| i64::from(first) + pass * step);
    all.take_while(move |&k| (i64::from(last) - k) * step >= 0).map(|k| k as i32)
}

#[rustfmt::skip]
const MARKERS: [(&str, Kernel, Model); 15] = [
    ("guarded", guarded, |i, p, q| when(i <= p, i.wrapping_add(q))),
    ("between", between, |i, p, q| when((p..=q).contains(&i), 2 * i - 3)),
    ("not_at", not_at, |i, p, q| [when(i != p, i - 1), when(i != q, i + 1)].concat()),
    ("wrapped", wrapped, |i, p, q| vec![if i == 1 { p } else { i - 1 }, if i + 1 > q { 1 } else { i + 1 }]),
    ("clamped", clamped, |i, p, q| vec![p.max(q.min(3 * i - 7))]),
    ("product_of", product_of, |i, p, q| vec![(i - 3).wrapping_mul(p).wrapping_add(q)]),
    ("parts_of", parts_of, |i, p, q| match (i.wrapping_add(q), p) {
        (_, 0) => Vec::new(),
        (k, p) => vec![k.wrapping_rem(p).wrapping_add(1), k.wrapping_div(p).wrapping_add(1)],
    }),
    ("bits_of", bits_of, |i, p, q| {
        let k = i.wrapping_add(q);
        vec![((i - 2) & p).wrapping_add(1), k >> 1, (k as u32 >> 1) as i32]
    }),
    ("by_threes", by_threes, |i, p, q| passes(p, q, 3).map(|k| k.wrapping_add(i - 1)).collect()),
    ("downward", downward, |_, p, q| passes(p, q, -2).collect()),
    ("grid_stride", grid_stride, |i, p, q| passes(i.wrapping_add(p), q, THREADS.into()).collect()),
    ("at_least_once", at_least_once, |_, p, q| [p].into_iter().chain(passes(p, q.saturating_sub(1), 2)).collect()),
    ("wrapping_guard", wrapping_guard, |i, p, q| when(i.wrapping_add(p) <= q, i)),
    ("unsigned_guard", unsigned_guard, |i, p, q| when((i.wrapping_sub(p) as u32) < q as u32, i)),
    ("switched", switched, |i, p, q| when(p > 3, i.wrapping_add(q))),
];

#[test]
fn a_launch_faults_exactly_when_a_subscript_is_outside() -> Result<()> {
    let s = stream();
    for (name, kernel, model) in MARKERS {
        let mut outcomes = [0, 0];
        for length in [LENGTH, 5] {
            for (p, q) in EDGES.into_iter().flat_map(|p| EDGES.map(|q| (p, q))) {
                let used: Vec<_> = (1..=THREADS).flat_map(|i| model(i, p, q)).collect();
                let is_inside = used.iter().all(|k| (1..=length).contains(k));
                outcomes[usize::from(is_inside)] += 1;
                let may_wrap = [p, q].iter().any(|it| it.unsigned_abs() > 99);
                if cfg!(feature = "unchecked") && (!is_inside || may_wrap) {
                    continue;
                }
                let mut a = s.zeros(length as usize)?;
                kernel(s.launch(2, THREADS as u32 / 2), &mut a, p, q)?;
                let expected = (1..=length).map(|k| i32::from(used.contains(&k))).collect();
                let marked = a.to_vec().map_err(|error| error.fault().is_some());
                assert_eq!(
                    marked,
                    is_inside.then_some(expected).ok_or(true),
                    "{name}({length}, {p}, {q})"
                );
            }
        }
        assert!(!outcomes.contains(&0), "{name} always or never faults");
    }
    Ok(())
}

#[test]
fn narrow_offsets_follow_any_strides() -> Result<()> {
    let s = stream();
    let values = scattered(9 * 8 * 6);
    let whole = s.upload_nd(&values, [9, 8, 6])?;
    for (step, reversed, shift) in [(1, false, 0), (1, true, 1), (2, false, 1), (2, true, 0)] {
        let u = whole.view().slice(0, 1..8)?.step_by(1, step)?;
        let u = if reversed { u.reverse(2)? } else { u };
        let at = |i: usize, j: usize, k: i32| {
            let plane = if reversed { 4 - k } else { k + 1 } as usize;
            values[1 + i + 9 * ((j - 1) * step + 8 * plane)]
        };
        let mut v = s.zeros_nd([5, 3])?;
        neighbours(s.cover((5, 3), (4, 2)), &u, &mut v, shift as i32)?;
        let expected = (1..=3).flat_map(|j| (1..=5).map(move |i| (i, j))).map(|(i, j)| {
            let column: i32 = (-1..=4).map(|k| k * at(i, j, k)).sum();
            at(i - 1, j + 1, 0) + 2 * at(i, j + shift, 1) + 3 * at(i + 1, j, -1) + column
        });
        assert_eq!(v.to_vec()?, expected.collect::<Vec<_>>());
    }
    Ok(())
}
