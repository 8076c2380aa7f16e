//! Expands macros by C's rules, with a stack of pending tokens so that only nested arguments recurse.
//!
//! Tokens of an argument keep their own spans, and those of a macro's body take the span of the call.

use std::rc::Rc;

use super::Preprocessor;
use super::define::{Macro, Part};
use super::token::{Kind, Token, trim};
use crate::text::is_word;
use crate::{Diagnostic, Span, limits};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Context {
    /// A line of Fortran, where a call may draw in the lines that follow.
    Line,
    /// An argument in a line of Fortran.
    Argument,
    /// The rest of a directive.
    Directive,
}

/// What is yet to be read, last first.
#[derive(Default)]
struct Pending(Vec<Item>);

enum Item {
    Token(Token),
    EndOf(Rc<Macro>),
}

impl Pending {
    fn unread(&mut self, tokens: Vec<Token>) {
        self.0.extend(tokens.into_iter().rev().map(Item::Token));
    }

    fn next(&mut self) -> Option<Token> {
        loop {
            match self.0.pop()? {
                Item::Token(token) => return Some(token),
                Item::EndOf(definition) => definition.active.set(false),
            }
        }
    }

    fn is_blank(&self) -> bool {
        self.0.iter().rev().all(|item| !matches!(item, Item::Token(token) if !token.is_blank()))
    }
}

impl Preprocessor<'_> {
    pub(super) fn expand(
        &mut self,
        tokens: Vec<Token>,
        context: Context,
        depth: usize,
    ) -> Vec<Token> {
        let mut out = Vec::new();
        let mut pending = Pending::default();
        pending.unread(tokens);
        let mut after_defined = false;
        while let Some(mut token) = pending.next().filter(|_| !self.stopped) {
            if token.kind == Kind::Word && context == Context::Directive {
                if after_defined {
                    token.kind = Kind::Painted;
                }
                after_defined = token.text == "defined";
            }
            let Some(definition) = self.expandable(&mut token) else {
                out.push(token);
                continue;
            };
            let call = match definition.params {
                None => Some((Vec::new(), token.span())),
                Some(params) => self.arguments(&token, &definition, params, &mut pending, context),
            };
            let Some((args, span)) = call else {
                out.push(token);
                continue;
            };
            if depth >= limits::NESTING {
                let message = format!("macro calls are nested more than {} deep", limits::NESTING);
                self.stop(Diagnostic::error(token.span(), message));
            }
            let replacement = self.substitute(&definition, &args, span, context, depth);
            definition.active.set(true);
            pending.0.push(Item::EndOf(definition));
            pending.unread(replacement);
        }
        out
    }

    /// The macro that `token` calls. Paints the token if that macro is being expanded.
    fn expandable(&self, token: &mut Token) -> Option<Rc<Macro>> {
        let definition = self.macros.get(&token.text).filter(|_| token.kind == Kind::Word)?;
        if definition.active.get() {
            token.kind = Kind::Painted;
            return None;
        }
        Some(definition.clone())
    }

    /// Reads a `(` if one comes next, on this line or its continuation.
    fn open_parenthesis(&mut self, pending: &mut Pending, context: Context) -> bool {
        let mut passed = Vec::new();
        while let Some(token) = pending.next() {
            if token.is("(") {
                return true;
            }
            if token.is("&")
                && context == Context::Line
                && pending.is_blank()
                && let Some(line) = self.continuation(None)
            {
                while pending.next().is_some() {}
                pending.unread(line);
                continue;
            }
            let is_blank = token.is_blank();
            passed.push(token);
            if !is_blank {
                break;
            }
        }
        pending.unread(passed);
        false
    }

    /// The arguments after `name` and the span of the call, or `None` if there is no sound call.
    fn arguments(
        &mut self,
        name: &Token,
        definition: &Macro,
        params: usize,
        pending: &mut Pending,
        context: Context,
    ) -> Option<(Vec<Vec<Token>>, Span)> {
        if !self.open_parenthesis(pending, context) {
            return None;
        }
        let (mut args, mut arg) = (Vec::new(), Vec::new());
        let (mut parentheses, mut brackets) = (0usize, 0usize);
        let span = loop {
            let Some(mut token) = pending.next() else {
                let quote = strip_ampersand(&mut arg);
                let line = if context == Context::Line { self.continuation(quote) } else { None };
                let Some(line) = line else {
                    let message = format!("this call of macro `{}` has no `)`", name.text);
                    self.stop(Diagnostic::error(name.span(), message));
                    return None;
                };
                pending.unread(line);
                continue;
            };
            let takes_the_rest = definition.variadic && args.len() + 1 == params;
            match token.text.as_str() {
                _ if token.kind != Kind::Punct => _ = self.expandable(&mut token),
                ")" if parentheses == 0 => break name.span().to(token.span()),
                "," if parentheses == 0 && brackets == 0 && !takes_the_rest => {
                    args.push(trim(&std::mem::take(&mut arg)).to_vec());
                    continue;
                }
                "(" => parentheses += 1,
                ")" => parentheses -= 1,
                // An array constructor is one argument.
                "[" => brackets += 1,
                "]" => brackets = brackets.saturating_sub(1),
                _ => {}
            }
            if !self.spend(std::slice::from_ref(&token), name.span()) {
                return None;
            }
            arg.push(token);
        };
        if params > 0 || !args.is_empty() || !trim(&arg).is_empty() {
            args.push(trim(&arg).to_vec());
        }
        if definition.variadic && args.len() + 1 == params {
            args.push(Vec::new());
        }
        if args.len() != params {
            let least = if definition.variadic { "at least " } else { "" };
            let wanted = params - usize::from(definition.variadic);
            let plural = if wanted == 1 { "" } else { "s" };
            let message = format!(
                "macro `{}` takes {least}{wanted} argument{plural}, not {}",
                name.text,
                args.len()
            );
            self.report(Diagnostic::error(span, message));
            return None;
        }
        Some((args, span))
    }

    fn substitute(
        &mut self,
        definition: &Macro,
        args: &[Vec<Token>],
        call: Span,
        context: Context,
        depth: usize,
    ) -> Vec<Token> {
        let inner = if context == Context::Line { Context::Argument } else { context };
        let mut out: Vec<Token> = Vec::new();
        // Where the left operand of a `##` starts in `out`. It may be empty.
        let mut operand = 0;
        let mut pasting = false;
        let mut parts = definition.body.iter().peekable();
        while let Some(part) = parts.next() {
            let tokens = match part {
                Part::Paste => {
                    pasting = true;
                    continue;
                }
                Part::Optional(count) => {
                    if args.last().is_some_and(Vec::is_empty) {
                        parts.by_ref().take(*count).for_each(drop);
                    }
                    continue;
                }
                Part::Comment if context != Context::Directive => break,
                Part::Comment => vec![Token::made(Kind::Punct, "!", call)],
                Part::Token(kind, text) => vec![Token::made(*kind, text, call)],
                Part::Stringify(index) => {
                    let words = args[*index].chunk_by(|a, b| a.is_blank() && b.is_blank());
                    let words = words.map(|run| if run[0].is_blank() { " " } else { &run[0].text });
                    vec![quoted(&words.collect::<String>(), call)]
                }
                Part::File => {
                    self.frames.last().map(|frame| quoted(&frame.name, call)).into_iter().collect()
                }
                Part::Line => {
                    let line = self.frames.last().map_or(0, |frame| frame.line);
                    vec![Token::made(Kind::Number, line.to_string(), call)]
                }
                Part::Param(index) if pasting || matches!(parts.peek(), Some(Part::Paste)) => {
                    // `, ## __VA_ARGS__` drops the comma when there are none, and pastes nothing.
                    let is_rest = definition.variadic && index + 1 == args.len();
                    if pasting && is_rest && out[operand..].last().is_some_and(|last| last.is(","))
                    {
                        out.pop_if(|_| args[*index].is_empty());
                        pasting = false;
                    }
                    args[*index].clone()
                }
                Part::Param(index) => self.expand(args[*index].clone(), inner, depth + 1),
            };
            if !self.spend(&tokens, call) {
                break;
            }
            let mut tokens = tokens.into_iter();
            if !std::mem::take(&mut pasting) {
                operand = out.len();
            } else if let Some(left) = out[operand..].last_mut()
                && let Some(right) = tokens.next()
            {
                paste(left, &right, call);
            }
            out.extend(tokens);
        }
        out
    }

    /// Counts `tokens` against the limit on expansion. False once reading has stopped.
    fn spend(&mut self, tokens: &[Token], call: Span) -> bool {
        let bytes = tokens.iter().map(|token| token.text.len()).sum::<usize>().max(1);
        match self.fuel.checked_sub(bytes).zip(self.line_fuel.checked_sub(bytes)) {
            Some(left) => (self.fuel, self.line_fuel) = left,
            None => {
                let (line, each) = (limits::EXPANSION >> 20, limits::EXPANSION_PER_BYTE);
                let error = Diagnostic::error(call, "macros expand to too much text")
                    .note(format!("the limit for a line is {line} MiB"))
                    .note(format!("for a file it is {line} MiB and {each} times the file's size"));
                self.stop(error);
            }
        }
        !self.stopped
    }
}

fn quoted(text: &str, span: Span) -> Token {
    Token::made(Kind::String, format!("\"{}\"", text.replace('"', "\"\"")), span)
}

fn paste(left: &mut Token, right: &Token, call: Span) {
    let is_word =
        matches!(left.kind, Kind::Word | Kind::Painted) && right.text.bytes().all(is_word);
    let text = std::mem::take(&mut left.text) + &right.text;
    // Whatever else results is never looked at again here: Fortran's own scanner reads the text.
    *left = Token::made(if is_word { Kind::Word } else { Kind::Number }, text, call);
}

/// Removes the comment and `&` that end a line inside an argument. Gives the quote of a continued string.
fn strip_ampersand(arg: &mut Vec<Token>) -> Option<u8> {
    while arg.pop_if(|last| last.is_blank()).is_some() {}
    if arg.pop_if(|last| last.is("&")).is_some() {
        return None;
    }
    let last = arg.last_mut()?;
    let Kind::OpenString(quote) = last.kind else { return None };
    last.text.truncate(last.text.strip_suffix('&')?.len());
    last.origin = last.origin.slice(0..last.text.len());
    last.kind = Kind::String;
    Some(quote)
}
