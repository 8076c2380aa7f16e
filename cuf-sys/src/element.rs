//! The types that arrays hold, and Fortran's `logical`.

use std::fmt;
use std::hash::{Hash, Hasher};

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};

use crate::{Complex, f16};

/// A type that Fortran and Rust lay out alike. Generated structs implement it.
///
/// | Fortran | Rust |
/// | --- | --- |
/// | `integer(1)` to `integer(8)` | `i8` to `i64` |
/// | `real(2)`, `real(4)`, `real(8)` | [`f16`](struct@f16), `f32`, `f64` |
/// | `complex(4)`, `complex(8)` | [`Complex<f32>`], [`Complex<f64>`] |
/// | `logical(1)` to `logical(8)` | [`Logical1`], [`Logical2`], [`Logical`], [`Logical8`] |
///
/// # Safety
///
/// Every bit pattern must be a valid value, and the alignment at most 64.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an element of a device array",
    note = "Fortran has signed integers, reals, `Complex` and `Logical` (in place of `bool`)"
)]
pub unsafe trait Element: Copy + Send + Sync + 'static {}

macro_rules! elements {
    ($($type:ty),*) => {$(
        // SAFETY: it is made only of integers or floats, for which any bits are valid.
        unsafe impl Element for $type {}
    )*};
}
elements!(i8, i16, i32, i64, f16, f32, f64, Complex<f32>, Complex<f64>);
elements!(Logical1, Logical2, Logical, Logical8);

macro_rules! logical {
    ($name:ident, $bits:ty, $fortran:literal) => {
        #[doc = concat!("Fortran's ", $fortran, ". Any bits are valid, and all but zero are true.")]
        ///
        /// ```
        #[doc = concat!("let flag = cuf_sys::", stringify!($name), "::new(true);")]
        /// assert!(flag.get());
        /// assert_eq!(flag, true.into());
        /// ```
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name($bits);

        impl $name {
            /// `.true.` or `.false.`.
            pub const fn new(value: bool) -> Self {
                Self(value as $bits)
            }

            /// Whether it is true.
            pub const fn get(self) -> bool {
                self.0 != 0
            }
        }

        impl From<bool> for $name {
            fn from(value: bool) -> Self {
                Self::new(value)
            }
        }

        impl From<$name> for bool {
            fn from(value: $name) -> Self {
                value.get()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.get() == other.get()
            }
        }

        impl Eq for $name {}

        impl Hash for $name {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.get().hash(state);
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.get(), f)
            }
        }

        // SAFETY: it is a transparent integer.
        unsafe impl DeviceRepr for $name {}
        // SAFETY: zero is false.
        unsafe impl ValidAsZeroBits for $name {}
    };
}
logical!(Logical1, i8, "`logical(1)`");
logical!(Logical2, i16, "`logical(2)`");
logical!(Logical, i32, "default `logical`, of 4 bytes");
logical!(Logical8, i64, "`logical(8)`");
