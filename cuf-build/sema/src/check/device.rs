//! What device code can do with descriptors and classes, and what it cannot.
//!
//! It has no dynamic types. A `class` dummy stands for the part of its actual that has the declared type,
//! and whatever could tell the difference is refused.

use cuf_syntax::ast::{self, AttrKind};
use cuf_syntax::{Diagnostic, Span};

use super::collect::Object;
use super::{Checked, Checker, unsupported};
use crate::typed::{
    Call, Component, Dispatch, ExprId, ExprKind, Home, Inquiry, Intent, Intrinsic, Name, Passing,
    Scalar, StmtKind, Storage, Target, Type, has_device_parts,
};
use crate::types::{TypeInfo, declared_name};

impl Checker<'_> {
    /// Refuses what only host code can declare.
    pub fn check_on_device(&self, name: &str, span: Span, object: &Object<'_>) -> Checked<()> {
        let procedure = object.body.map(|body| body.span).or(object.attr(&AttrKind::External));
        if let Some(span) = procedure.filter(|_| object.dummy.is_some()) {
            return unsupported(span, "procedure arguments");
        }
        if let Some((span, feature)) = object.host_only.or(object.overlay) {
            return unsupported(span, feature);
        }
        let is_held = object.has(&AttrKind::Allocatable) || object.has(&AttrKind::Pointer);
        let is_local = object.dummy.is_none() && !object.result;
        if is_held && is_local && (object.is_saved() || self.here().save_all) {
            let feature = format!("saved allocatable or pointer `{name}` in device code");
            let help = "an initial value implies `save`: use `nullify` instead";
            return Err(Diagnostic::unsupported(span, feature).help(help).into());
        }
        let dims = object.shape.map_or(&[][..], |shape| &shape.dims);
        let is_adjacent = object.has(&AttrKind::Contiguous)
            || dims.iter().any(|dim| !matches!(dim.upper, ast::Upper::Colon));
        let is_class = matches!(
            object.ty.map(|ty| &ty.kind),
            Some(ast::TypeKind::Derived { polymorphic: true, .. })
        );
        let what = match object.shape {
            Some(shape) if shape.assumed_rank => {
                return unsupported(shape.span, "assumed-rank arrays");
            }
            _ if !is_class => return Ok(()),
            _ if is_held => "allocatables and pointers in device code",
            _ if self.frame().target == Some(Target::Global) => "arguments of a kernel",
            _ if is_adjacent => "arrays with adjacent elements in device code",
            _ => return Ok(()),
        };
        unsupported(span, format!("polymorphic {what}"))
    }

    /// What keeps a type out of device code.
    pub fn host_feature(
        &self,
        definition: &ast::DerivedType,
        components: &[Component],
    ) -> Option<String> {
        let is_final = |binding: &ast::Binding| matches!(binding, ast::Binding::Final(_));
        let own = components.iter().find_map(|component| self.host_component(component));
        match own.or(definition.bindings.iter().any(is_final).then_some("a final procedure")) {
            Some(what) => Some(format!("type `{}`, which has {what}", definition.name)),
            None => {
                let mut owned =
                    components.iter().filter(|it| it.deferred.is_none_or(|it| !it.pointer));
                owned.find_map(|component| self.host_only_type(&component.ty))
            }
        }
    }

    fn host_component(&self, component: &Component) -> Option<&'static str> {
        let info = declared_name(&component.ty).map(|name| self.types.get(name));
        let has_target = |it: &Scalar| matches!(it, Scalar::Target(_));
        Some(match (&component.ty, component.deferred) {
            (Type::Procedure, _) => "a procedure component",
            (Type::Class(_), _) => "a polymorphic component",
            (Type::Character(_), Some(_)) => {
                "a character component that is allocatable or a pointer"
            }
            _ if component.initial.iter().any(|it| it.elements.iter().any(has_target)) => {
                "a pointer with an initial target"
            }
            (_, Some(deferred)) if deferred.pointer => return None,
            _ if info?.pending => "an allocatable component of its own or a later type",
            _ => return None,
        })
    }

    fn assigns_by_component(&self, ty: &Type) -> bool {
        let parts =
            declared_name(ty).into_iter().flat_map(|name| &self.types.get(name).layout.components);
        let mut owned = parts.filter(|part| part.deferred.is_none_or(|it| !it.pointer));
        self.host_only_type(ty).is_none()
            && owned.any(|part| {
                declared_name(&part.ty).is_some_and(|name| binds_assignment(self.types.get(name)))
                    || self.assigns_by_component(&part.ty)
            })
    }

    /// Whether a value is its bytes and no more, so that Rust can hold it.
    pub fn is_plain(&self, ty: &Type) -> bool {
        let is_inline = |part: &Component| part.deferred.is_none() && self.is_plain(&part.ty);
        declared_name(ty).map(|name| self.types.get(name)).is_none_or(|info| {
            info.host_only.is_none()
                && !binds_assignment(info)
                && info.layout.components.iter().all(is_inline)
        })
    }

    /// Whether a host variable holds descriptors of device memory, so that kernels get a copy to read.
    pub fn is_mirrored(&self, name: &Name) -> bool {
        let global = &self.declarations.globals[name];
        let in_module =
            name.module.is_some() && !name.name.contains('.') && global.home == Home::Own;
        in_module
            && global.deferred.is_none()
            && has_device_parts(&global.ty, &|ty| &self.types.get(ty).layout)
    }

    /// Whether a designator lies in the bytes of such a variable, not in memory that it describes.
    fn is_in_mirror(&self, id: ExprId) -> bool {
        match self.kind(id) {
            _ if self.deferred(id).is_some() => false,
            ExprKind::Global(name) => !self.declarations.globals[name].is_on_device(),
            ExprKind::Component { base, .. }
            | ExprKind::Index { base, .. }
            | ExprKind::ComplexPart { base, .. } => self.is_in_mirror(*base),
            _ => false,
        }
    }

    pub fn check_device_call(&self, call: &Call, span: Span) -> Checked<()> {
        if call.dispatch != Dispatch::Direct {
            let feature = "dynamic dispatch in device code";
            let help = "make the binding `non_overridable`, or call its procedure by name";
            return Err(Diagnostic::unsupported(span, feature).help(help).into());
        }
        for (dummy, arg) in call.callee.dummies.iter().zip(&call.args) {
            let Some(arg) = *arg else { continue };
            let feature = match (&dummy.ty, self.ty(arg)) {
                _ if !self.frame().device
                    && matches!(dummy.passing, Passing::Deferred(it) if it.pointer)
                    && dummy.intent != Some(Intent::In) =>
                {
                    "passing a pointer to a procedure that may change it, in a `!$cuf` loop"
                }
                (Type::Class(Some(wanted)), Type::Derived(own)) if wanted == own => continue,
                (Type::Class(_), _) if dummy.intent == Some(Intent::Out) => {
                    "a polymorphic `intent(out)` argument of another type in device code"
                }
                (Type::Derived(_), Type::Derived(_) | Type::Class(_)) => continue,
                (wanted, own) if dummy.passing == Passing::Value && wanted != own => {
                    "`ignore_tkr` of a `value` argument in device code"
                }
                _ => continue,
            };
            return unsupported(self.span(arg), feature);
        }
        Ok(())
    }

    /// Refuses a change to what the host keeps, and of which a kernel has only a copy.
    pub fn check_device_statement(&self, stmt: &StmtKind) -> Checked<()> {
        let objects: Vec<ExprId> = match stmt {
            StmtKind::Allocate(allocate) => {
                allocate.objects.iter().map(|(object, _)| *object).collect()
            }
            StmtKind::Deallocate { objects, .. } => objects.clone(),
            StmtKind::Point { pointer, .. } => vec![*pointer],
            &StmtKind::Assign { target, .. }
                if self.frame().device && self.is_in_mirror(target) =>
            {
                let message = format!(
                    "device code cannot assign to `{}`, which is in host memory",
                    self.text(target)
                );
                let help = "give the variable that it is part of the `managed` attribute";
                return Err(Diagnostic::error(self.span(target), message).help(help).into());
            }
            &StmtKind::Assign { target, .. } if self.assigns_by_component(self.ty(target)) => {
                return unsupported(
                    self.span(target),
                    "assigning a component or a parent that has a type-bound assignment in device code",
                );
            }
            _ => Vec::new(),
        };
        for object in objects {
            let whose = match self.kind(object) {
                ExprKind::Global(_) => "module variable",
                ExprKind::Var(var)
                    if self.frame().target == Some(Target::Global)
                        && matches!(self.frame().body.vars[*var].storage, Storage::Dummy(_)) =>
                {
                    "kernel argument"
                }
                _ => continue,
            };
            let feature = format!(
                "changing the allocation or target of {whose} `{}` in device code",
                self.text(object)
            );
            return Err(Diagnostic::unsupported(self.span(object), feature)
                .help("do it in host code")
                .into());
        }
        Ok(())
    }

    /// Refuses what a device procedure has reached through components and classes, and drops its classes.
    pub fn settle_device_body(&mut self) {
        let obstacle = |id| match (self.kind(id), self.ty(id)) {
            (ExprKind::Component { .. }, Type::Character(_)) => {
                Some(format!("character component `{}`", self.text(id)))
            }
            (ExprKind::Component { .. }, ty) => self.host_only_type(ty),
            (ExprKind::Intrinsic { op: Intrinsic::Inquiry(Inquiry::ElementBytes), .. }, _) => {
                Some("the size of a polymorphic value in device code".to_owned())
            }
            _ => None,
        };
        let exprs = self.frame().body.exprs.iter();
        let refused: Vec<_> =
            exprs.filter_map(|(id, expr)| Some((expr.span, obstacle(id)?))).collect();
        refused.into_iter().for_each(|(span, feature)| self.note(unsupported(span, feature)));
        let body = &mut self.frame_mut().body;
        let variables = body.vars.values_mut().map(|var| &mut var.ty);
        for ty in variables.chain(body.exprs.values_mut().map(|expr| &mut expr.ty)) {
            if let Type::Class(Some(name)) = ty {
                *ty = Type::Derived(name.clone());
            }
        }
    }
}

fn binds_assignment(info: &TypeInfo) -> bool {
    info.bindings.iter().any(|name| name == "assignment(=)")
}
