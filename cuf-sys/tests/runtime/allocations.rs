//! A launch in the steady state must not touch the heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use cuf_sys::{Device, Result};

use crate::kernels::add;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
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

#[test]
fn a_repeated_launch_allocates_nothing() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let (x, mut y) = (stream.upload(&[1])?, stream.zeros(1)?);
    add(stream.launch(1, 1), 1, &x, &mut y)?;
    let before = ALLOCATIONS.get();
    for _ in 0..10 {
        add(stream.launch(1, 1), 1, &x, &mut y)?;
        stream.synchronize()?;
    }
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(y.to_vec()?, [11]);
    Ok(())
}
