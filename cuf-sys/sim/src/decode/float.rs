//! Decodes floating-point arithmetic.
//!
//! The approximate instructions give the rounded true value, which is within their stated error
//! but need not be a card's bits.

use super::body::{Body, Result};
use super::opcode::Opcode;
use crate::program::Alu;
use crate::ptx::{Operand, Type};
use crate::softfloat::{Format, Rounding};

/// Applies `f` to the one element in a register of `ty`, or to each of the two.
pub fn elementwise(ty: Type, f: impl Fn([u64; 4]) -> u64) -> impl Fn([u64; 4]) -> u64 {
    move |sources| {
        let element = |shift: u32| f(sources.map(|bits| bits >> shift & ty.mask())) << shift;
        if ty.paired { element(0) | element(ty.bits) } else { element(0) }
    }
}

/// The modifiers that adjust a floating-point operand or result.
#[derive(Clone, Copy)]
pub struct Treatment {
    pub format: Format,
    pub flushes: bool,
    pub saturates: bool,
    pub rectifies: bool,
}

impl Treatment {
    pub fn take(opcode: &mut Opcode, ty: Type) -> Treatment {
        Treatment {
            format: Format::of(ty),
            flushes: opcode.flag("ftz"),
            saturates: opcode.flag("sat"),
            rectifies: opcode.flag("relu"),
        }
    }

    #[inline]
    pub fn flush(self, bits: u64) -> u64 {
        if self.flushes { self.format.flush(bits) } else { bits }
    }

    #[inline]
    pub fn operand(self, bits: u64) -> f64 {
        self.format.value(self.flush(bits))
    }

    #[inline]
    pub fn result(self, bits: u64) -> u64 {
        let bits = self.flush(bits);
        if !self.saturates && !self.rectifies {
            return bits;
        }
        match self.format.value(bits) {
            value if value <= 0.0 || (value.is_nan() && self.saturates) => 0,
            value if value > 1.0 && self.saturates => self.format.bits(1.0, Rounding::Nearest),
            _ => bits,
        }
    }
}

impl<'t> Body<'_, 't> {
    pub fn float(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        let (ty, narrow) = match (opcode.name, opcode.types.as_slice()) {
            (_, &[ty]) => (ty, None),
            ("add" | "sub" | "fma", &[ty, narrow]) if narrow.is_float() => {
                (ty, Some(Format::of(narrow)))
            }
            _ => return opcode.unsupported(),
        };
        let sources = match opcode.name {
            "fma" | "mad" => 3,
            "add" | "sub" | "mul" | "div" | "copysign" => 2,
            "min" | "max" => operands.len().clamp(3, 4) - 1,
            _ => 1,
        };
        let rounding = opcode.rounding("").unwrap_or(Rounding::Nearest);
        let treatment = Treatment::take(opcode, ty);
        let Treatment { flushes, saturates, rectifies, .. } = treatment;
        let plain =
            rounding == Rounding::Nearest && !(flushes || saturates || rectifies || ty.paired);
        let alu = plain.then(|| native(opcode.name, treatment.format)).flatten();
        let approximate = opcode.one_of(&["approx", "full"]) == Some("approx");
        let alu = match alu {
            Some(alu) if !approximate => Some(alu),
            _ => general(opcode, ty, treatment, rounding, approximate, sources),
        };
        let mut from = self.sources(operands, &vec![ty; sources])?;
        // In mixed precision, all sources but the last are narrow.
        if let Some(narrow) = narrow {
            for source in &mut from[..sources - 1] {
                let wide = self.temporary();
                self.compute(
                    Alu::new(move |[a, ..]| treatment.format.bits(narrow.value(a), rounding)),
                    wide,
                    &[*source],
                );
                *source = wide;
            }
        }
        let to = self.destination(&operands[0])?;
        self.compute(alu.map_or_else(|| opcode.unsupported(), Ok)?, to, &from);
        Ok(())
    }
}

/// The commonest operations, which the host's own arithmetic does exactly.
fn native(name: &str, format: Format) -> Option<Alu> {
    fn single(f: impl Fn(f32, f32, f32) -> f32 + Send + Sync + 'static) -> Alu {
        Alu::new(move |sources| {
            let [a, b, c, _] = sources.map(|bits| f32::from_bits(bits as u32));
            let result = f(a, b, c);
            if result.is_nan() { Format::F32.nan() } else { result.to_bits().into() }
        })
    }
    fn double(f: impl Fn(f64, f64, f64) -> f64 + Send + Sync + 'static) -> Alu {
        Alu::new(move |[a, b, c, _]| {
            f(f64::from_bits(a), f64::from_bits(b), f64::from_bits(c)).to_bits()
        })
    }
    macro_rules! operations {
        ($with:ident) => {
            match name {
                "add" => $with(|a, b, _| a + b),
                "sub" => $with(|a, b, _| a - b),
                "mul" => $with(|a, b, _| a * b),
                "div" => $with(|a, b, _| a / b),
                "rcp" => $with(|a, _, _| 1.0 / a),
                "sqrt" => $with(|a, _, _| a.sqrt()),
                "fma" | "mad" => $with(|a, b, c| a.mul_add(b, c)),
                _ => return None,
            }
        };
    }
    match format {
        Format::F32 => Some(operations!(single)),
        Format::F64 => Some(operations!(double)),
        _ => None,
    }
}

fn general(
    opcode: &mut Opcode,
    ty: Type,
    treatment: Treatment,
    rounding: Rounding,
    approximate: bool,
    sources: usize,
) -> Option<Alu> {
    let format = treatment.format;
    let sign = format.sign();
    let rounded = |f: fn(Format, [f64; 3], Rounding) -> u64| {
        Alu::new(elementwise(ty, move |[a, b, c, _]| {
            treatment.result(f(format, [a, b, c].map(|bits| treatment.operand(bits)), rounding))
        }))
    };
    let function = |f: fn(f64) -> f64| {
        // The flushing double-precision approximations read and write only the upper word.
        let kept = if ty.bits == 64 && treatment.flushes { u64::MAX << 32 } else { u64::MAX };
        Alu::new(elementwise(ty, move |[a, ..]| {
            treatment.result(format.bits(f(treatment.operand(a & kept)), Rounding::Nearest)) & kept
        }))
    };
    Some(match (opcode.name, approximate) {
        ("add", false) => rounded(|format, [a, b, _], to| format.multiply_add(a, 1.0, b, to)),
        ("sub", false) => rounded(|format, [a, b, _], to| format.multiply_add(b, -1.0, a, to)),
        ("mul", false) => rounded(|format, [a, b, _], to| format.multiply(a, b, to)),
        ("fma" | "mad", false) => rounded(|format, [a, b, c], to| format.multiply_add(a, b, c, to)),
        ("div", false) => rounded(|format, [a, b, _], to| format.divide(a, b, to)),
        // It multiplies by a reciprocal, which is zero for a divisor beyond 2^126.
        ("div", true) => rounded(|format, [a, b, _], to| {
            let huge = b.abs() > 1.0 / f64::from(f32::MIN_POSITIVE);
            format.divide(a, if huge { f64::INFINITY.copysign(b) } else { b }, to)
        }),
        ("rcp", false) => rounded(|format, [a, ..], to| format.divide(1.0, a, to)),
        ("sqrt", _) => rounded(|format, [a, ..], to| format.square_root(a, to)),
        ("rcp", true) => function(f64::recip),
        ("rsqrt", true) => function(|a| a.sqrt().recip()),
        ("sin", true) => function(f64::sin),
        ("cos", true) => function(f64::cos),
        ("tanh", true) => function(f64::tanh),
        ("ex2", true) => function(f64::exp2),
        ("lg2", true) => function(f64::log2),
        ("abs", false) => Alu::new(elementwise(ty, move |[a, ..]| treatment.flush(a) & !sign)),
        ("neg", false) => Alu::new(elementwise(ty, move |[a, ..]| treatment.flush(a) ^ sign)),
        ("copysign", false) => Alu::new(move |[a, b, ..]| a & sign | b & !sign),
        ("min" | "max", false) => {
            let (keeps_nan, is_min) = (opcode.flag("NaN"), opcode.name == "min");
            let choose = move |a: u64, b: u64| {
                let (x, y) = (format.value(a), format.value(b));
                match (x.is_nan(), y.is_nan()) {
                    (false, false) => {
                        if x.total_cmp(&y).is_lt() == is_min {
                            a
                        } else {
                            b
                        }
                    }
                    (false, true) if !keeps_nan => a,
                    (true, false) if !keeps_nan => b,
                    _ => format.nan(),
                }
            };
            Alu::new(elementwise(ty, move |all| {
                let all = all.map(|bits| treatment.flush(bits));
                all[1..sources].iter().copied().fold(all[0], choose)
            }))
        }
        ("testp", false) => {
            let test: fn(f64, bool) -> bool = match opcode.take(Some)? {
                "finite" => |a, _| a.is_finite(),
                "infinite" => |a, _| a.is_infinite(),
                "number" => |a, _| !a.is_nan(),
                "notanumber" => |a, _| a.is_nan(),
                "normal" => |a, subnormal| a.is_finite() && !subnormal,
                "subnormal" => |_, subnormal| subnormal,
                _ => return None,
            };
            Alu::new(elementwise(ty, move |[a, ..]| {
                test(format.value(a), format.flush(a) != a).into()
            }))
        }
        _ => return None,
    })
}
