//! Guesses which varying values are nearly always evenly spaced, such as a clamped or wrapped
//! subscript. Code that acts on a guess tests it first.

use super::slots::slot_of;
use super::{Plan, Shape};
use crate::*;

/// Enough for a value that a loop's later passes scatter to lose the guess of its first.
const ROUNDS: usize = 3;

/// For each value, the likely step from lane to lane.
pub(super) fn trends(plan: &Plan) -> Vec<Option<i64>> {
    let func = &plan.func;
    let sources = func.sources();
    let mut trends: Vec<_> = plan.shapes.iter().map(|shape| shape.step()).collect();
    let mut seen: Vec<_> = plan.shapes.iter().map(|&shape| shape != Shape::Varying).collect();
    for _ in 0..ROUNDS {
        for block in plan.order.iter().map(|&block| &func[block]) {
            for &value in block.params.iter().chain(&block.insts) {
                if plan.shape(value) != Shape::Varying {
                    continue;
                }
                trends[value.index()] = if func[value].op == Op::BlockParam {
                    let brought = sources[value.index()].iter().filter(|arg| seen[arg.index()]);
                    // Lanes that chose among shared values are likely to have chosen differently.
                    steepest(brought.map(|arg| trends[arg.index()]))
                        .filter(|&step| step != 0 || !plan.is_merged(value))
                } else if let Some(stored) = stored_beside(plan, value, &trends) {
                    steepest(stored.filter(|it| seen[it.index()]).map(|it| trends[it.index()]))
                } else {
                    result(func, &func[value], &trends)
                };
                seen[value.index()] = true;
            }
        }
    }
    trends
}

/// All that is stored in a local array, if `value` is an element of it that all lanes pick alike.
fn stored_beside<'a>(
    plan: &'a Plan,
    value: Value,
    trends: &[Option<i64>],
) -> Option<impl Iterator<Item = Value> + use<'a>> {
    let (func, inst) = (&plan.func, &plan.func[value]);
    let address = *inst.args.first().filter(|_| matches!(inst.op, Op::Load(_)))?;
    let alike =
        inst.ty == Ty::I32 && trends[address.index()] == Some(plan.interleaved(address)? as i64);
    let slot = slot_of(func, address);
    let stores = func
        .code()
        .filter(move |it| matches!(it.op, Op::Store(_)) && slot_of(func, it.args[0]) == slot);
    alike.then(|| stores.map(|store| store.args[1]))
}

fn steepest(steps: impl Iterator<Item = Option<i64>>) -> Option<i64> {
    steps.collect::<Option<Vec<_>>>()?.into_iter().max_by_key(|step| step.unsigned_abs())
}

fn result(func: &Function, inst: &Inst, trends: &[Option<i64>]) -> Option<i64> {
    use Binary::*;
    let steps = inst.args.iter().map(|arg| trends[arg.index()]).collect::<Option<Vec<_>>>()?;
    let constant = || func.constant(inst.args[1]);
    match (&inst.op, &steps[..]) {
        (Op::Load(_), [0]) | (Op::Compare(_), _) => Some(0),
        (op, _) if op.is_pure() && steps.iter().all(|&step| step == 0) => Some(0),
        (Op::Binary(Add) | Op::Offset, &[a, b]) => a.checked_add(b),
        (Op::Binary(Sub), &[a, b]) => a.checked_sub(b),
        (Op::Binary(Mul), &[a, 0]) => a.checked_mul(constant()?),
        (Op::Binary(Min | Max), &[a, b]) | (Op::Select, &[_, a, b]) => {
            steepest([Some(a), Some(b)].into_iter())
        }
        // A small modulus or divisor changes within every vector.
        (Op::Binary(Rem | And), &[a, 0]) if constant().is_none_or(|c| c >= 31) => Some(a),
        (Op::Binary(Div), [1, 0]) if constant().is_none_or(|c| c >= 32) => Some(0),
        (Op::Binary(LShr | AShr), [1, 0]) if constant().is_some_and(|c| c >= 5) => Some(0),
        // The sign test of `modulo`.
        (Op::Binary(Xor), &[a, 0]) if constant().is_none() => Some(a),
        (Op::Cast(Cast::Signed | Cast::Index), &[a]) => Some(a),
        _ => None,
    }
}
