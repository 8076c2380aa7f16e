//! How a thread finds its iterations of a nest. It counts in 32 bits unless an index is wider.

use cuf_ir::{Binary, Cast, Compare, Edge, Special, Ty, Value};

use super::fold::State;
use super::plan::{Axis, Plan};
use crate::Lowerer;

/// One iteration, in the kernel's values.
pub(super) struct Pass<'p, 'a> {
    /// The index of each loop, innermost first.
    pub indices: Vec<Value>,
    /// How many iterations would come before it on the host, an `I64`. Only a state with a key gets it.
    pub number: Value,
    /// What the thread has combined so far.
    pub states: &'p [State<'a>],
}

/// Writes one iteration.
pub(super) type Body<'b, 'a> = &'b dyn Fn(&mut Lowerer<'a>, &Pass<'_, 'a>);

impl<'a> Lowerer<'a> {
    /// Runs `body` for each of the thread's iterations, in the order that the host would take them.
    pub(super) fn walk(&mut self, plan: &Plan, states: &[State<'a>], body: Body<'_, 'a>) {
        self.walk_within(plan, &[], &mut |l, positions| {
            let mut pass = Pass { indices: Vec::new(), number: l.b.long(0), states };
            for (axis, &position) in plan.axes.iter().zip(positions) {
                l.add_indices(axis, position, &mut pass.indices);
            }
            if states.iter().any(|state| state.key.is_some()) {
                for (axis, &position) in plan.axes.iter().zip(positions).rev() {
                    let (trips, position) =
                        (l.take(axis.trips), l.b.cast(Cast::Index, position, Ty::I64));
                    let before = l.b.binary(Binary::Mul, pass.number, trips);
                    pass.number = l.b.binary(Binary::Add, before, position);
                }
            }
            body(l, &pass);
        });
    }

    /// Goes through the axes within those whose positions are `outer`.
    fn walk_within(
        &mut self,
        plan: &Plan,
        outer: &[Value],
        body: &mut dyn FnMut(&mut Self, &[Value]),
    ) {
        let Some(number) = (plan.axes.len() - outer.len()).checked_sub(1) else {
            return self.scoped(|l| body(l, outer));
        };
        let (axis, which) = (&plan.axes[number], number as u8);
        let ty = match axis.ranges[..] {
            [only] => self.launcher().host.ty(only.first).max(Ty::I32),
            _ => Ty::I64,
        };
        let mut block = self.b.special(Special::BlockIdx(which));
        if plan.layers > 1 {
            let (before, layer) = (
                self.b.binary_const(Binary::Mul, block, plan.layers),
                self.b.special(Special::ThreadIdx(2)),
            );
            block = self.b.binary(Binary::Add, before, layer);
        }
        let [block, thread, threads] =
            [block, self.thread_along(axis, which), self.threads_along(axis, which)]
                .map(|value| self.b.cast(Cast::Signed, value, ty));
        let trips = self.take_as(Cast::Signed, axis.trips, ty);
        let span = axis.span.map(|span| self.take_as(Cast::Signed, span, ty));
        let start = self.b.binary(Binary::Mul, block, span.unwrap_or(threads));
        let first = self.b.binary(Binary::Add, start, thread);
        let mut inner =
            |l: &mut Self, position| l.walk_within(plan, &[&[position], outer].concat(), body);
        let Some(span) = span else {
            let inside = self.b.compare(Compare::Below, first, trips);
            return self.when(inside, |l| inner(l, first));
        };
        let end = self.b.binary(Binary::Add, start, span);
        let is_whole = self.b.compare(Compare::Below, end, trips);
        let end = self.b.select(is_whole, end, trips);
        self.stride(first, end, threads, inner);
    }

    /// Runs `body` for `first` and each `step` further on that is below `end`, which is far from wrapping.
    pub(super) fn stride(
        &mut self,
        first: Value,
        end: Value,
        step: Value,
        body: impl FnOnce(&mut Self, Value),
    ) {
        let (pass, after) = (self.b.block(&[self.b.ty(first)]), self.b.block(&[]));
        let go_on = |l: &mut Self, position| {
            let inside = l.b.compare(Compare::Below, position, end);
            l.b.branch(inside, Edge { to: pass, args: vec![position] }, after);
        };
        go_on(self, first);
        let position = self.b.enter(pass)[0];
        self.scoped(|l| body(l, position));
        let next = self.b.binary(Binary::Add, position, step);
        go_on(self, next);
        self.b.enter(after);
    }

    fn add_indices(&mut self, axis: &Axis, mut left: Value, indices: &mut Vec<Value>) {
        for (number, range) in (1..).zip(&axis.ranges) {
            let mut position = left;
            if number < axis.ranges.len() {
                let trips = self.take(range.trips);
                position = self.b.binary(Binary::Rem, left, trips);
                left = self.b.binary(Binary::Div, left, trips);
            }
            let (first, step) = (self.take(range.first), self.take(range.step));
            let position = self.b.cast(Cast::Signed, position, self.b.ty(first));
            let distance = self.b.binary(Binary::Mul, position, step);
            indices.push(self.b.binary(Binary::Add, distance, first));
        }
    }

    /// The block's extent along an axis: a constant, if the host knows one.
    fn threads_along(&mut self, axis: &Axis, which: u8) -> Value {
        match self.launcher().host.known(axis.threads) {
            Some(threads) => self.b.int(Ty::I32, threads),
            None => self.b.special(Special::BlockDim(which)),
        }
    }

    fn thread_along(&mut self, axis: &Axis, which: u8) -> Value {
        match self.launcher().host.known(axis.threads) {
            Some(1) => self.b.int(Ty::I32, 0),
            _ => self.b.special(Special::ThreadIdx(which)),
        }
    }

    /// The thread's number in its block, and how many threads that has.
    pub(super) fn thread_in_block(&mut self, plan: &Plan) -> (Value, Value) {
        let mut threads = self.b.int(Ty::I32, plan.layers);
        let mut thread = if plan.layers > 1 {
            self.b.special(Special::ThreadIdx(2))
        } else {
            self.b.int(Ty::I32, 0)
        };
        for (number, axis) in plan.axes.iter().enumerate().rev() {
            let (own, extent) =
                (self.thread_along(axis, number as u8), self.threads_along(axis, number as u8));
            let before = self.b.binary(Binary::Mul, thread, extent);
            thread = self.b.binary(Binary::Add, before, own);
            threads = self.b.binary(Binary::Mul, threads, extent);
        }
        (thread, threads)
    }

    /// The block's number in the grid, an `I64`.
    pub(super) fn block_in_grid(&mut self, plan: &Plan) -> Value {
        (0..plan.axes.len() as u8).rev().fold(self.b.long(0), |outer, axis| {
            let [own, extent] = [Special::BlockIdx(axis), Special::GridDim(axis)].map(|special| {
                let value = self.b.special(special);
                self.b.cast(Cast::Unsigned, value, Ty::I64)
            });
            let before = self.b.binary(Binary::Mul, outer, extent);
            self.b.binary(Binary::Add, before, own)
        })
    }
}
