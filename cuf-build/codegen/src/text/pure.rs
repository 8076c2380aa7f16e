//! Arithmetic, for scalars and vectors alike, with the same bits on the GPU and the CPU except in estimates.
//!
//! No flag lets LLVM change a result, and `frem` and `fmuladd` are never written: the first is
//! inexact on NVPTX, and the second lets each back end choose whether to fuse.

use std::f32::consts::{LN_2, LOG2_E, LOG10_2};

use cuf_ir::{Binary, Cast, Compare, Estimate, Op, Ty, Unary};

use super::{Reg, Writer};

impl Writer<'_, '_> {
    /// An operation for which `Op::is_pure` holds, on operands with the same lanes.
    pub fn pure(&mut self, op: &Op, args: &[Reg], ty: Ty) -> Reg {
        match (op, args) {
            (Op::Unary(op), [a]) => self.unary(*op, a),
            (Op::Binary(op), [a, b]) => self.arithmetic(*op, a, b),
            (Op::Compare(op), [a, b]) => self.compare(predicate(*op, a.ty), a, b),
            (Op::Cast(op), [a]) => self.cast(*op, a, ty),
            (Op::Select, [condition, a, b]) => self.select(condition, a, b),
            (Op::Fma, [a, b, c]) => self.overloaded("fma", &[a, b, c]),
            (Op::Offset, [address, bytes]) => self.offset(address, bytes),
            _ => unreachable!("the verifier rejects {op:?} here"),
        }
    }

    fn unary(&mut self, op: Unary, a: &Reg) -> Reg {
        let zero_is_poison = Reg::constant(Ty::I1, 0);
        match op {
            Unary::FNeg => self.def(a.ty, a.lanes, format_args!("fneg {a}")),
            Unary::FAbs => self.overloaded("fabs", &[a]),
            Unary::Sqrt => self.overloaded("sqrt", &[a]),
            Unary::Floor => self.overloaded("floor", &[a]),
            Unary::Ceil => self.overloaded("ceil", &[a]),
            Unary::Trunc => self.overloaded("trunc", &[a]),
            Unary::RoundEven => self.overloaded("rint", &[a]),
            Unary::PopCount => self.overloaded("ctpop", &[a]),
            Unary::ReverseBits => self.overloaded("bitreverse", &[a]),
            Unary::LeadingZeros => self.overloaded("ctlz", &[a, &zero_is_poison]),
            Unary::TrailingZeros => self.overloaded("cttz", &[a, &zero_is_poison]),
        }
    }

    fn arithmetic(&mut self, op: Binary, a: &Reg, b: &Reg) -> Reg {
        match op {
            Binary::Add => self.binary("add", a, b),
            Binary::AddExact => self.binary("add nsw", a, b),
            Binary::Sub => self.binary("sub", a, b),
            // LLVM sees that the factors are narrow only if it widens them in the same block.
            Binary::MulWide if self.module.gpu => {
                let [a, b] = [a, b].map(|factor| self.convert("trunc", factor, Ty::I32));
                self.ptx("mul.wide.s32 $0, $1, $2;", &[&a, &b], Ty::I64, false)
            }
            Binary::Mul | Binary::MulWide => self.binary("mul", a, b),
            Binary::Div => self.divide("sdiv", a, b),
            Binary::Rem => self.divide("srem", a, b),
            Binary::Min => self.overloaded("smin", &[a, b]),
            Binary::Max => self.overloaded("smax", &[a, b]),
            Binary::And => self.binary("and", a, b),
            Binary::Or => self.binary("or", a, b),
            Binary::Xor => self.binary("xor", a, b),
            Binary::Shl => self.shift("shl", a, b),
            Binary::LShr => self.shift("lshr", a, b),
            Binary::AShr => self.shift("ashr", a, b),
            Binary::MulHigh => self.multiply_high("sext", a, b),
            Binary::UMulHigh => self.multiply_high("zext", a, b),
            Binary::FAdd => self.binary("fadd", a, b),
            Binary::FSub => self.binary("fsub", a, b),
            Binary::FMul => self.binary("fmul", a, b),
            Binary::FDiv => self.binary("fdiv", a, b),
            Binary::FMin if self.module.gpu || self.module.host => {
                self.overloaded("minnum", &[a, b])
            }
            Binary::FMax if self.module.gpu || self.module.host => {
                self.overloaded("maxnum", &[a, b])
            }
            Binary::FLesser => self.extremum_of_numbers("minnum", a, b),
            Binary::FGreater => self.extremum_of_numbers("maxnum", a, b),
            Binary::FMin => self.extremum("fcmp olt", "or", a, b),
            Binary::FMax => self.extremum("fcmp ogt", "and", a, b),
            Binary::CopySign => self.overloaded("copysign", &[a, b]),
            Binary::Estimate(function) if self.module.gpu => self.estimate(function, a),
            Binary::Estimate(_) => b.clone(),
        }
    }

    /// The instructions that CUDA C's functions of the same names become.
    fn estimate(&mut self, function: Estimate, x: &Reg) -> Reg {
        let (before, name, after) = match function {
            Estimate::Rsqrt => (None, "rsqrt", None),
            Estimate::Exp => (Some(LOG2_E), "ex2", None),
            Estimate::Log => (None, "lg2", Some(LN_2)),
            Estimate::Log10 => (None, "lg2", Some(LOG10_2)),
            Estimate::Sin => (None, "sin", None),
            Estimate::Cos => (None, "cos", None),
        };
        let scaled = |w: &mut Self, x: &Reg, factor: Option<f32>| match factor {
            Some(factor) => w.binary("fmul", x, &x.filled(factor.to_bits().into())),
            None => x.clone(),
        };
        let x = scaled(self, x, before);
        let y = self.ptx(&format!("{name}.approx.{} $0, $1;", x.ty), &[&x], x.ty, false);
        scaled(self, &y, after)
    }

    /// Divides by 1 where the divisor is 0 or the quotient overflows, which is the wrapped result.
    fn divide(&mut self, opcode: &str, a: &Reg, b: &Reg) -> Reg {
        if (self.module.gpu || self.module.host) && !self.module.checked {
            return self.binary(opcode, a, b);
        }
        let zero = self.compare("icmp eq", b, &b.filled(0));
        let minus_one = self.compare("icmp eq", b, &b.filled(-1));
        let least = self.compare("icmp eq", a, &a.filled(i64::MIN >> (64 - a.ty.bits())));
        let overflows = self.binary("and", &minus_one, &least);
        let traps = self.binary("or", &zero, &overflows);
        let divisor = self.select(&traps, &b.filled(1), b);
        self.binary(opcode, a, &divisor)
    }

    fn shift(&mut self, opcode: &str, a: &Reg, count: &Reg) -> Reg {
        let count = self.binary("and", count, &count.filled(i64::from(a.ty.bits()) - 1));
        self.binary(opcode, a, &count)
    }

    fn multiply_high(&mut self, extend: &str, a: &Reg, b: &Reg) -> Reg {
        let bits = a.ty.bits();
        let (wide, shift) = match a.lanes {
            1 => (format!("i{}", 2 * bits), bits.to_string()),
            lanes => {
                (format!("<{lanes} x i{}>", 2 * bits), format!("splat (i{} {bits})", 2 * bits))
            }
        };
        let [x, y] =
            [a, b].map(|a| self.def(a.ty, a.lanes, format_args!("{extend} {a} to {wide}")).name);
        let product = self.def(a.ty, a.lanes, format_args!("mul {wide} {x}, {y}")).name;
        let high = self.def(a.ty, a.lanes, format_args!("lshr {wide} {product}, {shift}")).name;
        self.def(a.ty, a.lanes, format_args!("trunc {wide} {high} to {}", a.llvm_type()))
    }

    /// The flags say only what is so, and let a loop take the elements in any order.
    fn extremum_of_numbers(&mut self, name: &str, a: &Reg, b: &Reg) -> Reg {
        let (ty, function) = (a.llvm_type(), format!("@llvm.{name}.{}", a.suffix()));
        self.declare(format!("declare {ty} {function}({ty}, {ty})"));
        self.def(a.ty, a.lanes, format_args!("call nnan nsz {ty} {function}({a}, {b})"))
    }

    /// `minnum` leaves the choice between -0 and +0 open, so the CPU settles it with their bits.
    fn extremum(&mut self, wins: &str, settle: &str, a: &Reg, b: &Reg) -> Reg {
        let first = self.compare(wins, a, b);
        let ordered = self.select(&first, a, b);
        let b_is_nan = self.compare("fcmp uno", b, b);
        let number = self.select(&b_is_nan, a, &ordered);
        let [x, y] = [a, b].map(|a| self.convert("bitcast", a, Ty::int(a.ty.bytes())));
        let settled = self.binary(settle, &x, &y);
        let settled = self.convert("bitcast", &settled, a.ty);
        let equal = self.compare("fcmp oeq", a, b);
        self.select(&equal, &settled, &number)
    }

    fn cast(&mut self, op: Cast, a: &Reg, ty: Ty) -> Reg {
        match op {
            Cast::Signed | Cast::Index => self.resize("sext", a, ty),
            Cast::Unsigned => self.resize("zext", a, ty),
            Cast::Float => {
                self.convert(if ty.bits() > a.ty.bits() { "fpext" } else { "fptrunc" }, a, ty)
            }
            Cast::ToFloat => self.convert("sitofp", a, ty),
            Cast::Bits if ty == Ty::Ptr => self.convert("inttoptr", a, ty),
            Cast::Bits if a.ty == Ty::Ptr => self.convert("ptrtoint", a, ty),
            Cast::ToInt if self.module.host => {
                let whole = self.convert("fptosi", a, ty);
                self.freeze(&whole)
            }
            Cast::Bits => self.convert("bitcast", a, ty),
            Cast::ToInt if self.module.gpu && ty.bits() >= 32 => self.truncate_on_gpu(a, ty),
            Cast::ToInt => self.truncate(a, ty),
        }
    }

    /// PTX's conversion saturates by itself, which LLVM does not use.
    fn truncate_on_gpu(&mut self, a: &Reg, ty: Ty) -> Reg {
        let text = format!("cvt.rzi.s{}.{} $0, $1;", ty.bits(), a.ty);
        let whole = self.ptx(&text, &[a], ty, false);
        if (a.ty, ty) == (Ty::F32, Ty::I32) {
            return whole;
        }
        // With a 64-bit side, the GPU turns a NaN into the least integer.
        let is_nan = self.compare("fcmp uno", a, a);
        self.select(&is_nan, &whole.filled(0), &whole)
    }

    /// Written out, because `fptosi.sat` of a vector is compiled a lane at a time.
    fn truncate(&mut self, a: &Reg, ty: Ty) -> Reg {
        let float = |value: f64| {
            a.filled(if a.ty == Ty::F32 {
                (value as f32).to_bits().into()
            } else {
                value.to_bits() as i64
            })
        };
        let least = i64::MIN >> (64 - ty.bits());
        let whole = self.convert("fptosi", a, ty);
        let above = self.compare("fcmp oge", a, &float(-(least as f64)));
        let below = self.compare("fcmp ole", a, &float(least as f64));
        let is_nan = self.compare("fcmp uno", a, a);
        let whole = self.select(&above, &whole.filled(!least), &whole);
        let whole = self.select(&below, &whole.filled(least), &whole);
        self.select(&is_nan, &whole.filled(0), &whole)
    }
}

fn predicate(op: Compare, ty: Ty) -> &'static str {
    match (op, ty.is_float()) {
        (Compare::Eq, true) => "fcmp oeq",
        (Compare::Ne, true) => "fcmp une",
        (Compare::Lt | Compare::Below, true) => "fcmp olt",
        (Compare::Le | Compare::BelowEq, true) => "fcmp ole",
        (Compare::Eq, false) => "icmp eq",
        (Compare::Ne, false) => "icmp ne",
        (Compare::Lt, false) => "icmp slt",
        (Compare::Le, false) => "icmp sle",
        (Compare::Below, false) => "icmp ult",
        (Compare::BelowEq, false) => "icmp ule",
    }
}
