//! Lists what a loop's body does with variables from outside it, and refuses what no thread can do alone.

use std::collections::HashSet;

use cuf_syntax::{Diagnostic, Span};

use super::flow::Step;
use super::mistake;
use super::update::Update;
use crate::check::node::children;
use crate::check::{Checked, Checker, unsupported};
use crate::typed::*;

/// What is done with a designator.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// Only its address or its bounds are needed.
    Name,
    Read,
    Write,
    /// It is the index of a loop.
    Count,
    /// It is read, and then written.
    Modify,
    /// It goes to a dummy that has no intent.
    Lend,
    Atomic,
}

/// One mention of a variable from outside the loop.
#[derive(Clone)]
pub(super) struct Use {
    /// The designator.
    pub id: ExprId,
    /// Its `path`, as it was written.
    pub path: Vec<ExprId>,
    pub access: Access,
    /// The reduction that it would be a step of.
    pub update: Option<Combine>,
}

/// All that a body does.
#[derive(Default)]
pub(super) struct Uses {
    /// A designator comes before those in its subscripts.
    pub all: Vec<Use>,
    /// One comes before those in its arguments.
    pub inquiries: Vec<ExprId>,
    pub steps: Vec<Step>,
    pub is_nested: bool,
    pub calls: bool,
    /// The pointers that it names.
    pub pointers: Vec<ExprId>,
}

struct Walker<'c, 'a> {
    checker: &'c Checker<'a>,
    uses: Uses,
    /// The statement at hand, if it is an update.
    update: Option<Update>,
    /// The constructs that are open.
    open: Vec<ConstructId>,
    iteration: ConstructId,
    labels: HashSet<LabelId>,
    gotos: Vec<(LabelId, Span)>,
}

fn leaves<T>(word: &str, span: Span) -> Checked<T> {
    let help = "its iterations run at the same time; `cycle` ends one, and a reduction can tell the host why";
    mistake(
        span,
        format!("`{word}` cannot leave a loop that `!$cuf kernel do` shares among threads"),
        help,
    )
}

fn waits<T>(span: Span) -> Checked<T> {
    let message =
        "the iterations of a `!$cuf` loop are independent, so they cannot wait for one another";
    mistake(span, message, "split the loop in two, or write a kernel")
}

impl Checker<'_> {
    pub(super) fn uses_in(&self, kernel: &KernelLoop) -> Checked<Uses> {
        let mut walker = Walker {
            checker: self,
            uses: Uses::default(),
            update: None,
            open: Vec::new(),
            iteration: kernel.id,
            labels: HashSet::new(),
            gotos: Vec::new(),
        };
        kernel.counters.iter().try_for_each(|counter| walker.expr(counter.var, Access::Count))?;
        walker.scope(&kernel.body)?;
        match walker.gotos.iter().find(|(label, _)| !walker.labels.contains(label)) {
            Some((_, span)) => leaves("goto", *span),
            None => Ok(walker.uses),
        }
    }
}

impl Walker<'_, '_> {
    /// The steps that `walk` takes, apart from the others.
    fn apart(&mut self, walk: impl FnOnce(&mut Self) -> Checked<()>) -> Checked<Vec<Step>> {
        let outer = std::mem::take(&mut self.uses.steps);
        walk(self)?;
        Ok(std::mem::replace(&mut self.uses.steps, outer))
    }

    fn inside(
        &mut self,
        id: ConstructId,
        walk: impl FnOnce(&mut Self) -> Checked<()>,
    ) -> Checked<Vec<Step>> {
        self.open.push(id);
        let steps = self.apart(walk);
        self.open.pop();
        steps
    }

    fn scope(&mut self, scope: &Scope) -> Checked<()> {
        for &var in &scope.vars {
            let var = &self.checker.frame().body.vars[var];
            self.reads(var.dims.iter().flat_map(Bounds::given).chain(var.length))?;
            match var.storage {
                Storage::Shared => {
                    let message =
                        format!("`{}` cannot be `shared`, since it is in a `!$cuf` loop", var.name);
                    return mistake(var.span, message, "write a kernel");
                }
                _ if matches!(var.ty, Type::Class(_)) => {
                    return unsupported(
                        var.span,
                        "a polymorphic name that is declared in a `!$cuf` loop",
                    );
                }
                Storage::Associate(selector) => self.expr(selector, Access::Name)?,
                _ => {}
            }
        }
        self.stmts(&scope.stmts)
    }

    fn stmts(&mut self, stmts: &[Stmt]) -> Checked<()> {
        stmts.iter().try_for_each(|stmt| self.stmt(stmt))
    }

    fn stmt(&mut self, Stmt { kind, span }: &Stmt) -> Checked<()> {
        let (checker, span) = (self.checker, *span);
        let step = match kind {
            &StmtKind::Assign { target, value } => {
                if checker.needs_the_host(checker.ty(target)) {
                    let feature = "assigning a value with allocatable, pointer or final parts in a `!$cuf` loop";
                    return unsupported(span, feature);
                }
                return self.assignment(target, &[value], checker.update_by(target, value));
            }
            StmtKind::If { arms, otherwise } => {
                if let ([(condition, body)], []) = (&arms[..], &otherwise[..])
                    && let Some((target, value, update)) =
                        checker.guarded_extremum(*condition, body)
                {
                    return self.assignment(target, &[*condition, value], Some(update));
                }
                let mut rest = self.apart(|this| this.stmts(otherwise))?;
                for (condition, body) in arms.iter().rev() {
                    let lone = (arms.len() == 1 && otherwise.is_empty()).then_some(*condition);
                    let ways = vec![self.apart(|this| this.stmts(body))?, rest];
                    rest = self.apart(|this| this.reads([*condition]))?;
                    rest.push(Step::Branch { ways, lone });
                }
                self.uses.steps.extend(rest);
                return Ok(());
            }
            StmtKind::Select { selector, cases, default } => {
                self.reads([*selector])?;
                let ways = cases.iter().map(|(_, body)| body).chain([default]);
                Step::Branch {
                    ways: ways
                        .map(|body| self.apart(|this| this.stmts(body)))
                        .collect::<Checked<_>>()?,
                    lone: None,
                }
            }
            StmtKind::Do { id, control, body } => {
                self.uses.is_nested = true;
                let runs = match control {
                    LoopControl::Forever => true,
                    LoopControl::While(condition) => self.reads([*condition]).map(|()| false)?,
                    LoopControl::Counted(counter) => self.counter(counter)?,
                };
                let ends = !matches!(control, LoopControl::Forever);
                Step::Loop { id: *id, runs, ends, body: self.inside(*id, |this| this.stmts(body))? }
            }
            StmtKind::Block { id, scope } => {
                Step::Block(*id, self.inside(*id, |this| this.scope(scope))?)
            }
            StmtKind::Where { mask, then, otherwise } => {
                self.reads([*mask])?;
                return self.stmts(then).and_then(|()| self.stmts(otherwise));
            }
            StmtKind::Call(call) => return self.call(call, span),
            StmtKind::Intrinsic {
                op:
                    Subroutine::SyncThreads
                    | Subroutine::SyncWarp
                    | Subroutine::SyncGrid
                    | Subroutine::SyncCluster,
                ..
            } => {
                return waits(span);
            }
            StmtKind::Intrinsic {
                op: Subroutine::FenceBlock | Subroutine::FenceDevice | Subroutine::FenceSystem,
                ..
            } => {
                return Ok(());
            }
            StmtKind::Intrinsic { op: Subroutine::Store(_), args } => {
                return self.assignment(args[0], &args[1..], None);
            }
            StmtKind::Print { format, items } => {
                return self.reads(*format).and_then(|()| self.items(items));
            }
            StmtKind::Cycle(id) if *id == self.iteration => Step::Stop,
            StmtKind::Exit(id) if self.open.contains(id) => Step::Leave(*id),
            StmtKind::Cycle(id) if self.open.contains(id) => Step::Cycle(*id),
            StmtKind::Exit(_) => return leaves("exit", span),
            StmtKind::Cycle(_) => return leaves("cycle", span),
            StmtKind::Return => return leaves("return", span),
            StmtKind::Stop { code, .. } => self.reads(*code).map(|()| Step::Stop)?,
            StmtKind::Label(label) => {
                self.labels.insert(*label);
                Step::Label
            }
            StmtKind::Goto(label) => {
                self.gotos.push((*label, span));
                Step::Goto
            }
            _ => {
                let diagnostic = Diagnostic::unsupported(span, "this statement in a `!$cuf` loop");
                return Err(diagnostic
                    .help("move it into an `attributes(device)` procedure")
                    .into());
            }
        };
        self.uses.steps.push(step);
        Ok(())
    }

    fn assignment(
        &mut self,
        target: ExprId,
        reads: &[ExprId],
        update: Option<Update>,
    ) -> Checked<()> {
        self.update = update;
        self.reads(reads.iter().copied())?;
        self.update = update.map(|update| Update { read: Some(target), ..update });
        let written = self.expr(target, Access::Write);
        self.update = None;
        written
    }

    /// Says whether the loop is sure to have a pass.
    fn counter(&mut self, counter: &Counter) -> Checked<bool> {
        self.reads(counter.limits())?;
        self.expr(counter.var, Access::Count)?;
        Ok(self.checker.known_passes(counter).is_some_and(|trips| trips > 0))
    }

    fn items(&mut self, items: &[Item]) -> Checked<()> {
        items.iter().try_for_each(|item| match item {
            Item::Value(value) => self.reads([*value]),
            Item::Loop(counter, items) => self.counter(counter).and_then(|_| self.items(items)),
        })
    }

    fn call(&mut self, call: &Call, span: Span) -> Checked<()> {
        if call.dispatch != Dispatch::Direct {
            return unsupported(
                span,
                "a call through a pointer or a polymorphic object in a `!$cuf` loop",
            );
        }
        for (arg, dummy) in call.args.iter().zip(&call.callee.dummies) {
            // The kernel has what a host variable holds, and not its descriptor.
            if let Some(arg) = arg.filter(|&arg| self.checker.is_outer(self.checker.path(arg)[0]))
                && matches!(dummy.passing, Passing::Deferred(it) if !it.pointer)
                && dummy.intent != Some(Intent::In)
            {
                let feature = "passing a variable from outside a `!$cuf` loop to an allocatable dummy that is not `intent(in)`";
                return unsupported(self.checker.span(arg), feature);
            }
        }
        self.uses.calls = true;
        let access = |dummy: &Dummy| match (dummy.passing, dummy.intent) {
            (Passing::Value, _) | (_, Some(Intent::In)) => Access::Read,
            (_, Some(Intent::Out)) => Access::Write,
            (_, Some(Intent::InOut)) => Access::Modify,
            (_, None) => Access::Lend,
        };
        let pairs = call.args.iter().zip(&call.callee.dummies);
        let mut actuals: Vec<_> =
            pairs.filter_map(|(arg, dummy)| Some(((*arg)?, access(dummy)))).collect();
        actuals.sort_by_key(|(_, access)| matches!(access, Access::Write | Access::Lend));
        actuals.into_iter().try_for_each(|(actual, access)| self.expr(actual, access))
    }

    fn reads(&mut self, values: impl IntoIterator<Item = ExprId>) -> Checked<()> {
        values.into_iter().try_for_each(|value| self.expr(value, Access::Read))
    }

    /// The access is that to a designator. The operands of anything else are read.
    fn expr(&mut self, id: ExprId, access: Access) -> Checked<()> {
        let checker = self.checker;
        let (kind, span) = (checker.kind(id), checker.span(id));
        match kind {
            _ if checker.is_inquiry(id) => {
                self.uses.inquiries.push(id);
                children(kind).into_iter().try_for_each(|subject| self.expr(subject, Access::Name))
            }
            ExprKind::Intrinsic {
                op: Intrinsic::Device(DeviceOp::Atomic(_) | DeviceOp::CompareAndSwap),
                ..
            } => {
                let operands = children(kind);
                self.reads(operands[1..].iter().copied())?;
                self.expr(operands[0], Access::Atomic)
            }
            ExprKind::Intrinsic { op: Intrinsic::Device(op), .. }
                if !matches!(
                    op,
                    DeviceOp::Clock | DeviceOp::Timer | DeviceOp::Rounded(..) | DeviceOp::Load(_)
                ) =>
            {
                waits(span)
            }
            ExprKind::Call(call) => self.call(call, span),
            ExprKind::Array(items) => self.items(items),
            ExprKind::Var(_) | ExprKind::Global(_) => self.designator(id, access),
            _ if checker.whole_of(id).is_some() => self.designator(id, access),
            _ => self.reads(children(kind)),
        }
    }

    fn designator(&mut self, id: ExprId, access: Access) -> Checked<()> {
        let (checker, index) = (self.checker, self.uses.all.len());
        let path = checker.path(id);
        let is_outer = checker.is_outer(path[0]);
        if is_outer {
            let update =
                self.update.filter(|update| update.read == Some(id)).map(|update| update.op);
            self.uses.all.push(Use { id, path: path.clone(), access, update });
        }
        self.uses.pointers.extend(path.iter().filter(|part| checker.is_pointer(**part)));
        self.reads(path.iter().flat_map(|&part| checker.own_subscripts(part)))?;
        match checker.kind(path[0]) {
            _ if is_outer => self.uses.steps.push(Step::Use(index)),
            // What is done with an associate name is done with its selector, or with a part of that.
            ExprKind::Var(var) => {
                if let Storage::Associate(selector) = checker.frame().body.vars[*var].storage
                    && checker.is_variable(selector)
                {
                    let update = self.update.take();
                    self.expr(
                        selector,
                        if path.len() > 1 && access == Access::Write {
                            Access::Lend
                        } else {
                            access
                        },
                    )?;
                    self.update = update;
                }
            }
            _ => self.reads([path[0]])?,
        }
        Ok(())
    }
}
