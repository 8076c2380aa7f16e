//! How types lie in memory, and constants as bytes.

use std::sync::Arc;

use cuf_abi::*;
use cuf_ir::{Global, Layout, Linkage, Space, Ty};
use cuf_sema::typed::{
    self, Component, Constant, Declarations, Deferred, DerivedType, Memory, Name, Scalar,
    Signature, Type, descriptor_bytes,
};
use cuf_sema::{element_count, short_name};

/// A type with more values in it than this is moved as a whole, and so stays in memory.
const MAX_LEAVES: usize = 32;

/// Answers questions about the types of one file.
#[derive(Clone, Copy)]
pub(crate) struct Types<'a>(pub &'a Declarations);

/// A value known at compile time, as it lies in memory.
#[derive(Clone, Default)]
pub(crate) struct Bytes {
    pub bytes: Vec<u8>,
    /// The addresses in it, by offset.
    pub addresses: Vec<(u64, Address)>,
}

/// An address that only the linker knows.
#[derive(Clone)]
pub(crate) enum Address {
    /// This many bytes into a variable.
    Variable(Name, u64),
    Procedure(Arc<Signature>),
    /// That of a `CufType`.
    Type(Type),
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes { bytes, addresses: Vec::new() }
    }
}

impl Bytes {
    /// Fills `size` bytes at `offset` with copies of `part`.
    pub fn tile(&mut self, offset: u64, size: u64, part: &Bytes) {
        let field = &mut self.bytes[offset as usize..][..size as usize];
        field.iter_mut().zip(part.bytes.iter().cycle()).for_each(|(to, from)| *to = *from);
        if !part.addresses.is_empty() {
            for start in (offset..offset + size).step_by(part.bytes.len()) {
                let moved = part.addresses.iter().map(|(at, to)| (start + at, to.clone()));
                self.addresses.extend(moved);
            }
        }
    }

    pub fn is_zero(&self) -> bool {
        self.addresses.is_empty() && self.bytes.iter().all(|&byte| byte == 0)
    }
}

/// The type in memory of an integer, real or logical, or of each part of a complex.
pub(crate) fn stored(ty: &Type) -> Ty {
    match ty {
        Type::Integer(kind) | Type::Logical(kind) => Ty::int((*kind).into()),
        Type::Real(2) => Ty::F16,
        Type::Real(4) | Type::Complex(4) => Ty::F32,
        Type::Real(_) | Type::Complex(_) => Ty::F64,
        Type::Character(_)
        | Type::Derived(_)
        | Type::Class(_)
        | Type::Assumed
        | Type::Procedure => Ty::Ptr,
    }
}

/// Its type while it is computed with.
pub(crate) fn working(ty: &Type) -> Ty {
    match ty {
        Type::Logical(_) => Ty::I1,
        Type::Real(2) => Ty::F32,
        _ => stored(ty),
    }
}

/// Whether a value of the type is passed by its address.
pub(crate) fn is_aggregate(ty: &Type) -> bool {
    matches!(ty, Type::Complex(_)) || is_pointed_at(ty)
}

/// Whether a `Scalar` of the type is the address of a value, which later stores may change.
pub(crate) fn is_pointed_at(ty: &Type) -> bool {
    matches!(ty, Type::Derived(_) | Type::Character(_) | Type::Class(_) | Type::Assumed)
}

/// Its `CufTypeCode`, as far as that is known before the program runs.
pub(crate) fn code(ty: &Type) -> i64 {
    i64::from(match ty {
        Type::Integer(1) => CUF_TYPE_INTEGER1,
        Type::Integer(2) => CUF_TYPE_INTEGER2,
        Type::Integer(4) => CUF_TYPE_INTEGER4,
        Type::Integer(_) => CUF_TYPE_INTEGER8,
        Type::Logical(1) => CUF_TYPE_LOGICAL1,
        Type::Logical(2) => CUF_TYPE_LOGICAL2,
        Type::Logical(4) => CUF_TYPE_LOGICAL4,
        Type::Logical(_) => CUF_TYPE_LOGICAL8,
        Type::Real(2) => CUF_TYPE_REAL2,
        Type::Real(4) => CUF_TYPE_REAL4,
        Type::Real(_) => CUF_TYPE_REAL8,
        Type::Complex(4) => CUF_TYPE_COMPLEX4,
        Type::Complex(_) => CUF_TYPE_COMPLEX8,
        Type::Character(_) => CUF_TYPE_CHARACTER,
        Type::Derived(name)
            if name.module.as_deref() == Some("iso_c_binding") && &*name.name == "c_ptr" =>
        {
            CUF_TYPE_C_POINTER
        }
        Type::Derived(_) | Type::Class(Some(_)) => CUF_TYPE_DERIVED,
        Type::Class(None) | Type::Assumed | Type::Procedure => CUF_TYPE_OTHER,
    })
}

/// The `CufAllocator` for data with this attribute.
pub(crate) fn allocator(memory: Memory) -> u32 {
    match memory {
        Memory::Host => CUF_ALLOCATOR_HOST,
        Memory::Pinned => CUF_ALLOCATOR_PINNED,
        Memory::Device | Memory::Constant | Memory::Shared => CUF_ALLOCATOR_DEVICE,
        Memory::Managed => CUF_ALLOCATOR_MANAGED,
        Memory::Unified => CUF_ALLOCATOR_UNIFIED,
    }
}

/// Whether the descriptor for a declared type has a `CufAddendum`.
pub(crate) fn has_addendum(ty: &Type) -> bool {
    descriptor_bytes(ty, 0) > size_of::<CufDescriptor>() as u64
}

/// The eight bytes of a descriptor from `version` to `extra`.
pub(crate) fn tags(ty: &Type, rank: usize, deferred: Option<Deferred>, memory: Memory) -> i64 {
    let attribute = match deferred {
        Some(Deferred { pointer: true, .. }) => CUF_ATTRIBUTE_POINTER,
        Some(_) => CUF_ATTRIBUTE_ALLOCATABLE,
        None => CUF_ATTRIBUTE_OTHER,
    };
    let addendum = if has_addendum(ty) { CUF_HAS_ADDENDUM } else { 0 };
    let extra = allocator(memory) << CUF_ALLOCATOR_SHIFT | addendum;
    let [a, b, c, d] = CUF_DESCRIPTOR_VERSION.to_le_bytes();
    i64::from_le_bytes([a, b, c, d, rank as u8, code(ty) as u8, attribute as u8, extra as u8])
}

/// The bits of a value that `real(2)` holds exactly. Moving it to that type's exponent bias leaves
/// them in the middle of an `f32`, subnormals included.
fn half_bits(value: f64) -> u16 {
    let magnitude = (value.abs() * 2f64.powi(15 - 127)) as f32;
    (magnitude.to_bits() >> 13) as u16 & 0x7fff | u16::from(value.is_sign_negative()) << 15
}

impl<'a> Types<'a> {
    /// That of a value. Where only the running program knows the size, it is the least possible.
    pub fn layout(self, ty: &Type) -> Layout {
        match ty {
            Type::Complex(kind) => Layout { size: 2 * u64::from(*kind), align: (*kind).into() },
            Type::Character(length) => Layout { size: length.unwrap_or(0).into(), align: 1 },
            Type::Derived(name) | Type::Class(Some(name)) => {
                Layout { size: self.0.types[name].size, align: self.0.types[name].align }
            }
            Type::Class(None) | Type::Assumed => Layout { size: 0, align: 1 },
            _ => Layout::of(stored(ty)),
        }
    }

    pub fn array_layout(self, ty: &Type, count: u64) -> Layout {
        let one = self.layout(ty);
        Layout { size: one.size.saturating_mul(count), ..one }
    }

    /// That of a variable or a component.
    pub fn object_layout(
        self,
        ty: &Type,
        dims: &[typed::Dim],
        deferred: Option<Deferred>,
    ) -> Layout {
        match deferred {
            Some(deferred) => Layout { size: descriptor_bytes(ty, deferred.rank.into()), align: 8 },
            None => self.array_layout(ty, element_count(dims)),
        }
    }

    /// The declared type, if it is derived.
    pub fn derived(self, ty: &Type) -> Option<&'a DerivedType> {
        match ty {
            Type::Derived(name) | Type::Class(Some(name)) => Some(&self.0.types[name]),
            _ => None,
        }
    }

    pub fn components(self, ty: &Type) -> &'a [Component] {
        self.derived(ty).map_or(&[], |derived| &derived.components)
    }

    /// The type that this one extends.
    pub fn parent(self, ty: &Type) -> Option<&'a Type> {
        self.derived(ty).filter(|derived| derived.extends).map(|derived| &derived.components[0].ty)
    }

    /// Whether `test` holds for a derived type, or for that of any component that lies within it.
    fn within(self, ty: &Type, test: &impl Fn(&DerivedType) -> bool) -> bool {
        self.derived(ty).is_some_and(|derived| {
            let mut inside = derived.components.iter().filter(|part| part.deferred.is_none());
            test(derived) || inside.any(|part| self.within(&part.ty, test))
        })
    }

    /// Whether a value may have allocatable components, which a copy of its bytes would share.
    pub fn owns(self, ty: &Type) -> bool {
        let allocatable = |part: &Component| part.deferred.is_some_and(|it| !it.pointer);
        matches!(ty, Type::Class(_))
            || self.within(ty, &|derived| derived.components.iter().any(allocatable))
    }

    /// Whether a value may need more than forgetting at the end of its life.
    pub fn needs_destroying(self, ty: &Type) -> bool {
        self.owns(ty) || self.within(ty, &|derived| !derived.finals.is_empty())
    }

    /// Whether assignment of the type calls the defined assignment of a component.
    pub fn assigns_by_component(self, ty: &Type) -> bool {
        let defined = |part: &Component| {
            part.deferred.is_none_or(|it| !it.pointer)
                && matches!(part.ty, Type::Derived(_))
                && self.derived(&part.ty).is_some_and(|derived| derived.assignment.is_some())
        };
        self.within(ty, &|derived| derived.components.iter().any(defined))
    }

    /// Whether copying or ending a value surely calls none of the program's procedures.
    pub fn is_inert(self, ty: &Type) -> bool {
        let (mut seen, mut work) = (Vec::new(), vec![ty]);
        while let Some(ty) = work.pop() {
            let calls = |it: &DerivedType| !it.finals.is_empty() || it.assignment.is_some();
            if matches!(ty, Type::Class(_)) || self.derived(ty).is_some_and(calls) {
                return false;
            }
            if !seen.contains(&ty) {
                seen.push(ty);
                let parts = self.components(ty).iter();
                work.extend(
                    parts.filter(|it| it.deferred.is_none_or(|it| !it.pointer)).map(|it| &it.ty),
                );
            }
        }
        true
    }

    pub fn has_device_parts(self, ty: &Type) -> bool {
        typed::has_device_parts(ty, &|name| &self.0.types[name])
    }

    /// Whether fresh memory of the type must be given a value.
    pub fn has_default(self, ty: &Type) -> bool {
        let given = |part: &Component| {
            part.initial.is_some() || part.deferred.is_some() || part.ty == Type::Procedure
        };
        matches!(ty, Type::Class(_))
            || self.within(ty, &|derived| derived.components.iter().any(given))
    }

    /// The offset and type of each value in a type, if there are few.
    pub fn leaves(self, ty: &Type) -> Option<Vec<(u64, Ty)>> {
        match ty {
            Type::Complex(kind) => Some(vec![(0, stored(ty)), ((*kind).into(), stored(ty))]),
            Type::Character(length) => length
                .filter(|&length| length as usize <= MAX_LEAVES)
                .map(|length| (0..length.into()).map(|offset| (offset, Ty::I8)).collect()),
            Type::Class(_) | Type::Assumed => None,
            Type::Derived(_) => {
                let mut leaves = Vec::new();
                for component in self.components(ty) {
                    if component.deferred.is_some() {
                        return None;
                    }
                    let (inner, size) =
                        (self.leaves(&component.ty)?, self.layout(&component.ty).size);
                    let count = if inner.is_empty() { 0 } else { element_count(&component.dims) };
                    for start in (0..count).map(|index| component.offset + index * size) {
                        leaves.extend(inner.iter().map(|&(offset, ty)| (start + offset, ty)));
                        if leaves.len() > MAX_LEAVES {
                            return None;
                        }
                    }
                }
                Some(leaves)
            }
            _ => Some(vec![(0, stored(ty))]),
        }
    }

    pub fn encode(self, constant: &Constant) -> Bytes {
        let ty = &constant.ty;
        let size = self.layout(ty).size as usize;
        let real = |value: f64| match stored(ty) {
            Ty::F16 => half_bits(value).to_le_bytes().to_vec(),
            Ty::F32 => (value as f32).to_le_bytes().to_vec(),
            _ => value.to_le_bytes().to_vec(),
        };
        let mut all = Bytes::default();
        for scalar in constant.elements.iter() {
            let start = all.bytes.len() as u64;
            all.bytes.extend(match scalar {
                Scalar::Integer(value) => value.to_le_bytes()[..size].to_vec(),
                Scalar::Logical(value) => u64::from(*value).to_le_bytes()[..size].to_vec(),
                Scalar::Real(value) => real(*value),
                Scalar::Complex(re, im) => [real(*re), real(*im)].concat(),
                Scalar::Character(text) => text.clone(),
                Scalar::Derived(values) => {
                    let value = self.assemble(ty, values.iter().map(Some));
                    all.addresses
                        .extend(value.addresses.into_iter().map(|(at, to)| (start + at, to)));
                    value.bytes
                }
                Scalar::Procedure(target) => {
                    all.addresses.push((start, Address::Procedure(target.clone())));
                    vec![0; 8]
                }
                Scalar::Null | Scalar::Target(_) => vec![0; size],
            });
        }
        all
    }

    /// The initial value of a variable or a component: for an array, maybe of just one element.
    pub fn initial(
        self,
        ty: &Type,
        deferred: Option<Deferred>,
        memory: Memory,
        given: Option<&Constant>,
    ) -> Bytes {
        match (deferred, given) {
            (Some(deferred), _) => self.descriptor(ty, deferred, memory, given),
            (None, Some(value)) => self.encode(value),
            (None, None) if self.has_default(ty) => self.default_value(ty),
            (None, None) => Bytes::default(),
        }
    }

    /// The allocator is part of a descriptor's initial value, so default initialization keeps it.
    fn descriptor(
        self,
        ty: &Type,
        deferred: Deferred,
        memory: Memory,
        given: Option<&Constant>,
    ) -> Bytes {
        let rank = usize::from(deferred.rank);
        let mut words =
            vec![0, self.layout(ty).size as i64, tags(ty, rank, Some(deferred), memory)];
        let mut addresses = Vec::new();
        if let Some([Scalar::Target(target)]) = given.map(|value| &*value.elements) {
            words[1] = self.layout(&target.ty).size as i64;
            addresses.push((0, Address::Variable(target.variable.clone(), target.offset)));
            for (dim, stride) in &target.dims {
                words.extend([dim.lower, dim.extent as i64, *stride]);
            }
            if let Type::Class(_) = ty {
                addresses.push((8 * words.len() as u64, Address::Type(target.ty.clone())));
            }
        }
        words.resize(descriptor_bytes(ty, rank) as usize / 8, 0);
        Bytes { bytes: words.into_iter().flat_map(i64::to_le_bytes).collect(), addresses }
    }

    /// A derived type's default initialization, with zeros where it has none.
    pub fn default_value(self, ty: &Type) -> Bytes {
        self.assemble(ty, self.components(ty).iter().map(|part| part.initial.as_ref()))
    }

    fn assemble<'c>(self, ty: &Type, values: impl Iterator<Item = Option<&'c Constant>>) -> Bytes {
        let mut whole = Bytes::from(vec![0; self.layout(ty).size as usize]);
        for (part, value) in self.components(ty).iter().zip(values) {
            let size = self.object_layout(&part.ty, &part.dims, part.deferred).size;
            whole.tile(
                part.offset,
                size,
                &self.initial(&part.ty, part.deferred, part.memory, value),
            );
        }
        whole
    }

    /// The size and the initial value of a variable with static storage. What is left out is zero.
    pub fn static_value(self, name: &Name) -> (Layout, Bytes) {
        let global = &self.0.globals[name];
        let layout = self.object_layout(&global.ty, &global.dims, global.deferred);
        let part =
            self.initial(&global.ty, global.deferred, global.memory, global.initial.as_ref());
        if part.is_zero() {
            return (layout, Bytes::default());
        }
        let mut whole = Bytes::from(vec![0; layout.size as usize]);
        whole.tile(0, layout.size, &part);
        (layout, whole)
    }

    /// A variable in device memory.
    pub fn global(self, name: &Name) -> Global {
        let (layout, value) = self.static_value(name);
        // Only the host changes its own variables, such as a module's descriptors. Kernels read a copy.
        let global = &self.0.globals[name];
        let constant = global.memory == Memory::Constant || !global.is_on_device();
        Global {
            name: short_name(name).to_owned(),
            space: if constant { Space::Constant } else { Space::Device },
            layout,
            initial: value.bytes,
            links: Vec::new(),
            linkage: if global.is_on_device() { Linkage::Private } else { Linkage::Merged },
        }
    }
}
