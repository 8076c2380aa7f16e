//! The rows of the standard's intrinsic procedures, and of the usual extensions.

use super::row::Op::{Array, Convert, Elemental as Each, Function, Inquiry, Math, Statement};
use super::row::*;
use super::{inquiry, rewrite};
use crate::typed::ArrayOp::{self, Reduce};
use crate::typed::Elemental as E;
use crate::typed::{Reduction as R, Rounding};

const KIND: Arg = arg("kind", INTEGER).scalar().role(Role::Kind).optional();
const DIM: Arg = arg("dim", INTEGER).scalar().role(Role::Dim);
const ANY_DIM: Arg = DIM.optional();
const MASK: Arg = arg("mask", LOGICAL).optional();
const BACK: Arg = arg("back", LOGICAL).scalar().optional();
const A: Arg = arg("a", REAL);
const X: Arg = arg("x", REAL);
const I: Arg = arg("i", INTEGER);
const J: Arg = arg("j", INTEGER).widened();
const N: Arg = arg("n", INTEGER).role(Role::Integer4);
const SHIFT: Arg = arg("shift", INTEGER);
const POS: Arg = arg("pos", INTEGER);
const LEN: Arg = arg("len", INTEGER);
const STRING: Arg = arg("string", CHARACTER).scalar();
const ARRAY: Arg = arg("array", ANY).array();
const NUMBERS: Arg = arg("array", NUMERIC).array();
const ORDERS: Arg = arg("array", ORDERED).array();
const BITS: Arg = arg("array", INTEGER).array();
const TRUTHS: Arg = arg("mask", LOGICAL).array();
const SOUGHT: Arg = arg("value", NUMERIC | LOGICAL).scalar().role(Role::Mixed(0));
const EXTREMES: &[Arg] = &[arg("a1", ORDERED), arg("a2", ORDERED).role(Role::Mixed(0))];
const REQUEST: [Arg; 3] = [
    arg("p", INTEGER).scalar().optional(),
    arg("r", INTEGER).scalar().optional(),
    arg("radix", INTEGER).scalar().optional(),
];

/// The functions that take any number of arguments like their last.
pub const VARIADIC: [&str; 2] = ["max", "min"];

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    row("abs", &[arg("a", ORDERED)], SAME, Each(E::Abs)),
    row("abs", &[arg("a", COMPLEX)], Returns::Part, Math),
    row("sign", &[arg("a", ORDERED), arg("b", ORDERED)], SAME, Function(rewrite::sign)),
    row("dim", &[arg("x", ORDERED), arg("y", ORDERED).widened()], SAME, Each(E::Dim)),
    row("max", EXTREMES, SAME, Each(E::Max)),
    row("min", EXTREMES, SAME, Each(E::Min)),
    row("mod", &[arg("a", INTEGER), arg("p", INTEGER).widened()], SAME, Each(E::Mod)),
    row("modulo", &[arg("a", INTEGER), arg("p", INTEGER).widened()], SAME, Each(E::Modulo)),
    row("mod modulo", &[A, arg("p", REAL).widened()], SAME, Math),
    row("sqrt", &[X], SAME, Each(E::Sqrt)),
    row("sqrt", &[arg("x", COMPLEX)], SAME, Math),
    row("fma ieee_fma", &[A, arg("b", REAL).widened(), arg("c", REAL).widened()], SAME, Each(E::Fma)),
    row("dprod", &[X.kinds(4), arg("y", REAL).kinds(4)], REAL8, Function(rewrite::product)),
    row("merge", &[arg("tsource", ANY), arg("fsource", ANY).role(Role::Same(0)), arg("mask", LOGICAL)], SAME, Each(E::Merge)),

    row("exp log sin cos tan asin acos atan", &[arg("x", FLOATING)], SAME, Math),
    row("sinh cosh tanh asinh acosh atanh", &[arg("x", FLOATING)], SAME, Math),
    row("log10 erf erfc erfc_scaled gamma log_gamma sinpi cospi", &[X], SAME, Math),
    row("bessel_j0 bessel_j1 bessel_y0 bessel_y1 fraction spacing rrspacing", &[X], SAME, Math),
    row("atan2 atan", &[arg("y", REAL), X.widened()], SAME, Math),
    row("hypot", &[X, arg("y", REAL).widened()], SAME, Math),
    row("bessel_jn bessel_yn", &[N, X], Returns::Like(1), Math),
    row("bessel_jn bessel_yn", &[arg("n1", INTEGER), arg("n2", INTEGER), X], Returns::Like(2), Function(rewrite::orders)),
    row("exponent", &[X], INTEGER4, Math),
    row("scale set_exponent", &[X, I.role(Role::Integer4)], SAME, Math),
    row("nearest", &[X, arg("s", REAL)], SAME, Function(rewrite::nearest)),

    row("int", &[arg("a", NUMERIC | LOGICAL), KIND], INTEGER4, Convert),
    row("real", &[arg("a", ORDERED), KIND], REAL4, Convert),
    row("real", &[arg("a", COMPLEX), KIND], Returns::Part, Convert),
    row("dble", &[arg("a", NUMERIC)], REAL8, Convert),
    row("logical", &[arg("l", LOGICAL | INTEGER), KIND], LOGICAL4, Convert),
    row("cmplx", &[arg("x", NUMERIC), arg("y", ORDERED).optional(), KIND], Returns::Of(COMPLEX, 4), Function(rewrite::complex)),
    row("dcmplx", &[arg("x", NUMERIC), arg("y", ORDERED).optional()], Returns::Of(COMPLEX, 8), Function(rewrite::complex)),
    row("conjg", &[arg("z", COMPLEX)], SAME, Each(E::Conjugate)),
    row("aimag imag", &[arg("z", COMPLEX)], Returns::Part, Each(E::Imaginary)),
    row("aint", &[A, KIND], Returns::Kinded, Each(E::Whole(Rounding::TowardZero))),
    row("anint", &[A, KIND], Returns::Kinded, Each(E::Whole(Rounding::HalfAway))),
    row("ieee_rint", &[X], SAME, Each(E::Whole(Rounding::HalfEven))),
    row("nint", &[A, KIND], INTEGER4, Each(E::ToInteger(Rounding::HalfAway))),
    row("floor", &[A, KIND], INTEGER4, Each(E::ToInteger(Rounding::Down))),
    row("ceiling", &[A, KIND], INTEGER4, Each(E::ToInteger(Rounding::Up))),
    row("isnan ieee_is_nan ieee_is_finite", &[X], LOGICAL4, Function(rewrite::classify)),
    row("ieee_copy_sign", &[X, arg("y", REAL)], SAME, Function(rewrite::sign)),
    row("ieee_signbit", &[X], LOGICAL4, Function(rewrite::sign_bit)),

    row("iand", &[I, J], SAME, Each(E::And)),
    row("ior", &[I, J], SAME, Each(E::Or)),
    row("ieor", &[I, J], SAME, Each(E::Xor)),
    row("not", &[I], SAME, Each(E::Not)),
    row("ishft", &[I, SHIFT], SAME, Each(E::Shift)),
    row("shiftl lshift", &[I, SHIFT], SAME, Each(E::ShiftLeft)),
    row("shiftr", &[I, SHIFT], SAME, Each(E::ShiftRight)),
    row("shifta", &[I, SHIFT], SAME, Each(E::ShiftArithmetic)),
    row("ishftc", &[I, SHIFT, arg("size", INTEGER).optional()], SAME, Each(E::Rotate)),
    row("dshiftl", &[I, J, SHIFT], SAME, Each(E::DoubleShiftLeft)),
    row("dshiftr", &[I, J, SHIFT], SAME, Each(E::DoubleShiftRight)),
    row("btest", &[I, POS], LOGICAL4, Each(E::BitTest)),
    row("ibset", &[I, POS], SAME, Each(E::BitSet)),
    row("ibclr", &[I, POS], SAME, Each(E::BitClear)),
    row("ibits", &[I, POS, LEN], SAME, Each(E::Bits)),
    row("merge_bits", &[I, J, arg("mask", INTEGER).widened()], SAME, Each(E::MergeBits)),
    row("maskl", &[I, KIND], INTEGER4, Each(E::MaskLeft)),
    row("maskr", &[I, KIND], INTEGER4, Each(E::MaskRight)),
    row("blt ble bgt bge", &[I, arg("j", INTEGER)], LOGICAL4, Function(rewrite::compare_bits)),
    row("popcnt", &[I], INTEGER4, Each(E::PopCount)),
    row("poppar", &[I], INTEGER4, Each(E::PopParity)),
    row("leadz", &[I], INTEGER4, Each(E::LeadingZeros)),
    row("trailz", &[I], INTEGER4, Each(E::TrailingZeros)),
    row("mvbits", &[arg("from", INTEGER), arg("frompos", INTEGER), LEN, arg("to", INTEGER).role(Role::Same(0)), arg("topos", INTEGER)],
        Returns::Nothing, Statement(rewrite::move_bits)),

    row("sum", &[NUMBERS, DIM, MASK], SAME, Array(|dim| Reduce(R::Sum, dim))),
    row("sum", &[NUMBERS, MASK], SAME, Array(|dim| Reduce(R::Sum, dim))),
    row("product", &[NUMBERS, DIM, MASK], SAME, Array(|dim| Reduce(R::Product, dim))),
    row("product", &[NUMBERS, MASK], SAME, Array(|dim| Reduce(R::Product, dim))),
    row("maxval", &[ORDERS, DIM, MASK], SAME, Array(|dim| Reduce(R::MaxVal, dim))),
    row("maxval", &[ORDERS, MASK], SAME, Array(|dim| Reduce(R::MaxVal, dim))),
    row("minval", &[ORDERS, DIM, MASK], SAME, Array(|dim| Reduce(R::MinVal, dim))),
    row("minval", &[ORDERS, MASK], SAME, Array(|dim| Reduce(R::MinVal, dim))),
    row("iall", &[BITS, DIM, MASK], SAME, Array(|dim| Reduce(R::IAll, dim))),
    row("iall", &[BITS, MASK], SAME, Array(|dim| Reduce(R::IAll, dim))),
    row("iany", &[BITS, DIM, MASK], SAME, Array(|dim| Reduce(R::IAny, dim))),
    row("iany", &[BITS, MASK], SAME, Array(|dim| Reduce(R::IAny, dim))),
    row("iparity", &[BITS, DIM, MASK], SAME, Array(|dim| Reduce(R::IParity, dim))),
    row("iparity", &[BITS, MASK], SAME, Array(|dim| Reduce(R::IParity, dim))),
    row("count", &[TRUTHS, ANY_DIM, KIND], INTEGER4, Array(|dim| Reduce(R::Count, dim))),
    row("all", &[TRUTHS, ANY_DIM], SAME, Array(|dim| Reduce(R::All, dim))),
    row("any", &[TRUTHS, ANY_DIM], SAME, Array(|dim| Reduce(R::Any, dim))),
    row("parity", &[TRUTHS, ANY_DIM], SAME, Array(|dim| Reduce(R::Parity, dim))),
    row("norm2", &[X.array(), ANY_DIM], SAME, Array(|dim| Reduce(R::Norm2, dim))),
    row("maxloc", &[ORDERS, DIM, MASK, KIND, BACK], INTEGER4, Array(ArrayOp::MaxLocation)),
    row("maxloc", &[ORDERS, MASK, KIND, BACK], INTEGER4, Array(ArrayOp::MaxLocation)),
    row("minloc", &[ORDERS, DIM, MASK, KIND, BACK], INTEGER4, Array(ArrayOp::MinLocation)),
    row("minloc", &[ORDERS, MASK, KIND, BACK], INTEGER4, Array(ArrayOp::MinLocation)),
    row("findloc", &[ARRAY, SOUGHT, DIM, MASK, KIND, BACK], INTEGER4, Array(ArrayOp::FindLocation)),
    row("findloc", &[ARRAY, SOUGHT, MASK, KIND, BACK], INTEGER4, Array(ArrayOp::FindLocation)),
    row("dot_product", &[arg("vector_a", NUMERIC | LOGICAL).rank(1), arg("vector_b", NUMERIC | LOGICAL).rank(1).role(Role::Mixed(0))],
        SAME, Array(|_| ArrayOp::DotProduct)),
    row("matmul", &[arg("matrix_a", NUMERIC | LOGICAL).array(), arg("matrix_b", NUMERIC | LOGICAL).array().role(Role::Mixed(0))],
        SAME, Array(|_| ArrayOp::MatMul)),
    row("transpose", &[arg("matrix", ANY).rank(2)], SAME, Array(|_| ArrayOp::Transpose)),
    row("reshape", &[arg("source", ANY).array(), arg("shape", INTEGER).rank(1), arg("pad", ANY).array().role(Role::Same(0)).optional(),
        arg("order", INTEGER).rank(1).optional()], SAME, Array(|_| ArrayOp::Reshape)),
    row("spread", &[arg("source", ANY), DIM, arg("ncopies", INTEGER).scalar()], SAME, Array(|dim| ArrayOp::Spread(dim.unwrap_or(0)))),
    row("cshift", &[ARRAY, SHIFT, ANY_DIM], SAME, Array(|dim| ArrayOp::CircularShift(dim.unwrap_or(0)))),
    row("eoshift", &[ARRAY, SHIFT, arg("boundary", ANY).role(Role::Same(0)).optional(), ANY_DIM],
        SAME, Array(|dim| ArrayOp::EndOffShift(dim.unwrap_or(0)))),
    row("pack", &[ARRAY, arg("mask", LOGICAL), arg("vector", ANY).rank(1).role(Role::Same(0)).optional()], SAME, Array(|_| ArrayOp::Pack)),
    row("unpack", &[arg("vector", ANY).rank(1), TRUTHS, arg("field", ANY).role(Role::Same(0))], SAME, Array(|_| ArrayOp::Unpack)),
    row("transfer", &[arg("source", ANY), arg("mold", ANY), arg("size", INTEGER).scalar().optional()],
        Returns::Like(1), Function(rewrite::transfer)),

    row("size lbound ubound", &[ARRAY, ANY_DIM, KIND], INTEGER4, Inquiry(inquiry::bounds)),
    row("shape", &[arg("source", ANY), KIND], INTEGER4, Inquiry(inquiry::bounds)),
    row("is_contiguous", &[ARRAY], LOGICAL4, Inquiry(inquiry::is_contiguous)),
    row("present", &[arg("a", ANY)], LOGICAL4, Inquiry(inquiry::present)),
    row("rank", &[arg("a", ANY)], INTEGER4, Inquiry(inquiry::model)),
    row("kind", &[arg("x", INTRINSIC)], INTEGER4, Inquiry(inquiry::model)),
    row("huge", &[arg("x", ORDERED)], SAME, Inquiry(inquiry::model)),
    row("tiny epsilon", &[X], SAME, Inquiry(inquiry::model)),
    row("digits radix", &[arg("x", ORDERED)], INTEGER4, Inquiry(inquiry::model)),
    row("minexponent maxexponent", &[X], INTEGER4, Inquiry(inquiry::model)),
    row("precision", &[arg("x", FLOATING)], INTEGER4, Inquiry(inquiry::model)),
    row("range", &[arg("x", NUMERIC)], INTEGER4, Inquiry(inquiry::model)),
    row("bit_size", &[I], SAME, Inquiry(inquiry::model)),
    row("storage_size", &[arg("a", ANY), KIND], INTEGER4, Inquiry(inquiry::model)),
    row("len", &[arg("string", CHARACTER), KIND], INTEGER4, Inquiry(inquiry::model)),
    row("sizeof c_sizeof", &[arg("x", ANY)], INTEGER8, Inquiry(inquiry::size_in_bytes)),
    row("selected_int_kind", &[arg("r", INTEGER).scalar()], INTEGER4, Function(inquiry::selected_kind)),
    row("selected_logical_kind", &[arg("bits", INTEGER).scalar()], INTEGER4, Function(inquiry::selected_kind)),
    row("selected_real_kind ieee_selected_real_kind", &REQUEST, INTEGER4, Function(inquiry::selected_kind)),
    row("int_ptr_kind", &[], INTEGER4, Function(|checker, call| Ok(checker.integer_node(&call.ty, 8, call.span)))),

    row("trim", &[STRING], SAME, Function(inquiry::text)),
    row("len_trim", &[STRING, KIND], INTEGER4, Function(inquiry::text)),
    row("repeat", &[STRING, arg("ncopies", INTEGER).scalar()], SAME, Function(inquiry::text)),
    row("ichar iachar", &[arg("c", CHARACTER).scalar(), KIND], INTEGER4, Function(inquiry::text)),
    row("char achar", &[I.scalar(), KIND], Returns::Of(CHARACTER, 1), Function(inquiry::text)),
    row("new_line", &[arg("a", CHARACTER)], SAME, Function(inquiry::text)),
];

/// The old names for one type: what their arguments must be, and the generic function of each.
#[rustfmt::skip]
pub static SPECIFICS: &[(Arg, &str)] = &[
    (arg("", INTEGER), "iabs:abs isign:sign idim:dim max0:max min0:min float:real dfloat:dble and:iand or:ior xor:ieor"),
    (arg("", REAL).kinds(4), "alog:log alog10:log10 amod:mod amax1:max amin1:min ifix:int algama:log_gamma"),
    (arg("", REAL).kinds(8), "dabs:abs dsign:sign ddim:dim dmax1:max dmin1:min dmod:mod dsqrt:sqrt dexp:exp dlog:log \
        dlog10:log10 dsin:sin dcos:cos dtan:tan dasin:asin dacos:acos datan:atan datan2:atan2 dsinh:sinh dcosh:cosh \
        dtanh:tanh dasinh:asinh dacosh:acosh datanh:atanh derf:erf derfc:erfc dgamma:gamma dlgama:log_gamma \
        dint:aint dnint:anint idint:int idnint:nint sngl:real"),
    (arg("", REAL), "lgamma:log_gamma"),
    (arg("", COMPLEX).kinds(4), "cabs:abs csqrt:sqrt cexp:exp clog:log csin:sin ccos:cos"),
    (arg("", COMPLEX).kinds(8), "cdabs:abs zabs:abs cdsqrt:sqrt zsqrt:sqrt cdexp:exp zexp:exp cdlog:log zlog:log \
        cdsin:sin zsin:sin cdcos:cos zcos:cos dconjg:conjg dimag:aimag"),
    (arg("", NUMERIC), "dreal:dble"),
];

/// The old names of `max` and `min` that also convert: what they take, the function and what they give.
pub static CONVERTING: &[(&str, Arg, &str, Returns)] = &[
    ("amax0", arg("", INTEGER), "max", REAL4),
    ("amin0", arg("", INTEGER), "min", REAL4),
    ("max1", arg("", REAL).kinds(4), "max", INTEGER4),
    ("min1", arg("", REAL).kinds(4), "min", INTEGER4),
];

/// The intrinsic procedures that have no row yet.
pub static PENDING: &str = "abort acosd acospi adjustl adjustr allocated asind asinpi associated atan2d atan2pi atand atanpi \
    atomic_add atomic_and atomic_cas atomic_define atomic_fetch_add atomic_fetch_and atomic_fetch_or atomic_fetch_xor \
    atomic_or atomic_ref atomic_xor co_broadcast co_max co_min co_reduce co_sum command_argument_count cosd cpu_time \
    date_and_time execute_command_line exit extends_type_of flush get_command get_command_argument \
    get_environment_variable getarg image_index index is_iostat_end is_iostat_eor lcobound lge lgt lle llt loc move_alloc \
    null num_images out_of_range random_init random_number random_seed reduce rshift same_type_as scan \
    selected_char_kind sind sleep system_clock tand tanpi this_image ucobound verify";
