//! Intrinsics that combine elements: the reductions. Wherever the order could tell, elements are taken
//! in array element order, so a result has the same bits on every device.

use cuf_ir::{Binary, Compare, Ty, Unary, Value};
use cuf_sema::typed::{BinaryOp, Reduction, Type};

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

impl Masked<'_> {
    /// The extents of the array and of any mask, which must conform.
    pub fn shapes(&self) -> impl Iterator<Item = &[Value]> {
        [&self.array].into_iter().chain(&self.mask).map(|array| &array.extents[..])
    }
}

/// `list` without the entry at `dim`.
pub(crate) fn without(list: &[Value], dim: usize) -> Vec<Value> {
    [&list[..dim], &list[dim + 1..]].concat()
}

/// `list` with a new entry at `dim`.
pub(crate) fn with(list: &[Value], dim: usize, entry: Value) -> Vec<Value> {
    [&list[..dim], &[entry], &list[dim..]].concat()
}

fn is_real_extremum(op: Reduction, ty: &Type) -> bool {
    matches!((op, ty), (Reduction::MaxVal | Reduction::MinVal, Type::Real(_)))
}

impl<'a> Lowerer<'a> {
    /// Applies `whole` to each line of elements along `dim`, or to them all.
    pub fn along(
        &mut self,
        source: Masked<'a>,
        dim: Option<usize>,
        mold: Mold,
        whole: impl Fn(&mut Self, &Masked<'a>) -> Scalar + 'a,
    ) -> Array<'a> {
        let extents = self.conform(source.shapes());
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
    pub fn each_chosen(
        &mut self,
        source: &Masked<'a>,
        body: &mut dyn FnMut(&mut Self, Scalar, &[Value]),
    ) {
        self.each_where(&source.array.extents, source.mask.as_ref(), |l, index| {
            let element = source.array.at(l, index);
            body(l, element, index);
        });
    }

    pub fn fold(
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
        match dim {
            Some(dim) if dim > 0 && self.on_host && op != Reduction::Norm2 => {
                self.reduce_across(op, &source, dim, ty)
            }
            _ => self.along(source, dim, ty.into(), move |l, source| l.reduce_all(op, source, ty)),
        }
    }

    /// A reduction along a later dimension, with all its totals growing at once so that the elements
    /// are read as they lie.
    fn reduce_across(
        &mut self,
        op: Reduction,
        source: &Masked<'a>,
        dim: usize,
        ty: &Type,
    ) -> Array<'a> {
        let extents = without(&self.conform(source.shapes()), dim);
        let (totals, start) = (self.temporary_array(ty, &extents), self.identity(op, ty));
        self.fill(&totals, &Array::scalar(ty, start));
        // `huge` is only for a line with no element, and a NaN gives way to any number.
        let seen = is_real_extremum(op, ty).then(|| self.temporary_array(LOGICAL, &extents));
        let (no, yes) = (self.b.flag(false), self.b.flag(true));
        seen.iter().for_each(|seen| self.fill(seen, &Array::scalar(LOGICAL, no)));
        self.each_chosen(source, &mut |l, element, index| {
            let index = without(index, dim);
            let total = l.element(&totals, &index);
            let so_far = l.load(&total);
            let mut next = l.combine(op, so_far, element, [&source.array.ty, ty]);
            if let Some(seen) = &seen {
                let seen = l.element(seen, &index);
                let later = l.load(&seen).one();
                next = l.b.select(later, next.one(), element.one()).into();
                l.store(&seen, yes.into());
            }
            l.store(&total, next);
        });
        self.read_temporary(totals)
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
        match op {
            Reduction::Norm2 => return self.norm(source, ty),
            Reduction::All | Reduction::Any if self.on_host => {
                return self.search(op == Reduction::Any, source);
            }
            _ if is_real_extremum(op, ty) && self.on_host => {
                return self.unordered_extremum(op, source, ty);
            }
            _ if is_real_extremum(op, ty) => return self.real_extremum(op, source, ty),
            _ => {}
        }
        let start = self.identity(op, ty);
        self.fold(source, ty, start, |l, total, element, _| {
            l.combine(op, total, element, [&source.array.ty, ty])
        })
    }

    /// What a reduction gives for no elements.
    fn identity(&mut self, op: Reduction, ty: &Type) -> Scalar {
        let (working, greatest) = (data::working(ty), op == Reduction::MinVal);
        let huge = match ty {
            Type::Real(2) => 65504.0,
            Type::Real(4) => f32::MAX.into(),
            _ => f64::MAX,
        };
        match op {
            Reduction::Sum | Reduction::Count | Reduction::Norm2 => self.number(0, ty),
            Reduction::Product => self.number(1, ty),
            _ if is_real_extremum(op, ty) => {
                self.b.float(working, if greatest { huge } else { -huge }).into()
            }
            Reduction::MaxVal | Reduction::MinVal => self.utmost(working, greatest).into(),
            Reduction::All | Reduction::IAll => self.b.int(working, -1).into(),
            Reduction::Any | Reduction::IAny | Reduction::Parity | Reduction::IParity => {
                self.b.int(working, 0).into()
            }
        }
    }

    /// The greatest or the least value of a type, which for a real is infinite.
    pub fn utmost(&mut self, ty: Ty, greatest: bool) -> Value {
        let least = i64::MIN >> (64 - ty.bits());
        match ty.is_float() {
            true => self.b.float(ty, if greatest { f64::INFINITY } else { f64::NEG_INFINITY }),
            false => self.b.int(ty, if greatest { !least } else { least }),
        }
    }

    /// A total with one more element, given the types of the element and of the total.
    fn combine(
        &mut self,
        op: Reduction,
        total: Scalar,
        element: Scalar,
        [from, ty]: [&Type; 2],
    ) -> Scalar {
        let float = data::working(ty).is_float();
        let op = match op {
            Reduction::Sum | Reduction::Count | Reduction::Product => {
                let element = self.convert(element, from, ty);
                let op = if op == Reduction::Product { BinaryOp::Multiply } else { BinaryOp::Add };
                return self.apply(op, total, element, ty);
            }
            Reduction::MaxVal if float => Binary::FMax,
            Reduction::MinVal if float => Binary::FMin,
            Reduction::MaxVal => Binary::Max,
            Reduction::MinVal => Binary::Min,
            Reduction::All | Reduction::IAll => Binary::And,
            Reduction::Any | Reduction::IAny => Binary::Or,
            Reduction::Parity | Reduction::IParity => Binary::Xor,
            Reduction::Norm2 => unreachable!("a norm takes more than one total"),
        };
        self.b.binary(op, total.one(), element.one()).into()
    }

    /// `any`, or `all`, which ends at the first element that decides it.
    fn search(&mut self, any: bool, source: &Masked<'a>) -> Scalar {
        let (result, done) = (self.temporary(&LOGICAL), self.b.block(&[]));
        let ([found, not_found], target) =
            ([any, !any].map(|it| self.b.flag(it)), self.target(done));
        self.store(&result, found.into());
        self.each_chosen(source, &mut |l, element, _| {
            let undecided = if any { l.b.not(element.one()) } else { element.one() };
            l.unless(undecided, |l| l.leave(target));
        });
        self.store(&result, not_found.into());
        self.fall_into(done);
        self.load(&result)
    }

    /// A NaN is the result only if every element is one, and `huge` only if there is no element.
    fn real_extremum(&mut self, op: Reduction, source: &Masked<'a>, ty: &Type) -> Scalar {
        let (seen, no, yes) = (self.temporary(&LOGICAL), self.b.flag(false), self.b.flag(true));
        self.store(&seen, no.into());
        let start = self.identity(op, ty);
        self.fold(source, ty, start, |l, best, element, _| {
            let (later, better) = (l.load(&seen).one(), l.combine(op, best, element, [ty, ty]));
            l.store(&seen, yes.into());
            l.b.select(later, better.one(), element.one()).into()
        })
    }

    /// The same, in a form that can take the elements in any order.
    fn unordered_extremum(&mut self, op: Reduction, source: &Masked<'a>, ty: &Type) -> Scalar {
        let extremum = self.start_extremum(data::working(ty), op == Reduction::MaxVal);
        self.each_chosen(source, &mut |l, element, _| l.add_to_extremum(extremum, element.one()));
        let ((any, best), huge) = (self.end_extremum(extremum), self.identity(op, ty).one());
        self.b.select(any, best, huge).into()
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
}
