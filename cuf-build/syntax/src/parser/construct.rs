//! The executable constructs.

use super::nesting::{Construct, Doubt};
use super::{Head, Parser, fail};
use crate::ast::{
    Arg, ArgValue, Arm, Block, CaseValue, Concurrent, DoControl, ExprId, KernelDo, Locality, Name,
    Range, RankGuard, Stmt, StmtKind, TypeGuard,
};
use crate::{Diagnostic, Outcome};

pub(super) const STATUS: &[&str] = &["stat", "errmsg"];

impl Parser<'_> {
    /// Adds the executable statement or construct that is next to `block`.
    pub(super) fn executable(&mut self, block: &mut Block) {
        let mut kernel = None;
        if self.head == Head::KernelDo {
            let span = self.span;
            kernel = self.statement(Self::kernel_do).map(Box::new);
            while self.head == Head::Directive {
                self.executable(block);
            }
            if self.head != Head::Open(Construct::Do) {
                let error =
                    Diagnostic::error(span, "`!$cuf kernel do` must stand just before a `do` loop");
                // If the `do` line is missing, its `end do` is not a second mistake.
                self.raise_doubt(Doubt::Procedure);
                return self.report(error);
            }
        }
        let (head, label, name, span) = (self.head, self.label, self.name.clone(), self.span);
        let Some(construct) = head.opens() else {
            let kind = self.statement(|p| p.action(head));
            return block.extend(kind.map(|kind| Stmt { kind, label, name, span }));
        };
        self.push(construct);
        let mut after = Vec::new();
        let kind = match construct {
            Construct::Do => self.do_loop(kernel),
            Construct::If => self.if_construct(&mut after),
            Construct::Select => self.select(&mut after),
            Construct::Where => self.where_construct(&mut after),
            Construct::Forall => {
                let (header, body) = self.simple(Self::concurrent_header);
                header.map(|header| StmtKind::Forall { header: Box::new(header), body })
            }
            Construct::Associate => {
                let (names, body) = self.simple(|p| p.parenthesized(|p| p.list(Self::association)));
                names.map(|names| StmtKind::Associate { names, body })
            }
            Construct::Critical => {
                let (specs, body) = self.simple(Self::status);
                specs.map(|specs| StmtKind::Critical { specs, body })
            }
            Construct::Team => self.change_team(),
            _ => self.block_construct(),
        };
        block.extend(kind.map(|kind| Stmt { kind, label, name, span }));
        block.append(&mut after);
    }

    /// A construct with one block.
    fn simple<T>(&mut self, opening: impl FnOnce(&mut Self) -> Outcome<T>) -> (Option<T>, Block) {
        let opening = self.statement(opening);
        let mut body = self.block();
        self.close(&mut body);
        (opening, body)
    }

    /// The branch that the current statement opens.
    fn arm<T>(&mut self, test: impl FnOnce(&mut Self) -> Outcome<T>) -> Option<Arm<T>> {
        let (span, is_first) = (self.span, self.head.opens().is_some());
        let test = self.statement(|p| {
            let test = test(p)?;
            if is_first { Ok(test) } else { p.branch_name().map(|()| test) }
        });
        let body = self.block();
        test.map(|test| Arm { test, body, span })
    }

    /// The branches of an `if` or `where`. One with no test must be the last.
    fn conditional_arms(
        &mut self,
        construct: Construct,
        test: fn(&mut Self) -> Outcome<Option<ExprId>>,
    ) -> Vec<Arm<Option<ExprId>>> {
        let mut arms = Vec::from_iter(self.arm(test));
        while self.head.divides() == Some(construct) {
            if let Some(last) = arms.last().filter(|last| last.test.is_none()) {
                let error = Diagnostic::error(
                    self.span,
                    "no branch may follow the one that takes all other cases",
                );
                self.complain(Doubt::Procedure, error.label(last.span, "that is this one"));
            }
            arms.extend(self.arm(test));
        }
        arms
    }

    fn if_construct(&mut self, after: &mut Block) -> Option<StmtKind> {
        let branches = self.conditional_arms(Construct::If, |p| {
            if p.head == Head::Else {
                return Ok(None);
            }
            let condition = p.parenthesized(Self::expr)?;
            p.cursor.expect_keyword("then")?;
            Ok(Some(condition))
        });
        self.close(after);
        let (mut arms, mut otherwise) = (Vec::new(), None);
        for Arm { test, body, span } in branches {
            match test {
                Some(test) => arms.push(Arm { test, body, span }),
                None => otherwise = Some(body),
            }
        }
        (!arms.is_empty()).then_some(StmtKind::If { arms, otherwise })
    }

    fn where_construct(&mut self, after: &mut Block) -> Option<StmtKind> {
        let arms = self.conditional_arms(Construct::Where, |p| {
            let has_mask = p.head != Head::ElseWhere || p.cursor.is_at("(");
            has_mask.then(|| p.parenthesized(Self::expr)).transpose()
        });
        self.close(after);
        arms.first()?.test.map(|_| StmtKind::Where(arms))
    }

    fn select(&mut self, after: &mut Block) -> Option<StmtKind> {
        let head = self.head;
        let opening = self.statement(|p| {
            p.parenthesized(|p| {
                let name = if head == Head::SelectCase { None } else { p.cursor.eat_name_arrow() };
                Ok((name, p.expr()?))
            })
        });
        self.directives();
        if !self.is_at_boundary() {
            let error = Diagnostic::error(
                self.span,
                "a statement cannot come before the first branch of `select`",
            );
            self.complain(Doubt::Procedure, error);
            self.block();
        }
        let kind = match head {
            Head::SelectCase => {
                let arms = self.select_arms(Self::case_values);
                opening.map(|(_, selector)| StmtKind::SelectCase { selector, arms })
            }
            Head::SelectRank => {
                let arms = self.select_arms(Self::rank_guard);
                opening.map(|(name, selector)| StmtKind::SelectRank { name, selector, arms })
            }
            _ => {
                let arms = self.select_arms(Self::type_guard);
                opening.map(|(name, selector)| StmtKind::SelectType { name, selector, arms })
            }
        };
        self.close(after);
        kind
    }

    fn select_arms<T>(&mut self, test: fn(&mut Self) -> Outcome<T>) -> Vec<Arm<T>> {
        let (mut arms, mut default) = (Vec::new(), None);
        while self.head.divides() == Some(Construct::Select) {
            if matches!(self.head, Head::CaseDefault | Head::ClassDefault | Head::RankDefault)
                && let Some(first) = default.replace(self.span)
            {
                let error = Diagnostic::error(self.span, "a `select` can have only one default");
                self.complain(Doubt::Procedure, error.label(first, "the first is here"));
            }
            arms.extend(self.arm(test));
        }
        arms
    }

    fn case_values(&mut self) -> Outcome<Vec<CaseValue>> {
        let value = |p: &mut Self| {
            let start = p.cursor.at;
            match p.expr_or_range()? {
                ArgValue::Expr(value) => Ok(CaseValue::Value(value)),
                ArgValue::Range(range @ Range { lower, upper, stride: None })
                    if lower.or(upper).is_some() =>
                {
                    Ok(CaseValue::Range(range))
                }
                _ => fail(
                    p.cursor.span_from(start),
                    "a range of cases needs a bound, and takes no stride",
                ),
            }
        };
        match self.head {
            Head::Case => self.parenthesized(|p| p.list(value)),
            Head::CaseDefault => Ok(Vec::new()),
            _ => fail(self.span, "expected `case`"),
        }
    }

    fn rank_guard(&mut self) -> Outcome<RankGuard> {
        match self.head {
            Head::Rank => self.parenthesized(|p| match p.cursor.eat("*") {
                true => Ok(RankGuard::AssumedSize),
                false => p.expr().map(RankGuard::Rank),
            }),
            Head::RankDefault => Ok(RankGuard::Default),
            _ => fail(self.span, "expected `rank`"),
        }
    }

    fn type_guard(&mut self) -> Outcome<TypeGuard> {
        match self.head {
            Head::TypeIs => self.parenthesized(Self::bare_type).map(TypeGuard::Type),
            Head::ClassIs => self.parenthesized(Self::bare_type).map(TypeGuard::Class),
            Head::ClassDefault => Ok(TypeGuard::Default),
            _ => fail(self.span, "expected `type is`, `class is` or `class default`"),
        }
    }

    fn do_loop(&mut self, kernel: Option<Box<KernelDo>>) -> Option<StmtKind> {
        let (control, body) = self.simple(Self::do_control);
        Some(StmtKind::Do { control: control?, kernel, body })
    }

    fn do_control(&mut self) -> Outcome<DoControl> {
        let until = self.cursor.is_at_digit().then(|| self.cursor.label()).transpose()?;
        if let Some(open) = self.open.last_mut() {
            open.until = until;
        }
        if self.cursor.is_done() {
            return Ok(DoControl::Forever);
        }
        self.cursor.eat(",");
        if self.cursor.is_at_keyword_value() {
            self.loop_control(",").map(DoControl::Counted)
        } else if self.cursor.eat_keyword("while") {
            self.parenthesized(Self::expr).map(DoControl::While)
        } else if self.cursor.eat_keyword("concurrent") {
            let mut header = self.concurrent_header()?;
            while !self.cursor.is_done() {
                header.locality.push(self.locality()?);
            }
            Ok(DoControl::Concurrent(Box::new(header)))
        } else {
            Err(self.cursor.expected("`name = start, end`, `while` or `concurrent`"))
        }
    }

    pub(super) fn concurrent_header(&mut self) -> Outcome<Concurrent> {
        self.parenthesized(|p| {
            let ty = p.type_and_colons()?;
            let (mut controls, mut mask) = (vec![p.loop_control(":")?], None);
            while mask.is_none() && p.cursor.eat(",") {
                match p.cursor.is_at_keyword_value() {
                    true => controls.push(p.loop_control(":")?),
                    false => mask = Some(p.expr()?),
                }
            }
            Ok(Concurrent { ty, controls, mask, locality: Vec::new() })
        })
    }

    fn locality(&mut self) -> Outcome<Locality> {
        let lists = [
            ("local", Locality::Local as fn(_) -> _),
            ("local_init", Locality::LocalInit),
            ("shared", Locality::Shared),
        ];
        if let Some(make) = self.cursor.eat_one_of(&lists) {
            self.parenthesized(Self::names).map(make)
        } else if self.cursor.eat_keyword("default") {
            self.parenthesized(|p| p.cursor.expect_keyword("none")).map(|()| Locality::DefaultNone)
        } else {
            let reduction = self.reduction()?.map(Locality::Reduce);
            reduction.ok_or_else(|| {
                self.cursor.expected("`local`, `local_init`, `shared`, `reduce` or `default`")
            })
        }
    }

    fn association(&mut self) -> Outcome<(Name, ExprId)> {
        let name = self.cursor.name()?;
        self.cursor.expect("=>")?;
        Ok((name, self.expr()?))
    }

    fn block_construct(&mut self) -> Option<StmtKind> {
        let opening = self.statement(|_| Ok(()));
        let mut decls = Vec::new();
        let mut body = self.declarations_and_body(&mut decls);
        self.close(&mut body);
        opening.map(|()| StmtKind::Block { decls, body })
    }

    fn change_team(&mut self) -> Option<StmtKind> {
        let mut team = None;
        let item = |p: &mut Self| {
            if team.is_none() {
                team = Some(p.expr()?);
                return Ok(None);
            }
            let coarray = p.shaped_entity()?;
            p.cursor.expect("=>")?;
            Ok(Some((coarray, p.expr()?)))
        };
        let opening = self.statement(|p| p.parenthesized(|p| p.objects_and_specs(item, STATUS)));
        let mut body = self.block();
        let end_specs = self.close_with(&mut body, Self::status).unwrap_or_default();
        let (coarrays, specs) = opening?;
        let coarrays = coarrays.into_iter().flatten().collect();
        Some(StmtKind::ChangeTeam { team: team?, coarrays, specs, body, end_specs })
    }

    /// `[([stat=s][, errmsg=m])]`.
    fn status(&mut self) -> Outcome<Vec<Arg>> {
        let specs =
            |p: &mut Self| if p.cursor.is_at(")") { Ok(Vec::new()) } else { p.specs(STATUS) };
        Ok(self.if_at("(", |p| p.parenthesized(specs))?.unwrap_or_default())
    }
}
