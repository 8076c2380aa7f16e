//! Formatted output of the values that a kernel has logged.

use cuf_abi::*;

use super::Value;
use super::formatted::Control;
use super::record::{Line, Medium, Records};
use super::specifiers::Modes;
use crate::Element;

/// Appends the lines that `print` would write with this format.
///
/// # Errors
///
/// Says what is wrong with the format, or with a value for it. The lines before that are kept.
pub fn write_formatted(
    out: &mut Vec<u8>,
    format: &[u8],
    values: &[Value<'_>],
) -> Result<(), String> {
    let mut records = Records { line: &mut Line::default(), medium: Medium::Lines(out) };
    let written = Control::new(format, Modes::default(), true, true).and_then(|mut control| {
        for &value in values {
            let mut room = [0u64; 2];
            control.transfer(&mut records, element(value, &mut room))?;
        }
        control.finish(&mut records)
    });
    written.map_err(|failure| failure.0.message)
}

/// The value in memory, as a statement of host code would give it: text where it is, and else in `room`.
fn element(value: Value<'_>, room: &mut [u64; 2]) -> Element {
    let (code, bytes) = match value {
        Value::Integer(_, kind) => (CUF_TYPE_INTEGER8, kind),
        Value::Real(_, kind) => (CUF_TYPE_REAL8, kind),
        Value::Complex(_, kind) => (CUF_TYPE_COMPLEX8, 2 * kind),
        Value::Logical(_) => (CUF_TYPE_LOGICAL4, 4),
        Value::Text(text) => {
            // SAFETY: output only reads it, and before the text is dropped.
            return unsafe {
                Element::new(text.as_ptr().cast_mut().cast(), CUF_TYPE_CHARACTER, text.len() as i64)
            };
        }
    };
    let bytes = bytes.min(size_of_val(room)) as i64;
    // SAFETY: `room` has that many bytes, and outlasts the element's one use.
    let element = unsafe { Element::new(room.as_mut_ptr().cast(), code, bytes) };
    match value {
        Value::Integer(value, _) => element.set_integer(value),
        Value::Real(value, _) => element.set_real(value),
        Value::Complex(parts, _) => {
            element.parts().into_iter().zip(parts).for_each(|(to, part)| to.set_real(part))
        }
        Value::Logical(value) => element.set_logical(value),
        Value::Text(_) => {}
    }
    element
}
