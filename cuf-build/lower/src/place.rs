//! Designators: where a variable, element, section or component lies, with its subscripts checked.

use std::hash::{DefaultHasher, Hash, Hasher};

use cuf_ir::{
    Access, Binary, Cast, Compare, FaultKind, Global, Layout, Op, Space, Symbol, Ty, Value,
};
use cuf_sema::typed::{self, ExprId, ExprKind, Subscript, Type, VarId};

use crate::array::Array;
use crate::data::Bytes;
use crate::mold::{Dynamic, Mold};
use crate::{Lowerer, data};

/// Memory that holds a scalar or an array.
#[derive(Clone)]
pub(crate) struct Place<'a> {
    /// That of the first element.
    pub address: Value,
    pub ty: Type,
    pub dynamic: Dynamic,
    pub dims: Vec<Dim<'a>>,
    pub volatile: bool,
    /// How its elements are loaded and stored, unless it is volatile.
    pub access: Access,
    /// For an assumed-size array, how many elements are behind it. That is also its last extent.
    pub storage: Option<Value>,
}

/// One dimension of a place. Its values are `I64`.
#[derive(Clone)]
pub(crate) struct Dim<'a> {
    pub lower: Value,
    pub extent: Value,
    /// In bytes.
    pub stride: Value,
    /// For a vector subscript, the position that each index stands for.
    pub vector: Option<Array<'a>>,
}

impl Place<'_> {
    pub fn scalar(address: Value, mold: impl Into<Mold>) -> Self {
        let Mold { ty, dynamic } = mold.into();
        Place {
            address,
            ty,
            dynamic,
            dims: Vec::new(),
            volatile: false,
            access: Access::Plain,
            storage: None,
        }
    }

    /// Other elements, at the same addresses.
    pub fn with(self, Mold { ty, dynamic }: Mold) -> Self {
        Place { ty, dynamic, ..self }
    }

    /// Whether it has a vector subscript.
    pub fn is_scattered(&self) -> bool {
        self.dims.iter().any(|dim| dim.vector.is_some())
    }

    /// The same, with each value replaced. It must not be scattered.
    pub fn map(&self, replace: &mut dyn FnMut(Value) -> Value) -> Self {
        let mut place = self.clone();
        let Dynamic { bytes, class } = &mut place.dynamic;
        let optional = [bytes, class, &mut place.storage].into_iter().flatten();
        let dims = place
            .dims
            .iter_mut()
            .flat_map(|dim| [&mut dim.lower, &mut dim.extent, &mut dim.stride]);
        optional.chain(dims).chain([&mut place.address]).for_each(|value| *value = replace(*value));
        place
    }

    pub fn extents(&self) -> Vec<Value> {
        self.dims.iter().map(|dim| dim.extent).collect()
    }
}

/// One dimension of a named array, for messages.
struct Axis<'n> {
    name: &'n str,
    number: usize,
    rank: usize,
}

impl<'a> Lowerer<'a> {
    /// Where an expression is. One that is not a designator is put in a temporary.
    pub fn place(&mut self, id: ExprId) -> Place<'a> {
        let mut place = self.designated(id);
        self.apply_unit_stride(id, &mut place);
        Place { access: self.access_to(id), ..place }
    }

    fn designated(&mut self, id: ExprId) -> Place<'a> {
        if let Some(held) = self.held(id) {
            return self.dereference(&held, &self.name_of(id));
        }
        let expr = &self.body.exprs[id];
        match &expr.kind {
            ExprKind::Var(var) => {
                self.check_present(*var);
                self.variable(*var)
            }
            ExprKind::Global(name) => {
                let (global, address) =
                    (&self.file.declarations.globals[name], self.static_address(name));
                Place { volatile: global.volatile, ..self.fixed(address, &global.ty, &global.dims) }
            }
            ExprKind::Constant(constant, name)
                if !constant.dims.is_empty() || matches!(constant.ty, Type::Character(_)) =>
            {
                let address = self.constant_table(constant, name.as_deref());
                self.fixed(address, &constant.ty, &constant.dims)
            }
            ExprKind::Substring { base, first, last } => {
                let whole = self.place(*base);
                self.substring(whole, *first, *last, &self.name_of(*base))
            }
            ExprKind::Component { base, index } => {
                let base = self.place(*base);
                self.component(base, *index)
            }
            ExprKind::ComplexPart { base, imaginary } => {
                let base = self.place(*base);
                let offset = if *imaginary { data::stored(&base.ty).bytes() } else { 0 };
                Place { address: self.b.field(base.address, offset), ty: expr.ty.clone(), ..base }
            }
            ExprKind::Index { base, subscripts } => {
                let whole = self.place(*base);
                self.subscript(whole, *base, subscripts).0
            }
            _ => {
                let value = self.value(id);
                self.in_memory(&value)
            }
        }
    }

    pub fn check_present(&mut self, var: VarId) {
        if let Some(&present) = self.present.get(&var) {
            let name = &self.body.vars[var].name;
            let (kind, message) = self.absence(var).unwrap_or_else(|| {
                (
                    FaultKind::Absent,
                    format!("optional argument `{name}` is used but is not present"),
                )
            });
            self.check(present, kind, name, &message, &[]);
        }
    }

    /// The address of a variable with static storage, or of its descriptor.
    pub fn static_address(&mut self, name: &typed::Name) -> Value {
        if self.on_host && self.file.declarations.globals[name].is_on_device() {
            return self.device_address(name);
        } else if self.on_host {
            return self.host_address(name);
        }
        let types = self.types;
        self.global(crate::symbol(name), || types.global(name))
    }

    /// Where a variable is, whether or not it is present.
    pub fn variable(&mut self, var: VarId) -> Place<'a> {
        if let typed::Storage::Pointee(pointer) = self.body.vars[var].storage {
            return self.pointee(var, pointer);
        }
        if !self.places.contains_key(&var) {
            // The index of an implied loop belongs to no scope.
            let place = self.temporary(&self.body.vars[var].ty);
            self.places.insert(var, place);
        }
        self.places[&var].clone()
    }

    /// The address of a global, which is described if it is new.
    pub fn global(&mut self, symbol: Symbol, describe: impl FnOnce() -> Global) -> Value {
        self.unit.globals.entry(symbol.clone()).or_insert_with(describe);
        self.b.emit(Op::Global(symbol), &[], Ty::Ptr)
    }

    /// The address of a constant, whose bytes are made only once however often it is named.
    fn constant_table(&mut self, constant: &'a typed::Constant, name: Option<&'a str>) -> Value {
        let key = (constant.elements.as_ptr(), name);
        if let Some(symbol) = self.tables.get(&key).filter(|it| self.unit.globals.contains_key(*it))
        {
            return self.b.emit(Op::Global(symbol.clone()), &[], Ty::Ptr);
        }
        let address = self.table(self.types.encode(constant), name);
        if let Op::Global(symbol) = &self.b.func()[address].op {
            self.tables.insert(key, symbol.clone());
        }
        address
    }

    /// The address of read-only memory with these bytes.
    pub fn table(&mut self, value: Bytes, name: Option<&str>) -> Value {
        let (links, initial, mut hasher) = (self.links(&value), value.bytes, DefaultHasher::new());
        (&initial, &links, name).hash(&mut hasher);
        let layout = Layout { size: (initial.len() as u64).next_multiple_of(8), align: 8 };
        let name = name.unwrap_or("array").to_owned();
        self.global(format!("_.{name}.{:x}", hasher.finish()).into(), || Global {
            name,
            space: Space::Table,
            layout,
            initial,
            links,
            linkage: cuf_ir::Linkage::Private,
        })
    }

    /// Adjacent elements with these lower bounds and extents.
    pub fn packed(
        &mut self,
        address: Value,
        mold: impl Into<Mold>,
        bounds: impl IntoIterator<Item = (Value, Value)>,
    ) -> Place<'a> {
        let mut place = Place::scalar(address, mold);
        let mut stride = self.element_bytes(&place);
        for (lower, extent) in bounds {
            place.dims.push(Dim { lower, extent, stride, vector: None });
            stride = self.b.binary(Binary::Mul, stride, extent);
        }
        place
    }

    pub fn fixed(&mut self, address: Value, ty: &Type, dims: &[typed::Dim]) -> Place<'a> {
        let bounds: Vec<_> = dims
            .iter()
            .map(|dim| (self.b.long(dim.lower), self.b.long(dim.extent as i64)))
            .collect();
        self.packed(address, ty, bounds)
    }

    /// A component that is neither allocatable nor a data pointer.
    pub fn component(&mut self, base: Place<'a>, index: usize) -> Place<'a> {
        let component = &self.types.components(&base.ty)[index];
        let address = self.b.field(base.address, component.offset);
        let mut place = match component.deferred {
            Some(_) => Place::scalar(address, &component.ty),
            None => self.fixed(address, &component.ty, &component.dims),
        };
        place.dims.splice(0..0, base.dims);
        Place { volatile: base.volatile, ..place }
    }

    /// The element at these positions, counted from 0 and known to be in range.
    pub fn element(&mut self, place: &Place<'a>, index: &[Value]) -> Place<'a> {
        let mut offset = self.b.long(0);
        for (dim, &position) in place.dims.iter().zip(index) {
            let position =
                dim.vector.as_ref().map_or(position, |vector| vector.at(self, &[position]).one());
            offset = self.advance(offset, position, dim.stride);
        }
        Place {
            volatile: place.volatile,
            access: place.access,
            ..Place::scalar(self.b.offset(place.address, offset), place)
        }
    }

    fn advance(&mut self, offset: Value, position: Value, stride: Value) -> Value {
        let bytes = self.b.binary(Binary::Mul, position, stride);
        self.b.binary(Binary::Add, offset, bytes)
    }

    /// An element or section of `whole`, which is `base`, and how many bytes into it that starts.
    pub fn subscript(
        &mut self,
        mut whole: Place<'a>,
        base: ExprId,
        subscripts: &[Subscript],
    ) -> (Place<'a>, Value) {
        let name = self.name_of(base);
        let rank = subscripts.len();
        let mut own = whole.dims.split_off(whole.dims.len() - rank);
        let storage = whole.storage.take().filter(|_| rank > 1);
        let is_element =
            subscripts.iter().all(|subscript| matches!(subscript, Subscript::Element(_)));
        if let Some(storage) = storage.filter(|_| !is_element) {
            own[rank - 1].extent = self.columns(&own, storage);
        }
        let mut offset = self.b.long(0);
        let mut reach = offset;
        let mut empty = self.b.flag(false);
        for (number, (dim, subscript)) in own.iter().zip(subscripts).enumerate() {
            let axis = Axis { name: &name, number, rank };
            let (first, last) = match *subscript {
                Subscript::Element(index) => {
                    let index = self.scalar(index).one();
                    let position = self.position(index, dim, &axis);
                    (position, position)
                }
                Subscript::Range(first, last, step) => {
                    let (section, first, last) = self.range(dim, [first, last, step], &axis);
                    let none = self.b.compare_const(Compare::Eq, section.extent, 0);
                    empty = self.b.binary(Binary::Or, empty, none);
                    whole.dims.push(section);
                    (first, last)
                }
                Subscript::Vector(indices) => {
                    let (indices, within, name) = (self.value(indices), dim.clone(), name.clone());
                    let extent = indices.extents[0];
                    let vector = Array::new(Type::Integer(8), vec![extent], move |l, at| {
                        let index = indices.at(l, at).one();
                        l.position(index, &within, &Axis { name: &name, number, rank }).into()
                    });
                    whole.dims.push(Dim {
                        lower: self.b.long(1),
                        extent,
                        stride: dim.stride,
                        vector: Some(vector),
                    });
                    (self.b.long(0), self.b.binary_const(Binary::Add, dim.extent, -1))
                }
            };
            offset = self.advance(offset, first, dim.stride);
            if storage.is_some() {
                let furthest = self.b.binary(Binary::Max, first, last);
                reach = self.advance(reach, furthest, dim.stride);
            }
        }
        if let Some(storage) = storage {
            self.check_storage(
                &name,
                (&whole).into(),
                if is_element { offset } else { reach },
                storage,
                empty,
            );
        }
        whole.address = self.b.offset(whole.address, offset);
        (whole, offset)
    }

    /// How many values the last subscript of an assumed-size array can take.
    fn columns(&mut self, dims: &[Dim<'a>], storage: Value) -> Value {
        let leading: Vec<_> = dims[..dims.len() - 1].iter().map(|dim| dim.extent).collect();
        let column = self.product(&leading);
        let column = self.b.binary_const(Binary::Max, column, 1);
        self.divide_up(storage, column)
    }

    /// The last column of an assumed-size array may be incomplete.
    fn check_storage(
        &mut self,
        name: &str,
        mold: Mold,
        offset: Value,
        storage: Value,
        empty: Value,
    ) {
        let size = self.element_bytes(mold);
        let size = self.b.binary_const(Binary::Max, size, 1);
        let bytes = self.b.binary(Binary::Mul, storage, size);
        // An offset that has wrapped need not be a whole number of elements.
        let last = self.b.binary(Binary::Sub, bytes, size);
        let inside = self.b.compare(Compare::BelowEq, offset, last);
        let ok = self.b.binary(Binary::Or, inside, empty);
        let element = self.b.binary(Binary::Div, offset, size);
        let values = [self.b.binary_const(Binary::Add, element, 1), self.b.long(1), storage];
        self.check(
            ok,
            FaultKind::Bounds,
            name,
            &format!("element {{0}} of `{name}` is outside its storage {{1}}:{{2}}"),
            &values,
        );
    }

    /// How far a subscript is from the lower bound, checked.
    fn position(&mut self, index: Value, dim: &Dim<'a>, axis: &Axis<'_>) -> Value {
        // Subtracting before widening saves the GPU its 64-bit arithmetic.
        let ty = self.b.ty(index).max(Ty::I32);
        let index = self.b.cast(Cast::Signed, index, ty);
        let lower = self.b.cast(Cast::Signed, dim.lower, ty);
        let position = self.b.binary(Binary::Sub, index, lower);
        let position = self.b.cast(Cast::Index, position, Ty::I64);
        if self.file.options.checked {
            let ok = self.b.compare(Compare::Below, position, dim.extent);
            let index = self.b.cast(Cast::Index, index, Ty::I64);
            self.check_bounds(ok, index, dim, axis);
        }
        position
    }

    fn check_bounds(&mut self, ok: Value, index: Value, dim: &Dim<'a>, axis: &Axis<'_>) {
        let Axis { name, number, rank } = *axis;
        let which = if rank > 1 { format!(" in dimension {}", number + 1) } else { String::new() };
        let values = [index, dim.lower, self.upper(dim)];
        self.check(
            ok,
            FaultKind::Bounds,
            name,
            &format!("index {{0}}{which} of `{name}` is outside its bounds {{1}}:{{2}}"),
            &values,
        );
    }

    pub fn upper(&mut self, dim: &Dim<'a>) -> Value {
        let before = self.b.binary_const(Binary::Add, dim.lower, -1);
        self.b.binary(Binary::Add, dim.extent, before)
    }

    /// The dimension that a triplet makes, and the positions of its first and last element.
    fn range(
        &mut self,
        dim: &Dim<'a>,
        triplet: [Option<ExprId>; 3],
        axis: &Axis<'_>,
    ) -> (Dim<'a>, Value, Value) {
        let one = self.b.long(1);
        if triplet == [None; 3] {
            return (
                Dim { lower: one, ..dim.clone() },
                self.b.long(0),
                self.b.binary_const(Binary::Add, dim.extent, -1),
            );
        }
        let [first, last, step] = triplet.map(|part| {
            let part = self.scalar(part?).one();
            Some(self.b.cast(Cast::Index, part, Ty::I64))
        });
        let (first, last, step) = (
            first.unwrap_or(dim.lower),
            last.unwrap_or_else(|| self.upper(dim)),
            step.unwrap_or(one),
        );
        let nonzero = self.b.compare_const(Compare::Ne, step, 0);
        self.check(
            nonzero,
            FaultKind::ZeroStep,
            axis.name,
            &format!("a section of `{}` has a stride of zero", axis.name),
            &[],
        );
        let extent = self.trips(first, last, step);

        let steps = self.b.binary_const(Binary::Add, extent, -1);
        let factors = [self.b.binary_const(Binary::Max, steps, 0), self.absolute(step)];
        let distance = self.product(&factors);
        let (backward, negated) =
            (self.b.compare_const(Compare::Lt, step, 0), self.negate(distance));
        let distance = self.b.select(backward, negated, distance);
        let ends = [first, self.b.binary(Binary::Add, first, distance)];
        let empty = self.b.compare_const(Compare::Eq, extent, 0);
        let [first, last] = ends.map(|end| {
            let position = self.b.binary(Binary::Sub, end, dim.lower);
            let inside = self.b.compare(Compare::Below, position, dim.extent);
            let ok = self.b.binary(Binary::Or, inside, empty);
            self.check_bounds(ok, end, dim, axis);
            position
        });
        (
            Dim {
                lower: one,
                extent,
                stride: self.b.binary(Binary::Mul, dim.stride, step),
                vector: None,
            },
            first,
            last,
        )
    }

    /// How many values `first:last:step` takes. All are `I64`.
    pub fn trips(&mut self, first: Value, last: Value, step: Value) -> Value {
        let span = self.b.binary(Binary::Sub, last, first);
        let span = self.b.binary(Binary::Add, span, step);
        let trips = self.b.binary(Binary::Div, span, step);
        self.b.binary_const(Binary::Max, trips, 0)
    }

    /// Whether the elements of a place are adjacent and in order.
    pub fn is_contiguous(&mut self, place: &Place<'a>) -> Value {
        let (mut all, mut empty) = (self.b.flag(!place.is_scattered()), self.b.flag(false));
        let mut wanted = self.element_bytes(place);
        for (index, dim) in place.dims.iter().enumerate() {
            let same = self.b.compare(Compare::Eq, dim.stride, wanted);
            let single = self.b.compare_const(Compare::Eq, dim.extent, 1);
            let fine = self.b.binary(Binary::Or, same, single);
            all = self.b.binary(Binary::And, all, fine);
            let none = self.b.compare_const(Compare::Eq, dim.extent, 0);
            empty = self.b.binary(Binary::Or, empty, none);
            let product = self.b.binary(Binary::Mul, wanted, dim.extent);
            // Where the next stride is this very product, the comparison can fold.
            let (func, next) = (self.b.func(), place.dims.get(index + 1).map(|next| next.stride));
            let is_product = |&next: &Value| {
                let (next, product) = (&func[next], &func[product]);
                next.op == Op::Binary(Binary::Mul)
                    && next.op == product.op
                    && next.args == product.args
            };
            wanted = next.filter(is_product).unwrap_or(product);
        }
        self.b.binary(Binary::Or, all, empty)
    }

    /// How many elements a place has.
    pub fn size(&mut self, place: &Place<'a>) -> Value {
        place.storage.unwrap_or_else(|| self.product(&place.extents()))
    }
}
