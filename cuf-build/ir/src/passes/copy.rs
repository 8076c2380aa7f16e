//! Copies a function's body through a builder: the one mechanism behind folding, inlining and
//! specializing. The copy has only reachable blocks, with straight runs of them merged.

use crate::*;

/// What a pass changes while a body is copied.
pub(super) trait Rewrite {
    /// Emits what stands for `inst`, whose operands have become `args`.
    fn inst(&mut self, to: &mut Builder, inst: &Inst, args: &[Value]) -> Value {
        to.emit(inst.op.clone(), args, inst.ty)
    }
}

/// Changes nothing.
pub(super) struct Verbatim;

impl Rewrite for Verbatim {}

/// A copy of `func` with the same parameters.
pub(super) fn rebuild(func: &Function, rewrite: &mut dyn Rewrite) -> Function {
    rebuild_with(func, rewrite, |_, _| {})
}

/// A copy of `func`, after a prologue that may change what stands for each parameter.
pub(super) fn rebuild_with(
    func: &Function,
    rewrite: &mut dyn Rewrite,
    prologue: impl FnOnce(&mut Builder, &mut [Value]),
) -> Function {
    let mut to = Builder::new(func.header.clone());
    let mut params: Vec<_> = (0..func.header.params.len() as u32).map(|i| to.param(i)).collect();
    prologue(&mut to, &mut params);
    copy_body(&mut to, func, &params, None, rewrite);
    let mut func = to.finish();
    drop_unreachable(&mut func);
    func
}

/// Copies `from` to where `to` stands. Its returns jump to `after`, if there is one.
pub(super) fn copy_body(
    to: &mut Builder,
    from: &Function,
    params: &[Value],
    after: Option<Block>,
    rewrite: &mut dyn Rewrite,
) {
    let cfg = Cfg::new(from);
    let mut copier = Copier {
        from,
        params,
        caller_loc: to.loc,
        values: vec![None; from.insts.len()],
        slots: vec![None; from.slots.len()],
        blocks: vec![None; from.blocks.len()],
    };
    copier.run(to, &cfg, Block::ENTRY, after, rewrite);
    // A folded branch can leave a block of an irreducible loop to be reached only from a later one.
    let mut done = vec![false; from.blocks.len()];
    let mut progress = true;
    while std::mem::take(&mut progress) {
        for &block in &cfg.order {
            let Some(copy) = copier.blocks[block.index()] else { continue };
            if !std::mem::replace(&mut done[block.index()], true) {
                progress = true;
                let args = to.enter(copy);
                copier.bind(block, &args);
                copier.run(to, &cfg, block, after, rewrite);
            }
        }
    }
}

struct Copier<'a> {
    from: &'a Function,
    params: &'a [Value],
    caller_loc: Loc,
    values: Vec<Option<Value>>,
    slots: Vec<Option<Value>>,
    blocks: Vec<Option<Block>>,
}

impl Copier<'_> {
    /// Copies `block`, and each block after it that nothing else jumps to.
    fn run(
        &mut self,
        to: &mut Builder,
        cfg: &Cfg,
        mut block: Block,
        after: Option<Block>,
        rewrite: &mut dyn Rewrite,
    ) {
        loop {
            let data = &self.from[block];
            for &value in &data.insts {
                let inst = &self.from[value];
                let args = self.list(to, &inst.args);
                self.locate(to, inst.loc);
                self.values[value.index()] = Some(rewrite.inst(to, inst, &args));
            }
            self.locate(to, data.loc);
            let edge = match &data.exit {
                Exit::Jump(edge) => edge,
                Exit::Branch(condition, [then, otherwise]) => {
                    let condition = self.value(to, *condition);
                    match to.known(condition) {
                        Some(0) => otherwise,
                        Some(_) => then,
                        None => {
                            let edges = [then, otherwise].map(|edge| self.edge(to, edge));
                            return to.exit(Exit::Branch(condition, edges));
                        }
                    }
                }
                Exit::Return(result) => {
                    let result = result.map(|value| self.value(to, value));
                    return match after {
                        Some(after) => to.jump(after, result.as_slice()),
                        None => to.exit(Exit::Return(result)),
                    };
                }
            };
            if cfg.preds(edge.to).len() > 1 {
                let edge = self.edge(to, edge);
                return to.exit(Exit::Jump(edge));
            }
            let args = self.list(to, &edge.args);
            self.bind(edge.to, &args);
            block = edge.to;
        }
    }

    fn locate(&self, to: &mut Builder, loc: Loc) {
        to.loc = if loc == Loc::NONE { self.caller_loc } else { loc };
    }

    fn bind(&mut self, block: Block, args: &[Value]) {
        for (param, &arg) in self.from[block].params.iter().zip(args) {
            self.values[param.index()] = Some(arg);
        }
    }

    fn edge(&mut self, to: &mut Builder, edge: &Edge) -> Edge {
        let args = self.list(to, &edge.args);
        let types: Vec<_> = args.iter().map(|&arg| to.ty(arg)).collect();
        Edge { to: *self.blocks[edge.to.index()].get_or_insert_with(|| to.block(&types)), args }
    }

    fn list(&mut self, to: &mut Builder, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.value(to, value)).collect()
    }

    fn value(&mut self, to: &mut Builder, value: Value) -> Value {
        if let Some(copy) = self.values[value.index()] {
            return copy;
        }
        let inst = &self.from[value];
        let copy = match inst.op {
            Op::Param(index) => self.params[index as usize],
            Op::Slot(slot) => {
                *self.slots[slot.index()].get_or_insert_with(|| to.slot(self.from[slot]))
            }
            _ => {
                assert!(
                    inst.op.is_floating(),
                    "`{}` is used before it is defined",
                    self.from.describe(value)
                );
                to.emit(inst.op.clone(), &[], inst.ty)
            }
        };
        self.values[value.index()] = Some(copy);
        copy
    }
}

/// Removes the blocks that a builder leaves after each exit, and numbers the rest in order.
fn drop_unreachable(func: &mut Function) {
    let order = Cfg::new(func).order;
    let mut numbers = vec![Block::ENTRY; func.blocks.len()];
    for (new, old) in func.block_ids().zip(&order) {
        numbers[old.index()] = new;
    }
    func.blocks = order.iter().map(|&block| std::mem::take(&mut func[block])).collect();
    for edge in func.blocks.iter_mut().flat_map(|block| block.exit.edges_mut()) {
        edge.to = numbers[edge.to.index()];
    }
}
