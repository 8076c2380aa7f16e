//! Decodes conversions, comparisons and selections, which take both integers and floats.

use super::body::{Body, Result};
use super::float::Treatment;
use super::integer::{exact, order};
use super::opcode::Opcode;
use crate::program::{Alu, Reg};
use crate::ptx::{Operand, Type};
use crate::softfloat::{Format, Rounding};

impl<'t> Body<'_, 't> {
    pub fn convert(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        let [to, from] = opcode.types()?;
        let rounding = opcode.rounding("").unwrap_or(Rounding::Nearest);
        let whole = opcode.rounding("i").map(|rounding| match rounding {
            Rounding::Nearest => f64::round_ties_even,
            Rounding::Zero => f64::trunc,
            Rounding::Down => f64::floor,
            Rounding::Up => f64::ceil,
        });
        let asked = Treatment::take(opcode, to);
        // Only single precision is ever flushed by a conversion.
        let output = Treatment { flushes: asked.flushes && to.bits == 32, ..asked };
        let input = Treatment {
            format: Format::of(from),
            flushes: asked.flushes && from.bits == 32,
            ..asked
        };
        let largest = i128::from(to.mask() >> u32::from(to.is_signed()));
        let least = if to.is_signed() { -largest - 1 } else { 0 };
        let narrow = move |bits: u64| {
            let value = input.operand(bits);
            output.result(output.format.bits(whole.map_or(value, |f| f(value)), rounding))
        };
        let alu = match (to.is_float(), from.is_float(), whole) {
            (true, true, _) if to.paired && !from.paired => {
                let pack = Alu::new(move |[a, b, ..]| narrow(a) << to.bits | narrow(b));
                return self.simple(operands, &[from; 2], pack);
            }
            _ if to.paired || from.paired => return opcode.unsupported(),
            (true, true, _) => Alu::new(move |[a, ..]| narrow(a)),
            (true, false, None) => Alu::new(move |[a, ..]| {
                output.result(output.format.integer(exact(from, a), rounding))
            }),
            (false, true, Some(whole)) => {
                let nan = if from.bits == 64 || to.bits == 64 {
                    to.extend(1 << (to.bits - 1))
                } else {
                    0
                };
                Alu::new(move |[a, ..]| match whole(input.operand(a)) {
                    value if value.is_nan() => nan,
                    value => (value as i128).clamp(least, largest) as u64,
                })
            }
            (false, false, None) if asked.saturates => {
                Alu::new(move |[a, ..]| exact(from, a).clamp(least, largest) as u64)
            }
            (false, false, None) => Alu::bitwise(move |[a, ..]| to.extend(from.extend(a))),
            _ => return opcode.unsupported(),
        };
        self.simple(operands, &[from], alu)
    }

    pub fn compare(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        let (result, ty) = match (opcode.name, opcode.types.as_slice()) {
            ("setp", &[ty]) => (Type::PRED, ty),
            ("set", &[result, ty]) => (result, ty),
            _ => return opcode.unsupported(),
        };
        let Some(outcomes) = opcode.take(outcomes) else { return opcode.unsupported() };
        let flushes = opcode.flag("ftz");
        let treatment =
            Treatment { format: Format::of(ty), flushes, saturates: false, rectifies: false };
        let joined = opcode.one_of(&["and", "or", "xor"]);
        let from =
            self.sources(operands, &[ty, ty, Type::PRED][..2 + usize::from(joined.is_some())])?;
        let [first, second] = self.destinations(&operands[0])?;
        let test = |shift: u32| {
            let key = order(ty);
            if ty.is_float() {
                Alu::new(move |[a, b, ..]| {
                    let [a, b] = [a, b].map(|bits| treatment.operand(bits >> shift));
                    outcomes >> a.partial_cmp(&b).map_or(3, |ordering| ordering as i32 + 1) & 1
                })
            } else {
                Alu::new(move |[a, b, ..]| outcomes >> (key(a).cmp(&key(b)) as i32 + 1) & 1)
            }
        };
        if result == Type::PRED && joined.is_none() && second == Reg::SINK {
            self.compute(test(0), first, &from);
            return Ok(());
        }

        // The second outcome is that of the upper elements, or else the opposite of the first.
        let both = [self.temporary(), self.temporary()];
        self.compute(test(0), both[0], &from[..2]);
        if ty.paired {
            self.compute(test(ty.bits), both[1], &from[..2]);
        } else {
            self.compute(Alu::bitwise(|[a, ..]| a ^ 1), both[1], &both[..1]);
        }
        if let Some(joined) = joined {
            for outcome in both {
                let alu = match joined {
                    "and" => Alu::bitwise(|[a, b, ..]| a & b),
                    "or" => Alu::bitwise(|[a, b, ..]| a | b),
                    _ => Alu::bitwise(|[a, b, ..]| a ^ b),
                };
                self.compute(alu, outcome, &[outcome, from[2]]);
            }
        }
        let truth = match result {
            _ if result.is_float() => Format::of(result).bits(1.0, Rounding::Nearest),
            _ if ty.paired => result.mask() & 0xffff,
            _ => result.mask(),
        };
        let upper = if ty.paired && result != Type::PRED { truth << 16 } else { 0 };
        self.compute(Alu::new(move |[a, b, ..]| (a * truth) | (b * upper)), first, &both);
        self.compute(Alu::bitwise(|[a, ..]| a), second, &both[1..]);
        Ok(())
    }

    pub fn select(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        if opcode.name == "selp" {
            let [ty] = opcode.types()?;
            let alu = Alu::bitwise(|[a, b, c, _]| if c & 1 == 1 { a } else { b });
            return self.simple(operands, &[ty, ty, Type::PRED], alu);
        }
        let [ty, test] = opcode.types()?;
        let treatment = Treatment::take(opcode, test);
        let alu = Alu::new(move |[a, b, c, _]| {
            let first = if test.is_float() { treatment.operand(c) >= 0.0 } else { c as i32 >= 0 };
            if first { a } else { b }
        });
        self.simple(operands, &[ty, ty, test], alu)
    }
}

/// The outcomes for which a comparison holds: from bit 0 up, less, equal, greater and unordered.
fn outcomes(comparison: &str) -> Option<u64> {
    let ordered = |name| match name {
        "lt" | "lo" => Some(0b001),
        "eq" => Some(0b010),
        "le" | "ls" => Some(0b011),
        "gt" | "hi" => Some(0b100),
        "ne" => Some(0b101),
        "ge" | "hs" => Some(0b110),
        "num" => Some(0b111),
        "nan" => Some(0b1000),
        _ => None,
    };
    ordered(comparison).or_else(|| Some(ordered(comparison.strip_suffix('u')?)? | 0b1000))
}
