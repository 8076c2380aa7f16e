//! The intrinsic functions that are answered at compile time wherever they can be.

use super::row::Matched;
use crate::check::{Checked, Checker, error};
use crate::fold::number::{self, RealModel, integer_huge, integer_range};
use crate::fold::unit_dims;
use crate::typed::{
    ArrayOp, BinaryOp, Constant, Elemental, ExprId, ExprKind, Inquiry, Intrinsic, Scalar,
    Subscript, Type,
};
use crate::types::{describe, kind_of, shape_count};

const LONG: Type = Type::Integer(8);

impl Checker<'_> {
    /// The bytes in each element of a value, if its declared type settles that.
    pub(super) fn fixed_bytes(&self, value: ExprId) -> Option<u64> {
        let varies =
            matches!(self.ty(value), Type::Character(None) | Type::Class(_) | Type::Assumed);
        (!varies).then(|| self.types.size_of(self.ty(value)))
    }
}

/// The answer as a constant: a scalar, or else a list.
fn answer(
    checker: &mut Checker<'_>,
    call: &Matched<'_>,
    values: &[i128],
    list: bool,
) -> Checked<ExprId> {
    let Ok(elements) =
        values.iter().map(|value| number::integer(*value, kind_of(&call.ty))).collect()
    else {
        return error(
            call.span,
            format!("the result of `{}` is too large for {}", call.name, describe(&call.ty)),
        );
    };
    let dims = if list { unit_dims(&[values.len() as u64]) } else { Vec::new() };
    Ok(checker.constant_node(Constant { ty: call.ty.clone(), dims, elements }, None, call.span))
}

fn at_run_time(checker: &mut Checker<'_>, call: &Matched<'_>, op: Intrinsic, list: bool) -> ExprId {
    let shape = if list { vec![Some(checker.rank(call.values[0]) as u64)] } else { Vec::new() };
    checker.leaf(
        ExprKind::Intrinsic { op, args: call.args.clone() },
        call.ty.clone(),
        shape,
        call.span,
    )
}

/// `size`, `shape`, `lbound` and `ubound`.
pub fn bounds(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (array, dim) = (call.values[0], call.dim);
    if checker.is_assumed_rank(array) {
        return bounds_of_any_rank(checker, call);
    }
    let (shape, bounds) = (checker.shape(array).clone(), checker.bounds(array));
    let dims = dim.map_or(0..shape.len(), |dim| dim..dim + 1);
    let assumed_size = checker.is_assumed_size(array);
    if assumed_size && call.name != "lbound" && dims.end == shape.len() {
        let message = format!(
            "`{}` is an assumed-size array, so its last extent is not known",
            checker.text(array)
        );
        return error(call.span, message);
    }
    // An empty dimension runs from 1 to 0, whatever it was declared with.
    let lower = |dim: usize| match (bounds[dim].0, shape[dim]) {
        (_, Some(0)) | (Some(1), _) => Some(1),
        (lower, extent) => lower
            .filter(|_| extent.is_some() || assumed_size && dim + 1 == shape.len())
            .map(i128::from),
    };
    let extent = |dim: usize| shape[dim].map(i128::from);
    let (op, known): (_, Option<Vec<_>>) = match call.name {
        "size" => (ArrayOp::Size(dim), shape_count(&shape[dims]).map(|size| vec![size.into()])),
        "shape" => (ArrayOp::Shape, dims.map(extent).collect()),
        "lbound" => (ArrayOp::LowerBound(dim), dims.map(lower).collect()),
        _ => (
            ArrayOp::UpperBound(dim),
            dims.map(|dim| Some(lower(dim)? + extent(dim)? - 1)).collect(),
        ),
    };
    let list = dim.is_none() && call.name != "size";
    match known {
        Some(values) => answer(checker, call, &values, list),
        None => Ok(at_run_time(checker, call, Intrinsic::Array(op), list)),
    }
}

fn bounds_of_any_rank(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (dim, ty) = (call.values.get(1), call.ty.clone());
    let (op, shape) = match call.name {
        "size" if dim.is_none() => (ArrayOp::Size(None), Vec::new()),
        "lbound" => (ArrayOp::LowerBound(None), vec![None]),
        "ubound" => (ArrayOp::UpperBound(None), vec![None]),
        _ => (ArrayOp::Shape, vec![None]),
    };
    let all = ExprKind::Intrinsic { op: Intrinsic::Array(op), args: vec![call.args[0]] };
    let base = checker.leaf(all, ty.clone(), shape, call.span);
    let Some(dim) = dim else { return Ok(base) };
    let one = ExprKind::Index { base, subscripts: vec![Subscript::Element(*dim)] };
    Ok(checker.leaf(one, ty, Vec::new(), call.span))
}

pub fn is_contiguous(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    Ok(at_run_time(checker, call, Intrinsic::Array(ArrayOp::IsContiguous), false))
}

pub fn present(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    if !checker.is_optional(call.values[0]) {
        return error(checker.span(call.values[0]), "`present` needs an optional dummy argument");
    }
    Ok(at_run_time(checker, call, Intrinsic::Present, false))
}

/// What depends only on the argument's type and rank.
pub fn model(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let ty = checker.ty(call.values[0]).clone();
    let (kind, bytes) = (kind_of(&ty), i128::from(checker.types.size_of(&ty)));
    let real = RealModel::of(kind);
    let value = match (call.name, &ty) {
        ("rank", _) if checker.is_assumed_rank(call.values[0]) => {
            return Ok(checker.inquire(Inquiry::Rank, &call.values, call));
        }
        ("len", Type::Character(None)) => {
            return Ok(checker.inquire(Inquiry::Length, &call.values, call));
        }
        ("storage_size", _) if checker.fixed_bytes(call.values[0]).is_none() => {
            let bits = checker.integer_node(&call.ty, 8, call.span);
            let bytes = checker.inquire(Inquiry::ElementBytes, &call.values, call);
            return checker.binary(BinaryOp::Multiply, bytes, bits, call.span);
        }
        ("huge", Type::Integer(_)) => integer_huge(kind).into(),
        ("huge" | "tiny" | "epsilon", _) => {
            let value = match call.name {
                "huge" => real.huge(),
                "tiny" => real.tiny(),
                _ => real.epsilon(),
            };
            return Ok(checker.scalar_node(ty, Scalar::Real(value), call.span));
        }
        ("rank", _) => checker.rank(call.values[0]) as i128,
        ("kind", _) => kind.into(),
        ("radix", _) => 2,
        ("digits", Type::Integer(_)) => 8 * bytes - 1,
        ("digits", _) => real.digits.into(),
        ("range", Type::Integer(_)) => integer_range(kind).into(),
        ("range", _) => real.range.into(),
        ("precision", _) => real.precision.into(),
        ("minexponent", _) => real.min_exponent.into(),
        ("maxexponent", _) => real.max_exponent.into(),
        ("len", _) => bytes,
        _ => 8 * bytes,
    };
    answer(checker, call, &[value], false)
}

pub fn size_in_bytes(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let count = bounds(checker, &Matched { name: "size", ..call.clone() })?;
    let each = match checker.fixed_bytes(call.values[0]) {
        Some(bytes) => checker.integer_node(&call.ty, bytes as i64, call.span),
        None => checker.inquire(Inquiry::ElementBytes, &call.values, call),
    };
    checker.binary(BinaryOp::Multiply, count, each, call.span)
}

/// Kind 16 is an answer, as with other compilers, and is refused only where it is used.
pub fn selected_kind(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let &[precision, range, radix] = &call.args[..] else {
        return match call.name {
            "selected_int_kind" => {
                least_kind(checker, call.args[0], &[1, 2, 4, 8, 16], integer_range, -1, call)
            }
            _ => least_kind(
                checker,
                call.args[0],
                &[1, 2, 4, 8],
                |kind| 8 * i64::from(kind),
                -1,
                call,
            ),
        };
    };
    // A need that no kind meets counts 100 or 200, so that the larger answer is the one that serves both.
    let (kinds, ty, span) = ([4, 8, 16], &call.ty, call.span);
    let precise =
        least_kind(checker, precision, &kinds, |it| RealModel::of(it).precision, 100, call)?;
    let wide = least_kind(checker, range, &kinds, |it| RealModel::of(it).range, 200, call)?;
    let kind = checker.reuse(precise, |checker, precise| {
        checker.reuse(wide, |checker, wide| {
            let [minus_hundred, zero] =
                [-100, 0].map(|value| checker.integer_node(ty, value, span));
            let sum = checker.binary(BinaryOp::Add, precise, wide, span)?;
            let failure = checker.binary(BinaryOp::Divide, sum, minus_hundred, span)?;
            let is_met = checker.binary(BinaryOp::Eq, failure, zero, span)?;
            let kind = checker.elemental(Elemental::Max, &[precise, wide], ty, span)?;
            checker.elemental(Elemental::Merge, &[kind, failure, is_met], ty, span)
        })
    })?;
    let Some(radix) = radix else { return Ok(kind) };
    let two = checker.integer_node(&checker.ty(radix).clone(), 2, span);
    let choices =
        [kind, checker.integer_node(ty, -5, span), checker.binary(BinaryOp::Eq, radix, two, span)?];
    checker.elemental(Elemental::Merge, &choices, ty, span)
}

/// The first of `kinds` that `offers` as much as is wanted, or else `failure`.
fn least_kind(
    checker: &mut Checker<'_>,
    wanted: Option<ExprId>,
    kinds: &[u8],
    offers: fn(u8) -> i64,
    failure: i64,
    call: &Matched<'_>,
) -> Checked<ExprId> {
    let (ty, span) = (&call.ty, call.span);
    let Some(wanted) = wanted else { return Ok(checker.integer_node(ty, kinds[0].into(), span)) };
    let wanted = checker.convert(wanted, &LONG)?;
    checker.reuse(wanted, |checker, wanted| {
        let failure = checker.integer_node(ty, failure, span);
        kinds.iter().rev().try_fold(failure, |otherwise, &kind| {
            let offer = checker.integer_node(&LONG, offers(kind), span);
            let serves = checker.binary(BinaryOp::Le, wanted, offer, span)?;
            let choices = [checker.integer_node(ty, kind.into(), span), otherwise, serves];
            checker.elemental(Elemental::Merge, &choices, ty, span)
        })
    })
}
