//! How a thread finds its iterations of a nest. It counts in 32 bits unless an index is wider.

use cuf_ir::{Binary, Cast, Compare, Edge, Layout, Special, Ty, Value};

use super::fold::State;
use super::outline::Launcher;
use super::plan::{Axis, MOST_THREADS, Plan, Range, WARP};
use super::twin::Survey;
use crate::Lowerer;

/// How many iterations one pass of a thread's only loop has, if each has at most so many operations.
const UNROLL: i64 = 8;
const UNROLLED_BODY: i64 = 8;

/// One iteration, in the kernel's values.
pub(super) struct Pass<'p, 'a> {
    /// The index of each loop, innermost first.
    pub indices: Vec<Value>,
    /// How many iterations would come before it on the host, an `I64`. Only a state with a key gets it.
    pub number: Value,
    /// What the thread has combined so far.
    pub states: &'p [State<'a>],
}

/// How one of the loops of an axis counts.
struct Wheel {
    ty: Ty,
    /// Where its next position is.
    address: Value,
    trips: Value,
    step: Value,
}

/// Writes one iteration.
pub(super) type Body<'b, 'a> = &'b dyn Fn(&mut Lowerer<'a>, &Pass<'_, 'a>);

impl<'a> Lowerer<'a> {
    /// Runs `body` for each of the thread's iterations, in the order that the host would take them.
    pub(super) fn walk(&mut self, plan: &Plan, states: &[State<'a>], body: Body<'_, 'a>) {
        self.walk_within(&plan.axes, &[], &mut |l, positions| {
            l.run_pass(plan, positions, states, body)
        });
    }

    /// Runs `body` for the iteration at a position in each loop.
    pub(super) fn run_pass(
        &mut self,
        plan: &Plan,
        positions: &[Value],
        states: &[State<'a>],
        body: Body<'_, 'a>,
    ) {
        let mut pass = Pass { indices: Vec::new(), number: self.b.long(0), states };
        let ranges: Vec<_> = plan.axes.iter().flat_map(|axis| &axis.ranges).collect();
        for (range, &position) in ranges.iter().zip(positions) {
            let (first, step) = (self.take(range.first), self.take(range.step));
            let position = self.b.cast(Cast::Signed, position, self.b.ty(first));
            let distance = self.b.binary(Binary::Mul, position, step);
            pass.indices.push(self.b.binary(Binary::Add, distance, first));
        }
        if states.iter().any(|state| state.key.is_some()) {
            for (range, &position) in ranges.iter().zip(positions).rev() {
                let (trips, position) =
                    (self.take(range.trips), self.b.cast(Cast::Index, position, Ty::I64));
                let before = self.b.binary(Binary::Mul, pass.number, trips);
                pass.number = self.b.binary(Binary::Add, before, position);
            }
        }
        // A kernel may have the body several times.
        self.labels.clear();
        let start = self.b.current();
        let first = [self.b.func().insts.len(), self.b.func().blocks.len()];
        self.scoped(|l| body(l, &pass));
        self.launcher().body = Survey::of(self.b.func(), start, first);
    }

    /// The type of a position along an axis.
    pub(super) fn position_type(&mut self, axis: &Axis) -> Ty {
        match axis.ranges[..] {
            [only] => self.launcher().host.ty(only.first).max(Ty::I32),
            _ => Ty::I64,
        }
    }

    /// Goes through the first axes, within the loops whose positions are `outer`.
    fn walk_within(
        &mut self,
        axes: &[Axis],
        outer: &[Value],
        body: &mut dyn FnMut(&mut Self, &[Value]),
    ) {
        let Some((axis, inner)) = axes.split_last() else { return body(self, outer) };
        let which = inner.len() as u8;
        let (ty, block) = (self.position_type(axis), self.b.special(Special::BlockIdx(which)));
        let [block, thread, threads] =
            [block, self.thread_along(axis, which), self.threads_along(axis, which)]
                .map(|value| self.b.cast(Cast::Signed, value, ty));
        let trips = self.take_as(Cast::Signed, axis.trips, ty);
        let span = axis.span.map(|span| self.take_as(Cast::Signed, span, ty));
        let start = self.b.binary(Binary::Mul, block, span.unwrap_or(threads));
        let first = self.b.binary(Binary::Add, start, thread);
        let mut within = |l: &mut Self, positions: &[Value]| {
            l.walk_within(inner, &[positions, outer].concat(), body)
        };
        let Some(span) = span else {
            let inside = self.b.compare(Compare::Below, first, trips);
            return self.when(inside, |l| within(l, &[first]));
        };
        let end = self.b.binary(Binary::Add, start, span);
        let is_whole = self.b.compare(Compare::Below, end, trips);
        let end = self.b.select(is_whole, end, trips);
        if let Some(step) = self.launcher().host.known(axis.step)
            && (inner.len(), outer.len()) == (0, 0)
            && (WARP..=MOST_THREADS[0]).contains(&step)
        {
            let Launcher { host, counts_from_one, .. } = self.launcher();
            *counts_from_one &= host.known(axis.ranges[0].first) == Some(1);
            return self.unrolled([first, end], step, |l, position| within(l, &[position]));
        }
        self.walk_axis(axis, [first, end], axis.step, |l, _, positions| within(l, positions));
    }

    /// As `stride`. A light body gets several iterations in each pass, so that many loads are in flight.
    fn unrolled(
        &mut self,
        [first, end]: [Value; 2],
        step: i64,
        mut body: impl FnMut(&mut Self, Value),
    ) {
        let ty = self.b.ty(first);
        let (groups, rest, after) = (self.b.block(&[]), self.b.block(&[ty]), self.b.block(&[]));
        self.b.jump(groups, &[]);
        // The last iterations are written first, since that shows what the body is like.
        let (next, single) = (self.b.enter(rest)[0], self.b.int(ty, step));
        self.stride(next, end, single, &mut body);
        self.b.jump(after, &[]);
        self.b.enter(groups);
        let mut next = first;
        // A 32-bit subscript that may wrap would need an address of its own in each copy.
        let Launcher { body: survey, counts_from_one, .. } = self.launcher();
        if survey.operations <= UNROLLED_BODY && (*counts_from_one || ty == Ty::I64) {
            let limit = self.b.binary_const(Binary::Sub, end, (UNROLL - 1) * step);
            let (limit, group) =
                (self.b.binary_const(Binary::Max, limit, 0), self.b.int(ty, UNROLL * step));
            next = self.stride_on(first, limit, group, |l, position| {
                for copy in 0..UNROLL {
                    let position = l.b.binary_const(Binary::AddExact, position, copy * step);
                    body(l, position);
                }
            });
        }
        self.b.jump(rest, &[next]);
        self.b.enter(after);
    }

    /// Runs `body` for a range of an axis, with the position along it and in each of its loops. `step` is the host's.
    ///
    /// Several loops count as an odometer does, so that no pass divides.
    pub(super) fn walk_axis(
        &mut self,
        axis: &Axis,
        [first, end]: [Value; 2],
        step: Value,
        body: impl FnOnce(&mut Self, Value, &[Value]),
    ) {
        let (wheels, ty) = (self.wheels(axis, first, step), self.b.ty(first));
        let step = self.take_as(Cast::Signed, step, ty);
        self.stride(first, end, step, |l, position| {
            if let [wheel] = &wheels[..] {
                let own = l.b.cast(Cast::Signed, position, wheel.ty);
                return body(l, position, &[own]);
            }
            let mut carry = l.b.flag(false);
            let turn = |&Wheel { ty, address, trips, step }: &Wheel| {
                let position = l.b.load(address, ty);
                let (next, carried) =
                    (l.b.binary(Binary::Add, position, step), l.b.cast(Cast::Unsigned, carry, ty));
                let next = l.b.binary(Binary::Add, next, carried);
                carry = l.b.compare(Compare::BelowEq, trips, next);
                let wrapped = l.b.binary(Binary::Sub, next, trips);
                let next = l.b.select(carry, wrapped, next);
                l.b.store(address, next);
                // It is in range anyway, but so the proof of a launch's subscripts can see that.
                let last = l.b.binary_const(Binary::Sub, trips, 1);
                let position = l.b.binary(Binary::Min, position, last);
                l.b.binary_const(Binary::Max, position, 0)
            };
            let positions: Vec<_> = wheels.iter().map(turn).collect();
            body(l, position, &positions);
        });
    }

    /// An odometer that stands at `position`.
    fn wheels(&mut self, axis: &Axis, mut position: Value, mut step: Value) -> Vec<Wheel> {
        let wheel = |(number, range): (usize, &Range)| {
            let (host, mut own) = (&mut self.launcher().host, (position, step));
            let ty = host.ty(range.first).max(Ty::I32);
            if number < axis.ranges.len() {
                [own.1, step] =
                    [Binary::Rem, Binary::Div].map(|op| host.binary(op, step, range.trips));
                let trips = self.take(range.trips);
                [own.0, position] =
                    [Binary::Rem, Binary::Div].map(|op| self.b.binary(op, position, trips));
            }
            let (address, start) =
                (self.b.slot(Layout::of(ty)), self.b.cast(Cast::Signed, own.0, ty));
            self.b.store(address, start);
            let [trips, step] = [range.trips, own.1].map(|it| self.take_as(Cast::Signed, it, ty));
            Wheel { ty, address, trips, step }
        };
        (1..).zip(&axis.ranges).map(wheel).collect()
    }

    /// Runs `body` for `first` and each `step` further on that is below `end`, which is far from wrapping.
    pub(super) fn stride(
        &mut self,
        first: Value,
        end: Value,
        step: Value,
        body: impl FnOnce(&mut Self, Value),
    ) {
        self.stride_on(first, end, step, body);
    }

    /// The same, which gives the first position that is not below `end`.
    fn stride_on(
        &mut self,
        first: Value,
        end: Value,
        step: Value,
        body: impl FnOnce(&mut Self, Value),
    ) -> Value {
        let [pass, after] = [(); 2].map(|()| self.b.block(&[self.b.ty(first)]));
        let go_on = |l: &mut Self, position| {
            let inside = l.b.compare(Compare::Below, position, end);
            let [pass, after] = [pass, after].map(|to| Edge { to, args: vec![position] });
            l.b.branch(inside, pass, after);
        };
        go_on(self, first);
        let position = self.b.enter(pass)[0];
        self.scoped(|l| body(l, position));
        let next = self.b.binary(Binary::Add, position, step);
        go_on(self, next);
        self.b.enter(after)[0]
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
        let mut thread = self.b.int(Ty::I32, 0);
        for (number, axis) in plan.axes.iter().enumerate().rev() {
            let (own, extent) =
                (self.thread_along(axis, number as u8), self.threads_along(axis, number as u8));
            let before = self.b.binary(Binary::Mul, thread, extent);
            thread = self.b.binary(Binary::Add, before, own);
        }
        (thread, self.take_as(Cast::Signed, plan.threads, Ty::I32))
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
