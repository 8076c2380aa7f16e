//! Ordering across streams and host threads.

use std::time::Duration;
use std::{mem, thread};

use cuf_sys::{Device, ErrorKind, Result};

use crate::kernels::{STEP, TOTAL, add, tally};
use crate::{assert_fails, stream};

#[test]
fn streams_that_share_arrays_take_turns() -> Result<()> {
    let streams = [stream()?, stream()?, stream()?];
    let (mut a, mut b) = (streams[0].upload(&[1])?, streams[0].zeros(1)?);
    for round in 0..10 {
        add(streams[round % 3].launch(1, 1), 1, &a, &mut b)?;
        add(streams[(round + 1) % 3].launch(1, 1), 1, &b, &mut a)?;
    }
    assert_eq!([b.to_vec()?, a.to_vec()?], [[6765], [10946]]);
    Ok(())
}

#[test]
fn an_input_may_be_overwritten_or_dropped_at_once() -> Result<()> {
    let (home, other) = (stream()?, stream()?);
    let mut y = home.zeros(2)?;
    let (mut x, mut pinned, mut managed) =
        (home.upload(&[1, 2])?, home.pinned(2)?, home.managed(2)?);
    pinned.as_mut_slice()?.fill(10);
    managed.as_mut_slice()?.fill(100);
    add(other.launch(1, 1), 2, &x, &mut y)?;
    x.fill(1000)?;
    add(other.launch(1, 1), 2, &pinned, &mut y)?;
    pinned.as_mut_slice()?.fill(-1);
    add(other.launch(1, 1), 2, &managed, &mut y)?;
    drop(managed);
    add(other.launch(1, 1), 2, &x, &mut y)?;
    drop(x);
    assert_eq!(y.to_vec()?, [1111, 1112]);
    Ok(())
}

#[test]
fn forgetting_a_view_or_a_stream_loses_no_order() -> Result<()> {
    let (home, other) = (stream()?, stream()?);
    let (x, mut y) = (home.upload(&[5])?, home.managed(1)?);
    let mut view = mem::ManuallyDrop::new(y.view_mut());
    add(other.launch(1, 1), 1, &x, &mut *view)?;
    mem::forget(other);
    drop((x, home));
    assert_eq!(y.as_slice()?, [5]);
    Ok(())
}

#[test]
fn halves_of_an_array_go_to_different_threads() -> Result<()> {
    let home = stream()?;
    let (x, mut y) = (home.upload(&[1, 2])?, home.zeros(4)?);
    let (front, back) = y.view_mut().split_at(0, 2)?;
    let x = &x;
    let streams = thread::scope(|scope| {
        let threads = [(front, 3), (back, 5)].map(|(mut half, times)| {
            scope.spawn(move || {
                let stream = stream()?;
                (0..times).try_for_each(|_| add(stream.launch(1, 1), 2, x, &mut half))?;
                Ok(stream)
            })
        });
        threads.map(|thread| thread.join().unwrap()).into_iter().collect::<Result<Vec<_>>>()
    })?;
    assert_eq!(y.to_vec()?, [3, 6, 5, 10]);
    drop(streams);
    Ok(())
}

#[test]
fn a_module_variable_has_one_instance_for_the_device() -> Result<()> {
    let (first, second) = (stream()?, stream()?);
    assert_eq!(TOTAL.read(&first)?, [100, 0]);
    tally(first.launch(1, 1))?;
    STEP.write(&second, &[10])?;
    thread::scope(|scope| {
        for stream in [&first, &second] {
            scope.spawn(|| (0..50).for_each(|_| tally(stream.launch(1, 1)).unwrap()));
        }
    });
    assert_eq!(TOTAL.read(&stream()?)?, [1101, 0]);
    assert_eq!(STEP.read(&first)?, [10]);
    let refused = TOTAL.write(&first, &[1]);
    assert_fails(refused, ErrorKind::Shape, "cannot write `total`: shape [2] has 2 elements");
    Ok(())
}

#[test]
fn events_order_and_time_work() -> Result<()> {
    let (first, second) = (stream()?, stream()?);
    let (x, mut y) = (first.upload(&[1; 5000])?, first.zeros(5000)?);
    let start = first.record()?;
    add(first.launch(1, 1), 5000, &x, &mut y)?;
    let middle = first.record()?;
    second.wait(&middle)?;
    Device::cpu()?.stream()?.wait(&middle)?;
    let end = second.record()?;
    assert!(middle.elapsed_since(&start)? > Duration::ZERO);
    assert!(end.elapsed_since(&start)? >= middle.elapsed_since(&start)?);
    assert_eq!(start.elapsed_since(&end)?, Duration::ZERO);
    Ok(())
}
