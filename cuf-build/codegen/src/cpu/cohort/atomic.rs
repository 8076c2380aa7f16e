//! Atomic updates, with as few locked instructions as give the results of one lane after another.

use cuf_ir::lanes::Shape;
use cuf_ir::*;

use super::Emitter;
use crate::cpu::vector::repeat;
use crate::text::{Reg, Writer};

impl Emitter<'_> {
    pub(super) fn atomic(&self, w: &mut Writer<'_, '_>, value: Value, op: Atomic) -> Reg {
        let inst = &self.func[value];
        let (address, ty, body) = (inst.args[0], inst.ty, self.body(&self.env));
        let operands = self.spill(w, &inst.args[1..]);
        let operands_for = |w: &mut Writer<'_, '_>, lane: &Reg| -> Vec<Reg> {
            operands.iter().map(|operand| operand.lane(w, lane)).collect()
        };
        let update = |w: &mut Writer<'_, '_>, address: &Reg, lane: &Reg| {
            let (operands, old) = (operands_for(w, lane), w.load(address, ty, 1));
            let old = w.freeze(&old);
            let new = apply(w, op, &old, &operands);
            w.store(address, &new);
            old
        };
        let is_shared = self.entry.plan.is_shared(address);
        let combines = self.lanes.0 > 1 && self.shape(address) == Shape::UNIFORM && !is_shared;
        if !combines || (identity(op, ty).is_none() && op != Atomic::Add) {
            let scattered = self.scattered(w, address);
            let address_for = scattered.by_lane(w);
            return self.lanes.each(w, &self.mask, ty, |w, lane| {
                let address = address_for(w, lane);
                if is_shared {
                    return update(w, &address, lane);
                }
                let args = [vec![address], operands_for(w, lane)].concat();
                body.inst(w, value, inst, &args)
            });
        }
        // The lanes update a variable of their own, and then memory takes the outcome at once.
        let (address, own) = (self.known(address), w.var(ty, 1));
        let in_turn = |w: &mut Writer<'_, '_>, start: &Reg| {
            w.set(&own, start);
            self.lanes.each(w, &self.mask, ty, |w, lane| update(w, &own.address, lane))
        };
        if let Some(identity) = identity(op, ty) {
            let before = in_turn(w, &Reg::constant(ty, identity));
            let all = w.get(&own);
            let old = body.inst(w, value, inst, &[address.clone(), all]);
            let old = self.lanes.spread(w, &old, 0);
            return apply(w, op, &old, &[before]);
        }
        // A sum of reals depends on where it starts.
        let (bits, mut results) = (Ty::int(ty.bytes()), None);
        repeat(w, |w| {
            let align = ty.bytes();
            let seen = w.def(
                bits,
                1,
                format_args!("load atomic {bits}, {address} monotonic, align {align}"),
            );
            let start = w.convert("bitcast", &seen, ty);
            results = Some(in_turn(w, &start));
            let new = w.load(&own.address, bits, 1);
            let swap = Inst { op: Op::Atomic(Atomic::CompareAndSwap), ty: bits, ..inst.clone() };
            let found = body.inst(w, value, &swap, &[address.clone(), seen.clone(), new]);
            w.compare("icmp eq", &found, &seen)
        });
        results.expect("the loop's body was written")
    }
}

/// The operand that changes nothing, if updates can be combined in any grouping.
fn identity(op: Atomic, ty: Ty) -> Option<i64> {
    let least = i64::MIN >> (64 - ty.bits());
    match op {
        _ if ty.is_float() => None,
        Atomic::Add | Atomic::Or | Atomic::Xor => Some(0),
        Atomic::And => Some(-1),
        Atomic::Min => Some(!least),
        Atomic::Max => Some(least),
        Atomic::Exchange | Atomic::Inc | Atomic::Dec | Atomic::CompareAndSwap => None,
    }
}

/// What an update leaves in place of `old`.
fn apply(w: &mut Writer<'_, '_>, op: Atomic, old: &Reg, operands: &[Reg]) -> Reg {
    let operand = &operands[0];
    match op {
        Atomic::Add => w.binary(if old.ty.is_float() { "fadd" } else { "add" }, old, operand),
        Atomic::Min => w.overloaded("smin", &[old, operand]),
        Atomic::Max => w.overloaded("smax", &[old, operand]),
        Atomic::And => w.binary("and", old, operand),
        Atomic::Or => w.binary("or", old, operand),
        Atomic::Xor => w.binary("xor", old, operand),
        Atomic::Exchange => operand.clone(),
        Atomic::Inc => {
            let (more, wraps) =
                (w.binary("add", old, &old.filled(1)), w.compare("icmp uge", old, operand));
            w.select(&wraps, &old.filled(0), &more)
        }
        Atomic::Dec => {
            let less = w.binary("add", old, &old.filled(-1));
            w.overloaded("umin", &[&less, operand])
        }
        Atomic::CompareAndSwap => {
            let expected = w.compare("icmp eq", old, operand);
            w.select(&expected, &operands[1], old)
        }
    }
}
