//! Finds where a host procedure reads device memory, and makes each read a `Fetch` or an error.
//!
//! It runs over the finished statements, so it sees the operations that intrinsics were rewritten into. A use
//! of device data that it does not know to be a transfer, an argument or an inquiry is refused.

use cuf_syntax::Diagnostic;

use crate::check::node::children;
use crate::check::{Checked, Checker, unsupported};
use crate::typed::{
    Allocate, Bounds, Call, Counter, Dispatch, Expr, ExprId, ExprKind, Intent, Io, Item, Launch,
    Linkage, LoopControl, Memory, Passing, Stmt, StmtKind, Storage, Subroutine, VarId,
};

/// What device data an expression may read.
enum Reading {
    /// None: it is an item of input or output, or the host stores in it.
    Nothing(&'static str),
    /// Whole scalar variables, as in a condition or a bound.
    Scalars,
    /// Any parts of one object, as on the right of an assignment. This is the first that was met.
    OneObject(Option<ExprId>),
}

const IN_IO: &str = "be in an input or output statement";
const SET_BY_HOST: &str = "be set by this statement";

impl Checker<'_> {
    /// Checks the body of a host procedure, and reports each statement's mistake.
    pub fn place_transfers(&mut self, stmts: &[Stmt]) {
        let body = &self.frame().body;
        if !body.exprs.iter().any(|(id, _)| self.host_memory(id) != Memory::Host) {
            return;
        }
        let (mut sizes, mut selectors) = (Vec::new(), Vec::new());
        let on_host =
            |(id, _): &(VarId, _)| !self.scope_at(self.frame().facts[*id].scope).in_kernel_loop;
        for (_, variable) in body.vars.iter().filter(on_host) {
            sizes.extend(variable.dims.iter().flat_map(Bounds::given).chain(variable.length));
            if let Storage::Associate(selector) | Storage::Pointee(selector) = variable.storage {
                selectors.push(selector);
            }
        }
        let declared = self
            .scalars(sizes)
            .and_then(|()| selectors.into_iter().try_for_each(|it| self.refer(it)));
        self.note(declared);
        self.transfers_in(stmts, false);
    }

    /// `masked` says that they are in a `where` or a `forall`.
    fn transfers_in(&mut self, stmts: &[Stmt], masked: bool) {
        for stmt in stmts {
            let checked = self.transfers_of(&stmt.kind, masked);
            self.note(checked);
        }
    }

    fn transfers_of(&mut self, stmt: &StmtKind, masked: bool) -> Checked<()> {
        let (scalars, bodies): (Vec<ExprId>, Vec<&[Stmt]>) = match stmt {
            StmtKind::Assign { target, value } if masked => {
                self.read(*target, &mut Reading::Nothing("be assigned to in `where` or `forall`"))?;
                (vec![*value], vec![])
            }
            StmtKind::Assign { target, value } => {
                return self.assignment_transfers(*target, *value);
            }
            StmtKind::Point { pointer, bounds, target } => {
                self.check_same_side(*pointer, *target)?;
                self.refer(*pointer).and(self.refer(*target))?;
                (bounds.iter().flat_map(Bounds::given).collect(), vec![])
            }
            StmtKind::Allocate(statement) => return self.allocation_transfers(statement),
            StmtKind::Deallocate { objects, status } => {
                objects.iter().try_for_each(|object| self.refer(*object))?;
                return self.set_by_host(status.stat.into_iter().chain(status.errmsg));
            }
            StmtKind::Forall { counters, mask, body } => {
                self.transfers_in(body, true);
                (counters.iter().flat_map(Counter::limits).chain(*mask).collect(), vec![])
            }
            StmtKind::Where { mask, then, otherwise } => {
                [then, otherwise].into_iter().for_each(|body| self.transfers_in(body, true));
                (vec![*mask], vec![])
            }
            StmtKind::Io(io) => return self.io_transfers(io),
            StmtKind::Print { items, .. } => return self.listed(items),
            StmtKind::Call(call) => return self.call_transfers(call, &mut Reading::Scalars),
            StmtKind::Launch(launch) => {
                let Launch { call, grid, block, shared_bytes, stream } = &**launch;
                self.call_transfers(call, &mut Reading::Scalars)?;
                (
                    [*grid, Some(*block), *shared_bytes, *stream].into_iter().flatten().collect(),
                    vec![],
                )
            }
            StmtKind::KernelLoop(kernel) => {
                let chevrons = kernel.grid.into_iter().chain(kernel.block).chain([kernel.stream]);
                (
                    kernel
                        .counters
                        .iter()
                        .flat_map(Counter::limits)
                        .chain(chevrons.flatten())
                        .collect(),
                    vec![],
                )
            }
            StmtKind::Intrinsic { op: Subroutine::MoveAlloc, args } => {
                self.check_same_side(args[1], args[0])?;
                return args.iter().try_for_each(|arg| self.refer(*arg));
            }
            StmtKind::Intrinsic { op: Subroutine::PointAt, args } => {
                self.refer(args[1])?;
                ([args[0]].into_iter().chain(args.get(2).copied()).collect(), vec![])
            }
            StmtKind::Intrinsic { op: _, args } => (args.clone(), vec![]),
            StmtKind::If { arms, otherwise } => {
                let bodies = arms.iter().map(|(_, body)| &body[..]).chain([&otherwise[..]]);
                (arms.iter().map(|(condition, _)| *condition).collect(), bodies.collect())
            }
            StmtKind::Select { selector, cases, default } => (
                vec![*selector],
                cases.iter().map(|(_, body)| &body[..]).chain([&default[..]]).collect(),
            ),
            StmtKind::Do { id: _, control, body } => match control {
                LoopControl::Forever => (vec![], vec![body]),
                LoopControl::While(condition) => (vec![*condition], vec![body]),
                LoopControl::Counted(counter) => {
                    self.set_by_host([counter.var])?;
                    (counter.limits().collect(), vec![body])
                }
            },
            StmtKind::Block { id: _, scope } => (vec![], vec![&scope.stmts]),
            StmtKind::Stop { error: _, code, quiet } => {
                (code.iter().chain(quiet).copied().collect(), vec![])
            }
            StmtKind::Exit(_)
            | StmtKind::Cycle(_)
            | StmtKind::Label(_)
            | StmtKind::Goto(_)
            | StmtKind::Return => {
                return Ok(());
            }
        };
        bodies.into_iter().for_each(|body| self.transfers_in(body, masked));
        self.scalars(scalars)
    }

    fn assignment_transfers(&mut self, target: ExprId, value: ExprId) -> Checked<()> {
        self.refer(target)?;
        let memories = [target, value].map(|id| self.host_memory(id));
        if memories == [Memory::Managed, Memory::Host]
            && self.is_variable(value)
            && self.has_device_parts(self.ty(value))
        {
            // nvfortran copies the descriptors and so shares the components, where the standard copies those.
            let diagnostic = Diagnostic::unsupported(
                self.span(value),
                "copying a host variable with device components to the device",
            );
            return Err(diagnostic.help("pass the host variable itself to the kernel").into());
        }
        if !memories[0].is_device() {
            return self.read(value, &mut Reading::OneObject(None));
        }
        let mut operand = value;
        while let ExprKind::Convert(inner) | ExprKind::Paren(inner) = self.kind(operand) {
            operand = *inner;
        }
        if self.host_memory(operand).is_device() {
            return self.read(operand, &mut Reading::OneObject(None));
        }
        self.read(value, &mut Reading::Nothing("be computed with in an assignment to device data"))
    }

    fn allocation_transfers(&mut self, statement: &Allocate) -> Checked<()> {
        let Allocate { objects, ty, source, mold, status, pinned, stream } = statement;
        for (object, bounds) in objects {
            self.refer(*object)?;
            self.scalars(bounds.iter().flat_map(Bounds::given))?;
        }
        match *source {
            Some(source) if *mold && self.rank(source) > 0 => self.refer(source)?,
            Some(source) => self.read(source, &mut Reading::OneObject(None))?,
            None => {}
        }
        self.scalars(ty.iter().filter_map(|(_, length)| *length).chain(*stream))?;
        self.set_by_host([status.stat, status.errmsg, *pinned].into_iter().flatten())
    }

    fn io_transfers(&mut self, io: &Io) -> Checked<()> {
        let named = io
            .specifiers
            .iter()
            .map(|(_, value)| value)
            .chain(io.namelist.iter().map(|(_, it)| it));
        named.into_iter().try_for_each(|value| self.read(*value, &mut Reading::Nothing(IN_IO)))?;
        self.listed(&io.items)
    }

    fn listed(&mut self, items: &[Item]) -> Checked<()> {
        items.iter().try_for_each(|item| match item {
            Item::Value(value) => self.read(*value, &mut Reading::Nothing(IN_IO)),
            Item::Loop(counter, items) => self
                .set_by_host([counter.var])
                .and(self.scalars(counter.limits()))
                .and(self.listed(items)),
        })
    }

    fn call_transfers(&mut self, call: &Call, reading: &mut Reading) -> Checked<()> {
        if let Dispatch::Pointer(object) | Dispatch::Binding(object, _) = call.dispatch {
            self.refer(object)?;
        }
        // Only calls that the program writes have had their arguments' memory checked.
        let intrinsic =
            matches!(call.callee.linkage, Linkage::Runtime { .. }) || call.callee.elemental;
        for (arg, dummy) in call.args.iter().zip(&call.callee.dummies) {
            let Some(arg) = *arg else { continue };
            let on_host = dummy.memory == Memory::Host;
            match dummy.passing {
                Passing::Value if call.callee.elemental => self.read(arg, reading)?,
                Passing::Value if self.host_memory(arg).is_device() => {
                    self.read(arg, &mut Reading::OneObject(None))?
                }
                Passing::Value => self.read(arg, reading)?,
                _ if intrinsic && on_host && dummy.intent == Some(Intent::In) => {
                    self.read(arg, reading)?
                }
                _ if intrinsic && on_host => self.set_by_host([arg])?,
                _ => self.refer(arg)?,
            }
            let is_staged = || crate::mpi::intercepted(&call.callee.name.name).is_some();
            if dummy.name.starts_with('#') && self.host_memory(arg).is_device() && !is_staged() {
                let message = format!(
                    "`{}` is device data, but `{}` has no interface to say that it takes that",
                    self.text(arg),
                    call.callee.name.name
                );
                self.warn(Diagnostic::warning(self.span(arg), message));
            }
        }
        Ok(())
    }

    fn scalars(&mut self, values: impl IntoIterator<Item = ExprId>) -> Checked<()> {
        values.into_iter().try_for_each(|value| self.read(value, &mut Reading::Scalars))
    }

    fn set_by_host(&mut self, variables: impl IntoIterator<Item = ExprId>) -> Checked<()> {
        variables
            .into_iter()
            .try_for_each(|variable| self.read(variable, &mut Reading::Nothing(SET_BY_HOST)))
    }

    /// An expression whose address or shape the host needs, and not its elements.
    fn refer(&mut self, id: ExprId) -> Checked<()> {
        let mut operands = children(self.kind(id));
        match self.kind(id) {
            ExprKind::Var(_) | ExprKind::Global(_) => Ok(()),
            _ if self.has_vector_subscript(id) && self.host_memory(id).is_device() => {
                unsupported(self.span(id), "a vector subscript of device data in host code")
            }
            ExprKind::Index { base, .. }
            | ExprKind::Component { base, .. }
            | ExprKind::ComplexPart { base, .. }
            | ExprKind::Substring { base, .. } => {
                let base = *base;
                operands.retain(|operand| *operand != base);
                self.refer(base).and(self.scalars(operands))
            }
            _ => self.read(id, &mut Reading::Scalars),
        }
    }

    /// An expression whose value the host needs.
    fn read(&mut self, id: ExprId, reading: &mut Reading) -> Checked<()> {
        let operands = children(self.kind(id));
        match self.kind(id) {
            ExprKind::Fetch(_) => Ok(()),
            ExprKind::DeviceReduction(_) => operands.into_iter().try_for_each(|operand| {
                if self.rank(operand) > 0 { self.refer(operand) } else { self.scalars([operand]) }
            }),
            ExprKind::Var(_)
            | ExprKind::Global(_)
            | ExprKind::Index { .. }
            | ExprKind::Component { .. }
            | ExprKind::ComplexPart { .. }
            | ExprKind::Substring { .. } => {
                self.refer(id)?;
                if self.host_memory(id).is_device() { self.fetch(id, reading) } else { Ok(()) }
            }
            ExprKind::Call(Call { callee, args, dispatch }) => self.call_transfers(
                &Call { callee: callee.clone(), args: args.clone(), dispatch: *dispatch },
                reading,
            ),
            &ExprKind::HasType(object, _) => self.refer(object),
            ExprKind::Intrinsic { op, .. } if op.is_inquiry() => {
                operands.into_iter().try_for_each(|operand| self.refer(operand))
            }
            ExprKind::Structure(_) => {
                let components =
                    self.declared_type(id).map(|ty| &self.types.get(ty).layout.components[..]);
                let is_pointer =
                    |it: &crate::typed::Component| it.deferred.is_some_and(|it| it.pointer);
                let pointers: Vec<_> =
                    components.unwrap_or_default().iter().map(is_pointer).collect();
                operands.into_iter().zip(pointers).try_for_each(|(value, pointer)| {
                    if pointer { self.refer(value) } else { self.read(value, reading) }
                })
            }
            _ => operands.into_iter().try_for_each(|operand| self.read(operand, reading)),
        }
    }

    /// Makes a designator of device data the host's copy of it, if it may be read here.
    fn fetch(&mut self, id: ExprId, reading: &mut Reading) -> Checked<()> {
        let (text, whole) =
            (self.text(id), matches!(self.kind(id), ExprKind::Var(_) | ExprKind::Global(_)));
        let (message, help) = match reading {
            Reading::Scalars if whole && self.rank(id) == 0 => (None, ""),
            Reading::OneObject(first)
                if first.is_none_or(|first| self.is_same_object(first, id)) =>
            {
                (None, "")
            }
            Reading::OneObject(_) => (
                Some(format!(
                    "`{text}` is a second device object in an expression that the host computes"
                )),
                "copy one to the host first, or compute on the device in a `!$cuf kernel do` loop",
            ),
            Reading::Scalars => (
                Some(format!("`{text}` is in device memory, so the host cannot use it here")),
                "assign it to a host variable, and use that",
            ),
            Reading::Nothing(what) => (
                Some(format!("`{text}` is in device memory, so it cannot {what}")),
                "use a host variable and assign between the two, or compute in a `!$cuf kernel do` loop",
            ),
        };
        if let Some(message) = message {
            return Err(Diagnostic::error(self.span(id), message).help(help).into());
        }
        let exprs = &mut self.frame_mut().body.exprs;
        let Expr { kind, ty, shape, span } = &mut exprs[id];
        let moved = Expr {
            kind: std::mem::replace(kind, ExprKind::Null),
            ty: ty.clone(),
            shape: shape.clone(),
            span: *span,
        };
        let moved = exprs.alloc(moved);
        exprs[id].kind = ExprKind::Fetch(moved);
        if let Reading::OneObject(first) = reading {
            first.get_or_insert(moved);
        }
        Ok(())
    }

    /// Whether two designators differ in no more than their subscripts.
    fn is_same_object(&self, a: ExprId, b: ExprId) -> bool {
        let path = |id| {
            let index = |part| {
                if let ExprKind::Component { index, .. } = self.kind(part) {
                    Some(*index)
                } else {
                    None
                }
            };
            self.parts(id).filter_map(index).collect::<Vec<_>>()
        };
        self.may_overlap(a, b) && path(a) == path(b)
    }
}
