//! Evaluates the expression of `#if` after macro expansion: C's operators, and Fortran's spellings of them.

use super::define::Macros;
use super::token::Token;
use crate::text::{Text, dotted_word, is_word, skip, skip_blanks};
use crate::{Diagnostic, Outcome, Span, limits};

pub(super) fn evaluate(tokens: &[Token], macros: &Macros, directive: Span) -> Outcome<bool> {
    let mut text = Text::default();
    for token in tokens {
        text.push(&token.text, token.origin);
    }
    let mut condition = Condition { text: &text, at: 0, macros, directive };
    condition.advance(0);
    let value = condition.expression(0, true, 0)?;
    // Nothing but a Fortran comment can start with `!` here.
    if !condition.rest().is_empty() && !condition.eat("!") {
        return Err(condition.error("expected an operator in the condition"));
    }
    Ok(value != 0)
}

/// Spellings, precedence and meaning, a longer spelling before any that starts it. Values are wide enough
/// to hold both of C's 64-bit types, and `None` is overflow or division by zero.
type Operator = (&'static [&'static str], u8, Apply);

type Apply = fn(i128, i128) -> Option<i128>;

const OPERATORS: &[Operator] = &[
    (&[".eqv."], 1, |a, b| Some(((a != 0) == (b != 0)).into())),
    (&[".neqv.", ".xor."], 1, |a, b| Some(((a != 0) != (b != 0)).into())),
    (&["||", ".or."], OR, |a, b| Some((a != 0 || b != 0).into())),
    (&["&&", ".and."], AND, |a, b| Some((a != 0 && b != 0).into())),
    (&["|"], 4, |a, b| Some(a | b)),
    (&["^"], 5, |a, b| Some(a ^ b)),
    (&["&"], 6, |a, b| Some(a & b)),
    (&["==", ".eq."], 7, |a, b| Some((a == b).into())),
    (&["!=", "/=", ".ne."], 7, |a, b| Some((a != b).into())),
    (&["<<"], 9, |a, b| a.checked_shl(b.try_into().ok()?)),
    (&[">>"], 9, |a, b| a.checked_shr(b.try_into().ok()?)),
    (&["<=", ".le."], 8, |a, b| Some((a <= b).into())),
    (&[">=", ".ge."], 8, |a, b| Some((a >= b).into())),
    (&["<", ".lt."], 8, |a, b| Some((a < b).into())),
    (&[">", ".gt."], 8, |a, b| Some((a > b).into())),
    (&["+"], 10, i128::checked_add),
    (&["-"], 10, i128::checked_sub),
    (&["*"], 11, i128::checked_mul),
    (&["/"], 11, i128::checked_div),
    (&["%"], 11, i128::checked_rem),
];
const OR: u8 = 2;
const AND: u8 = 3;
const UNARY: u8 = 12;

struct Condition<'a> {
    text: &'a Text,
    at: usize,
    macros: &'a Macros,
    directive: Span,
}

impl<'a> Condition<'a> {
    /// `live` is false in an operand that does not decide the result, where arithmetic cannot fail.
    fn expression(&mut self, least: u8, live: bool, depth: usize) -> Outcome<i128> {
        if depth > limits::NESTING {
            return Err(
                self.error(format!("the condition is nested more than {} deep", limits::NESTING))
            );
        }
        let mut left = self.operand(live, depth + 1)?;
        while let Some((length, precedence, apply)) =
            self.operator().filter(|&(_, level, _)| level >= least)
        {
            let span = self.text.span(self.at..self.at + length);
            self.advance(length);
            let decided = (precedence == OR && left != 0) || (precedence == AND && left == 0);
            let right = self.expression(precedence + 1, live && !decided, depth + 1)?;
            left = apply(left, right).or((!live).then_some(0)).ok_or_else(|| {
                Diagnostic::error(span, "the condition divides by zero or overflows")
            })?;
        }
        if least == 0 && self.eat("?") {
            let yes = self.expression(0, live && left != 0, depth + 1)?;
            self.expect(":")?;
            let no = self.expression(0, live && left == 0, depth + 1)?;
            left = if left != 0 { yes } else { no };
        }
        Ok(left)
    }

    fn operator(&self) -> Option<(usize, u8, Apply)> {
        OPERATORS.iter().find_map(|&(spellings, precedence, apply)| {
            let spelling = spellings.iter().find(|spelling| self.at(spelling))?;
            Some((spelling.len(), precedence, apply))
        })
    }

    fn operand(&mut self, live: bool, depth: usize) -> Outcome<i128> {
        if self.eat("(") {
            let value = self.expression(0, live, depth)?;
            self.expect(")")?;
            Ok(value)
        } else if self.eat("!") {
            Ok((self.expression(UNARY, live, depth)? == 0).into())
        } else if self.eat(".not.") {
            Ok((self.expression(AND + 1, live, depth)? == 0).into())
        } else if self.eat("~") {
            Ok(!self.expression(UNARY, live, depth)?)
        } else if self.eat("-") {
            Ok(self.expression(UNARY, live, depth)?.wrapping_neg())
        } else if self.eat("+") {
            self.expression(UNARY, live, depth)
        } else if self.eat(".true.") {
            Ok(1)
        } else if self.eat(".false.") {
            Ok(0)
        } else if let [b'\'', character, b'\'', ..] = *self.rest().as_bytes() {
            self.advance(3);
            Ok(character.into())
        } else if self.rest().starts_with(|first: char| first.is_ascii_digit()) {
            self.number()
        } else if self.word("expected a value in the condition")? == "defined" {
            let parenthesized = self.eat("(");
            let name = self.word("expected a macro name after `defined`")?;
            if parenthesized {
                self.expect(")")?;
            }
            Ok(self.macros.get(name).is_some().into())
        } else {
            Ok(0)
        }
    }

    fn number(&mut self) -> Outcome<i128> {
        let rest = self.rest();
        let length = skip(rest, 0, is_word);
        let is_real = rest[length..].starts_with('.') && dotted_word(rest, length).is_none();
        let word = rest[..length].to_ascii_lowercase();
        let digits = word.trim_end_matches(['u', 'l']);
        let (digits, radix) = match digits.split_at_checked(2) {
            Some(("0x", digits)) => (digits, 16),
            Some(("0b", digits)) => (digits, 2),
            _ => (digits, if digits.starts_with('0') { 8 } else { 10 }),
        };
        let value = u64::from_str_radix(digits, radix).ok().filter(|_| !is_real);
        let value = value.ok_or_else(|| self.error("expected an integer of at most 64 bits"))?;
        self.advance(length);
        Ok(value.into())
    }

    fn word(&mut self, missing: &str) -> Outcome<&'a str> {
        let rest = self.rest();
        let length = skip(rest, 0, is_word);
        if length == 0 {
            return Err(self.error(missing));
        }
        self.advance(length);
        Ok(&rest[..length])
    }

    fn rest(&self) -> &'a str {
        &self.text.as_str()[self.at..]
    }

    fn at(&self, spelling: &str) -> bool {
        self.rest().get(..spelling.len()).is_some_and(|next| next.eq_ignore_ascii_case(spelling))
    }

    fn advance(&mut self, length: usize) {
        self.at = skip_blanks(self.text.as_str(), self.at + length);
    }

    fn eat(&mut self, spelling: &str) -> bool {
        let found = self.at(spelling);
        if found {
            self.advance(spelling.len());
        }
        found
    }

    fn expect(&mut self, spelling: &str) -> Outcome {
        if self.eat(spelling) {
            Ok(())
        } else {
            Err(self.error(format!("expected `{spelling}` in the condition")))
        }
    }

    fn error(&self, message: impl Into<String>) -> Box<Diagnostic> {
        let next = self.rest().chars().next();
        let span =
            next.map_or(self.directive, |next| self.text.span(self.at..self.at + next.len_utf8()));
        Diagnostic::error(span, message).into()
    }
}
