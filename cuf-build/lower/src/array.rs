//! Values of any rank, the loops that visit them, and the temporaries that hold them.
//!
//! An array value is its extents and a way to compute one element, so a whole array expression
//! becomes one loop nest. Its scalar parts are computed when it is made.

use std::rc::Rc;

use cuf_ir::{Binary, Compare, FaultKind, Op, Site, Ty, Value};
use cuf_sema::typed::Type;

use crate::Lowerer;
use crate::mold::{Dynamic, Mold};
use crate::place::Place;

/// Loops over no more elements than this are written out, so that small arrays can be registers.
const UNROLL: i64 = 9;
/// The same in host code, where a loop's body is often a call.
const HOST_UNROLL: i64 = 3;
/// Host code keeps anything larger on the heap, so that it runs on any thread's stack.
const LARGEST_ON_STACK: i64 = 4096;
/// Unchecked host code has this many slots of this size, for what turns out to be small.
const SMALL_ROOMS: (usize, u64) = (8, 512);

/// One value, in the types that `data::working` gives.
#[derive(Clone, Copy)]
pub(crate) enum Scalar {
    /// An integer, real or logical; or the address of a procedure or of a value of derived type.
    One(Value),
    Complex(Value, Value),
    /// The address and the length of text.
    Text(Value, Value),
}

impl Scalar {
    /// The value, the real part, or the address.
    pub fn one(self) -> Value {
        let (Scalar::One(value) | Scalar::Complex(value, _) | Scalar::Text(value, _)) = self;
        value
    }
}

impl From<Value> for Scalar {
    fn from(value: Value) -> Self {
        Scalar::One(value)
    }
}

type Element<'a> = dyn Fn(&mut Lowerer<'a>, &[Value]) -> Scalar + 'a;

/// A scalar or an array.
#[derive(Clone)]
pub(crate) struct Array<'a> {
    pub ty: Type,
    pub dynamic: Dynamic,
    /// Each is an `I64`, and not negative.
    pub extents: Vec<Value>,
    element: Rc<Element<'a>>,
    /// The memory that it is read from, if it is not computed.
    stored: Option<Rc<Place<'a>>>,
    /// Whether that is a whole temporary, which nothing else names.
    is_temporary: bool,
}

impl<'a> Array<'a> {
    pub fn new(
        mold: impl Into<Mold>,
        extents: Vec<Value>,
        element: impl Fn(&mut Lowerer<'a>, &[Value]) -> Scalar + 'a,
    ) -> Self {
        let Mold { ty, dynamic } = mold.into();
        Array { ty, dynamic, extents, element: Rc::new(element), stored: None, is_temporary: false }
    }

    pub fn scalar(mold: impl Into<Mold>, value: impl Into<Scalar>) -> Self {
        let value = value.into();
        Array::new(mold, Vec::new(), move |_, _| value)
    }

    /// The memory that it is read from, if that has a stride for each dimension.
    pub fn stored(&self) -> Option<&Place<'a>> {
        self.stored.as_deref().filter(|place| !place.is_scattered() && !place.volatile)
    }

    /// The temporary that it is all of, and that nothing else names.
    pub fn temporary(&self) -> Option<&Place<'a>> {
        self.stored.as_deref().filter(|_| self.is_temporary)
    }

    /// Computes the element at these positions, counted from 0. A scalar is the same at any.
    pub fn at(&self, l: &mut Lowerer<'a>, index: &[Value]) -> Scalar {
        (self.element)(l, index)
    }
}

impl<'a> Lowerer<'a> {
    /// An array that is computed when it is used, or a scalar that is computed now.
    pub fn lazy(
        &mut self,
        mold: impl Into<Mold>,
        extents: Vec<Value>,
        element: impl Fn(&mut Self, &[Value]) -> Scalar + 'a,
    ) -> Array<'a> {
        if extents.is_empty() {
            Array::scalar(mold, element(self, &[]))
        } else {
            Array::new(mold, extents, element)
        }
    }

    /// Applies an operation to corresponding elements.
    pub fn elementwise(
        &mut self,
        mold: impl Into<Mold>,
        operands: Vec<Array<'a>>,
        op: impl Fn(&mut Self, &[Scalar]) -> Scalar + 'a,
    ) -> Array<'a> {
        let extents = self.conform(operands.iter().map(|operand| &operand.extents[..]));
        self.lazy(mold, extents, move |l, index| {
            let elements: Vec<_> = operands.iter().map(|operand| operand.at(l, index)).collect();
            op(l, &elements)
        })
    }

    /// The extents that some operands share, checked. Scalars conform to anything.
    pub fn conform<'e>(&mut self, operands: impl IntoIterator<Item = &'e [Value]>) -> Vec<Value> {
        self.conform_to("", operands)
    }

    /// The same, where the first operand is the variable `name`.
    pub fn conform_to<'e>(
        &mut self,
        name: &str,
        operands: impl IntoIterator<Item = &'e [Value]>,
    ) -> Vec<Value> {
        let first = if name.is_empty() { "one".to_owned() } else { format!("`{name}`") };
        let mut shared: Vec<Value> = Vec::new();
        for extents in operands {
            if shared.is_empty() {
                shared = extents.to_vec();
            }
            for (number, (shared, &extent)) in shared.iter_mut().zip(extents).enumerate() {
                let same = self.b.compare(Compare::Eq, *shared, extent);
                let message = format!(
                    "arrays of different shapes: dimension {} has {{0}} elements in {first} and {{1}} in the other",
                    number + 1
                );
                self.check(same, FaultKind::Shape, name, &message, &[*shared, extent]);
                if self.b.known(extent).is_some() {
                    *shared = extent;
                }
            }
        }
        shared
    }

    /// Runs `body` for each position, in array element order.
    pub fn for_each(&mut self, extents: &[Value], body: &mut dyn FnMut(&mut Self, &[Value])) {
        let most = if self.on_host { HOST_UNROLL } else { UNROLL };
        let unroll = self.known_size(extents).is_some_and(|size| size <= most);
        self.nest(extents, &mut extents.to_vec(), unroll, body);
    }

    fn nest(
        &mut self,
        extents: &[Value],
        index: &mut [Value],
        unroll: bool,
        body: &mut dyn FnMut(&mut Self, &[Value]),
    ) {
        let Some((&extent, inner)) = extents.split_last() else {
            return self.scoped(|l| body(l, index));
        };
        if let Some(extent) = self.b.known(extent).filter(|&extent| unroll && extent <= UNROLL) {
            for position in 0..extent {
                index[inner.len()] = self.b.long(position);
                self.nest(inner, index, unroll, body);
            }
            return;
        }
        let (header, pass, after) =
            (self.b.block(&[Ty::I64]), self.b.block(&[]), self.b.block(&[]));
        let zero = self.b.long(0);
        self.b.jump(header, &[zero]);
        let position = self.b.enter(header)[0];
        let more = self.b.compare(Compare::Lt, position, extent);
        self.b.branch(more, pass, after);
        self.b.enter(pass);
        index[inner.len()] = position;
        self.nest(inner, index, unroll, body);
        let next = self.b.binary_const(Binary::Add, position, 1);
        self.b.jump(header, &[next]);
        self.b.enter(after);
    }

    /// Those of a shape's extents that are constant.
    pub fn constant_extents(&mut self, shape: &[Option<u64>]) -> Vec<Value> {
        shape.iter().flatten().map(|&extent| self.b.long(extent as i64)).collect()
    }

    pub fn known_size(&self, extents: &[Value]) -> Option<i64> {
        extents
            .iter()
            .try_fold(1, |size: i64, &extent| Some(size.saturating_mul(self.b.known(extent)?)))
    }

    /// Room for one value, until the end of the enclosing `scoped`.
    pub fn temporary(&mut self, mold: impl Into<Mold>) -> Place<'a> {
        self.temporary_array(mold, &[])
    }

    /// Room for an array, likewise. It owns the allocatable components of what is stored in it.
    pub fn temporary_array(&mut self, mold: impl Into<Mold>, extents: &[Value]) -> Place<'a> {
        let (mold, count) = (mold.into(), self.product(extents));
        let address = self.allocate(&mold, count, "");
        let place = self.one_based(address, &mold, extents);
        if self.types.owns(&mold.ty) {
            self.clear(address, &mold, count);
            self.guard_values(&place);
            let (place, finalize) = (place.clone(), self.b.flag(false));
            self.defer(move |l| l.destroy(&place, finalize));
        }
        place
    }

    /// Adjacent elements with lower bounds of 1.
    pub fn one_based(
        &mut self,
        address: Value,
        mold: impl Into<Mold>,
        extents: &[Value],
    ) -> Place<'a> {
        let one = self.b.long(1);
        self.packed(address, mold, extents.iter().map(|&extent| (one, extent)))
    }

    pub fn host_allocator(&mut self) -> Value {
        self.b.int(Ty::I32, cuf_abi::CUF_ALLOCATOR_HOST.into())
    }

    /// Room for `count` elements of the variable `name`, or of a temporary.
    pub fn allocate(&mut self, mold: impl Into<Mold>, count: Value, name: &str) -> Value {
        let mold = mold.into();
        let bytes = self.bytes(&mold, count);
        if let Some(size) =
            self.b.known(bytes).filter(|&size| !self.on_host || size <= LARGEST_ON_STACK)
        {
            let align =
                if mold.dynamic.class.is_some() { 8 } else { self.types.layout(&mold.ty).align };
            return self
                .b
                .slot(cuf_ir::Layout { size: (size as u64).next_multiple_of(align), align });
        }
        if self.on_host {
            let host = self.host_allocator();
            let (room, large) = match self.small_room(&mold.ty) {
                Some(room) => {
                    let most = self.b.long(SMALL_ROOMS.1 as i64);
                    (room, self.b.compare(Compare::Below, most, bytes))
                }
                None => (self.b.int(Ty::Ptr, 0), self.b.flag(true)),
            };
            let address = self.pick(large, |l| l.obtain(bytes, host, name, None), room);
            self.defer(move |l| l.when(large, |l| l.release(address, host)));
            return address;
        }
        let what =
            if name.is_empty() { "a temporary array".to_owned() } else { format!("`{name}`") };
        let message = format!(
            "{what} needs {{0}} bytes of stack, but {{1}} are left; raise it with `Launch::stack_bytes`"
        );
        let address = self.b.emit(
            Op::Alloca(Site::new(FaultKind::Stack, name, message)),
            &[self.stack, bytes],
            Ty::Ptr,
        );
        self.stack = self.b.emit(Op::StackTop, &[self.stack, bytes], Ty::I64);
        address
    }

    /// A slot that is free until the next clean-up to be deferred has run.
    ///
    /// Deep recursion cannot spare the stack, and a slot that has held numbers must hold no descriptor.
    fn small_room(&mut self, ty: &Type) -> Option<Value> {
        let ((most, size), depth) = (SMALL_ROOMS, self.cleanups.len());
        let is_unfit = self.procedure.recursive
            || self.cleaning
            || matches!(ty, Type::Derived(_) | Type::Class(_) | Type::Assumed)
            || (self.small_rooms.len() == most && !self.small_rooms.contains_key(&depth));
        let room = || self.b.slot(cuf_ir::Layout { size, align: 16 });
        (!is_unfit && !self.file.options.checked)
            .then(|| *self.small_rooms.entry(depth).or_insert_with(room))
    }

    /// Computes a value into a temporary.
    pub fn materialize(&mut self, value: &Array<'a>) -> Place<'a> {
        let place = self.temporary_array(value, &value.extents);
        self.fill(&place, value);
        place
    }

    /// A temporary that holds a value: the one that it is in, if there is one.
    pub fn in_memory(&mut self, value: &Array<'a>) -> Place<'a> {
        value.temporary().cloned().unwrap_or_else(|| self.materialize(value))
    }

    /// A value that later stores cannot change, and whose elements are computed once.
    pub fn snapshot(&mut self, value: &Array<'a>) -> Array<'a> {
        let place = self.in_memory(value);
        self.read_temporary(place)
    }

    /// A snapshot where that needs no stack, so that an element that is a loop is not run twice.
    pub fn settle(&mut self, value: Array<'a>) -> Array<'a> {
        let cheap = self.on_host || self.known_size(&value.extents).is_some_and(|size| size <= 256);
        if cheap && !value.extents.is_empty() { self.snapshot(&value) } else { value }
    }

    /// The value in a temporary that nothing will change.
    pub fn read_temporary(&mut self, place: Place<'a>) -> Array<'a> {
        Array { is_temporary: true, ..self.read(place) }
    }

    /// The value in a place.
    pub fn read(&mut self, place: Place<'a>) -> Array<'a> {
        let place = Rc::new(place);
        let stored = Some(place.clone());
        let value = self.lazy(Mold::from(&*place), place.extents(), move |l, index| {
            let element = l.element(&place, index);
            l.load(&element)
        });
        Array { stored, ..value }
    }

    /// Stores a value that does not overlap the place, which holds nothing that needs destroying.
    pub fn fill(&mut self, place: &Place<'a>, value: &Array<'a>) {
        let extents = self.conform([&place.extents()[..], &value.extents]);
        self.for_each(&extents, &mut |l, index| l.fill_element(place, value, index));
    }

    pub fn fill_element(&mut self, place: &Place<'a>, value: &Array<'a>, index: &[Value]) {
        let scalar = value.at(self, index);
        let element = self.element(place, index);
        self.store(&element, scalar);
    }

    /// One of two values, computing only that one.
    pub fn choose(
        &mut self,
        condition: Value,
        mold: impl Into<Mold>,
        then: impl FnOnce(&mut Self) -> Scalar,
        otherwise: impl FnOnce(&mut Self) -> Scalar,
    ) -> Scalar {
        let result = self.temporary(mold);
        let keep = |l: &mut Self, value| l.store(&result, value);
        self.either(
            condition,
            |l| {
                let value = then(l);
                keep(l, value);
            },
            |l| {
                let value = otherwise(l);
                keep(l, value);
            },
        );
        self.load(&result)
    }
}
