//! Knows which accesses happen before which: by barriers, by warp operations, and by hand-over
//! through a flag or a lock.
//!
//! One clock ticks at every such event, and each access is stamped with it. Hand-overs are logged by
//! warp and by block rather than by thread. That can miss a race but never invents one, and needs
//! no vector clock as wide as the grid.

use std::collections::{HashMap, HashSet};

use super::place::Place;
use super::race::Mark;
use crate::program::{Mask, Scope, WARP, lanes};
use crate::ptx::Space;

type Time = u32;

/// Accesses before these times are published: to the same block, and to the whole card.
type Reach = [Time; 2];

/// How many locks one warp is taken to hold at once. The oldest is forgotten.
const MAX_LOCKS: usize = 4 * WARP;

/// Something through which threads signal: a word of memory, or a barrier for a cluster or part of a block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Location {
    Global(u64),
    Shared(u32, u64),
    Barrier(u32, usize),
}

/// A warp or a block, by its first thread.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Party {
    Warp(u32),
    Block(u32),
}

#[derive(Default)]
struct Releases {
    /// When the reach grew, and to what.
    steps: Vec<(Time, Reach)>,
    last: Time,
}

pub struct Order {
    pub now: Time,
    /// The thread numbers that each block takes.
    stride: u32,
    released: HashMap<Location, HashMap<Party, Releases>>,
    /// The first and the last time that a party acquired a location.
    acquired: HashMap<Party, HashMap<Location, (Time, Time)>>,
}

pub struct BlockOrder {
    pub first_thread: u32,
    stride: u32,
    pub barrier: Time,
    /// What a fence in any of its warps, followed by a barrier, lets all of them publish.
    fenced: Reach,
}

#[derive(Default)]
pub struct WarpOrder {
    /// When all its lanes last met.
    met: Time,
    /// When each lane last met each other one, once they have met in parts.
    met_in_part: Option<Box<[[Time; WARP]; WARP]>>,
    fenced: Reach,
    block_fenced: Reach,
    locks: Vec<(usize, Location)>,
    /// What it has acquired since the last barrier.
    fresh: Vec<Location>,
    /// For other warps, the latest access that is known to have been handed over.
    proven: HashMap<u32, Time>,
}

impl Place {
    pub fn location(&self) -> Location {
        match self.space {
            Space::Shared => Location::Shared(self.owner, self.address),
            _ => Location::Global(self.address),
        }
    }
}

impl BlockOrder {
    #[inline]
    pub fn holds(&self, thread: u32) -> bool {
        thread.wrapping_sub(self.first_thread) < self.stride
    }
}

impl WarpOrder {
    /// Whether `later`, which is this warp's, follows `earlier` with no need of a hand-over.
    #[inline(always)]
    pub fn plainly_follows(&self, block: &BlockOrder, earlier: Mark, later: Mark) -> bool {
        if !block.holds(earlier.thread) {
            return earlier.thread == 0;
        }
        let lane = |mark: Mark| mark.thread as usize % WARP;
        earlier.time < block.barrier
            || earlier.thread == later.thread
            || (earlier.thread ^ later.thread) < WARP as u32
                && (earlier.time < self.met
                    || self
                        .met_in_part
                        .as_ref()
                        .is_some_and(|met| earlier.time < met[lane(later)][lane(earlier)]))
    }

    #[inline]
    pub fn may_release(&self) -> bool {
        self.fenced[0] != 0 || !self.locks.is_empty()
    }

    pub fn lock(&mut self, lane: usize, location: Location) {
        if self.locks.len() == MAX_LOCKS {
            self.locks.remove(0);
        }
        self.locks.push((lane, location));
    }

    /// Says whether the lane held this lock.
    pub fn unlock(&mut self, lane: usize, location: Location) -> bool {
        let held = self.locks.iter().position(|&lock| lock == (lane, location));
        held.map(|index| self.locks.remove(index)).is_some()
    }
}

impl Order {
    pub fn new(threads: u32) -> Order {
        let stride = threads.next_multiple_of(WARP as u32);
        Order { now: 1, stride, released: HashMap::new(), acquired: HashMap::new() }
    }

    pub fn start_block(&mut self, index: u64) -> BlockOrder {
        // Numbers repeat after 2^32 threads. Then the older block's accesses count as ordered.
        let number = (index % u64::from(u32::MAX / self.stride - 1)) as u32 + 1;
        BlockOrder {
            first_thread: number * self.stride,
            stride: self.stride,
            barrier: self.tick(),
            fenced: [0; 2],
        }
    }

    /// The block and the thread within it that have this number.
    pub fn identify(&self, thread: u32) -> (u64, u32) {
        ((thread / self.stride - 1).into(), thread % self.stride)
    }

    fn tick(&mut self) -> Time {
        self.now = self.now.saturating_add(1);
        self.now
    }

    pub fn meet(&mut self, warp: &mut WarpOrder, members: Mask, live: Mask) {
        let now = self.tick();
        if members == live {
            warp.met = now;
            return;
        }
        let met = warp.met_in_part.get_or_insert_default();
        let known = std::array::from_fn(|other| {
            if members >> other & 1 == 1 {
                now
            } else {
                lanes(members).map(|l| met[l][other]).fold(0, Time::max)
            }
        });
        lanes(members).for_each(|lane| met[lane] = known);
    }

    /// A barrier of the whole block.
    pub fn barrier<'w>(
        &mut self,
        block: &mut BlockOrder,
        warps: impl Iterator<Item = &'w mut WarpOrder>,
    ) {
        let (previous, now) = (block.barrier, self.tick());
        block.barrier = now;
        for warp in warps {
            for (fenced, by_warp) in block.fenced.iter_mut().zip(warp.fenced) {
                *fenced = if by_warp > previous { now } else { *fenced };
            }
            for location in warp.fresh.drain(..) {
                self.note_acquired(Party::Block(block.first_thread), location);
            }
        }
    }

    pub fn fence(&mut self, block: &BlockOrder, warp: &mut WarpOrder, scope: Scope) {
        let scopes = if scope == Scope::Block { 1 } else { 2 };
        warp.fenced[..scopes].fill(self.tick());
        warp.block_fenced[..scopes].fill(block.barrier);
    }

    /// Publishes through `location` what the warp has fenced, or with `everything`, all it has done.
    pub fn release(
        &mut self,
        block: &BlockOrder,
        warp: &WarpOrder,
        first: u32,
        location: Location,
        everything: bool,
    ) {
        if !everything && warp.fenced[0] == 0 && block.fenced[0] == 0 {
            return;
        }
        let now = self.tick();
        let reaches = match everything {
            true => [[now; 2], [block.barrier; 2]],
            false => {
                [warp.fenced, [0, 1].map(|scope| warp.block_fenced[scope].max(block.fenced[scope]))]
            }
        };
        let log = self.released.entry(location).or_default();
        for (party, reach) in
            parties(block.first_thread + first, self.stride).into_iter().zip(reaches)
        {
            let releases = log.entry(party).or_default();
            let before = releases.steps.last().map(|&(_, reach)| reach);
            let reach = [0, 1].map(|scope| reach[scope].max(before.unwrap_or_default()[scope]));
            releases.last = now;
            if before != Some(reach) {
                releases.steps.push((now, reach));
            }
        }
    }

    pub fn acquire(
        &mut self,
        block: &BlockOrder,
        warp: &mut WarpOrder,
        first: u32,
        location: Location,
    ) {
        if self.released.contains_key(&location) {
            self.note_acquired(Party::Warp(block.first_thread + first), location);
            if warp.fresh.last() != Some(&location) {
                warp.fresh.push(location);
            }
        }
    }

    fn note_acquired(&mut self, party: Party, location: Location) {
        let now = self.now;
        self.acquired.entry(party).or_default().entry(location).or_insert((now, now)).1 = now;
    }

    /// Whether a chain of releases and acquires leads from `earlier` to `later`.
    #[cold]
    pub fn was_handed_over(&self, warp: &mut WarpOrder, earlier: Mark, later: Mark) -> bool {
        let key = earlier.thread / WARP as u32;
        // A clock that has run out can no longer show an order, nor the lack of one.
        if self.now == Time::MAX || warp.proven.get(&key).is_some_and(|&time| earlier.time <= time)
        {
            return true;
        }
        let (theirs, ours) =
            (parties(earlier.thread, self.stride), parties(later.thread, self.stride));
        let scope = usize::from(theirs[1] != ours[1]);
        let publishes = |&(location, until): &(Location, Time)| {
            theirs.iter().filter_map(|party| self.released[&location].get(party)).any(|releases| {
                let seen =
                    &releases.steps[..releases.steps.partition_point(|&(time, _)| time <= until)];
                seen.last().is_some_and(|(_, reach)| earlier.time < reach[scope])
            })
        };
        let acquired_by = |party: Party, until: Time| {
            let all = self.acquired.get(&party).into_iter().flatten();
            let in_time = all.filter(move |(_, times)| times.0 <= until && times.1 > earlier.time);
            in_time.map(move |(&location, times)| (location, times.1.min(until)))
        };
        // Under a lock, the last location acquired is the one, however many others there are.
        let latest = warp
            .fresh
            .last()
            .and_then(|&location| Some((location, self.acquired.get(&ours[0])?.get(&location)?.1)));
        let mut found = latest.as_ref().is_some_and(publishes);
        let mut parties =
            if found { Vec::new() } else { ours.map(|party| (party, self.now)).to_vec() };
        let mut searched = HashSet::new();
        while !found && !parties.is_empty() {
            let locations = parties.drain(..).flat_map(|(party, until)| acquired_by(party, until));
            let locations: Vec<_> = locations.filter(|&step| searched.insert(step)).collect();
            found = locations.iter().any(publishes);
            let mut latest = HashMap::new();
            for (location, until) in locations.into_iter().filter(|_| !found) {
                for (&party, releases) in
                    self.released[&location].iter().filter(|(_, r)| r.steps[0].0 <= until)
                {
                    let time = latest.entry(party).or_insert(0);
                    *time = releases.last.min(until).max(*time);
                }
            }
            parties.extend(latest);
        }
        if found {
            warp.proven.insert(key, earlier.time);
        }
        found
    }
}

fn parties(thread: u32, stride: u32) -> [Party; 2] {
    [Party::Warp(thread - thread % WARP as u32), Party::Block(thread - thread % stride)]
}
