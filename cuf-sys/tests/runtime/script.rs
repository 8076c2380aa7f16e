//! A CPU kernel that runs a Rust closure for each step of each thread, to drive the scheduler.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{ptr, slice};

use cuf_abi::{CUF_WAIT_BITS, CufHeader};
use cuf_sys::__private::{Call, CpuEntry, CufBlock, CufCohort, Kernel, List, Text};
use cuf_sys::{Launch, Result};

use crate::kernels::{BASE, Params};

/// Takes a thread on from where it stopped. It returns `None` when the thread does.
pub type Script<'a> = dyn Fn(&Thread<'_>) -> Option<Stop> + Sync + 'a;

/// A `CufCohort::point`.
pub struct Stop(u32);

pub struct Thread<'a> {
    pub header: CufHeader,
    pub block: &'a CufBlock,
    pub cohort: CufCohort,
    /// Its number in the block.
    pub number: u32,
    /// The step that it stopped at, or 0 at the start.
    pub step: u32,
}

pub static NARROW: Kernel = scripted::<1>();
pub static EIGHT_LANES: Kernel = scripted::<8>();
pub static WARP_LANES: Kernel = scripted::<32>();

pub const fn scripted<const LANES: u32>() -> Kernel {
    let narrow = CpuEntry { run, lanes: LANES, frame_bytes: 64 };
    Kernel {
        name: Text::new("script"),
        offsets: List::new(&[0, 40]),
        param_bytes: 48,
        narrow,
        ..BASE
    }
}

/// Starts a call whose first argument is the script.
pub fn call<'a>(launch: Launch<'a>, kernel: &'static Kernel, script: &'a &Script<'_>) -> Call<'a> {
    let mut call = Call::new(launch, kernel);
    call.value(ptr::from_ref(script).expose_provenance() as i64);
    call
}

pub fn launch(launch: Launch<'_>, kernel: &'static Kernel, script: &Script<'_>) -> Result<()> {
    // SAFETY: the script is the only argument, and a CPU launch is over when it returns.
    unsafe { call(launch, kernel, &script).launch() }
}

impl Thread<'_> {
    pub fn lane(&self) -> u32 {
        self.number % 32
    }

    pub fn wait(&self, step: u32, wait: u32, mask: u32, value: u64) -> Option<Stop> {
        // SAFETY: the entry has the exchange to itself.
        let (exchange, at) = (unsafe { &mut *self.block.exchange }, self.number as usize);
        (exchange.mask[at], exchange.value[at]) = (mask, value);
        Some(Stop(step << CUF_WAIT_BITS | wait))
    }

    /// Sets the other two operands of a shuffle.
    pub fn shuffling(&self, lane: u32, clamp: u32) -> &Self {
        // SAFETY: the entry has the exchange to itself.
        let (exchange, at) = (unsafe { &mut *self.block.exchange }, self.number as usize);
        (exchange.lane[at], exchange.clamp[at]) = (lane, clamp);
        self
    }

    pub fn result(&self) -> u64 {
        // SAFETY: the entry has the exchange to itself.
        unsafe { (*self.block.exchange).value[self.number as usize] }
    }

    /// The state of the fault record.
    pub fn record(&self) -> &AtomicU32 {
        // SAFETY: the record starts with its state, and outlasts the launch.
        unsafe { AtomicU32::from_ptr(self.header.record.cast()) }
    }
}

unsafe extern "C" fn run(
    params: *const u8,
    block: *const CufBlock,
    ready: *const CufCohort,
    count: u32,
    waiting: *mut CufCohort,
) -> i32 {
    // SAFETY: the runtime keeps to `CufCpuEntry`, and `call` gave the script's address.
    let (header, script, block, ready) = unsafe {
        let Params(header, [script]) = params.cast::<Params<1>>().read();
        let script = *ptr::with_exposed_provenance::<&Script<'_>>(script as usize);
        (header, script, &*block, slice::from_raw_parts(ready, count as usize))
    };
    assert!(count > 0);
    let mut stopped = Vec::new();
    for &cohort in ready {
        let mut splits = BTreeMap::<u32, u32>::new();
        for lane in (0..32).filter(|lane| cohort.lanes >> lane & 1 != 0) {
            let (number, step) = (cohort.first + lane, cohort.point >> CUF_WAIT_BITS);
            let thread = Thread { header, block, cohort, number, step };
            if let Some(Stop(point)) = script(&thread) {
                *splits.entry(point).or_default() |= 1 << lane;
            }
            if thread.record().load(Ordering::Relaxed) != 0 {
                return -1;
            }
        }
        stopped.extend(splits.into_iter().map(|(point, lanes)| CufCohort {
            point,
            lanes,
            ..cohort
        }));
    }
    // SAFETY: there is room for a cohort for each thread that ran.
    unsafe { waiting.copy_from(stopped.as_ptr(), stopped.len()) };
    stopped.len() as i32
}
