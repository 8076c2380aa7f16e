//! `!$cuf kernel do`: which loops threads share, and the shape of the launch.
//!
//! The body is analyzed as device code that sees the host's names. Then `uses` lists what it does with
//! them, `roles` decides what becomes of each, and `stand_in` rewrites the body to match.

mod between;
mod designator;
mod flow;
mod intrinsic;
mod roles;
mod stand_in;
mod update;
mod uses;

use cuf_syntax::{Diagnostic, Span, ast};

use super::control::Leaving;
use super::node::children;
use super::{Checked, Checker, Failure};
use crate::typed::{
    Combine, Counter, ExprId, ExprKind, KernelLoop, Scope, Stmt, StmtKind, Subscript, Type,
};
use crate::types::{INTEGER, describe, is_numeric};

/// The loops that threads share.
struct Mapped<'a> {
    /// Outermost first.
    counters: Vec<Counter>,
    /// The names of all but the innermost.
    outer_names: Vec<Option<&'a ast::Name>>,
    name: Option<&'a ast::Name>,
    /// The header of the innermost, if that is `do concurrent`.
    concurrent: Option<&'a ast::Concurrent>,
    body: &'a [ast::Stmt],
    /// The first of the assignments that come before a further loop which the directive asks for.
    between: Option<Span>,
}

/// A variable of a `reduce` clause.
type Declared = (ExprId, Combine);

fn mistake<T>(span: Span, message: impl Into<String>, help: impl Into<String>) -> Checked<T> {
    Err(Diagnostic::error(span, message).help(help).into())
}

impl<'a> Checker<'a> {
    pub fn kernel_loop(
        &mut self,
        directive: &'a ast::KernelDo,
        source: &'a ast::Stmt,
    ) -> Checked<StmtKind> {
        let depth = directive.depth.map_or(Ok(1), |depth| self.constant_integer(depth))?;
        if depth < 1 {
            let message = format!("`!$cuf kernel do` needs at least one loop, not {depth}");
            return mistake(
                directive.span,
                message,
                "give the number of nested loops that threads share",
            );
        }
        // This scope holds only the indices of `do concurrent`, for which the kernel has its own.
        let (checked, _) = self.in_block(|this| {
            let chevrons = directive.chevrons.as_ref();
            let grid = this.loop_extents(chevrons.map(|it| &it.grid))?;
            let block = this.loop_extents(chevrons.map(|it| &it.block))?;
            let stream = chevrons.map_or(Ok(None), |it| this.loop_stream(it))?;
            let mapped = this.mapped_loops(source, depth as usize, directive.span)?;
            let depth = mapped.counters.len().max(depth as usize);
            let grid = this.along_axes(&grid, depth, directive.span)?;
            let block = this.along_axes(&block, depth, directive.span)?;
            let (mut kernel, declared) = this.loop_body(directive, &mapped, source.span)?;
            if let Some(span) = mapped.between {
                this.share_loops_after(span, &mut kernel, depth);
            }
            (kernel.grid, kernel.block, kernel.stream) = (grid, block, stream);
            let is_serial = this.is_serial(&kernel);
            this.place_stand_ins(&mut kernel, &declared, is_serial)?;
            if mapped.concurrent.is_some() && chevrons.is_none_or(|it| it.block.values.len() == 1) {
                this.order_by_subscripts(&mut kernel, &mapped);
            }
            Ok(StmtKind::KernelLoop(Box::new(kernel)))
        });
        checked
    }

    fn loop_extents(&mut self, given: Option<&ast::Extents>) -> Checked<Vec<Option<ExprId>>> {
        let values = given.map_or(&[None][..], |given| &given.values);
        let mut extent = |source| {
            let extent = self.expr(source)?;
            match self.known_integer(extent) {
                _ if !matches!(self.ty(extent), Type::Integer(_)) || self.rank(extent) > 0 => {
                    let message = format!(
                        "expected an integer or `*`, found {}",
                        self.describe_value(extent)
                    );
                    mistake(
                        self.span(extent),
                        message,
                        "give several extents as a list, as in `(32, 4)`",
                    )
                }
                Some(..=0) => mistake(
                    self.span(extent),
                    "an extent must be at least 1",
                    "`*` lets the compiler choose",
                ),
                _ => Ok(extent),
            }
        };
        values.iter().map(|value| value.map(&mut extent).transpose()).collect()
    }

    /// One `*` stands for every axis. Any other list is filled up with ones.
    fn along_axes(
        &mut self,
        given: &[Option<ExprId>],
        depth: usize,
        span: Span,
    ) -> Checked<[Option<ExprId>; 3]> {
        if let Some(extra) =
            given.iter().skip(depth).flatten().find(|it| self.known_integer(**it) != Some(1))
        {
            let message = format!("this extent has no loop, since threads share only {depth}");
            return mistake(
                self.span(*extra),
                message,
                format!("write `!$cuf kernel do({})`", given.len()),
            );
        }
        let rest = (given != [None]).then(|| self.integer_node(&INTEGER, 1, span));
        Ok([0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(rest)))
    }

    fn loop_stream(&mut self, chevrons: &ast::Chevrons) -> Checked<Option<ExprId>> {
        let bytes = chevrons.bytes.map(|bytes| self.scalar_integer(bytes)).transpose()?;
        if let Some(bytes) = bytes.filter(|bytes| self.known_integer(*bytes) != Some(0)) {
            let message = "a `!$cuf` loop has no dynamic shared memory, so this must be 0";
            return mistake(self.span(bytes), message, "a stream comes fourth, or after `stream=`");
        }
        chevrons.stream.map(|stream| self.scalar_integer(stream)).transpose()
    }

    fn mapped_loops(
        &mut self,
        mut source: &'a ast::Stmt,
        depth: usize,
        span: Span,
    ) -> Checked<Mapped<'a>> {
        let mut mapped = Mapped {
            counters: Vec::new(),
            outer_names: Vec::new(),
            name: None,
            concurrent: None,
            body: &[],
            between: None,
        };
        loop {
            let (counters, concurrent, body) = match &source.kind {
                ast::StmtKind::Do { control: ast::DoControl::Counted(control), body, .. } => {
                    let var = self.name(&control.var)?;
                    (vec![self.counter(var, control)?], None, body)
                }
                ast::StmtKind::Do { control: ast::DoControl::Concurrent(header), body, .. } => (
                    self.new_counters(&header.controls, header.ty.as_ref())?,
                    Some(&**header),
                    body,
                ),
                _ => {
                    let message = "`!$cuf kernel do` needs a loop whose iterations can be counted before it starts";
                    return mistake(source.span, message, "write it as `do i = first, last`");
                }
            };
            let parts = |it: &Counter| [it.var].into_iter().chain(it.limits());
            if let Some(bound) = counters
                .iter()
                .flat_map(parts)
                .find(|it| self.mentions_index(*it, &mapped.counters))
            {
                if concurrent.is_some() {
                    let message = "the bounds of this loop depend on the index of one around it";
                    return mistake(
                        self.span(bound),
                        message,
                        "let `!$cuf kernel do` share only the loops around it",
                    );
                }
                let message = "the bounds of this loop depend on the index of one around it, so each thread runs all of it";
                let help = format!("write `!$cuf kernel do({})`", mapped.counters.len());
                self.warn(Diagnostic::warning(self.span(bound), message).help(help));
                return Ok(mapped);
            }
            mapped.outer_names.extend((!mapped.counters.is_empty()).then_some(mapped.name));
            mapped.counters.extend(counters);
            (mapped.name, mapped.concurrent, mapped.body) =
                (source.name.as_ref(), concurrent, body);
            let found = mapped.counters.len();
            if found >= depth {
                return Ok(mapped);
            }
            let does_something = |stmt: &&ast::Stmt| {
                !matches!(stmt.kind, ast::StmtKind::Continue | ast::StmtKind::Directive(_))
            };
            source = match body.iter().filter(does_something).collect::<Vec<_>>()[..] {
                [only @ ast::Stmt { kind: ast::StmtKind::Do { kernel: None, .. }, .. }]
                    if concurrent.is_none() =>
                {
                    only
                }
                // nvfortran takes this, and real codes use it to compute an index's neighbours.
                [
                    ref before @ ..,
                    ast::Stmt { kind: ast::StmtKind::Do { kernel: None, .. }, .. },
                ] if concurrent.is_none() && before.iter().all(|it| self.sets_a_name(it)) => {
                    mapped.between = Some(before[0].span);
                    return Ok(mapped);
                }
                _ => {
                    let message = format!(
                        "`!$cuf kernel do({depth})` needs {depth} tightly nested loops, but has {found}"
                    );
                    let help = format!(
                        "move the statements between the loops into the innermost, or write `do({found})`"
                    );
                    return Err(Diagnostic::error(span, message)
                        .label(source.span, "the last of them")
                        .help(help)
                        .into());
                }
            };
        }
    }

    /// Whether it computes a variable. A mere constant rather starts a sum, whose loop cannot be shared.
    fn sets_a_name(&self, stmt: &ast::Stmt) -> bool {
        let ast::StmtKind::Assign { target, value } = stmt.kind else { return false };
        matches!(self.file[target].kind, ast::ExprKind::Name(_))
            && !matches!(
                self.file[value].kind,
                ast::ExprKind::Int { .. } | ast::ExprKind::Real { .. }
            )
    }

    fn mentions_index(&self, id: ExprId, counters: &[Counter]) -> bool {
        counters.iter().any(|counter| self.is_same_expr(counter.var, id))
            || children(self.kind(id)).into_iter().any(|child| self.mentions_index(child, counters))
    }

    /// The loop with its body as written, and the reductions that its clauses declare.
    fn loop_body(
        &mut self,
        directive: &'a ast::KernelDo,
        mapped: &Mapped<'a>,
        span: Span,
    ) -> Checked<(KernelLoop, Vec<Declared>)> {
        let (indices, failures) =
            (mapped.counters.iter().map(|it| it.var).collect::<Vec<_>>(), self.failures());
        let localities = mapped.concurrent.map_or(&[][..], |header| &header.locality);
        let iteration = |this: &mut Self| {
            this.here_mut().in_kernel_loop = true;
            let clauses = localities
                .iter()
                .filter_map(|it| if let ast::Locality::Reduce(it) = it { Some(it) } else { None });
            let mut declared = Vec::new();
            for clause in directive.reductions.iter().chain(clauses) {
                for &var in &clause.vars {
                    declared.push(this.declared_reduction(&clause.op, var)?);
                }
            }
            let mask = mapped
                .concurrent
                .and_then(|it| it.mask)
                .map(|mask| this.condition(mask))
                .transpose()?;
            let kind = this.scoped(None, |this| {
                let mut stmts = this.localities(localities)?;
                stmts.extend(this.counting(&indices, |this| this.block(mapped.body)));
                Ok(stmts)
            })?;
            let mut stmts = vec![Stmt { kind, span }];
            if let Some(mask) = mask {
                stmts = vec![Stmt {
                    kind: StmtKind::If { arms: vec![(mask, stmts)], otherwise: Vec::new() },
                    span,
                }];
            }
            Checked::Ok((stmts, declared))
        };
        let (id, (checked, vars)) = self.inside_loops(&mapped.outer_names, |this| {
            this.construct(mapped.name, Leaving::Loop, |this| this.in_block(iteration))
        });
        let (stmts, declared) = checked?;
        // Without a statement that failed, a variable might seem to lack its assignment.
        if self.failures() > failures {
            return Err(Failure::Reported);
        }
        let kernel = KernelLoop {
            counters: mapped.counters.iter().rev().copied().collect(),
            grid: [None; 3],
            block: [None; 3],
            stream: None,
            captures: Vec::new(),
            reductions: Vec::new(),
            id,
            body: Scope { vars, stmts },
            is_nested: false,
            calls: false,
            follows_pointers: false,
        };
        Ok((kernel, declared))
    }

    fn failures(&self) -> usize {
        self.frame().held.as_ref().map_or(self.diagnostics.len(), |held| held.failures.len())
    }

    fn inside_loops<T>(
        &mut self,
        names: &[Option<&ast::Name>],
        analyze: impl FnOnce(&mut Self) -> T,
    ) -> T {
        match names {
            [] => analyze(self),
            [name, rest @ ..] => {
                self.construct(*name, Leaving::Loop, |this| this.inside_loops(rest, analyze)).1
            }
        }
    }

    fn declared_reduction(&mut self, op: &ast::ReduceOp, source: ast::ExprId) -> Checked<Declared> {
        use ast::{Operator, ReduceOp};
        let var = self.expr(source)?;
        let ty = self.ty(var);
        let numbers = (is_numeric(ty), "numbers");
        let ordered = (matches!(ty, Type::Integer(_) | Type::Real(_)), "integers and reals");
        let (integers, logicals) = (
            (matches!(ty, Type::Integer(_)), "integers"),
            (matches!(ty, Type::Logical(_)), "logicals"),
        );
        let (op, (suits, takes)) = match op {
            ReduceOp::Operator(Operator::Add) => (Combine::Sum, numbers),
            ReduceOp::Operator(Operator::Mul) => (Combine::Product, numbers),
            ReduceOp::Operator(Operator::And) => (Combine::And, logicals),
            ReduceOp::Operator(Operator::Or) => (Combine::Or, logicals),
            ReduceOp::Operator(Operator::Eqv) => (Combine::Eqv, logicals),
            ReduceOp::Operator(_) => (Combine::Xor, logicals),
            ReduceOp::Function(name) => match name.as_str() {
                "max" => (Combine::Max, ordered),
                "min" => (Combine::Min, ordered),
                "iand" => (Combine::And, integers),
                "ior" => (Combine::Or, integers),
                _ => (Combine::Xor, integers),
            },
        };
        let (text, span) = (self.text(var), self.span(var));
        if !suits {
            let message =
                format!("this reduction does not suit `{text}`, which is {}", describe(ty));
            return mistake(span, message, format!("its operation is for {takes}"));
        } else if self.rank(var) > 0 {
            let diagnostic = Diagnostic::unsupported(span, "a reduction into an array");
            return Err(diagnostic
                .help("reduce into scalars, or update a device array with `atomicAdd`")
                .into());
        }
        self.check_definable(var, super::assign::Change::Assignment)?;
        Ok((var, op))
    }

    /// Whether one thread is sure to run all the iterations.
    fn is_serial(&self, kernel: &KernelLoop) -> bool {
        let is_one =
            |extent: &Option<ExprId>| extent.and_then(|it| self.known_integer(it)) == Some(1);
        kernel.counters.iter().all(|it| self.known_passes(it) == Some(1))
            || kernel.grid.iter().chain(&kernel.block).all(is_one)
    }

    /// `do concurrent` has no order, so the index that most often comes first in subscripts goes along x.
    fn order_by_subscripts(&self, kernel: &mut KernelLoop, mapped: &Mapped<'_>) {
        kernel.counters[..mapped.concurrent.map_or(0, |header| header.controls.len())]
            .sort_by_cached_key(|counter| std::cmp::Reverse(self.subscripts_led_by(counter, 0)));
    }

    /// How many array elements have an index in their first subscript, from the `start`th expression on.
    pub fn subscripts_led_by(&self, counter: &Counter, start: usize) -> usize {
        let is_led = |expr: &&crate::typed::Expr| {
            matches!(&expr.kind, ExprKind::Index { subscripts, .. }
                if matches!(subscripts[0], Subscript::Element(first) if self.mentions_index(first, &[*counter])))
        };
        self.frame().body.exprs.values().skip(start).filter(is_led).count()
    }
}
