//! Derived type definitions.

use std::collections::HashMap;
use std::sync::Arc;

use cuf_syntax::ast::{self, AttrKind, DeclKind, TypeKind};

use super::collect::declared_twice;
use super::object::deferred;
use super::scope::{Declared, State};
use super::storage::check_size;
use super::type_spec::written_length;
use super::{Checked, Checker, cuda, error, unsupported};
use crate::interface::{Entity, Obstacle};
use crate::limits;
use crate::typed::{Component, Memory, Name, Origin, Type};
use crate::types::{TypeInfo, declared_name, dim3, short_name};

impl<'a> Checker<'a> {
    pub fn derived_type(
        &mut self,
        definition: &'a ast::DerivedType,
        origin: Origin,
    ) -> Checked<Entity> {
        let key = self.qualify(definition.name.as_str());
        // Its own components, and the procedures that they name, may refer to it.
        self.announce_type(&key);
        self.set_state(definition.name.as_str(), State::Resolved(Entity::Type(key.clone())));
        match self.define_type(definition, &key, origin) {
            Ok(info) => {
                self.types.table.insert(key.clone(), Arc::new(info));
                Ok(Entity::Type(key))
            }
            Err(failure) => {
                self.unfinished.remove(&key);
                self.obstruct_type(
                    &key,
                    failure.feature().map_or(Obstacle::Broken, Obstacle::Unsupported),
                );
                Err(failure)
            }
        }
    }

    fn announce_type(&mut self, key: &Name) {
        let info =
            TypeInfo { pending: true, ..TypeInfo::new(Origin::default(), Vec::new(), &self.types) };
        self.types.table.entry(key.clone()).or_insert_with(|| Arc::new(info));
    }

    pub fn obstruct_type(&mut self, key: &Name, obstacle: Obstacle) {
        let info = TypeInfo {
            obstacle: Some(obstacle),
            ..TypeInfo::new(Origin::default(), Vec::new(), &self.types)
        };
        if *key != dim3() {
            self.types.table.insert(key.clone(), Arc::new(info));
        }
    }

    /// The type of a component. One that is held by a descriptor may have a type that comes later.
    fn component_type(
        &mut self,
        spec: &'a ast::TypeSpec,
        entity: &ast::Entity,
        indirect: bool,
    ) -> Checked<Type> {
        if let TypeKind::Derived { name, polymorphic, params } = &spec.kind
            && indirect
            && params.is_empty()
            && let Some(symbol) = self.here().symbols.get(name.as_str())
            && matches!((&symbol.declared, &symbol.state), (Declared::Type(_), State::Pending))
        {
            let key = self.qualify(name.as_str());
            self.announce_type(&key);
            return Ok(if *polymorphic { Type::Class(Some(key)) } else { Type::Derived(key) });
        }
        let (ty, length) = self.type_and_length(spec, entity.len)?;
        length.map(|length| self.constant(length)).transpose()?;
        let deferred_length =
            matches!(written_length(Some(spec), entity.len), Some(ast::Length::Deferred));
        let mistake = match &ty {
            Type::Derived(name) if !indirect && self.types.get(name).pending => {
                "would hold the type that it is part of"
            }
            Type::Class(_) if !indirect => "is polymorphic, so it must be allocatable or a pointer",
            Type::Character(None) if !deferred_length => "needs a length",
            Type::Assumed => "cannot be `type(*)`",
            _ => return Ok(ty),
        };
        error(entity.name.span, format!("component `{}` {mistake}", entity.name))
    }

    fn data_component(
        &mut self,
        variables: &'a ast::Variables,
        entity: &'a ast::Entity,
        origin: Origin,
    ) -> Checked<Component> {
        let (name, span) = (entity.name.as_str(), entity.name.span);
        cuda::check_component(&variables.attrs)?;
        if entity.coshape.is_some()
            || variables.attrs.iter().any(|attr| matches!(attr.kind, AttrKind::Codimension(_)))
        {
            return unsupported(span, "coarrays");
        }
        let shape =
            entity.shape.as_ref().or(variables.attrs.iter().find_map(|attr| match &attr.kind {
                AttrKind::Dimension(shape) => Some(shape),
                _ => None,
            }));
        let length = written_length(Some(&variables.ty), entity.len);
        let deferred = deferred(name, span, variables.attrs.iter(), shape, length)?;
        let ty = self.component_type(&variables.ty, entity, deferred.is_some())?;
        let dims = self.constant_dims(name, shape.filter(|_| deferred.is_none()))?;
        let initial = match (&entity.init, deferred) {
            (None, _) => None,
            (Some(ast::Init::Value(value)), None) => {
                let value = self.expr(*value)?;
                Some(self.initial_value(value, &ty, &dims, true)?)
            }
            (Some(ast::Init::Pointer(target)), Some(held)) if held.pointer => {
                Some(self.initial_target(*target, &ty, deferred)?)
            }
            (Some(ast::Init::Data(_)), None) => {
                return unsupported(span, "this form of initial value for a component");
            }
            _ => return error(span, format!("`{name}` cannot have this form of initial value")),
        };
        let memory =
            cuda::written_memory(&variables.attrs).map_or(Memory::Host, |(memory, _)| memory);
        let memory = self.placed(memory, &ty, deferred);
        Ok(Component { ty, dims, deferred, memory, initial, ..plain_component(name, origin) })
    }

    fn define_type(
        &mut self,
        definition: &'a ast::DerivedType,
        key: &Name,
        origin: Origin,
    ) -> Checked<TypeInfo> {
        let (name, span) = (&definition.name, definition.name.span);
        if !definition.params.is_empty() {
            return unsupported(span, "parameterized derived types");
        }
        let (mut components, mut private, mut parent) = (Vec::new(), Vec::new(), None);
        for attr in &definition.attrs {
            if let AttrKind::Extends(written) = &attr.kind {
                let ty = self.type_named(written)?;
                if self.types.get(&ty).pending {
                    return error(written.span, format!("`{name}` would extend itself"));
                }
                components.push(Component {
                    ty: Type::Derived(ty.clone()),
                    ..plain_component(written.as_str(), origin.clone())
                });
                parent = Some(ty);
            }
        }
        let mut seen = HashMap::new();
        for decl in &definition.components {
            let (attrs, entities) = match &decl.kind {
                DeclKind::Variables(variables) => (&variables.attrs, &variables.entities),
                DeclKind::Procedures(procedures) => (&procedures.attrs, &procedures.entities),
                _ => continue,
            };
            for entity @ ast::Entity { name, .. } in entities {
                if let Some(first) = seen.insert(name.as_str(), name.span) {
                    return Err(declared_twice(name, first).into());
                }
                if parent.as_ref().is_some_and(|parent| {
                    let owner =
                        self.component_path(parent, name.as_str()).and_then(|mut path| path.pop());
                    components[0].name == name.text
                        || owner.is_some_and(|(ty, _)| self.is_accessible(&ty, name.as_str()))
                }) {
                    return error(
                        name.span,
                        format!("the parent type already has a component `{name}`"),
                    );
                }
                private.extend(
                    is_private(attrs, definition.private_components).then(|| name.text.clone()),
                );
                let origin = self.origin(name.span, decl.doc.as_deref());
                components.push(match (&decl.kind, &entity.init) {
                    (DeclKind::Variables(variables), _) => {
                        self.data_component(variables, entity, origin)?
                    }
                    (_, Some(ast::Init::Pointer(target))) => Component {
                        initial: Some(self.initial_target(*target, &Type::Procedure, None)?),
                        ..plain_component(name.as_str(), origin)
                    },
                    _ => plain_component(name.as_str(), origin),
                });
            }
        }

        let has =
            |wanted: fn(&AttrKind) -> bool| definition.attrs.iter().any(|attr| wanted(&attr.kind));
        let mut info = TypeInfo {
            private,
            is_abstract: has(|kind| matches!(kind, AttrKind::Abstract)),
            structural: definition.sequence || has(|kind| matches!(kind, AttrKind::Bind(_))),
            host_only: self.host_feature(definition, &components),
            ..TypeInfo::new(origin, components, &self.types)
        };
        info.layout.extends = parent.is_some();
        if let Some(feature) = info.host_only.as_ref().filter(|_| !self.is_host()) {
            return unsupported(span, feature);
        }
        self.declare_methods(definition, key, &mut info)?;
        let most = if info.has_default { limits::INITIAL_BYTES } else { limits::STATIC_BYTES };
        check_size(name.as_str(), info.layout.size, most, span)?;
        if info.parts > limits::COMPONENTS {
            let most = limits::COMPONENTS;
            return error(
                span,
                format!("a type may have at most {most} components, with those of its components"),
            );
        }
        if info.depth > limits::NESTING {
            return error(span, format!("types may be nested at most {} deep", limits::NESTING));
        }
        let fields = |info: &TypeInfo| -> Vec<_> {
            info.layout
                .components
                .iter()
                .map(|it| (it.name.clone(), it.ty.clone(), it.dims.clone()))
                .collect()
        };
        if *key == dim3() && fields(&info) != fields(self.types.get(key)) {
            return error(
                span,
                "`dim3` of `cudafor` is the type of `threadIdx`, so it must have integers `x`, `y` and `z`",
            );
        }
        Ok(info)
    }

    /// Checks that a value's declared type has a definition to go by.
    pub fn check_defined(&self, ty: &Type, span: cuf_syntax::Span) -> Checked<()> {
        let Some(name) = declared_name(ty) else { return Ok(()) };
        match self.types.get(name).as_ref() {
            TypeInfo { obstacle: Some(obstacle), .. } => Err(obstacle.at(span)),
            TypeInfo { pending: true, .. } => error(
                span,
                format!(
                    "type `{}` is needed here before its definition is complete",
                    short_name(name)
                ),
            ),
            _ => Ok(()),
        }
    }

    /// The types and positions on the way to a component, through the parents that it is inherited from.
    pub fn component_path(&self, ty: &Name, component: &str) -> Option<Vec<(Name, usize)>> {
        let mut path = Vec::new();
        for ty in self.types.lineage(ty) {
            let index =
                self.types.get(ty).layout.components.iter().position(|it| it.name == component);
            path.push((ty.clone(), index.unwrap_or(0)));
            if index.is_some() {
                return Some(path);
            }
        }
        None
    }

    /// Whether the current scope may name this component of `ty`.
    pub fn is_accessible(&self, ty: &Name, component: &str) -> bool {
        ty.module == self.here().module
            || !self.types.get(ty).private.iter().any(|name| name == component)
    }
}

/// Whether a component or a binding with these attributes is private.
pub fn is_private(attrs: &[ast::Attr], by_default: bool) -> bool {
    let written = attrs.iter().find_map(|attr| match attr.kind {
        AttrKind::Public => Some(false),
        AttrKind::Private => Some(true),
        _ => None,
    });
    written.unwrap_or(by_default)
}

/// A procedure pointer with no initial value, which is also the start of any other component.
fn plain_component(name: &str, origin: Origin) -> Component {
    Component {
        name: name.to_owned(),
        origin,
        ty: Type::Procedure,
        dims: Vec::new(),
        deferred: None,
        memory: Memory::Host,
        offset: 0,
        initial: None,
    }
}
