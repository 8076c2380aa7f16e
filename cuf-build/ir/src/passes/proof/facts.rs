//! What the branches that lead to a place say about the values there.

use super::host::Needs;
use super::position;
use super::ranges::Ranges;
use crate::*;

/// The latest fact that holds somewhere, as an index into `Ranges::facts`. It leads to the others.
pub(super) type Context = Option<usize>;

/// How many `.and.`s and `.or.`s are looked through.
const DEEPEST: u32 = 10;
/// How many of the latest facts are consulted.
const MOST_FACTS: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Fact {
    pub before: Context,
    pub says: Says,
    /// Whether it compares unsigned values, and so tells nothing unless `high` is not negative.
    pub unsigned: bool,
    /// In the proof: whether this and all the facts before it that are uniform are true.
    reached: Value,
    /// The axes, as bits, along which this or an earlier fact may keep blocks out in a way that is not followed.
    obscure: u8,
}

#[derive(Clone, Copy)]
pub(super) enum Says {
    /// `low + gap <= high`, of the signed values.
    AtMost {
        low: Value,
        gap: i64,
        high: Value,
    },
    Differ(Value, Value),
    /// Something that the host can test.
    Uniform,
    /// Something that tells no bound.
    Other,
}

impl Ranges<'_> {
    pub fn context_of(&self, block: Block) -> Context {
        self.contexts[block.index()]
    }

    /// The facts at the start of a block, given those of the blocks before it.
    pub fn enter(&mut self, block: Block) -> Context {
        // What was so on the way into a loop stays so: no pass changes an earlier value.
        let preds = self.cfg.preds(block).iter().copied();
        match preds.filter(|&pred| !self.cfg.dominates(block, pred)).collect::<Vec<_>>()[..] {
            [] => None,
            [pred] => {
                let edges = self.func[pred].exit.edges();
                self.along(pred, usize::from(edges[0].to != block))
            }
            _ => self.context_of(self.cfg.idom(block)),
        }
    }

    /// The facts on one of a block's edges.
    pub fn along(&mut self, from: Block, edge: usize) -> Context {
        match self.func[from].exit {
            Exit::Branch(condition, _) => self.given(condition, edge == 0, self.context_of(from)),
            _ => self.context_of(from),
        }
    }

    /// Each edge that brings a value to a block's parameter: its block, its number and that value.
    pub fn incoming(&self, param: Value) -> Vec<(Block, usize, Value)> {
        let (func, mut found) = (self.func, Vec::new());
        let Some(block) = self.homes[param.index()] else { return found };
        let position = func[block].params.iter().position(|&other| other == param);
        let mut preds = self.cfg.preds(block).to_vec();
        preds.dedup();
        for pred in preds {
            let edges =
                func[pred].exit.edges().iter().enumerate().filter(|(_, edge)| edge.to == block);
            found.extend(
                edges.filter_map(|(number, edge)| Some((pred, number, edge.args[position?]))),
            );
        }
        found
    }

    /// A context, and that a condition is true or is false.
    pub fn given(&mut self, condition: Value, truth: bool, context: Context) -> Context {
        if let Some(&known) = self.refined.get(&(condition, truth, context)) {
            return known;
        }
        let refined = self.learn(condition, truth, context, DEEPEST);
        self.refined.insert((condition, truth, context), refined);
        refined
    }

    fn learn(&mut self, condition: Value, truth: bool, context: Context, depth: u32) -> Context {
        let func = self.func;
        if self.host.is_uniform(condition) {
            let holds = self.host.copy(func, condition);
            let holds = self.host.binary_const(Binary::Xor, holds, i64::from(truth) - 1);
            let reached = self.reached(context);
            let reached = self.host.binary(Binary::And, reached, holds);
            self.facts.push(Fact {
                before: context,
                says: Says::Uniform,
                unsigned: false,
                reached,
                obscure: self.obscure(context),
            });
            return Some(self.facts.len() - 1);
        }
        match (&func[condition].op, &func[condition].args[..], truth) {
            _ if depth == 0 => self.add(Says::Other, false, self.axes[condition.index()], context),
            (Op::Binary(Binary::And), &[a, b], true) | (Op::Binary(Binary::Or), &[a, b], false) => {
                let first = self.learn(a, truth, context, depth - 1);
                self.learn(b, truth, first, depth - 1)
            }
            (Op::Binary(Binary::Xor), &[a, b], _) if func.constant(b) == Some(-1) => {
                self.learn(a, !truth, context, depth - 1)
            }
            // A logical variable.
            (Op::Compare(Compare::Ne), &[a, b], _)
                if func.constant(b) == Some(0)
                    && func[a].op == Op::Cast(Cast::Unsigned)
                    && func[func[a].args[0]].ty == Ty::I1 =>
            {
                self.learn(func[a].args[0], truth, context, depth - 1)
            }
            (&Op::Compare(op), &[a, b], _) if (Ty::I8..=Ty::I64).contains(&func[a].ty) => {
                // A comparison with an integer of a wider kind is also about the narrow one.
                let narrow = [a, b].map(|side| {
                    if self.host.is_uniform(side) { side } else { position(func, side) }
                });
                let obscure = self.obscured_by(narrow[0]) | self.obscured_by(narrow[1]);
                let mut context = context;
                if narrow != [a, b] {
                    context = self.compare(op, narrow, truth, obscure, context);
                }
                self.compare(op, [a, b], truth, obscure, context)
            }
            _ => self.learn(condition, truth, context, 0),
        }
    }

    fn compare(
        &mut self,
        op: Compare,
        [a, b]: [Value; 2],
        truth: bool,
        obscure: u8,
        mut context: Context,
    ) -> Context {
        let at_most = |low, gap, high| Says::AtMost { low, gap, high };
        let says = match (op, truth) {
            (Compare::Lt | Compare::Below, true) => at_most(a, 1, b),
            (Compare::Le | Compare::BelowEq, true) => at_most(a, 0, b),
            (Compare::Lt | Compare::Below, false) => at_most(b, 0, a),
            (Compare::Le | Compare::BelowEq, false) => at_most(b, 1, a),
            (Compare::Eq, true) | (Compare::Ne, false) => {
                context = self.add(at_most(a, 0, b), false, obscure, context);
                at_most(b, 0, a)
            }
            (Compare::Eq, false) | (Compare::Ne, true) => Says::Differ(a, b),
        };
        self.add(says, matches!(op, Compare::Below | Compare::BelowEq), obscure, context)
    }

    fn add(&mut self, says: Says, unsigned: bool, obscure: u8, before: Context) -> Context {
        let (reached, obscure) = (self.reached(before), obscure | self.obscure(before));
        self.facts.push(Fact { before, says, unsigned, reached, obscure });
        Some(self.facts.len() - 1)
    }

    /// The axes whose `blockIdx` a value depends on other than as a multiple, as `i/32` and `i*i` do.
    fn obscured_by(&self, value: Value) -> u8 {
        let is_multiple = |atom: Value| match &self.func[atom] {
            Inst { op: Op::Binary(Binary::Mul), args, .. } => {
                args.iter().any(|&factor| self.host.is_uniform(factor))
            }
            inst => inst.op.is_floating(),
        };
        let atoms = self.sum(value).atoms.into_keys().filter(|&atom| !is_multiple(atom));
        atoms.fold(0, |axes, atom| axes | self.axes[atom.index()])
    }

    /// The axes, as bits, along which a test that is not followed may keep blocks from a context.
    pub fn obscure(&self, context: Context) -> u8 {
        context.map_or(0, |index| self.facts[index].obscure)
    }

    /// The facts of a context, latest first.
    pub fn known(&self, context: Context) -> Vec<Fact> {
        let first = context.map(|index| self.facts[index]);
        let all = std::iter::successors(first, |fact| fact.before.map(|index| self.facts[index]));
        all.take(MOST_FACTS).collect()
    }

    fn reached(&mut self, context: Context) -> Value {
        context.map_or(self.host.b.flag(true), |index| self.facts[index].reached)
    }

    /// What it takes for a fact whose greater side is `high` to be true of the signed values.
    pub fn as_signed(&mut self, fact: &Fact, high: Value, context: Context) -> Option<Needs> {
        if !fact.unsigned {
            return Some(Needs::new());
        }
        let [least, _] = self.sides(high, context);
        let (mut least, zero) = (least?, self.host.b.long(0));
        least.needs.insert(self.host.compare(Compare::Le, zero, least.value));
        Some(least.needs).filter(|needs| !least.doubtful && !self.host.is_hopeless(needs))
    }

    /// Whether a test of something that has no bounds, such as an array's element, leads here.
    pub fn depends_on_data(&mut self, context: Context) -> bool {
        self.known(context).into_iter().any(|fact| match fact.says {
            Says::AtMost { low: a, high: b, .. } | Says::Differ(a, b) => {
                [a, b].into_iter().any(|side| self.range(side, fact.before).is_none())
            }
            Says::Uniform => false,
            Says::Other => true,
        })
    }

    /// Has the proof ask for these wherever a launch may reach the context, unless none could meet them.
    pub fn require(&mut self, needs: &Needs, context: Context) -> bool {
        if self.host.is_hopeless(needs) {
            return false;
        }
        let reached = self.reached(context);
        self.host.require(reached, needs);
        true
    }
}
