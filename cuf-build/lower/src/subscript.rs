//! Subscripts: the element or section that they pick out of a place, and the checks of their bounds.

use cuf_ir::{Binary, Cast, Compare, FaultKind, Ty, Value};
use cuf_sema::typed::{ExprId, Subscript, Type};

use crate::Lowerer;
use crate::array::Array;
use crate::mold::Mold;
use crate::place::{Dim, Place};

/// One dimension of a named array, for messages.
struct Axis<'n> {
    name: &'n str,
    number: usize,
    rank: usize,
}

impl<'a> Lowerer<'a> {
    /// An element or section of `whole`, which is `base`, and how many bytes into it that starts.
    pub fn subscript(
        &mut self,
        mut whole: Place<'a>,
        base: ExprId,
        subscripts: &[Subscript],
    ) -> (Place<'a>, Value) {
        let name = self.name_of(base);
        let rank = subscripts.len();
        let mut own = whole.dims.split_off(whole.dims.len() - rank);
        let storage = whole.storage.take().filter(|_| rank > 1);
        let is_element =
            subscripts.iter().all(|subscript| matches!(subscript, Subscript::Element(_)));
        if let Some(storage) = storage.filter(|_| !is_element) {
            own[rank - 1].extent = self.columns(&own, storage);
        }
        let mut offset = self.b.long(0);
        let mut reach = offset;
        let mut empty = self.b.flag(false);
        for (number, (dim, subscript)) in own.iter().zip(subscripts).enumerate() {
            let axis = Axis { name: &name, number, rank };
            let (first, last) = match *subscript {
                Subscript::Element(index) => {
                    let index = self.scalar(index).one();
                    let position = self.position(index, dim, &axis);
                    (position, position)
                }
                Subscript::Range(first, last, step) => {
                    let (section, first, last) = self.range(dim, [first, last, step], &axis);
                    let none = self.b.compare_const(Compare::Eq, section.extent, 0);
                    empty = self.b.binary(Binary::Or, empty, none);
                    whole.dims.push(section);
                    (first, last)
                }
                Subscript::Vector(indices) => {
                    let (indices, within, name) = (self.value(indices), dim.clone(), name.clone());
                    let extent = indices.extents[0];
                    let vector = Array::new(Type::Integer(8), vec![extent], move |l, at| {
                        let index = indices.at(l, at).one();
                        l.position(index, &within, &Axis { name: &name, number, rank }).into()
                    });
                    whole.dims.push(Dim {
                        lower: self.b.long(1),
                        extent,
                        stride: dim.stride,
                        vector: Some(vector),
                    });
                    (self.b.long(0), self.b.binary_const(Binary::Add, dim.extent, -1))
                }
            };
            offset = self.advance(offset, first, dim.stride);
            if storage.is_some() {
                let furthest = self.b.binary(Binary::Max, first, last);
                reach = self.advance(reach, furthest, dim.stride);
            }
        }
        if let Some(storage) = storage {
            self.check_storage(
                &name,
                (&whole).into(),
                if is_element { offset } else { reach },
                storage,
                empty,
            );
        }
        whole.address = self.b.offset(whole.address, offset);
        (whole, offset)
    }

    /// How many values the last subscript of an assumed-size array can take.
    fn columns(&mut self, dims: &[Dim<'a>], storage: Value) -> Value {
        let leading: Vec<_> = dims[..dims.len() - 1].iter().map(|dim| dim.extent).collect();
        let column = self.product(&leading);
        let column = self.b.binary_const(Binary::Max, column, 1);
        self.divide_up(storage, column)
    }

    /// The last column of an assumed-size array may be incomplete.
    fn check_storage(
        &mut self,
        name: &str,
        mold: Mold,
        offset: Value,
        storage: Value,
        empty: Value,
    ) {
        let size = self.element_bytes(mold);
        let size = self.b.binary_const(Binary::Max, size, 1);
        let bytes = self.b.binary(Binary::Mul, storage, size);
        // An offset that has wrapped need not be a whole number of elements.
        let last = self.b.binary(Binary::Sub, bytes, size);
        let inside = self.b.compare(Compare::BelowEq, offset, last);
        let ok = self.b.binary(Binary::Or, inside, empty);
        let element = self.b.binary(Binary::Div, offset, size);
        let values = [self.b.binary_const(Binary::Add, element, 1), self.b.long(1), storage];
        self.check(
            ok,
            FaultKind::Bounds,
            name,
            &format!("element {{0}} of `{name}` is outside its storage {{1}}:{{2}}"),
            &values,
        );
    }

    /// How far a subscript is from the lower bound, checked.
    fn position(&mut self, index: Value, dim: &Dim<'a>, axis: &Axis<'_>) -> Value {
        // Subtracting before widening saves the GPU its 64-bit arithmetic.
        let ty = self.b.ty(index).max(Ty::I32);
        let index = self.b.cast(Cast::Signed, index, ty);
        let lower = self.b.cast(Cast::Signed, dim.lower, ty);
        let position = self.b.binary(Binary::Sub, index, lower);
        let position = self.b.cast(Cast::Index, position, Ty::I64);
        if self.file.options.checked {
            let ok = self.b.compare(Compare::Below, position, dim.extent);
            let index = self.b.cast(Cast::Index, index, Ty::I64);
            self.check_bounds(ok, index, dim, axis);
        }
        position
    }

    fn check_bounds(&mut self, ok: Value, index: Value, dim: &Dim<'a>, axis: &Axis<'_>) {
        let Axis { name, number, rank } = *axis;
        let which = if rank > 1 { format!(" in dimension {}", number + 1) } else { String::new() };
        let values = [index, dim.lower, self.upper(dim)];
        self.check(
            ok,
            FaultKind::Bounds,
            name,
            &format!("index {{0}}{which} of `{name}` is outside its bounds {{1}}:{{2}}"),
            &values,
        );
    }

    pub fn upper(&mut self, dim: &Dim<'a>) -> Value {
        let before = self.b.binary_const(Binary::Add, dim.lower, -1);
        self.b.binary(Binary::Add, dim.extent, before)
    }

    /// The dimension that a triplet makes, and the positions of its first and last element.
    fn range(
        &mut self,
        dim: &Dim<'a>,
        triplet: [Option<ExprId>; 3],
        axis: &Axis<'_>,
    ) -> (Dim<'a>, Value, Value) {
        let one = self.b.long(1);
        if triplet == [None; 3] {
            return (
                Dim { lower: one, ..dim.clone() },
                self.b.long(0),
                self.b.binary_const(Binary::Add, dim.extent, -1),
            );
        }
        let [first, last, step] = triplet.map(|part| {
            let part = self.scalar(part?).one();
            Some(self.b.cast(Cast::Index, part, Ty::I64))
        });
        let (first, last, step) = (
            first.unwrap_or(dim.lower),
            last.unwrap_or_else(|| self.upper(dim)),
            step.unwrap_or(one),
        );
        let nonzero = self.b.compare_const(Compare::Ne, step, 0);
        self.check(
            nonzero,
            FaultKind::ZeroStep,
            axis.name,
            &format!("a section of `{}` has a stride of zero", axis.name),
            &[],
        );
        let extent = self.trips(first, last, step);

        let steps = self.b.binary_const(Binary::Add, extent, -1);
        let factors = [self.b.binary_const(Binary::Max, steps, 0), self.absolute(step)];
        let distance = self.product(&factors);
        let (backward, negated) =
            (self.b.compare_const(Compare::Lt, step, 0), self.negate(distance));
        let distance = self.b.select(backward, negated, distance);
        let ends = [first, self.b.binary(Binary::Add, first, distance)];
        let empty = self.b.compare_const(Compare::Eq, extent, 0);
        let [first, last] = ends.map(|end| {
            let position = self.b.binary(Binary::Sub, end, dim.lower);
            let inside = self.b.compare(Compare::Below, position, dim.extent);
            let ok = self.b.binary(Binary::Or, inside, empty);
            self.check_bounds(ok, end, dim, axis);
            position
        });
        (
            Dim {
                lower: one,
                extent,
                stride: self.b.binary(Binary::Mul, dim.stride, step),
                vector: None,
            },
            first,
            last,
        )
    }

    /// How many values `first:last:step` takes. All are `I64`.
    pub fn trips(&mut self, first: Value, last: Value, step: Value) -> Value {
        let span = self.b.binary(Binary::Sub, last, first);
        let span = self.b.binary(Binary::Add, span, step);
        let trips = self.b.binary(Binary::Div, span, step);
        self.b.binary_const(Binary::Max, trips, 0)
    }
}
