//! The operations on single strings.

use std::cmp::Ordering;

use super::Fault;
use super::number::integer;
use crate::limits;
use crate::typed::{Scalar, TextOp};

/// The order of two strings, with the shorter padded with blanks.
pub fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let padded = |text: &[u8], at: usize| text.get(at).copied().unwrap_or(b' ');
    let positions = 0..a.len().max(b.len());
    positions.clone().map(|at| padded(a, at)).cmp(positions.map(|at| padded(b, at)))
}

/// Characters `first` to `last`, of which either may be left out.
pub fn substring(text: &[u8], first: Option<i64>, last: Option<i64>) -> Result<Scalar, Fault> {
    let (first, last) = (first.unwrap_or(1), last.unwrap_or(text.len() as i64));
    let part = match first > last {
        true => &[],
        false => {
            text.get((first as usize).wrapping_sub(1)..last as usize).ok_or(Fault::Subscript)?
        }
    };
    Ok(Scalar::Character(part.to_vec()))
}

/// Applies `op`. An integer result has this kind.
pub fn function(op: TextOp, args: &[&Scalar], kind: u8) -> Result<Scalar, Fault> {
    let text = args[0].text();
    let is_blank = |byte: &&u8| **byte == b' ';
    let kept = text.len() - text.iter().rev().take_while(is_blank).count();
    let mut result = text.to_vec();
    match op {
        TextOp::Trim => result.truncate(kept),
        TextOp::Repeat => {
            let copies = u64::try_from(args[1].integer()).map_err(|_| Fault::Domain)?;
            length(copies.saturating_mul(text.len() as u64))?;
            result = text.repeat(copies as usize);
        }
        TextOp::AdjustLeft => result.rotate_left(text.iter().take_while(is_blank).count()),
        TextOp::AdjustRight => result.rotate_left(kept),
        TextOp::TrimmedLength => return integer(kept as i128, kind),
        TextOp::Character => result.push(args[0].integer().try_into().map_err(|_| Fault::Domain)?),
        TextOp::Code => return integer((*text.first().ok_or(Fault::Domain)?).into(), kind),
        TextOp::Resize => result.resize(length(args[1].integer().max(0) as u64)?, b' '),
    }
    Ok(Scalar::Character(result))
}

fn length(length: u64) -> Result<usize, Fault> {
    if length <= limits::CONSTANT_ELEMENTS { Ok(length as usize) } else { Err(Fault::TooLarge) }
}
