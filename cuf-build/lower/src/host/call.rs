//! Calls in host code: each actual made into what its dummy takes, and the result taken back.

use cuf_ir::{Binary, Cast, Compare, FaultKind, Op, Pass, Ty, Value};
use cuf_sema::typed::{
    Call, Dispatch, Dummy, ExprId, ExprKind, Intent, Linkage, Memory, Passing, Signature, Type,
};

use crate::array::Array;
use crate::call::{Actual, Outcome};
use crate::convention::{Carried, Entry, Returned, Role, UNKNOWN_STORAGE, carried};
use crate::descriptor::{Descriptor, allocatable};
use crate::mold::Mold;
use crate::place::Place;
use crate::{Lowerer, data};

/// Memory that a copy stands for during a call, and the copy.
pub(crate) struct StandIn<'a> {
    copied: Value,
    original: Place<'a>,
    copy: Place<'a>,
    memory: Memory,
}

/// The values that one argument may need.
#[derive(Clone, Copy)]
struct Passed {
    main: Value,
    present: Value,
    length: Value,
    storage: Value,
}

impl<'a> Lowerer<'a> {
    /// A call that is not applied to each element.
    pub fn call_on_host(&mut self, call: &Call) -> Outcome<'a> {
        let mut stand_ins = Vec::new();
        let pairs = call.args.iter().zip(&call.callee.dummies);
        let mut actuals: Vec<_> = pairs
            .map(|(&arg, dummy)| {
                self.runtime_actual(&call.callee, arg, dummy)
                    .unwrap_or_else(|| self.whole_actual(arg, dummy, &mut stand_ins))
            })
            .collect();
        stand_ins.iter().for_each(|it| self.refuse_copy_for_mpi(&call.callee, it.copied));
        let function = self.dispatch(call, &actuals);
        // The only subroutine that a `forall` calls is a defined assignment.
        if let (None, Some(Actual::Place(target, _))) = (&call.callee.result, actuals.first_mut())
            && target.dims.is_empty()
        {
            *target = self.stand_in(target.clone());
        }
        let outcome = self.invoke_on_host(&call.callee, function, &actuals);
        stand_ins.iter().for_each(|stand_in| self.copy_back(stand_in));
        outcome
    }

    /// The address to call and the entry that it is, unless it is simply the callee's.
    pub fn dispatch(&mut self, call: &Call, actuals: &[Actual<'a>]) -> Option<(Value, Entry)> {
        match call.dispatch {
            Dispatch::Direct => None,
            Dispatch::Pointer(pointer) => {
                let (function, name) = (self.scalar(pointer).one(), self.name_of(pointer));
                let there = self.b.compare_const(Compare::Ne, function, 0);
                self.check(
                    there,
                    FaultKind::Allocation,
                    &name,
                    &format!("`{name}` is called but is not associated"),
                    &[],
                );
                Some((function, Entry::Plain))
            }
            Dispatch::Binding(object, slot) => {
                let passed = call
                    .args
                    .iter()
                    .position(|&arg| arg == Some(object))
                    .map(|position| &actuals[position]);
                let mold = match passed {
                    Some(Actual::Place(place, None) | Actual::Start(place, _)) => place.into(),
                    Some(Actual::Value(value)) => value.into(),
                    _ => self.mold_of(object),
                };
                let class = self.dynamic_type(mold);
                Some((self.bound_procedure(class, slot), Entry::Full))
            }
        }
    }

    pub fn whole_actual(
        &mut self,
        arg: Option<ExprId>,
        dummy: &Dummy,
        stand_ins: &mut Vec<StandIn<'a>>,
    ) -> Actual<'a> {
        let Some(id) = arg else { return Actual::Omitted };
        let (expr, present) = (&self.body.exprs[id], self.presence(id).filter(|_| dummy.optional));
        if let Passing::Deferred(mut wanted)
        | Passing::AssumedRank { deferred: Some(mut wanted), .. } = dummy.passing
        {
            // A class can stand for its declared type, but a descriptor of a type names no dynamic type.
            let same_class =
                matches!(expr.ty, Type::Class(_)) || !matches!(dummy.ty, Type::Class(_));
            let held = match expr.kind {
                _ if self.deferred(id).is_none_or(|own| own.pointer != wanted.pointer)
                    || !same_class =>
                {
                    None
                }
                ExprKind::Var(var) if present.is_some() => self.held_variable(var),
                _ => self.held(id),
            };
            if let (None, Some(any)) = (&held, self.any_rank(id)) {
                let first = self.open(any, &expr.ty, false);
                let mold = self.recast(&first, &dummy.ty);
                return Actual::Described(
                    self.describe_any_rank(any, mold, self.deferred(id).is_some(), None),
                    present,
                );
            }
            let held = held.unwrap_or_else(|| {
                // A pointer that is only read may stand for any target.
                if matches!(dummy.passing, Passing::AssumedRank { .. }) {
                    wanted.rank = expr.shape.len() as u8;
                }
                wanted.length = true;
                let pointer = self.new_held(&dummy.ty, wanted, dummy.memory);
                self.point(&pointer, &[], id);
                pointer
            });
            return Actual::Described(held.descriptor.address, present);
        }
        let adjacent = dummy.passing.is_contiguous();
        let written = dummy.intent != Some(Intent::In) && self.is_definable(id);
        if let Some(descriptor) =
            self.any_rank(id).filter(|_| matches!(dummy.passing, Passing::AssumedRank { .. }))
        {
            let mut address = descriptor.address;
            if matches!(dummy.ty, Type::Class(_)) && !matches!(expr.ty, Type::Class(_)) {
                let first = self.open(descriptor, &expr.ty, false);
                let mold = self.recast(&first, &dummy.ty);
                address = self.describe_any_rank(descriptor, mold, true, None);
            }
            if adjacent {
                let given = Descriptor { address, rank: None };
                address = self.adjacent_any_rank(given, id, dummy, written.then_some(stand_ins));
            }
            return Actual::Described(address, present);
        }
        if matches!(dummy.passing, Passing::Sequence { .. })
            && expr.shape.is_empty()
            && self.is_variable(id)
            && present.is_none()
        {
            let (first, bytes) = self.start_of_sequence(id);
            return Actual::Start(first, bytes);
        }
        let (mut place, present) = match self.actual(arg, dummy) {
            Actual::Place(place, None) if place.is_scattered() => {
                let value = self.read(place);
                (self.materialize(&value), None)
            }
            Actual::Place(place, present) => (place, present),
            Actual::Value(value) if !value.extents.is_empty() => (self.in_memory(&value), None),
            other => return other,
        };
        if let (Type::Class(_), Type::Derived(_)) = (&place.ty, &dummy.ty) {
            place = self.view(place, &dummy.ty);
        }
        if adjacent {
            let memory = Some(self.memory_of(id))
                .filter(|it| it.is_device() || dummy.memory != Memory::Host);
            place = self.adjacent(
                place,
                memory.unwrap_or_default(),
                present,
                written.then_some(stand_ins),
            );
        }
        Actual::Place(place, present)
    }

    /// The place itself if its elements are adjacent, and else a copy of their bytes in `memory`.
    pub fn adjacent(
        &mut self,
        place: Place<'a>,
        memory: Memory,
        present: Option<Value>,
        stand_ins: Option<&mut Vec<StandIn<'a>>>,
    ) -> Place<'a> {
        let contiguous = self.is_contiguous(&place);
        if self.surely(contiguous) {
            return place;
        }
        self.copy_unless(contiguous, place, memory, present, stand_ins)
    }

    /// A descriptor of the same elements, which are a copy unless they are adjacent already.
    fn adjacent_any_rank(
        &mut self,
        given: Descriptor,
        id: ExprId,
        dummy: &Dummy,
        stand_ins: Option<&mut Vec<StandIn<'a>>>,
    ) -> Value {
        let (contiguous, ty) = (self.is_any_rank_contiguous(given), &self.body.exprs[id].ty);
        if self.memory_of(id).is_device() || dummy.memory != Memory::Host {
            let name = self.name_of(id);
            let message = format!(
                "not supported yet: passing `{name}`, of assumed rank and not contiguous, where kernels need it to be"
            );
            self.require(contiguous, FaultKind::NotContiguous, &name, &message, &[]);
            return given.address;
        }
        let all = self.flatten(given, ty);
        let copy = self.copy_unless(contiguous, all, Memory::Host, self.presence(id), stand_ins);
        let mold = self.recast(&copy, &dummy.ty);
        self.describe_any_rank(given, mold, true, Some(&copy))
    }

    fn copy_unless(
        &mut self,
        contiguous: Value,
        place: Place<'a>,
        memory: Memory,
        present: Option<Value>,
        stand_ins: Option<&mut Vec<StandIn<'a>>>,
    ) -> Place<'a> {
        let copied = self.b.not(contiguous);
        let copied = present.map_or(copied, |present| self.b.binary(Binary::And, copied, present));
        let count = self.size(&place);
        let (bytes, allocator) = (self.bytes(&place, count), self.allocator(memory));
        let address = self.pick(copied, |l| l.obtain(bytes, allocator, "", None), place.address);
        self.defer(move |l| l.when(copied, |l| l.release(address, allocator)));
        let copy = self.one_based(address, &place, &place.extents());
        self.when(copied, |l| l.move_within(memory, &copy, &place));
        if let Some(stand_ins) = stand_ins {
            stand_ins.push(StandIn { copied, original: place, copy: copy.clone(), memory });
        }
        copy
    }

    pub fn copy_back(&mut self, stand_in: &StandIn<'a>) {
        self.when(stand_in.copied, |l| {
            l.move_within(stand_in.memory, &stand_in.original, &stand_in.copy)
        });
    }

    pub fn invoke_on_host(
        &mut self,
        callee: &Signature,
        function: Option<(Value, Entry)>,
        actuals: &[Actual<'a>],
    ) -> Outcome<'a> {
        let own = if matches!(callee.linkage, Linkage::Module | Linkage::Internal) {
            Entry::Full
        } else {
            Entry::Plain
        };
        let (entry, internal) = (
            function.map_or(own, |(_, entry)| entry),
            function.is_none() && callee.linkage == Linkage::Internal,
        );
        let convention = self.types.convention_within(callee, entry, internal);
        let passed: Vec<_> = actuals
            .iter()
            .zip(&callee.dummies)
            .map(|(actual, dummy)| self.pass(callee, actual, dummy))
            .collect();
        let (mut held, mut out) = (None, None);
        match (&callee.result, convention.returned, &convention.abi.result) {
            (None, ..) | (_, Returned::Value, Pass::Value(_)) => {}
            (Some((ty, shape)), Returned::Descriptor, _) => {
                let deferred = callee.deferred_result.unwrap_or(allocatable(shape.len()));
                let result = self.new_held(ty, deferred, Memory::Host);
                if !deferred.pointer {
                    self.deallocate_at_exit(&result, true);
                }
                held = Some(result);
            }
            (Some((ty, shape)), ..) => {
                let extents = self.constant_extents(shape);
                out = Some(self.temporary_array(ty, &extents));
            }
        }
        let result = held
            .as_ref()
            .map(|held| held.descriptor.address)
            .or(out.as_ref().map(|out| out.address));
        let mut args = vec![match function {
            Some((function, _)) => function,
            None => self.b.emit(Op::Global(convention.symbol.clone()), &[], Ty::Ptr),
        }];
        args.extend(result.filter(|_| convention.returned == Returned::Value));
        for role in &convention.roles {
            args.push(match *role {
                Role::Result => result.expect("the result has a place"),
                Role::ResultLength => {
                    self.element_bytes(out.as_ref().expect("the result has a place"))
                }
                Role::Argument(position) => passed[position].main,
                Role::Present(position) => {
                    self.b.cast(Cast::Unsigned, passed[position].present, Ty::I8)
                }
                Role::Length(position) => passed[position].length,
                Role::Storage(position) => passed[position].storage,
                Role::Frame => {
                    self.frame.expect("only a host and its internal procedures call one")
                }
                Role::File => self.file_and_line()[0],
                Role::Line => self.file_and_line()[1],
            });
        }
        if function.is_none() && self.intercept_mpi(&convention, &args) {
            return Outcome::Nothing;
        }
        let value =
            self.b.emit(Op::Invoke(convention.abi.clone()), &args, convention.abi.in_ir().1);
        if callee.linkage != (Linkage::Runtime { pure: true }) {
            self.poll();
        }
        match (&callee.result, held, out) {
            (None, ..) => Outcome::Nothing,
            (_, Some(held), _) => Outcome::Held(held),
            (_, _, Some(out)) => {
                if self.types.needs_destroying(&out.ty) {
                    let (out, finalize) = (out.clone(), self.b.flag(true));
                    self.defer(move |l| l.destroy(&out, finalize));
                }
                Outcome::Value(self.read_temporary(out))
            }
            (Some((ty @ Type::Character(_), _)), ..) => {
                let text = self.temporary(ty);
                self.b.store(text.address, value);
                Outcome::Value(self.read_temporary(text))
            }
            (Some((ty, _)), ..) => Outcome::Value(Array::scalar(ty, self.unpack(value, ty))),
        }
    }

    fn pass(&mut self, callee: &Signature, actual: &Actual<'a>, dummy: &Dummy) -> Passed {
        let (carried, zero) = (carried(callee, dummy), self.b.long(0));
        let mut passed = Passed {
            main: self.b.int(Ty::Ptr, 0),
            present: self.b.flag(true),
            length: zero,
            storage: zero,
        };
        let (place, present) = match actual {
            Actual::Omitted => {
                if carried == Carried::Value {
                    passed.main = self.nothing_by_value(&dummy.ty);
                }
                return Passed { present: self.b.flag(false), ..passed };
            }
            Actual::Described(address, present) => {
                return Passed { main: self.or_null(*address, *present), ..passed };
            }
            Actual::Value(value) if carried == Carried::Value && !data::is_aggregate(&value.ty) => {
                let scalar = value.at(self, &[]).one();
                return Passed { main: self.pack(scalar, &value.ty), ..passed };
            }
            Actual::Value(value) => (self.in_memory(value), None),
            Actual::Place(place, present) => (place.clone(), *present),
            Actual::Start(place, _) => (place.clone(), None),
        };
        passed.present = present.unwrap_or(passed.present);
        passed.length = self.element_bytes(&place);
        if let Passing::Sequence { .. } = dummy.passing {
            passed.storage = match actual {
                Actual::Start(_, bytes) => *bytes,
                _ => {
                    let count = self.size(&place);
                    let bytes = self.bytes(&place, count);
                    self.b.binary_const(Binary::Min, bytes, UNKNOWN_STORAGE)
                }
            };
        }
        passed.main = match (carried, self.types.by_value(&dummy.ty)) {
            (Carried::Value, Pass::Value(ty)) => {
                let nothing = self.b.int(ty, 0);
                self.pick(passed.present, |l| l.load_leaf(&place, 0, ty), nothing)
            }
            (Carried::Value, Pass::Struct(..)) if present.is_some() => {
                let nothing = self.nothing_by_value(&dummy.ty);
                self.b.select(passed.present, place.address, nothing)
            }
            (Carried::Value | Carried::Address, _) => self.or_null(place.address, present),
            (Carried::Descriptor, _) => {
                let mut place = place;
                let lower = self.b.long((!matches!(callee.linkage, Linkage::C(_))).into());
                place.dims.iter_mut().for_each(|dim| dim.lower = lower);
                if let Passing::Sequence { .. } = dummy.passing {
                    place = Place::scalar(place.address, Mold::from(&place));
                }
                let descriptor = self.describe(&place, &dummy.ty, dummy.memory);
                self.or_null(descriptor, present)
            }
        };
        passed
    }

    fn nothing_by_value(&mut self, ty: &Type) -> Value {
        match self.types.by_value(ty) {
            Pass::Value(ty) => self.b.int(ty, 0),
            Pass::Struct(layout, _) => {
                self.table(vec![0; layout.size as usize].into(), Some("absent"))
            }
        }
    }
}
