//! What gfortran 12 cannot judge: where it breaks the standard, and what it refuses or lacks.

use cuf_abi::*;

use crate::calls::{Statement, Variable};

fn double(value: f64) -> Variable {
    Variable::new(CUF_TYPE_REAL8, &value.to_ne_bytes())
}

fn single(value: f32) -> Variable {
    Variable::new(CUF_TYPE_REAL4, &value.to_ne_bytes())
}

/// The record, or the message.
fn written(format: &str, mut item: Variable) -> String {
    let (mut text, mut message) =
        (Variable::text(&" ".repeat(60)), Variable::text(&" ".repeat(60)));
    let statement = Statement::branching(CUF_IO_WRITE, CUF_IO_ERR)
        .with(c"unit", &mut text)
        .with(c"iomsg", &mut message);
    if statement.format(format).item(&mut item).end() == 0 { text } else { message }.as_text()
}

fn read(text: &str, format: &str, mut item: Variable) -> Variable {
    let statement = Statement::branching(CUF_IO_READ, CUF_IO_ERR | CUF_IO_END)
        .given(c"unit", Variable::text(text));
    assert_eq!(statement.format(format).item(&mut item).end(), 0);
    item
}

#[test]
fn digits_are_rounded_rightly() {
    assert_eq!(written("(en13.7)", single(0.01)), "9.9999998E-03");
    assert_eq!(written("(en12.4)", single(999.99994)), "999.9999E+00");
    assert_eq!(written("(en9.1e3)", double(1e-323)), " 9.9E-324");
    assert_eq!(written("(ru,f4.0)", double(5e-324)), "  1.");
    assert_eq!(written("(rd,f6.3)", single(-1e-20)), "-0.001");
    assert_eq!(written("(rz,f0.0)", single(-0.01)), "-0.");
}

#[test]
fn the_longest_expansions_are_exact() {
    for value in [
        f64::MAX,
        f64::MIN_POSITIVE,
        f64::MIN_POSITIVE.next_down(),
        f64::MIN_POSITIVE.next_up(),
        5e-324,
    ] {
        let mut text = Variable::text(&" ".repeat(1500));
        Statement::new(CUF_IO_WRITE)
            .with(c"unit", &mut text)
            .format("(f1500.1100)")
            .item(&mut double(value))
            .end();
        assert_eq!(text.as_text(), format!("{value:1500.1100}"));
    }
}

#[test]
fn input_keeps_to_the_standard() {
    assert_eq!(read("abcd  ", "(a6)", Variable::text("???")).data, b"d  ");
    assert_eq!(read("inf ", "(bz,f4.0)", single(0.0)).data, single(f32::INFINITY).data);
    assert_eq!(
        read("false , true", "*", Variable::new(CUF_TYPE_LOGICAL1, &[0]).times(2)).data,
        [0, 1]
    );
}

#[test]
fn widths_may_be_left_out() {
    assert_eq!(written("(i)", Variable::integer(42)), "          42");
    assert_eq!(written("(f)", single(1.5)), "      1.5000000");
    assert_eq!(written("(e)", double(1.5)), "   0.1500000000000000E+01");
    assert_eq!(
        read(" 12 345,6", "(3i)", Variable::integer(0).times(3)).data,
        [12, 345, 6].map(i32::to_ne_bytes).concat()
    );
}

#[test]
fn half_precision_is_written_and_read() {
    let half = Variable::new(CUF_TYPE_REAL2, &0x3e00u16.to_ne_bytes());
    assert_eq!(written("*", half.clone()), "   1.5000");
    assert_eq!(read("1.5", "*", Variable::new(CUF_TYPE_REAL2, &[0, 0])).data, half.data);
}

#[test]
fn formats_have_limits() {
    assert!(written("(i1.2000000000)", Variable::integer(1)).starts_with("A field is wider than"));
    assert!(written("(2000000000p,i1)", Variable::integer(1)).starts_with("A scale factor is"));
    let nested = |depth| format!("({}i1{})", "(".repeat(depth), ")".repeat(depth));
    assert_eq!(written(&nested(100), Variable::integer(1)), "1");
    assert!(
        written(&nested(100_000), Variable::integer(1))
            .starts_with("Parentheses nest more than 100 deep")
    );
    assert!(written("(i99999999999)", Variable::integer(1)).starts_with("Number is too large"));
    assert!(
        written("(dt)", Variable::integer(1))
            .starts_with("The DT edit descriptor is not supported yet")
    );
}

#[test]
fn a_byte_order_mark_is_skipped() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}12\r\n34").unwrap();
    let (mut unit, mut numbers) = (Variable::integer(0), Variable::integer(0).times(2));
    Statement::new(CUF_IO_OPEN)
        .with(c"newunit", &mut unit)
        .given(c"name", Variable::text(file.path().to_str().unwrap()))
        .end();
    Statement::new(CUF_IO_READ).with(c"unit", &mut unit).format("(i2)").item(&mut numbers).end();
    assert!(unit.as_integer() <= -10);
    assert_eq!(numbers.data, [12, 34].map(i32::to_ne_bytes).concat());
}
