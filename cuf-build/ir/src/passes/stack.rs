//! Charges recursion and run-time-sized locals to the thread's stack budget.

use super::calls::{self, Functions};
use super::copy::{Rewrite, Verbatim, rebuild, rebuild_with};
use crate::*;

/// What a call costs beyond its own values: its return address and what it knows of the launch.
const CALL_BYTES: u64 = 64;
/// A GPU thread has no more than this in registers to save.
const REGISTER_BYTES: u64 = 4 * 255;

/// Makes each function that may call itself pay for its frame.
///
/// Only the assembler knows a frame's real size, so this is an estimate from above.
pub(super) fn charge_recursion(functions: &mut Functions) {
    let frame = |func: &Function| {
        let types = func.code().map(|inst| inst.ty).chain(func.header.params.iter().copied());
        let values: u64 = types.map(|ty| ty.bytes().next_multiple_of(4)).sum();
        func.slot_bytes().saturating_add(CALL_BYTES + REGISTER_BYTES.min(values))
    };
    let recursive = calls::recursive(functions);
    for symbol in &recursive {
        let func = &functions[symbol];
        // LLVM may yet inline the others that it calls.
        let others = calls::reached(func, functions).into_iter().filter(|s| !recursive.contains(s));
        let bytes = others.map(|s| frame(&functions[&s])).fold(frame(func), u64::saturating_add);
        let name = &func.header.name;
        let message = format!(
            "the recursion of `{name}` needs more than the stack of {{0}} bytes; raise it with `Launch::stack_bytes`"
        );
        let charged = rebuild_with(func, &mut Verbatim, |to, params| {
            params[0] = to.binary_const(
                Binary::Add,
                params[0],
                bytes.min(1 << 40).next_multiple_of(16) as i64,
            );
            let budget = budget(to);
            let fits = to.compare(Compare::Le, params[0], budget);
            to.check(fits, Site::new(FaultKind::Stack, name, message), &[budget]);
        });
        functions.insert(symbol.clone(), charged);
    }
}

/// Gives each local whose size is still unknown a place in the thread's scratch memory.
pub(super) fn place_locals(func: &Function) -> Function {
    rebuild(func, &mut Scratch)
}

fn budget(to: &mut Builder) -> Value {
    let bytes = to.special(Special::StackBytes);
    to.cast(Cast::Unsigned, bytes, Ty::I64)
}

struct Scratch;

impl Rewrite for Scratch {
    fn inst(&mut self, to: &mut Builder, inst: &Inst, args: &[Value]) -> Value {
        match (&inst.op, args) {
            (Op::Alloca(site), &[used, bytes]) => {
                let budget = budget(to);
                let left = to.binary(Binary::Sub, budget, used);
                let fits = to.compare(Compare::BelowEq, bytes, left);
                to.check(fits, site.clone(), &[bytes, left]);
                let base = to.special(Special::StackBase);
                to.offset(base, used)
            }
            (Op::StackTop, &[used, bytes]) => {
                let top = to.binary(Binary::Add, used, bytes);
                let top = to.binary_const(Binary::Add, top, 15);
                let top = to.binary_const(Binary::And, top, -16);
                // An `Alloca` that nothing uses is gone, and its check with it.
                let budget = budget(to);
                let fits = to.compare(Compare::BelowEq, top, budget);
                to.select(fits, top, budget)
            }
            _ => Verbatim.inst(to, inst, args),
        }
    }
}
