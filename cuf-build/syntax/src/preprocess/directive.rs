//! Obeys one `#` line.

use super::define::macro_name;
use super::expand::Context;
use super::token::{Kind, Token, spell, trim};
use super::{Preprocessor, condition};
use crate::{Diagnostic, Outcome, Span, characters};

const DIRECTIVES: &str =
    "if ifdef ifndef elif else endif define undef include error warning pragma";

/// An `#if` whose `#endif` has not come.
pub(super) struct Conditional {
    pub span: Span,
    state: State,
    has_else: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// No branch has been selected yet.
    Seeking,
    /// This branch is selected.
    Selected,
    /// A branch was selected before, or the whole conditional is in one that is not.
    Done,
}

impl Preprocessor<'_> {
    pub(super) fn is_selected(&self) -> bool {
        let innermost = self.frames.last().and_then(|frame| frame.conditionals.last());
        innermost.is_none_or(|conditional| conditional.state == State::Selected)
    }

    /// `tokens` start with the `#`.
    pub(super) fn directive(&mut self, tokens: &[Token]) {
        let Some((hash, line)) = trim(tokens).split_first() else { return };
        let line = trim(line);
        let Some((name, rest)) = line.split_first() else { return };
        let (span, rest) = (hash.span().to(name.span()), trim(rest));
        let outcome = match name.text.to_ascii_lowercase().as_str() {
            word @ ("if" | "ifdef" | "ifndef") => {
                let state =
                    if self.is_selected() { self.choose(word, rest, span) } else { State::Done };
                self.push_conditional(Conditional { span, state, has_else: false });
                Ok(())
            }
            word @ ("elif" | "elifdef" | "elifndef" | "else" | "endif") => {
                self.branch(word, rest, span)
            }
            _ if !self.is_selected() => Ok(()),
            "define" => {
                self.macros.define(rest, span).map(|warning| self.diagnostics.extend(warning))
            }
            "undef" => macro_name(rest, span).map(|(name, _)| self.macros.undefine(&name.text)),
            "include" => self.include_directive(rest, span),
            "error" => Err(Diagnostic::error(span, format!("#error {}", spell(rest))).into()),
            "warning" => Err(Diagnostic::warning(span, format!("#warning {}", spell(rest))).into()),
            "line" => self.line_directive(rest, span),
            _ if name.kind == Kind::Number => self.line_directive(line, span),
            "pragma" | "ident" | "!" => Ok(()),
            word => {
                let message = format!("unknown preprocessor directive `#{}`", name.text);
                let error = Diagnostic::error(name.span(), message);
                Err(error.suggest(word, DIRECTIVES.split(' ')).into())
            }
        };
        if let Err(diagnostic) = outcome {
            self.report(*diagnostic);
        }
    }

    fn push_conditional(&mut self, conditional: Conditional) {
        if let Some(frame) = self.frames.last_mut() {
            frame.conditionals.push(conditional);
        }
    }

    fn branch(&mut self, word: &str, rest: &[Token], span: Span) -> Outcome {
        let open = self.frames.last_mut().and_then(|frame| frame.conditionals.pop());
        let mut open =
            open.ok_or_else(|| Diagnostic::error(span, format!("`#{word}` has no `#if`")))?;
        if word == "endif" {
            return Ok(());
        }
        if open.has_else {
            let error = Diagnostic::error(span, format!("`#{word}` follows `#else`"));
            self.report(error.label(open.span, "in this conditional"));
        }
        if word == "else" && rest.first().is_some_and(|first| first.text.eq_ignore_ascii_case("if"))
        {
            let warning =
                Diagnostic::warning(rest[0].span(), "the condition after `#else` is ignored");
            self.report(warning.help("write `#elif`"));
        }
        open.has_else |= word == "else";
        open.state = match open.state {
            State::Seeking => self.choose(word, rest, span),
            State::Selected | State::Done => State::Done,
        };
        self.push_conditional(open);
        Ok(())
    }

    fn choose(&mut self, word: &str, rest: &[Token], span: Span) -> State {
        let holds = match word {
            "else" => Ok(true),
            "if" | "elif" => {
                let tokens = self.expand(rest.to_vec(), Context::Directive, 0);
                condition::evaluate(&tokens, &self.macros, span)
            }
            _ => self.is_defined(rest, span).map(|defined| defined != word.ends_with("ndef")),
        };
        match holds {
            Ok(false) => State::Seeking,
            Ok(true) => State::Selected,
            // Either branch may be one that the rest of the file does not fit.
            Err(error) => {
                self.stop(mistyped(rest).unwrap_or(*error));
                State::Done
            }
        }
    }

    fn is_defined(&mut self, tokens: &[Token], span: Span) -> Outcome<bool> {
        let (name, rest) = macro_name(tokens, span)?;
        if let Some(extra) = trim(rest).first().filter(|extra| !extra.is("!") && !extra.is("//")) {
            let warning =
                Diagnostic::warning(extra.span(), "what follows the macro name is ignored");
            self.report(
                warning.help("to test several macros, write `#if defined(A) && defined(B)`"),
            );
        }
        Ok(self.macros.get(&name.text).is_some())
    }

    fn include_directive(&mut self, rest: &[Token], span: Span) -> Outcome {
        let span = rest.iter().map(Token::span).reduce(Span::to).unwrap_or(span);
        let text = match rest.first() {
            Some(first) if first.kind == Kind::Word => {
                spell(&self.expand(rest.to_vec(), Context::Directive, 0))
            }
            _ => spell(rest),
        };
        let name = [('"', '"'), ('\'', '\''), ('<', '>')]
            .into_iter()
            .find_map(|(open, close)| {
                Some(text.trim_start().strip_prefix(open)?.split_once(close)?.0)
            })
            .ok_or_else(|| {
                let message = "expected a file name, as `\"name\"` or `<name>`";
                mistyped(rest).unwrap_or_else(|| Diagnostic::error(span, message))
            })?;
        self.include(name, span);
        Ok(())
    }

    fn line_directive(&mut self, rest: &[Token], span: Span) -> Outcome {
        let tokens = self.expand(rest.to_vec(), Context::Directive, 0);
        let mut tokens = tokens.iter().filter(|token| !token.is_blank());
        let line = tokens.next().and_then(|number| number.text.parse::<u32>().ok());
        let line = line.ok_or_else(|| Diagnostic::error(span, "expected a line number"))?;
        if let Some(frame) = self.frames.last_mut() {
            frame.line = u64::from(line).wrapping_sub(1);
            if let Some(name) = tokens.next().filter(|name| name.kind == Kind::String) {
                frame.name = name.text.trim_matches(['"', '\'']).into();
            }
        }
        Ok(())
    }
}

/// The error for the first look-alike of ASCII, which explains whatever else is wrong with a directive.
fn mistyped(tokens: &[Token]) -> Option<Diagnostic> {
    tokens.iter().find_map(|token| characters::misplaced(token.text.chars().next()?, token.span()))
}
