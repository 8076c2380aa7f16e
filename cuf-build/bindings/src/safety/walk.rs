//! Sums up one procedure: what it writes and frees, what it calls, and what escapes the checks.

use std::collections::BTreeSet;

use cuf_ir::Symbol;
use cuf_sema::typed::*;
use cuf_syntax::ast::IoKind;
use cuf_syntax::{SourceMap, Span};

use super::parts::operands;
use super::{Edge, Hazard, Node, Root, device_key, key, types};

/// Adds the nodes of a procedure and of its internal procedures.
pub(super) fn procedure(
    declarations: &Declarations,
    sources: &SourceMap,
    procedure: &Procedure,
    host: Option<&Walker<'_>>,
    on_device: bool,
    nodes: &mut Vec<(Symbol, Node)>,
) {
    let mut walker = Walker {
        declarations,
        sources,
        procedure,
        host,
        on_device,
        in_loop: false,
        key: if on_device {
            device_key(&procedure.signature)
        } else {
            key(declarations, &procedure.signature)
        },
        node: Node::default(),
        span: procedure.span,
        held: Vec::new(),
    };
    for internal in &procedure.internals {
        self::procedure(declarations, sources, internal, Some(&walker), on_device, nodes);
    }
    walker.variables_and_values();
    walker.scope(&procedure.scope);
    nodes.push((walker.key, walker.node));
}

pub(super) struct Walker<'a> {
    pub declarations: &'a Declarations,
    sources: &'a SourceMap,
    pub procedure: &'a Procedure,
    pub host: Option<&'a Walker<'a>>,
    /// Whether the code at hand is device code, and whether that is the body of a `!$cuf` loop.
    pub on_device: bool,
    pub in_loop: bool,
    pub key: Symbol,
    pub node: Node,
    /// Of the statement or declaration at hand.
    span: Span,
    /// The variables whose allocated memory the enclosing constructs and expressions have addresses in.
    pub held: Vec<Root>,
}

impl Walker<'_> {
    /// What follows from a variable or an expression wherever it stands.
    fn variables_and_values(&mut self) {
        let Procedure { body, signature, .. } = self.procedure;
        for (id, var) in body.vars.iter() {
            self.span = var.span;
            let is_host = self.variable(id).is_some_and(|root| self.is_only_assumed_managed(&root));
            self.object(
                &var.name,
                &var.ty,
                var.deferred,
                if is_host { Memory::Host } else { var.memory },
            );
            if let Storage::Pointee(_) = var.storage {
                self.risk(&format!("uses the Cray pointee `{}`", var.name));
            } else if var.storage == Storage::Shared && self.owns(&var.ty) {
                self.risk(&format!(
                    "shares the allocatable components of `{}` among threads",
                    var.name
                ));
            }
        }
        for (position, dummy) in signature.dummies.iter().enumerate() {
            if dummy.intent == Some(Intent::Out) {
                let root = Root::Dummy(self.key.clone(), position);
                let frees =
                    matches!(dummy.passing, Passing::Deferred(_) | Passing::AssumedRank { .. });
                self.node.facts.frees.extend((frees || self.owns(&dummy.ty)).then(|| root.clone()));
                self.node.facts.writes.insert(root);
            }
        }
        let types =
            body.vars.values().map(|var| &var.ty).chain(body.exprs.values().map(|it| &it.ty));
        let implied: BTreeSet<_> =
            types.filter_map(types::implied).filter(|_| !self.on_device).collect();
        self.node.calls.extend(implied.into_iter().map(|to| Edge { to, ..Edge::default() }));
    }

    fn object(&mut self, name: &str, ty: &Type, deferred: Option<Deferred>, memory: Memory) {
        if *ty == Type::Procedure {
            self.risk(&format!("uses the procedure pointer or dummy procedure `{name}`"));
        } else if deferred.is_some_and(|deferred| deferred.pointer) {
            self.risk(&format!("uses the pointer `{name}`"));
        }
        if !self.on_device {
            self.node.facts.uses(memory);
        }
    }

    pub fn scope(&mut self, scope: &Scope) {
        let outer = self.held.len();
        for &var in &scope.vars {
            let var = &self.procedure.body.vars[var];
            self.reads(var.length.into_iter().chain(bounds(&var.dims)));
            if let Storage::Associate(selector) = var.storage {
                self.expr(selector);
                // An associate name that is itself allocatable keeps no address of its own.
                self.held.extend(self.allocated_root(selector).filter(|_| var.deferred.is_none()));
            }
        }
        self.stmts(&scope.stmts);
        self.held.truncate(outer);
    }

    fn stmts(&mut self, stmts: &[Stmt]) {
        for stmt in stmts {
            self.span = stmt.span;
            self.stmt(&stmt.kind);
        }
    }

    fn stmt(&mut self, stmt: &StmtKind) {
        match stmt {
            &StmtKind::Assign { target, value } => {
                if self.deferred(target).is_some() || self.owns(&self.at(target).ty) {
                    self.free(target);
                }
                self.write(target);
                self.reads([target, value]);
            }
            StmtKind::Point { .. } => self.risk("assigns a pointer"),
            StmtKind::Allocate(allocate) => {
                let Allocate { objects, ty, source, mold: _, status, pinned, stream } = &**allocate;
                for (object, dims) in objects {
                    if self.on_device {
                        // Threads that share a descriptor may each allocate it.
                        self.free(*object);
                    }
                    self.write(*object);
                    self.reads(bounds(dims).chain([*object]));
                }
                let implied = ty.as_ref().and_then(|(ty, _)| types::implied(ty));
                self.node.calls.extend(implied.map(|to| Edge { to, ..Edge::default() }));
                self.reads(ty.as_ref().and_then(|(_, length)| *length).into_iter().chain(*source));
                self.reads(*stream);
                self.outputs([status.stat, status.errmsg, *pinned].into_iter().flatten());
            }
            StmtKind::Deallocate { objects, status } => {
                objects.iter().for_each(|&object| self.free(object));
                self.outputs(objects.iter().copied().chain(status.stat).chain(status.errmsg));
            }
            StmtKind::Forall { counters, mask, body } => {
                counters.iter().for_each(|counter| self.counter(counter));
                self.reads(*mask);
                self.stmts(body);
            }
            StmtKind::Io(io) => self.io(io),
            StmtKind::Call(call) => self.call(call),
            StmtKind::Launch(launch) => self.launch(launch),
            StmtKind::KernelLoop(kernel) => self.kernel_loop(kernel),
            StmtKind::Intrinsic { op, args } => {
                match op {
                    Subroutine::MoveAlloc => {
                        args.iter().for_each(|&arg| self.free(arg));
                        if !self.on_device && self.memory(args[0]) != self.memory(args[1]) {
                            self.risk("moves an allocation between kinds of memory");
                        }
                    }
                    Subroutine::PointAt => self.risk("makes a pointer of a C address"),
                    _ if self.on_device => {}
                    _ => self.risk("works with a device"),
                }
                let written = if let Subroutine::Store(_) = op { 1 } else { args.len() };
                self.outputs(args[..written].iter().copied());
                self.reads(args[written..].iter().copied());
            }
            StmtKind::If { arms, otherwise } => {
                self.reads(arms.iter().map(|(condition, _)| *condition));
                arms.iter().map(|(_, arm)| arm).chain([otherwise]).for_each(|arm| self.stmts(arm));
            }
            StmtKind::Select { selector, cases, default } => {
                self.expr(*selector);
                cases.iter().map(|(_, arm)| arm).chain([default]).for_each(|arm| self.stmts(arm));
            }
            StmtKind::Do { control, body, .. } => {
                match control {
                    LoopControl::Forever => {}
                    LoopControl::While(condition) => self.expr(*condition),
                    LoopControl::Counted(counter) => self.counter(counter),
                }
                self.stmts(body);
            }
            StmtKind::Block { scope, .. } => self.scope(scope),
            StmtKind::Where { mask, then, otherwise } => {
                self.expr(*mask);
                self.stmts(then);
                self.stmts(otherwise);
            }
            StmtKind::Stop { code, quiet, .. } => self.reads(code.iter().chain(quiet).copied()),
            StmtKind::Print { items, format: _ } => self.items(items, false),
            StmtKind::Exit(_)
            | StmtKind::Cycle(_)
            | StmtKind::Label(_)
            | StmtKind::Goto(_)
            | StmtKind::Return => {}
        }
    }

    fn io(&mut self, io: &Io) {
        let outer = self.held.len();
        let is_read = matches!(io.kind, IoKind::Read);
        for &(keyword, value) in &io.specifiers {
            let is_set = match keyword {
                "iostat" | "iomsg" | "size" | "newunit" | "id" => true,
                "unit" => !is_read && matches!(self.at(value).ty, Type::Character(_)),
                _ => matches!(io.kind, IoKind::Inquire) && keyword != "file",
            };
            if is_set {
                self.write(value);
            }
            self.expr(value);
            // The runtime keeps its address to the end of the statement.
            self.held.extend(self.allocated_root(value));
        }
        for &(_, object) in &io.namelist {
            self.items(&[Item::Value(object)], is_read);
        }
        self.items(&io.items, is_read);
        self.held.truncate(outer);
    }

    fn items(&mut self, items: &[Item], written: bool) {
        for item in items {
            match item {
                Item::Value(value) if written => self.outputs([*value]),
                Item::Value(value) => self.expr(*value),
                Item::Loop(counter, items) => {
                    self.counter(counter);
                    self.items(items, written);
                }
            }
        }
    }

    pub fn counter(&mut self, counter: &Counter) {
        self.outputs([counter.var]);
        self.reads([counter.first, counter.last].into_iter().chain(counter.step));
    }

    pub fn outputs(&mut self, variables: impl IntoIterator<Item = ExprId>) {
        for variable in variables {
            self.write(variable);
            self.expr(variable);
        }
    }

    /// Operands, in any order: each may be evaluated while the address of another is in use.
    pub fn reads(&mut self, operands: impl IntoIterator<Item = ExprId>) {
        let operands: Vec<_> = operands.into_iter().collect();
        let outer = self.held.len();
        operands.iter().for_each(|&operand| self.hold(operand));
        operands.iter().for_each(|&operand| self.expr(operand));
        self.held.truncate(outer);
    }

    /// An array expression keeps the addresses of its operands until its last element.
    fn hold(&mut self, operand: ExprId) {
        self.held.extend(self.allocated_root(operand));
        let expr = self.at(operand);
        let is_whole_call = matches!(&expr.kind, ExprKind::Call(call) if !call.callee.elemental);
        if !expr.shape.is_empty() && self.root(operand).is_none() && !is_whole_call {
            operands(expr).into_iter().for_each(|inner| self.hold(inner));
        }
    }

    pub fn expr(&mut self, id: ExprId) {
        let expr = self.at(id);
        match &expr.kind {
            ExprKind::Global(name) => {
                let global = &self.declarations.globals[name];
                let name = cuf_sema::short_name(name);
                self.node.facts.has_state = true;
                self.object(name, &global.ty, global.deferred, global.memory);
                if global.deferred.is_some() || self.owns(&global.ty) {
                    self.node.facts.has_allocated_state = true;
                    let hazard =
                        self.hazard(&format!("uses `{name}`, which other code may free meanwhile"));
                    self.node.facts.unless_locked.get_or_insert(hazard);
                }
                match &global.home {
                    Home::Own => {}
                    Home::Label(_) => self.risk(&format!("uses the `bind(c)` variable `{name}`")),
                    Home::Within(BlockName::Common(_), _) => {
                        self.risk(&format!("uses `{name}`, which is in `common`"))
                    }
                    Home::Within(..) => {
                        self.risk(&format!("uses `{name}`, which is in an `equivalence`"))
                    }
                }
            }
            &ExprKind::Component { base, index } => {
                if let Some(component) = self.component(base, index) {
                    self.object(
                        &component.name,
                        &component.ty,
                        component.deferred,
                        component.memory,
                    );
                    let in_host_memory =
                        matches!(component.own_memory(), Some(Memory::Host | Memory::Pinned));
                    if self.on_device && in_host_memory {
                        self.follows_plain_component(base, &component.name);
                    }
                }
            }
            ExprKind::Call(call) => return self.call(call),
            ExprKind::Array(items) => return self.items(items, false),
            ExprKind::Procedure(_) => self.risk("takes the address of a procedure"),
            ExprKind::DeviceReduction(reduction) => {
                let arrays = [Some(reduction.array), reduction.mask].into_iter().flatten();
                arrays.for_each(|array| self.give_to_device(array));
            }
            ExprKind::Intrinsic { op, args } => match op {
                Intrinsic::Device(DeviceOp::Atomic(_) | DeviceOp::CompareAndSwap) => {
                    args[0].into_iter().for_each(|memory| self.write(memory))
                }
                Intrinsic::Device(DeviceOp::MatchAll) => {
                    args[2].into_iter().for_each(|result| self.write(result))
                }
                Intrinsic::Inquiry(Inquiry::Address) => self.risk("takes a C address"),
                Intrinsic::Inquiry(Inquiry::IsAssumedSize) => {
                    self.risk("has a `rank(*)`, whose size is unknown")
                }
                Intrinsic::Array(ArrayOp::Transfer) if self.owns(&expr.ty) => {
                    self.risk("makes a value with allocatable parts by `transfer`")
                }
                _ => {}
            },
            _ => {}
        }
        self.reads(operands(expr));
    }

    pub fn write(&mut self, variable: ExprId) {
        let root = self.root(variable).filter(|root| matches!(root, Root::Dummy(..)));
        self.node.facts.writes.extend(root);
    }

    fn free(&mut self, variable: ExprId) {
        let Some(root) = self.root(variable) else { return };
        if !self.is_innermost(variable, &root) {
            self.risk("may free an allocatable that an associate name stands for");
        }
        if self.in_loop {
            self.risk("may change an allocation in a `!$cuf` loop");
        }
        self.node.facts.frees.insert(root);
    }

    /// Device code allocates such a component of its own locals. Anything else may be the host's.
    fn follows_plain_component(&mut self, base: ExprId, name: &str) {
        let what =
            format!("uses the component `{name}`, which the host allocates in its own memory");
        match self.root(base) {
            _ if self.in_loop => self.risk(&what),
            Some(root @ (Root::Dummy(..) | Root::Global(_))) => {
                let hazard = self.hazard(&what);
                self.node.facts.follows.entry(root).or_insert(hazard);
            }
            _ => {}
        }
    }

    /// Whether a designator is part of `root`, and reached through all that holds that. It can then
    /// free only what lies deeper than they do.
    pub fn is_innermost(&self, id: ExprId, root: &Root) -> bool {
        let holders = self.held.iter().filter(|held| *held == root).count();
        self.root(id).as_ref() == Some(root) && holders <= self.associations(id)
    }

    pub fn hazard(&self, what: &str) -> Hazard {
        Hazard {
            what: format!("`{}` {what}", cuf_sema::short_name(&self.procedure.signature.name)),
            place: format!(
                "{}:{}",
                self.sources.name(self.span.file),
                self.sources.line(self.span)
            ),
        }
    }

    pub fn risk(&mut self, what: &str) {
        let hazard = self.hazard(what);
        self.node.facts.risk(Some(&hazard));
    }
}

fn bounds(dims: &[Bounds]) -> impl Iterator<Item = ExprId> {
    dims.iter().flat_map(|dim| [dim.lower, dim.upper]).flatten()
}
