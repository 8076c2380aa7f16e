//! What CUDA Fortran adds beyond data attributes: procedure prefixes, chevrons and directives.

use super::{Head, Parser, fail};
use crate::Outcome;
use crate::ast::{
    Chevrons, Decl, DeclKind, Directive, Extents, IgnoreTkr, KernelDo, Name, Operator, Prefix,
    PrefixKind, ReduceOp, Reduction,
};

const PROCEDURE_ATTRIBUTES: &[(&str, PrefixKind)] = &[
    ("device", PrefixKind::Device),
    ("global", PrefixKind::Global),
    ("grid_global", PrefixKind::GridGlobal),
    ("host", PrefixKind::Host),
];

impl Parser<'_> {
    /// Adds the CUDA prefix that is next to `prefixes`, if one is.
    pub(super) fn cuda_prefix(&mut self, prefixes: &mut Vec<Prefix>) -> Outcome<bool> {
        let start = self.cursor.at;
        let with_operands = [
            ("launch_bounds", PrefixKind::LaunchBounds as fn(_) -> _),
            ("cluster_dims", PrefixKind::ClusterDims),
        ];
        if let Some(make) = self.cursor.eat_one_of(&with_operands) {
            let kind = make(self.parenthesized_list(Self::expr)?);
            prefixes.push(Prefix { kind, span: self.cursor.span_from(start) });
        } else if self.cursor.eat_keyword("attributes") {
            prefixes.extend(self.parenthesized(|p| p.list(Self::procedure_attribute))?);
        }
        Ok(self.cursor.at > start)
    }

    fn procedure_attribute(&mut self) -> Outcome<Prefix> {
        let span = self.cursor.next_span();
        let kind = self.cursor.eat_one_of(PROCEDURE_ATTRIBUTES);
        let kind = kind
            .ok_or_else(|| self.cursor.expected("`global`, `device`, `host` or `grid_global`"))?;
        Ok(Prefix { kind, span })
    }

    /// `<<<...>>>`. A grid or block may be a list only in a directive.
    pub(super) fn chevrons(&mut self, in_directive: bool) -> Outcome<Chevrons> {
        let start = self.cursor.at;
        let (grid, block, bytes, stream) = self.enclosed(("<<<", ">>>"), |p| {
            let grid = p.extents(in_directive)?;
            p.cursor.expect(",")?;
            let block = p.extents(in_directive)?;
            let (mut bytes, mut stream) = (None, None);
            while stream.is_none() && p.cursor.eat(",") {
                if p.cursor.is_at_keyword_value() {
                    stream = Some(p.keyword_value("stream")?);
                } else if bytes.is_none() {
                    bytes = Some(p.expr()?);
                } else {
                    stream = Some(p.expr()?);
                }
            }
            Ok((grid, block, bytes, stream))
        })?;
        Ok(Chevrons { grid, block, bytes, stream, span: self.cursor.span_from(start) })
    }

    fn extents(&mut self, in_directive: bool) -> Outcome<Extents> {
        let start = self.cursor.at;
        let extent = |p: &mut Self| (!p.cursor.eat("*")).then(|| p.expr()).transpose();
        // `(n + 1)/2` also starts with a parenthesis.
        let mut after = self.cursor;
        let is_list = in_directive
            && after.is_at("(")
            && after.skip_group()
            && (after.is_at(",") || after.is_at(">>>"));
        let values =
            if is_list { self.parenthesized(|p| p.list(extent))? } else { vec![extent(self)?] };
        Ok(Extents { values, span: self.cursor.span_from(start) })
    }

    /// What follows `!$cuf`.
    pub(super) fn kernel_do(&mut self) -> Outcome<KernelDo> {
        self.cursor.expect_keyword("kernel do")?;
        let depth = self.if_at("(", |p| p.parenthesized(Self::expr))?;
        let chevrons = self.if_at("<<<", |p| p.chevrons(true))?;
        let mut reductions = Vec::new();
        while !self.cursor.is_done() {
            self.cursor.eat(",");
            reductions.push(self.reduction()?.ok_or_else(|| self.cursor.expected("`reduce`"))?);
        }
        Ok(KernelDo { depth, chevrons, reductions, span: self.span })
    }

    /// `reduce(op: variables)`, if that is next.
    pub(super) fn reduction(&mut self) -> Outcome<Option<Reduction>> {
        let start = self.cursor.at;
        if !self.cursor.eat_keyword("reduce") && !self.cursor.eat_keyword("reduction") {
            return Ok(None);
        }
        let (op, vars) = self.parenthesized(|p| {
            let op = p.reduce_op()?;
            p.cursor.expect(":")?;
            Ok((op, p.list(Self::variable)?))
        })?;
        Ok(Some(Reduction { op, vars, span: self.cursor.span_from(start) }))
    }

    fn reduce_op(&mut self) -> Outcome<ReduceOp> {
        use Operator::{Add, And, Eqv, Mul, Neqv, Or};
        if matches!(self.cursor.word(), "max" | "min" | "iand" | "ior" | "ieor") {
            return self.cursor.name().map(ReduceOp::Function);
        }
        match self.peek_operator() {
            Some((Add | Mul | And | Or | Eqv | Neqv, _)) => self.operator().map(ReduceOp::Operator),
            _ => {
                let help = "use `+`, `*`, `max`, `min`, `iand`, `ior`, `ieor`, `.and.`, `.or.`, `.eqv.` or `.neqv.`";
                Err(self.cursor.expected("the operation of a reduction").help(help).into())
            }
        }
    }

    /// The `!dir$` lines that are next.
    pub(super) fn directives(&mut self) -> Vec<Decl> {
        let mut decls = Vec::new();
        while self.head == Head::Directive {
            let span = self.span;
            let directive = self.statement(Self::directive);
            decls.extend(directive.map(|it| Decl {
                kind: DeclKind::Directive(it),
                doc: None,
                span,
            }));
        }
        decls
    }

    /// What follows `!dir$`.
    pub(super) fn directive(&mut self) -> Outcome<Directive> {
        let Some(name) = self.cursor.eat_name() else {
            return fail(self.span, "expected the name of a directive");
        };
        if name.text == "ignore_tkr" {
            return self.list(Self::ignore_tkr).map(Directive::IgnoreTkr);
        }
        let rest = self.cursor.rest();
        self.cursor.advance(rest.len());
        Ok(Directive::Other { name, text: rest.trim_ascii_end().to_owned() })
    }

    fn ignore_tkr(&mut self) -> Outcome<IgnoreTkr> {
        let none = Name { text: String::new(), span: self.cursor.next_span() };
        let letters =
            self.if_at("(", |p| p.parenthesized(|p| Ok(p.cursor.eat_name().unwrap_or(none))))?;
        let name = (!self.cursor.is_done()).then(|| self.cursor.name()).transpose()?;
        Ok(IgnoreTkr { letters, name })
    }
}
