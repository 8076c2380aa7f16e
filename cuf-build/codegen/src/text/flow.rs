//! Writes the slots, blocks and edges of a function that runs on one thread.

use std::collections::HashMap;

use cuf_ir::*;

use super::{Reg, Var, Writer, line};

/// What differs between device code and host code.
pub(crate) trait Flow {
    /// A floating value other than a slot, or nothing if the value is not floating.
    fn floating(&self, w: &mut Writer<'_, '_>, inst: &Inst) -> Option<Reg>;
    fn inst(&self, w: &mut Writer<'_, '_>, value: Value, inst: &Inst, args: &[Reg]) -> Reg;
    /// Writes a return.
    fn leave(&self, w: &mut Writer<'_, '_>, result: Option<Reg>);
}

pub(crate) fn write_blocks(w: &mut Writer<'_, '_>, func: &Function, flow: &dyn Flow) {
    let order = Cfg::new(func).order;
    let mut regs: Vec<Option<Reg>> = vec![None; func.insts.len()];
    let mut vars: Vec<Option<Var>> = vec![None; func.insts.len()];
    for value in order.iter().flat_map(|&block| func.uses(block)) {
        match func[value].op {
            _ if regs[value.index()].is_some() => {}
            Op::Slot(slot) => {
                regs[value.index()] =
                    Some(w.alloca(&format!("[{} x i8]", func[slot].size), func[slot].align))
            }
            _ => regs[value.index()] = flow.floating(w, &func[value]),
        }
    }
    for &param in order.iter().flat_map(|&block| &func[block].params) {
        vars[param.index()] = Some(w.var(func[param].ty, 1));
    }
    let exact = if w.module.checked { HashMap::new() } else { subscript_arithmetic(func) };
    let label = |block: Block| format!("b{}", block.index());
    w.goto("b0");
    for block in order {
        let data = &func[block];
        w.label(&label(block));
        w.locate(data.insts.first().map_or(data.loc, |&first| func[first].loc));
        for param in &data.params {
            regs[param.index()] = vars[param.index()].as_ref().map(|var| w.get(var));
        }
        for &value in &data.insts {
            let inst = &func[value];
            let args: Vec<_> =
                inst.args.iter().filter_map(|arg| regs[arg.index()].clone()).collect();
            w.locate(inst.loc);
            regs[value.index()] = Some(match exact.get(&value) {
                Some(opcode) => w.binary(opcode, &args[0], &args[1]),
                None => flow.inst(w, value, inst, &args),
            });
        }
        w.locate(data.loc);
        let take = |w: &mut Writer<'_, '_>, edge: &Edge| {
            for (param, arg) in func[edge.to].params.iter().zip(&edge.args) {
                if let (Some(var), Some(reg)) = (&vars[param.index()], &regs[arg.index()]) {
                    w.set(var, reg);
                }
            }
            w.goto(&label(edge.to));
        };
        let operand = data.exit.operand().and_then(|value| regs[value.index()].clone());
        match (&data.exit, operand) {
            (Exit::Return(_), _) if func.ends_process(block) => line!(w, "unreachable"),
            (Exit::Return(_), result) => flow.leave(w, result),
            (Exit::Branch(_, edges), Some(condition)) => {
                let labels = edges.each_ref().map(|edge| {
                    if edge.args.is_empty() { label(edge.to) } else { w.fresh("edge") }
                });
                w.branch(&condition, &labels[0], &labels[1]);
                for (edge, own) in edges.iter().zip(&labels).filter(|(e, _)| !e.args.is_empty()) {
                    w.label(own);
                    take(w, edge);
                }
            }
            (exit, _) => take(w, &exit.edges()[0]),
        }
    }
}

/// The sums and products that subscripts are made of, with opcodes that say they do not overflow.
///
/// Unchecked code may assume so, and LLVM can then step an address instead of computing it anew.
/// Other arithmetic still wraps, as hashes and random number generators need.
pub(crate) fn subscript_arithmetic(func: &Function) -> HashMap<Value, &'static str> {
    let sources = func.sources();
    let mut work: Vec<_> = func
        .code()
        .filter(|inst| inst.op == Op::Cast(Cast::Index))
        .map(|inst| inst.args[0])
        .collect();
    let mut seen = vec![false; func.insts.len()];
    let mut exact = HashMap::new();
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut seen[value.index()], true) {
            continue;
        }
        work.extend(&sources[value.index()]);
        let opcode = match func[value].op {
            Op::Binary(Binary::Add) => "add nsw",
            Op::Binary(Binary::Sub) => "sub nsw",
            Op::Binary(Binary::Mul) => "mul nsw",
            _ => continue,
        };
        exact.insert(value, opcode);
        work.extend(&func[value].args);
    }
    exact
}
