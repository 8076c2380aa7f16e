//! The bodies of procedures, main programs and `block data`.

use std::sync::Arc;

use cuf_syntax::Span;
use cuf_syntax::ast::{self, PrefixKind};

use super::frame::Frame;
use super::legacy::entry_label;
use super::procedure::{Definition, Header, Heading};
use super::refusal::{Compiled, Held};
use super::scope::{FILE, Scope, ScopeId, ScopeKind};
use super::{Checked, Checker, Failure};
use crate::interface::Entity;
use crate::typed::{self, Linkage, Name, Procedure, Signature, Stmt, StmtKind, Target};

impl<'a> Checker<'a> {
    pub fn procedure_body(&mut self, definition: &Definition<'a>) -> Checked<Procedure> {
        let Heading { source, name, entry, .. } = definition.heading;
        self.within(definition.scope, source.span, |this| {
            // An external procedure knows its own interface, though no scope around it declares it.
            let known = this.here().symbols.contains_key(name.as_str())
                || this.imported(this.scope, name.as_str()).has_entity();
            if this.is_host()
                && this.here().parent.is_none()
                && !known
                && let own @ Entity::Procedure(_) = this.resolve(FILE, name.as_str(), name.span)?
            {
                this.bind(this.scope, name, own);
            }

            let mut stmts = this.start_alternate(name.span)?;
            stmts.extend(entry.map(|span| Stmt { kind: StmtKind::Goto(entry_label(span)), span }));
            let procedure =
                this.unit_body(&source.scope, stmts, definition.header.clone(), name.span);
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
            let cooperative = super::cuda::has_prefix(source, &PrefixKind::GridGlobal);
            Ok(Procedure { launch_bounds, cluster_dims, cooperative, ..this.finish(procedure?) })
        })
    }

    /// Analyzes the statements of the current scope, after `stmts`, and its internal procedures.
    fn unit_body(
        &mut self,
        source: &'a ast::Scope,
        mut stmts: Vec<Stmt>,
        header: Option<Header>,
        span: Span,
    ) -> Checked<Procedure> {
        self.resolve_all();
        self.declared_statement_functions(&source.decls);
        self.collect_assigned_labels(&source.body);
        stmts.extend(self.block(&source.body));
        self.check_gotos();
        let mut internals = Vec::new();
        for definition in std::mem::take(&mut self.here_mut().internals) {
            let internal = self.procedure_body(&definition);
            let (held, frame) =
                (self.take_held(definition.scope), self.scope_at(definition.scope).frame);
            self.release(held);
            let references = std::mem::take(&mut self.frames[frame].references);
            self.frame_mut().references.extend(references);
            internals.extend(self.report(internal));
        }
        if self.is_host() {
            self.place_transfers(&stmts);
        }
        let header = header.ok_or(Failure::Reported)?;
        Ok(Procedure { internals, end: source.end, ..self.assemble(header, stmts, span) })
    }

    pub fn assemble(&self, header: Header, stmts: Vec<Stmt>, span: Span) -> Procedure {
        let Header { signature, dummies, result } = header;
        Procedure {
            signature,
            span,
            launch_bounds: Vec::new(),
            cluster_dims: None,
            cooperative: false,
            no_inline: self.frame().no_inline,
            recursive: self.frame().recursive,
            body: typed::Body::default(),
            dummies,
            result,
            scope: typed::Scope { vars: Vec::new(), stmts },
            internals: Vec::new(),
            end: span,
        }
    }

    /// Hands the current scope's variables and expressions over. Nothing more can be analyzed in it.
    pub fn finish(&mut self, mut procedure: Procedure) -> Procedure {
        if !self.is_host() {
            self.settle_device_body();
        }
        procedure.body = std::mem::take(&mut self.frame_mut().body);
        procedure.scope.vars = std::mem::take(&mut self.here_mut().vars);
        procedure
    }

    pub fn add_unit(&mut self, path: &str, frame: Frame) -> ScopeId {
        let scope =
            Scope { kind: ScopeKind::Procedure, path: format!("{path}."), ..Scope::default() };
        self.add_scope(scope, Frame { target: Some(Target::Host), ..frame })
    }

    pub fn main_program(&mut self, source: &'a ast::Program) -> Option<Compiled> {
        let text = source.name.as_ref().map_or("", ast::Name::as_str);

        self.declarations.program = Some((text.to_owned(), self.origin(source.span, None)));
        let name = Name { module: None, name: if text.is_empty() { "_main" } else { text }.into() };
        let scope = self.add_unit(
            "_main",
            Frame { is_program: true, held: Some(Held::default()), ..Frame::default() },
        );
        let signature =
            Arc::new(Signature::plain(name.clone(), Linkage::Program, Vec::new(), None));
        let header = Header { signature, dummies: Vec::new(), result: None };
        let span = source.name.as_ref().map_or(source.span, |name| name.span);
        let procedure = self.within(scope, source.span, |this| {
            this.collect(&source.scope.decls, &source.scope.contains);
            let procedure = this.unit_body(&source.scope, Vec::new(), Some(header), span)?;
            Ok(this.finish(procedure))
        });
        self.settle_procedure(scope, &name, false, procedure)
    }

    pub fn block_data(&mut self, source: &'a ast::Program) {
        let scope = self
            .add_unit(source.name.as_ref().map_or("_data", ast::Name::as_str), Frame::default());
        let checked = self.within(scope, source.span, |this| {
            this.collect(&source.scope.decls, &[]);
            this.resolve_all();
            Ok(())
        });
        self.note(checked);
    }
}
