//! A nest as the CPU runs it: plain loops over one part of the iterations, a vector at a time.
//!
//! The runtime chooses the number of parts, and launches a block for each. A block is one vector, so
//! `blockDim%x` is the number of lanes, and its threads run in step. Where a program could tell which
//! iterations share a thread, a part is a run of the GPU's blocks, and each thread's order is kept.

use cuf_ir::{
    Binary, Block, Cast, Cfg, Compare, Edge, Function, Layout, Op, Special, Ty, Unary, Value,
};

use super::fold::Fold;
use super::outline::Work;
use super::plan::{Axis, WARP};
use crate::Lowerer;

/// The operations that pay for handing a part to another core: about a microsecond's worth.
const PART_OPERATIONS: i64 = 10_000;
/// How many operations a division or a square root counts as, and a call of the math library.
const SLOW_OPERATION: i64 = 6;
const CALL: i64 = 30;
/// With no more operations than this, a row's last iterations cost less in pieces than under a mask.
const LIGHT_BODY: i64 = 29;
/// How many ever shorter vectors take the last iterations of such a body, if it has no branch.
const HALVINGS: i64 = 2;
/// The states of a part whose order is free. They are enough that no pass waits for the one before.
const FREE_STATES: i64 = 64;

/// What the instructions of one iteration show.
#[derive(Default)]
pub(super) struct Survey {
    /// How many reach memory or do real arithmetic.
    pub operations: i64,
    has_loop: bool,
    has_branch: bool,
    /// Whether it reads `threadIdx` or one of its kin, which mean something else in a twin.
    pub knows_thread: bool,
}

impl Survey {
    /// Of a function's instructions and blocks from these numbers on, which begin in `start`.
    pub fn of(func: &Function, start: Block, [first, first_block]: [usize; 2]) -> Survey {
        let mut seen = vec![false; func.blocks.len()];
        let has_loop = Cfg::new(func).order.into_iter().any(|block| {
            seen[block.index()] = block.index() >= first_block;
            func[block].exit.edges().iter().any(|edge| seen[edge.to.index()])
        });
        let mut blocks = func.blocks[first_block..].iter().chain([&func[start]]);
        let has_branch = blocks.any(|block| block.exit.edges().len() > 1);
        let mut survey = Survey { has_loop, has_branch, ..Survey::default() };
        for inst in &func.insts[first..] {
            survey.knows_thread |= inst.args.iter().any(|&arg| func[arg].op.tells_thread());
            survey.operations += match inst.op {
                Op::Load(_) | Op::Store(_) => {
                    (!matches!(func[inst.args[0]].op, Op::Slot(_))).into()
                }
                Op::Call(_) | Op::Atomic(_) => CALL,
                Op::Binary(Binary::FDiv | Binary::Div | Binary::Rem) | Op::Unary(Unary::Sqrt) => {
                    SLOW_OPERATION
                }
                _ => inst.ty.is_float().into(),
            };
        }
        survey
    }
}

/// Writes the iteration at a position in each loop, which belongs to the thread with this number.
type Visit<'v, 'a> = &'v dyn Fn(&mut Lowerer<'a>, &[Value], Value);

impl Work<'_, '_> {
    fn keeps_blocks(&self) -> bool {
        !self.plan.is_free || self.folds.iter().any(Fold::needs_order)
    }
}

impl<'a> Lowerer<'a> {
    /// In host code, the most parts that the work is worth dividing into.
    pub(super) fn useful_parts(&mut self, work: &Work<'_, 'a>, body: &Survey) -> Value {
        let is_heavy = work.plan.is_heavy || body.has_loop;
        let each = if is_heavy { 0 } else { PART_OPERATIONS / body.operations.max(1) };
        let all = self.product(&work.plan.axes.iter().map(|axis| axis.trips).collect::<Vec<_>>());
        let parts = self.b.binary_const(Binary::Div, all, each.max(WARP));
        if work.folds.is_empty() && !work.keeps_blocks() {
            return parts;
        }
        let blocks = self.count_blocks(work.plan);
        self.b.binary(Binary::Min, parts, blocks)
    }

    /// A whole twin.
    pub(super) fn run_part(&mut self, work: &Work<'_, 'a>) {
        let &Work { plan, body, folds, sink } = work;
        let has_warp = self.launcher().host.known(plan.threads).is_some_and(|it| it >= WARP);
        let is_free = !work.keeps_blocks() || (plan.is_free && has_warp);
        let bank = self.new_bank(folds, plan.most_threads.max(FREE_STATES), is_free);
        let visit = |l: &mut Self, positions: &[Value], thread| {
            l.with_states(&bank, thread, |l, states| l.run_pass(plan, positions, states, body));
        };
        let (one, [part, parts]) = (self.b.long(1), self.part());
        if work.keeps_blocks() {
            let (blocks, threads) =
                (self.product_of(&plan.axes, |axis| axis.blocks), self.take(plan.threads));
            let [first, end] = self.share(blocks);
            return self.stride(first, end, one, |l, number| {
                l.clear_bank(&bank, threads);
                let spans = l.spans(&plan.axes, number);
                let row = l.b.long(0);
                l.visit_block(work, &spans, row, &[], &visit);
                l.empty_bank(&bank, threads, |l, states| sink(l, number, states));
            });
        }
        let (all, lanes) = (self.product_of(&plan.axes, |axis| axis.trips), self.lanes(Ty::I64));
        let vectors = self.divide_up(all, lanes);
        let range = self.share(vectors).map(|vector| {
            let position = self.b.binary(Binary::Mul, vector, lanes);
            self.b.binary(Binary::Min, position, all)
        });
        let threads = self.b.long(FREE_STATES);
        self.clear_bank(&bank, threads);
        self.visit_range(&plan.axes, range, &[], &visit);
        if !folds.is_empty() {
            self.empty_bank(&bank, threads, |l, states| sink(l, part, states));
            // The blocks beyond the parts have had nothing to combine.
            let (blocks, lane) = (self.product_of(&plan.axes, |it| it.blocks), self.lane(Ty::I64));
            let (next, is_first) = (
                self.b.binary(Binary::Add, part, parts),
                self.b.compare_const(Compare::Eq, lane, 0),
            );
            self.when(is_first, |l| {
                let states: Vec<_> = folds.iter().map(|fold| l.new_state(fold)).collect();
                l.stride(next, blocks, parts, |l, number| sink(l, number, &states));
            });
        }
    }

    /// Visits a range of the iterations of some axes, which are numbered in the host's order.
    fn visit_range(
        &mut self,
        axes: &[Axis],
        [first, end]: [Value; 2],
        outer: &[Value],
        visit: Visit<'_, 'a>,
    ) {
        let (axis, inner) = axes.split_last().expect("a nest has an axis");
        if inner.is_empty() {
            let (row, mask) = (self.b.long(0), self.b.long(FREE_STATES - 1));
            return self.visit_row(axis, [first, end], [row, mask], outer, visit);
        }
        let (size, one) = (self.product_of(inner, |axis| axis.trips), self.host_one());
        let range = [self.b.binary(Binary::Div, first, size), self.divide_up(end, size)];
        self.walk_axis(axis, range, one, |l, position, positions| {
            let before = l.b.binary(Binary::Mul, position, size);
            let [first, end] = [first, end].map(|bound| l.b.binary(Binary::Sub, bound, before));
            let range =
                [l.b.binary_const(Binary::Max, first, 0), l.b.binary(Binary::Min, end, size)];
            l.visit_range(inner, range, &[positions, outer].concat(), visit);
        });
    }

    fn host_one(&mut self) -> Value {
        self.launcher().host.long(1)
    }

    /// The positions along each axis that belong to the GPU's block with this number.
    fn spans(&mut self, axes: &[Axis], mut number: Value) -> Vec<[Value; 2]> {
        let span = |axis: &Axis| {
            let [blocks, span, trips] =
                [axis.blocks, axis.span.unwrap_or(axis.threads), axis.trips]
                    .map(|it| self.take(it));
            let own = self.b.binary(Binary::Rem, number, blocks);
            number = self.b.binary(Binary::Div, number, blocks);
            let first = self.b.binary(Binary::Mul, own, span);
            let end = self.b.binary(Binary::Add, first, span);
            [first, self.b.binary(Binary::Min, end, trips)]
        };
        axes.iter().map(span).collect()
    }

    /// Visits the spans of a block's first axes. `layer` numbers the threads along the others.
    fn visit_block(
        &mut self,
        work: &Work<'_, 'a>,
        spans: &[[Value; 2]],
        layer: Value,
        outer: &[Value],
        visit: Visit<'_, 'a>,
    ) {
        let (&[first, end], inner) = spans.split_last().expect("a nest has an axis");
        let axis = &work.plan.axes[inner.len()];
        let threads = self.take(axis.threads);
        let before = self.b.binary(Binary::Mul, layer, threads);
        if inner.is_empty() && work.plan.has_even_rows {
            let step = self.take(axis.step);
            let mask = self.b.binary_const(Binary::Sub, step, 1);
            return self.visit_row(axis, [first, end], [before, mask], outer, visit);
        } else if inner.is_empty() {
            return self.stride(first, end, threads, |l, first| {
                let (next, mask) = (l.b.binary(Binary::Add, first, threads), l.b.long(-1));
                let end = l.b.binary(Binary::Min, next, end);
                l.visit_row(axis, [first, end], [before, mask], outer, visit);
            });
        }
        let (counter, zero, one) =
            (self.b.slot(Layout::of(Ty::I64)), self.b.long(0), self.host_one());
        self.b.store(counter, zero);
        self.walk_axis(axis, [first, end], one, |l, _, positions| {
            let thread = l.b.load(counter, Ty::I64);
            let next = l.b.binary_const(Binary::Add, thread, 1);
            let wraps = l.b.compare(Compare::Eq, next, threads);
            let next = l.b.select(wraps, zero, next);
            l.b.store(counter, next);
            let layer = l.b.binary(Binary::Add, before, thread);
            l.visit_block(work, inner, layer, &[positions, outer].concat(), visit);
        });
    }

    /// Visits a range of the first axis. Its threads start at `before`, and wrap round as `mask` says.
    fn visit_row(
        &mut self,
        axis: &Axis,
        [first, end]: [Value; 2],
        [before, mask]: [Value; 2],
        outer: &[Value],
        visit: Visit<'_, 'a>,
    ) {
        // Counting in the subscripts' own kind lets LLVM step their addresses.
        let (ty, count) = (self.position_type(axis), self.b.binary(Binary::Sub, end, first));
        let [first, count, mask] = [first, count, mask].map(|it| self.b.cast(Cast::Signed, it, ty));
        let at = |l: &mut Self, done: Value, lane: Value| {
            let thread = l.b.binary(Binary::And, done, mask);
            let thread = l.b.cast(Cast::Unsigned, thread, Ty::I64);
            let thread = l.b.binary(Binary::Add, before, thread);
            let start = l.b.binary(Binary::Add, first, done);
            let [position, thread] = [start, thread].map(|start| {
                let lane = l.b.cast(Cast::Signed, lane, l.b.ty(start));
                l.b.binary(Binary::Add, start, lane)
            });
            visit(l, &[&[position], outer].concat(), thread);
        };
        let (lane, lanes, zero) = (self.lane(Ty::I32), self.lanes(ty), self.b.int(ty, 0));
        let Survey { operations, has_loop, has_branch, .. } = self.launcher().body;
        if has_loop || operations > LIGHT_BODY {
            return self.stride(zero, count, lanes, |l, done| {
                let left = l.b.binary(Binary::Sub, count, done);
                let left = l.b.binary(Binary::Min, left, lanes);
                let left = l.b.cast(Cast::Signed, left, Ty::I32);
                let inside = l.b.compare(Compare::Lt, lane, left);
                l.when(inside, |l| at(l, done, lane));
            });
        }
        let low_bits = self.b.binary_const(Binary::Sub, lanes, 1);
        let rest = self.b.binary(Binary::And, count, low_bits);
        let whole = self.b.binary(Binary::Sub, count, rest);
        self.stride(zero, whole, lanes, |l, done| at(l, done, lane));
        let (mut done, mut rest) = (whole, rest);
        for halvings in (1..=HALVINGS).filter(|_| !has_branch) {
            let size = self.lanes(Ty::I32);
            let size = self.b.binary_const(Binary::LShr, size, halvings);
            let piece = self.b.cast(Cast::Signed, size, ty);
            let piece = self.b.binary(Binary::And, rest, piece);
            let any = self.b.compare_const(Compare::Ne, piece, 0);
            self.when(any, |l| {
                let inside = l.b.compare(Compare::Lt, lane, size);
                l.when(inside, |l| at(l, done, lane));
            });
            [done, rest] = [(Binary::Add, done), (Binary::Sub, rest)]
                .map(|(op, it)| self.b.binary(op, it, piece));
        }
        let any = self.b.compare_const(Compare::Ne, rest, 0);
        self.when(any, |l| {
            let is_first = l.b.compare_const(Compare::Eq, lane, 0);
            l.when(is_first, |l| {
                l.count_few(rest, |l, extra| {
                    let done = l.b.binary(Binary::Add, done, extra);
                    at(l, done, zero);
                });
            });
        });
    }

    /// Runs `body` for each number below `count`, which is from 1 to 31. It goes through the bits of a mask,
    /// since LLVM would vectorize a counted loop, behind tests that cost more than the loop does.
    fn count_few(&mut self, count: Value, body: impl FnOnce(&mut Self, Value)) {
        let ty = self.b.ty(count);
        let (pass, after, one) = (self.b.block(&[ty]), self.b.block(&[]), self.b.int(ty, 1));
        let beyond = self.b.binary(Binary::Shl, one, count);
        let all = self.b.binary(Binary::Sub, beyond, one);
        self.b.jump(pass, &[all]);
        let left = self.b.enter(pass)[0];
        let number = self.b.unary(Unary::TrailingZeros, left);
        self.scoped(|l| body(l, number));
        let below = self.b.binary(Binary::Sub, left, one);
        let left = self.b.binary(Binary::And, left, below);
        let more = self.b.compare_const(Compare::Ne, left, 0);
        self.b.branch(more, Edge { to: pass, args: vec![left] }, after);
        self.b.enter(after);
    }

    /// Which of so many things fall to this part.
    fn share(&mut self, count: Value) -> [Value; 2] {
        let [part, parts] = self.part();
        let [each, rest] = [Binary::Div, Binary::Rem].map(|op| self.b.binary(op, count, parts));
        [part, self.b.binary_const(Binary::Add, part, 1)].map(|part| {
            let [whole, extra] = [each, rest].map(|it| self.b.binary(Binary::Mul, part, it));
            let extra = self.b.binary(Binary::Div, extra, parts);
            self.b.binary(Binary::Add, whole, extra)
        })
    }

    /// The number of this part, and how many there are.
    fn part(&mut self) -> [Value; 2] {
        [Special::BlockIdx(0), Special::GridDim(0)].map(|it| self.special_as(it, Ty::I64))
    }

    pub(super) fn lane(&mut self, ty: Ty) -> Value {
        self.special_as(Special::ThreadIdx(0), ty)
    }

    /// A power of two that is at most `WARP`.
    pub(super) fn lanes(&mut self, ty: Ty) -> Value {
        self.special_as(Special::BlockDim(0), ty)
    }

    fn special_as(&mut self, special: Special, ty: Ty) -> Value {
        let value = self.b.special(special);
        self.b.cast(Cast::Signed, value, ty)
    }

    /// The product over some axes of one of the host's values.
    fn product_of(&mut self, axes: &[Axis], factor: impl Fn(&Axis) -> Value) -> Value {
        let factors: Vec<_> = axes.iter().map(|axis| self.take(factor(axis))).collect();
        self.product(&factors)
    }
}
