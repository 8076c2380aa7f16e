//! Recognizes the statements that may be a step of a reduction.

use crate::check::Checker;
use crate::typed::{
    BinaryOp, Combine, Elemental, ExprId, ExprKind, Intrinsic, Stmt, StmtKind, Type,
};

/// A statement that combines something into the scalar that it assigns.
#[derive(Clone, Copy)]
pub(super) struct Update {
    pub op: Combine,
    /// Where it reads that scalar.
    pub read: Option<ExprId>,
}

impl Checker<'_> {
    /// `s = s + x` and its kin, with `s` anywhere that lets the terms be regrouped. Any other assignment is
    /// a `Latest`, unless it only takes a result that Fortran gives no way to drop.
    pub(super) fn update_by(&self, target: ExprId, value: ExprId) -> Option<Update> {
        let is_plain = matches!(
            self.ty(target),
            Type::Integer(_) | Type::Real(_) | Type::Complex(_) | Type::Logical(_)
        );
        if !is_plain || self.rank(target) > 0 {
            return None;
        }
        let mut inner = value;
        while let ExprKind::Convert(operand) = self.kind(inner) {
            inner = *operand;
        }
        match (self.operand_of(target, value), self.kind(inner)) {
            (Some((Some(op), read)), _) => Some(Update { op, read: Some(read) }),
            (_, ExprKind::Intrinsic { op: Intrinsic::Device(_), .. }) => None,
            _ => Some(Update { op: Combine::Latest, read: None }),
        }
    }

    /// Where `target` is in `value`, and the one operation that is applied on the way from there.
    fn operand_of(&self, target: ExprId, value: ExprId) -> Option<(Option<Combine>, ExprId)> {
        if self.is_same_expr(target, value) {
            return Some((None, value));
        }
        let same_sort = |operand| {
            std::mem::discriminant(self.ty(operand)) == std::mem::discriminant(self.ty(value))
        };
        let (op, operands) = match *self.kind(value) {
            ExprKind::Paren(operand) => return self.operand_of(target, operand),
            ExprKind::Convert(operand) if same_sort(operand) => {
                return self.operand_of(target, operand);
            }
            ExprKind::Binary(op, left, right) => match op {
                BinaryOp::Add => (Combine::Sum, vec![left, right]),
                BinaryOp::Subtract => (Combine::Sum, vec![left]),
                BinaryOp::Multiply => (Combine::Product, vec![left, right]),
                BinaryOp::Divide if !matches!(self.ty(value), Type::Integer(_)) => {
                    (Combine::Product, vec![left])
                }
                BinaryOp::And => (Combine::And, vec![left, right]),
                BinaryOp::Or => (Combine::Or, vec![left, right]),
                BinaryOp::Eqv => (Combine::Eqv, vec![left, right]),
                BinaryOp::Neqv => (Combine::Xor, vec![left, right]),
                _ => return None,
            },
            ExprKind::Intrinsic { op: Intrinsic::Elemental(op), ref args } => {
                let op = match op {
                    Elemental::Max => Combine::Max,
                    Elemental::Min => Combine::Min,
                    Elemental::And => Combine::And,
                    Elemental::Or => Combine::Or,
                    Elemental::Xor => Combine::Xor,
                    _ => return None,
                };
                (op, args.iter().flatten().copied().collect())
            }
            _ => return None,
        };
        let (inner, read) =
            operands.into_iter().find_map(|operand| self.operand_of(target, operand))?;
        inner.is_none_or(|inner| inner == op).then_some((Some(op), read))
    }

    /// `if (x > m) m = x` and its kin: the target, the value and the update.
    pub(super) fn guarded_extremum(
        &self,
        condition: ExprId,
        body: &[Stmt],
    ) -> Option<(ExprId, ExprId, Update)> {
        let [Stmt { kind: StmtKind::Assign { target, value }, .. }] = *body else { return None };
        let (low, high) = match *self.kind(condition) {
            ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, low, high) => (low, high),
            ExprKind::Binary(BinaryOp::Gt | BinaryOp::Ge, high, low) => (low, high),
            _ => return None,
        };
        let is_form = |&(_, read, other): &_| {
            self.is_same_expr(read, target) && self.is_same_expr(other, value)
        };
        let (op, read, _) =
            [(Combine::Max, low, high), (Combine::Min, high, low)].into_iter().find(is_form)?;
        Some((target, value, Update { op, read: Some(read) }))
    }
}
