//! Finds the maskless warp operations that the whole warp is sure to reach together.
//!
//! A GPU does not promise that lanes come together again after a branch, so `activemask` there may
//! miss some. Where no lane can be anywhere else, a full mask makes the GPU wait for them.

use std::collections::BTreeSet;

use super::{Plan, prepare};
use crate::*;

/// The maskless warp operations of a kernel that every lane reaches, unless it has returned.
pub fn whole_warp_ops(kernel: &Function) -> BTreeSet<Value> {
    let mut whole = BTreeSet::new();
    if !kernel
        .blocks
        .iter()
        .flat_map(|block| &block.insts)
        .any(|&value| prepare::is_maskless(kernel, value))
    {
        return whole;
    }
    let mut func = kernel.clone();
    prepare::tidy_loops(&mut func);
    let elements = vec![None; func.slots.len()];
    let Some(plan) = Plan::diverging(func, 3, elements) else { return whole };
    let returns = |&rank: &usize| {
        let block = &plan.func[plan.order[rank]];
        block.insts.is_empty() && matches!(block.exit, Exit::Return(_))
    };
    // Lanes that are bound for the return may first be held up at an operation of their own.
    let mut apart = false;
    for &block in &plan.order {
        let waiting = &plan.waiting[block.index()];
        let together = waiting.is_empty() || (!apart && waiting.iter().all(returns));
        for &value in &plan.func[block].insts {
            apart |= !together && matches!(plan.func[value].op, Op::Sync(_));
            if together && prepare::is_maskless(&plan.func, value) {
                whole.insert(value);
            }
        }
    }
    whole
}
