//! Format control: walks a format, and matches each item with its data edit descriptor.

use std::rc::Rc;

use super::failure::{BAD_VALUE, FORMAT, Failure, OVERFLOW, Result, fail};
use super::field;
use super::format::{Data, Edit, Format, Letter, fault_in};
use super::number::{self, Bad};
use super::real::{RealField, Style};
use super::record::Records;
use super::specifiers::{Modes, Pad, Point};
use crate::{Element, Type};

/// One statement's progress through its format.
pub(super) struct Control {
    format: Rc<Format>,
    modes: Modes,
    writing: bool,
    pub(super) advancing: bool,
    /// How many characters the data edit descriptors have read.
    pub(super) size: usize,
    next: usize,
    /// How often the data edit descriptor at `next` has been used.
    used: usize,
    /// For each group that control is in, how many more times it repeats.
    groups: Vec<Option<usize>>,
    items: usize,
    scratch: Vec<u8>,
}

impl Control {
    pub(super) fn new(text: &[u8], modes: Modes, writing: bool, advancing: bool) -> Result<Self> {
        let (format, groups, scratch) = (Format::of(text)?, Vec::new(), Vec::with_capacity(64));
        Ok(Self {
            format,
            modes,
            writing,
            advancing,
            size: 0,
            next: 0,
            used: 0,
            groups,
            items: 0,
            scratch,
        })
    }

    pub(super) fn transfer(&mut self, records: &mut Records<'_>, item: Element) -> Result {
        self.items += 1;
        match item.ty() {
            Type::Complex => {
                item.parts().into_iter().try_for_each(|part| self.transfer_one(records, part))
            }
            _ => self.transfer_one(records, item),
        }
    }

    /// Does what the format asks after the last item.
    pub(super) fn finish(&mut self, records: &mut Records<'_>) -> Result {
        self.advance(records, false)?;
        match (self.writing, self.advancing) {
            (true, true) => records.send(),
            (true, false) => records.send_part(),
            // Nothing will read on, so a slash may have led past the last record.
            (false, _) if records.is_internal() && self.items > 0 => Ok(()),
            (false, true) => records.pass(),
            (false, false) => records.pause(),
        }
    }

    fn transfer_one(&mut self, records: &mut Records<'_>, item: Element) -> Result {
        let (data, at) = match self.advance(records, true)? {
            Some(found) => found,
            None => self.revert(records)?,
        };
        let data = self.fit(data, at, item.ty())?;
        if self.writing { self.write(records, data, item) } else { self.read(records, data, item) }
    }

    fn revert(&mut self, records: &mut Records<'_>) -> Result<(Data, usize)> {
        self.next = self.format.reversion;
        if self.format.edits[self.next..].iter().any(|edit| matches!(edit, Edit::Data { .. })) {
            if self.writing { records.send() } else { records.pass() }?;
            if let Some(found) = self.advance(records, true)? {
                return Ok(found);
            }
        }
        fail(FORMAT, "Insufficient data descriptors in format after reversion")
    }

    /// Obeys the format up to its next data edit descriptor, and gives that with its place.
    fn advance(
        &mut self,
        records: &mut Records<'_>,
        has_item: bool,
    ) -> Result<Option<(Data, usize)>> {
        while let Some(edit) = self.format.edits.get(self.next) {
            match *edit {
                Edit::Data { data, repeat, at } => {
                    self.used += 1;
                    if self.used == repeat {
                        (self.next, self.used) = (self.next + 1, 0);
                    }
                    return Ok(Some((data, at)));
                }
                Edit::Open { repeat } => self.groups.push(repeat),
                Edit::Close { open } => match self.groups.last_mut() {
                    Some(None) => self.next = open,
                    Some(Some(left @ 2..)) => (*left, self.next) = (*left - 1, open),
                    _ => _ = self.groups.pop(),
                },
                Edit::Text(ref text) if self.writing => {
                    records.put(&self.format.text[text.clone()])?
                }
                Edit::Text(ref text) => {
                    return Err(fault_in(
                        &self.format.text,
                        text.start,
                        "Constant string in input format",
                    ));
                }
                Edit::Tab(column) => records.tab(column),
                Edit::Left(count) => records.tab(records.column().saturating_sub(count)),
                Edit::Right(count) => records.skip(count),
                Edit::Slash(count) if self.writing => {
                    (0..count).try_for_each(|_| records.send())?
                }
                Edit::Slash(count) => (0..count).try_for_each(|_| records.pass())?,
                Edit::Colon if has_item => {}
                Edit::Colon => break,
                Edit::Dollar => self.advancing &= !self.writing,
                Edit::Scale(scale) => self.modes.scale = scale,
                Edit::Blank(blank) => self.modes.blank = blank,
                Edit::Point(point) => self.modes.point = point,
                Edit::Round(round) => self.modes.round = round,
                Edit::Sign(sign) => self.modes.sign = sign,
            }
            self.next += 1;
        }
        Ok(None)
    }

    /// Checks a descriptor against its item's type, and says what `G` means for that type.
    fn fit(&self, data: Data, at: usize, ty: Type) -> Result<Data> {
        let general =
            |letter, width| Ok(Data { letter, width, digits: None, exponent_digits: None });
        let expected = match (data.letter, ty) {
            (Letter::Real(Style::G), Type::Integer) => return general(Letter::I, data.width),
            (Letter::Real(Style::G), Type::Logical) => return general(Letter::L, data.width),
            (Letter::Real(Style::G), Type::Text) => {
                return general(Letter::A, data.width.filter(|&width| width > 0));
            }
            (Letter::A | Letter::Bits(_) | Letter::L, _)
            | (Letter::I, Type::Integer)
            | (Letter::Real(_), Type::Real) => return Ok(data),
            (Letter::I, _) => Type::Integer,
            (Letter::Real(_), _) => Type::Real,
        };
        let [expected, found] = [expected, ty].map(type_name);
        let message = format!(
            "Expected {expected} for item {} in formatted transfer, got {found}",
            self.items
        );
        Err(fault_in(&self.format.text, at, &message))
    }

    fn write(&mut self, records: &mut Records<'_>, data: Data, item: Element) -> Result {
        let out = &mut self.scratch;
        out.clear();
        let (width, least) = (
            data.width.unwrap_or_else(|| default_width(data.letter, item)),
            data.digits.unwrap_or(1),
        );
        match data.letter {
            Letter::A if width <= item.bytes() => return records.put(&item.text()[..width]),
            Letter::A => {
                out.resize(width - item.bytes(), b' ');
                out.extend_from_slice(item.text());
            }
            Letter::I => field::integer(out, item.integer(), width, least, self.modes),
            Letter::L => {
                out.push(if item.logical() { b'T' } else { b'F' });
                field::justify(out, 0, width);
            }
            Letter::Bits(radix) => field::bits(out, item.text(), radix, width, least),
            Letter::Real(style) => {
                let decimals = match data.digits {
                    None | Some(0) if width == 0 && style != Style::F => {
                        RealField::listed(item.bytes()).decimals
                    }
                    Some(decimals) => decimals,
                    None => width - if item.bytes() == 8 { 9 } else { 8 },
                };
                let counts_leading =
                    width == 0 && self.modes.scale > 0 && data.digits.unwrap_or(0) == 0;
                let field = RealField {
                    style,
                    width,
                    decimals,
                    exponent_digits: data.exponent_digits,
                    counts_leading,
                };
                field.write(out, item.real(), item.bytes(), self.modes)?;
            }
        }
        records.put(out)
    }

    fn read(&mut self, records: &mut Records<'_>, data: Data, item: Element) -> Result {
        if data.width == Some(0) {
            return fail(FORMAT, "Positive integer required in format");
        }
        let is_internal = records.is_internal();
        let rest = records.rest()?;
        // A field with no width ends where a list value would.
        let mut width = data.width.unwrap_or_else(|| match data.letter {
            Letter::A => item.bytes(),
            _ => {
                let blanks = rest.len() - rest.trim_ascii_start().len();
                rest[blanks..]
                    .iter()
                    .position(|byte| b" ,".contains(byte))
                    .map_or(rest.len(), |end| blanks + end + 1)
            }
        });
        let mut length = width.min(rest.len());
        if data.letter != Letter::A
            && self.modes.point == Point::Period
            && (!is_internal || data.width.is_none())
            && let Some(comma) = rest[..length].iter().position(|&byte| byte == b',')
        {
            (length, width) = (comma, comma + 1);
        }
        let is_short = width > rest.len();
        if is_short && self.modes.pad == Pad::No {
            return Err(Failure::end_of_record());
        }
        self.size += length;
        let text = &records.take(width)?[..length];
        match data.letter {
            // As under gfortran, a short record is not padded before the last characters are taken.
            Letter::A => item.set_text(&text[length.saturating_sub(item.bytes())..]),
            Letter::L => item.set_logical(
                number::logical(text)
                    .map_or_else(|| fail(BAD_VALUE, "Bad value on logical read"), Ok)?,
            ),
            Letter::I => read_integer(text, 10, self.modes, item)?,
            Letter::Bits(radix) => read_integer(text, radix, self.modes, item)?,
            Letter::Real(_) => match number::real(
                text,
                data.digits.unwrap_or(0),
                self.modes,
                item.bytes(),
                &mut self.scratch,
            ) {
                Some(value) => item.set_real(value),
                None => return fail(BAD_VALUE, "Bad value during floating point read"),
            },
        }
        if is_short && !self.advancing { Err(Failure::end_of_record()) } else { Ok(()) }
    }
}

fn read_integer(text: &[u8], radix: u32, modes: Modes, item: Element) -> Result {
    let is_bare_sign = matches!(text.trim_ascii_start(), b"+" | b"-");
    match if is_bare_sign {
        Err(Bad::Syntax)
    } else {
        number::integer(text, radix, modes.blank, item)
    } {
        Ok(()) => Ok(()),
        Err(Bad::Syntax) => fail(BAD_VALUE, "Bad value during integer read"),
        Err(Bad::Overflow) => fail(OVERFLOW, "Value overflowed during integer read"),
    }
}

/// The widths of DEC Fortran, which nvfortran keeps.
fn default_width(letter: Letter, item: Element) -> usize {
    match (letter, item.bytes()) {
        (Letter::A, length) => length,
        (Letter::L, _) => 1,
        (Letter::Real(_), 8) => 25,
        (Letter::Real(_), _) => 15,
        (_, ..4) => 7,
        (_, 4) => 12,
        _ => 23,
    }
}

pub(super) fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Integer => "INTEGER",
        Type::Real => "REAL",
        Type::Complex => "COMPLEX",
        Type::Logical => "LOGICAL",
        Type::Text => "CHARACTER",
        Type::Other => "DERIVED",
    }
}
