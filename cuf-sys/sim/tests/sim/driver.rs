//! The driver's rules for contexts, memory, modules and launches.

use std::ffi::{CStr, CString};

use cuf_sim::api::*;

use crate::support::*;

#[test]
fn context_belongs_to_a_thread() {
    let context = context();
    let other = std::thread::spawn(move || {
        assert_eq!(status!(cuMemAlloc_v2(Some(&mut 0), 4)), 201);
        ok!(cuCtxSetCurrent(context));
        ok!(cuMemFree_v2(allocate(4)));
    });
    other.join().unwrap();
}

#[test]
fn primary_context_is_counted_and_reset() {
    isolated(&[], || {
        assert_eq!(status!(cuDeviceGetCount(Some(&mut 0))), 3);
        ok!(cuInit(0));
        let primary = get!(cuDevicePrimaryCtxRetain(0));
        assert_eq!(status!(cuCtxSynchronize()), 201, "retaining does not bind");
        ok!(cuCtxSetCurrent(primary));
        let (plain, pooled, stream) =
            (allocate(4), get!(cuMemAllocAsync(4, 0)), get!(cuStreamCreate(0)));
        assert_eq!(try_load(&kernel_text("trap;")).unwrap().kernel("k", 1, 1).outcome(&[0]), 719);
        ok!(cuDevicePrimaryCtxReset_v2(0));
        assert_eq!(status!(cuCtxSynchronize()), 709);
        assert_eq!(primary, get!(cuDevicePrimaryCtxRetain(0)));
        assert_eq!((status!(cuMemFree_v2(plain)), status!(cuStreamSynchronize(stream))), (1, 400));
        ok!(cuMemFree_v2(pooled));
        ok!(cuDevicePrimaryCtxRelease_v2(0));
        ok!(cuCtxSynchronize());
        ok!(cuDevicePrimaryCtxRelease_v2(0));
        assert_eq!(status!(cuCtxSynchronize()), 709);
    });
}

#[test]
fn bad_memory_calls_are_refused() {
    context();
    let buffer = allocate(16);
    assert_eq!(status!(cuMemAlloc_v2(Some(&mut 0), 0)), 1);
    assert_eq!(status!(cuMemAlloc_v2(Some(&mut 0), usize::MAX)), 2);
    assert_eq!(status!(cuMemcpyHtoD_v2(buffer + 8, [0u8; 16].as_ptr() as u64, 16)), 1);
    assert_eq!(status!(cuMemsetD32_v2(buffer + 2, 0, 1)), 1);
    assert_eq!(status!(cuMemFree_v2(buffer + 4)), 1);
    assert_eq!(status!(cuMemFreeHost(buffer)), 1);
    ok!(cuMemFree_v2(buffer));
    assert_eq!(status!(cuMemFree_v2(buffer)), 1);
}

#[test]
fn shaped_copies_follow_pitches() {
    assert_eq!((size_of::<Transfer<End2D, 2>>(), size_of::<Transfer<End3D, 3>>()), (128, 200));
    context();
    let (cube, packed, mut corner) = (Vec::from_iter(0..64u8), allocate(8), [0u8; 2]);
    let host = cube.as_ptr() as u64;
    let from = End3D {
        origin: [1, 2, 1, 0],
        memory_type: 1,
        host,
        pitch: 4,
        height: 4,
        ..End3D::default()
    };
    let to = End3D { memory_type: 2, device: packed, pitch: 2, height: 2, ..End3D::default() };
    ok!(cuMemcpy3D_v2(Some(&Transfer { from, to, extent: [2, 2, 2] })));
    assert_eq!(download::<u8>(packed, 8), [25, 26, 29, 30, 41, 42, 45, 46]);
    let from =
        End2D { origin: [3, 0], memory_type: 2, device: packed, pitch: 4, ..End2D::default() };
    let to =
        End2D { memory_type: 1, host: corner.as_mut_ptr() as u64, pitch: 1, ..End2D::default() };
    ok!(cuMemcpy2D_v2(Some(&Transfer { from, to, extent: [1, 2] })));
    assert_eq!(corner, [30, 46]);
    assert_eq!(status!(cuMemcpy2D_v2(Some(&Transfer { from, to, extent: [1, 3] }))), 1);
}

#[test]
fn launch_limits_hold() {
    let launch =
        load(&kernel_text(".shared .b8 s[1024]; st.volatile.shared.u8 [s], 0;")).kernel("k", 1, 1);
    for block in [[0, 1, 1], [1025, 1, 1], [32, 33, 1], [1, 1, 65]] {
        assert_eq!(Launch { block, ..launch }.queue(&[0]), 1, "{block:?}");
    }
    assert_eq!(Launch { grid: [1, 65536, 1], ..launch }.queue(&[0]), 1);
    assert_eq!(Launch { grid: [129, 1, 1], cooperative: true, ..launch }.queue(&[0]), 720);
    let large = Launch { shared: 48 * 1024, ..launch };
    assert_eq!(large.queue(&[0]), 1);
    assert_eq!(status!(cuFuncSetAttribute(launch.function, 8, 163 * 1024)), 1);
    ok!(cuFuncSetAttribute(launch.function, 8, 48 * 1024));
    large.run(&[0]);
    let blocks = |threads, bytes| {
        get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(launch.function, threads, bytes))
    };
    assert_eq!([blocks(32, 0), blocks(256, 0), blocks(32, 48 * 1024)], [32, 8, 3]);
}

#[test]
fn stack_limit_can_be_raised() {
    let ptx = kernel_text("alloca.u64 %d0, %a; st.local.u8 [%d0], 0;");
    assert_eq!(load(&ptx).kernel("k", 1, 1).outcome(&[4096]), 700);
    let launch = load(&ptx).kernel("k", 1, 1);
    ok!(cuCtxSetLimit(0, 4096));
    launch.run(&[4096]);
}

#[test]
fn bad_modules_are_refused_by_name_and_line() {
    context();
    let good = kernel_text("");
    let cases = [
        (kernel_text("frob.u32 %r0, %r1;"), 218, "line 7 of the PTX: `frob.u32`"),
        (kernel_text("add.oddly.u32 %r0, %r1, 1;"), 218, "`.oddly`"),
        (kernel_text("mov.u32 %r4, 0;"), 218, "`%r4` is not a register"),
        (kernel_text("call missing;"), 218, "function `missing` is not defined"),
        (kernel_text(".shared .b8 s[49153]; mov.u32 %r0, s;"), 218, "49153 bytes of static shared"),
        (good.replace(".u64 a", ".b8 a[4353]"), 218, "4353 bytes of parameters"),
        (good.replace("sm_80", "sm_90"), 218, "for sm_90"),
        (good.replace("8.0", "9.1"), 222, "PTX 9.1"),
        ("\x7fELF".into(), 209, "cubin"),
    ];
    for (ptx, error, words) in cases {
        let (text, mut log) = (CString::new(ptx).unwrap(), [0u8; 200]);
        let (options, mut values) = ([5, 6], [log.as_mut_ptr() as usize, log.len()]);
        let found = status!(cuModuleLoadDataEx(
            Some(&mut 0),
            text.as_ptr(),
            2,
            options.as_ptr(),
            values.as_mut_ptr()
        ));
        let log = String::from_utf8_lossy(&log[..values[1]]);
        assert!(found == error && log.contains(words), "{found}: {log}");
    }
}

#[test]
fn a_large_variable_costs_no_memory_until_it_is_used() {
    isolated(&[], || {
        context();
        let body = ".global .u32 large[268435456] = {2, 3};
            ld.global.v2.u32 {%r0, %r1}, [large]; st.global.v2.u32 [%a], {%r0, %r1};
            ld.global.u32 %r0, [large+1073741820]; st.global.u32 [%a+8], %r0;";
        assert_eq!(load(&kernel_text(body)).kernel("k", 1, 1).results::<u32>(&[], 3), [2, 3, 0]);
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let peak = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
        assert!(peak.parse::<usize>().unwrap() < 200_000, "{peak} kB");
    });
}

#[test]
fn truncated_module_is_an_error() {
    let ptx = include_str!("../kernels/forms.ptx").replace("sm_90", "sm_80");
    context();
    for end in (0..ptx.len()).step_by(37) {
        assert!(matches!(try_load(&ptx[..end]), Ok(_) | Err(218)), "{}", &ptx[..end]);
    }
}

#[test]
fn missing_call_says_its_name() {
    context();
    assert_eq!(status!(cuGraphLaunch()), 801);
    assert_eq!(last_report(), "the simulator does not have `cuGraphLaunch`");
    let mut name = std::ptr::null();
    assert_eq!(cuGetErrorName(801, Some(&mut name)), 0);
    assert_eq!(status!(CStr::from_ptr(name)), c"CUDA_ERROR_NOT_SUPPORTED");
}

#[test]
fn thread_can_count_and_fail_its_own_calls() {
    context();
    ok!(cufSimFail(c"alloc".as_ptr(), 2, 2));
    let outcomes = [0; 3].map(|_| status!(cuMemAlloc_v2(Some(&mut 0), 4)));
    assert_eq!((outcomes, cufSimLiveAllocations(1)), ([0, 2, 0], 2));
    assert_eq!(status!(cufSimCallCount(c"cuMemAlloc_v2".as_ptr(), 1)), 3);
    assert_eq!(status!(cufSimCallCount(std::ptr::null(), 1)), 5);
}
