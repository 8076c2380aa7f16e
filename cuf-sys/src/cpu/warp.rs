//! Decides which of a warp's waiting lanes take part in an operation, and computes its results.
//!
//! Each function's `base` is the number in the block of the warp's lane 0.

use std::iter;

use cuf_abi::{
    CUF_WAIT_ALL, CUF_WAIT_ANY, CUF_WAIT_BALLOT, CUF_WAIT_BITS, CUF_WAIT_CONVERGE,
    CUF_WAIT_MATCH_ALL, CUF_WAIT_MATCH_ANY, CUF_WAIT_SHUFFLE, CUF_WAIT_SHUFFLE_DOWN,
    CUF_WAIT_SHUFFLE_UP, CufExchange,
};

pub(super) const WARP: usize = 32;
/// How many rounds lanes wait to reconverge with others that only yield. Those may be spinning on a
/// lock that a waiting lane holds.
const PATIENCE: u32 = 100_000;

/// Sets of lanes, as bit masks.
#[derive(Clone, Default)]
pub(super) struct Warp {
    /// Those that have not returned.
    live: u32,
    yielding: u32,
    /// Those that wait for the lanes that their mask names.
    masked: u32,
    /// Those that wait with a zero mask.
    unmasked: u32,
    /// Those that have their result, but have not gone on yet.
    pub served: u32,
    /// The rounds for which yielding lanes have kept unmasked ones waiting.
    stalled: u32,
    /// Where each masked or unmasked lane waits.
    points: [u32; WARP],
}

impl Warp {
    pub(super) fn start_round(&mut self) {
        (self.live, self.yielding) = (0, 0);
    }

    /// Notes lanes that have not returned.
    pub(super) fn count(&mut self, lanes: u32, yielding: bool) {
        self.live |= lanes;
        self.yielding |= if yielding { lanes } else { 0 };
    }

    /// Whether the live lanes, which are all at one point, have one mask that lets them all go.
    pub(super) fn is_unanimous(&self, base: usize, exchange: &CufExchange) -> bool {
        let Some(first) = lanes_of(self.live).next() else { return true };
        let masks = &exchange.mask[base..base + WARP];
        let mask = masks[first];
        let agree = masks.iter().fold(true, |all, &other| all & (other == mask))
            || lanes_of(self.live).all(|lane| masks[lane] == mask);
        agree && (mask == 0 || self.live & !mask == 0)
    }

    /// Completes the operation of a unanimous warp.
    pub(super) fn serve_all(&self, wait: u32, base: usize, exchange: &mut CufExchange) {
        if self.live != 0 {
            complete(wait, self.live, self.live, base, exchange);
        }
    }

    /// Notes lanes that have just stopped at a warp operation.
    pub(super) fn arrive(&mut self, base: usize, lanes: u32, point: u32, exchange: &CufExchange) {
        lanes_of(lanes).for_each(|lane| self.points[lane] = point);
        let unmasked = select(lanes, |lane| exchange.mask[base + lane] == 0);
        self.unmasked |= unmasked;
        self.masked |= lanes & !unmasked;
    }

    /// Completes each operation whose lanes are all here.
    pub(super) fn serve(&mut self, base: usize, exchange: &mut CufExchange) {
        let mut rest = self.masked;
        while let Some(first) = lanes_of(rest).next() {
            let operation = |lane: usize| (wait_of(self.points[lane]), exchange.mask[base + lane]);
            let (wait, mask) = operation(first);
            let here = select(rest, |lane| operation(lane) == (wait, mask));
            rest &= !here;
            if mask & self.live & !here == 0 {
                complete(wait, here, here & mask, base, exchange);
                self.masked &= !here;
                self.served |= here;
            }
        }
        if self.unmasked != 0 && self.yielding != 0 {
            self.stalled += 1;
        }
        if self.stalled >= PATIENCE {
            self.stalled = 0;
            self.serve_lowest(base, exchange);
        } else if self.yielding | self.served == 0 {
            self.serve_lowest(base, exchange);
        }
    }

    /// Completes the zero-mask operation at the lowest point, and says whether there was one.
    pub(super) fn serve_lowest(&mut self, base: usize, exchange: &mut CufExchange) -> bool {
        let Some(point) = lanes_of(self.unmasked).map(|lane| self.points[lane]).min() else {
            return false;
        };
        let here = select(self.unmasked, |lane| self.points[lane] == point);
        complete(wait_of(point), here, here, base, exchange);
        self.unmasked &= !here;
        self.served |= here;
        if self.unmasked == 0 {
            self.stalled = 0;
        }
        true
    }
}

pub(super) fn wait_of(point: u32) -> u32 {
    point & ((1 << CUF_WAIT_BITS) - 1)
}

pub(super) fn lanes_of(mut lanes: u32) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros() as usize % WARP);
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}

fn select(lanes: u32, keep: impl Fn(usize) -> bool) -> u32 {
    lanes_of(lanes).fold(0, |kept, lane| kept | u32::from(keep(lane)) << lane)
}

/// Gives each lane in `here` its result. They are the `members`, unless a mask left its lane out.
fn complete(wait: u32, here: u32, members: u32, base: usize, exchange: &mut CufExchange) {
    let results = &mut exchange.value[base..base + WARP];
    if wait == CUF_WAIT_CONVERGE {
        return give(results, here, |_| members.into());
    }
    let mut values = [0; WARP];
    values.copy_from_slice(results);
    let ballot = || select(members, |lane| values[lane] != 0);
    let matching = |with: usize| select(members, |lane| values[lane] == values[with]);
    let common = match wait {
        CUF_WAIT_ALL => u32::from(ballot() == members),
        CUF_WAIT_ANY => u32::from(ballot() != 0),
        CUF_WAIT_BALLOT => ballot(),
        CUF_WAIT_MATCH_ALL => {
            lanes_of(members).next().map(matching).filter(|&same| same == members).unwrap_or(0)
        }
        CUF_WAIT_MATCH_ANY => return give(results, here, |lane| matching(lane).into()),
        _ => {
            let (b, c) = (&exchange.lane[base..base + WARP], &exchange.clamp[base..base + WARP]);
            return give(results, here, |lane| {
                let source = source(wait, lane as u32, b[lane], c[lane]);
                values[source.filter(|source| members >> source & 1 != 0).unwrap_or(lane) % WARP]
            });
        }
    };
    give(results, here, |_| common.into());
}

#[inline(always)]
fn give(results: &mut [u64], lanes: u32, result: impl Fn(usize) -> u64) {
    // A whole warp is the usual case, and its loop has no bits to search.
    if lanes == u32::MAX {
        (0..WARP).for_each(|lane| results[lane] = result(lane));
    } else {
        lanes_of(lanes).for_each(|lane| results[lane] = result(lane));
    }
}

/// The lane that PTX's `shfl.sync` reads for operands `b` and `c`, if it is in range.
fn source(wait: u32, lane: u32, b: u32, c: u32) -> Option<usize> {
    let (offset, segment) = (b & 31, c >> 8 & 31);
    let edge = lane & segment | c & 31 & !segment;
    let source = match wait {
        CUF_WAIT_SHUFFLE_UP => {
            return lane.checked_sub(offset).filter(|&up| up >= edge).map(|up| up as usize);
        }
        CUF_WAIT_SHUFFLE => lane & segment | offset & !segment,
        CUF_WAIT_SHUFFLE_DOWN => lane + offset,
        _ => lane ^ offset,
    };
    (source <= edge).then_some(source as usize)
}
