//! Types and kinds as they are written, and implicit typing.

use cuf_syntax::ast::{self, KindSelector, TypeKind};
use cuf_syntax::{Diagnostic, Span};

use super::{Checked, Checker, error, unsupported};
use crate::interface::Entity;
use crate::limits;
use crate::typed::{Name, Type};
use crate::types::INTEGER;

impl<'a> Checker<'a> {
    /// The type that `spec` names. An assumed character length is 0.
    pub fn type_spec(&mut self, spec: &'a ast::TypeSpec) -> Checked<Type> {
        let (default, selector) = match &spec.kind {
            TypeKind::Integer(selector) => (INTEGER, selector),
            TypeKind::Real(selector) => (Type::Real(4), selector),
            TypeKind::Complex(selector) => (Type::Complex(4), selector),
            TypeKind::Logical(selector) => (Type::Logical(4), selector),
            TypeKind::DoublePrecision => return Ok(Type::Real(8)),
            TypeKind::DoubleComplex => return Ok(Type::Complex(8)),
            TypeKind::Character { len, kind } => {
                let ty = self.character_type(*len, spec.span)?;
                return self.with_kind_of(ty, *kind);
            }
            TypeKind::Derived { polymorphic: true, .. } | TypeKind::Unlimited => {
                return unsupported(spec.span, "polymorphic (`class`) data");
            }
            TypeKind::Derived { params, .. } if !params.is_empty() => {
                return unsupported(spec.span, "parameterized derived types");
            }
            TypeKind::Derived { name, .. } => return self.type_named(name).map(Type::Derived),
            TypeKind::Assumed => return unsupported(spec.span, "`type(*)`"),
        };
        match selector {
            None => Ok(default),
            Some(KindSelector::Kind(kind)) => self.with_kind_of(default, Some(*kind)),
            Some(KindSelector::Bytes(bytes))
                if matches!(default, Type::Complex(_)) && bytes % 2 == 0 =>
            {
                with_kind(&default, i64::from(bytes / 2), spec.span)
            }
            Some(KindSelector::Bytes(bytes)) => with_kind(&default, (*bytes).into(), spec.span),
        }
    }

    pub fn character_type(&mut self, length: Option<ast::Length>, span: Span) -> Checked<Type> {
        match length {
            None => Ok(Type::Character(Some(1))),
            Some(ast::Length::Assumed | ast::Length::Deferred) => Ok(Type::Character(None)),
            Some(ast::Length::Expr(length)) => {
                character_type(self.constant_integer(length)?.max(0) as u64, span)
            }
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
                return self.within(id, span, |this| this.type_spec(&rule.ty)).map(Some);
            }
            match scope.parent {
                _ if scope.implicit_none => return Ok(None),
                Some(parent) if scope.inherits_implicit => id = parent,
                _ => {
                    return Ok(Some(if ('i'..='n').contains(&letter) {
                        INTEGER
                    } else {
                        Type::Real(4)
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
