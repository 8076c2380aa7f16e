//! `forall`: each statement runs for all indices before the next, and reads before it writes.

use cuf_ir::{Behavior, Binary, Cast, Compare, Ty, Value};
use cuf_sema::typed::{Counter, Expr, ExprId, Stmt, StmtKind, Type};

use crate::Lowerer;
use crate::array::Array;
use crate::chain::Chain;
use crate::mold::{Dynamic, Mold};
use crate::place::Place;

/// How an assignment stores.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Storing {
    /// At once, reallocating a whole allocatable.
    Freely,
    /// At once, inside a `forall`.
    InPlace,
    /// Through this `CufStores`. The chain has the dynamic type, the size and the bytes of each value that
    /// is replaced and whose components must then be freed.
    Later(Value, Chain),
}

/// What the mask of a `where` was for each set of indices, and which of its branches is running. An
/// entry has the extents, and then for each element the branch that has it, or 0.
#[derive(Clone, Copy)]
struct Branch {
    masks: Chain,
    rank: usize,
    number: i64,
}

/// The `forall` that some statements are in.
#[derive(Clone)]
struct Around<'v, 'a> {
    visit: Visit<'v, 'a>,
    indices: Vec<ExprId>,
    /// The expressions of the inner headers that are evaluated at each visit.
    headers: Vec<ExprId>,
    branch: Option<Branch>,
    /// How many sets of indices there are at most, unless an inner header decides.
    count: Option<Value>,
}

/// Whether these statements need more than one pass over the indices.
fn takes_passes(body: &[Stmt]) -> bool {
    body.len() > 1
        || body.iter().any(|stmt| match &stmt.kind {
            StmtKind::Forall { body, .. } => takes_passes(body),
            StmtKind::Where { then, otherwise, .. } => !otherwise.is_empty() || takes_passes(then),
            _ => false,
        })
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
        let visit: Visit<'_, 'a> = &|l, each| {
            l.for_each(&extents, &mut |l, index| {
                set(l, index);
                let active = l.holds(mask.as_ref(), index);
                l.when(active, |l| each(l));
            });
        };
        let indices = counters.iter().map(|counter| counter.var).collect();
        let count = Some(self.product(&extents));
        self.forall_body(
            body,
            &Around { visit, indices, headers: Vec::new(), branch: None, count },
        );
    }

    fn forall_body(&mut self, body: &'a [Stmt], around: &Around<'_, 'a>) {
        for stmt in body {
            self.locate(stmt.span);
            self.scoped(|l| match &stmt.kind {
                StmtKind::Forall { counters, mask, body } => {
                    l.inner_forall(counters, *mask, body, around)
                }
                StmtKind::Where { mask, then, otherwise }
                    if takes_passes(std::slice::from_ref(stmt)) =>
                {
                    let (masks, rank) =
                        (l.record_masks(*mask, around), l.body.exprs[*mask].shape.len());
                    for (number, body) in (1..).zip([then, otherwise]) {
                        let branch = Some(Branch { masks, rank, number });
                        l.forall_body(body, &Around { branch, ..around.clone() });
                    }
                }
                _ => l.forall_statement(stmt, around),
            });
        }
    }

    fn inner_forall(
        &mut self,
        counters: &'a [Counter],
        mask: Option<ExprId>,
        body: &'a [Stmt],
        outer: &Around<'_, 'a>,
    ) {
        let visit: Visit<'_, 'a> =
            &|l, each| (outer.visit)(l, &mut |l| l.nested(counters, mask, each));
        let mut inner = Around { visit, count: None, ..outer.clone() };
        for counter in counters {
            inner.indices.push(counter.var);
            inner.headers.extend([counter.first, counter.last].into_iter().chain(counter.step));
        }
        inner.headers.extend(mask);
        if !takes_passes(body) || !body.iter().any(|stmt| self.changes(stmt, &inner.headers)) {
            return self.forall_body(body, &inner);
        }
        // One pass may change what the headers read, so the active indices are listed beforehand.
        let places: Vec<_> = inner.indices.iter().map(|&index| self.place(index)).collect();
        let (active, bytes) = (self.chain(|_, _| {}), self.b.long(8 * places.len() as i64));
        visit(self, &mut |l| {
            let entry = l.append(active, bytes);
            for (at, place) in (0..).zip(&places) {
                let index = l.load(place).one();
                l.put(entry, 8 * at, index);
            }
        });
        let visit: Visit<'_, 'a> = &|l, each| {
            l.each_in_chain(active, |l, entry| {
                for (at, place) in (0..).zip(&places) {
                    let index = l.get(entry, 8 * at, crate::data::stored(&place.ty));
                    l.store(place, index.into());
                }
                each(l);
            })
        };
        self.forall_body(body, &Around { visit, headers: Vec::new(), ..inner });
    }

    /// Runs `each` for each set of indices, with the mask of any `where` that is around.
    fn visit_masked(
        &mut self,
        around: &Around<'_, 'a>,
        mut each: impl FnMut(&mut Self, Option<Array<'a>>),
    ) {
        around.branch.iter().for_each(|branch| self.rewind(branch.masks));
        (around.visit)(self, &mut |l| {
            let mask = around.branch.map(|Branch { masks, rank, number }| {
                let entry = l.next_entry(masks);
                let extents: Vec<_> =
                    (0..rank as u64).map(|at| l.get(entry, 8 * at, Ty::I64)).collect();
                let branches = l.branches(entry, &extents);
                let branches = l.read(branches);
                l.elementwise(Type::Logical(1), vec![branches], move |l, branch| {
                    l.b.compare_const(Compare::Eq, branch[0].one(), number).into()
                })
            });
            l.scoped(|l| each(l, mask));
        });
    }

    fn branches(&mut self, entry: Value, extents: &[Value]) -> Place<'a> {
        let address = self.b.field(entry, 8 * extents.len() as u64);
        self.one_based(address, Type::Integer(1), extents)
    }

    fn record_masks(&mut self, mask: ExprId, around: &Around<'_, 'a>) -> Chain {
        let masks = self.chain(|_, _| {});
        self.visit_masked(around, |l, outer| {
            let own = l.value(mask);
            let extents = l.conform([&own].into_iter().chain(&outer).map(|it| &it.extents[..]));
            let count = l.product(&extents);
            let bytes = l.b.binary_const(Binary::Add, count, 8 * extents.len() as i64);
            let entry = l.append(masks, bytes);
            (0..).zip(&extents).for_each(|(at, &extent)| l.put(entry, 8 * at, extent));
            let (branches, [neither, first, second]) =
                (l.branches(entry, &extents), [0, 1, 2].map(|it| l.b.int(Ty::I8, it)));
            l.for_each(&extents, &mut |l, index| {
                let within = l.holds(outer.as_ref(), index);
                let choose = |l: &mut Self| {
                    let holds = own.at(l, index).one();
                    l.b.select(holds, first, second)
                };
                let (branch, element) =
                    (l.pick(within, choose, neither), l.element(&branches, index));
                l.store(&element, branch.into());
            });
        });
        masks
    }

    fn forall_statement(&mut self, stmt: &'a Stmt, around: &Around<'_, 'a>) {
        let crosses = self.crosses_indices(stmt, &mut around.headers.clone());
        if let (StmtKind::Assign { target, value }, Some(count)) = (&stmt.kind, around.count)
            && let Expr { ty, shape, .. } = &self.body.exprs[*target]
            && crosses
            && self.on_host
            && shape.is_empty()
            && !crate::data::is_pointed_at(ty)
            && !self.reads_elsewhere(*target, *target)
        {
            return self.assign_in_two_passes([*target, *value], count, around.visit);
        }
        self.storing = Storing::InPlace;
        if crosses {
            let replaced = self.chain(|l, entry| {
                let (class, bytes) = (l.get(entry, 0, Ty::Ptr), l.get(entry, 8, Ty::I64));
                let dynamic = Dynamic { bytes: Some(bytes), class: Some(class) };
                let old =
                    Place::scalar(l.b.field(entry, 16), Mold { ty: Type::Class(None), dynamic });
                let finalize = l.b.flag(false);
                l.destroy(&old, finalize);
            });
            let stores = self.external("cuf_stores_begin", &[], Ty::Ptr, Behavior::Any);
            self.defer(move |l| {
                _ = l.external("cuf_stores_end", &[stores], Ty::Void, Behavior::Any)
            });
            self.storing = Storing::Later(stores, replaced);
        }
        self.visit_masked(around, |l, mask| match &mask {
            Some(mask) => l.masked_statement(stmt, mask),
            None => l.statements(std::slice::from_ref(stmt)),
        });
        self.storing = Storing::Freely;
    }

    /// Computes a number for each set of indices, and then stores them all.
    fn assign_in_two_passes(
        &mut self,
        [target, value]: [ExprId; 2],
        count: Value,
        visit: Visit<'_, 'a>,
    ) {
        let (values, one) =
            (self.temporary_array(&self.body.exprs[target].ty, &[count]), self.b.long(1));
        for is_first in [true, false] {
            let position = self.tally(0);
            visit(self, &mut |l| {
                let position = l.count(position, one);
                let kept = l.element(&values, &[position]);
                let (number, to) = if is_first {
                    (l.scalar(value), kept)
                } else {
                    (l.load(&kept), l.place(target))
                };
                l.store(&to, number);
            });
        }
    }

    /// Where to put what is meant for these bytes. Nothing else may be stored before that is done.
    pub fn held_back(&mut self, address: Value, bytes: Value, copied: bool) -> Value {
        let Storing::Later(stores, _) = self.storing else { return address };
        let room =
            self.external("cuf_stores_add", &[stores, address, bytes], Ty::Ptr, Behavior::Any);
        if copied {
            self.copy_bytes(room, address, bytes, 1);
        }
        room
    }

    /// What to change in place of a scalar, likewise. It starts with the same value.
    pub fn stand_in(&mut self, scalar: Place<'a>) -> Place<'a> {
        let Storing::Later(_, replaced) = self.storing else { return scalar };
        let bytes = self.element_bytes(&scalar);
        let copy = Place { address: self.held_back(scalar.address, bytes, true), ..scalar.clone() };
        if self.types.owns(&scalar.ty) {
            self.detach(&copy);
            let (all, class) =
                (self.b.binary_const(Binary::Add, bytes, 16), self.dynamic_type(&scalar));
            let entry = self.append(replaced, all);
            self.put(entry, 0, class);
            self.put(entry, 8, bytes);
            let old = self.b.field(entry, 16);
            self.copy_bytes(old, scalar.address, bytes, 1);
        }
        copy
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

    /// What a statement assigns or points, and what to.
    fn sides(stmt: &Stmt) -> Option<[ExprId; 2]> {
        match &stmt.kind {
            StmtKind::Assign { target, value } => Some([*target, *value]),
            StmtKind::Point { pointer, target, .. } => Some([*pointer, *target]),
            StmtKind::Call(call) => Some([call.args[0]?, call.args[1]?]),
            _ => None,
        }
    }

    /// Whether a statement may store what one of these expressions reads.
    fn changes(&self, stmt: &Stmt, read: &[ExprId]) -> bool {
        match &stmt.kind {
            StmtKind::Forall { body, .. } => body.iter().any(|stmt| self.changes(stmt, read)),
            StmtKind::Where { then, otherwise, .. } => {
                then.iter().chain(otherwise).any(|stmt| self.changes(stmt, read))
            }
            StmtKind::Point { .. } => true,
            _ => Self::sides(stmt).is_some_and(|[target, _]| {
                read.iter().any(|&id| {
                    self.contains(id, &|part| {
                        self.is_designator(part) && self.may_share(target, part)
                    }) || self.reads_elsewhere(target, id)
                })
            }),
        }
    }

    /// Whether a statement may store, for some indices, what it or `read` reads for others.
    fn crosses_indices(&self, stmt: &Stmt, read: &mut Vec<ExprId>) -> bool {
        match &stmt.kind {
            StmtKind::Where { mask, then, .. } => {
                read.push(*mask);
                then.iter().any(|stmt| self.crosses_indices(stmt, read))
            }
            StmtKind::Point { .. } => true,
            _ => Self::sides(stmt).is_some_and(|sides| {
                read.iter().chain(&sides).any(|&id| self.reads_elsewhere(sides[0], id))
            }),
        }
    }
}
