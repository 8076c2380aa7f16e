//! `forall`: each statement runs for all indices before the next, and reads before it writes.

use cuf_ir::{Behavior, Binary, Cast, Ty, Value};
use cuf_sema::typed::{Counter, ExprId, Stmt, StmtKind, Type};

use crate::Lowerer;
use crate::array::Array;

/// How an assignment stores.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Storing {
    /// At once, reallocating a whole allocatable.
    Freely,
    /// At once, inside a `forall`.
    InPlace,
    /// Through this `CufStores`.
    Later(Value),
}

/// Runs a closure for each set of indices that is active.
type Visit<'v, 'a> = &'v dyn Fn(&mut Lowerer<'a>, &mut dyn FnMut(&mut Lowerer<'a>));

impl<'a> Lowerer<'a> {
    /// The outermost header is evaluated once, since the body may change what it reads.
    pub fn forall(&mut self, counters: &'a [Counter], mask: Option<ExprId>, body: &'a [Stmt]) {
        let (mut starts, mut extents) = (Vec::new(), Vec::new());
        for counter in counters {
            let (first, last, one) =
                (self.long(counter.first), self.long(counter.last), self.b.long(1));
            let step = counter.step.map_or(one, |step| self.long(step));
            self.check_step(step);
            starts.push((self.place(counter.var), first, step));
            extents.push(self.trips(first, last, step));
        }
        let set = move |l: &mut Self, index: &[Value]| {
            for ((var, first, step), &position) in starts.iter().zip(index) {
                let distance = l.b.binary(Binary::Mul, position, *step);
                let value = l.b.binary(Binary::Add, *first, distance);
                let value = l.b.cast(Cast::Signed, value, crate::data::working(&var.ty));
                l.store(var, value.into());
            }
        };
        let mask = mask.map(|mask| {
            let set = set.clone();
            let lazy = Array::new(Type::Logical(1), extents.clone(), move |l, index| {
                set(l, index);
                l.scalar(mask)
            });
            self.snapshot(&lazy)
        });
        self.forall_body(
            body,
            &|l, each| {
                l.for_each(&extents, &mut |l, index| {
                    set(l, index);
                    let active = l.holds(mask.as_ref(), index);
                    l.when(active, |l| each(l));
                });
            },
            &[],
        );
    }

    /// `headers` are the expressions of the inner headers, which are evaluated at each visit.
    fn forall_body(&mut self, body: &'a [Stmt], visit: Visit<'_, 'a>, headers: &[ExprId]) {
        for stmt in body {
            self.locate(stmt.span);
            if let StmtKind::Forall { counters, mask, body } = &stmt.kind {
                let bounds =
                    counters.iter().flat_map(|it| [it.first, it.last].into_iter().chain(it.step));
                let headers: Vec<_> = headers.iter().copied().chain(bounds).chain(*mask).collect();
                let inner: Visit<'_, 'a> =
                    &|l, each| visit(l, &mut |l| l.nested(counters, *mask, each));
                self.forall_body(body, inner, &headers);
                continue;
            }
            self.scoped(|l| {
                l.storing = Storing::InPlace;
                if l.crosses_indices(stmt, &mut headers.to_vec()) {
                    let stores = l.external("cuf_stores_begin", &[], Ty::Ptr, Behavior::Any);
                    l.defer(move |l| {
                        _ = l.external("cuf_stores_end", &[stores], Ty::Void, Behavior::Any)
                    });
                    l.storing = Storing::Later(stores);
                }
                visit(l, &mut |l| l.statements(std::slice::from_ref(stmt)));
                l.storing = Storing::Freely;
            });
        }
    }

    fn nested(
        &mut self,
        counters: &[Counter],
        mask: Option<ExprId>,
        each: &mut dyn FnMut(&mut Self),
    ) {
        match counters.split_last() {
            Some((counter, rest)) => self.counted(counter, |l| l.nested(rest, mask, each)),
            None => {
                let active =
                    mask.map(|mask| self.scalar(mask).one()).unwrap_or_else(|| self.b.flag(true));
                self.when(active, |l| each(l));
            }
        }
    }

    /// Whether a statement may store, for some indices, what it or `read` reads for others.
    fn crosses_indices(&self, stmt: &Stmt, read: &mut Vec<ExprId>) -> bool {
        match &stmt.kind {
            StmtKind::Assign { target, value } => {
                read.iter().chain([value, target]).any(|&id| self.reads_elsewhere(*target, id))
            }
            StmtKind::Where { mask, then, otherwise } => {
                read.push(*mask);
                then.iter().chain(otherwise).any(|stmt| self.crosses_indices(stmt, read))
            }
            _ => false,
        }
    }
}
