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
    on_device: bool,
    pub key: Symbol,
    node: Node,
    /// Of the statement or declaration at hand.
    span: Span,
    /// The variables whose allocated memory the enclosing constructs and expressions have addresses in.
    held: Vec<Root>,
}

impl Walker<'_> {
    /// What follows from a variable or an expression wherever it stands.
    fn variables_and_values(&mut self) {
        let Procedure { body, signature, .. } = self.procedure;
        for (_, var) in body.vars.iter() {
            self.span = var.span;
            self.object(&var.name, &var.ty, var.deferred, var.memory);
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
        } else if memory != Memory::Host && !self.on_device {
            self.risk(&format!("uses `{name}`, whose memory is CUDA's"));
        }
    }

    fn scope(&mut self, scope: &Scope) {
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
            StmtKind::Launch(launch) => {
                let Launch { call, grid, block, shared_bytes, stream } = &**launch;
                self.reads([*grid, Some(*block), *shared_bytes, *stream].into_iter().flatten());
                self.call(call);
            }
            StmtKind::KernelLoop(kernel) => self.kernel_loop(kernel),
            StmtKind::Intrinsic { op, args } => {
                match op {
                    Subroutine::MoveAlloc => args.iter().for_each(|&arg| self.free(arg)),
                    Subroutine::PointAt => self.risk("makes a pointer of a C address"),
                    _ if self.on_device => {}
                    _ => self.risk("works with a device"),
                }
                self.outputs(args.iter().copied());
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

    fn kernel_loop(&mut self, kernel: &KernelLoop) {
        kernel.counters.iter().for_each(|counter| self.counter(counter));
        self.reads(kernel.grid.into_iter().chain(kernel.block).chain([kernel.stream]).flatten());
        self.reads(kernel.captures.iter().map(|capture| capture.selector));
        self.outputs(kernel.reductions.iter().map(|reduction| reduction.target));
        self.scope(&kernel.body);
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

    fn counter(&mut self, counter: &Counter) {
        self.outputs([counter.var]);
        self.reads([counter.first, counter.last].into_iter().chain(counter.step));
    }

    fn outputs(&mut self, variables: impl IntoIterator<Item = ExprId>) {
        for variable in variables {
            self.write(variable);
            self.expr(variable);
        }
    }

    /// Operands, in any order: each may be evaluated while the address of another is in use.
    fn reads(&mut self, operands: impl IntoIterator<Item = ExprId>) {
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

    fn expr(&mut self, id: ExprId) {
        let expr = self.at(id);
        match &expr.kind {
            ExprKind::Global(name) => {
                let global = &self.declarations.globals[name];
                let name = cuf_sema::short_name(name);
                self.node.facts.has_state = true;
                self.object(name, &global.ty, global.deferred, global.memory);
                if self.on_device && (global.deferred.is_some() || self.owns(&global.ty)) {
                    self.risk(&format!("uses `{name}`, which other code may free meanwhile"));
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
                }
            }
            ExprKind::Call(call) => return self.call(call),
            ExprKind::Array(items) => return self.items(items, false),
            ExprKind::Procedure(_) => self.risk("takes the address of a procedure"),
            ExprKind::Intrinsic { op, .. } => match op {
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

    fn call(&mut self, call: &Call) {
        let Call { callee, args, dispatch } = call;
        let name = cuf_sema::short_name(&callee.name);
        let given = || {
            let pairs = callee.dummies.iter().zip(args).enumerate();
            pairs.filter_map(|(position, (dummy, arg))| Some((position, dummy, (*arg)?)))
        };
        let mut to = key(self.declarations, callee);
        // Only an intrinsic that the C library computes can be both elemental and C's.
        let is_runtime = matches!(callee.linkage, Linkage::Runtime { .. })
            || (callee.elemental && matches!(callee.linkage, Linkage::C(_)));
        let mut unknown = None;
        match (*dispatch, &callee.linkage) {
            _ if self.on_device => to = device_key(callee),
            (Dispatch::Pointer(pointer), _) => {
                self.expr(pointer);
                unknown = Some("calls a procedure through a pointer".to_owned());
            }
            (Dispatch::Binding(object, index), _) => {
                self.expr(object);
                if let Type::Class(Some(ty)) | Type::Derived(ty) = &self.at(object).ty {
                    to = types::binding(ty, index);
                }
                let is_unsized = |dummy: &Dummy| matches!(dummy.passing, Passing::Sequence { .. });
                if callee.dummies.iter().any(is_unsized) || args.len() > types::MOST_ARGUMENTS {
                    self.risk(&format!("calls `{name}` through a binding, which cannot tell it the size of its arrays"));
                }
            }
            _ if callee.target == Target::Global => unknown = Some(format!("launches `{name}`")),
            (_, Linkage::External) => {
                unknown = Some(format!("calls the external procedure `{name}`"))
            }
            (_, Linkage::C(_)) if !is_runtime => {
                unknown = Some(format!("calls the `bind(c)` procedure `{name}`"))
            }
            _ if is_runtime && name == "free" => unknown = Some("frees a C address".to_owned()),
            _ if callee.name.module.as_deref() == Some("cudafor") => {
                unknown = Some(format!("calls CUDA's `{name}`"))
            }
            _ => {}
        }
        for (_, dummy, arg) in given() {
            let may_write = !matches!(callee.linkage, Linkage::Runtime { pure: true })
                && dummy.passing != Passing::Value
                && dummy.intent != Some(Intent::In);
            if may_write && (is_runtime || unknown.is_some() && !self.is_input(arg)) {
                self.write(arg);
            }
            if !is_runtime && !self.agrees(arg, dummy, callee.elemental) {
                self.risk(&format!(
                    "gives `{name}` an argument of another type or rank than `{}`",
                    dummy.name
                ));
            }
        }
        if callee.deferred_result.is_some_and(|result| result.pointer) {
            self.risk(&format!("takes a pointer from `{name}`"));
        }
        unknown.inspect(|what| self.risk(what));

        let dangling = self
            .hazard(&format!("calls `{name}`, which may free an allocatable that is still in use"));
        let by_address = given().filter(|(_, dummy, _)| dummy.passing != Passing::Value);
        let lent =
            by_address.filter_map(|(at, _, arg)| Some((self.allocated_root(arg)?, Some(at))));
        let through =
            |root| given().find(|&(_, _, arg)| self.is_innermost(arg, root)).map(|it| it.0);
        let held = lent.chain(self.held.iter().map(|root| (root.clone(), through(root))));
        let actual = |(dummy, arg): (&Dummy, &Option<ExprId>)| {
            arg.filter(|_| dummy.passing != Passing::Value).and_then(|arg| self.root(arg))
        };
        let is_named = *dispatch == Dispatch::Direct && !is_runtime;
        let edge = Edge {
            to,
            args: callee.dummies.iter().zip(args).map(actual).collect(),
            held: held.map(|(root, by)| (root, by, dangling.clone())).collect(),
            if_missing: is_named.then(|| {
                self.hazard(&format!("calls `{name}`, which is in no file of this library"))
            }),
        };
        self.node.calls.push(edge);
        self.reads(given().map(|(_, _, arg)| arg));
    }

    /// Whether it is part of an `intent(in)` dummy. An unsafe binding asks that nobody write those.
    fn is_input(&self, arg: ExprId) -> bool {
        let Some(Root::Dummy(owner, position)) = self.root(arg) else { return false };
        let owner = self.host.filter(|host| host.key == owner).unwrap_or(self);
        owner.procedure.signature.dummies[position].intent == Some(Intent::In)
    }

    /// Whether an actual has the type and rank that its dummy says, as without `ignore_tkr`.
    fn agrees(&self, arg: ExprId, dummy: &Dummy, elemental: bool) -> bool {
        let Expr { ty, shape, .. } = self.at(arg);
        let same_type = match (ty, &dummy.ty) {
            (Type::Character(_), Type::Character(_)) | (_, Type::Class(None)) => true,
            (Type::Derived(own) | Type::Class(Some(own)), Type::Class(Some(wanted))) => {
                self.extends(own, wanted)
            }
            (Type::Class(Some(own)), Type::Derived(wanted)) => own == wanted,
            (own, wanted) => own == wanted,
        };
        same_type
            && match dummy.passing {
                Passing::Value | Passing::Reference => elemental || shape.is_empty(),
                Passing::AssumedShape { rank, .. } | Passing::Deferred(Deferred { rank, .. }) => {
                    shape.len() == usize::from(rank)
                }
                Passing::Sequence { .. } | Passing::AssumedRank { .. } => true,
            }
    }

    fn extends(&self, name: &Name, ancestor: &Name) -> bool {
        let definition = &self.declarations.types[name];
        let parent = definition.components.first().filter(|_| definition.extends);
        name == ancestor
            || matches!(parent, Some(Component { ty: Type::Derived(parent), .. }) if self.extends(parent, ancestor))
    }

    fn write(&mut self, variable: ExprId) {
        let root = self.root(variable).filter(|root| matches!(root, Root::Dummy(..)));
        self.node.facts.writes.extend(root);
    }

    fn free(&mut self, variable: ExprId) {
        let Some(root) = self.root(variable) else { return };
        if !self.is_innermost(variable, &root) {
            self.risk("may free an allocatable that an associate name stands for");
        }
        self.node.facts.frees.insert(root);
    }

    /// Whether a designator is part of `root`, and reached through all that holds that. It can then
    /// free only what lies deeper than they do.
    fn is_innermost(&self, id: ExprId, root: &Root) -> bool {
        let holders = self.held.iter().filter(|held| *held == root).count();
        self.root(id).as_ref() == Some(root) && holders <= self.associations(id)
    }

    fn hazard(&self, what: &str) -> Hazard {
        let position = self.sources.position(self.span);
        Hazard {
            what: format!("`{}` {what}", cuf_sema::short_name(&self.procedure.signature.name)),
            place: format!("{}:{}", self.sources.name(position.file), position.line),
        }
    }

    fn risk(&mut self, what: &str) {
        let hazard = self.hazard(what);
        self.node.facts.risk(Some(&hazard));
    }
}

fn bounds(dims: &[Bounds]) -> impl Iterator<Item = ExprId> {
    dims.iter().flat_map(|dim| [dim.lower, dim.upper]).flatten()
}
