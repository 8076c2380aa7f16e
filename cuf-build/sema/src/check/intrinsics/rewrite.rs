//! The intrinsic procedures that are written as other operations, with the same result.
//!
//! Invariant: each argument that calls a function is named once, or through a variable, so it is evaluated once.

use std::f64::consts::PI;

use cuf_syntax::ast;

use super::row::Matched;
use super::runtime::PURE;
use crate::check::assign::Change;
use crate::check::node::children;
use crate::check::{Checked, Checker, error, unsupported};
use crate::fold::number::{RealModel, integer_huge};
use crate::typed::{
    ArrayOp, BinaryOp, Counter, Elemental, ExprId, ExprKind, Intrinsic, Item, Rounding, Scalar,
    Shape, Stmt, StmtKind, Type, VarId,
};
use crate::types::{INTEGER, common_type, describe, kind_of, shape_count, trip_count};

const LONG: Type = Type::Integer(8);

impl Checker<'_> {
    /// What `build` makes of a value that it may name more than once.
    pub(super) fn reuse(
        &mut self,
        value: ExprId,
        build: impl FnOnce(&mut Self, ExprId) -> Checked<ExprId>,
    ) -> Checked<ExprId> {
        let mut pending = vec![value];
        while let Some(part) = pending.pop_if(|it| !matches!(self.kind(*it), ExprKind::Call(_))) {
            pending.extend(children(self.kind(part)));
        }
        if pending.is_empty() {
            return build(self, value);
        }
        let (var, name) = self.nameless(self.ty(value).clone(), value);
        let result = build(self, name)?;
        if self.rank(value) + self.rank(result) > 0 {
            return unsupported(
                self.span(value),
                "a function's result here; assign it to a variable",
            );
        }
        let (ty, span) = (self.ty(result).clone(), self.span(result));
        Ok(self.leaf(ExprKind::Let(vec![(var, value)], result), ty, Shape::new(), span))
    }

    /// A scalar that is in no scope, which messages call as they would `like`.
    fn nameless(&mut self, ty: Type, like: ExprId) -> (VarId, ExprId) {
        let name = ast::Name { text: self.text(like), span: self.span(like) };
        let var = self.add_fixed(&name, ty, &[]);
        (var, self.variable_node(var, name.span))
    }
}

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

/// `bessel_jn` and `bessel_yn` for a range of orders.
pub fn orders(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (first, last) = (call.values[0], call.values[1]);
    let name = if call.name == "bessel_jn" { "bessel_jn" } else { "bessel_yn" };
    let known = checker.known_integer(first).zip(checker.known_integer(last));
    let shape = vec![known.and_then(|(first, last)| trip_count(first, last, 1))];
    let (_, var) = checker.nameless(INTEGER, first);
    checker.reuse(call.values[2], |checker, x| {
        let value = Item::Value(checker.math(name, &[var, x], &call.ty, call.span)?);
        let items = vec![Item::Loop(Counter { var, first, last, step: None }, vec![value])];
        checker.node(ExprKind::Array(items), call.ty.clone(), shape, call.span)
    })
}

/// `asind`, `asinpi` and their kin, in double precision.
pub fn inverse_in_units(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (double, span) = (Type::Real(8), call.span);
    let name = match &call.name[..4] {
        "asin" => "asin",
        "acos" => "acos",
        _ if call.values.len() == 1 => "atan",
        _ => "atan2",
    };
    let args = call.values.iter().map(|value| checker.convert(*value, &double));
    let args = args.collect::<Checked<Vec<_>>>()?;
    let radians = checker.math(name, &args, &double, span)?;
    let (op, factor) = match call.name.ends_with("pi") {
        true => (BinaryOp::Divide, PI),
        false => (BinaryOp::Multiply, 180.0 / PI),
    };
    let factor = checker.scalar_node(double, Scalar::Real(factor), span);
    let angle = checker.binary(op, radians, factor, span)?;
    let angle = checker.parenthesize(angle, span)?;
    checker.convert(angle, &call.ty)
}

/// `tanpi`. Its two parts are exact at each zero and pole, and have the signs that these need.
pub fn tangent_of_half_turns(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    checker.reuse(call.values[0], |checker, x| {
        let sine = checker.math("sinpi", &[x], &call.ty, call.span)?;
        let cosine = checker.math("cospi", &[x], &call.ty, call.span)?;
        checker.binary(BinaryOp::Divide, sine, cosine, call.span)
    })
}

/// `cotan` and `cotand`.
pub fn cotangent(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let tangent = match call.name {
        "cotan" => checker.math("tan", &call.values, &call.ty, call.span)?,
        _ => checker.in_double(("tand", PURE), call)?,
    };
    let one = checker.integer_node(&INTEGER, 1, call.span);
    let one = checker.convert(one, &call.ty)?;
    checker.binary(BinaryOp::Divide, one, tangent, call.span)
}

/// `and`, `or` and `xor` of logicals.
pub fn connective(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let op = match call.name {
        "and" => BinaryOp::And,
        "or" => BinaryOp::Or,
        _ => BinaryOp::Neqv,
    };
    checker.binary(op, call.values[0], call.values[1], call.span)
}

/// `is_iostat_end` and `is_iostat_eor`.
pub fn is_status(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (value, status) = (call.values[0], if call.name == "is_iostat_end" { -1 } else { -2 });
    let status = checker.integer_node(&checker.ty(value).clone(), status, call.span);
    checker.binary(BinaryOp::Eq, value, status, call.span)
}

pub fn out_of_range(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    use BinaryOp::{And, Ge, Gt, Lt, Or};
    let (double, span) = (Type::Real(8), call.span);
    let (mold, is_real) =
        (checker.ty(call.values[1]).clone(), matches!(checker.ty(call.values[0]), Type::Real(_)));
    let huge = integer_huge(kind_of(&mold));
    let wide = if is_real || matches!(mold, Type::Real(_)) { double.clone() } else { LONG };
    let value = checker.convert(call.values[0], &wide)?;
    checker.reuse(value, |checker, value| {
        let mut rounded = |how| checker.elemental(Elemental::Whole(how), &[value], &double, span);
        let (value, joint, tests) = match (&mold, call.args[2]) {
            // An infinity or a NaN is a value of any real kind.
            (Type::Real(kind), _) => {
                let model = RealModel::of(*kind);
                let overflows = model.huge() + model.ulp(model.huge()) / 2.0;
                let size = checker.elemental(Elemental::Abs, &[value], &double, span)?;
                (size, And, [(Ge, Scalar::Real(overflows)), (Lt, Scalar::Real(f64::INFINITY))])
            }
            _ if !is_real => {
                (value, Or, [(Lt, Scalar::Integer(!huge)), (Gt, Scalar::Integer(huge))])
            }
            (_, round) => {
                let mut whole = rounded(Rounding::TowardZero)?;
                if let Some(round) = round {
                    let choices = [rounded(Rounding::HalfAway)?, whole, round];
                    whole = checker.elemental(Elemental::Merge, &choices, &double, span)?;
                }
                let least = !huge as f64;
                (whole, And, [(Ge, Scalar::Real(least)), (Lt, Scalar::Real(-least))])
            }
        };
        let [first, second] = tests.map(|(op, limit)| {
            let limit = checker.scalar_node(wide.clone(), limit, span);
            checker.binary(op, value, limit, span)
        });
        let both = checker.binary(joint, first?, second?, span)?;
        match mold {
            Type::Integer(_) if is_real => negation(checker, both, call),
            _ => checker.convert(both, &call.ty),
        }
    })
}

fn negation(checker: &mut Checker<'_>, value: ExprId, call: &Matched<'_>) -> Checked<ExprId> {
    let value = checker.convert(value, &call.ty)?;
    checker.elementwise(ExprKind::Not(value), call.ty.clone(), call.span)
}

pub fn unordered(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let [first, second] = [0, 1].map(|index| {
        classify(checker, &Matched { values: vec![call.values[index]], ..call.clone() })
    });
    checker.binary(BinaryOp::Or, first?, second?, call.span)
}

/// gfortran's `complex`, which takes its kind from its parts.
pub fn complex_of_parts(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let kind = if let Type::Real(kind) = call.ty { kind.max(4) } else { checker.real_kind() };
    complex(checker, &Matched { ty: Type::Complex(kind), ..call.clone() })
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
    if finite { Ok(within) } else { negation(checker, within, call) }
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
    let less = checker.elemental(Elemental::BitsLess, &args, &call.ty, call.span)?;
    if matches!(call.name, "blt" | "bgt") { Ok(less) } else { negation(checker, less, call) }
}

pub fn transfer(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (source, mold, size) = (call.values[0], call.values[1], call.args[2]);
    let (each, from) = (checker.fixed_bytes(mold), checker.fixed_bytes(source));
    let shape = match size.map(|size| checker.known_integer(size)) {
        Some(Some(..0)) => return error(call.span, "`size` cannot be negative"),
        Some(size) => vec![size.map(|size| size as u64)],
        None if checker.rank(mold) == 0 => Shape::new(),
        None if each == Some(0) => {
            return error(call.span, "an array mold cannot have elements of no size");
        }
        None => {
            let known = shape_count(checker.shape(source)).zip(from).zip(each);
            vec![known.map(|((count, from), each)| count.saturating_mul(from).div_ceil(each))]
        }
    };
    if call.ty == Type::Assumed {
        return error(checker.span(mold), "`mold` cannot be `type(*)`");
    }
    let args =
        [Some(source), size].into_iter().chain(each.is_none().then_some(Some(mold))).collect();
    let kind = ExprKind::Intrinsic { op: Intrinsic::Array(ArrayOp::Transfer), args };
    checker.node(kind, call.ty.clone(), shape, call.span)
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
