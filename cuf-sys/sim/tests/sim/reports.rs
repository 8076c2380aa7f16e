//! Each kind of report, with a planted fault and with a twin that must stay silent.

use cuf_sim::api::*;

use crate::support::*;

fn check(ptx: &str, name: &str, error: i32, words: &str) {
    let launch = load(ptx).kernel(name, 2, 64);
    launch.run(&[0, upload(&[0; 128]), allocate(512)]);
    assert_eq!(launch.outcome(&[1, upload(&[0; 128]), allocate(512)]), error, "{}", last_report());
    let report = last_report();
    assert!(
        report.contains(words) && report.contains(&format!("kernel `{name}`, thread (")),
        "{report}"
    );
    let lines = [
        Some(marked_line("faults.cu", name).unwrap()),
        marked_line("faults.cu", &format!("{name}_too")),
    ];
    for line in lines.into_iter().flatten() {
        assert!(report.contains(&format!("faults.cu:{line}")), "line {line} is not in {report}");
    }
    assert_eq!(status!(cuMemAlloc_v2(Some(&mut 0), 4)), error, "the error is sticky");
}

macro_rules! planted {
    ($($name:ident: $error:literal, $words:literal;)*) => {$(
        #[test]
        fn $name() {
            let Some(ptx) = compiled("faults") else { return };
            check(&ptx, stringify!($name), $error, $words);
        }
    )*};
}

planted! {
    overrun: 700, "out-of-bounds write of 4 bytes at offset 512 of a device allocation of 512 bytes
  in kernel `overrun`, thread (63,0,0) of block (1,0,0)";
    shared_overrun: 700, "out-of-bounds write of 4 bytes at offset 256 of shared variable";
    local_overrun: 700, "of the thread's stack";
    misaligned: 716, "misaligned read of 4 bytes at offset 2";
    after_free: 700, "use after free: write of 4 bytes";
    stack_overflow: 700, "stack overflow";
    in_callee: 700, "called from";
    assertion: 710, "assertion `!planted` failed";
    unset_branch: 719, "uninitialized data decides a branch";
    unset_address: 719, "uninitialized data decides an address";
    unset_result: 719, "uninitialized data goes into a result";
    unset_product: 719, "uninitialized data goes into a result";
    unset_sum: 719, "uninitialized data goes into a result";
    unset_padding: 719, "uninitialized data goes into a result";
    shuffle_from_nobody: 719, "uninitialized data goes into a result";
    read_after_write: 719, "race on shared memory: read";
    write_after_read: 719, "race on shared memory: write";
    within_warp: 719, "by thread (16,0,0) of block (0,0,0)";
    different_values: 719, "race on global memory: write";
    same_byte: 719, "race on global memory: write";
    lost_update: 719, "race on global memory: write";
    early_tally: 719, "with the atomic sum";
    weak_fence: 719, "race on global memory: read";
    wrong_lock: 719, "race on global memory: read";
    partial_barrier: 719, "only part of the block reaches it";
    deadlock: 719, "this barrier cannot complete";
    outside_mask: 715, "lane 0 is not in its own member mask";
}

#[test]
fn endless_spin() {
    let Some(ptx) = compiled("faults") else { return };
    let body = || check(&ptx, "endless_spin", 702, "no thread can make");
    let [_, stderr] = isolated(&[("CUF_SIM_HANG_MS", "50")], body);
    assert!(stderr.starts_with("cuf-sim: error: ") && stderr.contains("faults.cu:"), "{stderr}");
}

#[test]
fn checks_can_be_turned_off() {
    let Some(ptx) = compiled("faults") else { return };
    isolated(&[("CUF_SIM_RACES", "0"), ("CUF_SIM_UNINITIALIZED", "0")], || {
        for name in ["lost_update", "read_after_write", "unset_result", "unset_sum"] {
            load(&ptx).kernel(name, 2, 64).run(&[1, upload(&[0; 128]), allocate(512)]);
        }
    });
}

#[test]
fn kernel_cannot_reach_the_hosts_stack() {
    let (launch, on_stack) = (increment(), 0i32);
    launch.run(&[get!(cuMemHostAlloc(4, 2))]);
    launch.run(&[get!(cuMemAllocManaged(4, 1))]);
    ok!(cuMemHostRegister_v2(&raw const on_stack as u64, 4, 2));
    ok!(cuMemHostUnregister(&raw const on_stack as u64));
    assert_eq!(launch.outcome(&[&raw const on_stack as u64]), 700);
    assert!(last_report().starts_with("<ptx>:7: illegal read"), "{}", last_report());
}

#[test]
fn unset_data_may_reach_the_host_only_as_padding() {
    context();
    let (records, copy) = (allocate(64), allocate(64));
    ok!(cuMemsetD2D32_v2(records, 16, 7, 3, 4));
    ok!(cuMemcpyDtoD_v2(copy, records, 64));
    assert_eq!(download::<u32>(copy, 16)[12..15], [7; 3]);

    let half_set = allocate(64);
    ok!(cuMemsetD8_v2(half_set, 0, 32));
    ok!(cuMemcpyDtoD_v2(copy, half_set, 64));
    assert_eq!(status!(cuMemcpyDtoH_v2([0u8; 64].as_mut_ptr() as u64, copy, 64)), 719);
    assert!(
        last_report().contains("reaches the host: a copy reads offset 32"),
        "{}",
        last_report()
    );
}

#[test]
fn leak_is_a_warning_at_exit() {
    let [_, stderr] = isolated(&[], || {
        context();
        allocate(123);
        ok!(cuMemFree_v2(allocate(456)));
        assert_eq!(cufSimLiveAllocations(0), 1);
    });
    assert_eq!(
        stderr,
        "cuf-sim: warning: leaked allocations at exit: 1\n  1 x a device allocation of 123 bytes\n"
    );
}

#[test]
fn no_leak_no_warning() {
    let [_, stderr] = isolated(&[], || {
        context();
        let (pooled, pinned) = (get!(cuMemAllocAsync(8, 0)), get!(cuMemAllocHost_v2(8)));
        ok!(cuMemFreeAsync(pooled, 0));
        ok!(cuMemFreeHost(pinned));
    });
    assert_eq!(stderr, "");
}
