//! Gives a kernel the form that a plan needs, and the stops that only the CPU needs.

use std::collections::{BTreeMap, BTreeSet};

use super::reach::{self, Memory};
use crate::passes::{Root, roots};
use crate::*;

/// Deep enough for the address of an element of an array of rank 4.
const ADDRESS_DEPTH: usize = 6;

pub(super) fn prepare(kernel: &Function, globals: &BTreeMap<Symbol, Global>) -> Function {
    let mut func = kernel.clone();
    super::choose::flatten_branches(&mut func);
    tidy_loops(&mut func);
    copy_results(&mut func);
    add_reconvergence(&mut func);
    add_yields(&mut func, globals);
    split_at_stops(&mut func);
    copy_addresses(&mut func);
    func
}

/// Repeats in each block the arithmetic that makes its addresses and checks out of subscripts. The
/// subscripts then pass between blocks, in vectors of half the size, and an access can see its terms.
fn copy_addresses(func: &mut Function) {
    let homes = func.homes();
    for block in func.block_ids() {
        let mut copies = BTreeMap::new();
        for value in std::mem::take(&mut func[block].insts) {
            let accesses =
                matches!(func[value].op, Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::Check(_));
            if accesses || makes_address(func, value) {
                copy_operands(func, value, (block, &homes), &mut copies, ADDRESS_DEPTH);
            }
            func[block].insts.push(value);
        }
    }
}

fn copy_operands(
    func: &mut Function,
    user: Value,
    (block, homes): (Block, &[Option<Block>]),
    copies: &mut BTreeMap<Value, Value>,
    depth: usize,
) {
    for (position, arg) in func[user].args.clone().into_iter().enumerate() {
        // A copy made for another block has no home here, and is copied in its turn.
        let is_here = homes.get(arg.index()) == Some(&Some(block));
        if depth == 0 || is_here || !makes_address(func, arg) {
            continue;
        }
        if !copies.contains_key(&arg) {
            let Inst { op, args, ty, loc } = func[arg].clone();
            let copy = func.add(op, &args, ty, loc);
            copy_operands(func, copy, (block, homes), copies, depth - 1);
            func[block].insts.push(copy);
            copies.insert(arg, copy);
        }
        func[user].args[position] = copies[&arg];
    }
}

fn makes_address(func: &Function, value: Value) -> bool {
    match func[value].op {
        Op::Offset | Op::Cast(Cast::Index) | Op::Compare(Compare::Below) => true,
        Op::Binary(Binary::Add | Binary::Mul) => func[value].ty == Ty::I64,
        _ => false,
    }
}

/// Gives each loop one edge in and one back edge, each from a block of its own.
pub(super) fn tidy_loops(func: &mut Function) {
    let cfg = Cfg::new(func);
    for l in cfg.loops().iter().flat_map(|loops| &loops.all) {
        let types: Vec<_> = func[l.header].params.iter().map(|&param| func[param].ty).collect();
        let [before, latch] = [(); 2].map(|()| {
            let block = func.add_block(&types);
            func[block].exit = Exit::Jump(Edge { to: l.header, args: func[block].params.clone() });
            func[block].loc = func[l.latches[0]].loc;
            block
        });
        for &pred in cfg.preds(l.header) {
            for edge in func[pred].exit.edges_mut().iter_mut().filter(|edge| edge.to == l.header) {
                edge.to = if cfg.retreats(pred, l.header) { latch } else { before };
            }
        }
    }
}

/// Makes the code after a loop use copies of the loop's integers. If lanes leave apart, only the
/// copies then vary for that, and a counter is still a scalar in the loop.
fn copy_results(func: &mut Function) {
    let cfg = Cfg::new(func);
    let Some(loops) = cfg.loops() else { return };
    let (homes, always) = (func.homes(), func.add(Op::Const(-1), &[], Ty::I1, Loc::NONE));
    let mut copies = BTreeMap::new();
    for &block in &cfg.order {
        let is_result = |&value: &Value| {
            let within = homes
                .get(value.index())
                .copied()
                .flatten()
                .and_then(|it| loops.innermost[it.index()]);
            matches!(func[value].ty, Ty::I32 | Ty::I64)
                && within.is_some_and(|id| !loops.contains(id, block))
        };
        let results: BTreeSet<_> = func.uses(block).filter(is_result).collect();
        for &value in &results {
            copies.entry(value).or_insert_with(|| {
                let home = homes[value.index()].expect("it is in a loop");
                let copy =
                    func.add(Op::Select, &[always, value, value], func[value].ty, func[home].loc);
                func[home].insts.push(copy);
                copy
            });
        }
        let replace = |value: &mut Value| {
            if results.contains(value) {
                *value = copies[value];
            }
        };
        for value in func[block].insts.clone() {
            func[value].args.iter_mut().for_each(replace);
        }
        func[block].exit.edges_mut().iter_mut().flat_map(|edge| &mut edge.args).for_each(replace);
    }
}

/// Makes a warp's lanes start each pass of a loop together, if the loop has an operation that
/// takes "the lanes that are here". Otherwise lanes that skipped one would run a pass ahead.
fn add_reconvergence(func: &mut Function) {
    for l in Cfg::new(func).loops().iter().flat_map(|loops| &loops.all) {
        if l.blocks
            .iter()
            .flat_map(|&block| &func[block].insts)
            .any(|&value| is_maskless(func, value))
        {
            let latch = l.latches[0];
            let mask = func.add(Op::Const(0), &[], Ty::I32, Loc::NONE);
            let wait = func.add(Op::Sync(Sync::ActiveMask), &[mask], Ty::Void, func[latch].loc);
            func[latch].insts.push(wait);
        }
    }
}

/// Whether an instruction is a warp operation among the lanes that are there together.
pub(super) fn is_maskless(func: &Function, value: Value) -> bool {
    matches!(func[value].op, Op::Sync(sync) if sync.is_warp() && func.constant(func[value].args[0]) == Some(0))
}

/// Lets other threads run wherever one may be spinning. Also before each volatile access to shared
/// memory, since much real code relies on a warp making those in step.
fn add_yields(func: &mut Function, globals: &BTreeMap<Symbol, Global>) {
    let roots = roots(func);
    let is_shared = |root: &Root| match root {
        Root::Param(_) => false,
        Root::Global(symbol) => globals[symbol].space == Space::Shared,
        Root::DynamicShared | Root::Unknown => true,
    };
    let memories = reach::memories(func, |symbol| globals[symbol].space);
    let whole_warp = func.add(Op::Const(-1), &[], Ty::I32, Loc::NONE);
    for block in func.block_ids() {
        for value in std::mem::take(&mut func[block].insts) {
            let (loc, inst) = (func[value].loc, &mut func[value]);
            let mask = match &mut inst.op {
                Op::Poll => Some(&[][..]),
                Op::Load(access @ Access::Volatile) | Op::Store(access @ Access::Volatile) => {
                    let address = inst.args[0].index();
                    // No other thread of the host can be watching.
                    if memories[address] == Memory::Shared {
                        *access = Access::Plain;
                    }
                    roots[address]
                        .iter()
                        .any(is_shared)
                        .then_some(std::slice::from_ref(&whole_warp))
                }
                _ => None,
            };
            if let Some(mask) = mask {
                let stop = func.add(Op::Sync(Sync::Yield), mask, Ty::Void, loc);
                func[block].insts.push(stop);
            }
            func[block].insts.push(value);
        }
    }
}

fn split_at_stops(func: &mut Function) {
    for mut block in func.block_ids() {
        while let Some(at) =
            func[block].insts.iter().position(|&value| matches!(func[value].op, Op::Sync(_)))
        {
            let rest = func.add_block(&[]);
            func[rest].insts = func[block].insts.split_off(at + 1);
            func[rest].exit = std::mem::replace(&mut func[block].exit, Exit::Jump(rest.into()));
            func[rest].loc = func[block].loc;
            block = rest;
        }
    }
}
