//! Streams really are late, and only the waits that the driver promises make work run.

use cuf_sim::api::*;

use crate::support::*;

/// A launch on a new stream that adds 1 to a pinned integer, and that integer's address.
fn queued_increment(flags: u32) -> (Launch, u64) {
    let launch = increment();
    let launch = Launch { stream: get!(cuStreamCreate(flags)), ..launch };
    let counter = get!(cuMemHostAlloc(4, 2));
    ok!(cuMemsetD32_v2(counter, 0, 1));
    assert_eq!(launch.queue(&[counter]), 0);
    (launch, counter)
}

pub fn peek(address: u64) -> i32 {
    // SAFETY: callers pass pinned or managed memory, or mean the read to end the process.
    unsafe { (address as *const i32).read_volatile() }
}

#[test]
fn work_runs_only_when_waited_for() {
    let (launch, counter) = queued_increment(1);
    let unrelated = get!(cuStreamCreate(1));
    ok!(cuStreamSynchronize(unrelated));
    ok!(cuStreamSynchronize(0));
    assert_eq!(status!(cuStreamQuery(launch.stream)), 600);
    assert_eq!(peek(counter), 0);
    ok!(cuStreamQuery(launch.stream));
    assert_eq!(peek(counter), 1);
}

#[test]
fn legacy_stream_waits_for_blocking_streams_only() {
    for (flags, seen) in [(0, 1), (1, 0)] {
        let (_, counter) = queued_increment(flags);
        assert_eq!(download::<i32>(counter, 1), [seen]);
        ok!(cuCtxSynchronize());
        assert_eq!(peek(counter), 1);
    }
}

#[test]
fn blocking_streams_wait_for_the_legacy_stream() {
    for (flags, outcome) in [(0, 0), (1, 719)] {
        let launch = increment();
        let launch = Launch { stream: get!(cuStreamCreate(flags)), ..launch };
        assert_eq!(
            launch.outcome(&[upload(&[0])]),
            outcome,
            "the copy is staged, and has not arrived"
        );
    }
}

#[test]
fn event_orders_two_streams_up_to_its_record() {
    let (launch, counter) = queued_increment(1);
    let [start, end] = [get!(cuEventCreate(0)), get!(cuEventCreate(0))];
    let other = get!(cuStreamCreate(1));
    assert_eq!(status!(cuEventElapsedTime(Some(&mut 0.0), start, end)), 400);
    ok!(cuEventRecord(start, launch.stream));
    assert_eq!(launch.queue(&[counter]), 0);
    ok!(cuEventRecord(end, launch.stream));
    ok!(cuStreamWaitEvent(other, start, 0));
    ok!(cuStreamSynchronize(other));
    assert_eq!(peek(counter), 1);
    assert_eq!(status!(cuEventElapsedTime(Some(&mut 0.0), start, end)), 600);
    ok!(cuEventSynchronize(end));
    assert_eq!(peek(counter), 2);
    let milliseconds: f32 = get!(cuEventElapsedTime(start, end));
    assert!(milliseconds > 0.0);
}

#[test]
fn buffer_freed_too_early_fails() {
    let launch = increment();
    let [in_order, early] = [upload(&[0]), upload(&[0])];
    assert_eq!(launch.queue(&[in_order]), 0);
    ok!(cuMemFreeAsync(in_order, 0));
    ok!(cuCtxSynchronize());
    assert_eq!(launch.queue(&[early]), 0);
    ok!(cuMemFree_v2(early));
    assert_eq!(status!(cuCtxSynchronize()), 700);
    assert!(last_report().contains("use after free"));
}

#[test]
fn pinned_source_is_read_late() {
    context();
    let (pinned, device) = (get!(cuMemAllocHost_v2(4)), allocate(4));
    ok!(cuMemcpyHtoDAsync_v2(device, pinned, 4, 0));
    ok!(cuMemFreeHost(pinned));
    assert_eq!(status!(cuStreamSynchronize(0)), 700);
    assert!(last_report().contains("use after free: queued read"));
}

#[test]
fn callback_runs_in_order_and_may_not_call_the_driver() {
    extern "C" fn callback(counter: *mut std::ffi::c_void) {
        // SAFETY: the argument is the pinned counter.
        unsafe { *counter.cast::<i32>() *= cuCtxSynchronize() };
    }
    let (launch, counter) = queued_increment(1);
    ok!(cuLaunchHostFunc(launch.stream, Some(callback), counter as *mut _));
    launch.run(&[counter]);
    assert_eq!(peek(counter), 801);
}
