//! Lets threads share a loop that follows assignments to scalars, by repeating those in each iteration.

use std::mem;

use cuf_syntax::{Diagnostic, Span};

use super::uses::{Access, Use, Uses};
use crate::check::Checker;
use crate::check::node::children;
use crate::typed::*;

/// The statements of one iteration, as they were written.
fn iteration(kernel: &mut KernelLoop) -> &mut Vec<Stmt> {
    match &mut kernel.body.stmts[..] {
        [Stmt { kind: StmtKind::Block { scope, .. }, .. }] => &mut scope.stmts,
        _ => unreachable!("only `do concurrent` has a mask, and no loop within it is shared"),
    }
}

impl Checker<'_> {
    /// Shares loops up to `depth`, where the statement at `span` comes before the next, or else warns.
    pub(super) fn share_loops_after(&mut self, span: Span, kernel: &mut KernelLoop, depth: usize) {
        while kernel.counters.len() < depth {
            if !self.share_next_loop(kernel) {
                let shared = kernel.counters.len();
                let message = format!(
                    "this comes between the loops, and threads can share only {shared} of the {depth}"
                );
                let help = "move it into the innermost loop, and threads will share them all";
                return self.warn(Diagnostic::warning(span, message).help(help));
            }
        }
    }

    /// Shares one more loop of `kernel`, unless that could change what it computes. Says whether it did.
    fn share_next_loop(&self, kernel: &mut KernelLoop) -> bool {
        let stmts = iteration(kernel);
        let Some((last, before)) = stmts.split_last_mut() else { return false };
        let assignment = |stmt: &Stmt| match stmt.kind {
            StmtKind::Assign { target, value } => Some((target, value)),
            _ => None,
        };
        let assignments: Option<Vec<_>> = before.iter().map(assignment).collect();
        let (Some(assignments), StmtKind::Do { id, control: LoopControl::Counted(counter), body }) =
            (assignments, &mut last.kind)
        else {
            return false;
        };
        let (id, counter, body) = (*id, *counter, mem::take(body));
        let mut emptied = stmts.pop().expect("it was the last");
        stmts.extend(body);
        let outer = mem::replace(&mut kernel.id, id);
        kernel.counters.insert(0, counter);
        // This fails if the body leaves the loop.
        let uses = self.uses_in(kernel);
        if uses.is_ok_and(|uses| self.may_repeat(&assignments, kernel, &uses)) {
            return true;
        }
        kernel.counters.remove(0);
        kernel.id = outer;
        let stmts = iteration(kernel);
        if let StmtKind::Do { body, .. } = &mut emptied.kind {
            *body = stmts.split_off(assignments.len());
        }
        stmts.push(emptied);
        false
    }

    /// Whether the host can count the first of the kernel's loops, and each pass of it would assign the same.
    fn may_repeat(
        &self,
        assignments: &[(ExprId, ExprId)],
        kernel: &KernelLoop,
        uses: &Uses,
    ) -> bool {
        let count = |var: ExprId, changes: bool| {
            let is_change = |it: &Use| !matches!(it.access, Access::Read | Access::Name);
            let of_var = uses.all.iter().filter(|it| self.is_same_expr(it.path[0], var));
            of_var.filter(|it| is_change(it) == changes).count()
        };
        let is_fixed = |var| count(var, true) == 0;
        // A procedure or a pointer may change device data by another name.
        let is_hidden = uses.calls || !uses.pointers.is_empty();
        let Counter { first, last, step, .. } = kernel.counters[0];
        let mut settled: Vec<_> = kernel.counters[1..].iter().map(|counter| counter.var).collect();
        let mut repeats = |&(target, value): &(ExprId, ExprId)| {
            let is_steady =
                |var| is_fixed(var) || settled.iter().any(|&it| self.is_same_expr(it, var));
            let repeats = self.is_made_of(value, is_hidden, &is_steady)
                && self.is_outer(target)
                && self.host_memory(target) == Memory::Host
                && count(target, true) == 1
                && count(target, false) > 0;
            settled.push(target);
            repeats
        };
        let mut bounds = [first, last].into_iter().chain(step);
        bounds.all(|bound| self.is_made_of(bound, true, &is_fixed))
            && assignments.iter().all(&mut repeats)
    }

    /// Whether an expression has no effect, and reads only variables that `suit`, perhaps only `on_host`.
    fn is_made_of(&self, id: ExprId, on_host: bool, suits: &dyn Fn(ExprId) -> bool) -> bool {
        let parts = match self.kind(id) {
            _ if on_host && self.host_memory(id) != Memory::Host => return false,
            ExprKind::Var(_) | ExprKind::Global(_) => return suits(id),
            ExprKind::Call(_)
            | ExprKind::Geometry(_)
            | ExprKind::Intrinsic { op: Intrinsic::Device(_), .. } => return false,
            kind => children(kind),
        };
        // An inquiry about a variable from outside reads none of its elements.
        let asks =
            |&part: &ExprId| self.is_inquiry(id) && self.rank(part) > 0 && self.is_outer(part);
        parts.into_iter().all(|part| asks(&part) || self.is_made_of(part, on_host, suits))
    }
}
