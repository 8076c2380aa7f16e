//! Procedures: the interface that callers see, and then the body of each one that runs on the device.

use std::sync::Arc;

use cuf_syntax::ast::{self, AttrKind, PrefixKind, TypeKind};
use cuf_syntax::{Diagnostic, Span};

use super::collect::{Object, declared_twice};
use super::cuda::{self, has_prefix};
use super::scope::{Declared, Frame, Scope, ScopeId, ScopeKind};
use super::{Checked, Checker, Failure, error, unsupported};
use crate::interface::{Accepts, Callee, Entity, Formal, Memory, Obstacle};
use crate::typed::{
    self, Dummy, Kernel, Name, Passing, Procedure, Scalar, Signature, Target, Type, VarId,
};
use crate::types::shape_count;

/// A device procedure whose interface is known and whose body is yet to be analyzed.
pub struct Definition<'a> {
    pub source: &'a ast::Procedure,
    scope: ScopeId,
    /// Nothing if its declarations have an error.
    header: Option<Header>,
}

/// A procedure's signature, and the variables that stand for its parts.
#[derive(Clone)]
struct Header {
    signature: Arc<Signature>,
    dummies: Vec<VarId>,
    result: Option<VarId>,
}

impl<'a> Checker<'a> {
    /// Analyzes what a caller must know of a procedure that the current scope declares.
    pub fn procedure_interface(
        &mut self,
        source: &'a ast::Procedure,
        interface_body: bool,
    ) -> Checked<Entity> {
        let target = cuda::target(source);
        let prefixes = self.report(cuda::check_prefixes(source));
        let defined = !interface_body && target != Target::Host;
        if !interface_body && target == Target::Host {
            let warning = Diagnostic::unsupported(
                source.name.span,
                format!("host procedure `{}`", source.name),
            );
            self.warn(warning.note("it is not compiled, and gets no binding"));
        }
        let external = interface_body || self.here().kind == ScopeKind::File;
        let scope = Scope {
            kind: if defined { ScopeKind::Procedure } else { ScopeKind::Interface },
            parent: (self.here().kind != ScopeKind::File).then_some(self.scope),
            module: self.here().module.clone(),
            path: format!("{}{}.", self.here().path, source.name),
            imports: (interface_body && !has_prefix(source, &PrefixKind::Module)).then(Vec::new),
            inherits_implicit: !interface_body,
            ..Scope::default()
        };
        let own_name = self.qualify(source.name.as_str());
        let scope = self.add_scope(
            scope,
            Frame {
                target: Some(target),
                device: target != Target::Host,
                quiet: target == Target::Host,
                ..Frame::default()
            },
        );

        self.within(scope, source.span, |this| {
            this.collect_procedure(source);
            let name = if external { this.external_name(source) } else { own_name };
            let header = match target {
                Target::Host => Err(Obstacle::Host),
                _ => {
                    let header = prefixes.and_then(|()| this.header(source, &name, target));
                    match header.as_ref().err().and_then(Failure::feature) {
                        Some(feature) if !defined => Err(Obstacle::Unsupported(feature)),
                        _ => this.report(header).map_err(|_| Obstacle::Broken),
                    }
                }
            };
            let formals = (source.dummies.iter().enumerate())
                .map(|(index, dummy)| {
                    this.formal(dummy, target, header.as_ref().ok().map(|it| it.dummies[index]))
                })
                .collect();
            if defined {
                let definition = Definition { source, scope, header: header.clone().ok() };
                if let Some(first) = this.definitions.insert(name.clone(), definition) {
                    this.note(Err(declared_twice(&source.name, first.source.name.span).into()));
                }
            } else if let Ok(header) = &header {
                this.interface_bodies.push((Arc::clone(&header.signature), source.name.span));
            }
            Ok(Entity::Procedure(Arc::new(Callee {
                name,
                target,
                function: source.kind == ast::ProcedureKind::Function,
                elemental: has_prefix(source, &PrefixKind::Elemental),
                formals,
                signature: header.map(|header| header.signature),
            })))
        })
    }

    fn collect_procedure(&mut self, source: &'a ast::Procedure) {
        for (index, dummy) in source.dummies.iter().enumerate() {
            if let ast::Dummy::Name(name) = dummy {
                let declared = self.declare(
                    name,
                    None,
                    Declared::Object(Object { dummy: Some(index), ..Object::default() }),
                );
                self.note(declared);
            }
        }
        if let Some(name) = result_name(source) {
            let object =
                Object { result: true, ty: source.result_type.as_ref(), ..Object::default() };
            let declared = self.declare(name, None, Declared::Object(object));
            self.note(declared);
        }
        self.collect(&source.scope.decls, &[]);
        for internal in &source.scope.contains {
            self.bind(self.scope, &internal.name, Entity::Broken);
            self.note(unsupported(internal.name.span, "internal procedures in device code"));
        }
    }

    /// The name of an external procedure, which is its `bind(c)` label if it has one.
    fn external_name(&mut self, source: &'a ast::Procedure) -> Name {
        let label = source.bind.and_then(|bind| bind.name).map(|label| {
            let label = self.expr(label)?;
            let text = match &self.constant(label)?.elements[..] {
                [Scalar::Character(text)] => String::from_utf8_lossy(text).trim().to_owned(),
                _ => return error(self.span(label), "a binding label must be a string"),
            };
            if text.starts_with(|c: char| c.is_ascii_digit())
                || !text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            {
                return error(self.span(label), "a binding label must be a C identifier");
            }
            Ok(text)
        });
        let label =
            label.and_then(|label| self.report(label).ok()).filter(|label| !label.is_empty());
        Name { module: None, name: label.as_deref().unwrap_or(source.name.as_str()).into() }
    }

    fn header(
        &mut self,
        source: &'a ast::Procedure,
        name: &Name,
        target: Target,
    ) -> Checked<Header> {
        for prefix in &source.prefixes {
            match prefix.kind {
                PrefixKind::GridGlobal => return unsupported(prefix.span, "`grid_global` kernels"),
                PrefixKind::Module => {
                    return unsupported(prefix.span, "separate module procedures");
                }
                _ => {}
            }
        }
        let elemental = has_prefix(source, &PrefixKind::Elemental);
        let variable = |this: &mut Self, name: &ast::Name| match this.resolve(
            this.scope,
            name.as_str(),
            name.span,
        )? {
            Entity::Local(var) if elemental && !this.frame().body.vars[var].dims.is_empty() => {
                error(
                    this.frame().body.vars[var].span,
                    format!("`{name}` must be a scalar, since `{}` is elemental", source.name),
                )
            }
            Entity::Local(var) => Ok(var),
            Entity::Unsupported(feature) => unsupported(name.span, feature),
            Entity::Broken => Err(Failure::Reported),
            _ => error(name.span, format!("`{name}` must be a variable")),
        };
        let (mut vars, mut dummies) = (Vec::new(), Vec::new());
        for dummy in &source.dummies {
            let name = match dummy {
                ast::Dummy::Name(name) => name,
                ast::Dummy::Star(span) => return unsupported(*span, "alternate returns"),
            };
            let var = variable(self, name)?;
            let (declared, facts) = (&self.frame().body.vars[var], self.frame().facts[var]);
            let rank = declared.dims.len() as u8;
            let passing = match declared.dims.last() {
                None if facts.by_value => Passing::Value,
                None => Passing::Reference,
                Some(last) if last.upper.is_some() || facts.assumed_size => {
                    Passing::Sequence { rank }
                }
                Some(_) => Passing::AssumedShape { rank, contiguous: !facts.strided },
            };
            let (name, ty) = (name.text.clone(), declared.ty.clone());
            dummies.push(Dummy {
                name,
                ty,
                passing,
                intent: facts.intent,
                optional: facts.optional,
                memory: declared.memory,
                target: declared.target,
            });
            vars.push(var);
        }
        let result = result_name(source).map(|name| variable(self, name)).transpose()?;
        let returned =
            result.map(|var| (self.frame().body.vars[var].ty.clone(), self.variable_shape(var)));
        let signature = Arc::new(Signature {
            name: name.clone(),
            target,
            elemental,
            dummies,
            result: returned,
            deferred_result: None,
            linkage: if name.module.is_some() {
                typed::Linkage::Module
            } else {
                typed::Linkage::External
            },
        });
        Ok(Header { signature, dummies: vars, result })
    }

    fn dummy_object(&self, name: &ast::Name) -> Object<'a> {
        match self.here().symbols.get(name.as_str()).map(|symbol| &symbol.declared) {
            Some(Declared::Object(object)) => object.clone(),
            _ => Object::default(),
        }
    }

    /// What a dummy takes. This is known even of one that cannot be compiled, so that generics resolve.
    fn formal(&mut self, dummy: &'a ast::Dummy, target: Target, var: Option<VarId>) -> Formal {
        let (name, object, span) = match dummy {
            ast::Dummy::Name(name) => (name.as_str(), self.dummy_object(name), name.span),
            ast::Dummy::Star(span) => ("*", Object::default(), *span),
        };
        let accepts = match (var, object.ty.map(|spec| &spec.kind)) {
            (Some(var), _) => Ok(Accepts::Type(self.frame().body.vars[var].ty.clone())),
            _ if object.ignore_tkr => Ok(Accepts::Anything),
            _ if object.obstacle.is_some() || object.has(&AttrKind::External) => {
                Ok(Accepts::Nothing)
            }
            (_, Some(TypeKind::Unlimited | TypeKind::Assumed)) => Ok(Accepts::Anything),
            (_, Some(TypeKind::Derived { name, polymorphic: true, .. })) => {
                self.type_named(name).map(Accepts::Class)
            }
            _ => self.object_type(name, span, &object).map(|ty| match ty {
                Type::Character(_) => Accepts::Nothing,
                ty => Accepts::Type(ty),
            }),
        };
        let any_rank = object.ignore_tkr || object.shape.is_some_and(|shape| shape.assumed_rank);
        let by_default = if matches!(target, Target::Host | Target::HostDevice) {
            Memory::Host
        } else {
            Memory::Device
        };
        let memory = cuda::written_memory(object.attrs.iter().copied()).map(|(memory, _)| memory);
        Formal {
            name: name.to_owned(),
            accepts: accepts.unwrap_or(Accepts::Nothing),
            rank: (!any_rank).then(|| object.shape.map_or(0, |shape| shape.dims.len())),
            optional: object.has(&AttrKind::Optional),
            memory: memory.filter(|_| !object.has(&AttrKind::Value)).unwrap_or(by_default),
            elements: var.and_then(|var| shape_count(&self.variable_shape(var))),
        }
    }

    /// What the binding of a kernel of this file needs.
    pub fn kernel(&self, name: &Name) -> Option<Kernel> {
        let Definition { source, scope, header } = self.definitions.get(name)?;
        let signature = Arc::clone(
            &header.as_ref().filter(|header| header.signature.target == Target::Global)?.signature,
        );
        let dummy = |dummy: &Dummy| {
            let symbol = &self.scope_at(*scope).symbols[dummy.name.as_str()];
            let mut text = dummy.name.clone();
            if let Declared::Object(Object { shape: Some(shape), .. }) = &symbol.declared {
                let dims: Vec<_> = shape.dims.iter().map(|dim| self.one_line(dim.span)).collect();
                text = format!("{text}({})", dims.join(", "));
            }
            (self.origin(symbol.span, symbol.doc), text)
        };
        let dummies = signature.dummies.iter().map(dummy).collect();
        Some(Kernel { signature, origin: self.origin(source.span, source.doc.as_deref()), dummies })
    }

    /// The text at `span`, without the comments and marks of any continuation lines.
    pub fn one_line(&self, span: Span) -> String {
        let lines =
            self.sources.text(span).lines().filter(|line| !line.trim_start().starts_with('!'));
        let code =
            lines.filter_map(|line| line.trim_start().trim_start_matches('&').split('&').next());
        code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }

    pub fn procedure_body(&mut self, definition: &Definition<'a>) -> Checked<Procedure> {
        let source = definition.source;
        self.within(definition.scope, source.span, |this| {
            this.resolve_all();
            let (mut launch_bounds, mut cluster_dims) = (Vec::new(), None);
            for prefix in &source.prefixes {
                let operands = match &prefix.kind {
                    PrefixKind::LaunchBounds(operands) => this
                        .launch_operands("launch_bounds", operands, 2, prefix.span)
                        .map(|values| launch_bounds = values),
                    PrefixKind::ClusterDims(operands) => this
                        .launch_operands("cluster_dims", operands, 3, prefix.span)
                        .map(|values| cluster_dims = values.try_into().ok()),
                    _ => Ok(()),
                };
                this.note(operands);
            }
            let stmts = this.block(&source.scope.body);
            this.check_gotos();
            let Header { signature, dummies, result } =
                definition.header.clone().ok_or(Failure::Reported)?;
            Ok(Procedure {
                signature,
                span: source.name.span,
                launch_bounds,
                cluster_dims,
                no_inline: this.frame().no_inline,
                body: std::mem::take(&mut this.frame_mut().body),
                dummies,
                result,
                internals: Vec::new(),
                end: source.scope.end,
                scope: typed::Scope { vars: std::mem::take(&mut this.here_mut().vars), stmts },
            })
        })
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
            if let Some(Definition { source, header: Some(Header { signature, .. }), .. }) =
                self.definitions.get(&described.name)
                && (passed(signature) != passed(&described)
                    || signature.result != described.result
                    || (signature.target == Target::Global) != (described.target == Target::Global))
            {
                let diagnostic = Diagnostic::error(
                    span,
                    format!("this interface does not match procedure `{}`", source.name),
                );
                self.note(Err(diagnostic.label(source.name.span, "defined here").into()));
            }
        }
    }
}

fn result_name(source: &ast::Procedure) -> Option<&ast::Name> {
    (source.kind == ast::ProcedureKind::Function)
        .then(|| source.result.as_ref().unwrap_or(&source.name))
}
