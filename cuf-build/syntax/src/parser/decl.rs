//! The specification statements that open no construct.

use super::attribute::Place;
use super::nesting::Construct;
use super::{Head, Parser, Spec, fail};
use crate::ast::{
    DataSet, DataValue, Decl, DeclKind, Entity, ExprId, Generic, GenericSpec, ImplicitRule, Import,
    Init, ModuleUse, Name, Operator, Procedures, Use, UseItem, Variables,
};
use crate::{Diagnostic, Outcome};

impl Parser<'_> {
    /// The specification statement or construct that is next. A `format` is set aside for its procedure.
    pub(super) fn declaration(&mut self) -> Option<Decl> {
        let (span, doc) = (self.span, self.current.doc.clone());
        let kind = match self.head {
            Head::Spec(spec) => self.statement(|p| p.specification(spec)),
            Head::Open(Construct::Type) => self.derived_type().map(DeclKind::Type),
            Head::Open(Construct::Enum) => Some(DeclKind::Enum(self.enumeration())),
            _ => self.interface().map(DeclKind::Interface),
        }?;
        let decl = Decl { kind, doc, span };
        if let DeclKind::Format { .. } = decl.kind {
            self.formats.push(decl);
            return None;
        }
        Some(decl)
    }

    fn specification(&mut self, spec: Spec) -> Outcome<DeclKind> {
        Ok(match spec {
            Spec::Attribute => self.attribute_statement(|p| p.attribute(Place::Statement))?,
            Spec::Common => DeclKind::Common(self.groups(Self::common_name, Self::shaped_entity)?),
            Spec::CrayPointers => DeclKind::CrayPointers(self.list(Self::cray_pointer)?),
            Spec::CudaAttribute => self
                .attribute_statement(|p| p.parenthesized(|p| p.attribute(Place::CudaStatement)))?,
            Spec::Data => DeclKind::Data(self.data_sets()?),
            Spec::Equivalence => {
                DeclKind::Equivalence(self.list(|p| p.parenthesized(|p| p.list(Self::variable)))?)
            }
            Spec::Format => self.format()?,
            Spec::Generic => DeclKind::Generic(self.generic()?),
            Spec::Implicit => DeclKind::Implicit(self.list(Self::implicit_rule)?),
            Spec::ImplicitNone => self.implicit_none()?,
            Spec::Import => DeclKind::Import(self.import()?),
            Spec::Namelist => {
                DeclKind::Namelist(self.groups(Self::slashed_name, |p| p.cursor.name())?)
            }
            Spec::Parameter => {
                DeclKind::Parameter(self.parenthesized(|p| p.list(Self::named_constant))?)
            }
            Spec::Private | Spec::Public => {
                self.cursor.eat("::");
                DeclKind::Access {
                    public: spec == Spec::Public,
                    names: self.trailing_list(Self::generic_spec)?,
                }
            }
            Spec::Procedures => DeclKind::Procedures(self.procedures(Place::Procedure)?),
            Spec::Use => DeclKind::Use(self.use_statement()?),
            Spec::Variables => DeclKind::Variables(self.variables(Place::Variable)?),
        })
    }

    pub(super) fn variables(&mut self, place: Place) -> Outcome<Variables> {
        let is_starred = self.cursor.after(self.cursor.word().len()).is_at("*");
        let ty = self.declared_type()?;
        // In the old `character*8, name` the comma brings in no attribute.
        if is_starred && !self.cursor.rest().contains("::") {
            self.cursor.eat(",");
        }
        let attrs = self.attributes(place)?;
        Ok(Variables { ty, attrs, entities: self.list(Self::entity)? })
    }

    /// `name(shape)[coshape]`.
    pub(super) fn shaped_entity(&mut self) -> Outcome<Entity> {
        let name = self.cursor.name()?;
        let (shape, coshape) = (self.if_at("(", Self::shape)?, self.if_at("[", Self::coshape)?);
        Ok(Entity { name, shape, coshape, len: None, init: None })
    }

    pub(super) fn entity(&mut self) -> Outcome<Entity> {
        let entity = self.shaped_entity()?;
        let len = self.if_eat("*", Self::starred_length)?;
        let init = if self.cursor.eat("=>") {
            Some(Init::Pointer(self.expr()?))
        } else if self.cursor.eat("=") {
            Some(Init::Value(self.expr()?))
        } else {
            self.if_at("/", Self::data_values)?.map(Init::Data)
        };
        Ok(Entity { len, init, ..entity })
    }

    pub(super) fn procedures(&mut self, place: Place) -> Outcome<Procedures> {
        let (interface, result_type) = self.parenthesized(|p| {
            if p.cursor.is_at(")") {
                Ok((None, None))
            } else if p.is_at_intrinsic_type() || !p.cursor.after(p.cursor.word().len()).is_at(")")
            {
                Ok((None, Some(p.declared_type()?)))
            } else {
                Ok((Some(p.cursor.name()?), None))
            }
        })?;
        let attrs = self.attributes(place)?;
        let entities = self.list(|p| {
            let (name, init) = (p.cursor.name()?, p.if_eat("=>", Self::expr)?.map(Init::Pointer));
            Ok(Entity { name, shape: None, coshape: None, len: None, init })
        })?;
        Ok(Procedures { interface, result_type, attrs, entities })
    }

    pub(super) fn generic(&mut self) -> Outcome<Generic> {
        let attrs = self.attributes(Place::Generic)?;
        let spec = self.generic_spec()?;
        self.cursor.expect("=>")?;
        Ok(Generic { attrs, spec, specifics: self.names()? })
    }

    pub(super) fn generic_spec(&mut self) -> Outcome<GenericSpec> {
        let start = self.cursor.at;
        let name = self.cursor.name()?;
        if !self.cursor.is_at("(") {
            return Ok(GenericSpec::Name(name));
        }
        match name.as_str() {
            "operator" => {
                let op = self.parenthesized(Self::operator)?;
                Ok(GenericSpec::Operator(op, self.cursor.span_from(start)))
            }
            "assignment" => {
                self.parenthesized(|p| p.cursor.expect("="))?;
                Ok(GenericSpec::Assignment(self.cursor.span_from(start)))
            }
            "read" | "write" => {
                let formatted = self.parenthesized(|p| {
                    let form = p.cursor.eat_one_of(&[("formatted", true), ("unformatted", false)]);
                    form.ok_or_else(|| p.cursor.expected("`formatted` or `unformatted`"))
                })?;
                Ok(GenericSpec::Io {
                    write: name.text == "write",
                    formatted,
                    span: self.cursor.span_from(start),
                })
            }
            _ => Ok(GenericSpec::Name(name)),
        }
    }

    pub(super) fn operator(&mut self) -> Outcome<Operator> {
        let (op, length) =
            self.peek_operator().ok_or_else(|| self.cursor.expected("an operator"))?;
        self.cursor.advance(length);
        Ok(op)
    }

    fn use_statement(&mut self) -> Outcome<Use> {
        let intrinsic = self.if_eat(",", |p| {
            let nature = p.cursor.eat_one_of(&[("intrinsic", true), ("non_intrinsic", false)]);
            nature.ok_or_else(|| p.cursor.expected("`intrinsic` or `non_intrinsic`"))
        })?;
        self.double_colon(intrinsic.is_some())?;
        let module = self.cursor.name()?;
        self.file.uses.push(ModuleUse { name: module.clone(), intrinsic: intrinsic == Some(true) });
        if !self.cursor.eat(",") {
            return Ok(Use { module, intrinsic, only: false, items: Vec::new() });
        }
        let only = self.cursor.eat_keyword_and("only", ":");
        let item = |p: &mut Self| {
            let first = p.generic_spec()?;
            match p.if_eat("=>", Self::generic_spec)? {
                Some(remote) => Ok(UseItem { local: Some(first), remote }),
                None if only => Ok(UseItem { local: None, remote: first }),
                None => Err(p
                    .cursor
                    .expected("`=>`")
                    .help("to use only some names, write `only:` first")
                    .into()),
            }
        };
        let items = if only { self.trailing_list(item) } else { self.list(item) }?;
        Ok(Use { module, intrinsic, only, items })
    }

    fn import(&mut self) -> Outcome<Import> {
        if !self.cursor.eat(",") {
            self.cursor.eat("::");
            return self.trailing_list(|p| p.cursor.name()).map(Import::Names);
        }
        if self.cursor.eat_keyword_and("only", ":") {
            return self.names().map(Import::Only);
        }
        let import = self.cursor.eat_one_of(&[("none", Import::None), ("all", Import::All)]);
        import.ok_or_else(|| self.cursor.expected("`only:`, `none` or `all`"))
    }

    fn implicit_none(&mut self) -> Outcome<DeclKind> {
        let is_type = |p: &mut Self| {
            let word = p.cursor.eat_one_of(&[("type", true), ("external", false)]);
            word.ok_or_else(|| p.cursor.expected("`type` or `external`"))
        };
        let words = self.if_at("(", |p| p.parenthesized_list(is_type))?.unwrap_or_default();
        Ok(DeclKind::ImplicitNone {
            types: words.is_empty() || words.contains(&true),
            externals: words.contains(&false),
        })
    }

    fn implicit_rule(&mut self) -> Outcome<ImplicitRule> {
        let ty = self.implicit_type()?;
        let letter = |p: &mut Self| match p.cursor.word().as_bytes() {
            &[letter] => Ok(char::from(letter)).inspect(|_| p.cursor.advance(1)),
            _ => Err(p.cursor.expected("a letter")),
        };
        let range = |p: &mut Self| {
            let start = p.cursor.at;
            let first = letter(p)?;
            let last = p.if_eat("-", letter)?.unwrap_or(first);
            if last < first {
                return fail(
                    p.cursor.span_from(start),
                    "these letters are not in alphabetical order",
                );
            }
            Ok((first, last))
        };
        Ok(ImplicitRule { ty, letters: self.parenthesized(|p| p.list(range))? })
    }

    fn named_constant(&mut self) -> Outcome<(Name, ExprId)> {
        let name = self.cursor.name()?;
        self.cursor.expect("=")?;
        Ok((name, self.expr()?))
    }

    fn cray_pointer(&mut self) -> Outcome<(Name, Entity)> {
        self.parenthesized(|p| {
            let address = p.cursor.name()?;
            p.cursor.expect(",")?;
            Ok((address, p.shaped_entity()?))
        })
    }

    /// `/name/ a, b [,] /name/ c`, as `common` and `namelist` have it.
    fn groups<N, T>(
        &mut self,
        name: fn(&mut Self) -> Outcome<N>,
        member: fn(&mut Self) -> Outcome<T>,
    ) -> Outcome<Vec<(N, Vec<T>)>> {
        let mut groups = Vec::new();
        loop {
            let (name, mut members) = (name(self)?, vec![member(self)?]);
            while self.cursor.eat(",") && !self.cursor.is_at("/") {
                members.push(member(self)?);
            }
            groups.push((name, members));
            if !self.cursor.is_at("/") {
                return Ok(groups);
            }
        }
    }

    pub(super) fn slashed_name(&mut self) -> Outcome<Name> {
        self.enclosed(("/", "/"), |p| p.cursor.name())
    }

    fn common_name(&mut self) -> Outcome<Option<Name>> {
        Ok(self.if_at("/", |p| p.enclosed(("/", "/"), |p| Ok(p.cursor.eat_name())))?.flatten())
    }

    fn data_sets(&mut self) -> Outcome<Vec<DataSet>> {
        let mut sets = Vec::new();
        loop {
            let objects = self.list(|p| p.item_or_loop(Self::variable))?;
            sets.push(DataSet { objects, values: self.data_values()? });
            if !self.cursor.eat(",") && self.cursor.is_done() {
                return Ok(sets);
            }
        }
    }

    fn data_values(&mut self) -> Outcome<Vec<DataValue>> {
        let value = |p: &mut Self| {
            let first = p.signed_primary()?;
            Ok(match p.if_eat("*", Self::signed_primary)? {
                Some(value) => DataValue { repeat: Some(first), value },
                None => DataValue { repeat: None, value: first },
            })
        };
        self.enclosed(("/", "/"), |p| p.list(value))
    }

    fn format(&mut self) -> Outcome<DeclKind> {
        let Some(label) = self.label else {
            return fail(self.span, "a `format` statement needs a label");
        };
        let text = self.cursor.rest_as_written().trim_ascii_end();
        if !text.starts_with('(') || !text.ends_with(')') {
            // Free form takes a `!` or `;` in Hollerith text for the end of the statement.
            if self.cursor.bytes().windows(2).any(|pair| matches!(pair, [b'0'..=b'9', b'h'])) {
                return Err(Diagnostic::unsupported(self.span, "this Hollerith text").into());
            }
            return fail(self.cursor.span_of_rest(), "expected a format in parentheses");
        }
        self.cursor.advance(text.len());
        Ok(DeclKind::Format { label, text: text.to_owned() })
    }
}
