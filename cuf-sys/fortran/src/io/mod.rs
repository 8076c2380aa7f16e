//! Input and output: the `cuf_io_` functions of `cuf_host.h`.
//!
//! Text, files, `iostat` values and `iomsg` texts are gfortran's. From the top down:
//!
//! | Layer | Modules |
//! | --- | --- |
//! | statements | `statement`, `specifiers`, `transfer`, `open`, `inquire`, `position` |
//! | kinds of transfer | `formatted` and `format`, `list_input`, `list_output`, `namelist`, `unformatted` |
//! | one value as text | `field`, `real` and `decimal` write it, and `number` reads it |
//! | units | `table`, `unit`, `record` |
//! | bytes | `channel`, `device` |

mod channel;
mod decimal;
mod device;
mod failure;
mod field;
mod format;
mod formatted;
mod inquire;
mod kernel;
mod list_input;
mod list_output;
mod namelist;
mod number;
mod open;
mod position;
mod real;
mod record;
mod specifiers;
mod statement;
mod table;
mod transfer;
mod unformatted;
mod unit;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use cuf_abi::CufDescriptor;
pub use device::show_output;
pub use kernel::write_formatted;
pub use list_output::{ListWriter, Value};
use statement::Statement;
pub(crate) use table::flush_each;
pub use table::{flush, flush_all};
use transfer::Items;

use crate::{Descriptor, Element, c_text};

/// `CufIo`: a statement, and the one in whose list it began.
pub(crate) struct Nested {
    statement: Statement,
    outer: *mut Nested,
}

thread_local! {
    static INNERMOST: Cell<*mut Nested> = const { Cell::new(ptr::null_mut()) };
    /// An idle statement, whose memory the next can have.
    static SPARE: Cell<Option<Box<Nested>>> = const { Cell::new(None) };
}

/// Marks the statements that this thread has begun and not ended.
pub(crate) fn statements_under_way() -> *mut Nested {
    INNERMOST.get()
}

/// Ends those that began since the mark, and that a fault has left. Null stands for all.
pub(crate) fn abandon_statements(mark: *mut Nested) {
    while INNERMOST.get() != mark && !INNERMOST.get().is_null() {
        // SAFETY: `cuf_io_begin` made it, and the code that would have ended it will not run.
        let mut nested = unsafe { Box::from_raw(INNERMOST.get()) };
        INNERMOST.set(nested.outer);
        nested.statement.abandon();
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_io_begin(
    statement: u32,
    branches: u32,
    file: *const c_char,
    line: u32,
) -> *mut Nested {
    let spare = SPARE.try_with(Cell::take).ok().flatten();
    let mut nested = spare.unwrap_or_else(|| {
        Box::new(Nested { statement: Statement::idle(), outer: ptr::null_mut() })
    });
    // SAFETY: compiled code keeps to `cuf_host.h`.
    unsafe { nested.statement.begin(statement, branches, file, line) };
    nested.outer = INNERMOST.get();
    INNERMOST.set(Box::into_raw(nested));
    INNERMOST.get()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_io_specify(
    io: &mut Nested,
    keyword: *const c_char,
    value: *mut c_void,
    code: i32,
    bytes: i64,
    count: i64,
) {
    // SAFETY: the keyword and the value's adjacent elements last until the statement ends.
    let (keyword, value) =
        unsafe { (CStr::from_ptr(keyword), Element::new(value, code, bytes.max(0) * count)) };
    io.statement.specifiers.add(keyword.to_bytes(), value, count.max(0) as usize);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_io_object(
    io: &mut Nested,
    name: *const c_char,
    object: *const CufDescriptor,
) {
    // SAFETY: compiled code keeps to `cuf_host.h`.
    if let (name, Some(object)) = unsafe { (c_text(name), Descriptor::new(object)) } {
        namelist::add(&mut io.statement.objects, &name, object);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_io_item(
    io: &mut Nested,
    first: *mut c_void,
    code: i32,
    bytes: i64,
    count: i64,
    stride: i64,
    name: *const c_char,
) -> i32 {
    let (bytes, count) = (bytes.max(0) as usize, count.max(0) as usize);
    let items = Items { first: first.cast(), code, bytes, count, stride: stride as isize };
    // SAFETY: compiled code keeps to `cuf_host.h`.
    io.statement.items(items, || unsafe { c_text(name) }).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_io_end(io: *mut Nested) -> u32 {
    abandon_statements(io);
    // SAFETY: `cuf_io_begin` made it, and it is ended once.
    let mut nested = unsafe { Box::from_raw(io) };
    INNERMOST.set(nested.outer);
    if crate::faulted() {
        nested.statement.abandon();
        return 0;
    }
    let branch = nested.statement.end();
    nested.statement.clear();
    _ = SPARE.try_with(|spare| spare.set(Some(nested)));
    branch
}
