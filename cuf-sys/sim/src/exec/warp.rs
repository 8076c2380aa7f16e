//! Steps one warp: chooses which of its lanes run next, and dispatches their instructions.
//!
//! Lanes at the same place form a group. The deepest call and then the lowest program counter runs
//! first, which reconverges them. A group that spins on memory sleeps, so that the others get on.

use std::cmp::Reverse;
use std::rc::Rc;

use super::frame::{Frame, Register, Taint};
use super::order::WarpOrder;
use super::place::Stack;
use super::{Block, Fault, Machine, Result};
use crate::program::{Instruction, Mask, Op, Reg, SiteId, WARP, lanes};
use crate::status::Status;

/// The loop iterations that a warp may run before the next has its turn.
const TURN: u32 = 2048;

pub struct Warp<'l> {
    /// The index within the block of lane 0.
    pub first: u32,
    /// The lanes that have not exited.
    pub live: Mask,
    pub groups: Vec<Group<'l>>,
    pub stacks: [Stack; WARP],
    pub order: WarpOrder,
    /// A digest of the addresses polled in this loop iteration, or 0.
    polled: u64,
    polled_this_turn: bool,
    /// The place, lanes, digest and progress at the end of the last iteration that polled.
    last_spin: (usize, Mask, u64, u64),
    iterations_left: u32,
    /// Whether the turn has been extended. Sleepers then stay asleep, so that it ends.
    overtime: bool,
    /// Whether the running group must stop, for a sleeper that now comes before it.
    interrupted: bool,
}

pub struct Group<'l> {
    pub frame: Rc<Frame<'l>>,
    /// The next instruction, or the one at which it waits.
    pub pc: usize,
    pub mask: Mask,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Ready,
    Asleep,
    Waiting,
}

impl<'l> Group<'l> {
    pub fn instruction(&self) -> &'l Instruction {
        &self.frame.function.code[self.pc]
    }

    pub fn first_lane(&self) -> usize {
        self.mask.trailing_zeros() as usize
    }
}

impl<'l> Warp<'l> {
    pub fn new(machine: &Machine<'l>, first: u32, threads: u32) -> Self {
        let live = !Mask::MAX.unbounded_shl(threads);
        let frame = machine.pool.frame(machine.launch.kernel, None);
        frame[Reg::STACK].fill(live, |_| frame.function.frame_bytes as u64);
        Warp {
            first,
            live,
            groups: vec![Group { frame, pc: 0, mask: live, state: State::Ready }],
            stacks: Default::default(),
            order: WarpOrder::default(),
            polled: 0,
            polled_this_turn: false,
            last_spin: Default::default(),
            iterations_left: 0,
            overtime: false,
            interrupted: false,
        }
    }

    pub fn put(&mut self, frame: &Rc<Frame<'l>>, pc: usize, mask: Mask, state: State) {
        let same =
            |g: &&mut Group<'l>| (g.pc, g.state) == (pc, state) && Rc::ptr_eq(&g.frame, frame);
        if let Some(group) = self.groups.iter_mut().find(same) {
            group.mask |= mask;
        } else if mask != 0 {
            self.groups.push(Group { frame: frame.clone(), pc, mask, state });
        }
    }

    /// Moves the lanes in `mask` that are in `state` to their next instruction.
    pub fn resume(&mut self, mask: Mask, state: State) {
        while let Some(index) =
            self.groups.iter().position(|g| g.state == state && g.mask & mask != 0)
        {
            let group = self.groups.swap_remove(index);
            let next = group.pc + usize::from(state == State::Waiting);
            self.put(&group.frame, group.pc, group.mask & !mask, state);
            self.put(&group.frame, next, group.mask & mask, State::Ready);
            self.interrupted = true;
        }
    }

    pub fn wake(&mut self) {
        if !self.overtime {
            self.resume(Mask::MAX, State::Asleep);
        }
    }

    /// Notes a read that may be waiting for another thread.
    pub fn poll(&mut self, address: u64) {
        self.polled = self.polled.wrapping_mul(31).wrapping_add(address) | 1 << 63;
        self.polled_this_turn = true;
    }

    pub fn fault(
        &self,
        block: &Block,
        site: SiteId,
        lane: usize,
        status: Status,
        what: String,
    ) -> Box<Fault> {
        let (block, thread, notes) = (block.index, self.first + lane as u32, Vec::new());
        Box::new(Fault { status, what, notes, site, block, thread, is_about_unset_data: false })
    }

    pub fn endless_spin(&self, block: &Block) -> Option<Box<Fault>> {
        let group = self.groups.iter().find(|group| group.state == State::Asleep)?;
        let what = "this loop waits for a change in memory that no thread can make".into();
        Some(self.fault(
            block,
            group.instruction().site,
            group.first_lane(),
            Status::LAUNCH_TIMEOUT,
            what,
        ))
    }
}

/// A warp in the act of running, with all that it can touch.
pub struct Step<'s, 'l> {
    pub machine: &'s mut Machine<'l>,
    pub block: &'s mut Block,
    pub warp: &'s mut Warp<'l>,
    pub site: SiteId,
}

impl<'l> Step<'_, 'l> {
    pub fn take_turn(&mut self) -> Result<()> {
        self.warp.overtime = false;
        self.warp.wake();
        self.warp.iterations_left = TURN;
        self.warp.polled_this_turn = false;
        while self.warp.iterations_left > 0 {
            let groups = &mut self.warp.groups;
            let ready = (0..groups.len()).filter(|&index| groups[index].state == State::Ready);
            let next =
                ready.min_by_key(|&index| (Reverse(groups[index].frame.depth), groups[index].pc));
            let Some(next) = next else { break };
            let group = groups.swap_remove(next);
            let peers = groups
                .iter()
                .filter(|g| g.state == State::Ready && Rc::ptr_eq(&g.frame, &group.frame));
            let join = peers.map(|peer| peer.pc).min().unwrap_or(usize::MAX);
            self.warp.interrupted = false;
            self.run(&group, join).map_err(|fault| self.machine.trace(fault, &group.frame))?;
        }
        Ok(())
    }

    /// After a fault has stopped one group, runs the rest. A lane that left that group in order to
    /// give up has not had its turn yet, and may be why a value is missing.
    pub fn others_give_up(&mut self) -> bool {
        self.take_turn().is_ok() && self.machine.has_given_up()
    }

    /// Runs `group` until it parts, stops, or reaches `join`, where other lanes stand.
    fn run(&mut self, group: &Group<'l>, join: usize) -> Result<()> {
        let Group { ref frame, mut pc, mask, .. } = *group;
        let code = &frame.function.code;
        while pc < join && !self.warp.interrupted {
            let instruction = &code[pc];
            self.site = instruction.site;
            let mut active = mask;
            if let Some((predicate, wanted)) = instruction.guard {
                self.require_set(&frame[predicate], mask, 1, "decides a branch")?;
                active &= if wanted { frame[predicate].truth() } else { !frame[predicate].truth() };
            }
            self.machine.clock += 1;
            if let (Some(counts), true) = (&mut self.machine.counts, instruction.counted) {
                counts[self.site as usize].warp_instructions += 1;
                counts[self.site as usize].thread_instructions += u64::from(mask.count_ones());
            }
            pc += 1;
            match instruction.op {
                _ if active == 0 => {}
                Op::Compute { ref alu, to, from } => frame.compute(alu, to, from, active),
                Op::Special { to, which } => self.special(&frame[to], which, active),
                Op::Parameter { to, ty, offset } => {
                    let bytes = &self.machine.launch.parameters[offset..offset + ty.bytes()];
                    let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                    let value = if ty.is_signed() { ty.extend(bits) } else { bits };
                    frame[to].fill(active, |_| value);
                }
                Op::Load(ref access) => self.load(frame, access, active)?,
                Op::Store(ref access) => self.store(frame, access, active)?,
                Op::Atomic(ref atomic) => self.atomic(frame, atomic, active)?,
                Op::Fence(scope) => {
                    self.machine.order.fence(&self.block.order, &mut self.warp.order, scope)
                }
                Op::Alloca { to, bytes, align } => self.alloca(frame, to, bytes, align, active)?,
                Op::Sleep(time) => {
                    self.machine.clock +=
                        frame[time].get(active.trailing_zeros() as usize) & 0xffff_ffff;
                    self.warp.poll(0);
                }
                Op::Jump(target) if active == mask => pc = target,
                Op::Repeat(head) => {
                    if self.is_spinning(pc, mask) {
                        self.warp.put(frame, head, mask, State::Asleep);
                        return Ok(());
                    }
                    pc = head;
                }
                _ => {
                    self.warp.put(frame, pc, mask & !active, State::Ready);
                    return self.leave(frame, pc - 1, active);
                }
            }
        }
        self.warp.put(frame, pc, mask, State::Ready);
        Ok(())
    }

    /// Does an instruction that takes the `active` lanes out of their group.
    fn leave(&mut self, frame: &Rc<Frame<'l>>, pc: usize, active: Mask) -> Result<()> {
        let lane = active.trailing_zeros() as usize;
        match frame.function.code[pc].op {
            Op::Jump(target) => self.warp.put(frame, target, active, State::Ready),
            Op::JumpTable { index, ref targets } => {
                self.require_set(&frame[index], active, 4, "decides a branch")?;
                for lane in lanes(active) {
                    let index = frame[index].get(lane) as u32 as usize;
                    let target = targets.get(index).ok_or_else(|| {
                        self.fault(
                            lane,
                            Status::INVALID_PC,
                            format!("a branch table has no entry {index}"),
                        )
                    })?;
                    self.warp.put(frame, *target, 1 << lane, State::Ready);
                }
            }
            Op::Call(ref call) => self.call(frame, pc, call, active)?,
            Op::Return | Op::Exit => {
                if !(matches!(frame.function.code[pc].op, Op::Return)
                    && self.return_from(frame, active))
                {
                    self.warp.live &= !active;
                    self.machine.progress += 1;
                    self.meet();
                }
            }
            Op::Barrier(barrier) => self.arrive(frame, pc, barrier, active)?,
            Op::ClusterBarrier => self.warp.put(frame, pc, active, State::Waiting),
            Op::Collective(ref collective) => self.join(frame, pc, collective, active)?,
            _ => return Err(self.fault(lane, Status::LAUNCH_FAILED, "the kernel trapped".into())),
        }
        Ok(())
    }

    /// Ends a loop iteration, and says whether its lanes should give way to the rest of the warp.
    fn is_spinning(&mut self, pc: usize, mask: Mask) -> bool {
        let warp = &mut *self.warp;
        let spin = (pc, mask, std::mem::take(&mut warp.polled), self.machine.progress);
        let mut spinning = spin.2 != 0 && std::mem::replace(&mut warp.last_spin, spin) == spin;
        warp.iterations_left -= 1;
        if warp.iterations_left == 0 {
            self.machine.round.busy = true;
            spinning |= std::mem::take(&mut warp.polled_this_turn);
            if spinning {
                // The lanes that it may be waiting for need some of this turn.
                warp.iterations_left = TURN;
                warp.overtime = true;
            } else {
                warp.interrupted = true;
            }
        }
        self.machine.round.spun |= spinning;
        spinning
    }

    pub fn fault(&self, lane: usize, status: Status, what: String) -> Box<Fault> {
        self.warp.fault(self.block, self.site, lane, status, what)
    }

    /// Fails if the low `bytes` of `register` are unset in any lane of `mask`.
    #[inline]
    pub fn require_set(
        &self,
        register: &Register,
        mask: Mask,
        bytes: usize,
        effect: &str,
    ) -> Result<()> {
        match lanes(register.unset.get() & mask)
            .find(|&lane| register.taint(lane).within(bytes).is_unset())
        {
            Some(lane) => self.refuse_unset(lane, register.taint(lane), effect),
            None => Ok(()),
        }
    }

    #[cold]
    pub fn refuse_unset(&self, lane: usize, taint: Taint, effect: &str) -> Result<()> {
        if self.machine.has_given_up() {
            return Ok(());
        }
        let origin = self.machine.launch.program.describe(taint.origin);
        let mut fault =
            self.fault(lane, Status::LAUNCH_FAILED, format!("uninitialized data {effect}"));
        fault.is_about_unset_data = true;
        Err(fault.note(format!("it was read at {origin}")))
    }
}
