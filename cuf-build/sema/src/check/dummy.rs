//! What a caller must know of each dummy argument: what it takes, and how that is passed.

use cuf_syntax::ast::{self, AttrKind};

use super::collect::Object;
use super::procedure::Header;
use super::scope::Declared;
use super::{Checker, cuda};
use crate::interface::{Accepts, Entity, Formal};
use crate::typed::{Dummy, Intent, Linkage, Memory, Passing, Signature, Target, Type, VarId};
use crate::types::shape_count;

impl<'a> Checker<'a> {
    pub fn dummy(&self, var: VarId, target: Target) -> Dummy {
        let (declared, facts) = (&self.frame().body.vars[var], self.frame().facts[var]);
        let (rank, contiguous) = (declared.dims.len() as u8, !facts.strided);
        let passing = match (declared.deferred, declared.dims.last()) {
            (deferred, _) if facts.assumed_rank => Passing::AssumedRank { contiguous, deferred },
            (Some(deferred), _) => Passing::Deferred(deferred),
            (None, None) if facts.by_value => Passing::Value,
            (None, None) => Passing::Reference,
            (None, Some(last)) if last.upper.is_some() || facts.assumed_size => {
                Passing::Sequence { rank }
            }
            (None, Some(_)) => Passing::AssumedShape { rank, contiguous },
        };
        Dummy {
            name: declared.name.clone(),
            ty: declared.ty.clone(),
            passing,
            intent: facts.intent,
            optional: facts.optional,
            memory: facts.memory.unwrap_or(default_memory(target)),
            target: declared.target,
        }
    }

    pub fn needs_interface(&self, header: &Header) -> bool {
        let Signature { linkage, elemental, dummies, result, deferred_result, .. } =
            &*header.signature;
        let is_plain = |dummy: &Dummy| match (&dummy.ty, dummy.passing) {
            (Type::Procedure, passing) => passing == Passing::Value && !dummy.optional,
            (Type::Class(_) | Type::Assumed, _) => false,
            (_, passing) => {
                matches!(passing, Passing::Reference | Passing::Sequence { .. }) && !dummy.optional
            }
        };
        *linkage != Linkage::External
            || *elemental
            || !dummies.iter().all(is_plain)
            || deferred_result.is_some()
            || result.as_ref().is_some_and(|(_, shape)| !shape.is_empty())
            || header.result.is_some_and(|var| self.frame().body.vars[var].length.is_some())
    }

    /// What a dummy takes. This is known even of one that cannot be compiled, so that generics resolve.
    pub fn formal(&mut self, name: &'a ast::Name, target: Target) -> Formal {
        let object = match self.here().symbols.get(name.as_str()).map(|symbol| &symbol.declared) {
            Some(Declared::Object(object)) => object.clone(),
            _ => Object::default(),
        };
        let var = match self.resolve(self.scope, name.as_str(), name.span) {
            Ok(Entity::Local(var)) => Some(var),
            _ => None,
        };
        let ty = match var {
            Some(var) => Some(self.frame().body.vars[var].ty.clone()),
            None if object.body.is_some()
                || object.procedure
                || object.has(&AttrKind::External) =>
            {
                None
            }
            None => {
                let device = std::mem::replace(&mut self.frame_mut().device, false);
                let ty = self.object_type(name.as_str(), name.span, &object);
                self.frame_mut().device = device;
                ty.ok().map(|(ty, _)| ty)
            }
        };
        let ignores = |letter| object.ignored.contains([letter, 'a']);
        let only_read = var
            .map(|var| self.frame().facts[var])
            .is_some_and(|it| it.by_value || it.intent == Some(Intent::In));
        let widens = self.options.built_in && self.is_host() && only_read;
        let accepts = match (var.and_then(|var| self.frame().variable_protocols.get(&var)), ty) {
            (Some(protocol), _) => Accepts::Procedure(protocol.clone()),
            _ if ignores('t') => Accepts::Anything,
            (None, Some(ty)) if ignores('k') || widens && ty == Type::Integer(8) => {
                Accepts::AnyKind(ty)
            }
            (None, ty) => ty.map_or(Accepts::Nothing, Accepts::Type),
        };
        let any_rank = ignores('r') || object.shape.is_some_and(|shape| shape.assumed_rank);
        let memory = cuda::written_memory(object.attrs.iter().copied()).map(|(memory, _)| memory);
        Formal {
            name: name.text.clone(),
            accepts,
            rank: (!any_rank).then(|| object.shape.map_or(0, |shape| shape.dims.len())),
            optional: object.has(&AttrKind::Optional),
            memory: memory
                .filter(|_| !object.has(&AttrKind::Value))
                .unwrap_or(default_memory(target)),
            anywhere: ignores('d') || var.is_some_and(|var| self.frame().facts[var].by_value),
            elements: var.and_then(|var| shape_count(&self.variable_shape(var))),
            pointer: var.and_then(|var| self.frame().body.vars[var].deferred).map(|it| it.pointer),
        }
    }
}

/// Where the actual of a dummy with no attribute lives.
fn default_memory(target: Target) -> Memory {
    if matches!(target, Target::Host | Target::HostDevice) { Memory::Host } else { Memory::Device }
}
