//! Names, components, elements and sections, and what tells those from function calls.

use cuf_syntax::{Diagnostic, Span, ast};

use super::node::KnownBounds;
use super::scope::{Found, ScopeKind};
use super::{Checked, Checker, Failure, error, intrinsics, unsupported};
use crate::interface::Entity;
use crate::typed::{
    Deferred, Dim, ExprId, ExprKind, Inquiry, Intrinsic, Scalar, Shape, Storage, Subscript, Type,
};
use crate::types::{INTEGER, describe, dim3, kind_of, shape_of, short_name, trip_count};

/// The objects of a namelist group, with their names.
type Members = Vec<(String, ExprId)>;

impl<'a> Checker<'a> {
    /// A name on its own.
    pub fn name(&mut self, name: &'a ast::Name) -> Checked<ExprId> {
        let found = self.declared(name)?;
        self.entity_value(name, &found)
    }

    /// What a name on its own stands for. It declares a variable if it is new and has an implicit type.
    pub fn declared(&mut self, name: &'a ast::Name) -> Checked<Found> {
        if let Some(found) = self.lookup(name)? {
            return Ok(found);
        }
        if !self.generic(name.as_str(), name.span)?.is_empty() {
            return error(name.span, format!("`{name}` is a generic procedure, not a value"));
        }
        let unit = self.unit_scope();
        let in_procedure = self.scope_at(unit).kind != ScopeKind::Module;
        if in_procedure
            && self.implicit_type(name.as_str(), name.span)?.is_some()
            && !self.may_be_missing(name.as_str())
        {
            if self.scope_at(unit).save_all && self.frame().device {
                return unsupported(name.span, "undeclared variables under a bare `save`");
            }
            self.within(unit, name.span, |this| this.object_mut(name).map(drop))?;
            return self.lookup(name)?.ok_or(Failure::Reported);
        }
        Err(self
            .undeclared(name, Diagnostic::error(name.span, format!("`{name}` is not declared"))))
    }

    pub fn entity_value(&mut self, name: &'a ast::Name, found: &Found) -> Checked<ExprId> {
        let span = name.span;
        match &found.entity {
            Entity::Constant(value) => {
                Ok(self.constant_node(value.clone(), Some(name.text.clone()), span))
            }
            Entity::Local(var) => {
                let value = self.variable_node(*var, span);
                Ok(self.with_protocol(value, self.frame().variable_protocols.get(var).cloned()))
            }
            Entity::Global { name, protected, protocol, .. } => {
                if *protected
                    && found
                        .module
                        .as_ref()
                        .is_some_and(|module| Some(module) != self.here().module.as_ref())
                {
                    self.frame_mut().protected.insert(name.clone());
                }
                let global = &self.declarations.globals[name];
                let (ty, shape) = (global.ty.clone(), own_shape(&global.dims, global.deferred));
                let value = self.leaf(ExprKind::Global(name.clone()), ty, shape, span);
                Ok(self.with_protocol(value, protocol.clone()))
            }
            Entity::Opaque { host: true, .. } => Err(self.host_variable(name, found)),
            Entity::Opaque { host: false, .. } => {
                error(span, format!("the declaration of `{name}` depends on itself"))
            }
            Entity::Intrinsic(text) if intrinsics::is_variable(text) => {
                Ok(match intrinsics::geometry(text) {
                    Some(which) => self.leaf(
                        ExprKind::Geometry(which),
                        Type::Derived(dim3()),
                        Vec::new(),
                        span,
                    ),
                    None => self.integer_node(&INTEGER, intrinsics::WARP_SIZE, span),
                })
            }
            Entity::Procedure(_) | Entity::External(..) | Entity::Intrinsic(_)
                if self.is_host() =>
            {
                self.procedure_value(name, &found.entity)
            }
            _ => Err(self.misused(name, found, "a value")),
        }
    }

    /// The declared name and the objects of the namelist group with this name, if it is one.
    pub fn namelist(&mut self, name: &'a ast::Name) -> Checked<Option<(String, Members)>> {
        let Some(Found { entity: Entity::Namelist(group, members), span, module }) =
            self.lookup(name)?
        else {
            return Ok(None);
        };
        let member = |(member, entity)| {
            Ok((member, self.entity_value(name, &Found { entity, span, module: module.clone() })?))
        };
        Ok(Some((group, members.into_iter().map(member).collect::<Checked<_>>()?)))
    }

    /// Whether `args` after this entity are subscripts or a substring range.
    pub fn takes_subscripts(&self, found: &Found, args: &[ast::Arg]) -> bool {
        let array = match &found.entity {
            Entity::Constant(_) => true,
            Entity::Global { name, .. } => {
                let global = &self.declarations.globals[name];
                !global.dims.is_empty() || global.deferred.is_some()
            }
            Entity::Local(var) => {
                !self.variable_shape(*var).is_empty() || self.frame().facts[*var].assumed_rank
            }
            Entity::Opaque { dims, .. } => !dims.is_empty(),
            _ => return false,
        };
        array || matches!(args, [ast::Arg { value: ast::ArgValue::Range(_), .. }])
    }

    /// `base(args)`.
    pub fn apply(
        &mut self,
        base: ast::ExprId,
        args: &'a [ast::Arg],
        span: Span,
    ) -> Checked<ExprId> {
        let (base, rank) = match &self.file[base].kind {
            ast::ExprKind::Name(name) => match self.lookup(name)? {
                Some(found)
                    if self.takes_subscripts(&found, args)
                        && self.generic(name.as_str(), span)?.is_empty() =>
                {
                    let whole = self.entity_value(name, &found)?;
                    self.check_ranked(whole)?;
                    (whole, self.rank(whole))
                }
                found => return self.function_reference(name, found, args, span),
            },
            ast::ExprKind::Component { base: parent, name } => {
                let object = self.expr(*parent)?;
                if let Some(resolved) = self.method_called(object, name, args, true, span)? {
                    return self.call_function(resolved, args, span);
                }
                self.component(object, name, self.file[base].span)?
            }
            _ => (self.expr(base)?, 0),
        };
        match (rank, self.ty(base), args) {
            (
                0,
                Type::Character(_),
                [ast::Arg { keyword: None, value: ast::ArgValue::Range(range), .. }],
            ) => self.substring(base, *range, span),
            (0, ..) => error(span, format!("`{}` is not an array", self.text(base))),
            _ => self.index(base, rank, args, span),
        }
    }

    fn substring(&mut self, base: ExprId, range: ast::Range, span: Span) -> Checked<ExprId> {
        if range.stride.is_some() {
            return error(span, "a substring cannot have a stride");
        }
        let first = range.lower.map(|first| self.scalar_integer(first)).transpose()?;
        let last = range.upper.map(|last| self.scalar_integer(last)).transpose()?;
        let length =
            if let Type::Character(length) = self.ty(base) { length.map(i64::from) } else { None };
        let known =
            |given: Option<ExprId>, default| given.map_or(default, |it| self.known_integer(it));
        let range = known(first, Some(1)).zip(known(last, length));
        if let (Some((first, last)), Some(([], [Scalar::Character(text)]))) =
            (range, self.known(base).map(|value| (&value.dims[..], &value.elements[..])))
        {
            match text.get((first as usize).wrapping_sub(1)..last as usize) {
                _ if last < first => return self.string_node(Vec::new(), span),
                Some(part) => return self.string_node(part.to_vec(), span),
                None => {
                    return error(
                        span,
                        format!(
                            "this substring is outside the {} characters of its string",
                            text.len()
                        ),
                    );
                }
            }
        }
        let length =
            range.and_then(|(first, last)| u32::try_from(trip_count(first, last, 1)?).ok());
        self.node(
            ExprKind::Substring { base, first, last },
            Type::Character(length),
            self.shape(base).clone(),
            span,
        )
    }

    /// `base%name` with no subscripts after it.
    pub fn whole_component(
        &mut self,
        base: ast::ExprId,
        name: &'a ast::Name,
        span: Span,
    ) -> Checked<ExprId> {
        let base = self.expr(base)?;
        let (component, rank) = self.component(base, name, span)?;
        if rank > 0 && rank < self.rank(component) {
            Err(two_array_parts(span))
        } else {
            Ok(component)
        }
    }

    /// `base%name`, and the rank of the component itself.
    pub fn component(
        &mut self,
        mut base: ExprId,
        name: &'a ast::Name,
        span: Span,
    ) -> Checked<(ExprId, usize)> {
        self.check_defined(self.ty(base), span)?;
        let integer = self.default_integer();
        let ty = match (self.ty(base).clone(), name.as_str()) {
            (Type::Derived(ty) | Type::Class(Some(ty)), _) => ty,
            (Type::Complex(kind), part @ ("re" | "im")) => {
                let part = ExprKind::ComplexPart { base, imaginary: part == "im" };
                return Ok((self.elementwise(part, Type::Real(kind), span)?, 0));
            }
            (Type::Character(Some(length)), "len") => {
                return Ok((self.integer_node(&integer, length.into(), span), 0));
            }
            (Type::Character(None), "len") => {
                let length = ExprKind::Intrinsic {
                    op: Intrinsic::Inquiry(Inquiry::Length),
                    args: vec![Some(base)],
                };
                return Ok((self.leaf(length, integer, Shape::new(), span), 0));
            }
            (ty, "kind") if kind_of(&ty) > 0 => {
                return Ok((self.integer_node(&integer, kind_of(&ty).into(), span), 0));
            }
            (ty, _) => {
                return error(name.span, format!("{} has no component `{name}`", describe(&ty)));
            }
        };
        let Some(path) = self.component_path(&ty, name.as_str()) else {
            if self.types.get(&ty).bindings.contains(&name.text) {
                return error(
                    name.span,
                    format!(
                        "`{name}` is a type-bound procedure, which is private or is not called here"
                    ),
                );
            }
            let candidates = self
                .types
                .lineage(&ty)
                .flat_map(|ty| &self.types.get(ty).layout.components)
                .map(|it| &it.name)
                .chain(&self.types.get(&ty).bindings);
            let diagnostic = Diagnostic::error(
                name.span,
                format!("`type({})` has no component `{name}`", short_name(&ty)),
            );
            return Err(diagnostic.suggest(name.as_str(), candidates).into());
        };
        let mut rank = 0;
        for (ty, index) in path {
            let component = &self.types.get(&ty).layout.components[index];
            if !self.is_accessible(&ty, &component.name) {
                return error(
                    name.span,
                    format!("component `{name}` of `type({})` is private", short_name(&ty)),
                );
            }
            let own = own_shape(&component.dims, component.deferred);
            let held = component.deferred.is_some() || component.ty == Type::Procedure;
            if held && self.rank(base) > 0 {
                return error(
                    span,
                    format!(
                        "`{name}` is allocatable or a pointer, so it cannot be taken of a whole array"
                    ),
                );
            }
            rank = own.len();
            let (ty, shape) = (component.ty.clone(), [self.shape(base).clone(), own].concat());
            self.check_defined(&ty, span)?;
            let kind = ExprKind::Component { base, index };
            // Subscripts that follow apply to the component alone, which a constant could not show.
            base = if held || rank > 0 && rank < shape.len() {
                self.leaf(kind, ty, shape, span)
            } else {
                self.node(kind, ty, shape, span)?
            };
        }
        if let Some((owner, index)) =
            self.find_method(&ty, name.as_str()).filter(|_| self.is_procedure(base))
        {
            let protocol = self.method_protocol(&owner, index, span)?;
            self.with_protocol(base, Some(protocol));
        }
        Ok((base, rank))
    }

    /// The bounds of each of an array's own dimensions.
    pub fn bounds(&self, array: ExprId) -> Vec<KnownBounds> {
        let fixed =
            |dims: &[Dim]| dims.iter().map(|dim| (Some(dim.lower), Some(dim.upper()))).collect();
        match self.kind(array) {
            ExprKind::Constant(value, _) => return fixed(&value.dims),
            ExprKind::Var(var) => return self.variable_bounds(*var),
            ExprKind::Call(_) if !self.is_pointer(array) => {}
            _ if self.deferred(array).is_some() => return vec![(None, None); self.rank(array)],
            ExprKind::Global(name) => return fixed(&self.declarations.globals[name].dims),
            ExprKind::Component { base, .. } if self.rank(array) > self.rank(*base) => {
                if let Some(component) = self.named_component(array) {
                    return fixed(&component.dims);
                }
            }
            _ => {}
        }
        self.shape(array)
            .iter()
            .map(|extent| (Some(1), extent.map(|extent| extent as i64)))
            .collect()
    }

    fn index(
        &mut self,
        base: ExprId,
        rank: usize,
        args: &'a [ast::Arg],
        span: Span,
    ) -> Checked<ExprId> {
        if args.len() != rank {
            let plural = if rank == 1 { "" } else { "s" };
            return error(
                span,
                format!("`{}` needs {rank} subscript{plural}, not {}", self.text(base), args.len()),
            );
        }
        let outer = self.rank(base) - rank;
        let (mut shape, mut subscripts) = (self.shape(base)[..outer].to_vec(), Vec::new());
        for (dim, (arg, (lower, upper))) in args.iter().zip(self.bounds(base)).enumerate() {
            let (subscript, reached) = match (arg.value, &arg.keyword) {
                (ast::ArgValue::Expr(value), None) => {
                    let value = self.expr(value)?;
                    self.expect(
                        value,
                        matches!(self.ty(value), Type::Integer(_)),
                        "an integer subscript",
                    )?;
                    let reached = self
                        .known(value)
                        .map_or(Vec::new(), |it| it.elements.iter().map(Scalar::integer).collect());
                    shape.extend(self.shape(value));
                    match self.rank(value) {
                        0 => (Subscript::Element(value), reached),
                        1 => (Subscript::Vector(value), reached),
                        _ => {
                            return error(
                                arg.span,
                                "a subscript must be a scalar or an array of rank 1",
                            );
                        }
                    }
                }
                (ast::ArgValue::Range(range), None) => {
                    let [first, last, step] = [range.lower, range.upper, range.stride]
                        .map(|it| it.map(|it| self.scalar_integer(it)));
                    let (first, last, step) =
                        (first.transpose()?, last.transpose()?, step.transpose()?);
                    if last.is_none() && dim + 1 == rank && self.is_assumed_size(base) {
                        return error(
                            arg.span,
                            "the last dimension of an assumed-size array needs an upper bound",
                        );
                    }
                    let known = |given: Option<ExprId>, default| {
                        given.map_or(default, |it| self.known_integer(it))
                    };
                    let (extent, reached) =
                        match (known(first, lower), known(last, upper), known(step, Some(1))) {
                            (_, _, Some(0)) => {
                                return error(arg.span, "the stride of a section cannot be zero");
                            }
                            (Some(first), Some(last), Some(step)) => {
                                match trip_count(first, last, step) {
                                    Some(count @ 1..) => (
                                        Some(count),
                                        vec![
                                            first,
                                            first.wrapping_add(step.wrapping_mul(count as i64 - 1)),
                                        ],
                                    ),
                                    count => (count, Vec::new()),
                                }
                            }
                            _ => (None, Vec::new()),
                        };
                    shape.push(extent);
                    (Subscript::Range(first, last, step), reached)
                }
                _ => return error(arg.span, "expected a subscript"),
            };
            let is_outside = |at: &i64| {
                lower.is_some_and(|lower| *at < lower) || upper.is_some_and(|upper| *at > upper)
            };
            // Only a warning, since the code may never run.
            if let Some(at) = reached.into_iter().find(is_outside) {
                let message = format!(
                    "subscript {at} is out of bounds for dimension {} of `{}`",
                    dim + 1,
                    self.text(base)
                );
                self.warn(Diagnostic::warning(span, message));
            }
            subscripts.push(subscript);
        }
        if outer > 0 && shape.len() > outer {
            return Err(two_array_parts(span));
        }
        let kind = ExprKind::Index { base, subscripts: subscripts.clone() };
        let id = self.node(kind, self.ty(base).clone(), shape, span)?;
        if self.known(id).is_some() && self.rank(id) == 0 {
            self.frame_mut().elements.insert(id, (base, subscripts));
        }
        Ok(id)
    }

    /// A designator, and then each larger thing that it is part of, looking through associate names.
    pub fn parts(&self, id: ExprId) -> impl Iterator<Item = ExprId> {
        std::iter::successors(Some(id), |id| match self.kind(*id) {
            ExprKind::Component { base, .. }
            | ExprKind::ComplexPart { base, .. }
            | ExprKind::Substring { base, .. }
            | ExprKind::Index { base, .. } => Some(*base),
            ExprKind::Var(var) => match self.frame().body.vars[*var].storage {
                Storage::Associate(selector) => Some(selector),
                _ => None,
            },
            _ => None,
        })
    }

    /// The whole that a designator is part of. Anything else is its own root.
    pub fn root(&self, id: ExprId) -> ExprId {
        self.parts(id).last().unwrap_or(id)
    }
}

fn two_array_parts(span: Span) -> Failure {
    Diagnostic::error(span, "only one part of a designator can be an array").into()
}

/// The shape of a variable with static storage, or of a component alone.
pub fn own_shape(dims: &[Dim], deferred: Option<Deferred>) -> Shape {
    deferred.map_or_else(|| shape_of(dims), |deferred| vec![None; deferred.rank.into()])
}
