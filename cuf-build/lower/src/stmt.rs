//! Statements and control flow.

use cuf_ir::{Binary, Block, Compare, Edge, FaultKind, Site, Value};
use cuf_sema::typed::{
    self, Counter, ExprId, ExprKind, LabelId, LoopControl, Stmt, StmtKind, Subroutine,
};

use crate::Lowerer;
use crate::cleanup::Target;

/// The labels among some statements, and with `nested` those of their `If`s too.
fn labels(stmts: &[Stmt], nested: bool) -> Vec<LabelId> {
    let own = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Label(label) => vec![*label],
        StmtKind::If { arms, otherwise } if nested => arms
            .iter()
            .map(|(_, body)| body)
            .chain([otherwise])
            .flat_map(|body| labels(body, true))
            .collect(),
        _ => Vec::new(),
    };
    stmts.iter().flat_map(own).collect()
}

impl<'a> Lowerer<'a> {
    pub fn statements(&mut self, stmts: &'a [Stmt]) {
        for label in labels(stmts, self.on_host) {
            self.label(label);
        }
        for stmt in stmts {
            self.locate(stmt.span);
            self.scoped(|l| l.in_versions(stmt, |l| l.statement(stmt)));
        }
    }

    fn statement(&mut self, stmt: &'a Stmt) {
        match &stmt.kind {
            StmtKind::Assign { target, value } => self.assign(*target, *value, None),
            StmtKind::Where { mask, then, otherwise } => {
                self.where_construct(*mask, then, otherwise)
            }
            StmtKind::Call(call) => self.call_subroutine(call, None),
            StmtKind::Point { pointer, bounds, target } => {
                self.point_statement(*pointer, bounds, *target)
            }
            StmtKind::Allocate(statement) => self.allocate_statement(statement),
            StmtKind::Deallocate { objects, status } => self.deallocate_statement(objects, *status),
            StmtKind::Forall { counters, mask, body } => self.forall(counters, *mask, body),
            StmtKind::Launch(launch) => self.launch_statement(launch),
            StmtKind::KernelLoop(source) => self.kernel_loop(source),
            StmtKind::Io(io) => self.io(io),
            StmtKind::Intrinsic { op: Subroutine::MoveAlloc, args } => {
                self.move_alloc(args[0], args[1])
            }
            StmtKind::Intrinsic { op: Subroutine::PointAt, args } => self.point_at(args),
            StmtKind::Intrinsic { op, args } => self.device_subroutine(*op, args),
            StmtKind::Print { format, items } => self.print(*format, items),
            StmtKind::Stop { error, code, quiet } if self.on_host => {
                self.stop_host(*error, *code, *quiet)
            }
            StmtKind::Stop { error, code, quiet: _ } => self.stop(*error, *code),
            StmtKind::If { arms, otherwise } => {
                let after = self.b.block(&[]);
                for (condition, body) in arms {
                    self.locate(self.body.exprs[*condition].span);
                    let condition = self.scoped(|l| l.scalar(*condition).one());
                    self.arm(condition, body, after);
                }
                self.statements(otherwise);
                self.fall_into(after);
            }
            StmtKind::Select { selector, cases, default } => {
                let value = self.scalar(*selector);
                let value = self
                    .convert(value, &self.body.exprs[*selector].ty, &typed::Type::Integer(8))
                    .one();
                let after = self.b.block(&[]);
                for (ranges, body) in cases {
                    let mut matches = self.b.flag(false);
                    for &(first, last) in ranges.iter().filter(|(first, last)| first <= last) {
                        let distance = self.b.binary_const(Binary::Sub, value, first);
                        let within = self.b.compare_const(
                            Compare::BelowEq,
                            distance,
                            last.wrapping_sub(first),
                        );
                        matches = self.b.binary(Binary::Or, matches, within);
                    }
                    self.arm(matches, body, after);
                }
                self.statements(default);
                self.fall_into(after);
            }
            StmtKind::Do { id, control, body } => {
                let (after, next) = (self.b.block(&[]), self.b.block(&[]));
                let pass = |l: &mut Self| {
                    l.constructs.insert(*id, (l.target(after), l.target(next)));
                    l.statements(body);
                    l.fall_into(next);
                    l.locate(stmt.span);
                };
                if let LoopControl::Counted(counter) = control {
                    self.counted(counter, pass);
                    return self.fall_into(after);
                }
                let header = self.b.block(&[]);
                self.fall_into(header);
                if let LoopControl::While(condition) = control {
                    let (again, start) =
                        (self.scoped(|l| l.scalar(*condition).one()), self.b.block(&[]));
                    self.b.branch(again, start, after);
                    self.b.enter(start);
                }
                pass(self);
                self.b.jump(header, &[]);
                self.b.enter(after);
            }
            StmtKind::Block { id, scope } => {
                let after = self.b.block(&[]);
                self.declare(&scope.vars);
                self.initialize(&scope.vars);
                self.constructs.insert(*id, (self.target(after), self.target(after)));
                self.statements(&scope.stmts);
                self.fall_into(after);
            }
            StmtKind::Exit(id) => self.leave(self.constructs[id].0),
            StmtKind::Cycle(id) => self.leave(self.constructs[id].1),
            StmtKind::Return => self.leave_procedure(),
            StmtKind::Label(label) => {
                let block = self.label(*label).block;
                self.fall_into(block);
            }
            StmtKind::Goto(label) => self.goto(*label),
        }
    }

    pub fn goto(&mut self, label: LabelId) {
        let target = self.label(label);
        self.leave(target);
    }

    fn leave_procedure(&mut self) {
        self.leave(self.end.expect("statements are in a procedure"));
    }

    pub fn fall_into(&mut self, block: Block) {
        self.b.jump(block, &[]);
        self.b.enter(block);
    }

    fn label(&mut self, label: LabelId) -> Target {
        let depth = self.cleanups.len();
        *self.labels.entry(label).or_insert_with(|| Target { block: self.b.block(&[]), depth })
    }

    pub fn check_step(&mut self, step: Value) {
        let nonzero = self.b.compare_const(Compare::Ne, step, 0);
        self.check(nonzero, FaultKind::ZeroStep, "", "a loop has a step of zero", &[]);
    }

    /// Runs `body` and goes to `after` if the condition holds.
    fn arm(&mut self, condition: Value, body: &'a [Stmt], after: Block) {
        if self.b.known(condition) == Some(0) && self.on_host && !labels(body, true).is_empty() {
            // A jump from elsewhere can still reach it.
            let (unreached, next) = (self.b.block(&[]), self.b.block(&[]));
            self.b.jump(next, &[]);
            self.b.enter(unreached);
            self.statements(body);
            self.b.jump(after, &[]);
            self.b.enter(next);
        }
        self.when(condition, |l| {
            l.statements(body);
            l.b.jump(after, &[]);
        });
    }

    /// Runs `pass` for each value of a counter.
    ///
    /// The loop ends when less than a step is left, so it needs no division, and a limit of
    /// `huge(i)` cannot wrap it.
    pub fn counted(&mut self, counter: &Counter, pass: impl FnOnce(&mut Self)) {
        let [first, last] = [counter.first, counter.last].map(|id| self.scalar(id).one());
        let ty = self.b.ty(first);
        let step = match counter.step {
            Some(step) => self.scalar(step).one(),
            None => self.b.int(ty, 1),
        };
        self.check_step(step);
        let var = self.place(counter.var);
        let (down, stride) = (self.b.compare_const(Compare::Lt, step, 0), self.absolute(step));
        let ordered =
            |l: &mut Self, from| (l.b.select(down, last, from), l.b.select(down, from, last));

        let (header, after) = (self.b.block(&[ty]), self.b.block(&[]));
        self.store(&var, first.into());
        let (low, high) = ordered(self, first);
        let any = self.b.compare(Compare::Le, low, high);
        self.b.branch(any, Edge { to: header, args: vec![first] }, after);
        let index = self.b.enter(header)[0];
        self.store(&var, index.into());
        self.scoped(pass);
        let next = self.b.binary(Binary::Add, index, step);
        self.store(&var, next.into());
        let (low, high) = ordered(self, index);
        let again = if self.b.known(stride) == Some(1) {
            self.b.compare(Compare::Lt, low, high)
        } else {
            let left = self.b.binary(Binary::Sub, high, low);
            self.b.compare(Compare::BelowEq, stride, left)
        };
        self.b.branch(again, Edge { to: header, args: vec![next] }, after);
        self.b.enter(after);
    }

    fn stop(&mut self, error: bool, code: Option<ExprId>) {
        let mut message = if error { "error stop" } else { "stop" }.to_owned();
        let mut values = Vec::new();
        if let Some(code) = code {
            match self.text(code) {
                Some(text) => {
                    message += &format!(": {}", String::from_utf8_lossy(text).replace('{', "{{"))
                }
                None => {
                    message += " {0}";
                    values.push(self.long(code));
                }
            }
        }
        let never = self.b.flag(false);
        self.b.check(never, Site::new(FaultKind::Stop, "", message), &values);
        self.leave_procedure();
    }

    /// The value of a scalar character constant.
    pub fn text(&self, id: ExprId) -> Option<&'a [u8]> {
        match &self.body.exprs[id].kind {
            ExprKind::Constant(constant, _) => match &*constant.elements {
                [typed::Scalar::Character(text)] => Some(text),
                _ => None,
            },
            _ => None,
        }
    }
}
