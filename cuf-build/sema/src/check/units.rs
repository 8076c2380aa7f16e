//! The program units of a file: each module's interface first, and then the procedures' bodies.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use cuf_syntax::{Diagnostic, SourceMap, Span, ast};

use super::collect::declared_twice;
use super::frame::Frame;
use super::indirect::applied_names;
use super::scope::{FILE, Scope, ScopeKind, State};
use super::{Checked, Checker, Lookups};
use crate::interface::{Entity, Interface, Modules};
use crate::typed::{
    Declarations, Global, Home, Kernel, Memory, Module, Name, NamedConstant, Origin, Target, Type,
    Unit,
};
use crate::types::{TypeInfo, Types};
use crate::{Analysis, limits};

pub enum ModuleState<'a> {
    Pending(&'a ast::Module),
    Active,
    Done(Arc<Interface>),
    Missing,
}

pub fn check_file(
    file: &ast::File,
    sources: &SourceMap,
    modules: &dyn Modules,
    options: crate::Options,
) -> Analysis {
    let own_lookups = Lookups::default();
    let work = limits::WORK_PER_FILE + limits::WORK_PER_EXPRESSION * file.exprs.len() as u64;
    let mut checker = Checker {
        file,
        sources,
        modules,
        lookups: modules.lookups().unwrap_or(&own_lookups),
        nothing_imported: Arc::default(),
        options,
        known_modules: HashMap::new(),
        module_scopes: HashMap::new(),
        scopes: Vec::new(),
        frames: Vec::new(),
        scope: FILE,
        waiting: 0,
        types: Types::new(),
        declarations: Declarations::default(),
        blocks: BTreeMap::new(),
        definitions: Vec::new(),
        defined: HashMap::new(),
        described: HashMap::new(),
        wrappers: BTreeMap::new(),
        refused: BTreeMap::new(),
        unfinished: HashMap::new(),
        statement_functions: Vec::new(),
        applied: applied_names(file),
        interface_bodies: Vec::new(),
        block_spans: BTreeMap::new(),
        initial_bytes: 0,
        work: [work.into(), work.into()],
        suggestions: 0,
        diagnostics: Vec::new(),
        failed: false,
    };
    checker.add_scope(Scope::default(), Frame::default());
    let mut interfaces = checker.interfaces();
    let unit = checker.bodies();
    for interface in &mut interfaces {
        let own = checker
            .refused
            .iter()
            .filter(|(name, _)| name.module.as_ref() == Some(&interface.name));
        interface.refused = own.map(|(name, feature)| (name.clone(), feature.clone())).collect();
    }

    let mut diagnostics = checker.diagnostics;
    // An error comes before a warning about the same text, and replaces it.
    diagnostics.sort_by_key(|diagnostic| (diagnostic.span, !diagnostic.is_error()));
    diagnostics.dedup_by(|next, kept| {
        next.span == kept.span && (kept.is_error() || next.message == kept.message)
    });
    cuf_syntax::cut_off(&mut diagnostics, sources);
    Analysis { interfaces, unit: (!checker.failed).then_some(unit), diagnostics }
}

impl<'a> Checker<'a> {
    fn interfaces(&mut self) -> Vec<Interface> {
        let mut modules: Vec<&ast::Module> = Vec::new();
        for unit in &self.file.units {
            let entered = match unit {
                ast::Unit::Module(module) if module.parent.is_some() => Ok(()),
                ast::Unit::Module(module) => match self.known_modules.get(module.name.as_str()) {
                    Some(ModuleState::Pending(first)) => {
                        Err(declared_twice(&module.name, first.name.span).into())
                    }
                    _ => {
                        self.known_modules
                            .insert(module.name.text.clone(), ModuleState::Pending(module));
                        modules.push(module);
                        Ok(())
                    }
                },
                ast::Unit::Procedure(procedure) => {
                    self.declare_procedure(procedure);
                    Ok(())
                }
                ast::Unit::BlockData(_) | ast::Unit::Program(_) => Ok(()),
            };
            self.note(entered);
        }
        let mut interfaces = Vec::new();
        for module in &modules {
            let interface = match &self.known_modules[module.name.as_str()] {
                ModuleState::Done(interface) => Ok(Arc::clone(interface)),
                _ => self.module(module, module.span),
            };
            interfaces.extend(self.report(interface).map(Arc::unwrap_or_clone));
        }
        let places: HashMap<_, _> =
            modules.iter().enumerate().map(|(at, module)| (module.name.as_str(), at)).collect();
        self.declarations.modules.sort_by_key(|module| places.get(module.name.as_str()).copied());

        self.submodules();
        self.resolve_all();
        let externals =
            self.here().order.iter().filter_map(|name| match &self.here().symbols[name].state {
                State::Resolved(Entity::Procedure(callee)) => {
                    self.described.get(&callee.name).cloned()
                }
                _ => None,
            });
        (self.declarations.external_kernels, self.declarations.external_procedures) =
            externals.partition(is_kernel);
        interfaces
    }

    fn bodies(&mut self) -> Unit {
        let mut definitions = std::mem::take(&mut self.definitions);
        definitions.sort_by_key(|definition| definition.heading.name.span);
        let (mut procedures, mut compiled) = (Vec::new(), Vec::new());
        for definition in &definitions {
            let procedure = self.procedure_body(definition);
            if self.frames[self.scope_at(definition.scope).frame].device {
                procedures.extend(self.report(procedure));
            } else {
                let twin = definition.target == Target::HostDevice;
                compiled.extend(self.settle_procedure(
                    definition.scope,
                    &definition.name,
                    twin,
                    procedure,
                ));
            }
        }
        for unit in &self.file.units {
            match unit {
                ast::Unit::Program(program) => compiled.extend(self.main_program(program)),
                ast::Unit::BlockData(unit) => self.block_data(unit),
                ast::Unit::Module(_) | ast::Unit::Procedure(_) => {}
            }
        }
        compiled.extend(std::mem::take(&mut self.wrappers).into_values());
        self.check_interface_bodies();
        self.reserve_blocks();
        let host_procedures = self.spread_refusals(compiled);

        let is_own = |name: &Name| {
            name.module.as_deref().is_none_or(|module| self.module_scopes.contains_key(module))
        };
        let host_globals = (self.declarations.globals.iter())
            .filter(|(name, global)| {
                (is_own(name) || name.name.contains('.'))
                    && !global.is_on_device()
                    && !matches!(global.home, Home::Within(..))
            })
            .map(|(name, _)| name.clone())
            .collect();
        let types = self
            .types
            .table
            .iter()
            .map(|(name, info)| (name.clone(), info.layout.clone()))
            .collect();
        Unit {
            procedures,
            host_procedures,
            host_globals,
            blocks: std::mem::take(&mut self.blocks),
            declarations: Declarations { types, ..std::mem::take(&mut self.declarations) },
        }
    }

    /// Analyzes a module's specification part and the interfaces of its procedures.
    pub fn module(&mut self, source: &'a ast::Module, wanted_at: Span) -> Checked<Arc<Interface>> {
        let module = Some(source.name.as_str().into());
        let scope = self.add_scope(
            Scope { kind: ScopeKind::Module, module, ..Scope::default() },
            Frame::default(),
        );
        self.within(scope, wanted_at, |this| {
            this.known_modules.insert(source.name.text.clone(), ModuleState::Active);
            this.module_scopes.insert(source.name.text.clone(), scope);
            this.collect(&source.scope.decls, &source.scope.contains);
            this.declare_listed_names(source);
            this.resolve_all();
            let interface = Arc::new(this.export(source));
            this.known_modules
                .insert(source.name.text.clone(), ModuleState::Done(Arc::clone(&interface)));
            Ok(interface)
        })
    }

    /// A name that is only in a `public` or `private` statement is a variable of its implicit type.
    fn declare_listed_names(&mut self, source: &'a ast::Module) {
        for decl in &source.scope.decls {
            let ast::DeclKind::Access { names, .. } = &decl.kind else { continue };
            for spec in names {
                let ast::GenericSpec::Name(name) = spec else { continue };
                let (imported, text) = (self.imported(self.scope, name.as_str()), name.as_str());
                let declared = self.here().symbols.contains_key(text)
                    || self.here().generics.contains_key(text);
                if declared || imported.has_entity() || imported.generic {
                    continue;
                }
                let declared = if self.here().implicit_none || self.may_be_missing(text) {
                    Err(self.undeclared(
                        name,
                        Diagnostic::error(name.span, format!("`{name}` is not declared")),
                    ))
                } else {
                    self.object_mut(name).map(drop)
                };
                self.note(declared);
            }
        }
    }

    fn export(&mut self, source: &'a ast::Module) -> Interface {
        let mut interface = Interface {
            name: source.name.as_str().into(),
            uses: self.here().uses.clone(),
            access: self.here().access.clone(),
            ..Interface::default()
        };
        let has_submodules = !self.here().separate.is_empty();
        for name in self.here().generics.keys().cloned().collect::<Vec<_>>() {
            if has_submodules || interface.access.is_public(&name) {
                let specifics = self.own_specifics(self.scope, &name);
                interface.generics.insert(name, specifics);
            }
        }
        let in_generics: HashSet<_> = interface
            .generics
            .iter()
            .filter(|(name, _)| interface.access.is_public(name))
            .flat_map(|(_, specifics)| specifics)
            .map(|callee| callee.name.clone())
            .collect();
        let mut module = Module {
            name: source.name.text.clone(),
            origin: self.origin(source.span, source.doc.as_deref()),
            ..Module::default()
        };
        let is_plain = |ty: &Type| self.is_plain(ty);
        for &name in &self.here().order {
            let symbol = &self.here().symbols[name];
            let State::Resolved(entity) = &symbol.state else { continue };
            let public = interface.access.is_public(name);
            if let (Entity::Type(ty), true) = (entity, public) {
                module.handles.extend(self.handle(ty));
            }
            match entity {
                Entity::Procedure(callee)
                    if callee.name.module.is_some()
                        && (public || in_generics.contains(&callee.name)) =>
                {
                    if let Some(described) = self.described.get(&callee.name) {
                        let list = if is_kernel(described) {
                            &mut module.kernels
                        } else {
                            &mut module.procedures
                        };
                        list.push(described.clone());
                    }
                }
                Entity::Constant(value) if public && is_plain(&value.ty) => {
                    let origin = self.origin(symbol.span, symbol.doc);
                    module.constants.push(NamedConstant {
                        name: name.to_owned(),
                        origin,
                        value: value.clone(),
                    });
                }
                Entity::Type(ty) if public && is_plain(&Type::Derived(ty.clone())) => {
                    module.types.push(ty.clone())
                }
                Entity::Global { name, memory, .. } => {
                    let global = Global {
                        origin: Origin::default(),
                        ..self.declarations.globals[name].clone()
                    };
                    let on_device =
                        matches!(memory, Memory::Device | Memory::Managed | Memory::Constant);
                    let is_fixed = global.deferred.is_none() && is_plain(&global.ty);
                    if public && on_device && is_fixed && self.device_obstacle(name).is_none() {
                        module.globals.push(name.clone());
                    }
                    interface.globals.insert(name.clone(), global);
                }
                _ => {}
            }
            if public || has_submodules {
                interface.entities.insert(name.to_owned(), entity.clone());
            }
        }
        let first = self.qualify("");
        for (name, info) in
            self.types.table.range(&first..).take_while(|(name, _)| name.module == first.module)
        {
            let mut info = TypeInfo::clone(info);
            info.layout.origin = Origin::default();
            info.layout
                .components
                .iter_mut()
                .for_each(|component| component.origin = Origin::default());
            interface.types.insert(name.clone(), Arc::new(info));
        }
        self.declarations.modules.push(module);
        interface
    }
}

fn is_kernel(described: &Kernel) -> bool {
    described.signature.target == Target::Global
}
