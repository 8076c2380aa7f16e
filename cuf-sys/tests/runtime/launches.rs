//! What is checked before a launch, and how a fault comes back.

use cuf_sys::__private::{Call, Kernel};
use cuf_sys::{Device, Dim3, ErrorKind, FaultKind, Launch, Result};

use crate::kernels::{BASE, add, count_to};
use crate::{assert_fails, stream};

#[test]
fn a_kernel_sees_strided_views() -> Result<()> {
    let stream = stream()?;
    let x = stream.upload(&[1, 2, 3])?;
    let mut y = stream.upload_nd(&[10, 20, 30, 40, 50, 60], [2, 3])?;
    add(stream.launch(1, 1), 3, &x.view().reverse(0)?, &mut y.view_mut().index_axis(0, 1)?)?;
    assert_eq!(y.to_vec()?, [10, 23, 30, 42, 50, 61]);
    Ok(())
}

#[test]
fn bad_shapes_are_refused() -> Result<()> {
    let stream = stream()?;
    let refused = |launch, words| assert_fails(count_to(launch, 0), ErrorKind::Launch, words);
    let one = stream.launch(1, 1);
    refused(stream.launch(0, 1), "cannot launch `count_to`: the grid's x extent is 0");
    refused(stream.launch(-1, 1), "the grid's x extent is -1");
    refused(stream.launch((1u64 << 32) + 1, 1), "the grid's x extent is 4294967297");
    refused(stream.launch([1, 65536], 1), "y extent is 65536, but must be from 1 to 65535");
    refused(stream.launch(1, Dim3::new(1, 1, 65)), "the block's z extent is 65");
    refused(stream.launch(1, (32usize, 33i32)), "block (32,33,1) has 1056 threads");
    refused(stream.cover(10, 0), "the block's x extent is 0");
    refused(stream.cover(-5, 32), "the grid's x extent is -5");
    refused(one.shared_bytes((227 << 10) + 1), "232449 of dynamic shared memory");
    refused(one.shared_bytes(usize::MAX), "shared memory");
    refused(one.stack_bytes((256 << 10) + 1), "`stack_bytes` is 262145");
    count_to(one.shared_bytes(60 << 10), 0)?;
    stream.synchronize()
}

#[test]
fn a_kernels_own_limits_are_kept() -> Result<()> {
    static FUSSY: Kernel =
        Kernel { max_threads: 64, cluster: [2, 3, 1], static_shared: 1 << 10, ..BASE };
    let stream = stream()?;
    let refused = |launch: Launch<'_>, words| {
        // SAFETY: it has no arguments.
        assert_fails(unsafe { Call::new(launch, &FUSSY).launch() }, ErrorKind::Launch, words);
    };
    refused(stream.launch((2, 3), 65), "`launch_bounds` allows 64");
    refused(stream.launch((2, 4), 64), "grid (2,4,1) is not a multiple of `cluster_dims` (2,3,1)");
    refused(stream.launch((2, 3), 64).shared_bytes(227 << 10), "1024 bytes of static");
    Ok(())
}

#[test]
fn a_failed_launch_check_runs_nothing() -> Result<()> {
    let stream = stream()?;
    let (x, mut y) = (stream.upload(&[1, 2])?, stream.zeros(3)?);
    let error = add(stream.launch(1, 1), 3, &x, &mut y).unwrap_err();
    assert_eq!(format!("{error:?}"), "test.cuf:7: `x` needs 3 elements but has 2 {0}");
    let fault = error.fault().unwrap();
    assert_eq!((fault.kind(), fault.index(), fault.thread()), (FaultKind::ArraySize, None, None));
    assert_eq!(y.to_vec()?, [0; 3]);
    Ok(())
}

#[test]
fn a_fault_comes_from_the_next_read_once() -> Result<()> {
    let stream = stream()?;
    let (x, mut y, mut z) = (stream.upload(&[1, 2, 3])?, stream.zeros(2)?, stream.zeros(1)?);
    add(stream.launch(1, 1), 3, &x, &mut y)?;
    add(stream.launch(1, 1), 3, &x, &mut z)?;
    let error = y.to_vec().unwrap_err();
    let message = "test.cuf:12: index 3 of `y` is outside 1:2, in thread (1,1,1) of block (1,1,1)";
    assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Fault, message));
    let fault = error.fault().unwrap();
    assert_eq!((fault.kind(), fault.file(), fault.line()), (FaultKind::Bounds, "test.cuf", 12));
    assert_eq!((fault.array(), fault.index()), (Some("y"), Some(3)));
    assert_eq!([fault.thread(), fault.block()], [Some(Dim3::new(1, 1, 1)); 2]);
    add(stream.launch(1, 1), 2, &x, &mut y)?;
    assert_eq!(y.to_vec()?, [2, 4]);
    Ok(())
}

#[test]
fn every_way_of_waiting_returns_the_fault() -> Result<()> {
    let (home, other) = (stream()?, stream()?);
    let (x, mut y) = (home.upload(&[1, 2])?, home.pinned(1)?);
    for way in 0..5 {
        add(other.launch(1, 1), 2, &x, &mut y)?;
        home.synchronize()?;
        let waited = match way {
            0 => other.synchronize(),
            1 => other.record()?.synchronize(),
            2 => y.to_vec().map(drop),
            3 => y.as_slice().map(drop),
            _ => y.as_mut_slice().map(drop),
        };
        assert_fails(waited, ErrorKind::Fault, "index 2 of `y`");
        other.synchronize()?;
    }
    Ok(())
}

#[test]
fn another_devices_array_is_refused() -> Result<()> {
    if Device::gpu_count()? == 0 {
        eprintln!("skipped: there is only one device");
        return Ok(());
    }
    let (gpu, cpu) = (Device::gpu(0)?.stream()?, Device::cpu()?.stream()?);
    let (x, mut y, kind) = (cpu.upload(&[1])?, gpu.zeros(1)?, ErrorKind::WrongDevice);
    assert_fails(add(gpu.launch(1, 1), 1, &x, &mut y), kind, "argument `x`: it is on cpu");
    assert_fails(add(cpu.launch(1, 1), 1, &x, &mut y), kind, "argument `y`");
    assert_fails(y.copy_from(&x), kind, "the source of a copy");
    assert_fails(gpu.record()?.elapsed_since(&cpu.record()?), kind, "an event on cpu");
    Ok(())
}
