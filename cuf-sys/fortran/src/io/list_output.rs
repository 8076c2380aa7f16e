//! List-directed output, from host code and from kernels.

use super::field;
use super::real::RealField;
use super::specifiers::{Delimiter, Modes};
use crate::{Element, Type};

/// An item of an output list. A number comes with its kind.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// An `integer`.
    Integer(i64, usize),
    /// A `real`.
    Real(f64, usize),
    /// A `complex`.
    Complex([f64; 2], usize),
    /// A `logical`.
    Logical(bool),
    /// A `character`.
    Text(&'a [u8]),
}

/// Makes the text of one record, as `print *` does.
#[derive(Default)]
pub struct ListWriter {
    modes: Modes,
    after_text: bool,
}

impl ListWriter {
    pub(super) fn new(modes: Modes) -> Self {
        Self { modes, after_text: false }
    }

    /// Appends an item, and the blank that leads to it.
    pub fn write(&mut self, out: &mut Vec<u8>, value: Value<'_>) {
        let is_text = matches!(value, Value::Text(_))
            && self.modes.delimiter.unwrap_or_default() == Delimiter::None;
        if !(is_text && self.after_text) {
            out.push(b' ');
        }
        self.after_text = is_text;
        let start = out.len();
        value.write(out, self.modes);
        if let Value::Complex(_, kind) = value {
            field::justify(
                out,
                start,
                (2 * RealField::listed(kind).width + 3).max(out.len() - start),
            );
        }
    }
}

impl<'a> Value<'a> {
    pub(super) fn of(item: &'a Element) -> Self {
        match item.ty() {
            Type::Integer | Type::Other => Self::Integer(item.integer(), item.bytes()),
            Type::Real => Self::Real(item.real(), item.bytes()),
            Type::Complex => Self::Complex(item.parts().map(Element::real), item.bytes() / 2),
            Type::Logical => Self::Logical(item.logical()),
            Type::Text => Self::Text(item.text()),
        }
    }

    /// Appends the value as lists and namelists both show it.
    pub(super) fn write(self, out: &mut Vec<u8>, modes: Modes) {
        // Only a scale factor that is out of range makes a real fail.
        let modes = Modes { scale: 1, ..modes };
        match self {
            Self::Integer(value, kind) => {
                let width = match kind {
                    1 => 4,
                    2 => 6,
                    4 => 11,
                    _ => 20,
                };
                field::integer(out, value, width, 1, modes);
            }
            Self::Real(value, kind) => _ = RealField::listed(kind).write(out, value, kind, modes),
            Self::Complex(parts, kind) => {
                let field =
                    RealField { width: 0, counts_leading: false, ..RealField::listed(kind) };
                for (lead, part) in [b'(', modes.point.separator()].into_iter().zip(parts) {
                    out.push(lead);
                    _ = field.write(out, part, kind, modes);
                }
                out.push(b')');
            }
            Self::Logical(value) => out.push(if value { b'T' } else { b'F' }),
            Self::Text(text) => {
                let quote = match modes.delimiter.unwrap_or_default() {
                    Delimiter::None => return out.extend_from_slice(text),
                    Delimiter::Apostrophe => b'\'',
                    Delimiter::Quote => b'"',
                };
                out.push(quote);
                for &byte in text {
                    out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == quote)));
                }
                out.push(quote);
            }
        }
    }
}
