//! Reductions over a nest: each thread combines its iterations, each block its threads, and a second kernel
//! the blocks. Nothing is atomic, so the order is fixed, and with it the bits of the result.
//!
//! A block goes through shared memory first and shuffles in one warp only, since on the CPU each shuffle
//! stops every thread that takes part.

use cuf_ir::{Binary, Cast, Compare, Global, Layout, Op, Shuffle, Space, Sync, Ty, Value};
use cuf_sema::typed::{BinaryOp, Combine, Type};

use super::plan::{Nest, Plan, WARP};
use super::walk::{Body, Pass};
use crate::array::Scalar;
use crate::place::Place;
use crate::{Lowerer, data};

const KEY: Type = Type::Integer(8);
/// The key of a state that has no value yet.
pub(super) const NO_KEY: i64 = i64::MIN;
/// The threads of the kernel that combines the blocks.
const FINISHING_THREADS: i64 = 128;
/// States that need more shared memory than this take turns in it.
const SHARED_BYTES: u64 = 24 << 10;

/// How values of a type combine.
pub(super) struct Fold {
    ty: Type,
    rule: Rule,
}

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Plain(Combine),
    /// `maxval` or `minval` of reals, which is a NaN if every value is.
    Extremum(Binary),
    /// The greatest or the least value, and of those that are equal the one with the greatest key.
    Location {
        greatest: bool,
    },
}

/// Where what has been combined so far is.
#[derive(Clone)]
pub(super) struct State<'a> {
    pub value: Place<'a>,
    pub key: Option<Place<'a>>,
}

/// What a state holds.
#[derive(Clone, Copy)]
pub(super) struct Partial {
    pub value: Scalar,
    pub key: Option<Value>,
}

/// Writes what one thread does with the states of a whole block.
type Sink<'s, 'a> = &'s dyn Fn(&mut Lowerer<'a>, &[State<'a>]);

impl Fold {
    pub fn new(op: Combine, ty: &Type) -> Fold {
        Fold { ty: ty.clone(), rule: Rule::Plain(op) }
    }

    pub fn extremum(greatest: bool, ty: &Type) -> Fold {
        match ty {
            Type::Real(_) => Fold {
                ty: ty.clone(),
                rule: Rule::Extremum(if greatest { Binary::FMax } else { Binary::FMin }),
            },
            _ => Fold::new(if greatest { Combine::Max } else { Combine::Min }, ty),
        }
    }

    pub fn location(greatest: bool, ty: &Type) -> Fold {
        Fold { ty: ty.clone(), rule: Rule::Location { greatest } }
    }

    fn has_key(&self) -> bool {
        matches!(self.rule, Rule::Plain(Combine::Latest) | Rule::Location { .. })
    }
}

impl<'a> Lowerer<'a> {
    /// Runs `body` on the device for each iteration, of which there must be one, and then `finish` once on
    /// the totals. Gives the address in device memory where those will be.
    pub(super) fn reduce_nest(
        &mut self,
        nest: &Nest,
        folds: &[Fold],
        body: Body<'_, 'a>,
        finish: Sink<'_, 'a>,
    ) -> Value {
        let plan = self.plan(nest, true);
        let chevrons = self.chevrons(&plan, nest.stream);
        let (blocks, size) =
            (self.product(&chevrons.grid.expect("a plan has a grid")), self.record_bytes(folds));
        let bytes = self.b.binary_const(Binary::Mul, blocks, size as i64);
        let records = self.fallible("cuf_cuda_scratch", &[bytes, nest.stream], Ty::Ptr);
        let record = |l: &mut Self, number: Value| {
            let (first, offset) =
                (l.take(records), l.b.binary_const(Binary::Mul, number, size as i64));
            let address = l.b.offset(first, offset);
            l.record(folds, address)
        };
        let keep = |l: &mut Self, number: Value, states: &[State<'a>]| {
            for (to, from) in record(l, number).iter().zip(states) {
                l.copy_state(to, from);
            }
        };
        self.outline(&chevrons, |l| {
            l.reduce_block(&plan, folds, body, &|l, states| {
                let number = l.block_in_grid(&plan);
                keep(l, number, states);
            })
        });

        let [grid, block] =
            [1, FINISHING_THREADS].map(|extent| [Some(self.b.long(extent)), None, None]);
        let plan = Nest {
            ranges: vec![self.positions(blocks)],
            grid,
            block,
            stream: nest.stream,
            is_heavy: false,
        };
        let plan = self.plan(&plan, true);
        let gather = |l: &mut Self, pass: &Pass<'_, 'a>| {
            for ((fold, state), other) in
                folds.iter().zip(pass.states).zip(record(l, pass.indices[0]))
            {
                let other = l.partial(&other);
                l.absorb(fold, state, other);
            }
        };
        let chevrons = self.chevrons(&plan, nest.stream);
        self.outline(&chevrons, |l| {
            l.reduce_block(&plan, folds, &gather, &|l, totals| {
                let first = l.b.long(0);
                keep(l, first, totals);
                finish(l, totals);
            })
        });
        records
    }

    /// Waits for the totals that `reduce_nest` leaves at an address, and gives the host's copy.
    pub(super) fn fetch_totals(
        &mut self,
        totals: Value,
        folds: &[Fold],
        stream: Value,
    ) -> Vec<State<'a>> {
        let size = self.record_bytes(folds);
        let (copy, bytes) = (self.b.slot(Layout { size, align: 8 }), self.b.long(size as i64));
        self.fallible("cuf_cuda_copy", &[copy, totals, bytes, stream], Ty::Void);
        self.record(folds, copy)
    }

    /// Combines a total with the value that a variable had before the loop.
    pub(super) fn contribute(&mut self, fold: &Fold, total: &State<'a>, target: &Place<'a>) {
        let total = self.partial(total);
        match total.key {
            Some(key) => {
                let assigned = self.b.compare_const(Compare::Ne, key, NO_KEY);
                self.when(assigned, |l| l.store(target, total.value));
            }
            None => self.absorb(fold, &State { value: target.clone(), key: None }, total),
        }
    }

    fn state_bytes(&self, fold: &Fold) -> u64 {
        let value = self.types.layout(&fold.ty).size;
        if fold.has_key() { 8 + value.next_multiple_of(8) } else { value }
    }

    fn record_bytes(&self, folds: &[Fold]) -> u64 {
        folds.iter().map(|fold| self.state_bytes(fold).next_multiple_of(8)).sum()
    }

    fn state_at(&mut self, fold: &Fold, address: Value) -> State<'a> {
        let key = fold.has_key().then(|| Place::scalar(address, KEY));
        State {
            value: Place::scalar(
                self.b.field(address, if key.is_some() { 8 } else { 0 }),
                &fold.ty,
            ),
            key,
        }
    }

    /// A state for each fold, one after another.
    fn record(&mut self, folds: &[Fold], address: Value) -> Vec<State<'a>> {
        let state = |(index, fold)| {
            let address = self.b.field(address, self.record_bytes(&folds[..index]));
            self.state_at(fold, address)
        };
        folds.iter().enumerate().map(state).collect()
    }

    /// A state that has combined nothing.
    pub(super) fn new_state(&mut self, fold: &Fold) -> State<'a> {
        let state = State {
            value: self.temporary(&fold.ty),
            key: fold.has_key().then(|| self.temporary(KEY)),
        };
        let ty = data::working(&fold.ty);
        let value = match fold.rule {
            Rule::Extremum(_) => self.b.float(ty, f64::NAN).into(),
            Rule::Plain(Combine::Max) if ty.is_float() => {
                self.b.float(ty, f64::NEG_INFINITY).into()
            }
            Rule::Plain(Combine::Min) if ty.is_float() => self.b.float(ty, f64::INFINITY).into(),
            Rule::Plain(Combine::Max) => self.b.int(ty, i64::MIN >> (64 - ty.bits())).into(),
            Rule::Plain(Combine::Min) => self.b.int(ty, i64::MAX >> (64 - ty.bits())).into(),
            Rule::Plain(Combine::And | Combine::Eqv) => self.b.int(ty, -1).into(),
            Rule::Plain(Combine::Product) => self.number(1, &fold.ty),
            Rule::Plain(Combine::Sum | Combine::Or | Combine::Xor | Combine::Latest)
            | Rule::Location { .. } => self.number(0, &fold.ty),
        };
        let key = Some(self.b.long(NO_KEY));
        self.set_state(&state, Partial { value, key });
        state
    }

    pub(super) fn partial(&mut self, state: &State<'a>) -> Partial {
        Partial {
            value: self.load(&state.value),
            key: state.key.as_ref().map(|key| self.load(key).one()),
        }
    }

    fn set_state(&mut self, state: &State<'a>, partial: Partial) {
        self.store(&state.value, partial.value);
        if let Some((place, key)) = state.key.as_ref().zip(partial.key) {
            self.store(place, key.into());
        }
    }

    pub(super) fn copy_state(&mut self, to: &State<'a>, from: &State<'a>) {
        let partial = self.partial(from);
        self.set_state(to, partial);
    }

    /// Combines `other` into a state.
    pub(super) fn absorb(&mut self, fold: &Fold, state: &State<'a>, other: Partial) {
        let own = self.partial(state);
        let (a, b, float) = (own.value, other.value, data::working(&fold.ty).is_float());
        let mut key = None;
        let value = match fold.rule {
            Rule::Plain(Combine::Sum) => self.apply(BinaryOp::Add, a, b, &fold.ty),
            Rule::Plain(Combine::Product) => self.apply(BinaryOp::Multiply, a, b, &fold.ty),
            Rule::Plain(Combine::And) => self.apply(BinaryOp::And, a, b, &fold.ty),
            Rule::Plain(Combine::Or) => self.apply(BinaryOp::Or, a, b, &fold.ty),
            Rule::Plain(Combine::Eqv) => self.apply(BinaryOp::Eqv, a, b, &fold.ty),
            Rule::Plain(Combine::Xor) => self.b.binary(Binary::Xor, a.one(), b.one()).into(),
            Rule::Plain(Combine::Max) => self
                .b
                .binary(if float { Binary::FMax } else { Binary::Max }, a.one(), b.one())
                .into(),
            Rule::Plain(Combine::Min) => self
                .b
                .binary(if float { Binary::FMin } else { Binary::Min }, a.one(), b.one())
                .into(),
            Rule::Extremum(op) => self.b.binary(op, a.one(), b.one()).into(),
            Rule::Plain(Combine::Latest) | Rule::Location { .. } => {
                let [old, new] =
                    [own, other].map(|partial| partial.key.expect("these rules have keys"));
                let mut wins = self.b.compare(Compare::Lt, old, new);
                if let Rule::Location { greatest } = fold.rule {
                    wins = self.displaces(b.one(), a.one(), [new, old], greatest);
                }
                key = Some(self.b.select(wins, new, old));
                self.zip_parts(b, a, |l, new, old| l.b.select(wins, new, old))
            }
        };
        self.set_state(state, Partial { value, key });
    }

    /// Whether a value takes the place of the best so far. Any number beats a NaN, and anything no value.
    fn displaces(
        &mut self,
        value: Value,
        holder: Value,
        [key, held]: [Value; 2],
        greatest: bool,
    ) -> Value {
        let (later, no) = (self.b.compare(Compare::Lt, held, key), self.b.flag(false));
        let (better, worse) =
            (self.beats(value, holder, greatest, no), self.beats(holder, value, greatest, no));
        let as_good = self.b.not(worse);
        let wins_tie = self.b.binary(Binary::And, as_good, later);
        let (exists, vacant) = (
            self.b.compare_const(Compare::Ne, key, NO_KEY),
            self.b.compare_const(Compare::Eq, held, NO_KEY),
        );
        let wins = self.b.binary(Binary::Or, better, wins_tie);
        let wins = self.b.binary(Binary::And, wins, exists);
        self.b.binary(Binary::Or, wins, vacant)
    }

    /// A whole kernel: runs the thread's iterations, and gives `sink` the block's states in its first thread.
    fn reduce_block(
        &mut self,
        plan: &Plan,
        folds: &[Fold],
        body: Body<'_, 'a>,
        sink: Sink<'_, 'a>,
    ) {
        let states: Vec<_> = folds.iter().map(|fold| self.new_state(fold)).collect();
        self.walk(plan, &states, body);
        let (thread, threads) = self.thread_in_block(plan);
        let in_first_warp = self.b.compare_const(Compare::Below, thread, WARP);
        if plan.most_threads > WARP {
            self.gather_in_first_warp(plan, folds, &states, in_first_warp);
        }
        self.when(in_first_warp, |l| {
            l.gather_in_first_lane(folds, &states, thread, threads);
            let first = l.b.compare_const(Compare::Eq, thread, 0);
            l.when(first, |l| sink(l, &states));
        });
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
        let shared =
            self.global(format!("{}.states", self.b.func().header.symbol).into(), || Global {
                name: "the partial results".to_owned(),
                space: Space::Shared,
                layout: Layout { size, align: 8 },
                initial: Vec::new(),
                links: Vec::new(),
                linkage: cuf_ir::Linkage::Private,
            });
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

    /// Combines the states of the first warp. It is a loop, since on the CPU each shuffle saves every state.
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
