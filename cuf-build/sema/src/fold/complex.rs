//! Complex arithmetic and functions in double precision, on the standard's branches.

use super::libm::{self, asinh, atan2, cos, cosh, hypot, log1p, sin, sinh};

pub type Complex = (f64, f64);

pub fn multiply((a, b): Complex, (c, d): Complex) -> Complex {
    (a * c - b * d, a * d + b * c)
}

/// Divides by the larger part first, so that no square overflows.
pub fn divide((a, b): Complex, (c, d): Complex) -> Complex {
    if c.abs() >= d.abs() {
        let (ratio, scale) = (d / c, c + d * (d / c));
        ((a + b * ratio) / scale, (b - a * ratio) / scale)
    } else {
        let (ratio, scale) = (c / d, d + c * (c / d));
        ((a * ratio + b) / scale, (b * ratio - a) / scale)
    }
}

pub fn integer_power(mut base: Complex, exponent: i64) -> Complex {
    let mut result = (1.0, 0.0);
    let mut rest = exponent.unsigned_abs();
    while rest != 0 {
        if rest & 1 == 1 {
            result = multiply(result, base);
        }
        base = multiply(base, base);
        rest >>= 1;
    }
    if exponent < 0 { divide((1.0, 0.0), result) } else { result }
}

pub fn power(base: Complex, exponent: Complex) -> Complex {
    match (base, exponent) {
        (_, (0.0, 0.0)) => (1.0, 0.0),
        ((0.0, 0.0), _) => (0.0, 0.0),
        _ => exp(multiply(exponent, log(base))),
    }
}

/// The function with this Fortran name.
pub fn function(name: &str) -> Option<fn(Complex) -> Complex> {
    Some(match name {
        "sqrt" => sqrt,
        "exp" => exp,
        "log" => log,
        "sin" => |(x, y)| (sin(x) * cosh(y), cos(x) * sinh(y)),
        "cos" => |(x, y)| (cos(x) * cosh(y), -sin(x) * sinh(y)),
        "tan" => |z| rotated(tanh, z),
        "sinh" => |(x, y)| (sinh(x) * cos(y), cosh(x) * sin(y)),
        "cosh" => |(x, y)| (cosh(x) * cos(y), sinh(x) * sin(y)),
        "tanh" => tanh,
        "asin" => asin,
        "acos" => |(x, y)| {
            let (below, above) = (sqrt((1.0 - x, -y)), sqrt((1.0 + x, y)));
            (2.0 * atan2(below.0, above.0), asinh(above.0 * below.1 - above.1 * below.0))
        },
        "atan" => |z| rotated(atanh, z),
        "asinh" => |z| rotated(asin, z),
        "acosh" => |(x, y)| {
            let (below, above) = (sqrt((x - 1.0, y)), sqrt((x + 1.0, y)));
            (asinh(below.0 * above.0 + below.1 * above.1), 2.0 * atan2(below.1, above.0))
        },
        "atanh" => atanh,
        _ => return None,
    })
}

/// `-i f(i z)`, which turns a hyperbolic function into its circular twin and back.
fn rotated(function: fn(Complex) -> Complex, (x, y): Complex) -> Complex {
    let (a, b) = function((-y, x));
    (b, -a)
}

fn sqrt((x, y): Complex) -> Complex {
    if (x, y) == (0.0, 0.0) {
        return (0.0, y);
    }
    let larger = (0.5 * x.abs() + 0.5 * hypot(x, y)).sqrt();
    let smaller = y.abs() / (2.0 * larger);
    if x >= 0.0 { (larger, smaller.copysign(y)) } else { (smaller, larger.copysign(y)) }
}

fn exp((x, y): Complex) -> Complex {
    (libm::exp(x) * cos(y), libm::exp(x) * sin(y))
}

fn log((x, y): Complex) -> Complex {
    let (large, small) = (x.abs().max(y.abs()), x.abs().min(y.abs()));
    // Near the unit circle the rounding of `hypot` would be all of the result.
    let magnitude = if (0.5..2.0).contains(&large) {
        0.5 * log1p((large - 1.0) * (large + 1.0) + small * small)
    } else {
        libm::log(hypot(x, y))
    };
    (magnitude, atan2(y, x))
}

fn tanh((x, y): Complex) -> Complex {
    // Past here the square of `sinh` overflows, long after the real part has reached 1.
    if x.abs() > 300.0 {
        return (x.signum(), 4.0 * sin(y) * cos(y) * libm::exp(-2.0 * x.abs()));
    }
    let scale = sinh(x) * sinh(x) + cos(y) * cos(y);
    (sinh(x) * cosh(x) / scale, sin(y) * cos(y) / scale)
}

fn asin((x, y): Complex) -> Complex {
    let (below, above) = (sqrt((1.0 - x, -y)), sqrt((1.0 + x, y)));
    (atan2(x, below.0 * above.0 - below.1 * above.1), asinh(below.0 * above.1 - below.1 * above.0))
}

fn atanh((x, y): Complex) -> Complex {
    let distance = hypot(1.0 - x.abs(), y);
    let real = 0.25 * log1p(4.0 * x.abs() / distance / distance);
    (real.copysign(x), 0.5 * atan2(2.0 * y, (1.0 - x) * (1.0 + x) - y * y))
}
