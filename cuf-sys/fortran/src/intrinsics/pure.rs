//! Searches of text, and trigonometry in degrees. The compiler folds these too, to the same results.

use std::f64::consts::FRAC_1_SQRT_2;
use std::ffi::c_char;

use crate::{bytes, trimmed};

/// Defines functions that give the place, from 1, of what a search finds.
macro_rules! searches {
    ($($name:ident: $search:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            string: *const c_char,
            other: *const c_char,
            back: i32,
            length: i64,
            other_length: i64,
        ) -> i64 {
            // SAFETY: compiled code keeps to `cuf_intrinsics.h`.
            let (string, other) = unsafe { (bytes(string, length), bytes(other, other_length)) };
            $search(string, other, back != 0).map_or(0, |at| at as i64 + 1)
        }
    )*};
}

searches! {
    cuf_index: index;
    cuf_scan: scan::<true>;
    cuf_verify: scan::<false>;
}

/// The first position where `matches` holds, or the last.
fn find(string: &[u8], back: bool, matches: impl Fn(&u8) -> bool) -> Option<usize> {
    if back { string.iter().rposition(matches) } else { string.iter().position(matches) }
}

fn index(string: &[u8], part: &[u8], back: bool) -> Option<usize> {
    match (part, back) {
        (&[byte], _) if back || string.len() < 16 => find(string, back, |&it| it == byte),
        (_, true) => (0..=string.len()).rfind(|&at| string[at..].starts_with(part)),
        // SAFETY: each address comes with its slice's length.
        _ => unsafe {
            let start = string.as_ptr().cast();
            let found = libc::memmem(start, string.len(), part.as_ptr().cast(), part.len());
            found.addr().checked_sub(start.addr())
        },
    }
}

/// Where a character is in the set, or with `WANTED` false is not.
fn scan<const WANTED: bool>(string: &[u8], set: &[u8], back: bool) -> Option<usize> {
    if let [byte] = *string {
        return (set.iter().fold(false, |found, &it| found | (it == byte)) == WANTED).then_some(0);
    }
    let mut table = [false; 256];
    set.iter().for_each(|&byte| table[usize::from(byte)] = true);
    find(string, back, |&byte| table[usize::from(byte)] == WANTED)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_selected_char_kind(name: *const c_char, length: i64) -> i32 {
    // SAFETY: compiled code keeps to `cuf_intrinsics.h`.
    match &trimmed(unsafe { bytes(name, length) }).to_ascii_lowercase()[..] {
        b"ascii" | b"default" => 1,
        b"iso_10646" => 4,
        _ => -1,
    }
}

/// The angle is brought within 45 degrees of an axis before anything is rounded.
fn sine_and_cosine(degrees: f64) -> (f64, f64) {
    let right_angles = (degrees % 360.0 / 90.0).round();
    let rest = degrees % 360.0 - 90.0 * right_angles;
    let (sine, cosine) = match rest.abs() {
        30.0 => (0.5f64.copysign(rest), rest.to_radians().cos()),
        45.0 => (FRAC_1_SQRT_2.copysign(rest), FRAC_1_SQRT_2),
        _ => rest.to_radians().sin_cos(),
    };
    // Subtracting from zero never gives a negative zero.
    (0..right_angles as i32 & 3).fold((sine, cosine), |(sine, cosine), _| (cosine, 0.0 - sine))
}

#[unsafe(no_mangle)]
extern "C" fn cuf_sind(x: f64) -> f64 {
    sine_and_cosine(x).0
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cosd(x: f64) -> f64 {
    sine_and_cosine(x).1
}

#[unsafe(no_mangle)]
extern "C" fn cuf_tand(x: f64) -> f64 {
    let (sine, cosine) = sine_and_cosine(x);
    sine / cosine
}
