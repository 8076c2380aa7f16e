//! Giving allocatables and pointers memory and taking it back: `allocate`, `deallocate`,
//! `move_alloc`, and reallocation on assignment. Memory comes from the object's own allocator.

use cuf_abi::CUF_ALLOCATOR_HOST;
use cuf_ir::{Behavior, Binary, Compare, FaultKind, Op, Ty, Value};
use cuf_sema::typed::{Allocate, Bounds, ExprId, ExprKind, Status, Type};

use crate::Lowerer;
use crate::array::{Array, Scalar};
use crate::cleanup::Target;
use crate::descriptor::Held;
use crate::host::Located;
use crate::mold::Mold;
use crate::place::Place;

/// The `stat=` of a failed `allocate` and of a failed `deallocate`, as gfortran has them.
const CANNOT_ALLOCATE: i64 = 5014;
const CANNOT_DEALLOCATE: i64 = 1;

/// Where a statement with `stat=` reports a failure, and goes on.
pub(crate) struct Report<'a> {
    stat: Place<'a>,
    errmsg: Option<Place<'a>>,
    after: Target,
}

/// Why a statement failed.
struct Failure<'m> {
    stat: i64,
    errmsg: &'m str,
    kind: FaultKind,
    message: String,
}

impl<'a> Lowerer<'a> {
    /// Memory from an allocator, or null. In a checked build host memory starts as zeros.
    pub fn acquire(&mut self, bytes: Value, allocator: Value) -> Value {
        if !self.on_host {
            return self.acquire_on_device(bytes);
        }
        let bytes = self.b.binary_const(Binary::Max, bytes, 1);
        let on_host = self.b.compare_const(Compare::Eq, allocator, CUF_ALLOCATOR_HOST.into());
        let from_host = |l: &mut Self| match l.file.options.checked {
            true => {
                let one = l.b.long(1);
                l.external("calloc", &[bytes, one], Ty::Ptr, Behavior::Any)
            }
            false => l.external("malloc", &[bytes], Ty::Ptr, Behavior::Any),
        };
        let from_cuda = |l: &mut Self| {
            l.external("cuf_cuda_allocate", &[bytes, allocator], Ty::Ptr, Behavior::Any)
        };
        self.pick_either(on_host, Ty::Ptr, from_host, from_cuda)
    }

    pub fn release(&mut self, address: Value, allocator: Value) {
        if !self.on_host {
            self.b.emit(Op::Free, &[address], Ty::Void);
            return;
        }
        let on_host = self.b.compare_const(Compare::Eq, allocator, CUF_ALLOCATOR_HOST.into());
        self.either(
            on_host,
            |l| _ = l.external("free", &[address], Ty::Void, Behavior::Any),
            |l| _ = l.external("cuf_cuda_free", &[address, allocator], Ty::Void, Behavior::Any),
        );
    }

    /// Memory from an allocator for the variable `name`, or for a temporary.
    pub fn obtain(
        &mut self,
        bytes: Value,
        allocator: Value,
        name: &str,
        report: Option<&Report<'a>>,
    ) -> Value {
        let address = self.acquire(bytes, allocator);
        let found = self.b.compare_const(Compare::Ne, address, 0);
        let what = if name.is_empty() { "a temporary".to_owned() } else { format!("`{name}`") };
        let failure = Failure {
            stat: CANNOT_ALLOCATE,
            errmsg: "Allocation would exceed memory limit",
            kind: FaultKind::OutOfMemory,
            message: format!("out of memory: {what} needs {{0}} bytes"),
        };
        self.fail_unless(found, report, name, &failure, &[bytes]);
        address
    }

    fn fail_unless(
        &mut self,
        ok: Value,
        report: Option<&Report<'a>>,
        name: &str,
        failure: &Failure<'_>,
        values: &[Value],
    ) {
        let Some(report) = report else {
            return self.require(ok, failure.kind, name, &failure.message, values);
        };
        self.unless(ok, |l| {
            let stat = l.number(failure.stat, &report.stat.ty);
            l.store(&report.stat, stat);
            if let Some(errmsg) = &report.errmsg {
                let text = l.literal(failure.errmsg.as_bytes());
                l.store(errmsg, text);
            }
            l.leave(report.after);
        });
    }

    /// Runs a statement that may have `stat=`.
    fn reporting(&mut self, status: Status, body: impl FnOnce(&mut Self, Option<&Report<'a>>)) {
        let Some(stat) = status.stat else { return body(self, None) };
        let (stat, errmsg) = (self.place(stat), status.errmsg.map(|errmsg| self.place(errmsg)));
        let (after, zero) = (self.b.block(&[]), self.number(0, &stat.ty));
        let report = Report { stat, errmsg, after: self.target(after) };
        self.scoped(|l| body(l, Some(&report)));
        self.store(&report.stat, zero);
        self.fall_into(after);
    }

    /// Gives an allocatable or a pointer fresh memory with these lower bounds and extents.
    pub fn allocate_held(
        &mut self,
        held: &Held,
        mold: &Mold,
        bounds: &[(Value, Value)],
        name: &str,
        report: Option<&Report<'a>>,
    ) -> Place<'a> {
        let count = self.product(&bounds.iter().map(|&(_, extent)| extent).collect::<Vec<_>>());
        let (bytes, allocator) = (self.bytes(mold, count), self.allocator_of(held));
        let address = self.obtain(bytes, allocator, name, report);
        let place = self.packed(address, mold, bounds.iter().copied());
        self.hold(held, &place);
        let yes = self.b.flag(true);
        self.set_on_heap(held, yes);
        place
    }

    /// The elements that an object gets from a type or a source: those, if it leaves them open.
    fn mold_for(&mut self, held: &Held, given: Option<Mold>) -> Mold {
        match (&held.ty, given) {
            (Type::Class(_), Some(given)) => given,
            (Type::Class(Some(declared)), None) => Type::Derived(declared.clone()).into(),
            (Type::Character(None), Some(given)) if held.deferred.length => given,
            _ => (&self.contents(held)).into(),
        }
    }

    pub fn allocate_statement(&mut self, statement: &'a Allocate) {
        self.reporting(statement.status, |l, report| {
            l.report_pinned(statement, false);
            let sent = l.transferred_source(statement);
            let source = statement.source.map(|source| match &sent {
                Some(sent) => (sent.form(), sent.place.lower_bounds()),
                None if statement.mold => l.form_of(source),
                None => l.value_with_bounds(source),
            });
            let given = match (&statement.ty, &source) {
                (Some((Type::Character(None), length)), _) => {
                    length.map(|length| l.text_mold(length))
                }
                (Some((ty, _)), _) => Some(ty.into()),
                (None, source) => source.as_ref().map(|(value, _)| value.into()),
            };
            for (object, bounds) in &statement.objects {
                let (held, name) =
                    (l.held(*object).expect("it can be allocated"), l.name_of(*object));
                let bounds = match &source {
                    Some((value, lower)) if bounds.is_empty() => {
                        lower.iter().copied().zip(value.extents.iter().copied()).collect()
                    }
                    _ => l.evaluate_bounds(bounds),
                };
                if !held.deferred.pointer {
                    let allocated = l.is_allocated(&held);
                    let failure = Failure {
                        stat: CANNOT_ALLOCATE,
                        errmsg: "Attempt to allocate an allocated object",
                        kind: FaultKind::Allocation,
                        message: format!("cannot allocate `{name}`, which is already allocated"),
                    };
                    let free = l.b.not(allocated);
                    l.fail_unless(free, report, &name, &failure, &[]);
                }
                let mold = l.mold_for(&held, given.clone());
                let place = l.allocate_held(&held, &mold, &bounds, &name, report);
                let memory = l.memory_of(*object);
                l.bind_stream(statement, &held);
                match (&sent, source.as_ref().filter(|_| !statement.mold)) {
                    (Some(sent), _) => {
                        l.transfer_conforming(&Located { place, memory }, sent, &name)
                    }
                    (None, Some((value, _))) => l.fill(&place, value),
                    (None, None) => l.initialize_in(memory, &place),
                }
            }
            l.report_pinned(statement, true);
        });
    }

    /// The lower bound and extent of each dimension. An extent that is not declared is 1.
    pub fn evaluate_bounds(&mut self, dims: &[Bounds]) -> Vec<(Value, Value)> {
        let one = self.b.long(1);
        let bounds = |dim: &Bounds| {
            let lower = dim.lower.map_or(one, |lower| self.long(lower));
            let upper = dim.upper.map_or(lower, |upper| self.long(upper));
            (lower, self.trips(lower, upper, one))
        };
        dims.iter().map(bounds).collect()
    }

    /// A value, and the lower bounds that `lbound` gives it.
    pub fn value_with_bounds(&mut self, id: ExprId) -> (Array<'a>, Vec<Value>) {
        if self.fetched(id).is_some() {
            let from = self.source(id);
            return (self.fetch(&from), from.place.lower_bounds());
        } else if self.is_designator(id) {
            let mut place = self.place(id);
            self.rebase(&mut place, id);
            let lower = place.lower_bounds();
            return (self.read(place), lower);
        } else if let ExprKind::Convert(whole) = *self.kind(id) {
            // Only assignment converts with no parentheses around, and it keeps the bounds.
            let (value, lower) = self.value_with_bounds(whole);
            return (self.converted(value, &self.body.exprs[id].ty), lower);
        }
        let value = self.value(id);
        let lower = vec![self.b.long(1); value.extents.len()];
        (value, lower)
    }

    /// The same, but its elements will not be read, so a scalar need not be allocated.
    fn form_of(&mut self, id: ExprId) -> (Array<'a>, Vec<Value>) {
        if self.deferred(id).is_none_or(|deferred| deferred.rank > 0) {
            return self.value_with_bounds(id);
        }
        let mold = self.mold_of(id);
        (Array::scalar(mold, Scalar::One(self.b.int(Ty::Ptr, 0))), Vec::new())
    }

    pub fn deallocate_statement(&mut self, objects: &[ExprId], status: Status) {
        self.reporting(status, |l, report| {
            for &object in objects {
                let (held, name) =
                    (l.held(object).expect("it can be deallocated"), l.name_of(object));
                let allocated = l.is_allocated(&held);
                let failure = Failure {
                    stat: CANNOT_DEALLOCATE,
                    errmsg: "Attempt to deallocate an unallocated object",
                    kind: FaultKind::Allocation,
                    message: format!("cannot deallocate `{name}`, which is not allocated"),
                };
                l.fail_unless(allocated, report, &name, &failure, &[]);
                let finalize = l.b.flag(true);
                l.deallocate(&held, finalize);
            }
        });
        self.poll();
    }

    fn deallocate(&mut self, held: &Held, finalize: Value) {
        self.take_off_heap(held);
        let place = match held.descriptor.rank {
            None if self.types.needs_destroying(&held.ty) => {
                self.flatten(held.descriptor, &held.ty)
            }
            _ => self.contents(held),
        };
        self.destroy(&place, finalize);
        let allocator = self.allocator_of(held);
        self.release(place.address, allocator);
        self.forget(held);
    }

    pub fn deallocate_if_allocated(&mut self, held: &Held, finalize: Value) {
        let allocated = self.is_allocated(held);
        self.when(allocated, |l| l.deallocate(held, finalize));
    }

    /// Frees an allocatable at every way out of the current scope.
    pub fn deallocate_at_exit(&mut self, held: &Held, finalize: bool) {
        self.guard_held(held);
        let (held, finalize) = (held.clone(), self.b.flag(finalize));
        self.defer(move |l| l.deallocate_if_allocated(&held, finalize));
    }

    pub fn move_alloc(&mut self, from: ExprId, to: ExprId) {
        let (name, pointed_at) = (self.name_of(to), self.may_be_pointed_at(to));
        let [from, to] = [from, to].map(|id| self.held(id).expect("both are allocatable"));
        // `from` may be a component of what `to` holds, so it is emptied before that is freed.
        let (moved, allocated) = (self.contents(&from), self.is_allocated(&from));
        let (on_heap, no) = (self.is_on_heap(&from), self.b.flag(false));
        self.forget(&from);
        self.set_on_heap(&from, no);
        let finalize = self.b.flag(true);
        self.deallocate_if_allocated(&to, finalize);
        self.set_on_heap(&to, on_heap);
        self.when(allocated, |l| {
            let address = l.in_memory_of(&to, &from, &moved, (&name, pointed_at));
            l.hold(&to, &Place { address, ..moved });
            if l.is_unchecked_host() {
                l.b.emit(Op::Disown, &[address], Ty::Void);
            }
        });
    }

    /// Makes an allocatable fit a value that does not overlap it. Gives its place, as the value's
    /// type where it is polymorphic, and whether it has kept its old memory and value.
    pub fn reallocate(
        &mut self,
        held: &Held,
        value: &Array<'a>,
        lower: &[Value],
        name: &str,
    ) -> (Place<'a>, Value) {
        let broadcast = value.extents.len() < usize::from(held.deferred.rank);
        let old = if broadcast { self.dereference(held, name) } else { self.contents(held) };
        let mut fits = if broadcast { self.b.flag(true) } else { self.is_allocated(held) };
        let mut pairs: Vec<_> =
            old.extents().into_iter().zip(value.extents.iter().copied()).collect();
        if held.deferred.length && matches!(held.ty, Type::Character(_))
            || matches!(held.ty, Type::Class(_))
        {
            pairs.push((self.element_bytes(&old), self.element_bytes(value)));
        }
        if let Type::Class(_) = held.ty {
            pairs.push((self.dynamic_type(&old), self.dynamic_type(value)));
        }
        for (has, needs) in pairs {
            let same = self.b.compare(Compare::Eq, has, needs);
            fits = self.b.binary(Binary::And, fits, same);
        }
        let (mold, misfit) = (self.mold_for(held, Some(value.into())), self.b.not(fits));
        self.when(misfit, |l| {
            let bounds: Vec<_> = match broadcast {
                true => old.bounds(),
                false => lower.iter().copied().zip(value.extents.iter().copied()).collect(),
            };
            let finalize = l.b.flag(true);
            l.deallocate_if_allocated(held, finalize);
            let fresh = l.allocate_held(held, &mold, &bounds, name, None);
            if l.types.needs_destroying(&mold.ty) || l.types.assigns_by_component(&mold.ty) {
                l.initialize_default(&fresh);
            }
        });
        let now = self.contents(held);
        let extents = if broadcast { now.extents() } else { value.extents.clone() };
        (self.one_based(now.address, mold, &extents), fits)
    }
}
