//! Writes a `CufCpuEntry`: a loop over cohorts, each running a kernel's plan under a mask.
//!
//! Blocks no longer run in an order that dominance describes, so every value that leaves its block
//! goes through a variable, and LLVM rebuilds SSA form.

mod ahead;
mod atomic;
mod check;
mod divide;
mod flow;
mod inst;
mod memory;
mod stop;
mod sure;
mod warp;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::mem::offset_of;

use cuf_abi::*;
use cuf_ir::lanes::{Plan, Shape};
use cuf_ir::*;

use self::flow::Version;
use super::Cpu;
use super::frame::Frame;
use super::vector::{Fill, Lanes, Mask};
use crate::CpuEntry;
use crate::text::{Body, Env, Fault, Module, Reg, Var, Writer, line, subscript_arithmetic};

/// The most bytes of local arrays for each thread that may be on the host's stack.
const SMALL_LOCALS: u64 = 512;

/// What to write.
pub(super) struct Entry<'a> {
    pub cpu: &'a Cpu,
    pub kernel: &'a Kernel,
    pub plan: &'a Plan,
    pub layout: &'a Reg,
}

pub(super) fn write(module: &mut Module<'_>, entry: &Entry<'_>, symbol: String) -> CpuEntry {
    let (plan, lanes) = (entry.plan, Lanes(entry.plan.lanes));
    let mut writer = Writer::new(module, &symbol, entry.kernel.header());
    let w = &mut writer;
    let [packed, block, ready] =
        ["%params", "%block", "%ready"].map(|name| Reg::named(Ty::Ptr, name));
    let mut env = Env::from_header(w, &packed);
    let params = Env::unpack(w, entry.kernel, &packed);
    let (done, stopped) = (w.counter(), w.counter());
    let frame = Frame::new(plan, lanes);
    w.goto("cohort");

    w.label("cohort");
    let number = w.get(&done);
    let cohort = element(w, &ready, &number, size_of::<CufCohort>() as u64);
    let [point, mask, group, first] = [
        offset_of!(CufCohort, point),
        offset_of!(CufCohort, lanes),
        offset_of!(CufCohort, group),
        offset_of!(CufCohort, first),
    ]
    .map(|offset| w.field(&cohort, offset, Ty::I32));
    env.extra = Cpu::env(
        &block,
        entry.layout,
        [0, 4, 8].map(|axis| w.field(&cohort, offset_of!(CufCohort, thread) + axis, Ty::I32)),
    );
    let [frames, exchange, stacks] = [
        offset_of!(CufBlock, frames),
        offset_of!(CufBlock, exchange),
        offset_of!(CufBlock, stacks),
    ]
    .map(|offset| w.field(&block, offset, Ty::Ptr));
    let memory = element(w, &frames, &group, frame.bytes);
    let mut emitter = Emitter {
        entry,
        func: &plan.func,
        lanes,
        fault: Fault::new(w),
        faulting_lane: w.var(Ty::I64, 1),
        running: w.var(lanes.mask_type(), 1),
        mask: Mask { bits: w.resize("zext", &mask, lanes.mask_type()), fill: Fill::Unknown },
        block: Block::ENTRY,
        homes: plan.func.homes(),
        sources: plan.func.sources(),
        prefetched: RefCell::default(),
        exact: if w.module.checked { HashMap::new() } else { subscript_arithmetic(&plan.func) },
        version: None,
        gates: HashMap::new(),
        vars: HashMap::new(),
        floating: HashMap::new(),
        local: HashMap::new(),
        frame: &frame,
        cohort: Cohort {
            address: cohort,
            first,
            memory,
            exchange,
            stacks,
            stopped: stopped.clone(),
        },
        env,
        params,
    };
    emitter.start(w, &point);
    emitter.blocks(w);

    w.locate(plan.func.header.loc);
    w.label("next");
    let number = w.binary("add", &number, &number.filled(1));
    w.set(&done, &number);
    let more = w.compare("icmp ult", &number, &Reg::named(Ty::I32, "%count"));
    w.branch(&more, "cohort", "finish");
    w.label("finish");
    let stopped = w.get(&stopped);
    line!(w, "ret {stopped}");
    emitter.fault.finish(w, &emitter.env, |w| {
        let lane = w.get(&emitter.faulting_lane);
        let mut place = emitter.lane_env(w, &lane).extra.split_off(2);
        place.extend(
            [0, 4, 8].map(|axis| w.field(&block, offset_of!(CufBlock, index) + axis, Ty::I32)),
        );
        place
    });
    emitter.abandon(w);
    let declared = "ptr noalias readonly %params, ptr noalias readonly %block, ptr noalias readonly %ready, i32 %count, ptr noalias %waiting";
    writer.finish("i32", declared, &entry.cpu.attributes);
    CpuEntry { symbol, lanes: plan.lanes, frame_bytes: frame.bytes }
}

/// The address of element `index`, an `I32`, of an array.
fn element(w: &mut Writer<'_, '_>, array: &Reg, index: &Reg, size: u64) -> Reg {
    let index = w.resize("zext", index, Ty::I64);
    let bytes = w.binary("mul", &index, &index.filled(size as i64));
    w.offset(array, &bytes)
}

/// The cohort that is running, and the memory that it uses.
struct Cohort {
    address: Reg,
    first: Reg,
    memory: Reg,
    exchange: Reg,
    stacks: Reg,
    stopped: Var,
}

struct Emitter<'a> {
    entry: &'a Entry<'a>,
    func: &'a Function,
    lanes: Lanes,
    frame: &'a Frame,
    cohort: Cohort,
    env: Env,
    params: Vec<Reg>,
    fault: Fault,
    faulting_lane: Var,
    /// The lanes that are running, which are never none, and the same as the current block has it.
    running: Var,
    mask: Mask,
    /// The block that is being written, and the copy of a loop that it is in.
    block: Block,
    version: Option<Version>,
    homes: Vec<Option<Block>>,
    sources: Vec<Vec<Value>>,
    /// The opcodes of the arithmetic that a thread can be trusted not to overflow.
    exact: HashMap<Value, &'static str>,
    /// The `Plan::row_of` of each address that the current block has looked ahead from.
    prefetched: RefCell<HashSet<u64>>,
    /// The lanes that wait at each gated block.
    gates: HashMap<Block, Var>,
    vars: HashMap<Value, Var>,
    floating: HashMap<Value, Reg>,
    /// The values that the current block has made or read.
    local: HashMap<Value, Reg>,
}

impl<'a> Emitter<'a> {
    /// Makes the variables and the floating values, and goes to where the cohort starts.
    fn start(&mut self, w: &mut Writer<'_, '_>, point: &Reg) {
        let (func, plan) = (self.func, self.entry.plan);
        w.set(&self.running, &self.mask.bits);
        let homes = self.homes.clone();
        for &block in &plan.order {
            if plan.is_gated(block) {
                let gate = w.var(self.mask.bits.ty, 1);
                w.set(&gate, &self.mask.bits.filled(0));
                self.gates.insert(block, gate);
            }
            let foreign = func.uses(block).filter(|value| homes[value.index()] != Some(block));
            for value in foreign.chain(func[block].params.iter().copied()) {
                if self.vars.contains_key(&value) || self.floating.contains_key(&value) {
                    continue;
                }
                if func[value].op.is_floating() {
                    let reg = self.floating(w, value);
                    self.floating.insert(value, reg);
                    continue;
                }
                // Otherwise LLVM would carry each variable over from the cohort before.
                let var = w.var(func[value].ty, self.lanes_of(value));
                let name =
                    if plan.is_merged(value) { "zeroinitializer" } else { "undef" }.to_owned();
                w.set(&var, &Reg { ty: var.ty, lanes: var.lanes, name });
                self.vars.insert(value, var);
            }
        }
        let stops = plan.order.iter().enumerate().filter(|&(_, &block)| plan.stop(block).is_some());
        let cases: String = stops
            .map(|(rank, block)| format!(" i32 {}, label %resume{}", rank + 1, block.index()))
            .collect();
        let place = w.binary("lshr", point, &point.filled(CUF_WAIT_BITS.into()));
        line!(w, "switch {place}, label %b0 [{cases} ]");
    }

    /// What follows a fault. Other threads may hold memory too, so with guards they go on, as on a GPU.
    fn abandon(&self, w: &mut Writer<'_, '_>) {
        if self.func.guards().next().is_none() {
            return line!(w, "ret i32 -1");
        }
        let env = self.lane_env(w, &Reg::constant(Ty::I64, 0));
        for Inst { op, args, .. } in self.func.guards() {
            let Op::Guard(symbol) = op else { continue };
            let args: Vec<_> = args.iter().map(|arg| self.floating[arg].clone()).collect();
            self.body(&env).call(w, symbol, &args, Ty::Void);
        }
        w.goto("next");
    }

    fn floating(&self, w: &mut Writer<'_, '_>, value: Value) -> Reg {
        match self.func[value].op {
            Op::Slot(slot) => self.slot(w, value, slot),
            Op::Special(Special::BlockDim(0)) if self.func.header.is_twin() => {
                Reg::constant(Ty::I32, self.lanes.0.into())
            }
            Op::Special(Special::ThreadIdx(0)) if self.func.header.is_twin() => {
                Reg::constant(Ty::I32, 0)
            }
            Op::Special(Special::StackBase) => {
                let lanes = self.lanes.spread(w, &Reg::constant(Ty::I64, 0), 1);
                self.stack_base(w, &lanes)
            }
            _ => {
                self.body(&self.env).floating(w, &self.func[value]).expect("the value is floating")
            }
        }
    }

    /// A small array that need not outlast a stop is on the stack, where LLVM can make registers of it.
    fn slot(&self, w: &mut Writer<'_, '_>, value: Value, slot: Slot) -> Reg {
        let Layout { size, align } = self.func[slot];
        let is_small = self.func.slot_bytes() <= SMALL_LOCALS;
        if !is_small || !self.frame.saved.is_empty() || self.entry.plan.interleaved(value).is_none()
        {
            return w.at(&self.cohort.memory, self.frame.slots[slot.index()] as usize);
        }
        let bytes = size * u64::from(self.lanes.0);
        let address = w.alloca(&format!("[{bytes} x i8]"), align.max(32));
        w.memory(&Op::Clear(1), &[address.clone(), Reg::constant(Ty::I64, bytes as i64)], Ty::Void);
        address
    }

    /// The scratch memory of one lane, or of a vector of lanes.
    fn stack_base(&self, w: &mut Writer<'_, '_>, lane: &Reg) -> Reg {
        let [first, size] = [&self.cohort.first, &self.env.stack_bytes].map(|scalar| {
            let scalar = w.resize("zext", scalar, Ty::I64);
            Lanes(lane.lanes).spread(w, &scalar, 0)
        });
        let thread = w.binary("add", &first, lane);
        let bytes = w.binary("mul", &thread, &size);
        w.offset(&self.cohort.stacks, &bytes)
    }

    /// What a callee gets when it runs for one lane.
    fn lane_env(&self, w: &mut Writer<'_, '_>, lane: &Reg) -> Env {
        let mut env = Env { stack_base: self.stack_base(w, lane), ..self.env.clone() };
        env.extra[2] = self.lanes.pick(w, &env.extra[2], 1, lane);
        env
    }

    fn body<'b>(&'b self, env: &'b Env) -> Body<'b> {
        Body { machine: self.entry.cpu, env, params: &self.params, faults: true }
    }

    fn shape(&self, value: Value) -> Shape {
        self.entry.plan.shape(value)
    }

    fn lanes_of(&self, value: Value) -> u32 {
        if self.shape(value) == Shape::Varying { self.lanes.0 } else { 1 }
    }

    fn step(&self, value: Value) -> i64 {
        self.shape(value).step().unwrap_or(0)
    }

    /// The instruction that gives a value, if the current block has it, and so has read its operands.
    fn made_here(&self, value: Value) -> Option<&'a Inst> {
        (self.homes[value.index()] == Some(self.block)).then_some(&self.func[value])
    }

    /// `kept`, of a value that the current block has made or read.
    fn known(&self, value: Value) -> &Reg {
        self.floating.get(&value).unwrap_or_else(|| &self.local[&value])
    }

    /// A value as its shape keeps it: a vector, or what lane 0 has.
    fn kept(&mut self, w: &mut Writer<'_, '_>, value: Value) -> Reg {
        match self.floating.get(&value) {
            Some(reg) => reg.clone(),
            None => self.local.entry(value).or_insert_with(|| w.get(&self.vars[&value])).clone(),
        }
    }

    /// A known value as a vector.
    fn vector(&self, w: &mut Writer<'_, '_>, value: Value) -> Reg {
        self.lanes.spread(w, self.known(value), self.step(value))
    }

    /// Sets a value's variable, if it has one, for the lanes in `mask`.
    fn assign(&self, w: &mut Writer<'_, '_>, value: Value, reg: &Reg, mask: &Reg) {
        let Some(var) = self.vars.get(&value) else { return };
        if !self.entry.plan.is_merged(value) {
            return w.set(var, reg);
        }
        let (active, old) = (self.lanes.expand(w, mask, reg.ty), w.get(var));
        let blended = w.select(&active, reg, &old);
        w.set(var, &blended);
    }
}
