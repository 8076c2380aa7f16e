//! Executable statements: each goes to its own check, or is refused by name.

use cuf_syntax::Span;
use cuf_syntax::ast;

use super::collect::declared_twice;
use super::control::Leaving;
use super::{Checked, Checker, Failure, error, unsupported};
use crate::interface::Entity;
use crate::typed::{ConstructId, ExprId, Scope, Stmt, StmtKind, Storage, Type};

impl<'a> Checker<'a> {
    pub fn block(&mut self, sources: &'a [ast::Stmt]) -> Vec<Stmt> {
        self.block_within(None, sources)
    }

    /// Statements that a jump may enter from wherever it may enter the list `outer`.
    pub fn block_within(
        &mut self,
        outer: Option<ConstructId>,
        sources: &'a [ast::Stmt],
    ) -> Vec<Stmt> {
        self.frame_mut().flow.open_list(outer);
        let mut stmts = Vec::new();
        for source in sources {
            let span = source.span;
            self.sources.reach(span);
            if let Some(label) = source.label {
                let kind = self.define_label(label);
                stmts.extend(self.report(kind).map(|kind| Stmt { kind, span }));
            }
            let kind = self.statement(source);
            stmts.extend(self.report(kind).unwrap_or_default().map(|kind| Stmt { kind, span }));
        }
        self.frame_mut().flow.close_list();
        stmts
    }

    pub fn statement(&mut self, source: &'a ast::Stmt) -> Checked<Option<StmtKind>> {
        use ast::StmtKind as Source;
        let (name, span) = (source.name.as_ref(), source.span);
        if let Source::Assign { target, value } = source.kind
            && !self.frame().flow.started
            && self.leading_statement_function(target, value, span)?
        {
            return Ok(None);
        }
        self.frame_mut().flow.started |=
            !matches!(source.kind, Source::Entry { .. } | Source::Directive(_));
        let host = self.is_host();
        let kind = match &source.kind {
            Source::Continue => return Ok(None),
            Source::Directive(directive) => {
                return self.directive(directive, span, false).map(|()| None);
            }
            Source::Where(arms) => return Ok(self.masked(arms, None)?.pop().map(|stmt| stmt.kind)),
            Source::Assign { target, value } => self.assignment(*target, *value, span),
            Source::Call { callee, args, chevrons: Some(chevrons) } if host => {
                self.launch(*callee, args, chevrons, span)
            }
            Source::Do { kernel: Some(kernel), .. } if host => self.kernel_loop(kernel, source),
            Source::Return(Some(which)) if host => self.alternate_return(*which, span),
            Source::Stop { error, code, quiet } if host => self.stop(*error, *code, *quiet),
            Source::Io { kind, specs, items } if host => {
                self.io_statement(*kind, specs, items, span)
            }
            Source::Pause(code) if host => self.stop_code(*code).map(|code| self.pause(code)),
            Source::Entry { .. } if host => self.entry_point(span),
            Source::AssignLabel { label, variable } if host => self.assign_label(*label, variable),
            Source::AssignedGoto { variable, labels } if host => {
                self.assigned_goto(variable, labels, span)
            }
            Source::AssignLabel { .. } | Source::AssignedGoto { .. } => {
                unsupported(span, "assigned labels in device code")
            }
            Source::PointerAssign { pointer, target } => self.pointer_assignment(*pointer, *target),
            Source::Nullify(objects) => self.scoped(None, |this| this.nullify(objects, span)),
            Source::Allocate { ty, objects, specs } => self.allocate(ty.as_ref(), objects, specs),
            Source::Deallocate { objects, specs } => self.deallocate(objects, specs),
            Source::SelectType { name: alias, selector, arms } if host => {
                self.scoped(name, |this| this.select_type(alias.as_ref(), *selector, arms, span))
            }
            Source::SelectRank { name: alias, selector, arms } if host => {
                self.scoped(name, |this| this.select_rank(alias.as_ref(), *selector, arms, span))
            }
            Source::Forall { header, body } if host => self.forall(header, body),
            Source::Call { chevrons: Some(chevrons), .. } => {
                unsupported(chevrons.span, "launching a kernel from device code")
            }
            Source::Call { callee, args, chevrons: None } => {
                self.call_statement(*callee, args, span)
            }
            Source::If { arms, otherwise } => {
                self.named(name, span, |this| Ok(this.if_construct(arms, otherwise.as_deref())))
            }
            Source::SelectCase { selector, arms } => {
                self.named(name, span, |this| this.select_case(*selector, arms, span))
            }
            Source::Do { kernel: Some(kernel), .. } => {
                error(kernel.span, "`!$cuf kernel do` is for host code")
            }
            Source::Do { control, body, kernel: None } => {
                self.do_construct(name, control, body, span)
            }
            Source::Associate { names, body } => self.associate_construct(name, names, body),
            Source::Block { decls, body } => self.scoped(name, |this| {
                this.collect(decls, &[]);
                this.resolve_all();
                Ok(this.block(body))
            }),
            Source::Cycle(name) => self.leave(name.as_ref(), true, span),
            Source::Exit(name) => self.leave(name.as_ref(), false, span),
            Source::Goto(label) => Ok(self.goto(*label).kind),
            Source::ComputedGoto { labels, index } => self.computed_goto(labels, *index),
            Source::ArithmeticIf { value, labels } => self.arithmetic_if(*value, labels, span),
            Source::Return(None) => Ok(StmtKind::Return),
            Source::Return(Some(_)) => unsupported(span, "alternate returns"),
            Source::Stop { quiet: Some(_), .. } => unsupported(span, "`quiet=`"),
            Source::Stop { error, code, quiet: None } => self.stop(*error, *code, None),
            Source::Io { kind, specs, items } => self.output(*kind, specs, items, span),
            Source::Pause(_) => error(span, "device code cannot `pause`"),
            Source::Entry { .. } => error(span, "a device procedure cannot have an `entry`"),
            Source::SelectType { selector, .. } => {
                self.refuse_with(*selector, span, "`select type`")
            }
            Source::SelectRank { selector, .. } => {
                self.refuse_with(*selector, span, "`select rank`")
            }
            Source::Forall { .. } => unsupported(span, "`forall`"),
            Source::Critical { .. } | Source::ChangeTeam { .. } | Source::Image { .. } => {
                unsupported(span, "coarrays")
            }
        };
        if !host && let Ok(kind) = &kind {
            self.check_device_statement(kind)?;
        }
        kind.map(Some)
    }

    /// Refuses a statement, unless the declaration of its selector was refused already.
    fn refuse_with(
        &mut self,
        selector: ast::ExprId,
        span: Span,
        feature: &str,
    ) -> Checked<StmtKind> {
        match self.operand(selector) {
            Err(Failure::Reported) => Err(Failure::Reported),
            _ => unsupported(span, feature),
        }
    }

    /// A construct with a scope of its own.
    pub fn scoped(
        &mut self,
        name: Option<&ast::Name>,
        analyze: impl FnOnce(&mut Self) -> Checked<Vec<Stmt>>,
    ) -> Checked<StmtKind> {
        let (id, (stmts, vars)) =
            self.construct(name, Leaving::Block, |this| this.in_block(analyze));
        Ok(StmtKind::Block { id, scope: Scope { vars, stmts: stmts? } })
    }

    /// Wraps a construct that `exit` may name.
    fn named(
        &mut self,
        name: Option<&ast::Name>,
        span: Span,
        analyze: impl FnOnce(&mut Self) -> Checked<StmtKind>,
    ) -> Checked<StmtKind> {
        match name {
            Some(_) => self.scoped(name, |this| Ok(vec![Stmt { kind: analyze(this)?, span }])),
            None => analyze(self),
        }
    }

    /// Gives `value` a name in the current block, so that it is evaluated only once.
    pub fn once(&mut self, value: ExprId) -> ExprId {
        let (text, span) = (self.text(value), self.span(value));
        let var = self.add_unbound(
            self.scope,
            &text,
            span,
            self.ty(value).clone(),
            Storage::Associate(value),
        );
        self.variable_node(var, span)
    }

    /// Like `once`, but keeps the value that it has now even if it is a variable.
    pub fn snapshot(&mut self, value: ExprId) -> Checked<ExprId> {
        let value = self.parenthesize(value, self.span(value))?;
        Ok(if self.known(value).is_some() { value } else { self.once(value) })
    }

    fn associate_construct(
        &mut self,
        name: Option<&ast::Name>,
        names: &'a [(ast::Name, ast::ExprId)],
        body: &'a [ast::Stmt],
    ) -> Checked<StmtKind> {
        let selector = |(_, selector): &(ast::Name, ast::ExprId)| {
            let selector = self.expr(*selector).and_then(|selector| match self.ty(selector) {
                Type::Character(_) if !self.is_host() => {
                    unsupported(self.span(selector), "an associate name for a string")
                }
                _ => Ok(selector),
            });
            self.report(selector)
        };
        let selectors: Vec<_> = names.iter().map(selector).collect();
        self.scoped(name, |this| {
            for ((name, _), selector) in names.iter().zip(selectors) {
                if let Some(first) = this.here().symbols.get(name.as_str()) {
                    return Err(declared_twice(name, first.span).into());
                }
                if let Ok(selector) = selector {
                    this.add_named(
                        this.scope,
                        name,
                        this.ty(selector).clone(),
                        Storage::Associate(selector),
                    );
                } else {
                    this.bind(this.scope, name, Entity::Broken);
                }
            }
            Ok(this.block(body))
        })
    }

    fn stop_code(&mut self, code: Option<ast::ExprId>) -> Checked<Option<ExprId>> {
        let code = code.map(|code| self.expr(code)).transpose()?;
        if let Some(code) = code {
            self.expect(
                code,
                matches!(self.ty(code), Type::Integer(_) | Type::Character(_)),
                "an integer or a string",
            )?;
            self.expect_scalar(code)?;
        }
        Ok(code)
    }

    fn stop(
        &mut self,
        error: bool,
        code: Option<ast::ExprId>,
        quiet: Option<ast::ExprId>,
    ) -> Checked<StmtKind> {
        let code = self.stop_code(code)?;
        Ok(StmtKind::Stop {
            error,
            code,
            quiet: quiet.map(|quiet| self.condition(quiet)).transpose()?,
        })
    }
}
