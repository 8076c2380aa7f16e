//! The host's choice of a launch's shape for a nest of loops.
//!
//! It depends on the chevrons and the numbers of iterations, and never on the device, so a reduction adds in
//! the same order everywhere. A block's iterations are neighbours, which suits a processor's caches too.

use cuf_ir::{Binary, Cast, Compare, FaultKind, Ty, Value};

use super::walk::Body;
use crate::Lowerer;
use crate::host::Chevrons;

pub(super) const WARP: i64 = 32;
/// The most blocks along each axis of a grid, and the most threads along each of a block.
const MOST_BLOCKS: [i64; 3] = [i32::MAX as i64, 65535, 65535];
const MOST_THREADS: [i64; 3] = [1024, 1024, 64];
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
    pub blocks: Value,
    /// How many iterations a block has, unless each thread has one.
    pub span: Option<Value>,
}

/// The shape of a launch. Each of its axes has at least one iteration.
#[derive(Clone)]
pub(super) struct Plan {
    pub axes: Vec<Axis>,
    /// With one axis, how many blocks of that are put together as the layers of one that is launched.
    pub layers: i64,
    /// A bound on the threads in a block.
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
            let chevrons = l.chevrons(&plan, nest.stream);
            l.outline(&chevrons, |l| l.walk(&plan, &[], body));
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
        let (own, rest) = nest.ranges.split_at(nest.ranges.len().min(2));
        let groups = own.chunks(1).chain([rest]).filter(|ranges| !ranges.is_empty());
        let axis = |ranges: &[Range]| {
            let trips = self.product(&ranges.iter().map(|range| range.trips).collect::<Vec<_>>());
            Axis { ranges: ranges.to_vec(), trips, threads: trips, blocks: trips, span: None }
        };
        let mut plan =
            Plan { axes: groups.map(axis).collect(), layers: 1, most_threads: MOST_THREADS[0] };
        let is_free =
            |extents: &[Option<Value>]| extents[..plan.axes.len()].iter().all(Option::is_none);
        let (free_grid, free_block) = (is_free(&nest.grid), is_free(&nest.block));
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
        // With rows of one warp, each warp of a reduction reads straight through its own part of an array.
        let narrow = reduces && free_grid && free_block;
        if narrow && let [only] = &mut plan.axes[..] {
            (only.threads, plan.layers) = (self.b.long(WARP), budget / WARP);
        } else {
            self.choose_block(&mut plan, nest, budget, if narrow { WARP } else { budget });
        }
        let threads: Vec<_> = plan.axes.iter().map(|axis| axis.threads).collect();
        plan.most_threads = match self.known_size(&threads) {
            Some(threads) => threads.saturating_mul(plan.layers).clamp(1, MOST_THREADS[0]),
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
        let needed = self.product(&plan.axes.iter().map(|axis| axis.blocks).collect::<Vec<_>>());
        let useful = self.b.binary_const(
            Binary::Div,
            needed,
            if nest.is_heavy { 1 } else { LEAST_ITERATIONS },
        );
        let mut left = self.b.binary_const(Binary::Min, useful, REDUCING_BLOCKS * plan.layers);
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

    pub(super) fn chevrons(&mut self, plan: &Plan, stream: Value) -> Chevrons {
        let (one, layers) = (self.b.long(1), self.b.long(plan.layers));
        let (mut grid, mut block) = ([one; 3], [one, one, layers]);
        for (number, axis) in plan.axes.iter().enumerate() {
            (grid[number], block[number]) = (axis.blocks, axis.threads);
        }
        grid[0] = self.divide_up(grid[0], layers);
        Chevrons { grid: Some(grid), block, shared_bytes: self.b.long(0), stream, must_start: true }
    }
}
