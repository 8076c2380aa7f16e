//! Types, constants and variables with static storage.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Name, Origin, Signature};

/// The type of a scalar or of an array's elements. A kind is a size in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// Kind 1, 2, 4 or 8.
    Integer(u8),
    /// Kind 2, 4 or 8.
    Real(u8),
    /// Kind 4 or 8, which is that of each part.
    Complex(u8),
    /// Kind 1, 2, 4 or 8.
    Logical(u8),
    /// Text, with its length where that is a constant.
    Character(Option<u32>),
    /// A key of `Declarations::types`.
    Derived(Name),
    /// `class` of a key of `Declarations::types`, or `class(*)`.
    Class(Option<Name>),
    /// `type(*)`.
    Assumed,
    /// The address of a procedure: a procedure pointer, a dummy procedure, or a procedure's name.
    Procedure,
}

/// What makes a data object allocatable or a pointer, and so held by a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Deferred {
    /// Whether it is a pointer. Otherwise it is allocatable.
    pub pointer: bool,
    /// Its rank.
    pub rank: u8,
    /// Whether it is `contiguous`, as an allocatable always is.
    pub contiguous: bool,
    /// Whether it is text of deferred length.
    pub length: bool,
}

/// The size of the descriptor for a declared type and rank. Its alignment is 8.
pub fn descriptor_bytes(ty: &Type, rank: usize) -> u64 {
    let addendum = matches!(ty, Type::Derived(_) | Type::Class(_) | Type::Assumed);
    24 + 24 * rank as u64 + if addendum { 16 } else { 0 }
}

/// Where data lives, by its CUDA attribute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named as in CUDA Fortran")]
pub enum Memory {
    #[default]
    Host,
    Pinned,
    Device,
    Managed,
    Unified,
    Constant,
    Shared,
}

impl Memory {
    /// The attribute that names it.
    pub(crate) fn attribute(self) -> &'static str {
        match self {
            Memory::Host => "host",
            Memory::Pinned => "pinned",
            Memory::Device => "device",
            Memory::Managed => "managed",
            Memory::Unified => "unified",
            Memory::Constant => "constant",
            Memory::Shared => "shared",
        }
    }

    /// Whether the host cannot reach it.
    pub fn is_device(self) -> bool {
        matches!(self, Memory::Device | Memory::Constant | Memory::Shared)
    }
}

/// Whether a value has a descriptor of memory that kernels reach within its own bytes.
pub fn has_device_parts<'t>(ty: &Type, types: &impl Fn(&Name) -> &'t DerivedType) -> bool {
    let Type::Derived(name) = ty else { return false };
    types(name).components.iter().any(|part| match part.own_memory() {
        Some(memory) => !matches!(memory, Memory::Host | Memory::Pinned),
        None => has_device_parts(&part.ty, types),
    })
}

/// Whether a type's values are just their bytes, which anyone may copy and make up.
pub fn is_plain<'t>(ty: &Type, types: &impl Fn(&Name) -> &'t DerivedType) -> bool {
    match ty {
        Type::Derived(name) => {
            let DerivedType { components, finals, assignment, .. } = types(name);
            let is_inline = |it: &Component| it.deferred.is_none() && is_plain(&it.ty, types);
            finals.is_empty() && assignment.is_none() && components.iter().all(is_inline)
        }
        ty => !matches!(ty, Type::Class(_) | Type::Assumed | Type::Procedure),
    }
}

/// The extent of each dimension, where it is a constant. Empty for a scalar.
pub type Shape = Vec<Option<u64>>;

/// The constant bounds of one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dim {
    /// The lower bound.
    pub lower: i64,
    /// How many elements there are.
    pub extent: u64,
}

/// A derived type, laid out as C would.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DerivedType {
    /// Its definition.
    pub origin: Origin,
    /// Its components in order. An extended type has its parent as the first.
    pub components: Vec<Component>,
    /// Its size in bytes, a multiple of `align`.
    pub size: u64,
    /// Its alignment in bytes.
    pub align: u64,
    /// Whether the first component is the parent.
    pub extends: bool,
    /// The procedure for each specific binding, the parent's first, or nothing for a deferred one.
    pub bindings: Vec<Option<Arc<Signature>>>,
    /// Its own `final` subroutines.
    pub finals: Vec<Arc<Signature>>,
    /// The binding that is its defined assignment from itself, for when it is a component's type.
    pub assignment: Option<usize>,
}

impl DerivedType {
    /// The type that it extends.
    pub fn parent(&self) -> Option<&Name> {
        match self.components.first() {
            Some(Component { ty: Type::Derived(parent), .. }) if self.extends => Some(parent),
            _ => None,
        }
    }
}

/// A component of a derived type.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Component {
    /// Its name.
    pub name: String,
    /// Its declaration.
    pub origin: Origin,
    /// Its type.
    pub ty: Type,
    /// Its bounds, unless it is `deferred`.
    pub dims: Vec<Dim>,
    /// Whether it is allocatable or a data pointer.
    pub deferred: Option<Deferred>,
    /// Where a `deferred` one is allocated.
    pub memory: Memory,
    /// Its place in the type, in bytes.
    pub offset: u64,
    /// Its own default initialization, in its type and shape.
    pub initial: Option<Constant>,
}

impl Component {
    /// Where it is, unless that is within the value that it is a component of.
    pub fn own_memory(&self) -> Option<Memory> {
        self.deferred.map(|_| self.memory)
    }
}

/// A value known at compile time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constant {
    /// The type of each element.
    pub ty: Type,
    /// Its bounds. Only a named constant or a component has a lower bound other than 1.
    pub dims: Vec<Dim>,
    /// Its elements in array element order: exactly one for a scalar.
    pub elements: Arc<[Scalar]>,
}

/// One element of a constant, already rounded or wrapped to its kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scalar {
    /// An integer.
    Integer(i64),
    /// A real.
    Real(f64),
    /// The real and the imaginary part.
    Complex(f64, f64),
    /// A logical.
    Logical(bool),
    /// Text.
    Character(Vec<u8>),
    /// The value of each component, in order.
    Derived(Vec<Constant>),
    /// No allocation or target. It is the one element of a scalar constant, whatever the rank.
    Null,
    /// A data pointer's target, likewise.
    Target(Arc<Pointee>),
    /// A procedure pointer's target.
    Procedure(Arc<Signature>),
}

/// What a data pointer points at to begin with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pointee {
    /// The variable of `Declarations::globals` that it is all or part of.
    pub variable: Name,
    /// Whether it is all of that.
    pub whole: bool,
    /// The type of its elements.
    pub ty: Type,
    /// How many bytes into the variable its first element is.
    pub offset: u64,
    /// Each dimension, and its stride in bytes.
    pub dims: Vec<(Dim, i64)>,
}

/// A variable with static storage: of a module, saved, in `common` or in an `equivalence`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Global {
    /// Its declaration.
    pub origin: Origin,
    /// Its type.
    pub ty: Type,
    /// Its bounds, unless it is `deferred`.
    pub dims: Vec<Dim>,
    /// Whether it is allocatable or a data pointer.
    pub deferred: Option<Deferred>,
    /// Where it lives, or where a `deferred` one is allocated.
    pub memory: Memory,
    /// Whose storage it has.
    pub home: Home,
    /// Whether it is a `target`.
    pub target: bool,
    /// Whether it is `volatile`.
    pub volatile: bool,
    /// Its explicit initial value, in its type. A scalar stands for every element.
    pub initial: Option<Constant>,
}

impl Global {
    /// Whether the runtime keeps it, on each device or in managed memory. A descriptor is the host's,
    /// wherever its elements are.
    pub fn is_on_device(&self) -> bool {
        self.deferred.is_none() && !matches!(self.memory, Memory::Host | Memory::Pinned)
    }
}

/// Whose storage a variable with static storage has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Home {
    /// Its own.
    Own,
    /// Its own, under this `bind(c)` label.
    Label(String),
    /// That of a block, from this many bytes in. The block has the initial value.
    Within(BlockName, u64),
}

/// Storage that several variables share.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BlockName {
    /// A `common` block, by its symbol: `name_`, `__BLNK__` or a `bind(c)` label.
    Common(String),
    /// The variables of an `equivalence`, by the name of one of them.
    Equivalence(Name),
}

/// A block, as far as one file declares it.
#[derive(Clone, Debug, Default)]
pub struct SharedBlock {
    /// The most bytes that any scope gives it.
    pub bytes: u64,
    /// Initial values and their offsets. The rest is zero.
    pub initial: Vec<(u64, Constant)>,
}
