//! Makes the version of a kernel that nearly every launch on a GPU runs, and the proof that a launch may.
//!
//! The proof is a short function for the host. From the parameters and the shape of the grid it works out
//! the least and greatest value of each subscript. If all is in order, the *proved* version runs: it has unit
//! strides, lacks the checks that cannot fail, computes addresses in 32 bits, and is handed what all its
//! threads would compute alike. If not, the general version runs, so a failed proof costs only speed.

mod alignment;
mod atoms;
mod counters;
mod facts;
mod guards;
mod host;
mod offsets;
mod ranges;
mod sums;

use std::collections::BTreeMap;

use cuf_abi::CUF_MAX_DERIVED;

use super::share::share;
use super::simplify;
use super::widen::widen_counters;
use crate::*;
use facts::Context;
use host::{Host, Needs};
use ranges::Ranges;

/// A kernel's proved version and its proof, if there is anything to gain. `func` has unit strides.
pub(super) fn prove(
    func: &Function,
    abi: &KernelAbi,
    globals: &BTreeMap<Symbol, Global>,
) -> Option<Proved> {
    let mut func = func.clone();
    let mut host = Host::new(&func.header, abi);
    let reads_host = hand_host_variables(&mut func, globals, &mut host);
    assume_forward_steps(&mut func, &mut host);
    share(&mut func);
    let aligned = alignment::require(&func, abi, &mut host);
    host.follow(&func);

    let mut ranges = Ranges::new(&func, host);
    let mut changed = func.clone();
    let mut gains = reads_host
        || !aligned.is_empty()
        || !abi.unit_strides.is_empty()
        || ranges.loops.as_ref().is_some_and(|it| !it.all.is_empty());
    for block in ranges.cfg.order.clone() {
        let context = ranges.context_of(block);
        changed[block].insts.clear();
        for &param in &func[block].params {
            ranges.simplify_test(param, &mut changed);
        }
        for &value in &func[block].insts {
            let Inst { op, args, .. } = &func[value];
            if matches!(op, Op::Check(_)) && ranges.prove_check(args[0], context) {
                gains = true;
                continue;
            } else if *op == Op::Offset {
                gains |= offsets::narrow(&mut ranges, context, &mut changed, block, value);
            } else {
                guards::shift(&mut ranges, context, &mut changed, value);
            }
            changed[block].insts.push(value);
        }
    }
    let mut host = ranges.host;
    gains.then(|| {
        let mut kernel = simplify(&changed);
        share(&mut kernel);
        widen_counters(&mut kernel);
        guards::narrow_checks(&mut kernel, &mut host);
        hand_over(&mut kernel, &mut host);
        host.finish(simplify(&kernel), aligned)
    })
}

/// Hands the kernel what it would read from its copies of the host's variables, such as the descriptors of a
/// module's arrays. Returns whether there was any.
fn hand_host_variables(
    func: &mut Function,
    globals: &BTreeMap<Symbol, Global>,
    host: &mut Host,
) -> bool {
    let mut same: Vec<Value> = func.values().collect();
    let mut any = false;
    for value in func.placed() {
        let Inst {
            op: Op::Load(Access::Plain), args, ty: ty @ (Ty::I32 | Ty::I64 | Ty::Ptr), ..
        } = &func[value]
        else {
            continue;
        };
        let Some((variable, offset)) = func.fixed_address(args[0]) else { continue };
        let (Op::Global(symbol), ty) = (&func[variable].op, *ty) else { continue };
        let Global { space, linkage, layout, .. } = &globals[symbol];
        let is_inside = offset.saturating_add(ty.bytes()) <= layout.size;
        if (*space, *linkage) == (Space::Constant, Linkage::Merged) && is_inside && host.has_room(1)
        {
            let (variable, offset) =
                (host.emit(Op::Global(symbol.clone()), &[], Ty::Ptr), host.b.long(offset as i64));
            let address = host.emit(Op::Offset, &[variable, offset], Ty::Ptr);
            let loaded = host.emit(Op::Load(Access::Plain), &[address], ty);
            (same[value.index()], any) = (host.hand(func, loaded), true);
        }
    }
    func.replace_uses(|value| same.get(value.index()).copied().unwrap_or(value));
    *func = simplify(func);
    any
}

/// A step such as `blockDim%x*gridDim%x` is positive unless it overflows, so its loop need run only one way.
fn assume_forward_steps(func: &mut Function, host: &mut Host) {
    fn is_count(func: &Function, value: Value, depth: u32) -> bool {
        match func[value].op {
            Op::Special(Special::BlockDim(_) | Special::GridDim(_)) => true,
            Op::Const(bits) => bits > 0,
            Op::Binary(Binary::Mul) | Op::Cast(Cast::Signed) if depth > 0 => {
                func[value].args.iter().all(|&arg| is_count(func, arg, depth - 1))
            }
            _ => false,
        }
    }
    host.follow(func);
    let mut same: Vec<Value> = func.values().collect();
    for value in func.placed() {
        let Inst { op, args, .. } = func[value].clone();
        let is_zero = |value| func.constant(value) == Some(0);
        let negates =
            |value, of| func.with_constant(value, &Op::Binary(Binary::Mul)) == Some((of, -1));
        let (count, is_test) = match (op, &args[..]) {
            (Op::Compare(Compare::Lt), &[count, zero]) if is_zero(zero) => (count, true),
            (Op::Binary(Binary::Max), &[count, negated]) if negates(negated, count) => {
                (count, false)
            }
            _ => continue,
        };
        if is_count(func, count, 4) {
            let on_host = host.copy(func, count);
            let zero = host.b.int(func[count].ty, 0);
            let positive = host.emit(Op::Compare(Compare::Lt), &[zero, on_host], Ty::I1);
            host.assume(positive);
            same[value.index()] =
                if is_test { func.add(Op::Const(0), &[], Ty::I1, Loc::NONE) } else { count };
        }
    }
    func.replace_uses(|value| same[value.index()]);
    *func = simplify(func);
}

/// Makes a parameter of each integer that threads would all compute alike. A GPU reads one for nothing.
fn hand_over(func: &mut Function, host: &mut Host) {
    host.follow(func);
    let mut same: Vec<Value> = func.values().collect();
    let mut wanted = Vec::new();
    // These become part of the instruction that uses them.
    let is_free = |Inst { op, args, ty, .. }: &Inst| match op {
        Op::Cast(_) => func[args[0]].ty < *ty,
        Op::Binary(Binary::Mul) => {
            *ty == Ty::I32 && func[args[0]].op.is_floating() && func.constant(args[1]).is_some()
        }
        op => *op == Op::Binary(Binary::MulWide),
    };
    let is_handed = |value: Value| {
        host.is_uniform(value)
            && matches!(func[value].ty, Ty::I32 | Ty::I64)
            && !is_free(&func[value])
    };
    for block in &func.blocks {
        let users = block.insts.iter().filter(|&&value| !is_handed(value));
        // What a check only reports is not worth a parameter.
        let operands = |&value: &Value| {
            let Inst { op, args, .. } = &func[value];
            args.iter().copied().take(if matches!(op, Op::Check(_)) { 1 } else { args.len() })
        };
        let used = users.flat_map(operands).chain(block.exit.uses());
        wanted.extend(used.filter(|&value| is_handed(value) && !func[value].op.is_floating()));
    }
    for value in wanted {
        if func[value].op != Op::Load(Access::Plain)
            && same[value.index()] == value
            && host.has_room(1)
        {
            let on_host = host.copy(func, value);
            same[value.index()] = host.hand(func, on_host);
        }
    }
    func.replace_uses(|value| same.get(value.index()).copied().unwrap_or(value));
}

impl Ranges<'_> {
    /// Whether the proof now shows that a check passes.
    fn prove_check(&mut self, condition: Value, context: Context) -> bool {
        let Some(needs) = self.holds(condition, context) else { return false };
        self.require(&needs, context)
    }

    /// What a launch must meet for a condition to hold, if launches are likely to.
    fn holds(&mut self, condition: Value, context: Context) -> Option<Needs> {
        let func = self.func;
        if self.host.is_uniform(condition) {
            return Some([self.host.copy(func, condition)].into());
        }
        match (&func[condition].op, &func[condition].args[..]) {
            (Op::Binary(Binary::And), &[a, b]) => {
                Some(&self.holds(a, context)? | &self.holds(b, context)?)
            }
            (Op::Binary(Binary::Or), &[a, b]) if self.host.is_uniform(b) => {
                let needs = self.holds(a, context)?;
                let (first, second) = (self.host.all(&needs), self.host.copy(func, b));
                Some([self.host.binary(Binary::Or, first, second)].into())
            }
            (&Op::Compare(op @ (Compare::Below | Compare::BelowEq)), &[a, b])
                if self.host.is_uniform(b) =>
            {
                let [low, high] = self.range(a, context)?;
                // A test of data may be what keeps a neighbour's subscript inside.
                let is_neighbour =
                    self.sum(position(func, a)).constant != 0 && !self.host.is_uniform(a);
                if low.doubtful || high.doubtful || (is_neighbour && self.depends_on_data(context))
                {
                    return None;
                }
                let (zero, extent) = (self.host.b.long(0), self.host.long(func, b));
                let op = if op == Compare::Below { Compare::Lt } else { Compare::Le };
                let mut needs = &low.needs | &high.needs;
                needs.insert(self.host.compare(Compare::Le, zero, low.value));
                needs.insert(self.host.compare(op, high.value, extent));
                Some(needs)
            }
            _ => None,
        }
    }
}

/// A subscript's distance from its lower bound, before it was widened.
fn position(func: &Function, value: Value) -> Value {
    match &func[value] {
        Inst { op: Op::Cast(Cast::Index | Cast::Signed), args, ty, .. }
            if func[args[0]].ty < *ty =>
        {
            args[0]
        }
        _ => value,
    }
}

/// How many more parameters a kernel can be handed.
fn room(header: &Header, abi: &KernelAbi) -> usize {
    let free = super::limits::MAX_SMALL_PARAMS
        .saturating_sub(abi.pack(&header.params).1.next_multiple_of(8));
    (free / 8).min(CUF_MAX_DERIVED.into()) as usize
}
