//! The table of macros, and the reading of a `#define` into it.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use super::token::{Kind, Token, spell, trim};
use crate::{Diagnostic, Outcome, Span};

pub(super) struct Macros {
    table: HashMap<String, Rc<Macro>>,
    /// The first bytes of the names ever defined. Most words of a file are ruled out without hashing.
    initials: [bool; 256],
}

#[derive(Default)]
pub(super) struct Macro {
    /// How many parameters it has, a variadic one included. `None` if it is object-like.
    pub params: Option<usize>,
    pub variadic: bool,
    pub body: Vec<Part>,
    /// Set while its expansion is being read, when its own name does not expand.
    pub active: Cell<bool>,
    /// What follows the name, less blanks, to tell a harmless redefinition.
    spelling: String,
    span: Option<Span>,
}

pub(super) enum Part {
    Token(Kind, String),
    Param(usize),
    /// `#param`.
    Stringify(usize),
    /// `##`.
    Paste,
    /// `__VA_OPT__(...)`: so many parts follow that count only if there are variadic arguments.
    Optional(usize),
    /// A `!` after other tokens. In Fortran the rest is a comment, which must not swallow the caller's line.
    Comment,
    File,
    Line,
}

impl Macros {
    pub fn predefined() -> Macros {
        let mut macros = Macros { table: HashMap::new(), initials: [false; 256] };
        let one = Part::Token(Kind::Number, "1".to_owned());
        // C's spelling of an unknown date, since the same source must always compile to the same code.
        let [date, time] =
            ["'??? ?? ????'", "'??:??:??'"].map(|it| Part::Token(Kind::String, it.to_owned()));
        let parts = [
            ("__FILE__", Part::File),
            ("__LINE__", Part::Line),
            ("__DATE__", date),
            ("__TIME__", time),
        ];
        for (name, part) in [("_CUDA", one)].into_iter().chain(parts) {
            macros.insert(
                name,
                Macro { body: vec![part], spelling: "1".to_owned(), ..Macro::default() },
            );
        }
        macros
    }

    pub fn get(&self, name: &str) -> Option<&Rc<Macro>> {
        let initial = *name.as_bytes().first()?;
        if self.initials[usize::from(initial)] { self.table.get(name) } else { None }
    }

    pub fn undefine(&mut self, name: &str) {
        self.table.remove(name);
    }

    /// Defines a macro from what follows `#define`. Gives a warning if that changes one.
    pub fn define(&mut self, tokens: &[Token], directive: Span) -> Outcome<Option<Diagnostic>> {
        let (name, rest) = macro_name(tokens, directive)?;
        let (params, body) = match rest.split_first() {
            Some((open, rest)) if open.is("(") => {
                let close = rest.iter().position(|token| token.is(")"));
                let close = close
                    .ok_or_else(|| Diagnostic::error(open.span(), "this `(` is not closed"))?;
                (Some(parameters(&rest[..close], open.span())?), &rest[close + 1..])
            }
            _ => (None, rest),
        };
        let new = Macro {
            params: params.as_ref().map(|params| params.names.len()),
            variadic: params.as_ref().is_some_and(|params| params.variadic),
            body: parts(trim(body), params.as_ref())?,
            active: Cell::new(false),
            spelling: spell(rest).split_whitespace().collect(),
            span: Some(name.span()),
        };
        let warning = self.get(&name.text).filter(|old| old.spelling != new.spelling).map(|old| {
            let warning =
                Diagnostic::warning(name.span(), format!("macro `{}` is redefined", name.text));
            match old.span.filter(|span| span.start < span.end) {
                Some(span) => warning.label(span, "first defined here"),
                None => warning.note("the build had defined it"),
            }
        });
        self.insert(&name.text, new);
        Ok(warning)
    }

    fn insert(&mut self, name: &str, definition: Macro) {
        self.initials[usize::from(name.as_bytes()[0])] = true;
        self.table.insert(name.to_owned(), Rc::new(definition));
    }
}

/// The name that starts `tokens`, and what follows it.
pub(super) fn macro_name(tokens: &[Token], directive: Span) -> Outcome<(&Token, &[Token])> {
    match trim(tokens).split_first() {
        Some((name, rest)) if name.kind == Kind::Word => Ok((name, rest)),
        other => {
            let span = other.map_or(directive, |(token, _)| token.span());
            Err(Diagnostic::error(span, "expected a macro name").into())
        }
    }
}

#[derive(Default)]
struct Parameters<'a> {
    names: HashMap<&'a str, usize>,
    variadic: bool,
}

fn parameters(tokens: &[Token], open: Span) -> Outcome<Parameters<'_>> {
    let mut params = Parameters::default();
    if trim(tokens).is_empty() {
        return Ok(params);
    }
    for param in tokens.split(|token| token.is(",")).map(trim) {
        let span = param.first().map_or(open, Token::span);
        let (name, variadic) = match param {
            _ if params.variadic => {
                return Err(Diagnostic::error(span, "no parameter may follow `...`").into());
            }
            [dots] if dots.is("...") => ("__VA_ARGS__", true),
            [name] if name.kind == Kind::Word => (name.text.as_str(), false),
            [name, dots] if name.kind == Kind::Word && dots.is("...") => (name.text.as_str(), true),
            _ => {
                return Err(
                    Diagnostic::error(span, "expected the name of a macro parameter").into()
                );
            }
        };
        params.variadic = variadic;
        if params.names.insert(name, params.names.len()).is_some() {
            return Err(
                Diagnostic::error(span, format!("macro parameter `{name}` is repeated")).into()
            );
        }
    }
    Ok(params)
}

fn parts(body: &[Token], params: Option<&Parameters<'_>>) -> Outcome<Vec<Part>> {
    let param = |token: &Token| params?.names.get(token.text.as_str()).copied();
    let variadic = params.is_some_and(|params| params.variadic);
    if let Some(paste) = [body.first(), body.last()].into_iter().flatten().find(|end| end.is("##"))
    {
        return Err(Diagnostic::error(paste.span(), "`##` needs something on each side").into());
    }
    let mut parts = Vec::new();
    // Where the open `__VA_OPT__` is in `parts`, its span, and the parentheses open inside it.
    let mut optional: Option<(usize, Span, usize)> = None;
    let mut tokens = body.iter().peekable();
    while let Some(token) = tokens.next() {
        if token.is("#") || token.is("##") || token.text == "__VA_OPT__" {
            while tokens.next_if(|next| next.is_blank()).is_some() {}
        }
        match &mut optional {
            Some((start, _, 0)) if token.is(")") => {
                parts[*start] = Part::Optional(parts.len() - *start - 1);
                optional = None;
                continue;
            }
            Some((_, _, open)) if token.is(")") => *open -= 1,
            Some((_, _, open)) if token.is("(") => *open += 1,
            None if variadic
                && token.text == "__VA_OPT__"
                && tokens.next_if(|next| next.is("(")).is_some() =>
            {
                optional = Some((parts.len(), token.span(), 0));
                parts.push(Part::Optional(0));
                continue;
            }
            _ => {}
        }
        let part = if token.is("##") {
            while parts.pop_if(|part| matches!(part, Part::Token(Kind::Space, _))).is_some() {}
            Part::Paste
        } else if let Some(index) =
            tokens.peek().filter(|_| token.is("#")).and_then(|next| param(next))
        {
            tokens.next();
            Part::Stringify(index)
        } else if token.is("!") && !parts.is_empty() && !body[0].is("!") {
            Part::Comment
        } else {
            param(token).map_or_else(|| Part::Token(token.kind, token.text.clone()), Part::Param)
        };
        parts.push(part);
    }
    match optional {
        Some((_, span, _)) => {
            Err(Diagnostic::error(span, "this `__VA_OPT__` is not closed").into())
        }
        None => Ok(parts),
    }
}
