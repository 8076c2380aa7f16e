//! The executable statements that take one line.

use std::collections::HashSet;

use super::classify::classify;
use super::construct::STATUS;
use super::nesting::Doubt;
use super::types::expression;
use super::{Head, Parser, fail};
use crate::ast::{Allocation, Arg, ArgValue, Arm, ExprId, ImageKind, IoKind, Name, Stmt, StmtKind};
use crate::{Diagnostic, Outcome};

impl Parser<'_> {
    pub(super) fn action(&mut self, head: Head) -> Outcome<StmtKind> {
        Ok(match head {
            Head::Allocate => self.parenthesized(Self::allocate)?,
            Head::AssignLabel => {
                let label = self.cursor.label()?;
                self.cursor.expect("to")?;
                StmtKind::AssignLabel { label, variable: self.cursor.name()? }
            }
            Head::Assignment => self.assignment()?,
            Head::Call => self.call()?,
            Head::Continue => StmtKind::Continue,
            Head::Cycle => StmtKind::Cycle(self.cursor.eat_name()),
            Head::Deallocate => {
                let (objects, specs) =
                    self.parenthesized(|p| p.objects_and_specs(Self::variable, STATUS))?;
                StmtKind::Deallocate { objects, specs }
            }
            Head::Directive => StmtKind::Directive(self.directive()?),
            Head::Entry => self.entry()?,
            Head::ErrorStop | Head::Stop => self.stop(head == Head::ErrorStop)?,
            Head::Exit => StmtKind::Exit(self.cursor.eat_name()),
            Head::ForallStatement => {
                let header = Box::new(self.concurrent_header()?);
                StmtKind::Forall {
                    header,
                    body: vec![self.inner_statement(|head| head == Head::Assignment)?],
                }
            }
            Head::Goto => self.goto()?,
            Head::IfStatement => {
                self.if_statement().inspect_err(|_| self.raise_doubt(Doubt::Procedure))?
            }
            Head::Image(kind) => StmtKind::Image { kind, args: self.image_args(kind)? },
            Head::Io(kind) => self.io(kind)?,
            Head::Nullify => StmtKind::Nullify(self.parenthesized(|p| p.list(Self::variable))?),
            Head::Pause => StmtKind::Pause(self.trailing_expr()?),
            Head::Return => StmtKind::Return(self.trailing_expr()?),
            Head::Unsupported(feature) => {
                self.raise_doubt(Doubt::Unit);
                return Err(Diagnostic::unsupported(self.span, feature).into());
            }
            Head::WhereStatement => {
                let test = Some(self.parenthesized(Self::expr)?);
                let body = vec![self.inner_statement(|head| head == Head::Assignment)?];
                StmtKind::Where(vec![Arm { test, body, span: self.span }])
            }
            Head::Enumerator => return fail(self.span, "`enumerator` belongs inside `enum`"),
            Head::Final | Head::Sequence => {
                return fail(self.span, "this statement belongs inside `type`");
            }
            _ => return Err(self.unknown_statement()),
        })
    }

    /// Says what is wrong with a statement that starts with no keyword and is no assignment.
    fn unknown_statement(&mut self) -> Box<Diagnostic> {
        let start = self.cursor;
        let after_word = start.after(start.word().len());
        // It may be a misspelt opening or `end`, of anything if a name follows.
        self.raise_doubt(if after_word.is_at_name() && self.open.len() <= 1 {
            Doubt::Unit
        } else {
            Doubt::Procedure
        });
        if !start.is_at_name() {
            return start.expected("a statement");
        }
        let unknown = Diagnostic::error(
            start.next_span(),
            format!("no statement starts with `{}`", start.word()),
        );
        match self.variable() {
            Err(error) => error,
            Ok(_) if self.cursor.is_at("<<<") || self.cursor.is_done() && after_word.is_at("(") => {
                unknown.help("to call a subroutine, put `call` before it").into()
            }
            Ok(_) if self.peek_operator().is_some() || self.cursor.is_at(")") => {
                self.cursor.expected("`=`")
            }
            Ok(_) => unknown.suggest(start.word(), super::classify::first_words()).into(),
        }
    }

    fn assignment(&mut self) -> Outcome<StmtKind> {
        let target = self.variable()?;
        if self.cursor.eat("=>") {
            return Ok(StmtKind::PointerAssign { pointer: target, target: self.expr()? });
        }
        if !self.cursor.is_at_equals() {
            return Err(self.cursor.expected("`=`"));
        }
        self.cursor.advance(1);
        Ok(StmtKind::Assign { target, value: self.expr()? })
    }

    fn call(&mut self) -> Outcome<StmtKind> {
        let callee = self.variable_until(Self::is_at_last_brackets)?;
        let chevrons = self.if_at("<<<", |p| p.chevrons(false))?.map(Box::new);
        Ok(StmtKind::Call {
            callee,
            chevrons,
            args: self.if_at("(", Self::args)?.unwrap_or_default(),
        })
    }

    fn if_statement(&mut self) -> Outcome<StmtKind> {
        let test = self.parenthesized(Self::expr)?;
        if self.cursor.is_done() {
            return Err(self.cursor.expected("`then` or a statement"));
        }
        if self.cursor.is_at_digit() {
            let labels = self.list(|p| p.cursor.label())?.try_into();
            let labels =
                labels.or_else(|_| fail(self.span, "an arithmetic `if` takes three labels"))?;
            return Ok(StmtKind::ArithmeticIf { value: test, labels });
        }
        let stmt = self.inner_statement(|head| {
            let is_action =
                !matches!(head, Head::Spec(_) | Head::End(_) | Head::Entry | Head::Contains);
            is_action && head.opens().is_none() && head.divides().is_none()
        });
        Ok(StmtKind::If {
            arms: vec![Arm { test, body: vec![stmt?], span: self.span }],
            otherwise: None,
        })
    }

    /// The statement that an `if`, `where` or `forall` statement governs.
    fn inner_statement(&mut self, is_allowed: fn(Head) -> bool) -> Outcome<Stmt> {
        let span = self.cursor.span_of_rest();
        let head = classify(&mut self.cursor);
        // Of the `if` statements only the arithmetic one may follow another, so this cannot recurse far.
        let mut after_condition = self.cursor;
        let is_logical_if = head == Head::IfStatement
            && !(after_condition.skip_group() && after_condition.is_at_digit());
        if head != Head::Unknown && (!is_allowed(head) || is_logical_if) {
            return fail(
                span,
                "this statement cannot be governed by the one before it on the line",
            );
        }
        Ok(Stmt { kind: self.action(head)?, label: None, name: None, span })
    }

    fn goto(&mut self) -> Outcome<StmtKind> {
        let variable = self.cursor.eat_name();
        if variable.is_some() {
            self.cursor.eat(",");
        }
        let labels = self.if_at("(", |p| p.parenthesized(|p| p.list(|p| p.cursor.label())))?;
        if let Some(variable) = variable {
            return Ok(StmtKind::AssignedGoto { variable, labels: labels.unwrap_or_default() });
        }
        let Some(labels) = labels else { return self.cursor.label().map(StmtKind::Goto) };
        self.cursor.eat(",");
        Ok(StmtKind::ComputedGoto { labels, index: self.expr()? })
    }

    fn stop(&mut self, error: bool) -> Outcome<StmtKind> {
        let code = if self.cursor.is_at(",") { None } else { self.trailing_expr()? };
        Ok(StmtKind::Stop { error, code, quiet: self.if_eat(",", |p| p.keyword_value("quiet"))? })
    }

    fn trailing_expr(&mut self) -> Outcome<Option<ExprId>> {
        (!self.cursor.is_done()).then(|| self.expr()).transpose()
    }

    fn allocate(&mut self) -> Outcome<StmtKind> {
        let ty = self.type_and_colons()?;
        let allocation = |p: &mut Self| {
            let object = p.variable_until(Self::is_at_last_brackets)?;
            Ok(Allocation {
                object,
                shape: p.if_at("(", Self::shape)?,
                coshape: p.if_at("[", Self::coshape)?,
            })
        };
        let keywords = ["stat", "errmsg", "source", "mold", "pinned", "stream"];
        let (objects, specs) = self.objects_and_specs(allocation, &keywords)?;
        Ok(StmtKind::Allocate { ty, objects, specs })
    }

    /// One or more of `object`, and then specifiers from among `keywords`.
    pub(super) fn objects_and_specs<T>(
        &mut self,
        mut object: impl FnMut(&mut Self) -> Outcome<T>,
        keywords: &[&str],
    ) -> Outcome<(Vec<T>, Vec<Arg>)> {
        let mut objects = vec![object(self)?];
        while self.cursor.eat(",") {
            if self.cursor.is_at_keyword_value() {
                return Ok((objects, self.specs(keywords)?));
            }
            objects.push(object(self)?);
        }
        Ok((objects, Vec::new()))
    }

    /// One or more `keyword = value`, from among `keywords`.
    pub(super) fn specs(&mut self, keywords: &[&str]) -> Outcome<Vec<Arg>> {
        let specs = self.list(|p| {
            if !p.cursor.is_at_keyword_value() || !keywords.contains(&p.cursor.word()) {
                return Err(p.cursor.expected(&format!("one of `{}=`", keywords.join("=`, `"))));
            }
            p.arg().and_then(|arg| expression(&arg).map(|_| arg))
        })?;
        check_repeats(&specs)?;
        Ok(specs)
    }

    fn image_args(&mut self, kind: ImageKind) -> Outcome<Vec<Arg>> {
        match kind {
            ImageKind::FailImage => Ok(Vec::new()),
            ImageKind::SyncAll | ImageKind::SyncMemory => {
                Ok(self.if_at("(", Self::args)?.unwrap_or_default())
            }
            _ => self.parenthesized(|p| p.list(Self::arg)),
        }
    }

    fn io(&mut self, kind: IoKind) -> Outcome<StmtKind> {
        let transfers = matches!(kind, IoKind::Print | IoKind::Read | IoKind::Write);
        let has_short_form = !matches!(
            kind,
            IoKind::Close | IoKind::Inquire | IoKind::Open | IoKind::Wait | IoKind::Write
        );
        let is_short = kind == IoKind::Print || has_short_form && !self.cursor.is_at("(");
        let (mut specs, positions): (_, &[&str]) = if is_short {
            (vec![self.unit_or_format()?], if transfers { &["fmt"] } else { &["unit"] })
        } else {
            (
                self.parenthesized(|p| p.list(Self::arg))?,
                if transfers { &["unit", "fmt"] } else { &["unit"] },
            )
        };
        for (position, spec) in
            specs.iter_mut().enumerate().filter(|(_, spec)| spec.keyword.is_none())
        {
            let Some(&keyword) = positions.get(position) else {
                return fail(spec.span, "this specifier needs a keyword");
            };
            spec.keyword = Some(Name { text: keyword.to_owned(), span: spec.span });
        }
        check_repeats(&specs)?;
        let mut items = Vec::new();
        if transfers || kind == IoKind::Inquire {
            if !self.cursor.eat(",") && is_short && !self.cursor.is_done() {
                return Err(self.cursor.expected("`,`"));
            }
            items = self.trailing_list(|p| p.item_or_loop(Self::expr))?;
        }
        Ok(StmtKind::Io { kind, specs, items })
    }

    fn unit_or_format(&mut self) -> Outcome<Arg> {
        let start = self.cursor.at;
        let value =
            if self.cursor.eat("*") { ArgValue::Star } else { ArgValue::Expr(self.expr()?) };
        Ok(Arg { keyword: None, value, span: self.cursor.span_from(start) })
    }
}

fn check_repeats(specs: &[Arg]) -> Outcome {
    let mut seen = HashSet::new();
    match specs.iter().flat_map(|spec| &spec.keyword).find(|keyword| !seen.insert(keyword.as_str()))
    {
        Some(keyword) => fail(keyword.span, format!("`{keyword}=` is given twice")),
        None => Ok(()),
    }
}
