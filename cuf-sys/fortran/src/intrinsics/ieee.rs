//! The classes of IEEE numbers, their neighbours, and rounding to whole ones.

use std::cmp::Ordering;
use std::ffi::c_char;
use std::num::FpCategory;

use cuf_abi::*;

use super::{blame, status};

macro_rules! for_kind {
    ($real:ident, $class:ident, $value:ident, $next_after:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $class(x: $real) -> CufClass {
            let is_quiet = x.to_bits() >> ($real::MANTISSA_DIGITS - 2) & 1 == 1;
            let from_zero = match x.classify() {
                FpCategory::Nan if is_quiet => return CUF_CLASS_QUIET_NAN,
                FpCategory::Nan => return CUF_CLASS_SIGNALING_NAN,
                FpCategory::Zero => 0,
                FpCategory::Subnormal => 1,
                FpCategory::Normal => 2,
                FpCategory::Infinite => 3,
            };
            match x.is_sign_negative() {
                true => CUF_CLASS_NEGATIVE_ZERO - from_zero,
                false => CUF_CLASS_POSITIVE_ZERO + from_zero,
            }
        }

        #[unsafe(no_mangle)]
        extern "C" fn $value(_: $real, class: CufClass) -> $real {
            let with_fraction = |bit: u32| {
                $real::from_bits($real::INFINITY.to_bits() | 1 << ($real::MANTISSA_DIGITS - bit))
            };
            let size = match class {
                CUF_CLASS_SIGNALING_NAN => return with_fraction(3),
                CUF_CLASS_NEGATIVE_INF | CUF_CLASS_POSITIVE_INF => $real::INFINITY,
                // The standard allows any number, and gfortran gives this one.
                CUF_CLASS_NEGATIVE_NORMAL | CUF_CLASS_POSITIVE_NORMAL => 42.0,
                CUF_CLASS_NEGATIVE_SUBNORMAL | CUF_CLASS_POSITIVE_SUBNORMAL => {
                    $real::MIN_POSITIVE / 2.0
                }
                CUF_CLASS_NEGATIVE_ZERO | CUF_CLASS_POSITIVE_ZERO => 0.0,
                _ => return with_fraction(2),
            };
            if class <= CUF_CLASS_NEGATIVE_ZERO { -size } else { size }
        }

        #[unsafe(no_mangle)]
        extern "C" fn $next_after(x: $real, toward: f64) -> $real {
            match f64::from(x).partial_cmp(&toward) {
                Some(Ordering::Less) => x.next_up(),
                Some(Ordering::Greater) => x.next_down(),
                Some(Ordering::Equal) => x,
                None => $real::NAN,
            }
        }
    };
}

for_kind!(f32, cuf_ieee_class_r4, cuf_ieee_value_r4, cuf_ieee_next_after_r4);
for_kind!(f64, cuf_ieee_class_r8, cuf_ieee_value_r8, cuf_ieee_next_after_r8);

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_ieee_rint(
    x: f64,
    rounding: CufRounding,
    file: *const c_char,
    line: u32,
) -> f64 {
    let rounding = if rounding == CUF_ROUND_CURRENT { status::rounding() } else { Ok(rounding) };
    let whole = rounding.and_then(|rounding| match rounding {
        // `round_ties_even` would itself follow the mode in force.
        CUF_ROUND_NEAREST if (x - x.trunc()).abs() == 0.5 => Ok(2.0 * (x / 2.0).round()),
        CUF_ROUND_NEAREST | CUF_ROUND_AWAY => Ok(x.round()),
        CUF_ROUND_UP => Ok(x.ceil()),
        CUF_ROUND_DOWN => Ok(x.floor()),
        CUF_ROUND_TO_ZERO => Ok(x.trunc()),
        _ => Err("`ieee_other` is not a way to round".to_owned()),
    });
    // SAFETY: compiled code keeps to `cuf_intrinsics.h`.
    unsafe { blame(whole, file, line) }
}
