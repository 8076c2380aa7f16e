//! Calls, returns and the stack. Arguments and results are copied between frames in local memory.

use std::rc::Rc;

use super::Result;
use super::frame::{Frame, Taint};
use super::warp::{State, Step};
use crate::program::{CODE_WINDOW, Call, Callee, Mask, Op, Reg, Slot, lanes};
use crate::status::Status;

impl<'l> Step<'_, 'l> {
    pub fn call(
        &mut self,
        caller: &Rc<Frame<'l>>,
        pc: usize,
        call: &Call,
        mut active: Mask,
    ) -> Result<()> {
        match call.callee {
            Callee::Direct(index) => self.enter(caller, pc, call, index, active)?,
            Callee::Indirect(pointer) => {
                self.require_set(&caller[pointer], active, 8, "decides which function is called")?;
                while let Some(first) = lanes(active).next() {
                    let address = caller[pointer].get(first);
                    let alike = lanes(active).filter(|&lane| caller[pointer].get(lane) == address);
                    let alike = alike.fold(0, |mask, lane| mask | 1 << lane);
                    self.enter(
                        caller,
                        pc,
                        call,
                        address.wrapping_sub(CODE_WINDOW) as usize,
                        alike,
                    )?;
                    active &= !alike;
                }
            }
            Callee::System(which) => {
                lanes(active).try_for_each(|lane| self.system_call(caller, which, call, lane))?;
                self.warp.put(caller, pc + 1, active, State::Ready);
            }
        }
        Ok(())
    }

    fn enter(
        &mut self,
        caller: &Rc<Frame<'l>>,
        pc: usize,
        call: &Call,
        index: usize,
        active: Mask,
    ) -> Result<()> {
        let callee = self.machine.launch.program.functions.get(index).filter(|callee| {
            !callee.is_kernel
                && callee.parameters.len() == call.arguments.len()
                && callee.results.len() >= call.results.len()
        });
        let callee = callee.ok_or_else(|| {
            let what = "the callee is not a device function with these parameters".into();
            self.fault(active.trailing_zeros() as usize, Status::INVALID_PC, what)
        })?;
        let frame = self.machine.pool.frame(index, Some((caller.clone(), pc)));
        for lane in lanes(active) {
            // The 8 bytes stand for the return address, so that endless recursion always overflows.
            let start =
                (caller[Reg::STACK].get(lane) + 8).next_multiple_of(callee.frame_align as u64);
            self.grow_stack(&frame, lane, start, callee.frame_bytes as u64)?;
            frame[Reg::FRAME].set(lane, start, Taint::default());
            self.pass(lane, (caller, &call.arguments), (&frame, &callee.parameters));
        }
        self.warp.put(&frame, 0, active, State::Ready);
        Ok(())
    }

    /// Returns to the caller, and says whether there was one.
    pub fn return_from(&mut self, frame: &Frame<'l>, active: Mask) -> bool {
        let Some((caller, pc)) = &frame.caller else { return false };
        if let Op::Call(call) = &caller.function.code[*pc].op {
            for lane in lanes(active) {
                self.pass(lane, (frame, &frame.function.results), (caller, &call.results));
            }
        }
        self.warp.put(caller, pc + 1, active, State::Ready);
        true
    }

    fn pass(&mut self, lane: usize, from: (&Frame, &[Slot]), to: (&Frame, &[Slot])) {
        let [source, target] = [from.0, to.0].map(|frame| frame[Reg::FRAME].get(lane) as usize);
        for (from, to) in from.1.iter().zip(to.1) {
            self.warp.stacks[lane].copy(
                source + from.offset,
                target + to.offset,
                from.bytes.min(to.bytes),
            );
        }
    }

    pub fn alloca(
        &mut self,
        frame: &Frame,
        to: Reg,
        bytes: Reg,
        align: u64,
        active: Mask,
    ) -> Result<()> {
        self.require_set(&frame[bytes], active, 4, "decides the size of a local array")?;
        for lane in lanes(active) {
            let start = frame[Reg::STACK].get(lane).next_multiple_of(align);
            self.grow_stack(frame, lane, start, frame[bytes].get(lane))?;
            frame[to].set(lane, start, Taint::default());
        }
        Ok(())
    }

    fn grow_stack(&mut self, frame: &Frame, lane: usize, start: u64, bytes: u64) -> Result<()> {
        let (end, launch) = (start.saturating_add(bytes), self.machine.launch);
        // The driver provides by itself for the frames that it can foresee.
        if end > (launch.stack_bytes + launch.function().static_stack_bytes) as u64 {
            let what =
                format!("stack overflow: the stack size limit is {} bytes", launch.stack_bytes);
            return Err(self.fault(lane, Status::ILLEGAL_ADDRESS, what));
        }
        self.warp.stacks[lane].forget(start as usize..end as usize);
        frame[Reg::STACK].set(lane, end, Taint::default());
        Ok(())
    }
}
