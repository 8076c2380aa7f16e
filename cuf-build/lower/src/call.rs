//! Calls: actual arguments, elemental calls, and how device code passes arguments and results.

use cuf_ir::{Binary, Cast, Compare, FaultKind, Header, Import, Op, Ty, Value};
use cuf_sema::typed::{
    Call, Dummy, ExprId, ExprKind, Intent, Memory, Name, Passing, Signature, Target, Type,
};

use crate::array::{Array, Scalar};
use crate::convention::Entry;
use crate::descriptor::Held;
use crate::forall::Storing;
use crate::mold::{Mold, is_unsized};
use crate::place::Place;
use crate::procedure::{self, Part};
use crate::{Lowerer, data};

/// An actual argument, evaluated.
#[derive(Clone)]
pub(crate) enum Actual<'a> {
    Omitted,
    /// Memory that the callee may be given, and whether it is present, where it may not be.
    Place(Place<'a>, Option<Value>),
    Value(Array<'a>),
    /// An element that starts a sequence, and how many bytes are left from there.
    Start(Place<'a>, Value),
    /// The address of a descriptor that the callee may be given, and whether it is present.
    Described(Value, Option<Value>),
}

/// What a call gives.
pub(crate) enum Outcome<'a> {
    Nothing,
    Value(Array<'a>),
    /// A result that came in a descriptor.
    Held(Held),
}

/// A copy that stands for an argument, and is written back after the call.
struct CopyOut<'a> {
    copied: Value,
    original: Place<'a>,
    copy: Place<'a>,
    /// The copy as it was before the call.
    before: Place<'a>,
}

impl<'a> Lowerer<'a> {
    /// An elemental one is called where `mask` holds.
    pub fn call_subroutine(&mut self, call: &'a Call, mask: Option<&Array<'a>>) {
        if !call.callee.elemental {
            self.call_whole(call);
            return;
        }
        let mut actuals = self.actuals(call);
        for actual in &mut actuals {
            // The call may change what a later element of an expression is computed from.
            if let Actual::Value(value) = actual {
                *value = self.snapshot(value);
            }
        }
        let (function, extents) = (self.dispatch(call, &actuals), self.common_extents(&actuals));
        let extents =
            self.conform([&extents[..]].into_iter().chain(mask.map(|mask| &mask.extents[..])));
        self.each_where(&extents, mask, |l, index| {
            let mut actuals = actuals.clone();
            if let (Storing::Later(..), Some(Actual::Place(target, _))) =
                (l.storing, actuals.first_mut())
            {
                let element = l.element(target, index);
                *target = l.stand_in(element);
            }
            l.call_element(&call.callee, function, &actuals, index);
        });
    }

    /// Calls a subroutine, elemental or not, that the source does not name here.
    pub fn call_with(&mut self, callee: &Signature, actuals: &[Actual<'a>]) {
        if !callee.elemental {
            return self.scoped(|l| _ = l.invoke_on_host(callee, None, actuals));
        }
        let extents = self.common_extents(actuals);
        self.for_each(&extents, &mut |l, index| _ = l.call_element(callee, None, actuals, index));
    }

    pub fn call_function(&mut self, call: &'a Call, ty: &Type) -> Array<'a> {
        if !call.callee.elemental {
            let outcome = self.call_whole(call);
            return self.result_of(outcome, &call.callee);
        }
        let actuals = self.actuals(call);
        let (function, extents) = (self.dispatch(call, &actuals), self.common_extents(&actuals));
        let element = move |l: &mut Self, index: &[Value]| {
            let outcome = l.call_element(&call.callee, function, &actuals, index);
            l.result_of(outcome, &call.callee)
        };
        if extents.is_empty() {
            return element(self, &[]);
        }
        let mut mold = Mold::from(ty);
        if is_unsized(ty) {
            // Every element has the length of the first, and only the callee can compute that.
            let (zero, count) = (self.b.long(0), self.product(&extents));
            let any = self.b.compare_const(Compare::Ne, count, 0);
            let first = |l: &mut Self| element(l, &vec![zero; extents.len()]).at(l, &[]).text().1;
            mold = Mold::text(self.pick(any, first, zero));
        }
        Array::new(mold, extents, move |l, index| element(l, index).at(l, &[]))
    }

    fn result_of(&mut self, outcome: Outcome<'a>, callee: &Signature) -> Array<'a> {
        match outcome {
            Outcome::Nothing => unreachable!("a function has a result"),
            Outcome::Value(value) => value,
            Outcome::Held(held) => {
                let mut place = self.dereference(&held, cuf_sema::short_name(&callee.name));
                place.dims.iter_mut().for_each(|dim| dim.lower = self.b.long(1));
                self.read_temporary(place)
            }
        }
    }

    /// Calls a function of the built-in math modules.
    pub fn math(&mut self, name: &str, types: &[Type], args: &[Scalar], result: &Type) -> Scalar {
        if let Some(value) = self.on_host.then(|| self.c_math(name, types, args, result)).flatten()
        {
            return value;
        }
        let suffix = types.iter().find_map(|ty| match ty {
            Type::Real(kind) => Some(format!("r{kind}")),
            Type::Complex(kind) => Some(format!("c{kind}")),
            _ => None,
        });
        let dummy = |ty: &Type| Dummy {
            name: String::new(),
            ty: ty.clone(),
            passing: Passing::Value,
            intent: None,
            optional: false,
            memory: cuf_sema::typed::Memory::Device,
            target: false,
        };
        let signature = Signature {
            name: Name {
                module: Some("cuf_math_".into()),
                name: format!("{name}_{}", suffix.unwrap_or_default()).into(),
            },
            target: Target::Device,
            elemental: true,
            linkage: cuf_sema::typed::Linkage::Module,
            deferred_result: None,
            dummies: types.iter().map(dummy).collect(),
            result: Some((result.clone(), Vec::new())),
        };
        let actuals: Vec<_> = types
            .iter()
            .zip(args)
            .map(|(ty, &arg)| Actual::Value(Array::scalar(ty, arg)))
            .collect();
        let outcome = self.invoke_with_scalars(&signature, actuals);
        self.result_of(outcome, &signature).at(self, &[])
    }

    fn actuals(&mut self, call: &Call) -> Vec<Actual<'a>> {
        call.args
            .iter()
            .zip(&call.callee.dummies)
            .map(|(&arg, dummy)| self.actual(arg, dummy))
            .collect()
    }

    pub fn actual(&mut self, arg: Option<ExprId>, dummy: &Dummy) -> Actual<'a> {
        let Some(id) = arg.filter(|&id| !self.is_null(id) || !dummy.optional) else {
            return Actual::Omitted;
        };
        let expr = &self.body.exprs[id];
        let reference = dummy.passing == Passing::Reference;
        match expr.kind {
            // What holds nothing is absent.
            _ if dummy.optional && self.deferred(id).is_some() => {
                let held = match expr.kind {
                    ExprKind::Var(var) => self.held_variable(var),
                    _ => self.held(id),
                };
                let held = held.expect("it is allocatable or a pointer");
                Actual::Place(self.contents(&held), Some(self.is_allocated(&held)))
            }
            ExprKind::Var(var) if dummy.optional && self.presence(id).is_some() => {
                Actual::Place(self.variable(var), self.presence(id))
            }
            _ if expr.ty == Type::Procedure && !(reference && self.is_variable(id)) => {
                Actual::Value(self.value(id))
            }
            ExprKind::Constant(..)
                if matches!(expr.ty, Type::Character(_)) && dummy.intent == Some(Intent::In) =>
            {
                Actual::Place(self.place(id), None)
            }
            // A constant can be lent only to a callee that says it will not write.
            _ if self.is_variable(id)
                || (self.is_designator(id) && dummy.intent == Some(Intent::In)) =>
            {
                Actual::Place(self.place(id), None)
            }
            _ => Actual::Value(self.value(id)),
        }
    }

    fn common_extents(&mut self, actuals: &[Actual<'a>]) -> Vec<Value> {
        let extents = |actual: &Actual<'a>| match actual {
            Actual::Place(place, None) => place.extents(),
            Actual::Value(value) => value.extents.clone(),
            _ => Vec::new(),
        };
        let all: Vec<_> = actuals.iter().map(extents).collect();
        let mut shared = self.conform(all.iter().map(Vec::as_slice));
        for actual in actuals {
            if let Actual::Place(place, Some(present)) = actual {
                if shared.is_empty() {
                    shared = place.extents();
                }
                self.when(*present, |l| _ = l.conform([&shared[..], &place.extents()]));
            }
        }
        shared
    }

    /// Calls a procedure whose dummies are all scalars, with one element of each actual.
    fn call_element(
        &mut self,
        callee: &Signature,
        function: Option<(Value, Entry)>,
        actuals: &[Actual<'a>],
        index: &[Value],
    ) -> Outcome<'a> {
        let element = |actual: &Actual<'a>| match actual {
            Actual::Place(place, present) => Actual::Place(self.element(place, index), *present),
            Actual::Value(value) if !value.extents.is_empty() => {
                Actual::Value(Array::scalar(value, value.at(self, index)))
            }
            other => other.clone(),
        };
        let elements: Vec<_> = actuals.iter().map(element).collect();
        if self.on_host {
            self.invoke_on_host(callee, function, &elements)
        } else {
            self.invoke_with_scalars(callee, elements)
        }
    }

    fn invoke_with_scalars(&mut self, callee: &Signature, actuals: Vec<Actual<'a>>) -> Outcome<'a> {
        let pairs = actuals.into_iter().zip(&callee.dummies);
        let args = pairs.flat_map(|(actual, dummy)| self.pass_scalar(actual, dummy)).collect();
        self.invoke(callee, args)
    }

    pub fn call_whole(&mut self, call: &Call) -> Outcome<'a> {
        if self.on_host {
            return self.call_on_host(call);
        }
        let (mut args, mut copies) = (Vec::new(), Vec::new());
        for (&arg, dummy) in call.args.iter().zip(&call.callee.dummies) {
            args.extend(match (arg, dummy.passing) {
                (None, _) | (_, Passing::Value | Passing::Reference) => {
                    let actual = self.actual(arg, dummy);
                    self.pass_scalar(actual, dummy)
                }
                (_, Passing::Deferred(_)) => {
                    let actual = self.whole_actual(arg, dummy, &mut Vec::new());
                    self.pass_scalar(actual, dummy)
                }
                (Some(id), _) if self.body.exprs[id].shape.is_empty() => {
                    self.pass_from_element(id, dummy)
                }
                (Some(id), _) => self.pass_array(id, dummy, &mut copies),
            });
        }
        let result = self.invoke(&call.callee, args);
        copies.iter().for_each(|copy| self.copy_out(copy));
        result
    }

    pub fn pass_scalar(&mut self, actual: Actual<'a>, dummy: &Dummy) -> Vec<Value> {
        let ty = &dummy.ty;
        let by_value = dummy.passing == Passing::Value;
        let (value, present) = match actual {
            Actual::Omitted if !by_value => {
                return procedure::params(dummy).into_iter().map(|ty| self.b.int(ty, 0)).collect();
            }
            Actual::Place(place, present) if !by_value => {
                return vec![self.or_null(place.address, present)];
            }
            Actual::Described(address, present) => return vec![self.or_null(address, present)],
            Actual::Value(value) if !by_value => return vec![self.materialize(&value).address],
            // The callee makes the copy, and a second would cost as much of the heap again.
            Actual::Place(place, None) if self.types.owns(ty) && !dummy.optional => {
                return vec![place.address];
            }
            Actual::Omitted => (self.zero(ty), self.b.flag(false)),
            Actual::Place(place, Some(present)) => {
                (self.choose(present, ty, |l| l.load(&place), |l| l.zero(ty)), present)
            }
            Actual::Place(place, None) => (self.load(&place), self.b.flag(true)),
            Actual::Value(value) => (value.at(self, &[]), self.b.flag(true)),
            Actual::Start(..) => unreachable!("only host code has this"),
        };
        let first = if !data::is_aggregate(ty) {
            self.pack(value.one(), ty)
        } else {
            self.materialize(&Array::scalar(ty, value)).address
        };
        let flag = dummy.optional.then(|| self.b.cast(Cast::Unsigned, present, Ty::I8));
        [first].into_iter().chain(flag).collect()
    }

    /// Blank text, or a value of any other type with no bit set.
    pub fn zero(&mut self, ty: &Type) -> Scalar {
        if let Type::Character(_) = ty {
            return self.literal(b"");
        }
        let (place, one) = (self.temporary(ty), self.b.long(1));
        self.clear(place.address, ty, one);
        self.load(&place)
    }

    pub fn or_null(&mut self, address: Value, present: Option<Value>) -> Value {
        let null = self.b.int(Ty::Ptr, 0);
        present.map_or(address, |present| self.b.select(present, address, null))
    }

    /// An element as the start of a sequence: its address, and how many elements are left from there.
    fn pass_from_element(&mut self, id: ExprId, dummy: &Dummy) -> Vec<Value> {
        let (first, bytes) = self.start_of_sequence(id);
        vec![
            first.address,
            self.b.binary_const(
                Binary::Div,
                bytes,
                self.types.layout(&dummy.ty).size.max(1) as i64,
            ),
        ]
    }

    /// A scalar, and how many bytes of the array that it is in are left from there.
    pub fn start_of_sequence(&mut self, id: ExprId) -> (Place<'a>, Value) {
        match &self.body.exprs[id].kind {
            ExprKind::Index { base, subscripts } => {
                let whole = self.place(*base);
                let (contiguous, size) = (self.is_contiguous(&whole), self.size(&whole));
                let (one, all) = (self.element_bytes(&whole), self.bytes(&whole, size));
                let (element, before) = self.subscript(whole, *base, subscripts);
                let rest = self.b.binary(Binary::Sub, all, before);
                (element, self.b.select(contiguous, rest, one))
            }
            ExprKind::Substring { base, first, last } => {
                let (whole, all) = self.start_of_sequence(*base);
                let start = self.b.cast(Cast::Bits, whole.address, Ty::I64);
                let part = self.substring(whole, *first, *last, &self.name_of(*base));
                let here = self.b.cast(Cast::Bits, part.address, Ty::I64);
                let before = self.b.binary(Binary::Sub, here, start);
                (part, self.b.binary(Binary::Sub, all, before))
            }
            _ => {
                let place = self.place(id);
                let bytes = self.element_bytes(&place);
                (place, bytes)
            }
        }
    }

    fn pass_array(
        &mut self,
        id: ExprId,
        dummy: &Dummy,
        copies: &mut Vec<CopyOut<'a>>,
    ) -> Vec<Value> {
        let (mut place, present) = match self.actual(Some(id), dummy) {
            Actual::Place(place, present) if !place.is_scattered() => (place, present),
            Actual::Place(place, _) => {
                let value = self.read(place);
                (self.materialize(&value), None)
            }
            Actual::Value(value) => (self.materialize(&value), None),
            _ => unreachable!("the argument is given"),
        };
        if !matches!(dummy.passing, Passing::AssumedShape { contiguous: false, .. }) {
            place = self.make_contiguous(place, id, dummy, copies);
        }
        let mut args = vec![self.or_null(place.address, present)];
        match dummy.passing {
            Passing::AssumedShape { .. } => {
                args.extend(place.dims.iter().flat_map(|dim| [dim.extent, dim.stride]))
            }
            _ if place.ty == dummy.ty => args.push(self.size(&place)),
            _ => {
                let (count, each) = (self.size(&place), self.types.layout(&dummy.ty).size.max(1));
                let bytes = self.bytes(&place, count);
                args.push(self.b.binary_const(Binary::Div, bytes, each as i64));
            }
        }
        args
    }

    fn make_contiguous(
        &mut self,
        place: Place<'a>,
        id: ExprId,
        dummy: &Dummy,
        copies: &mut Vec<CopyOut<'a>>,
    ) -> Place<'a> {
        let contiguous = self.is_contiguous(&place);
        if self.b.known(contiguous).is_some_and(|holds| holds != 0) {
            return place;
        }
        if self.is_kernel_argument(id) {
            // Each thread would copy an array that they all share, and none would see another's writes.
            let name = self.name_of(id);
            let message = format!(
                "`{name}` is not contiguous, but is passed to `{}`, which must be",
                dummy.name
            );
            self.require(contiguous, FaultKind::NotContiguous, &name, &message, &[]);
            return place;
        }
        let (extents, copied) = (place.extents(), self.b.not(contiguous));
        let (zero, size) = (self.b.long(0), self.size(&place));
        let count = self.b.select(copied, size, zero);
        let make_copy = |l: &mut Self| {
            let address = l.allocate(&place.ty, count, "");
            let copy = l.one_based(address, &place.ty, &extents);
            l.when(copied, |l| l.move_elements(&copy, &place));
            copy
        };
        let copy = make_copy(self);
        if dummy.intent != Some(Intent::In) && self.is_definable(id) {
            copies.push(CopyOut {
                copied,
                original: place.clone(),
                copy: copy.clone(),
                before: make_copy(self),
            });
        }
        Place { address: self.b.select(copied, copy.address, place.address), ..copy }
    }

    /// Writes back only what the callee changed, since other threads may have the same section.
    fn copy_out(&mut self, copy: &CopyOut<'a>) {
        let layout = self.types.layout(&copy.original.ty);
        let word = Type::Integer(layout.align as u8);
        let words = [self.b.long((layout.size / layout.align) as i64)];
        self.when(copy.copied, |l| {
            l.for_each(&copy.original.extents(), &mut |l, index| {
                let places = [&copy.original, &copy.copy, &copy.before].map(|place| {
                    let address = l.element(place, index).address;
                    l.one_based(address, &word, &words)
                });
                l.for_each(&words, &mut |l, index| {
                    let [to, now, before] = [0, 1, 2].map(|which| l.element(&places[which], index));
                    let (now, before) = (l.load(&now), l.load(&before));
                    let changed = l.b.compare(Compare::Ne, now.one(), before.one());
                    l.when(changed, |l| l.store(&to, now));
                });
            });
        });
    }

    fn invoke(&mut self, callee: &Signature, mut args: Vec<Value>) -> Outcome<'a> {
        let Some((ty, shape)) = &callee.result else {
            self.emit_call(callee, Part::Body, &args);
            return Outcome::Nothing;
        };
        if let Some(deferred) = callee.deferred_result {
            let result = self.new_held(ty, deferred, Memory::Device);
            if !deferred.pointer {
                self.deallocate_at_exit(&result, false);
            }
            args.push(result.descriptor.address);
            self.emit_call(callee, Part::Body, &args);
            return Outcome::Held(result);
        }
        if shape.is_empty() && !data::is_aggregate(ty) {
            let result = self.emit_call(callee, Part::Body, &args);
            return Outcome::Value(Array::scalar(ty, self.unpack(result, ty)));
        }
        let mut extents: Vec<_> =
            shape.iter().flatten().map(|&extent| self.b.long(extent as i64)).collect();
        if procedure::has_variable_shape(callee) {
            let out = self.b.slot(self.types.array_layout(&Type::Integer(8), shape.len() as u64));
            self.emit_call(callee, Part::Shape, &[&args[..], &[out]].concat());
            let out = Place::scalar(out, Type::Integer(8));
            extents = (0..shape.len() as u64)
                .map(|index| self.load_leaf(&out, 8 * index, Ty::I64))
                .collect();
        }
        let result = self.temporary_array(ty, &extents);
        args.push(result.address);
        if !shape.is_empty() {
            args.push(self.size(&result));
        }
        self.emit_call(callee, Part::Body, &args);
        Outcome::Value(self.read(result))
    }

    fn emit_call(&mut self, callee: &Signature, part: Part, args: &[Value]) -> Value {
        let header = self.types.header(callee, part);
        self.import(&header);
        self.b.emit(Op::Call(header.symbol), &[&[self.stack], args].concat(), header.result)
    }

    /// Notes that the current function needs a device function.
    pub fn import(&mut self, header: &Header) {
        let from = self.b.func().header.symbol.clone();
        if !self
            .unit
            .imports
            .iter()
            .rev()
            .take_while(|import| import.from == from)
            .any(|import| import.symbol == header.symbol)
        {
            let (symbol, name, prototype) =
                (header.symbol.clone(), header.name.clone(), header.prototype.clone());
            self.unit.imports.push(Import { from, symbol, name, prototype, loc: self.b.loc });
        }
    }
}
