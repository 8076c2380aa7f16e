//! Puts a stand-in wherever a loop's body names a variable from outside it.
//!
//! Expressions that are written alike and have one role share theirs.

use super::Declared;
use super::roles::{Role, Verdict};
use crate::check::frame::Facts;
use crate::check::{Checked, Checker};
use crate::typed::*;

impl Checker<'_> {
    pub(super) fn place_stand_ins(
        &mut self,
        kernel: &mut KernelLoop,
        declared: &[Declared],
        is_serial: bool,
    ) -> Checked<()> {
        let uses = self.uses_in(kernel)?;
        let Verdict { roles, inherited, on_host, warnings } =
            self.roles(&uses, declared, is_serial)?;
        warnings.into_iter().for_each(|warning| self.warn(warning));
        (kernel.is_nested, kernel.calls) = (uses.is_nested, uses.calls);
        kernel.follows_pointers = uses.pointers.iter().any(|pointer| !on_host.contains(pointer));

        // Each stand-in, with a copy of the first expression that it stands for.
        let mut stand_ins: Vec<(ExprId, Role, VarId)> = Vec::new();
        let mut replaced = Vec::new();
        for (id, role, changed) in roles {
            let known = stand_ins.iter().find(|it| it.1 == role && self.is_same_expr(it.0, id));
            let var = known.map(|it| it.2).unwrap_or_else(|| {
                let original = self.copy_node(id);
                let var = self.stand_in(kernel, original, role);
                stand_ins.push((original, role, var));
                var
            });
            kernel
                .captures
                .iter_mut()
                .filter(|it| it.var == var)
                .for_each(|it| it.changed |= changed);
            replaced.push((id, var));
        }
        for (original, role, var) in stand_ins {
            if role == Role::Private && inherited.iter().any(|&it| self.is_same_expr(it, original))
            {
                let (span, value) =
                    (self.span(original), self.stand_in(kernel, original, Role::Value));
                let [target, value] = [var, value].map(|var| self.variable_node(var, span));
                kernel
                    .body
                    .stmts
                    .insert(0, Stmt { kind: StmtKind::Assign { target, value }, span });
            }
        }
        for (id, var) in replaced {
            let body = &mut self.frame_mut().body;
            (body.exprs[id].kind, body.exprs[id].ty) =
                (ExprKind::Var(var), body.vars[var].ty.clone());
        }
        kernel.counters.iter_mut().for_each(|counter| {
            kernel.body.vars.retain(
                |&var| !matches!(self.kind(counter.var), ExprKind::Var(index) if *index == var),
            );
        });
        Ok(())
    }

    /// Another node for a designator or an inquiry, with the same operands.
    fn copy_node(&mut self, id: ExprId) -> ExprId {
        let kind = match self.kind(id) {
            ExprKind::Var(var) => ExprKind::Var(*var),
            ExprKind::Global(name) => ExprKind::Global(name.clone()),
            &ExprKind::Component { base, index } => ExprKind::Component { base, index },
            &ExprKind::ComplexPart { base, imaginary } => ExprKind::ComplexPart { base, imaginary },
            &ExprKind::Substring { base, first, last } => ExprKind::Substring { base, first, last },
            ExprKind::Index { base, subscripts } => {
                ExprKind::Index { base: *base, subscripts: subscripts.clone() }
            }
            ExprKind::Intrinsic { op, args } => ExprKind::Intrinsic { op: *op, args: args.clone() },
            kind => unreachable!("{kind:?} has no role"),
        };
        self.leaf(kind, self.ty(id).clone(), self.shape(id).clone(), self.span(id))
    }

    fn stand_in(&mut self, kernel: &mut KernelLoop, original: ExprId, role: Role) -> VarId {
        let ty = match self.ty(original) {
            Type::Class(Some(name)) => Type::Derived(name.clone()),
            ty => ty.clone(),
        };
        let is_capture = matches!(role, Role::Value | Role::Data);
        let storage = if is_capture { Storage::Associate(original) } else { Storage::Local };
        let variable = self.scalar_variable(&self.text(original), self.span(original), ty, storage);
        let var =
            self.add_unscoped(Variable { memory: Memory::Device, ..variable }, Facts::default());
        match role {
            Role::Private => kernel.body.vars.insert(0, var),
            Role::Reduction(op) => {
                kernel.reductions.push(LoopReduction { op, accumulator: var, target: original })
            }
            Role::Value | Role::Data => kernel.captures.push(Capture {
                var,
                selector: original,
                by_value: role == Role::Value,
                changed: false,
            }),
        }
        var
    }
}
