//! What a kernel can assume of its launch: checks made once by the host, and unit strides.

use super::copy::{Verbatim, rebuild_with};
use super::simplify;
use crate::*;

/// Gives the kernel its own copy of each by-value aggregate that it writes.
pub(super) fn copy_written_values(func: &Function, abi: &KernelAbi, effects: &Effects) -> Function {
    rebuild_with(func, &mut Verbatim, |to, params| {
        for &param in &effects.written_params {
            if let Some(layout) = abi.by_value[param as usize] {
                let (copy, bytes) = (to.slot(layout), to.long(layout.size as i64));
                let original = std::mem::replace(&mut params[param as usize], copy);
                to.emit(Op::Copy(layout.align as u32), &[copy, original, bytes], Ty::Void);
            }
        }
    })
}

/// Moves the size checks that every thread would make alike into a function of their own.
pub(super) fn hoist_checks(func: &mut Function, abi: &KernelAbi, effects: &Effects) -> Function {
    let mut check = func.clone();
    let mut known: Vec<bool> = func.insts.iter().map(|inst| is_given(&inst.op)).collect();
    let mut hoisted = Vec::new();
    let mut kept = Vec::new();
    let mut after_write = false;
    for &value in &func[Block::ENTRY].insts {
        let inst = &func[value];
        after_write |= inst.op.has_effect() && !matches!(inst.op, Op::Check(_));
        let movable = match &inst.op {
            // A by-value aggregate is as the host packed it, until the kernel may have written there.
            Op::Load(Access::Plain) => aggregate_at(func, &abi.by_value, inst.args[0], inst.ty)
                .is_some_and(|param| !(after_write && effects.written_params.contains(&param))),
            Op::Check(site) => matches!(
                site.kind,
                FaultKind::ArraySize
                    | FaultKind::SharedMemory
                    | FaultKind::Overflow
                    | FaultKind::DivisionByZero
            ),
            // The host would compute another value than the GPU.
            Op::Binary(Binary::Estimate(_)) => false,
            op => op.is_pure(),
        };
        known[value.index()] = movable && inst.args.iter().all(|arg| known[arg.index()]);
        if known[value.index()] {
            hoisted.push(value);
        }
        if !known[value.index()] || !inst.op.has_effect() {
            kept.push(value);
        }
    }
    func[Block::ENTRY].insts = kept;
    *func = simplify(func);
    check.blocks = vec![BlockData { insts: hoisted, ..BlockData::default() }];
    simplify(&check)
}

/// The kernel for assumed-shape arguments whose elements are adjacent in dimension 1.
pub(super) fn with_unit_strides(func: &Function, abi: &KernelAbi) -> Option<Function> {
    (!abi.unit_strides.is_empty()).then(|| {
        simplify(&rebuild_with(func, &mut Verbatim, |to, params| {
            for &(param, bytes) in &abi.unit_strides {
                params[param as usize] = to.long(bytes);
            }
        }))
    })
}

/// Whether the host knows a floating value before the launch.
pub(super) fn is_given(op: &Op) -> bool {
    use Special::*;
    matches!(op, Op::Const(_) | Op::Param(_) | Op::Special(BlockDim(_) | GridDim(_) | SharedBytes))
}

/// The by-value aggregate that holds all of a load. The host makes such a load even where a check would stop a thread.
pub(super) fn aggregate_at(
    func: &Function,
    by_value: &[Option<Layout>],
    address: Value,
    ty: Ty,
) -> Option<u32> {
    let (base, offset) = func.fixed_address(address)?;
    let Op::Param(param) = func[base].op else { return None };
    let layout = (*by_value.get(param as usize)?)?;
    (offset.saturating_add(ty.bytes()) <= layout.size).then_some(param)
}
