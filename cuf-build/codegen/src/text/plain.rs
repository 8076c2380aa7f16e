//! Writes a function that runs one thread from start to end: a GPU kernel, a callee on either
//! device, a launch check or a proof.
//!
//! A callee that can fault also returns whether it did, and its caller then runs its guards and returns.

use std::cell::RefCell;

use cuf_ir::*;

use super::writer::{list, llvm_type};
use super::{Env, Fault, Flow, Module, Reg, Writer, line, mangle, write_blocks};

/// What differs between the GPU and the CPU.
pub(crate) trait Machine {
    /// The types of `Env::extra`.
    fn extra(&self) -> &'static [Ty];
    /// What ends the name of each callee, and its attributes.
    fn callees(&self) -> (&str, &str);
    /// A special value that is not a field of `Env`.
    fn special(&self, w: &mut Writer<'_, '_>, env: &Env, special: Special) -> Reg;
    fn global(&self, w: &mut Writer<'_, '_>, env: &Env, symbol: &Symbol) -> Reg;
    /// A `Fence`, `Sync`, `Poll`, `Clock`, `Timer` or `MapShared`.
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
        let thread =
            Thread { body: self, fault: &fault, leave: &leave, guards: RefCell::default() };
        write_blocks(w, func, &thread);
        if self.faults {
            w.locate(func.header.loc);
            let place = (0..3).map(Special::ThreadIdx).chain((0..3).map(Special::BlockIdx));
            fault.finish(w, self.env, |w| place.map(|special| self.special(w, special)).collect());
            for (symbol, args) in thread.guards.take() {
                self.call(w, &symbol, &args, Ty::Void);
            }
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

    pub fn special(&self, w: &mut Writer<'_, '_>, special: Special) -> Reg {
        match special {
            Special::SharedBytes => self.env.shared_bytes.clone(),
            Special::StackBytes => self.env.stack_bytes.clone(),
            Special::StackBase => self.env.stack_base.clone(),
            Special::Log => self.env.log.clone(),
            Special::GridBarrier => self.env.grid_barrier.clone(),
            _ => self.machine.special(w, self.env, special),
        }
    }

    /// Any instruction but a `Check`, for one thread.
    pub fn inst(&self, w: &mut Writer<'_, '_>, value: Value, inst: &Inst, args: &[Reg]) -> Reg {
        let ty = inst.ty;
        match (&inst.op, args) {
            (
                Op::Load(_) | Op::Store(_) | Op::Copy(_) | Op::Clear(_) | Op::Allocate | Op::Free,
                _,
            ) => w.memory(&inst.op, args, ty),
            (Op::Atomic(op), _) => w.atomic(*op, args),
            (Op::Call(symbol), _) => self.call(w, symbol, args, ty),
            (Op::Guard(_), _) => Reg::named(Ty::Void, ""),
            (Op::Rounded(op, direction), _) => w.rounded(*op, *direction, args, ty),
            (Op::Fence(_) | Op::Sync(_) | Op::Poll | Op::Clock | Op::Timer | Op::MapShared, _) => {
                self.machine.device_op(w, self.env, value, inst, args)
            }
            (op, _) => w.pure(op, args, ty),
        }
    }

    /// A fault in the callee goes to the label `abandon`. A guard empties its cell first, so that it may too.
    pub fn call(&self, w: &mut Writer<'_, '_>, symbol: &Symbol, args: &[Reg], ty: Ty) -> Reg {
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

struct Thread<'a> {
    body: &'a Body<'a>,
    fault: &'a Fault,
    leave: &'a dyn Fn(&mut Writer<'_, '_>, Option<Reg>, bool),
    guards: RefCell<Vec<(Symbol, Vec<Reg>)>>,
}

impl Flow for Thread<'_> {
    fn floating(&self, w: &mut Writer<'_, '_>, inst: &Inst) -> Option<Reg> {
        self.body.floating(w, inst)
    }

    fn inst(&self, w: &mut Writer<'_, '_>, value: Value, inst: &Inst, args: &[Reg]) -> Reg {
        if let Op::Guard(symbol) = &inst.op {
            self.guards.borrow_mut().push((symbol.clone(), args.to_vec()));
        }
        let Op::Check(site) = &inst.op else { return self.body.inst(w, value, inst, args) };
        let site = w.module.sites.number(site, inst.loc);
        w.unless(&args[0], |w, _| self.fault.raise(w, site, &args[1..]));
        Reg::named(Ty::Void, "")
    }

    fn leave(&self, w: &mut Writer<'_, '_>, result: Option<Reg>) {
        (self.leave)(w, result, false);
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
