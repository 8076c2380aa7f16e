//! Assignment, plain and masked, with a temporary only where the two sides may overlap.

use cuf_ir::{Binary, Value};
use cuf_sema::typed::{ExprId, Stmt, StmtKind, Type};

use crate::Lowerer;
use crate::array::Array;
use crate::place::Place;

impl<'a> Lowerer<'a> {
    /// `target = value`, for the elements where `mask` holds.
    pub fn assign(&mut self, target: ExprId, value: ExprId, mask: Option<&Array<'a>>) {
        let mut source = self.value(value);
        let mut place = self.place(target);
        if self.indexes_itself(target) {
            for dim in &mut place.dims {
                dim.vector = dim.vector.as_ref().map(|vector| self.snapshot(vector));
            }
        }
        let extents = self.conform(
            [&place.extents()[..], &source.extents]
                .into_iter()
                .chain(mask.map(|mask| &mask.extents[..])),
        );
        if !source.extents.is_empty() && self.overlaps(target, value) {
            let copy = self.temporary_array(&source.ty, &extents);
            self.fill_where(&copy, &source, &extents, mask);
            source = self.read(copy);
        }
        self.fill_where(&place, &source, &extents, mask);
    }

    fn fill_where(
        &mut self,
        place: &Place<'a>,
        value: &Array<'a>,
        extents: &[Value],
        mask: Option<&Array<'a>>,
    ) {
        self.for_each(extents, &mut |l, index| {
            let chosen = l.holds(mask, index);
            l.when(chosen, |l| l.fill_element(place, value, index));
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
                l.choose(outer.one(), &Type::Logical(1), |l| own.at(l, index), |_| outer)
            }
            None => own.at(l, index),
        });
        let lone = matches!((then, otherwise), ([Stmt { kind: StmtKind::Assign { target, .. }, .. }], []) if !self.overlaps(*target, mask));
        if !lone {
            chosen = self.snapshot(&chosen);
        }
        let rest = self.elementwise(
            &Type::Logical(1),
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
                self.scoped(|l| match &stmt.kind {
                    StmtKind::Assign { target, value } => l.assign(*target, *value, Some(mask)),
                    StmtKind::Where { mask: inner, then, otherwise } => {
                        l.masked(*inner, then, otherwise, Some(mask))
                    }
                    kind => unreachable!("{kind:?} cannot be in a `where`"),
                });
            }
        }
    }
}
