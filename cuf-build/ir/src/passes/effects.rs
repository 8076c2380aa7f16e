//! What a call of a function may do, over the whole call graph.
//!
//! This decides what a binding may lend as `&`, so it trusts no declared intent: it traces the
//! address of every store back to a parameter or a global. An address that comes out of memory or of an
//! integer cannot be traced, so a store through one may write any object whose address has escaped there.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::*;

/// What a call of a function may do, in it or in anything that it calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effects {
    /// The parameters through which it may write.
    pub written_params: BTreeSet<u32>,
    /// The globals that it may write.
    pub written_globals: BTreeSet<Symbol>,
    /// The parameters whose address it may store, or make an integer of.
    pub escaped_params: BTreeSet<u32>,
    /// The same of globals. They are not in `written_globals` for that alone.
    pub escaped_globals: BTreeSet<Symbol>,
    /// Whether it may write through an address that cannot be traced.
    pub writes_unknown: bool,
    /// The globals that it refers to.
    pub globals: BTreeSet<Symbol>,
    /// Whether it may end in a fault.
    pub faults: bool,
    /// Whether it has a barrier, warp operation, fence, atomic or volatile access.
    pub shares: bool,
    /// Whether it writes to the log.
    pub prints: bool,
    /// Whether it draws on the stack budget.
    pub uses_stack: bool,
    /// Whether it has locals of run-time size.
    pub uses_scratch: bool,
}

/// An object that an address may point into, other than the thread's own memory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Root {
    Param(u32),
    Global(Symbol),
    DynamicShared,
    /// Any object whose address has escaped.
    Unknown,
}

/// For each value, the objects that it may point into.
pub(crate) fn roots(func: &Function) -> Vec<BTreeSet<Root>> {
    let sources = func.sources();
    let mut roots = vec![BTreeSet::new(); func.insts.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for value in func.values().filter(|&value| func[value].ty == Ty::Ptr) {
            let found: BTreeSet<_> = match &func[value].op {
                Op::Param(index) => [Root::Param(*index)].into(),
                Op::Global(symbol) => [Root::Global(symbol.clone())].into(),
                Op::Special(Special::DynamicShared) => [Root::DynamicShared].into(),
                Op::Load(_) | Op::Cast(_) | Op::Call(_) => [Root::Unknown].into(),
                _ => {
                    let inputs = func[value].args.iter().chain(&sources[value.index()]);
                    inputs.flat_map(|input| roots[input.index()].iter().cloned()).collect()
                }
            };
            changed |= found != roots[value.index()];
            roots[value.index()] = found;
        }
    }
    roots
}

/// The effects of each of a set of functions that call only one another.
pub(super) fn of_all(functions: &BTreeMap<Symbol, Function>) -> BTreeMap<Symbol, Effects> {
    let mut all: BTreeMap<_, _> =
        functions.keys().map(|s| (s.clone(), Effects::default())).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (symbol, func) in functions {
            let effects = of(func, &all);
            changed |= all.insert(symbol.clone(), effects.clone()) != Some(effects);
        }
    }
    all
}

/// The effects of a function, given those of its callees.
pub(super) fn of(func: &Function, callees: &BTreeMap<Symbol, Effects>) -> Effects {
    let roots = roots(func);
    let mut effects = Effects::default();
    let (mut written, mut escaped) = (Vec::new(), Vec::new());
    for inst in func.code() {
        effects.faults |= matches!(inst.op, Op::Check(_) | Op::Poll);
        effects.shares |= shares(&inst.op);
        match &inst.op {
            Op::Store(_) => {
                written.push(inst.args[0]);
                escaped.push(inst.args[1]);
            }
            Op::Copy(_) | Op::Clear(_) | Op::Atomic(_) => written.push(inst.args[0]),
            Op::Cast(_) => escaped.push(inst.args[0]),
            Op::Call(symbol) | Op::Guard(symbol) => {
                let (callee, arg) = (&callees[symbol], |&param: &u32| inst.args[param as usize]);
                written.extend(callee.written_params.iter().map(arg));
                escaped.extend(callee.escaped_params.iter().map(arg));
                effects.escaped_globals.extend(callee.escaped_globals.iter().cloned());
                effects.writes_unknown |= callee.writes_unknown;
                effects.written_globals.extend(callee.written_globals.iter().cloned());
                effects.globals.extend(callee.globals.iter().cloned());
                effects.faults |= callee.faults;
                effects.shares |= callee.shares;
                effects.prints |= callee.prints;
                effects.uses_stack |= callee.uses_stack;
                effects.uses_scratch |= callee.uses_scratch;
            }
            _ => {}
        }
    }
    for value in func.block_ids().flat_map(|block| func.uses(block)) {
        match &func[value].op {
            Op::Global(symbol) => _ = effects.globals.insert(symbol.clone()),
            Op::Special(Special::Log) => effects.prints = true,
            Op::Special(Special::StackBytes) => effects.uses_stack = true,
            Op::Special(Special::StackBase) => effects.uses_scratch = true,
            _ => {}
        }
    }
    for root in written.iter().flat_map(|address| &roots[address.index()]) {
        match root {
            Root::Param(index) => _ = effects.written_params.insert(*index),
            Root::Global(symbol) => _ = effects.written_globals.insert(symbol.clone()),
            Root::DynamicShared => {}
            Root::Unknown => effects.writes_unknown = true,
        }
    }
    for root in escaped.iter().flat_map(|value| &roots[value.index()]) {
        match root {
            Root::Param(index) => _ = effects.escaped_params.insert(*index),
            Root::Global(symbol) => _ = effects.escaped_globals.insert(symbol.clone()),
            Root::DynamicShared | Root::Unknown => {}
        }
    }
    if effects.writes_unknown {
        effects.written_params.extend(&effects.escaped_params);
    }
    effects
}

/// Whether an operation lets threads see one another's work.
pub(super) fn shares(op: &Op) -> bool {
    matches!(
        op,
        Op::Sync(_)
            | Op::Fence(_)
            | Op::Atomic(_)
            | Op::Load(Access::Volatile | Access::Hinted(Hint::Cg))
            | Op::Store(Access::Volatile)
    )
}
