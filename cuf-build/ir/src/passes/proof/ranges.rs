//! The least and the greatest that a value of a kernel can be, as values of the proof.
//!
//! Invariant: where a bound's needs are met, it is true of every thread that reaches its context. The bounds
//! of a value then fit in 32 bits, so that no sum or product of them wraps in 64.

use std::collections::HashMap;

use super::facts::{Context, Fact, Says};
use super::host::{Host, Needs};
use super::sums::Sum;
use crate::cfg::Loops;
use crate::*;

/// How deep one question may lead.
const DEEPEST: u32 = 40;
/// The work that any kernel may take, and that each of its values adds, counted in the needs of all
/// answers. These grow along a chain of tests, so the late checks of a very long chain stay.
const EFFORT: usize = 300_000;
const EFFORT_FOR_VALUE: usize = 64;
/// What it costs to try one fact.
const EFFORT_OF_FACT: usize = 8;

#[derive(Clone)]
pub(super) struct Bound {
    /// An `I64` of the proof.
    pub value: Value,
    pub needs: Needs,
    /// Whether the program may well keep far inside it, by means that are not followed here. A check
    /// is not staked on such a bound, since a right launch would then fail its proof.
    pub doubtful: bool,
}

/// The least and the greatest.
pub(super) type Range = [Bound; 2];

pub(super) struct Ranges<'f> {
    pub func: &'f Function,
    pub cfg: Cfg,
    pub loops: Option<Loops>,
    pub host: Host,
    pub homes: Vec<Option<Block>>,
    pub sums: Vec<Option<Sum>>,
    /// For each value, the axes, as bits, whose `blockIdx` it is computed from.
    pub axes: Vec<u8>,
    pub facts: Vec<Fact>,
    pub contexts: Vec<Context>,
    pub refined: HashMap<(Value, bool, Context), Context>,
    uppers: HashMap<(Sum, Context), Option<Bound>>,
    pub atoms: HashMap<(Value, Context), [Option<Bound>; 2]>,
    depth: u32,
    effort: usize,
}

impl<'f> Ranges<'f> {
    pub fn new(func: &'f Function, host: Host) -> Self {
        let cfg = Cfg::new(func);
        let axis = |inst: &Inst| match inst.op {
            Op::Special(Special::BlockIdx(axis)) => 1 << axis,
            _ => 0,
        };
        let mut ranges = Ranges {
            func,
            loops: cfg.loops(),
            cfg,
            host,
            homes: func.homes(),
            sums: vec![None; func.insts.len()],
            axes: func.insts.iter().map(axis).collect(),
            facts: Vec::new(),
            contexts: vec![None; func.blocks.len()],
            refined: HashMap::new(),
            uppers: HashMap::new(),
            atoms: HashMap::new(),
            depth: 0,
            effort: EFFORT + EFFORT_FOR_VALUE * func.insts.len(),
        };
        for block in ranges.cfg.order.clone() {
            ranges.contexts[block.index()] = ranges.enter(block);
            for &value in &func[block].insts {
                ranges.sums[value.index()] = ranges.expand(value);
                let operands = func[value].args.iter().filter(|_| func[value].op.is_pure());
                ranges.axes[value.index()] =
                    operands.fold(0, |all, it| all | ranges.axes[it.index()]);
            }
        }
        ranges
    }

    /// The range of an integer, where its sum is also exact.
    pub fn range(&mut self, value: Value, context: Context) -> Option<Range> {
        let [low, high] = self.sides(value, context);
        Some([low?, high?])
    }

    /// Only an atom can have one bound without the other: a sum might wrap round.
    pub fn sides(&mut self, value: Value, context: Context) -> [Option<Bound>; 2] {
        let (sum, ty) = (self.sum(value), self.func[value].ty);
        let mut sides = [self.lower(&sum, context), self.upper(&sum, context)];
        let mut needs = Needs::new();
        for bound in sides.iter_mut().flatten() {
            bound.needs.insert(self.host.fits(bound.value, ty));
            needs.extend(&bound.needs);
        }
        if sum == Sum::of(value) {
            return sides;
        }
        let complete = sides.iter().all(Option::is_some);
        sides.map(|bound| Some(Bound { needs: needs.clone(), ..bound.filter(|_| complete)? }))
    }

    pub fn exactly(&mut self, constant: i64) -> Bound {
        Bound { value: self.host.b.long(constant), needs: Needs::new(), doubtful: false }
    }

    pub fn combine(&mut self, op: Binary, a: &Bound, b: &Bound) -> Bound {
        let value = self.host.binary(op, a.value, b.value);
        Bound { value, needs: &a.needs | &b.needs, doubtful: a.doubtful || b.doubtful }
    }

    pub fn lower(&mut self, sum: &Sum, context: Context) -> Option<Bound> {
        let bound = self.upper(&sum.times(-1)?, context)?;
        Some(Bound { value: self.host.binary_const(Binary::Mul, bound.value, -1), ..bound })
    }

    pub fn upper(&mut self, sum: &Sum, context: Context) -> Option<Bound> {
        let key = (sum.clone(), context);
        let bound = match self.uppers.get(&key) {
            _ if self.effort == 0 => return None,
            Some(known) => known.clone(),
            None if self.depth == DEEPEST => return None,
            None => {
                // A question that leads back to itself has no answer.
                self.uppers.insert(key.clone(), None);
                self.depth += 1;
                let bound = self.find_upper(sum, context);
                self.depth -= 1;
                self.uppers.insert(key, bound.clone());
                bound
            }
        };
        self.effort = self.effort.saturating_sub(1 + bound.as_ref().map_or(0, |it| it.needs.len()));
        bound
    }

    fn find_upper(&mut self, sum: &Sum, context: Context) -> Option<Bound> {
        let mut best = self.of_atoms(sum, context);
        if self.varying(sum).next().is_none() {
            return best;
        }
        let (mut unread, facts) = (false, self.known(context));
        self.effort = self.effort.saturating_sub(EFFORT_OF_FACT * facts.len());
        for fact in &facts {
            let Says::AtMost { low, gap, high } = fact.says else { continue };
            let Some((scale, rest)) = self.less_multiple(sum, low, gap, high) else { continue };
            let valid =
                self.exact([low, high], fact.before).zip(self.as_signed(fact, high, fact.before));
            match valid
                .and_then(|(exact, signed)| Some((&exact | &signed, self.upper(&rest, context)?)))
            {
                Some((needs, mut bound)) => {
                    // This rounds toward zero, which is never below rounding down.
                    bound.value = self.host.binary_const(Binary::Div, bound.value, scale);
                    bound.needs.extend(needs);
                    best = Some(match best {
                        None => bound,
                        Some(best) => Bound {
                            doubtful: best.doubtful && bound.doubtful,
                            ..self.combine(Binary::Min, &best, &bound)
                        },
                    });
                }
                None => unread = true,
            }
        }
        let mut best = best?;
        best.doubtful |= unread;
        for fact in &facts {
            let Says::Differ(a, b) = fact.says else { continue };
            let rest =
                self.less_multiple(sum, a, 0, b).or_else(|| self.less_multiple(sum, b, 0, a));
            let Some((1, rest)) = rest.filter(|(_, rest)| self.varying(rest).next().is_none())
            else {
                continue;
            };
            // The sum is anything but the rest.
            match self.exact([a, b], fact.before).zip(self.upper(&rest, context)) {
                Some((needs, other)) => {
                    let same = self.host.compare(Compare::Eq, best.value, other.value);
                    let step = self.host.emit(Op::Cast(Cast::Unsigned), &[same], Ty::I64);
                    best.value = self.host.binary(Binary::Sub, best.value, step);
                    best.needs.extend(needs.into_iter().chain(other.needs));
                }
                None => best.doubtful = true,
            }
        }
        Some(best)
    }

    /// A scale, and `sum` times that less a positive multiple of `low + gap - high`, if that leaves it simpler.
    /// The scale is 1 unless the test is of a multiple of the sum, as in `2*i <= n`.
    fn less_multiple(&self, sum: &Sum, low: Value, gap: i64, high: Value) -> Option<(i64, Sum)> {
        let excess = self.sum(low).plus(-1, &self.sum(high))?.plus(1, &Sum::constant(gap))?;
        let (own, other) =
            self.varying(&excess).find_map(|(atom, of)| Some((*sum.atoms.get(&atom)?, of)))?;
        let scale = (other / own).max(1);
        let times = Some(scale * own / other).filter(|&times| times > 0)?;
        let rest = sum.times(scale)?.plus(-times, &excess)?;
        // An atom may also give way to its limit, as in `i <= j`.
        let [before, after] = [sum, &rest].map(|sum| self.varying(sum).count());
        (after < before || after == before && self.has_both_signs(&excess)).then_some((scale, rest))
    }

    fn has_both_signs(&self, sum: &Sum) -> bool {
        [1, -1].iter().all(|&sign| self.varying(sum).any(|(_, factor)| factor.signum() == sign))
    }

    /// What it takes for values to equal their sums.
    pub fn exact(&mut self, values: [Value; 2], context: Context) -> Option<Needs> {
        let mut needs = Needs::new();
        for value in values {
            if self.sums[value.index()].is_some() {
                needs.extend(self.range(value, context)?.into_iter().flat_map(|bound| bound.needs));
            }
        }
        Some(needs)
    }

    fn of_atoms(&mut self, sum: &Sum, context: Context) -> Option<Bound> {
        let mut total = self.exactly(sum.constant);
        for (&atom, &factor) in &sum.atoms {
            let [low, high] = self.atom(atom, context);
            let mut bound = if factor > 0 { high? } else { low? };
            bound.needs.insert(self.host.fits(bound.value, Ty::I32));
            bound.value = self.host.binary_const(Binary::Mul, bound.value, factor);
            total = self.combine(Binary::Add, &bound, &total);
        }
        // As in `k - n*(k/n)`, they may rise together.
        total.doubtful |= self.has_both_signs(sum);
        Some(total)
    }
}
