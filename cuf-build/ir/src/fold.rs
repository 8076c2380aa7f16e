//! Integer and address identities, applied as instructions are built.
//!
//! They exist so that slots are addressed at constant offsets and so that checks that always pass
//! vanish before the CPU's planner sees them. Floating point is left to LLVM.

use crate::*;

impl Builder {
    /// A value that can stand for the instruction, if there is one.
    pub(crate) fn fold(&mut self, op: &Op, args: &[Value], ty: Ty) -> Option<Value> {
        match (op, args) {
            (Op::Binary(op), &[a, b]) if !ty.is_float() => self.fold_binary(*op, a, b, ty),
            (Op::Compare(op), &[a, b]) if !self.ty(a).is_float() => {
                let holds = self.fold_compare(*op, a, b)?;
                Some(self.flag(holds))
            }
            (Op::Cast(op), &[a]) => self.fold_cast(*op, a, ty),
            (Op::Select, &[_, a, b]) if a == b => Some(a),
            (Op::Select, &[condition, a, b]) => {
                Some(if self.known(condition)? != 0 { a } else { b })
            }
            (Op::Offset, &[address, bytes]) => {
                let bytes = self.known(bytes)?;
                if bytes == 0 {
                    return Some(address);
                }
                let (base, before) = self.func().with_constant(address, &Op::Offset)?;
                Some(self.field(base, before.wrapping_add(bytes) as u64))
            }
            (Op::Check(_), &[ok, ..]) => (self.known(ok)? != 0).then_some(ok),
            (Op::Clear(_), &[_, bytes]) => (self.known(bytes)? == 0).then_some(bytes),
            (Op::Alloca(_), &[_, bytes]) => {
                let size = self.known(bytes)?.max(0) as u64;
                Some(self.slot(Layout { size: size.next_multiple_of(8), align: 8 }))
            }
            (Op::StackTop, &[stack, bytes]) => self.known(bytes).map(|_| stack),
            _ => None,
        }
    }

    fn fold_binary(&mut self, op: Binary, a: Value, b: Value, ty: Ty) -> Option<Value> {
        use Binary::*;
        let y = match (self.known(a), self.known(b)) {
            (Some(x), Some(y)) => return Some(self.int(ty, evaluate(op, x, y, ty)?)),
            (Some(_), None) if matches!(op, Add | Mul | And | Or | Xor | Min | Max) => {
                return Some(self.binary(op, b, a));
            }
            (None, None) if op == Sub && a == b => return Some(self.int(ty, 0)),
            // Moving the 1 of `threadIdx` outward lets a lower bound cancel it.
            (None, None) if op == Add => {
                let split = |x, other| {
                    Some((
                        self.func().with_constant(x, &Op::Binary(Add)).filter(|&(_, c)| c > 0)?,
                        other,
                    ))
                };
                let ((x, constant), other) = split(a, b).or_else(|| split(b, a))?;
                let sum = self.binary(Add, other, x);
                return Some(self.binary_const(Add, sum, constant));
            }
            (_, y) => y?,
        };
        match (op, y) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, 0) | (Mul | Div, 1) | (And, -1) => Some(a),
            (Mul | And, 0) | (Or, -1) => Some(b),
            (Sub, _) => Some(self.binary_const(Add, a, y.wrapping_neg())),
            (Add | Mul, _) => {
                let (x, before) = self.func().with_constant(a, &Op::Binary(op))?;
                Some(self.binary_const(op, x, evaluate(op, before, y, ty)?))
            }
            _ => None,
        }
    }

    fn fold_compare(&self, op: Compare, a: Value, b: Value) -> Option<bool> {
        let ty = self.ty(a);
        let (x, y) = match (self.known(a), self.known(b)) {
            (Some(x), Some(y)) => (x, y),
            _ if a == b => (0, 0),
            (None, Some(0)) if matches!(self.func()[a].op, Op::Slot(_) | Op::Global(_)) => (1, 0),
            _ => return None,
        };
        Some(match op {
            Compare::Eq => x == y,
            Compare::Ne => x != y,
            Compare::Lt => x < y,
            Compare::Le => x <= y,
            Compare::Below => ty.unsigned(x) < ty.unsigned(y),
            Compare::BelowEq => ty.unsigned(x) <= ty.unsigned(y),
        })
    }

    fn fold_cast(&mut self, op: Cast, a: Value, ty: Ty) -> Option<Value> {
        let from = self.ty(a);
        if from == ty {
            return Some(a);
        }
        let inst = &self.func()[a];
        // Narrowing undoes widening.
        if op == Cast::Signed
            && matches!(inst.op, Op::Cast(Cast::Signed | Cast::Index))
            && self.ty(inst.args[0]) == ty
            && ty < from
        {
            return Some(inst.args[0]);
        }
        // Neighbouring subscripts then share one address, and differ in its constant part.
        if op == Cast::Index
            && let Some((x, constant)) = self.func().with_constant(a, &Op::Binary(Binary::AddExact))
        {
            let wide = self.cast(op, x, ty);
            return Some(self.binary_const(Binary::Add, wide, constant));
        }
        let bits = self.known(a)?;
        match op {
            Cast::Signed | Cast::Index | Cast::Bits => Some(self.int(ty, bits)),
            Cast::Unsigned => Some(self.int(ty, from.unsigned(bits) as i64)),
            Cast::Float | Cast::ToFloat | Cast::ToInt => None,
        }
    }
}

fn evaluate(op: Binary, x: i64, y: i64, ty: Ty) -> Option<i64> {
    let count = y as u32 % ty.bits();
    Some(match op {
        Binary::Add => x.wrapping_add(y),
        Binary::Sub => x.wrapping_sub(y),
        Binary::Mul => x.wrapping_mul(y),
        Binary::Div | Binary::Rem if y == 0 => 0,
        Binary::Div => x.wrapping_div(y),
        Binary::Rem => x.wrapping_rem(y),
        Binary::Min => x.min(y),
        Binary::Max => x.max(y),
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        Binary::Shl => x << count,
        Binary::LShr => (ty.unsigned(x) >> count) as i64,
        Binary::AShr => x >> count,
        _ => return None,
    })
}
