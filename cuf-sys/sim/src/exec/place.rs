//! Reads and writes the bytes of one access, and their states, once `locate` has found them.

use std::ops::Range;
use std::ptr::NonNull;

use super::frame::Taint;
use super::race::Word;
use crate::memory::{COMPUTED, POISON, SET, Span, UNSET};
use crate::program::SiteId;
use crate::ptx::Space;

const ALL_SET: u64 = u64::from_le_bytes([SET; 8]);

/// The bytes of one lane's access.
///
/// Invariant: `span` and `words` cover `bytes`, until the next `locate`, call or `free`.
pub struct Place {
    pub space: Space,
    pub address: u64,
    /// For shared memory, the first thread of the block that has it.
    pub owner: u32,
    pub bytes: usize,
    pub(super) span: Span,
    pub(super) words: Option<NonNull<Word>>,
}

impl Place {
    /// Whether the host sees a write to it, and so its state is not tracked.
    pub fn is_host_memory(&self) -> bool {
        self.span.states.is_none()
    }

    /// The history of each 4-byte word, if races are looked for here.
    #[inline]
    pub fn words(&mut self) -> &mut [Word] {
        match self.words {
            // SAFETY: by the invariant, and nothing else refers to the words while a place lives.
            Some(first) => unsafe {
                std::slice::from_raw_parts_mut(first.as_ptr(), self.bytes.div_ceil(4))
            },
            None => &mut [],
        }
    }

    /// The element of `bytes` bytes with this index: its bits, and the states of its bytes.
    #[inline(always)]
    fn element(&self, index: usize, bytes: usize) -> (Span, u64, u64) {
        assert!((index + 1) * bytes <= self.bytes);
        // SAFETY: the element lies within the span, as just asserted.
        unsafe {
            let span = self.span.at(index * bytes);
            let all_set = ALL_SET >> (64 - 8 * bytes);
            (span, peek(span.data, bytes), span.states.map_or(all_set, |s| peek(s.as_ptr(), bytes)))
        }
    }

    #[inline(always)]
    pub fn read(&self, index: usize, bytes: usize, origin: SiteId) -> (u64, Taint) {
        let (_, value, states) = self.element(index, bytes);
        if states == ALL_SET >> (64 - 8 * bytes) {
            return (value, Taint::default());
        }
        let states = &states.to_le_bytes()[..bytes];
        let unset = states.iter().rfold(0, |unset, &state| unset << 1 | u8::from(state != SET));
        (value, Taint { bytes: unset, computed: states.contains(&COMPUTED), origin })
    }

    /// Writes an element, and says whether that changed it.
    #[inline(always)]
    pub fn write(&self, index: usize, bytes: usize, value: u64, taint: Taint) -> bool {
        let (span, old_value, old_states) = self.element(index, bytes);
        let mut states = ALL_SET;
        if taint.is_unset() && span.states.is_some() {
            let unset = if taint.computed { COMPUTED } else { UNSET };
            let state = |byte| if taint.bytes >> byte & 1 == 1 { unset } else { SET };
            states = u64::from_le_bytes(std::array::from_fn(state));
        }
        // SAFETY: `element` has checked that these bytes lie within the span.
        unsafe {
            poke(span.data, bytes, value);
            if let Some(to) = span.states {
                poke(to.as_ptr(), bytes, states);
            }
        }
        ((value ^ old_value) | (states ^ old_states)) << (64 - 8 * bytes) != 0
    }
}

/// # Safety
/// `bytes` bytes at `from` must be readable, and `bytes` must be 1, 2, 4 or 8.
#[inline(always)]
unsafe fn peek(from: *const u8, bytes: usize) -> u64 {
    // SAFETY: each arm reads exactly `bytes` bytes.
    unsafe {
        match bytes {
            4 => from.cast::<u32>().read_unaligned().into(),
            8 => from.cast::<u64>().read_unaligned(),
            2 => from.cast::<u16>().read_unaligned().into(),
            _ => from.read().into(),
        }
    }
}

/// # Safety
/// `bytes` bytes at `to` must be writable, and `bytes` must be 1, 2, 4 or 8.
#[inline(always)]
unsafe fn poke(to: *mut u8, bytes: usize, value: u64) {
    // SAFETY: each arm writes exactly `bytes` bytes.
    unsafe {
        match bytes {
            4 => to.cast::<u32>().write_unaligned(value as u32),
            8 => to.cast::<u64>().write_unaligned(value),
            2 => to.cast::<u16>().write_unaligned(value as u16),
            _ => to.write(value as u8),
        }
    }
}

/// Bytes and their states, which grow on demand: one thread's local memory.
#[derive(Default)]
pub struct Stack {
    data: Vec<u8>,
    states: Vec<u8>,
}

impl Stack {
    #[inline]
    pub(super) fn span(&mut self, start: usize, bytes: usize) -> Span {
        if self.data.len() < start + bytes {
            self.data.resize((start + bytes).next_multiple_of(128), POISON);
            self.states.resize(self.data.len(), UNSET);
        }
        Span {
            data: self.data[start..].as_mut_ptr(),
            states: NonNull::new(self.states[start..].as_mut_ptr()),
        }
    }

    pub fn copy(&mut self, from: usize, to: usize, bytes: usize) {
        self.span(from.max(to), bytes);
        self.data.copy_within(from..from + bytes, to);
        self.states.copy_within(from..from + bytes, to);
    }

    /// Marks a new frame as unset.
    pub fn forget(&mut self, range: Range<usize>) {
        let known = self.states.len();
        self.states[range.start.min(known)..range.end.min(known)].fill(UNSET);
    }
}
