//! Designators: where a variable, element, section or component lies.

use std::hash::{DefaultHasher, Hash, Hasher};

use cuf_ir::{Access, Binary, Compare, FaultKind, Global, Layout, Op, Space, Symbol, Ty, Value};
use cuf_sema::typed::{self, ExprId, ExprKind, Type, VarId};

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

    pub fn lower_bounds(&self) -> Vec<Value> {
        self.dims.iter().map(|dim| dim.lower).collect()
    }

    /// The lower bound and extent of each dimension.
    pub fn bounds(&self) -> Vec<(Value, Value)> {
        self.dims.iter().map(|dim| (dim.lower, dim.extent)).collect()
    }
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

    /// An offset in bytes, moved on by `position` strides.
    pub fn advance(&mut self, offset: Value, position: Value, stride: Value) -> Value {
        let bytes = self.b.binary(Binary::Mul, position, stride);
        self.b.binary(Binary::Add, offset, bytes)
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
