//! Lays local arrays out so that the lanes' copies of each element are adjacent.
//!
//! A subscript that all lanes share then gives one vector, where it would otherwise give a gather.

use crate::*;

/// For each slot that can be interleaved, the size of its elements. That takes accesses of one
/// size, through addresses that go nowhere else.
pub(super) fn element_sizes(func: &Function) -> Vec<Option<u64>> {
    let mut sizes = vec![None; func.slots.len()];
    let mut refused = vec![false; func.slots.len()];
    let mut clears = Vec::new();
    for block in &func.blocks {
        for slot in block.exit.uses().filter_map(|value| slot_of(func, value)) {
            refused[slot.index()] = true;
        }
        for inst in block.insts.iter().map(|&value| &func[value]) {
            for (position, &arg) in inst.args.iter().enumerate() {
                let Some(slot) = slot_of(func, arg) else { continue };
                let mut access = |ty: Ty| {
                    ty != Ty::I1 && *sizes[slot.index()].get_or_insert(ty.bytes()) == ty.bytes()
                };
                refused[slot.index()] |= !match (&inst.op, position) {
                    (Op::Offset, 0) => true,
                    (Op::Load(Access::Plain), 0) => access(inst.ty),
                    (Op::Store(Access::Plain), 0) => access(func[inst.args[1]].ty),
                    (Op::Clear(_), 0) => {
                        clears.push((slot, func.constant(inst.args[1])));
                        matches!(func[arg].op, Op::Slot(_))
                    }
                    _ => false,
                };
            }
        }
    }
    for (slot, bytes) in clears {
        let whole =
            |size| bytes.is_some_and(|bytes| bytes > 0 && (bytes as u64).is_multiple_of(size));
        refused[slot.index()] |= !sizes[slot.index()].is_some_and(whole);
    }
    let keep = |((size, refused), layout): ((Option<u64>, bool), &Layout)| {
        size.filter(|&size| !refused && size <= layout.align)
    };
    sizes.into_iter().zip(refused).zip(&func.slots).map(keep).collect()
}

/// Scales every offset into a slot that has an element size. The slot's own address is then that
/// of the lane's first element.
pub(super) fn interleave(func: &mut Function, sizes: &[Option<u64>], lanes: u32) {
    let factor = func.add(Op::Const(lanes.into()), &[], Ty::I64, Loc::NONE);
    for block in func.block_ids() {
        for value in std::mem::take(&mut func[block].insts) {
            let chosen = slot_of(func, value).is_some_and(|slot| sizes[slot.index()].is_some());
            if chosen {
                let (args, loc) = ([func[value].args[1], factor], func[value].loc);
                let scaled = func.add(Op::Binary(Binary::Mul), &args, Ty::I64, loc);
                func[block].insts.push(scaled);
                func[value].args[1] = scaled;
            }
            func[block].insts.push(value);
        }
    }
}

/// The slot that an address is an offset from.
pub(super) fn slot_of(func: &Function, mut address: Value) -> Option<Slot> {
    loop {
        match func[address].op {
            Op::Slot(slot) => return Some(slot),
            Op::Offset => address = func[address].args[0],
            _ => return None,
        }
    }
}
