//! Attributes, in declarations and as statements, and which of them each sort of statement admits.

use super::Parser;
use crate::ast::{Attr, AttrKind, Bind, CudaAttr, DeclKind, Intent, Shape};
use crate::{Diagnostic, Outcome};

/// Where an attribute is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Variable,
    Component,
    Procedure,
    ProcedureComponent,
    Binding,
    Generic,
    Type,
    /// As a statement of its own.
    Statement,
    /// In an `attributes(...)` statement.
    CudaStatement,
}

impl Place {
    fn description(self) -> &'static str {
        match self {
            Place::Variable | Place::Statement => "a variable",
            Place::Component => "a component",
            Place::Procedure => "a procedure",
            Place::ProcedureComponent => "a procedure component",
            Place::Binding => "a type-bound procedure",
            Place::Generic => "a generic",
            Place::Type => "a type",
            Place::CudaStatement => "CUDA data",
        }
    }
}

/// An attribute's word, where it may be written, and what it is if nothing follows the word.
type Row = (&'static str, &'static [Place], Option<AttrKind>);

const ROWS: &[Row] = {
    use Place::*;
    const DATA: &[Place] = &[Variable, Statement];
    const DATA_OR_COMPONENT: &[Place] = &[Variable, Statement, Component];
    const DATA_OR_PROCEDURE: &[Place] = &[Variable, Statement, Procedure];
    const CUDA: &[Place] = &[Variable, Component, CudaStatement];
    const POINTER: &[Place] = &[Variable, Statement, Component, Procedure, ProcedureComponent];
    const ACCESS: &[Place] =
        &[Variable, Component, Procedure, ProcedureComponent, Binding, Generic, Type];
    &[
        ("abstract", &[Type], Some(AttrKind::Abstract)),
        ("allocatable", DATA_OR_COMPONENT, Some(AttrKind::Allocatable)),
        ("asynchronous", DATA, Some(AttrKind::Asynchronous)),
        ("bind", &[Variable, Statement, Procedure, Type], None),
        ("codimension", DATA_OR_COMPONENT, None),
        ("constant", CUDA, Some(AttrKind::Cuda(CudaAttr::Constant))),
        ("contiguous", DATA_OR_COMPONENT, Some(AttrKind::Contiguous)),
        ("deferred", &[Binding], Some(AttrKind::Deferred)),
        ("device", CUDA, Some(AttrKind::Cuda(CudaAttr::Device))),
        ("dimension", DATA_OR_COMPONENT, None),
        ("extends", &[Type], None),
        ("external", DATA, Some(AttrKind::External)),
        ("intent", DATA_OR_PROCEDURE, None),
        ("intrinsic", DATA, Some(AttrKind::Intrinsic)),
        ("kind", &[Component], Some(AttrKind::Kind)),
        ("len", &[Component], Some(AttrKind::Len)),
        ("managed", CUDA, Some(AttrKind::Cuda(CudaAttr::Managed))),
        ("non_overridable", &[Binding], Some(AttrKind::NonOverridable)),
        ("nopass", &[Binding, ProcedureComponent], Some(AttrKind::NoPass)),
        ("optional", DATA_OR_PROCEDURE, Some(AttrKind::Optional)),
        ("parameter", &[Variable], Some(AttrKind::Parameter)),
        ("pass", &[Binding, ProcedureComponent], None),
        ("pinned", CUDA, Some(AttrKind::Cuda(CudaAttr::Pinned))),
        ("pointer", POINTER, Some(AttrKind::Pointer)),
        ("private", ACCESS, Some(AttrKind::Private)),
        ("protected", DATA_OR_PROCEDURE, Some(AttrKind::Protected)),
        ("public", ACCESS, Some(AttrKind::Public)),
        ("save", DATA_OR_PROCEDURE, Some(AttrKind::Save)),
        ("shared", CUDA, Some(AttrKind::Cuda(CudaAttr::Shared))),
        ("target", DATA, Some(AttrKind::Target)),
        ("texture", CUDA, Some(AttrKind::Cuda(CudaAttr::Texture))),
        ("unified", CUDA, Some(AttrKind::Cuda(CudaAttr::Unified))),
        ("value", &[Variable, Statement, CudaStatement], Some(AttrKind::Value)),
        ("volatile", DATA_OR_PROCEDURE, Some(AttrKind::Volatile)),
    ]
};

fn lookup(word: &str, place: Place) -> Option<&'static Row> {
    ROWS.iter().find(|(own, places, _)| *own == word && places.contains(&place))
}

/// The attributes that may be written at `place`.
pub(super) fn words(place: Place) -> impl Iterator<Item = &'static str> {
    ROWS.iter().filter(move |(_, places, _)| places.contains(&place)).map(|(word, ..)| *word)
}

/// Whether `word` starts an attribute statement.
pub(super) fn is_statement(word: &str) -> bool {
    lookup(word, Place::Statement).is_some()
}

impl Parser<'_> {
    /// `[[, attribute]... ::]`.
    pub(super) fn attributes(&mut self, place: Place) -> Outcome<Vec<Attr>> {
        let attrs = self.if_eat(",", |p| p.list(|p| p.attribute(place)))?.unwrap_or_default();
        self.double_colon(!attrs.is_empty())?;
        Ok(attrs)
    }

    pub(super) fn double_colon(&mut self, required: bool) -> Outcome {
        if self.cursor.eat("::") || !required { Ok(()) } else { Err(self.cursor.expected("`::`")) }
    }

    pub(super) fn attribute(&mut self, place: Place) -> Outcome<Attr> {
        let start = self.cursor.at;
        let word = self.cursor.eat_name().ok_or_else(|| self.cursor.expected("an attribute"))?;
        let Some((.., plain)) = lookup(word.as_str(), place) else {
            let message = format!("`{word}` is not an attribute of {}", place.description());
            let error = Diagnostic::error(word.span, message);
            return Err(error.suggest(word.as_str(), words(place)).into());
        };
        let no_shape = Shape { dims: Vec::new(), assumed_rank: false, span: word.span };
        let kind = match (plain.clone(), word.as_str()) {
            (Some(kind), _) => kind,
            (None, "bind") => AttrKind::Bind(self.bind(start)?),
            (None, "codimension") if place == Place::Statement => AttrKind::Codimension(no_shape),
            (None, "codimension") => AttrKind::Codimension(self.coshape()?),
            (None, "dimension") if place == Place::Statement => AttrKind::Dimension(no_shape),
            (None, "dimension") => AttrKind::Dimension(self.shape()?),
            (None, "extends") => AttrKind::Extends(self.parenthesized(|p| p.cursor.name())?),
            (None, "intent") => AttrKind::Intent(self.parenthesized(Self::intent)?),
            (None, _) => AttrKind::Pass(self.if_at("(", |p| p.parenthesized(|p| p.cursor.name()))?),
        };
        Ok(Attr { kind, span: self.cursor.span_from(start) })
    }

    /// What `attribute` reads, and then the names that get it.
    pub(super) fn attribute_statement(
        &mut self,
        attribute: impl FnOnce(&mut Self) -> Outcome<Attr>,
    ) -> Outcome<DeclKind> {
        let attr = attribute(self)?;
        let (mut entities, mut commons) = (Vec::new(), Vec::new());
        if matches!(attr.kind, AttrKind::Save) && self.cursor.is_done() {
            return Ok(DeclKind::Attribute { attr, entities, commons });
        }
        self.cursor.eat("::");
        self.list(|p| {
            if p.cursor.is_at("/") && matches!(attr.kind, AttrKind::Save | AttrKind::Bind(_)) {
                commons.push(p.slashed_name()?);
                return Ok(());
            }
            let entity = p.shaped_entity()?;
            match attr.kind {
                AttrKind::Dimension(_) if entity.shape.is_none() => Err(p.cursor.expected("`(`")),
                AttrKind::Codimension(_) if entity.coshape.is_none() => {
                    Err(p.cursor.expected("`[`"))
                }
                _ => {
                    entities.push(entity);
                    Ok(())
                }
            }
        })?;
        Ok(DeclKind::Attribute { attr, entities, commons })
    }

    /// What follows the word `bind`, which is at `start`.
    pub(super) fn bind(&mut self, start: usize) -> Outcome<Bind> {
        let name = self.parenthesized(|p| {
            p.cursor.expect_keyword("c")?;
            p.if_eat(",", |p| p.keyword_value("name"))
        })?;
        Ok(Bind { name, span: self.cursor.span_from(start) })
    }

    fn intent(&mut self) -> Outcome<Intent> {
        let intent = self.cursor.eat_one_of(&[
            ("in out", Intent::InOut),
            ("in", Intent::In),
            ("out", Intent::Out),
        ]);
        intent.ok_or_else(|| self.cursor.expected("`in`, `out` or `inout`"))
    }
}
