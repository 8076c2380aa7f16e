//! The specifiers of each I/O statement: their types, and whether the statement reads or sets them.

use cuf_syntax::ast::IoKind;

/// What a specifier's value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Integer,
    Logical,
    Text,
    /// The label for this entry of `Io::branches`.
    Branch(usize),
    /// `unit`, `fmt` or `nml` of a data transfer, each with rules of its own.
    Special,
}

/// A specifier that some statement takes.
#[derive(Clone, Copy)]
pub struct Specifier {
    pub keyword: &'static str,
    pub value: Value,
    pub is_set: bool,
}

/// Keywords with a blank between two, their value, and whether the statement sets it.
type Group = (&'static str, Value, bool);

const STATUS: &[Group] = &[
    ("iostat", Value::Integer, true),
    ("iomsg", Value::Text, true),
    ("err", Value::Branch(0), false),
];
const UNIT: &[Group] = &[("unit", Value::Integer, false)];
const ENDS: &[Group] = &[("end", Value::Branch(1), false), ("eor", Value::Branch(2), false)];
const TRANSFER: &[Group] = &[
    ("unit fmt nml", Value::Special, false),
    ("advance asynchronous decimal round", Value::Text, false),
    ("pos rec", Value::Integer, false),
    ("id", Value::Integer, true),
];
const READ: &[Group] = &[("blank pad", Value::Text, false), ("size", Value::Integer, true)];
const WRITE: &[Group] = &[("delim sign", Value::Text, false)];
const OPEN: &[Group] = &[
    (
        "access action asynchronous blank convert decimal delim encoding file form pad position \
         round sign status",
        Value::Text,
        false,
    ),
    ("recl", Value::Integer, false),
    ("newunit", Value::Integer, true),
];
const CLOSE: &[Group] = &[("status", Value::Text, false)];
const PENDING: &[Group] = &[("id", Value::Integer, false)];
const INQUIRE: &[Group] = &[
    ("file", Value::Text, false),
    (
        "access action asynchronous blank convert decimal delim direct encoding form formatted name \
         pad position read readwrite round sequential sign stream unformatted write",
        Value::Text,
        true,
    ),
    ("exist named opened pending", Value::Logical, true),
    ("iolength nextrec number pos recl size", Value::Integer, true),
];

/// All that a statement takes.
pub fn specifiers(kind: IoKind) -> impl Iterator<Item = Specifier> {
    let groups: &[&[Group]] = match kind {
        IoKind::Read => &[TRANSFER, READ, ENDS],
        IoKind::Write | IoKind::Print => &[TRANSFER, WRITE],
        IoKind::Open => &[UNIT, OPEN],
        IoKind::Close => &[UNIT, CLOSE],
        IoKind::Inquire => &[UNIT, INQUIRE, PENDING],
        IoKind::Wait => &[UNIT, PENDING, ENDS],
        IoKind::Backspace | IoKind::Endfile | IoKind::Rewind | IoKind::Flush => &[UNIT],
    };
    groups.iter().copied().flatten().chain(STATUS).flat_map(|&(keywords, value, is_set)| {
        keywords.split(' ').map(move |keyword| Specifier { keyword, value, is_set })
    })
}

/// The specifiers that only some other compilers have.
pub fn is_extension(keyword: &str) -> bool {
    matches!(keyword, "carriagecontrol" | "dispose" | "leading_zero" | "recordtype" | "share")
}
