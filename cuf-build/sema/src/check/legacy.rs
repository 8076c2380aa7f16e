//! What old host code brings along: statement functions, `entry`, alternate returns, assigned labels
//! and real loops.

use cuf_syntax::{Diagnostic, Span, ast};

use super::assign::Change;
use super::call::Actual;
use super::control::Leaving;
use super::frame::Facts;
use super::indirect::flatten;
use super::scope::{ScopeId, ScopeKind};
use super::{Checked, Checker, error, unsupported};
use crate::fold::unit_dims;
use crate::interface::Entity;
use crate::typed::{
    BinaryOp, Constant, ExprId, ExprKind, LabelId, LoopControl, Scalar, Stmt, StmtKind, Storage,
    Subscript, Type,
};
use crate::types::{INTEGER, describe};

/// A statement function, which is analyzed anew where it is used.
#[derive(Clone)]
pub struct StatementFunction<'a> {
    name: &'a ast::Name,
    scope: ScopeId,
    ty: Type,
    dummies: Vec<(&'a ast::Name, Type)>,
    value: ast::ExprId,
}

/// The label of the `entry` statement at `span`, which is above any that the source can have.
pub fn entry_label(span: Span) -> LabelId {
    LabelId(span.start.saturating_add(100_000))
}

impl<'a> Checker<'a> {
    /// Defines the statement functions that stand among the declarations.
    pub fn declared_statement_functions(&mut self, decls: &'a [ast::Decl]) {
        for decl in decls {
            if let ast::DeclKind::StatementFunction { name, dummies, value } = &decl.kind
                && self.is_host()
            {
                let defined =
                    self.define_statement_function(name, dummies.iter().collect(), *value);
                self.note(defined);
            }
        }
    }

    /// `f(x) = ...` before any other statement defines a function, unless `f` is an array or a procedure.
    pub fn leading_statement_function(
        &mut self,
        target: ast::ExprId,
        value: ast::ExprId,
        span: Span,
    ) -> Checked<bool> {
        let file = self.file;
        let ast::ExprKind::Apply { base, args } = &file[target].kind else { return Ok(false) };
        let as_name = |value: ast::ExprId| {
            if let ast::ExprKind::Name(name) = &file[value].kind { Some(name) } else { None }
        };
        let dummy = |arg: &ast::Arg| {
            if let ast::ArgValue::Expr(value) = arg.value { as_name(value) } else { None }
        };
        let (Some(name), Some(dummies)) = (as_name(*base), args.iter().map(dummy).collect()) else {
            return Ok(false);
        };
        let defines = match self.lookup(name)? {
            Some(found) => {
                let scalar = match &found.entity {
                    Entity::Local(var) => {
                        let variable = &self.frame().body.vars[*var];
                        matches!(variable.storage, Storage::Local | Storage::Host(_))
                            && variable.ty != Type::Procedure
                    }
                    Entity::Global { protocol, .. } => self.is_host() && protocol.is_none(),
                    _ => false,
                };
                scalar && !self.takes_subscripts(&found, args) && !self.is_result(name)
            }
            None => {
                self.implicit_type(name.as_str(), span)?.is_some()
                    && !self.may_be_missing(name.as_str())
                    && self.generic(name.as_str(), span)?.is_empty()
            }
        };
        if defines && !self.is_host() {
            self.bind(self.unit_scope(), name, Entity::Broken);
            let diagnostic = Diagnostic::unsupported(span, "statement functions");
            return Err(diagnostic
                .help(format!("if `{name}` is an array, declare its dimensions"))
                .into());
        } else if defines {
            self.define_statement_function(name, dummies, value)?;
        }
        Ok(defines)
    }

    fn define_statement_function(
        &mut self,
        name: &'a ast::Name,
        dummies: Vec<&'a ast::Name>,
        value: ast::ExprId,
    ) -> Checked<()> {
        let mut typed = |name: &'a ast::Name| match self.type_by_name(name)? {
            Some(Type::Character(None) | Type::Class(_) | Type::Assumed | Type::Procedure) => {
                unsupported(name.span, "statement functions over values whose size is not constant")
            }
            Some(ty) => Ok((name, ty)),
            None => error(name.span, format!("`{name}` has no type")),
        };
        let (_, ty) = typed(name)?;
        let dummies = dummies.into_iter().map(typed).collect::<Checked<_>>()?;
        self.bind(self.scope, name, Entity::StatementFunction(self.statement_functions.len()));
        self.statement_functions.push(StatementFunction {
            name,
            scope: self.scope,
            ty,
            dummies,
            value,
        });
        Ok(())
    }

    pub fn expand_statement_function(
        &mut self,
        index: usize,
        actuals: &[Actual<'a>],
        span: Span,
    ) -> Checked<ExprId> {
        let StatementFunction { name, scope, ty, dummies, value } =
            self.statement_functions[index].clone();
        let names: Vec<_> = dummies.iter().map(|(name, _)| (name.as_str(), false)).collect();
        let args = self.associate(&format!("`{name}`"), "argument", &names, actuals, span)?;
        // Each may use only those before it, which rules out recursion.
        if self.frame().flow.expanding.last().is_some_and(|outer| *outer <= index) {
            return error(
                span,
                format!("statement function `{name}` is used before its definition ends"),
            );
        }
        if self.frame().body.exprs.len()
            > crate::limits::EXPANDED_EXPRESSIONS + self.file.exprs.len()
        {
            return error(
                span,
                "the statement functions of this procedure expand to too much code",
            );
        }
        self.frame_mut().flow.expanding.push(index);
        let (expanded, _) = self.in_block_of(scope, |this| {
            let mut bound = Vec::new();
            for ((dummy, ty), actual) in dummies.into_iter().zip(args.into_iter().flatten()) {
                if !this.types.is_compatible(&ty, this.ty(actual)) {
                    let message = format!(
                        "argument `{dummy}` of `{name}` must be {}, not {}",
                        describe(&ty),
                        describe(this.ty(actual))
                    );
                    return error(this.span(actual), message);
                }
                let variable = this.scalar_variable(dummy.as_str(), dummy.span, ty, Storage::Local);
                let var = this.add_unscoped(variable, Facts::default());
                this.bind(this.scope, dummy, Entity::Local(var));
                this.check_sized(actual)?;
                bound.push((var, this.expect_scalar(actual)?));
            }
            let value = this.within(this.scope, span, |this| this.expr(value))?;
            this.expect_scalar(value)?;
            let value = this.coerce(value, &ty)?;
            Ok(this.leaf(ExprKind::Let(bound, value), ty, Vec::new(), span))
        });
        self.frame_mut().flow.expanding.pop();
        expanded
    }

    pub fn entry_point(&self, span: Span) -> Checked<StmtKind> {
        if self.here().kind != ScopeKind::Procedure
            || self.frame().is_program
            || self.frame().flow.is_nested()
        {
            return error(span, "`entry` can stand only directly in a procedure");
        }
        Ok(StmtKind::Label(entry_label(span)))
    }

    /// What makes a subroutine with alternate returns take none of them by default.
    pub fn start_alternate(&mut self, span: Span) -> Checked<Vec<Stmt>> {
        let Some(var) = self.frame().alternate else { return Ok(Vec::new()) };
        let (target, zero) = (self.variable_node(var, span), self.integer_node(&INTEGER, 0, span));
        Ok(vec![Stmt { kind: self.assign(target, zero)?, span }])
    }

    pub fn alternate_return(&mut self, which: ast::ExprId, span: Span) -> Checked<StmtKind> {
        let which = self.scalar_integer(which)?;
        // Only another entry may have any, and then this is a plain return.
        let Some(var) = self.frame().alternate else { return Ok(StmtKind::Return) };
        self.scoped(None, |this| {
            let target = this.variable_node(var, span);
            Ok([this.assign(target, which)?, StmtKind::Return]
                .map(|kind| Stmt { kind, span })
                .into())
        })
    }

    pub fn collect_assigned_labels(&mut self, body: &[ast::Stmt]) {
        let (mut stmts, assigned) = (Vec::new(), &mut self.frame_mut().flow.assigned);
        flatten(body, &mut stmts);
        for stmt in stmts {
            if let ast::StmtKind::AssignLabel { label, .. } = stmt.kind
                && assigned.iter().all(|it| it.value != label.value)
            {
                assigned.push(label);
            }
        }
    }

    fn label_holder(&mut self, variable: &'a ast::Name) -> Checked<ExprId> {
        let holder = self.name(variable)?;
        self.expect(
            holder,
            matches!(self.ty(holder), Type::Integer(4 | 8)),
            "an integer of kind 4 or 8",
        )?;
        self.expect_scalar(holder)
    }

    pub fn assign_label(
        &mut self,
        label: ast::Label,
        variable: &'a ast::Name,
    ) -> Checked<StmtKind> {
        let before = self.frame().flow.assigned.iter().take_while(|it| it.value != label.value);
        let position = before.count() as i64 + 1;
        let (holder, position) =
            (self.label_holder(variable)?, self.integer_node(&INTEGER, position, label.span));
        self.assign(holder, position)
    }

    pub fn assigned_goto(
        &mut self,
        variable: &'a ast::Name,
        listed: &[ast::Label],
        span: Span,
    ) -> Checked<StmtKind> {
        let (selector, mut cases) = (self.label_holder(variable)?, Vec::new());
        for (position, label) in (1..).zip(self.frame().flow.assigned.clone()) {
            let allowed = listed.is_empty() || listed.iter().any(|it| it.value == label.value);
            if allowed && !self.frame().formats.contains_key(&label.value) {
                cases.push((
                    vec![(position, position)],
                    vec![self.goto(ast::Label { span, ..label })],
                ));
            }
        }
        let message = format!("`{variable}` holds no label that this `go to` can reach");
        let code = Some(self.string_node(message.into_bytes(), span)?);
        let default = vec![Stmt { kind: StmtKind::Stop { error: true, code, quiet: None }, span }];
        Ok(StmtKind::Select { selector, cases, default })
    }

    /// The text of the format whose label an integer holds, if any `assign` names a format.
    pub fn assigned_format(&mut self, holder: ExprId) -> Option<ExprId> {
        let (frame, span) = (self.frame(), self.span(holder));
        let texts: Vec<_> =
            frame.flow.assigned.iter().map(|it| frame.formats.get(&it.value)).collect();
        let longest = texts.iter().flatten().map(|text| text.len()).max()?;
        if !matches!(self.ty(holder), Type::Integer(_)) || self.rank(holder) > 0 {
            return None;
        }
        let padded = |text: &Option<&String>| {
            let mut text = text.cloned().unwrap_or_default().into_bytes();
            text.resize(longest, b' ');
            Scalar::Character(text)
        };
        let (ty, dims) = (Type::Character(Some(longest as u32)), unit_dims(&[texts.len() as u64]));
        let all = Constant { ty: ty.clone(), dims, elements: texts.iter().map(padded).collect() };
        let base = self.constant_node(all, Some("assign".to_owned()), span);
        let one = ExprKind::Index { base, subscripts: vec![Subscript::Element(holder)] };
        Some(self.leaf(one, ty, Vec::new(), span))
    }

    /// A loop with a real index. Its passes are counted beforehand, and each adds the step.
    pub fn real_loop(
        &mut self,
        name: Option<&ast::Name>,
        index: ExprId,
        control: &ast::LoopControl,
        body: &'a [ast::Stmt],
        span: Span,
    ) -> Checked<Vec<Stmt>> {
        self.expect_scalar(index)?;
        self.check_definable(index, Change::Assignment)?;
        let (ty, wide) = (self.ty(index).clone(), Type::Integer(8));
        let [zero, one] = [0, 1].map(|value| self.integer_node(&wide, value, span));
        let mut part = |source: Option<ast::ExprId>| {
            let value = match source {
                Some(source) => self.loop_parameter(source, &ty)?,
                None => self.convert(one, &ty)?,
            };
            self.snapshot(value)
        };
        let (first, last, step) =
            (part(Some(control.start))?, part(Some(control.end))?, part(control.step)?);
        let mut passes = last;
        for (op, operand) in
            [(BinaryOp::Subtract, first), (BinaryOp::Add, step), (BinaryOp::Divide, step)]
        {
            passes = self.binary(op, passes, operand, span)?;
        }
        let passes = self.convert(passes, &wide)?;
        let passes = self.snapshot(passes)?;
        let done = self.add_unbound(self.scope, "passes", span, wide, Storage::Local);
        let done = self.variable_node(done, span);

        let (id, body) = self.construct(name, Leaving::Loop, |this| {
            this.counting(&[index], |this| this.block(body))
        });
        let stmt = |kind| Stmt { kind, span };
        let when = |condition, kind| {
            stmt(StmtKind::If { arms: vec![(condition, vec![stmt(kind)])], otherwise: Vec::new() })
        };
        // The index steps at the top, so that `cycle` does not skip it.
        let (stepped, counted) = (
            self.binary(BinaryOp::Add, index, step, span)?,
            self.binary(BinaryOp::Add, done, one, span)?,
        );
        let mut pass = vec![
            when(self.binary(BinaryOp::Gt, done, zero, span)?, self.assign(index, stepped)?),
            when(self.binary(BinaryOp::Ge, done, passes, span)?, StmtKind::Exit(id)),
            stmt(self.assign(done, counted)?),
        ];
        pass.extend(body);
        let looped = StmtKind::Do { id, control: LoopControl::Forever, body: pass };
        Ok([self.assign(index, first)?, self.assign(done, zero)?, looped].map(stmt).into())
    }
}
