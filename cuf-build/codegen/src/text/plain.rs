//! Writes a function that runs one thread from start to end: a GPU kernel, a callee on either
//! device, or a launch check.
//!
//! A callee that can fault also returns whether it did, and its caller then returns at once.

use std::collections::HashMap;

use cuf_ir::*;

use super::writer::{Var, list, llvm_type};
use super::{Env, Fault, Module, Reg, Writer, line, mangle};

/// What differs between the GPU and the CPU.
pub(crate) trait Machine {
    /// The types of `Env::extra`.
    fn extra(&self) -> &'static [Ty];
    /// What ends the name of each callee, and its attributes.
    fn callees(&self) -> (&str, &str);
    /// A special value that is not a field of `Env`.
    fn special(&self, w: &mut Writer<'_, '_>, env: &Env, special: Special) -> Reg;
    fn global(&self, w: &mut Writer<'_, '_>, env: &Env, symbol: &Symbol) -> Reg;
    /// A `Fence`, `Sync`, `Poll` or `Clock`.
    fn device_op(
        &self,
        w: &mut Writer<'_, '_>,
        env: &Env,
        value: Value,
        inst: &Inst,
        args: &[Reg],
    ) -> Reg;
}

/// Writes a function that others call.
pub(crate) fn callee(
    module: &mut Module<'_>,
    machine: &dyn Machine,
    func: &Function,
    effects: &Effects,
) {
    let (suffix, attributes) = machine.callees();
    let header = &func.header;
    let mut w = Writer::new(module, &format!("{}{suffix}", mangle(&header.symbol)), header);
    let env = Env::params(machine.extra());
    let params: Vec<_> =
        header.params.iter().enumerate().map(|(i, &ty)| Reg::named(ty, format!("%p{i}"))).collect();
    let returns = result_type(header.result, effects.faults);
    let leave =
        |w: &mut Writer<'_, '_>, result: Option<Reg>, faulted: bool| match (result, effects.faults)
        {
            (None, false) => line!(w, "ret void"),
            (Some(result), false) => line!(w, "ret {result}"),
            (None, true) if header.result == Ty::Void => line!(w, "ret i1 {faulted}"),
            (None, true) => {
                line!(w, "ret {returns} {{ {}, i1 true }}", Reg::constant(header.result, 0))
            }
            (Some(result), true) => {
                let pair = w.def(
                    result.ty,
                    1,
                    format_args!("insertvalue {returns} zeroinitializer, {result}, 0"),
                );
                line!(w, "ret {returns} {}", pair.name);
            }
        };
    Body { machine, env: &env, params: &params, faults: effects.faults }.write(&mut w, func, leave);
    let inline = if header.no_inline { " noinline" } else { "" };
    w.finish(
        &format!("internal {returns}"),
        &list(env.regs().chain(&params)),
        &format!("{attributes}{inline}"),
    );
}

fn result_type(result: Ty, faults: bool) -> String {
    match (result, faults) {
        (_, false) => llvm_type(result, 1),
        (Ty::Void, true) => "i1".to_owned(),
        (_, true) => format!("{{ {}, i1 }}", llvm_type(result, 1)),
    }
}

/// The sums and products that subscripts are made of, with opcodes that say they do not overflow.
///
/// Unchecked code may assume so, and LLVM can then step an address instead of computing it anew.
/// Other arithmetic still wraps, as hashes and random number generators need.
fn subscript_arithmetic(func: &Function) -> HashMap<Value, &'static str> {
    let sources = func.sources();
    let mut work: Vec<_> = func
        .code()
        .filter(|inst| inst.op == Op::Cast(Cast::Index))
        .map(|inst| inst.args[0])
        .collect();
    let mut seen = vec![false; func.insts.len()];
    let mut exact = HashMap::new();
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut seen[value.index()], true) {
            continue;
        }
        work.extend(&sources[value.index()]);
        let opcode = match func[value].op {
            Op::Binary(Binary::Add) => "add nsw",
            Op::Binary(Binary::Sub) => "sub nsw",
            Op::Binary(Binary::Mul) => "mul nsw",
            _ => continue,
        };
        exact.insert(value, opcode);
        work.extend(&func[value].args);
    }
    exact
}

/// What a function's body is written with.
pub(crate) struct Body<'a> {
    pub machine: &'a dyn Machine,
    pub env: &'a Env,
    pub params: &'a [Reg],
    pub faults: bool,
}

impl Body<'_> {
    /// `leave` writes a return, given the result and whether a fault is the reason.
    pub fn write(
        &self,
        w: &mut Writer<'_, '_>,
        func: &Function,
        leave: impl Fn(&mut Writer<'_, '_>, Option<Reg>, bool),
    ) {
        let fault = Fault::new(w);
        let mut regs: Vec<Option<Reg>> = vec![None; func.insts.len()];
        let mut vars: Vec<Option<Var>> = vec![None; func.insts.len()];
        for value in func.block_ids().flat_map(|block| func.uses(block)) {
            match func[value].op {
                _ if regs[value.index()].is_some() => {}
                Op::Slot(slot) => {
                    regs[value.index()] =
                        Some(w.alloca(&format!("[{} x i8]", func[slot].size), func[slot].align))
                }
                _ => regs[value.index()] = self.floating(w, &func[value]),
            }
        }
        for &param in func.blocks.iter().flat_map(|block| &block.params) {
            vars[param.index()] = Some(w.var(func[param].ty, 1));
        }
        let exact = if w.module.checked { HashMap::new() } else { subscript_arithmetic(func) };
        w.goto("b0");
        for block in Cfg::new(func).order {
            w.label(&format!("b{}", block.index()));
            for param in &func[block].params {
                regs[param.index()] = vars[param.index()].as_ref().map(|var| w.get(var));
            }
            for &value in &func[block].insts {
                let inst = &func[value];
                let args: Vec<_> =
                    inst.args.iter().filter_map(|arg| regs[arg.index()].clone()).collect();
                w.locate(inst.loc);
                if let Op::Check(site) = &inst.op {
                    let site = w.module.sites.number(site, inst.loc);
                    w.unless(&args[0], |w, _| fault.raise(w, site, &args[1..]));
                } else if let Some(opcode) = exact.get(&value) {
                    regs[value.index()] = Some(w.binary(opcode, &args[0], &args[1]));
                } else {
                    regs[value.index()] = Some(self.inst(w, value, inst, &args));
                }
            }
            w.locate(func[block].loc);
            let exit = &func[block].exit;
            let operand = exit.operand().and_then(|value| regs[value.index()].clone());
            let labels = [w.fresh("edge"), w.fresh("edge")];
            match (exit, operand) {
                (Exit::Return(_), result) => leave(w, result, false),
                (_, Some(condition)) => w.branch(&condition, &labels[0], &labels[1]),
                (_, None) => w.goto(&labels[0]),
            }
            for (edge, label) in exit.edges().iter().zip(&labels) {
                w.label(label);
                for (param, arg) in func[edge.to].params.iter().zip(&edge.args) {
                    if let (Some(var), Some(reg)) = (&vars[param.index()], &regs[arg.index()]) {
                        w.set(var, reg);
                    }
                }
                w.goto(&format!("b{}", edge.to.index()));
            }
        }
        if self.faults {
            w.locate(func.header.loc);
            let place = (0..3).map(Special::ThreadIdx).chain((0..3).map(Special::BlockIdx));
            fault.finish(w, self.env, |w| place.map(|special| self.special(w, special)).collect());
            leave(w, None, true);
        }
    }

    /// A floating value other than a slot.
    pub fn floating(&self, w: &mut Writer<'_, '_>, inst: &Inst) -> Option<Reg> {
        Some(match &inst.op {
            Op::Const(bits) => Reg::constant(inst.ty, *bits),
            Op::Param(index) => self.params[*index as usize].clone(),
            Op::Global(symbol) => self.machine.global(w, self.env, symbol),
            Op::Special(special) => self.special(w, *special),
            _ => return None,
        })
    }

    fn special(&self, w: &mut Writer<'_, '_>, special: Special) -> Reg {
        match special {
            Special::SharedBytes => self.env.shared_bytes.clone(),
            Special::StackBytes => self.env.stack_bytes.clone(),
            Special::StackBase => self.env.stack_base.clone(),
            Special::Log => self.env.log.clone(),
            _ => self.machine.special(w, self.env, special),
        }
    }

    /// Any instruction but a `Check`, for one thread.
    pub fn inst(&self, w: &mut Writer<'_, '_>, value: Value, inst: &Inst, args: &[Reg]) -> Reg {
        let ty = inst.ty;
        let volatile = |access| if access == Access::Volatile { "volatile " } else { "" };
        match (&inst.op, args) {
            (Op::Load(access), [address]) => {
                let loaded = w.def(
                    ty,
                    1,
                    format_args!(
                        "load {}{}, {address}, align {}",
                        volatile(*access),
                        llvm_type(ty, 1),
                        ty.bytes()
                    ),
                );
                // To LLVM a load that races, or of unset shared memory, may differ at each use.
                if w.module.checked {
                    w.def(ty, 1, format_args!("freeze {loaded}"))
                } else {
                    loaded
                }
            }
            (Op::Store(access), [address, value]) => w.def(
                ty,
                1,
                format_args!(
                    "store {}{value}, {address}, align {}",
                    volatile(*access),
                    value.ty.bytes()
                ),
            ),
            (Op::Copy(align), [to, from, bytes]) => {
                w.declare("declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)".to_owned());
                let (to, from) = (&to.name, &from.name);
                w.def(ty, 1, format_args!("call void @llvm.memmove.p0.p0.i64(ptr align {align} {to}, ptr align {align} {from}, {bytes}, i1 false)"))
            }
            (Op::Clear(align), [to, bytes]) => {
                w.declare("declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)".to_owned());
                w.def(ty, 1, format_args!("call void @llvm.memset.p0.i64(ptr align {align} {}, i8 0, {bytes}, i1 false)", to.name))
            }
            (Op::Atomic(op), _) => w.atomic(*op, args),
            (Op::Call(symbol), _) => self.call(w, symbol, args, ty),
            (Op::Fence(_) | Op::Sync(_) | Op::Poll | Op::Clock, _) => {
                self.machine.device_op(w, self.env, value, inst, args)
            }
            (op, _) => w.pure(op, args, ty),
        }
    }

    fn call(&self, w: &mut Writer<'_, '_>, symbol: &Symbol, args: &[Reg], ty: Ty) -> Reg {
        let faults = w.module.image.functions[symbol].1.faults;
        let returns = result_type(ty, faults);
        let (callee, suffix, args) =
            (mangle(symbol), self.machine.callees().0, list(self.env.regs().chain(args)));
        let mut result = w.def(
            if faults { Ty::I1 } else { ty },
            1,
            format_args!("call {returns} @{callee}{suffix}({args})"),
        );
        if faults {
            let mut faulted = result.clone();
            if ty != Ty::Void {
                faulted =
                    w.def(Ty::I1, 1, format_args!("extractvalue {returns} {}, 1", result.name));
                result = w.def(ty, 1, format_args!("extractvalue {returns} {}, 0", result.name));
            }
            let fine = w.binary("xor", &faulted, &faulted.filled(1));
            w.unless(&fine, |w, _| w.goto("abandon"));
        }
        result
    }
}

impl Writer<'_, '_> {
    /// CUDA's atomics are relaxed. On a CPU the strongest order costs no more, or little.
    pub(super) fn atomic_scope(&self) -> &'static str {
        if self.module.gpu { "syncscope(\"device\") monotonic" } else { "seq_cst" }
    }

    fn atomic(&mut self, op: Atomic, args: &[Reg]) -> Reg {
        let (ty, scope, operands) = (args[1].ty, self.atomic_scope(), list(args));
        let name = match op {
            Atomic::Add if ty.is_float() => "fadd",
            Atomic::Add => "add",
            Atomic::Min => "min",
            Atomic::Max => "max",
            Atomic::And => "and",
            Atomic::Or => "or",
            Atomic::Xor => "xor",
            Atomic::Exchange => "xchg",
            Atomic::Inc => "uinc_wrap",
            Atomic::Dec => "udec_wrap",
            Atomic::CompareAndSwap => {
                let pair = self.def(
                    ty,
                    1,
                    format_args!("cmpxchg {operands} {scope} monotonic, align {}", ty.bytes()),
                );
                return self.def(
                    ty,
                    1,
                    format_args!("extractvalue {{ {}, i1 }} {}, 0", llvm_type(ty, 1), pair.name),
                );
            }
        };
        self.def(ty, 1, format_args!("atomicrmw {name} {operands} {scope}, align {}", ty.bytes()))
    }
}
