//! Kinds, the layout of derived types, and how types are named in messages.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::interface::{Obstacle, Protocol};
use crate::typed::{
    Component, Constant, Deferred, DerivedType, Dim, Name, Origin, Scalar, Shape, Type,
    descriptor_bytes,
};

pub const INTEGER: Type = Type::Integer(4);
pub const LOGICAL: Type = Type::Logical(4);

/// A derived type, with what only analysis needs to know of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TypeInfo {
    pub layout: DerivedType,
    /// The components that only its module may name.
    pub private: Vec<String>,
    /// Its type-bound procedures and generics, inherited ones included.
    pub bindings: Vec<String>,
    /// How many types deep it is.
    pub depth: usize,
    /// How many components it has, with those of its components.
    pub parts: u64,
    /// Likewise, counting each element of an array.
    pub values: u64,
    /// Whether a component has a default value, as an allocatable or a pointer always does.
    pub has_default: bool,
    /// Whether all of those are zeros.
    pub starts_as_zeros: bool,
    /// Its own specific bindings and procedure pointer components.
    pub methods: Vec<Method>,
    /// Its own generic bindings, each with the name of one specific.
    pub generics: Vec<(String, String)>,
    /// How many specific bindings it has, inherited ones included.
    pub slots: usize,
    /// The procedures that it binds or is finalized by.
    pub procedures: Vec<Name>,
    pub is_abstract: bool,
    /// Whether it has `sequence` or `bind(c)`, so that a like definition elsewhere is the same type.
    pub structural: bool,
    /// What keeps it out of device code.
    pub host_only: Option<String>,
    /// Whether only its name is known so far.
    pub pending: bool,
    /// Why its definition gave no components. A pointer to it may still be declared.
    pub obstacle: Option<Obstacle>,
}

/// A procedure that is called through an object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Method {
    pub name: String,
    /// Its place in `DerivedType::bindings`, or nothing for a component.
    pub slot: Option<usize>,
    pub pass: Pass,
    pub deferred: bool,
    pub overridable: bool,
    pub private: bool,
    /// Nothing until it is resolved, or if that failed.
    pub protocol: Option<Protocol>,
}

/// Which dummy takes the object that a procedure is called through.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Pass {
    Nothing,
    First,
    Named(String),
}

impl TypeInfo {
    /// Lays the components out as C would. A size that overflows saturates.
    pub fn new(origin: Origin, mut components: Vec<Component>, types: &Types) -> Self {
        let (mut size, mut align, mut depth) = (0u64, 1, 1);
        let (mut parts, mut values, mut has_default) = (0u64, 0u64, false);
        let mut starts_as_zeros = true;
        for component in &mut components {
            let (bytes, alignment) =
                types.storage(&component.ty, &component.dims, component.deferred);
            component.offset = size.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
            size = component.offset.saturating_add(bytes);
            align = align.max(alignment);
            let mut each = 1u64;
            if let (Type::Derived(name), None) = (&component.ty, component.deferred) {
                let inner = types.get(name);
                depth = depth.max(inner.depth + 1);
                parts = parts.saturating_add(inner.parts);
                each = each.saturating_add(inner.values);
                has_default |= inner.has_default;
            }
            parts = parts.saturating_add(1);
            values = values.saturating_add(each.saturating_mul(element_count(&component.dims)));
            has_default |= component.initial.is_some()
                || component.deferred.is_some()
                || component.ty == Type::Procedure;
            starts_as_zeros &= match &component.initial {
                _ if component.deferred.is_some() => false,
                Some(value) => value.is_zero(),
                None => types.starts_as_zeros(&component.ty),
            };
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
        Self {
            layout,
            private: Vec::new(),
            bindings: Vec::new(),
            depth,
            parts,
            values,
            has_default,
            starts_as_zeros,
            methods: Vec::new(),
            generics: Vec::new(),
            slots: 0,
            procedures: Vec::new(),
            is_abstract: false,
            structural: false,
            host_only: None,
            pending: false,
            obstacle: None,
        }
    }

    pub fn parent(&self) -> Option<&Name> {
        self.layout.parent()
    }
}

/// The derived types that a file has met.
///
/// Invariant: a type enters, if only by name, before anything of that type is analyzed, so
/// looking one up cannot fail.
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

    /// The size and the alignment of a variable or a component: its descriptor's, if it has one.
    pub fn storage(&self, ty: &Type, dims: &[Dim], deferred: Option<Deferred>) -> (u64, u64) {
        match deferred {
            Some(deferred) => (descriptor_bytes(ty, deferred.rank.into()), 8),
            None => (self.bytes(ty, dims), self.align_of(ty)),
        }
    }

    /// How many elements a value counts as, so that a limit on those bounds memory too.
    pub fn weight(&self, ty: &Type) -> u64 {
        let values = if let Type::Derived(name) = ty { self.get(name).values } else { 0 };
        self.size_of(ty).div_ceil(16).max(values).max(1)
    }

    /// Whether a variable that is given no value starts with all its bytes zero.
    pub fn starts_as_zeros(&self, ty: &Type) -> bool {
        !matches!(ty, Type::Derived(name) if !self.get(name).starts_as_zeros)
    }

    fn align_of(&self, ty: &Type) -> u64 {
        match ty {
            Type::Derived(name) => self.get(name).layout.align,
            Type::Procedure => 8,
            _ => u64::from(kind_of(ty)).max(1),
        }
    }

    /// Whether two names stand for one type.
    pub fn is_same(&self, a: &Name, b: &Name) -> bool {
        let (one, other) = (self.get(a), self.get(b));
        let alike = |(x, y): (&Component, &Component)| {
            (&x.name, &x.dims, x.deferred) == (&y.name, &y.dims, y.deferred)
                && match (&x.ty, &y.ty) {
                    (Type::Derived(x), Type::Derived(y)) if short_name(x) != short_name(y) => false,
                    (Type::Derived(a), Type::Derived(b)) => {
                        x.deferred.is_some() || self.is_same(a, b)
                    }
                    (x, y) => x == y,
                }
        };
        a == b
            || one.structural
                && other.structural
                && short_name(a) == short_name(b)
                && one.layout.components.len() == other.layout.components.len()
                && one.layout.components.iter().zip(&other.layout.components).all(alike)
    }

    /// Whether something declared as `wanted` may stand for an object of type `given`.
    pub fn is_compatible(&self, wanted: &Type, given: &Type) -> bool {
        match (wanted, given) {
            (Type::Class(None), _) => !matches!(given, Type::Procedure | Type::Assumed),
            (Type::Assumed, _) => *given != Type::Procedure,
            (Type::Class(Some(ancestor)), Type::Derived(name) | Type::Class(Some(name))) => {
                self.lineage(name).any(|name| name == ancestor)
            }
            (Type::Derived(a), Type::Derived(b) | Type::Class(Some(b))) => self.is_same(a, b),
            (Type::Character(_), Type::Character(_)) => true,
            _ => wanted == given,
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

/// The derived type that `type` or `class` names.
pub fn declared_name(ty: &Type) -> Option<&Name> {
    match ty {
        Type::Derived(name) | Type::Class(Some(name)) => Some(name),
        _ => None,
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
        (Character(a), Character(b)) => Character(a.zip(*b).map(|(a, b)| a.max(b))),
        (Type::Derived(a) | Type::Class(Some(a)), Type::Derived(b) | Type::Class(Some(b)))
            if a == b =>
        {
            Type::Derived(a.clone())
        }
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
