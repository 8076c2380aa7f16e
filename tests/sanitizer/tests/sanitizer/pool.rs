//! The pool of freed device memory, which the simulator has only if it is given a size.
//!
//! Its streams run as late as they may, so memory that is reused too soon gives a wrong result.

use cuf_sanitizer_tests::workload::{combine, with_work_array};
use cuf_sys::{Device, ErrorKind};

use crate::support::*;

const POOL: [(&str, &str); 1] = [("CUF_POOL_MB", "1")];

/// The allocations, the frees and the waits so far.
fn costs() -> [u64; 3] {
    let waits = calls_of(c"cuStreamSynchronize") + calls_of(c"cuCtxSynchronize");
    [calls_of(c"cuMemAlloc_v2"), calls_of(c"cuMemFree_v2"), waits]
}

#[test]
fn a_stream_reuses_its_arrays_without_a_wait() {
    silently(&POOL, || {
        let stream = stream()?;
        let (x, mut total) = (stream.upload(&one_to(4))?, stream.zeros(4)?);
        let mut step = || {
            let mut work = stream.zeros(4)?;
            combine(stream.launch(1, 4), &x, &mut work)?;
            combine(stream.launch(1, 4), &work, &mut total)
        };
        step()?;
        let before = costs();
        (0..9).try_for_each(|_| step())?;
        assert_eq!(costs(), before);
        assert_eq!(total.to_vec()?, [10, 20, 30, 40]);
        Ok(())
    });
}

#[test]
fn another_stream_gets_an_array_only_once_its_work_is_done() {
    silently(&POOL, || {
        let (first, second) = (stream()?, stream()?);
        let (x, mut y) = (first.upload(&one_to(4))?, first.zeros(4)?);
        combine(second.launch(1, 4), &x, &mut y)?;
        drop(x);
        let other = first.upload(&[9; 4])?;
        assert_eq!(y.to_vec()?, one_to(4));
        let before = costs();
        assert_eq!((first.zeros::<i32>(4)?.to_vec()?, other.to_vec()?), (vec![0; 4], vec![9; 4]));
        assert_eq!(costs()[0], before[0]);
        Ok(())
    });
}

#[test]
fn fortran_frees_with_few_waits() {
    silently(&POOL, || {
        let stream = stream()?;
        let mut total = stream.zeros(4)?;
        with_work_array(&stream, 0, &mut total)?;
        let before = costs();
        (1..=40).try_for_each(|step| with_work_array(&stream, step, &mut total))?;
        let [allocations, frees, waits] = [0, 1, 2].map(|which| costs()[which] - before[which]);
        assert!(allocations <= 3 && frees == 0 && waits <= 20, "{allocations} {frees} {waits}");
        assert_eq!(total.to_vec()?, [820; 4]);
        Ok(())
    });
}

#[test]
fn the_pool_keeps_to_its_size_and_gives_way() {
    silently(&[POOL[0], ("CUF_SIM_MEMORY_MB", "2")], || {
        let stream = stream()?;
        let idle = live_allocations();
        drop([stream.zeros::<i8>(600_000)?, stream.zeros(600_000)?]);
        assert_eq!(live_allocations(), idle + 1);
        drop(stream.zeros::<i8>(2_000_000)?);
        assert_eq!(live_allocations(), idle);
        drop(stream.zeros::<i8>(10)?);
        assert_eq!(live_allocations(), idle + 1);
        stream.device().release_memory();
        assert_eq!(live_allocations(), idle);
        Ok(())
    });
}

#[test]
fn what_the_pool_holds_is_no_leak() {
    silently(&POOL, || Ok((0..2).try_for_each(|_| workload(Device::best()?))?));
}

#[test]
fn a_bad_size_is_named() {
    silently(&[("CUF_POOL_MB", "lots")], || {
        assert_fails(Device::best(), ErrorKind::Environment, "CUF_POOL_MB is `lots`");
        Ok(())
    });
}
