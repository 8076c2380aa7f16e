//! Gathers what a specification part says of each name, without evaluating any of it.

use std::mem::discriminant;

use cuf_syntax::ast::{self, AttrKind, DeclKind};
use cuf_syntax::{Diagnostic, Span};

use super::cuda::has_prefix;
use super::procedure::Heading;
use super::scope::{Declared, ScopeKind, State, Symbol};
use super::{Checked, Checker, data, error};
use crate::limits;

/// What the statements of a scope say of a variable, a constant or a procedure that is defined elsewhere.
#[derive(Clone, Default)]
pub struct Object<'a> {
    pub ty: Option<&'a ast::TypeSpec>,
    pub length: Option<ast::Length>,
    pub shape: Option<&'a ast::Shape>,
    pub value: Option<ast::ExprId>,
    pub attrs: Vec<&'a ast::Attr>,
    pub parameter: bool,
    /// Its place among the dummy arguments.
    pub dummy: Option<usize>,
    pub result: bool,
    pub in_data: bool,
    /// The letters of what `ignore_tkr` has calls overlook.
    pub ignored: &'a str,
    /// What it points at to begin with.
    pub initial_target: Option<ast::ExprId>,
    /// Whether a `procedure` statement declares it or, of a dummy, whether it is called.
    pub procedure: bool,
    /// The name in `procedure(...)`.
    pub interface: Option<&'a ast::Name>,
    /// Its interface body.
    pub body: Option<&'a ast::Procedure>,
    /// The variables of a namelist group.
    pub members: Vec<&'a ast::Name>,
    pub cray_pointer: bool,
    /// The Cray pointer that holds its address.
    pub pointed_at_by: Option<&'a ast::Name>,
    /// Whether it is a dummy of other entries only.
    pub foreign: bool,
    /// For the result of another entry, that of this one.
    pub result_of_entry: Option<&'a ast::Name>,
    /// The `common` or `equivalence` statement that it is in.
    pub overlay: Option<(Span, &'static str)>,
    /// A feature that it has and device code lacks.
    pub host_only: Option<(Span, &'static str)>,
    /// A feature that it has and the compiler lacks.
    pub obstacle: Option<(Span, &'static str)>,
}

impl Object<'_> {
    /// Where it gets this attribute, whatever the operand.
    pub fn attr(&self, kind: &AttrKind) -> Option<Span> {
        self.attrs
            .iter()
            .find(|attr| discriminant(&attr.kind) == discriminant(kind))
            .map(|attr| attr.span)
    }

    pub fn has(&self, kind: &AttrKind) -> bool {
        self.attr(kind).is_some()
    }

    pub fn bind(&self) -> Option<ast::Bind> {
        self.attrs
            .iter()
            .find_map(|attr| if let AttrKind::Bind(bind) = attr.kind { Some(bind) } else { None })
    }

    pub fn is_saved(&self) -> bool {
        self.value.is_some()
            || self.initial_target.is_some()
            || self.in_data
            || self.has(&AttrKind::Save)
    }
}

impl<'a> Checker<'a> {
    /// Enters a specification part and the procedures after it into the current scope.
    pub fn collect(&mut self, decls: &'a [ast::Decl], contains: &'a [ast::Procedure]) {
        for procedure in contains {
            self.declare_procedure(procedure);
        }
        for decl in decls {
            self.sources.reach(decl.span);
            let collected = self.collect_decl(decl);
            self.note(collected);
        }
        // These two apply to what other statements declare, wherever those stand.
        for decl in decls {
            let marked = match &decl.kind {
                DeclKind::Directive(directive) => self.directive(directive, decl.span, true),
                DeclKind::Data(sets) => {
                    sets.iter().try_for_each(|set| self.collect_data(set, decl.span))
                }
                _ => Ok(()),
            };
            self.note(marked);
        }
        for name in self.here().order.clone() {
            let symbol = &self.here().symbols[name];
            let (span, is_object) = (
                symbol.span,
                matches!(symbol.declared, Declared::Object(Object { body: None, .. })),
            );
            // A submodule may reach the interface of a procedure that it defines through a `use` too.
            if matches!(&symbol.declared, Declared::Procedure(it) if it.source.kind == ast::ProcedureKind::Separate || has_prefix(it.source, &ast::PrefixKind::Module))
            {
                continue;
            }
            let imported = self.imported(self.scope, name);
            if let Some(module) = imported.clash().filter(|_| is_object || !imported.generic) {
                let message =
                    format!("`{name}` comes from module `{module}`, and cannot be declared again");
                self.note(error(span, message));
            }
        }
    }

    /// Declares a procedure that the file defines, and its entries.
    pub fn declare_procedure(&mut self, procedure: &'a ast::Procedure) {
        if let Some(extra) = Heading::all(procedure).nth(limits::ENTRIES + 1) {
            let message = format!("a procedure may have at most {} entries", limits::ENTRIES);
            return self.note(error(extra.name.span, message));
        }
        for heading in Heading::all(procedure) {
            let declared =
                self.declare(heading.name, procedure.doc.as_deref(), Declared::Procedure(heading));
            self.note(declared);
        }
    }

    pub fn declare(
        &mut self,
        name: &'a ast::Name,
        doc: Option<&'a str>,
        declared: Declared<'a>,
    ) -> Checked<()> {
        if let Some(first) = self.here().symbols.get(name.as_str()) {
            return Err(declared_twice(name, first.span).into());
        }
        let scope = self.here_mut();
        scope.order.push(name.as_str());
        scope.symbols.insert(
            name.as_str(),
            Symbol { span: name.span, doc, declared, state: State::Pending },
        );
        Ok(())
    }

    /// What is known so far of the object with this name, which is declared if it is new.
    pub fn object_mut(&mut self, name: &'a ast::Name) -> Checked<&mut Object<'a>> {
        if !self.here().symbols.contains_key(name.as_str()) {
            self.declare(name, None, Declared::Object(Object::default()))?;
        }
        let first = self.here().symbols[name.as_str()].span;
        match self.here_mut().symbols.get_mut(name.as_str()) {
            Some(Symbol { declared: Declared::Object(object), .. }) => Ok(object),
            _ => Err(declared_twice(name, first).into()),
        }
    }

    fn collect_decl(&mut self, decl: &'a ast::Decl) -> Checked<()> {
        let (doc, span) = (decl.doc.as_deref(), decl.span);
        match &decl.kind {
            DeclKind::Use(statement) => self.use_statement(statement),
            DeclKind::Import(import) => {
                let imports = &mut self.here_mut().imports;
                match import {
                    ast::Import::All => *imports = None,
                    ast::Import::None => *imports = Some(Vec::new()),
                    ast::Import::Names(names) if names.is_empty() || imports.is_none() => {
                        *imports = None
                    }
                    ast::Import::Names(names) | ast::Import::Only(names) => {
                        imports.get_or_insert_default().extend(names.iter().map(ast::Name::as_str));
                    }
                }
            }
            // A call means the same whether or not `external` is demanded.
            DeclKind::ImplicitNone { types, externals: _ } => {
                self.here_mut().implicit_none |= types
            }
            DeclKind::Implicit(rules) => self.here_mut().implicit.extend(rules),
            DeclKind::Variables(variables) => {
                for entity in &variables.entities {
                    let declared = self.typed_entity(variables, entity, doc);
                    self.note(declared);
                }
            }
            DeclKind::Attribute { attr, entities, commons } => {
                if matches!(attr.kind, AttrKind::Save) && entities.is_empty() && commons.is_empty()
                {
                    self.here_mut().save_all = true;
                }
                if matches!(attr.kind, AttrKind::Bind(_)) && !commons.is_empty() {
                    self.here_mut().overlays.push(decl);
                }
                for entity in entities {
                    let added = self.attribute_statement(attr, entity);
                    self.note(added);
                }
            }
            DeclKind::Access { public, names } => {
                if names.is_empty() {
                    self.here_mut().access.private_by_default = !public;
                }
                names
                    .iter()
                    .try_for_each(|name| self.set_access(name.to_string(), *public, name.span()))?;
            }
            DeclKind::Parameter(constants) => {
                for (name, value) in constants {
                    self.set_value(name, *value)?.parameter = true;
                }
            }
            DeclKind::Type(definition) => {
                self.declare(&definition.name, doc, Declared::Type(definition))?;
                self.access_attrs(&definition.name.text, &definition.attrs)?;
            }
            DeclKind::Interface(interface) => self.interface_block(interface),
            DeclKind::Procedures(procedures) => {
                for entity in &procedures.entities {
                    let object = self.entity(entity)?;
                    (object.procedure, object.interface) = (true, procedures.interface.as_ref());
                    object.ty = procedures.result_type.as_ref().or(object.ty);
                    object.host_only = Some((span, "`procedure` declarations"));
                    object.attrs.extend(
                        procedures.attrs.iter().filter(|attr| {
                            !matches!(attr.kind, AttrKind::Public | AttrKind::Private)
                        }),
                    );
                    self.access_attrs(&entity.name.text, &procedures.attrs)?;
                }
            }
            DeclKind::Generic(generic) => {
                self.here_mut()
                    .generics
                    .entry(generic.spec.to_string())
                    .or_default()
                    .extend(&generic.specifics);
                self.access_attrs(&generic.spec.to_string(), &generic.attrs)?;
            }
            DeclKind::Enum(enumerators) => {
                let mut previous = None;
                for ast::Entity { name, init, .. } in enumerators {
                    let value =
                        if let Some(ast::Init::Value(value)) = init { Some(*value) } else { None };
                    self.declare(name, doc, Declared::Enumerator { previous, value })?;
                    previous = Some(name);
                }
            }
            DeclKind::Common(blocks) => {
                self.here_mut().overlays.push(decl);
                for entity in blocks.iter().flat_map(|(_, entities)| entities) {
                    self.entity(entity)?.overlay = Some((span, "`common`"));
                }
            }
            DeclKind::Equivalence(sets) => {
                self.here_mut().overlays.push(decl);
                for name in sets.iter().flatten().flat_map(|object| data::roots(self.file, *object))
                {
                    self.object_mut(name)?.overlay.get_or_insert((span, "`equivalence`"));
                }
            }
            DeclKind::Namelist(groups) => {
                for (name, members) in groups {
                    self.host_object(name, span, "`namelist`")?.members.extend(members);
                }
            }
            DeclKind::CrayPointers(pairs) => {
                for (pointer, pointee) in pairs {
                    self.object_mut(pointer)?.cray_pointer = true;
                    self.object_mut(&pointee.name)?.pointed_at_by = Some(pointer);
                    self.entity(pointee)?;
                }
            }
            // Host code defines it along with those among the statements.
            DeclKind::StatementFunction { .. } if self.is_host() => {}
            DeclKind::StatementFunction { name, .. } => {
                self.host_object(name, span, "statement functions")?;
            }
            // A format means something only to the statement that names it.
            DeclKind::Format { label, text } => {
                self.frame_mut().formats.insert(label.value, text.clone());
            }
            DeclKind::Data(_) | DeclKind::Directive(_) => {}
        }
        Ok(())
    }

    fn typed_entity(
        &mut self,
        variables: &'a ast::Variables,
        entity: &'a ast::Entity,
        doc: Option<&'a str>,
    ) -> Checked<()> {
        let name = &entity.name;
        if self.object_mut(name).map(|object| object.ty.is_some() || object.body.is_some())? {
            return Err(declared_twice(name, self.here().symbols[name.as_str()].span).into());
        }
        if let Some(symbol) = self.here_mut().symbols.get_mut(name.as_str()) {
            (symbol.span, symbol.doc) = (name.span, doc);
        }
        self.object_mut(name)?.ty = Some(&variables.ty);
        let object = self.entity(entity)?;
        for attr in &variables.attrs {
            match &attr.kind {
                AttrKind::Dimension(_) if entity.shape.is_some() => {}
                AttrKind::Dimension(shape) => set_shape(object, name, shape)?,
                AttrKind::Parameter => object.parameter = true,
                AttrKind::Public | AttrKind::Private => {}
                _ => object.attrs.push(attr),
            }
        }
        self.access_attrs(&name.text, &variables.attrs)
    }

    fn attribute_statement(&mut self, attr: &'a ast::Attr, entity: &'a ast::Entity) -> Checked<()> {
        let name = &entity.name;
        let outer = !self.here().symbols.contains_key(name.as_str())
            && self.chain(name.as_str()).into_iter().any(|id| {
                self.scope_at(id).symbols.contains_key(name.as_str())
                    || self.imported(id, name.as_str()).has_entity()
            });
        match attr.kind {
            // These two do not declare a new variable, and only `volatile` changes what the old one does.
            AttrKind::Asynchronous if outer => Ok(()),
            AttrKind::Volatile if outer => self.make_volatile(name),
            AttrKind::Dimension(_) => self.entity(entity).map(drop),
            _ => self.entity(entity).map(|object| object.attrs.push(attr)),
        }
    }

    /// Records what is written next to a name.
    fn entity(&mut self, entity: &'a ast::Entity) -> Checked<&mut Object<'a>> {
        let name = &entity.name;
        match &entity.init {
            Some(ast::Init::Value(value)) => self.set_value(name, *value).map(drop)?,
            Some(ast::Init::Pointer(target)) => {
                self.object_mut(name)?.initial_target = Some(*target)
            }
            Some(ast::Init::Data(values)) => {
                self.object_mut(name)?.in_data = true;
                self.here_mut().data.push(data::Set {
                    objects: data::Objects::Whole(name),
                    values,
                    span: name.span,
                });
            }
            None => {}
        }
        if let Some(coshape) = &entity.coshape {
            self.object_mut(name)?.obstacle = Some((coshape.span, "coarrays"));
        }
        let object = self.object_mut(name)?;
        object.length = entity.len.or(object.length);
        if let Some(shape) = &entity.shape {
            set_shape(object, name, shape)?;
        }
        Ok(object)
    }

    fn set_value(&mut self, name: &'a ast::Name, value: ast::ExprId) -> Checked<&mut Object<'a>> {
        let object = self.object_mut(name)?;
        match object.value.replace(value) {
            Some(_) => error(name.span, format!("`{name}` is given a value twice")),
            None => Ok(object),
        }
    }

    fn host_object(
        &mut self,
        name: &'a ast::Name,
        span: Span,
        feature: &'static str,
    ) -> Checked<&mut Object<'a>> {
        let object = self.object_mut(name)?;
        object.host_only = Some((span, feature));
        Ok(object)
    }

    fn interface_body(&mut self, body: &'a ast::Procedure, is_abstract: bool) -> Checked<()> {
        let name = &body.name;
        if has_prefix(body, &ast::PrefixKind::Module) {
            self.here_mut().separate.insert(name.as_str(), body);
            if let Some(Symbol { declared: Declared::Procedure(_), .. }) =
                self.here().symbols.get(name.as_str())
            {
                return Ok(());
            }
        }
        let object = self.object_mut(name)?;
        if is_abstract {
            object.host_only = Some((body.span, "abstract interfaces"));
        }
        if object.body.replace(body).is_some() || object.ty.is_some() {
            return Err(declared_twice(name, self.here().symbols[name.as_str()].span).into());
        }
        Ok(())
    }

    fn interface_block(&mut self, interface: &'a ast::Interface) {
        for body in &interface.bodies {
            let declared = self.interface_body(body, interface.is_abstract);
            self.note(declared);
        }
        if let Some(spec) = &interface.spec {
            let specifics =
                interface.bodies.iter().map(|body| &body.name).chain(&interface.procedures);
            self.here_mut().generics.entry(spec.to_string()).or_default().extend(specifics);
        }
    }

    fn access_attrs(&mut self, name: &str, attrs: &[ast::Attr]) -> Checked<()> {
        attrs.iter().try_for_each(|attr| match attr.kind {
            AttrKind::Public => self.set_access(name.to_owned(), true, attr.span),
            AttrKind::Private => self.set_access(name.to_owned(), false, attr.span),
            _ => Ok(()),
        })
    }

    fn set_access(&mut self, name: String, public: bool, span: Span) -> Checked<()> {
        if self.here().kind != ScopeKind::Module {
            return error(span, "only the names of a module can be `public` or `private`");
        }
        match self.here_mut().access.listed.insert(name.clone(), public) {
            Some(before) if before != public => {
                error(span, format!("`{name}` cannot be both `public` and `private`"))
            }
            _ => Ok(()),
        }
    }
}

fn set_shape<'a>(object: &mut Object<'a>, name: &ast::Name, shape: &'a ast::Shape) -> Checked<()> {
    match object.shape.replace(shape) {
        Some(_) => error(shape.span, format!("`{name}` is given dimensions twice")),
        None => Ok(()),
    }
}

pub fn declared_twice(name: &ast::Name, other: Span) -> Diagnostic {
    let (first, second) = (other.min(name.span), other.max(name.span));
    Diagnostic::error(second, format!("`{name}` is declared twice"))
        .label(first, "first declared here")
}
