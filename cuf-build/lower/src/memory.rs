//! Loads and stores of one value of any type.

use cuf_ir::{Access, Cast, Compare, Op, Ty, Value};
use cuf_sema::typed::Type;

use crate::array::Scalar;
use crate::mold::Mold;
use crate::place::Place;
use crate::{Lowerer, data};

impl<'a> Lowerer<'a> {
    pub fn load(&mut self, place: &Place<'a>) -> Scalar {
        let ty = data::stored(&place.ty);
        match place.ty {
            Type::Character(_) => Scalar::Text(place.address, self.element_bytes(place)),
            Type::Derived(_) | Type::Class(_) | Type::Assumed => place.address.into(),
            Type::Complex(_) => {
                Scalar::Complex(self.load_leaf(place, 0, ty), self.load_leaf(place, ty.bytes(), ty))
            }
            _ => {
                let bits = self.load_leaf(place, 0, ty);
                self.unpack(bits, &place.ty).into()
            }
        }
    }

    /// Stores a value of its own in memory that holds nothing that needs destroying.
    pub fn store(&mut self, place: &Place<'a>, value: Scalar) {
        let place = if place.dims.is_empty() {
            place
        } else {
            &Place { dims: Vec::new(), ..place.clone() }
        };
        self.move_value(place, value);
        self.detach(place);
    }

    /// Copies the bytes of each element.
    pub fn move_elements(&mut self, to: &Place<'a>, from: &Place<'a>) {
        self.for_each(&to.extents(), &mut |l, index| {
            let (to, from) = (l.element(to, index), l.element(from, index));
            let value = l.load(&from);
            l.move_value(&to, value);
        });
    }

    /// The two may overlap.
    pub fn copy_bytes(&mut self, to: Value, from: Value, bytes: Value, align: u64) {
        if self.b.known(bytes) != Some(0) {
            self.b.emit(Op::Copy(align as u32), &[to, from, bytes], Ty::Void);
        }
    }

    pub fn clear(&mut self, address: Value, mold: impl Into<Mold>, count: Value) {
        let mold = mold.into();
        let bytes = self.bytes(&mold, count);
        self.clear_bytes(address, bytes, self.types.layout(&mold.ty).align);
    }

    pub fn clear_bytes(&mut self, address: Value, bytes: Value, align: u64) {
        self.b.emit(Op::Clear(align as u32), &[address, bytes], Ty::Void);
    }

    /// Stores the bytes of a value, and so shares its allocatable components.
    pub fn move_value(&mut self, place: &Place<'a>, value: Scalar) {
        match (&place.ty, value) {
            (_, Scalar::Text(..)) => self.store_text(place, value),
            (_, Scalar::Complex(re, im)) => {
                self.store_leaf(place, 0, re);
                self.store_leaf(place, self.b.ty(im).bytes(), im);
            }
            (Type::Derived(_) | Type::Class(_) | Type::Assumed, Scalar::One(from)) => match self
                .types
                .leaves(&place.ty)
            {
                Some(leaves) => {
                    let from = Place::scalar(from, &place.ty);
                    let values: Vec<_> = leaves
                        .iter()
                        .map(|&(offset, ty)| self.load_leaf(&from, offset, ty))
                        .collect();
                    leaves
                        .iter()
                        .zip(values)
                        .for_each(|(&(offset, _), value)| self.store_leaf(place, offset, value));
                }
                None => {
                    let bytes = self.element_bytes(place);
                    self.copy_bytes(place.address, from, bytes, self.types.layout(&place.ty).align);
                }
            },
            (ty, Scalar::One(value)) => {
                let bits = self.pack(value, ty);
                self.store_leaf(place, 0, bits);
            }
        }
    }

    pub fn load_leaf(&mut self, place: &Place<'a>, offset: u64, ty: Ty) -> Value {
        let address = self.b.field(place.address, offset);
        self.b.emit(Op::Load(self.access(place)), &[address], ty)
    }

    pub fn store_leaf(&mut self, place: &Place<'a>, offset: u64, value: Value) {
        let address = self.b.field(place.address, offset);
        self.b.emit(Op::Store(self.access(place)), &[address, value], Ty::Void);
    }

    /// An integer, real or logical as it is computed with, from how it is stored.
    pub fn unpack(&mut self, bits: Value, ty: &Type) -> Value {
        match ty {
            Type::Logical(_) => self.b.compare_const(Compare::Ne, bits, 0),
            _ => self.b.cast(Cast::Float, bits, data::working(ty)),
        }
    }

    /// The reverse of `unpack`.
    pub fn pack(&mut self, value: Value, ty: &Type) -> Value {
        self.b.cast(
            if matches!(ty, Type::Logical(_)) { Cast::Unsigned } else { Cast::Float },
            value,
            data::stored(ty),
        )
    }

    /// A kernel may have a place of its host's, and what that knew does not hold there.
    fn access(&self, place: &Place<'_>) -> Access {
        match place.volatile {
            true => Access::Volatile,
            false if self.on_host => place.access,
            false => Access::Plain,
        }
    }
}
