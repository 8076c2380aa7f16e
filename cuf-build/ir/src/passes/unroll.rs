//! Unrolls the short loops that step through a local array or a constant one.
//!
//! The local then becomes values, and the constant's elements become constants. LLVM would do both, but
//! only after the CPU's vectorizer has seen gathers, and after the checks have been weighed.

use std::collections::{BTreeMap, HashMap};

use super::copy::{Rewrite, Verbatim, rebuild};
use super::simplify;
use crate::cfg::Loop;
use crate::*;

/// Enough for the 27 directions of a lattice.
const MOST_PASSES: usize = 32;
/// The most instructions that a loop may become, and that all of a function's may.
const MOST_IN_LOOP: usize = 2500;
const MOST_IN_FUNCTION: usize = 10_000;
/// A round takes the innermost loops.
const ROUNDS: usize = 3;

pub(super) fn unroll(func: &Function, globals: &BTreeMap<Symbol, Global>) -> Function {
    let mut room = MOST_IN_FUNCTION;
    let mut func = read_tables(func.clone(), globals);
    for _ in 0..ROUNDS {
        let cfg = Cfg::new(&func);
        let Some(loops) = cfg.loops() else { break };
        let (sources, before) = (func.sources(), room);
        for (id, the_loop) in loops.all.iter().enumerate() {
            let code = || the_loop.blocks.iter().flat_map(|&block| &func[block].insts);
            if the_loop.blocks.iter().any(|block| loops.innermost[block.index()] != Some(id))
                || !code().any(|&value| steps_through_own_array(&func, value, globals))
                || code().any(|&value| matches!(func[value].op, Op::Guard(_) | Op::Alloca(_)))
            {
                continue;
            }
            let Some(exit) = only_exit(&func, &cfg, the_loop) else { continue };
            let Some(passes) = count_passes(&func, the_loop, exit, &sources) else { continue };
            let size = passes * code().count();
            if size <= MOST_IN_LOOP.min(room) {
                room -= size;
                write_out(&mut func, &cfg, the_loop, exit, passes);
            }
        }
        if room == before {
            break;
        }
        func = read_tables(simplify(&func), globals);
    }
    func
}

/// The object that an address is at some distance from.
fn base(func: &Function, mut address: Value) -> &Op {
    while func[address].op == Op::Offset {
        address = func[address].args[0];
    }
    &func[address].op
}

fn steps_through_own_array(
    func: &Function,
    value: Value,
    globals: &BTreeMap<Symbol, Global>,
) -> bool {
    let inst = &func[value];
    inst.op == Op::Offset
        && func.constant(inst.args[1]).is_none()
        && match base(func, value) {
            Op::Slot(_) => true,
            Op::Global(symbol) => globals[symbol].space == Space::Table,
            _ => false,
        }
}

/// The block that leaves the loop and the number of that edge, if there is one and each pass reaches it.
fn only_exit(func: &Function, cfg: &Cfg, the_loop: &Loop) -> Option<(Block, usize)> {
    let edges = the_loop.blocks.iter().flat_map(|&block| {
        func[block].exit.edges().iter().enumerate().map(move |(number, edge)| (block, number, edge))
    });
    let mut exits = edges.filter(|(_, _, edge)| !the_loop.blocks.contains(&edge.to));
    let (block, number, _) = exits.next()?;
    let [latch] = the_loop.latches[..] else { return None };
    (exits.next().is_none() && cfg.dominates(block, latch)).then_some((block, number))
}

/// How often the exit is reached, if constants decide that.
fn count_passes(
    func: &Function,
    the_loop: &Loop,
    (exit, number): (Block, usize),
    sources: &[Vec<Value>],
) -> Option<usize> {
    let (params, condition) = (&func[the_loop.header].params, func[exit].exit.operand()?);
    let back = func[the_loop.latches[0]].exit.edges().iter().find(|it| it.to == the_loop.header)?;
    // A builder folds what is constant, and that is all that is wanted of it.
    let mut folder = Builder::new(Header::default());
    let mut known = HashMap::new();
    for (&param, next) in params.iter().zip(&back.args) {
        let firsts: Vec<_> = sources[param.index()].iter().filter(|&it| it != next).collect();
        if let ([first], 2) = (&firsts[..], sources[param.index()].len()) {
            known.extend(func.constant(**first).map(|bits| (param, bits)));
        }
    }
    for passes in 1..=MOST_PASSES + 1 {
        let bits = |known: &HashMap<Value, i64>, value: Value| {
            func.constant(value).or(known.get(&value).copied())
        };
        for &value in the_loop.blocks.iter().flat_map(|&block| &func[block].insts) {
            let Inst { op, args, ty, loc: _ } = &func[value];
            let constant = |&arg: &Value| Some(folder.int(func[arg].ty, bits(&known, arg)?));
            let args = op.is_pure().then(|| args.iter().map(constant).collect::<Option<Vec<_>>>());
            if let Some(folded) = args.flatten().and_then(|args| folder.fold(op, &args, *ty)) {
                known.extend(folder.known(folded).map(|bits| (value, bits)));
            }
        }
        if (bits(&known, condition)? != 0) == (number == 0) {
            return Some(passes);
        }
        let next = |(&param, &arg)| Some((param, bits(&known, arg)?));
        known = params.iter().zip(&back.args).filter_map(next).collect();
    }
    None
}

/// Puts copies of the loop before it. It is itself the last pass, so what follows still uses its values.
fn write_out(
    func: &mut Function,
    cfg: &Cfg,
    the_loop: &Loop,
    (exit, number): (Block, usize),
    passes: usize,
) {
    let mut start = the_loop.header;
    for _ in 1..passes {
        let (mut values, mut blocks) = (HashMap::new(), HashMap::new());
        for &block in &the_loop.blocks {
            let types: Vec<_> = func[block].params.iter().map(|&param| func[param].ty).collect();
            let copy = func.add_block(&types);
            values
                .extend(func[block].params.iter().copied().zip(func[copy].params.iter().copied()));
            blocks.insert(block, copy);
        }
        for &block in &the_loop.blocks {
            let copy_of = |values: &HashMap<Value, Value>, value: Value| {
                values.get(&value).copied().unwrap_or(value)
            };
            let BlockData { params: _, insts, exit: mut end, loc } = func[block].clone();
            for value in insts {
                let Inst { op, args, ty, loc } = func[value].clone();
                let args: Vec<_> = args.into_iter().map(|arg| copy_of(&values, arg)).collect();
                let copy = func.add(op, &args, ty, loc);
                values.insert(value, copy);
                func[blocks[&block]].insts.push(copy);
            }
            if block == exit {
                end = Exit::Jump(end.edges()[1 - number].clone());
            } else if let Exit::Branch(condition, _) = &mut end {
                *condition = copy_of(&values, *condition);
            }
            for edge in end.edges_mut() {
                edge.to = if edge.to == the_loop.header { start } else { blocks[&edge.to] };
                edge.args.iter_mut().for_each(|arg| *arg = copy_of(&values, *arg));
            }
            (func[blocks[&block]].exit, func[blocks[&block]].loc) = (end, loc);
        }
        start = blocks[&the_loop.header];
    }
    for &entry in cfg.preds(the_loop.header).iter().filter(|it| !the_loop.latches.contains(it)) {
        let edges = func[entry].exit.edges_mut().iter_mut();
        edges.filter(|edge| edge.to == the_loop.header).for_each(|edge| edge.to = start);
    }
    func[exit].exit = Exit::Jump(func[exit].exit.edges()[number].clone());
}

fn read_tables(func: Function, globals: &BTreeMap<Symbol, Global>) -> Function {
    let is_table =
        |op: &Op| matches!(op, Op::Global(symbol) if globals[symbol].space == Space::Table);
    if func.insts.iter().any(|inst| is_table(&inst.op)) {
        simplify(&rebuild(&func, &mut Tables(globals)))
    } else {
        func
    }
}

/// Replaces a load from a known place in a table by what is there.
struct Tables<'a>(&'a BTreeMap<Symbol, Global>);

impl Tables<'_> {
    fn read(&self, func: &Function, address: Value, ty: Ty) -> Option<i64> {
        let (table, offset) = func.fixed_address(address)?;
        let Op::Global(symbol) = &func[table].op else { return None };
        let table =
            Some(&self.0[symbol]).filter(|it| it.space == Space::Table && it.links.is_empty())?;
        let bytes =
            table.initial.get(usize::try_from(offset).ok()?..)?.get(..ty.bytes() as usize)?;
        Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte)))
    }
}

impl Rewrite for Tables<'_> {
    fn inst(&mut self, to: &mut Builder, inst: &Inst, args: &[Value]) -> Value {
        let is_load = inst.op == Op::Load(Access::Plain) && inst.ty != Ty::Ptr;
        match is_load.then(|| self.read(to.func(), args[0], inst.ty)).flatten() {
            Some(bits) => to.int(inst.ty, bits),
            None => Verbatim.inst(to, inst, args),
        }
    }
}
