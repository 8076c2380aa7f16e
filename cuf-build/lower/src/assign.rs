//! Assignment, plain and masked, with a temporary only where the two sides may overlap.

use cuf_ir::{Binary, Value};
use cuf_sema::typed::{ExprId, Reduction, Stmt, StmtKind, Type};

use crate::Lowerer;
use crate::array::Array;
use crate::descriptor::Held;
use crate::forall::Storing;
use crate::host::Located;
use crate::mold::is_unsized;
use crate::place::Place;
use crate::reduce::Masked;

impl<'a> Lowerer<'a> {
    /// `target = value`, for the elements where `mask` holds.
    pub fn assign(&mut self, target: ExprId, value: ExprId, mask: Option<&Array<'a>>) {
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
            return self.replace(&place, &source, yes);
        }
        if !extents.is_empty() && self.overlaps(target, value) {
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

    /// Assigns to a whole allocatable, which is reallocated in its own memory and then assigned in place.
    pub fn assign_held(&mut self, held: &Held, value: &Array<'a>, lower: &[Value], name: &str) {
        if let Some(memory) = held.memory.filter(|memory| self.on_host && memory.is_device()) {
            let mut from = self.in_memory(value);
            from.dims.iter_mut().zip(lower).for_each(|(dim, &lower)| dim.lower = lower);
            return self.transfer_to_held(held, memory, &Located::host(from), name, false);
        }
        let (place, kept): (Place<'a>, _) = self.reallocate(held, value, lower, name);
        self.replace(&place, value, kept);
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

    /// A `where` construct, inside the mask of those around it.
    pub fn masked(
        &mut self,
        mask: ExprId,
        then: &'a [Stmt],
        otherwise: &'a [Stmt],
        outer: Option<&Array<'a>>,
    ) {
        let own = self.value(mask);
        let extents = self
            .conform([&own.extents[..]].into_iter().chain(outer.map(|outer| &outer.extents[..])));
        let within = outer.cloned();
        let mut chosen = Array::new(Type::Logical(1), extents, move |l, index| match &within {
            Some(outer) => {
                let outer = outer.at(l, index);
                l.choose(outer.one(), Type::Logical(1), |l| own.at(l, index), |_| outer)
            }
            None => own.at(l, index),
        });
        let lone = matches!((then, otherwise), ([Stmt { kind: StmtKind::Assign { target, .. }, .. }], []) if !self.overlaps(*target, mask));
        if !lone {
            chosen = self.snapshot(&chosen);
        }
        let rest = self.elementwise(
            Type::Logical(1),
            [chosen.clone()].into_iter().chain(outer.cloned()).collect(),
            |l, masks| {
                let others = l.b.not(masks[0].one());
                masks
                    .get(1)
                    .map_or(others, |outer| l.b.binary(Binary::And, others, outer.one()))
                    .into()
            },
        );
        for (stmts, mask) in [(then, &chosen), (otherwise, &rest)] {
            for stmt in stmts {
                self.locate(stmt.span);
                self.scoped(|l| l.masked_statement(stmt, mask));
            }
        }
    }

    pub fn masked_statement(&mut self, stmt: &'a Stmt, mask: &Array<'a>) {
        match &stmt.kind {
            StmtKind::Assign { target, value } => {
                // Scalars are computed before the loop, but a mask may be there to keep one from being.
                let any = match self.has_risky_scalar(*value) {
                    true => {
                        let all = Masked { array: mask.clone(), mask: None };
                        self.reduce_all(Reduction::Any, &all, &Type::Logical(1)).one()
                    }
                    false => self.b.flag(true),
                };
                self.when(any, |l| l.assign(*target, *value, Some(mask)))
            }
            StmtKind::Call(call) => self.call_subroutine(call, Some(mask)),
            StmtKind::Where { mask: inner, then, otherwise } => {
                self.masked(*inner, then, otherwise, Some(mask))
            }
            kind => unreachable!("{kind:?} cannot be in a `where`"),
        }
    }
}
