//! A real as the text of one field.

use super::decimal::Decimal;
use super::failure::{FORMAT, Result, fail};
use super::field::{justify, sign_of, stars};
use super::specifiers::{Modes, Round};

/// Which edit descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    F,
    E,
    D,
    En,
    Es,
    G,
}

/// An edit descriptor for reals, with nothing left to default.
#[derive(Clone, Copy)]
pub(super) struct RealField {
    pub(super) style: Style,
    /// 0 for as wide as it takes.
    pub(super) width: usize,
    pub(super) decimals: usize,
    /// `Some(0)` for as many as it takes.
    pub(super) exponent_digits: Option<usize>,
    /// Whether the exponent form of `G` counts the digit before the point among its `decimals`.
    pub(super) counts_leading: bool,
}

impl RealField {
    /// What list-directed output uses, under a scale factor of 1.
    pub(super) fn listed(kind: usize) -> Self {
        let (width, decimals, exponent_digits) = match kind {
            2 => (12, 5, 2),
            4 => (16, 9, 2),
            _ => (25, 17, 3),
        };
        Self {
            style: Style::G,
            width,
            decimals,
            exponent_digits: Some(exponent_digits),
            counts_leading: true,
        }
    }

    pub(super) fn write(self, out: &mut Vec<u8>, value: f64, kind: usize, modes: Modes) -> Result {
        if !value.is_finite() {
            not_finite(out, value, self.width, modes);
            return Ok(());
        }
        let scale = modes.scale;
        match self.style {
            Style::F => fixed(out, value, self.width, self.decimals, self.width, modes),
            Style::G => match self.fixed_decimals(value, kind, modes.round) {
                Some(decimals) => {
                    let exponent = self
                        .exponent_digits
                        .filter(|&digits| digits > 0)
                        .map_or(4, |digits| digits + 2);
                    let (start, blanks) = (out.len(), exponent.min(self.width.saturating_sub(1)));
                    let room = self.room(kind).saturating_sub(if self.width == 0 {
                        exponent
                    } else {
                        blanks
                    });
                    fixed(
                        out,
                        value,
                        self.width - blanks,
                        decimals,
                        room,
                        Modes { scale: 0, ..modes },
                    );
                    out.resize(out.len() + blanks, if out[start] == b'*' { b'*' } else { b' ' });
                }
                None => {
                    let decimals = self.decimals.saturating_sub(self.counts_leading.into());
                    return Self { style: Style::E, decimals, ..self }
                        .write(out, value, kind, modes);
                }
            },
            Style::E | Style::D
                if scale <= -(self.decimals as i64) || scale > self.decimals as i64 + 1 =>
            {
                return fail(FORMAT, "Scale factor out of range in format specifier 'E' or 'D'");
            }
            Style::E | Style::D | Style::En | Style::Es => {
                self.exponential(out, value, kind, modes)
            }
        }
        Ok(())
    }

    /// The decimals that `G` shows if it needs no exponent.
    ///
    /// The standard's limits are worked out in the value's own precision, as gfortran does it. That
    /// settles the form of a value next to a power of ten, and its digits are right in either.
    fn fixed_decimals(self, value: f64, kind: usize, round: Round) -> Option<usize> {
        let last = self.decimals.checked_sub(1)?;
        if value == 0.0 {
            return Some(last);
        }
        let narrow = |x: f64| if kind == 8 { x } else { f64::from(x as f32) };
        let powers = || std::iter::successors(Some(1.0), |power| Some(narrow(power * 10.0)));
        let slack = match round {
            Round::Up | Round::Down if (round == Round::Up) == (value > 0.0) => 1.0,
            Round::Up | Round::Down | Round::Zero => 0.0,
            Round::Default | Round::Nearest | Round::Compatible => 0.5,
        };
        let top = powers().nth(self.decimals)?;
        let (shrink, magnitude) = (narrow(1.0 - narrow(slack / top)), value.abs());
        // Rounding away from zero leaves a whole number as it is.
        let overflows = slack >= narrow(top - magnitude) && (slack < 1.0 || top - magnitude < 1.0);
        if magnitude < narrow(0.1 * shrink) || overflows {
            return None;
        }
        let whole =
            powers().take(self.decimals).take_while(|power| magnitude >= narrow(power * shrink));
        Some(self.decimals - whole.count())
    }

    /// The width that an optional zero must fit in. gfortran has one in mind even when given none.
    fn room(self, kind: usize) -> usize {
        if self.width == 0 { Self::listed(kind).width } else { self.width }
    }

    fn exponential(self, out: &mut Vec<u8>, value: f64, kind: usize, modes: Modes) {
        let decimals = self.decimals as i64;
        // How many digits precede the point. Below 0 it counts the zeros that follow it.
        let point = |exponent: i64| match self.style {
            Style::En if value != 0.0 => (exponent - 1).rem_euclid(3) + 1,
            Style::En | Style::Es => 1,
            _ => modes.scale,
        };
        let is_scaled = matches!(self.style, Style::E | Style::D) && modes.scale > 0;
        let after = if is_scaled { decimals + 1 - modes.scale } else { decimals };
        let mut decimal =
            Decimal::with_digits(value, after + if self.style == Style::En { 3 } else { point(0) });
        decimal.round(point(decimal.exponent) + after, modes.round);
        let point = point(decimal.exponent);
        let exponent = if value == 0.0 { 0 } else { decimal.exponent - point };

        let needed = exponent.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1;
        let (lettered, digits) = match self.exponent_digits {
            _ if self.width == 0 && exponent == 0 => (false, 0),
            None if self.width > 0 => (needed <= 2, needed.max(2)),
            None | Some(0) => (true, needed),
            Some(digits) if digits < needed && self.width > 0 => return stars(out, self.width),
            Some(digits) => (true, digits.max(needed)),
        };
        let start = out.len();
        let tail = usize::from(lettered) + usize::from(digits > 0) + digits;
        let room = self.room(kind).saturating_sub(tail);
        mantissa(
            out,
            &decimal,
            sign_of(value.is_sign_negative(), modes),
            [point, after],
            room,
            modes,
        );
        out.extend(lettered.then_some(if self.style == Style::D { b'D' } else { b'E' }));
        if digits > 0 {
            out.push(if exponent < 0 { b'-' } else { b'+' });
            super::field::digits(out, exponent.unsigned_abs(), digits);
        }
        justify(out, start, self.width);
    }
}

fn fixed(out: &mut Vec<u8>, value: f64, width: usize, decimals: usize, room: usize, modes: Modes) {
    let after = decimals as i64;
    let mut decimal = Decimal::with_decimals(value, after + modes.scale);
    decimal.round(decimal.exponent + modes.scale + after, modes.round);
    let point = if decimal.digits().is_empty() { 0 } else { decimal.exponent + modes.scale };
    // A point alone is no number.
    let room = if decimals == 0 { usize::MAX } else { room };
    let start = out.len();
    mantissa(out, &decimal, sign_of(value.is_sign_negative(), modes), [point, after], room, modes);
    justify(out, start, width);
}

/// Writes the sign, digits and point, and a zero before a leading point if there is room.
fn mantissa(
    out: &mut Vec<u8>,
    decimal: &Decimal,
    sign: Option<u8>,
    [point, after]: [i64; 2],
    room: usize,
    modes: Modes,
) {
    out.extend(sign);
    if point > 0 {
        decimal.append(out, 0, point);
    } else if usize::from(sign.is_some()) + 1 + (after as usize) < room {
        out.push(b'0');
    }
    out.push(modes.point.symbol());
    decimal.append(out, point, point + after);
}

fn not_finite(out: &mut Vec<u8>, value: f64, width: usize, modes: Modes) {
    let start = out.len();
    if value.is_nan() {
        out.extend(b"NaN");
    } else {
        let sign = sign_of(value < 0.0, modes).filter(|&sign| sign == b'-' || width != 3);
        out.extend(sign);
        out.extend(
            if width >= 8 + usize::from(sign.is_some()) { "Infinity" } else { "Inf" }.bytes(),
        );
    }
    justify(out, start, width);
}
