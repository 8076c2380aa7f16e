//! Descriptors: finding the one that holds an allocatable or a pointer, reading one, and writing one.

use std::mem::offset_of;

use cuf_abi::{CUF_ALLOCATOR_SHIFT, CufBounds, CufDescriptor, CufType};
use cuf_ir::{Access, Binary, Cast, Compare, FaultKind, Layout, Op, Ty, Value};
use cuf_sema::typed::{Deferred, ExprId, ExprKind, Memory, Storage, Type, VarId, descriptor_bytes};

use crate::call::Outcome;
use crate::mold::{Dynamic, Mold, is_unsized};
use crate::place::{Dim, Place};
use crate::{Lowerer, data};

const ELEMENT_BYTES: u64 = offset_of!(CufDescriptor, element_bytes) as u64;
const TAGS: u64 = offset_of!(CufDescriptor, version) as u64;
const HEAD: u64 = size_of::<CufDescriptor>() as u64;
const BOUNDS: u64 = size_of::<CufBounds>() as u64;

/// Where a descriptor is.
#[derive(Clone, Copy)]
pub(crate) struct Descriptor {
    pub address: Value,
    /// Nothing if it is assumed.
    pub rank: Option<usize>,
}

/// An allocatable or a data pointer.
#[derive(Clone)]
pub(crate) struct Held {
    pub descriptor: Descriptor,
    pub ty: Type,
    pub deferred: Deferred,
    /// Where it is allocated, or nothing for a dummy, whose actual decides.
    pub memory: Option<Memory>,
    /// The designator that names it, if one does.
    pub id: Option<ExprId>,
}

impl Held {
    pub fn new(address: Value, ty: &Type, deferred: Deferred, memory: Memory) -> Held {
        let descriptor = Descriptor { address, rank: Some(deferred.rank.into()) };
        Held { descriptor, ty: ty.clone(), deferred, memory: Some(memory), id: None }
    }
}

/// The attributes of an allocatable that the compiler makes for itself.
pub(crate) fn allocatable(rank: usize) -> Deferred {
    Deferred { pointer: false, rank: rank as u8, contiguous: true, length: true }
}

impl<'a> Lowerer<'a> {
    /// Whether an expression is an allocatable or a data pointer.
    pub fn deferred(&self, id: ExprId) -> Option<Deferred> {
        match &self.body.exprs[id].kind {
            ExprKind::Var(var) => self.body.vars[*var].deferred,
            ExprKind::Global(name) => self.file.declarations.globals[name].deferred,
            ExprKind::Component { base, index } => {
                self.types.components(&self.body.exprs[*base].ty)[*index].deferred
            }
            ExprKind::Call(call) => call.callee.deferred_result,
            _ => None,
        }
    }

    /// The allocatable or data pointer that an expression is, if it is one.
    pub fn held(&mut self, id: ExprId) -> Option<Held> {
        self.deferred(id)?;
        let held = match &self.body.exprs[id].kind {
            ExprKind::Var(var) => {
                self.check_present(*var);
                self.held_variable(*var)?
            }
            ExprKind::Global(name) => {
                let (global, address) =
                    (&self.file.declarations.globals[name], self.static_address(name));
                Held::new(address, &global.ty, global.deferred?, global.memory)
            }
            ExprKind::Component { base, index } => {
                let base = self.place(*base);
                self.held_component(&base, *index)?
            }
            ExprKind::Call(call) => match self.call_whole(call) {
                Outcome::Held(held) => held,
                _ => unreachable!("such a result comes in a descriptor"),
            },
            _ => return None,
        };
        Some(Held { id: Some(id), ..held })
    }

    pub fn held_variable(&self, id: VarId) -> Option<Held> {
        let var = &self.body.vars[id];
        Some(Held {
            deferred: var.deferred?,
            descriptor: self.descriptors[&id],
            ty: var.ty.clone(),
            memory: (var.storage == Storage::Local).then_some(var.memory),
            id: None,
        })
    }

    pub fn held_component(&mut self, base: &Place<'a>, index: usize) -> Option<Held> {
        let component = &self.types.components(&base.ty)[index];
        let deferred = component.deferred?;
        Some(Held::new(
            self.b.field(base.address, component.offset),
            &component.ty,
            deferred,
            component.memory,
        ))
    }

    /// The descriptor of an expression that names something of assumed rank.
    pub fn any_rank(&self, id: ExprId) -> Option<Descriptor> {
        match &self.body.exprs[id].kind {
            ExprKind::Var(var) => self.descriptors.get(var).copied().filter(|it| it.rank.is_none()),
            _ => None,
        }
    }

    /// An unallocated allocatable or a null pointer of the compiler's own.
    pub fn new_held(&mut self, ty: &Type, deferred: Deferred, memory: Memory) -> Held {
        let layout = self.types.object_layout(ty, &[], Some(deferred));
        let held = Held::new(self.b.slot(layout), ty, deferred, memory);
        self.reset(&held, memory);
        held
    }

    /// Gives a descriptor its first value.
    pub fn reset(&mut self, held: &Held, memory: Memory) {
        let value = self.types.initial(&held.ty, Some(held.deferred), memory, None);
        for (index, word) in (0..).zip(value.bytes.as_chunks().0) {
            let ty = if index == 0 { Ty::Ptr } else { Ty::I64 };
            let word = self.b.int(ty, i64::from_le_bytes(*word));
            self.put(held.descriptor.address, 8 * index, word);
        }
    }

    pub fn get(&mut self, address: Value, offset: u64, ty: Ty) -> Value {
        let field = self.b.field(address, offset);
        self.b.load(field, ty)
    }

    fn get_as(&mut self, access: Access, address: Value, offset: u64, ty: Ty) -> Value {
        let field = self.b.field(address, offset);
        self.b.emit(Op::Load(access), &[field], ty)
    }

    pub fn put(&mut self, address: Value, offset: u64, value: Value) {
        let field = self.b.field(address, offset);
        self.b.store(field, value);
    }

    pub fn is_allocated(&mut self, held: &Held) -> Value {
        let access = self.access_to_descriptor(held.id);
        let base = self.get_as(access, held.descriptor.address, 0, Ty::Ptr);
        self.b.compare_const(Compare::Ne, base, 0)
    }

    /// The `CufAllocator` that it allocates from, an `I32`.
    pub fn allocator_of(&mut self, held: &Held) -> Value {
        if let Some(memory) = held.memory {
            return self.b.int(Ty::I32, data::allocator(memory).into());
        }
        let extra =
            self.get(held.descriptor.address, offset_of!(CufDescriptor, extra) as u64, Ty::I8);
        let extra = self.b.cast(Cast::Unsigned, extra, Ty::I32);
        let shifted = self.b.binary_const(Binary::LShr, extra, CUF_ALLOCATOR_SHIFT.into());
        self.b.binary_const(Binary::And, shifted, 7)
    }

    pub fn set_element_bytes(&mut self, held: &Held, bytes: Value) {
        self.put(held.descriptor.address, ELEMENT_BYTES, bytes);
    }

    /// A descriptor's rank, an `I64`.
    pub fn rank_of(&mut self, descriptor: Descriptor) -> Value {
        if let Some(rank) = descriptor.rank {
            return self.b.long(rank as i64);
        }
        let rank = self.get(descriptor.address, offset_of!(CufDescriptor, rank) as u64, Ty::I8);
        self.b.cast(Cast::Unsigned, rank, Ty::I64)
    }

    /// Where the bounds of a dimension are, or with the rank where the addendum is.
    fn bounds_address(&mut self, descriptor: Descriptor, dimension: Value) -> Value {
        let offset = self.b.binary_const(Binary::Mul, dimension, BOUNDS as i64);
        let offset = self.b.binary_const(Binary::Add, offset, HEAD as i64);
        self.b.offset(descriptor.address, offset)
    }

    fn addendum(&mut self, descriptor: Descriptor) -> Value {
        let rank = self.rank_of(descriptor);
        self.bounds_address(descriptor, rank)
    }

    pub fn dim_of(&mut self, descriptor: Descriptor, dimension: Value) -> Dim<'a> {
        self.dim_as(Access::Plain, descriptor, dimension)
    }

    fn dim_as(&mut self, access: Access, descriptor: Descriptor, dimension: Value) -> Dim<'a> {
        let at = self.bounds_address(descriptor, dimension);
        let [lower, extent, stride] =
            [0, 8, 16].map(|offset| self.get_as(access, at, offset, Ty::I64));
        Dim { lower, extent, stride, vector: None }
    }

    /// The memory that a descriptor describes: with an assumed rank, just its first element.
    pub fn open(&mut self, descriptor: Descriptor, ty: &Type, contiguous: bool) -> Place<'a> {
        let access = self.access_to_descriptor(None);
        self.open_as(access, descriptor, ty, contiguous)
    }

    fn open_as(
        &mut self,
        access: Access,
        descriptor: Descriptor,
        ty: &Type,
        contiguous: bool,
    ) -> Place<'a> {
        let dynamic = Dynamic {
            bytes: is_unsized(ty)
                .then(|| self.get_as(access, descriptor.address, ELEMENT_BYTES, Ty::I64)),
            class: matches!(ty, Type::Class(_)).then(|| {
                let addendum = self.addendum(descriptor);
                let class = self.get_as(access, addendum, 0, Ty::Ptr);
                if *ty == Type::Class(None) {
                    return class;
                }
                let (known, declared) =
                    (self.b.compare_const(Compare::Ne, class, 0), self.type_table(ty));
                self.b.select(known, class, declared)
            }),
        };
        let (base, mold) =
            (self.get_as(access, descriptor.address, 0, Ty::Ptr), Mold { ty: ty.clone(), dynamic });
        let dims: Vec<_> = (0..descriptor.rank.unwrap_or(0))
            .map(|dimension| {
                let dimension = self.b.long(dimension as i64);
                self.dim_as(access, descriptor, dimension)
            })
            .collect();
        if contiguous {
            self.packed(base, mold, dims.iter().map(|dim| (dim.lower, dim.extent)))
        } else {
            Place { dims, ..Place::scalar(base, mold) }
        }
    }

    /// What an allocatable or a pointer holds. Its address is null if that is nothing.
    pub fn contents(&mut self, held: &Held) -> Place<'a> {
        let access = self.access_to_descriptor(held.id);
        self.open_as(access, held.descriptor, &held.ty, held.deferred.contiguous)
    }

    /// The same, checked to be something.
    pub fn dereference(&mut self, held: &Held, name: &str) -> Place<'a> {
        let place = self.contents(held);
        let there = self.b.compare_const(Compare::Ne, place.address, 0);
        let state = if held.deferred.pointer { "associated" } else { "allocated" };
        self.check(
            there,
            FaultKind::Allocation,
            name,
            &format!("`{name}` is used but is not {state}"),
            &[],
        );
        place
    }

    /// A new descriptor of a place, for a dummy of the type `ty`.
    pub fn describe(&mut self, place: &Place<'a>, ty: &Type, memory: Memory) -> Value {
        let rank = place.dims.len();
        // A callee that takes any type may look for an addendum where the place's own type has one.
        // A number has another type than its dummy only under `ignore_tkr`, and is described as it is.
        let ty = if *ty == Type::Assumed || !data::is_pointed_at(ty) { &place.ty } else { ty };
        let address = self.b.slot(Layout { size: descriptor_bytes(ty, rank), align: 8 });
        let tags = self.b.long(data::tags(ty, rank, None, memory));
        self.put(address, TAGS, tags);
        self.fill_descriptor(Descriptor { address, rank: Some(rank) }, ty, place, true);
        address
    }

    /// A copy of a descriptor of assumed rank, for a dummy with this mold. It has its `own_bounds` or
    /// counts from 1, and it may be of a copy of the elements that is `packed`.
    pub fn describe_any_rank(
        &mut self,
        from: Descriptor,
        mold: Mold,
        own_bounds: bool,
        packed: Option<&Place<'a>>,
    ) -> Value {
        let size = descriptor_bytes(&Type::Class(None), cuf_abi::CUF_MAX_RANK as usize);
        let copy = Descriptor { address: self.b.slot(Layout { size, align: 8 }), rank: None };
        let rank = self.rank_of(from);
        let bytes = self.b.binary_const(Binary::Mul, rank, BOUNDS as i64);
        let bytes = self.b.binary_const(Binary::Add, bytes, HEAD as i64);
        self.copy_bytes(copy.address, from.address, bytes, 8);
        let (addendum, class) =
            (self.addendum(copy), mold.dynamic.class.unwrap_or_else(|| self.b.int(Ty::Ptr, 0)));
        self.b.store(addendum, class);
        let stride = self.tally(0);
        if let Some(packed) = packed {
            let bytes = self.element_bytes(packed);
            self.b.store(stride.0, bytes);
            self.b.store(copy.address, packed.address);
        }
        self.for_each(&[rank], &mut |l, index| {
            let (at, one) = (l.bounds_address(copy, index[0]), l.b.long(1));
            if !own_bounds {
                l.put(at, offset_of!(CufBounds, lower) as u64, one);
            }
            if packed.is_some() {
                let (here, extent) = (l.b.load(stride.0, Ty::I64), l.dim_of(copy, index[0]).extent);
                l.put(at, offset_of!(CufBounds, stride) as u64, here);
                let next = l.b.binary(Binary::Mul, here, extent);
                l.b.store(stride.0, next);
            }
        });
        copy.address
    }

    /// Makes an allocatable or a pointer hold a place.
    pub fn hold(&mut self, held: &Held, place: &Place<'a>) {
        let sized = held.deferred.length || !matches!(held.ty, Type::Character(_));
        self.fill_descriptor(held.descriptor, &held.ty, place, sized);
    }

    fn fill_descriptor(
        &mut self,
        descriptor: Descriptor,
        ty: &Type,
        place: &Place<'a>,
        sized: bool,
    ) {
        let address = descriptor.address;
        self.b.store(address, place.address);
        if sized {
            let mold = self.recast(place, ty);
            let bytes = self.element_bytes(mold);
            self.put(address, ELEMENT_BYTES, bytes);
        }
        for (number, dim) in place.dims.iter().enumerate() {
            let open_ended = place.storage.is_some() && number + 1 == place.dims.len();
            let extent = if open_ended { self.b.long(-1) } else { dim.extent };
            for (word, value) in (0..).zip([dim.lower, extent, dim.stride]) {
                self.put(address, HEAD + BOUNDS * number as u64 + 8 * word, value);
            }
        }
        if let Type::Class(_) = ty {
            let (addendum, class) = (self.addendum(descriptor), self.dynamic_type(place));
            self.b.store(addendum, class);
            let code = match place.ty {
                Type::Class(None) => self.type_code(class),
                _ => self.b.int(Ty::I8, data::code(&place.ty)),
            };
            self.put(address, offset_of!(CufDescriptor, code) as u64, code);
        } else if data::has_addendum(ty) {
            let (addendum, null) = (self.addendum(descriptor), self.b.int(Ty::Ptr, 0));
            self.b.store(addendum, null);
        }
    }

    /// The `CufTypeCode` of a dynamic type, which is null for a `class(*)` that holds nothing.
    fn type_code(&mut self, class: Value) -> Value {
        let known = self.b.compare_const(Compare::Ne, class, 0);
        let other = self.b.int(Ty::I8, data::code(&Type::Class(None)));
        self.pick(known, |l| l.get(class, offset_of!(CufType, code) as u64, Ty::I8), other)
    }

    /// Makes an allocatable or a pointer hold nothing, and have its declared type again.
    pub fn forget(&mut self, held: &Held) {
        let null = self.b.int(Ty::Ptr, 0);
        self.b.store(held.descriptor.address, null);
        if held.deferred.length || matches!(held.ty, Type::Class(_)) {
            let bytes = self.b.long(self.types.layout(&held.ty).size as i64);
            self.set_element_bytes(held, bytes);
        }
        if let Type::Class(_) = held.ty {
            let addendum = self.addendum(held.descriptor);
            self.b.store(addendum, null);
        }
    }

    /// How many elements a descriptor of any rank describes.
    pub fn size_of_any_rank(&mut self, descriptor: Descriptor) -> Value {
        let (size, rank) = (self.tally(1), self.rank_of(descriptor));
        self.for_each(&[rank], &mut |l, index| {
            let (so_far, extent) =
                (l.b.load(size.0, Ty::I64), l.dim_of(descriptor, index[0]).extent);
            let more = l.b.binary(Binary::Mul, so_far, extent);
            l.b.store(size.0, more);
        });
        self.b.load(size.0, Ty::I64)
    }

    /// The elements that a descriptor of any rank describes, as one dimension.
    pub fn flatten(&mut self, descriptor: Descriptor, ty: &Type) -> Place<'a> {
        let (mut place, size) =
            (self.open(descriptor, ty, false), self.size_of_any_rank(descriptor));
        let offsets = crate::array::Array::new(Type::Integer(8), vec![size], move |l, at| {
            let (left, offset, rank) = (l.tally(0), l.tally(0), l.rank_of(descriptor));
            l.b.store(left.0, at[0]);
            l.for_each(&[rank], &mut |l, index| {
                let (dim, position) = (l.dim_of(descriptor, index[0]), l.b.load(left.0, Ty::I64));
                let (here, rest) = (
                    l.b.binary(Binary::Rem, position, dim.extent),
                    l.b.binary(Binary::Div, position, dim.extent),
                );
                let bytes = l.b.binary(Binary::Mul, here, dim.stride);
                l.count(offset, bytes);
                l.b.store(left.0, rest);
            });
            l.b.load(offset.0, Ty::I64).into()
        });
        let one = self.b.long(1);
        place.dims = vec![Dim { lower: one, extent: size, stride: one, vector: Some(offsets) }];
        place
    }

    /// Whether the elements that a descriptor of any rank describes are adjacent and in order.
    pub fn is_any_rank_contiguous(&mut self, descriptor: Descriptor) -> Value {
        let (expected, gaps, rank) = (self.tally(0), self.tally(0), self.rank_of(descriptor));
        let bytes = self.get(descriptor.address, ELEMENT_BYTES, Ty::I64);
        self.b.store(expected.0, bytes);
        self.for_each(&[rank], &mut |l, index| {
            let (dim, wanted) = (l.dim_of(descriptor, index[0]), l.b.load(expected.0, Ty::I64));
            let (apart, several) = (
                l.b.compare(Compare::Ne, dim.stride, wanted),
                l.b.compare_const(Compare::Ne, dim.extent, 1),
            );
            let gap = l.b.binary(Binary::And, apart, several);
            let gap = l.b.cast(Cast::Unsigned, gap, Ty::I64);
            l.count(gaps, gap);
            let next = l.b.binary(Binary::Mul, wanted, dim.extent);
            l.b.store(expected.0, next);
        });
        let [none, empty] = [gaps, expected].map(|tally| {
            let value = self.b.load(tally.0, Ty::I64);
            self.b.compare_const(Compare::Eq, value, 0)
        });
        self.b.binary(Binary::Or, none, empty)
    }
}
