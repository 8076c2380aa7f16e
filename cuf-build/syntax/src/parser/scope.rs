//! Runs of statements: sorts them into a specification part and an execution part, and checks their order.

use super::nesting::{Construct, Doubt};
use super::{Head, Parser, Spec};
use crate::ast::{
    ArgValue, Block, Decl, DeclKind, Directive, ExprId, ExprKind, Name, Scope, Stmt, StmtKind,
};
use crate::{Diagnostic, Span};

impl Parser<'_> {
    /// The contents and the `end` of the unit or procedure that has just been opened.
    pub(super) fn scope(&mut self, mut decls: Vec<Decl>) -> Scope {
        let outer_formats = self.formats.len();
        let mut body = self.declarations_and_body(&mut decls);
        decls.extend(self.formats.drain(outer_formats..));
        let in_module = matches!(self.innermost(), Some(Construct::Module | Construct::Submodule));
        let contains = if self.head == Head::Contains {
            self.statement(|_| Ok(()));
            self.contained()
        } else if in_module && self.head.opens().is_some_and(Construct::is_procedure) {
            let error =
                Diagnostic::error(self.span, "expected `contains` before a module's procedures");
            self.complain(Doubt::Procedure, error);
            self.contained()
        } else {
            Vec::new()
        };
        let end = self.span;
        self.close(&mut body);
        Scope { decls, body, contains, end }
    }

    pub(super) fn declarations_and_body(&mut self, decls: &mut Vec<Decl>) -> Block {
        let outer_hoisted = self.hoisted.len();
        let mut body = Vec::new();
        // Statements that belong to the specification part only if more of that follows.
        let mut undecided = Vec::new();
        let mut first_declaration = None;
        while !self.is_at_boundary() {
            let head = self.head;
            if self.is_at_declaration() {
                if !matches!(head, Head::Spec(Spec::Data | Spec::Format | Spec::Namelist)) {
                    decls.extend(undecided.drain(..).filter_map(|stmt| self.as_declaration(&stmt)));
                }
                self.check_order(&mut first_declaration);
                decls.extend(self.declaration());
            } else if head == Head::Entry && undecided.is_empty() {
                self.executable(&mut body);
            } else {
                let known = undecided.len();
                self.executable(&mut undecided);
                match undecided.get(known).map(|stmt| self.as_declaration(stmt)) {
                    Some(None) => break,
                    Some(Some(
                        decl @ Decl { kind: DeclKind::Directive(Directive::IgnoreTkr(_)), .. },
                    )) => {
                        undecided.pop();
                        decls.push(decl);
                    }
                    // A statement with an error in it may have been meant as a declaration.
                    Some(Some(_)) | None => {}
                }
            }
        }
        if self.is_at_boundary()
            && undecided.iter().all(|stmt| matches!(stmt.kind, StmtKind::Directive(_)))
        {
            decls.extend(undecided.drain(..).filter_map(|stmt| self.as_declaration(&stmt)));
        }
        body.append(&mut undecided);
        self.statements(&mut body);
        decls.extend(self.hoisted.drain(outer_hoisted..));
        body
    }

    /// The executable statements up to the next branch or `end`.
    pub(super) fn block(&mut self) -> Block {
        let mut block = Vec::new();
        self.statements(&mut block);
        block
    }

    fn statements(&mut self, block: &mut Block) {
        let mut has_complained = false;
        while !self.is_at_boundary() {
            if !self.is_at_declaration() {
                self.executable(block);
                continue;
            }
            let may_stand_here =
                matches!(self.head, Head::Spec(Spec::Data | Spec::Format | Spec::Namelist));
            if !may_stand_here && !has_complained && self.doubt == Doubt::None {
                has_complained = true;
                let error = Diagnostic::error(
                    self.span,
                    "a declaration cannot follow an executable statement",
                )
                .help("move it up among the other declarations, or start a `block` here");
                self.report(match block.last() {
                    Some(last) => error.label(last.span, "this statement is executable"),
                    None => error,
                });
            }
            let decl = self.declaration();
            self.hoisted.extend(decl.filter(|_| may_stand_here));
        }
    }

    fn is_at_declaration(&self) -> bool {
        matches!(self.head, Head::Spec(_))
            || self.head.opens().is_some_and(Construct::is_definition)
    }

    /// `first` is the first statement of the scope that `use` and `implicit` must precede.
    fn check_order(&mut self, first: &mut Option<Span>) {
        let keyword = match self.head {
            Head::Spec(Spec::Use) => "use",
            Head::Spec(Spec::Import) => "import",
            Head::Spec(Spec::Implicit | Spec::ImplicitNone) => "implicit",
            Head::Spec(
                Spec::Format | Spec::Parameter | Spec::Private | Spec::Public | Spec::Attribute,
            ) => return,
            _ => {
                *first = first.or(Some(self.span));
                return;
            }
        };
        if let Some(first) = first.filter(|_| self.doubt == Doubt::None) {
            let error = Diagnostic::error(
                self.span,
                format!("`{keyword}` must come before the declarations"),
            );
            self.report(error.label(first, "the first declaration is here"));
        }
    }

    /// What `stmt` would be in a specification part, if it could stand there.
    fn as_declaration(&self, stmt: &Stmt) -> Option<Decl> {
        let kind = match &stmt.kind {
            StmtKind::Directive(directive) => DeclKind::Directive(directive.clone()),
            &StmtKind::Assign { target, value } => {
                let ExprKind::Apply { base, args } = &self.file[target].kind else { return None };
                let dummies = args.iter().map(|arg| match arg.value {
                    ArgValue::Expr(dummy) if arg.keyword.is_none() => self.as_name(dummy),
                    _ => None,
                });
                DeclKind::StatementFunction {
                    name: self.as_name(*base)?,
                    dummies: dummies.collect::<Option<_>>()?,
                    value,
                }
            }
            _ => return None,
        };
        Some(Decl { kind, doc: None, span: stmt.span })
    }

    fn as_name(&self, expr: ExprId) -> Option<Name> {
        match &self.file[expr].kind {
            ExprKind::Name(name) => Some(name.clone()),
            _ => None,
        }
    }
}
