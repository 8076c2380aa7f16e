//! Gives a kernel descriptors that it can read, and keeps them until it has run.
//!
//! A descriptor on the host's stack is out of a GPU's reach, and gone by the time the kernel starts. So a
//! launch *lends* the kernel a copy, from the descriptor allocator, and the stream returns that to the
//! allocator once it has passed the launch. The default allocator is a pool of managed memory.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Mutex;

use cuf_abi::{
    CUF_COUNT_DESCRIPTOR_ALLOCATIONS, CUF_COUNT_DESCRIPTOR_FREES, CUF_COUNT_POOL_BLOCKS,
    CUF_LOAN_DESCRIPTOR, CUF_LOAN_WRITTEN, CufLaunch, CufLoan,
};
use smallvec::SmallVec;

use super::card::Card;
use super::counters::count;
use super::memory;
use super::status::{self, File};
use crate::error::bail;
use crate::memory::{Memory, Purpose, Space, address_of, pointer_to};
use crate::queue::Queue;
use crate::{Result, lock};

/// How many loans a stream may have before a launch waits for it, so that they cannot pile up.
const MOST_LOANS: usize = 1024;
const BLOCK_BYTES: usize = 64 << 10;
const SMALLEST_SLOT: usize = 128;

/// A copy of host memory that a kernel is to read. Dropping it frees the copy.
pub(super) struct Loan {
    original: u64,
    copy: u64,
    terms: CufLoan,
    free: unsafe extern "C" fn(*mut c_void, *const std::ffi::c_char, u32),
    file: File,
    line: u32,
}

/// A stream's loans, oldest first, each with the sequence number of its launch.
#[derive(Default)]
pub(crate) struct Loans(Mutex<VecDeque<(u64, Loan)>>);

/// The default allocator's free slots on one device, by the logarithm of their size.
#[derive(Default)]
pub(super) struct Pool(Mutex<Vec<Vec<u64>>>);

/// What precedes the memory that the pool gives out.
#[repr(C, align(16))]
struct Slot {
    pool: &'static Pool,
    class: usize,
}

impl Loan {
    /// Puts the address of a copy in place of a parameter, if one is needed.
    ///
    /// # Safety
    ///
    /// `terms` must be one of the launch's, which must be as `cuf_cuda.h` says.
    pub(super) unsafe fn take(
        launch: &CufLaunch,
        terms: CufLoan,
        file: File,
        line: u32,
    ) -> Result<Option<Loan>> {
        let (parameter, bytes) = (
            launch.params.wrapping_byte_add(terms.offset as usize).cast::<u64>(),
            terms.bytes as usize,
        );
        // SAFETY: the parameter is an address.
        let original = unsafe { parameter.read() };
        // A descriptor is copied wherever it is, since the host may change it before the kernel runs.
        let needed = original != 0
            && (terms.kind == CUF_LOAN_DESCRIPTOR.into() || memory::find(original).is_none());
        let Some((allocate, free)) = launch.allocate.zip(launch.free).filter(|_| needed) else {
            return Ok(None);
        };
        count(CUF_COUNT_DESCRIPTOR_ALLOCATIONS);
        // SAFETY: whoever named the allocator vouches for it.
        let copy = address_of(unsafe { allocate(bytes as u64, file.0, line) });
        if copy == 0 {
            bail!(OutOfMemory, "the descriptor allocator has no memory for {bytes} bytes");
        }
        // SAFETY: both have that many bytes, and the copy is new.
        unsafe {
            pointer_to::<u8>(copy).copy_from_nonoverlapping(pointer_to(original), bytes);
            parameter.write(copy);
        }
        Ok(Some(Loan { original, copy, terms, free, file, line }))
    }

    pub(super) fn is_written(&self) -> bool {
        self.terms.kind == CUF_LOAN_WRITTEN.into()
    }

    /// # Safety
    ///
    /// The kernel must have finished, and the launching statement not.
    pub(super) unsafe fn copy_back(&self) {
        // SAFETY: the original lasts as long as the statement, and nothing else is using either.
        unsafe {
            pointer_to::<u8>(self.original)
                .copy_from(pointer_to(self.copy), self.terms.bytes as usize)
        };
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        count(CUF_COUNT_DESCRIPTOR_FREES);
        // SAFETY: this is the free that goes with the allocator, and a loan is dropped only when no kernel
        // can use it.
        unsafe { (self.free)(pointer_to(self.copy), self.file.0, self.line) };
    }
}

impl Loans {
    /// Keeps loans until the queue has passed all that is in it now.
    pub(super) fn keep(queue: &Queue, loans: impl IntoIterator<Item = Loan>) {
        let sequence = queue.submitted();
        let mut kept = lock(&queue.loans.0);
        kept.extend(loans.into_iter().map(|loan| (sequence, loan)));
        let over = kept.len() >= MOST_LOANS;
        drop(kept);
        if over || queue.gpu.is_none() {
            queue.wait_quietly(sequence);
            queue.loans.reclaim(sequence);
        }
    }

    /// Frees those of the launches up to `finished`.
    pub(crate) fn reclaim(&self, finished: u64) {
        let mut kept = lock(&self.0);
        let count = kept.partition_point(|(sequence, _)| *sequence <= finished);
        // All are taken first, since an allocator's free may wait for the stream and so come back here.
        let returned: SmallVec<[_; 4]> = kept.drain(..count).collect();
        drop(kept);
        drop(returned);
    }
}

fn take_slot(bytes: usize) -> Result<u64> {
    let card = Card::current()?;
    let Some(size) =
        bytes.saturating_add(size_of::<Slot>()).max(SMALLEST_SLOT).checked_next_power_of_two()
    else {
        bail!(OutOfMemory, "cannot allocate {bytes} bytes on {}", card.device);
    };
    let (pool, class) = (&card.descriptors, size.ilog2() as usize);
    let mut classes = lock(&pool.0);
    if classes.len() <= class {
        classes.resize_with(class + 1, Vec::new);
    }
    let start = match classes[class].pop() {
        Some(start) => start,
        None => {
            let bytes = size.max(BLOCK_BYTES);
            let block = ManuallyDrop::new(Memory::new(card.device, Space::Managed, bytes)?);
            block.declare(Purpose::Fortran);
            count(CUF_COUNT_POOL_BLOCKS);
            let first = address_of(block.host::<u8>());
            classes[class].extend((first..first + bytes as u64).step_by(size).skip(1));
            first
        }
    };
    // SAFETY: the slot is aligned, large enough, and nobody else's.
    unsafe { pointer_to::<Slot>(start).write(Slot { pool, class }) };
    Ok(start + size_of::<Slot>() as u64)
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cuda_descriptor_allocate(bytes: u64, file: File, line: u32) -> *mut c_void {
    pointer_to(status::or_raise(take_slot(bytes as usize), file, line).unwrap_or(0))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_cuda_descriptor_free(address: *mut c_void, _file: File, _line: u32) {
    let start = address.cast::<Slot>().wrapping_sub(1);
    // SAFETY: the address came from `take_slot`, which wrote this just before it.
    let Slot { pool, class } = unsafe { start.read() };
    lock(&pool.0)[class].push(address_of(start));
}
