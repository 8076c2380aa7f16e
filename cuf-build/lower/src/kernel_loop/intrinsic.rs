//! `sum`, `maxval`, `minval`, `maxloc` and `minloc` of device arrays, whose results are the host's.

use cuf_ir::{Binary, Cast, Compare, Ty, Value};
use cuf_sema::typed::{ArrayOp, Combine, DeviceReduction, Reduction, Type};

use super::fold::{Fold, NO_KEY, Partial, State};
use super::plan::Nest;
use super::walk::Pass;
use crate::array::Array;
use crate::place::Place;
use crate::reduce::{Masked, with, without};
use crate::{Lowerer, data};

const LOGICAL: Type = Type::Logical(1);

/// The arguments, in the host's values.
struct Operands<'a> {
    array: Place<'a>,
    mask: Option<Place<'a>>,
    /// The mask, if that is a scalar, and else true.
    chosen: Value,
    back: Value,
    stream: Value,
}

impl<'a> Lowerer<'a> {
    pub fn device_reduction(&mut self, source: &DeviceReduction, ty: &'a Type) -> Array<'a> {
        let (array, mut mask, mut chosen) = (self.place(source.array), None, self.b.flag(true));
        match source.mask {
            Some(id) if self.body.exprs[id].shape.is_empty() => chosen = self.scalar(id).one(),
            Some(id) => {
                let place = self.place(id);
                self.conform([&array.extents()[..], &place.extents()]);
                mask = Some(place);
            }
            None => {}
        }
        let back = source.back.map_or(self.b.flag(false), |back| self.scalar(back).one());
        let stream = match source.stream {
            Some(stream) => self.long(stream),
            None => self.external(
                "cuf_cuda_stream_of",
                &[array.address],
                Ty::I64,
                cuf_ir::Behavior::Any,
            ),
        };
        let (rank, operands) = (array.dims.len(), Operands { array, mask, chosen, back, stream });
        match source.op {
            ArrayOp::Reduce(_, Some(dim))
            | ArrayOp::MaxLocation(Some(dim))
            | ArrayOp::MinLocation(Some(dim))
                if rank > 1 =>
            {
                self.reduce_lines(source.op, &operands, dim, ty)
            }
            ArrayOp::Reduce(op, _) => self.reduce_whole(op, operands),
            ArrayOp::MaxLocation(dim) | ArrayOp::MinLocation(dim) => {
                let found = self.locate_extremum(
                    matches!(source.op, ArrayOp::MaxLocation(_)),
                    operands,
                    ty,
                );
                self.read_temporary(if dim.is_some() {
                    Place::scalar(found.address, ty)
                } else {
                    found
                })
            }
            op => unreachable!("{op:?} does not run on the device"),
        }
    }

    fn reduce_whole(&mut self, op: Reduction, operands: Operands<'a>) -> Array<'a> {
        let ty = operands.array.ty.clone();
        let mut folds = vec![match op {
            Reduction::Sum => Fold::new(Combine::Sum, &ty),
            _ => Fold::extremum(op == Reduction::MaxVal, &ty),
        }];
        // An extremum of reals is a NaN until it has met a number, but that of no elements is `huge`.
        if op != Reduction::Sum && matches!(ty, Type::Real(_)) {
            folds.push(Fold::new(Combine::Or, &LOGICAL));
        }
        let totals = self.fold_elements(operands, &folds, &|l, element, pass| {
            let values = [element.value, l.b.flag(true).into()];
            for ((fold, state), value) in folds.iter().zip(pass.states).zip(values) {
                l.absorb(fold, state, Partial { value, key: None });
            }
        });
        let mut total = self.load(&totals[0].value);
        if let Some(any) = totals.get(1) {
            let (any, none) = (self.load(&any.value).one(), vec![self.b.long(0)]);
            let nothing = Masked { array: Array::new(&ty, none, move |_, _| total), mask: None };
            let of_nothing = self.reduce_all(op, &nothing, &ty).one();
            total = self.b.select(any, total.one(), of_nothing).into();
        }
        Array::scalar(ty, total)
    }

    /// The subscripts that `maxloc` or `minloc` gives.
    fn locate_extremum(&mut self, greatest: bool, operands: Operands<'a>, ty: &Type) -> Place<'a> {
        let (extents, back) = (operands.array.extents(), operands.back);
        let folds = [Fold::location(greatest, &operands.array.ty)];
        // The greatest key wins a tie. This makes one of an element's number, and that of a key.
        let order = |l: &mut Self, back, number| {
            let negated = l.negate(number);
            l.b.select(back, number, negated)
        };
        let totals = self.fold_elements(operands, &folds, &|l, element, pass| {
            let back = l.take(back);
            // A state meets its elements in order, so most lose with no look at the keys.
            let (value, holder) = (element.value.one(), l.load(&pass.states[0].value).one());
            let (low, high) = if greatest { (value, holder) } else { (holder, value) };
            let (neutral, first) = (l.neutral(&folds[0]).one(), l.b.not(back));
            let is_held = l.b.compare(Compare::Ne, holder, neutral);
            let ties_lose = l.b.binary(Binary::And, first, is_held);
            let [worse, no_better] =
                [Compare::Lt, Compare::Le].map(|op| l.b.compare(op, low, high));
            let loses = l.b.select(ties_lose, no_better, worse);
            let may_win = l.b.not(loses);
            l.when(may_win, |l| {
                let key = Some(order(l, back, pass.number));
                l.absorb(&folds[0], &pass.states[0], Partial { key, ..element });
            });
        });
        let key = self.partial(&totals[0]).key.expect("a location has a key");
        let (any, mut left) =
            (self.b.compare_const(Compare::Ne, key, NO_KEY), order(self, back, key));
        let (zero, rank) = (self.b.long(0), self.b.long(extents.len() as i64));
        let found = self.temporary_array(ty, &[rank]);
        for (dim, extent) in (0..).zip(extents) {
            let extent = self.b.binary_const(Binary::Max, extent, 1);
            let position = self.b.binary(Binary::Rem, left, extent);
            left = self.b.binary(Binary::Div, left, extent);
            let subscript = self.b.binary_const(Binary::Add, position, 1);
            let (subscript, dim) = (self.b.select(any, subscript, zero), self.b.long(dim));
            let (subscript, slot) = (
                self.b.cast(Cast::Signed, subscript, data::working(ty)),
                self.element(&found, &[dim]),
            );
            self.store(&slot, subscript.into());
        }
        found
    }

    /// The host's copy of the totals, where `take` gives the states each element that counts.
    fn fold_elements(
        &mut self,
        mut operands: Operands<'a>,
        folds: &[Fold],
        take: &dyn Fn(&mut Self, Partial, &Pass<'_, 'a>),
    ) -> Vec<State<'a>> {
        let mut places: Vec<_> =
            [&mut operands.array].into_iter().chain(&mut operands.mask).collect();
        let is_packed = |place: &&mut Place<'a>| {
            let contiguous = self.is_contiguous(place);
            self.surely(contiguous)
        };
        if places.iter().all(is_packed) {
            for place in &mut places {
                let size = self.size(place);
                **place = self.one_based(place.address, &**place, &[size]);
            }
        }
        let nest = self.nest_over(&operands.array.extents(), operands.stream);
        let totals: Vec<_> = folds.iter().map(|fold| self.new_state(fold)).collect();
        let any = self.has_iterations(&nest);
        let any = self.b.binary(Binary::And, any, operands.chosen);
        let body = |l: &mut Self, pass: &Pass<'_, 'a>| {
            let Masked { array, mask } = l.take_operands(&operands);
            let counts = l.holds(mask.as_ref(), &pass.indices);
            l.when(counts, |l| {
                let value = array.at(l, &pass.indices);
                take(l, Partial { value, key: None }, pass);
            });
        };
        self.when(any, |l| {
            let address = l.reduce_nest(&nest, folds, &body, &|_, _| {});
            for (total, fetched) in totals.iter().zip(l.fetch_totals(address, folds, nest.stream)) {
                l.copy_state(total, &fetched);
            }
        });
        totals
    }

    /// With `dim=`, each thread reduces one line as device code would.
    fn reduce_lines(
        &mut self,
        op: ArrayOp,
        operands: &Operands<'a>,
        dim: usize,
        ty: &'a Type,
    ) -> Array<'a> {
        let mut extents = operands.array.extents();
        let zero = self.b.long(0);
        let length = self.b.select(operands.chosen, extents[dim], zero);
        extents = without(&extents, dim);
        let result = self.temporary_array(ty, &extents);
        let nest = self.nest_over(&extents, operands.stream);
        let any = self.has_iterations(&nest);
        self.when(any, |l| {
            let size = l.size(&result);
            let bytes = l.bytes(ty, size);
            let address = l.fallible("cuf_cuda_scratch", &[bytes, nest.stream], Ty::Ptr);
            l.launch_nest(&nest, &|l, pass| {
                let (Masked { array, mask }, length) = (l.take_operands(operands), l.take(length));
                let line = |array: Array<'a>| {
                    let index = pass.indices.clone();
                    Array::new(array.ty.clone(), vec![length], move |l, at| {
                        array.at(l, &with(&index, dim, at[0]))
                    })
                };
                let line = Masked { array: line(array), mask: mask.map(line) };
                let value = match op {
                    ArrayOp::Reduce(op, _) => l.reduce_all(op, &line, ty),
                    _ => {
                        let back = l.take(operands.back);
                        l.location(op, line, back, None, Some(0), ty).at(l, &[])
                    }
                };
                let all = l.take_place(&Place { address, ..result.clone() }, false);
                let element = l.element(&all, &pass.indices);
                l.store(&element, value);
            });
            l.fallible("cuf_cuda_copy", &[result.address, address, bytes, nest.stream], Ty::Void);
        });
        self.read_temporary(result)
    }

    fn nest_over(&mut self, extents: &[Value], stream: Value) -> Nest {
        let ranges = extents.iter().map(|&extent| self.positions(extent)).collect();
        Nest { ranges, grid: [None; 3], block: [None; 3], stream, is_heavy: false }
    }

    fn take_operands(&mut self, operands: &Operands<'a>) -> Masked<'a> {
        let mut read = |place| {
            let place = self.take_place(place, false);
            self.read(place)
        };
        Masked { array: read(&operands.array), mask: operands.mask.as_ref().map(read) }
    }
}
