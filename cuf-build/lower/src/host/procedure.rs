//! A host procedure's entries, and how its dummies and its result come from their parameters.

use cuf_ir::{Behavior, Binary, Compare, FaultKind, Header, HostHeader, Op, Ty, Value};
use cuf_sema::typed::{Dummy, Linkage, Memory, Passing, Procedure, Signature, Type, VarId};

use super::frame::Frame;
use super::plain_abi;
use crate::array::Scalar;
use crate::convention::{Carried, Convention, Entry, Returned, Role, UNKNOWN_STORAGE, carried};
use crate::descriptor::{Descriptor, Held, allocatable};
use crate::mold::Mold;
use crate::place::Place;
use crate::{Lowerer, data};

/// An internal procedure's host.
type Host<'h, 'a> = (&'a Procedure, &'h Frame<'a>);

impl<'a> Lowerer<'a> {
    pub fn host_procedure(&mut self, procedure: &'a Procedure, host: Option<Host<'_, 'a>>) {
        let signature = as_defined(procedure);
        let [plain, mut full] = [Entry::Plain, Entry::Full]
            .map(|entry| self.types.convention_within(&signature, entry, host.is_some()));
        let program = signature.linkage == Linkage::Program;
        if program {
            full.abi = plain_abi([Ty::I32, Ty::Ptr], Ty::I32, Behavior::Any);
        }
        self.start_entry(procedure, &full, host.is_some());
        if program {
            let args = [0, 1].map(|index| self.b.param(index));
            self.external("cuf_program_start", &args, Ty::Void, Behavior::Any);
        }
        if let Some((_, frame)) = host {
            let address = self.param(Role::Frame).expect("an internal procedure takes its frame");
            self.open_frame(frame, address);
        }
        let mut frame = Frame::default();
        self.scoped(|l| {
            l.declare(&procedure.scope.vars);
            if !procedure.internals.is_empty() {
                frame = l.make_frame();
            }
            l.run(&procedure.scope);
        });
        let result = match program {
            true => Some(self.external("cuf_program_end", &[], Ty::I32, Behavior::Any)),
            false => self.result_value(),
        };
        self.finish(result);
        if plain.symbol != full.symbol && host.is_none_or(|(_, frame)| frame.is_lent) {
            self.plain_entry(procedure, &plain, &full, host);
        }
        for internal in &procedure.internals {
            self.host_procedure(internal, Some((procedure, &frame)));
        }
    }

    fn start_entry(&mut self, procedure: &'a Procedure, convention: &Convention, internal: bool) {
        let (params, result) = convention.abi.in_ir();
        let first = (params.len() - convention.abi.params.len()) as u32;
        let exclusive = |role: &Role| match *role {
            Role::Argument(position) => {
                let (dummy, var) = (
                    &procedure.signature.dummies[position],
                    &procedure.body.vars[procedure.dummies[position]],
                );
                carried(&procedure.signature, dummy) == Carried::Address
                    && !dummy.target
                    && !var.volatile
                    && dummy.ty != Type::Procedure
            }
            Role::Result => true,
            _ => false,
        };
        let restrict = (first..)
            .zip(&convention.roles)
            .filter(|(_, role)| exclusive(role))
            .map(|(index, _)| index);
        let linkage = if internal && convention.symbol.starts_with(|c| c != cuf_ir::FOREIGN) {
            cuf_ir::Linkage::Private
        } else {
            cuf_ir::Linkage::Public
        };
        let header = Header {
            symbol: convention.symbol.clone(),
            name: cuf_sema::short_name(&procedure.signature.name).to_owned(),
            loc: self.file.loc(procedure.span, &mut self.unit),
            params,
            result,
            prototype: String::new(),
            no_inline: procedure.no_inline,
            kernel: None,
            host: Some(HostHeader {
                abi: convention.abi.clone(),
                linkage,
                restrict: restrict.collect(),
            }),
        };
        self.procedure = procedure;
        self.start(header);
        let roles =
            (first > 0).then_some(Role::Result).into_iter().chain(convention.roles.iter().copied());
        self.roles = roles.collect();
        self.returned = convention.returned;
    }

    fn param(&mut self, role: Role) -> Option<Value> {
        self.roles.iter().position(|&it| it == role).map(|index| self.b.param(index as u32))
    }

    fn plain_entry(
        &mut self,
        procedure: &'a Procedure,
        plain: &Convention,
        full: &Convention,
        host: Option<Host<'_, 'a>>,
    ) {
        self.start_entry(procedure, plain, host.is_some());
        let mut args = vec![self.b.emit(Op::Global(full.symbol.clone()), &[], Ty::Ptr)];
        args.extend((0..self.roles.len() as u32).map(|index| self.b.param(index)));
        for role in &full.roles[plain.roles.len()..] {
            args.push(match (role, host) {
                (Role::Frame, Some((host, _))) => {
                    let current = self.current_frame(host);
                    self.b.load(current, Ty::Ptr)
                }
                _ => self.b.long(UNKNOWN_STORAGE),
            });
        }
        let ty = self.b.func().header.result;
        let result = self.b.emit(Op::Invoke(full.abi.clone()), &args, ty);
        self.finish((ty != Ty::Void).then_some(result));
    }

    pub fn host_dummy(&mut self, id: VarId, position: usize) {
        let signature = &self.procedure.signature;
        let (dummy, var) = (&signature.dummies[position], &self.body.vars[id]);
        let param = self.param(Role::Argument(position)).expect("each dummy has a parameter");
        let mut present = self.b.flag(true);
        if dummy.optional {
            let witness = self.param(Role::Present(position)).unwrap_or(param);
            present = self.b.compare_const(Compare::Ne, witness, 0);
            self.present.insert(id, present);
        }
        let declared = var.length.map(|length| self.text_mold(length));
        let place = match carried(signature, dummy) {
            Carried::Value if data::is_aggregate(&dummy.ty) && self.b.ty(param) == Ty::Ptr => {
                self.copy_of_argument(&Place::scalar(param, &dummy.ty), present)
            }
            Carried::Value => {
                let copy = self.temporary(&dummy.ty);
                self.b.store(copy.address, param);
                copy
            }
            Carried::Address => {
                let given = self.param(Role::Length(position));
                let mold = match (&dummy.ty, given) {
                    (Type::Character(None), Some(length)) => declared.unwrap_or(Mold::text(length)),
                    // Nothing can ask for its size, so it counts as bytes.
                    (Type::Assumed, _) => Mold { ty: Type::Assumed, ..Mold::text(self.b.long(1)) },
                    _ => Mold::from(&dummy.ty),
                };
                match dummy.passing {
                    Passing::Sequence { .. } => {
                        self.host_sequence(id, position, &Place::scalar(param, mold))
                    }
                    _ => self.scalar_dummy(Place::scalar(param, mold), dummy, given, present),
                }
            }
            Carried::Descriptor => match self.described_dummy(id, position, param, present) {
                Some(place) => declared.into_iter().fold(place, Place::with),
                None => return,
            },
        };
        let place = if var.copied { self.own_copy(place, present, &var.name) } else { place };
        self.places.insert(id, place);
    }

    /// A copy of an argument whose size is not constant, with the same bounds.
    fn own_copy(&mut self, original: Place<'a>, present: Value, name: &str) -> Place<'a> {
        let held = self.new_held(&original.ty, allocatable(original.dims.len()), Memory::Host);
        self.deallocate_at_exit(&held, false);
        self.when(present, |l| {
            let bounds = original.bounds();
            let copy = l.allocate_held(&held, &Mold::from(&original), &bounds, name, None);
            let value = l.read(original);
            l.fill(&copy, &value);
        });
        self.contents(&held)
    }

    fn copy_of_argument(&mut self, original: &Place<'a>, present: Value) -> Place<'a> {
        let copy = self.temporary(original);
        self.when(present, |l| {
            let value = l.load(original);
            l.store(&copy, value);
        });
        copy
    }

    fn scalar_dummy(
        &mut self,
        place: Place<'a>,
        dummy: &Dummy,
        given: Option<Value>,
        present: Value,
    ) -> Place<'a> {
        // C often calls an external procedure without its hidden lengths.
        if let Some(given) = given.filter(|_| self.procedure.signature.linkage != Linkage::External)
        {
            let (declared, absent) = (self.element_bytes(&place), self.b.not(present));
            let fits = self.b.compare(Compare::Le, declared, given);
            let (ok, name) = (self.b.binary(Binary::Or, fits, absent), &dummy.name);
            let message = format!(
                "`{name}` is declared with {{0}} characters, but its argument has only {{1}}"
            );
            self.check(ok, FaultKind::ArraySize, name, &message, &[declared, given]);
        }
        if dummy.passing == Passing::Value { self.copy_of_argument(&place, present) } else { place }
    }

    fn host_sequence(&mut self, id: VarId, position: usize, first: &Place<'a>) -> Place<'a> {
        let bytes = self.param(Role::Storage(position)).expect("the full entry takes the storage");
        let (each, unknown) = (self.element_bytes(first), self.b.long(UNKNOWN_STORAGE));
        let (empty, divisor) =
            (self.b.compare_const(Compare::Eq, each, 0), self.b.binary_const(Binary::Max, each, 1));
        let elements = self.b.binary(Binary::Div, bytes, divisor);
        let elements = self.b.select(empty, unknown, elements);
        self.sequence(id, first, elements)
    }

    /// The place of a dummy that comes in a descriptor, unless it is allocatable or a pointer.
    fn described_dummy(
        &mut self,
        id: VarId,
        position: usize,
        param: Value,
        present: Value,
    ) -> Option<Place<'a>> {
        let (dummy, mut address) = (&self.procedure.signature.dummies[position], param);
        if dummy.optional {
            // An absent argument reads as one that holds nothing.
            let size = cuf_sema::typed::descriptor_bytes(
                &Type::Class(None),
                cuf_abi::CUF_MAX_RANK as usize,
            );
            let nothing = self.table(vec![0; size as usize].into(), Some("absent"));
            address = self.b.select(present, param, nothing);
        }
        let of_rank = |rank: Option<u8>| Descriptor { address, rank: rank.map(usize::from) };
        match dummy.passing {
            Passing::Deferred(deferred) => {
                self.descriptors.insert(id, of_rank(Some(deferred.rank)));
                None
            }
            Passing::AssumedRank { deferred, .. } => {
                self.descriptors.insert(id, of_rank(None));
                deferred.is_none().then(|| self.open(of_rank(None), &dummy.ty, false))
            }
            Passing::AssumedShape { rank, contiguous } => {
                let mut place = self.open(of_rank(Some(rank)), &dummy.ty, contiguous);
                place
                    .dims
                    .iter_mut()
                    .zip(self.bounds(id))
                    .for_each(|(dim, (lower, _))| dim.lower = lower);
                Some(place)
            }
            Passing::Sequence { .. } => {
                let first = self.open(of_rank(Some(0)), &dummy.ty, false);
                Some(self.host_sequence(id, position, &first))
            }
            Passing::Value | Passing::Reference => {
                Some(self.open(of_rank(Some(0)), &dummy.ty, false))
            }
        }
    }

    /// Declares the result variable, unless it is a local like any other.
    pub fn host_result(&mut self, id: VarId) -> bool {
        let (Some(address), var) = (self.param(Role::Result), &self.body.vars[id]) else {
            return false;
        };
        let mold = match self.param(Role::ResultLength).filter(|_| var.ty == Type::Character(None))
        {
            Some(length) => Mold::text(length),
            None => self.declared_mold(id),
        };
        let bounds = self.bounds(id);
        let place = match (self.returned, var.deferred) {
            (Returned::Descriptor, Some(deferred)) => {
                self.declare_held(id, &Held::new(address, &var.ty, deferred, var.memory), &mold);
                return true;
            }
            (Returned::Descriptor, None) => {
                let held = Held::new(address, &var.ty, allocatable(bounds.len()), Memory::Host);
                self.allocate_held(&held, &mold, &bounds, &var.name, None)
            }
            _ => self.packed(address, mold, bounds),
        };
        self.first_value(&place, false);
        self.places.insert(id, place);
        true
    }

    /// A caller takes over a result only if the call did not fault. A descriptor is its own from the start.
    pub fn free_result_on_fault(&mut self, id: VarId) {
        let is_callers = self.returned == Returned::Descriptor;
        if self.file.options.whole_program || is_callers || !self.types.owns(&self.body.vars[id].ty)
        {
            return;
        }
        let place = self.places[&id].clone();
        self.defer(move |l| {
            let faulted = l.external("cuf_faulted", &[], Ty::I32, Behavior::Any);
            let (faulted, finalize) = (l.b.compare_const(Compare::Ne, faulted, 0), l.b.flag(false));
            l.when(faulted, |l| l.destroy(&place, finalize));
        });
    }

    /// The value of a procedure as an argument or a target.
    pub fn procedure_address(&mut self, signature: &Signature) -> Scalar {
        let symbol = self.types.convention(signature, Entry::Plain).symbol;
        self.b.emit(Op::Global(symbol), &[], Ty::Ptr).into()
    }
}

/// A procedure's signature as its callers see it. Those of a `character(*)` function give the length.
fn as_defined(procedure: &Procedure) -> Signature {
    let mut signature = Signature::clone(&procedure.signature);
    if let (Some(var), Some((ty, _))) =
        (procedure.result.map(|id| &procedure.body.vars[id]), &mut signature.result)
        && var.ty == Type::Character(None)
        && var.length.is_none()
        && var.deferred.is_none()
    {
        *ty = Type::Character(Some(0));
    }
    signature
}
