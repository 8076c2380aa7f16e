//! The elemental intrinsic functions on single values.

use std::cmp::Ordering;
use std::f64::consts::PI;

use super::number::{self, RealModel, finish, integer, unsigned, wrap};
use super::{Fault, complex, libm};
use crate::typed::{BinaryOp, Elemental, Rounding, Scalar, Type};
use crate::types::kind_of;

/// Applies `op` to the arguments that are present. `kinds` has the kind of each.
pub fn elemental(
    op: Elemental,
    args: &[&Scalar],
    kinds: &[u8],
    ty: &Type,
) -> Result<Scalar, Fault> {
    let kind = kind_of(ty);
    let real = |index: usize| args[index].parts().0;
    let int = |index: usize| i128::from(args[index].integer());
    let is_real = matches!(ty, Type::Real(_));

    let width = 8 * u32::from(if op == Elemental::MaskLeft || op == Elemental::MaskRight {
        kind
    } else {
        kinds[0]
    });
    // Twice as wide as any kind, so that shifting by the whole width needs no special case.
    let bits = |index: usize| u128::from(unsigned(args[index].integer(), kinds[index]));
    let from_bits = |bits: u128| Ok(Scalar::Integer(wrap(bits as u64, kind)));
    let ones = |count: u32| (1u128 << count) - 1;
    let up_to = |index: usize, most: u32| {
        u32::try_from(int(index)).ok().filter(|count| *count <= most).ok_or(Fault::Domain)
    };

    match op {
        Elemental::Abs if is_real => Ok(Scalar::Real(real(0).abs())),
        Elemental::Abs => integer(int(0).abs(), kind),
        Elemental::Sign if is_real => Ok(Scalar::Real(real(0).copysign(real(1)))),
        Elemental::Sign => integer(if int(1) < 0 { -int(0).abs() } else { int(0).abs() }, kind),
        Elemental::Dim if number::compare(args[0], args[1]).is_some_and(Ordering::is_le) => {
            number::convert(&Scalar::Integer(0), ty)
        }
        Elemental::Dim => number::binary(BinaryOp::Subtract, args[0], args[1], kind),
        Elemental::Min | Elemental::Max => {
            let wanted = if op == Elemental::Min { Ordering::Less } else { Ordering::Greater };
            let best = args
                .iter()
                .fold(args[0], |best, next| if beats(next, best, wanted) { next } else { best });
            match args.iter().map(|arg| arg.text().len() as u32).max() {
                longest @ Some(1..) => number::convert(best, &Type::Character(longest)),
                _ => Ok(best.clone()),
            }
        }
        Elemental::Mod | Elemental::Modulo => {
            let rest = int(0).checked_rem(int(1)).ok_or(Fault::DivisionByZero)?;
            integer(
                if op == Elemental::Modulo && rest * int(1) < 0 { rest + int(1) } else { rest },
                kind,
            )
        }
        Elemental::Sqrt => finish(Scalar::Real(real(0).sqrt()), kind, args),
        Elemental::Fma if kind == 4 => finish(
            Scalar::Real(libm::fmaf(real(0) as f32, real(1) as f32, real(2) as f32).into()),
            kind,
            args,
        ),
        Elemental::Fma => finish(Scalar::Real(libm::fma(real(0), real(1), real(2))), kind, args),
        Elemental::Whole(rounding) | Elemental::ToInteger(rounding) => {
            let whole = match rounding {
                Rounding::TowardZero => real(0).trunc(),
                Rounding::Down => real(0).floor(),
                Rounding::Up => real(0).ceil(),
                Rounding::HalfAway => real(0).round(),
                Rounding::HalfEven => real(0).round_ties_even(),
            };
            number::convert(&Scalar::Real(whole), ty)
        }
        Elemental::Complex => Ok(Scalar::Complex(real(0), real(1))),
        Elemental::Conjugate => Ok(Scalar::Complex(real(0), -args[0].parts().1)),
        Elemental::Imaginary => Ok(Scalar::Real(args[0].parts().1)),
        Elemental::Merge => Ok(args[usize::from(!args[2].truth())].clone()),
        Elemental::And => from_bits(bits(0) & bits(1)),
        Elemental::Or => from_bits(bits(0) | bits(1)),
        Elemental::Xor => from_bits(bits(0) ^ bits(1)),
        Elemental::Not => from_bits(!bits(0)),
        Elemental::Shift if int(1).abs() > width.into() => Err(Fault::Domain),
        Elemental::Shift if int(1) < 0 => from_bits(bits(0) >> -int(1)),
        Elemental::Shift | Elemental::ShiftLeft => from_bits(bits(0) << up_to(1, width)?),
        Elemental::ShiftRight => from_bits(bits(0) >> up_to(1, width)?),
        Elemental::ShiftArithmetic => integer(int(0) >> up_to(1, width)?, kind),
        Elemental::Rotate => {
            let size = if args.len() > 2 { up_to(2, width)? } else { width };
            if size == 0 || int(1).abs() > size.into() {
                return Err(Fault::Domain);
            }
            let moved = (bits(0) & ones(size)) << int(1).rem_euclid(size.into());
            from_bits(bits(0) & !ones(size) | (moved | moved >> size) & ones(size))
        }
        Elemental::DoubleShiftLeft => {
            from_bits((bits(0) << width | bits(1)) >> (width - up_to(2, width)?))
        }
        Elemental::DoubleShiftRight => from_bits((bits(0) << width | bits(1)) >> up_to(2, width)?),
        Elemental::BitTest => Ok(Scalar::Logical(bits(0) >> up_to(1, width - 1)? & 1 == 1)),
        Elemental::BitSet => from_bits(bits(0) | 1 << up_to(1, width - 1)?),
        Elemental::BitClear => from_bits(bits(0) & !(1 << up_to(1, width - 1)?)),
        Elemental::Bits => {
            let position = up_to(1, width)?;
            from_bits(bits(0) >> position & ones(up_to(2, width - position)?))
        }
        Elemental::MergeBits => from_bits(bits(0) & bits(2) | bits(1) & !bits(2)),
        Elemental::MaskLeft => from_bits(!ones(width - up_to(0, width)?)),
        Elemental::MaskRight => from_bits(ones(up_to(0, width)?)),
        Elemental::BitsLess => Ok(Scalar::Logical(bits(0) < bits(1))),
        Elemental::PopCount => from_bits(bits(0).count_ones().into()),
        Elemental::PopParity => from_bits((bits(0).count_ones() & 1).into()),
        Elemental::LeadingZeros => from_bits((bits(0).leading_zeros() - (128 - width)).into()),
        Elemental::TrailingZeros => from_bits(bits(0).trailing_zeros().min(width).into()),
        Elemental::ReverseBits => from_bits(bits(0).reverse_bits() >> (128 - width)),
        Elemental::MultiplyHigh { signed: true } => integer((int(0) * int(1)) >> width, kind),
        Elemental::MultiplyHigh { signed: false } => from_bits((bits(0) * bits(1)) >> width),
    }
}

/// Whether `next` takes the place of `best` in a search for an extreme. Any number beats a NaN.
pub fn beats(next: &Scalar, best: &Scalar, wanted: Ordering) -> bool {
    match number::compare(next, best) {
        Some(order) => order == wanted,
        None => !next.parts().0.is_nan(),
    }
}

/// Applies a function of the math modules, in double precision and then rounded to `kind`.
pub fn math(name: &str, args: &[&Scalar], kinds: &[u8], kind: u8) -> Result<Scalar, Fault> {
    let (x, y) = (args[0].parts().0, args[args.len() - 1].parts().0);
    if let Scalar::Complex(real, imaginary) = *args[0] {
        let value = match complex::function(name).map(|function| function((real, imaginary))) {
            Some((real, imaginary)) => Scalar::Complex(real, imaginary),
            None => Scalar::Real(libm::hypot(real, imaginary)),
        };
        return finish(value, kind, args);
    }
    let model = RealModel::of(kinds[0]);
    let (fraction, exponent) = libm::frexp(x);
    let value = match name {
        "exp" => libm::exp(x),
        "log" | "log10" if x == 0.0 => return Err(Fault::Domain),
        "log" => libm::log(x),
        "log10" => libm::log10(x),
        "sin" => libm::sin(x),
        "cos" => libm::cos(x),
        "tan" => libm::tan(x),
        "asin" => libm::asin(x),
        "acos" => libm::acos(x),
        "atan" => libm::atan(x),
        "atan2" => libm::atan2(x, y),
        "sinh" => libm::sinh(x),
        "cosh" => libm::cosh(x),
        "tanh" => libm::tanh(x),
        "asinh" => libm::asinh(x),
        "acosh" => libm::acosh(x),
        "atanh" => libm::atanh(x),
        "hypot" => libm::hypot(x, y),
        "erf" => libm::erf(x),
        "erfc" => libm::erfc(x),
        "erfc_scaled" => erfc_scaled(x),
        "gamma" => libm::tgamma(x),
        "log_gamma" => libm::lgamma(x),
        "bessel_j0" => libm::j0(x),
        "bessel_j1" => libm::j1(x),
        "bessel_y0" => libm::y0(x),
        "bessel_y1" => libm::y1(x),
        "bessel_jn" | "bessel_yn" if x < 0.0 => return Err(Fault::Domain),
        // These take time in proportion to the order.
        "bessel_jn" | "bessel_yn" if x > 1000.0 => return Err(Fault::TooLarge),
        "bessel_jn" => libm::jn(x as i32, y),
        "bessel_yn" => libm::yn(x as i32, y),
        "mod" | "modulo" if y == 0.0 => return Err(Fault::DivisionByZero),
        "mod" => libm::fmod(x, y),
        "modulo" => match libm::fmod(x, y) {
            0.0 => 0f64.copysign(y),
            rest if (rest < 0.0) != (y < 0.0) => rest + y,
            rest => rest,
        },
        "rsqrt" => 1.0 / x.sqrt(),
        "sinpi" | "cospi" => {
            let turns = libm::fmod(x.abs(), 2.0);
            let (sign, half) = if turns >= 1.0 { (-1.0, turns - 1.0) } else { (1.0, turns) };
            // Adding zero makes an exact zero positive.
            match name {
                "sinpi" => x.signum() * (sign * libm::sin(PI * half.min(1.0 - half)) + 0.0),
                _ => sign * libm::sin(PI * (0.5 - half)) + 0.0,
            }
        }
        _ if !x.is_finite() => return Err(Fault::Domain),
        "exponent" => return Ok(Scalar::Integer(exponent.into())),
        "fraction" => fraction,
        "scale" => libm::scalbn(x, y as i32),
        "set_exponent" => libm::scalbn(fraction, y as i32),
        "spacing" => model.ulp(x).max(model.tiny()),
        "rrspacing" => libm::scalbn(fraction.abs(), model.digits),
        "nearest" if y == 0.0 => return Err(Fault::Domain),
        "nearest" => {
            let toward_zero = x * y.signum() < 0.0;
            x + model.ulp(if toward_zero { x.abs().next_down() } else { x }).copysign(y)
        }
        _ => return Err(Fault::NotConstant),
    };
    finish(Scalar::Real(value), kind, args)
}

fn erfc_scaled(x: f64) -> f64 {
    if x < 20.0 {
        // `exp` magnifies the rounding of the square, so put back what it lost.
        let square = x * x;
        return libm::exp(square) * (1.0 + libm::fma(x, x, -square)) * libm::erfc(x);
    }
    let series =
        (1..=12).rev().fold(1.0, |sum, n| 1.0 - sum * f64::from(2 * n - 1) / (2.0 * x * x));
    series / (x * PI.sqrt())
}
