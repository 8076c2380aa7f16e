//! Type-bound procedures and procedure pointer components.
//!
//! A type's definition only numbers them. Their procedures mention the type, so each is resolved
//! when it is first called, or else once the type's scope is.

use std::sync::Arc;

use cuf_syntax::ast::{self, AttrKind, DeclKind};
use cuf_syntax::{Diagnostic, Span};

use super::derived::is_private;
use super::generic::{Generic, Invocation};
use super::scope::{Declared, ScopeId};
use super::{Checked, Checker, Failure, error};
use crate::interface::{Accepts, Callee, Protocol};
use crate::typed::{Dispatch, ExprId, Name, Signature, Target, Type};
use crate::types::{Method, Pass, TypeInfo, short_name};

/// What is left to resolve of a type.
#[derive(Clone)]
pub struct Unfinished<'a> {
    scope: ScopeId,
    definition: &'a ast::DerivedType,
    /// For each method, its name, its procedure or interface, and else the type that it gives.
    sources: Vec<(&'a ast::Name, Option<&'a ast::Name>, Option<&'a ast::TypeSpec>)>,
}

fn pass(attrs: &[ast::Attr]) -> Pass {
    let written = attrs.iter().find_map(|attr| match &attr.kind {
        AttrKind::NoPass => Some(Pass::Nothing),
        AttrKind::Pass(Some(name)) => Some(Pass::Named(name.text.clone())),
        _ => None,
    });
    written.unwrap_or(Pass::First)
}

/// The position of the dummy that takes the object.
pub fn passed_position(method: &Method, callee: &Callee, span: Span) -> Checked<Option<usize>> {
    let position = match &method.pass {
        Pass::Nothing => return Ok(None),
        Pass::First => (!callee.formals.is_empty()).then_some(0),
        Pass::Named(name) => callee.formals.iter().position(|formal| formal.name == *name),
    };
    match position {
        Some(_) => Ok(position),
        None => error(
            span,
            format!("`{}` has no argument to take the object, so it needs `nopass`", method.name),
        ),
    }
}

/// The signature by which host code reaches a procedure, if it can.
fn host_signature(callee: &Callee) -> Option<Arc<Signature>> {
    callee
        .signature
        .clone()
        .ok()
        .filter(|_| matches!(callee.target, Target::Host | Target::HostDevice))
}

impl<'a> Checker<'a> {
    pub fn declare_methods(
        &mut self,
        definition: &'a ast::DerivedType,
        key: &Name,
        info: &mut TypeInfo,
    ) -> Checked<()> {
        let parent = info.parent().cloned();
        if let Some(parent) = parent.as_ref().map(|parent| self.types.get(parent)) {
            (info.bindings, info.slots) = (parent.bindings.clone(), parent.slots);
        }
        let mut sources = Vec::new();
        for decl in &definition.components {
            let DeclKind::Procedures(procedures) = &decl.kind else { continue };
            for ast::Entity { name, .. } in &procedures.entities {
                let pass = pass(&procedures.attrs);
                info.methods.push(Method {
                    name: name.text.clone(),
                    slot: None,
                    pass,
                    deferred: false,
                    overridable: false,
                    private: false,
                    protocol: None,
                });
                sources.push((
                    name,
                    procedures.interface.as_ref(),
                    procedures.result_type.as_ref(),
                ));
            }
        }
        for binding in &definition.bindings {
            match binding {
                ast::Binding::Specific { interface, attrs, names } => {
                    for (name, target) in names {
                        if info.methods.iter().any(|method| method.name == name.text) {
                            return error(name.span, format!("`{name}` is bound twice"));
                        }
                        let overridden = parent
                            .as_ref()
                            .and_then(|parent| self.find_method(parent, name.as_str()));
                        if overridden.as_ref().is_some_and(|(ty, index)| {
                            !self.types.get(ty).methods[*index].overridable
                        }) {
                            return error(
                                name.span,
                                format!("`{name}` is `non_overridable` in the parent type"),
                            );
                        }
                        let slot = overridden
                            .and_then(|(ty, index)| self.types.get(&ty).methods[index].slot);
                        let slot = slot.unwrap_or(info.slots);
                        info.slots = info.slots.max(slot + 1);
                        info.bindings.push(name.text.clone());
                        info.methods.push(Method {
                            name: name.text.clone(),
                            slot: Some(slot),
                            pass: pass(attrs),
                            deferred: interface.is_some(),
                            overridable: !attrs
                                .iter()
                                .any(|attr| matches!(attr.kind, AttrKind::NonOverridable)),
                            private: is_private(attrs, definition.private_bindings),
                            protocol: None,
                        });
                        sources.push((
                            name,
                            interface.as_ref().or(target.as_ref()).or(Some(name)),
                            None,
                        ));
                    }
                }
                ast::Binding::Generic(ast::Generic { spec, specifics, .. }) => {
                    info.bindings.push(spec.to_string());
                    info.generics
                        .extend(specifics.iter().map(|name| (spec.to_string(), name.text.clone())));
                }
                ast::Binding::Final(_) => {}
            }
        }
        self.unfinished.insert(key.clone(), Unfinished { scope: self.scope, definition, sources });
        Ok(())
    }

    /// The type that gives `ty` the method that this name means here, and its position there.
    pub fn find_method(&self, ty: &Name, name: &str) -> Option<(Name, usize)> {
        self.types.lineage(ty).find_map(|ty| {
            let visible = |method: &Method| {
                method.name == name && (!method.private || ty.module == self.here().module)
            };
            Some((ty.clone(), self.types.get(ty).methods.iter().position(visible)?))
        })
    }

    fn type_mut(&mut self, ty: &Name) -> Option<&mut TypeInfo> {
        self.types.table.get_mut(ty).map(Arc::make_mut)
    }

    pub fn method_protocol(&mut self, ty: &Name, index: usize, span: Span) -> Checked<Protocol> {
        if let Some(protocol) = &self.types.get(ty).methods[index].protocol {
            return Ok(protocol.clone());
        }
        let unfinished = self.unfinished.get(ty).ok_or(Failure::Reported)?;
        let (scope, (_, interface, result)) = (unfinished.scope, unfinished.sources[index]);
        let protocol = self.within(scope, span, |this| match interface {
            Some(interface) => this.named_protocol(interface),
            None => result.map(|spec| this.type_spec(spec)).transpose().map(Protocol::Implicit),
        })?;
        if let Some(info) = self.type_mut(ty) {
            info.methods[index].protocol = Some(protocol.clone());
        }
        Ok(protocol)
    }

    /// Resolves the bindings of the current scope's types.
    pub fn finish_types(&mut self) {
        for name in self.here().order.clone() {
            if let Declared::Type(_) = self.here().symbols[name].declared {
                self.finish_type(&self.qualify(name));
            }
        }
    }

    fn finish_type(&mut self, ty: &Name) {
        let Some(Unfinished { definition, sources, .. }) = self.unfinished.get(ty).cloned() else {
            return;
        };
        let parent = self.types.get(ty).parent().cloned();
        parent.iter().for_each(|parent| self.finish_type(parent));
        let mut bindings =
            parent.map_or(Vec::new(), |parent| self.types.get(&parent).layout.bindings.clone());
        bindings.resize(self.types.get(ty).slots, None);
        let (mut procedures, mut finals) = (Vec::new(), Vec::new());
        for (index, (name, ..)) in sources.into_iter().enumerate() {
            let callee = self.checked_method(ty, index, name.span);
            let method = &self.types.get(ty).methods[index];
            let (slot, deferred) = (method.slot, method.deferred);
            if let (Ok(Some(callee)), Some(slot)) = (self.report(callee), slot) {
                bindings[slot] = host_signature(&callee).filter(|_| !deferred);
                procedures.extend((!deferred).then(|| callee.name.clone()));
            }
        }
        for binding in &definition.bindings {
            match binding {
                ast::Binding::Final(names) => {
                    for name in names {
                        let callee = self.final_subroutine(name, ty);
                        let Ok(callee) = self.report(callee) else { continue };
                        finals.extend(host_signature(&callee));
                        procedures.push(callee.name.clone());
                    }
                }
                ast::Binding::Generic(generic) => {
                    if let Some(name) = generic
                        .specifics
                        .iter()
                        .find(|name| self.find_method(ty, name.as_str()).is_none())
                    {
                        let message = format!("`{}` has no binding `{name}`", definition.name);
                        let error = Diagnostic::error(name.span, message)
                            .suggest(name.as_str(), &self.types.get(ty).bindings);
                        self.note(Err(error.into()));
                    }
                }
                ast::Binding::Specific { .. } => {}
            }
        }
        if let Some(method) = self.unbound_method(ty).filter(|_| !self.types.get(ty).is_abstract) {
            let name = &definition.name;
            self.note(error(
                name.span,
                format!("`{name}` must be abstract, or give `{method}` a procedure"),
            ));
        }
        let assignment = self.own_assignment(ty);
        self.unfinished.remove(ty);
        if let Some(info) = self.type_mut(ty) {
            (info.layout.bindings, info.layout.finals, info.layout.assignment) =
                (bindings, finals, assignment);
            info.procedures = procedures;
        }
    }

    /// A method's procedure, once it is known to take the object and the arguments of what it overrides.
    fn checked_method(
        &mut self,
        ty: &Name,
        index: usize,
        span: Span,
    ) -> Checked<Option<Arc<Callee>>> {
        let protocol = self.method_protocol(ty, index, span)?;
        let method = &self.types.get(ty).methods[index];
        let callee = match (protocol, &method.pass, method.slot) {
            (Protocol::Explicit(callee), ..) => callee,
            (Protocol::Implicit(_), Pass::Nothing, None) => return Ok(None),
            _ => return error(span, format!("`{}` needs an explicit interface", method.name)),
        };
        let passed = passed_position(method, &callee, span)?;
        let own = Type::Derived(ty.clone());
        if let Some(formal) = passed.map(|position| &callee.formals[position])
            && matches!(&formal.accepts, Accepts::Type(wanted) if !self.types.is_compatible(wanted, &own))
        {
            return error(
                span,
                format!(
                    "argument `{}` takes the object, so it must be `class({})`",
                    formal.name,
                    short_name(ty)
                ),
            );
        }
        let parent = self.types.get(ty).parent().filter(|_| method.slot.is_some());
        if let Some((owner, at)) = parent.and_then(|parent| self.find_method(parent, &method.name))
            && let Some(Protocol::Explicit(overridden)) =
                &self.types.get(&owner).methods[at].protocol
            && let (Ok(new), Ok(old)) = (&callee.signature, &overridden.signature)
        {
            let sort = |ty: &Type| std::mem::discriminant(ty);
            let passes = |signature: &Signature| {
                let dummies: Vec<_> =
                    signature.dummies.iter().map(|it| (sort(&it.ty), it.passing)).collect();
                (dummies, signature.result.as_ref().map(|(ty, shape)| (sort(ty), shape.len())))
            };
            if passes(new) != passes(old) {
                return error(
                    span,
                    format!(
                        "`{}` must have the interface of the binding that it overrides",
                        method.name
                    ),
                );
            }
        }
        Ok(Some(callee))
    }

    fn final_subroutine(&mut self, name: &'a ast::Name, ty: &Name) -> Checked<Arc<Callee>> {
        let callee = self.specific(name)?;
        match &callee.formals[..] {
            [only]
                if !callee.function
                    && matches!(&only.accepts, Accepts::Type(Type::Derived(own)) if own == ty) =>
            {
                Ok(callee)
            }
            _ => error(
                name.span,
                format!(
                    "`{name}` must be a subroutine of one argument of `type({})`",
                    short_name(ty)
                ),
            ),
        }
    }

    /// The method that fills a slot of `ty`, which is the last to override it.
    pub fn method_in(&self, ty: &Name, slot: usize) -> Option<(Name, usize)> {
        self.types.lineage(ty).find_map(|ty| {
            Some((
                ty.clone(),
                self.types.get(ty).methods.iter().position(|it| it.slot == Some(slot))?,
            ))
        })
    }

    fn unbound_method(&self, ty: &Name) -> Option<String> {
        let methods = (0..self.types.get(ty).slots).filter_map(|slot| self.method_in(ty, slot));
        methods
            .map(|(ty, index)| &self.types.get(&ty).methods[index])
            .find(|it| it.deferred)
            .map(|it| it.name.clone())
    }

    /// The methods of `ty` that a generic binding stands for.
    fn generic_methods(&self, ty: &Name, generic: &str) -> Vec<(Name, usize)> {
        let mut slots = Vec::new();
        for owner in self.types.lineage(ty) {
            for (_, specific) in
                self.types.get(owner).generics.iter().filter(|(name, _)| name == generic)
            {
                let mut methods =
                    self.types.lineage(owner).flat_map(|ty| &self.types.get(ty).methods);
                slots.extend(methods.find(|it| it.name == *specific).and_then(|it| it.slot));
            }
        }
        slots.sort_unstable();
        slots.dedup();
        slots.into_iter().filter_map(|slot| self.method_in(ty, slot)).collect()
    }

    /// The slot of the defined assignment that takes a scalar of this type on both sides.
    fn own_assignment(&self, ty: &Name) -> Option<usize> {
        let own = Type::Derived(ty.clone());
        self.generic_methods(ty, "assignment(=)").into_iter().find_map(|(owner, index)| {
            let method = &self.types.get(&owner).methods[index];
            let Some(Protocol::Explicit(callee)) = &method.protocol else { return None };
            let fits = callee.formals.iter().all(|formal| {
                formal.rank == Some(0) && formal.pointer.is_none() && matches!(&formal.accepts, Accepts::Type(wanted) if self.types.is_compatible(wanted, &own))
            });
            method.slot.filter(|_| fits)
        })
    }

    /// How a method is called through `object`. `pointer` is the component, if it is one.
    pub fn method_invocation(
        &mut self,
        object: ExprId,
        (owner, index): (Name, usize),
        pointer: Option<ExprId>,
        span: Span,
    ) -> Checked<Invocation> {
        let Protocol::Explicit(callee) = self.method_protocol(&owner, index, span)? else {
            return Err(Failure::Reported);
        };
        let method = &self.types.get(&owner).methods[index];
        let passed = passed_position(method, &callee, span)?.map(|position| (position, object));
        let dispatch = match (pointer, method.slot, self.ty(object)) {
            (Some(pointer), ..) => Dispatch::Pointer(pointer),
            (_, Some(slot), Type::Class(_)) if method.overridable || self.is_host() => {
                Dispatch::Binding(object, slot)
            }
            _ if method.deferred => {
                return error(
                    span,
                    format!("`{}` is deferred, so only a polymorphic object has it", method.name),
                );
            }
            _ => Dispatch::Direct,
        };
        Ok(Invocation { callee, dispatch, passed })
    }

    /// The specifics of a binding of `object`, which need not be generic. It is empty if there is none.
    pub fn bound_generic(
        &mut self,
        object: ExprId,
        name: &str,
        span: Span,
    ) -> Checked<Vec<Invocation>> {
        let Some(ty) = self.declared_type(object).cloned() else { return Ok(Vec::new()) };
        let mut methods = self.generic_methods(&ty, name);
        if methods.is_empty() {
            let slot = self
                .find_method(&ty, name)
                .and_then(|(owner, index)| self.types.get(&owner).methods[index].slot);
            methods.extend(slot.and_then(|slot| self.method_in(&ty, slot)));
        }
        methods
            .into_iter()
            .map(|method| self.method_invocation(object, method, None, span))
            .collect()
    }

    /// An operator or assignment: what is in scope, and what the operands bind.
    pub fn operator_generic(
        &mut self,
        name: &str,
        operands: &[ExprId],
        span: Span,
    ) -> Checked<Generic> {
        let mut generic = self.generic(name, span)?;
        let mut bound = Vec::new();
        for (position, operand) in operands.iter().enumerate() {
            let specifics = self.bound_generic(*operand, name, span)?.into_iter();
            let passing = specifics.filter(|it| it.passed.is_some_and(|(at, _)| at == position));
            bound.extend(passing.map(|it| Invocation { passed: None, ..it }));
        }
        generic.push(bound);
        Ok(generic)
    }
}
