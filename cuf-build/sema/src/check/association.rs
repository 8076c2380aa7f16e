//! What a name of another scope is here: a host's variable, an entity of another file, or something
//! of host code as device code sees it.

use std::sync::Arc;

use cuf_syntax::{Span, ast};

use super::cuda::in_host_memory;
use super::frame::Facts;
use super::scope::{ScopeId, ScopeKind};
use super::{Checked, Checker, error, unsupported};
use crate::interface::{Accepts, Callee, Entity, Protocol};
use crate::typed::{
    BlockName, Bounds, Constant, ExprKind, Home, Memory, Name, Scalar, Signature, Storage, Type,
    VarId, Variable,
};
use crate::types::{declared_name, short_name};

impl Checker<'_> {
    /// An entity of the scope `owner`, as the current scope may use it.
    pub fn as_seen(&mut self, entity: Entity, owner: ScopeId, name: &ast::Name) -> Checked<Entity> {
        let outside = self.scope_at(owner).frame != self.here().frame;
        match entity {
            Entity::Local(_) if outside && self.frame().device => error(
                name.span,
                format!("an interface cannot use `{name}`, which is a variable of its host"),
            ),
            Entity::Local(var) if outside => self.capture(var, owner, name.span).map(Entity::Local),
            // No stand-in could answer for its bounds.
            Entity::Global { name: ref own, memory: Memory::Host | Memory::Pinned, .. }
                if self.frame().device && self.declarations.globals[own].deferred.is_some() =>
            {
                Err(in_host_memory(name).into())
            }
            entity if self.frame().device => Ok(self.on_device(entity)),
            Entity::Pointee { pointer, ty, memory, bounds } => {
                let mut bound = |value| self.integer_node(&Type::Integer(8), value, name.span);
                let dims: Vec<_> = (bounds.into_iter())
                    .map(|(lower, upper)| Bounds {
                        lower: Some(bound(lower)),
                        upper: upper.map(&mut bound),
                    })
                    .collect();
                let assumed_size = dims.last().is_some_and(|dim| dim.upper.is_none());
                let address =
                    self.leaf(ExprKind::Global(pointer), Type::Integer(8), Vec::new(), name.span);
                let scalar =
                    self.scalar_variable(name.as_str(), name.span, ty, Storage::Pointee(address));
                let facts = Facts {
                    scope: self.scope,
                    assumed_size,
                    memory: Some(memory),
                    ..Facts::default()
                };
                Ok(Entity::Local(self.add_unscoped(Variable { dims, memory, ..scalar }, facts)))
            }
            Entity::Namelist(group, members) => {
                let seen = |(member, entity)| Ok((member, self.as_seen(entity, owner, name)?));
                Ok(Entity::Namelist(group, members.into_iter().map(seen).collect::<Checked<_>>()?))
            }
            entity => Ok(entity),
        }
    }

    /// The variable that stands here for one of the host's.
    fn capture(&mut self, var: VarId, owner: ScopeId, span: Span) -> Checked<VarId> {
        let key = (self.scope_at(owner).frame, var);
        if let Some(captured) = self.frame().captured.get(&key) {
            return Ok(*captured);
        }
        let bounds = self.within(owner, span, |this| Ok(this.variable_bounds(var)))?;
        let host = &self.frames[key.0];
        let (original, facts) = (&host.body.vars[var], host.facts[var]);
        if let Storage::Pointee(_) = original.storage {
            return unsupported(span, "a Cray pointee of the host in an internal procedure");
        }
        let variable = Variable {
            name: original.name.clone(),
            ty: original.ty.clone(),
            length: None,
            dims: Vec::new(),
            storage: Storage::Host(var),
            ..*original
        };
        let protocol = host.variable_protocols.get(&var).cloned();
        let captured = self.add_unscoped(variable, Facts { scope: owner, ..facts });
        let frame = self.frame_mut();
        frame.captured.insert(key, captured);
        frame.captured_bounds.insert(captured, bounds);
        frame.variable_protocols.extend(protocol.map(|protocol| (captured, protocol)));
        Ok(captured)
    }

    /// Makes a variable of another scope volatile there too, which changes no result.
    pub fn make_volatile(&mut self, name: &ast::Name) -> Checked<()> {
        let here_only = self.is_host() && self.here().kind != ScopeKind::Module;
        match self.lookup(name)?.map(|found| found.entity).filter(|_| here_only) {
            Some(Entity::Global { name, .. }) => {
                self.declarations.globals.entry(name).and_modify(|global| global.volatile = true);
            }
            Some(Entity::Local(var)) => {
                let host = self.scope_at(self.frame().facts[var].scope).frame;
                let variable = &mut self.frame_mut().body.vars[var];
                variable.volatile = true;
                if let Storage::Host(original) = variable.storage {
                    self.frames[host].body.vars[original].volatile = true;
                }
            }
            _ => return unsupported(name.span, "`volatile` for a variable of another scope"),
        }
        Ok(())
    }

    /// What device code can make of an entity that may have been declared for host code.
    fn on_device(&self, entity: Entity) -> Entity {
        let obstacle = match &entity {
            Entity::Constant(value) => self.host_only_type(&value.ty),
            Entity::Type(name) => self.types.get(name).host_only.clone(),
            Entity::Pointee { .. } => Some("a module's Cray pointers in device code".to_owned()),
            Entity::Namelist(..) => Some("`namelist`".to_owned()),
            Entity::Global { name, .. } => self.device_obstacle(name),
            _ => None,
        };
        match (obstacle, entity) {
            (Some(feature), _) => Entity::Unsupported(feature),
            (None, Entity::Global { name, memory: Memory::Host | Memory::Pinned, .. })
                if !self.is_mirrored(&name) =>
            {
                let global = &self.declarations.globals[&name];
                Entity::Opaque { ty: global.ty.clone(), dims: global.dims.clone(), host: true }
            }
            (None, entity) => entity,
        }
    }

    pub fn host_only_type(&self, ty: &Type) -> Option<String> {
        self.types.get(declared_name(ty)?).host_only.clone()
    }

    /// What device code lacks to use a variable with static storage, wherever that lives.
    pub fn device_obstacle(&self, name: &Name) -> Option<String> {
        let (global, name) = (&self.declarations.globals[name], short_name(name));
        Some(match (&global.home, &global.ty) {
            (.., Type::Procedure) => format!("procedure pointer `{name}`"),
            (.., Type::Class(_)) => format!("polymorphic variable `{name}` in device code"),
            (Home::Within(BlockName::Common(_), _), _) => "`common`".to_owned(),
            (Home::Within(BlockName::Equivalence(_), _), _) => "`equivalence`".to_owned(),
            (.., Type::Character(_)) => format!("character variable `{name}`"),
            (.., ty) => return self.host_only_type(ty),
        })
    }

    /// Brings the types and variables that an entity of another file mentions into this file's tables.
    pub fn adopt(&mut self, entity: &Entity, span: Span) -> Checked<()> {
        match entity {
            Entity::Constant(value) => self.adopt_constant(value, span),
            Entity::Opaque { ty, .. } | Entity::External(_, Some(ty)) => self.adopt_type(ty, span),
            Entity::Type(name) => self.adopt_type(&Type::Derived(name.clone()), span),
            Entity::Procedure(callee) => self.adopt_callee(callee, span),
            Entity::Global { name, protocol, .. } => {
                protocol.iter().try_for_each(|protocol| self.adopt_protocol(protocol, span))?;
                self.adopt_global(name, span)
            }
            Entity::Pointee { pointer, ty, .. } => {
                self.adopt_type(ty, span)?;
                self.adopt_global(pointer, span)
            }
            Entity::Namelist(_, members) => {
                members.iter().try_for_each(|(_, member)| self.adopt(member, span))
            }
            Entity::External(_, None)
            | Entity::StatementFunction(_)
            | Entity::Intrinsic(_)
            | Entity::Unsupported(_)
            | Entity::Broken
            | Entity::Local(_) => Ok(()),
        }
    }

    pub fn adopt_callee(&mut self, callee: &Callee, span: Span) -> Checked<()> {
        for formal in &callee.formals {
            match &formal.accepts {
                Accepts::Type(ty) | Accepts::AnyKind(ty) => self.adopt_type(ty, span)?,
                Accepts::Procedure(protocol) => self.adopt_protocol(protocol, span)?,
                Accepts::Anything | Accepts::Nothing => {}
            }
        }
        callee.signature.iter().try_for_each(|signature| self.adopt_signature(signature, span))
    }

    fn adopt_protocol(&mut self, protocol: &Protocol, span: Span) -> Checked<()> {
        match protocol {
            Protocol::Explicit(callee) => self.adopt_callee(callee, span),
            Protocol::Implicit(result) => {
                result.iter().try_for_each(|ty| self.adopt_type(ty, span))
            }
        }
    }

    fn adopt_signature(&mut self, signature: &Signature, span: Span) -> Checked<()> {
        let result = signature.result.iter().map(|(ty, _)| ty);
        signature
            .dummies
            .iter()
            .map(|dummy| &dummy.ty)
            .chain(result)
            .try_for_each(|ty| self.adopt_type(ty, span))
    }

    fn adopt_constant(&mut self, value: &Constant, span: Span) -> Checked<()> {
        self.adopt_type(&value.ty, span)?;
        // Only a pointer, which is scalar, or a structure can name anything.
        if !value.dims.is_empty() && declared_name(&value.ty).is_none() {
            return Ok(());
        }
        value.elements.iter().try_for_each(|element| match element {
            Scalar::Derived(values) => {
                values.iter().try_for_each(|value| self.adopt_constant(value, span))
            }
            Scalar::Target(target) => self.adopt_global(&target.variable, span),
            Scalar::Procedure(signature) => self.adopt_signature(signature, span),
            _ => Ok(()),
        })
    }

    fn adopt_global(&mut self, name: &Name, span: Span) -> Checked<()> {
        if self.declarations.globals.contains_key(name) {
            return Ok(());
        }
        let module = self.reached_module(name.module.as_deref().unwrap_or_default());
        let Some(global) = module.as_ref().and_then(|module| module.globals.get(name)) else {
            return missing("variable", name, span);
        };
        self.declarations.globals.insert(name.clone(), global.clone());
        self.adopt_type(&global.ty, span)?;
        global.initial.iter().try_for_each(|value| self.adopt_constant(value, span))
    }

    pub fn adopt_type(&mut self, ty: &Type, span: Span) -> Checked<()> {
        let Some(name) = declared_name(ty).filter(|name| !self.types.table.contains_key(name))
        else {
            return Ok(());
        };
        let module = self.reached_module(name.module.as_deref().unwrap_or_default());
        let Some(info) = module.as_ref().and_then(|module| module.types.get(name)) else {
            return missing("type", name, span);
        };
        // It enters first, since its components may lead back to it.
        self.types.table.insert(name.clone(), Arc::clone(info));
        let mut parts = || {
            for component in &info.layout.components {
                self.adopt_type(&component.ty, span)?;
                component.initial.iter().try_for_each(|value| self.adopt_constant(value, span))?;
            }
            for protocol in info.methods.iter().filter_map(|method| method.protocol.as_ref()) {
                self.adopt_protocol(protocol, span)?;
            }
            info.layout
                .finals
                .iter()
                .try_for_each(|signature| self.adopt_signature(signature, span))
        };
        parts().inspect_err(|_| {
            // Other types may name it by now, so it stays, with nothing that could be looked up.
            self.obstruct_type(name, crate::interface::Obstacle::Broken);
        })
    }
}

fn missing(what: &str, name: &Name, span: Span) -> Checked<()> {
    let module = name.module.as_deref().unwrap_or_default();
    error(
        span,
        format!("this needs {what} `{}` of module `{module}`, which cannot be found", name.name),
    )
}
