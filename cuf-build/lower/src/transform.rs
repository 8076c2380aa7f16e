//! Intrinsics that take whole arrays: inquiries, and those that move elements about.

use cuf_ir::{Binary, Cast, Compare, FaultKind, Ty, Value};
use cuf_sema::typed::{self, ArrayOp, Expr, ExprId, ExprKind, Reduction, Type};

use crate::array::{Array, Scalar};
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
        if let ArrayOp::Size(_)
        | ArrayOp::Shape
        | ArrayOp::LowerBound(_)
        | ArrayOp::UpperBound(_)
        | ArrayOp::IsContiguous = op
        {
            return self.inquire(op, first, ty);
        }
        let array = self.value(first);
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
            (ArrayOp::Transpose, _) => {
                Array::new(ty.clone(), vec![array.extents[1], array.extents[0]], move |l, at| {
                    array.at(l, &[at[1], at[0]])
                })
            }
            (ArrayOp::Spread(dim), Some(copies)) => {
                let copies = self.extent_at(&copies, &[]);
                Array::new(ty.clone(), with(&array.extents, dim, copies), move |l, at| {
                    array.at(l, &without(at, dim))
                })
            }
            (ArrayOp::Reshape, Some(shape)) => self.reshape(array, &shape, third, args[3], expr),
            (ArrayOp::CircularShift(dim), Some(shift)) => self.shift_along(array, shift, dim, None),
            (ArrayOp::EndOffShift(dim), Some(shift)) => {
                let boundary = third.unwrap_or_else(|| Array::scalar(ty, self.zero(ty)));
                self.shift_along(array, shift, dim, Some(boundary))
            }
            (ArrayOp::Pack, Some(mask)) => self.pack_array(&array, mask, third),
            (ArrayOp::Unpack, Some(mask)) => {
                self.unpack_array(&array, &mask, &third.expect("`field` is required"))
            }
            (ArrayOp::Transfer, size) => self.transfer(&array, size, expr),
            (op, _) => unreachable!("{op:?} lacks an argument"),
        }
    }

    fn inquire(&mut self, op: ArrayOp, array: ExprId, ty: &Type) -> Array<'a> {
        let one = self.b.long(1);
        let (bounds, contiguous): (Vec<_>, _) = if self.is_designator(array) {
            let mut place = self.place(array);
            self.rebase(&mut place, array);
            (
                place.dims.iter().map(|dim| (dim.lower, dim.extent)).collect(),
                self.is_contiguous(&place),
            )
        } else {
            (
                self.value(array).extents.iter().map(|&extent| (one, extent)).collect(),
                self.b.flag(true),
            )
        };
        let extents: Vec<_> = bounds.iter().map(|&(_, extent)| extent).collect();
        let lower = |l: &mut Self, &(lower, extent): &(Value, Value)| {
            let empty = l.b.compare_const(Compare::Eq, extent, 0);
            l.b.select(empty, one, lower)
        };
        let (answers, dim): (Vec<_>, _) = match op {
            ArrayOp::Size(None) => (vec![self.product(&extents)], Some(0)),
            ArrayOp::Size(dim) => (extents, dim),
            ArrayOp::Shape => (extents, None),
            ArrayOp::LowerBound(dim) => {
                (bounds.iter().map(|bounds| lower(self, bounds)).collect(), dim)
            }
            ArrayOp::UpperBound(dim) => {
                let upper = |bounds: &(Value, Value)| {
                    let lower = lower(self, bounds);
                    let before = self.b.binary_const(Binary::Add, lower, -1);
                    self.b.binary(Binary::Add, bounds.1, before)
                };
                (bounds.iter().map(upper).collect(), dim)
            }
            _ => return Array::scalar(ty, contiguous),
        };
        let name = self.name_of(array);
        if let Some(dim) = dim {
            return Array::scalar(ty, self.narrow(answers[dim], ty, &name));
        }
        let rank = self.b.long(answers.len() as i64);
        let result = self.temporary_array(ty, &[rank]);
        for (index, answer) in (0..).zip(answers) {
            let (index, answer) = (self.b.long(index), self.narrow(answer, ty, &name));
            let element = self.element(&result, &[index]);
            self.store(&element, answer.into());
        }
        self.read(result)
    }

    /// A size or bound in the kind that was asked for, checked to fit.
    fn narrow(&mut self, value: Value, ty: &Type, name: &str) -> Value {
        let narrow = self.b.cast(Cast::Signed, value, data::working(ty));
        if self.bits(value) >= self.b.ty(narrow).bits() {
            let back = self.b.cast(Cast::Signed, narrow, Ty::I64);
            let fits = self.b.compare(Compare::Eq, back, value);
            let message = format!(
                "a size or bound of `{name}` is {{0}}, which is too large for its kind; ask for it with `kind=8`"
            );
            self.check(fits, FaultKind::Overflow, name, &message, &[value]);
        }
        narrow
    }

    /// An element of an integer array as an extent.
    fn extent_at(&mut self, array: &Array<'a>, index: &[Value]) -> Value {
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
        order: Option<ExprId>,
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
        let order: Vec<usize> = match order.map(|id| &self.body.exprs[id].kind) {
            Some(ExprKind::Constant(order, _)) => order
                .elements
                .iter()
                .filter_map(|dim| {
                    if let typed::Scalar::Integer(dim) = dim {
                        Some(*dim as usize - 1)
                    } else {
                        None
                    }
                })
                .collect(),
            _ => (0..extents.len()).collect(),
        };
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
        Array::new(expr.ty.clone(), extents.clone(), move |l, index| {
            let mut position = l.b.long(0);
            for &dim in order.iter().rev() {
                let outer = l.b.binary(Binary::Mul, position, extents[dim]);
                position = l.b.binary(Binary::Add, outer, index[dim]);
            }
            let Some(pad) = &pad else { return l.flat(&source, position) };
            let from_pad = |l: &mut Self| {
                let beyond = l.b.binary(Binary::Sub, position, given);
                let position = l.modulo(beyond, padding);
                l.flat(pad, position)
            };
            let inside = l.b.compare(Compare::Below, position, given);
            l.choose(inside, &source.ty, |l| l.flat(&source, position), from_pad)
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
        Array::new(array.ty.clone(), array.extents.clone(), move |l, index| {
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
                &array.ty,
                |l| array.at(l, &with(&others, dim, from)),
                |l| boundary.at(l, &others),
            )
        })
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
                self.temporary_array(&array.ty, &[count.one()])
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
                l.store(&element, value);
            });
        });
        self.read(result)
    }

    fn unpack_array(
        &mut self,
        vector: &Array<'a>,
        mask: &Array<'a>,
        field: &Array<'a>,
    ) -> Array<'a> {
        let extents = self.conform([&mask.extents[..], &field.extents]);
        let (result, taken) = (self.temporary_array(&vector.ty, &extents), self.tally(0));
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
            let (value, element) = (
                l.choose(chosen, &vector.ty, next, |l| field.at(l, index)),
                l.element(&result, index),
            );
            l.store(&element, value);
        });
        self.read(result)
    }

    fn transfer(&mut self, source: &Array<'a>, size: Option<Array<'a>>, expr: &Expr) -> Array<'a> {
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
        let given = self.bytes(&source.ty, count);
        let extents = match size {
            _ if expr.shape.is_empty() => Vec::new(),
            Some(size) => vec![self.extent_at(&size, &[])],
            None => {
                let each = self.b.long(self.types.layout(ty).size.max(1) as i64);
                vec![self.divide_up(given, each)]
            }
        };
        let count = self.product(&extents);
        let needed = self.bytes(ty, count);
        let (bytes, word) = (self.b.binary(Binary::Max, given, needed), self.b.long(8));
        let words = self.divide_up(bytes, word);
        let address = self.allocate(&Type::Integer(8), words, "");
        self.clear(address, &Type::Integer(8), words);
        let copy = self.one_based(address, &source.ty, &source.extents);
        self.fill(&copy, source);
        let result = self.one_based(address, ty, &extents);
        self.read(result)
    }
}
