//! Values of any rank, the loops that visit them, and the temporaries that hold them.
//!
//! An array value is its extents and a way to compute one element, so a whole array expression
//! becomes one loop nest. Its scalar parts are computed when it is made.

use std::rc::Rc;

use cuf_ir::{Binary, Compare, FaultKind, Op, Site, Ty, Value};
use cuf_sema::typed::Type;

use crate::Lowerer;
use crate::place::Place;

/// Loops over no more elements than this are written out, so that small arrays can be registers.
const UNROLL: i64 = 9;

/// One value, in the types that `data::working` gives.
#[derive(Clone, Copy)]
pub(crate) enum Scalar {
    /// An integer, real or logical; or the address of a value of derived type.
    One(Value),
    Complex(Value, Value),
}

impl Scalar {
    /// The value, or the real part.
    pub fn one(self) -> Value {
        let (Scalar::One(value) | Scalar::Complex(value, _)) = self;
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
    /// Each is an `I64`, and not negative.
    pub extents: Vec<Value>,
    element: Rc<Element<'a>>,
}

impl<'a> Array<'a> {
    pub fn new(
        ty: Type,
        extents: Vec<Value>,
        element: impl Fn(&mut Lowerer<'a>, &[Value]) -> Scalar + 'a,
    ) -> Self {
        Array { ty, extents, element: Rc::new(element) }
    }

    pub fn scalar(ty: &Type, value: impl Into<Scalar>) -> Self {
        let value = value.into();
        Array::new(ty.clone(), Vec::new(), move |_, _| value)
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
        ty: &Type,
        extents: Vec<Value>,
        element: impl Fn(&mut Self, &[Value]) -> Scalar + 'a,
    ) -> Array<'a> {
        if extents.is_empty() {
            Array::scalar(ty, element(self, &[]))
        } else {
            Array::new(ty.clone(), extents, element)
        }
    }

    /// Applies an operation to corresponding elements.
    pub fn elementwise(
        &mut self,
        ty: &Type,
        operands: Vec<Array<'a>>,
        op: impl Fn(&mut Self, &[Scalar]) -> Scalar + 'a,
    ) -> Array<'a> {
        let extents = self.conform(operands.iter().map(|operand| &operand.extents[..]));
        self.lazy(ty, extents, move |l, index| {
            let elements: Vec<_> = operands.iter().map(|operand| operand.at(l, index)).collect();
            op(l, &elements)
        })
    }

    /// The extents that some operands share, checked. Scalars conform to anything.
    pub fn conform<'e>(&mut self, operands: impl IntoIterator<Item = &'e [Value]>) -> Vec<Value> {
        let mut shared: Vec<Value> = Vec::new();
        for extents in operands {
            if shared.is_empty() {
                shared = extents.to_vec();
            }
            for (number, (shared, &extent)) in shared.iter_mut().zip(extents).enumerate() {
                let same = self.b.compare(Compare::Eq, *shared, extent);
                let message = format!(
                    "arrays of different shapes: dimension {} has {{0}} elements in one and {{1}} in the other",
                    number + 1
                );
                self.check(same, FaultKind::Shape, "", &message, &[*shared, extent]);
                if self.b.known(extent).is_some() {
                    *shared = extent;
                }
            }
        }
        shared
    }

    /// Runs `body` for each position, in array element order.
    pub fn for_each(&mut self, extents: &[Value], body: &mut dyn FnMut(&mut Self, &[Value])) {
        let unroll = self.known_size(extents).is_some_and(|size| size <= UNROLL);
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

    pub fn known_size(&self, extents: &[Value]) -> Option<i64> {
        extents
            .iter()
            .try_fold(1, |size: i64, &extent| Some(size.saturating_mul(self.b.known(extent)?)))
    }

    /// Room for one value.
    pub fn temporary(&mut self, ty: &Type) -> Place<'a> {
        Place::scalar(self.b.slot(self.types.layout(ty)), ty)
    }

    /// Room for an array, until the end of the enclosing `scoped`.
    pub fn temporary_array(&mut self, ty: &Type, extents: &[Value]) -> Place<'a> {
        let count = self.product(extents);
        let address = self.allocate(ty, count, "");
        self.one_based(address, ty, extents)
    }

    /// Adjacent elements with lower bounds of 1.
    pub fn one_based(&mut self, address: Value, ty: &Type, extents: &[Value]) -> Place<'a> {
        let one = self.b.long(1);
        self.packed(address, ty, extents.iter().map(|&extent| (one, extent)))
    }

    pub fn bytes(&mut self, ty: &Type, count: Value) -> Value {
        let size = self.b.long(self.types.layout(ty).size as i64);
        self.product(&[count, size])
    }

    /// Room for `count` elements of the variable `name`, or of a temporary.
    pub fn allocate(&mut self, ty: &Type, count: Value, name: &str) -> Value {
        let bytes = self.bytes(ty, count);
        if let Some(size) = self.b.known(bytes) {
            return self.b.slot(cuf_ir::Layout { size: size as u64, ..self.types.layout(ty) });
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

    /// Computes a value into a temporary.
    pub fn materialize(&mut self, value: &Array<'a>) -> Place<'a> {
        let place = self.temporary_array(&value.ty, &value.extents);
        self.fill(&place, value);
        place
    }

    /// A value that later stores cannot change, and whose elements are computed once.
    pub fn snapshot(&mut self, value: &Array<'a>) -> Array<'a> {
        let place = self.materialize(value);
        self.read(place)
    }

    /// A snapshot where that needs no stack, so that an element that is a loop is not run twice.
    pub fn settle(&mut self, value: Array<'a>) -> Array<'a> {
        let small = self.known_size(&value.extents).is_some_and(|size| size <= 256);
        if small && !value.extents.is_empty() { self.snapshot(&value) } else { value }
    }

    /// The value in a place.
    pub fn read(&mut self, place: Place<'a>) -> Array<'a> {
        self.lazy(&place.ty.clone(), place.extents(), move |l, index| {
            let element = l.element(&place, index);
            l.load(&element)
        })
    }

    /// Stores a value that does not overlap the place.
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
        ty: &Type,
        then: impl FnOnce(&mut Self) -> Scalar,
        otherwise: impl FnOnce(&mut Self) -> Scalar,
    ) -> Scalar {
        let result = self.temporary(ty);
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
