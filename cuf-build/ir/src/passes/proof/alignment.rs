//! Finds the arrays whose elements a GPU could load whole, such as complex numbers, if it knew them to be aligned.
//!
//! Allocations are aligned far beyond 16 bytes, so any section of such an array is aligned as its elements are long.

use std::collections::BTreeMap;

use super::host::Host;
use crate::*;

/// The widest load.
const WIDEST: i64 = 16;

/// The parameters that the proof now requires to be aligned, and to how many bytes.
pub(super) fn require(func: &Function, abi: &KernelAbi, host: &mut Host) -> BTreeMap<u32, u32> {
    // For each parameter, what all its steps are multiples of, and its narrowest access.
    let mut found = BTreeMap::new();
    for inst in func.code() {
        let ty = match inst.op {
            Op::Load(Access::Plain) => inst.ty,
            Op::Store(Access::Plain) => func[inst.args[1]].ty,
            _ => continue,
        };
        let (mut address, mut steps) = (inst.args[0], WIDEST);
        let mut is_subscripted = false;
        while let Inst { op: Op::Offset, args, .. } = &func[address] {
            steps |= strides(func, args[1], 8);
            is_subscripted |= func.constant(args[1]).is_none();
            address = args[0];
        }
        if let Op::Param(param) = func[address].op
            && is_subscripted
            && abi.by_value.get(param as usize).is_none_or(Option::is_none)
        {
            let (all, narrowest) = found.entry(param).or_insert((steps, ty.bytes()));
            (*all, *narrowest) = (*all | steps, ty.bytes().min(*narrowest));
        }
    }
    let align = |(param, (steps, narrowest)): (u32, (i64, u64))| {
        Some((param, 1u32 << steps.trailing_zeros()))
            .filter(|&(_, bytes)| u64::from(bytes) > narrowest)
    };
    let aligned: BTreeMap<_, _> = found.into_iter().filter_map(align).collect();
    for (&param, &bytes) in &aligned {
        let address = host.parameter(param);
        let address = host.emit(Op::Cast(Cast::Bits), &[address], Ty::I64);
        let within = host.binary_const(Binary::And, address, i64::from(bytes) - 1);
        let is_aligned = host.compare_const(Compare::Eq, within, 0);
        host.assume(is_aligned);
    }
    aligned
}

/// The bits of the constant strides in an offset, or 1 if it has none.
fn strides(func: &Function, offset: Value, depth: u32) -> i64 {
    let stride = |term: Value| match &func[term] {
        Inst { op: Op::Const(_), .. } => Some(0),
        Inst { op: Op::Binary(Binary::Mul), args, .. } => func.constant(args[1]),
        Inst { op: Op::Binary(Binary::Add), .. } if depth > 0 => {
            Some(strides(func, term, depth - 1))
        }
        _ => None,
    };
    match &func[offset] {
        Inst { op: Op::Binary(Binary::Add), args, .. } => {
            args.iter().filter_map(|&term| stride(term)).reduce(|a, b| a | b).unwrap_or(1)
        }
        _ => stride(offset).unwrap_or(1),
    }
}
