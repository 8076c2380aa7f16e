//! The intrinsic functions that are answered at compile time wherever they can be.

use super::row::Matched;
use crate::check::type_spec::character_type;
use crate::check::{Checked, Checker, error, unsupported};
use crate::fold::number::{self, RealModel, integer_huge, integer_range};
use crate::fold::unit_dims;
use crate::typed::{ArrayOp, BinaryOp, Constant, ExprId, ExprKind, Intrinsic, Scalar, Type};
use crate::types::{describe, kind_of, shape_count};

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

pub fn is_contiguous(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    Ok(at_run_time(checker, call, Intrinsic::Array(ArrayOp::IsContiguous), false))
}

pub fn present(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    match checker.kind(call.values[0]) {
        ExprKind::Var(var) if checker.frame().facts[*var].optional => {
            Ok(at_run_time(checker, call, Intrinsic::Present, false))
        }
        _ => error(checker.span(call.values[0]), "`present` needs an optional dummy argument"),
    }
}

/// What depends only on the argument's type and rank.
pub fn model(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let ty = checker.ty(call.values[0]).clone();
    let (kind, bytes) = (kind_of(&ty), i128::from(checker.types.size_of(&ty)));
    let real = RealModel::of(kind);
    let value = match (call.name, &ty) {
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
    let count = bounds(
        checker,
        &Matched {
            name: "size",
            args: call.args.clone(),
            values: call.values.clone(),
            ty: call.ty.clone(),
            ..*call
        },
    )?;
    let each = checker.types.size_of(checker.ty(call.values[0])) as i64;
    let each = checker.integer_node(&call.ty, each, call.span);
    checker.binary(BinaryOp::Multiply, count, each, call.span)
}

pub fn selected_kind(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let mut asked = [0, 0, 2];
    for (asked, arg) in asked.iter_mut().zip(&call.args) {
        if let Some(arg) = arg {
            let Some(value) = checker.known_integer(*arg) else {
                return unsupported(
                    call.span,
                    format!("`{}` of a value that is not constant", call.name),
                );
            };
            *asked = value;
        }
    }
    // Kind 16 is an answer, as with other compilers, and is refused only where it is used.
    let first = |kinds: &[u8], fits: &dyn Fn(u8) -> bool| {
        kinds.iter().copied().find(|kind| fits(*kind)).map(i128::from)
    };
    let [wanted, range, radix] = asked;
    let kind = match call.name {
        "selected_int_kind" => {
            first(&[1, 2, 4, 8, 16], &|kind| integer_range(kind) >= wanted).unwrap_or(-1)
        }
        "selected_logical_kind" => {
            first(&[1, 2, 4, 8], &|kind| 8 * i64::from(kind) >= wanted).unwrap_or(-1)
        }
        _ if call.args[..2] == [None, None] && call.args[2].is_none() => {
            return error(call.span, format!("`{}` needs an argument", call.name));
        }
        _ if radix != 2 => -5,
        _ => {
            let (precise, wide) = (
                |kind| RealModel::of(kind).precision >= wanted,
                |kind| RealModel::of(kind).range >= range,
            );
            first(&[4, 8, 16], &|kind| precise(kind) && wide(kind))
                .unwrap_or(-i128::from(!precise(16)) - 2 * i128::from(!wide(16)))
        }
    };
    answer(checker, call, &[kind], false)
}

/// The functions of strings, which are all constants.
pub fn text(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let number = |index: usize| match checker.known_integer(call.values[index]) {
        Some(number) => Ok(number),
        None => unsupported(call.span, "character expressions that are not constant"),
    };
    let text = match call.name {
        "new_line" => b"\n".to_vec(),
        "char" | "achar" => match u8::try_from(number(0)?) {
            Ok(code) => vec![code],
            Err(_) => return error(call.span, "a character's code must be from 0 to 255"),
        },
        "repeat" => {
            let text = checker.string(call.values[0])?;
            let Ok(copies) = u64::try_from(number(1)?) else {
                return error(call.span, "`ncopies` cannot be negative");
            };
            character_type(copies.saturating_mul(text.len() as u64), call.span)?;
            text.repeat(copies as usize)
        }
        "ichar" | "iachar" => match checker.string(call.values[0])?[..] {
            [code] => return answer(checker, call, &[code.into()], false),
            _ => return error(call.span, format!("`{}` needs a single character", call.name)),
        },
        _ => {
            let mut text = checker.string(call.values[0])?;
            text.truncate(text.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1));
            if call.name == "len_trim" {
                return answer(checker, call, &[text.len() as i128], false);
            }
            text
        }
    };
    checker.string_node(text, call.span)
}
