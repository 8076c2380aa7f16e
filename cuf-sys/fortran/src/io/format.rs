//! Parses a format's text into a flat list of edits, and remembers each thread's recent ones.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use super::failure::{FORMAT, Failure, Result};
use super::real::Style;
use super::specifiers::{Blank, Point, Round, Sign};

const DEEPEST: usize = 100;
const LARGEST_NUMBER: usize = i32::MAX as usize;
/// The most that a number's width, count of digits or scale factor may be, since a field is made in memory.
const WIDEST: usize = 1 << 20;
const REMEMBERED: usize = 16;

pub(super) struct Format {
    pub(super) text: Vec<u8>,
    pub(super) edits: Vec<Edit>,
    /// The edit that control goes back to when the format runs out.
    pub(super) reversion: usize,
}

#[derive(Debug)]
pub(super) enum Edit {
    /// `at` is the place in the text, for messages.
    Data {
        data: Data,
        repeat: usize,
        at: usize,
    },
    /// With no count, the group repeats without limit.
    Open {
        repeat: Option<usize>,
    },
    Close {
        open: usize,
    },
    Text(Range<usize>),
    /// From 0.
    Tab(usize),
    Left(usize),
    Right(usize),
    Slash(usize),
    Colon,
    Dollar,
    Scale(i64),
    Blank(Blank),
    Point(Point),
    Round(Round),
    Sign(Sign),
}

/// A data edit descriptor.
#[derive(Clone, Copy, Debug)]
pub(super) struct Data {
    pub(super) letter: Letter,
    pub(super) width: Option<usize>,
    /// What follows the period.
    pub(super) digits: Option<usize>,
    pub(super) exponent_digits: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Letter {
    A,
    I,
    L,
    /// `B`, `O` or `Z`, with its radix.
    Bits(u32),
    Real(Style),
}

impl Format {
    pub(super) fn of(text: &[u8]) -> Result<Rc<Self>> {
        thread_local!(static RECENT: RefCell<Vec<Rc<Format>>> = const { RefCell::new(Vec::new()) });
        let recall = |recent: &RefCell<Vec<Rc<Self>>>| {
            let mut recent = recent.borrow_mut();
            if let Some(format) = recent.iter().find(|format| format.text == text) {
                return Ok(format.clone());
            }
            let format = Self::parse(text)?;
            recent.truncate(REMEMBERED - 1);
            recent.insert(0, format.clone());
            Ok(format)
        };
        RECENT.try_with(recall).unwrap_or_else(|_| Self::parse(text))
    }

    fn parse(text: &[u8]) -> Result<Rc<Self>> {
        let mut parser = Parser { text, at: 0, edits: Vec::new(), open: Vec::new(), reversion: 0 };
        parser.format()?;
        Ok(Rc::new(Self { text: text.to_vec(), edits: parser.edits, reversion: parser.reversion }))
    }
}

/// A message, with the part of the format that leads to `at` and a mark under that place.
pub(super) fn fault_in(text: &[u8], at: usize, message: &str) -> Failure {
    let start = at.saturating_sub(60).min(text.len());
    let shown = String::from_utf8_lossy(&text[start..text.len().min(start + 80)]);
    Failure::new(FORMAT, format!("{message}\n{shown}\n{:>1$}", '^', at - start + 1))
}

struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    edits: Vec<Edit>,
    /// The `Edit::Open` of each group that is not yet closed.
    open: Vec<usize>,
    reversion: usize,
}

impl Parser<'_> {
    /// Commas are optional everywhere, and whatever follows the last parenthesis is ignored.
    fn format(&mut self) -> Result {
        if !self.eat(b'(') {
            return self.fail("Missing initial left parenthesis in format");
        }
        loop {
            let edit = if self.eat(b',') {
                continue;
            } else if self.eat(b')') {
                let Some(open) = self.open.pop() else { return Ok(()) };
                let has_data =
                    || self.edits[open..].iter().any(|edit| matches!(edit, Edit::Data { .. }));
                if matches!(self.edits[open], Edit::Open { repeat: None }) && !has_data() {
                    return self.fail("'*' requires at least one associated data descriptor");
                }
                if self.open.is_empty() {
                    self.reversion = open;
                }
                Edit::Close { open }
            } else {
                self.edit()?
            };
            self.edits.push(edit);
        }
    }

    fn edit(&mut self) -> Result<Edit> {
        let negative = self.eat(b'-');
        let signed = negative || self.eat(b'+');
        let number = self.number()?;
        let Some(letter) = self.next() else { return self.fail("Unexpected end of format string") };
        let at = self.at - 1;
        match (letter, number) {
            (b'P', Some(factor)) if factor > WIDEST => {
                return self.fail(&format!("A scale factor is beyond {WIDEST} in format"));
            }
            (b'P', Some(factor)) => {
                return Ok(Edit::Scale(if negative { -(factor as i64) } else { factor as i64 }));
            }
            _ if signed || number == Some(0) && letter != b'X' => {
                return self.fail("Expected P edit descriptor in format");
            }
            _ => {}
        }
        let repeat = number.unwrap_or(1);
        let letter = match letter {
            b'(' => return self.group(Some(repeat)),
            b'*' if self.eat(b'(') => return self.group(None),
            b'*' => return self.fail("Left parenthesis required after '*'"),
            b'/' => return Ok(Edit::Slash(repeat)),
            b'X' => return Ok(Edit::Right(repeat)),
            b'H' if number.is_some() => return self.hollerith(repeat),
            b'A' => Letter::A,
            b'I' => Letter::I,
            b'L' => Letter::L,
            b'B' if !matches!(self.peek(), Some(b'N' | b'Z')) => Letter::Bits(2),
            b'O' => Letter::Bits(8),
            b'Z' => Letter::Bits(16),
            b'F' => Letter::Real(Style::F),
            b'G' => Letter::Real(Style::G),
            b'E' if self.eat(b'N') => Letter::Real(Style::En),
            b'E' if self.eat(b'S') => Letter::Real(Style::Es),
            b'E' if self.eat(b'X') => {
                return self.fail("The EX edit descriptor is not supported yet");
            }
            b'E' => Letter::Real(Style::E),
            b'D' if self.eat(b'T') => {
                return self.fail("The DT edit descriptor is not supported yet");
            }
            b'D' if !matches!(self.peek(), Some(b'C' | b'P')) => Letter::Real(Style::D),
            _ if number.is_some() => return self.unexpected(),
            _ => return self.control(letter),
        };
        Ok(Edit::Data { data: self.data(letter)?, repeat, at })
    }

    fn group(&mut self, repeat: Option<usize>) -> Result<Edit> {
        if self.open.len() == DEEPEST {
            return self.fail(&format!("Parentheses nest more than {DEEPEST} deep in format"));
        }
        self.open.push(self.edits.len());
        Ok(Edit::Open { repeat })
    }

    fn data(&mut self, letter: Letter) -> Result<Data> {
        let mut data = Data { letter, width: self.number()?, digits: None, exponent_digits: None };
        match letter {
            Letter::A if data.width == Some(0) => {
                return self.fail("Positive width required in format");
            }
            _ if data.width.is_none() => {}
            Letter::A | Letter::L => {}
            _ if self.eat(b'.') => {
                data.digits = Some(self.required("Nonnegative width required in format")?)
            }
            Letter::Real(Style::G) if data.width == Some(0) => {}
            Letter::Real(_) => return self.fail("Period required in format"),
            Letter::I | Letter::Bits(_) => {}
        }
        let takes_exponent = matches!(letter, Letter::Real(style) if style != Style::F);
        if takes_exponent && data.digits.is_some() && self.eat(b'E') {
            data.exponent_digits =
                Some(self.required("Positive exponent width required in format")?);
        }
        if letter != Letter::A
            && data.width.max(data.digits).max(data.exponent_digits) > Some(WIDEST)
        {
            return self.fail(&format!("A field is wider than {WIDEST} characters in format"));
        }
        Ok(data)
    }

    fn control(&mut self, letter: u8) -> Result<Edit> {
        Ok(match letter {
            b'\'' | b'"' => return self.quoted(letter),
            b':' => Edit::Colon,
            b'$' | b'\\' => Edit::Dollar,
            b'T' if self.eat(b'L') => Edit::Left(self.positive()?),
            b'T' if self.eat(b'R') => Edit::Right(self.positive()?),
            b'T' => Edit::Tab(self.positive()? - 1),
            b'B' if self.eat(b'N') => Edit::Blank(Blank::Null),
            b'B' if self.eat(b'Z') => Edit::Blank(Blank::Zero),
            b'D' if self.eat(b'C') => Edit::Point(Point::Comma),
            b'D' if self.eat(b'P') => Edit::Point(Point::Period),
            b'S' if self.eat(b'P') => Edit::Sign(Sign::Plus),
            b'S' if self.eat(b'S') => Edit::Sign(Sign::Suppress),
            b'S' => Edit::Sign(Sign::Default),
            b'R' => Edit::Round(match self.next() {
                Some(b'U') => Round::Up,
                Some(b'D') => Round::Down,
                Some(b'Z') => Round::Zero,
                Some(b'N') => Round::Nearest,
                Some(b'C') => Round::Compatible,
                Some(b'P') => Round::Default,
                _ => return self.unexpected(),
            }),
            _ => return self.unexpected(),
        })
    }

    /// A doubled quote ends one edit with its first half, and the second starts the next.
    fn quoted(&mut self, quote: u8) -> Result<Edit> {
        let start = self.at;
        let Some(length) = self.text[start..].iter().position(|&byte| byte == quote) else {
            return self.fail("Unterminated character constant in format");
        };
        self.at += length + 1;
        Ok(Edit::Text(start..start + length + usize::from(self.text.get(self.at) == Some(&quote))))
    }

    fn hollerith(&mut self, length: usize) -> Result<Edit> {
        if length > self.text.len() - self.at {
            return self.fail("Hollerith constant extends past the end of the format");
        }
        self.at += length;
        Ok(Edit::Text(self.at - length..self.at))
    }

    fn positive(&mut self) -> Result<usize> {
        self.number()?
            .filter(|&number| number > 0)
            .map_or_else(|| self.fail("Positive integer required in format"), Ok)
    }

    fn required(&mut self, message: &str) -> Result<usize> {
        self.number()?.map_or_else(|| self.fail(message), Ok)
    }

    fn number(&mut self) -> Result<Option<usize>> {
        let mut number = None;
        while let Some(digit) = self.peek().filter(u8::is_ascii_digit) {
            self.at += 1;
            let value =
                number.unwrap_or(0usize).saturating_mul(10).saturating_add((digit - b'0').into());
            if value > LARGEST_NUMBER {
                return self.fail("Number is too large in format");
            }
            number = Some(value);
        }
        Ok(number)
    }

    /// The next character that is not a blank, in upper case.
    fn peek(&mut self) -> Option<u8> {
        self.at = self.text.len() - self.text[self.at..].trim_ascii_start().len();
        self.text.get(self.at).map(u8::to_ascii_uppercase)
    }

    fn next(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    fn eat(&mut self, wanted: u8) -> bool {
        let found = self.peek() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    fn unexpected<T>(&self) -> Result<T> {
        let element = char::from(self.text[self.at - 1].to_ascii_uppercase());
        self.fail(&format!("Unexpected element '{element}' in format"))
    }

    fn fail<T>(&self, message: &str) -> Result<T> {
        Err(fault_in(self.text, self.at.saturating_sub(1), message))
    }
}
