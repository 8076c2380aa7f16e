//! Turns the record that compiled code fills in into a `Fault` that names the source.

use std::fmt;

use cuf_abi::{CufDim3, CufRecord};

use crate::Dim3;
use crate::image::{Module, Site};

/// A failed check in Fortran code, or a `stop`. The device stays usable.
///
/// It reads like `heat.cuf:12: ..., in thread (1,1,1) of block (2,1,1)`. Whatever the kernel was
/// writing may be incomplete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    kind: FaultKind,
    file: &'static str,
    line: u32,
    name: &'static str,
    message: String,
    values: [i64; 3],
    thread_and_block: Option<(Dim3, Dim3)>,
}

/// Which check failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// A subscript is outside its array's bounds.
    Bounds,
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
}

impl Fault {
    /// Which check failed.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// The Fortran source file.
    pub fn file(&self) -> &str {
        self.file
    }

    /// The line in that file, from 1.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// The name of the array, or other variable, that the fault concerns.
    pub fn array(&self) -> Option<&str> {
        Some(self.name).filter(|name| !name.is_empty())
    }

    /// The subscript that was out of bounds, as Fortran counts it.
    pub fn index(&self) -> Option<i64> {
        (self.kind == FaultKind::Bounds).then_some(self.values[0])
    }

    /// The thread's `threadIdx`, from 1. `None` if the fault was found before the launch.
    pub fn thread(&self) -> Option<Dim3> {
        self.thread_and_block.map(|(thread, _)| thread)
    }

    /// The thread's `blockIdx`, from 1. `None` if the fault was found before the launch.
    pub fn block(&self) -> Option<Dim3> {
        self.thread_and_block.map(|(_, block)| block)
    }

    pub(crate) fn before_launch(module: &Module, record: &CufRecord) -> Self {
        let unknown = Site {
            kind: FaultKind::Stop,
            file: module.name,
            line: 0,
            name: "",
            message: "a check failed at an unknown place, which is a bug in cuf-build",
        };
        let site = module.sites.get(record.site as usize).unwrap_or(&unknown);
        Self {
            kind: site.kind,
            file: site.file,
            line: site.line,
            name: site.name,
            message: expand(site.message, record.values),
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
        let message = "deadlock: this warp operation waits for lanes that are waiting elsewhere";
        Self {
            kind: FaultKind::Deadlock,
            message: message.to_owned(),
            ..Self::in_kernel(module, record)
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)?;
        match self.thread_and_block {
            Some((thread, block)) => write!(f, ", in thread {thread} of block {block}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Fault {}

fn expand(template: &str, values: [i64; 3]) -> String {
    let fill = |piece: &str| {
        let numbered = values.iter().enumerate();
        numbered.fold(piece.to_owned(), |text, (n, value)| {
            text.replace(&format!("{{{n}}}"), &value.to_string())
        })
    };
    template.split("{{").map(fill).collect::<Vec<_>>().join("{")
}
