//! Searches of text, and trigonometry in degrees. The compiler folds these too, to the same results.

use std::f64::consts::FRAC_1_SQRT_2;
use std::ffi::c_char;

use crate::{bytes, trimmed};

/// Defines functions that give the place, from 1, of the first or last candidate that matches.
macro_rules! searches {
    ($($name:ident: |$string:ident, $other:ident| $matches:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            string: *const c_char,
            other: *const c_char,
            back: i32,
            length: i64,
            other_length: i64,
        ) -> i64 {
            // SAFETY: compiled code keeps to `cuf_intrinsics.h`.
            let ($string, $other) = unsafe { (bytes(string, length), bytes(other, other_length)) };
            let mut matches = $matches;
            let at = if back != 0 { matches.rposition(|it| it) } else { matches.position(|it| it) };
            at.map_or(0, |at| at as i64 + 1)
        }
    )*};
}

searches! {
    cuf_index: |string, part| (0..string.len() + 1).map(|at| string[at..].starts_with(part));
    cuf_scan: |string, set| string.iter().map(|byte| set.contains(byte));
    cuf_verify: |string, set| string.iter().map(|byte| !set.contains(byte));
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
