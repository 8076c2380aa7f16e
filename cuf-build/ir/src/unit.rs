//! The device code or the host code of one source file, and the things that its functions refer to.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Function, Layout, Link, Linkage};

/// The name of a function or global, unique in the program.
pub type Symbol = Arc<str>;

/// The device code or the host code of one source file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unit {
    /// What `Loc::file` indexes.
    pub files: Vec<Arc<str>>,
    /// Every global that device code refers to, or those that host code defines.
    pub globals: BTreeMap<Symbol, Global>,
    /// The functions that it defines, in source order.
    pub functions: Vec<Function>,
    /// The functions that it calls, and the `Header::prototype` that it expects of each.
    pub imports: Vec<Import>,
}

impl Unit {
    /// What `Loc::file` is for a file, which is listed if it is new.
    pub fn file_number(&mut self, name: &Arc<str>) -> u32 {
        file_number(&mut self.files, name)
    }
}

pub(crate) fn file_number(files: &mut Vec<Arc<str>>, name: &Arc<str>) -> u32 {
    files.iter().position(|file| file == name).unwrap_or_else(|| {
        files.push(name.clone());
        files.len() - 1
    }) as u32
}

/// A function as its caller sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Import {
    /// The caller.
    pub from: Symbol,
    /// The function.
    pub symbol: Symbol,
    /// Its name in messages.
    pub name: String,
    /// What its `Header::prototype` must be.
    pub prototype: String,
    /// The first call.
    pub loc: Loc,
}

/// A line of source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Loc {
    /// An index into the file table.
    pub file: u32,
    /// From 1.
    pub line: u32,
}

impl Loc {
    /// Of built-in code, which takes the line of its caller when it is inlined.
    pub const NONE: Loc = Loc { file: 0, line: 0 };
}

/// Memory that outlives a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Global {
    /// Its name in messages.
    pub name: String,
    /// Where it lives.
    pub space: Space,
    /// Its size.
    pub layout: Layout,
    /// The start of its initial value. The rest is zero.
    pub initial: Vec<u8>,
    /// The addresses in its initial value, in order. Only host code has any.
    pub links: Vec<Link>,
    /// Who can see it, in host code. In device code it is `Merged` if it is a copy of a host variable.
    pub linkage: Linkage,
}

impl Global {
    /// Whether all of its initial value is zero.
    pub fn is_zero(&self) -> bool {
        self.links.is_empty() && self.initial.iter().all(|&byte| byte == 0)
    }
}

/// Where a global lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Space {
    /// One instance on each device, owned by the runtime.
    Device,
    /// Written only by the host.
    Constant,
    /// One instance for each block, with no initial value.
    Shared,
    /// Never written: the value of a constant array.
    Table,
    /// In host memory.
    Host,
    /// In host memory, with one instance for each thread.
    Thread,
}

/// Something that can go wrong at run time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// What kind of thing.
    pub kind: FaultKind,
    /// The variable concerned, or nothing.
    pub name: String,
    /// The sentence to show. `{0}`, `{1}` and `{2}` stand for the check's values, `{{` for `{`.
    pub message: String,
}

impl Site {
    /// A site to share among instructions.
    pub fn new(kind: FaultKind, name: &str, message: impl Into<String>) -> Arc<Site> {
        Arc::new(Site { kind, name: name.to_owned(), message: message.into() })
    }
}

/// The kinds of fault, numbered as `CufFaultKind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named and documented as the runtime's `FaultKind`")]
pub enum FaultKind {
    Bounds = 1,
    ArraySize,
    Shape,
    SharedMemory,
    DivisionByZero,
    Overflow,
    Absent,
    NotContiguous,
    ZeroStep,
    Stack,
    Stop,
    Deadlock,
    Allocation,
    OutOfMemory,
    Argument,
}
