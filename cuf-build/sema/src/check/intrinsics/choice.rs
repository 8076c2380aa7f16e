//! Builds a function once for each way that its arguments can turn out at run time.
//!
//! So lowering meets neither a `dim=` that is not constant nor an argument that may be absent.

use super::matching::Fit;
use super::row::{Op, Role};
use crate::check::{Checked, Checker, unsupported};
use crate::typed::{Elemental, ExprId, ExprKind, Intrinsic, Shape, Type};
use crate::types::{INTEGER, LOGICAL};

/// How many arguments of one call may be absent. Each doubles the code.
const MAY_BE_ABSENT: usize = 8;

impl Checker<'_> {
    pub(super) fn every_form(&mut self, fit: &Fit) -> Checked<ExprId> {
        if !self.is_host() || matches!(fit.row.op, Op::Runtime) {
            return self.one_form(fit);
        }
        let may_be_absent = |index: &usize| {
            fit.wanted[*index].optional && fit.args[*index].is_some_and(|it| self.is_optional(it))
        };
        let doubtful: Vec<_> = (0..fit.args.len()).filter(may_be_absent).collect();
        if doubtful.len() > MAY_BE_ABSENT {
            let feature = format!("more than {MAY_BE_ABSENT} optional arguments of `{}`", fit.name);
            return unsupported(fit.span, feature);
        }
        self.present_or_not(fit, &doubtful)
    }

    fn present_or_not(&mut self, fit: &Fit, doubtful: &[usize]) -> Checked<ExprId> {
        let [index, rest @ ..] = doubtful else { return self.every_dim(fit) };
        let with = self.present_or_not(fit, rest)?;
        match self.present_or_not(&fit.with(*index, None), rest) {
            Ok(without) if self.rank(without) == self.rank(with) => {
                let present =
                    ExprKind::Intrinsic { op: Intrinsic::Present, args: vec![fit.args[*index]] };
                let present = self.leaf(present, LOGICAL, Shape::new(), fit.span);
                let [one, two] = [1, 2].map(|arm| self.integer_node(&INTEGER, arm, fit.span));
                let arm =
                    self.elemental(Elemental::Merge, &[one, two, present], &INTEGER, fit.span)?;
                Ok(self.choice(arm, vec![with, without], fit))
            }
            // The call has no such form, so the argument must be present.
            _ => Ok(with),
        }
    }

    fn every_dim(&mut self, fit: &Fit) -> Checked<ExprId> {
        let index = fit.wanted.iter().position(|arg| arg.role == Role::Dim);
        let (Some(index), Some(array)) = (index, fit.args.first().copied().flatten()) else {
            return self.one_form(fit);
        };
        let varies = |dim: &ExprId| self.known(*dim).is_none() && !self.is_assumed_rank(array);
        let Some(dim) = fit.args[index].filter(varies) else { return self.one_form(fit) };
        let lacks_last = self.is_assumed_size(array) && fit.name != "lbound";
        let dims = (self.dims_of(fit.name, array) - usize::from(lacks_last)).max(1);
        let arm = |number: usize| {
            let number = self.integer_node(&INTEGER, number as i64, self.span(dim));
            self.one_form(&fit.with(index, Some(number)))
        };
        let arms = (1..=dims).map(arm).collect::<Checked<_>>()?;
        Ok(self.choice(dim, arms, fit))
    }

    /// The arms have one rank, and one type but for the length of text.
    fn choice(&mut self, index: ExprId, arms: Vec<ExprId>, fit: &Fit) -> ExprId {
        let (mut ty, mut shape) = (self.ty(arms[0]).clone(), self.shape(arms[0]).clone());
        for arm in &arms {
            if *self.ty(*arm) != ty && matches!(ty, Type::Character(_)) {
                ty = Type::Character(None);
            }
            for (extent, own) in shape.iter_mut().zip(self.shape(*arm)) {
                *extent = extent.filter(|_| extent == own);
            }
        }
        self.leaf(ExprKind::Choice { index, arms }, ty, shape, fit.span)
    }
}
