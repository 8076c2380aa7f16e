//! Types, constants and variables with static storage.

use serde::{Deserialize, Serialize};

use super::{Name, Origin};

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
    /// Text of this length. In a `Body` only a constant that is printed or is a stop code has it.
    Character(u32),
    /// A key of `Declarations::types`.
    Derived(Name),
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

/// A derived type of plain data, laid out as C would.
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
    /// Its bounds.
    pub dims: Vec<Dim>,
    /// Its place in the type, in bytes.
    pub offset: u64,
    /// Its own default initialization, in its type and shape.
    pub initial: Option<Constant>,
}

/// A value known at compile time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constant {
    /// The type of each element.
    pub ty: Type,
    /// Its bounds. Only a named constant or a component has a lower bound other than 1.
    pub dims: Vec<Dim>,
    /// Its elements in array element order: exactly one for a scalar.
    pub elements: std::sync::Arc<[Scalar]>,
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
}

/// A module variable, or a saved local of a device procedure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Global {
    /// Its declaration.
    pub origin: Origin,
    /// Its type.
    pub ty: Type,
    /// Its bounds.
    pub dims: Vec<Dim>,
    /// Whether it is `constant`. Otherwise it is in device memory.
    pub constant: bool,
    /// Whether it is `volatile`.
    pub volatile: bool,
    /// Its explicit initial value, in its type. A scalar stands for every element.
    pub initial: Option<Constant>,
}
