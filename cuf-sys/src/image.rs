//! The tables that describe compiled code: those of `cuf_cuda.h`, in types that are safe to read.
//!
//! The compiler writes them into its objects, where bindings and host Fortran both find them by symbol.
//! Nothing here is public API: bindings reach it through `__private`, and must come from the same
//! version of cuf-build.

use std::fmt;
use std::mem::offset_of;
use std::ops::Deref;
use std::ptr::NonNull;

use cuf_abi::{
    CUF_VARIABLE_CONSTANT, CUF_VARIABLE_DEVICE, CUF_VARIABLE_MANAGED, CufBlock, CufCohort,
    CufKernel, CufModule, CufNative, CufPtx, CufRecord, CufSite, CufVariable,
};

use crate::FaultKind;

/// Defines tables, and checks that each is laid out as its twin in the header.
macro_rules! tables {
    ($($(#[$doc:meta])* $name:ident = $twin:ident { $($(#[$about:meta])* $field:ident: $ty:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        #[repr(C)]
        pub struct $name {
            $($(#[$about])* pub $field: $ty,)*
        }

        const _: () = assert!(
            size_of::<$name>() == size_of::<$twin>()
                $(&& offset_of!($name, $field) == offset_of!($twin, $field))*
        );
    )*};
}

tables! {
    /// Kernels that were linked together, with everything that they reach.
    Module = CufModule {
        /// The source file, for messages.
        name: Text,
        /// The same code for each target, lowest first.
        ptx: List<Ptx>,
        /// What `CufRecord::site` and `CufCohort::site` index.
        sites: List<Site>,
        /// The module variables that its kernels reach.
        variables: List<&'static Variable>,
    }

    /// A module's code for one GPU architecture and all later ones.
    Ptx = CufPtx {
        /// The compute capability times ten: 70 for `sm_70`.
        arch: u32,
        /// The oldest driver that reads it, as `cuDriverGetVersion` counts: 12000 for CUDA 12.0.
        driver: u32,
        /// The PTX, ending in a NUL byte.
        text: List<u8>,
    }

    /// A place in the source where something can go wrong at run time.
    Site = CufSite {
        /// What goes wrong. For a subscript the values are the index and the two bounds.
        kind: FaultKind,
        /// Its line, from 1.
        line: u32,
        /// The source file.
        file: Text,
        /// The variable concerned, or nothing.
        name: Text,
        /// The sentence to show. `{0}`, `{1}` and `{2}` stand for the record's values, `{{` for `{`.
        message: Text,
    }

    /// A variable with static storage that kernels reach. Its address in the process is its identity.
    Variable = CufVariable {
        /// Its Fortran name, for messages.
        name: Text,
        /// Its `.const` symbol in each PTX module that reaches it. That holds a copy of a `constant`,
        /// and the 8-byte address of the one instance of any other variable.
        symbol: Text,
        /// Where it lives.
        kind: VariableKind,
        /// Its size, which may be 0.
        bytes: usize,
        /// The start of its initial value. The rest is zero.
        initial: List<u8>,
        /// The host variable of the same size that it is a copy of.
        host: Option<NonNull<u8>>,
    }

    /// One `attributes(global)` subroutine.
    Kernel = CufKernel {
        /// `CUF_KERNEL_MAGIC`.
        magic: u32,
        /// Its Fortran name, for messages.
        name: Text,
        /// The module that holds it.
        module: &'static Module,
        /// The PTX entry that takes any arguments.
        entry: Text,
        /// The PTX entry for the launches that pass `proof`, or nothing.
        proved_entry: Text,
        /// Where each parameter lies in the packed parameters. The first is the `CufHeader`, at 0.
        offsets: List<u32>,
        /// The size of the packed parameters.
        param_bytes: u32,
        /// The checks to run before each launch.
        check: unsafe extern "C" fn(*const u8, *const CufBlock, *mut CufRecord) -> i32,
        /// A `CufProof`, if there is a `proved_entry`.
        proof: Option<unsafe extern "C" fn(*const u8, *const CufBlock, *mut u64) -> i32>,
        /// The CPU entry with one lane. It takes any arguments, on any processor.
        narrow: CpuEntry,
        /// The vector CPU entry. It needs unit strides, and on x86-64 a processor with x86-64-v3.
        wide: Option<&'static CpuEntry>,
        /// Its static shared memory, in bytes.
        static_shared: u32,
        /// The most threads in a block, from `launch_bounds` or else the device's limit.
        max_threads: u32,
        /// Its `cluster_dims`, each of which must divide the grid's extent. They are 1 by default.
        cluster: [u32; 3],
        /// Whether it recurses, or has locals that are large or sized at run time. On the CPU it then
        /// needs `CufBlock::stacks`, and a thread with a stack of at least 64 MiB.
        uses_stack: bool,
        /// Whether it needs a `CufLog`.
        prints: bool,
        /// Whether all its blocks must be resident at once.
        cooperative: bool,
        /// Which of the module's variables it only reads, by index.
        reads: List<u32>,
        /// Which of the module's variables it may write, by index.
        writes: List<u32>,
        /// For the kernel of a `!$cuf` loop, what the CPU runs instead. It takes the same parameters, and
        /// has a block of one vector for each part of the work.
        twin: Option<&'static Kernel>,
    }

    /// A kernel as native code.
    CpuEntry = CufNative {
        /// A `CufCpuEntry`.
        run: unsafe extern "C" fn(*const u8, *const CufBlock, *const CufCohort, u32, *mut CufCohort) -> i32,
        /// How many threads make a group: 1 to 32.
        lanes: u32,
        /// The frame size for each group, a multiple of `CUF_BLOCK_ALIGN`.
        frame_bytes: usize,
    }
}

// SAFETY: the table never changes, and only `Instance::keep_in_step` follows `host`.
unsafe impl Sync for Variable {}

/// Where a [`Variable`] lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum VariableKind {
    /// In each device's memory.
    Device = CUF_VARIABLE_DEVICE,
    /// Likewise, with a copy in each PTX module.
    Constant = CUF_VARIABLE_CONSTANT,
    /// Where the host and every GPU reach it.
    Managed = CUF_VARIABLE_MANAGED,
}

/// A static slice, laid out as a `CufList`.
#[repr(C)]
pub struct List<T: 'static> {
    first: *const T,
    count: usize,
}

/// A static string, laid out as a `CufList`.
#[repr(transparent)]
pub struct Text(List<u8>);

// SAFETY: it stands for a `&'static [T]`.
unsafe impl<T: Sync> Sync for List<T> {}

impl<T> List<T> {
    /// The list of these values.
    pub const fn new(values: &'static [T]) -> Self {
        Self { first: values.as_ptr(), count: values.len() }
    }
}

impl Text {
    /// This text.
    pub const fn new(text: &'static str) -> Self {
        Self(List::new(text.as_bytes()))
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: it was made from a static slice, by `new` or by the compiler.
        unsafe { std::slice::from_raw_parts(self.first, self.count) }
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        // SAFETY: it was made from a `str`, by `new` or by the compiler.
        unsafe { std::str::from_utf8_unchecked(&self.0) }
    }
}

impl<T: fmt::Debug> fmt::Debug for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}
