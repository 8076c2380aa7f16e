//! Statements within statements, on several threads, and under a binding.

use std::{fs, thread};

use cuf_abi::*;
use cuf_fortran::{catch, raise};
use tempfile::NamedTempFile;

use crate::calls::{Statement, Variable};

fn open(path: &std::path::Path) -> Variable {
    let mut unit = Variable::integer(0);
    Statement::new(CUF_IO_OPEN)
        .with(c"newunit", &mut unit)
        .given(c"file", Variable::text(path.to_str().unwrap()))
        .end();
    unit
}

fn write(unit: &Variable, text: &str) -> Statement<'static> {
    Statement::new(CUF_IO_WRITE)
        .given(c"unit", unit.clone())
        .format("(*(a))")
        .item(&mut Variable::text(text))
}

#[test]
fn a_write_within_a_write_leaves_both_records_whole() {
    let file = NamedTempFile::new().unwrap();
    let unit = open(file.path());
    let fault = catch(|| {
        let outer = write(&unit, "outer ");
        write(&unit, "inner").end();
        outer.item(&mut Variable::text("goes on")).end();
        let outer = write(&unit, "cut short");
        Statement::new(CUF_IO_CLOSE).given(c"unit", unit.clone()).end();
        outer.end();
    });
    assert!(fault.unwrap_err().message.ends_with("Recursive I/O not allowed"));
    assert_eq!(fs::read_to_string(file).unwrap(), "inner\nouter goes on\ncut short\n");
}

#[test]
fn each_statement_has_its_unit_to_itself() {
    let file = NamedTempFile::new().unwrap();
    let unit = &open(file.path());
    thread::scope(|scope| {
        for name in ["a", "b", "c", "d"] {
            scope.spawn(move || {
                for _ in 0..500 {
                    let statement =
                        Statement::new(CUF_IO_WRITE).given(c"unit", unit.clone()).format("(a)");
                    let statement = statement.item(&mut Variable::text(name).times(2));
                    thread::yield_now();
                    statement.item(&mut Variable::text(name)).end();
                }
            });
        }
    });
    cuf_fortran::io::flush(unit.as_integer()).unwrap();
    let text = fs::read_to_string(file).unwrap();
    let lines: Vec<_> = text.lines().collect();
    assert_eq!(lines.len(), 6000);
    assert!(lines.chunks(3).all(|three| three == [three[0]; 3]));
}

#[test]
fn a_fault_in_a_list_frees_the_unit() {
    let file = NamedTempFile::new().unwrap();
    let unit = open(file.path());
    let fault = catch(|| {
        write(&unit, "never ended");
        raise(CUF_FAULT_BOUNDS, "test.f90", 3, "a", "out of bounds");
    });
    assert_eq!(fault.unwrap_err().to_string(), "test.f90:3: out of bounds");
    thread::spawn(move || catch(|| write(&unit, "later").end())).join().unwrap().unwrap();
    assert_eq!(fs::read_to_string(file).unwrap(), "never ended\nlater\n");
}

#[test]
fn a_failed_read_names_its_file_and_variable() {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, "x\n").unwrap();
    let unit = open(file.path());
    let read = |branches| {
        Statement::branching(CUF_IO_READ, branches)
            .given(c"unit", unit.clone())
            .format("*")
            .item(&mut Variable::integer(0))
            .end()
    };
    let fault = catch(|| read(CUF_IO_END)).unwrap_err();
    assert_eq!(
        (fault.kind, &*fault.file, fault.line, &*fault.variable),
        (CUF_FAULT_IO, "test.f90", 7, "item")
    );
    let (number, path) = (unit.as_integer(), file.path().display());
    assert_eq!(
        fault.message,
        format!(
            "cannot read `item` from unit {number} (`{path}`): Bad integer for item 1 in list input"
        )
    );
    assert_eq!(catch(|| read(CUF_IO_END)), Ok(CUF_IO_END));
}

#[test]
fn a_binding_gets_the_first_fault_of_its_own_call() {
    // SAFETY: each text is as `cuf_host.h` asks.
    let outer = catch(|| unsafe {
        let inner = catch(|| {
            cuf_stop(
                CUF_STOP_ERROR | CUF_STOP_HAS_CODE,
                3,
                std::ptr::null(),
                0,
                c"a.f90".as_ptr(),
                1,
            )
        });
        assert_eq!(inner.unwrap_err().to_string(), "a.f90:1: ERROR STOP 3");
        assert_eq!(cuf_faulted(), 0);
        let what = b"\x01a\0{{{0}} is not {1}\0";
        cuf_fault(what.as_ptr().cast(), c"b.f90".as_ptr(), 2, 4, 5, 6);
        assert_eq!(cuf_faulted(), 1);
        assert_eq!(thread::spawn(cuf_fortran::faulted).join().ok(), Some(false));
        raise(CUF_FAULT_IO, "c.f90", 3, "", "second");
    });
    let fault = outer.unwrap_err();
    assert_eq!(
        (fault.kind, &*fault.variable, &*fault.message, fault.values),
        (CUF_FAULT_BOUNDS, "a", "{4} is not 5", [4, 5, 6])
    );
    assert!(!cuf_fortran::faulted());
}

#[test]
fn large_transfers_pass_through_the_buffer() {
    let mut unit = Variable::integer(0);
    Statement::new(CUF_IO_OPEN)
        .with(c"newunit", &mut unit)
        .given(c"status", Variable::text("scratch"))
        .given(c"form", Variable::text("unformatted"))
        .end();
    let on_unit = |kind| Statement::new(kind).given(c"unit", unit.clone());
    let mut random = fastrand::Rng::with_seed(1);
    let lengths = [3, 65_530, 0, 200_001, 70, 65_536, 4_093, 40_000, 40_000];
    let mut records = lengths.map(|length| {
        Variable::new(CUF_TYPE_CHARACTER, &(0..length).map(|_| random.u8(..)).collect::<Vec<_>>())
    });
    records.iter_mut().for_each(|record| _ = on_unit(CUF_IO_WRITE).item(record).end());
    for record in records.iter().rev() {
        let mut read = Variable::text(&" ".repeat(record.bytes));
        on_unit(CUF_IO_BACKSPACE).end();
        on_unit(CUF_IO_READ).item(&mut read).end();
        on_unit(CUF_IO_BACKSPACE).end();
        assert!(read.data == record.data, "the record of {} bytes changed", record.bytes);
    }
}
