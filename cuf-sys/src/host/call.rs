//! What the binding of a host procedure is made of: its arguments in host memory, and its result. The call itself is in `run`.
//!
//! An absent argument is `None`, and has a null address.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::{iter, ptr};

use cuf_abi::*;

pub use super::handle::{Kind, Object, Owner, Part, Returned, Table, Value};
pub use super::run::{Call, Dummy, HOME, Lend, Needs};
use super::{HostArray, HostView, HostViewMut};
pub use crate::argument::Form;
use crate::error::bail;
use crate::layout::Layout;
use crate::{Element, Error, ErrorKind, Fault, Result};

/// The binding's own copy of a scalar.
pub struct Scalar<T>(pub Option<T>);

impl<T> Scalar<T> {
    /// Where it is.
    pub fn address(&mut self) -> *mut c_void {
        self.0.as_mut().map_or(ptr::null_mut(), |value| ptr::from_mut(value).cast())
    }
}

/// Borrowed memory.
pub struct Lent<'a> {
    address: *mut c_void,
    bytes: usize,
    borrow: PhantomData<&'a ()>,
}

impl Lent<'_> {
    pub(super) fn new(address: *mut c_void, bytes: usize) -> Self {
        Self { address, bytes, borrow: PhantomData }
    }

    /// Where it starts.
    pub fn address(&mut self) -> *mut c_void {
        self.address
    }

    /// How much there is.
    pub fn bytes(&self) -> i64 {
        self.bytes as i64
    }
}

/// An explicit-shape or assumed-size array that is only read.
pub fn slice<T>(given: Option<&[T]>) -> Lent<'_> {
    let (address, bytes) = given.map_or((ptr::null(), 0), |it| (it.as_ptr(), size_of_val(it)));
    Lent::new(address.cast_mut().cast(), bytes)
}

/// The same, or a scalar, that may be written.
pub fn slice_mut<T>(given: Option<&mut [T]>) -> Lent<'_> {
    let (bytes, address) =
        given.map_or((0, ptr::null_mut()), |it| (size_of_val(it), it.as_mut_ptr()));
    Lent::new(address.cast(), bytes)
}

/// The binding's own copy of text.
pub struct Text(Option<Vec<u8>>);

impl Text {
    /// Where it starts.
    pub fn address(&mut self) -> *mut c_void {
        slice_mut(self.0.as_deref_mut()).address
    }

    /// Its length.
    pub fn bytes(&self) -> i64 {
        slice(self.0.as_deref()).bytes()
    }
}

/// Text to read, padded with blanks to the dummy's `length` if that is a constant.
pub fn text(name: &str, given: Option<&str>, length: Option<usize>) -> Result<Text> {
    let Some(given) = given else { return Ok(Text(None)) };
    let (has, length) = (given.len(), length.unwrap_or(given.len()));
    if has > length {
        bail!(Shape, "`{name}` is declared with length {length}, but the text has {has} bytes");
    }
    Ok(Text(Some(given.bytes().chain(iter::repeat(b' ')).take(length).collect())))
}

/// Text that may be written.
pub fn text_mut<'a>(
    name: &str,
    given: Option<&'a mut [u8]>,
    length: Option<usize>,
) -> Result<Lent<'a>> {
    if let (Some(has), Some(length)) = (given.as_ref().map(|it| it.len()), length)
        && has < length
    {
        bail!(Shape, "`{name}` is declared with length {length}, but the buffer has {has} bytes");
    }
    Ok(slice_mut(given))
}

/// A whole descriptor.
#[repr(C)]
pub struct Described<const N: usize> {
    head: CufDescriptor,
    dims: [CufBounds; N],
    addendum: CufAddendum,
}

impl<const N: usize> Described<N> {
    pub(super) fn new(layout: &Layout<N>, code: i8) -> Self {
        let region = layout.region();
        let mut dims = region.normal_dims().map(|dim| (dim.extent as i64, dim.stride as i64));
        let bounds = |_| {
            let (extent, stride) = dims.next().unwrap_or_default();
            CufBounds { lower: 1, extent, stride }
        };
        let is_derived = matches!(code.into(), CUF_TYPE_DERIVED | CUF_TYPE_C_POINTER);
        Self {
            head: CufDescriptor {
                base: ptr::with_exposed_provenance_mut(layout.address as usize),
                element_bytes: layout.item as u64,
                version: CUF_DESCRIPTOR_VERSION as i32,
                rank: N as u8,
                code,
                attribute: CUF_ATTRIBUTE_OTHER as u8,
                extra: if is_derived { CUF_HAS_ADDENDUM as u8 } else { 0 },
            },
            dims: std::array::from_fn(bounds),
            addendum: CufAddendum { dynamic: ptr::null(), reserved: 0 },
        }
    }

    pub(super) fn allocated_by(mut self, allocator: CufAllocator) -> Self {
        self.head.extra |= (allocator << CUF_ALLOCATOR_SHIFT) as u8;
        self
    }

    pub(super) fn of_type(mut self, table: &'static CufType) -> Self {
        self.addendum.dynamic = table;
        self
    }

    fn argument(
        name: &str,
        given: Option<Layout<N>>,
        code: i8,
        contiguous: bool,
    ) -> Result<Scalar<Self>> {
        if contiguous && given.is_some_and(|layout| !layout.region().is_contiguous()) {
            bail!(
                Shape,
                "`{name}` is declared `contiguous`, but the view is not, in column-major order"
            );
        }
        Ok(Scalar(given.map(|layout| Self::new(&layout, code))))
    }
}

/// An assumed-shape array that is only read. `code` is a `CufTypeCode`.
pub fn view<T, const N: usize>(
    name: &str,
    given: Option<HostView<'_, T, N>>,
    code: i8,
    contiguous: bool,
) -> Result<Scalar<Described<N>>> {
    Described::argument(name, given.map(|view| view.layout), code, contiguous)
}

/// The same, that may be written.
pub fn view_mut<T, const N: usize>(
    name: &str,
    given: Option<HostViewMut<'_, T, N>>,
    code: i8,
    contiguous: bool,
) -> Result<Scalar<Described<N>>> {
    Described::argument(name, given.map(|view| view.layout), code, contiguous)
}

/// The place for a result whose shape or length is a constant.
pub struct Room<T, const N: usize>(HostArray<T, N>);

impl<T: Copy + Default, const N: usize> Room<T, N> {
    /// One of this shape.
    pub fn new(shape: [usize; N]) -> Result<Self> {
        let len = Layout::packed(0, size_of::<T>(), shape)?.len();
        let mut elements = reserve(len)?;
        elements.resize(len, T::default());
        Ok(Self(HostArray { elements, shape }))
    }

    /// Where it starts.
    pub fn address(&mut self) -> *mut c_void {
        self.0.elements.as_mut_ptr().cast()
    }

    /// The result.
    pub fn array(self) -> Result<HostArray<T, N>> {
        Ok(self.0)
    }
}

impl Room<u8, 1> {
    /// Its length.
    pub fn bytes(&self) -> i64 {
        self.0.elements.len() as i64
    }

    /// The result.
    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.0.elements).into_owned())
    }
}

/// The descriptor of a result that the function allocates. It frees what it is given.
pub struct Allocated<T, const N: usize> {
    described: Described<N>,
    function: &'static str,
    element: PhantomData<T>,
}

impl<T: Copy, const N: usize> Allocated<T, N> {
    /// One that is unallocated.
    pub fn new(function: &'static str, code: i8) -> Self {
        let layout = Layout::of_memory(0, size_of::<T>(), [0; N]);
        let mut described = Described::new(&layout, code);
        described.head.attribute = CUF_ATTRIBUTE_ALLOCATABLE as u8;
        Self { described, function, element: PhantomData }
    }

    /// Where the descriptor is.
    pub fn address(&mut self) -> *mut c_void {
        ptr::from_mut(&mut self.described).cast()
    }

    /// # Safety
    /// If it is allocated, it has `len` elements, for which any bits are valid.
    unsafe fn elements(&self, len: usize) -> Result<&[T]> {
        let first = self.described.head.base;
        if first.is_null() {
            let message = format!("`{}` did not allocate its result", self.function);
            return Err(Fault::unallocated(self.function, message).into());
        }
        // SAFETY: as the caller promised; and the memory is from `malloc`, and lasts as long as `self`.
        Ok(unsafe { std::slice::from_raw_parts(first.cast(), len) })
    }
}

impl<T: Element, const N: usize> Allocated<T, N> {
    /// The result.
    pub fn array(self) -> Result<HostArray<T, N>> {
        let shape = self.described.dims.map(|dim| dim.extent as usize);
        let len = shape.iter().fold(1, |len: usize, &extent| len.wrapping_mul(extent));
        // SAFETY: the function allocated as many elements as its descriptor says.
        let given = unsafe { self.elements(len) }?;
        let mut elements = reserve(len)?;
        elements.extend_from_slice(given);
        Ok(HostArray { elements, shape })
    }
}

impl<T: Element> Allocated<T, 0> {
    /// The result.
    pub fn scalar(self) -> Result<T> {
        Ok(self.array()?.elements[0])
    }
}

impl Allocated<u8, 0> {
    /// The result.
    pub fn text(self) -> Result<String> {
        // SAFETY: the size of an element of text is its length.
        let bytes = unsafe { self.elements(self.described.head.element_bytes as usize) }?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

impl<T, const N: usize> Drop for Allocated<T, N> {
    fn drop(&mut self) {
        // SAFETY: it is null, or a function has left memory from `malloc` there for its caller to free.
        unsafe { libc::free(self.described.head.base) }
    }
}

fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut elements = Vec::new();
    let failed =
        |_| Error::new(ErrorKind::OutOfMemory, format!("no memory for a result of {len} elements"));
    elements.try_reserve_exact(len).map_err(failed)?;
    Ok(elements)
}
