//! The `CUF_SIM_*` settings, and what ends a process. Each test runs in a process of its own.

use std::os::unix::process::ExitStatusExt;

use cuf_sim::api::*;

use crate::streams::peek;
use crate::support::*;

#[test]
fn host_cannot_read_device_memory() {
    let output = spawn(&[], || {
        context();
        peek(upload(&[0]));
    });
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn host_cannot_touch_managed_memory_while_a_kernel_is_queued() {
    let output = spawn(&[("CUF_SIM_CONCURRENT_MANAGED", "0")], || {
        let (launch, managed) = (increment(), get!(cuMemAllocManaged(4, 1)));
        let concurrent: i32 = get!(cuDeviceGetAttribute(89, 0));
        launch.run(&[managed]);
        println!("attribute {concurrent}, value {}", peek(managed));
        launch.queue(&[upload(&[0])]);
        peek(managed);
    });
    assert!(String::from_utf8_lossy(&output.stdout).contains("attribute 0, value 1"));
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn second_card_needs_peer_access() {
    isolated(&[("CUF_SIM_CARDS", "2")], || {
        ok!(cuInit(0));
        let far_context = get!(cuCtxCreate_v2(0, 1));
        let far = upload(&[5]);
        ok!(cuCtxSynchronize());
        assert_eq!(increment().outcome(&[far]), 700);
        assert!(last_report().contains("on card 1, without peer access"));
        let (launch, near) = (increment(), allocate(4));
        ok!(cuCtxEnablePeerAccess(far_context, 0));
        launch.run(&[far]);
        let near_context = get!(cuCtxGetCurrent());
        ok!(cuMemcpyPeerAsync(near, near_context, far, far_context, 4, 0));
        assert_eq!(download::<i32>(near, 1), [6]);
    });
}

#[test]
fn no_card() {
    isolated(&[("CUF_SIM_CARDS", "0")], || assert_eq!(status!(cuInit(0)), 100));
}

#[test]
fn old_driver_refuses_new_ptx() {
    isolated(&[("CUF_SIM_DRIVER", "12.0"), ("CUF_SIM_CAPABILITY", "9.0")], || {
        load(&kernel_text("").replace("sm_80", "sm_90"));
        assert_eq!([get!(cuDriverGetVersion()), get!(cuDeviceGetAttribute(75, 0))], [12000, 9]);
        assert_eq!(try_load(&kernel_text("").replace("8.0", "8.1")).err(), Some(222));
    });
}

#[test]
fn injected_failures_strike_once_and_leak_nothing() {
    let [_, stderr] = isolated(&[("CUF_SIM_FAIL", "alloc:2:2,load:1:218")], || {
        context();
        let first = allocate(4);
        assert_eq!(status!(cuMemAllocManaged(Some(&mut 0), 4, 1)), 2);
        assert_eq!(try_load(&kernel_text("")).err(), Some(218));
        assert!(try_load(&kernel_text("")).is_ok());
        ok!(cuMemFree_v2(first));
        ok!(cuMemFree_v2(allocate(4)));
    });
    assert_eq!(stderr, "");
}

#[test]
fn broken_driver() {
    isolated(&[("CUF_SIM_FAIL", "cuInit:0:803")], || {
        assert_eq!([status!(cuInit(0)), status!(cuInit(0))], [803, 803]);
        assert_eq!(status!(cuDeviceGetCount(Some(&mut 0))), 3);
    });
}

#[test]
fn memory_runs_out() {
    isolated(&[("CUF_SIM_MEMORY_MB", "1")], || {
        context();
        let most = allocate(900_000);
        assert_eq!(status!(cuMemAlloc_v2(Some(&mut 0), 900_000)), 2);
        ok!(cuMemFreeAsync(most, 0));
        allocate(900_000);
    });
}

#[test]
fn bad_setting_is_named() {
    let [_, stderr] =
        isolated(&[("CUF_SIM_MULTIPROCESSORS", "17")], || assert_eq!(status!(cuInit(0)), 1));
    assert!(stderr.contains("CUF_SIM_MULTIPROCESSORS is `17`, and must be a number from 1 to 16"));
}

#[test]
fn unsticky_error_fails_one_wait_of_one_stream() {
    isolated(&[("CUF_SIM_STICKY", "0")], || {
        let launch = increment();
        let (other, counter) = (Launch { stream: get!(cuStreamCreate(0)), ..launch }, upload(&[0]));
        assert_eq!(launch.queue(&[0]), 0);
        other.run(&[counter]);
        assert_eq!(status!(cuStreamSynchronize(0)), 700);
        launch.run(&[counter]);
        assert_eq!(download::<i32>(counter, 1), [2]);
    });
}
