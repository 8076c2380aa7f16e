//! What a launch through a binding asks of the driver and of the heap, counted on the simulator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::c_char;
use std::process::Command;
use std::{env, ptr};

use cuf_sys::Device;
use libloading::Library;

use crate::Result;
use crate::suite::checked;
use crate::table::{Limit, Row, Table};
use crate::tool::{Tool, simulator, stdout_of};

const LAUNCHES: u32 = 100;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes every request to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The driver belongs to a process, so the counting has one of its own.
pub fn tables(_: &Tool) -> Result<Vec<Table>> {
    let mut process = Command::new(env::current_exe()?);
    process.arg("--count-launch").env("CUF_DEVICE", "sim").env("CUF_SIM_LIBRARY", simulator()?);
    let counts = stdout_of(&mut process)?;
    let (calls, allocations) = counts.trim().split_once(' ').ok_or("no counts")?;
    let rows = vec![
        Row::new("driver calls", calls.parse()?, 1.0),
        Row::new("allocations on the heap", allocations.parse()?, 0.0),
    ];
    Ok(vec![Table::new(
        "A launch through a binding",
        "counts",
        "least",
        &[Limit::Excess(0.0)],
        rows,
    )])
}

/// What that process does: prints the calls and the allocations for each launch after the first.
pub fn count() -> Result<()> {
    let stream = Device::best()?.stream()?;
    // SAFETY: the runtime has loaded this library, and that is the type of its function.
    let count = unsafe {
        let library = Library::new(simulator()?)?;
        *library.get::<unsafe extern "C" fn(*const c_char, i32) -> u64>("cufSimCallCount")?
    };
    // SAFETY: it takes a null name.
    let counts = || [unsafe { count(ptr::null(), 0) }, ALLOCATIONS.get()];
    let (b, mut a) = (stream.upload(&[2.0])?, stream.zeros::<f64>(1)?);
    let mut launch = || checked::triad_m::triad(stream.launch(1, 32), 1, 0.5, &b, &b, &mut a);
    launch()?;
    let before = counts();
    (0..LAUNCHES).try_for_each(|_| launch())?;
    let after = counts();
    if a.to_vec()? != [3.0] {
        return Err("a triad of one element is wrong".into());
    }
    let each = |which: usize| (after[which] - before[which]) as f64 / f64::from(LAUNCHES);
    println!("{} {}", each(0), each(1));
    Ok(())
}
