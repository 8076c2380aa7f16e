//! Kinds, the layout of derived types, and how types are named in messages.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::typed::{Component, Constant, DerivedType, Dim, Name, Origin, Scalar, Shape, Type};

pub const INTEGER: Type = Type::Integer(4);
pub const LOGICAL: Type = Type::Logical(4);

/// A derived type, with what only analysis needs to know of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TypeInfo {
    pub layout: DerivedType,
    /// Whether the first component is the parent.
    pub extends: bool,
    /// The components that only its module may name.
    pub private: Vec<String>,
    /// Its type-bound procedures and generics, inherited ones included.
    pub bindings: Vec<String>,
    /// How many types deep it is.
    pub depth: usize,
}

impl TypeInfo {
    /// Lays the components out as C would. A size that overflows saturates.
    pub fn new(origin: Origin, mut components: Vec<Component>, types: &Types) -> Self {
        let (mut size, mut align, mut depth) = (0u64, 1, 1);
        for component in &mut components {
            let alignment = types.align_of(&component.ty);
            component.offset = size.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
            size = component.offset.saturating_add(types.bytes(&component.ty, &component.dims));
            align = align.max(alignment);
            if let Type::Derived(name) = &component.ty {
                depth = depth.max(types.get(name).depth + 1);
            }
        }
        let size = size.checked_next_multiple_of(align).unwrap_or(u64::MAX);
        let layout = DerivedType {
            origin,
            components,
            size,
            align,
            extends: false,
            bindings: Vec::new(),
            finals: Vec::new(),
            assignment: None,
        };
        Self { layout, extends: false, private: Vec::new(), bindings: Vec::new(), depth }
    }

    pub fn parent(&self) -> Option<&Name> {
        match self.layout.components.first() {
            Some(Component { ty: Type::Derived(parent), .. }) if self.extends => Some(parent),
            _ => None,
        }
    }
}

/// The derived types that a file has met.
///
/// Invariant: a type enters after the types of its components, and before anything of that type is
/// analyzed, so looking one up cannot fail.
#[derive(Debug)]
pub struct Types {
    pub table: BTreeMap<Name, Arc<TypeInfo>>,
}

impl Types {
    /// A table with `dim3`, which device code sees without a `use`.
    pub fn new() -> Self {
        let mut types = Self { table: BTreeMap::new() };
        let components = ["x", "y", "z"].map(|name| Component {
            name: name.to_owned(),
            origin: Origin::default(),
            ty: INTEGER,
            dims: Vec::new(),
            deferred: None,
            memory: Default::default(),
            offset: 0,
            initial: Some(Constant::scalar(INTEGER, Scalar::Integer(1))),
        });
        let info = TypeInfo::new(Origin::default(), components.into(), &types);
        types.table.insert(dim3(), Arc::new(info));
        types
    }

    pub fn get(&self, name: &Name) -> &Arc<TypeInfo> {
        &self.table[name]
    }

    pub fn size_of(&self, ty: &Type) -> u64 {
        match ty {
            Type::Integer(kind) | Type::Real(kind) | Type::Logical(kind) => u64::from(*kind),
            Type::Complex(kind) => 2 * u64::from(*kind),
            Type::Character(length) => length.map_or(0, u64::from),
            Type::Class(_) | Type::Assumed => 0,
            Type::Procedure => 8,
            Type::Derived(name) => self.get(name).layout.size,
        }
    }

    pub fn bytes(&self, ty: &Type, dims: &[Dim]) -> u64 {
        self.size_of(ty).saturating_mul(element_count(dims))
    }

    fn align_of(&self, ty: &Type) -> u64 {
        match ty {
            Type::Derived(name) => self.get(name).layout.align,
            _ => u64::from(kind_of(ty)),
        }
    }

    /// A type, and then each that it extends.
    pub fn lineage<'t>(&'t self, name: &'t Name) -> impl Iterator<Item = &'t Name> {
        std::iter::successors(Some(name), |name| self.get(name).parent())
    }
}

pub fn dim3() -> Name {
    Name { module: Some("cudafor".into()), name: "dim3".into() }
}

/// The kind of an intrinsic type, and 0 for a derived one.
pub fn kind_of(ty: &Type) -> u8 {
    match ty {
        Type::Integer(kind) | Type::Real(kind) | Type::Complex(kind) | Type::Logical(kind) => *kind,
        Type::Character(_) => 1,
        Type::Derived(_) | Type::Class(_) | Type::Assumed | Type::Procedure => 0,
    }
}

pub fn is_numeric(ty: &Type) -> bool {
    matches!(ty, Type::Integer(_) | Type::Real(_) | Type::Complex(_))
}

/// The type in which an operation on these two is done, if they can meet at all.
pub fn common_type(a: &Type, b: &Type) -> Option<Type> {
    use Type::{Character, Complex, Integer, Logical, Real};
    Some(match (a, b) {
        (Integer(a), Integer(b)) => Integer(*a.max(b)),
        (Real(a), Real(b)) => Real(*a.max(b)),
        (Logical(a), Logical(b)) => Logical(*a.max(b)),
        (Character(a), Character(b)) => Character(*a.max(b)),
        (Complex(a), Complex(b) | Real(b)) | (Real(a), Complex(b)) => Complex(*a.max(b)),
        (Integer(_), other @ (Real(_) | Complex(_)))
        | (other @ (Real(_) | Complex(_)), Integer(_)) => other.clone(),
        _ if a == b => a.clone(),
        _ => return None,
    })
}

/// How many elements an array has, saturating.
pub fn element_count(dims: &[Dim]) -> u64 {
    dims.iter().fold(1, |count, dim| count.saturating_mul(dim.extent))
}

/// How many elements a shape has, if that is known.
pub fn shape_count(shape: &[Option<u64>]) -> Option<u64> {
    shape.iter().try_fold(1u64, |count, extent| Some(count.saturating_mul((*extent)?)))
}

pub fn shape_of(dims: &[Dim]) -> Shape {
    dims.iter().map(|dim| Some(dim.extent)).collect()
}

/// How many values `first:last:step` has, saturating at what a 64-bit integer holds.
pub fn trip_count(first: i64, last: i64, step: i64) -> Option<u64> {
    let count =
        (i128::from(last) - i128::from(first) + i128::from(step)).checked_div(step.into())?;
    Some(count.clamp(0, i64::MAX.into()) as u64)
}

/// A name without the procedures and blocks that it is local to.
pub fn short_name(name: &Name) -> &str {
    name.name.rsplit('.').next().unwrap_or_default()
}

/// A type as it is declared, in backquotes.
pub fn describe(ty: &Type) -> String {
    match ty {
        Type::Integer(kind) => format!("`integer({kind})`"),
        Type::Real(kind) => format!("`real({kind})`"),
        Type::Complex(kind) => format!("`complex({kind})`"),
        Type::Logical(kind) => format!("`logical({kind})`"),
        Type::Character(_) => "`character`".to_owned(),
        Type::Derived(name) => format!("`type({})`", short_name(name)),
        Type::Class(name) => format!("`class({})`", name.as_ref().map_or("*", short_name)),
        Type::Assumed => "`type(*)`".to_owned(),
        Type::Procedure => "a procedure".to_owned(),
    }
}

pub fn describe_rank(rank: usize) -> String {
    if rank == 0 { "a scalar".to_owned() } else { format!("an array of rank {rank}") }
}
