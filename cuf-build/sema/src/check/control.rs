//! Control flow: branches, loops, `exit` and `cycle`, and labels.

use std::collections::{HashMap, HashSet};

use cuf_syntax::{Diagnostic, Span, ast};

use super::assign::Change;
use super::{Checked, Checker, error, unsupported};
use crate::fold::number;
use crate::interface::Entity;
use crate::typed::{
    BinaryOp, ConstructId, Counter, ExprId, LabelId, LoopControl, Name, Stmt, StmtKind, Type,
};
use crate::types::{INTEGER, kind_of, trip_count};

/// Where analysis is within a procedure's statements.
#[derive(Default)]
pub struct Flow {
    /// Whether a statement that is certainly executable has been seen.
    pub started: bool,
    /// The index of each loop that is running.
    pub indices: Vec<ExprId>,
    /// The saved locals whose change has been warned of.
    pub changed_statics: HashSet<Name>,
    /// The statement functions whose values are being analyzed.
    pub expanding: Vec<usize>,
    /// The labels that `assign` statements name. A variable holds one as its position here, from 1.
    pub assigned: Vec<ast::Label>,
    constructs: Vec<(Option<String>, ConstructId, Leaving)>,
    next_id: u32,
    /// The lists of statements that are open, outermost first.
    lists: Vec<ConstructId>,
    labels: HashMap<u32, (Option<ConstructId>, Span)>,
    gotos: Vec<(ast::Label, Vec<ConstructId>)>,
}

/// Which of `exit` and `cycle` a construct takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Leaving {
    Block,
    Loop,
    Concurrent,
}

impl Flow {
    pub fn next_construct(&mut self) -> ConstructId {
        self.next_id += 1;
        ConstructId(self.next_id)
    }

    pub fn is_nested(&self) -> bool {
        self.lists.len() > 1
    }

    /// Opens a list, whose labels may count as those of an `outer` one.
    pub fn open_list(&mut self, outer: Option<ConstructId>) {
        let id = outer.unwrap_or_else(|| self.next_construct());
        self.lists.push(id);
    }

    pub fn close_list(&mut self) {
        self.lists.pop();
    }
}

impl<'a> Checker<'a> {
    pub fn construct<T>(
        &mut self,
        name: Option<&ast::Name>,
        leaving: Leaving,
        analyze: impl FnOnce(&mut Self) -> T,
    ) -> (ConstructId, T) {
        let flow = &mut self.frame_mut().flow;
        let id = flow.next_construct();
        flow.constructs.push((name.map(|name| name.text.clone()), id, leaving));
        let result = analyze(self);
        self.frame_mut().flow.constructs.pop();
        (id, result)
    }

    pub fn leave(&self, name: Option<&ast::Name>, cycle: bool, span: Span) -> Checked<StmtKind> {
        let (word, constructs) =
            (if cycle { "cycle" } else { "exit" }, &self.frame().flow.constructs);
        let found = constructs.iter().rposition(|(own, _, leaving)| match name {
            Some(name) => own.as_deref() == Some(name.as_str()),
            None => *leaving != Leaving::Block,
        });
        let Some(at) = found else {
            return match name {
                Some(name) => {
                    let message = format!("this `{word}` is not inside a construct named `{name}`");
                    let names = constructs.iter().filter_map(|(own, ..)| own.as_deref());
                    Err(Diagnostic::error(name.span, message).suggest(name.as_str(), names).into())
                }
                None => error(span, format!("this `{word}` is not inside a loop")),
            };
        };
        match constructs[at] {
            _ if constructs[at + usize::from(cycle)..]
                .iter()
                .any(|it| it.2 == Leaving::Concurrent) =>
            {
                error(span, format!("`{word}` cannot leave a `do concurrent`"))
            }
            (_, _, Leaving::Block) if cycle => error(span, "`cycle` must name a loop"),
            (_, id, _) => Ok(if cycle { StmtKind::Cycle(id) } else { StmtKind::Exit(id) }),
        }
    }

    pub fn if_construct(
        &mut self,
        arms: &'a [ast::Arm<ast::ExprId>],
        otherwise: Option<&'a [ast::Stmt]>,
    ) -> StmtKind {
        let mut checked = Vec::new();
        for arm in arms {
            let condition = self.condition(arm.test);
            let (condition, body) = (self.report(condition), self.branch(&arm.body));
            checked.extend(condition.map(|condition| (condition, body)));
        }
        StmtKind::If { arms: checked, otherwise: self.branch(otherwise.unwrap_or_default()) }
    }

    /// A branch of an `if`. Old host code jumps into one from wherever it could jump to the `if`.
    fn branch(&mut self, sources: &'a [ast::Stmt]) -> Vec<Stmt> {
        let flow = &self.frame().flow;
        let is_named = flow.constructs.last().is_some_and(|it| it.2 == Leaving::Block);
        let outer = flow.lists.last().copied().filter(|_| self.is_host() && !is_named);
        self.block_within(outer, sources)
    }

    pub fn select_case(
        &mut self,
        selector: ast::ExprId,
        arms: &'a [ast::Arm<Vec<ast::CaseValue>>],
        span: Span,
    ) -> Checked<StmtKind> {
        let selector = self.expr(selector);
        if let Ok(text) = selector
            && self.is_host()
            && matches!(self.ty(text), Type::Character(_))
        {
            return self.scoped(None, |this| this.select_text(text, arms, span));
        }
        let selector = selector.and_then(|selector| match self.ty(selector) {
            Type::Character(_) => unsupported(self.span(selector), "`select case` on a string"),
            ty => self.expect(
                selector,
                matches!(ty, Type::Integer(_) | Type::Logical(_)),
                "an integer or a logical",
            ),
        });
        let selector = selector.and_then(|selector| self.expect_scalar(selector));
        let ty = selector.as_ref().ok().map(|selector| self.ty(*selector).clone());
        let selector = self.report(selector);
        let (mut cases, mut default, mut taken) = (Vec::new(), Vec::new(), Vec::new());
        for arm in arms {
            let mut ranges = Vec::new();
            for (value, ty) in arm.test.iter().zip(ty.iter().cycle()) {
                let range = self.case_range(*value, ty, arm.span);
                ranges.extend(self.report(range).ok().filter(|(first, last)| first <= last));
            }
            taken.extend(ranges.iter().map(|range| (*range, arm.span)));
            let body = self.block(&arm.body);
            if arm.test.is_empty() {
                default = body;
            } else {
                cases.push((ranges, body));
            }
        }
        taken.sort();
        if let Some([(_, one), ((value, _), other)]) =
            taken.windows(2).find(|pair| pair[1].0.0 <= pair[0].0.1)
        {
            let diagnostic =
                Diagnostic::error(*one.max(other), format!("two cases have the value {value}"));
            return Err(diagnostic.label(*one.min(other), "the other is here").into());
        }
        Ok(StmtKind::Select { selector: selector?, cases, default })
    }

    /// The values of a case that the selector's kind can hold.
    fn case_range(&mut self, value: ast::CaseValue, ty: &Type, span: Span) -> Checked<(i64, i64)> {
        let huge = number::integer_huge(kind_of(ty));
        let (first, last) = match (value, ty) {
            (ast::CaseValue::Value(value), Type::Logical(_)) => {
                let value = self.condition(value)?;
                let value = self.constant(value)?.at(0).integer();
                (value, value)
            }
            (ast::CaseValue::Range(_), Type::Logical(_)) => {
                return error(span, "a logical case cannot be a range");
            }
            (ast::CaseValue::Value(value), _) => {
                self.constant_integer(value).map(|value| (value, value))?
            }
            (ast::CaseValue::Range(range), _) => (
                range.lower.map_or(Ok(!huge), |lower| self.constant_integer(lower))?,
                range.upper.map_or(Ok(huge), |upper| self.constant_integer(upper))?,
            ),
        };
        Ok((first.max(!huge), last.min(huge)))
    }

    pub fn do_construct(
        &mut self,
        name: Option<&ast::Name>,
        control: &'a ast::DoControl,
        body: &'a [ast::Stmt],
        span: Span,
    ) -> Checked<StmtKind> {
        let control = match control {
            ast::DoControl::Concurrent(header) => {
                return self.scoped(None, |this| this.concurrent(name, header, body, span));
            }
            ast::DoControl::Forever => Ok(LoopControl::Forever),
            ast::DoControl::While(condition) => self.condition(*condition).map(LoopControl::While),
            ast::DoControl::Counted(control) => match self.name(&control.var) {
                Ok(var) if self.is_host() && matches!(self.ty(var), Type::Real(_)) => {
                    return self
                        .scoped(None, |this| this.real_loop(name, var, control, body, span));
                }
                var => var.and_then(|var| self.counter(var, control)).map(LoopControl::Counted),
            },
        };
        let control = self.report(control);
        let index =
            if let Ok(LoopControl::Counted(counter)) = &control { Some(counter.var) } else { None };
        let (id, body) = self.construct(name, Leaving::Loop, |this| {
            this.counting(index.as_slice(), |this| this.block(body))
        });
        Ok(StmtKind::Do { id, control: control?, body })
    }

    pub fn counter(&mut self, var: ExprId, control: &ast::LoopControl) -> Checked<Counter> {
        let ty = self.ty(var).clone();
        if let Type::Real(_) = ty {
            return unsupported(self.span(var), "a real variable as the index of a loop");
        }
        self.expect(var, matches!(ty, Type::Integer(_)), "an integer")?;
        self.expect_scalar(var)?;
        self.check_definable(var, Change::Assignment)?;
        let mut part = |source| self.loop_parameter(source, &ty);
        let (first, last, step) =
            (part(control.start)?, part(control.end)?, control.step.map(part).transpose()?);
        match step.filter(|step| self.known_integer(*step) == Some(0)) {
            Some(step) => error(self.span(step), "the step of a loop cannot be zero"),
            None => Ok(Counter { var, first, last, step }),
        }
    }

    /// How many passes a loop makes, if that is a constant.
    pub fn known_passes(&self, counter: &Counter) -> Option<u64> {
        let known = |id| self.known_integer(id);
        trip_count(
            known(counter.first)?,
            known(counter.last)?,
            counter.step.map_or(Some(1), known)?,
        )
    }

    /// The start, limit or step of a loop. Old host code has real ones.
    pub fn loop_parameter(&mut self, source: ast::ExprId, ty: &Type) -> Checked<ExprId> {
        let value = self.expr(source)?;
        let real = self.is_host() && matches!(self.ty(value), Type::Real(_));
        self.expect(value, real || matches!(self.ty(value), Type::Integer(_)), "an integer")?;
        self.expect_scalar(value)?;
        self.convert(value, ty)
    }

    /// Runs `analyze` with these variables as the indices of running loops.
    pub fn counting<T>(&mut self, indices: &[ExprId], analyze: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.frame().flow.indices.len();
        self.frame_mut().flow.indices.extend(indices);
        let result = analyze(self);
        self.frame_mut().flow.indices.truncate(outer);
        result
    }

    /// `do concurrent`, as a nest of loops. The index that most often comes first in subscripts is
    /// innermost, and otherwise the first is outermost.
    fn concurrent(
        &mut self,
        name: Option<&ast::Name>,
        header: &'a ast::Concurrent,
        body: &'a [ast::Stmt],
        span: Span,
    ) -> Checked<Vec<Stmt>> {
        let mut counters = self.new_counters(&header.controls, header.ty.as_ref())?;
        let (start, is_nest) = (self.frame().body.exprs.len(), counters.len() > 1);
        // The inner ranges are fixed before the first pass, whatever the body then changes.
        for counter in counters.iter_mut().filter(|_| is_nest) {
            for part in [&mut counter.first, &mut counter.last].into_iter().chain(&mut counter.step)
            {
                *part = self.snapshot(*part)?;
            }
        }
        let mask = header.mask.map(|mask| self.condition(mask)).transpose()?;
        let indices: Vec<_> = counters.iter().map(|counter| counter.var).collect();
        let (mut id, pass) = self.construct(name, Leaving::Concurrent, |this| {
            this.scoped(None, |this| {
                let mut stmts = this.localities(&header.locality)?;
                stmts.extend(this.counting(&indices, |this| this.block(body)));
                Ok(stmts)
            })
        });
        let mut body = vec![Stmt { kind: pass?, span }];
        if let Some(mask) = mask {
            body = vec![Stmt {
                kind: StmtKind::If { arms: vec![(mask, body)], otherwise: Vec::new() },
                span,
            }];
        }
        counters.sort_by_cached_key(|counter| self.subscripts_led_by(counter, start));
        for counter in counters.into_iter().rev() {
            body = vec![Stmt {
                kind: StmtKind::Do { id, control: LoopControl::Counted(counter), body },
                span,
            }];
            id = self.frame_mut().flow.next_construct();
        }
        Ok(body)
    }

    /// Declares the variables that each pass has its own of, and gives the statements that set them.
    pub fn localities(&mut self, localities: &'a [ast::Locality]) -> Checked<Vec<Stmt>> {
        let mut stmts = Vec::new();
        for locality in localities {
            // One thread runs the passes in turn, so sharing and reducing need nothing.
            let (ast::Locality::Local(names) | ast::Locality::LocalInit(names)) = locality else {
                continue;
            };
            for name in names {
                let (outer, span) = (self.name(name)?, name.span);
                self.check_definable(outer, Change::Assignment)?;
                let (ty, deferred) = (self.ty(outer).clone(), self.deferred(outer));
                if deferred.is_some()
                    || matches!(ty, Type::Character(None) | Type::Class(_) | Type::Procedure)
                {
                    return unsupported(span, "`local` variables whose size is not constant");
                }
                let Some(bounds) = self
                    .bounds(outer)
                    .into_iter()
                    .map(|(lower, upper)| lower.zip(upper))
                    .collect::<Option<Vec<_>>>()
                else {
                    return unsupported(span, "`local` arrays whose bounds are not constant");
                };
                let var = self.add_fixed(name, ty, &bounds);
                self.frame_mut().facts[var].scope = self.scope;
                self.here_mut().vars.push(var);
                self.bind(self.scope, name, Entity::Local(var));
                if let ast::Locality::LocalInit(_) = locality {
                    stmts.push(Stmt {
                        kind: StmtKind::Assign {
                            target: self.variable_node(var, span),
                            value: outer,
                        },
                        span,
                    });
                }
            }
        }
        Ok(stmts)
    }

    pub fn define_label(&mut self, label: ast::Label) -> Checked<StmtKind> {
        let flow = &mut self.frame_mut().flow;
        match flow.labels.insert(label.value, (flow.lists.last().copied(), label.span)) {
            Some((_, first)) => {
                let diagnostic = Diagnostic::error(
                    label.span,
                    format!("label {} is defined twice", label.value),
                );
                Err(diagnostic.label(first, "first defined here").into())
            }
            None => Ok(StmtKind::Label(LabelId(label.value))),
        }
    }

    /// The place that a jump from here to `label` goes to. Whether it may is checked at the end.
    pub fn jump_target(&mut self, label: ast::Label) -> LabelId {
        let flow = &mut self.frame_mut().flow;
        flow.gotos.push((label, flow.lists.clone()));
        LabelId(label.value)
    }

    pub fn goto(&mut self, label: ast::Label) -> Stmt {
        Stmt { kind: StmtKind::Goto(self.jump_target(label)), span: label.span }
    }

    pub fn check_gotos(&mut self) {
        for (ast::Label { value, span }, lists) in std::mem::take(&mut self.frame_mut().flow.gotos)
        {
            let diagnostic = match self.frame().flow.labels.get(&value) {
                Some((Some(list), _)) if lists.contains(list) => continue,
                Some((_, target)) if self.is_host() => Diagnostic::unsupported(
                    span,
                    "a jump into a loop or any construct but a plain `if`",
                )
                .label(*target, "to here"),
                Some((_, target)) => Diagnostic::error(
                    span,
                    format!("label {value} is inside a construct that this jump is outside of"),
                )
                .label(*target, "defined here"),
                None => Diagnostic::error(
                    span,
                    format!("no statement that can be jumped to has label {value}"),
                ),
            };
            self.note(Err(diagnostic.into()));
        }
    }

    pub fn computed_goto(
        &mut self,
        labels: &[ast::Label],
        index: ast::ExprId,
    ) -> Checked<StmtKind> {
        let index = self.scalar_integer(index)?;
        let selector =
            if kind_of(self.ty(index)) < 4 { self.convert(index, &INTEGER)? } else { index };
        Ok(self.jump_table(labels, selector))
    }

    /// Goes to the label that `selector` counts to, if there is one.
    pub fn jump_table(&mut self, labels: &[ast::Label], selector: ExprId) -> StmtKind {
        let cases = (1..)
            .zip(labels)
            .map(|(number, label)| (vec![(number, number)], vec![self.goto(*label)]))
            .collect();
        StmtKind::Select { selector, cases, default: Vec::new() }
    }

    pub fn arithmetic_if(
        &mut self,
        value: ast::ExprId,
        labels: &[ast::Label; 3],
        span: Span,
    ) -> Checked<StmtKind> {
        let value = self.expr(value)?;
        self.expect(
            value,
            matches!(self.ty(value), Type::Integer(_) | Type::Real(_)),
            "an integer or a real",
        )?;
        self.expect_scalar(value)?;
        self.scoped(None, |this| {
            let (value, zero) = (this.snapshot(value)?, this.integer_node(&INTEGER, 0, span));
            let zero = this.convert(zero, &this.ty(value).clone())?;
            let [negative, equal, otherwise] = labels.map(|label| vec![this.goto(label)]);
            let arms = vec![
                (this.binary(BinaryOp::Lt, value, zero, span)?, negative),
                (this.binary(BinaryOp::Eq, value, zero, span)?, equal),
            ];
            Ok(vec![Stmt { kind: StmtKind::If { arms, otherwise }, span }])
        })
    }
}
