//! The states of all the threads of a GPU's block, as a twin keeps them: in arrays, which stay in the
//! processor's first cache. They combine in the order that `block` has, so the totals have the same bits.

use cuf_ir::{Binary, Compare, Ty, Value};
use cuf_sema::typed::Type;

use super::fold::{Fold, KEY, State};
use super::plan::WARP;
use crate::Lowerer;
use crate::place::Place;

/// A state of each fold for each thread.
pub(super) struct Bank<'f, 'a> {
    folds: &'f [Fold],
    /// For each fold, where its values start and where its keys do.
    arrays: Vec<[Value; 2]>,
    /// For each fold that may combine in any order, a state for each lane, which can stay in a register.
    in_lanes: Vec<Option<State<'a>>>,
}

impl<'a> Lowerer<'a> {
    /// `is_free` says that it will have a warp's threads or more, and that none is owed particular iterations.
    pub(super) fn new_bank<'f>(
        &mut self,
        folds: &'f [Fold],
        most_threads: i64,
        is_free: bool,
    ) -> Bank<'f, 'a> {
        let (count, mut end) = ((most_threads as u64).next_multiple_of(WARP as u64), 0);
        let mut place = |bytes: u64| {
            end += count * bytes;
            end - count * bytes
        };
        let starts = |fold: &Fold| {
            [place(self.types.layout(&fold.ty).size), place(if fold.has_key() { 8 } else { 0 })]
        };
        let starts: Vec<_> = folds.iter().map(starts).collect();
        let mut array = |start| {
            let memory = self.block_memory(end);
            self.b.field(memory, start)
        };
        let arrays = starts.into_iter().map(|starts| starts.map(&mut array)).collect();
        let in_lanes = |fold: &Fold| {
            (is_free && !fold.needs_order() && !fold.has_key()).then(|| self.new_state(fold))
        };
        Bank { folds, arrays, in_lanes: folds.iter().map(in_lanes).collect() }
    }

    /// Gives the first `threads` states that have combined nothing.
    pub(super) fn clear_bank(&mut self, bank: &Bank<'_, 'a>, threads: Value) {
        if bank.folds.is_empty() {
            return;
        }
        self.for_threads(threads, |l, thread| {
            for (fold, state) in bank.folds.iter().zip(l.states_of(bank, thread)) {
                let new = l.new_state(fold);
                l.copy_state(&state, &new);
            }
        });
    }

    /// Lends `body` a thread's states. Those that every iteration updates are copies, which can stay in
    /// registers through an inner loop.
    pub(super) fn with_states(
        &mut self,
        bank: &Bank<'_, 'a>,
        thread: Value,
        body: impl FnOnce(&mut Self, &[State<'a>]),
    ) {
        let kept = self.states_of(bank, thread);
        let mut copies = Vec::new();
        let lend = |(state, in_lane): (State<'a>, &Option<State<'a>>)| {
            if in_lane.is_some() || state.key.is_some() {
                return in_lane.clone().unwrap_or(state);
            }
            let copy = State { value: self.temporary(&state.value.ty), key: None };
            self.copy_state(&copy, &state);
            copies.push((state, copy.clone()));
            copy
        };
        let lent: Vec<_> = kept.into_iter().zip(&bank.in_lanes).map(lend).collect();
        body(self, &lent);
        for (state, copy) in &copies {
            self.copy_state(state, copy);
        }
    }

    /// Combines the states of the first `threads`, and gives them to `sink` in one lane.
    pub(super) fn empty_bank(
        &mut self,
        bank: &Bank<'_, 'a>,
        threads: Value,
        sink: impl FnOnce(&mut Self, &[State<'a>]),
    ) {
        if bank.folds.is_empty() {
            return;
        }
        let lane = self.lane(Ty::I64);
        for ((fold, state), in_lane) in
            bank.folds.iter().zip(self.states_of(bank, lane)).zip(&bank.in_lanes)
        {
            if let Some(in_lane) = in_lane {
                self.copy_state(&state, in_lane);
                let new = self.new_state(fold);
                self.copy_state(in_lane, &new);
            }
        }
        let [zero, one, half, warp, steps] =
            [0, 1, WARP / 2, WARP, WARP.ilog2().into()].map(|it| self.b.long(it));
        self.stride(warp, threads, warp, |l, distance| l.merge(bank, warp, distance, threads));
        let lanes = self.b.binary(Binary::Min, threads, warp);
        self.stride(zero, steps, one, |l, step| {
            let distance = l.b.binary(Binary::LShr, half, step);
            l.merge(bank, distance, distance, lanes);
        });
        let is_first = self.b.compare_const(Compare::Eq, lane, 0);
        self.when(is_first, |l| {
            let totals = l.states_of(bank, zero);
            sink(l, &totals);
        });
    }

    /// Combines into each of the first `count` states the one `distance` further on, if that is before
    /// `end`. The rest of the last vector does so too, which spoils only states that are done with.
    fn merge(&mut self, bank: &Bank<'_, 'a>, count: Value, distance: Value, end: Value) {
        self.for_threads(count, |l, thread| {
            let other = l.b.binary(Binary::Add, thread, distance);
            let exists = l.b.compare(Compare::Lt, other, end);
            l.when(exists, |l| {
                let (own, others) = (l.states_of(bank, thread), l.states_of(bank, other));
                for ((fold, own), other) in bank.folds.iter().zip(own).zip(others) {
                    let other = l.partial(&other);
                    l.absorb(fold, &own, other);
                }
            });
        });
    }

    /// Runs `body` for each number below `count`, rounded up to whole vectors.
    fn for_threads(&mut self, count: Value, body: impl FnOnce(&mut Self, Value)) {
        let (zero, lanes, lane) = (self.b.long(0), self.lanes(Ty::I64), self.lane(Ty::I64));
        self.stride(zero, count, lanes, |l, first| {
            let thread = l.b.binary(Binary::Add, first, lane);
            body(l, thread);
        });
    }

    fn states_of(&mut self, bank: &Bank<'_, 'a>, thread: Value) -> Vec<State<'a>> {
        let mut element = |array, ty: Type| {
            let offset =
                self.b.binary_const(Binary::Mul, thread, self.types.layout(&ty).size as i64);
            Place::scalar(self.b.offset(array, offset), ty)
        };
        let state = |(fold, &[values, keys]): (&Fold, &[Value; 2])| State {
            value: element(values, fold.ty.clone()),
            key: fold.has_key().then(|| element(keys, KEY)),
        };
        bank.folds.iter().zip(&bank.arrays).map(state).collect()
    }
}
