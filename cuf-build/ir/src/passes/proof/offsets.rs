//! Computes the offset of an element of an array of rank 2 or more in 32 bits, as CUDA C does.
//!
//! A GPU has only 32-bit multipliers: a product in 64 bits takes three or four instructions.

use std::collections::BTreeMap;

use super::facts::Context;
use super::host::Needs;
use super::position;
use super::ranges::Ranges;
use crate::*;

const DEEPEST: u32 = 24;

/// An offset in bytes, as a sum. The strides and the uniform amounts are values of the proof.
#[derive(Default)]
struct Terms {
    /// Each subscript, and its stride.
    subscripts: Vec<(Value, Value)>,
    /// Uniform amounts, and how many times each counts. One stride then serves all of an element's neighbours.
    amounts: BTreeMap<Value, i64>,
    constant: i64,
}

impl Terms {
    /// Adds a value of the proof so many times. All of this wraps at 64 bits, as the kernel's arithmetic does.
    fn add(&mut self, proof: &Builder, amount: Value, times: i64) {
        let Inst { op, args, .. } = &proof.func()[amount];
        match (op, args.get(1).and_then(|&factor| proof.known(factor))) {
            (Op::Const(bytes), _) => {
                self.constant = self.constant.wrapping_add(bytes.wrapping_mul(times))
            }
            (Op::Binary(Binary::Mul), Some(factor)) => {
                self.add(proof, args[0], factor.wrapping_mul(times))
            }
            _ => {
                let total = self.amounts.entry(amount).or_default();
                *total = total.wrapping_add(times);
            }
        }
    }
}

/// Gives the `Offset` a cheaper operand, whose instructions it appends to `block`. Returns whether it did.
pub(super) fn narrow(
    ranges: &mut Ranges<'_>,
    context: Context,
    to: &mut Function,
    block: Block,
    offset: Value,
) -> bool {
    let (func, one) = (ranges.func, ranges.host.b.long(1));
    let mut terms = Terms::default();
    gather(ranges, func[offset].args[1], one, &mut terms, DEEPEST);
    let constant = |&(_, stride): &(Value, Value)| ranges.host.b.known(stride);
    // A uniform address is computed once for a whole warp.
    let has_amounts = !terms.amounts.is_empty() && !ranges.host.is_uniform(func[offset].args[0]);
    if terms.subscripts.iter().all(|term| constant(term).is_some()) && !has_amounts
        || !ranges.host.has_room(2 * terms.subscripts.len() + terms.amounts.len() + 1)
    {
        return false;
    }
    let mut out = Out { to, block, loc: func[offset].loc };
    // What a loop changes is kept apart from what it does not, which can then be added to the address once.
    let innermost = |block: Block| ranges.loops.as_ref()?.innermost[block.index()];
    let steps = |&(subscript, _): &(Value, Value)| {
        let sum = ranges.sum(position(func, subscript));
        let is_inside = |(atom, _): (Value, i64)| {
            let home = ranges.homes[atom.index()];
            innermost(block).is_some()
                && home.is_some_and(|home| innermost(home) == innermost(block))
        };
        ranges.varying(&sum).any(is_inside)
    };
    let (stepping, fixed): (Vec<_>, Vec<_>) = terms.subscripts.iter().copied().partition(steps);
    let [first, second] = if stepping.len() == 1 {
        [Terms { subscripts: fixed, ..terms }, Terms { subscripts: stepping, ..Terms::default() }]
    } else {
        [terms, Terms::default()]
    };
    let unit =
        first.subscripts.iter().filter_map(|term| ranges.host.b.known(term.1)?.checked_abs());
    let unit =
        unit.filter(|&unit| unit > 0 && first.subscripts.len() + first.amounts.len() > 1).min();
    let bytes = unit.and_then(|unit| in_elements(ranges, context, &first, unit, &mut out));
    let bytes = bytes.or_else(|| by_products(ranges, context, &first, &mut out));
    let Some((first, second)) = bytes.zip(by_products(ranges, context, &second, &mut out)) else {
        return false;
    };
    out.to[offset].args[1] = out.binary(Binary::Add, first, second);
    true
}

/// Adds `factor*value`.
fn gather(ranges: &mut Ranges<'_>, value: Value, factor: Value, terms: &mut Terms, depth: u32) {
    let (func, host) = (ranges.func, &mut ranges.host);
    match (&func[value].op, &func[value].args[..]) {
        (op, _)
            if host.is_uniform(value)
                && (*op != Op::Binary(Binary::Add) || depth <= DEEPEST / 2) =>
        {
            let copy = host.copy(func, value);
            let bytes = host.binary(Binary::Mul, copy, factor);
            terms.add(&host.b, bytes, 1);
        }
        (Op::Binary(Binary::Add), &[a, b]) if depth > 0 => {
            gather(ranges, a, factor, terms, depth - 1);
            gather(ranges, b, factor, terms, depth / 2);
        }
        (Op::Binary(Binary::Mul), &[a, b]) if depth > 0 && host.is_uniform(b) => {
            let stride = host.copy(func, b);
            let factor = host.binary(Binary::Mul, stride, factor);
            gather(ranges, a, factor, terms, depth - 1);
        }
        _ => terms.subscripts.push((value, factor)),
    }
}

/// `unit*(the sum in 32 bits) + constant`, if the subscripts have ranges that let the sum fit.
fn in_elements(
    ranges: &mut Ranges<'_>,
    context: Context,
    terms: &Terms,
    unit: i64,
    out: &mut Out<'_>,
) -> Option<Value> {
    let (func, mut needs) = (ranges.func, Needs::new());
    let mut rest = Terms { subscripts: Vec::new(), amounts: terms.amounts.clone(), ..*terms };
    // Each term's factor in the kernel, or else a constant one, its greatest size, and its stride.
    let mut parts = Vec::new();
    for &(subscript, stride) in &terms.subscripts {
        let [low, high] = ranges.range(subscript, context)?;
        // Neighbours along the first dimension then differ only in the constant, which is free.
        let whole = position(func, subscript);
        let is_small = |&(_, shift): &(Value, i64)| {
            func[whole].ty >= Ty::I32 && shift.unsigned_abs() < 1 << 20
        };
        let split = func.with_constant(whole, &Op::Binary(Binary::Add)).filter(is_small);
        let (varying, shift) = split.unwrap_or((whole, 0));
        rest.add(&ranges.host.b, stride, shift);
        let [low_size, high_size] = [low.value, high.value].map(|it| magnitude(ranges, it));
        let size = ranges.host.binary(Binary::Max, low_size, high_size);
        let size = ranges.host.binary_const(Binary::Add, size, shift.abs());
        needs.extend(low.needs.into_iter().chain(high.needs));
        parts.push((varying, size, elements(ranges, stride, unit, &mut needs)));
    }
    for (amount, times) in rest.amounts.into_iter().filter(|&(_, times)| times != 0) {
        let scale = if times % unit == 0 { unit } else { 1 };
        let amount = ranges.host.binary_const(Binary::Mul, amount, scale);
        let times = i32::try_from(times / scale).ok()?.into();
        let size = ranges.host.b.long(i64::abs(times));
        parts.push((
            out.constant(Ty::I32, times),
            size,
            elements(ranges, amount, unit, &mut needs),
        ));
    }
    let mut reach = ranges.host.b.long(0);
    for &(_, size, stride) in &parts {
        let stride = magnitude(ranges, stride);
        let furthest = ranges.host.binary(Binary::Mul, size, stride);
        reach = ranges.host.binary(Binary::Add, reach, furthest);
        needs.insert(ranges.host.fits(reach, Ty::I32));
    }
    ranges.require(&needs, context).then_some(())?;

    let mut sum = out.constant(Ty::I32, 0);
    for (factor, _, stride) in parts {
        let (factor, stride) =
            (out.cast(Cast::Signed, factor, Ty::I32), out.narrowed(ranges, stride));
        let term = out.binary(Binary::Mul, factor, stride);
        sum = out.binary(Binary::Add, sum, term);
    }
    let (sum, unit) = (out.cast(Cast::Index, sum, Ty::I64), out.constant(Ty::I64, unit));
    let (bytes, constant) =
        (out.binary(Binary::Mul, sum, unit), out.constant(Ty::I64, rest.constant));
    Some(out.binary(Binary::Add, bytes, constant))
}

/// The sum in 64 bits of products of 32-bit factors, which are one instruction each.
fn by_products(
    ranges: &mut Ranges<'_>,
    context: Context,
    terms: &Terms,
    out: &mut Out<'_>,
) -> Option<Value> {
    let func = ranges.func;
    let is_narrow = |&(subscript, stride): &(Value, Value)| {
        func[position(func, subscript)].ty <= Ty::I32 || ranges.host.b.known(stride).is_some()
    };
    terms.subscripts.iter().all(is_narrow).then_some(())?;
    let mut parts = terms.subscripts.clone();
    for (&amount, &times) in &terms.amounts {
        parts.push((out.constant(Ty::I64, i32::try_from(times).ok()?.into()), amount));
    }
    let needs = parts.iter().map(|&(_, stride)| ranges.host.fits(stride, Ty::I32)).collect();
    ranges.require(&needs, context).then_some(())?;
    let mut sum = out.constant(Ty::I64, 0);
    for (factor, stride) in parts {
        let op = if ranges.host.b.known(stride).is_some() { Binary::Mul } else { Binary::MulWide };
        let stride = out.narrowed(ranges, stride);
        let stride = out.cast(Cast::Signed, stride, Ty::I64);
        let term = out.binary(op, factor, stride);
        sum = out.binary(Binary::Add, sum, term);
    }
    let constant = out.constant(Ty::I64, terms.constant);
    Some(out.binary(Binary::Add, sum, constant))
}

/// So many bytes, as a number of units that fits in 32 bits.
fn elements(ranges: &mut Ranges<'_>, bytes: Value, unit: i64, needs: &mut Needs) -> Value {
    let host = &mut ranges.host;
    if let Some((count, factor)) = host.b.func().with_constant(bytes, &Op::Binary(Binary::Mul))
        && factor == unit
    {
        needs.insert(host.fits(count, Ty::I32));
        return count;
    }
    let [count, left] = [Binary::Div, Binary::Rem].map(|op| host.binary_const(op, bytes, unit));
    needs.extend([host.compare_const(Compare::Eq, left, 0), host.fits(count, Ty::I32)]);
    count
}

fn magnitude(ranges: &mut Ranges<'_>, value: Value) -> Value {
    let negated = ranges.host.binary_const(Binary::Mul, value, -1);
    ranges.host.binary(Binary::Max, value, negated)
}

/// Appends instructions to a block of the kernel. A later pass folds them.
struct Out<'a> {
    to: &'a mut Function,
    block: Block,
    loc: Loc,
}

impl Out<'_> {
    fn emit(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        let value = self.to.add(op, args, ty, self.loc);
        self.to[self.block].insts.push(value);
        value
    }

    fn constant(&mut self, ty: Ty, bits: i64) -> Value {
        self.to.add(Op::Const(bits), &[], ty, Loc::NONE)
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), &[a, b], self.to[a].ty)
    }

    fn cast(&mut self, op: Cast, a: Value, ty: Ty) -> Value {
        self.emit(Op::Cast(op), &[a], ty)
    }

    /// The low half of a value of the proof.
    fn narrowed(&mut self, ranges: &mut Ranges<'_>, value: Value) -> Value {
        let low = ranges.host.emit(Op::Cast(Cast::Signed), &[value], Ty::I32);
        ranges.host.hand(self.to, low)
    }
}
