//! Assignment, with a temporary only where the two sides may overlap.

use cuf_ir::{Binary, Value};
use cuf_sema::typed::ExprId;

use crate::Lowerer;
use crate::array::Array;
use crate::descriptor::Held;
use crate::forall::Storing;
use crate::host::Located;
use crate::mold::is_unsized;
use crate::place::Place;

impl<'a> Lowerer<'a> {
    /// `target = value`, for the elements where `mask` holds.
    pub fn assign(&mut self, target: ExprId, value: ExprId, mask: Option<&Array<'a>>) {
        if self.feed_extremum(target, value) {
            return;
        }
        self.stamp(target);
        let reallocates =
            mask.is_none() && self.storing == Storing::Freely && !self.is_allocated_by_host(target);
        if self.on_host && reallocates && self.assign_by_transfer(target, value) {
            return;
        }
        if reallocates && self.deferred(target).is_some_and(|deferred| !deferred.pointer) {
            let (mut source, lower) = self.value_with_bounds(value);
            // Elements that are read in step have the target's shape, but may not have its size.
            if self.reads(target, value, !is_unsized(&self.body.exprs[target].ty)) {
                source = self.snapshot(&source);
            }
            let held = self.held(target).expect("it is allocatable");
            return self.assign_held(&held, &source, &lower, &self.name_of(target));
        }
        let mut source = self.value(value);
        let mut place = self.place(target);
        if self.indexes_itself(target) {
            for dim in &mut place.dims {
                dim.vector = dim.vector.as_ref().map(|vector| self.snapshot(vector));
            }
        }
        let name = self.name_of(target);
        let extents = self.conform_to(
            &name,
            [&place.extents()[..], &source.extents]
                .into_iter()
                .chain(mask.map(|mask| &mask.extents[..])),
        );
        let (yes, whole) = (
            self.b.flag(true),
            self.types.needs_destroying(&place.ty) || self.types.assigns_by_component(&place.ty),
        );
        if whole && mask.is_none() && !matches!(self.storing, Storing::Later(..)) {
            return self.replace_by_last_use(&place, &source, yes, self.overlaps(target, value));
        }
        if !extents.is_empty() && self.overlaps(target, value) {
            if self.on_host
                && reallocates
                && let Some(backward) =
                    [false, true].into_iter().find(|&it| self.slides(target, value, it))
            {
                return self.slide(&place, &source, &extents, backward);
            }
            source = if source.extents.is_empty() {
                self.snapshot(&source)
            } else {
                let copy = self.temporary_array(&source, &extents);
                self.each_where(&extents, mask, |l, index| l.fill_element(&copy, &source, index));
                self.read(copy)
            };
        }
        self.each_where(&extents, mask, |l, index| {
            let (scalar, mut element) = (source.at(l, index), l.element(&place, index));
            if whole {
                let element = l.stand_in(element);
                return l.replace(&element, &Array::scalar(&source, scalar), yes);
            }
            if let Storing::Later(..) = l.storing {
                let bytes = l.element_bytes(&element);
                element.address = l.held_back(element.address, bytes, false);
            }
            l.store(&element, scalar);
        });
    }

    /// Stores each element as it is computed, from the first or from the last.
    fn slide(&mut self, place: &Place<'a>, value: &Array<'a>, extents: &[Value], backward: bool) {
        self.for_each(extents, &mut |l, index| {
            let mut index = index.to_vec();
            for (position, &extent) in index.iter_mut().zip(extents).filter(|_| backward) {
                let last = l.b.binary_const(Binary::Add, extent, -1);
                *position = l.b.binary(Binary::Sub, last, *position);
            }
            l.fill_element(place, value, &index);
        });
    }

    /// Assigns to a whole allocatable, which is reallocated in its own memory and then assigned in place.
    /// The value does not overlap it, and is not to be used again.
    pub fn assign_held(&mut self, held: &Held, value: &Array<'a>, lower: &[Value], name: &str) {
        if let Some(memory) = held.memory.filter(|memory| self.on_host && memory.is_device()) {
            let mut from = self.in_memory(value);
            from.dims.iter_mut().zip(lower).for_each(|(dim, &lower)| dim.lower = lower);
            return self.transfer_to_held(held, memory, &Located::host(from), name, false);
        }
        let (place, kept): (Place<'a>, _) = self.reallocate(held, value, lower, name);
        self.replace_by_last_use(&place, value, kept, false);
    }

    /// Runs `body` for each position where `mask` holds.
    pub fn each_where(
        &mut self,
        extents: &[Value],
        mask: Option<&Array<'a>>,
        mut body: impl FnMut(&mut Self, &[Value]),
    ) {
        self.for_each(extents, &mut |l, index| {
            let chosen = l.holds(mask, index);
            l.when(chosen, |l| body(l, index));
        });
    }

    /// An element of a mask, which is true if there is none.
    pub fn holds(&mut self, mask: Option<&Array<'a>>, index: &[Value]) -> Value {
        match mask {
            Some(mask) => mask.at(self, index).one(),
            None => self.b.flag(true),
        }
    }
}
