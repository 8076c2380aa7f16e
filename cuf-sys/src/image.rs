//! The tables in which generated bindings describe compiled code to the runtime.
//!
//! Nothing here is public API: bindings reach it through `__private`, and must come from the same
//! version of cuf-build.

use cuf_abi::{CufBlock, CufCohort, CufRecord};

use crate::FaultKind;

/// Kernels that were linked together, with everything that they reach.
#[derive(Debug)]
pub struct Module {
    /// The source file, for messages.
    pub name: &'static str,
    /// The same code for each target, lowest first.
    pub ptx: &'static [Ptx],
    /// What `CufRecord::site` and `CufCohort::site` index.
    pub sites: &'static [Site],
    /// The module variables that its kernels reach.
    pub variables: &'static [&'static Variable],
}

/// A module's code for one GPU architecture and all later ones.
#[derive(Debug)]
pub struct Ptx {
    /// The compute capability times ten: 70 for `sm_70`.
    pub arch: u32,
    /// The oldest driver that reads it, as `cuDriverGetVersion` counts: 12000 for CUDA 12.0.
    pub driver: u32,
    /// The PTX, ending in a NUL byte.
    pub text: &'static [u8],
}

/// A place in the source where something can go wrong at run time.
#[derive(Debug)]
pub struct Site {
    /// What goes wrong. For `Bounds` the values are the index, the lower bound and the upper bound.
    pub kind: FaultKind,
    /// The source file.
    pub file: &'static str,
    /// Its line, from 1.
    pub line: u32,
    /// The variable concerned, or nothing.
    pub name: &'static str,
    /// The sentence to show. `{0}`, `{1}` and `{2}` stand for the record's values, `{{` for `{`.
    pub message: &'static str,
}

/// A `device` or `constant` module variable. Its address in the process is its identity.
#[derive(Debug)]
pub struct Variable {
    /// Its Fortran name, for messages.
    pub name: &'static str,
    /// Its `.const` symbol in each PTX module that reaches it. That holds a copy of a `constant`,
    /// and the 8-byte address of the one instance of any other variable.
    pub symbol: &'static std::ffi::CStr,
    /// Whether it is `constant`.
    pub constant: bool,
    /// Its size, which may be 0.
    pub bytes: usize,
    /// The start of its initial value. The rest is zero.
    pub initial: &'static [u8],
}

/// One `attributes(global)` subroutine.
#[derive(Debug)]
pub struct Kernel {
    /// Its Fortran name, for messages.
    pub name: &'static str,
    /// The module that holds it.
    pub module: &'static Module,
    /// The PTX entry that takes any arguments.
    pub entry: &'static std::ffi::CStr,
    /// The PTX entry for when every assumed-shape argument has unit stride in dimension 1.
    pub unit_stride_entry: Option<&'static std::ffi::CStr>,
    /// Where each parameter lies in the packed parameters. The first is the `CufHeader`, at 0.
    pub offsets: &'static [u32],
    /// The size of the packed parameters.
    pub param_bytes: u32,
    /// The checks to run before each launch.
    pub check: unsafe extern "C" fn(*const u8, *const CufBlock, *mut CufRecord) -> i32,
    /// The CPU entry with one lane. It takes any arguments, on any processor.
    pub narrow: CpuEntry,
    /// The vector CPU entry. It needs unit strides, and on x86-64 a processor with x86-64-v3.
    pub wide: Option<CpuEntry>,
    /// Its static shared memory, in bytes.
    pub static_shared: u32,
    /// The most threads in a block, from `launch_bounds`.
    pub max_threads: Option<u32>,
    /// Its `cluster_dims`, each of which must divide the grid's extent.
    pub cluster: Option<[u32; 3]>,
    /// Whether it recurses, or has locals that are large or sized at run time. On the CPU it then
    /// needs `CufBlock::stacks`, and a thread with a stack of at least 64 MiB.
    pub uses_stack: bool,
    /// Whether it needs a `CufLog`.
    pub prints: bool,
    /// Which of the module's variables it only reads, by index.
    pub reads: &'static [u32],
    /// Which of the module's variables it may write, by index.
    pub writes: &'static [u32],
}

/// A kernel as native code.
#[derive(Debug)]
pub struct CpuEntry {
    /// A `CufCpuEntry`.
    pub run: unsafe extern "C" fn(
        *const u8,
        *const CufBlock,
        *const CufCohort,
        u32,
        *mut CufCohort,
    ) -> i32,
    /// How many threads make a group: 1 to 32.
    pub lanes: u32,
    /// The frame size for each group, a multiple of `CUF_BLOCK_ALIGN`.
    pub frame_bytes: usize,
}
