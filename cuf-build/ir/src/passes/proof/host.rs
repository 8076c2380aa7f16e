//! Writes the proof: the function that the host runs before a launch.
//!
//! A value of the kernel is *uniform* if the parameters and the grid's shape decide it. The host can compute
//! just those.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::super::copy::{Verbatim, rebuild};
use super::super::launch::{aggregate_at, is_given};
use super::super::simplify;
use crate::*;

/// Conditions, as values of the proof, that must all hold.
pub(super) type Needs = BTreeSet<Value>;

/// The deepest expression that counts as uniform, which bounds the recursion of a copy.
const DEEPEST: u8 = 48;

pub(super) struct Host {
    pub b: Builder,
    emitted: HashMap<(Op, Vec<Value>, Ty), Value>,
    /// What must hold, by the condition under which it matters.
    required: BTreeMap<Value, Needs>,
    /// How many parameters the kernel has of its own, and which of them are aggregates.
    by_value: Vec<Option<Layout>>,
    /// What it is handed besides, and how many it may be.
    derived: Vec<Value>,
    room: usize,
    /// For each value of the kernel that is uniform, how deep its expression is, and its copy.
    depths: Vec<Option<u8>>,
    copies: HashMap<Value, Value>,
}

impl Host {
    /// Starts a proof that requires unit strides.
    pub fn new(header: &Header, abi: &KernelAbi) -> Host {
        let params = header.params.iter().copied().chain([Ty::Ptr]).collect();
        let mut host = Host {
            b: Builder::new(Header { params, result: Ty::I32, kernel: None, ..header.clone() }),
            emitted: HashMap::new(),
            required: BTreeMap::new(),
            by_value: abi.by_value.clone(),
            derived: Vec::new(),
            room: super::room(header, abi),
            depths: Vec::new(),
            copies: HashMap::new(),
        };
        host.by_value.resize(header.params.len(), None);
        let params: Vec<_> = (0..header.params.len() as u32).map(|it| host.b.param(it)).collect();
        let adjacent = abi.has_unit_strides(&mut host.b, &params);
        host.assume(adjacent);
        host
    }

    /// Takes the kernel's values to be those of `func` from now on. It writes no by-value aggregate.
    pub fn follow(&mut self, func: &Function) {
        self.copies.clear();
        self.depths = func.insts.iter().map(|inst| is_given(&inst.op).then_some(0)).collect();
        for block in Cfg::new(func).order {
            for &value in &func[block].insts {
                let Inst { op, args, ty, loc: _ } = &func[value];
                // The host may round in another way, and has its own address for an aggregate.
                let is_plain =
                    |ty: Ty| !(ty.is_float() || ty == Ty::Ptr && matches!(op, Op::Cast(_)));
                let can = match op {
                    Op::Load(Access::Plain) => {
                        aggregate_at(func, &self.by_value, args[0], *ty).is_some()
                    }
                    Op::StackTop => false,
                    _ => {
                        op.is_pure()
                            && is_plain(*ty)
                            && args.iter().all(|&arg| is_plain(func[arg].ty))
                    }
                };
                let deepest =
                    args.iter().try_fold(0, |most, arg| Some(self.depths[arg.index()]?.max(most)));
                self.depths[value.index()] =
                    deepest.filter(|&it| can && it < DEEPEST).map(|it| it + 1);
            }
        }
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.depths.get(value.index()).is_some_and(Option::is_some)
    }

    /// A uniform value of the kernel, in the proof.
    pub fn copy(&mut self, func: &Function, value: Value) -> Value {
        if let Some(&copy) = self.copies.get(&value) {
            return copy;
        }
        let Inst { op, args, ty, loc: _ } = &func[value];
        let copy = match *op {
            Op::Param(index) => self.parameter(index),
            _ => {
                let args: Vec<_> = args.iter().map(|&arg| self.copy(func, arg)).collect();
                // `Index` would let unchecked code assume no overflow, in what no thread may compute.
                let op =
                    if *op == Op::Cast(Cast::Index) { Op::Cast(Cast::Signed) } else { op.clone() };
                self.emit(op, &args, *ty)
            }
        };
        self.copies.insert(value, copy);
        copy
    }

    /// A parameter of the kernel, in the proof.
    pub fn parameter(&mut self, index: u32) -> Value {
        match (index as usize).checked_sub(self.by_value.len()) {
            Some(number) => self.derived[number],
            None => self.b.param(index),
        }
    }

    /// A uniform value of the kernel, as an `I64` of the proof.
    pub fn long(&mut self, func: &Function, value: Value) -> Value {
        let copy = self.copy(func, value);
        self.emit(Op::Cast(Cast::Signed), &[copy], Ty::I64)
    }

    /// Equal expressions are one value, so that a set of needs holds each once.
    pub fn emit(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        let entry = self.emitted.entry((op.clone(), args.to_vec(), ty));
        *entry.or_insert_with(|| self.b.emit(op, args, ty))
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        match op {
            Binary::Min | Binary::Max | Binary::And | Binary::Or if a == b => a,
            _ => self.emit(Op::Binary(op), &[a, b], self.b.ty(a)),
        }
    }

    pub fn binary_const(&mut self, op: Binary, a: Value, b: i64) -> Value {
        let b = self.b.int(self.b.ty(a), b);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(op), &[a, b], Ty::I1)
    }

    pub fn compare_const(&mut self, op: Compare, a: Value, b: i64) -> Value {
        let b = self.b.long(b);
        self.compare(op, a, b)
    }

    /// Whether an `I64` is a value of `ty`, or of `I32` if that is wider.
    pub fn fits(&mut self, value: Value, ty: Ty) -> Value {
        let (ty, func) = (ty.min(Ty::I32), self.b.func());
        if func[value].op == Op::Cast(Cast::Signed) && func[func[value].args[0]].ty <= ty {
            return self.b.flag(true);
        }
        let shifted = self.binary_const(Binary::Add, value, 1 << (ty.bits() - 1));
        self.compare_const(Compare::Below, shifted, 1 << ty.bits())
    }

    pub fn all(&mut self, needs: &Needs) -> Value {
        needs.iter().fold(self.b.flag(true), |all, &need| self.binary(Binary::And, need, all))
    }

    /// Whether no launch can meet these.
    pub fn is_hopeless(&self, needs: &Needs) -> bool {
        needs.iter().any(|&need| self.b.known(need) == Some(0))
    }

    pub fn require(&mut self, when: Value, needs: &Needs) {
        self.required.entry(when).or_default().extend(needs);
    }

    /// Requires it of every launch.
    pub fn assume(&mut self, need: Value) {
        let always = self.b.flag(true);
        self.require(always, &[need].into());
    }

    pub fn has_room(&self, more: usize) -> bool {
        self.derived.len() + more <= self.room
    }

    /// A value of the proof, in the kernel.
    pub fn hand(&mut self, func: &mut Function, value: Value) -> Value {
        let ty = self.b.ty(value);
        if let Some(bits) = self.b.known(value) {
            return func.add(Op::Const(bits), &[], ty, Loc::NONE);
        }
        let number = self.derived.iter().position(|&other| other == value).unwrap_or_else(|| {
            self.derived.push(value);
            func.header.params.push(ty);
            self.derived.len() - 1
        });
        func.add(Op::Param((self.by_value.len() + number) as u32), &[], ty, Loc::NONE)
    }

    /// The kernel, less the parameters that it was handed but no longer uses, and the proof.
    pub fn finish(mut self, mut kernel: Function, mut aligned: BTreeMap<u32, u32>) -> Proved {
        let own = self.by_value.len();
        let used: BTreeSet<_> = kernel.block_ids().flat_map(|block| kernel.uses(block)).collect();
        let (mut kept, of_derived) = (Vec::new(), aligned.split_off(&(own as u32)));
        for value in used {
            if let Op::Param(index) = &mut kernel[value].op
                && *index as usize >= own
            {
                kept.push(self.derived[*index as usize - own]);
                let before = std::mem::replace(index, (own + kept.len() - 1) as u32);
                aligned.extend(of_derived.get(&before).map(|&bytes| (*index, bytes)));
            }
        }
        kernel.header.params.truncate(own);
        kernel.header.params.extend(kept.iter().map(|&value| self.b.ty(value)));
        let out = self.b.param(own as u32);
        for (number, &value) in (0..).zip(&kept) {
            let address = self.b.field(out, 8 * number);
            self.b.store(address, value);
        }
        let mut holds = self.b.flag(true);
        for (when, needs) in std::mem::take(&mut self.required) {
            let (excused, met) = (self.b.not(when), self.all(&needs));
            let fine = self.binary(Binary::Or, met, excused);
            holds = self.binary(Binary::And, fine, holds);
        }
        let (count, failed) = (self.b.int(Ty::I32, kept.len() as i64), self.b.int(Ty::I32, -1));
        let result = self.b.select(holds, count, failed);
        self.b.exit(Exit::Return(Some(result)));
        Proved {
            kernel: rebuild(&kernel, &mut Verbatim),
            proof: simplify(&self.b.finish()),
            aligned,
        }
    }
}
