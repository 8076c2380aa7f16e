//! Reductions over a nest: each thread combines its iterations, each block its threads, and a second kernel
//! the blocks. Nothing is atomic, so the order is fixed, and with it the bits of the result.

use cuf_ir::{Binary, Compare, Layout, Op, Ty, Value};
use cuf_sema::typed::{BinaryOp, Combine, Type};

use super::outline::Work;
use super::plan::Nest;
use super::walk::{Body, Pass};
use crate::array::Scalar;
use crate::place::Place;
use crate::{Lowerer, data};

pub(super) const KEY: Type = Type::Integer(8);
/// The key of a state that has no value yet.
pub(super) const NO_KEY: i64 = i64::MIN;
/// The threads of the kernel that combines the blocks.
const FINISHING_THREADS: i64 = 128;

/// How values of a type combine.
pub(super) struct Fold {
    pub ty: Type,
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

    /// Whether the bits of a total depend on how its values are grouped.
    pub fn needs_order(&self) -> bool {
        matches!(self.rule, Rule::Plain(Combine::Sum | Combine::Product))
            && matches!(self.ty, Type::Real(_) | Type::Complex(_))
    }

    pub fn has_key(&self) -> bool {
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
        finish: &dyn Fn(&mut Self, &[State<'a>]),
    ) -> Value {
        let plan = self.plan(nest, true);
        let (blocks, size) = (self.count_blocks(&plan), self.record_bytes(folds));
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
        self.outline(&Work { plan: &plan, body, folds, sink: &keep }, nest.stream);

        let [grid, block] =
            [1, FINISHING_THREADS].map(|extent| [Some(self.b.long(extent)), None, None]);
        let ranges = vec![self.positions(blocks)];
        let plan = self.plan(&Nest { ranges, grid, block, is_heavy: false, ..*nest }, true);
        let gather = |l: &mut Self, pass: &Pass<'_, 'a>| {
            for ((fold, state), other) in
                folds.iter().zip(pass.states).zip(record(l, pass.indices[0]))
            {
                let other = l.partial(&other);
                l.absorb(fold, state, other);
            }
        };
        let sink = |l: &mut Self, _, totals: &[State<'a>]| {
            let first = l.b.long(0);
            keep(l, first, totals);
            finish(l, totals);
        };
        self.outline(&Work { plan: &plan, body: &gather, folds, sink: &sink }, nest.stream);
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
            None => {
                let (mut fold, mut total) = (Fold { ty: fold.ty.clone(), ..*fold }, total);
                if let (Rule::Plain(op @ (Combine::Max | Combine::Min)), Type::Real(_)) =
                    (fold.rule, &fold.ty)
                {
                    // Which zero a state keeps depends on the device, so -0 becomes +0.
                    let zero = self.number(0, &fold.ty);
                    total.value = self.apply(BinaryOp::Add, total.value, zero, &fold.ty);
                    fold = Fold::extremum(op == Combine::Max, &fold.ty);
                }
                self.absorb(&fold, &State { value: target.clone(), key: None }, total)
            }
        }
    }

    pub(super) fn state_bytes(&self, fold: &Fold) -> u64 {
        let value = self.types.layout(&fold.ty).size;
        if fold.has_key() { 8 + value.next_multiple_of(8) } else { value }
    }

    fn record_bytes(&self, folds: &[Fold]) -> u64 {
        folds.iter().map(|fold| self.state_bytes(fold).next_multiple_of(8)).sum()
    }

    pub(super) fn state_at(&mut self, fold: &Fold, address: Value) -> State<'a> {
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
        let partial = Partial { value: self.neutral(fold), key: Some(self.b.long(NO_KEY)) };
        self.set_state(&state, partial);
        state
    }

    /// The value of such a state.
    pub(super) fn neutral(&mut self, fold: &Fold) -> Scalar {
        let ty = data::working(&fold.ty);
        match fold.rule {
            Rule::Extremum(_) | Rule::Location { .. } if ty.is_float() => {
                self.b.float(ty, f64::NAN).into()
            }
            Rule::Plain(Combine::Max) | Rule::Location { greatest: true } => {
                self.utmost(ty, false).into()
            }
            Rule::Plain(Combine::Min) | Rule::Location { greatest: false } => {
                self.utmost(ty, true).into()
            }
            Rule::Plain(Combine::And | Combine::Eqv) => self.b.int(ty, -1).into(),
            Rule::Plain(Combine::Product) => self.number(1, &fold.ty),
            Rule::Plain(Combine::Sum | Combine::Or | Combine::Xor | Combine::Latest)
            | Rule::Extremum(_) => self.number(0, &fold.ty),
        }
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
            Rule::Plain(op @ (Combine::Max | Combine::Min)) if float => {
                self.keep_extreme(op == Combine::Max, a.one(), b.one()).into()
            }
            Rule::Plain(Combine::Max) => self.b.binary(Binary::Max, a.one(), b.one()).into(),
            Rule::Plain(Combine::Min) => self.b.binary(Binary::Min, a.one(), b.one()).into(),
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

    /// `max` or `min` of two integers or reals. It costs less if one is a loop's accumulator.
    pub fn extreme(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let holds = |value: &Value| {
            let inst = &self.b.func()[*value];
            let source = if matches!(inst.op, Op::Load(_)) { &inst.args[0] } else { value };
            inst.ty.is_float() && self.loops.extremes.contains(source)
        };
        let Some((holder, other)) = [(a, b), (b, a)].into_iter().find(|(it, _)| holds(it)) else {
            return self.b.binary(op, a, b);
        };
        let result = self.keep_extreme(op == Binary::FMax, holder, other);
        self.loops.extremes.push(result);
        result
    }

    /// The greater or the less of two reals, where `holder` is no NaN and either zero will do.
    fn keep_extreme(&mut self, greatest: bool, holder: Value, value: Value) -> Value {
        let on_gpu = !self.on_host && !self.b.func().header.is_twin();
        if on_gpu && self.b.ty(value) == Ty::F32 {
            return self.b.binary(
                if greatest { Binary::FMax } else { Binary::FMin },
                holder,
                value,
            );
        }
        let (low, high) = if greatest { (holder, value) } else { (value, holder) };
        let wins = self.b.compare(Compare::Lt, low, high);
        self.b.select(wins, value, holder)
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
}
