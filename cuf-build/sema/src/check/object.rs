//! Resolves the declaration of a variable: its attributes and its type.

use std::mem::discriminant;

use cuf_syntax::ast::{self, AttrKind, Upper};
use cuf_syntax::{Diagnostic, Span};

use super::collect::Object;
use super::scope::ScopeKind;
use super::storage::check_rank;
use super::type_spec::written_length;
use super::{Checked, Checker, error, intrinsics, unsupported};
use crate::interface::{Entity, Protocol};
use crate::typed::{Deferred, ExprId, Memory, Origin, Type};
use crate::types::{describe, short_name};

/// A variable whose type and memory are known, and whose bounds and storage are not yet.
pub struct Typed<'o, 'a> {
    pub name: &'o str,
    pub span: Span,
    pub origin: Origin,
    pub ty: Type,
    pub length: Option<ExprId>,
    pub deferred: Option<Deferred>,
    pub memory: Option<Memory>,
    pub protocol: Option<Protocol>,
    pub object: &'o Object<'a>,
}

/// What these attributes and this length make of an object with this shape.
pub fn deferred<'b>(
    name: &str,
    span: Span,
    attrs: impl Iterator<Item = &'b ast::Attr> + Clone,
    shape: Option<&ast::Shape>,
    length: Option<ast::Length>,
) -> Checked<Option<Deferred>> {
    let has =
        |kind: AttrKind| attrs.clone().any(|attr| discriminant(&attr.kind) == discriminant(&kind));
    let (dims, length) = (check_rank(shape)?, matches!(length, Some(ast::Length::Deferred)));
    let mistake = match (has(AttrKind::Pointer), has(AttrKind::Allocatable)) {
        (false, false) if length => "has a deferred length, so it must be allocatable or a pointer",
        (false, false) => return Ok(None),
        (true, true) => "cannot be both allocatable and a pointer",
        _ if dims.iter().any(|dim| dim.lower.is_some() || !matches!(dim.upper, Upper::Colon)) => {
            "is allocatable or a pointer, so each of its dimensions must be `:`"
        }
        (pointer, _) => {
            let contiguous = !pointer || has(AttrKind::Contiguous);
            return Ok(Some(Deferred { pointer, rank: dims.len() as u8, contiguous, length }));
        }
    };
    error(span, format!("`{name}` {mistake}"))
}

impl<'a> Checker<'a> {
    pub fn object(
        &mut self,
        name: &str,
        span: Span,
        origin: Origin,
        object: &Object<'a>,
    ) -> Checked<Entity> {
        let memory = self.memory_attribute(name, object)?;
        self.check_attributes(name, span, object)?;
        if object.has(&AttrKind::Intrinsic) {
            if !intrinsics::is_known(name) {
                return error(span, format!("`{name}` is not an intrinsic procedure"));
            }
            return Ok(Entity::Intrinsic(name.to_owned()));
        }
        if !self.is_host() {
            self.check_on_device(name, span, object)?;
        }
        check_supported(object)?;
        if !object.members.is_empty() {
            return self.namelist_group(name, &object.members);
        }
        if object.procedure || object.body.is_some() || object.has(&AttrKind::External) {
            return self.declared_procedure(name, span, origin, object);
        }
        let (ty, length) = self.object_type(name, span, object)?;
        if object.parameter {
            if let Some(length) = length {
                self.constant(length)?;
            }
            return self.named_constant(name, span, ty, object).map(Entity::Constant);
        }
        if !self.is_host() && matches!(ty, Type::Character(_)) {
            return unsupported(span, format!("character variable `{name}`"));
        }
        if let Some(result) = object.result_of_entry
            && let Entity::Local(var) = self.resolve(self.scope, result.as_str(), span)?
        {
            match (&self.frame().body.vars[var].ty, &ty) {
                (Type::Character(_), Type::Character(_)) => return Ok(Entity::Local(var)),
                (own, other) if own == other => return Ok(Entity::Local(var)),
                (_, Type::Character(None)) if length.is_none() => {
                    return error(
                        span,
                        format!(
                            "`{name}` is text of assumed length, so the result of every entry must be text"
                        ),
                    );
                }
                _ => {}
            }
        }
        let written = written_length(object.ty, object.length);
        let deferred = deferred(name, span, object.attrs.iter().copied(), object.shape, written)?;
        let memory = self.settled_memory((name, span), memory, (&ty, deferred), object)?;
        let variable =
            Typed { name, span, origin, ty, length, deferred, memory, protocol: None, object };
        check_type(&variable)?;
        self.variable(variable)
    }

    /// Gives a variable or a procedure pointer its storage.
    pub fn variable(&mut self, variable: Typed<'_, 'a>) -> Checked<Entity> {
        if self.here().kind != ScopeKind::Module {
            return self.local(variable);
        }
        if let Some(length) = variable.length {
            self.constant(length)?;
        }
        if let Some(pointer) = variable.object.pointed_at_by {
            return self.module_pointee(variable, pointer);
        }
        let shape = variable.object.shape.filter(|_| variable.deferred.is_none());
        let dims = self.constant_dims(variable.name, shape)?;
        self.global(variable, dims)
    }

    /// An object's type, and its length if that is text's and not constant.
    pub fn object_type(
        &mut self,
        name: &str,
        span: Span,
        object: &Object<'a>,
    ) -> Checked<(Type, Option<ExprId>)> {
        let ty = match object.ty {
            Some(spec) => return self.type_and_length(spec, object.length),
            None if object.cray_pointer => Some(Type::Integer(8)),
            None => self.implicit_type(name, span)?,
        };
        let untyped = || {
            Diagnostic::error(span, format!("`{name}` has no type"))
                .note("`implicit none` is in effect")
                .suggest(name, &self.here().order)
        };
        Ok((ty.ok_or_else(untyped)?, None))
    }

    fn namelist_group(&mut self, group: &str, members: &[&'a ast::Name]) -> Checked<Entity> {
        let member = |name: &&'a ast::Name| {
            let found = self.declared(name)?;
            match &found.entity {
                Entity::Local(_) => Ok((name.text.clone(), found.entity)),
                Entity::Global { name, .. } => Ok((short_name(name).to_owned(), found.entity)),
                _ => Err(self.misused(name, &found, "a variable")),
            }
        };
        Ok(Entity::Namelist(group.to_owned(), members.iter().map(member).collect::<Checked<_>>()?))
    }

    fn check_attributes(&self, name: &str, span: Span, object: &Object<'a>) -> Checked<()> {
        let in_module = self.here().kind == ScopeKind::Module;
        let assumed_shape = object
            .shape
            .is_some_and(|shape| shape.dims.iter().all(|dim| matches!(dim.upper, Upper::Colon)));
        for (index, attr) in object.attrs.iter().enumerate() {
            let repeated = object.attrs[..index]
                .iter()
                .any(|other| discriminant(&other.kind) == discriminant(&attr.kind));
            let reason = match attr.kind {
                _ if repeated => "it already has that attribute",
                _ if object.parameter => "it is a named constant",
                AttrKind::Intent(_) | AttrKind::Optional | AttrKind::Value
                    if object.dummy.is_none() && !object.foreign =>
                {
                    "it is not a dummy argument"
                }
                AttrKind::Intent(ast::Intent::Out | ast::Intent::InOut)
                    if object.has(&AttrKind::Value) =>
                {
                    "it has the `value` attribute"
                }
                AttrKind::Protected | AttrKind::Bind(_) if !in_module && !object.procedure => {
                    "it is not a module variable"
                }
                AttrKind::Contiguous if !assumed_shape => "it is not an assumed-shape array",
                _ => continue,
            };
            return error(
                attr.span,
                format!(
                    "`{name}` cannot be `{}`: {reason}",
                    self.one_line(attr.span).to_lowercase()
                ),
            );
        }
        if (object.is_saved() || object.parameter) && (object.dummy.is_some() || object.result) {
            return error(
                span,
                format!(
                    "`{name}` is an argument or a result, so it cannot be saved or given a value"
                ),
            );
        }
        Ok(())
    }
}

fn check_supported(object: &Object<'_>) -> Checked<()> {
    if let Some((span, feature)) = object.obstacle {
        return unsupported(span, feature);
    }
    let codimension =
        object.attrs.iter().find(|attr| matches!(attr.kind, AttrKind::Codimension(_)));
    codimension.map_or(Ok(()), |attr| unsupported(attr.span, "coarrays"))
}

/// Checks that a variable whose type gives it no size gets one from elsewhere.
fn check_type(variable: &Typed<'_, '_>) -> Checked<()> {
    let Typed { name, span, ty, length, deferred, object, .. } = variable;
    let dummy = object.dummy.is_some() || object.foreign;
    let mistake = match ty {
        Type::Class(_) | Type::Assumed if object.foreign && deferred.is_none() => {
            return unsupported(*span, "polymorphic arguments that only some entries have");
        }

        Type::Class(_) if !dummy && deferred.is_none() => {
            "a dummy argument, allocatable or a pointer"
        }
        Type::Assumed if !dummy || deferred.is_some() => "a plain dummy argument",
        Type::Character(None)
            if length.is_none()
                && !dummy
                && !object.result
                && !deferred.is_some_and(|it| it.length) =>
        {
            return error(
                *span,
                format!(
                    "`{name}` has an assumed length, so it must be a dummy argument or a constant"
                ),
            );
        }
        _ => return Ok(()),
    };
    error(*span, format!("`{name}` is {}, so it must be {mistake}", describe(ty)))
}
