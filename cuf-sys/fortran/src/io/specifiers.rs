//! A statement's specifiers, and the words that they choose among.

use super::failure::{BAD_OPTION, BAD_UNIT, Result, fail};
use crate::{Element, Type, trimmed};

/// The values of one specifier.
pub(super) trait Choice: Copy + PartialEq + 'static {
    const KEYWORD: &str;
    const WORDS: &[(Self, &str)];

    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|(choice, _)| *choice == self).map_or("", |(_, word)| word)
    }
}

/// The first value of each is its default.
macro_rules! choices {
    ($($name:ident $keyword:literal { $first:ident $first_word:literal $(, $value:ident $word:literal)* })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub(super) enum $name { #[default] $first, $($value),* }

        impl Choice for $name {
            const KEYWORD: &str = $keyword;
            const WORDS: &[(Self, &str)] = &[(Self::$first, $first_word), $((Self::$value, $word)),*];
        }
    )*};
}

choices! {
    Access "access" { Sequential "SEQUENTIAL", Direct "DIRECT", Stream "STREAM", Append "APPEND" }
    Action "action" { ReadWrite "READWRITE", Read "READ", Write "WRITE" }
    Advance "advance" { Yes "YES", No "NO" }
    Asynchronous "asynchronous" { No "NO", Yes "YES" }
    Blank "blank" { Null "NULL", Zero "ZERO" }
    Convert "convert" { Native "NATIVE", Swap "SWAP", Big "BIG_ENDIAN", Little "LITTLE_ENDIAN" }
    Delimiter "delim" { None "NONE", Apostrophe "APOSTROPHE", Quote "QUOTE" }
    Disposal "status" { Keep "KEEP", Delete "DELETE" }
    Encoding "encoding" { Default "DEFAULT", Utf8 "UTF-8" }
    Form "form" { Formatted "FORMATTED", Unformatted "UNFORMATTED", Binary "BINARY" }
    Pad "pad" { Yes "YES", No "NO" }
    Point "decimal" { Period "POINT", Comma "COMMA" }
    Position "position" { AsIs "ASIS", Rewind "REWIND", Append "APPEND" }
    Round "round" {
        Default "PROCESSOR_DEFINED", Up "UP", Down "DOWN", Zero "ZERO", Nearest "NEAREST", Compatible "COMPATIBLE"
    }
    Sign "sign" { Default "PROCESSOR_DEFINED", Plus "PLUS", Suppress "SUPPRESS" }
    Status "status" { Unknown "UNKNOWN", Old "OLD", New "NEW", Replace "REPLACE", Scratch "SCRATCH" }
}

impl Point {
    pub(super) fn symbol(self) -> u8 {
        if self == Self::Comma { b',' } else { b'.' }
    }

    /// What separates the values of a list.
    pub(super) fn separator(self) -> u8 {
        if self == Self::Comma { b';' } else { b',' }
    }
}

/// What a connection, a statement and a format may each change.
#[derive(Clone, Copy, Default)]
pub(super) struct Modes {
    pub(super) blank: Blank,
    /// Lists and namelists have different defaults.
    pub(super) delimiter: Option<Delimiter>,
    pub(super) pad: Pad,
    pub(super) point: Point,
    pub(super) round: Round,
    pub(super) sign: Sign,
    /// The `P` edit descriptor's factor.
    pub(super) scale: i64,
}

impl Modes {
    /// These modes, with the changes that a statement asks for.
    #[inline(always)]
    pub(super) fn with(self, specifiers: &Specifiers) -> Result<Self> {
        Ok(Self {
            blank: specifiers.choice()?.unwrap_or(self.blank),
            delimiter: specifiers.choice()?.or(self.delimiter),
            pad: specifiers.choice()?.unwrap_or(self.pad),
            point: specifiers.choice()?.unwrap_or(self.point),
            round: specifiers.choice()?.unwrap_or(self.round),
            sign: specifiers.choice()?.unwrap_or(self.sign),
            scale: 0,
        })
    }
}

struct Specifier {
    keyword: &'static [u8],
    /// All of an array's elements as one.
    value: Element,
    count: usize,
}

/// All that a statement was given.
pub(super) struct Specifiers {
    /// How messages name the statement.
    statement: &'static str,
    given: Vec<Specifier>,
    /// The `mark` of each. A statement is asked for many more than it has.
    marks: u64,
}

/// One bit, which few other keywords share, and which is a constant wherever the keyword is.
#[inline(always)]
fn mark(keyword: &[u8]) -> u64 {
    let [first, last] = [keyword.first(), keyword.last()].map(|it| usize::from(*it.unwrap_or(&0)));
    1 << ((3 * first + 7 * last + keyword.len()) % 64)
}

impl Specifiers {
    pub(super) fn new(statement: &'static str) -> Self {
        Self { statement, given: Vec::new(), marks: 0 }
    }

    /// Makes them those of another statement, in the same memory.
    pub(super) fn restart(&mut self, statement: &'static str) {
        (self.statement, self.marks) = (statement, 0);
        self.given.clear();
    }

    pub(super) fn add(&mut self, keyword: &'static [u8], value: Element, count: usize) {
        self.marks |= mark(keyword);
        self.given.push(Specifier { keyword, value, count });
    }

    #[inline(always)]
    fn find(&self, keyword: &str) -> Option<&Specifier> {
        if self.marks & mark(keyword.as_bytes()) == 0 {
            return None;
        }
        self.given.iter().find(|given| given.keyword == keyword.as_bytes())
    }

    #[inline(always)]
    pub(super) fn get(&self, keyword: &str) -> Option<Element> {
        self.find(keyword).map(|given| given.value)
    }

    #[inline(always)]
    pub(super) fn has(&self, keyword: &str) -> bool {
        self.find(keyword).is_some()
    }

    #[inline(always)]
    pub(super) fn integer(&self, keyword: &str) -> Option<i64> {
        self.get(keyword).map(Element::integer)
    }

    /// Without trailing blanks.
    #[inline(always)]
    pub(super) fn text(&self, keyword: &str) -> Option<&[u8]> {
        self.find(keyword).map(|given| trimmed(given.value.text()))
    }

    #[inline(always)]
    pub(super) fn choice<C: Choice>(&self) -> Result<Option<C>> {
        self.text(C::KEYWORD).map_or(Ok(None), |text| self.chosen(text))
    }

    fn chosen<C: Choice>(&self, text: &[u8]) -> Result<Option<C>> {
        match C::WORDS.iter().find(|(_, word)| text.eq_ignore_ascii_case(word.as_bytes())) {
            Some(&(choice, _)) => Ok(Some(choice)),
            None => {
                let keyword = C::KEYWORD.to_uppercase();
                fail(BAD_OPTION, format!("Bad {keyword} parameter in {} statement", self.statement))
            }
        }
    }

    /// An internal file, and its number of records.
    #[inline(always)]
    pub(super) fn internal_file(&self) -> Option<(Element, usize)> {
        let unit = self.find("unit").filter(|unit| unit.value.ty() == Type::Text)?;
        Some((unit.value, unit.count))
    }

    #[inline(always)]
    pub(super) fn unit(&self) -> Result<Option<i32>> {
        let Some(number) = self.integer("unit") else { return Ok(None) };
        let size = if number < 0 { "small" } else { "large" };
        i32::try_from(number)
            .map(Some)
            .or_else(|_| fail(BAD_UNIT, format!("Unit number in I/O statement too {size}")))
    }

    #[inline(always)]
    pub(super) fn set_integer(&self, keyword: &str, value: i64) {
        self.get(keyword).inspect(|variable| variable.set_integer(value));
    }

    pub(super) fn set_text(&self, keyword: &str, text: impl AsRef<[u8]>) {
        self.get(keyword).inspect(|variable| variable.set_text(text.as_ref()));
    }
}
