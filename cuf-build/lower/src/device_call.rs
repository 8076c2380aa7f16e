//! Calls in device code: each actual as its parameters, copies in and out, and results.

use cuf_ir::{Binary, Cast, Compare, FaultKind, Header, Import, Op, Ty, Value};
use cuf_sema::typed::{Call, Dummy, ExprId, Intent, Memory, Passing, Signature, Type};

use crate::array::Array;
use crate::call::{Actual, Outcome};
use crate::place::Place;
use crate::procedure::{self, Part};
use crate::{Lowerer, data};

/// A copy that stands for an argument, and is written back after the call.
struct CopyOut<'a> {
    copied: Value,
    original: Place<'a>,
    copy: Place<'a>,
    /// The copy as it was before the call.
    before: Place<'a>,
}

impl<'a> Lowerer<'a> {
    pub fn invoke_with_scalars(
        &mut self,
        callee: &Signature,
        actuals: Vec<Actual<'a>>,
    ) -> Outcome<'a> {
        let pairs = actuals.into_iter().zip(&callee.dummies);
        let args = pairs.flat_map(|(actual, dummy)| self.pass_scalar(actual, dummy)).collect();
        self.invoke(callee, args)
    }

    pub fn call_on_device(&mut self, call: &Call) -> Outcome<'a> {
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
        if self.surely(contiguous) {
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
        let mut extents = self.constant_extents(shape);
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
