//! How types lie in memory, and constants as bytes.

use cuf_ir::{Global, Layout, Space, Ty};
use cuf_sema::typed::{Component, Constant, Declarations, Name, Scalar, Type};
use cuf_sema::{element_count, short_name};

/// A type with more values in it than this is moved as a whole, and so stays in memory.
const MAX_LEAVES: usize = 32;

/// Answers questions about the types of one file.
#[derive(Clone, Copy)]
pub(crate) struct Types<'a>(pub &'a Declarations);

/// The type in memory of an integer, real or logical, or of each part of a complex.
pub(crate) fn stored(ty: &Type) -> Ty {
    match ty {
        Type::Integer(kind) | Type::Logical(kind) => Ty::int((*kind).into()),
        Type::Real(2) => Ty::F16,
        Type::Real(4) | Type::Complex(4) => Ty::F32,
        Type::Real(_) | Type::Complex(_) => Ty::F64,
        Type::Character(_) | Type::Derived(_) => Ty::Ptr,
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
    matches!(ty, Type::Complex(_) | Type::Derived(_))
}

/// The bits of a value that `real(2)` holds exactly. Moving it to that type's exponent bias leaves
/// them in the middle of an `f32`, subnormals included.
fn half_bits(value: f64) -> u16 {
    let magnitude = (value.abs() * 2f64.powi(15 - 127)) as f32;
    (magnitude.to_bits() >> 13) as u16 & 0x7fff | u16::from(value.is_sign_negative()) << 15
}

impl<'a> Types<'a> {
    pub fn layout(self, ty: &Type) -> Layout {
        match ty {
            Type::Complex(kind) => Layout { size: 2 * u64::from(*kind), align: (*kind).into() },
            Type::Character(length) => Layout { size: (*length).into(), align: 1 },
            Type::Derived(name) => {
                Layout { size: self.0.types[name].size, align: self.0.types[name].align }
            }
            _ => Layout::of(stored(ty)),
        }
    }

    pub fn array_layout(self, ty: &Type, count: u64) -> Layout {
        let one = self.layout(ty);
        Layout { size: one.size.saturating_mul(count), ..one }
    }

    pub fn components(self, ty: &Type) -> &'a [Component] {
        match ty {
            Type::Derived(name) => &self.0.types[name].components,
            _ => &[],
        }
    }

    /// The offset and type of each value in a type, if there are few.
    pub fn leaves(self, ty: &Type) -> Option<Vec<(u64, Ty)>> {
        match ty {
            Type::Complex(kind) => Some(vec![(0, stored(ty)), ((*kind).into(), stored(ty))]),
            Type::Derived(_) => {
                let mut leaves = Vec::new();
                for component in self.components(ty) {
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

    pub fn encode(self, constant: &Constant) -> Vec<u8> {
        let ty = &constant.ty;
        let size = self.layout(ty).size as usize;
        let real = |value: f64| match stored(ty) {
            Ty::F16 => half_bits(value).to_le_bytes().to_vec(),
            Ty::F32 => (value as f32).to_le_bytes().to_vec(),
            _ => value.to_le_bytes().to_vec(),
        };
        let element = |scalar: &Scalar| match scalar {
            Scalar::Integer(value) => value.to_le_bytes()[..size].to_vec(),
            Scalar::Logical(value) => u64::from(*value).to_le_bytes()[..size].to_vec(),
            Scalar::Real(value) => real(*value),
            Scalar::Complex(re, im) => [real(*re), real(*im)].concat(),
            Scalar::Character(text) => text.clone(),
            Scalar::Derived(values) => {
                self.assemble(ty, values.iter().map(|value| Some(self.encode(value))))
            }
        };
        constant.elements.iter().flat_map(element).collect()
    }

    /// The bytes of a type's default initialization, if it has any.
    pub fn default_value(self, ty: &Type) -> Option<Vec<u8>> {
        let initial = |component: &Component| match &component.initial {
            Some(value) => Some(self.encode(value)),
            None => self.default_value(&component.ty),
        };
        let parts: Vec<_> = self.components(ty).iter().map(initial).collect();
        parts.iter().any(Option::is_some).then(|| self.assemble(ty, parts.into_iter()))
    }

    /// A derived type from the bytes of its components. Those of one element stand for them all.
    fn assemble(self, ty: &Type, parts: impl Iterator<Item = Option<Vec<u8>>>) -> Vec<u8> {
        let mut bytes = vec![0; self.layout(ty).size as usize];
        for (component, part) in self.components(ty).iter().zip(parts) {
            let size = self.array_layout(&component.ty, element_count(&component.dims)).size;
            let field = &mut bytes[component.offset as usize..][..size as usize];
            field
                .iter_mut()
                .zip(part.unwrap_or_default().iter().cycle())
                .for_each(|(to, from)| *to = *from);
        }
        bytes
    }

    pub fn global(self, name: &Name) -> Global {
        let global = &self.0.globals[name];
        let layout = self.array_layout(&global.ty, element_count(&global.dims));
        let pattern = global
            .initial
            .as_ref()
            .map(|value| self.encode(value))
            .or_else(|| self.default_value(&global.ty));
        let pattern =
            pattern.filter(|bytes| bytes.iter().any(|&byte| byte != 0)).unwrap_or_default();
        Global {
            name: short_name(name).to_owned(),
            space: if global.constant { Space::Constant } else { Space::Device },
            layout,
            initial: pattern.into_iter().cycle().take(layout.size as usize).collect(),
        }
    }
}
