//! Gives each variable that a loop's body names its role.
//!
//! What is only updated is a reduction. Any other scalar that the body assigns is private to an iteration.
//! Of the rest, device data is captured where it is, and host data by its value.

use std::collections::{HashMap, HashSet};

use cuf_syntax::Diagnostic;

use super::flow::{Assigned, Effect, worst_read};
use super::uses::{Access, Use, Uses};
use super::{Declared, mistake};
use crate::check::node::children;
use crate::check::{Checked, Checker, unsupported};
use crate::typed::*;
use crate::types::{describe, shape_count};

/// The most bytes of one host value that a kernel gets a copy of.
const VALUE_BYTES: u64 = 16 << 10;

/// A variable from outside the loop.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Outer {
    Var(VarId),
    Global(Name),
}

/// What an expression of the body gives way to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Private,
    Reduction(Combine),
    Value,
    Data,
}

/// Decides the roles, while the body is still as it was written.
struct Judge<'c, 'a> {
    checker: &'c Checker<'a>,
    uses: &'c Uses,
    /// The uses of each variable.
    of_variable: HashMap<Outer, Vec<&'c Use>>,
    declared: &'c [Declared],
    is_serial: bool,
}

/// The roles of a body's expressions.
#[derive(Default)]
pub(super) struct Verdict {
    /// An expression, its role, and whether the body may change it there.
    pub roles: Vec<(ExprId, Role, bool)>,
    /// The private variables that start with the host's value.
    pub inherited: Vec<ExprId>,
    /// What the host evaluates, as a part of something that has a role.
    pub on_host: HashSet<ExprId>,
    pub warnings: Vec<Diagnostic>,
}

impl Checker<'_> {
    pub(super) fn roles(
        &self,
        uses: &Uses,
        declared: &[Declared],
        is_serial: bool,
    ) -> Checked<Verdict> {
        let mut judge =
            Judge { checker: self, uses, of_variable: HashMap::new(), declared, is_serial };
        for it in &uses.all {
            judge.of_variable.entry(judge.outer(it.path[0])).or_default().push(it);
        }
        judge.decide()
    }
}

impl Verdict {
    fn give(&mut self, checker: &Checker<'_>, id: ExprId, role: Role, changed: bool) {
        self.roles.push((id, role, changed));
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            self.on_host.insert(id);
            pending.extend(children(checker.kind(id)));
        }
    }
}

impl<'c> Judge<'c, '_> {
    fn decide(&self) -> Checked<Verdict> {
        let (checker, mut verdict) = (self.checker, Verdict::default());
        if let Some(&(var, _)) = self.declared.iter().find(|(var, _)| !self.is_fixed(*var)) {
            let message =
                format!("`{}` is not the same variable in every iteration", checker.text(var));
            return mistake(checker.span(var), message, "reduce into a scalar");
        }
        for &inquiry in &self.uses.inquiries {
            if !verdict.on_host.contains(&inquiry) && self.is_invariant(inquiry) {
                verdict.give(checker, inquiry, Role::Value, false);
            }
        }
        let mut privates = HashSet::new();
        for it in &self.uses.all {
            let (root, changed) = (it.path[0], !matches!(it.access, Access::Name | Access::Read));
            if verdict.on_host.contains(&root) {
                // An associate name brings its selector up once more for each of its own uses.
                verdict
                    .roles
                    .iter_mut()
                    .filter(|role| it.path.contains(&role.0))
                    .for_each(|role| role.2 |= changed);
            } else if let Some(op) = self.reduction(it)? {
                verdict.give(checker, it.id, Role::Reduction(op), true);
            } else if self.is_private(root) {
                if privates.insert(self.outer(root)) {
                    self.check_private(root, &mut verdict)?;
                }
                verdict.give(checker, root, Role::Private, true);
            } else if let Some((part, role)) = self.capture(it)? {
                verdict.give(checker, part, role, changed);
            }
        }
        Ok(verdict)
    }

    fn outer(&self, root: ExprId) -> Outer {
        match self.checker.kind(root) {
            ExprKind::Var(var) => Outer::Var(*var),
            ExprKind::Global(name) => Outer::Global(name.clone()),
            kind => unreachable!("{kind:?} is not a variable"),
        }
    }

    /// The uses that may touch some of a designator.
    fn meeting(&self, id: ExprId) -> impl Iterator<Item = &'c Use> {
        let path = self.checker.path(id);
        let all = self.of_variable.get(&self.outer(path[0])).into_iter().flatten().copied();
        all.filter(move |it| self.checker.may_meet(&path, &it.path))
    }

    fn is_on_host(&self, id: ExprId) -> bool {
        matches!(self.checker.host_memory(id), Memory::Host | Memory::Pinned)
    }

    /// Whether each iteration could have a variable like this of its own.
    fn can_be_private(&self, root: ExprId) -> bool {
        let (checker, ty) = (self.checker, self.checker.ty(root));
        let is_plain = match ty {
            Type::Derived(_) => !checker.needs_the_host(ty),
            Type::Character(_) | Type::Class(_) | Type::Assumed | Type::Procedure => false,
            _ => true,
        };
        let is_fixed = checker
            .whole_variable(root)
            .is_some_and(|(_, facts)| facts.intent == Some(Intent::In) || facts.assumed_rank);
        is_plain && !is_fixed && checker.rank(root) == 0 && self.is_on_host(root)
    }

    fn changes(&self, it: &Use) -> bool {
        match it.access {
            Access::Name | Access::Read => false,
            // What may be absent goes on as it is, so that the callee can tell.
            Access::Lend => {
                let root = it.path[0];
                self.can_be_private(root)
                    && !self.checker.is_optional(root)
                    && self.checker.deferred(root).is_none()
            }
            Access::Write | Access::Count | Access::Modify | Access::Atomic => true,
        }
    }

    fn is_private(&self, root: ExprId) -> bool {
        let is_assigned = |it: &Use| {
            self.changes(it)
                && it.access != Access::Atomic
                && !matches!(self.reduction(it), Ok(Some(_)))
        };
        self.meeting(root).any(|it| it.access == Access::Count)
            || self.can_be_private(root) && self.meeting(root).any(is_assigned)
    }

    /// Whether the host can find a designator, which is then the same in every iteration.
    fn is_fixed(&self, id: ExprId) -> bool {
        let checker = self.checker;
        let Some(whole) = checker.whole_of(id) else { return checker.is_outer(id) };
        let is_scalar = |it: ExprId| checker.rank(it) == 0 && self.is_invariant(it);
        self.is_fixed(whole)
            && checker.own_subscripts(id).into_iter().all(is_scalar)
            && (checker.deferred(id).is_none() || !checker.host_memory(whole).is_device())
    }

    /// Whether the host can compute a value, which is then the same in every iteration.
    fn is_invariant(&self, id: ExprId) -> bool {
        let checker = self.checker;
        let operands = || children(checker.kind(id)).into_iter();
        match checker.kind(id) {
            _ if checker.is_inquiry(id) => {
                operands().all(|it| self.is_fixed(it)) && shape_count(checker.shape(id)).is_some()
            }
            ExprKind::Constant(..) => true,
            ExprKind::Paren(_)
            | ExprKind::Convert(_)
            | ExprKind::Negate(_)
            | ExprKind::Not(_)
            | ExprKind::Binary(..)
            | ExprKind::Intrinsic { op: Intrinsic::Elemental(_), .. } => {
                operands().all(|it| self.is_invariant(it))
            }
            _ => {
                self.is_fixed(id)
                    && self.is_on_host(id)
                    && !self.meeting(id).any(|it| self.changes(it))
            }
        }
    }

    /// The reduction that a use is a step of.
    fn reduction(&self, it: &Use) -> Checked<Option<Combine>> {
        let checker = self.checker;
        let clause = self.declared.iter().find(|(var, _)| {
            self.outer(checker.path(*var)[0]) == self.outer(it.path[0])
                && checker.may_meet(&checker.path(*var), &it.path)
        });
        if let Some(&(var, op)) = clause {
            let is_step =
                it.update == Some(op) || matches!(it.access, Access::Modify | Access::Lend);
            if !is_step || !checker.is_same_expr(var, it.id) {
                let message = format!(
                    "`{}` is a reduction, but this does not combine a value with it as its clause says",
                    checker.text(var)
                );
                let diagnostic = Diagnostic::error(checker.span(it.id), message)
                    .label(checker.span(var), "the clause is here");
                return Err(diagnostic.help("its value exists only after the loop").into());
            }
            return Ok(Some(op));
        }
        let Some(op) = it.update.filter(|_| self.is_fixed(it.id)) else { return Ok(None) };
        let is_element = it.path.iter().any(|part| !checker.own_subscripts(*part).is_empty());
        // Device memory can simply be assigned, and by one thread updated too.
        let is_needed = match self.is_on_host(it.id) {
            true => op != Combine::Latest || !is_element,
            false => op != Combine::Latest && !self.is_serial,
        };
        let is_step = |other: &Use| {
            other.update == Some(op) && other.path.len() == it.path.len() && self.is_fixed(other.id)
        };
        Ok((is_needed && self.meeting(it.id).all(is_step)).then_some(op))
    }

    /// Checks that no iteration counts on another's value of a private variable.
    fn check_private(&self, root: ExprId, verdict: &mut Verdict) -> Checked<()> {
        let (checker, all) = (self.checker, &self.uses.all);
        let (mut inherits, mut followed) =
            (matches!(checker.ty(root), Type::Derived(_)), Vec::new());
        for own in self.meeting(root) {
            inherits |= own.access == Access::Lend
                && self.is_on_host(root)
                && !self.meeting(root).any(|it| it.access == Access::Count);
            if own.access == Access::Atomic {
                return self.not_in_memory(own.id);
            } else if !matches!(own.access, Access::Read | Access::Modify)
                || followed.iter().any(|&it| checker.is_same_expr(it, own.id))
                || !self.meeting(own.id).any(|it| self.changes(it))
            {
                continue;
            }
            followed.push(own.id);
            let effect = |index: usize| {
                let it = &all[index];
                let meets =
                    checker.is_same_expr(it.path[0], root) && checker.may_meet(&it.path, &own.path);
                let reads = matches!(it.access, Access::Read | Access::Modify)
                    && checker.is_same_expr(it.id, own.id);
                Effect { reads, writes: meets && self.changes(it) }
            };
            let Some((state, index)) =
                worst_read(&self.uses.steps, &effect, &|it| !self.is_invariant(it))
            else {
                continue;
            };
            let (text, span) = (checker.text(own.id), checker.span(all[index].id));
            let assignment = self
                .meeting(own.id)
                .find(|it| self.changes(it))
                .map_or(span, |it| checker.span(it.id));
            if state < Assigned::Perhaps {
                let message = format!(
                    "`{text}` carries a value from one iteration of this `!$cuf` loop to the next, and is not a reduction"
                );
                let help = format!(
                    "assign `{text}` in each iteration before reading it, or only update it, as in `{text} = {text} + x`"
                );
                return Err(Diagnostic::error(span, message)
                    .label(assignment, "assigned here")
                    .help(help)
                    .into());
            } else if state == Assigned::Perhaps {
                let message = format!(
                    "`{text}` may be read before this iteration of the `!$cuf` loop has assigned it"
                );
                let diagnostic =
                    Diagnostic::warning(span, message).label(assignment, "assigned here");
                verdict.warnings.push(diagnostic.note(
                    "it then has its value from before the loop, not that of another iteration",
                ));
                inherits |= self.is_on_host(root);
            }
        }
        verdict.inherited.extend(inherits.then_some(root));
        Ok(())
    }

    fn not_in_memory<T>(&self, id: ExprId) -> Checked<T> {
        let text = self.checker.text(id);
        let message = format!("a `!$cuf` loop cannot change `{text}`, which is in host memory");
        let help = "give it the `device` or `managed` attribute; for a temporary, use a scalar, or declare it in a `block` in the loop";
        mistake(self.checker.span(id), message, help)
    }

    fn host_array<T>(&self, id: ExprId) -> Checked<T> {
        let text = self.checker.text(id);
        let message = format!(
            "a `!$cuf` loop runs on the device, so it cannot use `{text}`, which is in host memory"
        );
        let help = format!(
            "give `{text}` the `device` or `managed` attribute, or copy it to an array that has one"
        );
        mistake(self.checker.span(id), message, help)
    }

    /// The part of a designator that the host finds, unless device code needs no help.
    fn capture(&self, it: &Use) -> Checked<Option<(ExprId, Role)>> {
        let checker = self.checker;
        let fixed = &it.path[..it.path.iter().take_while(|part| self.is_fixed(**part)).count()];
        let (root, last) = (fixed[0], fixed[fixed.len() - 1]);
        let is_held_by_host =
            |part: &&ExprId| checker.deferred(**part).is_some() && self.is_on_host(**part);
        if let Some(part) = it.path[fixed.len()..].iter().find(is_held_by_host) {
            return self.host_array(*part);
        }
        let (part, role) = if !self.is_on_host(last) {
            self.check_unshared(it)?;
            if matches!(checker.kind(root), ExprKind::Global(_))
                && checker.host_memory(root) == Memory::Constant
            {
                return Ok(None);
            }
            (
                fixed
                    .iter()
                    .copied()
                    .rfind(|part| checker.deferred(*part).is_some())
                    .unwrap_or(root),
                Role::Data,
            )
        } else if self.changes(it) {
            return self.not_in_memory(it.id);
        } else {
            self.check_value(fixed)?;
            (last, Role::Value)
        };
        let is_dynamic = |id: &&ExprId| {
            checker.deferred(**id).is_some()
                && matches!(checker.ty(**id), Type::Class(_) | Type::Character(_))
        };
        if let Some(&id) = it.path[fixed.len()..].iter().find(is_dynamic) {
            let feature = "a polymorphic or character component that differs between the iterations of a `!$cuf` loop";
            return unsupported(checker.span(id), feature);
        }
        match checker.ty(part) {
            _ if checker.is_assumed_rank(part) => {
                unsupported(checker.span(part), "an assumed rank in a `!$cuf` loop")
            }
            ty @ (Type::Character(None) | Type::Class(None) | Type::Assumed | Type::Procedure) => {
                unsupported(
                    checker.span(part),
                    format!(
                        "`{}`, which is {}, in a `!$cuf` loop",
                        checker.text(part),
                        describe(ty)
                    ),
                )
            }
            _ => Ok(Some((part, role))),
        }
    }

    /// Checks that threads do not use a device scalar as a temporary, which they would all share.
    fn check_unshared(&self, it: &Use) -> Checked<()> {
        let (checker, root) = (self.checker, it.path[0]);
        let is_whole = |other: &&Use| other.path.len() == 1 && checker.rank(root) == 0;
        let written = self
            .meeting(root)
            .filter(is_whole)
            .find(|other| matches!(other.access, Access::Write | Access::Modify));
        match written
            .filter(|_| matches!(it.access, Access::Read | Access::Modify) && !self.is_serial)
        {
            Some(written) => {
                let text = checker.text(root);
                let message = format!(
                    "the iterations of this `!$cuf` loop share `{text}`, which they both assign and read, and it is not a reduction"
                );
                let help = format!(
                    "for a temporary, declare `{text}` with no CUDA attribute; to run the iterations in turn, use `<<<1, 1>>>`"
                );
                Err(Diagnostic::error(checker.span(it.id), message)
                    .label(checker.span(written.id), "assigned here")
                    .help(help)
                    .into())
            }
            None => Ok(()),
        }
    }

    /// Checks that host data can go by value: a scalar, or an array of fixed size that is within one.
    fn check_value(&self, fixed: &[ExprId]) -> Checked<()> {
        let checker = self.checker;
        let last = fixed[fixed.len() - 1];
        let array = fixed.iter().copied().rev().take_while(|part| checker.rank(*part) > 0).last();
        let is_within = |array: ExprId| array != fixed[0] && checker.deferred(array).is_none();
        let count = shape_count(checker.shape(last)).filter(|_| array.is_none_or(is_within));
        let Some(count) = count else { return self.host_array(array.unwrap_or(last)) };
        let bytes = checker.types.size_of(checker.ty(last)).saturating_mul(count);
        if bytes > VALUE_BYTES {
            let message = format!(
                "`{}` has {bytes} bytes in host memory, and a `!$cuf` loop can take at most {VALUE_BYTES}",
                checker.text(last)
            );
            return mistake(checker.span(last), message, "copy it to a `device` variable");
        }
        Ok(())
    }
}
