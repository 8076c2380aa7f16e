//! The constructs of a specification part: derived types, interface blocks and enumerations.

use super::attribute::Place;
use super::nesting::{Construct, Doubt};
use super::{Head, Parser, Spec};
use crate::ast::{
    Binding, Decl, DeclKind, DerivedType, Entity, GenericSpec, Init, Interface, Name,
};
use crate::{Diagnostic, Outcome};

impl Parser<'_> {
    pub(super) fn derived_type(&mut self) -> Option<DerivedType> {
        self.push(Construct::Type);
        let heading = self.statement(|p| {
            let (attrs, name) = (p.attributes(Place::Type)?, p.own_name()?);
            Ok((attrs, name, p.if_at("(", |p| p.parenthesized(Self::names))?.unwrap_or_default()))
        });
        if heading.is_none() {
            // It may have been meant as the declaration of a variable, and so have no `end type`.
            self.raise_doubt(Doubt::Procedure);
        }
        let (mut sequence, mut private_components, mut components) = (false, false, Vec::new());
        while !self.is_at_end_of_definition() {
            let (span, doc) = (self.span, self.current.doc.clone());
            let kind = match self.head {
                Head::Spec(Spec::Variables) => {
                    self.statement(|p| p.variables(Place::Component).map(DeclKind::Variables))
                }
                Head::Spec(Spec::Procedures) => self.statement(|p| {
                    p.procedures(Place::ProcedureComponent).map(DeclKind::Procedures)
                }),
                Head::Sequence => self.flag(&mut sequence),
                Head::Spec(Spec::Private) => self.flag(&mut private_components),
                _ => self.misplaced("a component or `end type`"),
            };
            components.extend(kind.map(|kind| Decl { kind, doc, span }));
        }
        let (mut private_bindings, mut bindings) = (false, Vec::new());
        if self.head == Head::Contains {
            self.statement(|_| Ok(()));
            while !self.is_at_end_of_definition() {
                let binding = match self.head {
                    Head::Spec(Spec::Procedures) => self.statement(Self::specific_binding),
                    Head::Spec(Spec::Generic) => {
                        self.statement(Self::generic).map(Binding::Generic)
                    }
                    Head::Final => self.statement(Self::names_after_colons).map(Binding::Final),
                    Head::Spec(Spec::Private) => self.flag(&mut private_bindings),
                    _ => self.misplaced("`procedure`, `generic`, `final` or `end type`"),
                };
                bindings.extend(binding);
            }
        }
        self.close(&mut Vec::new());
        let (attrs, name, params) = heading?;
        Some(DerivedType {
            name,
            attrs,
            params,
            sequence,
            private_components,
            components,
            private_bindings,
            bindings,
        })
    }

    fn specific_binding(&mut self) -> Outcome<Binding> {
        let interface = self.if_at("(", |p| p.parenthesized(|p| p.cursor.name()))?;
        let attrs = self.attributes(Place::Binding)?;
        let names = self.list(|p| Ok((p.cursor.name()?, p.if_eat("=>", |p| p.cursor.name())?)))?;
        Ok(Binding::Specific { interface, attrs, names })
    }

    pub(super) fn interface(&mut self) -> Option<Interface> {
        let is_abstract = self.head == Head::AbstractInterface;
        self.push(Construct::Interface);
        let spec = self.statement(|p| {
            (!is_abstract && !p.cursor.is_done()).then(|| p.generic_spec()).transpose()
        });
        let (mut bodies, mut procedures) = (Vec::new(), Vec::new());
        loop {
            let directives = self.directives();
            let is_at_boundary = self.is_at_boundary();
            match self.head {
                Head::Open(Construct::Separate) | Head::Spec(Spec::Procedures) => {
                    procedures
                        .extend(self.statement(Self::names_after_colons).into_iter().flatten());
                }
                Head::Open(construct) if construct.is_procedure() => {
                    let Some(body) = self.procedure(construct, directives) else { continue };
                    self.forbid_execution(&body.scope, "an interface body");
                    bodies.push(body);
                }
                _ if is_at_boundary => break,
                _ => {
                    self.misspelt_procedure("expected a subroutine, a function or `end interface`")
                }
            }
        }
        self.close_with(&mut Vec::new(), |p| p.repeated_spec(spec.as_ref()));
        Some(Interface { is_abstract, spec: spec?, bodies, procedures })
    }

    /// What may follow `end interface`. `opened` is what followed `interface`, if that could be read.
    fn repeated_spec(&mut self, opened: Option<&Option<GenericSpec>>) -> Outcome {
        if self.cursor.is_done() {
            return Ok(());
        }
        let found = self.generic_spec()?;
        let error = |message| Diagnostic::error(found.span(), message);
        match opened {
            Some(Some(wanted)) if wanted.to_string() != found.to_string() => {
                let message = format!("expected `{wanted}`, found `{found}`");
                Err(error(message).label(wanted.span(), "the interface is named here").into())
            }
            Some(None) => Err(error(format!("this interface is not named `{found}`")).into()),
            _ => Ok(()),
        }
    }

    pub(super) fn enumeration(&mut self) -> Vec<Entity> {
        self.push(Construct::Enum);
        self.statement(|p| {
            p.cursor.expect(",")?;
            p.cursor.expect_keyword("bind")?;
            p.parenthesized(|p| p.cursor.expect_keyword("c"))
        });
        let enumerator = |p: &mut Self| {
            let (name, init) = (p.cursor.name()?, p.if_eat("=", Self::expr)?.map(Init::Value));
            Ok(Entity { name, shape: None, coshape: None, len: None, init })
        };
        let mut enumerators = Vec::new();
        while !self.is_at_end_of_definition() {
            let more = match self.head {
                Head::Enumerator => self.statement(|p| {
                    p.cursor.eat("::");
                    p.list(enumerator)
                }),
                _ => self.misplaced("`enumerator` or `end enum`"),
            };
            enumerators.extend(more.into_iter().flatten());
        }
        self.close(&mut Vec::new());
        enumerators
    }

    fn names_after_colons(&mut self) -> Outcome<Vec<Name>> {
        self.cursor.eat("::");
        self.names()
    }

    /// Directives mean nothing inside a type or an enumeration, and are passed over.
    fn is_at_end_of_definition(&mut self) -> bool {
        self.directives();
        self.is_at_boundary() || self.head.opens().is_some()
    }

    /// A statement that is one keyword, and adds nothing to the list that it stands in.
    fn flag<T>(&mut self, flag: &mut bool) -> Option<T> {
        *flag |= self.statement(|_| Ok(())).is_some();
        None
    }

    fn misplaced<T>(&mut self, wanted: &str) -> Option<T> {
        self.complain(Doubt::Procedure, Diagnostic::error(self.span, format!("expected {wanted}")));
        self.advance();
        None
    }
}
