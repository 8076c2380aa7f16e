//! Loads and stores of one value of any type.

use cuf_ir::{Access, Cast, Compare, Op, Ty, Value};
use cuf_sema::typed::Type;

use crate::array::Scalar;
use crate::place::Place;
use crate::{Lowerer, data};

impl<'a> Lowerer<'a> {
    pub fn load(&mut self, place: &Place<'a>) -> Scalar {
        let ty = data::stored(&place.ty);
        match place.ty {
            Type::Derived(_) | Type::Character(_) => place.address.into(),
            Type::Complex(_) => {
                Scalar::Complex(self.load_leaf(place, 0, ty), self.load_leaf(place, ty.bytes(), ty))
            }
            _ => {
                let bits = self.load_leaf(place, 0, ty);
                self.unpack(bits, &place.ty).into()
            }
        }
    }

    pub fn store(&mut self, place: &Place<'a>, value: Scalar) {
        match (&place.ty, value) {
            (_, Scalar::Complex(re, im)) => {
                self.store_leaf(place, 0, re);
                self.store_leaf(place, self.b.ty(im).bytes(), im);
            }
            (Type::Derived(_), Scalar::One(from)) => match self.types.leaves(&place.ty) {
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
                    let layout = self.types.layout(&place.ty);
                    let bytes = self.b.long(layout.size as i64);
                    self.b.emit(
                        Op::Copy(layout.align as u32),
                        &[place.address, from, bytes],
                        Ty::Void,
                    );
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
        self.b.emit(Op::Load(access(place)), &[address], ty)
    }

    fn store_leaf(&mut self, place: &Place<'a>, offset: u64, value: Value) {
        let address = self.b.field(place.address, offset);
        self.b.emit(Op::Store(access(place)), &[address, value], Ty::Void);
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
}

fn access(place: &Place<'_>) -> Access {
    if place.volatile { Access::Volatile } else { Access::Plain }
}
