//! The intrinsic procedures that are written as other operations, with the same result.
//!
//! Invariant: each argument is named once, or through an associate name, so it is evaluated once.

use super::row::Matched;
use crate::check::assign::Change;
use crate::check::{Checked, Checker, error, unsupported};
use crate::fold::number::RealModel;
use crate::typed::{
    ArrayOp, BinaryOp, Elemental, ExprId, ExprKind, Intrinsic, Scalar, Shape, Stmt, StmtKind, Type,
};
use crate::types::{INTEGER, LOGICAL, common_type, describe, kind_of, shape_count};

const LONG: Type = Type::Integer(8);

/// `sign`, whose second argument may have another kind.
pub fn sign(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (value, sign) = (call.values[0], call.values[1]);
    let same_sort = std::mem::discriminant(checker.ty(sign)) == std::mem::discriminant(&call.ty);
    let Some(ty) = common_type(&call.ty, checker.ty(sign)).filter(|_| same_sort) else {
        let message = format!(
            "argument `b` of `sign` must be {}, not {}",
            describe(&call.ty),
            describe(checker.ty(sign))
        );
        return error(checker.span(sign), message);
    };
    let args = [checker.convert(value, &ty)?, checker.convert(sign, &ty)?];
    let signed = checker.elemental(Elemental::Sign, &args, &ty, call.span)?;
    checker.convert(signed, &call.ty)
}

/// 1 with the sign of `value`, which no change of kind can lose.
fn unit_with_sign(checker: &mut Checker<'_>, value: ExprId) -> Checked<ExprId> {
    let (ty, span) = (checker.ty(value).clone(), checker.span(value));
    let one = checker.scalar_node(ty.clone(), Scalar::Real(1.0), span);
    checker.elemental(Elemental::Sign, &[one, value], &ty, span)
}

pub fn sign_bit(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let unit = unit_with_sign(checker, call.values[0])?;
    let zero = checker.scalar_node(checker.ty(unit).clone(), Scalar::Real(0.0), call.span);
    let negative = checker.binary(BinaryOp::Lt, unit, zero, call.span)?;
    checker.convert(negative, &call.ty)
}

pub fn nearest(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let mut direction = call.values[1];
    if *checker.ty(direction) != call.ty {
        direction = unit_with_sign(checker, direction)?;
    }
    let direction = checker.convert(direction, &call.ty)?;
    checker.math("nearest", &[call.values[0], direction], &call.ty, call.span)
}

pub fn orders(_: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    unsupported(call.span, format!("`{}` for a range of orders", call.name))
}

/// `dprod`.
pub fn product(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (left, right) =
        (checker.convert(call.values[0], &call.ty)?, checker.convert(call.values[1], &call.ty)?);
    checker.binary(BinaryOp::Multiply, left, right, call.span)
}

pub fn complex(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let part = Type::Real(kind_of(&call.ty));
    match call.values[..] {
        [real, _] if matches!(checker.ty(real), Type::Complex(_)) => error(
            call.span,
            format!("`{}` of a complex value takes no `y`; write a kind as `kind=`", call.name),
        ),
        [real, imaginary] => {
            let parts = [checker.convert(real, &part)?, checker.convert(imaginary, &part)?];
            checker.elemental(Elemental::Complex, &parts, &call.ty, call.span)
        }
        _ => {
            let value = call.values[0];
            let value =
                if checker.is_typeless(value) { checker.convert(value, &part)? } else { value };
            let value = checker.convert(value, &call.ty)?;
            checker.parenthesize(value, call.span)
        }
    }
}

/// `isnan` and `ieee_is_finite`: only a NaN is not at most infinity in magnitude.
pub fn classify(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (ty, finite) = (checker.ty(call.values[0]).clone(), call.name == "ieee_is_finite");
    let magnitude = checker.elemental(Elemental::Abs, &call.values, &ty, call.span)?;
    let most = if finite { RealModel::of(kind_of(&ty)).huge() } else { f64::INFINITY };
    let most = checker.scalar_node(ty, Scalar::Real(most), call.span);
    let within = checker.binary(BinaryOp::Le, magnitude, most, call.span)?;
    if finite { Ok(within) } else { checker.elementwise(ExprKind::Not(within), LOGICAL, call.span) }
}

pub fn compare_bits(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let mut args = [call.values[0], call.values[1]];
    if let Some(ty) =
        checker.operand_type(&args).filter(|_| args.iter().any(|arg| checker.is_typeless(*arg)))
    {
        args = [checker.convert(args[0], &ty)?, checker.convert(args[1], &ty)?];
    }
    if matches!(call.name, "bgt" | "ble") {
        args.reverse();
    }
    let less = checker.elemental(Elemental::BitsLess, &args, &LOGICAL, call.span)?;
    if matches!(call.name, "blt" | "bgt") {
        Ok(less)
    } else {
        checker.elementwise(ExprKind::Not(less), LOGICAL, call.span)
    }
}

/// `__ffs`: one more than the trailing zeros, or 0 where those are all the bits.
pub fn first_set(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let width = 8 * i64::from(kind_of(checker.ty(call.values[0])));
    let zeros = checker.elemental(Elemental::TrailingZeros, &call.values, &INTEGER, call.span)?;
    let [one, wrap] = [1, width + 1].map(|value| checker.integer_node(&INTEGER, value, call.span));
    let position = checker.binary(BinaryOp::Add, zeros, one, call.span)?;
    checker.elemental(Elemental::Mod, &[position, wrap], &INTEGER, call.span)
}

pub fn transfer(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (source, size) = (call.values[0], call.args[2]);
    let (each, from) = (checker.types.size_of(&call.ty), checker.types.size_of(checker.ty(source)));
    let shape = match size.map(|size| checker.known_integer(size)) {
        Some(Some(..0)) => return error(call.span, "`size` cannot be negative"),
        Some(size) => vec![size.map(|size| size as u64)],
        None if checker.rank(call.values[1]) == 0 => Shape::new(),
        None if each == 0 => {
            return error(call.span, "an array mold cannot have elements of no size");
        }
        None => vec![
            shape_count(checker.shape(source))
                .map(|count| count.saturating_mul(from).div_ceil(each)),
        ],
    };
    let kind = ExprKind::Intrinsic {
        op: Intrinsic::Array(ArrayOp::Transfer),
        args: vec![Some(source), size],
    };
    checker.node(kind, call.ty.clone(), shape, call.span)
}

fn bits_as(
    checker: &mut Checker<'_>,
    value: ExprId,
    ty: Type,
    call: &Matched<'_>,
) -> Checked<ExprId> {
    let kind = ExprKind::Intrinsic {
        op: Intrinsic::Array(ArrayOp::Transfer),
        args: vec![Some(value), None],
    };
    checker.node(kind, ty, Shape::new(), call.span)
}

fn shift_by_half(
    checker: &mut Checker<'_>,
    op: Elemental,
    value: ExprId,
    call: &Matched<'_>,
) -> Checked<ExprId> {
    let half = checker.integer_node(&INTEGER, 32, call.span);
    checker.elemental(op, &[value, half], &LONG, call.span)
}

pub fn reinterpret(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    bits_as(checker, call.values[0], call.ty.clone(), call)
}

pub fn half_of_double(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let mut bits = bits_as(checker, call.values[0], LONG, call)?;
    if call.name == "__double2loint" {
        bits = shift_by_half(checker, Elemental::ShiftLeft, bits, call)?;
    }
    let half = shift_by_half(checker, Elemental::ShiftArithmetic, bits, call)?;
    checker.convert(half, &call.ty)
}

pub fn double_of_halves(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (high, low) =
        (checker.convert(call.values[0], &LONG)?, checker.convert(call.values[1], &LONG)?);
    let high = shift_by_half(checker, Elemental::ShiftLeft, high, call)?;
    let low_bits = checker.integer_node(&LONG, u32::MAX.into(), call.span);
    let bits = checker.elemental(Elemental::MergeBits, &[low, high, low_bits], &LONG, call.span)?;
    bits_as(checker, bits, call.ty.clone(), call)
}

/// The rounded and the fast forms of an operator. Parentheses keep each from being fused.
pub fn operation(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (ty, span) = (&call.ty, call.span);
    let first = checker.parenthesize(call.values[0], span)?;
    let second =
        call.values.get(1).map(|second| checker.parenthesize(*second, span)).transpose()?;
    let mut number = |value: f32| checker.scalar_node(ty.clone(), Scalar::Real(value.into()), span);
    let (op, left, right) = match (call.name, second) {
        ("__fadd_rn" | "__dadd_rn", Some(second)) => (BinaryOp::Add, first, second),
        ("__fmul_rn" | "__dmul_rn", Some(second)) => (BinaryOp::Multiply, first, second),
        ("__powf", Some(second)) => (BinaryOp::Power, first, second),
        (_, Some(second)) => (BinaryOp::Divide, first, second),
        ("__exp10f", None) => (BinaryOp::Power, number(10.0), first),
        ("__log2f", None) => {
            let base = number(std::f32::consts::LN_2);
            (BinaryOp::Divide, checker.math("log", &[first], ty, span)?, base)
        }
        (_, None) => (BinaryOp::Divide, number(1.0), first),
    };
    let result = checker.binary(op, left, right, span)?;
    checker.parenthesize(result, span)
}

pub fn sine_and_cosine(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<StmtKind> {
    let names = if call.name == "sincospi" { ["sinpi", "cospi"] } else { ["sin", "cos"] };
    checker.scoped(None, |checker| {
        let angle = checker.snapshot(call.values[0])?;
        let assign = |((name, keyword), target): ((&'static str, &str), &ExprId)| {
            checker.check_definable(*target, Change::Argument(keyword))?;
            let value = checker.math(name, &[angle], &checker.ty(angle).clone(), call.span)?;
            Ok(Stmt { kind: checker.assign(*target, value)?, span: call.span })
        };
        names.into_iter().zip(["s", "c"]).zip(&call.values[1..]).map(assign).collect()
    })
}

/// `mvbits`.
pub fn move_bits(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<StmtKind> {
    let [from, from_position, length, to, to_position] =
        [0, 1, 2, 3, 4].map(|index| call.values[index]);
    let (ty, span) = (checker.ty(to).clone(), call.span);
    checker.check_definable(to, Change::Argument("to"))?;
    checker.scoped(None, |checker| {
        let (to, to_position) = (checker.once(to), checker.snapshot(to_position)?);
        let field = checker.elemental(Elemental::ShiftRight, &[from, from_position], &ty, span)?;
        let field = checker.elemental(Elemental::ShiftLeft, &[field, to_position], &ty, span)?;
        let mask = checker.elemental(Elemental::MaskRight, &[length], &ty, span)?;
        let mask = checker.elemental(Elemental::ShiftLeft, &[mask, to_position], &ty, span)?;
        let value = checker.elemental(Elemental::MergeBits, &[field, to, mask], &ty, span)?;
        Ok(vec![Stmt { kind: checker.assign(to, value)?, span }])
    })
}
