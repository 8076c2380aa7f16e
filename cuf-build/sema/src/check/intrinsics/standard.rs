//! The rows of the standard's intrinsic procedures, and of the usual extensions.

use super::row::Op::{Array, Convert, Elemental as Each, Function, Inquiry, Math, Statement};
use super::row::*;
use super::{ieee, inquiry, rewrite, text};
use crate::typed::ArrayOp::{self, Reduce};
use crate::typed::Elemental as E;
use crate::typed::{Reduction as R, Rounding, Scalar};

pub const KIND: Arg = arg("kind", INTEGER).scalar().role(Role::Kind).optional();
const DIM: Arg = arg("dim", INTEGER).scalar().role(Role::Dim);
const ANY_DIM: Arg = DIM.optional();
const MASK: Arg = arg("mask", LOGICAL).optional();
const BACK: Arg = arg("back", LOGICAL).scalar().optional();
pub const A: Arg = arg("a", REAL);
pub const X: Arg = arg("x", REAL);
pub const I: Arg = arg("i", INTEGER);
const J: Arg = arg("j", INTEGER).widened();
const N: Arg = arg("n", INTEGER).role(Role::Integer4);
const SHIFT: Arg = arg("shift", INTEGER);
const POS: Arg = arg("pos", INTEGER);
const LEN: Arg = arg("len", INTEGER);
const ARRAY: Arg = arg("array", ANY).array();
const NUMBERS: Arg = arg("array", NUMERIC).array();
const ORDERS: Arg = arg("array", ORDERED | CHARACTER).array();
const BITS: Arg = arg("array", INTEGER).array();
const TRUTHS: Arg = arg("mask", LOGICAL).array();
const SOUGHT: Arg = arg("value", INTRINSIC).scalar().role(Role::Mixed(0));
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
    row("max min", &[arg("a1", CHARACTER), arg("a2", CHARACTER)], SAME, Function(text::extreme)),
    row("mod", &[arg("a", INTEGER), arg("p", INTEGER).widened()], SAME, Each(E::Mod)),
    row("modulo", &[arg("a", INTEGER), arg("p", INTEGER).widened()], SAME, Each(E::Modulo)),
    row("mod modulo", &[A, arg("p", REAL).widened()], SAME, Math),
    row("sqrt", &[X], SAME, Each(E::Sqrt)),
    row("sqrt", &[arg("x", COMPLEX)], SAME, Math),
    row("fma ieee_fma", &[A, arg("b", REAL).widened(), arg("c", REAL).widened()], SAME, Each(E::Fma)),
    row("dprod", &[X, arg("y", REAL)], REAL8, Function(rewrite::product)),
    row("merge", &[arg("tsource", ANY), arg("fsource", ANY).role(Role::Same(0)), arg("mask", LOGICAL)], SAME, Each(E::Merge)),

    row("exp log sin cos tan asin acos atan", &[arg("x", FLOATING)], SAME, Math),
    row("sinh cosh tanh asinh acosh atanh", &[arg("x", FLOATING)], SAME, Math),
    row("log10 erf erfc erfc_scaled gamma log_gamma sinpi cospi", &[X], SAME, Math),
    row("bessel_j0 bessel_j1 bessel_y0 bessel_y1 fraction spacing rrspacing", &[X], SAME, Math),
    row("atan2 atan", &[arg("y", REAL), X.widened()], SAME, Math),
    row("asind acosd atand asinpi acospi atanpi", &[X], SAME, Function(rewrite::inverse_in_units)),
    row("atan2d atand atan2pi atanpi", &[arg("y", REAL), X.widened()], SAME, Function(rewrite::inverse_in_units)),
    row("tanpi", &[X], SAME, Function(rewrite::tangent_of_half_turns)),
    row("cotan", &[arg("x", FLOATING)], SAME, Function(rewrite::cotangent)),
    row("hypot", &[X, arg("y", REAL).widened()], SAME, Math),
    row("bessel_jn bessel_yn", &[N, X], Returns::Like(1), Math),
    row("bessel_jn bessel_yn", &[arg("n1", INTEGER).scalar().role(Role::Integer4), arg("n2", INTEGER).scalar().role(Role::Integer4), X.scalar()], Returns::Like(2), Function(rewrite::orders)),
    row("exponent", &[X], COUNT, Math),
    row("scale set_exponent", &[X, I.role(Role::Exponent)], SAME, Math),
    row("nearest", &[X, arg("s", REAL)], SAME, Function(rewrite::nearest)),

    row("int", &[arg("a", NUMERIC | LOGICAL), KIND], COUNT, Convert),
    row("int2 short", &[arg("a", NUMERIC)], Returns::Of(INTEGER, 2), Convert),
    row("int8 long", &[arg("a", NUMERIC)], INTEGER8, Convert),
    row("real ieee_real", &[arg("a", ORDERED), KIND], NUMBER, Convert),
    row("real", &[arg("a", COMPLEX), KIND], Returns::Part, Convert),
    row("dble", &[arg("a", NUMERIC)], REAL8, Convert),
    row("logical", &[arg("l", LOGICAL | INTEGER), KIND], TRUTH, Convert),
    row("cmplx", &[arg("x", NUMERIC), arg("y", ORDERED).optional(), KIND], Returns::Default(COMPLEX), Function(rewrite::complex)),
    row("dcmplx", &[arg("x", NUMERIC), arg("y", ORDERED).optional()], Returns::Of(COMPLEX, 8), Function(rewrite::complex)),
    row("complex", &[arg("x", ORDERED), arg("y", ORDERED).role(Role::Mixed(0))], SAME, Function(rewrite::complex_of_parts)),
    row("out_of_range", &[arg("x", ORDERED), arg("mold", ORDERED).scalar(), arg("round", LOGICAL).scalar().optional()],
        TRUTH, Function(rewrite::out_of_range)),
    row("conjg", &[arg("z", COMPLEX)], SAME, Each(E::Conjugate)),
    row("aimag imag", &[arg("z", COMPLEX)], Returns::Part, Each(E::Imaginary)),
    row("aint", &[A, KIND], Returns::Kinded, Each(E::Whole(Rounding::TowardZero))),
    row("anint", &[A, KIND], Returns::Kinded, Each(E::Whole(Rounding::HalfAway))),
    row("ieee_rint", &[X, handle("round", "ieee_round_type").scalar().optional()], SAME, Function(ieee::round)),
    row("nint", &[A, KIND], COUNT, Each(E::ToInteger(Rounding::HalfAway))),
    row("floor", &[A, KIND], COUNT, Each(E::ToInteger(Rounding::Down))),
    row("ceiling", &[A, KIND], COUNT, Each(E::ToInteger(Rounding::Up))),
    row("isnan ieee_is_nan ieee_is_finite", &[X], TRUTH, Function(rewrite::classify)),
    row("ieee_unordered", &[X, arg("y", REAL)], TRUTH, Function(rewrite::unordered)),
    row("ieee_copy_sign", &[X, arg("y", REAL)], SAME, Function(rewrite::sign)),
    row("ieee_signbit", &[X], TRUTH, Function(rewrite::sign_bit)),

    row("iand and", &[I, J], SAME, Each(E::And)),
    row("ior or", &[I, J], SAME, Each(E::Or)),
    row("ieor xor", &[I, J], SAME, Each(E::Xor)),
    row("and or xor", &[arg("i", LOGICAL), arg("j", LOGICAL).widened()], SAME, Function(rewrite::connective)),
    row("not", &[I], SAME, Each(E::Not)),
    row("ishft", &[I, SHIFT], SAME, Each(E::Shift)),
    row("shiftl lshift", &[I, SHIFT], SAME, Each(E::ShiftLeft)),
    row("shiftr", &[I, SHIFT], SAME, Each(E::ShiftRight)),
    row("shifta rshift", &[I, SHIFT], SAME, Each(E::ShiftArithmetic)),
    row("ishftc", &[I, SHIFT, arg("size", INTEGER).optional()], SAME, Each(E::Rotate)),
    row("dshiftl", &[I, J, SHIFT], SAME, Each(E::DoubleShiftLeft)),
    row("dshiftr", &[I, J, SHIFT], SAME, Each(E::DoubleShiftRight)),
    row("btest", &[I, POS], TRUTH, Each(E::BitTest)),
    row("ibset", &[I, POS], SAME, Each(E::BitSet)),
    row("ibclr", &[I, POS], SAME, Each(E::BitClear)),
    row("ibits", &[I, POS, LEN], SAME, Each(E::Bits)),
    row("merge_bits", &[I, J, arg("mask", INTEGER).widened()], SAME, Each(E::MergeBits)),
    row("maskl", &[I, KIND], COUNT, Each(E::MaskLeft)),
    row("maskr", &[I, KIND], COUNT, Each(E::MaskRight)),
    row("blt ble bgt bge", &[I, arg("j", INTEGER)], TRUTH, Function(rewrite::compare_bits)),
    row("popcnt", &[I], COUNT, Each(E::PopCount)),
    row("poppar", &[I], COUNT, Each(E::PopParity)),
    row("leadz", &[I], COUNT, Each(E::LeadingZeros)),
    row("trailz", &[I], COUNT, Each(E::TrailingZeros)),
    row("mvbits", &[arg("from", INTEGER), arg("frompos", INTEGER), LEN, arg("to", INTEGER).role(Role::Same(0)), arg("topos", INTEGER)],
        NOTHING, Statement(rewrite::move_bits)),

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
    row("count", &[TRUTHS, ANY_DIM, KIND], COUNT, Array(|dim| Reduce(R::Count, dim))),
    row("all", &[TRUTHS, ANY_DIM], SAME, Array(|dim| Reduce(R::All, dim))),
    row("any", &[TRUTHS, ANY_DIM], SAME, Array(|dim| Reduce(R::Any, dim))),
    row("parity", &[TRUTHS, ANY_DIM], SAME, Array(|dim| Reduce(R::Parity, dim))),
    row("norm2", &[X.array(), ANY_DIM], SAME, Array(|dim| Reduce(R::Norm2, dim))),
    row("maxloc", &[ORDERS, DIM, MASK, KIND, BACK], COUNT, Array(ArrayOp::MaxLocation)),
    row("maxloc", &[ORDERS, MASK, KIND, BACK], COUNT, Array(ArrayOp::MaxLocation)),
    row("minloc", &[ORDERS, DIM, MASK, KIND, BACK], COUNT, Array(ArrayOp::MinLocation)),
    row("minloc", &[ORDERS, MASK, KIND, BACK], COUNT, Array(ArrayOp::MinLocation)),
    row("findloc", &[ARRAY, SOUGHT, DIM, MASK, KIND, BACK], COUNT, Array(ArrayOp::FindLocation)),
    row("findloc", &[ARRAY, SOUGHT, MASK, KIND, BACK], COUNT, Array(ArrayOp::FindLocation)),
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

    row("size lbound ubound", &[ARRAY, ANY_DIM, KIND], COUNT, Inquiry(inquiry::bounds)),
    row("shape", &[arg("source", ANY), KIND], COUNT, Inquiry(inquiry::bounds)),
    row("is_contiguous", &[ARRAY], TRUTH, Inquiry(inquiry::is_contiguous)),
    row("present", &[arg("a", ANY)], TRUTH, Inquiry(inquiry::present)),
    row("rank", &[arg("a", ANY)], COUNT, Inquiry(inquiry::model)),
    row("kind", &[arg("x", INTRINSIC)], COUNT, Inquiry(inquiry::model)),
    row("huge", &[arg("x", ORDERED)], SAME, Inquiry(inquiry::model)),
    row("tiny epsilon", &[X], SAME, Inquiry(inquiry::model)),
    row("digits radix", &[arg("x", ORDERED)], COUNT, Inquiry(inquiry::model)),
    row("minexponent maxexponent", &[X], COUNT, Inquiry(inquiry::model)),
    row("precision", &[arg("x", FLOATING)], COUNT, Inquiry(inquiry::model)),
    row("range", &[arg("x", NUMERIC)], COUNT, Inquiry(inquiry::model)),
    row("bit_size", &[I], SAME, Inquiry(inquiry::model)),
    row("storage_size", &[arg("a", ANY), KIND], COUNT, Inquiry(inquiry::model)),
    row("len", &[arg("string", CHARACTER), KIND], COUNT, Inquiry(inquiry::model)),
    row("sizeof c_sizeof", &[arg("x", ANY)], INTEGER8, Inquiry(inquiry::size_in_bytes)),
    row("selected_int_kind", &[arg("r", INTEGER).scalar()], COUNT, Function(inquiry::selected_kind)),
    row("selected_logical_kind", &[arg("bits", INTEGER).scalar()], COUNT, Function(inquiry::selected_kind)),
    row("selected_real_kind ieee_selected_real_kind", &REQUEST, COUNT, Function(inquiry::selected_kind)),
    row("int_ptr_kind", &[], COUNT, Function(|checker, call| Ok(checker.integer_node(&call.ty, 8, call.span)))),
    row("on_device", &[], TRUTH,
        Function(|checker, call| Ok(checker.scalar_node(call.ty.clone(), Scalar::Logical(!checker.is_host()), call.span)))),
    row("is_iostat_end is_iostat_eor", &[I], TRUTH, Function(rewrite::is_status)),
];

/// The old names, most of them for one type: what their arguments must be, and the generic function of each.
#[rustfmt::skip]
pub static SPECIFICS: &[(Arg, &str)] = &[
    (arg("", INTEGER), "iabs:abs isign:sign idim:dim max0:max min0:min float:real dfloat:dble"),
    (arg("", REAL).kinds(4), "alog:log alog10:log10 amod:mod amax1:max amin1:min ifix:int"),
    (arg("", REAL).kinds(8), "dabs:abs dsign:sign ddim:dim dmod:mod dsqrt:sqrt dexp:exp dlog:log \
        dlog10:log10 dsin:sin dcos:cos dtan:tan dasin:asin dacos:acos datan:atan datan2:atan2 dsinh:sinh dcosh:cosh \
        dtanh:tanh dasinh:asinh dacosh:acosh datanh:atanh derf:erf derfc:erfc dgamma:gamma dlgama:log_gamma \
        dint:aint dnint:anint idint:int idnint:nint dsind:sind dcosd:cosd dtand:tand dasind:asind \
        dacosd:acosd datand:atand datan2d:atan2d dcotan:cotan dcotand:cotand"),
    (arg("", REAL), "algama:log_gamma lgamma:log_gamma sngl:real"),
    (arg("", COMPLEX).kinds(4), "cabs:abs csqrt:sqrt cexp:exp clog:log csin:sin ccos:cos"),
    (arg("", COMPLEX).kinds(8), "cdabs:abs zabs:abs cdsqrt:sqrt zsqrt:sqrt cdexp:exp zexp:exp cdlog:log zlog:log \
        cdsin:sin zsin:sin cdcos:cos zcos:cos dconjg:conjg dimag:aimag"),
    (arg("", COMPLEX), "realpart:real imagpart:aimag"),
    (arg("", NUMERIC), "dreal:dble besj0:bessel_j0 besj1:bessel_j1 besjn:bessel_jn besy0:bessel_y0 besy1:bessel_y1 \
        besyn:bessel_yn dbesj0:bessel_j0 dbesj1:bessel_j1 dbesjn:bessel_jn dbesy0:bessel_y0 dbesy1:bessel_y1 dbesyn:bessel_yn"),
    (arg("", ANY), "lnblnk:len_trim iargc:command_argument_count getarg:get_command_argument \
        getenv:get_environment_variable"),
];

/// The old names of `max` and `min` that also convert: what they take, the function and what they give.
pub static CONVERTING: &[(&str, Arg, &str, Returns)] = &[
    ("amax0", arg("", INTEGER), "max", NUMBER),
    ("amin0", arg("", INTEGER), "min", NUMBER),
    ("dmax1", arg("", REAL), "max", REAL8),
    ("dmin1", arg("", REAL), "min", REAL8),
    ("max1", arg("", REAL).kinds(4), "max", COUNT),
    ("min1", arg("", REAL).kinds(4), "min", COUNT),
];

/// The names from outside the standard that programs often give to procedures of their own.
pub static EXTENSIONS: &str = "abort and chdir complex cotan dtime etime exit flush fma free getarg getcwd getenv getpid hostnm \
    iargc idate imag irand isnan itime lgamma lnblnk loc long malloc or rand rename second short sizeof sleep srand \
    system time unlink xor";

/// The intrinsic procedures that have no row yet.
pub static PENDING: &str = "atomic_add atomic_and atomic_cas atomic_define atomic_fetch_add atomic_fetch_and atomic_fetch_or \
    atomic_fetch_xor atomic_or atomic_ref atomic_xor co_broadcast co_max co_min co_reduce co_sum image_index lcobound \
    num_images reduce this_image ucobound";
