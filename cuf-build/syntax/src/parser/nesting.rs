//! Keeps the stack of open constructs, matches each `end` to one, and recovers when they do not match.
//!
//! One missing or misspelt line puts every later `end` out of step. So after the first complaint about
//! structure the parser is in doubt, and makes no other until it is on firm ground again.

use super::{Head, Parser, fail};
use crate::ast::{Block, Label, Name, Stmt, StmtKind};
use crate::{Diagnostic, Outcome, Span, limits};

/// Whatever has an `end` statement.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Construct {
    Associate,
    Block,
    BlockData,
    Critical,
    Do,
    Enum,
    Forall,
    Function,
    If,
    Interface,
    Module,
    Program,
    Select,
    Separate,
    Submodule,
    Subroutine,
    Team,
    Type,
    Where,
}

impl Construct {
    /// The word after `end`.
    pub fn keyword(self) -> &'static str {
        match self {
            Construct::Associate => "associate",
            Construct::Block => "block",
            Construct::BlockData => "block data",
            Construct::Critical => "critical",
            Construct::Do => "do",
            Construct::Enum => "enum",
            Construct::Forall => "forall",
            Construct::Function => "function",
            Construct::If => "if",
            Construct::Interface => "interface",
            Construct::Module => "module",
            Construct::Program => "program",
            Construct::Select => "select",
            Construct::Separate => "procedure",
            Construct::Submodule => "submodule",
            Construct::Subroutine => "subroutine",
            Construct::Team => "team",
            Construct::Type => "type",
            Construct::Where => "where",
        }
    }

    pub fn is_procedure(self) -> bool {
        matches!(self, Construct::Function | Construct::Separate | Construct::Subroutine)
    }

    /// Whether a bare `end` closes it.
    pub fn is_unit(self) -> bool {
        use Construct::{BlockData, Module, Program, Submodule};
        self.is_procedure() || matches!(self, BlockData | Module | Program | Submodule)
    }

    pub fn is_definition(self) -> bool {
        matches!(self, Construct::Enum | Construct::Interface | Construct::Type)
    }

    pub fn is_executable(self) -> bool {
        !self.is_unit() && !self.is_definition()
    }
}

impl Head {
    pub(super) fn opens(self) -> Option<Construct> {
        match self {
            Head::Open(construct) => Some(construct),
            Head::AbstractInterface => Some(Construct::Interface),
            Head::SelectCase | Head::SelectRank | Head::SelectType => Some(Construct::Select),
            _ => None,
        }
    }

    /// The construct in which this starts another branch.
    pub(super) fn divides(self) -> Option<Construct> {
        match self {
            Head::Else | Head::ElseIf => Some(Construct::If),
            Head::ElseWhere => Some(Construct::Where),
            Head::Case | Head::CaseDefault | Head::Rank | Head::RankDefault => {
                Some(Construct::Select)
            }
            Head::ClassDefault | Head::ClassIs | Head::TypeIs => Some(Construct::Select),
            _ => None,
        }
    }
}

pub(super) struct Open {
    pub construct: Construct,
    pub name: Option<Name>,
    /// The label that ends a `do 10`.
    pub until: Option<Label>,
    pub span: Span,
}

/// How far complaints about structure are held back.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    None,
    /// To the end of the procedure.
    Procedure,
    /// To the `end module` or `end program`.
    Unit,
}

impl Parser<'_> {
    /// Opens a construct at the current statement.
    pub(super) fn push(&mut self, construct: Construct) {
        if self.open.len() >= limits::NESTING {
            let message = format!("constructs are nested more than {} deep", limits::NESTING);
            self.report(Diagnostic::error(self.span, message));
            self.gave_up = true;
        }
        self.open.push(Open { construct, name: self.name.clone(), until: None, span: self.span });
    }

    /// Reads the name of the unit or type that has just been opened.
    pub(super) fn own_name(&mut self) -> Outcome<Name> {
        let name = self.cursor.name()?;
        if let Some(open) = self.open.last_mut() {
            open.name = Some(name.clone());
        }
        Ok(name)
    }

    pub(super) fn innermost(&self) -> Option<Construct> {
        self.open.last().map(|open| open.construct)
    }

    /// Whether the current statement ends a run of statements in the innermost construct. One that ends or
    /// divides nothing that is open is reported and passed over.
    pub(super) fn is_at_boundary(&mut self) -> bool {
        loop {
            let until = self.open.last().and_then(|open| open.until);
            if until.is_some_and(|label| self.previous_label == Some(label.value)) {
                return true;
            }
            let construct = match self.head {
                Head::EndOfFile | Head::Contains | Head::End(None) => return true,
                Head::End(Some(construct)) | Head::Open(construct) if construct.is_unit() => {
                    return true;
                }
                Head::End(Some(construct)) => construct,
                head => match head.divides() {
                    Some(construct) => construct,
                    None => return false,
                },
            };
            let mut reachable = self.open.iter().rev().take_while(|open| !open.construct.is_unit());
            if reachable.any(|open| open.construct == construct) {
                return true;
            }
            self.stray(construct);
        }
    }

    fn stray(&mut self, construct: Construct) {
        let (is_end, keyword) = (matches!(self.head, Head::End(_)), construct.keyword());
        let error = match self.open.last().filter(|open| is_end && !open.construct.is_unit()) {
            Some(open) => mismatch(open, construct, self.span),
            None if is_end => {
                Diagnostic::error(self.span, format!("`end {keyword}` has no `{keyword}` to close"))
            }
            None => {
                Diagnostic::error(self.span, format!("this statement belongs inside `{keyword}`"))
            }
        };
        self.complain(Doubt::Procedure, error);
        self.advance();
    }

    /// Reports a fault of structure, unless it may be the echo of an earlier one.
    pub(super) fn complain(&mut self, doubt: Doubt, error: Diagnostic) {
        if self.doubt == Doubt::None {
            self.report(error);
        }
        self.raise_doubt(doubt);
    }

    pub(super) fn raise_doubt(&mut self, doubt: Doubt) {
        self.doubt = self.doubt.max(doubt);
    }

    /// Closes the innermost construct, reading its `end` if that is next. A label there becomes a
    /// `continue` at the end of `block`.
    pub(super) fn close(&mut self, block: &mut Block) {
        self.close_with(block, |_| Ok(()));
    }

    /// As `close`, where `extra` reads what may stand between the keywords and the name.
    pub(super) fn close_with<T>(
        &mut self,
        block: &mut Block,
        extra: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Option<T> {
        let open = self.open.pop()?;
        let construct = open.construct;
        if open.until.is_some_and(|label| self.previous_label == Some(label.value)) {
            return None;
        }
        match self.head {
            Head::End(Some(ended)) if ended == construct => {}
            Head::End(None) if construct.is_unit() => {}
            Head::End(Some(ended))
                if construct.is_unit()
                    && ended.is_unit()
                    && self.open.iter().all(|outer| outer.construct != ended) =>
            {
                self.complain(Doubt::Unit, mismatch(&open, ended, self.span));
                self.advance();
                return None;
            }
            _ => {
                self.unclosed(&open);
                return None;
            }
        }
        let (label, span, is_bare) = (self.label, self.span, self.head == Head::End(None));
        block.extend(label.map(|_| Stmt { kind: StmtKind::Continue, label, name: None, span }));
        let value = self.statement(|p| {
            if is_bare && !p.cursor.is_done() {
                p.raise_doubt(Doubt::Unit);
                let error = p.cursor.expected("the kind of construct after `end`");
                return Err(error.suggest(p.cursor.word(), [construct.keyword()]).into());
            }
            let value = extra(p)?;
            p.check_label(&open)?;
            p.check_name(open.name.as_ref(), construct.is_executable())?;
            Ok(value)
        });
        if construct.is_procedure() && self.doubt == Doubt::Procedure
            || construct.is_unit() && !construct.is_procedure() && !is_bare
        {
            self.doubt = Doubt::None;
        }
        value
    }

    fn unclosed(&mut self, open: &Open) {
        let keyword = open.construct.keyword();
        let missing = match open.until {
            Some(label) => format!("a statement labelled {}", label.value),
            None => format!("`end {keyword}`"),
        };
        let mut error = Diagnostic::error(open.span, format!("this `{keyword}` is not closed"));
        error = match self.head {
            Head::EndOfFile => error.note(format!("the file ends without {missing}")),
            _ => error.label(self.span, format!("expected {missing} before this")),
        };
        let in_unit = open.construct.is_unit();
        if in_unit && self.head.opens().is_some_and(Construct::is_procedure) {
            error = error
                .help("if that procedure is meant to be inside this one, put `contains` before it");
        }
        let is_bare_end = self.head == Head::End(None);
        self.complain(if in_unit || is_bare_end { Doubt::Unit } else { Doubt::Procedure }, error);
    }

    fn check_label(&self, open: &Open) -> Outcome {
        match open.until {
            Some(until) if self.label.is_none_or(|label| label.value != until.value) => {
                let error = Diagnostic::error(
                    self.span,
                    format!("this `end do` needs the label {}", until.value),
                );
                Err(error.label(until.span, "the loop names it here").into())
            }
            _ => Ok(()),
        }
    }

    /// Reads the name that may end `else`, `case` and their kin.
    pub(super) fn branch_name(&mut self) -> Outcome {
        let name = self.open.last().and_then(|open| open.name.clone());
        self.check_name(name.as_ref(), false)
    }

    fn check_name(&mut self, wanted: Option<&Name>, required: bool) -> Outcome {
        let error = match (self.cursor.eat_name(), wanted) {
            _ if self.doubt != Doubt::None => return Ok(()),
            (Some(found), None) => {
                return fail(found.span, format!("what this belongs to is not named `{found}`"));
            }
            (Some(found), Some(wanted)) if found.text != wanted.text => Diagnostic::error(
                found.span,
                format!("expected the name `{wanted}`, found `{found}`"),
            )
            .label(wanted.span, "named here"),
            (None, Some(wanted)) if required && self.cursor.is_done() => {
                Diagnostic::error(self.span, format!("this `end` needs the name `{wanted}`"))
                    .label(wanted.span, "named here")
            }
            _ => return Ok(()),
        };
        self.raise_doubt(Doubt::Procedure);
        Err(error.into())
    }
}

fn mismatch(open: &Open, ended: Construct, span: Span) -> Diagnostic {
    let keyword = open.construct.keyword();
    Diagnostic::error(span, format!("expected `end {keyword}`, found `end {}`", ended.keyword()))
        .label(open.span, format!("to close this `{keyword}`"))
}
