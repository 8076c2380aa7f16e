//! Resolves the declaration of a variable: its attributes, bounds and storage.

use std::mem::discriminant;

use cuf_syntax::ast::{self, AttrKind, TypeKind, Upper};
use cuf_syntax::{Diagnostic, Span};

use super::collect::Object;
use super::node::children;
use super::scope::{Facts, ScopeKind, State};
use super::{Checked, Checker, error, intrinsics, unsupported};
use crate::builtin::builtin_module;
use crate::fold::Fault;
use crate::interface::{Entity, Memory};
use crate::limits;
use crate::typed::{
    ArrayOp, Bounds, Dim, ExprId, ExprKind, Global, Intent, Intrinsic, Origin, Storage, Target,
    Type, Variable,
};
use crate::types::trip_count;

/// A variable whose type and memory are known, and whose bounds and storage are not yet.
struct Typed<'o, 'a> {
    name: &'o str,
    span: Span,
    origin: Origin,
    ty: Type,
    memory: Option<Memory>,
    object: &'o Object<'a>,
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
        if let Some(span) = object.attr(&AttrKind::External) {
            return match self
                .here()
                .module
                .as_deref()
                .filter(|module| builtin_module(module).is_some())
            {
                Some(module) => unsupported(span, format!("`{name}` of module `{module}`")),
                None if object.dummy.is_some() => unsupported(span, "procedure arguments"),
                None => Ok(Entity::External(name.to_owned())),
            };
        }
        check_supported(name, span, object)?;
        let ty = self.object_type(name, span, object)?;
        if object.parameter {
            return self.named_constant(name, span, ty, object).map(Entity::Constant);
        }
        if matches!(ty, Type::Character(_)) {
            return unsupported(span, format!("character variable `{name}`"));
        }
        let variable = Typed { name, span, origin, ty, memory, object };
        if self.here().kind != ScopeKind::Module {
            return self.local(variable);
        }
        let dims = self.constant_dims(name, object.shape)?;
        match memory {
            Some(Memory::Device | Memory::Managed | Memory::Constant) => {
                self.global(variable, dims)
            }
            _ => Ok(Entity::Opaque { ty: variable.ty, dims, host: true }),
        }
    }

    pub fn object_type(&mut self, name: &str, span: Span, object: &Object<'a>) -> Checked<Type> {
        match (object.ty, object.length) {
            (Some(ast::TypeSpec { kind: TypeKind::Character { .. }, .. }), _)
                if !object.parameter =>
            {
                Ok(Type::Character(None))
            }
            (Some(ast::TypeSpec { kind: TypeKind::Character { .. }, .. }), Some(_)) => {
                self.character_type(object.length, span)
            }
            (_, Some(_)) => {
                unsupported(span, "a size after the name of a variable that is not `character`")
            }
            (Some(spec), None) => self.type_spec(spec),
            (None, None) => self.implicit_type(name, span)?.ok_or_else(|| {
                Diagnostic::error(span, format!("`{name}` has no type"))
                    .note("`implicit none` is in effect")
                    .into()
            }),
        }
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
                    if object.dummy.is_none() =>
                {
                    "it is not a dummy argument"
                }
                AttrKind::Intent(ast::Intent::Out | ast::Intent::InOut)
                    if object.has(&AttrKind::Value) =>
                {
                    "it has the `value` attribute"
                }
                AttrKind::Protected | AttrKind::Bind(_) if !in_module => {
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

    pub fn constant_dims(
        &mut self,
        name: &str,
        shape: Option<&'a ast::Shape>,
    ) -> Checked<Vec<Dim>> {
        let dim = |dim: &ast::Dim| {
            let Upper::Expr(upper) = dim.upper else {
                return error(dim.span, format!("`{name}` needs explicit, constant bounds"));
            };
            let lower = dim.lower.map_or(Ok(1), |lower| self.constant_integer(lower))?;
            Ok(Dim {
                lower,
                extent: trip_count(lower, self.constant_integer(upper)?, 1).unwrap_or_default(),
            })
        };
        check_rank(shape)?.iter().map(dim).collect()
    }

    fn global(&mut self, variable: Typed<'_, 'a>, dims: Vec<Dim>) -> Checked<Entity> {
        let Typed { name, span, origin, ty, memory, object } = variable;
        let constant = memory == Some(Memory::Constant);
        let limit = if constant { limits::CONSTANT_BYTES } else { limits::STATIC_BYTES };
        check_size(name, self.types.bytes(&ty, &dims), limit, span)?;
        if let Some(span) = object.attr(&AttrKind::Bind(ast::Bind { name: None, span })) {
            return unsupported(span, format!("`bind(c)` variable `{name}`"));
        }
        let mut initial = None;
        if let Some(value) = object.value {
            self.set_state(
                name,
                State::Resolved(Entity::Opaque { ty: ty.clone(), dims: dims.clone(), host: false }),
            );
            let value = self.expr(value)?;
            initial = Some(self.initial_value(value, &ty, &dims, false)?);
        }
        let (name, volatile) = (self.qualify(name), object.has(&AttrKind::Volatile));
        self.declarations.globals.insert(
            name.clone(),
            Global {
                origin,
                ty,
                dims,
                deferred: None,
                memory: memory.unwrap_or(Memory::Device),
                home: crate::typed::Home::Own,
                target: false,
                volatile,
                initial,
            },
        );
        Ok(Entity::Global {
            name,
            memory: memory.unwrap_or(Memory::Device),
            protected: object.has(&AttrKind::Protected),
        })
    }

    fn local(&mut self, variable: Typed<'_, 'a>) -> Checked<Entity> {
        let Typed { name, span, memory, object, .. } = variable;
        let written = check_rank(object.shape)?;
        let shared = memory == Some(Memory::Shared) && object.dummy.is_none();
        let assumed_shape = written.iter().any(|dim| matches!(dim.upper, Upper::Colon));
        let assumed_size = written.last().is_some_and(|dim| matches!(dim.upper, Upper::Star));
        let mut dims = Vec::new();
        for (index, dim) in written.iter().enumerate() {
            let upper = match dim.upper {
                Upper::Expr(upper) if !assumed_shape => Some(self.bound(upper)?),
                Upper::Colon if object.dummy.is_some() => None,
                Upper::Star
                    if index + 1 == written.len()
                        && !assumed_shape
                        && (object.dummy.is_some() || shared) =>
                {
                    None
                }
                Upper::Colon | Upper::Star if object.dummy.is_none() => {
                    return error(
                        dim.span,
                        format!("`{name}` is not a dummy argument, so it needs explicit bounds"),
                    );
                }
                _ => {
                    return error(
                        dim.span,
                        "dimensions must all be `:`, or all be explicit but for a last `*`",
                    );
                }
            };
            dims.push(Bounds {
                lower: dim.lower.map(|lower| self.bound(lower)).transpose()?,
                upper,
            });
        }
        let is_fixed = |bound: &ExprId| self.known_integer(*bound).is_some();
        let automatic =
            !dims.iter().flat_map(|dim| dim.lower.iter().chain(&dim.upper)).all(is_fixed);
        let fixed: Option<Vec<Dim>> = (dims.iter().map(|dim| self.known_bounds(dim)))
            .map(|(lower, upper)| {
                Some(Dim { lower: lower?, extent: trip_count(lower?, upper?, 1)? })
            })
            .collect();

        let can_save = object.dummy.is_none() && !object.result && !shared && !automatic;
        if object.is_saved() && !can_save {
            let what = if shared { "`shared`" } else { "an automatic array" };
            return error(
                span,
                format!("`{name}` is {what}, so it cannot be saved or given an initial value"),
            );
        }
        if memory == Some(Memory::Constant)
            && object.dummy.is_none()
            && object.value.is_none()
            && !object.in_data
        {
            return error(
                span,
                format!(
                    "local `constant` variable `{name}` needs an initial value, since nothing can set it"
                ),
            );
        }
        if let Some(dims) =
            fixed.clone().filter(|_| can_save && (object.is_saved() || self.here().save_all))
        {
            return self.global(variable, dims);
        }

        let in_kernel = self.frame().target == Some(Target::Global);
        let bytes = fixed.map_or(0, |dims| self.types.bytes(&variable.ty, &dims));
        if shared && automatic && (!in_kernel || self.here().kind == ScopeKind::Block) {
            return unsupported(
                span,
                "automatic `shared` arrays outside a kernel's outermost scope",
            );
        } else if shared {
            self.reserve_shared(name, bytes, span)?;
        } else {
            check_size(
                name,
                bytes,
                if object.dummy.is_some() { i64::MAX as u64 / 2 } else { limits::LOCAL_BYTES },
                span,
            )?;
        }
        let intent = object.attrs.iter().find_map(|attr| match attr.kind {
            AttrKind::Intent(ast::Intent::In) => Some(Intent::In),
            AttrKind::Intent(ast::Intent::Out) => Some(Intent::Out),
            AttrKind::Intent(ast::Intent::InOut) => Some(Intent::InOut),
            _ => None,
        });
        let strided = assumed_shape && !object.has(&AttrKind::Contiguous);
        // The standard lets such a dummy overlap another, which the optimizer assumes that none does.
        if let Some(span) = object.attr(&AttrKind::Target)
            && object.dummy.is_some()
            && (dims.is_empty() && !object.has(&AttrKind::Value) || strided)
            && intent != Some(Intent::In)
            && !in_kernel
        {
            return unsupported(
                span,
                format!("`target` argument `{name}`, which may overlap another"),
            );
        }
        let storage = object
            .dummy
            .map_or(if shared { Storage::Shared } else { Storage::Local }, Storage::Dummy);
        let (volatile, optional) =
            (object.has(&AttrKind::Volatile), object.has(&AttrKind::Optional));
        let facts = Facts {
            scope: self.scope,
            intent,
            optional,
            by_value: object.has(&AttrKind::Value),
            assumed_size,
            assumed_rank: false,
            strided,
            memory,
        };
        let variable = Variable {
            name: name.to_owned(),
            span,
            ty: variable.ty,
            dims,
            storage,
            volatile,
            length: None,
            deferred: None,
            memory: memory.unwrap_or(Memory::Device),
            target: false,
        };
        Ok(Entity::Local(self.add_variable(self.scope, variable, facts)))
    }

    /// A bound of a local array, which may only depend on what has a value when its scope is entered.
    fn bound(&mut self, bound: ast::ExprId) -> Checked<ExprId> {
        let bound = self.scalar_integer(bound)?;
        match self.folder(limits::CONSTANT_ELEMENTS).evaluate(bound) {
            Ok(value) => return Ok(self.constant_node(value, None, self.span(bound))),
            Err((Fault::NotConstant, _)) => {}
            Err(stop) => return Err(self.unfoldable(stop)),
        }
        let mut pending = vec![bound];
        while let Some(id) = pending.pop() {
            match self.kind(id) {
                ExprKind::Var(var) if self.frame().facts[*var].scope == self.scope => {
                    let (variable, facts) =
                        (&self.frame().body.vars[*var], self.frame().facts[*var]);
                    let reason = match variable.storage {
                        Storage::Dummy(_) if facts.optional => "is optional",
                        Storage::Dummy(_) if facts.intent == Some(Intent::Out) => {
                            "is `intent(out)`"
                        }
                        Storage::Dummy(_) => continue,
                        _ => "has no value on entry",
                    };
                    return error(
                        self.span(id),
                        format!(
                            "an array bound cannot depend on `{}`, which {reason}",
                            variable.name
                        ),
                    );
                }
                ExprKind::Intrinsic {
                    op:
                        Intrinsic::Present
                        | Intrinsic::Array(
                            ArrayOp::Size(_)
                            | ArrayOp::Shape
                            | ArrayOp::LowerBound(_)
                            | ArrayOp::UpperBound(_),
                        ),
                    ..
                } => {}
                kind => pending.extend(children(kind)),
            }
        }
        Ok(bound)
    }
}

fn check_supported(name: &str, span: Span, object: &Object<'_>) -> Checked<()> {
    if let Some((span, feature)) = object.obstacle.or(object.overlay) {
        return unsupported(span, feature);
    }
    for attr in &object.attrs {
        match attr.kind {
            AttrKind::Allocatable => {
                return unsupported(span, format!("allocatable variable `{name}`"));
            }
            AttrKind::Pointer => return unsupported(span, format!("pointer `{name}`")),
            AttrKind::Codimension(_) => return unsupported(span, "coarrays"),
            AttrKind::Value if object.shape.is_some() => {
                return unsupported(span, "arrays with the `value` attribute");
            }
            _ => {}
        }
    }
    match object.shape {
        Some(shape) if shape.assumed_rank => unsupported(shape.span, "assumed-rank arrays"),
        _ => Ok(()),
    }
}

fn check_rank(shape: Option<&ast::Shape>) -> Checked<&[ast::Dim]> {
    match shape {
        Some(shape) if shape.dims.len() > limits::RANK => {
            error(shape.span, format!("an array may have at most {} dimensions", limits::RANK))
        }
        Some(shape) => Ok(&shape.dims),
        None => Ok(&[]),
    }
}

pub fn check_size(name: &str, bytes: u64, limit: u64, span: Span) -> Checked<()> {
    if bytes > limit {
        return error(
            span,
            format!("`{name}` is too large: it takes more than the {limit} bytes that it may have"),
        );
    }
    Ok(())
}
