//! The intrinsic functions of text.

use super::row::Matched;
use super::runtime::PURE;
use crate::check::{Checked, Checker, error};
use crate::typed::{BinaryOp, Elemental, ExprId, ExprKind, Intrinsic, Scalar, TextOp, Type};
use crate::types::{INTEGER, LOGICAL};

impl Checker<'_> {
    pub(super) fn text_function(&mut self, op: TextOp, call: &Matched<'_>) -> Checked<ExprId> {
        let holds = |index: usize, is_wrong: fn(i64) -> bool| {
            let values = self.known(call.values[index]).map_or(&[][..], |it| &it.elements);
            values.iter().any(|value| is_wrong(value.integer()))
        };
        let mistake = match (op, self.ty(call.values[0])) {
            (TextOp::Code, Type::Character(Some(length))) if *length != 1 => {
                format!("`{}` needs a single character", call.name)
            }
            (TextOp::Character, _) if holds(0, |code| !(0..=255).contains(&code)) => {
                "a character's code must be from 0 to 255".to_owned()
            }
            (TextOp::Repeat, _) if holds(1, i64::is_negative) => {
                "`ncopies` cannot be negative".to_owned()
            }
            _ => {
                let varies = matches!(op, TextOp::Trim | TextOp::Repeat);
                let ty = if varies { Type::Character(None) } else { call.ty.clone() };
                let kind = ExprKind::Intrinsic { op: Intrinsic::Text(op), args: call.args.clone() };
                return self.elementwise(kind, ty, call.span);
            }
        };
        error(call.span, mistake)
    }
}

/// `index`, `scan` and `verify`.
pub fn search(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let back = match call.args[2] {
        Some(back) => checker.convert(back, &LOGICAL)?,
        None => checker.scalar_node(LOGICAL, Scalar::Logical(false), call.span),
    };
    let args = [call.values[0], call.values[1], back];
    let position =
        checker.library_function((call.name, PURE), &args, Type::Integer(8), call.span)?;
    checker.convert(position, &call.ty)
}

pub fn selected_kind(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let kind = checker.library_function((call.name, PURE), &call.values, INTEGER, call.span)?;
    checker.convert(kind, &call.ty)
}

/// `llt` and its kin, which are the operators since text is ASCII.
pub fn compare(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let op = match call.name {
        "llt" => BinaryOp::Lt,
        "lle" => BinaryOp::Le,
        "lgt" => BinaryOp::Gt,
        _ => BinaryOp::Ge,
    };
    checker.binary(op, call.values[0], call.values[1], call.span)
}

/// `max` and `min`, whose result is as long as the longest argument.
pub fn extreme(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let length = |value: &ExprId| match checker.ty(*value) {
        Type::Character(length) => *length,
        _ => None,
    };
    let longest = call.values.iter().try_fold(0, |most, value| Some(length(value)?.max(most)));
    let (ty, mut args) = (Type::Character(longest), call.values.clone());
    for arg in args.iter_mut().filter(|_| longest.is_some()) {
        *arg = checker.convert(*arg, &ty)?;
    }
    let op = if call.name == "max" { Elemental::Max } else { Elemental::Min };
    checker.elemental(op, &args, &ty, call.span)
}

/// The functions whose text is the same for any argument.
pub fn fixed(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let options = checker.options;
    let text = match call.name {
        "new_line" => "\n".to_owned(),
        "compiler_version" => concat!("cargo-cuf ", env!("CARGO_PKG_VERSION")).to_owned(),
        _ => {
            let flags = [("-r8", options.real8), ("-i8", options.integer8)];
            Vec::from_iter(flags.into_iter().filter_map(|(flag, on)| on.then_some(flag))).join(" ")
        }
    };
    checker.string_node(text.into_bytes(), call.span)
}
