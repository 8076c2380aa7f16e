//! Turns the record that a kernel fills in, or a failure in host code, into a `Fault` that names the source.

use std::fmt;

use cuf_abi::*;
use cuf_fortran::{HostFault, expand};

use crate::Dim3;
use crate::image::{Module, Site, Text};

/// A failed check in Fortran code, or a `stop`. The device stays usable.
///
/// It reads like `heat.cuf:12: ..., in thread (1,1,1) of block (2,1,1)`. Whatever the code was
/// writing may be incomplete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    kind: FaultKind,
    file: String,
    line: u32,
    name: String,
    message: String,
    values: [i64; 3],
    thread_and_block: Option<(Dim3, Dim3)>,
}

/// Which check failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum FaultKind {
    /// A subscript is outside its array's bounds.
    Bounds = CUF_FAULT_BOUNDS,
    /// An argument has fewer elements than its declaration needs.
    ArraySize,
    /// Arrays that must have the same shape do not.
    Shape,
    /// Shared arrays need more than [`Launch::shared_bytes`](crate::Launch::shared_bytes) gave.
    SharedMemory,
    /// An integer was divided by zero.
    DivisionByZero,
    /// A value does not fit its type.
    Overflow,
    /// An optional argument was used but not given.
    Absent,
    /// An array that must be contiguous is not.
    NotContiguous,
    /// A loop or section has a step of zero.
    ZeroStep,
    /// A thread needs more than [`Launch::stack_bytes`](crate::Launch::stack_bytes) gave.
    Stack,
    /// The code ran `stop` or `error stop`.
    Stop,
    /// Threads wait for each other and none can go on. Only the CPU device reports this.
    Deadlock,
    /// An allocatable or a pointer was used with no memory, or allocated when it had some.
    Allocation,
    /// An allocation in host code failed.
    OutOfMemory,
    /// An intrinsic procedure was given a value that it does not allow.
    Argument,
    /// An I/O statement failed, and had no `iostat` or branch for that.
    Io,
    /// Work that host code gave a device failed.
    Cuda,
}

impl Fault {
    /// Which check failed.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// The Fortran source file. Empty if no statement is to blame.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line in that file, from 1.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// The name of the array, or other variable, that the fault concerns.
    pub fn array(&self) -> Option<&str> {
        Some(self.name.as_str()).filter(|name| !name.is_empty())
    }

    /// The subscript that was out of bounds, as Fortran counts it.
    pub fn index(&self) -> Option<i64> {
        (self.kind == FaultKind::Bounds).then_some(self.values[0])
    }

    /// The thread's `threadIdx`, from 1. `None` in host code, before the launch, or in a `!$cuf` loop on the CPU.
    pub fn thread(&self) -> Option<Dim3> {
        self.thread_and_block.map(|(thread, _)| thread)
    }

    /// The thread's `blockIdx`, from 1. `None` in host code, before the launch, or in a `!$cuf` loop on the CPU.
    pub fn block(&self) -> Option<Dim3> {
        self.thread_and_block.map(|(_, block)| block)
    }

    pub(crate) fn in_host(fault: HostFault) -> Self {
        let HostFault { kind, file, line, variable: name, message, values } = fault;
        let kind = match kind {
            CUF_FAULT_BOUNDS => FaultKind::Bounds,
            CUF_FAULT_ARRAY_SIZE => FaultKind::ArraySize,
            CUF_FAULT_SHAPE => FaultKind::Shape,
            CUF_FAULT_SHARED_MEMORY => FaultKind::SharedMemory,
            CUF_FAULT_DIVISION_BY_ZERO => FaultKind::DivisionByZero,
            CUF_FAULT_OVERFLOW => FaultKind::Overflow,
            CUF_FAULT_ABSENT => FaultKind::Absent,
            CUF_FAULT_NOT_CONTIGUOUS => FaultKind::NotContiguous,
            CUF_FAULT_ZERO_STEP => FaultKind::ZeroStep,
            CUF_FAULT_STACK => FaultKind::Stack,
            CUF_FAULT_DEADLOCK => FaultKind::Deadlock,
            CUF_FAULT_ALLOCATION => FaultKind::Allocation,
            CUF_FAULT_OUT_OF_MEMORY => FaultKind::OutOfMemory,
            CUF_FAULT_ARGUMENT => FaultKind::Argument,
            CUF_FAULT_IO => FaultKind::Io,
            CUF_FAULT_CUDA => FaultKind::Cuda,
            _ => FaultKind::Stop,
        };
        Self { kind, file, line, name, message, values, thread_and_block: None }
    }

    /// It as a fault of the host code that waited for the kernel.
    pub(crate) fn to_host(&self) -> HostFault {
        let Self { kind, file, line, name: variable, values, .. } = self.clone();
        let message = Self { file: String::new(), ..self.clone() }.to_string();
        HostFault { kind: kind as CufFaultKind, file, line, variable, message, values }
    }

    pub(crate) fn unallocated(name: &str, message: String) -> Self {
        Self::in_host(HostFault {
            kind: CUF_FAULT_ALLOCATION,
            file: String::new(),
            line: 0,
            variable: name.to_owned(),
            message,
            values: [0; 3],
        })
    }

    pub(crate) fn before_launch(module: &Module, record: &CufRecord) -> Self {
        let unknown = Site {
            kind: FaultKind::Stop,
            file: Text::new(""),
            line: 0,
            name: Text::new(""),
            message: Text::new("a check failed at an unknown place, which is a bug in cuf-build"),
        };
        let site = module.sites.get(record.site as usize).unwrap_or(&unknown);
        Self {
            kind: site.kind,
            file: site.file.to_string(),
            line: site.line,
            name: site.name.to_string(),
            message: expand(&site.message, record.values),
            values: record.values,
            thread_and_block: None,
        }
    }

    pub(crate) fn in_kernel(module: &Module, record: &CufRecord) -> Self {
        let dim3 = |CufDim3 { x, y, z }| Dim3 { x, y, z };
        let thread_and_block = Some((dim3(record.thread), dim3(record.block)));
        Self { thread_and_block, ..Self::before_launch(module, record) }
    }

    /// The record's site gives only the place: any statement that waits may be the stuck one.
    pub(crate) fn deadlock(module: &Module, record: &CufRecord) -> Self {
        let message =
            "deadlock: this barrier or warp operation waits for lanes that are waiting elsewhere";
        Self {
            kind: FaultKind::Deadlock,
            message: message.to_owned(),
            ..Self::in_kernel(module, record)
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.file.is_empty() {
            write!(f, "{}:{}: ", self.file, self.line)?;
        }
        f.write_str(&self.message)?;
        match self.thread_and_block {
            Some((thread, block)) => write!(f, ", in thread {thread} of block {block}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Fault {}
