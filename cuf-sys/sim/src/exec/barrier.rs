//! The barriers of a block and of a cluster: who has arrived, when one opens, and when none ever can.

use std::rc::Rc;

use super::frame::{Frame, Taint};
use super::order::Location;
use super::warp::{Group, State, Step, Warp};
use super::{Block, Fault, Machine, Result, has_exited};
use crate::program::{Barrier, Mask, Op, Reg, Tally, WARP, lanes};
use crate::status::Status;

pub const BARRIERS: usize = 16;

impl<'l> Step<'_, 'l> {
    pub fn arrive(
        &mut self,
        frame: &Rc<Frame<'l>>,
        pc: usize,
        barrier: Barrier,
        active: Mask,
    ) -> Result<()> {
        let lane = active.trailing_zeros() as usize;
        let id = frame[barrier.id].get(lane) as u32 as usize;
        let threads = barrier.threads.map(|threads| frame[threads].get(lane) as u32 as usize);
        if id >= BARRIERS || threads.is_some_and(|threads| threads == 0 || threads % WARP != 0) {
            let what =
                "a barrier needs a number below 16, and a thread count that is a multiple of 32";
            return Err(self.fault(lane, Status::ILLEGAL_INSTRUCTION, what.into()));
        }
        if threads.is_some() {
            let location = Location::Barrier(self.block.order.first_thread, id);
            self.machine.order.release(
                &self.block.order,
                &self.warp.order,
                self.warp.first,
                location,
                true,
            );
        }
        if barrier.waits {
            self.warp.put(frame, pc, active, State::Waiting);
        } else {
            // A warp that arrives in parts still counts once.
            self.block.arrivals[id] += u32::from(self.warp.live.trailing_zeros() as usize == lane);
            self.warp.put(frame, pc + 1, active, State::Ready);
        }
        Ok(())
    }
}

/// The barrier at which a group waits, its number, and the warps that it takes if not all.
fn waits_at(group: &Group) -> Option<(Barrier, usize, Option<usize>)> {
    let (State::Waiting, Op::Barrier(barrier)) = (group.state, &group.instruction().op) else {
        return None;
    };
    let value = |register| group.frame[register].get(group.first_lane()) as u32 as usize;
    Some((*barrier, value(barrier.id), barrier.threads.map(|threads| value(threads) / WARP)))
}

/// The number and size of the barrier at which all of a warp's lanes wait.
fn whole_warp_at(warp: &Warp) -> Option<(usize, Option<usize>)> {
    let (_, id, size) = waits_at(warp.groups.first()?)?;
    warp.groups
        .iter()
        .all(|group| waits_at(group).is_some_and(|at| at.1 == id))
        .then_some((id, size))
}

/// Whether every thread that has not exited is at the cluster's barrier.
fn waits_for_cluster(warps: &[Warp]) -> bool {
    let mut groups = warps.iter().flat_map(|warp| &warp.groups);
    groups.all(|group| {
        group.state == State::Waiting && matches!(group.instruction().op, Op::ClusterBarrier)
    })
}

impl<'l> Machine<'l> {
    /// For races, it is a barrier of each block and then a hand-over from every warp to every other.
    pub(super) fn open_cluster_barrier(&mut self, cluster: &mut [(Block, Vec<Warp<'l>>)]) {
        if has_exited(cluster) || !cluster.iter().all(|(_, warps)| waits_for_cluster(warps)) {
            return;
        }
        let location = Location::Barrier(cluster[0].0.order.first_thread, BARRIERS);
        for (block, warps) in cluster.iter_mut() {
            self.order.barrier(&mut block.order, warps.iter_mut().map(|warp| &mut warp.order));
            for warp in warps {
                self.order.release(&block.order, &warp.order, warp.first, location, true);
            }
        }
        for (block, warps) in cluster {
            for warp in warps {
                self.order.acquire(&block.order, &mut warp.order, warp.first, location);
                warp.resume(Mask::MAX, State::Waiting);
            }
        }
    }

    pub(super) fn open_barriers(
        &mut self,
        block: &mut Block,
        warps: &mut [Warp<'l>],
    ) -> Result<()> {
        let running = warps.iter().filter(|warp| warp.live != 0).count();
        for first in 0..warps.len() {
            let Some((id, size)) = whole_warp_at(&warps[first]) else { continue };
            let needed = size
                .map_or(running, |size| size.saturating_sub(block.arrivals[id] as usize).max(1));
            let here = |warp: &&mut Warp| whole_warp_at(warp).is_some_and(|at| at.0 == id);
            let mut arrived: Vec<_> = warps.iter_mut().filter(here).take(needed).collect();
            if arrived.len() < needed.min(running) {
                continue;
            }
            if let Some(size) = size {
                block.arrivals[id] =
                    (block.arrivals[id] + arrived.len() as u32).saturating_sub(size as u32);
                let location = Location::Barrier(block.order.first_thread, id);
                for warp in &mut arrived {
                    self.order.acquire(&block.order, &mut warp.order, warp.first, location);
                }
            } else {
                self.check_alignment(block, &arrived)?;
                self.order
                    .barrier(&mut block.order, arrived.iter_mut().map(|warp| &mut warp.order));
            }
            tally(&arrived);
            arrived.iter_mut().for_each(|warp| warp.resume(Mask::MAX, State::Waiting));
        }
        let mut groups = warps.iter().flat_map(|warp| &warp.groups);
        if !waits_for_cluster(warps) && groups.all(|group| group.state == State::Waiting) {
            let what = "this barrier cannot complete, because threads that it waits for are waiting elsewhere";
            return self.stranded(block, warps.iter(), what).map_or(Ok(()), Err);
        }
        Ok(())
    }

    /// A card pairs up different barriers that have one number, and the results are then undefined.
    fn check_alignment(&self, block: &Block, warps: &[&mut Warp<'l>]) -> Result<()> {
        let groups = || warps.iter().flat_map(|warp| &warp.groups);
        let aligned = groups().filter(|group| waits_at(group).is_some_and(|at| at.0.aligned));
        // Lines are compared, since a compiler may duplicate the one barrier that was written.
        let mut lines = aligned.map(|group| {
            let site = &self.launch.program.sites[group.instruction().site as usize];
            (&site.file, site.line)
        });
        let first = lines.next();
        if lines.all(|line| Some(line) == first) || self.has_given_up() {
            return Ok(());
        }
        let what = "this barrier cannot complete, because only part of the block reaches it";
        self.stranded(block, warps.iter().map(|warp| &**warp), what).map_or(Ok(()), Err)
    }

    /// A fault that says where the threads of `warps` wait.
    fn stranded<'w>(
        &self,
        block: &Block,
        warps: impl Iterator<Item = &'w Warp<'l>>,
        what: &str,
    ) -> Option<Box<Fault>>
    where
        'l: 'w,
    {
        let mut groups: Vec<_> =
            warps.flat_map(|warp| warp.groups.iter().map(move |g| (warp, g))).collect();
        groups.sort_by_key(|(warp, group)| {
            (group.instruction().site, warp.first, group.first_lane())
        });
        let (warp, group) = groups.first()?;
        let site = group.instruction().site;
        let fault = warp.fault(block, site, group.first_lane(), Status::LAUNCH_FAILED, what.into());
        let fault = self.trace(fault, &group.frame);
        let places = groups.chunk_by(|a, b| a.1.instruction().site == b.1.instruction().site);
        Some(places.fold(fault, |fault, alike| {
            let threads: u32 = alike.iter().map(|(_, group)| group.mask.count_ones()).sum();
            let place = self.launch.program.describe(alike[0].1.instruction().site);
            fault.note(format!("{threads} threads wait at {place}"))
        }))
    }
}

/// Gives each thread the result of `bar.red`.
fn tally(warps: &[&mut Warp]) {
    let groups = warps.iter().flat_map(|warp| &warp.groups);
    let reducing = groups.filter_map(|group| Some((group, waits_at(group)?.0)));
    let reducing = reducing.filter(|(_, barrier)| barrier.to != Reg::SINK);
    let (mut threads, mut votes, mut taint) = (0, 0, Taint::default());
    for (group, barrier) in reducing.clone() {
        let predicate = &group.frame[barrier.predicate];
        threads += group.mask.count_ones();
        votes += (predicate.truth() & group.mask).count_ones();
        taint = lanes(predicate.unset.get() & group.mask)
            .next()
            .map_or(taint, |l| predicate.taint(l).spread());
    }
    for (group, barrier) in reducing {
        let result = match barrier.tally {
            Tally::Count => votes.into(),
            Tally::All => (votes == threads).into(),
            Tally::Any => (votes > 0).into(),
        };
        lanes(group.mask).for_each(|lane| group.frame[barrier.to].set(lane, result, taint));
    }
}
