//! Numbers from the text of one input field or list value.

use std::cmp::Ordering;

use half::f16;

use super::decimal::Decimal;
use super::specifiers::{Blank, Modes, Round};
use crate::Element;

/// Why text is no value of the item's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bad {
    Syntax,
    Overflow,
}

/// Past this every real is zero or infinite, however many digits it has.
const EXPONENT_LIMIT: i64 = 1 << 40;

/// The characters of a field that count, with each blank dropped or made a zero.
fn significant(text: &[u8], blank: Blank) -> std::iter::Peekable<impl Iterator<Item = u8>> {
    let leading = text.iter().take_while(|&&byte| byte == b' ').count();
    let replace =
        move |&byte| if byte == b' ' { (blank == Blank::Zero).then_some(b'0') } else { Some(byte) };
    text[leading..].iter().filter_map(replace).peekable()
}

fn is_sign(byte: &u8) -> bool {
    matches!(byte, b'+' | b'-')
}

/// Reads an integer in radix 10, or any item's bits in another. A blank field is zero.
pub(super) fn integer(text: &[u8], radix: u32, blank: Blank, item: Element) -> Result<(), Bad> {
    let mut text = significant(text, blank);
    let negative = text.next_if(is_sign) == Some(b'-');
    let all_bits = u64::MAX >> (64 - 8 * item.bytes().clamp(1, 8));
    let most = if radix == 10 { all_bits / 2 + u64::from(negative) } else { all_bits };
    let magnitude = text.try_fold(0u64, |value, byte| {
        let digit = char::from(byte).to_digit(radix).ok_or(Bad::Syntax)?;
        let value =
            value.checked_mul(radix.into()).and_then(|value| value.checked_add(digit.into()));
        value.filter(|&value| value <= most).ok_or(Bad::Overflow)
    })? as i64;
    item.set_integer(if negative { magnitude.wrapping_neg() } else { magnitude });
    Ok(())
}

/// Reads `T` or `F`, after any period and before anything at all.
pub(super) fn logical(text: &[u8]) -> Option<bool> {
    let text = text.trim_ascii_start();
    match text.strip_prefix(b".").unwrap_or(text).first()? {
        b't' | b'T' => Some(true),
        b'f' | b'F' => Some(false),
        _ => None,
    }
}

/// Reads a real, whose last `decimals` digits are its fraction if it has no point. With no digits
/// it is zero. `scratch` is a buffer to work in.
pub(super) fn real(
    text: &[u8],
    decimals: usize,
    modes: Modes,
    kind: usize,
    scratch: &mut Vec<u8>,
) -> Option<f64> {
    let mut rest = significant(text, modes.blank);
    let sign = if rest.next_if(is_sign) == Some(b'-') { -1.0 } else { 1.0 };
    if let Some(value) = named(text) {
        return Some(value.copysign(sign));
    }
    scratch.clear();
    let mut places = None;
    while let Some(byte) = rest
        .next_if(|&byte| byte.is_ascii_digit() || byte == modes.point.symbol() && places.is_none())
    {
        if !byte.is_ascii_digit() {
            places = Some(0);
            continue;
        }
        places = places.map(|places| places + 1);
        if byte != b'0' || !scratch.is_empty() {
            scratch.push(byte);
        }
    }
    let lettered = rest.next_if(|byte| b"EDQ".contains(&byte.to_ascii_uppercase())).is_some();
    let exponent_sign = rest.next_if(is_sign);
    let exponent = if lettered || exponent_sign.is_some() {
        if rest.peek().is_none() && !text.ends_with(b" ") {
            return None;
        }
        let magnitude = rest.try_fold(0, |value, byte| {
            Some((value * 10 + i64::from(char::from(byte).to_digit(10)?)).min(EXPONENT_LIMIT))
        })?;
        if exponent_sign == Some(b'-') { -magnitude } else { magnitude }
    } else {
        rest.next().is_none().then_some(-modes.scale)?
    };
    if scratch.is_empty() {
        return Some(0.0 * sign);
    }
    let exponent = exponent - places.unwrap_or(decimals as i64);
    let count = scratch.len();
    scratch.extend(if exponent < 0 { b"e-" } else { b"e+" });
    super::field::digits(scratch, exponent.unsigned_abs(), 1);
    let plain = std::str::from_utf8(scratch).ok()?;
    let nearest = match kind {
        2 => f16::from_f64(plain.parse().ok()?).into(),
        4 => plain.parse::<f32>().ok()?.into(),
        _ => plain.parse().ok()?,
    };
    let wrong_side = match modes.round {
        Round::Default | Round::Nearest | Round::Compatible => return Some(nearest * sign),
        Round::Up | Round::Down if (modes.round == Round::Up) == (sign > 0.0) => Ordering::Less,
        Round::Up | Round::Down | Round::Zero => Ordering::Greater,
    };
    let is_wrong = compare(nearest, &scratch[..count], exponent + count as i64) == wrong_side;
    Some(if is_wrong { step(nearest, kind, -(wrong_side as i16)) } else { nearest } * sign)
}

/// The magnitude of `Inf`, `Infinity`, `NaN` or `NaN(...)`.
fn named(text: &[u8]) -> Option<f64> {
    let text = text.trim_ascii();
    let text = if text.first().is_some_and(is_sign) { text[1..].trim_ascii() } else { text };
    let (word, rest) = text.split_at_checked(3)?;
    if word.eq_ignore_ascii_case(b"inf") && (rest.is_empty() || rest.eq_ignore_ascii_case(b"inity"))
    {
        return Some(f64::INFINITY);
    }
    (word.eq_ignore_ascii_case(b"nan") && matches!(rest, [] | [b'(', .., b')'])).then_some(f64::NAN)
}

/// Compares a magnitude with `0.digits` times ten to the `exponent`, which is not zero.
fn compare(value: f64, digits: &[u8], exponent: i64) -> Ordering {
    if value == 0.0 || value.is_infinite() {
        return value.total_cmp(&1.0);
    }
    let exact = Decimal::with_decimals(value, EXPONENT_LIMIT);
    let used =
        |digits: &[u8]| digits.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1);
    (exact.exponent, &exact.digits()[..used(exact.digits())])
        .cmp(&(exponent, &digits[..used(digits)]))
}

/// The next magnitude of a kind, above for 1 and below for -1.
fn step(value: f64, kind: usize, by: i16) -> f64 {
    match kind {
        2 => f16::from_bits(f16::from_f64(value).to_bits().wrapping_add_signed(by)).into(),
        4 => f32::from_bits((value as f32).to_bits().wrapping_add_signed(by.into())).into(),
        _ => f64::from_bits(value.to_bits().wrapping_add_signed(by.into())),
    }
}
