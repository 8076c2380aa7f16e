//! Attributes, in declarations and as statements, and which of them each sort of statement admits.

use super::{Parser, fail};
use crate::Outcome;
use crate::ast::{Attr, AttrKind, Bind, CudaAttr, DeclKind, Intent, Shape};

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

/// Where the attribute `word` may be written, and what it is if nothing follows the word.
fn lookup(word: &str) -> (&'static [Place], Option<AttrKind>) {
    use Place::*;
    const DATA: &[Place] = &[Variable, Statement];
    const DATA_OR_COMPONENT: &[Place] = &[Variable, Statement, Component];
    const DATA_OR_PROCEDURE: &[Place] = &[Variable, Statement, Procedure];
    const ACCESS: &[Place] =
        &[Variable, Component, Procedure, ProcedureComponent, Binding, Generic, Type];
    let cuda = |attr| (&[Variable, Component, CudaStatement][..], Some(AttrKind::Cuda(attr)));
    match word {
        "abstract" => (&[Type], Some(AttrKind::Abstract)),
        "allocatable" => (DATA_OR_COMPONENT, Some(AttrKind::Allocatable)),
        "asynchronous" => (DATA, Some(AttrKind::Asynchronous)),
        "bind" => (&[Variable, Statement, Procedure, Type], None),
        "codimension" | "dimension" => (DATA_OR_COMPONENT, None),
        "constant" => cuda(CudaAttr::Constant),
        "contiguous" => (DATA_OR_COMPONENT, Some(AttrKind::Contiguous)),
        "deferred" => (&[Binding], Some(AttrKind::Deferred)),
        "device" => cuda(CudaAttr::Device),
        "extends" => (&[Type], None),
        "external" => (DATA, Some(AttrKind::External)),
        "intent" => (DATA_OR_PROCEDURE, None),
        "intrinsic" => (DATA, Some(AttrKind::Intrinsic)),
        "kind" => (&[Component], Some(AttrKind::Kind)),
        "len" => (&[Component], Some(AttrKind::Len)),
        "managed" => cuda(CudaAttr::Managed),
        "non_overridable" => (&[Binding], Some(AttrKind::NonOverridable)),
        "nopass" => (&[Binding, ProcedureComponent], Some(AttrKind::NoPass)),
        "optional" => (DATA_OR_PROCEDURE, Some(AttrKind::Optional)),
        "parameter" => (&[Variable], Some(AttrKind::Parameter)),
        "pass" => (&[Binding, ProcedureComponent], None),
        "pinned" => cuda(CudaAttr::Pinned),
        "pointer" => (
            &[Variable, Statement, Component, Procedure, ProcedureComponent],
            Some(AttrKind::Pointer),
        ),
        "private" => (ACCESS, Some(AttrKind::Private)),
        "protected" => (DATA_OR_PROCEDURE, Some(AttrKind::Protected)),
        "public" => (ACCESS, Some(AttrKind::Public)),
        "save" => (DATA_OR_PROCEDURE, Some(AttrKind::Save)),
        "shared" => cuda(CudaAttr::Shared),
        "target" => (DATA, Some(AttrKind::Target)),
        "texture" => cuda(CudaAttr::Texture),
        "unified" => cuda(CudaAttr::Unified),
        "value" => (&[Variable, Statement, CudaStatement], Some(AttrKind::Value)),
        "volatile" => (DATA_OR_PROCEDURE, Some(AttrKind::Volatile)),
        _ => (&[], None),
    }
}

/// Whether `word` starts an attribute statement.
pub(super) fn is_statement(word: &str) -> bool {
    lookup(word).0.contains(&Place::Statement)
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
        let (places, plain) = lookup(word.as_str());
        if !places.contains(&place) {
            return fail(
                word.span,
                format!("`{word}` is not an attribute of {}", place.description()),
            );
        }
        let no_shape = Shape { dims: Vec::new(), assumed_rank: false, span: word.span };
        let kind = match (plain, word.as_str()) {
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
