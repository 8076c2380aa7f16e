//! Pointer assignment, and what pointers are associated with.

use cuf_ir::{Behavior, Binary, Cast, Compare, FaultKind, Ty, Value};
use cuf_sema::typed::{Bounds, ExprId, Type};

use crate::Lowerer;
use crate::descriptor::{Descriptor, Held};
use crate::forall::Storing;
use crate::place::Place;

impl<'a> Lowerer<'a> {
    pub fn point_statement(&mut self, pointer: ExprId, bounds: &[Bounds], target: ExprId) {
        if self.body.exprs[pointer].ty == Type::Procedure {
            let (target, pointer) = (self.scalar(target), self.place(pointer));
            let pointer = self.stand_in(pointer);
            return self.store(&pointer, target);
        }
        let mut held = self.held(pointer).expect("it is a pointer");
        if let Storing::Later(..) = self.storing {
            let bytes = self
                .b
                .long(self.types.object_layout(&held.ty, &[], Some(held.deferred)).size as i64);
            held.descriptor.address = self.held_back(held.descriptor.address, bytes, true);
        }
        self.point(&held, bounds, target);
    }

    pub fn point(&mut self, pointer: &Held, bounds: &[Bounds], target: ExprId) {
        if self.is_null(target) {
            return self.forget(pointer);
        }
        let mut place = self.target_place(target);
        if bounds.iter().any(|dim| dim.upper.is_some()) {
            place = self.remap(place, bounds, target);
        } else {
            for (dim, bounds) in place.dims.iter_mut().zip(bounds) {
                dim.lower = bounds.lower.map_or(dim.lower, |lower| self.long(lower));
            }
        }
        if pointer.deferred.contiguous {
            let declared = self.view(place.clone(), &pointer.ty);
            let (adjacent, null) = (
                self.is_contiguous(&declared),
                self.b.compare_const(Compare::Eq, place.address, 0),
            );
            let (ok, name) = (self.b.binary(Binary::Or, adjacent, null), self.name_of(target));
            let message =
                format!("`{name}` is not contiguous, but is the target of a pointer that must be");
            self.check(ok, FaultKind::NotContiguous, &name, &message, &[]);
        }
        self.hold(pointer, &place);
    }

    /// What a pointer would point at. Its address is null for a pointer that points at nothing.
    pub fn target_place(&mut self, target: ExprId) -> Place<'a> {
        match self.held(target) {
            Some(held) => self.contents(&held),
            None => {
                let mut place = self.place(target);
                self.rebase(&mut place, target);
                place
            }
        }
    }

    fn remap(&mut self, whole: Place<'a>, bounds: &[Bounds], target: ExprId) -> Place<'a> {
        let (bounds, name) = (self.evaluate_bounds(bounds), self.name_of(target));
        let mut place = self.packed(whole.address, &whole, bounds);
        if let [only] = &whole.dims[..] {
            let mut stride = only.stride;
            for dim in &mut place.dims {
                dim.stride = stride;
                stride = self.b.binary(Binary::Mul, stride, dim.extent);
            }
        } else {
            let adjacent = self.is_contiguous(&whole);
            self.check(
                adjacent,
                FaultKind::NotContiguous,
                &name,
                &format!("`{name}` is remapped, but is not contiguous"),
                &[],
            );
        }
        let (needed, given) = (self.size(&place), self.size(&whole));
        let fits = self.b.compare(Compare::Le, needed, given);
        let message =
            format!("a pointer's bounds need {{0}} elements, but `{name}` has only {{1}}");
        self.check(fits, FaultKind::ArraySize, &name, &message, &[needed, given]);
        place
    }

    /// `c_f_pointer` or `c_f_procpointer`.
    pub fn point_at(&mut self, args: &[ExprId]) {
        let address = self.long(args[0]);
        let address = self.b.cast(Cast::Bits, address, Ty::Ptr);
        let Some(held) = self.held(args[1]) else {
            let pointer = self.place(args[1]);
            return self.store(&pointer, address.into());
        };
        let shape = args.get(2).map(|&shape| self.value(shape));
        let extent = |dimension: i64| {
            let dimension = self.b.long(dimension);
            self.extent_at(shape.as_ref().expect("an array has a shape"), &[dimension])
        };
        let extents: Vec<_> = (0..held.deferred.rank.into()).map(extent).collect();
        let own = self.contents(&held);
        if !held.deferred.pointer {
            self.external("cuf_cuda_share", &[address], Ty::Void, Behavior::Any);
            let allocator = self.allocator_of(&held);
            self.release(own.address, allocator);
        }
        let place = self.one_based(address, &own, &extents);
        self.hold(&held, &place);
    }

    /// `allocated`, or `associated` with no target.
    pub fn holds_something(&mut self, id: ExprId) -> Value {
        if self.is_null(id) {
            return self.b.flag(false);
        }
        match self.held(id) {
            Some(held) => self.is_allocated(&held),
            None => {
                let procedure = self.scalar(id).one();
                self.b.compare_const(Compare::Ne, procedure, 0)
            }
        }
    }

    pub fn associated(&mut self, pointer: ExprId, target: ExprId) -> Value {
        if self.is_null(pointer) || self.is_null(target) {
            return self.b.flag(false);
        }
        let [a, b] = [pointer, target].map(|id| match self.body.exprs[id].ty {
            Type::Procedure => Place::scalar(self.scalar(id).one(), &Type::Procedure),
            _ => self.target_place(id),
        });
        let Some(any) = self.any_rank(pointer) else { return self.is_same_place(&a, &b) };
        let (rank, no) = (self.rank_of(any), self.b.flag(false));
        let same_rank = self.b.compare_const(Compare::Eq, rank, b.dims.len() as i64);
        let same = |l: &mut Self| {
            let a = l.open(Descriptor { rank: Some(b.dims.len()), ..any }, &a.ty, false);
            l.is_same_place(&a, &b)
        };
        self.pick(same_rank, same, no)
    }

    fn is_same_place(&mut self, a: &Place<'a>, b: &Place<'a>) -> Value {
        let mut tests = vec![
            self.b.compare_const(Compare::Ne, a.address, 0),
            self.b.compare(Compare::Eq, a.address, b.address),
        ];
        if let Type::Character(_) = a.ty {
            let (length, other) = (self.element_bytes(a), self.element_bytes(b));
            tests.extend([
                self.b.compare(Compare::Eq, length, other),
                self.b.compare_const(Compare::Ne, length, 0),
            ]);
        }
        for (a, b) in a.dims.iter().zip(&b.dims) {
            let (single, in_step) = (
                self.b.compare_const(Compare::Eq, a.extent, 1),
                self.b.compare(Compare::Eq, a.stride, b.stride),
            );
            tests.extend([
                self.b.compare(Compare::Eq, a.extent, b.extent),
                self.b.compare_const(Compare::Ne, a.extent, 0),
                self.b.binary(Binary::Or, single, in_step),
            ]);
        }
        tests[1..].iter().fold(tests[0], |all, &test| self.b.binary(Binary::And, all, test))
    }
}
