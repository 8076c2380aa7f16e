//! Derived type definitions.

use std::collections::HashMap;
use std::sync::Arc;

use cuf_syntax::ast::{self, AttrKind, DeclKind, TypeKind};

use super::collect::declared_twice;
use super::object::check_size;
use super::{Checked, Checker, cuda, error, unsupported};
use crate::interface::Entity;
use crate::limits;
use crate::typed::{Component, Name, Origin, Type};
use crate::types::{TypeInfo, dim3, short_name};

impl<'a> Checker<'a> {
    pub fn derived_type(
        &mut self,
        definition: &'a ast::DerivedType,
        origin: Origin,
    ) -> Checked<Entity> {
        let (name, span) = (&definition.name, definition.name.span);
        let mut bindings = check_plain_data(definition)?;
        let (mut components, mut private, mut parent) = (Vec::new(), Vec::new(), None);
        for attr in &definition.attrs {
            if let AttrKind::Extends(written) = &attr.kind {
                let ty = self.type_named(written)?;
                bindings.extend(self.types.get(&ty).bindings.iter().cloned());
                let (name, origin) = (short_name(&ty).to_owned(), origin.clone());
                components.push(Component {
                    name,
                    origin,
                    ty: Type::Derived(ty.clone()),
                    dims: Vec::new(),
                    deferred: None,
                    memory: Default::default(),
                    offset: 0,
                    initial: None,
                });
                parent = Some(ty);
            }
        }
        let mut seen = HashMap::new();
        for decl in &definition.components {
            let DeclKind::Variables(variables) = &decl.kind else { continue };
            let ty = self.type_spec(&variables.ty)?;
            let (mut shape, mut hidden) = (None, definition.private_components);
            for attr in &variables.attrs {
                match &attr.kind {
                    AttrKind::Dimension(common) => shape = Some(common),
                    AttrKind::Public => hidden = false,
                    AttrKind::Private => hidden = true,
                    _ => {}
                }
            }
            for ast::Entity { name, shape: own_shape, init, .. } in &variables.entities {
                if let Some(first) = seen.insert(name.as_str(), name.span) {
                    return Err(declared_twice(name, first).into());
                }
                if parent.as_ref().is_some_and(|parent| {
                    short_name(parent) == name.as_str()
                        || self.component_path(parent, name.as_str()).is_some()
                }) {
                    return error(
                        name.span,
                        format!("the parent type already has a component `{name}`"),
                    );
                }
                let dims = self.constant_dims(name.as_str(), own_shape.as_ref().or(shape))?;
                let initial = match init {
                    Some(ast::Init::Value(value)) => {
                        let value = self.expr(*value)?;
                        Some(self.initial_value(value, &ty, &dims, true)?)
                    }
                    Some(_) => {
                        return unsupported(
                            name.span,
                            "this form of initial value for a component",
                        );
                    }
                    None => None,
                };
                private.extend(hidden.then(|| name.text.clone()));
                let origin = self.origin(name.span, decl.doc.as_deref());
                components.push(Component {
                    name: name.text.clone(),
                    origin,
                    ty: ty.clone(),
                    dims,
                    deferred: None,
                    memory: Default::default(),
                    offset: 0,
                    initial,
                });
            }
        }

        let info = TypeInfo {
            extends: parent.is_some(),
            private,
            bindings,
            ..TypeInfo::new(origin, components, &self.types)
        };
        check_size(name.as_str(), info.layout.size, limits::STATIC_BYTES, span)?;
        if info.depth > limits::NESTING {
            return error(span, format!("types may be nested at most {} deep", limits::NESTING));
        }
        let key = self.qualify(name.as_str());
        let fields = |info: &TypeInfo| -> Vec<_> {
            info.layout
                .components
                .iter()
                .map(|it| (it.name.clone(), it.ty.clone(), it.dims.clone()))
                .collect()
        };
        if key == dim3() && fields(&info) != fields(self.types.get(&key)) {
            return error(
                span,
                "`dim3` of `cudafor` is the type of `threadIdx`, so it must have integers `x`, `y` and `z`",
            );
        }
        self.types.table.insert(key.clone(), Arc::new(info));
        Ok(Entity::Type(key))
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

/// Refuses a type that is more than its bytes, and gives the names of its bindings.
fn check_plain_data(definition: &ast::DerivedType) -> Checked<Vec<String>> {
    let name = &definition.name;
    for decl in &definition.components {
        if let DeclKind::Variables(variables) = &decl.kind {
            cuda::check_component(&variables.attrs)?;
        }
    }
    if !definition.params.is_empty() {
        return unsupported(name.span, "parameterized derived types");
    }
    for decl in &definition.components {
        let what = match &decl.kind {
            DeclKind::Variables(variables) => {
                let attribute = variables.attrs.iter().find_map(|attr| match attr.kind {
                    AttrKind::Allocatable => Some("an allocatable"),
                    AttrKind::Pointer => Some("a pointer"),
                    _ => None,
                });
                let sized = variables.entities.iter().any(|entity| entity.len.is_some());
                let character = sized || matches!(variables.ty.kind, TypeKind::Character { .. });
                attribute.or(character.then_some("a character"))
            }
            _ => Some("a procedure"),
        };
        if let Some(what) = what {
            return unsupported(decl.span, format!("type `{name}`, which has {what} component"));
        }
    }
    let mut bindings = Vec::new();
    for binding in &definition.bindings {
        match binding {
            ast::Binding::Specific { names, .. } => {
                bindings.extend(names.iter().map(|(name, _)| name.text.clone()))
            }
            // These change what plain assignment and leaving a scope do.
            ast::Binding::Generic(ast::Generic {
                spec: ast::GenericSpec::Assignment(span),
                ..
            }) => {
                return unsupported(
                    *span,
                    format!("type `{name}`, which has a type-bound assignment"),
                );
            }
            ast::Binding::Final(_) => {
                return unsupported(
                    name.span,
                    format!("type `{name}`, which has a final procedure"),
                );
            }
            ast::Binding::Generic(generic) => bindings.push(generic.spec.to_string()),
        }
    }
    Ok(bindings)
}
