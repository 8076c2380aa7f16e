//! Statements in, syntax tree out, by recursive descent with one function for each production.
//!
//! A production inside a statement gives up at its first error. `Parser::statement` reports that and moves
//! to the next statement, so the productions of constructs and units never fail, and always make progress.

mod action;
mod attribute;
mod classify;
mod construct;
mod cuda;
mod cursor;
mod decl;
mod definition;
mod expr;
mod literal;
mod nesting;
mod scope;
mod separate;
mod types;
mod unit;

use crate::ast::{Decl, File, ImageKind, IoKind, Label, Name};
use crate::free_form::Statement;
use crate::sentinel::Sentinel;
use crate::{Diagnostic, Outcome, SourceMap, Span};
use cursor::Cursor;
use nesting::{Construct, Doubt, Open};
pub(crate) use separate::separate_keywords;

pub(crate) fn parse(statements: &[Statement], sources: &SourceMap) -> (File, Vec<Diagnostic>) {
    let past_end = Statement::default();
    let mut parser = Parser {
        sources,
        rest: statements.iter(),
        current: &past_end,
        past_end: &past_end,
        cursor: Cursor::new(&past_end.text, ""),
        head: Head::EndOfFile,
        span: Span::default(),
        label: None,
        name: None,
        previous_label: None,
        open: Vec::new(),
        doubt: Doubt::None,
        gave_up: false,
        hoisted: Vec::new(),
        formats: Vec::new(),
        depth: 0,
        height: 0,
        file: File::default(),
        diagnostics: Vec::new(),
    };
    parser.advance();
    parser.units();
    (parser.file, parser.diagnostics)
}

struct Parser<'a> {
    sources: &'a SourceMap,
    rest: std::slice::Iter<'a, Statement>,
    current: &'a Statement,
    past_end: &'a Statement,
    cursor: Cursor<'a>,
    /// The sort, span, label and construct name of the current statement.
    head: Head,
    span: Span,
    label: Option<Label>,
    name: Option<Name>,
    previous_label: Option<u32>,
    open: Vec<Open>,
    doubt: Doubt,
    gave_up: bool,
    /// The `data` and `namelist` statements met among the executable ones of the open scopes.
    hoisted: Vec<Decl>,
    /// The `format` statements of the open procedures.
    formats: Vec<Decl>,
    /// How deep the expression parser has recursed.
    depth: usize,
    /// The height of the tallest tree built at that depth.
    height: usize,
    file: File,
    diagnostics: Vec<Diagnostic>,
}

/// The sorts of statement. The cursor is past the keywords, except where noted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Head {
    /// For a subroutine or function, the cursor is at the start.
    Open(Construct),
    End(Option<Construct>),
    Spec(Spec),
    Io(IoKind),
    Image(ImageKind),
    Unsupported(&'static str),
    AbstractInterface,
    Allocate,
    AssignLabel,
    Assignment,
    Call,
    Case,
    CaseDefault,
    ClassDefault,
    ClassIs,
    Contains,
    Continue,
    Cycle,
    Deallocate,
    Directive,
    Else,
    ElseIf,
    ElseWhere,
    EndOfFile,
    Entry,
    Enumerator,
    ErrorStop,
    Exit,
    Final,
    ForallStatement,
    Goto,
    IfStatement,
    KernelDo,
    Nullify,
    Pause,
    Rank,
    RankDefault,
    Return,
    SelectCase,
    SelectRank,
    SelectType,
    Sequence,
    Stop,
    TypeIs,
    Unknown,
    WhereStatement,
}

/// The specification statements that open no construct.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spec {
    /// The cursor is at the start.
    Attribute,
    Common,
    CrayPointers,
    CudaAttribute,
    Data,
    Equivalence,
    Format,
    Generic,
    Implicit,
    ImplicitNone,
    Import,
    Namelist,
    Parameter,
    Private,
    Procedures,
    Public,
    Use,
    /// The cursor is at the start.
    Variables,
}

impl Parser<'_> {
    /// Runs `production` on the current statement, which it must read to the end, and moves to the next.
    fn statement<T>(&mut self, production: impl FnOnce(&mut Self) -> Outcome<T>) -> Option<T> {
        let outcome = production(self).and_then(|value| match self.cursor.is_done() {
            true => Ok(value),
            false => Err(self.cursor.expected("the end of the statement")),
        });
        let value = outcome.map_err(|error| self.report(*error)).ok();
        self.advance();
        value
    }

    /// Reports the current statement as a whole, and moves to the next.
    fn reject(&mut self, message: impl Into<String>) {
        self.report(Diagnostic::error(self.span, message));
        self.advance();
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        if !self.gave_up {
            self.diagnostics.push(diagnostic);
        }
    }

    fn advance(&mut self) {
        self.previous_label = self.label.take().map(|label| label.value);
        (self.name, self.depth, self.height) = (None, 0, 0);
        let next = self.rest.next().filter(|_| !self.gave_up);
        self.current = next.unwrap_or(self.past_end);
        self.cursor = Cursor::new(&self.current.text, &self.current.lower);
        if next.is_none() {
            self.head = Head::EndOfFile;
            return;
        }
        self.span = self.cursor.span_of_rest();
        self.sources.reach(self.span);
        self.head = match self.current.sentinel {
            Some(Sentinel::Cuf) => Head::KernelDo,
            Some(_) => Head::Directive,
            None => self.label_name_and_head(),
        };
    }

    fn label_name_and_head(&mut self) -> Head {
        if self.cursor.is_at_digit() {
            self.label = self.cursor.label().map_err(|error| self.report(*error)).ok();
        }
        let after_name = self.cursor.after(self.cursor.word().len());
        if after_name.is_at(":") && !after_name.is_at("::") && self.cursor.is_at_name() {
            self.name = self.cursor.eat_name();
            self.cursor.advance(1);
        }
        let head = classify::classify(&mut self.cursor);
        let takes_name =
            head.opens().is_some_and(Construct::is_executable) || head == Head::Unknown;
        if let Some(name) = self.name.take_if(|_| !takes_name) {
            self.report(Diagnostic::error(
                name.span,
                format!("`{name}:` must stand before a construct"),
            ));
        }
        head
    }

    /// One or more of `item`, with commas between.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Outcome<T>) -> Outcome<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.cursor.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A list that may be empty, up to the end of the statement.
    fn trailing_list<T>(&mut self, item: impl FnMut(&mut Self) -> Outcome<T>) -> Outcome<Vec<T>> {
        if self.cursor.is_done() { Ok(Vec::new()) } else { self.list(item) }
    }

    fn names(&mut self) -> Outcome<Vec<Name>> {
        self.list(|p| p.cursor.name())
    }

    fn parenthesized<T>(&mut self, inside: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.enclosed(("(", ")"), inside)
    }

    fn enclosed<T>(
        &mut self,
        (open, close): (&str, &str),
        inside: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let opener = self.cursor;
        self.cursor.expect(open)?;
        let value = inside(self)?;
        match self.cursor.expect(close) {
            Ok(()) => Ok(value),
            Err(error) => {
                let span = opener.after(open.len()).span_from(opener.at);
                // A bracket that a macro produced has the span of the whole call, which would mislead.
                if span.range().len() != open.len() {
                    return Err(error);
                }
                Err(error.label(span, format!("to close this `{open}`")).into())
            }
        }
    }

    /// `production`, if `punct` is next. That is left for the production to read.
    fn if_at<T>(
        &mut self,
        punct: &str,
        production: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<Option<T>> {
        self.cursor.is_at(punct).then(|| production(self)).transpose()
    }

    /// `punct` and then `production`, if `punct` is next.
    fn if_eat<T>(
        &mut self,
        punct: &str,
        production: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<Option<T>> {
        self.cursor.eat(punct).then(|| production(self)).transpose()
    }
}

fn fail<T>(span: Span, message: impl Into<String>) -> Outcome<T> {
    Err(Diagnostic::error(span, message).into())
}
