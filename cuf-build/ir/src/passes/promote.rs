//! Turns slots into SSA values, where every access is a plain one at a constant offset.
//!
//! A slot is split into pieces, one for each offset, so derived types and small arrays qualify.
//! A piece that is read before it is written gives zero.

use std::collections::BTreeMap;

use crate::*;

/// For each slot that qualifies, the number of the piece at each offset.
type Pieces = Vec<Option<BTreeMap<u64, usize>>>;

pub(super) fn promote(func: &mut Function) {
    let (pieces, types) = find_pieces(func);
    if pieces.iter().all(Option::is_none) {
        return;
    }
    let cfg = Cfg::new(func);
    let added = add_params(func, &cfg, &pieces, &types);
    let zeros: Vec<_> =
        types.iter().map(|&ty| func.add(Op::Const(0), &[], ty, Loc::NONE)).collect();
    let mut children = vec![Vec::new(); func.blocks.len()];
    cfg.order[1..].iter().for_each(|&block| children[cfg.idom(block).index()].push(block));

    enum Step {
        Enter(Block),
        Restore(usize, Value),
    }
    let mut current = zeros.clone();
    let mut loaded: Vec<Value> = func.values().collect();
    let mut steps = vec![Step::Enter(Block::ENTRY)];
    while let Some(step) = steps.pop() {
        let block = match step {
            Step::Enter(block) => block,
            Step::Restore(piece, value) => {
                current[piece] = value;
                continue;
            }
        };
        let mut define = |current: &mut [Value], piece: usize, value| {
            steps.push(Step::Restore(piece, std::mem::replace(&mut current[piece], value)));
        };
        added[block.index()].iter().for_each(|&(piece, param)| define(&mut current, piece, param));
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.retain(|&value| {
            let inst = &func[value];
            let Some(touched) = touched(func, &pieces, inst) else { return true };
            for piece in touched {
                match inst.op {
                    Op::Load(_) => loaded[value.index()] = current[piece],
                    Op::Store(_) => define(&mut current, piece, loaded[inst.args[1].index()]),
                    _ => define(&mut current, piece, zeros[piece]),
                }
            }
            false
        });
        func[block].insts = insts;
        for edge in func[block].exit.edges_mut() {
            edge.args.extend(added[edge.to.index()].iter().map(|&(piece, _)| current[piece]));
        }
        steps.extend(children[block.index()].iter().map(|&child| Step::Enter(child)));
    }
    func.replace_uses(|value| loaded[value.index()]);
}

/// The slot that `address` points into, and how far, if both are known.
fn locate(func: &Function, address: Value) -> Option<(Slot, u64)> {
    let (base, offset) = func.fixed_address(address)?;
    let Op::Slot(slot) = func[base].op else { return None };
    Some((slot, offset))
}

/// The pieces that an instruction reads or writes, if it is an access to a slot that qualifies.
fn touched<'a>(
    func: &Function,
    pieces: &'a Pieces,
    inst: &Inst,
) -> Option<impl Iterator<Item = usize> + use<'a>> {
    let bytes = match inst.op {
        Op::Load(_) | Op::Store(_) => 1,
        Op::Clear(_) => func.constant(inst.args[1])? as u64,
        _ => return None,
    };
    let (slot, offset) = locate(func, inst.args[0])?;
    Some(
        pieces[slot.index()]
            .as_ref()?
            .range(offset..offset.saturating_add(bytes))
            .map(|(_, &piece)| piece),
    )
}

fn find_pieces(func: &Function) -> (Pieces, Vec<Ty>) {
    let mut accesses = vec![Some(BTreeMap::<u64, Ty>::new()); func.slots.len()];
    for block in &func.blocks {
        for (slot, _) in block.exit.uses().filter_map(|value| locate(func, value)) {
            accesses[slot.index()] = None;
        }
        for &value in &block.insts {
            let inst = &func[value];
            for (slot, offset) in inst.args.iter().filter_map(|&arg| locate(func, arg)) {
                let Some(seen) = &mut accesses[slot.index()] else { continue };
                let mut access = |ty| *seen.entry(offset).or_insert(ty) == ty;
                let fits = match inst.op {
                    Op::Load(Access::Plain | Access::Known(_)) => access(inst.ty),
                    // A slot whose address is stored can be reached from anywhere.
                    Op::Store(Access::Plain | Access::Known(_)) => {
                        locate(func, inst.args[1]).is_none_or(|(stored, _)| stored != slot)
                            && access(func[inst.args[1]].ty)
                    }
                    Op::Clear(_) => func.constant(inst.args[1]).is_some(),
                    Op::Offset => locate(func, value).is_some(),
                    _ => false,
                };
                if !fits {
                    accesses[slot.index()] = None;
                }
            }
        }
    }
    let mut types = Vec::new();
    let number = |seen: Option<BTreeMap<u64, Ty>>| {
        let seen = seen?;
        let ends = seen.iter().map(|(offset, ty)| offset + ty.bytes());
        if ends.zip(seen.keys().skip(1)).any(|(end, &next)| end > next) {
            return None;
        }
        let first = types.len();
        types.extend(seen.values());
        Some(seen.into_keys().zip(first..).collect())
    };
    (accesses.into_iter().map(number).collect(), types)
}

/// Gives each piece a parameter wherever two of its definitions meet.
fn add_params(
    func: &mut Function,
    cfg: &Cfg,
    pieces: &Pieces,
    types: &[Ty],
) -> Vec<Vec<(usize, Value)>> {
    let mut frontiers = vec![Vec::new(); func.blocks.len()];
    let mut writers = vec![Vec::new(); types.len()];
    for &block in &cfg.order {
        for &pred in cfg.preds(block) {
            let mut runner = pred;
            while runner != cfg.idom(block) && frontiers[runner.index()].last() != Some(&block) {
                frontiers[runner.index()].push(block);
                runner = cfg.idom(runner);
            }
        }
        let writes = func[block]
            .insts
            .iter()
            .map(|&v| &func[v])
            .filter(|inst| !matches!(inst.op, Op::Load(_)));
        for piece in writes.filter_map(|inst| touched(func, pieces, inst)).flatten() {
            writers[piece].push(block);
        }
    }
    let mut added: Vec<Vec<(usize, Value)>> = vec![Vec::new(); func.blocks.len()];
    for (piece, mut work) in writers.into_iter().enumerate() {
        while let Some(block) = work.pop() {
            for &join in &frontiers[block.index()] {
                if added[join.index()].last().is_none_or(|&(last, _)| last != piece) {
                    let param = func.add(Op::BlockParam, &[], types[piece], Loc::NONE);
                    func[join].params.push(param);
                    added[join.index()].push((piece, param));
                    work.push(join);
                }
            }
        }
    }
    added
}
