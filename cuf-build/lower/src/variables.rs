//! Gives each variable of a scope its place, and then its first value.

use cuf_ir::{Binary, Cast, Compare, FaultKind, Global, Space, Special, Ty, Value};
use cuf_sema::typed::{Dummy, ExprId, Intent, Linkage, Passing, Storage, VarId};

use crate::convention::UNKNOWN_STORAGE;
use crate::descriptor::{Descriptor, Held};
use crate::mold::Mold;
use crate::place::{Dim, Place};
use crate::{Lowerer, data};

impl<'a> Lowerer<'a> {
    pub fn declare(&mut self, vars: &[VarId]) {
        for &id in vars {
            let var = &self.body.vars[id];
            if !matches!(var.storage, Storage::Associate(_)) {
                self.locate(var.span);
            }
            match (var.storage, var.deferred) {
                (Storage::Host(_) | Storage::Pointee(_), _) => {}
                (Storage::Associate(selector), _) => self.associate(id, selector),
                (Storage::Dummy(position), _) if self.on_host => self.host_dummy(id, position),
                (Storage::Dummy(position), Some(_)) => self.lent_descriptor(id, position),
                (_, Some(_)) if !self.on_host && Some(id) == self.procedure.result => {
                    self.lent_descriptor(id, self.procedure.dummies.len())
                }
                (Storage::Dummy(position), _) => {
                    let place = self.dummy(
                        id,
                        &self.procedure.signature.dummies[position],
                        self.first_param(position),
                    );
                    self.places.insert(id, place);
                }
                _ if self.on_host && Some(id) == self.procedure.result && self.host_result(id) => {}
                (_, Some(deferred)) => {
                    let (held, mold) =
                        (self.new_held(&var.ty, deferred, var.memory), self.declared_mold(id));
                    self.declare_held(id, &held, &mold);
                    if !deferred.pointer {
                        self.deallocate_at_exit(&held, self.finalizes_locals(id));
                    }
                }
                (Storage::Local | Storage::Shared, None) => {
                    let place = self.local(id);
                    self.places.insert(id, place);
                }
            }
            if let Some(place) = self.places.get_mut(&id) {
                place.volatile |= var.volatile;
            }
        }
    }

    /// The variables of a main program are saved, so their end is not the language's. They are freed all the same.
    fn finalizes_locals(&self, id: VarId) -> bool {
        self.procedure.signature.linkage != Linkage::Program
            || !self.procedure.scope.vars.contains(&id)
    }

    pub fn declared_mold(&mut self, id: VarId) -> Mold {
        let var = &self.body.vars[id];
        var.length.map_or_else(|| Mold::from(&var.ty), |length| self.text_mold(length))
    }

    pub fn declare_held(&mut self, id: VarId, held: &Held, mold: &Mold) {
        self.descriptors.insert(id, held.descriptor);
        if let Some(length) = mold.dynamic.bytes {
            self.set_element_bytes(held, length);
        }
    }

    fn associate(&mut self, id: VarId, selector: ExprId) {
        let var = &self.body.vars[id];
        let mut place = if let Some(any) = self.any_rank(selector) {
            // A name with no dimensions may still be of any rank, and one of rank 0 can be read as such.
            let rank = var.deferred.map_or(var.dims.len(), |deferred| deferred.rank.into());
            let descriptor = Descriptor { rank: Some(rank).filter(|&rank| rank > 0), ..any };
            if var.deferred.is_some() || rank == 0 {
                self.descriptors.insert(id, descriptor);
            }
            let mut place = self.open(descriptor, &self.body.exprs[selector].ty, false);
            if var.deferred.is_none() && self.deferred(selector).is_none() {
                place.dims.iter_mut().for_each(|dim| dim.lower = self.b.long(1));
            }
            if rank == 1 {
                // Under `rank (*)` the elements are one sequence, of a length that nobody knows.
                let (first, actual) =
                    (self.open(any, &self.body.exprs[selector].ty, false), self.rank_of(any));
                let (one, dim) = (self.b.compare_const(Compare::Eq, actual, 1), &mut place.dims[0]);
                let counted = self.b.compare_const(Compare::Ne, dim.extent, -1);
                let (counted, unknown) =
                    (self.b.binary(Binary::And, one, counted), self.b.long(UNKNOWN_STORAGE));
                dim.extent = self.b.select(counted, dim.extent, unknown);
                place.dynamic = first.dynamic;
            }
            place
        } else {
            let named = self.is_variable(selector) && self.vectors(selector).is_empty();
            let mut place = if named { self.place(selector) } else { self.copy_of(selector) };
            self.rebase(&mut place, selector);
            place
        };
        if place.ty != var.ty {
            place = self.view(place, &var.ty);
        }
        if var.deferred.is_none() {
            self.places.insert(id, place);
        }
    }

    /// The value of an expression, in a temporary.
    pub fn copy_of(&mut self, id: ExprId) -> Place<'a> {
        let value = self.value(id);
        self.in_memory(&value)
    }

    /// The lower bound and extent of each dimension. An extent that is not declared is 1.
    pub fn bounds(&mut self, id: VarId) -> Vec<(Value, Value)> {
        self.evaluate_bounds(&self.body.vars[id].dims)
    }

    /// A Cray pointee, where its pointer says that it is now.
    pub fn pointee(&mut self, id: VarId, pointer: ExprId) -> Place<'a> {
        let (address, mold) = (self.long(pointer), self.declared_mold(id));
        let first = Place::scalar(self.b.cast(Cast::Bits, address, Ty::Ptr), mold);
        let (each, bytes) = (self.element_bytes(&first), self.b.long(UNKNOWN_STORAGE));
        let each = self.b.binary_const(Binary::Max, each, 1);
        let storage = self.b.binary(Binary::Div, bytes, each);
        self.sequence(id, &first, storage)
    }

    /// An allocatable or pointer of device code whose descriptor is the caller's: a dummy, or the result.
    fn lent_descriptor(&mut self, id: VarId, position: usize) {
        let address = self.b.param(self.first_param(position));
        let rank = self.body.vars[id].deferred.map(|deferred| deferred.rank.into());
        self.descriptors.insert(id, Descriptor { address, rank });
        if self.procedure.signature.dummies.get(position).is_some_and(|dummy| dummy.optional) {
            let present = self.b.compare_const(Compare::Ne, address, 0);
            self.present.insert(id, present);
        }
    }

    fn dummy(&mut self, id: VarId, dummy: &Dummy, first: u32) -> Place<'a> {
        let (param, ty) = (self.b.param(first), &self.body.vars[id].ty);
        if dummy.optional {
            let witness =
                if dummy.passing == Passing::Value { self.b.param(first + 1) } else { param };
            let present = self.b.compare_const(Compare::Ne, witness, 0);
            self.present.insert(id, present);
        }
        match dummy.passing {
            Passing::Reference => Place::scalar(param, ty),
            // The linker gives a kernel a copy only if it writes there.
            Passing::Value if data::is_aggregate(ty) && self.is_kernel() => {
                Place::scalar(param, ty)
            }
            Passing::Value => {
                let copy = self.temporary(ty);
                let value = if data::is_aggregate(ty) {
                    self.load(&Place::scalar(param, ty))
                } else {
                    self.unpack(param, ty).into()
                };
                self.store(&copy, value);
                copy
            }
            Passing::Sequence { .. } => {
                let storage = self.b.param(first + 1);
                self.sequence(id, &Place::scalar(param, ty), storage)
            }
            Passing::AssumedShape { contiguous, .. } => {
                let mut place = Place::scalar(param, ty);
                for (index, (lower, _)) in (0..).zip(self.bounds(id)) {
                    let [extent, stride] =
                        [1, 2].map(|offset| self.b.param(first + 2 * index + offset));
                    place.dims.push(Dim { lower, extent, stride, vector: None });
                }
                if contiguous { self.packed(param, ty, place.bounds()) } else { place }
            }
            Passing::Deferred(_) | Passing::AssumedRank { .. } => {
                unreachable!("these come in a descriptor")
            }
        }
    }

    /// An explicit-shape or assumed-size array over `storage` elements, checked to fit in them.
    pub fn sequence(&mut self, id: VarId, first: &Place<'a>, storage: Value) -> Place<'a> {
        let var = &self.body.vars[id];
        let bounds = self.bounds(id);
        let mut place = self.packed(first.address, first, bounds);
        let (name, declared) = (&var.name, self.size(&place));
        let (fits, message) = if var.dims.last().is_some_and(|dim| dim.upper.is_none()) {
            place.storage = Some(storage);
            place.dims.iter_mut().last().into_iter().for_each(|dim| dim.extent = storage);
            let column = self.bytes(first, declared);
            (
                self.b.compare_const(Compare::Below, column, 1 << 60),
                format!("the leading extents of `{name}` are too large for any memory"),
            )
        } else {
            let fits = self.b.compare(Compare::BelowEq, declared, storage);
            (
                fits,
                format!(
                    "`{name}` is declared with {{0}} elements, but its argument has only {{1}}"
                ),
            )
        };
        let absent = self.present.get(&id).map(|&present| self.b.not(present));
        let ok = absent.map_or(fits, |absent| self.b.binary(Binary::Or, fits, absent));
        // A kernel's is made once, at the launch, so it is worth having in every build.
        if self.file.options.checked || self.is_kernel() {
            self.require(ok, FaultKind::ArraySize, name, &message, &[declared, storage]);
        }
        place
    }

    fn local(&mut self, id: VarId) -> Place<'a> {
        let var = &self.body.vars[id];
        let ty = &var.ty;
        if !self.on_host
            && Some(id) == self.procedure.result
            && self.b.func().header.result == Ty::Void
        {
            let first = self.first_param(self.procedure.dummies.len());
            let address = self.b.param(first);
            if var.dims.is_empty() {
                return Place::scalar(address, ty);
            }
            let storage = self.b.param(first + 1);
            return self.sequence(id, &Place::scalar(address, ty), storage);
        }
        if var.storage == Storage::Local {
            let (mold, bounds) = (self.declared_mold(id), self.bounds(id));
            let count = self.product(&bounds.iter().map(|&(_, extent)| extent).collect::<Vec<_>>());
            let address = self.allocate_in(var.memory, &mold, count, &var.name);
            return self.packed(address, mold, bounds);
        }
        let dynamic_shared = self.b.special(Special::DynamicShared);
        if var.dims.last().is_some_and(|dim| dim.upper.is_none()) {
            let bytes = self.shared_bytes();
            let storage =
                self.b.binary_const(Binary::Div, bytes, self.types.layout(ty).size.max(1) as i64);
            return self.sequence(id, &Place::scalar(dynamic_shared, ty), storage);
        }
        let bounds = self.bounds(id);
        let mut place = self.packed(dynamic_shared, ty, bounds);
        let count = self.size(&place);
        if let Some(count) = self.b.known(count).filter(|_| self.has_fixed_size(id)) {
            let symbol = format!(
                "{}.{}.{}",
                crate::symbol(&self.procedure.signature.name),
                var.name,
                id.into_raw()
            );
            let layout = self.types.array_layout(ty, count as u64);
            place.address = self.global(symbol.into(), || Global {
                name: var.name.clone(),
                space: Space::Shared,
                layout,
                initial: Vec::new(),
                links: Vec::new(),
                linkage: cuf_ir::Linkage::Private,
            });
        }
        place
    }

    fn shared_bytes(&mut self) -> Value {
        let bytes = self.b.special(Special::SharedBytes);
        self.b.cast(Cast::Unsigned, bytes, Ty::I64)
    }

    /// Lays automatic shared arrays end to end, the most aligned first so that none needs padding.
    pub fn place_automatic_shared(&mut self, vars: &[VarId]) {
        let mut vars = vars.to_vec();
        vars.retain(|&id| {
            self.body.vars[id].storage == Storage::Shared
                && !self.has_fixed_size(id)
                && self.places[&id].storage.is_none()
        });
        vars.sort_by_key(|&id| std::cmp::Reverse(self.types.layout(&self.body.vars[id].ty).align));
        let mut end = self.b.long(0);
        for id in vars {
            let (var, mut place) = (&self.body.vars[id], self.places[&id].clone());
            self.locate(var.span);
            place.address = self.b.offset(place.address, end);
            let count = self.size(&place);
            let (bytes, given) = (self.bytes(&var.ty, count), self.shared_bytes());
            end = self.b.binary(Binary::Add, end, bytes);
            let fits = self.b.compare(Compare::BelowEq, end, given);
            let message = format!(
                "shared array `{}` ends {{0}} bytes into the dynamic shared memory, but the launch has {{1}}; raise it with `Launch::shared_bytes`",
                var.name
            );
            self.require(fits, FaultKind::SharedMemory, &var.name, &message, &[end, given]);
            self.places.insert(id, place);
        }
    }

    /// Gives locals their first value, and `intent(out)` dummies a new one.
    pub fn initialize(&mut self, vars: &[VarId]) {
        for &id in vars {
            let var = &self.body.vars[id];
            match var.storage {
                // A host function's result in its caller's memory has its value already.
                Storage::Local
                    if Some(id) == self.procedure.result
                        && self.roles.contains(&crate::convention::Role::Result) =>
                {
                    self.free_result_on_fault(id)
                }
                Storage::Local if var.deferred.is_none() => {
                    self.locate(var.span);
                    let (place, finalize) = (self.places[&id].clone(), self.finalizes_locals(id));
                    // Programs count on other compilers' giving the main program static storage.
                    if self.on_host && var.memory.is_device() {
                        self.initialize_in(var.memory, &place);
                    } else {
                        self.first_value(&place, !finalize);
                    }
                    let is_callers = !self.on_host && Some(id) == self.procedure.result;
                    if self.types.needs_destroying(&var.ty) && !is_callers {
                        self.guard_values(&place);
                        let finalize = self.b.flag(finalize);
                        self.defer(move |l| l.destroy(&place, finalize));
                    }
                }
                // Every thread of a kernel would reset the whole argument, under the others' feet.
                Storage::Dummy(position)
                    if !self.is_kernel()
                        && self.procedure.signature.dummies[position].intent
                            == Some(Intent::Out) =>
                {
                    self.locate(var.span);
                    let present =
                        self.present.get(&id).copied().unwrap_or_else(|| self.b.flag(true));
                    self.when(present, |l| l.undefine(id));
                }
                _ => {}
            }
        }
    }

    /// Applies default initialization to fresh memory. Without any, a checked build zeroes it.
    pub fn first_value(&mut self, place: &Place<'a>, always_zero: bool) {
        if self.types.has_default(&place.ty) {
            self.initialize_default(place);
        } else if self.file.options.checked || always_zero {
            let count = self.size(place);
            self.clear(place.address, place, count);
        }
    }

    fn undefine(&mut self, id: VarId) {
        let (ty, finalize) = (&self.body.vars[id].ty, self.b.flag(true));
        if let Some(held) = self.held_variable(id) {
            if !held.deferred.pointer {
                self.deallocate_if_allocated(&held, finalize);
            }
        } else if self.places[&id].storage.is_none()
            && (self.types.has_default(ty) || self.types.needs_destroying(ty))
        {
            let place = match self.descriptors.get(&id) {
                Some(&any_rank) => self.flatten(any_rank, ty),
                None => self.places[&id].clone(),
            };
            self.destroy(&place, finalize);
            self.initialize_in(self.body.vars[id].memory, &place);
        }
    }
}
