//! The interfaces of procedures: what a caller must know, worked out before any body is.

use std::sync::Arc;

use cuf_syntax::ast::{self, PrefixKind};
use cuf_syntax::{Diagnostic, Span};

use super::collect::{Object, declared_twice};
use super::cuda::{self, has_prefix};
use super::frame::Frame;
use super::refusal::Held;
use super::scope::{Declared, Scope, ScopeId, ScopeKind};
use super::{Checked, Checker, Failure, error, unsupported};
use crate::interface::{Callee, Entity, Obstacle};
use crate::typed::{
    Dummy, Kernel, Linkage, Name, Passing, Scalar, Signature, Storage, Target, Type, VarId,
    Variable,
};
use crate::types::INTEGER;

/// One way into a procedure: its first statement, or an `entry`.
#[derive(Clone, Copy)]
pub struct Heading<'a> {
    /// What has the statements.
    pub source: &'a ast::Procedure,
    /// What declares the arguments, which for `module procedure` is an interface body.
    pub declaring: &'a ast::Procedure,
    pub name: &'a ast::Name,
    dummies: &'a [ast::Dummy],
    result: Option<&'a ast::Name>,
    bind: Option<ast::Bind>,
    /// The `entry` statement.
    pub entry: Option<Span>,
}

impl<'a> Heading<'a> {
    pub fn first(source: &'a ast::Procedure) -> Self {
        let ast::Procedure { name, dummies, result, bind, .. } = source;
        Self {
            source,
            declaring: source,
            name,
            dummies,
            result: result.as_ref(),
            bind: *bind,
            entry: None,
        }
    }

    /// A procedure's own heading, and then its entries, which only host code can have.
    pub fn all(source: &'a ast::Procedure) -> impl Iterator<Item = Self> {
        let first = Self::first(source);
        let entries = source.scope.body.iter().filter_map(move |stmt| match &stmt.kind {
            ast::StmtKind::Entry { name, dummies, result, bind }
                if cuda::target(source) == Target::Host =>
            {
                Some(Self {
                    name,
                    dummies,
                    result: result.as_ref(),
                    bind: *bind,
                    entry: Some(stmt.span),
                    ..first
                })
            }
            _ => None,
        });
        std::iter::once(first).chain(entries)
    }

    fn dummy_names(self) -> impl Iterator<Item = &'a ast::Name> {
        self.dummies
            .iter()
            .filter_map(|dummy| if let ast::Dummy::Name(name) = dummy { Some(name) } else { None })
    }

    fn result_name(self) -> Option<&'a ast::Name> {
        (self.declaring.kind == ast::ProcedureKind::Function)
            .then(|| self.result.unwrap_or(self.name))
    }
}

/// One side of a procedure whose interface is known and whose body is yet to be analyzed.
pub struct Definition<'a> {
    pub heading: Heading<'a>,
    pub name: Name,
    pub target: Target,
    pub scope: ScopeId,
    /// Nothing if its declarations have an error.
    pub header: Option<Header>,
}

/// A procedure's signature, and the variables that stand for its parts.
#[derive(Clone)]
pub struct Header {
    pub signature: Arc<Signature>,
    pub dummies: Vec<VarId>,
    pub result: Option<VarId>,
}

impl<'a> Checker<'a> {
    /// Analyzes what a caller must know of a procedure that the current scope declares.
    pub fn procedure_interface(
        &mut self,
        mut heading: Heading<'a>,
        interface_body: bool,
    ) -> Checked<Arc<Callee>> {
        let source = heading.source;
        if source.kind == ast::ProcedureKind::Separate {
            let Some(declaring) = self.separate_interface(&source.name) else {
                return self.redeclared(heading);
            };
            heading = Heading { source, name: &source.name, ..Heading::first(declaring) };
        }
        let target = cuda::target(heading.declaring);
        if target == Target::HostDevice && !interface_body {
            self.one_side(heading, false, false)?;
        }
        self.one_side(heading, interface_body, target != Target::Host)
    }

    /// Declares a procedure as device code or as host code.
    fn one_side(
        &mut self,
        heading: Heading<'a>,
        interface_body: bool,
        device: bool,
    ) -> Checked<Arc<Callee>> {
        let (source, declaring, outer) = (heading.source, heading.declaring, self.scope);
        let target = cuda::target(declaring);
        let twin = target == Target::HostDevice && !device;
        let (separate, around) = (has_prefix(declaring, &PrefixKind::Module), self.here().kind);
        let internal = !interface_body && around == ScopeKind::Procedure;
        let allowed = match internal && target != Target::Host {
            true => Err(internal_on_device(heading.name).into()),
            false => cuda::check_prefixes(declaring),
        };
        let prefixes = self.report(allowed);
        let in_recursive = internal && self.frame().recursive;
        let (own_name, linkage) = match () {
            () if separate => {
                (Name { name: heading.name.as_str().into(), ..self.qualify("") }, Linkage::Module)
            }
            () if interface_body || around == ScopeKind::File => {
                let of_runtime = interface_body && self.options.built_in && !device;
                let linkage =
                    if of_runtime { Linkage::Runtime { pure: false } } else { Linkage::External };
                (Name { module: None, name: heading.name.as_str().into() }, linkage)
            }
            () => (
                self.qualify(&format!("{}{}", self.frame().entry, heading.name)),
                if internal { Linkage::Internal } else { Linkage::Module },
            ),
        };
        let scope = Scope {
            kind: if interface_body { ScopeKind::Interface } else { ScopeKind::Procedure },
            parent: (around != ScopeKind::File).then_some(outer),
            module: self.here().module.clone(),
            path: format!(
                "{}{}.{}",
                self.here().path,
                source.name,
                if twin { "_host." } else { "" }
            ),
            imports: (interface_body && !separate).then(Vec::new),
            inherits_implicit: !interface_body,
            ..Scope::default()
        };
        let frame = Frame {
            target: Some(target),
            device,
            held: (!device || self.frame().held.is_some()).then(Held::default),
            recursive: has_prefix(declaring, &PrefixKind::Recursive),
            entry: heading.entry.map_or(String::new(), |_| format!("{}.", heading.name)),
            ..Frame::default()
        };
        let scope = self.add_scope(scope, frame);

        let (callee, header) = self.within(scope, source.span, |this| {
            this.collect_procedure(heading);
            let (name, linkage) = this.linked(own_name, linkage, heading.bind);
            let header = prefixes.and_then(|()| this.header(heading, &name, linkage, target));
            let feature =
                header.as_ref().err().and_then(Failure::feature).filter(|_| interface_body);
            let header = match feature {
                Some(feature) => Err(Obstacle::Unsupported(feature)),
                None => this.report(header).map_err(|_| {
                    let feature = this.frame().held.as_ref().and_then(Held::feature);
                    feature.map_or(Obstacle::Broken, Obstacle::Unsupported)
                }),
            };
            let signature = header
                .as_ref()
                .map(|header| Arc::clone(&header.signature))
                .map_err(Obstacle::clone);
            let callee = Callee {
                name,
                target,
                function: declaring.kind == ast::ProcedureKind::Function,
                elemental: has_prefix(declaring, &PrefixKind::Elemental),
                formals: heading.dummy_names().map(|name| this.formal(name, target)).collect(),
                needs_interface: header.as_ref().is_ok_and(|header| this.needs_interface(header)),
                signature,
                recursive: this.frame().recursive,
                in_recursive,
                outline: header
                    .as_ref()
                    .ok()
                    .filter(|_| separate && interface_body)
                    .and_then(|header| this.outline(header)),
            };
            Ok((Arc::new(callee), header.ok()))
        })?;

        let (name, span) = (callee.name.clone(), heading.name.span);
        if let Ok(signature) = &callee.signature
            && (separate || !interface_body && !internal)
            && target != Target::Device
            && !twin
        {
            self.described.insert(name.clone(), self.describe_procedure(heading, scope, signature));
        }
        if interface_body {
            let held = self.take_held(scope);
            match &callee.signature {
                Err(Obstacle::Unsupported(feature)) if separate => {
                    drop(self.refused.insert(name, feature.clone()))
                }
                Ok(signature) if device => {
                    self.interface_bodies.push((Arc::clone(signature), span))
                }
                _ => {}
            }
            // What the compiler lacks is in the way only of calls.
            if held.feature().is_none()
                && !matches!(callee.signature, Err(Obstacle::Unsupported(_)))
            {
                self.release(held);
            }
            return Ok(callee);
        }
        let definition = Definition { heading, name: name.clone(), target, scope, header };
        if internal {
            self.here_mut().internals.push(definition);
            return Ok(callee);
        }
        self.definitions.push(definition);
        if !twin
            && let Some((first, _)) =
                self.defined.insert(name, (span, callee.signature.clone().ok()))
        {
            self.note(Err(declared_twice(heading.name, first).into()));
        }
        Ok(callee)
    }

    fn collect_procedure(&mut self, heading: Heading<'a>) {
        let source = heading.source;
        let mut own = Vec::new();
        for (index, name) in heading.dummy_names().enumerate() {
            own.push((name, Object { dummy: Some(index), ..Object::default() }));
        }
        // The type before `function` is that of the first result, whichever entry this is.
        let typed = |entry: Heading<'a>| Object {
            result: true,
            ty: entry.declaring.result_type.as_ref().filter(|_| entry.entry.is_none()),
            ..Object::default()
        };
        own.extend(heading.result_name().map(|name| (name, typed(heading))));
        for other in Heading::all(source).filter(|other| other.entry != heading.entry) {
            let dummies = other
                .dummy_names()
                .map(|name| (name, Object { foreign: true, ..Object::default() }));
            let result = other.result_name().map(|name| {
                (name, Object { result_of_entry: heading.result_name(), ..typed(other) })
            });
            for (name, object) in dummies.chain(result) {
                if own.iter().all(|(known, _)| known.text != name.text) {
                    own.push((name, object));
                }
            }
        }
        for (name, object) in own {
            let declared = self.declare(name, None, Declared::Object(object));
            self.note(declared);
        }
        if !std::ptr::eq(source, heading.declaring) {
            self.collect(&heading.declaring.scope.decls, &[]);
            self.here_mut().imports = None;
        }
        if self.is_host() {
            self.collect(&source.scope.decls, &source.scope.contains);
            self.mark_called_dummies(source);
            return;
        }
        self.collect(&source.scope.decls, &[]);
        for internal in &source.scope.contains {
            self.bind(self.scope, &internal.name, Entity::Broken);
            self.note(unsupported(internal.name.span, "internal procedures in device code"));
        }
    }

    /// The label that `bind(c)` gives something with this name. An empty one is none.
    pub fn binding_label(&mut self, bind: ast::Bind, name: &str) -> Checked<Option<String>> {
        let Some(label) = bind.name else { return Ok(Some(name.to_owned())) };
        let label = self.expr(label)?;
        let text = match &self.constant(label)?.elements[..] {
            [Scalar::Character(text)] => String::from_utf8_lossy(text).trim().to_owned(),
            _ => return error(self.span(label), "a binding label must be a string"),
        };
        if text.starts_with(|c: char| c.is_ascii_digit())
            || !text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '$')
        {
            return error(self.span(label), "a binding label must be a C identifier");
        }
        Ok(Some(text).filter(|text| !text.is_empty()))
    }

    /// A procedure's name and linkage under any `bind(c)`. An external one is named by its label.
    pub fn linked(
        &mut self,
        name: Name,
        linkage: Linkage,
        bind: Option<ast::Bind>,
    ) -> (Name, Linkage) {
        let Some(bind) = bind else { return (name, linkage) };
        let label = self.binding_label(bind, crate::types::short_name(&name));
        match (linkage, self.report(label).ok().flatten()) {
            (Linkage::External, Some(label)) => {
                (Name { module: None, name: label.as_str().into() }, Linkage::C(Some(label)))
            }
            (Linkage::External, None) => {
                (name.clone(), Linkage::C(Some(format!("{}_", name.name))))
            }
            (Linkage::Internal, _) => (name, Linkage::C(None)),
            (_, label) => (name, Linkage::C(label)),
        }
    }

    fn header(
        &mut self,
        heading: Heading<'a>,
        name: &Name,
        linkage: Linkage,
        target: Target,
    ) -> Checked<Header> {
        let separate = heading.declaring.prefixes.iter().find(|it| it.kind == PrefixKind::Module);
        if let Some(prefix) = separate.filter(|_| !self.is_host()) {
            return unsupported(prefix.span, "separate module procedures in device code");
        }
        let elemental = has_prefix(heading.declaring, &PrefixKind::Elemental);
        let variable = |this: &mut Self, name: &ast::Name| match this.resolve(
            this.scope,
            name.as_str(),
            name.span,
        )? {
            Entity::Local(var) if elemental && !this.variable_shape(var).is_empty() => error(
                this.frame().body.vars[var].span,
                format!("`{name}` must be a scalar, since `{}` is elemental", heading.name),
            ),
            Entity::Local(var) => Ok(var),
            Entity::Unsupported(feature) => unsupported(name.span, feature),
            Entity::Broken => Err(Failure::Reported),
            _ => error(name.span, format!("`{name}` must be a variable")),
        };
        let vars =
            heading.dummy_names().map(|name| variable(self, name)).collect::<Checked<Vec<_>>>()?;
        let mut result = heading.result_name().map(|name| variable(self, name)).transpose()?;
        if let Some(var) = result.filter(|_| self.here().kind == ScopeKind::Interface)
            && let Variable {
                ty: Type::Character(None), length: None, deferred: None, span, ..
            } = self.frame().body.vars[var]
        {
            return unsupported(span, "an interface for a function of assumed length");
        }
        for dummy in heading.dummies {
            let ast::Dummy::Star(span) = *dummy else { continue };
            if !self.is_host() {
                return unsupported(span, "alternate returns");
            } else if heading.result_name().is_some() {
                return error(span, "a function cannot have alternate returns");
            }
            result = result
                .or_else(|| Some(self.add_unbound(self.scope, "*", span, INTEGER, Storage::Local)));
            self.frame_mut().alternate = result;
        }
        let signature = Arc::new(Signature {
            name: name.clone(),
            linkage,
            target,
            elemental,
            dummies: vars.iter().map(|var| self.dummy(*var, target)).collect(),
            result: result
                .map(|var| (self.frame().body.vars[var].ty.clone(), self.variable_shape(var))),
            deferred_result: result.and_then(|var| self.frame().body.vars[var].deferred),
        });
        Ok(Header { signature, dummies: vars, result })
    }

    /// What the binding of a kernel or a host procedure needs.
    fn describe_procedure(
        &self,
        heading: Heading<'a>,
        scope: ScopeId,
        signature: &Arc<Signature>,
    ) -> Kernel {
        let dummy = |dummy: &Dummy| {
            let symbol = &self.scope_at(scope).symbols[dummy.name.as_str()];
            let mut text = dummy.name.clone();
            if let Declared::Object(Object { shape: Some(shape), .. }) = &symbol.declared {
                let dims: Vec<_> = shape.dims.iter().map(|dim| self.one_line(dim.span)).collect();
                text = format!(
                    "{text}({})",
                    if shape.assumed_rank { "..".to_owned() } else { dims.join(", ") }
                );
            }
            (self.origin(symbol.span, symbol.doc), text)
        };
        let origin = self
            .origin(heading.entry.unwrap_or(heading.source.span), heading.declaring.doc.as_deref());
        Kernel {
            signature: Arc::clone(signature),
            origin,
            dummies: signature.dummies.iter().map(dummy).collect(),
        }
    }

    /// An interface body that misdescribes a procedure would make its callers pass the wrong things.
    pub fn check_interface_bodies(&mut self) {
        let passed = |signature: &Signature| -> Vec<_> {
            let passing = |passing| {
                if let Passing::Sequence { .. } = passing {
                    Passing::Sequence { rank: 1 }
                } else {
                    passing
                }
            };
            signature
                .dummies
                .iter()
                .map(|it| (it.ty.clone(), passing(it.passing), it.optional))
                .collect()
        };
        for (described, span) in std::mem::take(&mut self.interface_bodies) {
            if let Some((defined, Some(signature))) = self.defined.get(&described.name)
                && signature.target != Target::Host
                && (passed(signature) != passed(&described)
                    || signature.result != described.result
                    || (signature.target == Target::Global) != (described.target == Target::Global))
            {
                let diagnostic = Diagnostic::error(
                    span,
                    format!(
                        "this interface does not match procedure `{}`",
                        self.one_line(*defined).to_lowercase()
                    ),
                );
                self.note(Err(diagnostic.label(*defined, "defined here").into()));
            }
        }
    }
}

fn internal_on_device(name: &ast::Name) -> Diagnostic {
    Diagnostic::error(
        name.span,
        format!("`{name}` is device code, so it cannot be an internal procedure"),
    )
    .help("move it into a module, and `use` that")
}
