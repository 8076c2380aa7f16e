//! Finds races: two accesses to the same bytes, one of which changes them, that nothing orders.
//!
//! Each word remembers its last write and two reads, so a race is found whichever access ran first.

use super::place::Place;
use super::warp::Step;
use super::{Fault, Result};
use crate::program::{SiteId, WARP};
use crate::ptx::Space;
use crate::status::Status;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// A volatile or atomic write, which races with nothing.
    #[default]
    Flag,
    Read,
    Write,
    /// A write that left the bytes as they were, which only a different write can tell from none.
    SameValue,
    /// An atomic sum in shared memory, which a barrier must part from its zeroing and its reading.
    Tally,
}

/// One access. Thread 0 is nobody.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub thread: u32,
    pub time: u32,
    /// The site, and in the low four bits the bytes of the word that it touched.
    site_and_bytes: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Word {
    write: Mark,
    role: Role,
    /// The latest read, and an earlier one by another thread.
    reads: [Mark; 2],
    /// A time at which a further read can neither race nor add to what `reads` would catch.
    settled: u32,
}

impl Word {
    pub fn is_flag(&self) -> bool {
        self.role == Role::Flag && self.write.thread != 0
    }
}

impl Mark {
    #[inline]
    fn overlaps(self, other: Mark) -> bool {
        self.site_and_bytes & other.site_and_bytes & 0xf != 0
    }

    fn site(self) -> SiteId {
        self.site_and_bytes >> 4
    }
}

impl Step<'_, '_> {
    #[inline(always)]
    pub fn check_race(&mut self, lane: usize, place: &mut Place, role: Role) -> Result<()> {
        let bytes = ((1 << place.bytes.min(4)) - 1) << (place.address % 4);
        let mark = Mark {
            thread: self.block.order.first_thread + self.warp.first + lane as u32,
            time: self.machine.order.now,
            site_and_bytes: self.site << 4 | bytes,
        };
        let (space, address) = (place.space, place.address);
        for word in place.words() {
            if role == Role::Read && word.settled == self.machine.order.now {
                continue;
            }
            if let Some((other, other_role)) = self.record(word, mark, role, space)
                && !self.machine.has_given_up()
            {
                return Err(self.race_fault(lane, space, address, role, other, other_role));
            }
        }
        Ok(())
    }

    /// Adds an access to a word's history, or returns the one with which it races.
    #[inline(always)]
    fn record(
        &mut self,
        word: &mut Word,
        mark: Mark,
        role: Role,
        space: Space,
    ) -> Option<(Mark, Role)> {
        let conflicts = matches!(
            (role, word.role),
            (Role::Read, Role::Write | Role::Tally)
                | (Role::Write, Role::Write | Role::SameValue | Role::Tally)
                | (Role::Tally, Role::Write | Role::SameValue)
        );
        if conflicts && self.races(word.write, mark) {
            return Some((word.write, word.role));
        }
        if role == Role::Read {
            self.record_read(word, mark, space);
            return None;
        }
        word.settled = 0;
        if matches!(role, Role::Write | Role::Tally)
            && let Some(read) = word.reads.into_iter().find(|&read| self.races(read, mark))
        {
            return Some((read, Role::Read));
        }
        if role != Role::SameValue || word.role != Role::Write || word.write.thread != mark.thread {
            (word.write, word.role) = (mark, role);
        }
        None
    }

    #[inline(always)]
    fn record_read(&self, word: &mut Word, mark: Mark, space: Space) {
        let (block, [latest, earlier]) = (&self.block.order, word.reads);
        // Of the two older reads, keep the one that the fewest later writes would be ordered after.
        let distance = |read: Mark| match self.warp.order.plainly_follows(block, read, mark) {
            true => 0,
            false if (read.thread ^ mark.thread) < WARP as u32 => 1,
            false if block.holds(read.thread) => 2,
            false => 3,
        };
        let kept = if distance(latest) > distance(earlier) { latest } else { earlier };
        word.reads = [mark, kept];
        let is_whole = kept.site_and_bytes & mark.site_and_bytes & 0xf == 0xf;
        let write_is_past =
            word.write.thread == 0 || (space == Space::Shared && word.write.time < block.barrier);
        if is_whole
            && write_is_past
            && kept.time == mark.time
            && (kept.thread ^ mark.thread) >= WARP as u32
        {
            word.settled = mark.time;
        }
    }

    #[inline(always)]
    fn races(&mut self, earlier: Mark, mark: Mark) -> bool {
        earlier.overlaps(mark)
            && !self.warp.order.plainly_follows(&self.block.order, earlier, mark)
            && !self.machine.order.was_handed_over(&mut self.warp.order, earlier, mark)
    }

    #[cold]
    fn race_fault(
        &self,
        lane: usize,
        space: Space,
        address: u64,
        role: Role,
        other: Mark,
        other_role: Role,
    ) -> Box<Fault> {
        let noun = |role| match role {
            Role::Read => "read",
            Role::Tally => "atomic sum",
            Role::Write | Role::SameValue | Role::Flag => "write",
        };
        let memory = if space == Space::Shared { "shared" } else { "global" };
        let what =
            format!("race on {memory} memory: {} at {}", noun(role), self.describe(space, address));
        let (block, thread) = self.machine.order.identify(other.thread);
        self.fault(lane, Status::LAUNCH_FAILED, what).note(format!(
            "nothing orders it with the {} at {} by {}",
            noun(other_role),
            self.machine.launch.program.describe(other.site()),
            self.machine.name_thread(block, thread),
        ))
    }
}
