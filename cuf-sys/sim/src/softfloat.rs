//! IEEE 754 arithmetic in every rounding mode, for any format no wider than `f64`.
//!
//! Operands come as `f64`, which holds each such format exactly. Results are computed in integers
//! and rounded once, so the host's rounding mode plays no part.

use crate::ptx::{Class, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

/// The number `significand` times two to the `exponent`.
///
/// An inexact one has its lowest bit set, far enough below the result's last place to round alike.
#[derive(Clone, Copy)]
struct Exact {
    negative: bool,
    significand: u128,
    exponent: i32,
}

impl Format {
    pub const F32: Format = Format { exponent_bits: 8, fraction_bits: 23 };
    pub const F64: Format = Format { exponent_bits: 11, fraction_bits: 52 };

    pub fn of(ty: Type) -> Format {
        match (ty.class, ty.bits) {
            (Class::BrainFloat, _) => Format { exponent_bits: 8, fraction_bits: 7 },
            (_, 16) => Format { exponent_bits: 5, fraction_bits: 10 },
            (_, 32) => Format::F32,
            _ => Format::F64,
        }
    }

    pub fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The NaN that a card's arithmetic gives in the narrow formats.
    pub fn nan(self) -> u64 {
        self.sign() - 1
    }

    /// Replaces a subnormal by a zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Format::F64 => f64::from_bits(bits),
            Format::F32 => f32::from_bits(bits as u32).into(),
            _ => {
                let magnitude = match (bits & self.nan()).cmp(&self.infinity()) {
                    std::cmp::Ordering::Greater => f64::NAN,
                    std::cmp::Ordering::Equal => f64::INFINITY,
                    std::cmp::Ordering::Less => {
                        let Exact { significand, exponent, .. } = self.unpack(bits);
                        significand as u32 as f64 * f64::from_bits(((1023 + exponent) as u64) << 52)
                    }
                };
                if bits & self.sign() == 0 { magnitude } else { -magnitude }
            }
        }
    }

    #[inline]
    pub fn bits(self, value: f64, rounding: Rounding) -> u64 {
        if self == Format::F64 {
            value.to_bits()
        } else if value.is_nan() {
            self.nan()
        } else if self == Format::F32 && rounding == Rounding::Nearest {
            (value as f32).to_bits().into()
        } else if value.is_infinite() {
            self.infinity() | if value < 0.0 { self.sign() } else { 0 }
        } else {
            self.round(exact(value), rounding)
        }
    }

    pub fn integer(self, value: i128, rounding: Rounding) -> u64 {
        if rounding == Rounding::Nearest
            && let Ok(small) = i32::try_from(value)
        {
            // The commonest case, and exact in an `f64`.
            return self.bits(small.into(), rounding);
        }
        let exact = Exact { negative: value < 0, significand: value.unsigned_abs(), exponent: 0 };
        self.round(exact, rounding)
    }

    pub fn multiply(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if a.is_finite() && b.is_finite() {
            self.round(product(a, b), rounding)
        } else {
            self.bits(a * b, rounding)
        }
    }

    pub fn multiply_add(self, a: f64, b: f64, c: f64, rounding: Rounding) -> u64 {
        if a.is_finite() && b.is_finite() && c.is_finite() {
            self.round(sum(product(a, b), exact(c), rounding), rounding)
        } else {
            self.bits(a.mul_add(b, c), rounding)
        }
    }

    pub fn divide(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || !b.is_finite() || a == 0.0 || b == 0.0 {
            return self.bits(a / b, rounding);
        }
        let (a, b) = (exact(a).with_top_bit(126), exact(b));
        let inexact = u128::from(a.significand % b.significand != 0);
        let quotient = Exact {
            negative: a.negative != b.negative,
            significand: (a.significand / b.significand) | inexact,
            exponent: a.exponent - b.exponent,
        };
        self.round(quotient, rounding)
    }

    pub fn square_root(self, a: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || a <= 0.0 {
            return self.bits(a.sqrt(), rounding);
        }
        let a = exact(a).with_top_bit(124);
        let square = a.significand << (a.exponent & 1);
        let root = square.isqrt();
        let significand = root | u128::from(root * root != square);
        self.round(Exact { negative: false, significand, exponent: a.exponent >> 1 }, rounding)
    }

    fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }

    /// The exponent of a subnormal's last place.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits as i32
    }

    fn unpack(self, bits: u64) -> Exact {
        let magnitude = bits & self.nan();
        let steps = (magnitude >> self.fraction_bits).saturating_sub(1);
        Exact {
            negative: bits & self.sign() != 0,
            significand: (magnitude - (steps << self.fraction_bits)).into(),
            exponent: self.least_exponent() + steps as i32,
        }
    }

    fn round(self, number: Exact, rounding: Rounding) -> u64 {
        let sign = if number.negative { self.sign() } else { 0 };
        if number.significand == 0 {
            return sign;
        }
        let Exact { negative, significand, exponent } = number.with_top_bit(126);
        let last_place = (exponent + 126 - self.fraction_bits as i32).max(self.least_exponent());
        // Two bits stay below the last place: the half, and whether anything lay under it.
        let kept = shift_sticky(significand, (last_place - exponent - 2) as u32) as u64;
        let away = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let up = match rounding {
            Rounding::Nearest => kept & 3 == 3 || kept & 7 == 6,
            _ => away && kept & 3 != 0,
        };
        let steps = ((last_place - self.least_exponent()) as u128) << self.fraction_bits;
        let largest = self.infinity() - u64::from(!away && rounding != Rounding::Nearest);
        sign | (steps + u128::from(kept >> 2) + u128::from(up)).min(largest.into()) as u64
    }
}

impl Exact {
    fn with_top_bit(self, bit: u32) -> Exact {
        let shift = bit - self.significand.ilog2();
        Exact {
            significand: self.significand << shift,
            exponent: self.exponent - shift as i32,
            ..self
        }
    }
}

fn exact(value: f64) -> Exact {
    Format::F64.unpack(value.to_bits())
}

fn product(a: f64, b: f64) -> Exact {
    let (a, b) = (exact(a), exact(b));
    Exact {
        negative: a.negative != b.negative,
        significand: a.significand * b.significand,
        exponent: a.exponent + b.exponent,
    }
}

fn sum(a: Exact, b: Exact, rounding: Rounding) -> Exact {
    let cancelled = Exact { negative: rounding == Rounding::Down, significand: 0, exponent: 0 };
    match (a.significand, b.significand) {
        (0, 0) if a.negative != b.negative => return cancelled,
        (_, 0) => return a,
        (0, _) => return b,
        _ => {}
    }
    let (a, b) = (a.with_top_bit(125), b.with_top_bit(125));
    let (large, small) =
        if (a.exponent, a.significand) >= (b.exponent, b.significand) { (a, b) } else { (b, a) };
    let aligned = shift_sticky(small.significand, (large.exponent - small.exponent) as u32);
    let significand = if a.negative == b.negative {
        large.significand + aligned
    } else {
        large.significand - aligned
    };
    if significand == 0 { cancelled } else { Exact { significand, ..large } }
}

/// Shifts right, setting the lowest bit if a set bit was lost.
fn shift_sticky(value: u128, shift: u32) -> u128 {
    let kept = value.unbounded_shr(shift);
    kept | u128::from(kept.unbounded_shl(shift) != value)
}
