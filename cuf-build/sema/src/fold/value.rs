//! Views of constants, their elements and their bounds.

use std::sync::Arc;

use crate::typed::{Constant, Dim, Scalar, Type};

impl Dim {
    pub(crate) fn upper(self) -> i64 {
        self.lower.wrapping_add_unsigned(self.extent).wrapping_sub(1)
    }
}

impl Constant {
    pub(crate) fn scalar(ty: Type, value: Scalar) -> Self {
        Self { ty, dims: Vec::new(), elements: Arc::new([value]) }
    }

    pub(crate) fn extents(&self) -> Vec<u64> {
        self.dims.iter().map(|dim| dim.extent).collect()
    }

    /// Whether all its bytes are surely zero.
    pub(crate) fn is_zero(&self) -> bool {
        self.elements.iter().all(|element| match element {
            Scalar::Integer(0) | Scalar::Logical(false) => true,
            Scalar::Real(x) => x.to_bits() == 0,
            Scalar::Complex(x, y) => x.to_bits() | y.to_bits() == 0,
            Scalar::Character(text) => text.iter().all(|&byte| byte == 0),
            Scalar::Derived(components) => components.iter().all(Constant::is_zero),
            _ => false,
        })
    }

    /// The element at this position. A scalar has the same at every one.
    pub(crate) fn at(&self, position: usize) -> &Scalar {
        &self.elements[if self.dims.is_empty() { 0 } else { position }]
    }
}

/// Views of a value whose type is already checked.
impl Scalar {
    pub(crate) fn integer(&self) -> i64 {
        if let Scalar::Integer(value) = self { *value } else { self.truth().into() }
    }

    pub(crate) fn text(&self) -> &[u8] {
        if let Scalar::Character(text) = self { text } else { &[] }
    }

    pub(crate) fn truth(&self) -> bool {
        *self == Scalar::Logical(true)
    }

    pub(crate) fn parts(&self) -> (f64, f64) {
        match self {
            Scalar::Real(x) => (*x, 0.0),
            Scalar::Complex(x, y) => (*x, *y),
            _ => (self.integer() as f64, 0.0),
        }
    }
}
