//! Intrinsics that combine elements: reductions, locations and products. Elements are taken in
//! array element order, so a result has the same bits on every device.

use cuf_ir::{Binary, Cast, Compare, Ty, Unary, Value};
use cuf_sema::typed::{ArrayOp, BinaryOp, Reduction, Type};

use crate::array::{Array, Scalar};
use crate::mold::Mold;
use crate::{Lowerer, data};

const LOGICAL: Type = Type::Logical(1);

/// An array, and the mask that says which of its elements count.
#[derive(Clone)]
pub(crate) struct Masked<'a> {
    pub array: Array<'a>,
    pub mask: Option<Array<'a>>,
}

/// `list` without the entry at `dim`.
pub(crate) fn without(list: &[Value], dim: usize) -> Vec<Value> {
    [&list[..dim], &list[dim + 1..]].concat()
}

/// `list` with a new entry at `dim`.
pub(crate) fn with(list: &[Value], dim: usize, entry: Value) -> Vec<Value> {
    [&list[..dim], &[entry], &list[dim..]].concat()
}

impl<'a> Lowerer<'a> {
    /// Applies `whole` to each line of elements along `dim`, or to them all.
    fn along(
        &mut self,
        source: Masked<'a>,
        dim: Option<usize>,
        mold: Mold,
        whole: impl Fn(&mut Self, &Masked<'a>) -> Scalar + 'a,
    ) -> Array<'a> {
        let extents = self.conform(
            [&source.array].into_iter().chain(&source.mask).map(|array| &array.extents[..]),
        );
        let Some(dim) = dim else { return Array::scalar(mold, whole(self, &source)) };
        let length = extents[dim];
        let result = self.lazy(mold, without(&extents, dim), move |l, index| {
            let line = |array: &Array<'a>| {
                let (array, index) = (array.clone(), index.to_vec());
                Array::new(Mold::from(&array), vec![length], move |l, at| {
                    array.at(l, &with(&index, dim, at[0]))
                })
            };
            whole(l, &Masked { array: line(&source.array), mask: source.mask.as_ref().map(line) })
        });
        self.settle(result)
    }

    /// Runs `body` on each element that counts.
    fn each_chosen(
        &mut self,
        source: &Masked<'a>,
        body: &mut dyn FnMut(&mut Self, Scalar, &[Value]),
    ) {
        self.each_where(&source.array.extents, source.mask.as_ref(), |l, index| {
            let element = source.array.at(l, index);
            body(l, element, index);
        });
    }

    fn fold(
        &mut self,
        source: &Masked<'a>,
        ty: &Type,
        start: Scalar,
        step: impl Fn(&mut Self, Scalar, Scalar, &[Value]) -> Scalar,
    ) -> Scalar {
        let total = self.temporary(ty);
        self.store(&total, start);
        self.each_chosen(source, &mut |l, element, index| {
            let so_far = l.load(&total);
            let next = step(l, so_far, element, index);
            l.store(&total, next);
        });
        self.load(&total)
    }

    pub fn reduce(
        &mut self,
        op: Reduction,
        source: Masked<'a>,
        dim: Option<usize>,
        ty: &'a Type,
    ) -> Array<'a> {
        if let Type::Character(_) = ty {
            let mold = Mold::from(&source.array);
            return self.along(source, dim, mold, move |l, source| {
                l.text_extremum(op == Reduction::MaxVal, source)
            });
        }
        self.along(source, dim, ty.into(), move |l, source| l.reduce_all(op, source, ty))
    }

    fn text_extremum(&mut self, greatest: bool, source: &Masked<'a>) -> Scalar {
        let (best, length) = (self.temporary(&source.array), self.element_bytes(&source.array));
        self.set_bytes(best.address, if greatest { 0 } else { u8::MAX }, length);
        self.each_chosen(source, &mut |l, element, _| {
            let so_far = l.load(&best);
            let better = l.extreme_text(so_far, element, greatest);
            l.store(&best, better);
        });
        self.load(&best)
    }

    pub fn reduce_all(&mut self, op: Reduction, source: &Masked<'a>, ty: &Type) -> Scalar {
        let working = data::working(ty);
        let least = i64::MIN >> (64 - working.bits());
        let (start, op) = match op {
            Reduction::Sum | Reduction::Product | Reduction::Count => {
                let (start, op) = if op == Reduction::Product {
                    (1, BinaryOp::Multiply)
                } else {
                    (0, BinaryOp::Add)
                };
                let start = self.number(start, ty);
                return self.fold(source, ty, start, |l, total, element, _| {
                    let element = l.convert(element, &source.array.ty, ty);
                    l.apply(op, total, element, ty)
                });
            }
            Reduction::Norm2 => return self.norm(source, ty),
            Reduction::MaxVal if working.is_float() => {
                return self.real_extremum(Binary::FMax, source, ty);
            }
            Reduction::MinVal if working.is_float() => {
                return self.real_extremum(Binary::FMin, source, ty);
            }
            Reduction::MaxVal => (least, Binary::Max),
            Reduction::MinVal => (!least, Binary::Min),
            Reduction::All | Reduction::IAll => (-1, Binary::And),
            Reduction::Any | Reduction::IAny => (0, Binary::Or),
            Reduction::Parity | Reduction::IParity => (0, Binary::Xor),
        };
        let start = self.b.int(working, start).into();
        self.fold(source, ty, start, |l, total, element, _| {
            l.b.binary(op, total.one(), element.one()).into()
        })
    }

    /// A NaN is the result only if every element is one, and `huge` only if there is no element.
    fn real_extremum(&mut self, op: Binary, source: &Masked<'a>, ty: &Type) -> Scalar {
        let working = data::working(ty);
        let huge = match ty {
            Type::Real(2) => 65504.0,
            Type::Real(4) => f32::MAX.into(),
            _ => f64::MAX,
        };
        let start = self.b.float(working, if op == Binary::FMax { -huge } else { huge });
        let (seen, no, yes) = (self.temporary(&LOGICAL), self.b.flag(false), self.b.flag(true));
        self.store(&seen, no.into());
        self.fold(source, ty, start.into(), |l, best, element, _| {
            let (later, better) = (l.load(&seen).one(), l.b.binary(op, best.one(), element.one()));
            l.store(&seen, yes.into());
            l.b.select(later, better, element.one()).into()
        })
    }

    /// Scales the elements only if their squares turn out to overflow or underflow.
    fn norm(&mut self, source: &Masked<'a>, ty: &Type) -> Scalar {
        let working = data::working(ty);
        let wide = Type::Real(working.bytes() as u8);
        let scaled_norm = |l: &mut Self, scale: Value| {
            let zero = l.number(0, &wide);
            let squares = l.fold(source, &wide, zero, |l, total, element, _| {
                let scaled = l.b.binary(Binary::FMul, element.one(), scale);
                l.multiply_add(scaled, scaled, total.one()).into()
            });
            let root = l.b.unary(Unary::Sqrt, squares.one());
            l.b.binary(Binary::FDiv, root, scale)
        };
        let (limit, scale) = if working == Ty::F32 { (50, 90) } else { (480, 600) };
        let [one, low, high, up, down] =
            [0, -limit, limit, scale, -scale].map(|power| self.b.float(working, 2f64.powi(power)));
        let plain = scaled_norm(self, one);
        let (small, large) =
            (self.b.compare(Compare::Lt, plain, low), self.b.compare(Compare::Lt, high, plain));
        let (extreme, scale) =
            (self.b.binary(Binary::Or, small, large), self.b.select(small, up, down));
        let norm = self.choose(extreme, &wide, |l| scaled_norm(l, scale).into(), |_| plain.into());
        self.convert(norm, &wide, ty)
    }

    /// `maxloc`, `minloc`, or with a `value` `findloc`.
    pub fn location(
        &mut self,
        op: ArrayOp,
        source: Masked<'a>,
        back: Value,
        value: Option<Array<'a>>,
        dim: Option<usize>,
        ty: &'a Type,
    ) -> Array<'a> {
        let search = move |l: &mut Self, source: &Masked<'a>| {
            let rank = l.b.long(source.array.extents.len() as i64);
            let (found, best) = (l.temporary_array(ty, &[rank]), l.temporary(&source.array));
            let (zero, start) = (Array::scalar(ty, l.number(0, ty)), l.zero(&best.ty));
            l.fill(&found, &zero);
            l.store(&best, start);
            l.each_chosen(source, &mut |l, element, index| {
                let so_far = l.load(&found).one();
                let first = l.b.compare_const(Compare::Eq, so_far, 0);
                let wins = match &value {
                    Some(value) => {
                        let wanted = value.at(l, &[]);
                        let wanted = l.convert(wanted, &value.ty, &best.ty);
                        let (equal, open) = (
                            l.apply(BinaryOp::Eq, element, wanted, &best.ty),
                            l.b.binary(Binary::Or, first, back),
                        );
                        l.b.binary(Binary::And, equal.one(), open)
                    }
                    None => {
                        let (element, holder) = match l.load(&best) {
                            holder @ Scalar::Text(..) => {
                                (l.compare_text(element, holder), l.b.int(Ty::I32, 0))
                            }
                            holder => (element.one(), holder.one()),
                        };
                        let beats =
                            l.beats(element, holder, matches!(op, ArrayOp::MaxLocation(_)), back);
                        l.b.binary(Binary::Or, first, beats)
                    }
                };
                l.when(wins, |l| {
                    l.store(&best, element);
                    for (axis, &position) in (0..).zip(index) {
                        let (axis, subscript) =
                            (l.b.long(axis), l.b.binary_const(Binary::Add, position, 1));
                        let (slot, subscript) = (
                            l.element(&found, &[axis]),
                            l.b.cast(Cast::Signed, subscript, data::working(ty)),
                        );
                        l.store(&slot, subscript.into());
                    }
                });
            });
            found
        };
        if dim.is_some() {
            return self.along(source, dim, ty.into(), move |l, line| {
                let found = search(l, line);
                l.load(&found)
            });
        }
        self.conform(
            [&source.array].into_iter().chain(&source.mask).map(|array| &array.extents[..]),
        );
        let found = search(self, &source);
        self.read(found)
    }

    /// Whether an element displaces the best so far. Any number displaces a NaN.
    pub fn beats(&mut self, element: Value, holder: Value, greatest: bool, back: Value) -> Value {
        let (low, high) = if greatest { (holder, element) } else { (element, holder) };
        let (better, as_good) =
            (self.b.compare(Compare::Lt, low, high), self.b.compare(Compare::Le, low, high));
        let ordered = self.b.select(back, as_good, better);
        let (holder_is_nan, is_number) = (
            self.b.compare(Compare::Ne, holder, holder),
            self.b.compare(Compare::Eq, element, element),
        );
        let first_number = self.b.binary(Binary::And, holder_is_nan, is_number);
        self.b.binary(Binary::Or, ordered, first_number)
    }

    /// The sum of the products of two vectors' elements.
    pub fn inner_product(&mut self, a: Array<'a>, b: &Array<'a>, ty: &Type) -> Scalar {
        let extents = self.conform([&a.extents[..], &b.extents]);
        let mut a = a;
        a.extents = extents;
        let zero = self.number(0, ty);
        self.fold(&Masked { array: a, mask: None }, ty, zero, |l, total, x, index| {
            let y = b.at(l, index);
            let (multiply, add) = match ty {
                Type::Real(4 | 8) => return l.multiply_add(x.one(), y.one(), total.one()).into(),
                Type::Logical(_) => (BinaryOp::And, BinaryOp::Or),
                _ => (BinaryOp::Multiply, BinaryOp::Add),
            };
            let product = l.apply(multiply, x, y, ty);
            l.apply(add, total, product, ty)
        })
    }

    pub fn matrix_product(&mut self, a: Array<'a>, b: Array<'a>, ty: &'a Type) -> Array<'a> {
        let rows = a.extents.len() - 1;
        let inner = self.conform([&a.extents[rows..], &b.extents[..1]]);
        let extents = [&a.extents[..rows], &b.extents[1..]].concat();
        let product = Array::new(ty.clone(), extents, move |l, index| {
            let line = |array: &Array<'a>, rest: &[Value], dim| {
                let (array, rest) = (array.clone(), rest.to_vec());
                Array::new(ty.clone(), inner.clone(), move |l, at| {
                    array.at(l, &with(&rest, dim, at[0]))
                })
            };
            l.inner_product(line(&a, &index[..rows], rows), &line(&b, &index[rows..], 0), ty)
        });
        self.settle(product)
    }
}
