//! Each kind of report as a Rust user meets it, with a twin that must stay silent and be right.

use cuf_sanitizer_tests::unchecked::accesses;
use cuf_sanitizer_tests::{aftermath, races};
use cuf_sys::cudarc::driver::{CudaSlice, result};
use cuf_sys::{Array, ErrorKind, FaultKind, Launch, Result, Stream};

use crate::support::*;

const UNSTICKY: &[(&str, &str)] = &[("CUF_SIM_STICKY", "0")];

#[track_caller]
fn assert_report<T>(result: Result<T>, file: &str, kernel: &str, words: &str) -> String {
    let report = assert_fails(result, ErrorKind::Sanitizer, words);
    let places = marked(file, kernel);
    let named: Vec<_> = report.split_whitespace().map(|word| word.trim_end_matches(':')).collect();
    assert!(places.iter().any(|place| place == named[0]), "{places:?}: {report}");
    assert!(places.iter().all(|place| named.contains(&&**place)), "{places:?}: {report}");
    assert!(report.contains(&format!("in kernel `{kernel}`, ")), "{report}");
    report
}

/// Runs a kernel in blocks of 64 threads on the numbers 1 to 64.
fn run(
    stream: &Stream,
    blocks: u32,
    kernel: impl FnOnce(Launch<'_>, &mut Array<i32>) -> Result<()>,
) -> Result<Vec<i32>> {
    let mut a = stream.upload(&one_to(64))?;
    kernel(stream.launch(blocks, 64).shared_bytes(256), &mut a)?;
    a.to_vec()
}

macro_rules! planted {
    ($file:literal, $module:ident:
        $($kernel:ident in $blocks:literal gives $first:literal or $words:literal;)*
    ) => {$(
        mod $kernel {
            use super::*;

            fn outcome(planted: bool) -> Result<Vec<i32>> {
                run(&stream()?, $blocks, |launch, a| $module::$kernel(launch, planted, a))
            }

            #[test]
            fn is_reported() {
                on_sim(&[("CUF_SIM_HANG_MS", "50")], || {
                    assert_report(outcome(true), $file, stringify!($kernel), $words);
                    Ok(())
                });
            }

            #[test]
            fn has_a_silent_twin() {
                silently(&[], || {
                    assert_eq!(outcome(false)?[0], $first);
                    Ok(())
                });
            }
        }
    )*};
}

planted! { "checked/races", races:
    read_after_write in 1 gives 64 or "of shared variable `tile` of 256 bytes";
    write_after_read in 1 gives 4 or "race on shared memory: write";
    within_warp in 1 gives 2080 or "race on shared memory: read";
    lost_update in 1 gives 65 or "race on global memory";
    between_blocks in 2 gives 3 or "by thread (5,1,1) of block (1,1,1)";
    missing_fence in 3 gives 600 or "race on global memory: read";
    unset_shared in 1 gives 1 or "uninitialized data goes into a result";
    unset_subscript in 1 gives 64 or "thread (40,1,1) of block (1,1,1)";
    two_barriers in 1 gives 0 or "only part of the block reaches it";
    barrier_or_warp in 1 gives 0 or "this barrier cannot complete";
    endless_wait in 1 gives -1 or "no thread can make";
}

planted! { "unchecked/accesses", accesses:
    overrun in 1 gives 0 or "out-of-bounds write of 4 bytes at offset 256 of a device allocation";
    shared_underrun in 1 gives 64 or "write of 4 bytes at offset -4 of shared variable `tile`";
}

#[test]
fn the_error_is_the_report_and_stderr_has_it_once() {
    let [place] = marked("unchecked/accesses", "overrun").try_into().unwrap();
    let expected = format!(
        "{place}: out-of-bounds write of 4 bytes at offset 256 of a device allocation of 256 bytes
  in kernel `overrun`, thread (64,1,1) of block (1,1,1) (counted from 1)"
    );
    let stderr = on_sim(&[], || {
        let stream = stream()?;
        let outcome = run(&stream, 1, |launch, a| accesses::overrun(launch, true, a));
        assert_eq!(outcome.unwrap_err().to_string(), expected);
        assert_eq!(stream.zeros::<i32>(1).unwrap_err().to_string(), expected, "it is sticky");
        Ok(())
    });
    if let Some(stderr) = stderr {
        assert_eq!(stderr, format!("cuf-sim: error: {expected}\n"));
    }
}

#[test]
fn an_unsticky_report_comes_once_even_if_a_drop_met_it_first() {
    on_sim(UNSTICKY, || {
        let stream = stream()?;
        races::lost_update(stream.launch(1, 64), true, &mut stream.zeros(1)?)?;
        assert_report(stream.synchronize(), "checked/races", "lost_update", "race");
        assert_eq!(run(&stream, 1, |launch, a| races::lost_update(launch, false, a))?[0], 65);

        fail(c"cuStreamSynchronize", 1, 719);
        assert_fails(stream.synchronize(), ErrorKind::Driver, "unspecified launch failure");
        Ok(())
    });
}

#[test]
fn a_report_outlives_its_stream() {
    on_sim(UNSTICKY, || {
        let stream = stream()?;
        let mut a = stream.zeros(1)?;
        races::lost_update(stream.launch(1, 64), true, &mut a)?;
        drop(stream);
        assert_report(a.to_vec(), "checked/races", "lost_update", "race");
        Ok(())
    });
}

#[test]
fn unset_device_data() {
    on_sim(&[], || {
        let stream = stream()?;
        let cudarc = stream.as_cudarc().unwrap();
        // SAFETY: only the simulator reads it, which gives unset bytes a value.
        let mut x = unsafe { cudarc.alloc::<i32>(64) }?;
        cudarc.memcpy_htod(&one_to(60), &mut x.slice_mut(..60))?;
        let mut y = stream.zeros(64)?;
        races::unset_device(stream.launch(1, 60), &x, &mut y)?;
        assert_eq!(y.to_vec()?[59..61], [120, 0]);
        races::unset_device(stream.launch(1, 64), &x, &mut y)?;
        let report = assert_report(y.to_vec(), "checked/races", "unset_device", "uninitialized");
        assert!(report.contains("thread (61,1,1)"), "{report}");
        Ok(())
    });
}

/// Negates the 8 integers at `address`, which safe Rust could not have given.
fn negate_at(stream: &Stream, address: u64) -> Result<()> {
    // SAFETY: the slice is never freed, and the simulator checks each access through it.
    let mut slice: CudaSlice<i32> =
        unsafe { stream.as_cudarc().unwrap().upgrade_device_ptr(address, 8) };
    let launched = accesses::negate(stream.launch(1, 8), &mut slice);
    slice.leak();
    launched.and_then(|()| stream.synchronize())
}

#[test]
fn misaligned_and_freed_memory() {
    on_sim(UNSTICKY, || {
        let (stream, file) = (stream()?, "unchecked/accesses");
        let address = stream.as_cudarc().unwrap().clone_htod(&one_to(16))?.leak();
        negate_at(&stream, address + 4)?;
        let words = "misaligned read of 4 bytes at offset 2 ";
        assert_report(negate_at(&stream, address + 2), file, "negate", words);
        // SAFETY: nothing owns the allocation, and its stream is idle.
        unsafe { result::free_sync(address) }?;
        assert_report(negate_at(&stream, address + 4), file, "negate", "use after free: read");
        Ok(())
    });
}

#[test]
fn a_fault_wins_over_what_follows_from_it() {
    type Kernel = fn(Launch<'_>, i32, &mut Array<i32>) -> Result<()>;
    let kernels: [(&str, Kernel, i32); 3] = [
        ("through_shared", aftermath::through_shared, 128),
        ("through_shuffle", aftermath::through_shuffle, 4),
        ("through_branch", aftermath::through_branch, 4),
    ];
    silently(&[], || {
        let stream = stream()?;
        for (name, kernel, first) in kernels {
            let error = run(&stream, 1, |launch, a| kernel(launch, 9, a)).unwrap_err();
            let fault = error.fault().unwrap_or_else(|| panic!("{error}"));
            assert_eq!((fault.kind(), fault.thread().unwrap().x), (FaultKind::Bounds, 9));
            let place = format!("{}:{}", fault.file(), fault.line());
            assert_eq!(marked("checked/aftermath", name), [place]);
            assert_eq!(run(&stream, 1, |launch, a| kernel(launch, 0, a))?[0], first);
        }
        Ok(())
    });
}

#[test]
fn a_fault_hides_no_report_on_another_stream_or_after_it_is_returned() {
    on_sim(UNSTICKY, || {
        let (faulty, other) = (stream()?, stream()?);
        let race = |stream| run(stream, 1, |launch, a| races::lost_update(launch, true, a));
        aftermath::through_shared(faulty.launch(1, 64), 9, &mut faulty.zeros(64)?)?;
        assert_report(race(&other), "checked/races", "lost_update", "race");
        assert_fails(faulty.synchronize(), ErrorKind::Fault, "index 0 of `a`");
        assert_report(race(&faulty), "checked/races", "lost_update", "race");
        Ok(())
    });
}
