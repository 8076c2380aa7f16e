//! `where`: a pass for each statement, or one for them all where no element depends on another.

use cuf_ir::{Binary, Value};
use cuf_sema::typed::{ExprId, ExprKind, Reduction, Stmt, StmtKind, Type};

use crate::array::Array;
use crate::forall::Storing;
use crate::place::Place;
use crate::reduce::Masked;
use crate::{Lowerer, data};

/// What one pass does for each element.
enum Step<'a> {
    Store(Place<'a>, Array<'a>),
    Branch(Array<'a>, [Vec<Step<'a>>; 2]),
}

/// Lists the targets and the other expressions of a construct that holds only assignments.
fn gather(stmts: &[Stmt], targets: &mut Vec<ExprId>, values: &mut Vec<ExprId>) -> bool {
    stmts.iter().all(|stmt| match &stmt.kind {
        StmtKind::Assign { target, value } => {
            targets.push(*target);
            values.push(*value);
            true
        }
        StmtKind::Where { mask, then, otherwise } => {
            values.push(*mask);
            gather(then, targets, values) && gather(otherwise, targets, values)
        }
        _ => false,
    })
}

impl<'a> Lowerer<'a> {
    /// A `where` construct that is in no other.
    pub fn where_construct(&mut self, mask: ExprId, then: &'a [Stmt], otherwise: &'a [Stmt]) {
        let (mut targets, mut values) = (Vec::new(), vec![mask]);
        let is_one_pass = self.is_unchecked_host()
            && self.storing == Storing::Freely
            && [then, otherwise].iter().all(|stmts| gather(stmts, &mut targets, &mut values))
            && targets.iter().all(|&target| {
                let mut all = targets.iter().chain(&values);
                all.all(|&id| self.is_elementwise(id, target) && !self.overlaps(target, id))
            });
        if !is_one_pass {
            return self.masked(mask, then, otherwise, None);
        }
        let mask = self.value(mask);
        let extents = mask.extents.clone();
        let steps = [Step::Branch(mask, [then, otherwise].map(|stmts| self.steps(stmts)))];
        self.for_each(&extents, &mut |l, index| l.take_steps(&steps, index));
    }

    /// Whether an expression of numbers takes only corresponding elements of its arrays, and has no
    /// scalar that could fault or that a store in `target` could change.
    fn is_elementwise(&self, id: ExprId, target: ExprId) -> bool {
        let expr = &self.body.exprs[id];
        let is_fixed = |id| {
            let varies = |part| {
                matches!(self.kind(part), ExprKind::Call(_))
                    || (self.is_variable(part) && self.may_share(target, part))
            };
            !self.contains(id, &varies) && !self.has_risky_scalar(id)
        };
        match &expr.kind {
            _ if data::is_pointed_at(&expr.ty) => false,
            _ if expr.shape.is_empty() => is_fixed(id),
            _ if self.is_designator(id) => std::iter::successors(Some(id), |&id| self.parent(id))
                .all(|link| {
                    let mut subscripts = self.children(link).into_iter().skip(1);
                    !matches!(self.kind(link), ExprKind::Call(_))
                        && subscripts.all(|it| self.body.exprs[it].shape.is_empty() && is_fixed(it))
                }),
            _ => {
                self.is_operation(id)
                    && self
                        .children(id)
                        .into_iter()
                        .all(|operand| self.is_elementwise(operand, target))
            }
        }
    }

    fn steps(&mut self, stmts: &'a [Stmt]) -> Vec<Step<'a>> {
        let step = |stmt: &'a Stmt| match &stmt.kind {
            StmtKind::Assign { target, value } => {
                Step::Store(self.place(*target), self.value(*value))
            }
            StmtKind::Where { mask, then, otherwise } => {
                Step::Branch(self.value(*mask), [then, otherwise].map(|stmts| self.steps(stmts)))
            }
            kind => unreachable!("`gather` has refused {kind:?}"),
        };
        stmts.iter().map(step).collect()
    }

    fn take_steps(&mut self, steps: &[Step<'a>], index: &[Value]) {
        for step in steps {
            match step {
                Step::Store(place, value) => self.fill_element(place, value, index),
                Step::Branch(mask, [then, otherwise]) => {
                    let holds = mask.at(self, index).one();
                    self.either(
                        holds,
                        |l| l.take_steps(then, index),
                        |l| l.take_steps(otherwise, index),
                    );
                }
            }
        }
    }

    /// A `where` construct, inside the mask of those around it.
    fn masked(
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
        let lone = match (then, otherwise) {
            ([Stmt { kind: StmtKind::Assign { target, .. }, .. }], []) => {
                !self.overlaps(*target, mask)
            }
            _ => false,
        };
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
