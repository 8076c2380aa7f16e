//! How far a result is from the correctly rounded one.

use crate::reference::Real;

/// A way to measure error. Each gives infinity for a wrong NaN, infinity or sign of zero.
#[derive(Clone, Copy, Debug)]
pub enum Measure {
    /// Steps between neighbouring numbers, in the worse part of a complex result.
    Ulps,
    /// The difference.
    Absolute,
    /// The difference over epsilon times the larger part of the result.
    OfModulus,
    /// The difference over epsilon times the result, or times 1 if that is larger.
    OfOne,
}

impl Measure {
    /// The error of one case.
    pub fn error<T: Real>(self, arguments: &[T], got: &[T], wanted: &[T]) -> f64 {
        let size = wanted.iter().map(|&part| part.into().abs()).fold(0.0, f64::max);
        let part_error = |(&got_part, &wanted_part): (&T, &T)| {
            let (a, b): (f64, f64) = (got_part.into(), wanted_part.into());
            let sign_is_open = sign_is_open(arguments, wanted, b);
            if a.to_bits() == b.to_bits()
                || (a.is_nan() && b.is_nan())
                || (sign_is_open && a.abs() == b.abs())
            {
                return 0.0;
            }
            if a == b || !a.is_finite() || !b.is_finite() {
                return f64::INFINITY;
            }
            match self {
                Self::Ulps => got_part.rank().abs_diff(wanted_part.rank()) as f64,
                Self::Absolute => (a - b).abs(),
                Self::OfModulus => (a - b).abs() / (T::EPSILON * size),
                Self::OfOne => (a - b).abs() / (T::EPSILON * size.max(1.0)),
            }
        };
        got.iter().zip(wanted).map(part_error).fold(0.0, f64::max)
    }
}

/// Whether this may be one of the parts of a complex result whose sign C's Annex G leaves open:
/// they come with a NaN, or are zeros that come from two infinities.
fn sign_is_open<T: Real>(arguments: &[T], wanted: &[T], part: f64) -> bool {
    let has_nan = arguments.iter().chain(wanted).any(|&x| x.into().is_nan());
    let all_infinite = arguments.iter().all(|&x| x.into().is_infinite());
    wanted.len() == 2 && (has_nan || (all_infinite && part == 0.0))
}

#[test]
fn ulps_count_steps_across_a_power_of_two_and_across_zero() {
    let error = |got: f32, wanted| Measure::Ulps.error(&[1.0], &[got], &[wanted]);
    assert_eq!(error(1f32.next_down(), 1f32.next_up()), 2.0);
    assert_eq!(error(0f32.next_down(), 0f32.next_up()), 2.0);
}

#[test]
fn a_wrong_special_value_is_beyond_every_bound() {
    let pairs = [(0.0, -0.0), (f64::NAN, 1.0), (1.0, f64::NAN), (f64::MAX, f64::INFINITY)];
    for (got, wanted) in pairs {
        assert_eq!(Measure::Absolute.error(&[1.0], &[got], &[wanted]), f64::INFINITY);
    }
}
