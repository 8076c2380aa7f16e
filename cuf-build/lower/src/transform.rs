//! Intrinsics that take whole arrays, and above all those that move elements about.

use cuf_ir::{Binary, Cast, Compare, FaultKind, Ty, Value};
use cuf_sema::typed::{self, ArrayOp, Expr, ExprId, ExprKind, Reduction, Type};

use crate::array::{Array, Scalar};
use crate::mold::Mold;
use crate::reduce::{Masked, with, without};
use crate::{Lowerer, data};

impl<'a> Lowerer<'a> {
    pub fn array_intrinsic(
        &mut self,
        op: ArrayOp,
        args: &[Option<ExprId>],
        expr: &'a Expr,
    ) -> Array<'a> {
        let (ty, first) = (&expr.ty, args[0].expect("the first argument is required"));
        if cuf_sema::typed::Intrinsic::Array(op).is_inquiry() {
            return self.inquire(op, first, ty);
        }
        let array = self.value(first);
        let mold = Mold::from(&array);
        let [second, third, fourth] =
            [1, 2, 3].map(|index| args.get(index).copied().flatten().map(|id| self.value(id)));
        match (op, second) {
            (ArrayOp::Reduce(op, dim), mask) => self.reduce(op, Masked { array, mask }, dim, ty),
            (
                ArrayOp::MaxLocation(dim) | ArrayOp::MinLocation(dim) | ArrayOp::FindLocation(dim),
                mask,
            ) => {
                let back = third
                    .map(|back| back.at(self, &[]).one())
                    .unwrap_or_else(|| self.b.flag(false));
                self.location(op, Masked { array, mask }, back, fourth, dim, ty)
            }
            (ArrayOp::DotProduct, Some(other)) => {
                let conjugate = self.elementwise(ty, vec![array], |l, x| match x[0] {
                    Scalar::Complex(re, im) => Scalar::Complex(re, l.negate(im)),
                    real => real,
                });
                Array::scalar(ty, self.inner_product(conjugate, &other, ty))
            }
            (ArrayOp::MatMul, Some(other)) => self.matrix_product(array, other, ty),
            (ArrayOp::Transpose, _) => match array.stored().filter(|_| self.on_host).cloned() {
                Some(mut place) => {
                    place.dims.reverse();
                    self.read(place)
                }
                None => Array::new(mold, vec![array.extents[1], array.extents[0]], move |l, at| {
                    array.at(l, &[at[1], at[0]])
                }),
            },
            (ArrayOp::Spread(dim), Some(copies)) => {
                let copies = self.extent_at(&copies, &[]);
                Array::new(mold, with(&array.extents, dim, copies), move |l, at| {
                    array.at(l, &without(at, dim))
                })
            }
            (ArrayOp::Reshape, Some(shape)) => {
                self.reshape(array, &shape, third, fourth.zip(args[3]), expr)
            }
            (ArrayOp::CircularShift(dim), Some(shift)) => self.shift_along(array, shift, dim, None),
            (ArrayOp::EndOffShift(dim), Some(shift)) => {
                let boundary = third.unwrap_or_else(|| Array::scalar(ty, self.zero(ty)));
                self.shift_along(array, shift, dim, Some(boundary))
            }
            (ArrayOp::Pack, Some(mask)) => self.pack_array(&array, mask, third),
            (ArrayOp::Unpack, Some(mask)) => {
                self.unpack_array(&array, &mask, &third.expect("`field` is required"))
            }
            (ArrayOp::Transfer, size) => {
                let mold = third.map_or_else(|| ty.into(), |mold| Mold::from(&mold));
                self.transfer(&array, size, &mold, expr)
            }
            (op, _) => unreachable!("{op:?} lacks an argument"),
        }
    }

    /// An element of an integer array as an extent.
    pub fn extent_at(&mut self, array: &Array<'a>, index: &[Value]) -> Value {
        let value = array.at(self, index).one();
        let value = self.b.cast(Cast::Signed, value, Ty::I64);
        self.b.binary_const(Binary::Max, value, 0)
    }

    /// The element that is `position` places into an array.
    fn flat(&mut self, array: &Array<'a>, mut position: Value) -> Scalar {
        let mut index = Vec::new();
        for &extent in &array.extents[..array.extents.len() - 1] {
            index.push(self.b.binary(Binary::Rem, position, extent));
            position = self.b.binary(Binary::Div, position, extent);
        }
        index.push(position);
        array.at(self, &index)
    }

    fn reshape(
        &mut self,
        source: Array<'a>,
        shape: &Array<'a>,
        pad: Option<Array<'a>>,
        order: Option<(Array<'a>, ExprId)>,
        expr: &Expr,
    ) -> Array<'a> {
        let extent = |(index, known): (i64, &Option<u64>)| match known {
            Some(extent) => self.b.long(*extent as i64),
            None => {
                let index = self.b.long(index);
                self.extent_at(shape, &[index])
            }
        };
        let extents: Vec<_> = (0..).zip(&expr.shape).map(extent).collect();
        let is_plain = pad.is_none() && order.is_none();
        let order = self.order_of(order, extents.len());
        let (needed, given) = (self.product(&extents), self.product(&source.extents));
        let padding =
            pad.as_ref().map(|pad| self.product(&pad.extents)).unwrap_or_else(|| self.b.long(0));
        let (enough, padded) = (
            self.b.compare(Compare::Le, needed, given),
            self.b.compare_const(Compare::Ne, padding, 0),
        );
        let ok = self.b.binary(Binary::Or, enough, padded);
        self.check(
            ok,
            FaultKind::Shape,
            "",
            "`reshape` needs {0} elements, but its source has {1}",
            &[needed, given],
        );
        // Finding each element of a source of higher rank would take a division.
        if self.on_host && is_plain && source.extents.len() > 1 && !data::is_pointed_at(&source.ty)
        {
            let whole = match source.stored() {
                Some(place) => self.adjacent(place.clone(), typed::Memory::Host, None, None),
                None => self.materialize(&source),
            };
            let place = self.one_based(whole.address, &whole, &extents);
            return self.read(place);
        }
        Array::new(Mold::from(&source), extents.clone(), move |l, index| {
            let mut position = l.b.long(0);
            for &dim in order.iter().rev() {
                let (extent, at) = (l.entry_at(&extents, dim), l.entry_at(index, dim));
                let outer = l.b.binary(Binary::Mul, position, extent);
                position = l.b.binary(Binary::Add, outer, at);
            }
            let Some(pad) = &pad else { return l.flat(&source, position) };
            let from_pad = |l: &mut Self| {
                let beyond = l.b.binary(Binary::Sub, position, given);
                let position = l.modulo(beyond, padding);
                l.flat(pad, position)
            };
            let inside = l.b.compare(Compare::Below, position, given);
            l.choose(inside, &source, |l| l.flat(&source, position), from_pad)
        })
    }

    /// The dimensions that the `order` of a `reshape` lists, counted from 0 and each there once.
    fn order_of(&mut self, order: Option<(Array<'a>, ExprId)>, rank: usize) -> Vec<Value> {
        let mut dims: Vec<_> = (0..rank as i64).map(|dim| self.b.long(dim)).collect();
        let Some((order, id)) = order else { return dims };
        if let ExprKind::Constant(order, _) = self.kind(id) {
            let dim = |dim: &typed::Scalar| match dim {
                typed::Scalar::Integer(dim) => dims[*dim as usize - 1],
                _ => unreachable!("`order` holds integers"),
            };
            return order.elements.iter().map(dim).collect();
        }
        let (size, every) = (self.b.long(rank as i64), dims.clone());
        self.conform([&[size][..], &order.extents]);
        for dim in &mut dims {
            let number = self.extent_at(&order, &[*dim]);
            *dim = self.b.binary_const(Binary::Sub, number, 1);
        }
        let message = format!("`order` must hold each number from 1 to {rank} once");
        for wanted in every {
            let mut listed = self.b.flag(false);
            for &dim in &dims {
                let same = self.b.compare(Compare::Eq, dim, wanted);
                listed = self.b.binary(Binary::Or, listed, same);
            }
            self.require(listed, FaultKind::Argument, "", &message, &[]);
        }
        dims
    }

    /// The entry of a list at a position that is in range.
    fn entry_at(&mut self, list: &[Value], position: Value) -> Value {
        if let Some(position) = self.b.known(position) {
            return list[position as usize];
        }
        (1..).zip(&list[1..]).fold(list[0], |other, (at, &entry)| {
            let here = self.b.compare_const(Compare::Eq, position, at);
            self.b.select(here, entry, other)
        })
    }

    /// `cshift`, or with a boundary `eoshift`.
    fn shift_along(
        &mut self,
        array: Array<'a>,
        shift: Array<'a>,
        dim: usize,
        boundary: Option<Array<'a>>,
    ) -> Array<'a> {
        let (length, others) = (array.extents[dim], without(&array.extents, dim));
        self.conform(
            [&others[..], &shift.extents]
                .into_iter()
                .chain(boundary.as_ref().map(|boundary| &boundary.extents[..])),
        );
        let is_long = self.b.known(length).is_none_or(|length| length > 8);
        if self.on_host
            && dim == 0
            && boundary.is_none()
            && is_long
            && !data::is_pointed_at(&array.ty)
        {
            return self.rotate_columns(&array, &shift);
        }
        Array::new(Mold::from(&array), array.extents.clone(), move |l, index| {
            let others = without(index, dim);
            let distance = shift.at(l, &others).one();
            let distance = l.b.cast(Cast::Signed, distance, Ty::I64);
            let from = l.b.binary(Binary::Add, index[dim], distance);
            let Some(boundary) = &boundary else {
                let from = l.modulo(from, length);
                return array.at(l, &with(&others, dim, from));
            };
            let inside = l.b.compare(Compare::Below, from, length);
            l.choose(
                inside,
                &array,
                |l| array.at(l, &with(&others, dim, from)),
                |l| boundary.at(l, &others),
            )
        })
    }

    /// `cshift` along the first dimension, as two runs of neighbouring elements for each column.
    fn rotate_columns(&mut self, array: &Array<'a>, shift: &Array<'a>) -> Array<'a> {
        let (result, length) = (self.temporary_array(array, &array.extents), array.extents[0]);
        let (period, zero) = (self.b.binary_const(Binary::Max, length, 1), self.b.long(0));
        self.for_each(&array.extents[1..], &mut |l, column| {
            let distance = shift.at(l, column).one();
            let distance = l.b.cast(Cast::Signed, distance, Ty::I64);
            let distance = l.modulo(distance, period);
            let rest = l.b.binary(Binary::Sub, length, distance);
            for (count, starts) in [(rest, [zero, distance]), (distance, [rest, zero])] {
                l.for_each(&[count], &mut |l, at| {
                    let [to, from] =
                        starts.map(|start| with(column, 0, l.b.binary(Binary::Add, start, at[0])));
                    let (value, element) = (array.at(l, &from), l.element(&result, &to));
                    l.store(&element, value);
                });
            }
        });
        self.read_temporary(result)
    }

    fn pack_array(
        &mut self,
        array: &Array<'a>,
        mut mask: Array<'a>,
        vector: Option<Array<'a>>,
    ) -> Array<'a> {
        mask.extents = self.conform([&array.extents[..], &mask.extents]);
        let result = match vector {
            Some(vector) => self.materialize(&vector),
            None => {
                let count = self.reduce_all(
                    Reduction::Count,
                    &Masked { array: mask.clone(), mask: None },
                    &Type::Integer(8),
                );
                self.temporary_array(array, &[count.one()])
            }
        };
        let filled = self.tally(0);
        self.for_each(&mask.extents, &mut |l, index| {
            let chosen = mask.at(l, index).one();
            l.when(chosen, |l| {
                let position = l.next_below(
                    filled,
                    result.dims[0].extent,
                    "`pack` has room for only {0} elements",
                );
                let (value, element) = (array.at(l, index), l.element(&result, &[position]));
                let finalize = l.b.flag(false);
                l.replace(&element, &Array::scalar(array, value), finalize);
            });
        });
        self.read_temporary(result)
    }

    fn unpack_array(
        &mut self,
        vector: &Array<'a>,
        mask: &Array<'a>,
        field: &Array<'a>,
    ) -> Array<'a> {
        let extents = self.conform([&mask.extents[..], &field.extents]);
        let (result, taken) = (self.temporary_array(vector, &extents), self.tally(0));
        self.for_each(&extents, &mut |l, index| {
            let next = |l: &mut Self| {
                let position = l.next_below(
                    taken,
                    vector.extents[0],
                    "`unpack` needs more than the {0} elements of its vector",
                );
                vector.at(l, &[position])
            };
            let chosen = mask.at(l, index).one();
            let (value, element) =
                (l.choose(chosen, vector, next, |l| field.at(l, index)), l.element(&result, index));
            l.store(&element, value);
        });
        self.read(result)
    }

    fn transfer(
        &mut self,
        source: &Array<'a>,
        size: Option<Array<'a>>,
        mold: &Mold,
        expr: &Expr,
    ) -> Array<'a> {
        let (ty, from, to) = (&expr.ty, data::stored(&source.ty), data::stored(&expr.ty));
        let simple =
            !data::is_aggregate(ty) && !data::is_aggregate(&source.ty) && from.bits() == to.bits();
        if simple && source.extents.is_empty() && expr.shape.is_empty() {
            let value = source.at(self, &[]).one();
            let stored = self.pack(value, &source.ty);
            let bits = self.b.cast(Cast::Bits, stored, to);
            return Array::scalar(ty, self.unpack(bits, ty));
        }
        let count = self.product(&source.extents);
        let given = self.bytes(source, count);
        let extents = match size {
            _ if expr.shape.is_empty() => Vec::new(),
            Some(size) => vec![self.extent_at(&size, &[])],
            None => {
                let each = self.element_bytes(mold);
                let each = self.b.binary_const(Binary::Max, each, 1);
                vec![self.divide_up(given, each)]
            }
        };
        let count = self.product(&extents);
        let needed = self.bytes(mold, count);
        let (bytes, word) = (self.b.binary(Binary::Max, given, needed), self.b.long(8));
        let words = self.divide_up(bytes, word);
        let address = self.allocate(Type::Integer(8), words, "");
        self.clear(address, Type::Integer(8), words);
        let copy = self.one_based(address, source, &source.extents);
        self.for_each(&source.extents, &mut |l, index| {
            let (value, element) = (source.at(l, index), l.element(&copy, index));
            l.move_value(&element, value);
        });
        let result = self.one_based(address, mold, &extents);
        self.read(result)
    }
}
