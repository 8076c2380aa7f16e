//! Work that host code gives the device without naming a kernel: `!$cuf` loops, and reductions of arrays.
//!
//! The kernel is written from the host procedure's own `Body`, in the middle of that procedure. The host
//! reads every descriptor, so the kernel gets plain numbers, and what was constant stays so.

mod bank;
mod block;
mod capture;
mod fold;
mod intrinsic;
mod outline;
mod plan;
mod twin;
mod walk;

use std::collections::HashMap;

use cuf_ir::{Binary, Cast, Compare, FaultKind, Ty, Unit, Value};
use cuf_sema::typed::{Combine, Counter, ExprId, ExprKind, KernelLoop, VarId};

use crate::{Lowerer, Options};
use capture::{Absence, Found, Search};
use fold::{Fold, State};
use outline::Launcher;
use plan::{Nest, Range};
use walk::Pass;

/// What a `Lowerer` keeps for this module.
#[derive(Default)]
pub(crate) struct Loops<'a> {
    /// In host code, the file's device code and how that is lowered.
    device: Option<(Unit, Options<'a>)>,
    /// In host code, the capture that is being found.
    search: Option<Search>,
    /// In a kernel, the host function that launches it.
    launcher: Option<Box<Launcher>>,
    /// In a kernel, why each capture may be missing.
    absences: HashMap<VarId, Absence>,
    /// In a kernel, where each `Latest` accumulator has its key, and the key of this iteration.
    stamps: HashMap<VarId, (Value, Value)>,
    /// In an iteration, the address of each accumulator of `max` or `min`, and what it has given so far.
    extremes: Vec<Value>,
}

impl<'a> Loops<'a> {
    /// For host code, whose kernels join `device`.
    pub fn new(device: Unit, options: Options<'a>) -> Self {
        Loops { device: Some((device, options)), ..Loops::default() }
    }

    /// The file's device code, with those kernels.
    pub fn into_device(self) -> Unit {
        self.device.expect("host code has it").0
    }
}

impl<'a> Lowerer<'a> {
    pub fn kernel_loop(&mut self, source: &'a KernelLoop) {
        let nest = Nest {
            ranges: source.counters.iter().map(|counter| self.range_of(counter)).collect(),
            grid: source.grid.map(|extent| extent.map(|extent| self.long(extent))),
            block: source.block.map(|extent| extent.map(|extent| self.long(extent))),
            stream: self.stream(source.stream),
            is_heavy: source.is_nested || source.calls,
        };
        let any = self.has_iterations(&nest);
        self.when(any, |l| l.run_loop(source, &nest));
    }

    fn range_of(&mut self, counter: &Counter) -> Range {
        let [first, last] = [counter.first, counter.last].map(|id| self.scalar(id).one());
        let ty = self.b.ty(first);
        let step = match counter.step {
            Some(step) => self.scalar(step).one(),
            None => self.b.int(ty, 1),
        };
        let nonzero = self.b.compare_const(Compare::Ne, step, 0);
        self.require(nonzero, FaultKind::ZeroStep, "", "a loop has a step of zero", &[]);
        let [from, to, by] = [first, last, step].map(|it| self.b.cast(Cast::Signed, it, Ty::I64));
        let trips = self.trips(from, to, by);
        if self.bits(trips) > 31 && ty == Ty::I32 {
            let countable = self.b.compare_const(Compare::Le, trips, 1 << 31);
            let message = "a `!$cuf` loop has {0} iterations, which need an index of kind 8";
            self.require(countable, FaultKind::Overflow, "", message, &[trips]);
        }
        Range { first, step, trips }
    }

    fn run_loop(&mut self, source: &'a KernelLoop, nest: &Nest) {
        let captures: Vec<_> = source.captures.iter().map(|it| self.find_capture(it)).collect();
        let targets: Vec<_> =
            source.reductions.iter().map(|it| self.find_place(it.target)).collect();
        let overlapping = self.overlapping(source);
        let iteration = |l: &mut Self, pass: &Pass<'_, 'a>| {
            for ((capture, found), &overlaps) in
                source.captures.iter().zip(&captures).zip(&overlapping)
            {
                l.receive(capture, found, source.calls, overlaps);
            }
            l.iteration(source, &targets, pass);
        };
        if source.reductions.is_empty() {
            return self.launch_nest(nest, &iteration);
        }
        let folds: Vec<_> = source
            .reductions
            .iter()
            .zip(&targets)
            .map(|(it, target)| Fold::new(it.op, &target.place.ty))
            .collect();
        let on_device: Vec<_> =
            source.reductions.iter().map(|it| self.memory_of(it.target).is_device()).collect();
        let deliver = |l: &mut Self, totals: &[State<'a>], side: bool| {
            for index in (0..folds.len()).filter(|&index| on_device[index] == side) {
                let target =
                    if side { l.take_target(&targets[index]) } else { targets[index].clone() };
                l.when(target.present, |l| {
                    l.contribute(&folds[index], &totals[index], &target.place)
                });
            }
        };
        let totals =
            self.reduce_nest(nest, &folds, &iteration, &|l, totals| deliver(l, totals, true));
        if on_device.contains(&false) {
            let totals = self.fetch_totals(totals, &folds, nest.stream);
            deliver(self, &totals, false);
        }
    }

    fn take_target(&mut self, target: &Found<'a>) -> Found<'a> {
        Found {
            place: self.take_place(&target.place, false),
            present: self.take(target.present),
            ..target.clone()
        }
    }

    /// One iteration, in the kernel.
    fn iteration(&mut self, source: &'a KernelLoop, targets: &[Found<'a>], pass: &Pass<'_, 'a>) {
        for (counter, &index) in source.counters.iter().zip(&pass.indices) {
            let var = self.place(counter.var);
            self.store(&var, index.into());
        }
        for ((reduction, target), state) in source.reductions.iter().zip(targets).zip(pass.states) {
            self.places.insert(reduction.accumulator, state.value.clone());
            self.receive_presence(reduction.accumulator, target);
            if let Combine::Max | Combine::Min = reduction.op {
                self.loops.extremes.push(state.value.address);
            }
            if let (Combine::Latest, Some(key)) = (reduction.op, &state.key) {
                self.loops.stamps.insert(reduction.accumulator, (key.address, pass.number));
            }
        }
        let (next, line) = (self.b.block(&[]), self.b.loc);
        self.constructs.insert(source.id, (self.target(next), self.target(next)));
        self.scoped(|l| {
            l.declare(&source.body.vars);
            l.initialize(&source.body.vars);
            l.statements(&source.body.stmts);
        });
        self.fall_into(next);
        self.b.loc = line;
        self.loops.extremes.clear();
    }

    /// Records that this iteration has assigned `target`, if the last one to do so matters.
    pub fn stamp(&mut self, target: ExprId) {
        if let ExprKind::Var(var) = self.kind(target)
            && let Some(&(key, number)) = self.loops.stamps.get(var)
        {
            self.b.store(key, number);
        }
    }

    fn has_iterations(&mut self, nest: &Nest) -> Value {
        nest.ranges.iter().fold(self.b.flag(true), |all, range| {
            let any = self.b.compare_const(Compare::Ne, range.trips, 0);
            self.b.binary(Binary::And, all, any)
        })
    }
}
