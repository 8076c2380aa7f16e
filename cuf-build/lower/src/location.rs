//! The intrinsics that say where an element is: `maxloc`, `minloc` and `findloc`.

use cuf_ir::{Binary, Cast, Compare, Ty, Value};
use cuf_sema::typed::{ArrayOp, BinaryOp, Type};

use crate::array::{Array, Scalar};
use crate::reduce::Masked;
use crate::{Lowerer, data};

impl<'a> Lowerer<'a> {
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
            let greatest = matches!(op, ArrayOp::MaxLocation(_));
            let sifts = l.on_host
                && value.is_none()
                && matches!(best.ty, Type::Integer(_) | Type::Real(4 | 8));
            let start =
                if sifts { l.utmost(data::working(&best.ty), !greatest).into() } else { start };
            l.store(&best, start);
            let done = l.b.block(&[]);
            let done = l.target(done);
            let consider = |l: &mut Self, element: Scalar, index: &[Value]| {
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
                        let beats = l.beats(element, holder, greatest, back);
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
                    if l.on_host && value.is_some() {
                        l.unless(back, |l| l.leave(done));
                    }
                });
            };
            l.each_chosen(source, &mut |l, element, index| {
                if !sifts {
                    return consider(l, element, index);
                }
                // Nearly every element is plainly worse, and costs one comparison.
                let (new, old) = (element.one(), l.load(&best).one());
                let (low, high) = if greatest { (new, old) } else { (old, new) };
                let worse = l.b.compare(Compare::Lt, low, high);
                let contends = l.b.not(worse);
                l.when(contends, |l| consider(l, element, index));
            });
            l.fall_into(done.block);
            found
        };
        if dim.is_some() {
            return self.along(source, dim, ty.into(), move |l, line| {
                let found = search(l, line);
                l.load(&found)
            });
        }
        self.conform(source.shapes());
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
}
