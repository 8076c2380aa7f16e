//! The decimal digits of a real, rounded in any of Fortran's modes.
//!
//! Rust's formatting rounds only to nearest, and shows no remainder to round from. This is exact,
//! and needs two words of arithmetic for most values.

use super::specifiers::Round;

/// Enough for a 53-bit significand times 5 to the 1,074th.
const LIMBS: usize = 41;
const DIGITS_IN_LIMB: usize = 19;
const MOST_DIGITS: usize = DIGITS_IN_LIMB * (LIMBS + 1);

/// A magnitude of `0.digits` times ten to the `exponent`. The first digit is not zero.
pub(super) struct Decimal {
    buffer: [u8; MOST_DIGITS],
    start: usize,
    end: usize,
    pub(super) exponent: i64,
    /// Whether digits other than zero follow those that are held.
    inexact: bool,
    negative: bool,
}

impl Decimal {
    /// A finite value, with enough digits to round it to `count` significant ones.
    pub(super) fn with_digits(value: f64, count: i64) -> Self {
        let (significand, power) = split(value);
        let top_bit = power + i64::from(significand.checked_ilog2().unwrap_or(0));
        // The factor is log10(2), so this is about the value's exponent, and never above it.
        let exponent = (top_bit * 78_913) >> 18;
        Self::with_decimals(value, count - exponent)
    }

    /// A finite value, with enough digits to round it to `count` places after the point.
    pub(super) fn with_decimals(value: f64, count: i64) -> Self {
        let (significand, power) = split(value);
        let places = (count + 1).clamp(0, (-power).max(0));
        let mut whole = Natural { limbs: [0; LIMBS], length: 1 };
        whole.limbs[0] = significand;
        whole.multiply_by_power(5, 27, places);
        whole.multiply_by_power(2, 63, power + places);
        let inexact = whole.shift_right((-power - places).max(0) as usize);

        let (start, end) = (MOST_DIGITS, MOST_DIGITS);
        let negative = value.is_sign_negative();
        let mut decimal =
            Self { buffer: [b'0'; MOST_DIGITS], start, end, exponent: 0, inexact, negative };
        while whole.length > 1 {
            let start = decimal.start;
            decimal.prepend(whole.divide(10u64.pow(DIGITS_IN_LIMB as u32)));
            decimal.start = start - DIGITS_IN_LIMB;
        }
        decimal.prepend(whole.limbs[0]);
        decimal.exponent = decimal.digits().len() as i64 - places;
        decimal
    }

    fn prepend(&mut self, mut number: u64) {
        while number != 0 {
            self.start -= 1;
            self.buffer[self.start] = b'0' + (number % 10) as u8;
            number /= 10;
        }
    }

    /// None for zero.
    pub(super) fn digits(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Appends the digits at these places, counted from the first, with zeros on either side.
    pub(super) fn append(&self, out: &mut Vec<u8>, from: i64, to: i64) {
        let (digits, length) = (self.digits(), out.len());
        let clamp = |place: i64| place.clamp(0, digits.len() as i64) as usize;
        out.resize(length + (to.min(0) - from.min(0)) as usize, b'0');
        out.extend_from_slice(&digits[clamp(from)..clamp(to)]);
        out.resize(length + (to - from) as usize, b'0');
    }

    /// Keeps `count` digits. A count below 1 rounds at a place before the first.
    pub(super) fn round(&mut self, count: i64, mode: Round) {
        let kept = count.clamp(0, self.digits().len() as i64) as usize;
        let (head, tail) = self.digits().split_at(kept);
        let (next, rest) = match tail.split_first() {
            Some((&next, rest)) if count >= 0 => (next, rest),
            _ => (b'0', tail),
        };
        let more = self.inexact || rest.iter().any(|&digit| digit != b'0');
        let away = match mode {
            Round::Default | Round::Nearest => {
                next > b'5'
                    || next == b'5' && (more || head.last().is_some_and(|last| last % 2 == 1))
            }
            Round::Compatible => next >= b'5',
            Round::Up | Round::Down => {
                (mode == Round::Down) == self.negative && (more || next != b'0')
            }
            Round::Zero => false,
        };
        let raised = head.iter().rposition(|&digit| digit != b'9');
        (self.end, self.inexact) = (self.start + kept, false);
        match raised {
            _ if !away => {}
            Some(place) => {
                self.buffer[self.start + place] += 1;
                self.end = self.start + place + 1;
            }
            None => {
                (self.buffer[0], self.start, self.end) = (b'1', 0, 1);
                self.exponent += 1 - count.min(0);
            }
        }
    }
}

/// A magnitude as an odd integer, or zero, and a power of two.
fn split(value: f64) -> (u64, i64) {
    let (fraction, biased) =
        (value.to_bits() & ((1 << 52) - 1), (value.to_bits() >> 52 & 0x7ff) as i64);
    let significand = if biased == 0 { fraction } else { fraction | 1 << 52 };
    match significand.trailing_zeros() {
        64 => (0, 0),
        zeros => (significand >> zeros, biased.max(1) - 1075 + i64::from(zeros)),
    }
}

/// An integer, from its lowest word up. The highest is not zero unless it is the only one.
struct Natural {
    limbs: [u64; LIMBS],
    length: usize,
}

impl Natural {
    /// `step` is the highest power of `base` that fits a word. A negative power does nothing.
    fn multiply_by_power(&mut self, base: u64, step: i64, mut power: i64) {
        while power > 0 {
            let factor = u128::from(base.pow(power.min(step) as u32));
            let mut carry = 0;
            for limb in &mut self.limbs[..self.length] {
                let product = u128::from(*limb) * factor + carry;
                (*limb, carry) = (product as u64, product >> 64);
            }
            self.limbs[self.length] = carry as u64;
            self.length += usize::from(carry != 0);
            power -= step;
        }
    }

    /// Gives whether any bit was lost.
    fn shift_right(&mut self, bits: usize) -> bool {
        let (words, bits) = (bits / 64, bits % 64);
        let lost = self.limbs[..words].iter().any(|&limb| limb != 0)
            || self.limbs[words] & ((1 << bits) - 1) != 0;
        self.length = self.length.saturating_sub(words).max(1);
        for at in 0..self.length {
            let pair =
                u128::from(self.limbs[at + words + 1]) << 64 | u128::from(self.limbs[at + words]);
            self.limbs[at] = (pair >> bits) as u64;
        }
        self.trim();
        lost
    }

    /// Gives the remainder.
    fn divide(&mut self, divisor: u64) -> u64 {
        let mut remainder = 0;
        for limb in self.limbs[..self.length].iter_mut().rev() {
            let dividend = u128::from(remainder) << 64 | u128::from(*limb);
            *limb = (dividend / u128::from(divisor)) as u64;
            remainder = (dividend as u64).wrapping_sub(limb.wrapping_mul(divisor));
        }
        self.trim();
        remainder
    }

    fn trim(&mut self) {
        self.length -= usize::from(self.length > 1 && self.limbs[self.length - 1] == 0);
    }
}
