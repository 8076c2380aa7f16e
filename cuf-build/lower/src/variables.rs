//! Gives each variable of a scope its place, and then its first value.

use cuf_ir::{Binary, Cast, Compare, FaultKind, Global, Op, Site, Space, Special, Ty, Value};
use cuf_sema::typed::{Bounds, Dummy, ExprId, Intent, Passing, Storage, Type, VarId};

use crate::array::Array;
use crate::place::{Dim, Place};
use crate::{Lowerer, data};

impl<'a> Lowerer<'a> {
    pub fn declare(&mut self, vars: &[VarId]) {
        for &id in vars {
            let var = &self.body.vars[id];
            let mut place = match var.storage {
                Storage::Associate(selector) => {
                    let mut place = if self.is_variable(selector) {
                        self.place(selector)
                    } else {
                        self.copy_of(selector)
                    };
                    self.rebase(&mut place, selector);
                    place
                }
                Storage::Dummy(position) => {
                    self.locate(var.span);
                    self.dummy(
                        id,
                        &self.procedure.signature.dummies[position],
                        self.first_param(position),
                    )
                }
                Storage::Local | Storage::Shared => {
                    self.locate(var.span);
                    self.local(id)
                },
                _ => unreachable!("only host code has this")
            };
            place.volatile |= var.volatile;
            self.places.insert(id, place);
        }
    }

    /// The value of an expression, in a temporary.
    pub fn copy_of(&mut self, id: ExprId) -> Place<'a> {
        let value = self.value(id);
        self.materialize(&value)
    }

    /// The lower bound and extent of each dimension. An extent that is not declared is 1.
    pub fn bounds(&mut self, id: VarId) -> Vec<(Value, Value)> {
        let (dims, one) = (&self.body.vars[id].dims, self.b.long(1));
        let bounds = |dim: &Bounds| {
            let lower = dim.lower.map_or(one, |lower| self.long(lower));
            let upper = dim.upper.map_or(lower, |upper| self.long(upper));
            (lower, self.trips(lower, upper, one))
        };
        dims.iter().map(bounds).collect()
    }

    fn dummy(&mut self, id: VarId, dummy: &Dummy, first: u32) -> Place<'a> {
        let (param, ty) = (self.b.param(first), &dummy.ty);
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
                self.sequence(id, param, storage)
            }
            Passing::AssumedShape { contiguous, .. } => {
                let mut place = Place::scalar(param, ty);
                for (index, (lower, _)) in (0..).zip(self.bounds(id)) {
                    let [extent, stride] =
                        [1, 2].map(|offset| self.b.param(first + 2 * index + offset));
                    place.dims.push(Dim { lower, extent, stride, vector: None });
                }
                if contiguous {
                    self.packed(param, ty, place.dims.iter().map(|dim| (dim.lower, dim.extent)))
                } else {
                    place
                }
            },
            _ => unreachable!("only host code has this")
        }
    }

    /// An explicit-shape or assumed-size array over `storage` elements, checked to fit in them.
    fn sequence(&mut self, id: VarId, address: Value, storage: Value) -> Place<'a> {
        let var = &self.body.vars[id];
        let bounds = self.bounds(id);
        let mut place = self.packed(address, &var.ty, bounds);
        let (name, declared) = (&var.name, self.size(&place));
        let (fits, message) = if var.dims.last().is_some_and(|dim| dim.upper.is_none()) {
            place.storage = Some(storage);
            place.dims.iter_mut().last().into_iter().for_each(|dim| dim.extent = storage);
            let column = self.bytes(&var.ty, declared);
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
            self.b.check(ok, Site::new(FaultKind::ArraySize, name, message), &[declared, storage]);
        }
        place
    }

    fn local(&mut self, id: VarId) -> Place<'a> {
        let var = &self.body.vars[id];
        let ty = &var.ty;
        if Some(id) == self.procedure.result && self.b.func().header.result == Ty::Void {
            let first = self.first_param(self.procedure.dummies.len());
            let address = self.b.param(first);
            if var.dims.is_empty() {
                return Place::scalar(address, ty);
            }
            let storage = self.b.param(first + 1);
            return self.sequence(id, address, storage);
        }
        let dynamic_shared = self.b.special(Special::DynamicShared);
        if var.storage == Storage::Shared && var.dims.last().is_some_and(|dim| dim.upper.is_none())
        {
            let bytes = self.shared_bytes();
            let storage =
                self.b.binary_const(Binary::Div, bytes, self.types.layout(ty).size.max(1) as i64);
            return self.sequence(id, dynamic_shared, storage);
        }
        let bounds = self.bounds(id);
        let mut place = self.packed(dynamic_shared, ty, bounds);
        let count = self.size(&place);
        if var.storage == Storage::Local {
            place.address = self.allocate(ty, count, &var.name);
        } else if let Some(count) = self.b.known(count).filter(|_| self.has_fixed_size(id)) {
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
            self.b.check(
                fits,
                Site::new(FaultKind::SharedMemory, &var.name, message),
                &[end, given],
            );
            self.places.insert(id, place);
        }
    }

    /// Applies default initialization and, in a checked build, zeroes the other locals.
    pub fn initialize(&mut self, vars: &[VarId]) {
        for &id in vars {
            let (var, place) = (&self.body.vars[id], self.places[&id].clone());
            let fresh = match var.storage {
                Storage::Local => true,
                // Every thread of a kernel would reset the whole argument, under the others' feet.
                Storage::Dummy(position) => {
                    !self.is_kernel()
                        && place.storage.is_none()
                        && self.procedure.signature.dummies[position].intent == Some(Intent::Out)
                }
                Storage::Shared | Storage::Associate(_) => false,
                _ => unreachable!("only host code has this"),
            };
            if !fresh {
                continue;
            }
            self.locate(var.span);
            if self.types.has_default(&var.ty) {
                let bytes = self.types.default_value(&var.ty).bytes;
                let value = Array::scalar(&var.ty, self.structure(&var.ty, bytes));
                let present = self.present.get(&id).copied().unwrap_or_else(|| self.b.flag(true));
                self.when(present, |l| l.fill(&place, &value));
            } else if self.file.options.checked && var.storage == Storage::Local {
                let count = self.size(&place);
                self.clear(place.address, &var.ty, count);
            }
        }
    }

    pub fn clear(&mut self, address: Value, ty: &Type, count: Value) {
        let bytes = self.bytes(ty, count);
        self.b.emit(Op::Clear(self.types.layout(ty).align as u32), &[address, bytes], Ty::Void);
    }
}
