//! `select type`, `select rank` and `select case` on text, each as an `If` over a selector that is
//! evaluated once.

use std::cmp::Reverse;

use cuf_syntax::{Span, ast};

use super::frame::Facts;
use super::{Checked, Checker, error};
use crate::interface::Entity;
use crate::limits;
use crate::typed::{
    BinaryOp, Bounds, Deferred, ExprId, ExprKind, Inquiry, Intrinsic, Stmt, StmtKind, Storage,
    Type, Variable,
};
use crate::types::{INTEGER, LOGICAL, declared_name, describe};

/// The arms of a construct in the order that they are tried. The default has no test.
type Arms = Vec<(Option<ExprId>, Vec<Stmt>)>;

impl<'a> Checker<'a> {
    /// The name by which the arms know the selector.
    fn associate_name(
        &self,
        alias: Option<&'a ast::Name>,
        selector: ast::ExprId,
    ) -> Checked<&'a ast::Name> {
        match (alias, &self.file[selector].kind) {
            (Some(name), _) | (None, ast::ExprKind::Name(name)) => Ok(name),
            _ => error(
                self.file[selector].span,
                "this selector needs a name, as in `name => selector`",
            ),
        }
    }

    /// An arm in which `name` is this variable.
    fn guarded(
        &mut self,
        name: &'a ast::Name,
        variable: Variable,
        facts: Facts,
        body: &'a [ast::Stmt],
    ) -> Checked<Vec<Stmt>> {
        let kind = self.scoped(None, |this| {
            // An arm that tells nothing new of an assumed rank has the selector itself, since a name of
            // its type with no dimensions is a scalar.
            let same = match variable.storage {
                Storage::Associate(selector)
                    if facts.assumed_rank && *this.ty(selector) == variable.ty =>
                {
                    Some(this.kind(selector))
                }
                _ => None,
            };
            let var = match same {
                Some(ExprKind::Var(var)) => *var,
                _ => this.add_variable(this.scope, variable, facts),
            };
            this.bind(this.scope, name, Entity::Local(var));
            Ok(this.block(body))
        })?;
        Ok(vec![Stmt { kind, span: name.span }])
    }

    pub fn select_type(
        &mut self,
        alias: Option<&'a ast::Name>,
        selector: ast::ExprId,
        sources: &'a [ast::Arm<ast::TypeGuard>],
        span: Span,
    ) -> Checked<Vec<Stmt>> {
        let (name, selector) = (self.associate_name(alias, selector)?, self.operand(selector)?);
        let declared = self.ty(selector).clone();
        self.expect(selector, matches!(declared, Type::Class(_)), "a polymorphic value")?;
        let facts = self.whole_variable(selector).map_or(Facts::default(), |(_, facts)| Facts {
            assumed_size: facts.assumed_size,
            assumed_rank: facts.assumed_rank,
            ..Facts::default()
        });
        let selector =
            if self.whole_variable(selector).is_some() { selector } else { self.once(selector) };
        let mut arms = Vec::new();
        for arm in sources {
            let guard = match &arm.test {
                ast::TypeGuard::Default => None,
                ast::TypeGuard::Type(spec) => Some(self.type_spec(spec)?),
                ast::TypeGuard::Class(ast::TypeSpec {
                    kind: ast::TypeKind::Derived { name, .. },
                    ..
                }) => Some(Type::Class(Some(self.type_named(name)?))),
                ast::TypeGuard::Class(spec) => {
                    return error(spec.span, "`class is` needs a derived type");
                }
            };
            let guard = guard
                .map(|ty| if let Type::Character(_) = ty { Type::Character(None) } else { ty });
            if let Some(guard) =
                guard.as_ref().filter(|guard| !self.types.is_compatible(&declared, guard))
            {
                return error(
                    arm.span,
                    format!("{} can never be {}", describe(&declared), describe(guard)),
                );
            }
            // An exact type is tried first, and then each class before those that it extends.
            let priority = match &guard {
                Some(ty @ Type::Class(_)) => {
                    declared_name(ty).map_or(0, |name| self.types.lineage(name).count())
                }
                _ => usize::MAX,
            };
            let test = guard.clone().map(|ty| {
                self.leaf(ExprKind::HasType(selector, ty), LOGICAL, Vec::new(), arm.span)
            });
            let variable = self.scalar_variable(
                name.as_str(),
                name.span,
                guard.unwrap_or(declared.clone()),
                Storage::Associate(selector),
            );
            arms.push((Reverse(priority), (test, self.guarded(name, variable, facts, &arm.body)?)));
        }
        arms.sort_by_key(|(priority, _)| *priority);
        Ok(first_of(arms.into_iter().map(|(_, arm)| arm).collect(), span))
    }

    pub fn select_rank(
        &mut self,
        alias: Option<&'a ast::Name>,
        selector: ast::ExprId,
        sources: &'a [ast::Arm<ast::RankGuard>],
        span: Span,
    ) -> Checked<Vec<Stmt>> {
        let (name, selector) = (self.associate_name(alias, selector)?, self.operand(selector)?);
        if !self.is_assumed_rank(selector) {
            return error(
                self.span(selector),
                format!("`{}` does not have an assumed rank", self.text(selector)),
            );
        }
        let ask = |this: &mut Self, inquiry, ty| {
            this.leaf(
                ExprKind::Intrinsic { op: Intrinsic::Inquiry(inquiry), args: vec![Some(selector)] },
                ty,
                Vec::new(),
                span,
            )
        };
        let mut arms = Vec::new();
        for arm in sources {
            let (mut facts, sizeless) =
                (Facts::default(), ask(self, Inquiry::IsAssumedSize, LOGICAL));
            let (test, rank) = match arm.test {
                ast::RankGuard::Default => {
                    facts.assumed_rank = true;
                    (None, 0)
                }
                ast::RankGuard::AssumedSize => {
                    facts.assumed_size = true;
                    (Some(sizeless), 1)
                }
                ast::RankGuard::Rank(rank) => {
                    let rank = self.constant_integer(rank)?;
                    if !(0..=limits::RANK as i64).contains(&rank) {
                        return error(
                            arm.span,
                            format!("a rank must be from 0 to {}", limits::RANK),
                        );
                    }
                    let (actual, wanted) = (
                        ask(self, Inquiry::Rank, INTEGER),
                        self.integer_node(&INTEGER, rank, arm.span),
                    );
                    let equal = self.binary(BinaryOp::Eq, actual, wanted, arm.span)?;
                    let sized = self.leaf(ExprKind::Not(sizeless), LOGICAL, Vec::new(), arm.span);
                    let equal = self.convert(equal, &LOGICAL)?;
                    (Some(self.binary(BinaryOp::And, equal, sized, arm.span)?), rank as u8)
                }
            };
            let variable = Variable {
                dims: vec![Bounds { lower: None, upper: None }; rank.into()],
                deferred: self.deferred(selector).map(|deferred| Deferred { rank, ..deferred }),
                ..self.scalar_variable(
                    name.as_str(),
                    name.span,
                    self.ty(selector).clone(),
                    Storage::Associate(selector),
                )
            };
            arms.push((test, self.guarded(name, variable, facts, &arm.body)?));
        }
        Ok(first_of(arms, span))
    }

    pub fn select_text(
        &mut self,
        selector: ExprId,
        sources: &'a [ast::Arm<Vec<ast::CaseValue>>],
        span: Span,
    ) -> Checked<Vec<Stmt>> {
        self.expect_scalar(selector)?;
        let (selector, mut arms) = (self.once(selector), Arms::new());
        for arm in sources {
            let mut test = None;
            for value in &arm.test {
                let limits = match *value {
                    ast::CaseValue::Value(value) => {
                        [(BinaryOp::Eq, Some(value)), (BinaryOp::Eq, None)]
                    }
                    ast::CaseValue::Range(range) => {
                        [(BinaryOp::Ge, range.lower), (BinaryOp::Le, range.upper)]
                    }
                };
                let mut within = None;
                for (op, limit) in limits {
                    let Some(limit) = limit else { continue };
                    let limit = self.expr(limit)?;
                    self.expect(limit, matches!(self.ty(limit), Type::Character(_)), "a string")?;
                    self.constant(self.expect_scalar(limit)?)?;
                    let compared = self.binary(op, selector, limit, arm.span)?;
                    within = self.joined(BinaryOp::And, within, Some(compared))?;
                }
                test = self.joined(BinaryOp::Or, test, within)?;
            }
            arms.push((test, self.block(&arm.body)));
        }
        Ok(first_of(arms, span))
    }

    fn joined(
        &mut self,
        op: BinaryOp,
        left: Option<ExprId>,
        right: Option<ExprId>,
    ) -> Checked<Option<ExprId>> {
        match left.zip(right) {
            Some((left, right)) => self.binary(op, left, right, self.span(right)).map(Some),
            None => Ok(left.or(right)),
        }
    }
}

fn first_of(all: Arms, span: Span) -> Vec<Stmt> {
    let (mut arms, mut otherwise) = (Vec::new(), Vec::new());
    for (test, body) in all {
        match test {
            Some(test) => arms.push((test, body)),
            None => otherwise = body,
        }
    }
    if arms.is_empty() {
        otherwise
    } else {
        vec![Stmt { kind: StmtKind::If { arms, otherwise }, span }]
    }
}
