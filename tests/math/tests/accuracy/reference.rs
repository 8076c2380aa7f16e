//! Reads `reference.bin`, whose format `scripts/reference.py` describes.

use std::fmt::Debug;
use std::io::BufRead;

/// A Fortran real kind.
pub trait Real: cuf_sys::Element + Copy + Debug + Into<f64> {
    const EPSILON: f64;

    fn from_bytes(bytes: &[u8]) -> Self;

    /// How many numbers lie between this one and zero, negative for a negative number.
    fn rank(self) -> i128;
}

macro_rules! real {
    ($($float:ty),*) => {$(
        impl Real for $float {
            const EPSILON: f64 = <$float>::EPSILON as f64;

            fn from_bytes(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().unwrap())
            }

            fn rank(self) -> i128 {
                i128::from(self.abs().to_bits()) * self.signum() as i128
            }
        }
    )*};
}
real!(f32, f64);

/// The cases of one function, on one part of its domain.
pub struct Group<T> {
    pub name: String,
    pub cases: usize,
    /// Each case's arguments in turn.
    pub arguments: Vec<T>,
    /// Each case's correctly rounded results in turn.
    pub results: Vec<T>,
}

/// The groups whose kind is `T`.
pub fn groups<T: Real>() -> Vec<Group<T>> {
    let mut rest: &[u8] = include_bytes!("../../reference.bin");
    let mut groups = Vec::new();
    while !rest.is_empty() {
        let mut header = String::new();
        rest.read_line(&mut header).unwrap();
        let (name, sizes) = header.trim_end().split_once(';').unwrap();
        let sizes: Vec<usize> = sizes.split(';').map(|size| size.parse().unwrap()).collect();
        let [kind, arguments, results, cases] = sizes.try_into().unwrap();
        let case_bytes = kind * (arguments + results);
        let body = rest.split_off(..cases * case_bytes).unwrap();
        if kind != size_of::<T>() {
            continue;
        }
        let columns = |skip, take| {
            body.chunks(case_bytes)
                .flat_map(|case| case.chunks(kind).skip(skip).take(take))
                .map(T::from_bytes)
                .collect()
        };
        groups.push(Group {
            name: name.to_owned(),
            cases,
            arguments: columns(0, arguments),
            results: columns(arguments, results),
        });
    }
    groups
}
