//! The host's choice of a launch's shape for a nest of loops.
//!
//! It depends on the chevrons and the numbers of iterations, and never on the device, so a reduction adds in
//! the same order everywhere. A block's iterations are neighbours, which suits a processor's caches too.

use cuf_ir::{Binary, Cast, Compare, FaultKind, Ty, Value};

use super::outline::Work;
use super::walk::Body;
use crate::Lowerer;
use crate::host::Chevrons;

pub(super) const WARP: i64 = 32;
/// The most blocks along each axis of a grid, and the most threads along each of a block.
const MOST_BLOCKS: [i64; 3] = [i32::MAX as i64, 65535, 65535];
pub(super) const MOST_THREADS: [i64; 3] = [1024, 1024, 64];
/// The threads in a block of `*`.
const THREADS: i64 = 128;
const REDUCING_THREADS: i64 = 256;
/// A reduction has no more blocks than this, which about fill the largest cards once.
const REDUCING_BLOCKS: i64 = 1024;
/// How many iterations of a light body pay for a thread's part in combining the results.
const LEAST_ITERATIONS: i64 = 16;

/// One loop. `first` and `step` have the type of its index.
#[derive(Clone, Copy)]
pub(super) struct Range {
    pub first: Value,
    pub step: Value,
    /// An `I64`, which is at most 2^31 for a narrower index.
    pub trips: Value,
}

/// Loops whose iterations threads share, in the host's values. An extent is an `I64`, or nothing for `*`.
pub(super) struct Nest {
    /// Innermost first.
    pub ranges: Vec<Range>,
    pub grid: [Option<Value>; 3],
    pub block: [Option<Value>; 3],
    pub stream: Value,
    /// Whether one iteration may be enough work for a thread.
    pub is_heavy: bool,
}

/// The loops along one axis: one, or along the last axis all that are left.
#[derive(Clone)]
pub(super) struct Axis {
    pub ranges: Vec<Range>,
    pub trips: Value,
    pub threads: Value,
    /// From one iteration of a thread to its next: `threads`, or any more if it has only one.
    pub step: Value,
    pub blocks: Value,
    /// How many iterations a block has, unless each thread has one.
    pub span: Option<Value>,
}

/// The shape of a launch. Each of its axes has at least one iteration.
#[derive(Clone)]
pub(super) struct Plan {
    pub axes: Vec<Axis>,
    /// Whether the grid is `*`, so that nothing says which iterations share a thread.
    pub is_free: bool,
    pub has_one_block: bool,
    /// Whether a row of a block is a power of two that fills a warp, or else has all the iterations.
    pub has_even_rows: bool,
    pub is_heavy: bool,
    /// The threads in a block.
    pub threads: Value,
    /// A bound on them.
    pub most_threads: i64,
}

impl<'a> Lowerer<'a> {
    /// A loop from 0 over this many positions.
    pub(super) fn positions(&mut self, trips: Value) -> Range {
        Range { first: self.b.long(0), step: self.b.long(1), trips }
    }

    /// Runs `body` on the device for each iteration. There must be one.
    pub(super) fn launch_nest(&mut self, nest: &Nest, body: Body<'_, 'a>) {
        let plan = self.plan(nest, false);
        // A grid that would be too tall is launched in pieces, which spares the kernel a loop.
        let piece = |(axis, most): (&Axis, i64)| {
            let may_exceed = most < MOST_BLOCKS[0] || self.b.ty(axis.ranges[0].first) == Ty::I64;
            let blocks = (axis.span.is_none() && may_exceed).then(|| self.b.long(most));
            blocks.map_or(self.b.long(1), |blocks| self.divide_up(axis.blocks, blocks))
        };
        let pieces: Vec<_> = plan.axes.iter().zip(MOST_BLOCKS).map(piece).collect();
        self.for_each(&pieces, &mut |l, index| {
            let mut plan = plan.clone();
            for (number, axis) in plan.axes.iter_mut().enumerate() {
                if l.b.known(pieces[number]) != Some(1) {
                    l.cut(axis, index[number], MOST_BLOCKS[number]);
                }
            }
            l.outline(&Work { plan: &plan, body, folds: &[], sink: &|_, _, _| {} }, nest.stream);
        });
    }

    /// Leaves of an axis only one of its pieces of `most` blocks.
    fn cut(&mut self, axis: &mut Axis, piece: Value, most: i64) {
        let size = self.b.binary_const(Binary::Mul, axis.threads, most);
        let done = self.b.binary(Binary::Mul, piece, size);
        let left = self.b.binary(Binary::Sub, axis.trips, done);
        axis.trips = self.b.binary(Binary::Min, left, size);
        axis.blocks = self.divide_up(axis.trips, axis.threads);
        let Range { first, step, .. } = axis.ranges[0];
        let done = self.b.cast(Cast::Signed, done, self.b.ty(first));
        let distance = self.b.binary(Binary::Mul, done, step);
        axis.ranges[0] =
            Range { first: self.b.binary(Binary::Add, first, distance), step, trips: axis.trips };
    }

    pub(super) fn plan(&mut self, nest: &Nest, reduces: bool) -> Plan {
        let is_free =
            |extents: &[Option<Value>]| extents.iter().take(nest.ranges.len()).all(Option::is_none);
        let (free_grid, free_block) = (is_free(&nest.grid), is_free(&nest.block));
        // Each warp takes whole rows, so a thread finds the start of one once for many iterations.
        let by_rows = reduces && free_grid && free_block && nest.ranges.len() > 1;
        let (own, rest) = nest.ranges.split_at(nest.ranges.len().min(if by_rows { 1 } else { 2 }));
        let groups = own.chunks(1).chain([rest]).filter(|ranges| !ranges.is_empty());
        let axis = |ranges: &[Range]| {
            let trips = self.product(&ranges.iter().map(|range| range.trips).collect::<Vec<_>>());
            Axis {
                ranges: ranges.to_vec(),
                trips,
                threads: trips,
                step: trips,
                blocks: trips,
                span: None,
            }
        };
        let axes: Vec<_> = groups.map(axis).collect();
        let row = nest.block[0].and_then(|row| self.b.known(row));
        let is_one = |extent: &Option<Value>| extent.is_some_and(|it| self.b.known(it) == Some(1));
        let mut plan = Plan {
            has_one_block: nest.grid[..axes.len()].iter().all(is_one),
            axes,
            is_free: free_grid,
            has_even_rows: free_block
                || row.is_some_and(|row| row >= WARP && row.count_ones() == 1),
            is_heavy: nest.is_heavy,
            threads: self.b.long(0),
            most_threads: MOST_THREADS[0],
        };
        for (extents, what) in [(nest.grid, "grid"), (nest.block, "block")] {
            for extent in extents.into_iter().flatten() {
                let ok = self.b.compare_const(Compare::Le, extent, 0);
                let (ok, message) = (
                    self.b.not(ok),
                    format!("the {what} of a `!$cuf` loop has an extent of {{0}}"),
                );
                self.require(ok, FaultKind::Argument, "", &message, &[extent]);
            }
        }
        let budget = if reduces { REDUCING_THREADS } else { THREADS };
        self.choose_block(&mut plan, nest, budget, if by_rows { WARP } else { budget });
        plan.axes.iter_mut().for_each(|axis| axis.step = axis.threads);
        plan.threads = self.product(&plan.axes.iter().map(|axis| axis.threads).collect::<Vec<_>>());
        if by_rows {
            // What is constant lets a GPU's assembler unroll.
            (plan.axes[0].step, plan.threads) = (self.b.long(WARP), self.b.long(budget));
            let rows = self.b.binary(Binary::Div, plan.threads, plan.axes[0].threads);
            (plan.axes[1].threads, plan.axes[1].step) = (rows, rows);
        }
        plan.most_threads = match self.b.known(plan.threads) {
            Some(threads) => threads.clamp(1, MOST_THREADS[0]),
            None if free_block => budget,
            None => MOST_THREADS[0],
        };
        self.choose_grid(&mut plan, nest, reduces);
        plan
    }

    /// Gives each `*`, innermost first, as many of the threads that are left as it has iterations for.
    fn choose_block(&mut self, plan: &mut Plan, nest: &Nest, budget: i64, longest_row: i64) {
        let mut left = self.b.long(budget);
        for given in nest.block[..plan.axes.len()].iter().flatten() {
            left = self.b.binary(Binary::Div, left, *given);
        }
        let most = [longest_row, budget, MOST_THREADS[2]];
        let alone = plan.axes.len() == 1;
        for ((axis, given), most) in plan.axes.iter_mut().zip(nest.block).zip(most) {
            axis.threads = given.unwrap_or_else(|| {
                let mut wanted = self.b.long(most);
                for power in (0..most.ilog2()).rev().filter(|_| !alone) {
                    let fewer = self.b.long(1 << power);
                    let enough = self.b.compare(Compare::Le, axis.trips, fewer);
                    wanted = self.b.select(enough, fewer, wanted);
                }
                let threads = self.b.binary(Binary::Min, wanted, left);
                let threads = self.b.binary_const(Binary::Max, threads, 1);
                left = self.b.binary(Binary::Div, left, threads);
                threads
            });
        }
    }

    fn choose_grid(&mut self, plan: &mut Plan, nest: &Nest, reduces: bool) {
        for axis in &mut plan.axes {
            axis.blocks = self.divide_up(axis.trips, axis.threads);
        }
        let needed = self.count_blocks(plan);
        // A nest's threads also spend something on each row.
        let least = if nest.is_heavy { 1 } else { LEAST_ITERATIONS * plan.axes.len() as i64 };
        let useful = self.b.binary_const(Binary::Div, needed, least);
        let mut left = self.b.binary_const(Binary::Min, useful, REDUCING_BLOCKS);
        for (number, axis) in plan.axes.iter_mut().enumerate().rev() {
            let wanted = match nest.grid[number] {
                Some(given) => given,
                None if reduces => self.b.binary_const(Binary::Max, left, 1),
                None if axis.ranges.len() > 1 => axis.blocks,
                None => continue,
            };
            let blocks = self.b.binary(Binary::Min, wanted, axis.blocks);
            let blocks = self.b.binary_const(Binary::Min, blocks, MOST_BLOCKS[number]);
            let each = self.divide_up(axis.blocks, blocks);
            axis.blocks = self.divide_up(axis.blocks, each);
            axis.span = Some(self.b.binary(Binary::Mul, each, axis.threads));
            left = self.b.binary(Binary::Div, left, axis.blocks);
        }
    }

    pub(super) fn count_blocks(&mut self, plan: &Plan) -> Value {
        self.product(&plan.axes.iter().map(|axis| axis.blocks).collect::<Vec<_>>())
    }

    pub(super) fn chevrons(&mut self, plan: &Plan, stream: Value, parts: Value) -> Chevrons {
        let (mut grid, mut block) = ([self.b.long(1); 3], [self.b.long(1); 3]);
        for (number, axis) in plan.axes.iter().enumerate() {
            (grid[number], block[number]) = (axis.blocks, axis.threads);
        }
        let shared_bytes = self.b.long(0);
        Chevrons { grid: Some(grid), block, shared_bytes, stream, must_start: true, parts }
    }
}
