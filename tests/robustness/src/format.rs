//! A format is refused with a message, or writes values of every type.

use cuf_fortran::io::{Value, write_formatted};

use crate::{Target, seeds};

/// The text of a format, as a program may give it at run time.
pub const FORMAT: Target = Target {
    name: "format",
    check,
    seeds: formats,
    snippets: "(|)|,|*(|/|:|$|.|-|+|'|\"|''| |a|i0|i5.3|b8|o4|z16|l2|f0.0|f8.3|e12.4e3|es0.0|en12.3|d25.16|g0|g12.4|\
        ex|dt|3hab)|2x|t9|tl3|tr2|-3p|2p|bn|bz|dc|dp|sp|ss|ru|rd|rz|rn|rc|rp|\u{e9}",
};

/// The most that the numbers in a format may multiply to, if it is to be obeyed and not only parsed.
const OUTPUT: f64 = 1e5;

const VALUES: [Value<'static>; 12] = [
    Value::Integer(0, 1),
    Value::Integer(i64::MIN, 8),
    Value::Real(0.0, 4),
    Value::Real(-9.9996, 4),
    Value::Real(0.05, 2),
    Value::Real(f64::MAX, 8),
    Value::Real(5e-324, 8),
    Value::Real(f64::NAN, 8),
    Value::Complex([f64::NEG_INFINITY, 999.5], 8),
    Value::Logical(true),
    Value::Text(b"text"),
    Value::Text(b""),
];

fn formats() -> Vec<Vec<u8>> {
    let scripts = seeds::files(&["cuf-sys/fortran/tests/io/scripts"], &["txt"]);
    let format = |line: &str| {
        let (_, rest) = line.split_once("'(")?;
        Some(format!("({})", rest.split_once(")'")?.0.replace("''", "'")).into())
    };
    scripts.iter().flat_map(|script| script.lines()).filter_map(format).collect()
}

fn check(format: &[u8]) -> bool {
    let packed = String::from_utf8_lossy(format).replace(char::is_whitespace, "");
    let numbers = packed.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok());
    if numbers.filter(|&number: &f64| number > 0.0).product::<f64>() > OUTPUT {
        // With no values, output ends at a colon.
        return write(&[b"(:", format].concat(), &[]);
    }
    VALUES.iter().filter(|&&value| write(format, &[value; 3])).count() > 0
}

fn write(format: &[u8], values: &[Value<'_>]) -> bool {
    let written = write_formatted(&mut Vec::new(), format, values);
    written.inspect_err(|message| assert!(!message.is_empty())).is_ok()
}
