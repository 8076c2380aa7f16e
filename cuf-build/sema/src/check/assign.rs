//! Assignment, `where` and `forall`, and the rules on what may be changed.

use cuf_syntax::{Diagnostic, Span, ast};

use super::call::Actual;
use super::node::children;
use super::scope::{Declared, ScopeKind};
use super::{Checked, Checker, error, unsupported};
use crate::limits;
use crate::typed::{
    Dispatch, ExprId, ExprKind, Intent, Memory, Name, Passing, Shape, Stmt, StmtKind, Type,
};

/// How something comes to be changed.
#[derive(Clone, Copy)]
pub enum Change<'n> {
    Assignment,
    /// By being the actual for the dummy with this name.
    Argument(&'n str),
    /// By being allocated, freed or pointed elsewhere, which leaves a pointer's target alone.
    Association,
}

impl<'a> Checker<'a> {
    pub fn assignment(
        &mut self,
        target: ast::ExprId,
        value: ast::ExprId,
        span: Span,
    ) -> Checked<StmtKind> {
        let (target, value) = (self.expr(target)?, self.expr(value)?);
        let intrinsic = self.is_assignable(self.ty(value), self.ty(target))
            && [0, self.rank(target)].contains(&self.rank(value));
        // Converting between integer and logical is an extension, so a user may define it.
        let definable = matches!(
            (self.ty(target), self.ty(value)),
            (Type::Derived(_) | Type::Class(_), _)
                | (Type::Integer(_), Type::Logical(_))
                | (Type::Logical(_), Type::Integer(_))
        );
        if !intrinsic || definable {
            let generic = self.operator_generic("assignment(=)", &[target, value], span)?;
            let actuals = [target, value].map(|value| Actual { keyword: None, value });
            if let Some(mut chosen) =
                self.choose("assignment(=)", &generic, &actuals, false, span)?
            {
                self.check_definable(target, Change::Assignment)?;
                // The right side is a value, which the procedure must not see change. Host code takes a
                // copy only where it must, since a copy is finalized and has no address to keep.
                let copied = !self.is_host()
                    || (self.may_overlap(target, value) || self.may_be_aliased(target, value))
                        && chosen.callee.formals[1].pointer.is_none();
                let right =
                    if copied { self.parenthesize(value, self.span(value))? } else { value };
                if let Dispatch::Binding(object, _) = &mut chosen.dispatch
                    && *object == value
                {
                    *object = right;
                }
                let actuals = [actuals[0], Actual { keyword: None, value: right }];
                return Ok(StmtKind::Call(self.call(&chosen, &actuals, false, span)?.0));
            }
        }
        self.assign(target, value)
    }

    /// Whether two designators are parts of one variable.
    pub fn may_overlap(&self, a: ExprId, b: ExprId) -> bool {
        self.is_same_variable(self.root(a), self.root(b))
    }

    /// Whether two arrays may share elements through a pointer.
    fn may_be_aliased(&self, a: ExprId, b: ExprId) -> bool {
        [a, b].iter().all(|&it| self.rank(it) > 0 && self.is_target(it))
            && self.parts(a).chain(self.parts(b)).any(|part| self.is_pointer(part))
    }

    fn mentions(&self, value: ExprId, variable: ExprId) -> bool {
        let mut pending = vec![value];
        while let Some(part) = pending.pop_if(|it| !self.may_overlap(*it, variable)) {
            pending.extend(children(self.kind(part)));
        }
        !pending.is_empty()
    }

    fn is_same_variable(&self, a: ExprId, b: ExprId) -> bool {
        match (self.kind(a), self.kind(b)) {
            (ExprKind::Var(a), ExprKind::Var(b)) => a == b,
            (ExprKind::Global(a), ExprKind::Global(b)) => a == b,
            _ => false,
        }
    }

    /// Intrinsic assignment.
    pub fn assign(&mut self, target: ExprId, value: ExprId) -> Checked<StmtKind> {
        self.check_definable(target, Change::Assignment)?;
        self.check_shape(value, self.shape(target))?;
        let ty = self.ty(target).clone();
        if matches!(ty, Type::Class(_)) && self.deferred(target).is_none_or(|it| it.pointer) {
            let message = format!(
                "`{}` is polymorphic, so it must be allocatable to be assigned to",
                self.text(target)
            );
            return error(self.span(target), message);
        }
        let as_it_is = !self.is_typeless(value)
            && ty != Type::Assumed
            && self.types.is_compatible(&ty, self.ty(value));
        Ok(StmtKind::Assign {
            target,
            value: if as_it_is { value } else { self.coerce(value, &ty)? },
        })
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
            self.parts(target).skip_while(is_direct).any(|part| self.has_vector_subscript(part));
        let is_counting =
            |index: &&ExprId| self.parts(target).any(|part| self.is_same_variable(**index, part));
        // Whatever holds for a pointer, its target may be changed.
        let through_pointer = self
            .parts(target)
            .skip(usize::from(matches!(change, Change::Association)))
            .any(|part| self.is_pointer(part) && !matches!(self.kind(part), ExprKind::Null));
        let mut label = None;
        let reason = match (self.kind(root), self.frame().flow.indices.iter().find(is_counting)) {
            (_, Some(index)) => {
                label = Some((self.span(*index), "the loop starts here"));
                "the index of a running loop"
            }
            _ if scattered => "selected by a vector subscript",
            _ if through_pointer => return Ok(()),
            (ExprKind::Var(var), _) if self.frame().facts[*var].intent == Some(Intent::In) => {
                label = Some((self.frame().body.vars[*var].span, "declared here"));
                "`intent(in)`"
            }
            _ if !self.is_host() && self.memory(root) == Some(Memory::Constant) => {
                "`constant` data that only the host can set"
            }
            (ExprKind::Var(_), _) => return Ok(()),
            (ExprKind::Global(name), _) if self.frame().protected.contains(name) => "`protected`",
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
            Change::Association => {
                format!("cannot change the allocation or target of `{text}`, which is {reason}")
            }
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
        if self.frame().device
            && let Some((_, local)) = global.name.rsplit_once('.')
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
        if let Some(arm) = arms.get(limits::NESTING) {
            return error(arm.span, format!("`where` may have at most {} arms", limits::NESTING));
        }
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
                    StmtKind::Call(call) if self.is_host() && call.callee.elemental => {
                        call.args[0].map_or(Ok(()), |target| self.check_masked(target, shape))?;
                        Ok(vec![Stmt { kind: StmtKind::Call(call), span }])
                    }
                    _ if self.is_host() => {
                        error(span, "a defined assignment in `where` must be elemental")
                    }
                    _ => unsupported(span, "defined assignment in `where`"),
                }
            }
            ast::StmtKind::Where(arms) => self.masked(arms, Some(shape)),
            ast::StmtKind::Continue => Ok(Vec::new()),
            _ => error(span, "`where` can only hold assignments and other `where`s"),
        }
    }

    pub fn forall(
        &mut self,
        header: &'a ast::Concurrent,
        sources: &'a [ast::Stmt],
    ) -> Checked<StmtKind> {
        let (forall, _) = self.in_block(|this| {
            let counters = this.new_counters(&header.controls, header.ty.as_ref())?;
            let mask = header.mask.map(|mask| this.condition(mask)).transpose()?;
            let indices: Vec<_> = counters.iter().map(|counter| counter.var).collect();
            let mut body = Vec::new();
            for source in sources {
                let kind = this.counting(&indices, |this| this.forall_statement(source));
                body.extend(
                    this.report(kind)
                        .unwrap_or_default()
                        .map(|kind| Stmt { kind, span: source.span }),
                );
            }
            Ok(StmtKind::Forall { counters, mask, body })
        });
        forall
    }

    fn forall_statement(&mut self, source: &'a ast::Stmt) -> Checked<Option<StmtKind>> {
        use ast::StmtKind as Source;
        match &source.kind {
            Source::Assign { .. } => {
                let kind = self.statement(source)?;
                // Only a scalar can be held back until the statement has read all that it needs.
                if let Some(StmtKind::Call(call)) = &kind
                    && let [Some(target), Some(value)] = call.args[..]
                    && !call.callee.elemental
                    && (self.rank(target) > 0
                        || matches!(call.callee.dummies[0].passing, Passing::Deferred(_)))
                    && self.mentions(value, target)
                {
                    return unsupported(
                        source.span,
                        "a defined assignment in `forall` to an array or a pointer that it also reads",
                    );
                }
                Ok(kind)
            }
            Source::PointerAssign { .. }
            | Source::Where(_)
            | Source::Forall { .. }
            | Source::Continue => self.statement(source),
            _ => error(
                source.span,
                "`forall` can only hold assignments, `where` and other `forall`s",
            ),
        }
    }

    fn check_masked(&self, array: ExprId, shape: &Shape) -> Checked<()> {
        if self.rank(array) == 0 {
            return error(self.span(array), "`where` needs an array here, not a scalar");
        }
        self.check_shape(array, shape)
    }
}
