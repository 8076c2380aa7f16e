//! Program units and procedures.

use super::nesting::{Construct, Doubt};
use super::{Head, Parser, fail};
use crate::ast::{
    Bind, Decl, Dummy, Module, ModuleUse, Name, Prefix, PrefixKind, Procedure, ProcedureKind,
    Program, Scope, StmtKind, Unit,
};
use crate::{Diagnostic, Outcome, Span};

const PREFIXES: &[(&str, PrefixKind)] = &[
    ("elemental", PrefixKind::Elemental),
    ("impure", PrefixKind::Impure),
    ("module", PrefixKind::Module),
    ("non_recursive", PrefixKind::NonRecursive),
    ("pure", PrefixKind::Pure),
    ("recursive", PrefixKind::Recursive),
];

/// Every word but a type that may stand before `subroutine` or `function`.
pub(super) fn prefix_words() -> impl Iterator<Item = &'static str> {
    PREFIXES.iter().map(|(word, _)| *word).chain(["attributes", "cluster_dims", "launch_bounds"])
}

impl Parser<'_> {
    pub(super) fn units(&mut self) {
        let mut main = None;
        loop {
            let directives = self.directives();
            let unit = match self.head {
                Head::EndOfFile => return,
                Head::Open(construct @ (Construct::Module | Construct::Submodule)) => {
                    self.module(construct).map(Unit::Module)
                }
                Head::Open(Construct::BlockData) => {
                    self.program(Construct::BlockData).map(Unit::BlockData)
                }
                Head::Open(construct) if construct.is_procedure() => {
                    self.procedure(construct, directives).map(Unit::Procedure)
                }
                Head::End(Some(construct)) if construct != Construct::Program => {
                    let keyword = construct.keyword();
                    let message = format!("`end {keyword}` has no `{keyword}` to close");
                    self.complain(Doubt::Unit, Diagnostic::error(self.span, message));
                    self.advance();
                    None
                }
                _ => {
                    let first = main;
                    main = main.or(Some(self.span));
                    self.main_program(first).map(Unit::Program)
                }
            };
            self.file.units.extend(unit);
        }
    }

    fn module(&mut self, construct: Construct) -> Option<Module> {
        let (span, doc) = (self.span, self.current.doc.clone());
        self.push(construct);
        let heading = self.statement(|p| {
            let ancestry =
                |p: &mut Self| Ok((p.cursor.name()?, p.if_eat(":", |p| p.cursor.name())?));
            let parent = (construct == Construct::Submodule)
                .then(|| p.parenthesized(ancestry))
                .transpose()?;
            if let Some((ancestor, _)) = &parent {
                p.file.uses.push(ModuleUse { name: ancestor.clone(), intrinsic: false });
            }
            Ok((parent, p.own_name()?))
        });
        let scope = self.scope(Vec::new());
        self.forbid_execution(&scope, "a module");
        heading.map(|(parent, name)| Module { name, parent, scope, doc, span })
    }

    /// `first` is where an earlier main program starts.
    fn main_program(&mut self, first: Option<Span>) -> Option<Program> {
        if let Some(first) = first {
            let message = match self.head {
                Head::Open(Construct::Program) => "a file can have only one main program",
                _ => "this statement is outside any program unit",
            };
            let error =
                Diagnostic::error(self.span, message).label(first, "the main program starts here");
            self.complain(Doubt::Unit, error);
        }
        self.program(Construct::Program)
    }

    fn program(&mut self, construct: Construct) -> Option<Program> {
        let span = self.span;
        self.push(construct);
        let name = match self.head {
            Head::Open(Construct::BlockData) if self.cursor.is_done() => {
                self.statement(|_| Ok(None))
            }
            head if head == Head::Open(construct) => self.statement(|p| p.own_name().map(Some)),
            _ => {
                if let Some(open) = self.open.last_mut() {
                    open.name = None;
                }
                Some(None)
            }
        };
        let scope = self.scope(Vec::new());
        if construct == Construct::BlockData {
            self.forbid_execution(&scope, "`block data`");
        }
        name.map(|name| Program { name, scope, span })
    }

    /// A procedure, whose declarations start with the `directives` that stood before it.
    pub(super) fn procedure(
        &mut self,
        construct: Construct,
        directives: Vec<Decl>,
    ) -> Option<Procedure> {
        self.push(construct);
        let heading = self.statement(|p| p.procedure_heading(construct));
        if heading.is_none() {
            // Its name may not have been read.
            self.raise_doubt(Doubt::Procedure);
        }
        let scope = self.scope(directives);
        heading.map(|heading| Procedure { scope, ..heading })
    }

    /// The procedures after `contains`.
    pub(super) fn contained(&mut self) -> Vec<Procedure> {
        let mut procedures = Vec::new();
        loop {
            let directives = self.directives();
            let is_at_boundary = self.is_at_boundary();
            match self.head {
                Head::Open(construct) if construct.is_procedure() => {
                    procedures.extend(self.procedure(construct, directives));
                }
                Head::Contains => self.reject("`contains` is repeated"),
                _ if is_at_boundary => return procedures,
                _ => self.misspelt_procedure("expected a subroutine or function after `contains`"),
            }
        }
    }

    /// Reports a statement that stands where a procedure should start, and passes over what follows it.
    pub(super) fn misspelt_procedure(&mut self, message: &str) {
        self.complain(Doubt::Unit, Diagnostic::error(self.span, message));
        loop {
            self.advance();
            match self.head {
                Head::End(None | Some(Construct::Subroutine | Construct::Function)) => {
                    return self.advance();
                }
                Head::End(Some(ended)) if self.open.iter().any(|open| open.construct == ended) => {
                    return;
                }
                Head::Open(construct) if construct.is_unit() => return,
                Head::EndOfFile => return,
                _ => {}
            }
        }
    }

    pub(super) fn forbid_execution(&mut self, scope: &Scope, place: &str) {
        let is_harmless =
            |kind: &StmtKind| matches!(kind, StmtKind::Directive(_) | StmtKind::Continue);
        if let Some(first) = scope.body.iter().find(|stmt| !is_harmless(&stmt.kind)) {
            let message = format!("an executable statement cannot stand in {place}");
            self.complain(Doubt::Procedure, Diagnostic::error(first.span, message));
        }
    }

    fn procedure_heading(&mut self, construct: Construct) -> Outcome<Procedure> {
        let (mut prefixes, mut result_type) = (Vec::new(), None);
        while construct != Construct::Separate && !self.cursor.eat_keyword(construct.keyword()) {
            let start = self.cursor.at;
            if let Some(kind) = self.cursor.eat_one_of(PREFIXES) {
                prefixes.push(Prefix { kind, span: self.cursor.span_from(start) });
            } else if !self.cuda_prefix(&mut prefixes)? {
                let ty = self.declared_type()?;
                if construct == Construct::Subroutine {
                    return fail(ty.span, "a subroutine has no type");
                } else if result_type.is_some() {
                    return fail(ty.span, "the function's type is given twice");
                }
                result_type = Some(ty);
            }
        }
        let name = self.own_name()?;
        let (kind, dummies) = match construct {
            Construct::Function => (ProcedureKind::Function, self.dummies()?),
            Construct::Separate => (ProcedureKind::Separate, Vec::new()),
            _ => (ProcedureKind::Subroutine, self.if_at("(", Self::dummies)?.unwrap_or_default()),
        };
        let (result, bind) = self.suffix()?;
        if let Some(result) = result.as_ref().filter(|_| kind != ProcedureKind::Function) {
            return fail(result.span, "only a function has a result");
        }
        let (scope, doc, span) = (Scope::default(), self.current.doc.clone(), self.span);
        Ok(Procedure { kind, prefixes, result_type, name, dummies, result, bind, scope, doc, span })
    }

    pub(super) fn entry(&mut self) -> Outcome<StmtKind> {
        let name = self.cursor.name()?;
        let dummies = self.if_at("(", Self::dummies)?.unwrap_or_default();
        let (result, bind) = self.suffix()?;
        Ok(StmtKind::Entry { name, dummies, result, bind })
    }

    fn dummies(&mut self) -> Outcome<Vec<Dummy>> {
        self.parenthesized_list(|p| {
            let start = p.cursor.at;
            match p.cursor.eat("*") {
                true => Ok(Dummy::Star(p.cursor.span_from(start))),
                false => p.cursor.name().map(Dummy::Name),
            }
        })
    }

    /// `result(name)` and `bind(c)`, in either order.
    fn suffix(&mut self) -> Outcome<(Option<Name>, Option<Bind>)> {
        let (mut result, mut bind) = (None, None);
        loop {
            let start = self.cursor.at;
            if result.is_none() && self.cursor.eat_keyword("result") {
                result = Some(self.parenthesized(|p| p.cursor.name())?);
            } else if bind.is_none() && self.cursor.eat_keyword("bind") {
                bind = Some(self.bind(start)?);
            } else {
                return Ok((result, bind));
            }
        }
    }
}
