//! The C library's math. Host code calls the same functions, so a constant has the value that the
//! program would compute.

use std::ffi::c_int;

macro_rules! of_doubles {
    ($([$($name:ident)*] $params:tt;)*) => {
        // SAFETY: these are the prototypes of math.h, and each function is defined for all arguments.
        unsafe extern "C" {
            $($(pub safe fn $name $params -> f64;)*)*
        }
    };
}

of_doubles! {
    [acos acosh asin asinh atan atanh cos cosh erf erfc exp j0 j1 lgamma log log10 log1p] (x: f64);
    [sin sinh tan tanh tgamma y0 y1] (x: f64);
    [atan2 fmod hypot pow] (x: f64, y: f64);
    [fma] (x: f64, y: f64, z: f64);
    [jn yn] (order: c_int, x: f64);
    [scalbn] (x: f64, exponent: c_int);
}

// SAFETY: as above. A reference is a valid place for the exponent.
unsafe extern "C" {
    pub safe fn fmaf(x: f32, y: f32, z: f32) -> f32;
    pub safe fn ilogb(x: f64) -> c_int;
    #[link_name = "frexp"]
    safe fn split(x: f64, exponent: &mut c_int) -> f64;
}

/// The fraction and the exponent.
pub fn frexp(x: f64) -> (f64, i32) {
    let mut exponent = 0;
    (split(x, &mut exponent), exponent)
}
