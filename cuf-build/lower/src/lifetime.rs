//! The life of a value of derived type: its default value, its deep copy, its replacement, its end.
//!
//! What walks a type's components is a function of its own, one for each type, since a type may
//! contain itself and a class finds its own at run time.

use std::mem::offset_of;

use cuf_abi::CufType;
use cuf_ir::{Cast, Compare, Ty, Value};
use cuf_sema::typed::{Memory, Passing, Signature, Type};

use crate::Lowerer;
use crate::array::Array;
use crate::call::Actual;
use crate::descriptor::{Descriptor, Held};
use crate::place::Place;

/// A larger type is initialized a component at a time, since most of it may have no default.
const LARGEST_COPIED_DEFAULT: u64 = 1024;

/// A function that the compiler writes for a derived type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Routine {
    /// `CufType::initialize`.
    Initialize,
    /// `CufType::detach`.
    Detach,
    /// `CufType::destroy`.
    Destroy,
    /// `(value, finalize)`: destroys the components other than the parent.
    Release,
    /// `(to, from)`: assigns a component at a time.
    Assign,
}

impl Routine {
    pub fn params(self) -> &'static [Ty] {
        match self {
            Routine::Initialize | Routine::Detach => &[Ty::Ptr],
            Routine::Destroy | Routine::Release => &[Ty::Ptr, Ty::I32],
            Routine::Assign => &[Ty::Ptr, Ty::Ptr],
        }
    }
}

impl<'a> Lowerer<'a> {
    /// Gives fresh memory its type's default value, if it has one.
    pub fn initialize_default(&mut self, place: &Place<'a>) {
        if !self.types.has_default(&place.ty) {
            return;
        }
        if let Some(class) = place.dynamic.class {
            return self.for_each_by_class(place, class, offset_of!(CufType, initialize));
        }
        if self.types.layout(&place.ty).size <= LARGEST_COPIED_DEFAULT {
            let value = self.structure(&place.ty, self.types.default_value(&place.ty));
            return self.each_place(place, |l, element| l.move_value(element, value));
        }
        self.each_place(place, |l, element| {
            for (index, part) in l.types.components(&element.ty).iter().enumerate() {
                let field = l.component(element.clone(), index);
                if part.deferred.is_none() && part.initial.is_none() && part.ty != Type::Procedure {
                    l.initialize_default(&field);
                    continue;
                }
                let mut value =
                    l.types.initial(&part.ty, part.deferred, part.memory, part.initial.as_ref());
                let layout = l.types.object_layout(&part.ty, &part.dims, part.deferred);
                if value.is_zero() {
                    let bytes = l.b.long(layout.size as i64);
                    l.clear_bytes(field.address, bytes, layout.align);
                    continue;
                }
                let whole = value.bytes.len() as u64 == layout.size;
                let bytes = l.b.long(value.bytes.len() as i64);
                let table = l.table(std::mem::take(&mut value), None);
                let targets = if whole { Place::scalar(field.address, &field.ty) } else { field };
                l.each_place(&targets, |l, to| {
                    l.copy_bytes(to.address, table, bytes, layout.align)
                });
            }
        });
    }

    /// Runs `body` on each element of a place.
    pub fn each_place(&mut self, place: &Place<'a>, mut body: impl FnMut(&mut Self, &Place<'a>)) {
        self.for_each(&place.extents(), &mut |l, index| {
            let element = l.element(place, index);
            body(l, &element);
        });
    }

    /// Runs `body` with a function of a dynamic type, unless that has nothing to do.
    fn by_class(&mut self, class: Value, offset: usize, body: impl FnOnce(&mut Self, Value)) {
        let function = self.get(class, offset as u64, Ty::Ptr);
        let needed = self.b.compare_const(Compare::Ne, function, 0);
        self.when(needed, |l| body(l, function));
    }

    fn for_each_by_class(&mut self, place: &Place<'a>, class: Value, offset: usize) {
        self.by_class(class, offset, |l, function| {
            l.each_place(place, |l, element| l.call_address(function, &[element.address]));
        });
    }

    /// Gives a copy of some values' bytes its own copy of each allocatable component.
    pub fn detach(&mut self, place: &Place<'a>) {
        match place.dynamic.class {
            Some(class) => self.for_each_by_class(place, class, offset_of!(CufType, detach)),
            None if self.types.owns(&place.ty) => self.each_place(place, |l, element| {
                l.call_routine(Routine::Detach, &element.ty, &[element.address])
            }),
            None => {}
        }
    }

    /// Frees the allocatable components of some values, having finalized them if `finalize` holds.
    pub fn destroy(&mut self, place: &Place<'a>, finalize: Value) {
        match place.dynamic.class {
            Some(class) => self.by_class(class, offset_of!(CufType, destroy), |l, function| {
                let finalize = l.b.cast(Cast::Unsigned, finalize, Ty::I32);
                let whole = |l: &mut Self, place: &Place<'a>| {
                    let descriptor = l.describe(place, &place.ty, Memory::Host);
                    l.call_address(function, &[descriptor, finalize]);
                };
                if place.is_scattered() { l.each_place(place, whole) } else { whole(l, place) }
            }),
            None => self.destroy_as(
                place,
                Some(place.dims.len()).filter(|_| !place.is_scattered()),
                finalize,
            ),
        }
    }

    /// With no `rank`, only elemental `final` subroutines apply.
    fn destroy_as(&mut self, place: &Place<'a>, rank: Option<usize>, finalize: Value) {
        if !self.types.needs_destroying(&place.ty) {
            return;
        }
        self.finalize_own(place, rank, finalize);
        let parent = self.types.parent(&place.ty);
        let mut own = self.types.components(&place.ty).iter().skip(parent.iter().len());
        if own.any(|part| {
            part.deferred.map_or_else(|| self.types.needs_destroying(&part.ty), |it| !it.pointer)
        }) {
            let flag = self.b.cast(Cast::Unsigned, finalize, Ty::I32);
            self.each_place(place, |l, element| {
                l.call_routine(Routine::Release, &element.ty, &[element.address, flag])
            });
        }
        if parent.is_some() {
            let parent = self.component(place.clone(), 0);
            self.destroy_as(&parent, rank, finalize);
        }
    }

    fn finalize_own(&mut self, place: &Place<'a>, rank: Option<usize>, finalize: Value) {
        let finals = self.types.derived(&place.ty).map_or(&[][..], |derived| &derived.finals);
        let exact = finals.iter().find(|it| rank.is_some_and(|rank| finalizes(it, rank)));
        if let Some(subroutine) = exact.or_else(|| finals.iter().find(|it| it.elemental)) {
            self.when(finalize, |l| {
                let (mut place, mut stand_ins) = (place.clone(), Vec::new());
                if subroutine.dummies[0].passing.is_contiguous() {
                    place = l.adjacent(place, Memory::Host, None, Some(&mut stand_ins));
                }
                l.call_with(subroutine, &[Actual::Place(place, None)]);
                stand_ins.iter().for_each(|stand_in| l.copy_back(stand_in));
            });
        }
    }

    /// `replace`, where nothing will read the value again. A temporary then gives up its allocatable
    /// components, unless a `final` subroutine might look for them.
    pub fn replace_by_last_use(
        &mut self,
        place: &Place<'a>,
        value: &Array<'a>,
        finalize: Value,
        overlaps: bool,
    ) {
        let ty = &place.ty;
        let is_plain = self.on_host
            && matches!(ty, Type::Derived(_))
            && self.types.owns(ty)
            && self.types.is_inert(ty)
            && !self.types.has_device_parts(ty);
        let temporary =
            value.temporary().filter(|it| it.ty == *ty && it.dims.len() == place.dims.len());
        match temporary {
            Some(temporary) if is_plain => self.take_over(place, temporary, finalize),
            // An element at a time, so that each copy can have the memory of the value before it.
            _ if is_plain && !overlaps && value.stored().is_some() => {
                self.for_each(&place.extents(), &mut |l, index| {
                    let (element, to) =
                        (Array::scalar(value, value.at(l, index)), l.element(place, index));
                    l.replace(&to, &element, finalize);
                })
            }
            _ => self.replace(place, value, finalize),
        }
    }

    /// Destroys what a place holds, and moves there the values of a temporary, which then owns nothing.
    fn take_over(&mut self, place: &Place<'a>, temporary: &Place<'a>, finalize: Value) {
        self.destroy(place, finalize);
        self.for_each(&place.extents(), &mut |l, index| {
            let (to, from) = (l.element(place, index), l.element(temporary, index));
            l.move_value(&to, from.address.into());
        });
        if self.types.owns(&temporary.ty) {
            let count = self.size(temporary);
            self.clear(temporary.address, temporary, count);
        }
    }

    /// Intrinsic assignment to memory that has a value, which is finalized if `finalize` holds.
    pub fn replace(&mut self, place: &Place<'a>, value: &Array<'a>, finalize: Value) {
        let by_component = self.on_host
            && place.dynamic.class.is_none()
            && self.types.assigns_by_component(&place.ty);
        if !by_component && !self.types.needs_destroying(&place.ty) {
            return self.fill(place, value);
        }
        // The value may be a part of what it replaces.
        let copy = self.temporary_array(place, &place.extents());
        self.fill(&copy, value);
        if by_component {
            self.finalize_own(place, Some(place.dims.len()), finalize);
            self.for_each(&place.extents(), &mut |l, index| {
                let (to, from) = (l.element(place, index), l.element(&copy, index));
                l.call_routine(Routine::Assign, &to.ty, &[to.address, from.address]);
            });
        } else {
            self.take_over(place, &copy, finalize);
        }
        self.poll();
    }

    /// The body of a routine, whose parameters are `args`.
    pub fn routine(&mut self, routine: Routine, ty: &Type, args: &[Value]) {
        let value = Place::scalar(args[0], ty);
        let parts = self.types.components(ty).iter().enumerate();
        match routine {
            Routine::Initialize => self.initialize_default(&value),
            Routine::Detach => {
                parts.for_each(|(index, _)| match self.held_component(&value, index) {
                    Some(held) if held.deferred.pointer => {}
                    Some(held) => self.clone_contents(&held),
                    None => {
                        let field = self.component(value.clone(), index);
                        self.detach(&field);
                    }
                })
            }
            Routine::Release => {
                let finalize = self.b.compare_const(Compare::Ne, args[1], 0);
                for (index, _) in parts.skip(self.types.parent(ty).iter().len()) {
                    match self.held_component(&value, index) {
                        Some(held) if held.deferred.pointer => {}
                        Some(held) => self.deallocate_if_allocated(&held, finalize),
                        None => {
                            let field = self.component(value.clone(), index);
                            self.destroy(&field, finalize);
                        }
                    }
                }
            }
            Routine::Destroy => self.destroy_any_rank(args[0], ty, args[1]),
            Routine::Assign => {
                let from = Place::scalar(args[1], ty);
                parts.for_each(|(index, _)| self.assign_component(&value, &from, index));
            }
        }
    }

    /// Replaces what an allocatable holds, which another also does, with a copy.
    fn clone_contents(&mut self, held: &Held) {
        let allocated = self.is_allocated(held);
        self.when(allocated, |l| {
            let shared = l.contents(held);
            let count = l.size(&shared);
            let (bytes, allocator) = (l.bytes(&shared, count), l.allocator_of(held));
            if !l.on_host {
                return l.clone_on_device(held, shared, bytes);
            }
            let address = l.obtain(bytes, allocator, "", None);
            l.copy_within(held.memory, address, shared.address, bytes);
            l.b.store(held.descriptor.address, address);
            l.detach(&Place { address, ..shared });
        });
    }

    fn destroy_any_rank(&mut self, address: Value, ty: &Type, finalize: Value) {
        let finalize = self.b.compare_const(Compare::Ne, finalize, 0);
        let any = Descriptor { address, rank: None };
        let (actual, done, types) = (self.rank_of(any), self.b.block(&[]), self.types);
        let lineage = std::iter::successors(Some(ty), |ty| types.parent(ty));
        let finals: Vec<_> =
            lineage.filter_map(|ty| types.derived(ty)).flat_map(|it| &it.finals).collect();
        for rank in 0..=cuf_abi::CUF_MAX_RANK as usize {
            if rank == 0 || finals.iter().any(|it| finalizes(it, rank)) {
                let matches = self.b.compare_const(Compare::Eq, actual, rank as i64);
                self.when(matches, |l| {
                    l.scoped(|l| {
                        let place = l.open(Descriptor { address, rank: Some(rank) }, ty, false);
                        l.destroy_as(&place, Some(rank), finalize);
                    });
                    l.b.jump(done, &[]);
                });
            }
        }
        let all = self.flatten(any, ty);
        self.destroy_as(&all, None, finalize);
        self.fall_into(done);
    }

    fn assign_component(&mut self, to: &Place<'a>, from: &Place<'a>, index: usize) {
        let (yes, no) = (self.b.flag(true), self.b.flag(false));
        let Some((held, source)) =
            self.held_component(to, index).zip(self.held_component(from, index))
        else {
            let (to, from) =
                (self.component(to.clone(), index), self.component(from.clone(), index));
            return self.assign_part(&to, from, yes);
        };
        if held.deferred.pointer {
            let size = self.types.object_layout(&held.ty, &[], Some(held.deferred)).size;
            let bytes = self.b.long(size as i64);
            return self.copy_bytes(held.descriptor.address, source.descriptor.address, bytes, 8);
        }
        self.deallocate_if_allocated(&held, yes);
        let allocated = self.is_allocated(&source);
        self.when(allocated, |l| {
            let from = l.contents(&source);
            let bounds = from.bounds();
            let to = l.allocate_held(&held, &(&from).into(), &bounds, "", None);
            if let Some(memory) = held.memory.filter(|memory| memory.is_device()) {
                return l.move_within(memory, &to, &from);
            }
            l.initialize_default(&to);
            l.assign_part(&to, from, no);
        });
    }

    /// Assigns a component by its type's defined assignment, if that suits it.
    fn assign_part(&mut self, to: &Place<'a>, from: Place<'a>, finalize: Value) {
        let derived = self.types.derived(&to.ty).filter(|_| to.dynamic.class.is_none());
        let defined = derived.and_then(|it| it.bindings[it.assignment?].as_ref());
        match defined.filter(|it| it.elemental || to.dims.is_empty()) {
            Some(subroutine) => {
                self.finalize_own(to, Some(to.dims.len()), finalize);
                self.call_with(subroutine, &[to.clone(), from].map(|it| Actual::Place(it, None)))
            }
            None => {
                let value = self.read(from);
                self.replace(to, &value, finalize);
            }
        }
    }
}

/// Whether a `final` subroutine takes a whole object of this rank.
fn finalizes(subroutine: &Signature, rank: usize) -> bool {
    match subroutine.dummies[0].passing {
        Passing::Sequence { rank: own } | Passing::AssumedShape { rank: own, .. } => {
            usize::from(own) == rank
        }
        Passing::AssumedRank { .. } => true,
        Passing::Value | Passing::Reference | Passing::Deferred(_) => rank == 0,
    }
}
