//! How each value differs among the lanes that compute it together.

use super::Plan;
use crate::*;

/// Steps are kept small enough that 32 of them cannot carry a subscript round its whole range.
const MAX_INDEX_STEP: u64 = 1 << 20;

/// How a value differs from lane to lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Each lane has this much more than the one before, wrapping. It is kept as lane 0's value.
    Linear(i64),
    /// Anything else. It is kept as a vector.
    Varying,
}

impl Shape {
    /// All lanes have the same value.
    pub const UNIFORM: Shape = Shape::Linear(0);

    /// The step from lane to lane, if there is one.
    pub fn step(self) -> Option<i64> {
        match self {
            Shape::Linear(step) => Some(step),
            Shape::Varying => None,
        }
    }
}

pub(super) fn shapes(plan: &Plan, axes: u8) -> Vec<Shape> {
    let func = &plan.func;
    let floating = |inst: &Inst| match inst.op {
        Op::Special(Special::ThreadIdx(0)) if axes == 1 => Shape::Linear(1),
        Op::Special(Special::ThreadIdx(axis)) if axis < axes => Shape::Varying,
        Op::Special(Special::StackBase) => Shape::Varying,
        Op::Slot(slot) => {
            Shape::Linear(plan.elements[slot.index()].unwrap_or(func[slot].size) as i64)
        }
        _ => Shape::UNIFORM,
    };
    let mut shapes: Vec<_> = func.insts.iter().map(floating).collect();
    // A block parameter takes the shape of the first value that it is brought, until another differs.
    let mut brought = vec![false; func.insts.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &plan.order {
            for &value in &func[block].insts {
                shapes[value.index()] = if plan.is_merged(value) {
                    Shape::Varying
                } else {
                    result(func, value, &shapes)
                };
            }
            for edge in func[block].exit.edges() {
                for (&param, arg) in func[edge.to].params.iter().zip(&edge.args) {
                    let (old, new) = (shapes[param.index()], shapes[arg.index()]);
                    let first = !std::mem::replace(&mut brought[param.index()], true);
                    let shape = if !plan.is_merged(param) && (first || old == new) {
                        new
                    } else {
                        Shape::Varying
                    };
                    changed |= first || shape != old;
                    shapes[param.index()] = shape;
                }
            }
        }
    }
    shapes
}

fn result(func: &Function, value: Value, shapes: &[Shape]) -> Shape {
    let Inst { op, args, ty, .. } = &func[value];
    let steps: Option<Vec<i64>> = args.iter().map(|arg| shapes[arg.index()].step()).collect();
    let step = match (op, steps.as_deref()) {
        (
            Op::Sync(Sync::BarrierAnd | Sync::BarrierOr | Sync::BarrierCount)
            | Op::Clock
            | Op::Timer,
            _,
        ) => Some(0),
        (op, Some(steps)) if steps.iter().all(|&step| step == 0) => {
            (op.is_pure() || matches!(op, Op::Load(_) | Op::MapShared)).then_some(0)
        }
        (Op::Binary(Binary::Add) | Op::Offset, Some(&[a, b])) => Some(a.wrapping_add(b)),
        (Op::Binary(Binary::Sub), Some(&[a, b])) => Some(a.wrapping_sub(b)),
        (Op::Binary(Binary::Mul), Some(&[a, 0])) => {
            func.constant(args[1]).map(|factor| a.wrapping_mul(factor))
        }
        (Op::Binary(op), Some(&[1, 0]))
            if func[args[0]].op == Op::Special(Special::ThreadIdx(0)) =>
        {
            func.constant(args[1]).and_then(|constant| within_warp(*op, constant))
        }
        (Op::Cast(Cast::Index), Some(&[a])) if a.unsigned_abs() <= MAX_INDEX_STEP => Some(a),
        (Op::Cast(Cast::Signed), Some(&[a]))
            if ty.bits() >= 32 && (*ty == Ty::I32 || is_thread_index(func, args[0])) =>
        {
            (func[args[0]].ty.bits() >= 32).then_some(a)
        }
        (Op::Select, Some(&[0, a, b])) if a == b => Some(a),
        _ => None,
    };
    match step {
        Some(0) => Shape::UNIFORM,
        Some(step) => Shape::Linear(ty.wrap(step)),
        None => Shape::Varying,
    }
}

/// The step of `threadIdx%x op constant`, where that is the same in all groups. No group spans a
/// multiple of 32.
fn within_warp(op: Binary, constant: i64) -> Option<i64> {
    match (op, constant, constant % 32) {
        (Binary::And, _, 31 | -1) | (Binary::Rem, 1.., 0) => Some(1),
        (Binary::And, _, 0) | (Binary::Div, 1.., 0) => Some(0),
        (Binary::LShr | Binary::AShr, 5..32, _) => Some(0),
        _ => None,
    }
}

/// Whether a value is `threadIdx` plus a small constant, which cannot wrap.
fn is_thread_index(func: &Function, value: Value) -> bool {
    let inst = &func[value];
    match inst.op {
        Op::Special(Special::ThreadIdx(_)) => true,
        Op::Binary(Binary::Add) => {
            matches!(func[inst.args[0]].op, Op::Special(Special::ThreadIdx(_)))
                && func
                    .constant(inst.args[1])
                    .is_some_and(|constant| constant.unsigned_abs() <= MAX_INDEX_STEP)
        }
        _ => false,
    }
}
