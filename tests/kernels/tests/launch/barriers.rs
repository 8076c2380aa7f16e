//! Barriers and shared memory.

use cuf_kernel_tests::barriers::*;
use cuf_sys::Result;

use crate::{each, scattered, stream};

#[test]
fn a_tiled_product_with_ragged_edges() -> Result<()> {
    let s = stream();
    let (m, k, n) = (37, 41, 19);
    let (a, b) = (each(m * k, |i| (i as f32).sin()), each(k * n, |i| (i as f32).cos()));
    let (left, right, mut c) =
        (s.upload_nd(&a, [m, k])?, s.upload_nd(&b, [k, n])?, s.zeros_nd::<f32, 2>([m, n])?);
    assert!(
        tiled_product(s.launch(1, (32, 16)), &left, &right, &mut c).is_err(),
        "more threads than `launch_bounds`"
    );
    tiled_product(s.cover((m, n), (TILE_SIZE, TILE_SIZE)), &left, &right, &mut c)?;
    let element =
        |at: usize| (0..k).fold(0.0, |sum, l| a[at % m + m * l].mul_add(b[l + k * (at / m)], sum));
    assert_eq!(c.to_vec()?, (0..m * n).map(element).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn barriers_in_a_while_loop() -> Result<()> {
    let s = stream();
    for n in [1, 3, 100, 1024] {
        let values = scattered(n);
        let mut a = s.upload(&values)?;
        scan(s.launch(1, n).shared_bytes(4 * n), &mut a)?;
        assert_eq!(a.to_vec()?, each(n, |t| values[..t as usize].iter().sum::<i32>()));
    }
    Ok(())
}

#[test]
fn a_barrier_does_not_wait_for_threads_that_returned() -> Result<()> {
    let s = stream();
    let mut expected = each(150, |i| i);
    let mut a = s.upload(&expected)?;
    early_return(s.launch(4, 64), &mut a)?;
    expected.chunks_mut(64).for_each(<[i32]>::reverse);
    assert_eq!(a.to_vec()?, expected);
    Ok(())
}

#[test]
fn locals_survive_barriers_in_a_callee() -> Result<()> {
    let s = stream();
    let values = each(64 * 4, |i| i % 23);
    let mut a = s.upload(&values)?;
    in_callee(s.launch(4, 64), &mut a)?;
    for ((rounds, values), got) in (1..).zip(values.chunks(64)).zip(a.to_vec()?.chunks(64)) {
        let mut kept: Vec<_> = values.iter().map(|&value| [value; 3]).collect();
        for k in 1..=rounds {
            let total = kept.as_flattened().iter().sum::<i32>() % 1009;
            (1..).zip(&mut kept).for_each(|(t, own)| own[(k + t) % 3] = total);
        }
        assert_eq!(got, kept.iter().map(|own| own.iter().sum()).collect::<Vec<i32>>());
    }
    Ok(())
}

#[test]
fn barriers_with_predicates() -> Result<()> {
    let s = stream();
    let mut r = s.zeros_nd::<i32, 2>([3, 70])?;
    for (limit, expected) in [(0, [1, 1, 70]), (33, [0, 1, 37]), (70, [0, 0, 0])] {
        predicates(s.launch(1, 70), limit, &mut r)?;
        assert_eq!(r.to_vec()?, expected.repeat(70));
    }
    Ok(())
}

#[test]
fn global_memory_is_read_again_after_a_barrier() -> Result<()> {
    let s = stream();
    let (mut a, mut seen) = (s.upload(&each(80, |i| i))?, s.zeros::<i32>(80)?);
    reload(s.launch(1, 80), &mut a, &mut seen)?;
    assert_eq!(seen.to_vec()?, each(80, |t| 999 * (81 - t)));
    Ok(())
}

#[test]
fn assumed_size_shared_arrays_overlap() -> Result<()> {
    let s = stream();
    let mut r = s.zeros::<i32>(40)?;
    overlaid(s.launch(1, 40).shared_bytes(160), &mut r)?;
    assert_eq!(r.to_vec()?, each(40, |t| t + 100 * (t % 4 + 1)));
    Ok(())
}

#[test]
fn automatic_shared_arrays_need_only_the_sum_of_their_sizes() -> Result<()> {
    let s = stream();
    let mut r = s.zeros::<f64>(13)?;
    let error = end_to_end(s.launch(1, 13).shared_bytes(129), &mut r, 13).unwrap_err();
    assert!(error.to_string().contains("`small` ends 130 bytes into"), "{error}");
    end_to_end(s.launch(1, 13).shared_bytes(130), &mut r, 13)?;
    assert_eq!(r.to_vec()?, each(13, |t| 1.125 * f64::from(14 - t)));
    Ok(())
}

#[test]
fn clusters_must_divide_the_grid() -> Result<()> {
    let s = stream();
    let mut r = s.zeros::<i32>(4)?;
    assert!(clustered(s.launch(3, 1), &mut r).is_err());
    let has_clusters =
        s.device().as_cudarc().is_none_or(|card| card.compute_capability().unwrap().0 >= 9);
    assert_eq!(clustered(s.launch(4, 1), &mut r).is_ok(), has_clusters);
    assert_eq!(r.to_vec()?, each(4, |b| if has_clusters { b } else { 0 }));
    Ok(())
}
