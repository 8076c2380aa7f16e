//! The pure functions of `cuf_intrinsics.h` that may stand in a constant expression.

use std::f64::consts::FRAC_1_SQRT_2;

use super::number::finish;
use super::{Fault, libm};
use crate::limits;
use crate::typed::Scalar;

/// Applies the runtime's function `cuf_NAME`.
pub fn function(name: &str, args: &[&Scalar]) -> Result<Scalar, Fault> {
    match name {
        "index" | "scan" | "verify" => {
            let (text, other) = (args[0].text(), args[1].text());
            let pairs = text.len() as u64 * other.len() as u64;
            if pairs / 64 > limits::CONSTANT_ELEMENTS * limits::WORK_PER_ELEMENT {
                return Err(Fault::TooLarge);
            }
            let reach = if name == "index" { other.len() } else { 1 };
            let mut found = (0..(text.len() + 1).saturating_sub(reach)).filter(|&at| match name {
                "index" => text[at..].starts_with(other),
                _ => other.contains(&text[at]) == (name == "scan"),
            });
            let at = if args[2].truth() { found.next_back() } else { found.next() };
            Ok(Scalar::Integer(at.map_or(0, |at| at as i64 + 1)))
        }
        "selected_char_kind" => {
            let wanted = args[0].text().trim_ascii_end().to_ascii_lowercase();
            let kinds = [("ascii", 1), ("default", 1), ("iso_10646", 4)];
            let found = kinds.into_iter().find(|(name, _)| name.as_bytes() == wanted);
            Ok(Scalar::Integer(found.map_or(-1, |(_, kind)| kind)))
        }
        "sind" | "cosd" | "tand" => {
            let degrees = libm::fmod(args[0].parts().0, 360.0);
            let value = match name {
                "sind" => sine(degrees, 0.0),
                "cosd" => sine(degrees, 1.0),
                _ => sine(degrees, 0.0) / sine(degrees, 1.0),
            };
            finish(Scalar::Real(value), 8, args)
        }
        _ => Err(Fault::NotConstant),
    }
}

/// The sine of `degrees` and so many right angles, exact wherever a double can hold it.
fn sine(degrees: f64, right_angles: f64) -> f64 {
    let nearest = (degrees / 90.0).round();
    let (rest, quadrant) = (degrees - 90.0 * nearest, (nearest + right_angles).rem_euclid(4.0));
    let value = match (quadrant % 2.0 == 0.0, rest.abs()) {
        (true, 30.0) => 0.5f64.copysign(rest),
        (true, 45.0) => FRAC_1_SQRT_2.copysign(rest),
        (false, 45.0) => FRAC_1_SQRT_2,
        (true, _) => libm::sin(rest.to_radians()),
        (false, _) => libm::cos(rest.to_radians()),
    };
    if quadrant < 2.0 { value } else { 0.0 - value }
}
