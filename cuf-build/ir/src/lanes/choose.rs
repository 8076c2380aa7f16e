//! Turns a branch around a little arithmetic into a choice between its results.
//!
//! Lanes that part cost a mask, two tests of it and a blend for each side. A choice costs one blend.

use std::collections::HashMap;

use crate::*;

/// The most operations that both sides may have together.
const SHORT: usize = 12;

pub(super) fn flatten_branches(func: &mut Function) {
    let cfg = Cfg::new(func);
    let mut entrances: Vec<_> = func.block_ids().map(|block| cfg.preds(block).len()).collect();
    // What stands for each parameter of a block that has been merged away.
    let mut chosen = HashMap::new();
    // Inner branches come first, so that those around them can follow.
    for &block in cfg.order.iter().rev() {
        let Exit::Branch(condition, edges) = func[block].exit.clone() else { continue };
        let [(then, taken), (otherwise, other)] = edges.map(|edge| side(func, &entrances, edge));
        let sides = || then.iter().chain(&otherwise);
        let insts: Vec<_> = sides().flat_map(|&side| func[side].insts.clone()).collect();
        let join = taken.to;
        if other.to != join || insts.len() > SHORT || cfg.retreats(block, join) {
            continue;
        }
        sides().for_each(|&side| func[side] = BlockData::default());
        func[block].insts.extend(insts);
        let choose = |(a, b): (Value, Value)| {
            if a == b {
                return a;
            }
            let choice = func.add(Op::Select, &[condition, a, b], func[a].ty, func[block].loc);
            func[block].insts.push(choice);
            choice
        };
        let args: Vec<_> = taken.args.into_iter().zip(other.args).map(choose).collect();
        entrances[join.index()] -= 1;
        if entrances[join.index()] > 1 {
            func[block].exit = Exit::Jump(Edge { to: join, args });
            continue;
        }
        let BlockData { params, insts, exit, loc } = std::mem::take(&mut func[join]);
        func[block].insts.extend(insts);
        (func[block].exit, func[block].loc) = (exit, loc);
        chosen.extend(params.into_iter().zip(args));
    }
    func.replace_uses(|value| {
        std::iter::successors(Some(value), |it| chosen.get(it).copied()).last().unwrap_or(value)
    });
}

/// The block of cheap arithmetic that only this edge leads to, if there is one, and the edge from there.
fn side(func: &Function, entrances: &[usize], edge: Edge) -> (Option<Block>, Edge) {
    let is_cheap = |&value: &Value| match func[value].op {
        Op::Binary(Binary::Div | Binary::Rem | Binary::FDiv) | Op::Unary(Unary::Sqrt) => false,
        ref op => op.is_pure(),
    };
    match &func[edge.to] {
        BlockData { params, insts, exit: Exit::Jump(next), .. }
            if entrances[edge.to.index()] == 1
                && params.is_empty()
                && insts.iter().all(is_cheap) =>
        {
            (Some(edge.to), next.clone())
        }
        _ => (None, edge),
    }
}
