//! Finds the row that a call fits, and converts its arguments as that row says.

use cuf_syntax::{Diagnostic, Span};

use super::row::{self, Arg, Matched, Op, Rank, Returns, Role, Row};
use super::{Entry, standard};
use crate::builtin::builtin_module;
use crate::check::assign::Change;
use crate::check::call::Actual;
use crate::check::type_spec::with_kind;
use crate::check::{Checked, Checker, Failure, error, unsupported};
use crate::typed::{Elemental, ExprId, ExprKind, Type};
use crate::types::{self, describe, describe_rank, kind_of};

/// A call and the row that it fits, with its arguments as they were written.
#[derive(Clone)]
pub struct Fit {
    pub name: &'static str,
    pub row: &'static Row,
    /// What the row asks of each of `args`.
    pub wanted: Vec<Arg>,
    pub args: Vec<Option<ExprId>>,
    pub span: Span,
}

impl Fit {
    pub fn with(&self, index: usize, arg: Option<ExprId>) -> Fit {
        let mut other = self.clone();
        other.args[index] = arg;
        other
    }
}

impl<'a> Checker<'a> {
    /// Finds the first row that fits. If none does, the mistake is that of the row that fitted longest.
    pub(super) fn match_rows(
        &mut self,
        name: &str,
        entry: &'static Entry,
        function: bool,
        actuals: &[Actual<'a>],
        span: Span,
    ) -> Checked<Fit> {
        let mut closest = (0, Failure::Reported);
        for row in entry.rows.iter().filter(|row| row.is_function() == function) {
            let mut wanted = row.args.to_vec();
            let numbered: Vec<_> = match standard::VARIADIC.contains(&entry.generic) {
                true => (3..=actuals.len()).map(|number| format!("a{number}")).collect(),
                false => Vec::new(),
            };
            let mut keywords: Vec<_> =
                wanted.iter().map(|arg| (arg.keyword, arg.optional)).collect();
            keywords.extend(numbered.iter().map(|keyword| (keyword.as_str(), false)));
            wanted.extend(numbered.iter().filter_map(|_| Some(row.args.last()?.optional())));

            let (progress, failure) =
                match self.associate(&format!("`{name}`"), "argument", &keywords, actuals, span) {
                    Err(failure) => (1, failure),
                    Ok(args) => {
                        let fit = Fit { name: entry.generic, row, wanted, args, span };
                        let Some((index, value, reason)) = self.first_misfit(&fit, entry.only)
                        else {
                            return Ok(fit);
                        };
                        let keyword = keywords[index].0;
                        let message = format!("argument `{keyword}` of `{name}` must be {reason}");
                        (2 + index, Diagnostic::error(self.span(value), message).into())
                    }
                };
            if progress > closest.0 {
                closest = (progress, failure);
            }
        }
        Err(closest.1)
    }

    /// `only` is what an old specific name asks, in which kind 4 stands for the default.
    fn first_misfit(&self, fit: &Fit, only: Option<Arg>) -> Option<(usize, ExprId, String)> {
        let only = only.map(|it| if it.kinds == 4 { it.kinds(4 | self.real_kind()) } else { it });
        fit.args.iter().zip(&fit.wanted).enumerate().find_map(|(index, (value, wanted))| {
            let value = (*value)?;
            let old_name = only.filter(|_| wanted.role != Role::Kind);
            let reason = old_name.and_then(|only| self.misfit(value, &only, fit));
            Some((index, value, reason.or_else(|| self.misfit(value, wanted, fit))?))
        })
    }

    /// What an argument should be and is not.
    fn misfit(&self, value: ExprId, wanted: &Arg, fit: &Fit) -> Option<String> {
        let (ty, rank) = (self.ty(value), self.rank(value));
        let wrong_kind =
            wanted.kinds != 15 && wanted.kinds & kind_of(ty) == 0 && !self.is_typeless(value);
        let other = match wanted.role {
            Role::Same(index) | Role::Widened(index) | Role::Mixed(index) => fit.args[index],
            _ => None,
        };
        let other = other
            .filter(|other| !self.is_typeless(*other) && !self.is_typeless(value))
            .map(|other| self.ty(other));
        let reads_value = !matches!(fit.row.op, Op::Inquiry(_)) && wanted.keyword != "fptr";
        let expected = match (wanted.role, other, wanted.rank) {
            (Role::Handle(names), ..) if !is_handle(ty, names) => {
                format!("`type({})`", names.split(' ').next().unwrap_or_default())
            }
            _ if wanted.sorts & sort(ty) == 0 || wrong_kind => describe_sorts(wanted),
            _ if reads_value && *ty == Type::Procedure => "data".to_owned(),
            (Role::Same(_), Some(other), _) if !is_same(other, ty) => describe(other),
            (Role::Widened(_), Some(other), _) if sort(other) != sort(ty) => describe(other),
            (Role::Mixed(_), Some(other), _) if types::common_type(other, ty).is_none() => {
                describe(other)
            }
            _ if self.is_assumed_rank(value) => return None,
            (.., Rank::Array) if rank == 0 => return Some("an array, not a scalar".to_owned()),
            (.., Rank::Exactly(exactly)) if rank != exactly => {
                return Some(format!("{}, not {}", describe_rank(exactly), describe_rank(rank)));
            }
            _ => return None,
        };
        let other = if expected == describe(ty) { "another " } else { "" };
        Some(format!("{expected}, not {other}{}", describe(ty)))
    }

    pub(super) fn converted(&mut self, fit: &Fit) -> Checked<Matched<'static>> {
        let Fit { name, row, ref wanted, span, .. } = *fit;
        let mut args = fit.args.clone();
        let in_group = |index: &usize| {
            *index == 0
                || matches!(wanted[*index].role, Role::Same(_) | Role::Widened(_) | Role::Mixed(_))
        };
        let group: Vec<_> =
            (0..args.len()).filter(in_group).filter_map(|index| args[index]).collect();
        let has_kinds = |ty: &Type| sort(ty) & (row::NUMERIC | row::LOGICAL) != 0;
        let common = self.operand_type(&group).filter(|ty| group.len() > 1 && has_kinds(ty));
        let any_rank = args.first().copied().flatten().is_some_and(|it| self.is_assumed_rank(it));
        let (mut kind, mut dim) = (None, None);
        for (index, arg) in wanted.iter().enumerate() {
            let Some(value) = args[index] else { continue };
            let is_subject = index == 0 || arg.sorts == row::ANY;
            if !is_subject || !matches!(row.op, Op::Inquiry(_)) {
                self.check_sized(value)?;
            }
            let ty = match arg.role {
                Role::Stored => args[0].map(|first| self.ty(first).clone()),
                Role::Integer4 => Some(types::INTEGER),
                Role::Predicate if sort(self.ty(value)) == row::INTEGER => Some(types::LOGICAL),
                Role::Changed => {
                    self.check_definable(value, Change::Argument(arg.keyword)).map(|()| None)?
                }
                Role::Kind => {
                    kind = Some((self.constant(value)?.at(0).integer(), self.span(value)));
                    None
                }
                Role::Dim if any_rank => None,
                Role::Dim => {
                    dim = Some(
                        self.dimension(value, args[0].map_or(0, |it| self.dims_of(name, it)))?,
                    );
                    None
                }
                Role::Exponent => {
                    args[index] = Some(self.exponent(value)?);
                    None
                }
                Role::Handle(_) => {
                    args[index] = Some(self.handle_number(value)?);
                    None
                }
                _ if self.is_typeless(value) && matches!(arg.kinds, 4 | 8) => {
                    Some(Type::Integer(arg.kinds))
                }
                _ => common.clone().filter(|_| in_group(&index)),
            };
            if let Some(ty) = ty {
                args[index] = Some(self.convert(value, &ty)?);
            }
        }
        let mut ty = self.result_type(row.result, &args);
        if let Some((kind, span)) = kind {
            ty = with_kind(&ty, kind, span)?;
        }
        // An assumed rank has no constant dimensions, so its `dim` stays an argument.
        let is_kept = |arg: &Arg| arg.role != Role::Kind && (arg.role != Role::Dim || any_rank);
        let args: Vec<_> =
            args.into_iter().zip(wanted).filter(|(_, arg)| is_kept(arg)).map(|it| it.0).collect();
        Ok(Matched { name, values: args.iter().flatten().copied().collect(), args, dim, ty, span })
    }

    /// How many values `dim` can have.
    pub(super) fn dims_of(&self, name: &str, array: ExprId) -> usize {
        self.rank(array) + usize::from(name == "spread")
    }

    fn dimension(&self, dim: ExprId, dims: usize) -> Checked<usize> {
        match self.known_integer(dim) {
            Some(number) if (1..=dims as i64).contains(&number) => Ok(number as usize - 1),
            Some(number) => {
                error(self.span(dim), format!("`dim` must be from 1 to {dims}, not {number}"))
            }
            None => unsupported(self.span(dim), "a `dim=` that is not constant"),
        }
    }

    /// A power of two as an integer of kind 4, beyond whose range every power has the same effect.
    fn exponent(&mut self, mut value: ExprId) -> Checked<ExprId> {
        let (long, span) = (Type::Integer(8), self.span(value));
        if *self.ty(value) == long {
            for (op, limit) in [(Elemental::Min, i32::MAX), (Elemental::Max, i32::MIN)] {
                let limit = self.integer_node(&long, limit.into(), span);
                value = self.elemental(op, &[value, limit], &long, span)?;
            }
        }
        self.convert(value, &types::INTEGER)
    }

    /// The one component of a built-in module's type.
    pub(super) fn handle_number(&mut self, base: ExprId) -> Checked<ExprId> {
        let name = self.declared_type(base).ok_or(Failure::Reported)?;
        let ty = self.types.get(name).layout.components[0].ty.clone();
        let inner =
            self.elementwise(ExprKind::Component { base, index: 0 }, ty, self.span(base))?;
        if self.declared_type(inner).is_some() { self.handle_number(inner) } else { Ok(inner) }
    }

    pub(super) fn result_type(&self, result: Returns, args: &[Option<ExprId>]) -> Type {
        let of = |index: usize| args[index].map_or(types::INTEGER, |arg| self.ty(arg).clone());
        match result {
            Returns::Like(index) => of(index),
            Returns::Kinded => of(0),
            Returns::Part => Type::Real(kind_of(&of(0))),
            Returns::Of(row::REAL, kind) => Type::Real(kind),
            Returns::Of(row::COMPLEX, kind) => Type::Complex(kind),
            Returns::Of(row::LOGICAL, kind) => Type::Logical(kind),
            Returns::Of(_, kind) => Type::Integer(kind),
            Returns::Default(row::REAL) => Type::Real(self.real_kind()),
            Returns::Default(row::COMPLEX) => Type::Complex(self.real_kind()),
            Returns::Default(row::LOGICAL) => self.default_logical(),
            Returns::Default(row::CHARACTER) => Type::Character(Some(1)),
            Returns::Default(_) => self.default_integer(),
            Returns::Handle(..) => Type::Integer(8),
            Returns::Nothing => types::INTEGER,
        }
    }
}

/// Whether this is a built-in module's type with one of these names.
pub fn is_handle(ty: &Type, names: &str) -> bool {
    let Type::Derived(ty) = ty else { return false };
    names.split(' ').any(|name| *ty.name == *name)
        && ty.module.as_deref().and_then(builtin_module).is_some()
}

/// Whether two values can have one type at run time.
fn is_same(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Character(a), Type::Character(b)) => a.zip(*b).is_none_or(|(a, b)| a == b),
        _ => a == b,
    }
}

fn sort(ty: &Type) -> row::Sorts {
    match ty {
        Type::Integer(_) => row::INTEGER,
        Type::Real(_) => row::REAL,
        Type::Complex(_) => row::COMPLEX,
        Type::Logical(_) => row::LOGICAL,
        Type::Character(_) => row::CHARACTER,
        Type::Derived(_) | Type::Class(_) | Type::Assumed | Type::Procedure => {
            row::ANY & !row::INTRINSIC
        }
    }
}

fn describe_sorts(wanted: &Arg) -> String {
    let names = ["integer", "real", "complex", "logical", "character"].into_iter().enumerate();
    let sorts: Vec<_> =
        names.filter(|(bit, _)| wanted.sorts >> bit & 1 == 1).map(|(_, name)| name).collect();
    let kinds = match wanted.kinds {
        15 => String::new(),
        14 => " of kind 2, 4 or 8".to_owned(),
        12 => " of kind 4 or 8".to_owned(),
        kind => format!(" of kind {kind}"),
    };
    format!("{}{kinds}", sorts.join(" or "))
}
