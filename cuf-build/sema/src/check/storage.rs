//! Gives a variable whose type is known its bounds and its storage.

use cuf_syntax::Span;
use cuf_syntax::ast::{self, AttrKind, Upper};

use super::collect::Object;
use super::frame::Facts;
use super::node::children;
use super::object::Typed;
use super::scope::{ScopeKind, State};
use super::size::check_interface;
use super::{Checked, Checker, error, unsupported};
use crate::fold::Fault;
use crate::interface::Entity;
use crate::limits;
use crate::typed::{
    Bounds, Dim, ExprId, ExprKind, Global, Home, Intent, Memory, Storage, Target, Type, Variable,
};
use crate::types::trip_count;

impl<'a> Checker<'a> {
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

    pub fn module_pointee(
        &mut self,
        variable: Typed<'_, 'a>,
        pointer: &'a ast::Name,
    ) -> Checked<Entity> {
        let Typed { name, span, ty, deferred, memory, object, .. } = variable;
        if deferred.is_some() || object.is_saved() {
            return error(
                span,
                format!("`{name}` is a Cray pointee, so it has no storage of its own"),
            );
        }
        let address = self.name(pointer)?;
        self.expect(address, *self.ty(address) == Type::Integer(8), "an `integer(8)`")?;
        self.expect_scalar(address)?;
        let ExprKind::Global(pointer) = self.kind(address) else {
            return error(pointer.span, format!("`{pointer}` must be a variable of the module"));
        };
        let (pointer, mut bounds) = (pointer.clone(), Vec::new());
        for dim in self.local_bounds(name, object, false)? {
            match self.known_bounds(&dim) {
                (Some(lower), upper) if upper.is_some() == dim.upper.is_some() => {
                    bounds.push((lower, upper))
                }
                _ => return unsupported(span, "a module's Cray pointee whose bounds vary"),
            }
        }
        Ok(Entity::Pointee { pointer, ty, memory: memory.unwrap_or(Memory::Host), bounds })
    }

    pub fn global(&mut self, variable: Typed<'_, 'a>, dims: Vec<Dim>) -> Checked<Entity> {
        let Typed { name, span, origin, ty, length: _, deferred, memory, protocol, object } =
            variable;
        let memory = memory.unwrap_or(self.default_memory());
        let limit =
            if memory == Memory::Constant { limits::CONSTANT_BYTES } else { limits::STATIC_BYTES };
        check_size(name, self.types.bytes(&ty, &dims), limit, span)?;
        let home = match object.bind() {
            Some(bind) if memory != Memory::Host => {
                return unsupported(bind.span, format!("`bind(c)` variable `{name}`"));
            }
            Some(bind) => self.binding_label(bind, name)?.map_or(Home::Own, Home::Label),
            None => Home::Own,
        };
        let is_pointer = ty == Type::Procedure || deferred.is_some_and(|it| it.pointer);
        let initial = match (object.value, object.initial_target) {
            (None, None) => None,
            (Some(value), _) if deferred.is_none() && !is_pointer => {
                let opaque = Entity::Opaque { ty: ty.clone(), dims: dims.clone(), host: false };
                self.set_state(name, State::Resolved(opaque));
                let value = self.expr(value)?;
                Some(self.initial_value(value, &ty, &dims, false)?)
            }
            (None, Some(target)) if is_pointer => Some(self.initial_target(target, &ty, deferred)?),
            _ => return error(span, format!("`{name}` cannot have this form of initial value")),
        };
        let (name, volatile) = (self.qualify(name), object.has(&AttrKind::Volatile));
        let target = object.has(&AttrKind::Target);
        let global = Global { origin, ty, dims, deferred, memory, home, target, volatile, initial };
        self.reserve_initial(&global, span)?;
        self.declarations.globals.insert(name.clone(), global);
        Ok(Entity::Global { name, memory, protected: object.has(&AttrKind::Protected), protocol })
    }

    /// The bounds of a local that is neither allocatable nor a pointer.
    fn local_bounds(
        &mut self,
        name: &str,
        object: &Object<'a>,
        shared: bool,
    ) -> Checked<Vec<Bounds>> {
        let written = check_rank(object.shape)?;
        let assumed_shape = written.iter().any(|dim| matches!(dim.upper, Upper::Colon));
        let borrowed = object.dummy.is_some() || shared || object.pointed_at_by.is_some();
        let bound = |this: &mut Self, bound| match object.pointed_at_by {
            Some(_) => this.scalar_integer(bound),
            None => this.bound(bound),
        };
        let mut dims = Vec::new();
        for (index, dim) in written.iter().enumerate() {
            let upper = match dim.upper {
                Upper::Expr(upper) if !assumed_shape => Some(bound(self, upper)?),
                _ if object.foreign => Some(self.integer_node(&Type::Integer(8), 1, dim.span)),
                Upper::Colon if object.dummy.is_some() => None,
                Upper::Star if index + 1 == written.len() && !assumed_shape && borrowed => None,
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
                lower: dim.lower.map(|lower| bound(self, lower)).transpose()?,
                upper,
            });
        }
        Ok(dims)
    }

    pub fn local(&mut self, variable: Typed<'_, 'a>) -> Checked<Entity> {
        let Typed { name, span, memory, object, length, deferred, .. } = variable;
        let shared = memory == Some(Memory::Shared) && object.dummy.is_none();
        let dims =
            if deferred.is_some() { Vec::new() } else { self.local_bounds(name, object, shared)? };
        let assumed_rank = object.shape.is_some_and(|shape| shape.assumed_rank);
        if assumed_rank && object.dummy.is_none() {
            return error(span, format!("`{name}` is not a dummy argument, so it needs a rank"));
        }
        let open = dims.last().is_some_and(|dim| dim.upper.is_none());
        let last = object.shape.and_then(|shape| shape.dims.last());
        let assumed_size = open && last.is_some_and(|dim| matches!(dim.upper, Upper::Star));
        let assumed_shape = open && !assumed_size || assumed_rank;
        let is_fixed = |bound| self.known_integer(bound).is_some();
        let automatic = length.is_some() || !dims.iter().flat_map(Bounds::given).all(is_fixed);
        let fixed: Option<Vec<Dim>> = (dims.iter().map(|dim| self.known_bounds(dim)))
            .map(|(lower, upper)| {
                Some(Dim { lower: lower?, extent: trip_count(lower?, upper?, 1)? })
            })
            .collect();

        let borrowed = object.dummy.is_some() || object.foreign || object.pointed_at_by.is_some();
        let can_save = !borrowed && !object.result && !shared && !automatic;
        if let Some((_, statement)) = object.overlay.filter(|_| !can_save) {
            return error(
                span,
                format!(
                    "`{name}` has no storage of fixed size of its own, so it cannot be in {statement}"
                ),
            );
        }
        if object.is_saved() && !can_save {
            let what = match () {
                () if shared => "`shared`",
                () if borrowed => "stored elsewhere",
                () if dims.is_empty() => "of automatic length",
                () => "an automatic array",
            };
            return error(
                span,
                format!("`{name}` is {what}, so it cannot be saved or given an initial value"),
            );
        }
        if memory == Some(Memory::Constant)
            && !self.is_host()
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
        // A pointer may be initialized to a target of the main program, which is saved without a word.
        let lasting = self.frame().is_program
            && self.here().kind == ScopeKind::Procedure
            && deferred.is_none()
            && object.has(&AttrKind::Target);
        let saved =
            object.is_saved() || self.here().save_all || object.overlay.is_some() || lasting;
        if let Some(dims) = fixed.clone().filter(|_| can_save && saved) {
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
                if object.dummy.is_some() {
                    i64::MAX as u64 / 2
                } else if self.is_host() {
                    limits::STATIC_BYTES
                } else {
                    limits::LOCAL_BYTES
                },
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
        let storage = match (object.dummy, object.pointed_at_by) {
            (Some(position), _) => Storage::Dummy(position),
            (None, Some(pointer)) => {
                let address = self.name(pointer)?;
                self.expect(address, *self.ty(address) == Type::Integer(8), "an `integer(8)`")?;
                Storage::Pointee(self.expect_scalar(address)?)
            }
            (None, None) if shared => Storage::Shared,
            (None, None) => Storage::Local,
        };
        let Typed { ty, protocol, .. } = variable;
        protocol.iter().try_for_each(|protocol| check_interface(protocol, span))?;
        let dummy_procedure = protocol.is_some() && !object.has(&AttrKind::Pointer);
        let copied = object.has(&AttrKind::Value)
            && !object.foreign
            && (!dims.is_empty() || matches!(ty, Type::Class(_) | Type::Character(None)));
        if copied && !self.is_host() {
            let what = if dims.is_empty() { "polymorphic arguments" } else { "arrays" };
            return unsupported(span, format!("{what} with the `value` attribute"));
        }
        if object.has(&AttrKind::Value) && (assumed_size || assumed_rank || deferred.is_some()) {
            return error(
                span,
                format!("`{name}` cannot be `value`, since it has no size of its own"),
            );
        }
        let facts = Facts {
            scope: self.scope,
            intent: intent.filter(|_| !object.foreign),
            optional: object.has(&AttrKind::Optional) && !object.foreign,
            by_value: object.has(&AttrKind::Value) && !copied || dummy_procedure,
            foreign: object.foreign,
            assumed_size,
            assumed_rank,
            strided,
            memory,
        };
        let unsized_text = ty == Type::Character(None) && length.is_none() && object.foreign;
        let variable = Variable {
            length: length
                .or_else(|| unsized_text.then(|| self.integer_node(&Type::Integer(8), 1, span))),
            dims,
            deferred,
            memory: memory.unwrap_or(self.implied_memory(object)),
            target: object.has(&AttrKind::Target),
            volatile: object.has(&AttrKind::Volatile),
            copied,
            ..self.scalar_variable(name, span, ty, storage)
        };
        let var = match storage {
            Storage::Pointee(_) => self.add_unscoped(variable, facts),
            _ => self.add_variable(self.scope, variable, facts),
        };
        self.frame_mut().variable_protocols.extend(protocol.map(|protocol| (var, protocol)));
        Ok(Entity::Local(var))
    }

    /// A bound or a length of a local, which may only depend on what has a value when its scope is entered.
    pub fn bound(&mut self, bound: ast::ExprId) -> Checked<ExprId> {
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
                        // What has such a bound is of no use to this entry.
                        _ if facts.foreign => {
                            return Ok(self.integer_node(&Type::Integer(8), 1, self.span(bound)));
                        }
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
                ExprKind::Intrinsic { op, .. } if op.is_inquiry() => {}
                kind => pending.extend(children(kind)),
            }
        }
        Ok(bound)
    }
}

pub fn check_rank(shape: Option<&ast::Shape>) -> Checked<&[ast::Dim]> {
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
