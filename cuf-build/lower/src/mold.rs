//! The type of a place's or a value's elements, with what only the running program knows of it.

use cuf_ir::Value;
use cuf_sema::typed::Type;

use crate::Lowerer;
use crate::array::Array;
use crate::place::Place;

/// What a declared type leaves open.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dynamic {
    /// The bytes in an element, an `I64`. Text of unknown length, a class and `type(*)` have it.
    pub bytes: Option<Value>,
    /// The address of the `CufType` of a class.
    pub class: Option<Value>,
}

/// All that is needed to make room for an element.
#[derive(Clone)]
pub(crate) struct Mold {
    pub ty: Type,
    pub dynamic: Dynamic,
}

impl Mold {
    pub fn text(length: Value) -> Mold {
        Mold { ty: Type::Character(None), dynamic: Dynamic { bytes: Some(length), class: None } }
    }
}

impl From<Type> for Mold {
    fn from(ty: Type) -> Self {
        Mold { ty, dynamic: Dynamic::default() }
    }
}

impl From<&Type> for Mold {
    fn from(ty: &Type) -> Self {
        ty.clone().into()
    }
}

impl From<&Mold> for Mold {
    fn from(mold: &Mold) -> Self {
        mold.clone()
    }
}

impl From<&Place<'_>> for Mold {
    fn from(place: &Place<'_>) -> Self {
        Mold { ty: place.ty.clone(), dynamic: place.dynamic }
    }
}

impl From<&Array<'_>> for Mold {
    fn from(array: &Array<'_>) -> Self {
        Mold { ty: array.ty.clone(), dynamic: array.dynamic }
    }
}

/// Whether the size of a value is known only at run time.
pub(crate) fn is_unsized(ty: &Type) -> bool {
    matches!(ty, Type::Character(None) | Type::Class(_) | Type::Assumed)
}

impl<'a> Lowerer<'a> {
    /// The bytes in one element, which for text is its length.
    pub fn element_bytes(&mut self, mold: impl Into<Mold>) -> Value {
        let Mold { ty, dynamic } = mold.into();
        dynamic.bytes.unwrap_or_else(|| {
            assert!(!is_unsized(&ty), "the size of {ty:?} is not known");
            self.b.long(self.types.layout(&ty).size as i64)
        })
    }

    pub fn bytes(&mut self, mold: impl Into<Mold>, count: Value) -> Value {
        let size = self.element_bytes(mold);
        self.product(&[count, size])
    }

    /// The address of the `CufType` of the elements.
    pub fn dynamic_type(&mut self, mold: impl Into<Mold>) -> Value {
        let Mold { ty, dynamic } = mold.into();
        dynamic.class.unwrap_or_else(|| self.type_table(&ty))
    }

    /// The same elements under another declared type.
    pub fn recast(&mut self, mold: impl Into<Mold>, ty: &Type) -> Mold {
        let mold = mold.into();
        let dynamic = Dynamic {
            bytes: is_unsized(ty).then(|| self.element_bytes(&mold)),
            class: matches!(ty, Type::Class(_)).then(|| self.dynamic_type(&mold)),
        };
        Mold { ty: ty.clone(), dynamic }
    }

    /// The same memory under another declared type.
    pub fn view(&mut self, place: Place<'a>, ty: &Type) -> Place<'a> {
        let mold = self.recast(&place, ty);
        place.with(mold)
    }
}
