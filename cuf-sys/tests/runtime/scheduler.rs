//! The CPU device: how blocks are handed out, and how a block's threads wait for each other.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::{hint, thread};

use cuf_abi::*;
use cuf_sys::__private::{CpuEntry, Kernel, List};
use cuf_sys::{Device, Dim3, ErrorKind, FaultKind, Result};

use crate::assert_fails;
use crate::script::{self, EIGHT_LANES, NARROW, Stop, Thread, WARP_LANES, launch, scripted};

const FULL: u32 = u32::MAX;
/// The step after which `results` notes a thread's result and ends it.
const LAST: u32 = 99;

/// Each thread's result at `LAST`, in a block of 60 threads. That must not depend on the entry's
/// lanes, nor on whether the block's rows make groups span warps.
#[track_caller]
fn results(script: impl Fn(&Thread<'_>) -> Option<Stop> + Sync) -> BTreeMap<u32, u64> {
    let stream = Device::cpu().unwrap().stream().unwrap();
    let shapes = [
        (&NARROW, [60, 1]),
        (&EIGHT_LANES, [20, 3]),
        (&WARP_LANES, [60, 1]),
        (&WARP_LANES, [30, 2]),
    ];
    let [first, rest @ ..] = shapes.map(|(kernel, block)| {
        let results = Mutex::new(BTreeMap::new());
        let noting = |t: &Thread<'_>| {
            if t.step != LAST {
                return script(t);
            }
            assert_eq!(results.lock().unwrap().insert(t.number, t.result()), None);
            None
        };
        launch(stream.launch(1, block), kernel, &noting).and(stream.synchronize()).unwrap();
        results.into_inner().unwrap()
    });
    rest.iter().for_each(|other| assert_eq!(other, &first));
    first
}

fn each(result: impl Fn(u32) -> u32) -> BTreeMap<u32, u64> {
    (0..60).map(|number| (number, result(number).into())).collect()
}

/// The lanes that exist in a thread's warp.
fn present(number: u32) -> u32 {
    if number < 32 { FULL } else { (1 << 28) - 1 }
}

#[test]
fn every_thread_of_every_block_runs_once() -> Result<()> {
    let stream = Device::cpu()?.stream()?;
    for kernel in [&NARROW, &EIGHT_LANES] {
        let seen = Mutex::new(Vec::new());
        launch(stream.cover((60, 10, 11), (9, 2, 3)), kernel, &|t| {
            let (block, CufDim3 { x, y, z }) = (t.block.index, t.cohort.thread);
            let (groups, lanes) = (9u32.div_ceil(kernel.narrow.lanes), kernel.narrow.lanes);
            assert_eq!(t.cohort.group, x / lanes + groups * (y + 2 * z));
            assert_eq!(t.cohort.first, x + 9 * (y + 2 * z));
            seen.lock().unwrap().push((block.x + 7 * (block.y + 5 * block.z)) * 54 + t.number);
            None
        })?;
        let mut seen = seen.into_inner().unwrap();
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter(0..7 * 5 * 4 * 54));
    }
    Ok(())
}

#[test]
fn a_barrier_waits_for_slow_threads_but_not_for_those_that_returned() {
    let arrived = AtomicU32::new(0);
    let counts = results(|t| match t.step {
        0 if t.number % 3 == 0 => None,
        step if step < t.number % 7 => t.wait(step + 1, CUF_WAIT_YIELD, 0, 0),
        ..10 => {
            arrived.fetch_add(1, SeqCst);
            t.wait(10, CUF_WAIT_BARRIER, 0, 0)
        }
        10 => t.wait(11, CUF_WAIT_BARRIER, 0, 0),
        _ => t.wait(
            LAST,
            CUF_WAIT_BARRIER_COUNT,
            0,
            u64::from(arrived.load(SeqCst).is_multiple_of(40)),
        ),
    });
    assert_eq!(Vec::from_iter(counts.into_values()), [40; 40]);
}

#[test]
fn barriers_reduce() {
    let reduce = |wait, ones| results(|t| t.wait(LAST, wait, 0, u64::from(t.number < ones)));
    assert_eq!(reduce(CUF_WAIT_BARRIER_AND, 60), each(|_| 1));
    assert_eq!(reduce(CUF_WAIT_BARRIER_AND, 59), each(|_| 0));
    assert_eq!(reduce(CUF_WAIT_BARRIER_OR, 1), each(|_| 1));
    assert_eq!(reduce(CUF_WAIT_BARRIER_OR, 0), each(|_| 0));
    assert_eq!(reduce(CUF_WAIT_BARRIER_COUNT, 41), each(|_| 41));
}

#[test]
fn votes_and_matches_stay_within_a_warp() {
    let vote = |wait, ones| results(|t| t.wait(LAST, wait, FULL, u64::from(t.number < ones)));
    assert_eq!(vote(CUF_WAIT_CONVERGE, 0), each(present));
    assert_eq!(vote(CUF_WAIT_ALL, 35), each(|n| u32::from(n < 32)));
    assert_eq!(vote(CUF_WAIT_ANY, 5), each(|n| u32::from(n < 32)));
    assert_eq!(vote(CUF_WAIT_BALLOT, 35), each(|n| if n < 32 { FULL } else { 7 }));
    assert_eq!(vote(CUF_WAIT_MATCH_ALL, 5), each(|n| if n < 32 { 0 } else { present(n) }));
    let matches =
        results(|t| t.wait(LAST, CUF_WAIT_MATCH_ANY, FULL, u64::from(t.number % 2) << 40));
    assert_eq!(matches, each(|n| 0x5555_5555 << (n % 2) & present(n)));
}

#[test]
fn shuffles_keep_to_their_segment() {
    let shuffle = |wait, lane, width: u32| {
        let clamp = (32 - width) << 8 | if wait == CUF_WAIT_SHUFFLE_UP { 0 } else { 31 };
        results(|t| t.shuffling(lane, clamp).wait(LAST, wait, FULL, t.number.into()))
    };
    let or_own = |n: u32, source: u32| if source < 60 { source } else { n };
    assert_eq!(shuffle(CUF_WAIT_SHUFFLE, 13, 8), each(|n| or_own(n, n / 8 * 8 + 5)));
    assert_eq!(shuffle(CUF_WAIT_SHUFFLE_UP, 3, 16), each(|n| if n % 16 < 3 { n } else { n - 3 }));
    let down = each(|n| if n % 32 < 27 { or_own(n, n + 5) } else { n });
    assert_eq!(shuffle(CUF_WAIT_SHUFFLE_DOWN, 5, 32), down);
    assert_eq!(shuffle(CUF_WAIT_SHUFFLE_XOR, 4, 32), each(|n| or_own(n, n ^ 4)));
    assert_eq!(shuffle(CUF_WAIT_SHUFFLE_XOR, 8, 8), each(|n| n & !8));
}

#[test]
fn masks_match_lanes_at_different_points() {
    let half = |n: u32| if n % 32 < 16 { 0xffff } else { 0xffff_0000 };
    let ballots = results(|t| match t.step {
        0 if t.number % 2 == 0 => t.wait(1, CUF_WAIT_YIELD, 0, 0),
        0 => t.wait(LAST, CUF_WAIT_BALLOT, half(t.number), 1),
        1 => t.wait(2, CUF_WAIT_BALLOT, half(t.number), 1),
        _ => t.wait(LAST, CUF_WAIT_YIELD, 0, t.result()),
    });
    assert_eq!(ballots, each(|n| half(n) & present(n)));
}

#[test]
fn a_lane_that_returns_late_stops_being_waited_for() {
    let lanes = results(|t| match t.step {
        step @ ..3 if t.lane() == 4 => t.wait(step + 1, CUF_WAIT_YIELD, 0, 0),
        0 => t.wait(LAST, CUF_WAIT_CONVERGE, FULL, 0),
        _ => None,
    });
    assert_eq!(lanes[&0], u64::from(FULL - 16));
}

#[test]
fn with_no_mask_the_lowest_point_goes_first_and_the_rest_reconverge() {
    let lanes = results(|t| match t.step {
        0 if t.number % 2 == 0 => t.wait(1, CUF_WAIT_YIELD, 0, 0),
        1 => t.wait(2, CUF_WAIT_CONVERGE, 0, 0),
        2 => {
            assert_eq!(t.result(), u64::from(0x5555_5555 & present(t.number)));
            t.wait(LAST, CUF_WAIT_CONVERGE, 0, 0)
        }
        _ => t.wait(LAST, CUF_WAIT_CONVERGE, 0, 0),
    });
    assert_eq!(lanes, each(present));
}

#[test]
fn a_lock_holder_that_waits_to_reconverge_is_let_go() -> Result<()> {
    let (stream, locked, entered) =
        (Device::cpu()?.stream()?, AtomicBool::new(false), AtomicU32::new(0));
    // The spinning lane has a zero-mask operation of its own, at a lower point than the holder's.
    launch(stream.launch(1, 2), &NARROW, &|t| match t.step {
        0 | 2 if locked.swap(true, SeqCst) => t.wait(1, CUF_WAIT_CONVERGE, 0, 0),
        1 => t.wait(2, CUF_WAIT_YIELD, 0, 0),
        0 | 2 => t.wait(3, CUF_WAIT_CONVERGE, 0, 0),
        _ => {
            entered.fetch_add(1, SeqCst);
            locked.store(false, SeqCst);
            None
        }
    })?;
    assert_eq!(entered.into_inner(), 2);
    stream.synchronize()
}

#[test]
fn lanes_stuck_at_a_barrier_are_a_deadlock() -> Result<()> {
    let stream = Device::cpu()?.stream()?;
    let shuffle_with = |mask| {
        launch(stream.launch(3, (8, 8)), &EIGHT_LANES, &|t| match t.step {
            0 if t.block.index.x == 1 && t.number == 43 => t.wait(1, CUF_WAIT_SHUFFLE, mask, 0),
            0 => t.wait(2, CUF_WAIT_BARRIER, 0, 0),
            _ => None,
        })
    };
    shuffle_with(FULL)?;
    let error = stream.synchronize().unwrap_err();
    let fault = error.fault().unwrap();
    assert_eq!((fault.kind(), fault.line()), (FaultKind::Deadlock, 12));
    assert_eq!(
        [fault.thread(), fault.block()],
        [Some(Dim3::new(4, 6, 1)), Some(Dim3::new(2, 1, 1))]
    );
    shuffle_with(1 << 11)?;
    stream.synchronize()
}

#[test]
fn blocks_may_spin_on_earlier_ones_while_other_threads_launch() {
    let chain = || {
        let (stream, turn) = (Device::cpu().unwrap().stream().unwrap(), AtomicU32::new(0));
        let in_turn = |t: &Thread<'_>| {
            let taken = turn.compare_exchange(t.block.index.x, t.block.index.x + 1, SeqCst, SeqCst);
            taken.err().and_then(|_| t.wait(1, CUF_WAIT_YIELD, 0, 0))
        };
        launch(stream.launch(200, 1), &NARROW, &in_turn).unwrap();
        assert_eq!(turn.into_inner(), 200);
    };
    thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(chain))));
}

#[test]
fn a_fault_stops_its_own_launch_only() -> Result<()> {
    let (stream, ran) = (Device::cpu()?.stream()?, AtomicU32::new(0));
    launch(stream.launch((i32::MAX, 65535, 65535), 1), &NARROW, &|t| {
        t.record().store(1, SeqCst);
        None
    })?;
    launch(stream.launch(100, 1), &NARROW, &|_| {
        ran.fetch_add(1, SeqCst);
        None
    })?;
    assert_eq!(ran.into_inner(), 100);
    assert_fails(stream.synchronize(), ErrorKind::Fault, "test.cuf:12");
    Ok(())
}

#[test]
fn a_block_gets_the_memory_and_stack_that_it_asks_for() -> Result<()> {
    static DEEP: Kernel = Kernel { uses_stack: true, static_shared: 100, ..scripted::<8>() };
    #[inline(never)]
    fn use_32_mib() {
        hint::black_box(&mut std::mem::MaybeUninit::<[u8; 32 << 20]>::uninit());
    }
    let stream = Device::cpu()?.stream()?;
    launch(stream.launch(3, (9, 2)).shared_bytes(1000).stack_bytes(1001), &DEEP, &|t| {
        assert_eq!((t.header.shared_bytes, t.header.stack_bytes), (1000, 1008));
        let CufBlock { shared, frames, stacks, .. } = *t.block;
        let parts = [(shared, 128 + 1000), (frames, 4 * 64), (stacks, 18 * 1008)];
        for (mark, (start, bytes)) in (1..).zip(parts) {
            assert_eq!(start.addr() % 64, 0);
            // SAFETY: the block has that much memory.
            unsafe { start.write_bytes(mark, bytes) };
        }
        for (mark, (start, bytes)) in (1..).zip(parts) {
            // SAFETY: as above.
            assert_eq!(unsafe { [*start, *start.add(bytes - 1)] }, [mark; 2]);
        }
        use_32_mib();
        None
    })?;

    static GREEDY: Kernel = Kernel {
        narrow: CpuEntry { frame_bytes: 1 << 55, ..scripted::<1>().narrow },
        ..scripted::<1>()
    };
    assert_fails(
        launch(stream.launch(4, 32), &GREEDY, &|_| None),
        ErrorKind::OutOfMemory,
        "a block needs",
    );
    stream.synchronize()
}

/// Whether the wide entry runs, for a block's width and the step and length of a view.
pub fn runs_wide(width: u32, step: usize, len: usize) -> Result<bool> {
    static BOTH: Kernel = Kernel {
        offsets: List::new(&[0, 40, 48, 56, 64]),
        param_bytes: 72,
        wide: Some(&EIGHT_LANES.narrow),
        ..scripted::<1>()
    };
    let (stream, wide) = (Device::cpu()?.stream()?, AtomicBool::new(false));
    let x = stream.zeros::<f32>(8)?;
    let view = x.view().step_by(0, step)?.slice(0, ..len)?;
    let note: &script::Script<'_> = &|t| {
        wide.fetch_or(t.cohort.lanes > 1, SeqCst);
        None
    };
    let mut call = script::call(stream.launch(1, (width, 8)), &BOTH, &note);
    call.strided("x", Some(&view))?;
    // SAFETY: the entry reads only the script's address.
    unsafe { call.launch() }?;
    Ok(wide.into_inner())
}

#[test]
fn the_wide_entry_needs_unit_strides_and_a_wide_block() -> Result<()> {
    assert!(!runs_wide(3, 1, 4)? && !runs_wide(4, 2, 4)?);
    #[cfg(target_arch = "x86_64")]
    if !is_x86_feature_detected!("avx2") {
        return Ok(());
    }
    let allowed = std::env::var_os("CUF_CPU_LANES").is_none();
    assert_eq!([runs_wide(4, 1, 4)?, runs_wide(4, 2, 1)?], [allowed; 2]);
    Ok(())
}
