//! The procedures of the IEEE modules that need the host.
//!
//! A value of one of their types is a number that `cuf_intrinsics.h` gives a meaning.

use super::row::Op::{Function, Inquiry, Math, Statement};
use super::row::*;
use super::runtime::{IMPURE, PURE};
use super::standard::{A, I, KIND, X};
use crate::check::scope::ScopeKind;
use crate::check::{Checked, Checker};
use crate::typed::{BinaryOp, Elemental, ExprId, Linkage, Rounding, Scalar, StmtKind, Type};
use crate::types::{self, kind_of};

const WIDE: Arg = X.kinds(12);
const Y: Arg = arg("y", REAL);
const FLAG: Arg = handle("flag", "ieee_flag_type");
const ROUND: Arg = handle("round_value", "ieee_round_type").scalar();
const RADIX: Arg = arg("radix", INTEGER).scalar().optional();
const STATUS: Arg = handle("status_value", "ieee_status_type").scalar();
const LONG: Type = Type::Integer(8);

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    row("ieee_class", &[WIDE], Returns::Handle("ieee_arithmetic", "ieee_class_type"), Function(class)),
    row("ieee_is_negative ieee_is_normal", &[WIDE], TRUTH, Function(is_in_class)),
    row("ieee_value", &[WIDE, handle("class", "ieee_class_type")], SAME, Function(of_kind)),
    row("ieee_next_after", &[WIDE, Y], SAME, Function(next)),
    row("ieee_next_up ieee_next_down", &[WIDE], SAME, Function(next)),
    row("ieee_logb", &[X], SAME, Function(from_c)),
    row("ieee_rem ieee_max_num ieee_min_num", &[X, Y.widened()], SAME, Function(from_c)),
    row("ieee_scalb", &[X, I.role(Role::Exponent)], SAME, Math),
    row("ieee_int", &[A, handle("round", "ieee_round_type").scalar(), KIND], COUNT, Function(round)),
    row("ieee_support_datatype ieee_support_denormal ieee_support_subnormal ieee_support_divide ieee_support_inf \
         ieee_support_io ieee_support_nan ieee_support_sqrt ieee_support_standard ieee_support_underflow_control",
        &[X.optional()], TRUTH, Inquiry(supports)),
    row("ieee_support_flag", &[FLAG.scalar(), X.optional()], TRUTH, Inquiry(supports)),
    row("ieee_support_rounding", &[ROUND, X.optional()], TRUTH, Inquiry(supports_rounding)),
    row("ieee_support_halting", &[FLAG.scalar()], TRUTH, Function(supports_halting)),
    row("ieee_get_flag", &[FLAG, arg("flag_value", LOGICAL)], NOTHING, Statement(get)),
    row("ieee_set_flag", &[FLAG, arg("flag_value", LOGICAL)], NOTHING, Statement(set)),
    row("ieee_get_halting_mode", &[FLAG, arg("halting", LOGICAL)], NOTHING, Statement(get)),
    row("ieee_set_halting_mode", &[FLAG, arg("halting", LOGICAL)], NOTHING, Statement(set)),
    row("ieee_get_rounding_mode", &[ROUND, RADIX], NOTHING, Statement(get)),
    row("ieee_set_rounding_mode", &[ROUND, RADIX], NOTHING, Statement(set)),
    row("ieee_get_underflow_mode", &[arg("gradual", LOGICAL).scalar()], NOTHING, Statement(get)),
    row("ieee_set_underflow_mode", &[arg("gradual", LOGICAL).scalar()], NOTHING, Statement(set)),
    row("ieee_get_status", &[STATUS], NOTHING, Statement(get)),
    row("ieee_set_status", &[STATUS], NOTHING, Statement(set)),
];

/// `ieee_rint`, which follows the rounding mode on the host.
pub fn round(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (value, span) = (call.values[0], call.span);
    if call.args[1].is_none() && (!checker.is_host() || checker.here().kind == ScopeKind::Module) {
        return checker.elemental(Elemental::Whole(Rounding::HalfEven), &[value], &call.ty, span);
    }
    let mode = call.args[1].unwrap_or_else(|| checker.integer_node(&types::INTEGER, -1, span));
    let args = [checker.convert(value, &Type::Real(8))?, mode];
    let whole = checker.library_function(("ieee_rint", IMPURE), &args, Type::Real(8), span)?;
    checker.host_only(whole, call.name)?;
    checker.convert(whole, &call.ty)
}

/// The runtime's function of this name for the kind of the first argument.
fn by_kind(checker: &mut Checker<'_>, name: &str, ty: Type, call: &Matched<'_>) -> Checked<ExprId> {
    let name = format!("{name}_r{}", kind_of(checker.ty(call.values[0])));
    checker.library_function((&name, PURE), &call.values, ty, call.span)
}

fn class(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    by_kind(checker, "ieee_class", types::INTEGER, call)
}

fn of_kind(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    by_kind(checker, call.name, call.ty.clone(), call)
}

fn is_in_class(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    // A bit for each `CufClass`, from the right.
    let classes = if call.name == "ieee_is_negative" { 0b000_0111_1000 } else { 0b010_1101_0000 };
    let args = [checker.integer_node(&types::INTEGER, classes, call.span), class(checker, call)?];
    checker.elemental(Elemental::BitTest, &args, &call.ty, call.span)
}

fn next(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let end = if call.name == "ieee_next_up" { f64::INFINITY } else { f64::NEG_INFINITY };
    let toward = match call.values.get(1) {
        Some(toward) => checker.convert(*toward, &Type::Real(8))?,
        None => checker.scalar_node(Type::Real(8), Scalar::Real(end), call.span),
    };
    let both = Matched { values: vec![call.values[0], toward], ..call.clone() };
    by_kind(checker, "ieee_next_after", call.ty.clone(), &both)
}

/// These are exact, so a narrower kind can go through double precision.
fn from_c(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let name = match call.name {
        "ieee_logb" => "logb",
        "ieee_rem" => "remainder",
        "ieee_max_num" => "fmax",
        _ => "fmin",
    };
    checker.in_double((name, Linkage::C(Some(name.to_owned()))), call)
}

fn supports(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    Ok(checker.scalar_node(call.ty.clone(), Scalar::Logical(true), call.span))
}

/// The processor has the modes up to `CUF_ROUND_TO_ZERO`.
fn supports_rounding(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let last = checker.integer_node(&types::INTEGER, 3, call.span);
    checker.binary(BinaryOp::Le, call.values[0], last, call.span)
}

fn supports_halting(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (args, _) = field(checker, call);
    let value = checker.library_function(("ieee_get", IMPURE), &args, LONG, call.span)?;
    checker.convert(value, &call.ty)
}

/// The `CufField` that a procedure is about and its flag, and the argument that has its value.
fn field(checker: &mut Checker<'_>, call: &Matched<'_>) -> ([ExprId; 2], ExprId) {
    let fields = ["_flag", "_halting_mode", "_halting", "_rounding_mode", "_underflow_mode"];
    let field = fields.iter().position(|end| call.name.ends_with(end)).unwrap_or(fields.len());
    let [field_node, none] =
        [field as i64, 0].map(|it| checker.integer_node(&types::INTEGER, it, call.span));
    match call.values[..] {
        [flag, .., value] | [flag @ value] if field < 3 => ([field_node, flag], value),
        _ => ([field_node, none], call.values[0]),
    }
}

fn get(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<StmtKind> {
    let (args, target) = field(checker, call);
    let value = checker.library_function(("ieee_get", IMPURE), &args, LONG, call.span)?;
    checker.assign(target, value)
}

fn set(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<StmtKind> {
    let ([field, flag], value) = field(checker, call);
    let args = [field, flag, checker.convert(value, &LONG)?];
    checker.common_shape(&args)?;
    Ok(StmtKind::Call(checker.elemental_call(("ieee_set", IMPURE), &args, None)))
}
