//! Expressions by precedence climbing, designators, arguments and implied loops.

use super::{Parser, fail};
use crate::ast::{Arg, ArgValue, Expr, ExprId, ExprKind, LoopControl, Operator, Range};
use crate::text::dotted_word;
use crate::{Diagnostic, Outcome, limits};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Defined,
    Equivalence,
    Or,
    And,
    Not,
    Comparison,
    Concat,
    Sum,
    Product,
    Power,
    Primary,
}

/// The level of a binary operator, and the least that its right operand may have.
fn levels(op: &Operator) -> Option<(Level, Level)> {
    use Operator::*;
    Some(match op {
        Defined(name) if name != ".xor." => (Level::Defined, Level::Equivalence),
        Eqv | Neqv | Defined(_) => (Level::Equivalence, Level::Or),
        Or => (Level::Or, Level::And),
        And => (Level::And, Level::Not),
        Eq | Ne | Lt | Le | Gt | Ge => (Level::Comparison, Level::Concat),
        Concat => (Level::Concat, Level::Sum),
        Add | Sub => (Level::Sum, Level::Product),
        Mul | Div => (Level::Product, Level::Power),
        Pow => (Level::Power, Level::Power),
        Not => return None,
    })
}

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> Outcome<ExprId> {
        self.binding_at_least(Level::Defined)
    }

    /// A constant of a `data` statement, where `*` and `/` are punctuation.
    pub(super) fn signed_primary(&mut self) -> Outcome<ExprId> {
        self.binding_at_least(Level::Primary)
    }

    /// `keyword = expression`.
    pub(super) fn keyword_value(&mut self, keyword: &str) -> Outcome<ExprId> {
        self.cursor.expect_keyword(keyword)?;
        self.cursor.expect("=")?;
        self.expr()
    }

    /// A name with its subscripts and components.
    pub(super) fn variable(&mut self) -> Outcome<ExprId> {
        self.variable_until(|_| false)
    }

    /// A variable, less the first brackets at which `stop` holds and all that follows them.
    pub(super) fn variable_until(&mut self, stop: fn(&Self) -> bool) -> Outcome<ExprId> {
        self.nested(|p| {
            let start = p.cursor.at;
            let name = p.cursor.name()?;
            let base = p.alloc(ExprKind::Name(name), start)?;
            p.selectors(base, start, stop)
        })
    }

    /// Whether the brackets that are next are the last part of a variable.
    pub(super) fn is_at_last_brackets(&self) -> bool {
        let mut ahead = self.cursor;
        while ahead.skip_group() {}
        !ahead.is_at("%")
    }

    /// `(args)`, which may be empty.
    pub(super) fn args(&mut self) -> Outcome<Vec<Arg>> {
        self.parenthesized_list(Self::arg)
    }

    pub(super) fn parenthesized_list<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Outcome<T>,
    ) -> Outcome<Vec<T>> {
        self.parenthesized(|p| if p.cursor.is_at(")") { Ok(Vec::new()) } else { p.list(item) })
    }

    pub(super) fn arg(&mut self) -> Outcome<Arg> {
        let start = self.cursor.at;
        let keyword = self.cursor.eat_keyword_equals();
        let value = if self.cursor.eat("*") {
            if self.cursor.is_at_digit() {
                ArgValue::Label(self.cursor.label()?)
            } else {
                ArgValue::Star
            }
        } else if self.cursor.eat("%") {
            let table = [("val", ArgValue::ByValue as fn(_) -> _), ("ref", ArgValue::ByReference)];
            let make = self
                .cursor
                .eat_one_of(&table)
                .ok_or_else(|| self.cursor.expected("`val` or `ref`"))?;
            make(self.parenthesized(Self::expr)?)
        } else {
            self.expr_or_range()?
        };
        Ok(Arg { keyword, value, span: self.cursor.span_from(start) })
    }

    pub(super) fn expr_or_range(&mut self) -> Outcome<ArgValue> {
        let lower = (!self.cursor.is_at(":")).then(|| self.expr()).transpose()?;
        if let Some(expr) = lower.filter(|_| !self.cursor.is_at(":")) {
            return Ok(ArgValue::Expr(expr));
        }
        self.cursor.advance(1);
        let upper =
            (!self.is_at_item_end() && !self.cursor.is_at(":")).then(|| self.expr()).transpose()?;
        Ok(ArgValue::Range(Range { lower, upper, stride: self.if_eat(":", Self::expr)? }))
    }

    pub(super) fn is_at_item_end(&self) -> bool {
        matches!(self.cursor.bytes(), [] | [b',' | b')' | b']', ..])
    }

    /// `item`, or an implied loop over such items.
    pub(super) fn item_or_loop(
        &mut self,
        item: fn(&mut Self) -> Outcome<ExprId>,
    ) -> Outcome<ExprId> {
        if !self.is_at_implied_loop() {
            return item(self);
        }
        let start = self.cursor.at;
        self.nested(|p| {
            let kind = p.parenthesized(|p| {
                let mut items = Vec::new();
                while items.is_empty()
                    || !(p.cursor.is_at_keyword_value() || p.cursor.is_at_type_and_colons())
                {
                    items.push(p.item_or_loop(item)?);
                    p.cursor.expect(",")?;
                }
                let ty = p.type_and_colons()?.map(Box::new);
                Ok(ExprKind::ImpliedDo { items, ty, control: Box::new(p.loop_control(",")?) })
            })?;
            p.alloc(kind, start)
        })
    }

    /// `var = start, end[, step]`, with `separator` for the commas.
    pub(super) fn loop_control(&mut self, separator: &str) -> Outcome<LoopControl> {
        let var = self.cursor.name()?;
        self.cursor.expect("=")?;
        let start = self.expr()?;
        self.cursor.expect(separator)?;
        Ok(LoopControl { var, start, end: self.expr()?, step: self.if_eat(separator, Self::expr)? })
    }

    /// The operator that is next, and its length.
    pub(super) fn peek_operator(&self) -> Option<(Operator, usize)> {
        Some(match self.cursor.bytes() {
            [b'+', ..] => (Operator::Add, 1),
            [b'-', ..] => (Operator::Sub, 1),
            [b'*', b'*', ..] => (Operator::Pow, 2),
            [b'*', ..] => (Operator::Mul, 1),
            [b'/', b'/', ..] => (Operator::Concat, 2),
            [b'/', b'=', ..] | [b'<', b'>', ..] => (Operator::Ne, 2),
            [b'/', ..] => (Operator::Div, 1),
            [b'=', b'=', ..] => (Operator::Eq, 2),
            [b'<', b'<', ..] | [b'>', b'>', ..] => return None,
            [b'<', b'=', ..] => (Operator::Le, 2),
            [b'<', ..] => (Operator::Lt, 1),
            [b'>', b'=', ..] => (Operator::Ge, 2),
            [b'>', ..] => (Operator::Gt, 1),
            [b'.', ..] => {
                let word = dotted_word(self.cursor.rest(), 0)?;
                (dotted_operator(word)?, word.len())
            }
            _ => return None,
        })
    }

    /// Runs the production of an operand, counting it against the limits on depth and height.
    pub(super) fn nested(
        &mut self,
        production: impl FnOnce(&mut Self) -> Outcome<ExprId>,
    ) -> Outcome<ExprId> {
        if self.depth >= limits::NESTING {
            let message = format!("this expression is nested more than {} deep", limits::NESTING);
            return fail(self.cursor.next_span(), message);
        }
        let siblings = std::mem::take(&mut self.height);
        self.depth += 1;
        let expr = production(self);
        self.depth -= 1;
        self.height = self.height.max(siblings);
        expr
    }

    /// Adds the expression that runs from `start` to the cursor.
    pub(super) fn alloc(&mut self, kind: ExprKind, start: usize) -> Outcome<ExprId> {
        self.height += 1;
        if self.height > limits::EXPRESSION_HEIGHT {
            let message = format!(
                "this expression chains more than {} operations",
                limits::EXPRESSION_HEIGHT
            );
            let error = Diagnostic::error(self.cursor.next_span(), message);
            return Err(error.help("split it over several statements").into());
        }
        Ok(self.file.exprs.alloc(Expr { kind, span: self.cursor.span_from(start) }))
    }

    fn binding_at_least(&mut self, least: Level) -> Outcome<ExprId> {
        self.nested(|p| {
            let start = p.cursor.at;
            let mut left = p.unary(least)?;
            let mut compared = false;
            while let Some((op, length)) = p.peek_operator()
                && let Some((level, right_level)) = levels(&op)
                && level >= least
                && !p.is_at_constructor_end()
            {
                let op_span = p.cursor.after(length).span_from(p.cursor.at);
                if level == Level::Comparison && std::mem::replace(&mut compared, true) {
                    let error = Diagnostic::error(op_span, "comparisons cannot be chained");
                    return Err(error
                        .help("write each in full, and join them with `.and.`")
                        .into());
                }
                p.cursor.advance(length);
                let right = p.binding_at_least(right_level)?;
                left = p.alloc(ExprKind::Binary { op, op_span, left, right }, start)?;
            }
            Ok(left)
        })
    }

    /// A sign may follow another operator, as in `a * -b`. It then takes no more than that operator would.
    fn unary(&mut self, least: Level) -> Outcome<ExprId> {
        let (op, length, level) = match self.peek_operator() {
            Some((op @ (Operator::Add | Operator::Sub), length)) => (op, length, Level::Product),
            Some((op @ Operator::Not, length)) => (op, length, Level::Not),
            Some((op @ Operator::Defined(_), length)) => (op, length, Level::Primary),
            _ => return self.primary(),
        };
        let start = self.cursor.at;
        self.cursor.advance(length);
        let op_span = self.cursor.span_from(start);
        let operand = self.binding_at_least(level.max(least))?;
        self.alloc(ExprKind::Unary { op, op_span, operand }, start)
    }

    fn primary(&mut self) -> Outcome<ExprId> {
        let start = self.cursor.at;
        let kind = if let Some(literal) = self.literal()? {
            literal
        } else if let Some(name) = self.cursor.eat_name() {
            ExprKind::Name(name)
        } else if self.cursor.is_at("[") {
            self.enclosed(("[", "]"), Self::array_items)?
        } else if self.cursor.is_at("(/") {
            self.parenthesized(|p| p.enclosed(("/", "/"), Self::array_items))?
        } else if self.cursor.is_at("(") {
            self.parenthesized(|p| {
                let first = p.expr()?;
                Ok(p.if_eat(",", Self::expr)?
                    .map_or(ExprKind::Paren(first), |im| ExprKind::Complex(first, im)))
            })?
        } else {
            return Err(self.cursor.expected("an expression"));
        };
        let has_parts = matches!(kind, ExprKind::Name(_) | ExprKind::String { .. });
        let expr = self.alloc(kind, start)?;
        if has_parts { self.selectors(expr, start, |_| false) } else { Ok(expr) }
    }

    fn selectors(
        &mut self,
        mut base: ExprId,
        start: usize,
        stop: fn(&Self) -> bool,
    ) -> Outcome<ExprId> {
        loop {
            let kind = match self.cursor.bytes() {
                [b'%', ..] => {
                    self.cursor.advance(1);
                    ExprKind::Component { base, name: self.cursor.name()? }
                }
                [b'(', ..] if !stop(self) => ExprKind::Apply { base, args: self.args()? },
                [b'[', ..] if !stop(self) => ExprKind::Coindex {
                    base,
                    args: self.enclosed(("[", "]"), |p| p.list(Self::arg))?,
                },
                _ => return Ok(base),
            };
            base = self.alloc(kind, start)?;
        }
    }

    fn array_items(&mut self) -> Outcome<ExprKind> {
        let ty = self.type_and_colons()?.map(Box::new);
        let is_empty = ty.is_some() && (self.cursor.is_at("]") || self.is_at_constructor_end());
        let items = if is_empty { Vec::new() } else { self.list(|p| p.item_or_loop(Self::expr))? };
        Ok(ExprKind::Array { ty, items })
    }

    fn is_at_constructor_end(&self) -> bool {
        self.cursor.is_at("/") && self.cursor.after(1).is_at(")")
    }

    /// Whether parentheses are next that hold an `=` of their own.
    fn is_at_implied_loop(&self) -> bool {
        if !self.cursor.is_at("(") {
            return false;
        }
        let inside = self.cursor.after(1);
        let bytes = inside.bytes();
        inside.outer_bytes().any(|(at, byte)| {
            let is_comparison =
                || bytes.get(at + 1) == Some(&b'=') || at == 0 || b"=/<>".contains(&bytes[at - 1]);
            byte == b'=' && !is_comparison()
        })
    }
}

fn dotted_operator(word: &str) -> Option<Operator> {
    Some(match word {
        ".true." | ".false." => return None,
        ".eq." => Operator::Eq,
        ".ne." => Operator::Ne,
        ".lt." => Operator::Lt,
        ".le." => Operator::Le,
        ".gt." => Operator::Gt,
        ".ge." => Operator::Ge,
        ".not." => Operator::Not,
        ".and." => Operator::And,
        ".or." => Operator::Or,
        ".eqv." => Operator::Eqv,
        ".neqv." => Operator::Neqv,
        _ => Operator::Defined(word.to_owned()),
    })
}
