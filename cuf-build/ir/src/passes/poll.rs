//! Finds the loops in which a thread may be waiting for another, and makes them poll.
//!
//! A thread that faults while it holds a lock never releases it, so those that spin must watch the
//! fault record. On the CPU they must also let the holder run.

use std::collections::BTreeMap;

use crate::*;

/// Puts a `Poll` on each back edge of a loop that branches on what other threads have done.
pub(super) fn add_polls(func: &mut Function, callees: &BTreeMap<Symbol, Effects>) {
    let observes = |op: &Op| match op {
        Op::Atomic(_) | Op::Load(Access::Volatile | Access::Hinted(Hint::Cg)) | Op::Fence(_) => {
            true
        }
        Op::Call(symbol) => callees[symbol].shares,
        _ => false,
    };
    if !func.code().any(|inst| observes(&inst.op)) {
        return;
    }
    let observed = observed(func, observes);
    let spins = |blocks: &[Block]| {
        blocks.iter().flat_map(|&block| &func[block].insts).any(|&value| observes(&func[value].op))
            && blocks.iter().any(
                |&block| matches!(func[block].exit, Exit::Branch(on, _) if observed[on.index()]),
            )
    };
    let cfg = Cfg::new(func);
    let headers: Vec<_> = match cfg.loops() {
        Some(loops) => loops.all.iter().filter(|l| spins(&l.blocks)).map(|l| l.header).collect(),
        None if spins(&cfg.order) => cfg.order.clone(),
        None => return,
    };
    for &from in &cfg.order {
        for index in 0..func[from].exit.edges().len() {
            let edge = func[from].exit.edges()[index].clone();
            if cfg.retreats(from, edge.to) && headers.contains(&edge.to) {
                let loc = func[from].loc;
                let block = func.add_block(&[]);
                let insts = vec![func.add(Op::Poll, &[], Ty::Void, loc)];
                func[block] = BlockData { params: Vec::new(), insts, exit: Exit::Jump(edge), loc };
                func[from].exit.edges_mut()[index] = block.into();
            }
        }
    }
}

/// For each value, whether it may depend on what other threads have done.
fn observed(func: &Function, observes: impl Fn(&Op) -> bool) -> Vec<bool> {
    let sources = func.sources();
    let mut observed = vec![false; func.insts.len()];
    let mut in_memory = false;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &value in func.blocks.iter().flat_map(|block| block.params.iter().chain(&block.insts)) {
            let inst = &func[value];
            let now = observes(&inst.op)
                || (in_memory && matches!(inst.op, Op::Load(_) | Op::Call(_)))
                || inst
                    .args
                    .iter()
                    .chain(&sources[value.index()])
                    .any(|input| observed[input.index()]);
            changed |= std::mem::replace(&mut observed[value.index()], now) != now;
            in_memory |= now && matches!(inst.op, Op::Store(_) | Op::Fence(_) | Op::Call(_));
        }
    }
    observed
}
