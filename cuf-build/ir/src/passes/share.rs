//! Computes each pure expression once, where one computation of it comes before all the others.

use std::collections::HashMap;

use crate::*;

pub(super) fn share(func: &mut Function) {
    let cfg = Cfg::new(func);
    let mut same: Vec<Value> = func.values().collect();
    let mut seen = HashMap::new();
    for &block in &cfg.order {
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.retain(|&value| {
            let Inst { op, args, ty, loc: _ } = &func[value];
            if !op.is_pure() {
                return true;
            }
            let args: Vec<_> = args.iter().map(|arg| same[arg.index()]).collect();
            let (home, first) = seen.entry((op.clone(), args, *ty)).or_insert((block, value));
            if !cfg.dominates(*home, block) {
                (*home, *first) = (block, value);
            }
            same[value.index()] = *first;
            *first == value
        });
        func[block].insts = insts;
    }
    func.replace_uses(|value| same[value.index()]);
}
