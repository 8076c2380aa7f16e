//! Keeps the promise of `Op::Guard`, that its cell starts as null, once inlining has settled which
//! function it is in.

use crate::*;

pub(super) fn clear_cells(func: &mut Function) {
    let cells: Vec<_> = func.guards().map(|guard| guard.args[1]).collect();
    for cell in cells {
        let null = func.add(Op::Const(0), &[], Ty::Ptr, Loc::NONE);
        let clear = func.add(Op::Store(Access::Plain), &[cell, null], Ty::Void, func.header.loc);
        func[Block::ENTRY].insts.insert(0, clear);
    }
}
