//! Counts what each thread asks of the runtime.

use std::cell::Cell;

use cuf_abi::{CUF_COUNT_COPIES, CufCounter};

const COUNTERS: usize = CUF_COUNT_COPIES as usize + 1;

thread_local! {
    static COUNTS: [Cell<i64>; COUNTERS] = const { [const { Cell::new(0) }; COUNTERS] };
}

pub(super) fn count(counter: CufCounter) {
    COUNTS.with(|counts| counts[counter as usize].update(|count| count + 1));
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cuda_count(counter: u32) -> i64 {
    COUNTS.with(|counts| counts.get(counter as usize).map_or(-1, Cell::get))
}
