//! Shuffles, votes, matches, reductions and `bar.warp.sync`: each waits for its member lanes, which
//! may come to it by different paths, and leaves out those that have exited.

use std::rc::Rc;

use super::Result;
use super::frame::{Frame, Taint};
use super::warp::{State, Step};
use crate::program::{
    Collective, CollectiveKind as Kind, Mask, Op, Reg, Shuffle, SiteId, WARP, lanes,
};
use crate::status::Status;

/// One waiting lane's part in an operation.
#[derive(Clone, Copy)]
struct Part<'f, 'l> {
    frame: &'f Frame<'l>,
    collective: &'l Collective,
    site: SiteId,
}

impl<'l> Step<'_, 'l> {
    pub fn join(
        &mut self,
        frame: &Rc<Frame<'l>>,
        pc: usize,
        collective: &Collective,
        active: Mask,
    ) -> Result<()> {
        let members = &frame[collective.members];
        self.require_set(members, active, 4, "decides the lanes of a warp operation")?;
        if let Some(lane) = lanes(active).find(|&lane| members.get(lane) >> lane & 1 == 0) {
            let what = format!(
                "lane {} is not in its own member mask, {:#010x}",
                lane as u32 + self.machine.config.style.first_index,
                members.get(lane) as Mask
            );
            return Err(self.fault(lane, Status::ILLEGAL_INSTRUCTION, what));
        }
        self.warp.put(frame, pc, active, State::Waiting);
        self.meet();
        Ok(())
    }

    /// Does each operation whose members are all waiting.
    pub fn meet(&mut self) {
        let warp = &mut *self.warp;
        let (mut parts, mut members, mut pending) = ([None; WARP], [0; WARP], 0);
        for group in warp.groups.iter().filter(|group| group.state == State::Waiting) {
            let instruction = group.instruction();
            if let Op::Collective(collective) = &instruction.op {
                pending |= group.mask;
                for lane in lanes(group.mask) {
                    parts[lane] =
                        Some(Part { frame: &group.frame, collective, site: instruction.site });
                    members[lane] = group.frame[collective.members].get(lane) as Mask & warp.live;
                }
            }
        }
        let mut done = 0;
        while let Some((first, Some(part))) = lanes(pending).next().map(|lane| (lane, parts[lane]))
        {
            let set = members[first];
            let alike = |other: Part| {
                std::ptr::eq(other.collective, part.collective)
                    || other.collective.opcode == part.collective.opcode
            };
            if lanes(set).all(|lane| members[lane] == set && parts[lane].is_some_and(alike)) {
                let parts = std::array::from_fn(|lane| parts[lane].unwrap_or(part));
                exchange(&parts, set, self.machine.config.checks_unset);
                self.machine.order.meet(&mut warp.order, set, warp.live);
                done |= set;
            }
            pending &= !(done | 1 << first);
        }
        warp.resume(done, State::Waiting);
    }
}

fn exchange(parts: &[Part; WARP], members: Mask, checks_unset: bool) {
    let kind = parts[members.trailing_zeros() as usize].collective.kind;
    let source = |lane: usize, index: usize| &parts[lane].frame[parts[lane].collective.from[index]];
    let bytes = match kind {
        Kind::Sync => return,
        Kind::MatchAny(ty) | Kind::MatchAll(ty) => ty.bytes(),
        _ => 4,
    };
    let (mut values, mut taints, mut any_taint) =
        ([0; WARP], [Taint::default(); WARP], Taint::default());
    let mut ballot = 0;
    for lane in lanes(members) {
        (values[lane], taints[lane]) =
            (source(lane, 0).get(lane), source(lane, 0).taint(lane).within(bytes));
        ballot |= (values[lane] & 1) << lane;
        if taints[lane].is_unset() {
            any_taint = taints[lane].spread();
        }
    }
    let all = u64::from(members);
    let reduced = match kind {
        Kind::Reduce(ty, combine) => {
            lanes(members).map(|lane| ty.extend(values[lane]) as i64).reduce(combine)
        }
        _ => None,
    };
    for lane in lanes(members) {
        let Part { frame, collective, site } = parts[lane];
        let (mut taint, mut flag_taint) = (any_taint, any_taint);
        let (value, flag) = match kind {
            Kind::Shuffle(mode) => {
                let from = shuffle_source(
                    mode,
                    lane,
                    source(lane, 1).get(lane),
                    source(lane, 2).get(lane),
                );
                let chosen = from.unwrap_or(lane);
                flag_taint = source(lane, 1).taint(lane).within(1).spread();
                taint = if flag_taint.is_unset() { flag_taint } else { taints[chosen] };
                if members >> chosen & 1 == 1 {
                    (values[chosen], from.is_some())
                } else {
                    // What a lane that takes no part would give is undefined.
                    taint = Taint {
                        bytes: if checks_unset { 0xf } else { 0 },
                        computed: false,
                        origin: site,
                    };
                    (0, true)
                }
            }
            Kind::Sync | Kind::Ballot => (ballot, false),
            Kind::All => ((ballot == all).into(), false),
            Kind::Any => ((ballot != 0).into(), false),
            Kind::Uniform => ((ballot == all || ballot == 0).into(), false),
            Kind::MatchAny(ty) | Kind::MatchAll(ty) => {
                let equal =
                    lanes(members).filter(|&other| (values[other] ^ values[lane]) & ty.mask() == 0);
                let equal = equal.fold(0, |mask, other| mask | 1 << other);
                (
                    if equal == all || matches!(kind, Kind::MatchAny(_)) { equal } else { 0 },
                    equal == all,
                )
            }
            Kind::Reduce(..) => (reduced.unwrap_or(0) as u64, false),
        };
        frame[collective.to[0]].set(lane, value, taint);
        if collective.to[1] != Reg::SINK {
            frame[collective.to[1]].set(lane, flag.into(), flag_taint);
        }
    }
}

/// The lane that a shuffle reads, unless that lies outside this lane's segment.
fn shuffle_source(mode: Shuffle, lane: usize, operand: u64, control: u64) -> Option<usize> {
    let (lane, operand) = (lane as i32, operand as i32 & 31);
    let segment = control as i32 >> 8 & 31;
    let bound = lane & segment | control as i32 & 31 & !segment;
    let from = match mode {
        Shuffle::Up => return (lane - operand >= bound).then_some((lane - operand) as usize),
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => lane & segment | operand & !segment,
    };
    (from <= bound).then_some(from as usize)
}
