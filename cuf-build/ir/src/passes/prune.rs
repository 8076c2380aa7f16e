//! Removes instructions that nothing needs, and block parameters that are unused or that always
//! receive the same value.

use crate::*;

pub(super) fn prune(func: &mut Function) {
    let sources = func.sources();
    let mut same: Vec<Value> = func.values().collect();
    let find = |same: &[Value], mut value: Value| {
        while same[value.index()] != value {
            value = same[value.index()];
        }
        value
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &param in func.blocks.iter().flat_map(|block| &block.params) {
            let mut others =
                sources[param.index()].iter().map(|&v| find(&same, v)).filter(|&v| v != param);
            if same[param.index()] == param
                && let Some(first) = others.next()
                && others.all(|other| other == first)
            {
                same[param.index()] = first;
                changed = true;
            }
        }
    }
    func.replace_uses(|value| find(&same, value));

    let mut live = vec![false; func.insts.len()];
    let mut work = Vec::new();
    for block in &func.blocks {
        work.extend(block.insts.iter().filter(|&&value| func[value].op.has_effect()));
        work.extend(block.exit.operand());
    }
    while let Some(value) = work.pop() {
        if !std::mem::replace(&mut live[value.index()], true) {
            work.extend(&func[value].args);
            work.extend(sources[value.index()].iter().map(|&source| find(&same, source)));
        }
    }
    let params: Vec<_> = func.blocks.iter().map(|block| block.params.clone()).collect();
    for block in &mut func.blocks {
        block.params.retain(|value| live[value.index()]);
        block.insts.retain(|value| live[value.index()]);
        for edge in block.exit.edges_mut() {
            let mut params = params[edge.to.index()].iter();
            edge.args.retain(|_| params.next().is_some_and(|param| live[param.index()]));
        }
    }
}
