//! Decodes integer arithmetic, logic and bit manipulation.

use std::cmp::{max_by_key, min_by_key};

use super::body::{Body, Result};
use super::float::elementwise;
use super::opcode::Opcode;
use crate::program::{Alu, Reg};
use crate::ptx::{Number, Operand, Type};

const U32: Type = Type::U32;

/// Maps values of `ty` to unsigned keys that compare as the values do.
pub fn order(ty: Type) -> impl Fn(u64) -> u64 + Copy {
    let (mask, sign) = (ty.mask(), u64::from(ty.is_signed()) << (ty.bits - 1));
    move |value| (value & mask) ^ sign
}

#[inline(always)]
pub fn exact(ty: Type, value: u64) -> i128 {
    if ty.is_signed() { (ty.extend(value) as i64).into() } else { ty.extend(value).into() }
}

impl<'t> Body<'_, 't> {
    pub fn integer(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        if matches!(opcode.name, "dp4a" | "dp2a") {
            let alu = dot_product(opcode)?;
            return self.simple(operands, &[U32; 3], alu);
        }
        let [ty] = opcode.types()?;
        if ty.paired {
            let key = order(ty);
            let alu = match opcode.name {
                "add" => Alu::new(elementwise(ty, move |[a, b, ..]| (a + b) & ty.mask())),
                "min" => Alu::new(elementwise(ty, move |[a, b, ..]| min_by_key(a, b, |&v| key(v)))),
                "max" => Alu::new(elementwise(ty, move |[a, b, ..]| max_by_key(a, b, |&v| key(v)))),
                _ => return opcode.unsupported(),
            };
            return self.simple(operands, &[ty; 2], alu);
        }
        let sets_carry = opcode.flag("cc");
        if sets_carry || matches!(opcode.name, "addc" | "subc" | "madc") {
            return self.with_carry(opcode, operands, ty, sets_carry);
        }
        if let ("lop3", [rest @ .., Operand::Number(Number::Integer(table))]) =
            (opcode.name, operands)
        {
            let table = *table;
            let alu = Alu::bitwise(move |[a, b, c, _]| {
                let pick = |value: u64, wanted: u64| if wanted == 0 { !value } else { value };
                let rows = (0..8).filter(|row| table >> row & 1 == 1);
                rows.fold(0, |all, row| {
                    all | (pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1))
                })
            });
            return self.simple(rest, &[ty; 3], alu);
        }
        let (count, alu) = match arithmetic(opcode, ty) {
            Some(found) => found,
            None => bits(opcode, ty).map_or_else(|| opcode.unsupported(), Ok)?,
        };
        self.simple(operands, &vec![ty; count], alu)
    }

    fn with_carry(
        &mut self,
        opcode: &mut Opcode,
        operands: &[Operand<'t>],
        ty: Type,
        sets_carry: bool,
    ) -> Result<()> {
        let (name, carry) = match opcode.name.strip_suffix('c') {
            Some(name) => (name, Reg::CARRY),
            None => (opcode.name, Reg::ZERO),
        };
        let mut from = self.sources(operands, &vec![ty; if name == "mad" { 3 } else { 2 }])?;
        match name {
            "add" | "sub" => {}
            "mad" => {
                let (product, high) =
                    (self.temporary(), opcode.one_of(&["hi", "lo"]) == Some("hi"));
                let alu = Alu::new(
                    move |[a, b, ..]| {
                        if high { high_product(ty, a, b) } else { a.wrapping_mul(b) }
                    },
                );
                self.compute(alu, product, &from[..2]);
                from = vec![product, from[2]];
            }
            _ => return opcode.unsupported(),
        }
        from.push(carry);
        let sign = if name == "sub" { -1 } else { 1 };
        let total = move |[a, b, carry, _]: [u64; 4]| {
            i128::from(a & ty.mask()) + sign * (i128::from(b & ty.mask()) + i128::from(carry))
        };
        // The destination may be a source, which the carry still needs.
        let (sum, to) = (self.temporary(), self.destination(&operands[0])?);
        self.compute(Alu::new(move |values| total(values) as u64), sum, &from);
        if sets_carry {
            self.compute(Alu::new(move |v| (total(v) >> ty.bits) as u64 & 1), Reg::CARRY, &from);
        }
        self.compute(Alu::bitwise(|[a, ..]| a), to, &[sum]);
        Ok(())
    }
}

fn high_product(ty: Type, a: u64, b: u64) -> u64 {
    (exact(ty, a).wrapping_mul(exact(ty, b)) >> ty.bits) as u64
}

fn saturate(value: i128) -> u64 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as u64
}

/// The number of sources and the function, if the opcode is arithmetic.
fn arithmetic(opcode: &mut Opcode, ty: Type) -> Option<(usize, Alu)> {
    let order = order(ty);
    let value = move |bits| exact(ty, bits);
    let sources = if opcode.name.starts_with("mad") { 3 } else { 2 };
    let saturates = matches!(opcode.name, "add" | "sub" | "mad") && opcode.flag("sat");
    let alu = match opcode.name {
        "add" if saturates => Alu::new(move |[a, b, ..]| saturate(value(a) + value(b))),
        "sub" if saturates => Alu::new(move |[a, b, ..]| saturate(value(a) - value(b))),
        "add" => Alu::new(|[a, b, ..]| a.wrapping_add(b)),
        "sub" => Alu::new(|[a, b, ..]| a.wrapping_sub(b)),
        // A product is a multiply-add whose absent third source reads as zero.
        "mul" | "mad" => match opcode.one_of(&["lo", "hi", "wide"])? {
            "hi" if saturates => {
                Alu::new(move |[a, b, c, _]| saturate(value(high_product(ty, a, b)) + value(c)))
            }
            _ if saturates => return None,
            "hi" => Alu::new(move |[a, b, c, _]| high_product(ty, a, b).wrapping_add(c)),
            "lo" => Alu::new(|[a, b, c, _]| a.wrapping_mul(b).wrapping_add(c)),
            _ => Alu::new(move |[a, b, c, _]| {
                ty.extend(a).wrapping_mul(ty.extend(b)).wrapping_add(c)
            }),
        },
        "mul24" | "mad24" => {
            let shift = if opcode.one_of(&["lo", "hi"])? == "hi" { 16 } else { 0 };
            let narrow = move |bits| Type { bits: 24, ..ty }.extend(bits);
            Alu::new(move |[a, b, c, _]| {
                (narrow(a).wrapping_mul(narrow(b)) >> shift).wrapping_add(c)
            })
        }
        // The ISA leaves division by zero to the machine. Here all bits are set.
        "div" | "rem" => {
            let divide = if opcode.name == "div" { i128::checked_div } else { i128::checked_rem };
            Alu::new(move |[a, b, ..]| divide(value(a), value(b)).unwrap_or(-1) as u64)
        }
        "min" => Alu::new(move |[a, b, ..]| if order(a) < order(b) { a } else { b }),
        "max" => Alu::new(move |[a, b, ..]| if order(a) > order(b) { a } else { b }),
        "abs" => return Some((1, Alu::new(move |[a, ..]| value(a).unsigned_abs() as u64))),
        "neg" => return Some((1, Alu::new(|[a, ..]| a.wrapping_neg()))),
        "sad" => {
            let sum =
                move |[a, b, c, _]: [u64; 4]| c.wrapping_add(value(a).abs_diff(value(b)) as u64);
            return Some((3, Alu::new(sum)));
        }
        _ => return None,
    };
    Some((sources, alu))
}

fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// The number of sources and the function, if the opcode works on bits.
fn bits(opcode: &mut Opcode, ty: Type) -> Option<(usize, Alu)> {
    let (mask, width) = (ty.mask(), ty.bits);
    let mut amount = || {
        let clamps = opcode.one_of(&["clamp", "wrap"])? == "clamp";
        Some(move |n: u64| if clamps { (n as u32).min(32) } else { n as u32 & 31 })
    };
    let amount = amount();
    Some(match (opcode.name, amount) {
        ("and", None) => (2, Alu::bitwise(move |[a, b, ..]| a & b & mask)),
        ("or", None) => (2, Alu::bitwise(move |[a, b, ..]| (a | b) & mask)),
        ("xor", None) => (2, Alu::bitwise(move |[a, b, ..]| (a ^ b) & mask)),
        ("not", None) => (1, Alu::bitwise(move |[a, ..]| !a & mask)),
        ("cnot", None) => (1, Alu::new(move |[a, ..]| (a & mask == 0).into())),
        ("shl", None) => {
            let shift = Alu::bitwise(move |[a, b, ..]| a.unbounded_shl(b as u32) & mask);
            (2, Alu { scales_bytes: Some(ty.bytes()).filter(|&bytes| bytes >= 4), ..shift })
        }
        ("shr", None) if ty.is_signed() => (
            2,
            Alu::bitwise(move |[a, b, ..]| (ty.extend(a) as i64).unbounded_shr(b as u32) as u64),
        ),
        ("shr", None) => (2, Alu::bitwise(move |[a, b, ..]| (a & mask).unbounded_shr(b as u32))),
        ("popc", None) => (1, Alu::new(move |[a, ..]| (a & mask).count_ones().into())),
        ("clz", None) => {
            (1, Alu::new(move |[a, ..]| ((a & mask).leading_zeros() + width - 64).into()))
        }
        ("brev", None) => (1, Alu::bitwise(move |[a, ..]| a.reverse_bits() >> (64 - width))),
        ("bfind", None) => {
            let as_shift = opcode.flag("shiftamt");
            let find = move |[a, ..]: [u64; 4]| {
                let top = (if exact(ty, a) < 0 { !a } else { a } & mask).checked_ilog2();
                top.map_or(u32::MAX, |top| if as_shift { width - 1 - top } else { top }).into()
            };
            (1, Alu::new(find))
        }
        ("fns", None) => {
            (3, Alu::new(|[a, b, c, _]| nth_set_bit(a as u32, b as u32, c as i32).into()))
        }
        ("bfe", None) => {
            let extract = move |[a, start, length, _]: [u64; 4]| match length as u8 {
                0 => 0,
                length => {
                    let shifted = exact(ty, a) >> (start as u8).min(64);
                    Type { bits: width.min(length.into()), ..ty }.extend(shifted as u64)
                }
            };
            (3, Alu::bitwise(extract))
        }
        ("bfi", None) => {
            let insert = move |[a, b, start, length]: [u64; 4]| {
                let start = start as u32 & 0xff;
                let field = low_bits(length as u32 & 0xff).unbounded_shl(start);
                (b & !field | a.unbounded_shl(start) & field) & mask
            };
            (4, Alu::bitwise(insert))
        }
        ("shf", Some(amount)) => {
            let left = opcode.one_of(&["l", "r"])? == "l";
            let funnel = move |[a, b, n, _]: [u64; 4]| {
                (b << 32 | a & mask) >> (if left { 32 - amount(n) } else { amount(n) }) & mask
            };
            (3, Alu::bitwise(funnel))
        }
        ("bmsk", Some(amount)) => (2, Alu::new(move |[a, b, ..]| low_bits(amount(b)) << amount(a))),
        ("szext", Some(amount)) => {
            let extend = move |[a, n, ..]: [u64; 4]| match amount(n) {
                0 => 0,
                bits => Type { bits, ..ty }.extend(a),
            };
            (2, Alu::bitwise(extend))
        }
        ("prmt", None) => (3, permute(opcode)),
        _ => return None,
    })
}

fn nth_set_bit(bits: u32, base: u32, offset: i32) -> u32 {
    let is_set = |position: &u32| bits >> position & 1 == 1;
    let found = match offset {
        _ if base > 31 => None,
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(offset as usize - 1),
        _ => (0..=base).rev().filter(is_set).nth(offset.unsigned_abs() as usize - 1),
    };
    found.unwrap_or(u32::MAX)
}

fn permute(opcode: &mut Opcode) -> Alu {
    // A mode is four fixed selectors, among which the third source chooses.
    let mode = opcode.take(|mode| match mode {
        "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    });
    Alu::bitwise(move |[a, b, c, _]| {
        let bytes = (b << 32 | a & 0xffff_ffff).to_le_bytes();
        let selectors = mode.map_or(c, |mode| mode[c as usize & 3]);
        let picked = std::array::from_fn(|index| {
            let selector = (selectors >> (4 * index)) as usize;
            let byte = bytes[selector & 7];
            if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
        });
        u32::from_le_bytes(picked).into()
    })
}

fn dot_product(opcode: &mut Opcode) -> Result<Alu> {
    let [left, right] = opcode.types()?;
    let terms = if opcode.name == "dp4a" { 4 } else { 2 };
    let skipped = if terms == 2 && opcode.one_of(&["lo", "hi"]) == Some("hi") { 2 } else { 0 };
    let (left, right) = (Type { bits: 32 / terms, ..left }, Type { bits: 8, ..right });
    Ok(Alu::new(move |[a, b, c, _]| {
        (0..terms).fold(c, |sum, i| {
            let (a, b) =
                (left.extend(a >> (i * left.bits)), right.extend(b >> (8 * (i + skipped))));
            sum.wrapping_add(a.wrapping_mul(b))
        })
    }))
}
