//! Which values a thread must keep while it is stopped.

use std::collections::BTreeMap;

use super::{Plan, Shape};
use crate::*;

/// The most operations that cost no more than saving a value at every stop and restoring it.
const CHEAP: usize = 8;

pub(super) fn is_cheap(plan: &Plan, value: Value) -> bool {
    let (mut work, mut count) = (vec![value], 0);
    while let Some(value) = work.pop() {
        let Inst { op, args, ty, .. } = &plan.func[value];
        let divides = matches!(op, Op::Binary(Binary::Div | Binary::Rem));
        let simple = op.is_pure() && !ty.is_float() && !divides;
        count += usize::from(simple);
        if plan.shape(value) == Shape::Varying || !(simple || op.is_floating()) || count > CHEAP {
            return false;
        }
        work.extend(args);
    }
    true
}

pub(super) fn across_stops(plan: &Plan) -> BTreeMap<Block, Vec<Value>> {
    let func = &plan.func;
    let mut saved: BTreeMap<_, _> =
        plan.order.iter().filter(|&&b| plan.stop(b).is_some()).map(|&b| (b, Vec::new())).collect();
    if saved.is_empty() {
        return saved;
    }
    let cfg = Cfg::new(func);
    let homes = func.homes();
    let mut users = vec![Vec::new(); func.insts.len()];
    for &block in &plan.order {
        func.uses(block).for_each(|value| users[value.index()].push(block));
    }
    // Walks back from each use to the definition, marking the blocks that the value is live into.
    let mut live_in = vec![None; func.blocks.len()];
    for (value, mut work) in func.values().zip(users) {
        let Some(home) = homes[value.index()] else { continue };
        while let Some(block) = work.pop() {
            if block == home || live_in[block.index()].replace(value) == Some(value) {
                continue;
            }
            for &pred in cfg.preds(block) {
                if plan.stop(pred).is_some_and(|stop| stop != value) {
                    saved.entry(pred).or_default().push(value);
                }
                work.push(pred);
            }
        }
    }
    saved
}
