//! The intrinsic procedures that compiled code calls instead of holding in line: `cuf_intrinsics.h`.

/// Defines procedures that take descriptors. A body sees each argument as an [`Arg`], and may raise a
/// fault by giving `Err`.
macro_rules! procedures {
    ($(fn $name:ident($($arg:ident),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            $($arg: cuf_abi::CufArg,)*
            file: *const std::ffi::c_char,
            line: u32,
        ) -> $result {
            fn body($($arg: super::Arg<'_>),*) -> Result<$result, String> $body
            // SAFETY: compiled code keeps to `cuf_intrinsics.h`, and lets a procedure set only variables.
            unsafe { super::blame(body($(super::Arg(crate::Descriptor::new($arg))),*), file, line) }
        }
    )*};
}

mod clock;
mod command;
mod ieee;
mod openmp;
mod pure;
mod random;
pub(crate) mod status;
mod system;

use std::ffi::{OsStr, OsString, c_char};
use std::os::unix::ffi::OsStrExt;

use cuf_abi::CUF_FAULT_ARGUMENT;

use crate::{Descriptor, Element, Type, c_text, raise, trimmed};

/// An argument of any kind. Setting one that is absent does nothing.
#[derive(Clone, Copy)]
struct Arg<'a>(Option<Descriptor<'a>>);

impl Arg<'_> {
    fn scalar(self) -> Option<Element> {
        self.0?.element(0)
    }

    fn integer(self) -> Option<i64> {
        self.scalar().map(Element::integer)
    }

    fn logical(self) -> Option<bool> {
        self.scalar().map(Element::logical)
    }

    /// Its text without trailing blanks.
    fn name(self) -> OsString {
        self.scalar().map(|it| OsStr::from_bytes(trimmed(it.text())).into()).unwrap_or_default()
    }

    /// Sets an integer or a real.
    fn set(self, value: i64) {
        match self.scalar() {
            Some(real) if real.ty() == Type::Real => real.set_real(value as f64),
            Some(integer) => integer.set_integer(value),
            None => {}
        }
    }

    /// Sets text, and says whether that cut it short.
    fn set_text(self, text: &[u8]) -> bool {
        self.scalar().inspect(|it| it.set_text(text)).is_some_and(|it| it.bytes() < text.len())
    }

    /// The first `count` elements of an array, or none if it is absent.
    fn first(self, count: usize, what: &str) -> Result<Vec<Element>, String> {
        let Some(array) = self.0 else { return Ok(Vec::new()) };
        if array.count() < count {
            return Err(format!("{what} needs {count} elements, not {}", array.count()));
        }
        Ok(array.elements().take(count).collect())
    }
}

/// The result, or else a fault for the statement at `file` and `line`.
///
/// # Safety
/// `file` is a C string.
unsafe fn blame<T: Default>(result: Result<T, String>, file: *const c_char, line: u32) -> T {
    result.unwrap_or_else(|message| {
        // SAFETY: the caller's promise.
        raise(CUF_FAULT_ARGUMENT, &unsafe { c_text(file) }, line, "", message);
        T::default()
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_refuse(
    text: *const c_char,
    length: i64,
    file: *const c_char,
    line: u32,
) -> i32 {
    // SAFETY: compiled code keeps to `cuf_intrinsics.h`.
    unsafe { blame(Err(String::from_utf8_lossy(crate::bytes(text, length)).into()), file, line) }
}
