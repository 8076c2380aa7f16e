//! Three kernels for every device, with bindings as cuf-build writes them. Each is for one thread.

use std::ptr;

use cuf_abi::{CUF_ITEM_INTEGER, CUF_ITEM_LINE, CufDim3, CufHeader, CufItem};
use cuf_sys::__private::*;
use cuf_sys::{FaultKind, Launch, ModuleVariable, Result, Strided, StridedMut};

/// `y(1:n) = y(1:n) + x(1:n)`. It checks `x` before the launch, and `y` as it runs.
pub fn add(
    launch: Launch<'_>,
    n: i64,
    x: &impl Strided<i32, 1>,
    y: &mut impl StridedMut<i32, 1>,
) -> Result<()> {
    let mut call = Call::new(launch, &ADD);
    call.value(n);
    call.strided("x", Some(x))?;
    call.strided_mut("y", Some(y))?;
    // SAFETY: these are its arguments.
    unsafe { call.launch() }
}

/// `total = total + step`.
pub fn tally(launch: Launch<'_>) -> Result<()> {
    // SAFETY: it has no arguments.
    unsafe { Call::new(launch, &TALLY).launch() }
}

/// `do i = 1, n; print *, i; end do`.
pub fn count_to(launch: Launch<'_>, n: i64) -> Result<()> {
    let mut call = Call::new(launch, &COUNT_TO);
    call.value(n);
    // SAFETY: that is its argument.
    unsafe { call.launch() }
}

// SAFETY: it is one `i32`.
pub static STEP: ModuleVariable<i32, 0> = unsafe { module_variable(&STEP_TABLE, []) };
// SAFETY: it is two of them.
pub static TOTAL: ModuleVariable<i32, 1> = unsafe { module_variable(&TOTAL_TABLE, [2]) };

static STEP_TABLE: Variable = Variable {
    name: Text::new("step"),
    symbol: Text::new("step"),
    kind: VariableKind::Constant,
    host: None,
    bytes: 4,
    initial: List::new(&[1]),
};
static TOTAL_TABLE: Variable = Variable {
    name: Text::new("total"),
    symbol: Text::new("total"),
    kind: VariableKind::Device,
    host: None,
    bytes: 8,
    initial: List::new(&[100]),
};

pub static MODULE: Module = Module {
    name: Text::new("test.cuf"),
    ptx: List::new(&[
        Ptx {
            arch: 70,
            driver: 12000,
            text: List::new(concat!(include_str!("kernels.ptx"), "\0").as_bytes()),
        },
        Ptx { arch: 9990, driver: 12000, text: List::new(b"for no card that exists\0") },
    ]),
    sites: List::new(&[
        Site {
            kind: FaultKind::Bounds,
            file: Text::new("test.cuf"),
            line: 12,
            name: Text::new("y"),
            message: Text::new("index {0} of `y` is outside {1}:{2}"),
        },
        Site {
            kind: FaultKind::ArraySize,
            file: Text::new("test.cuf"),
            line: 7,
            name: Text::new("x"),
            message: Text::new("`x` needs {0} elements but has {1} {{0}"),
        },
    ]),
    variables: List::new(&[&STEP_TABLE, &TOTAL_TABLE]),
};

/// What the other tables start from.
pub const BASE: Kernel = Kernel {
    magic: cuf_abi::CUF_KERNEL_MAGIC,
    name: Text::new("tally"),
    module: &MODULE,
    entry: Text::new("tally"),
    proved_entry: Text::new(""),
    proof: None,
    offsets: List::new(&[0]),
    param_bytes: 40,
    check: no_checks,
    narrow: narrow(run_tally),
    wide: None,
    static_shared: 0,
    max_threads: 1024,
    cluster: [1; 3],
    uses_stack: false,
    prints: false,
    cooperative: false,
    reads: List::new(&[]),
    writes: List::new(&[]),
    twin: None,
};

static TALLY: Kernel =
    Kernel { reads: List::new(&[0]), writes: List::new(&[1]), uses_stack: true, ..BASE };
pub static ADD: Kernel = Kernel {
    name: Text::new("add"),
    entry: Text::new("add"),
    offsets: List::new(&[0, 40, 48, 56, 64, 72, 80, 88]),
    param_bytes: 96,
    check: check_add,
    narrow: narrow(run_add),
    ..BASE
};
static COUNT_TO: Kernel = Kernel {
    name: Text::new("count_to"),
    entry: Text::new("count_to"),
    offsets: List::new(&[0, 40]),
    param_bytes: 48,
    narrow: narrow(run_count_to),
    prints: true,
    ..BASE
};

type Run =
    unsafe extern "C" fn(*const u8, *const CufBlock, *const CufCohort, u32, *mut CufCohort) -> i32;

pub const fn narrow(run: Run) -> CpuEntry {
    CpuEntry { run, lanes: 1, frame_bytes: 0 }
}

/// Packed parameters that are all 8 bytes long.
#[repr(C)]
pub struct Params<const N: usize>(pub CufHeader, pub [i64; N]);

extern "C" fn no_checks(_: *const u8, _: *const CufBlock, _: *mut CufRecord) -> i32 {
    0
}

unsafe extern "C" fn check_add(
    params: *const u8,
    _: *const CufBlock,
    record: *mut CufRecord,
) -> i32 {
    // SAFETY: the runtime gives `ADD`'s parameters and a record.
    let (Params(_, [n, _, extent]), record) =
        unsafe { (params.cast::<Params<3>>().read(), &mut *record) };
    (record.site, record.values) = (1, [n, extent, 0]);
    i32::from(n > extent)
}

unsafe extern "C" fn run_add(
    params: *const u8,
    _: *const CufBlock,
    _: *const CufCohort,
    _: u32,
    _: *mut CufCohort,
) -> i32 {
    let at = |address: i64| ptr::with_exposed_provenance_mut::<i32>(address as usize);
    // SAFETY: the runtime gives `ADD`'s parameters. `check_add` covers `x`, and the loop `y`.
    unsafe {
        let Params(header, [n, x, _, dx, y, extent, dy]) = params.cast::<Params<7>>().read();
        for i in 0..n.min(extent) {
            *at(y + i * dy) += *at(x + i * dx);
        }
        if n > extent {
            let (one, values) = (CufDim3 { x: 1, y: 1, z: 1 }, [extent + 1, 1, extent]);
            *header.record = CufRecord {
                state: 1,
                site: 0,
                origin: header.origin,
                values,
                thread: one,
                block: one,
            };
        }
        -i32::from(n > extent)
    }
}

unsafe extern "C" fn run_tally(
    _: *const u8,
    block: *const CufBlock,
    _: *const CufCohort,
    _: u32,
    _: *mut CufCohort,
) -> i32 {
    // SAFETY: the module has two variables, each starting with an `i32`.
    unsafe {
        let [step, total] = (*block).variables.cast::<[*mut i32; 2]>().read();
        *total += *step;
    }
    0
}

unsafe extern "C" fn run_count_to(
    params: *const u8,
    _: *const CufBlock,
    _: *const CufCohort,
    _: u32,
    _: *mut CufCohort,
) -> i32 {
    // SAFETY: the runtime gives `COUNT_TO`'s parameters, and a log with `capacity` items after it.
    unsafe {
        let Params(CufHeader { log, .. }, [n]) = params.cast::<Params<1>>().read();
        for i in 1..=n as u64 {
            let at = (*log).used as usize;
            (*log).used += 2;
            if (*log).used > (*log).capacity {
                (*log).lost += 1;
                continue;
            }
            let items = [(CUF_ITEM_LINE, 2), (CUF_ITEM_INTEGER, i)].map(|(tag, bits)| CufItem {
                tag,
                size: 4,
                bits,
            });
            log.add(1).cast::<CufItem>().add(at).copy_from(items.as_ptr(), 2);
        }
    }
    0
}
