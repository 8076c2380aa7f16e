//! Transfers: assignment to or from device memory, and the copies of it that the host computes with.
//!
//! A variable goes straight from where it is, and anything else is computed into a host temporary first. An
//! allocatable is reallocated by its own allocator. Assignment to managed or pinned memory is not a
//! transfer: the host does that in place, with no temporary.

use cuf_ir::{Binary, Compare, Ty, Value};
use cuf_sema::typed::{Allocate, ExprId, ExprKind, Memory, Type};

use crate::Lowerer;
use crate::array::Array;
use crate::descriptor::Held;
use crate::place::Place;

/// A place that is not scattered, and the memory that it is in.
#[derive(Clone)]
pub(crate) struct Located<'a> {
    pub place: Place<'a>,
    pub memory: Memory,
}

impl<'a> Located<'a> {
    pub fn host(place: Place<'a>) -> Self {
        Located { place, memory: Memory::Host }
    }

    /// Its type and extents, as a value whose elements must not be used.
    pub fn form(&self) -> Array<'a> {
        Array::new(&self.place, self.place.extents(), |_, _| unreachable!("only its form is used"))
    }
}

impl<'a> Lowerer<'a> {
    /// Makes an assignment if it is a transfer, and says whether it was.
    pub fn assign_by_transfer(&mut self, target: ExprId, value: ExprId) -> bool {
        let memory = self.memory_of(target);
        if !memory.is_device() && !self.is_plain_fetch(target, value) {
            self.wait_for_managed(target, value);
            return false;
        }
        let (from, name) = (self.source(value), self.name_of(target));
        if self.deferred(target).is_some_and(|deferred| !deferred.pointer) {
            let may_overlap = self.mentions(value, target);
            let held = self.held(target).expect("it is allocatable");
            self.transfer_to_held(&held, memory, &from, &name, may_overlap);
        } else {
            let mut place = self.place(target);
            if let ([_, .., last], [_, .., given]) = (&mut place.dims[..], &from.place.dims[..])
                && self.fetches_a_slab(target, value)
            {
                last.extent = self.b.binary(Binary::Min, last.extent, given.extent);
            }
            self.transfer_conforming(&Located { place, memory }, &from, &name);
        }
        true
    }

    /// Whether a whole host array gets a whole device array, and so may have more in its last dimension. Codes for
    /// nvfortran fetch one rank's slab into the start of an array that has the size of the whole problem.
    fn fetches_a_slab(&self, target: ExprId, value: ExprId) -> bool {
        let is_whole = |id| !matches!(self.kind(id), ExprKind::Index { .. });
        !self.memory_of(target).is_device()
            && is_whole(target)
            && self.fetched(value).is_some_and(is_whole)
    }

    /// Whether device data can go straight into a target in host memory, as bytes.
    fn is_plain_fetch(&self, target: ExprId, value: ExprId) -> bool {
        let [to, from] = [target, value].map(|id| &self.body.exprs[id]);
        matches!(from.kind, ExprKind::Fetch(_))
            && to.ty == from.ty
            && !matches!(to.ty, Type::Character(None) | Type::Class(_))
            && !self.types.assigns_by_component(&to.ty)
            && self.vectors(target).is_empty()
    }

    /// Whether the value is a variable that may be a part of the target.
    fn mentions(&self, value: ExprId, target: ExprId) -> bool {
        let variable = self.fetched(value).unwrap_or(value);
        self.is_variable(variable) && self.may_share(target, variable)
    }

    pub fn fetched(&self, value: ExprId) -> Option<ExprId> {
        if let ExprKind::Fetch(variable) = self.kind(value) { Some(*variable) } else { None }
    }

    /// A copy or a fill of a managed array follows earlier kernels, as a transfer would.
    fn wait_for_managed(&mut self, target: ExprId, value: ExprId) {
        let managed = |id| matches!(self.memory_of(id), Memory::Managed | Memory::Unified);
        let [whole, copied] = [target, value].map(|id| !self.body.exprs[id].shape.is_empty());
        if whole && (!copied || self.is_variable(value)) && (managed(target) || managed(value)) {
            let stream = self.stream(None);
            self.fallible("cuf_cuda_wait", &[stream], Ty::Void);
        }
    }

    /// A value as the source of a transfer, with the bounds that `lbound` gives it.
    pub fn source(&mut self, value: ExprId) -> Located<'a> {
        let variable = self.fetched(value).unwrap_or(value);
        if !self.is_designator(variable) || !self.vectors(variable).is_empty() {
            return Located::host(self.copy_of(value));
        }
        let mut place = self.place(variable);
        self.rebase(&mut place, variable);
        Located { place, memory: self.memory_of(variable) }
    }

    /// The `source=` of an `allocate` statement, if giving it to any object is a transfer.
    pub fn transferred_source(&mut self, statement: &Allocate) -> Option<Located<'a>> {
        let on_device =
            statement.objects.iter().any(|(object, _)| self.memory_of(*object).is_device());
        statement
            .source
            .filter(|_| self.on_host && on_device && !statement.mold)
            .map(|source| self.source(source))
    }

    /// A copy in host memory.
    pub fn fetch(&mut self, from: &Located<'a>) -> Array<'a> {
        let copy = self.temporary_array(&from.place, &from.place.extents());
        self.copy_located(&Located::host(copy.clone()), from);
        self.read_temporary(copy)
    }

    /// A transfer to the variable `name`, whose shape a checked build compares with the source's.
    pub fn transfer_conforming(&mut self, to: &Located<'a>, from: &Located<'a>, name: &str) {
        self.conform_to(name, [&to.place.extents()[..], &from.place.extents()]);
        self.transfer_elements(to, from);
    }

    /// Copies the bytes of each element, or of a scalar to each. The two may overlap.
    pub fn transfer_elements(&mut self, to: &Located<'a>, from: &Located<'a>) {
        let [wanted, has] = [to, from].map(|side| self.element_bytes(&side.place));
        let same_size =
            self.b.known(wanted).is_some_and(|wanted| self.b.known(has) == Some(wanted));
        if same_size || !matches!(to.place.ty, Type::Character(_)) {
            return self.copy_located(to, from);
        }
        // The host cuts or pads text.
        let (text, resized) =
            (self.fetch(from), self.temporary_array(&to.place, &from.place.extents()));
        self.fill(&resized, &text);
        self.copy_located(to, &Located::host(resized));
    }

    fn copy_located(&mut self, to: &Located<'a>, from: &Located<'a>) {
        let args = [to, from].map(|side| self.describe(&side.place, &Type::Assumed, side.memory));
        self.fallible("cuf_cuda_transfer", &args, Ty::Void);
    }

    /// Assigns to a whole allocatable, which is first reallocated in its own memory if it does not fit.
    pub fn transfer_to_held(
        &mut self,
        held: &Held,
        memory: Memory,
        from: &Located<'a>,
        name: &str,
        may_overlap: bool,
    ) {
        if may_overlap && !from.place.dims.is_empty() {
            // The old memory is the source, so where it does not fit it is set aside, and freed afterwards.
            let old = self.contents(held);
            let mut fits = self.b.flag(true);
            for (has, needs) in old.extents().into_iter().zip(from.place.extents()) {
                let same = self.b.compare(Compare::Eq, has, needs);
                fits = self.b.binary(Binary::And, fits, same);
            }
            let (misfit, allocated, allocator) =
                (self.b.not(fits), self.is_allocated(held), self.allocator_of(held));
            let set_aside = self.b.binary(Binary::And, misfit, allocated);
            self.when(set_aside, |l| l.forget(held));
            self.defer(move |l| l.when(set_aside, |l| l.release(old.address, allocator)));
        }
        let (place, _) = self.reallocate(held, &from.form(), &from.place.lower_bounds(), name);
        self.transfer_elements(&Located { place, memory }, from);
    }

    /// Copies adjacent bytes within one kind of memory.
    pub fn copy_within(&mut self, memory: Option<Memory>, to: Value, from: Value, bytes: Value) {
        if matches!(memory, None | Some(Memory::Host)) {
            return self.copy_bytes(to, from, bytes, 1);
        }
        let stream = self.stream(None);
        self.fallible("cuf_cuda_copy", &[to, from, bytes, stream], Ty::Void);
    }

    /// Copies the bytes of each element between two places in one kind of memory.
    pub fn move_within(&mut self, memory: Memory, to: &Place<'a>, from: &Place<'a>) {
        if memory == Memory::Host || from.is_scattered() || to.is_scattered() {
            return self.move_elements(to, from);
        }
        let [to, from] = [to, from].map(|place| Located { place: place.clone(), memory });
        self.copy_located(&to, &from);
    }
}
