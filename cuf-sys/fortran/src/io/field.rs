//! Integers as the text of one field, and the padding that all fields share.

use super::specifiers::{Modes, Sign};

/// `Iw.m`. A width of 0 is as wide as it takes.
pub(super) fn integer(out: &mut Vec<u8>, value: i64, width: usize, least: usize, modes: Modes) {
    let start = out.len();
    if value != 0 || least != 0 {
        out.extend(sign_of(value < 0, modes));
    }
    digits(out, value.unsigned_abs(), least);
    justify(out, start, width);
}

/// `Bw.m`, `Ow.m` or `Zw.m`, of a value's bytes whatever its type.
pub(super) fn bits(out: &mut Vec<u8>, bytes: &[u8], radix: u32, width: usize, least: usize) {
    let (start, step) = (out.len(), radix.ilog2() as usize);
    let bit = |place: usize| {
        let byte = if cfg!(target_endian = "little") {
            bytes.get(place / 8)
        } else {
            bytes.iter().nth_back(place / 8)
        };
        byte.map_or(0, |byte| byte >> (place % 8) & 1)
    };
    let used = (0..8 * bytes.len()).rfind(|&place| bit(place) != 0).map_or(0, |top| top / step + 1);
    for digit in (0..used.max(least)).rev() {
        let value = (0..step).fold(0, |value, place| value | bit(digit * step + place) << place);
        out.push(b"0123456789ABCDEF"[usize::from(value)]);
    }
    justify(out, start, width);
}

/// At least `least` digits.
pub(super) fn digits(out: &mut Vec<u8>, mut value: u64, least: usize) {
    let start = out.len();
    while value != 0 || out.len() - start < least {
        out.push(b'0' + (value % 10) as u8);
        value /= 10;
    }
    out[start..].reverse();
}

pub(super) fn sign_of(negative: bool, modes: Modes) -> Option<u8> {
    if negative { Some(b'-') } else { (modes.sign == Sign::Plus).then_some(b'+') }
}

/// Moves the text from `start` on to the right of a field, or fills the field with asterisks.
pub(super) fn justify(out: &mut Vec<u8>, start: usize, width: usize) {
    let length = out.len() - start;
    let width = if width == 0 { length.max(1) } else { width };
    if length > width {
        out.truncate(start);
        return stars(out, width);
    }
    if length < width {
        out.resize(start + width, b' ');
        out.copy_within(start..start + length, start + width - length);
        out[start..start + width - length].fill(b' ');
    }
}

pub(super) fn stars(out: &mut Vec<u8>, width: usize) {
    out.resize(out.len() + width, b'*');
}
