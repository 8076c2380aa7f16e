//! Types and kinds as they are written, and implicit typing.

use cuf_syntax::ast::{self, KindSelector, TypeKind};
use cuf_syntax::{Diagnostic, Span};

use super::{Checked, Checker, error, unsupported};
use crate::interface::Entity;
use crate::limits;
use crate::typed::{ExprId, Name, Type};
use crate::types::kind_of;

/// The length that a declaration of text gives one of its entities, whose own this may be.
pub fn written_length(
    spec: Option<&ast::TypeSpec>,
    own: Option<ast::Length>,
) -> Option<ast::Length> {
    match spec?.kind {
        TypeKind::Character { len, .. } => own.or(len),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    /// The type that `spec` names.
    pub fn type_spec(&mut self, spec: &'a ast::TypeSpec) -> Checked<Type> {
        Ok(self.type_and_length(spec, None)?.0)
    }

    /// The type of an entity that may have a length of its own, and a length that is not constant.
    pub fn type_and_length(
        &mut self,
        spec: &'a ast::TypeSpec,
        own: Option<ast::Length>,
    ) -> Checked<(Type, Option<ExprId>)> {
        let (default, selector) = match &spec.kind {
            TypeKind::Integer(selector) => (self.default_integer(), *selector),
            TypeKind::Real(selector) => (Type::Real(self.real_kind()), *selector),
            TypeKind::Complex(selector) => (Type::Complex(self.real_kind()), *selector),
            TypeKind::Logical(selector) => (self.default_logical(), *selector),
            TypeKind::DoublePrecision => (Type::Real(8), None),
            TypeKind::DoubleComplex => (Type::Complex(8), None),
            TypeKind::Character { len, kind } => {
                self.with_kind_of(Type::Character(None), *kind)?;
                return self.text_type(own.or(*len), spec.span);
            }
            TypeKind::Unlimited if !self.is_host() => {
                return unsupported(spec.span, "`class(*)` in device code");
            }
            TypeKind::Assumed if !self.is_host() => return unsupported(spec.span, "`type(*)`"),
            TypeKind::Derived { params, .. } if !params.is_empty() => {
                return unsupported(spec.span, "parameterized derived types");
            }
            TypeKind::Derived { name, polymorphic: true, .. } => {
                (Type::Class(Some(self.type_named(name)?)), None)
            }
            TypeKind::Derived { name, .. } => {
                let ty = self.type_named(name)?;
                if self.types.get(&ty).is_abstract {
                    return error(spec.span, format!("`{name}` is abstract, so it needs `class`"));
                }
                (Type::Derived(ty), None)
            }
            TypeKind::Unlimited => (Type::Class(None), None),
            TypeKind::Assumed => (Type::Assumed, None),
        };
        let bytes = match (own, selector) {
            (None, None) => return Ok((default, None)),
            (None, Some(KindSelector::Kind(kind))) => {
                return Ok((self.with_kind_of(default, Some(kind))?, None));
            }
            (None, Some(KindSelector::Bytes(bytes))) => bytes.into(),
            (Some(ast::Length::Expr(bytes)), _) if kind_of(&default) > 0 => {
                self.constant_integer(bytes)?
            }
            (Some(_), _) => {
                return error(spec.span, "only text can have this length after its name");
            }
        };
        let halved = matches!(default, Type::Complex(_)) && bytes % 2 == 0;
        Ok((with_kind(&default, if halved { bytes / 2 } else { bytes }, spec.span)?, None))
    }

    fn text_type(
        &mut self,
        length: Option<ast::Length>,
        span: Span,
    ) -> Checked<(Type, Option<ExprId>)> {
        let length = match length {
            None => return Ok((Type::Character(Some(1)), None)),
            Some(ast::Length::Assumed | ast::Length::Deferred) => {
                return Ok((Type::Character(None), None));
            }
            Some(ast::Length::Expr(length)) if self.here().specifying => self.bound(length)?,
            Some(ast::Length::Expr(length)) => self.scalar_integer(length)?,
        };
        match self.known_integer(length).map(|length| length.max(0) as u64) {
            Some(known) if known <= i32::MAX as u64 => {
                Ok((Type::Character(Some(known as u32)), None))
            }
            Some(_) => error(span, format!("a string may have at most {} characters", i32::MAX)),
            None => Ok((Type::Character(None), Some(length))),
        }
    }

    /// `default`, or its sort of type with the kind that is written.
    pub fn with_kind_of(&mut self, default: Type, kind: Option<ast::ExprId>) -> Checked<Type> {
        match kind {
            Some(kind) => with_kind(&default, self.constant_integer(kind)?, self.file[kind].span),
            None => Ok(default),
        }
    }

    pub fn type_named(&mut self, name: &'a ast::Name) -> Checked<Name> {
        match self.lookup(name)? {
            Some(found) => match &found.entity {
                Entity::Type(ty) => Ok(ty.clone()),
                _ => Err(self.misused(name, &found, "a type")),
            },
            None => Err(self.undeclared(
                name,
                Diagnostic::error(name.span, format!("cannot find type `{name}`")),
            )),
        }
    }

    /// The type that a name has when no declaration gives it one, if it has any.
    pub fn implicit_type(&mut self, name: &str, span: Span) -> Checked<Option<Type>> {
        let Some(letter) = name.chars().next().filter(char::is_ascii_lowercase) else {
            return Ok(None);
        };
        let mut id = self.scope;
        loop {
            let scope = self.scope_at(id);
            let covers = |rule: &ast::ImplicitRule| {
                rule.letters.iter().any(|(a, z)| (*a..=*z).contains(&letter))
            };
            if let Some(&rule) = scope.implicit.iter().find(|rule| covers(rule)) {
                return match self.within(id, span, |this| this.type_and_length(&rule.ty, None))? {
                    (ty, None) => Ok(Some(ty)),
                    _ => unsupported(rule.ty.span, "an `implicit` length that is not constant"),
                };
            }
            match scope.parent {
                _ if scope.implicit_none => return Ok(None),
                Some(parent) if scope.inherits_implicit => id = parent,
                _ => {
                    return Ok(Some(if ('i'..='n').contains(&letter) {
                        self.default_integer()
                    } else {
                        Type::Real(self.real_kind())
                    }));
                }
            }
        }
    }
}

pub fn character_type(length: u64, span: Span) -> Checked<Type> {
    if length > limits::CONSTANT_ELEMENTS {
        return error(
            span,
            format!("a string may have at most {} characters", limits::CONSTANT_ELEMENTS),
        );
    }
    Ok(Type::Character(Some(length as u32)))
}

/// The type of the same sort as `ty` that has this kind.
pub fn with_kind(ty: &Type, kind: i64, span: Span) -> Checked<Type> {
    let (sort, kinds, elsewhere): (_, &[i64], &[i64]) = match ty {
        Type::Integer(_) => ("integer", &[1, 2, 4, 8], &[16]),
        Type::Real(_) => ("real", &[2, 4, 8], &[3, 10, 16]),
        Type::Complex(_) => ("complex", &[4, 8], &[2, 3, 10, 16]),
        Type::Logical(_) => ("logical", &[1, 2, 4, 8], &[16]),
        _ => ("character", &[1], &[2, 4]),
    };
    if elsewhere.contains(&kind) {
        return unsupported(span, format!("`{sort}` of kind {kind}"));
    }
    if !kinds.contains(&kind) {
        let kinds: Vec<_> = kinds.iter().map(i64::to_string).collect();
        let diagnostic = Diagnostic::error(span, format!("`{sort}` has no kind {kind}"));
        return Err(diagnostic.note(format!("its kinds are {}", kinds.join(", "))).into());
    }
    Ok(match ty {
        Type::Integer(_) => Type::Integer(kind as u8),
        Type::Real(_) => Type::Real(kind as u8),
        Type::Complex(_) => Type::Complex(kind as u8),
        Type::Logical(_) => Type::Logical(kind as u8),
        _ => ty.clone(),
    })
}
