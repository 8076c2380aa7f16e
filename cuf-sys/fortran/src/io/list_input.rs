//! List-directed input: splits records into values, for lists and namelists.

use super::failure::{BAD_VALUE, Failure, Result, fail};
use super::formatted::type_name;
use super::number::{self, Bad};
use super::record::Records;
use super::specifiers::{Blank, Modes, Point};
use crate::{Element, Type};

/// How the current value was written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Null,
    Plain,
    Quoted,
    /// With where in the text the imaginary part starts.
    Pair(usize),
    /// Like a complex at first, and then like nothing.
    Broken,
}

pub(super) struct ListReader {
    modes: Modes,
    /// In a namelist, `!` starts a comment.
    in_namelist: bool,
    shape: Shape,
    text: Vec<u8>,
    /// How many more items the current value is for.
    pub(super) repeats: u64,
    /// Whether the next comma only ends the last value, or else stands for a null one.
    pub(super) after_value: bool,
    /// Whether a slash has ended the input.
    ended: bool,
    items: usize,
    scratch: Vec<u8>,
}

impl ListReader {
    pub(super) fn new(modes: Modes, in_namelist: bool) -> Self {
        let (modes, text, scratch) =
            (Modes { blank: Blank::Null, ..modes }, Vec::new(), Vec::new());
        Self {
            modes,
            in_namelist,
            shape: Shape::Null,
            text,
            repeats: 0,
            after_value: false,
            ended: false,
            items: 0,
            scratch,
        }
    }

    pub(super) fn read(&mut self, records: &mut Records<'_>, item: Element) -> Result {
        self.items += 1;
        if self.repeats == 0 {
            self.ended = self.ended || self.find_value(records)? == b'/';
            if self.ended {
                return Ok(());
            }
            self.scan(records, item.ty())?;
        }
        self.store(item).map_err(|bad| {
            let number = self.items;
            Failure::new(
                BAD_VALUE,
                match (item.ty(), bad) {
                    (_, Bad::Overflow) => format!("Integer overflow while reading item {number}"),
                    (Type::Integer, _) => format!("Bad integer for item {number} in list input"),
                    (Type::Real, _) => format!("Bad real number in item {number} of list input"),
                    (Type::Complex, _) => {
                        format!("Bad complex value in item {number} of list input")
                    }
                    (Type::Logical, _) => format!("Bad logical value while reading item {number}"),
                    (ty, _) => {
                        format!("Bad {} value in item {number} of list input", type_name(ty))
                    }
                },
            )
        })
    }

    /// Goes past blanks, ends of records and comments, and gives the character that it stops at.
    pub(super) fn skip_blanks(&self, records: &mut Records<'_>) -> Result<u8> {
        loop {
            let rest = records.rest()?;
            let trimmed = rest.trim_ascii_start();
            match trimmed.first() {
                Some(&next) if !(self.in_namelist && next == b'!') => {
                    let blanks = rest.len() - trimmed.len();
                    records.skip(blanks);
                    return Ok(next);
                }
                _ => records.pass()?,
            }
        }
    }

    /// Goes past what separates the last value from the next, and gives the next one's first character.
    pub(super) fn find_value(&mut self, records: &mut Records<'_>) -> Result<u8> {
        let next = self.skip_blanks(records)?;
        if std::mem::take(&mut self.after_value) && self.is_comma(next) {
            records.skip(1);
            return self.skip_blanks(records);
        }
        Ok(next)
    }

    /// gfortran takes a semicolon for one in either decimal mode.
    pub(super) fn is_comma(&self, byte: u8) -> bool {
        byte == b';' || byte == b',' && self.modes.point == Point::Period
    }

    fn ends_value(&self, byte: u8) -> bool {
        byte.is_ascii_whitespace()
            || byte == b'/'
            || self.is_comma(byte)
            || self.in_namelist && matches!(byte, b'!' | b'&' | b'$')
    }

    /// Reads the value that [`Self::find_value`] found, with its repeat count.
    pub(super) fn scan(&mut self, records: &mut Records<'_>, ty: Type) -> Result {
        let rest = records.rest()?;
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.repeats = 1;
        if digits > 0 && rest.get(digits) == Some(&b'*') {
            self.repeats = match String::from_utf8_lossy(&rest[..digits]).parse() {
                Ok(0) => {
                    return fail(
                        BAD_VALUE,
                        format!("Zero repeat count in item {} of list input", self.items),
                    );
                }
                Ok(count) => count,
                Err(_) => {
                    return fail(
                        BAD_VALUE,
                        format!("Repeat count overflow in item {} of list input", self.items),
                    );
                }
            };
            records.skip(digits + 1);
        }
        self.text.clear();
        self.after_value = true;
        self.shape = match records.rest()?.first().copied().filter(|&first| !self.ends_value(first))
        {
            None => Shape::Null,
            Some(quote @ (b'\'' | b'"')) => self.quoted(records, quote)?,
            Some(b'(') if ty == Type::Complex => self.pair(records)?,
            Some(_) => {
                self.word(records, false)?;
                Shape::Plain
            }
        };
        if records.rest()?.first().is_some_and(|&next| !self.ends_value(next)) {
            self.shape = Shape::Broken;
        }
        Ok(())
    }

    fn word(&mut self, records: &mut Records<'_>, in_pair: bool) -> Result {
        let mut depth = 0;
        let length = records.rest()?.iter().take_while(|&&byte| {
            // The parentheses of `NaN(...)` are the part's own.
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
            !(self.ends_value(byte) || in_pair && depth < 0)
        });
        let length = length.count();
        self.text.extend_from_slice(records.take(length)?);
        Ok(())
    }

    fn quoted(&mut self, records: &mut Records<'_>, quote: u8) -> Result<Shape> {
        records.skip(1);
        loop {
            let rest = records.rest()?;
            let Some(end) = rest.iter().position(|&byte| byte == quote) else {
                self.text.extend_from_slice(rest);
                records.pass()?;
                continue;
            };
            let is_doubled = rest.get(end + 1) == Some(&quote);
            self.text.extend_from_slice(&rest[..end + usize::from(is_doubled)]);
            records.skip(end + 1 + usize::from(is_doubled));
            if !is_doubled {
                return Ok(Shape::Quoted);
            }
        }
    }

    fn pair(&mut self, records: &mut Records<'_>) -> Result<Shape> {
        let mut middle = 0;
        for closer in [self.modes.point.separator(), b')'] {
            middle = self.text.len();
            records.skip(1);
            self.skip_blanks(records)?;
            self.word(records, true)?;
            if self.skip_blanks(records)? != closer {
                return Ok(Shape::Broken);
            }
        }
        records.skip(1);
        Ok(Shape::Pair(middle))
    }

    /// Whether the current value has no quotes around it, and starts with what is not ASCII.
    pub(super) fn is_foreign(&self) -> bool {
        self.shape == Shape::Plain && self.text.first().is_some_and(|first| !first.is_ascii())
    }

    /// Whether the current value is a word that starts with a letter.
    pub(super) fn is_word(&self) -> bool {
        self.shape == Shape::Plain && self.text.first().is_some_and(u8::is_ascii_alphabetic)
    }

    pub(super) fn is_null(&self) -> bool {
        self.shape == Shape::Null
    }

    /// Gives an item the current value, and uses up one repeat.
    pub(super) fn store(&mut self, item: Element) -> std::result::Result<(), Bad> {
        self.repeats -= 1;
        let text = &self.text[..];
        let mut real = |text: &[u8], part: Element| {
            let start = text.iter().find(|byte| !b"+-".contains(byte));
            let is_number = start
                .is_some_and(|&start| !b"EDQ".contains(&start.to_ascii_uppercase()))
                && text.iter().any(u8::is_ascii_alphanumeric);
            number::real(text, 0, self.modes, part.bytes(), &mut self.scratch)
                .filter(|_| is_number)
                .ok_or(Bad::Syntax)
        };
        match (self.shape, item.ty()) {
            (Shape::Null, _) => {}
            (Shape::Plain | Shape::Quoted, Type::Text) => item.set_text(text),
            (Shape::Plain, Type::Integer) if !matches!(text, b"+" | b"-") => {
                number::integer(text, 10, Blank::Null, item)?
            }
            (Shape::Plain, Type::Real) => item.set_real(real(text, item)?),
            (Shape::Plain, Type::Logical) => {
                item.set_logical(number::logical(text).ok_or(Bad::Syntax)?)
            }
            (Shape::Pair(middle), Type::Complex) => {
                let [first, second] = item.parts();
                let values = (real(&text[..middle], first)?, real(&text[middle..], second)?);
                first.set_real(values.0);
                second.set_real(values.1);
            }
            _ => return Err(Bad::Syntax),
        }
        Ok(())
    }
}
