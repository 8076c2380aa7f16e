//! Types as written, with their kinds and lengths, and the shapes of arrays.

use super::cursor::Cursor;
use super::{Parser, fail};
use crate::Outcome;
use crate::ast::{
    Arg, ArgValue, Dim, ExprId, KindSelector, Length, Range, Shape, TypeKind, TypeSpec, Upper,
};

#[derive(Clone, Copy)]
pub(super) enum Keyword {
    /// A type that takes a kind.
    Numeric(fn(Option<KindSelector>) -> TypeKind),
    Byte,
    Character,
    DoubleComplex,
    DoublePrecision,
    Type,
    Class,
}

pub(super) const TYPE_KEYWORDS: &[(&str, Keyword)] = &[
    ("integer", Keyword::Numeric(TypeKind::Integer)),
    ("real", Keyword::Numeric(TypeKind::Real)),
    ("complex", Keyword::Numeric(TypeKind::Complex)),
    ("logical", Keyword::Numeric(TypeKind::Logical)),
    ("character", Keyword::Character),
    ("double precision", Keyword::DoublePrecision),
    ("double complex", Keyword::DoubleComplex),
    ("byte", Keyword::Byte),
    ("type", Keyword::Type),
    ("class", Keyword::Class),
];

pub(super) fn eat_type_keyword(cursor: &mut Cursor<'_>) -> Option<Keyword> {
    cursor.eat_one_of(TYPE_KEYWORDS)
}

impl Parser<'_> {
    /// A type as a declaration has it, where a derived type is in `type(...)` or `class(...)`.
    pub(super) fn declared_type(&mut self) -> Outcome<TypeSpec> {
        self.keyword_type(true)
    }

    /// The type of an `implicit` rule, whose last parentheses hold the letters and not a kind.
    pub(super) fn implicit_type(&mut self) -> Outcome<TypeSpec> {
        let mut ahead = self.cursor;
        eat_type_keyword(&mut ahead);
        let has_selector = !ahead.skip_group() || ahead.is_at("(");
        self.keyword_type(has_selector)
    }

    /// A type as `allocate` and array constructors have it, where a derived type is its bare name.
    pub(super) fn bare_type(&mut self) -> Outcome<TypeSpec> {
        if self.is_at_intrinsic_type() {
            return self.declared_type();
        }
        let start = self.cursor.at;
        let kind = self.derived(false)?;
        Ok(TypeSpec { kind, span: self.cursor.span_from(start) })
    }

    /// `type ::`, if that is next.
    pub(super) fn type_and_colons(&mut self) -> Outcome<Option<TypeSpec>> {
        if !self.cursor.is_at_type_and_colons() {
            return Ok(None);
        }
        let ty = self.bare_type()?;
        self.cursor.expect("::")?;
        Ok(Some(ty))
    }

    /// `byte` does not count, since a program may have a type of that name.
    pub(super) fn is_at_intrinsic_type(&self) -> bool {
        !matches!(
            eat_type_keyword(&mut { self.cursor }),
            None | Some(Keyword::Byte | Keyword::Type | Keyword::Class)
        )
    }

    fn keyword_type(&mut self, has_selector: bool) -> Outcome<TypeSpec> {
        let start = self.cursor.at;
        let keyword =
            eat_type_keyword(&mut self.cursor).ok_or_else(|| self.cursor.expected("a type"))?;
        let kind = match keyword {
            Keyword::Numeric(make) if has_selector => make(self.kind_selector()?),
            Keyword::Numeric(make) => make(None),
            Keyword::Byte => TypeKind::Integer(Some(KindSelector::Bytes(1))),
            Keyword::Character if has_selector => self.character()?,
            Keyword::Character => TypeKind::Character { len: None, kind: None },
            Keyword::DoubleComplex => TypeKind::DoubleComplex,
            Keyword::DoublePrecision => TypeKind::DoublePrecision,
            Keyword::Type => self.parenthesized(|p| match p.cursor.eat("*") {
                true => Ok(TypeKind::Assumed),
                false => Ok(p.bare_type()?.kind),
            })?,
            Keyword::Class => self.parenthesized(|p| match p.cursor.eat("*") {
                true => Ok(TypeKind::Unlimited),
                false => p.derived(true),
            })?,
        };
        Ok(TypeSpec { kind, span: self.cursor.span_from(start) })
    }

    fn derived(&mut self, polymorphic: bool) -> Outcome<TypeKind> {
        let name = self.cursor.eat_name().ok_or_else(|| self.cursor.expected("a type"))?;
        let params = self.if_at("(", Self::args)?.unwrap_or_default();
        Ok(TypeKind::Derived { name, params, polymorphic })
    }

    fn kind_selector(&mut self) -> Outcome<Option<KindSelector>> {
        if self.cursor.eat("*") {
            let digits = self.cursor.digits();
            let bytes = digits.parse().map_err(|_| self.cursor.expected("a size in bytes"))?;
            self.cursor.advance(digits.len());
            return Ok(Some(KindSelector::Bytes(bytes)));
        }
        let kind = |p: &mut Self| {
            if p.cursor.is_at_keyword_value() { p.keyword_value("kind") } else { p.expr() }
        };
        Ok(self.if_at("(", |p| p.parenthesized(kind))?.map(KindSelector::Kind))
    }

    fn character(&mut self) -> Outcome<TypeKind> {
        let (mut len, mut kind) = (self.if_eat("*", Self::starred_length)?, None);
        if len.is_some() || !self.cursor.is_at("(") {
            return Ok(TypeKind::Character { len, kind });
        }
        for (position, arg) in self.parenthesized(|p| p.list(Self::arg))?.iter().enumerate() {
            match (arg.keyword.as_ref().map(|keyword| keyword.as_str()), position) {
                (Some("len"), _) | (None, 0) if len.is_none() => len = Some(length(arg)?),
                (Some("kind"), _) | (None, 1) if kind.is_none() => kind = Some(expression(arg)?),
                _ => return fail(arg.span, "`character` takes `len` and `kind`, once each"),
            }
        }
        Ok(TypeKind::Character { len, kind })
    }

    /// What follows the `*` in `character*8` or `name*(n)`.
    pub(super) fn starred_length(&mut self) -> Outcome<Length> {
        if self.cursor.is_at("(") {
            return length(&self.parenthesized(Self::arg)?);
        }
        self.unsigned().map(Length::Expr)
    }

    pub(super) fn shape(&mut self) -> Outcome<Shape> {
        self.dimensions(("(", ")"))
    }

    pub(super) fn coshape(&mut self) -> Outcome<Shape> {
        self.dimensions(("[", "]"))
    }

    fn dimensions(&mut self, brackets: (&str, &str)) -> Outcome<Shape> {
        let start = self.cursor.at;
        let dims = self.enclosed(brackets, |p| {
            if p.cursor.eat("..") { Ok(Vec::new()) } else { p.list(Self::dim) }
        })?;
        Ok(Shape { assumed_rank: dims.is_empty(), dims, span: self.cursor.span_from(start) })
    }

    fn dim(&mut self) -> Outcome<Dim> {
        let start = self.cursor.at;
        let bound = |p: &mut Self| {
            if p.cursor.eat("*") { Ok(Upper::Star) } else { p.expr().map(Upper::Expr) }
        };
        let (lower, upper) = if self.cursor.eat(":") {
            (None, Upper::Colon)
        } else {
            match bound(self)? {
                Upper::Expr(lower) if self.cursor.eat(":") => {
                    (Some(lower), if self.is_at_item_end() { Upper::Colon } else { bound(self)? })
                }
                upper => (None, upper),
            }
        };
        Ok(Dim { lower, upper, span: self.cursor.span_from(start) })
    }
}

fn length(arg: &Arg) -> Outcome<Length> {
    match arg.value {
        ArgValue::Star => Ok(Length::Assumed),
        ArgValue::Range(Range { lower: None, upper: None, stride: None }) => Ok(Length::Deferred),
        _ => expression(arg).map(Length::Expr),
    }
}

pub(super) fn expression(arg: &Arg) -> Outcome<ExprId> {
    match arg.value {
        ArgValue::Expr(expr) => Ok(expr),
        _ => fail(arg.span, "expected an expression"),
    }
}
