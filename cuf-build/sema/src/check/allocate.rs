//! `allocate` and `deallocate`.

use cuf_syntax::ast::{self, TypeKind, Upper};

use super::assign::Change;
use super::{Checked, Checker, error, unsupported};
use crate::typed::{Allocate, Bounds, ExprId, ExprKind, Status, StmtKind, Type};
use crate::types::{describe, describe_rank, short_name};

impl<'a> Checker<'a> {
    pub fn allocate(
        &mut self,
        spec: Option<&'a ast::TypeSpec>,
        sources: &'a [ast::Allocation],
        specs: &'a [ast::Arg],
    ) -> Checked<StmtKind> {
        let specified = self.allocation_specifiers(specs)?;
        let Allocate { source, pinned, stream, .. } = specified;
        let ty = match (spec, source) {
            (Some(spec), Some(_)) => {
                return error(
                    spec.span,
                    "`allocate` cannot have both a type and `source=` or `mold=`",
                );
            }
            (
                Some(ast::TypeSpec {
                    kind: TypeKind::Character { len: Some(ast::Length::Deferred), .. },
                    span,
                }),
                _,
            ) => {
                return error(*span, "`allocate` needs a length here, not `:`");
            }
            _ => spec.map(|spec| self.type_and_length(spec, None)).transpose()?,
        };
        let mut objects = Vec::new();
        for ast::Allocation { object, shape, coshape } in sources {
            if let Some(coshape) = coshape {
                return unsupported(coshape.span, "coarrays");
            }
            let object = self.allocation_object(*object)?;
            self.check_ranked(object)?;
            let mut bounds = Vec::new();
            for dim in shape.iter().flat_map(|shape| &shape.dims) {
                let Upper::Expr(upper) = dim.upper else {
                    return error(dim.span, "`allocate` needs an upper bound here");
                };
                let lower = dim.lower.map(|lower| self.scalar_integer(lower)).transpose()?;
                bounds.push(Bounds { lower, upper: Some(self.scalar_integer(upper)?) });
            }
            self.check_allocation(object, bounds.len(), ty.as_ref(), source)?;
            self.check_allocated_in(object, pinned, stream)?;
            objects.push((object, bounds));
        }
        Ok(StmtKind::Allocate(Box::new(Allocate { objects, ty, ..specified })))
    }

    /// Checks that the statement gives an object all that its declaration leaves open.
    fn check_allocation(
        &self,
        object: ExprId,
        bounds: usize,
        written: Option<&(Type, Option<ExprId>)>,
        source: Option<ExprId>,
    ) -> Checked<()> {
        let (ty, rank) = (self.ty(object), self.rank(object));
        let source_rank = source.map_or(0, |source| self.rank(source));
        let given = written.map(|(ty, _)| ty).or(source.map(|source| self.ty(source)));
        let has_length =
            source.is_some() || written.is_some_and(|it| *it != (Type::Character(None), None));
        let mistake = match (given, ty) {
            _ if bounds != rank && (bounds > 0 || source_rank != rank) => {
                format!("is {}, and needs bounds to match", describe_rank(rank))
            }
            _ if source_rank != 0 && source_rank != rank => format!(
                "is {}, but its source is {}",
                describe_rank(rank),
                describe_rank(source_rank)
            ),
            (Some(given), _) if !self.types.is_compatible(ty, given) => {
                format!("is {}, so it cannot be allocated as {}", describe(ty), describe(given))
            }
            (None, Type::Class(None)) => {
                "is `class(*)`, so it needs a type, `source=` or `mold=`".to_owned()
            }
            (None, Type::Class(Some(name))) if self.types.get(name).is_abstract => {
                format!(
                    "needs a type, `source=` or `mold=`, since `{}` is abstract",
                    short_name(name)
                )
            }
            _ if !has_length && self.deferred(object).is_some_and(|it| it.length) => {
                "has a deferred length, so it needs a length, `source=` or `mold=`".to_owned()
            }
            _ => return Ok(()),
        };
        error(self.span(object), format!("`{}` {mistake}", self.text(object)))
    }

    pub fn deallocate(
        &mut self,
        objects: &[ast::ExprId],
        specs: &'a [ast::Arg],
    ) -> Checked<StmtKind> {
        let objects =
            objects.iter().map(|object| self.allocation_object(*object)).collect::<Checked<_>>()?;
        Ok(StmtKind::Deallocate { objects, status: self.allocation_specifiers(specs)?.status })
    }

    fn allocation_object(&mut self, source: ast::ExprId) -> Checked<ExprId> {
        let object = self.operand(source)?;
        if self.deferred(object).is_none() || matches!(self.kind(object), ExprKind::Call(_)) {
            return error(
                self.span(object),
                format!("`{}` is neither allocatable nor a pointer", self.text(object)),
            );
        }
        self.check_definable(object, Change::Association)?;
        Ok(object)
    }

    /// A statement with these specifiers, and as yet no type or objects.
    fn allocation_specifiers(&mut self, specs: &'a [ast::Arg]) -> Checked<Allocate> {
        let (mut status, mut source, mut mold) = (Status::default(), None, false);
        let (mut pinned, mut stream) = (None, None);
        for spec in specs {
            let keyword = spec.keyword.as_ref().map_or("", ast::Name::as_str);
            let ast::ArgValue::Expr(value) = spec.value else {
                return error(spec.span, "expected a value");
            };
            let value = self.expr(value)?;
            let (slot, fits, wanted) = match keyword {
                "source" | "mold" if source.is_some() => {
                    return error(spec.span, "`allocate` cannot have both `source=` and `mold=`");
                }
                "source" | "mold" => {
                    (source, mold) = (Some(value), keyword == "mold");
                    continue;
                }
                "stat" => {
                    (&mut status.stat, matches!(self.ty(value), Type::Integer(_)), "an integer")
                }
                "errmsg" => {
                    (&mut status.errmsg, matches!(self.ty(value), Type::Character(_)), "a string")
                }
                "pinned" => (&mut pinned, matches!(self.ty(value), Type::Logical(_)), "a logical"),
                "stream" => (&mut stream, matches!(self.ty(value), Type::Integer(_)), "an integer"),
                _ => return error(spec.span, format!("there is no specifier `{keyword}=`")),
            };
            self.expect(value, fits, wanted)?;
            if keyword != "stream" {
                self.check_definable(value, Change::Assignment)?;
            }
            *slot = Some(self.expect_scalar(value)?);
        }
        Ok(Allocate { objects: Vec::new(), ty: None, source, mold, status, pinned, stream })
    }
}
