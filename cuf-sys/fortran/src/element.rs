//! One value in a Fortran program's memory, read and written whatever its kind.

use std::ffi::c_void;
use std::ptr;

use cuf_abi::*;
use half::f16;

/// A type without its kind, which an element's size gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// `integer`.
    Integer,
    /// `real`.
    Real,
    /// `complex`.
    Complex,
    /// `logical`.
    Logical,
    /// `character`.
    Text,
    /// A derived type or a C pointer.
    Other,
}

impl Type {
    /// The type that a `CufTypeCode` stands for.
    pub fn of(code: CufTypeCode) -> Self {
        match code {
            CUF_TYPE_INTEGER1..=CUF_TYPE_INTEGER8 => Self::Integer,
            CUF_TYPE_REAL2 | CUF_TYPE_REAL4 | CUF_TYPE_REAL8 => Self::Real,
            CUF_TYPE_COMPLEX4 | CUF_TYPE_COMPLEX8 => Self::Complex,
            CUF_TYPE_LOGICAL1 | CUF_TYPE_LOGICAL2..=CUF_TYPE_LOGICAL8 => Self::Logical,
            CUF_TYPE_CHARACTER => Self::Text,
            _ => Self::Other,
        }
    }
}

/// The place of one value. Its size alone picks the kind, so no method touches memory outside it.
#[derive(Clone, Copy, Debug)]
pub struct Element {
    address: *mut u8,
    ty: Type,
    bytes: usize,
}

impl Element {
    /// The value of `bytes` bytes at `address`, which need not be aligned.
    ///
    /// # Safety
    /// While the element is used, that memory is readable, is writable if a `set_` method is
    /// called, and is not changed under a slice from [`Self::text`].
    pub unsafe fn new(address: *mut c_void, code: CufTypeCode, bytes: i64) -> Self {
        Self { address: address.cast(), ty: Type::of(code), bytes: bytes.max(0) as usize }
    }

    /// Where it is.
    pub fn address(self) -> *mut u8 {
        self.address
    }

    /// Its type.
    pub fn ty(self) -> Type {
        self.ty
    }

    /// Its size, which for text is its length.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// An integer's value.
    pub fn integer(self) -> i64 {
        match *self.text() {
            [a] => (a as i8).into(),
            [a, b] => i16::from_ne_bytes([a, b]).into(),
            [a, b, c, d] => i32::from_ne_bytes([a, b, c, d]).into(),
            ref bytes => bytes.try_into().map_or(0, i64::from_ne_bytes),
        }
    }

    /// A real's value.
    pub fn real(self) -> f64 {
        match self.bytes {
            2 => f16::from_bits(self.integer() as u16).into(),
            4 => f32::from_bits(self.integer() as u32).into(),
            _ => f64::from_bits(self.integer() as u64),
        }
    }

    /// A logical's value.
    pub fn logical(self) -> bool {
        self.integer() != 0
    }

    /// A text's characters, or any value's bytes.
    pub fn text(&self) -> &[u8] {
        // SAFETY: `new` was promised that the memory is readable, and unchanged under this slice.
        unsafe { crate::bytes(self.address.cast(), self.bytes as i64) }
    }

    /// A complex's real and imaginary parts.
    pub fn parts(self) -> [Self; 2] {
        let bytes = self.bytes / 2;
        [0, bytes].map(|start| Self { ty: Type::Real, ..self.substring(start, bytes) })
    }

    /// At most `length` bytes, from `start` bytes in.
    pub fn substring(self, start: usize, length: usize) -> Self {
        let start = start.min(self.bytes);
        let address = self.address.wrapping_add(start);
        Self { address, ty: self.ty, bytes: length.min(self.bytes - start) }
    }

    /// Stores an integer, which wraps if the kind is too small.
    #[inline(always)]
    pub fn set_integer(self, value: i64) {
        // SAFETY: `new` was promised that `self.bytes` bytes are writable.
        unsafe {
            match self.bytes {
                1 => self.address.write(value as u8),
                2 => self.address.cast::<i16>().write_unaligned(value as i16),
                4 => self.address.cast::<i32>().write_unaligned(value as i32),
                8 => self.address.cast::<i64>().write_unaligned(value),
                _ => self.set_text(&value.to_ne_bytes()),
            }
        }
    }

    /// Stores a real, rounded to the kind.
    #[inline(always)]
    pub fn set_real(self, value: f64) {
        self.set_integer(match self.bytes {
            2 => f16::from_f64(value).to_bits().into(),
            4 => (value as f32).to_bits().into(),
            _ => value.to_bits() as i64,
        });
    }

    /// Stores a logical.
    pub fn set_logical(self, value: bool) {
        self.set_integer(value.into());
    }

    /// Stores text, cut short or padded with blanks.
    #[inline]
    pub fn set_text(self, text: &[u8]) {
        let length = text.len().min(self.bytes);
        // SAFETY: `new` was promised that `self.bytes` bytes are writable, and these stay within them.
        unsafe {
            ptr::copy(text.as_ptr(), self.address, length);
            ptr::write_bytes(self.address.add(length), b' ', self.bytes - length);
        }
    }
}
