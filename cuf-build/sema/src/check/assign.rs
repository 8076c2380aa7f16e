//! Assignment, masked assignment, and the rules on what device code may change.

use cuf_syntax::{Diagnostic, Span, ast};

use super::call::Actual;
use super::node::is_assignable;
use super::scope::{Declared, ScopeKind};
use super::{Checked, Checker, error, unsupported};
use crate::interface::{Entity, Memory};
use crate::typed::{
    ExprId, ExprKind, Intent, Name, Shape, Stmt, StmtKind, Storage, Subscript, Type,
};

/// How something comes to be changed.
#[derive(Clone, Copy)]
pub enum Change<'n> {
    Assignment,
    /// By being the actual for the dummy with this name.
    Argument(&'n str),
}

impl<'a> Checker<'a> {
    pub fn assignment(
        &mut self,
        target: ast::ExprId,
        value: ast::ExprId,
        span: Span,
    ) -> Checked<StmtKind> {
        self.refuse_statement_function(target, span)?;
        let (target, value) = (self.expr(target)?, self.expr(value)?);
        let intrinsic = is_assignable(self.ty(value), self.ty(target))
            && [0, self.rank(target)].contains(&self.rank(value));
        // Converting between integer and logical is an extension, so a user may define it.
        let definable = matches!(
            (self.ty(target), self.ty(value)),
            (Type::Derived(_), _)
                | (Type::Integer(_), Type::Logical(_))
                | (Type::Logical(_), Type::Integer(_))
        );
        if !intrinsic || definable {
            let generic = self.generic("assignment(=)", span)?;
            let actuals = [target, value].map(|value| Actual { keyword: None, value });
            if let Some(callee) = self.choose("assignment(=)", &generic, &actuals, false, span)? {
                self.check_definable(target, Change::Assignment)?;
                // The right side is a value, which the procedure must not see change.
                let value = self.parenthesize(value, self.span(value))?;
                return self.subroutine_call(
                    &callee,
                    &[actuals[0], Actual { keyword: None, value }],
                    span,
                );
            }
        }
        self.assign(target, value)
    }

    /// Intrinsic assignment.
    pub fn assign(&mut self, target: ExprId, value: ExprId) -> Checked<StmtKind> {
        self.check_definable(target, Change::Assignment)?;
        self.check_shape(value, self.shape(target))?;
        Ok(StmtKind::Assign { target, value: self.coerce(value, &self.ty(target).clone())? })
    }

    /// `f(x) = ...` before any other statement defines a function, unless `f` is an array.
    fn refuse_statement_function(&mut self, target: ast::ExprId, span: Span) -> Checked<()> {
        let file = self.file;
        let is_name = |arg: &ast::Arg| matches!(arg.value, ast::ArgValue::Expr(it) if matches!(file[it].kind, ast::ExprKind::Name(_)));
        if !self.frame().flow.started
            && let ast::ExprKind::Apply { base, args } = &file[target].kind
            && let ast::ExprKind::Name(name) = &file[*base].kind
            && args.iter().all(is_name)
        {
            let defines = match self.lookup(name)? {
                Some(found) => {
                    matches!(found.entity, Entity::Local(var) if self.frame().body.vars[var].storage == Storage::Local)
                        && !self.takes_subscripts(&found)
                        && !self.is_result(name)
                }
                None => {
                    self.implicit_type(name.as_str(), span)?.is_some()
                        && !self.may_be_missing(name.as_str())
                }
            };
            if defines {
                self.bind(self.unit_scope(), name, Entity::Broken);
                let diagnostic = Diagnostic::unsupported(span, "statement functions");
                return Err(diagnostic
                    .help(format!("if `{name}` is an array, declare its dimensions"))
                    .into());
            }
        }
        self.frame_mut().flow.started = true;
        Ok(())
    }

    /// Whether `name` is the result variable of the procedure being analyzed.
    pub fn is_result(&self, name: &ast::Name) -> bool {
        let scope = self.scope_at(self.unit_scope());
        let declared = scope.symbols.get(name.as_str()).map(|symbol| &symbol.declared);
        scope.kind == ScopeKind::Procedure
            && matches!(declared, Some(Declared::Object(object)) if object.result)
    }

    pub fn check_definable(&mut self, target: ExprId, change: Change<'_>) -> Checked<()> {
        let root = self.root(target);
        // An assignment can scatter, but an argument or an associate name cannot.
        let is_direct = |part: &ExprId| {
            matches!(change, Change::Assignment) && !matches!(self.kind(*part), ExprKind::Var(_))
        };
        let scattered =
            self.parts(target).skip_while(is_direct).any(|part| match self.kind(part) {
                ExprKind::Index { subscripts, .. } => {
                    subscripts.iter().any(|it| matches!(it, Subscript::Vector(_)))
                }
                _ => false,
            });
        let is_counting = |index: &&ExprId| {
            self.parts(target).any(|part| match (self.kind(**index), self.kind(part)) {
                (ExprKind::Var(a), ExprKind::Var(b)) => a == b,
                (ExprKind::Global(a), ExprKind::Global(b)) => a == b,
                _ => false,
            })
        };
        let mut label = None;
        let reason = match (self.kind(root), self.frame().flow.indices.iter().find(is_counting)) {
            (_, Some(index)) => {
                label = Some((self.span(*index), "the loop starts here"));
                "the index of a running loop"
            }
            _ if scattered => "selected by a vector subscript",
            (ExprKind::Var(var), _) if self.frame().facts[*var].intent == Some(Intent::In) => {
                label = Some((self.frame().body.vars[*var].span, "declared here"));
                "`intent(in)`"
            }
            _ if self.memory(root) == Some(Memory::Constant) => {
                "`constant` data that only the host can set"
            }
            (ExprKind::Var(_), _) => return Ok(()),
            (ExprKind::Global(name), _) if self.frame().globals[name].1 => "`protected`",
            (ExprKind::Global(name), _) => {
                self.warn_if_saved(name.clone(), self.span(target));
                return Ok(());
            }
            (ExprKind::Geometry(_), _) => "set by the launch",
            (ExprKind::Constant(..), _) => "a constant",
            _ => "not a variable",
        };
        let text = self.text(root);
        let message = match change {
            Change::Assignment => format!("cannot assign to `{text}`, which is {reason}"),
            Change::Argument(dummy) => {
                format!("argument `{dummy}` is changed by the call, but `{text}` is {reason}")
            }
        };
        let diagnostic = Diagnostic::error(self.span(target), message);
        Err(label
            .into_iter()
            .fold(diagnostic, |diagnostic, (span, text)| diagnostic.label(span, text))
            .into())
    }

    /// Warns of the first change to a saved local.
    fn warn_if_saved(&mut self, global: Name, span: Span) {
        if let Some((_, local)) = global.name.rsplit_once('.')
            && self.frame_mut().flow.changed_statics.insert(global.clone())
        {
            let message = format!(
                "`{local}` is saved, so all threads share it and it keeps its value between launches"
            );
            let help = "for a variable of each thread, drop `save` or the initial value, and assign it in a statement";
            self.warn(Diagnostic::warning(span, message).help(help));
        }
    }

    /// The arms of a `where`. All its masks and assignments have the shape of the outermost mask.
    pub fn masked(
        &mut self,
        arms: &'a [ast::Arm<Option<ast::ExprId>>],
        shape: Option<&Shape>,
    ) -> Checked<Vec<Stmt>> {
        let mut shape = shape.cloned();
        let (mut masked, mut otherwise) = (Vec::new(), Vec::new());
        for arm in arms {
            let mask = arm.test.map(|mask| self.mask(mask)).transpose()?;
            let shape = shape
                .get_or_insert_with(|| mask.map_or(Shape::new(), |mask| self.shape(mask).clone()));
            mask.map_or(Ok(()), |mask| self.check_masked(mask, shape))?;
            let mut stmts = Vec::new();
            for stmt in &arm.body {
                let checked = self.masked_statement(stmt, shape);
                stmts.extend(self.report(checked).unwrap_or_default());
            }
            match mask {
                Some(mask) => masked.push((mask, stmts, arm.span)),
                None => otherwise = stmts,
            }
        }
        let nest = |otherwise, (mask, then, span)| {
            vec![Stmt { kind: StmtKind::Where { mask, then, otherwise }, span }]
        };
        Ok(masked.into_iter().rev().fold(otherwise, nest))
    }

    fn masked_statement(&mut self, stmt: &'a ast::Stmt, shape: &Shape) -> Checked<Vec<Stmt>> {
        let span = stmt.span;
        match &stmt.kind {
            ast::StmtKind::Assign { target, value } => {
                match self.assignment(*target, *value, span)? {
                    kind @ StmtKind::Assign { target, .. } => {
                        self.check_masked(target, shape).map(|()| vec![Stmt { kind, span }])
                    }
                    _ => unsupported(span, "defined assignment in `where`"),
                }
            }
            ast::StmtKind::Where(arms) => self.masked(arms, Some(shape)),
            ast::StmtKind::Continue => Ok(Vec::new()),
            _ => error(span, "`where` can only hold assignments and other `where`s"),
        }
    }

    fn check_masked(&self, array: ExprId, shape: &Shape) -> Checked<()> {
        if self.rank(array) == 0 {
            return error(self.span(array), "`where` needs an array here, not a scalar");
        }
        self.check_shape(array, shape)
    }
}
