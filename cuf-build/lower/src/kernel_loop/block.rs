//! What one block of a GPU does of a nest: its threads' iterations, and then the combining of their states.
//!
//! States go through shared memory first and are shuffled in one warp only, which takes fewer instructions
//! than shuffles in every warp. `bank` combines in the same order.

use cuf_ir::{Binary, Cast, Compare, Global, Layout, Op, Shuffle, Space, Sync, Ty, Value};

use super::fold::{Fold, Partial, State};
use super::outline::Work;
use super::plan::{Plan, WARP};
use crate::Lowerer;

/// States that need more shared memory than this take turns in it.
const SHARED_BYTES: u64 = 24 << 10;

impl<'a> Lowerer<'a> {
    /// A whole kernel.
    pub(super) fn run_block(&mut self, &Work { plan, body, folds, sink }: &Work<'_, 'a>) {
        let states: Vec<_> = folds.iter().map(|fold| self.new_state(fold)).collect();
        self.walk(plan, &states, body);
        if folds.is_empty() {
            return;
        }
        let (thread, threads) = self.thread_in_block(plan);
        let in_first_warp = self.b.compare_const(Compare::Below, thread, WARP);
        if plan.most_threads > WARP {
            self.gather_in_first_warp(plan, folds, &states, in_first_warp);
        }
        self.when(in_first_warp, |l| {
            l.gather_in_first_lane(folds, &states, thread, threads);
            let first = l.b.compare_const(Compare::Eq, thread, 0);
            l.when(first, |l| {
                let number = l.block_in_grid(plan);
                sink(l, number, &states);
            });
        });
    }

    /// The address of the kernel's shared memory.
    pub(super) fn block_memory(&mut self, size: u64) -> Value {
        self.global(format!("{}.states", self.b.func().header.symbol).into(), || Global {
            name: "the partial results".to_owned(),
            space: Space::Shared,
            layout: Layout { size, align: 8 },
            initial: Vec::new(),
            links: Vec::new(),
            linkage: cuf_ir::Linkage::Private,
        })
    }

    /// Combines into each lane of the first warp the states of that lane in the others.
    fn gather_in_first_warp(
        &mut self,
        plan: &Plan,
        folds: &[Fold],
        states: &[State<'a>],
        in_first_warp: Value,
    ) {
        let (mut turns, mut end, mut size) = (vec![Vec::new()], 0, 0);
        for (fold, state) in folds.iter().zip(states) {
            let bytes = (self.state_bytes(fold) * plan.most_threads as u64).next_multiple_of(8);
            if end + bytes > SHARED_BYTES {
                turns.push(Vec::new());
                end = 0;
            }
            turns.last_mut().expect("there is a turn").push((fold, state, end));
            end += bytes;
            size = size.max(end);
        }
        let shared = self.block_memory(size);
        let of_thread = |l: &mut Self, fold: &Fold, start: u64, thread: Value| {
            let (first, thread) =
                (l.b.field(shared, start), l.b.cast(Cast::Index, thread, Ty::I64));
            let offset = l.b.binary_const(Binary::Mul, thread, l.state_bytes(fold) as i64);
            let address = l.b.offset(first, offset);
            l.state_at(fold, address)
        };
        let ((thread, threads), warp) = (self.thread_in_block(plan), self.b.int(Ty::I32, WARP));
        for (number, turn) in turns.iter().enumerate() {
            if number > 0 {
                self.b.emit(Op::Sync(Sync::Barrier), &[], Ty::Void);
            }
            for &(fold, state, start) in turn {
                let own = of_thread(self, fold, start, thread);
                self.copy_state(&own, state);
            }
            self.b.emit(Op::Sync(Sync::Barrier), &[], Ty::Void);
            self.when(in_first_warp, |l| {
                let next = l.b.binary(Binary::Add, thread, warp);
                l.stride(next, threads, warp, |l, other| {
                    for &(fold, state, start) in turn {
                        let other = of_thread(l, fold, start, other);
                        let other = l.partial(&other);
                        l.absorb(fold, state, other);
                    }
                });
            });
        }
    }

    /// Combines the states of the first warp.
    fn gather_in_first_lane(
        &mut self,
        folds: &[Fold],
        states: &[State<'a>],
        thread: Value,
        threads: Value,
    ) {
        let lanes = self.b.binary_const(Binary::Min, threads, WARP);
        let [zero, one, half, steps] =
            [0, 1, WARP / 2, WARP.ilog2().into()].map(|it| self.b.int(Ty::I32, it));
        self.stride(zero, steps, one, |l, step| {
            let distance = l.b.binary(Binary::LShr, half, step);
            let others: Vec<_> =
                states.iter().map(|state| l.shuffle_state(state, distance, lanes)).collect();
            let source = l.b.binary(Binary::Add, thread, distance);
            // In a full warp, what a lane takes from beyond the last never reaches the first.
            let exists = match l.b.known(lanes) {
                Some(WARP) => l.b.flag(true),
                _ => l.b.compare(Compare::Below, source, lanes),
            };
            l.when(exists, |l| {
                for ((fold, state), other) in folds.iter().zip(states).zip(others) {
                    l.absorb(fold, state, other);
                }
            });
        });
    }

    /// The state of the lane `distance` above, among the first `lanes`.
    fn shuffle_state(&mut self, state: &State<'a>, distance: Value, lanes: Value) -> Partial {
        let mask = self.b.int(Ty::I32, -1);
        let last = self.b.binary_const(Binary::Sub, lanes, 1);
        let shuffle = |l: &mut Self, value: Value| {
            let ty = l.b.ty(value);
            let (cast, word) = (
                if ty.is_float() { Cast::Bits } else { Cast::Unsigned },
                Ty::int(ty.bytes().max(4)),
            );
            let bits = l.b.cast(cast, value, word);
            let moved = l.b.emit(
                Op::Sync(Sync::Shuffle(Shuffle::Down)),
                &[mask, bits, distance, last],
                word,
            );
            l.b.cast(cast, moved, ty)
        };
        let own = self.partial(state);
        Partial {
            value: self.each_part(own.value, shuffle),
            key: own.key.map(|key| shuffle(self, key)),
        }
    }
}
