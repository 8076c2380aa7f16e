//! Calls the runtime as compiled code does, and builds the programs that it is compared with.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::path::Path;
use std::process::Command;
use std::{fs, ptr};

use cuf_abi::*;

/// A Fortran variable or array.
#[derive(Clone)]
pub struct Variable {
    pub code: CufTypeCode,
    /// Of one element.
    pub bytes: usize,
    pub data: Vec<u8>,
}

impl Variable {
    pub fn new(code: CufTypeCode, data: &[u8]) -> Self {
        Self { code, bytes: data.len(), data: data.to_vec() }
    }

    pub fn integer(value: i32) -> Self {
        Self::new(CUF_TYPE_INTEGER4, &value.to_ne_bytes())
    }

    pub fn text(text: &str) -> Self {
        Self::new(CUF_TYPE_CHARACTER, text.as_bytes())
    }

    pub fn times(self, count: usize) -> Self {
        Self { data: self.data.repeat(count), ..self }
    }

    pub fn as_integer(&self) -> i32 {
        i32::from_ne_bytes(self.data[..].try_into().unwrap())
    }

    pub fn as_text(&self) -> String {
        String::from_utf8_lossy(cuf_fortran::trimmed(&self.data)).into_owned()
    }

    pub fn count(&self) -> usize {
        self.data.len().checked_div(self.bytes).unwrap_or(1)
    }

    pub fn address(&mut self) -> *mut c_void {
        self.data.as_mut_ptr().cast()
    }
}

/// A statement under way, at line 7 of `test.f90`.
pub struct Statement<'a> {
    pub io: *mut CufIo,
    constants: Vec<Variable>,
    variables: PhantomData<&'a mut Variable>,
}

impl<'a> Statement<'a> {
    pub fn new(kind: CufIoStatement) -> Self {
        Self::branching(kind, 0)
    }

    pub fn branching(kind: CufIoStatement, branches: CufIoBranch) -> Self {
        // SAFETY: the file's name is a static C string.
        let io = unsafe { cuf_io_begin(kind, branches, c"test.f90".as_ptr(), 7) };
        Self { io, constants: Vec::new(), variables: PhantomData }
    }

    pub fn with(self, keyword: &'a CStr, variable: &'a mut Variable) -> Self {
        self.specify(keyword, variable);
        self
    }

    pub fn given(mut self, keyword: &'a CStr, mut constant: Variable) -> Self {
        self.specify(keyword, &mut constant);
        self.constants.push(constant);
        self
    }

    /// `*` is list-directed.
    pub fn format(self, format: &str) -> Self {
        if format != "*" {
            return self.given(c"fmt", Variable::text(format));
        }
        // SAFETY: `list` has no value.
        unsafe { cuf_io_specify(self.io, c"list".as_ptr(), ptr::null_mut(), 0, 0, 0) };
        self
    }

    fn specify(&self, keyword: &'a CStr, value: &mut Variable) {
        let (bytes, count) = (value.bytes as i64, value.count() as i64);
        // SAFETY: both callers keep the value's memory until the statement ends.
        unsafe {
            cuf_io_specify(self.io, keyword.as_ptr(), value.address(), value.code, bytes, count)
        };
    }

    /// Transfers a variable that is called `item`.
    pub fn item(self, item: &mut Variable) -> Self {
        let (bytes, count) = (item.bytes as i64, item.count() as i64);
        // SAFETY: the variable has that many elements.
        unsafe {
            cuf_io_item(self.io, item.address(), item.code, bytes, count, bytes, c"item".as_ptr())
        };
        self
    }

    pub fn end(self) -> CufIoBranch {
        // SAFETY: the statement is ended once, as this takes it.
        unsafe { cuf_io_end(self.io) }
    }
}

/// Builds a program with gfortran and runs it in a folder. Gives what it printed.
pub fn run_with_gfortran(folder: &Path, source: &str) -> String {
    fs::write(folder.join("judge.f90"), source).unwrap();
    let flags = ["-w", "-fbackslash", "-ffree-line-length-none", "judge.f90", "-o", "judge"];
    cuf_test_support::run(Command::new("gfortran").args(flags).current_dir(folder));
    cuf_test_support::run(Command::new(folder.join("judge")).current_dir(folder))
}
