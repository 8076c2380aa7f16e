//! Calls: actual arguments and elemental calls, in host and device code alike.

use cuf_ir::{Binary, Cast, Compare, Ty, Value};
use cuf_sema::typed::{
    Call, Dummy, ExprId, ExprKind, Intent, Name, Passing, Signature, Target, Type,
};

use crate::Lowerer;
use crate::array::{Array, Scalar};
use crate::convention::Entry;
use crate::descriptor::Held;
use crate::forall::Storing;
use crate::mold::{Mold, is_unsized};
use crate::place::Place;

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

    /// A call that is not applied to each element.
    pub fn call_whole(&mut self, call: &Call) -> Outcome<'a> {
        if self.on_host { self.call_on_host(call) } else { self.call_on_device(call) }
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
}
