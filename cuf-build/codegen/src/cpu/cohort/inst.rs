//! Writes one instruction: once for all lanes, as a vector, or for one lane at a time.

use cuf_ir::lanes::Shape;
use cuf_ir::*;

use super::Emitter;
use crate::cpu::scattered::Spilled;
use crate::cpu::vector::Fill;
use crate::text::{Reg, Writer};

impl Emitter<'_> {
    /// An instruction other than a `Check` or a `Sync`, whose operands are known.
    pub(super) fn inst(&self, w: &mut Writer<'_, '_>, value: Value, inst: &Inst) -> Reg {
        let uniform = inst.args.iter().all(|&arg| self.shape(arg) == Shape::UNIFORM);
        let scattered = || self.shape(inst.args[0]) != Shape::UNIFORM;
        // A scalar is lane 0's, and so a thread's own only if that lane is running or all agree.
        let is_own =
            uniform || (self.mask.fill == Fill::Whole && self.shape(value) != Shape::Varying);
        if let Some(opcode) = self.exact.get(&value).filter(|_| is_own) {
            return w.binary(opcode, self.known(inst.args[0]), self.known(inst.args[1]));
        }
        match inst.op {
            ref op if op.is_pure() && !uniform && self.shape(value) == Shape::Varying => {
                let args: Vec<_> = inst.args.iter().map(|&arg| self.vector(w, arg)).collect();
                self.arithmetic(w, inst, &args)
            }
            Op::Load(Access::Plain | Access::Hinted(_)) if scattered() => {
                let loaded = self.load(w, inst.args[0], inst.ty);
                w.freeze(&loaded)
            }
            Op::Store(Access::Plain | Access::Hinted(_)) if scattered() => {
                let stored = self.vector(w, inst.args[1]);
                self.store(w, inst.args[0], &stored);
                stored
            }
            Op::Clear(_) if scattered() && self.entry.plan.interleaved(inst.args[0]).is_some() => {
                self.clear_interleaved(w, inst.args[0], inst.args[1]);
                Reg::named(Ty::Void, "")
            }
            Op::Atomic(op) => self.atomic(w, value, op),
            ref op if op.is_pure() || (uniform && !matches!(op, Op::Call(_) | Op::Allocate)) => {
                let args: Vec<_> = inst.args.iter().map(|&arg| self.known(arg).clone()).collect();
                self.body(&self.env).inst(w, value, inst, &args)
            }
            _ => {
                let args = self.spill(w, &inst.args);
                self.lanes.each(w, &self.mask, inst.ty, |w, lane| {
                    let args: Vec<_> = args.iter().map(|arg| arg.lane(w, lane)).collect();
                    let env = self.lane_env(w, lane);
                    self.body(&env).inst(w, value, inst, &args)
                })
            }
        }
    }

    pub(super) fn spill(&self, w: &mut Writer<'_, '_>, values: &[Value]) -> Vec<Spilled> {
        values.iter().map(|&value| Spilled::new(w, self.known(value), self.step(value))).collect()
    }

    fn arithmetic(&self, w: &mut Writer<'_, '_>, inst: &Inst, args: &[Reg]) -> Reg {
        let constant = |position: usize| self.func.constant(inst.args[position]);
        match (&inst.op, args) {
            (Op::Binary(op @ (Binary::Div | Binary::Rem)), _)
                if inst.ty == Ty::I32 && constant(1).is_none() =>
            {
                self.divide(w, *op, inst.args[0], inst.args[1])
            }
            (Op::Binary(op @ (Binary::FMin | Binary::FMax)), _) => {
                let settles = |&at: &usize| constant(at).is_some_and(|c| settles(*op, c, inst.ty));
                let Some(at) = [1, 0].into_iter().find(settles) else {
                    return w.pure(&inst.op, args, inst.ty);
                };
                let (other, bound) = (&args[1 - at], &args[at]);
                let wins = if *op == Binary::FMin { "fcmp olt" } else { "fcmp ogt" };
                let wins = w.compare(wins, other, bound);
                w.select(&wins, other, bound)
            }
            (op, _) => w.pure(op, args, inst.ty),
        }
    }
}

/// Whether a constant is the right result of `FMin` or `FMax` wherever the other operand does not
/// compare as beating it: so unless it is a NaN, or the zero that loses to the other zero.
fn settles(op: Binary, bits: i64, ty: Ty) -> bool {
    let constant = match ty {
        Ty::F32 => f32::from_bits(bits as u32).into(),
        Ty::F64 => f64::from_bits(bits as u64),
        _ => return false,
    };
    !constant.is_nan() && (constant != 0.0 || constant.is_sign_negative() == (op == Binary::FMin))
}
