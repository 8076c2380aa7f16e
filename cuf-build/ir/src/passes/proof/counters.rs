//! The ranges of block parameters: of a value that branches choose, and of a loop's counter.

use super::facts::{Context, Fact, Says};
use super::host::Needs;
use super::ranges::{Bound, Range, Ranges};
use super::sums::Sum;
use crate::*;

/// A parameter that each pass changes by the same uniform amount.
struct Counter {
    value: Value,
    first: Value,
    next: Value,
    /// 1 if it rises and -1 if it falls, and by how much.
    sign: i64,
    stride: Sum,
    /// The facts on the way in, and on the way round.
    entry: Context,
    again: Context,
    latch: (Block, usize),
}

impl Ranges<'_> {
    pub fn of_parameter(&mut self, param: Value) -> [Option<Bound>; 2] {
        let (Some(block), edges) = (self.homes[param.index()], self.incoming(param)) else {
            return [None, None];
        };
        if edges.iter().any(|&(from, ..)| self.cfg.retreats(from, block)) {
            let range = self.counter(param).and_then(|counter| self.of_counter(&counter));
            return range.map_or([None, None], |range| range.map(Some));
        }
        let arms: Vec<_> =
            edges.iter().map(|&(from, edge, arm)| (arm, self.along(from, edge))).collect();
        self.of_choice(&arms, self.context_of(self.cfg.idom(block)))
    }

    /// Gives a loop with a step the plain test `next <= last`, where the proof shows that `next` does not wrap.
    /// LLVM can then count its passes and unroll it.
    pub fn simplify_test(&mut self, param: Value, to: &mut Function) -> Option<()> {
        let (func, counter) = (self.func, self.counter(param)?);
        let (Counter { next, sign, entry, .. }, (latch, 0)) = (&counter, counter.latch) else {
            return None;
        };
        let test = func[latch].exit.operand()?;
        let is_own = func[*next].op == Op::Binary(Binary::Add) && func[*next].args[0] == param;
        (is_own && counter.stride != Sum::constant(1)).then_some(())?;
        let [low, high] = self.of_counter(&counter)?;
        let mut needs = &low.needs | &high.needs;
        let (op, args) = match (&func[test].op, &func[test].args[..]) {
            (Op::Compare(Compare::BelowEq), &[_, left])
                if func[left].op == Op::Binary(Binary::Sub) =>
            {
                needs.extend(self.limit_of_what_is_left(&counter)?.needs);
                let (own, mut args) = (usize::from(*sign > 0), func[left].args.clone());
                (args[own] == param
                    && self.homes[next.index()] == self.homes[test.index()]
                    && *next < test)
                    .then_some(())?;
                let [least, most] = self.range(args[1 - own], *entry)?;
                needs.extend(least.needs.into_iter().chain(most.needs));
                args[own] = *next;
                (Compare::Le, vec![args[1], args[0]])
            }
            (Op::Compare(Compare::Below), &[tested, end])
                if tested == *next && *sign > 0 && self.is_before(end, param) =>
            {
                let ([least, _], zero) = (self.range(end, *entry)?, self.host.b.long(0));
                needs.extend(
                    [low.value, least.value].map(|it| self.host.compare(Compare::Le, zero, it)),
                );
                needs.extend(least.needs);
                (Compare::Lt, vec![tested, end])
            }
            _ => return None,
        };
        self.require(&needs, *entry).then_some(())?;
        (to[test].op, to[test].args) = (Op::Compare(op), args);
        to[*next].op = Op::Binary(Binary::AddExact);
        Some(())
    }

    fn counter(&mut self, param: Value) -> Option<Counter> {
        let block = self.homes[param.index()]?;
        let (back, forward): (Vec<_>, Vec<_>) = self
            .incoming(param)
            .into_iter()
            .partition(|&(from, ..)| self.cfg.retreats(from, block));
        let (&[(from, edge, first)], &[(latch, number, next)]) = (&forward[..], &back[..]) else {
            return None;
        };
        let step = self.sum(next).plus(-1, &Sum::of(param))?;
        (self.cfg.dominates(block, latch) && self.varying(&step).next().is_none()).then_some(())?;
        let sign = if step.atoms.is_empty() && step.constant < 0 { -1 } else { 1 };
        let (entry, again) = (self.along(from, edge), self.along(latch, number));
        Some(Counter {
            value: param,
            first,
            next,
            sign,
            stride: step.times(sign)?,
            entry,
            again,
            latch: (latch, number),
        })
    }

    fn of_counter(&mut self, counter: &Counter) -> Option<Range> {
        let Counter { value, first, sign, entry, .. } = *counter;
        let (ty, zero) = (self.func[value].ty, self.host.b.long(0));
        let stride = self.upper(&counter.stride, entry)?;
        let limit = self.limit(counter)?;
        // All is measured in the direction of travel.
        let mut firsts = self.range(first, entry)?;
        if sign < 0 {
            firsts.reverse();
        }
        let [start, latest] = firsts
            .map(|it| Bound { value: self.host.binary_const(Binary::Mul, it.value, sign), ..it });
        let mut end = self.upper(&limit.sum.times(sign)?, entry)?;
        // In a triangle of loops, the counters are not all at their ends at once.
        let is_clamp = |atom: Value| {
            matches!(self.func[atom].op, Op::Select | Op::Binary(Binary::Min | Binary::Max))
        };
        end.doubtful |= self.varying(&limit.sum).any(|(atom, _)| !is_clamp(atom));
        if self.host.is_uniform(first) {
            // It stops at a whole number of strides.
            let span = self.combine(Binary::Sub, &end, &start);
            let short = self.combine(Binary::Rem, &span, &stride);
            let short = self.host.binary_const(Binary::Max, short.value, 0);
            end.value = self.host.binary(Binary::Sub, end.value, short);
        }
        if !limit.holds_first {
            end = self.combine(Binary::Max, &end, &latest);
        }
        let beyond = self.combine(Binary::Add, &end, &stride);
        let beyond_signed = self.host.binary_const(Binary::Mul, beyond.value, sign);
        let mut needs = &(&limit.needs | &beyond.needs) | &start.needs;
        needs.extend([
            self.host.compare(Compare::Lt, zero, stride.value),
            self.host.fits(stride.value, ty),
        ]);
        needs.insert(self.host.fits(beyond_signed, ty));
        let mut range = [start, end].map(|it| Bound {
            value: self.host.binary_const(Binary::Mul, it.value, sign),
            needs: needs.clone(),
            doubtful: it.doubtful,
        });
        if sign < 0 {
            range.reverse();
        }
        Some(range)
    }

    /// The furthest that the counter gets, from the test that sends the loop round again.
    fn limit(&mut self, counter: &Counter) -> Option<Limit> {
        let Counter { value, next, sign, entry, again, .. } = *counter;
        if let Some(limit) = self.limit_of_what_is_left(counter) {
            return Some(limit);
        }
        for fact in self.known(again) {
            let Says::AtMost { low, gap, high } = fact.says else { continue };
            let (tested, other) = if sign > 0 { (low, high) } else { (high, low) };
            if (tested != value && tested != next) || !self.is_before(other, value) {
                continue;
            }
            let mut sum = self.sum(other).plus(-sign, &Sum::constant(gap))?;
            if tested == value {
                sum = sum.plus(sign, &counter.stride)?;
            }
            let needs = &self.exact([other; 2], entry)? | &self.as_signed(&fact, high, entry)?;
            let holds_first = self.starts_within(counter, &sum);
            let more = holds_first.iter().flatten();
            return Some(Limit {
                needs: needs.iter().chain(more).copied().collect(),
                holds_first: holds_first.is_some(),
                sum,
            });
        }
        None
    }

    /// The test of a `do` loop with a step: the stride is at most what is left. That is unsigned, so
    /// it tells a limit only if the first pass is within it.
    fn limit_of_what_is_left(&mut self, counter: &Counter) -> Option<Limit> {
        let (func, (latch, 0)) = (self.func, counter.latch) else { return None };
        let test = &func[func[latch].exit.operand()?];
        let (Op::Compare(Compare::BelowEq), &[stride, left]) = (&test.op, &test.args[..]) else {
            return None;
        };
        let sum = Sum::of(counter.value).plus(counter.sign, &self.sum(left))?;
        let is_fixed = sum.atoms.keys().all(|&atom| self.is_before(atom, counter.value));
        (is_fixed && self.sum(stride) == counter.stride && func[left].ty == func[counter.value].ty)
            .then_some(())?;
        let mut needs = self.starts_within(counter, &sum)?;
        // What is left must not wrap round.
        let span = sum.plus(-1, &self.sum(counter.first))?.times(counter.sign)?;
        let span = self.upper(&span, counter.entry)?;
        needs.extend(span.needs.into_iter().chain([self.host.fits(span.value, func[left].ty)]));
        Some(Limit { sum, needs, holds_first: true })
    }

    /// What it takes for the first pass to be within a limit, if the way into the loop tests just that.
    fn starts_within(&mut self, counter: &Counter, limit: &Sum) -> Option<Needs> {
        let excess = self.sum(counter.first).plus(-1, limit)?.times(counter.sign)?;
        let mut bound = self.upper(&excess, counter.entry)?;
        let within = self.host.compare_const(Compare::Le, bound.value, 0);
        bound.needs.insert(within);
        let tests = |fact: &Fact| match fact.says {
            Says::AtMost { low, high, .. } => low == counter.first || high == counter.first,
            Says::Uniform => self.host.is_uniform(counter.first),
            Says::Differ(..) | Says::Other => false,
        };
        let is_tested = self.host.b.known(within) == Some(-1)
            || self.known(counter.entry).first().is_some_and(tests);
        is_tested.then_some(bound.needs)
    }

    /// Whether a value is fixed before the loop of a counter starts.
    fn is_before(&self, value: Value, counter: Value) -> bool {
        match (self.homes[value.index()], self.homes[counter.index()]) {
            (Some(home), Some(header)) => {
                self.host.is_uniform(value) || home != header && self.cfg.dominates(home, header)
            }
            _ => true,
        }
    }
}

struct Limit {
    sum: Sum,
    needs: Needs,
    /// Whether the first pass is within it too.
    holds_first: bool,
}
