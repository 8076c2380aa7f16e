//! The number models of each kind, conversions, and the intrinsic operators on single values.

use std::cmp::Ordering;

use super::{Fault, complex, libm, text};
use crate::typed::{BinaryOp, Scalar, Type};

/// What the standard's inquiry functions say of a real kind.
#[derive(Clone, Copy)]
pub struct RealModel {
    pub digits: i32,
    pub min_exponent: i32,
    pub max_exponent: i32,
    pub precision: i64,
    pub range: i64,
}

impl RealModel {
    pub fn of(kind: u8) -> Self {
        let (digits, min_exponent, max_exponent, precision, range) = match kind {
            2 => (11, -13, 16, 3, 4),
            4 => (24, -125, 128, 6, 37),
            8 => (53, -1021, 1024, 15, 307),
            _ => (113, -16381, 16384, 33, 4931),
        };
        Self { digits, min_exponent, max_exponent, precision, range }
    }

    pub fn epsilon(self) -> f64 {
        libm::scalbn(1.0, 1 - self.digits)
    }

    pub fn tiny(self) -> f64 {
        libm::scalbn(1.0, self.min_exponent - 1)
    }

    pub fn huge(self) -> f64 {
        libm::scalbn(2.0 - self.epsilon(), self.max_exponent - 1)
    }

    /// The distance from `x` to the next number of larger magnitude.
    pub fn ulp(self, x: f64) -> f64 {
        let exponent = if x == 0.0 { self.min_exponent } else { libm::frexp(x).1 };
        libm::scalbn(1.0, exponent.max(self.min_exponent) - self.digits)
    }
}

pub fn integer_huge(kind: u8) -> i64 {
    i64::MAX >> (64 - 8 * u32::from(kind))
}

pub fn integer_range(kind: u8) -> i64 {
    if kind > 8 { 38 } else { integer_huge(kind).ilog10().into() }
}

/// The integer of this kind that has the low bits of `bits`.
pub fn wrap(bits: u64, kind: u8) -> i64 {
    let spare = 64 - 8 * u32::from(kind);
    (bits << spare) as i64 >> spare
}

/// The bits of an integer of this kind, with zeros above them.
pub fn unsigned(value: i64, kind: u8) -> u64 {
    value as u64 & u64::MAX >> (64 - 8 * u32::from(kind))
}

pub fn integer(value: i128, kind: u8) -> Result<Scalar, Fault> {
    let fits = i128::from(wrap(value as u64, kind)) == value;
    if fits { Ok(Scalar::Integer(value as i64)) } else { Err(Fault::Overflow) }
}

pub fn round(x: f64, kind: u8) -> f64 {
    match kind {
        2 if x.is_finite() => {
            let model = RealModel::of(2);
            let rounded = (x / model.ulp(x)).round_ties_even() * model.ulp(x);
            if rounded.abs() > model.huge() { f64::INFINITY.copysign(x) } else { rounded }
        }
        4 => f64::from(x as f32),
        _ => x,
    }
}

/// Rounds a result to its kind. An infinity or a NaN is a fault unless an operand was one.
pub fn finish(value: Scalar, kind: u8, operands: &[&Scalar]) -> Result<Scalar, Fault> {
    let value = match value {
        Scalar::Real(x) => Scalar::Real(round(x, kind)),
        Scalar::Complex(x, y) => Scalar::Complex(round(x, kind), round(y, kind)),
        other => return Ok(other),
    };
    let finite = |value: &Scalar| value.parts().0.is_finite() && value.parts().1.is_finite();
    if finite(&value) || !operands.iter().all(|operand| finite(operand)) {
        Ok(value)
    } else if value.parts().0.is_nan() || value.parts().1.is_nan() {
        Err(Fault::Domain)
    } else {
        Err(Fault::Overflow)
    }
}

pub fn convert(value: &Scalar, to: &Type) -> Result<Scalar, Fault> {
    // Going through `f64` would round a large integer twice.
    let parts = |kind: u8| match value {
        Scalar::Integer(i) if kind == 4 => (f64::from(*i as f32), 0.0),
        _ => value.parts(),
    };
    match (value, to) {
        (Scalar::Integer(i), Type::Integer(kind)) => integer((*i).into(), *kind),
        (Scalar::Logical(truth), Type::Integer(_)) => Ok(Scalar::Integer((*truth).into())),
        (Scalar::Real(x) | Scalar::Complex(x, _), Type::Integer(_)) if x.is_nan() => {
            Err(Fault::Domain)
        }
        (Scalar::Real(x) | Scalar::Complex(x, _), Type::Integer(kind)) => {
            integer(*x as i128, *kind)
        }
        (Scalar::Integer(i), Type::Logical(_)) => Ok(Scalar::Logical(*i != 0)),
        (_, Type::Real(kind)) => finish(Scalar::Real(parts(*kind).0), *kind, &[value]),
        (_, Type::Complex(kind)) => {
            let (x, y) = parts(*kind);
            finish(Scalar::Complex(x, y), *kind, &[value])
        }
        (Scalar::Character(text), Type::Character(Some(length))) => {
            let mut text = text.clone();
            text.resize(*length as usize, b' ');
            Ok(Scalar::Character(text))
        }
        _ => Ok(value.clone()),
    }
}

pub fn negate(value: &Scalar, kind: u8) -> Result<Scalar, Fault> {
    match value {
        Scalar::Real(x) => Ok(Scalar::Real(-x)),
        Scalar::Complex(x, y) => Ok(Scalar::Complex(-x, -y)),
        _ => integer(-i128::from(value.integer()), kind),
    }
}

/// The order of two values of one type. Unequal complex values and NaNs have none.
pub fn compare(a: &Scalar, b: &Scalar) -> Option<Ordering> {
    match (a, b) {
        (Scalar::Integer(a), Scalar::Integer(b)) => Some(a.cmp(b)),
        (Scalar::Real(a), Scalar::Real(b)) => a.partial_cmp(b),
        (Scalar::Character(a), Scalar::Character(b)) => Some(text::compare(a, b)),
        _ => (a == b).then_some(Ordering::Equal),
    }
}

/// Applies an operator whose result has this kind.
pub fn binary(op: BinaryOp, a: &Scalar, b: &Scalar, kind: u8) -> Result<Scalar, Fault> {
    let order = compare(a, b);
    let truth = match op {
        BinaryOp::Eq | BinaryOp::Eqv => order.is_some_and(Ordering::is_eq),
        BinaryOp::Ne | BinaryOp::Neqv => !order.is_some_and(Ordering::is_eq),
        BinaryOp::Lt => order.is_some_and(Ordering::is_lt),
        BinaryOp::Le => order.is_some_and(Ordering::is_le),
        BinaryOp::Gt => order.is_some_and(Ordering::is_gt),
        BinaryOp::Ge => order.is_some_and(Ordering::is_ge),
        BinaryOp::And => a.truth() && b.truth(),
        BinaryOp::Or => a.truth() || b.truth(),
        BinaryOp::Concat => return Ok(Scalar::Character([a.text(), b.text()].concat())),
        BinaryOp::Add
        | BinaryOp::Subtract
        | BinaryOp::Multiply
        | BinaryOp::Divide
        | BinaryOp::Power => {
            return arithmetic(op, a, b, kind);
        }
    };
    Ok(Scalar::Logical(truth))
}

fn arithmetic(op: BinaryOp, a: &Scalar, b: &Scalar, kind: u8) -> Result<Scalar, Fault> {
    let (p, q) = (a.parts(), b.parts());
    if op == BinaryOp::Divide && q == (0.0, 0.0)
        || op == BinaryOp::Power && p == (0.0, 0.0) && q.0 < 0.0
    {
        return Err(Fault::DivisionByZero);
    }
    let value = match a {
        Scalar::Integer(i) => {
            let (i, j) = (i128::from(*i), i128::from(b.integer()));
            let exact = match op {
                BinaryOp::Add => i + j,
                BinaryOp::Subtract => i - j,
                BinaryOp::Multiply => i * j,
                BinaryOp::Divide => i / j,
                _ if i == 1 || i == -1 => i.pow((j & 1) as u32),
                _ if j < 0 => 0,
                _ => i.checked_pow(j.min(128) as u32).ok_or(Fault::Overflow)?,
            };
            return integer(exact, kind);
        }
        Scalar::Real(x) => Scalar::Real(match op {
            BinaryOp::Add => x + q.0,
            BinaryOp::Subtract => x - q.0,
            BinaryOp::Multiply => x * q.0,
            BinaryOp::Divide => x / q.0,
            _ => libm::pow(*x, q.0),
        }),
        _ => {
            let (x, y) = match (op, b) {
                (BinaryOp::Add, _) => (p.0 + q.0, p.1 + q.1),
                (BinaryOp::Subtract, _) => (p.0 - q.0, p.1 - q.1),
                (BinaryOp::Multiply, _) => complex::multiply(p, q),
                (BinaryOp::Divide, _) => complex::divide(p, q),
                (_, Scalar::Integer(n)) => complex::integer_power(p, *n),
                _ => complex::power(p, q),
            };
            Scalar::Complex(x, y)
        }
    };
    finish(value, kind, &[a, b])
}
