//! Gives a loop's counter a twin of 64 bits, for the subscripts that are the counter plus a constant.
//!
//! A `do` loop may end at `huge(i)`, so LLVM cannot tell that the counter does not wrap. It would widen each
//! such subscript by itself, where with the twin it steps one address and adds constants to that.

use crate::cfg::Loop;
use crate::*;

pub(super) fn widen_counters(func: &mut Function) {
    let cfg = Cfg::new(func);
    let Some(loops) = cfg.loops() else { return };
    let mut twins = vec![None; func.insts.len()];
    let homes = func.homes();
    // Such a loop is not unrolled, and compares more cheaply in 32 bits.
    let checks =
        |&block: &Block| func[block].insts.iter().any(|&it| matches!(func[it].op, Op::Check(_)));
    let has_checks: Vec<_> = loops.all.iter().map(|it| it.blocks.iter().any(checks)).collect();
    for value in func.placed() {
        // A stride that is not constant is best multiplied by 32 bits.
        let Inst { op: Op::Binary(Binary::Mul), args, .. } = &func[value] else { continue };
        let (index, Some(_)) = (args[0], func.constant(args[1])) else { continue };
        let Inst { op: Op::Cast(Cast::Index), args, .. } = &func[index] else { continue };
        let (counter, shift) =
            func.with_constant(args[0], &Op::Binary(Binary::Add)).unwrap_or((args[0], 0));
        let innermost = |value: Value| loops.innermost[homes[value.index()]?.index()];
        let Some(id) = innermost(index) else { continue };
        let (the_loop, header) = (&loops.all[id], loops.all[id].header);
        if homes[counter.index()] != Some(header) || func[counter].ty != Ty::I32 || has_checks[id] {
            continue;
        }
        let Some(step) = step_without_wrap(func, the_loop, counter) else { continue };
        let twin = *twins[counter.index()]
            .get_or_insert_with(|| add_twin(func, &cfg, header, counter, step));

        let shift = func.add(Op::Const(shift), &[], Ty::I64, Loc::NONE);
        (func[index].op, func[index].args) = (Op::Binary(Binary::Add), vec![twin, shift]);
    }
}

/// 1 or -1, if the loop goes round only while its counter is short of some limit in that direction.
fn step_without_wrap(func: &Function, the_loop: &Loop, counter: Value) -> Option<i64> {
    let [latch] = the_loop.latches[..] else { return None };
    let Exit::Branch(test, [again, other]) = &func[latch].exit else { return None };
    let position = func[the_loop.header].params.iter().position(|&param| param == counter)?;
    let is_plain = again.to == the_loop.header
        && other.to != the_loop.header
        && func[*test].op == Op::Compare(Compare::Lt);
    let (of, step) = func
        .with_constant(*again.args.get(position).filter(|_| is_plain)?, &Op::Binary(Binary::Add))?;
    (of == counter && step.abs() == 1 && func[*test].args[usize::from(step < 0)] == counter)
        .then_some(step)
}

fn add_twin(func: &mut Function, cfg: &Cfg, header: Block, counter: Value, step: i64) -> Value {
    let position =
        func[header].params.iter().position(|&param| param == counter).unwrap_or_default();
    let twin = func.add(Op::BlockParam, &[], Ty::I64, Loc::NONE);
    func[header].params.push(twin);
    let mut preds = cfg.preds(header).to_vec();
    preds.dedup();
    let edges = |&pred: &Block| (0..func[pred].exit.edges().len()).map(move |edge| (pred, edge));
    let edges = preds
        .iter()
        .flat_map(edges)
        .filter(|&(pred, edge)| func[pred].exit.edges()[edge].to == header);
    for (pred, edge) in edges.collect::<Vec<_>>() {
        let (brought, loc) = (func[pred].exit.edges()[edge].args[position], func[pred].loc);
        let wide = if cfg.retreats(pred, header) {
            let step = func.add(Op::Const(step), &[], Ty::I64, Loc::NONE);
            func.add(Op::Binary(Binary::Add), &[twin, step], Ty::I64, loc)
        } else {
            func.add(Op::Cast(Cast::Signed), &[brought], Ty::I64, loc)
        };
        func[pred].insts.push(wide);
        func[pred].exit.edges_mut()[edge].args.push(wide);
    }
    twin
}
