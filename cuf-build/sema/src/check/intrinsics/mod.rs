//! Intrinsic procedures: one matcher checks a call against the rows of the table, and builds its node.

mod device;
mod inquiry;
mod rewrite;
mod row;
mod shapes;
mod standard;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use cuf_syntax::{Diagnostic, Span, ast};

use super::assign::Change;
use super::call::Actual;
use super::type_spec::with_kind;
use super::{Checked, Checker, Failure, error, unsupported};
use crate::interface::Entity;
use crate::typed::{
    DeviceOp, Elemental, ExprId, ExprKind, Geometry, Intrinsic, StmtKind, Storage, Type,
};
use crate::types::{self, describe, describe_rank, kind_of};
use row::{Arg, Matched, Op, Rank, Returns, Role, Row};

pub const WARP_SIZE: i64 = 32;

/// All that the table says of one name. A name with no rows is not supported yet.
#[derive(Clone, Default)]
struct Entry {
    /// The name in the rows, which for an old specific name is that of its generic.
    generic: &'static str,
    rows: Vec<&'static Row>,
    /// What an old specific name asks of every argument.
    only: Option<Arg>,
    converted: Option<Returns>,
}

static TABLE: LazyLock<BTreeMap<&'static str, Entry>> = LazyLock::new(|| {
    let mut table = BTreeMap::<_, Entry>::new();
    for row in standard::ROWS.iter().chain(device::ROWS) {
        for generic in row.names.split(' ') {
            table
                .entry(generic)
                .or_insert_with(|| Entry { generic, ..Entry::default() })
                .rows
                .push(row);
        }
    }
    for (only, pairs) in standard::SPECIFICS {
        for (name, generic) in pairs.split(' ').filter_map(|pair| pair.split_once(':')) {
            table.insert(name, Entry { only: Some(*only), ..table[generic].clone() });
        }
    }
    for (name, only, generic, result) in standard::CONVERTING {
        table.insert(
            name,
            Entry { only: Some(*only), converted: Some(*result), ..table[generic].clone() },
        );
    }
    table.extend(
        standard::PENDING
            .split(' ')
            .chain(device::PENDING.split(' '))
            .map(|name| (name, Entry::default())),
    );
    table
});

pub fn geometry(name: &str) -> Option<Geometry> {
    Some(match name {
        "threadidx" => Geometry::ThreadIdx,
        "blockidx" => Geometry::BlockIdx,
        "blockdim" => Geometry::BlockDim,
        "griddim" => Geometry::GridDim,
        _ => return None,
    })
}

pub fn is_variable(name: &str) -> bool {
    name == "warpsize" || geometry(name).is_some()
}

pub fn is_known(name: &str) -> bool {
    is_variable(name) || TABLE.contains_key(name) || device::is_rounded(name)
}

/// Whether this is an intrinsic procedure that needs no `use`.
pub fn is_global(name: &str) -> bool {
    is_known(name) && !is_variable(name) && !name.starts_with("ieee_") && !name.starts_with("c_")
}

pub fn is_pending(name: &str) -> bool {
    TABLE.get(name).is_none_or(|entry| entry.rows.is_empty())
}

/// The names that need no declaration, for suggestions.
pub fn names() -> impl Iterator<Item = &'static str> {
    let procedures = TABLE.keys().copied().filter(|name| is_global(name) && !is_pending(name));
    procedures.chain(["threadidx", "blockidx", "blockdim", "griddim", "warpsize"])
}

impl<'a> Checker<'a> {
    pub fn intrinsic_function(
        &mut self,
        name: &str,
        args: &'a [ast::Arg],
        actuals: Option<Vec<Actual<'a>>>,
        span: Span,
    ) -> Checked<ExprId> {
        let entry = entry(name, true, span)?;
        if let (None, Op::Inquiry(_), [first, rest @ ..]) = (&actuals, entry.rows[0].op, args)
            && let ast::ArgValue::Expr(subject) = first.value
            && let ast::ExprKind::Name(subject) = &self.file[subject].kind
            && let Some(found) = self.lookup(subject)?
            && let Entity::Opaque { ty, dims, .. } = &found.entity
        {
            // A stand-in answers for a variable whose value is out of reach, if the answer is a constant.
            let bounds: Vec<_> = dims.iter().map(|dim| (dim.lower, dim.upper())).collect();
            let var = self.add_fixed(subject, ty.clone(), &bounds);
            let mut actuals = vec![Actual {
                keyword: first.keyword.as_ref(),
                value: self.variable_node(var, subject.span),
            }];
            actuals.extend(self.actuals(rest)?);
            let answer = self.intrinsic_function(name, args, Some(actuals), span)?;
            return if self.known(answer).is_some() {
                Ok(answer)
            } else {
                self.entity_value(subject, &found)
            };
        }
        let actuals = actuals.map_or_else(|| self.actuals(args), Ok)?;
        let (op, call) = self.match_rows(name, entry, &actuals, span)?;
        let value = self.build(op, &call)?;
        match entry.converted {
            Some(result) => self.convert(value, &self.result_type(result, &[])),
            None => Ok(value),
        }
    }

    pub fn intrinsic_subroutine(
        &mut self,
        name: &str,
        args: &'a [ast::Arg],
        actuals: Option<Vec<Actual<'a>>>,
        span: Span,
    ) -> Checked<StmtKind> {
        let entry = entry(name, false, span)?;
        let actuals = actuals.map_or_else(|| self.actuals(args), Ok)?;
        match self.match_rows(name, entry, &actuals, span)? {
            (Op::Subroutine(op), call) => Ok(StmtKind::Intrinsic { op, args: call.values }),
            (Op::Statement(rewrite), call) => rewrite(self, &call),
            _ => Err(Failure::Reported),
        }
    }

    fn build(&mut self, op: Op, call: &Matched<'static>) -> Checked<ExprId> {
        let Matched { name, args, values, ty, span, dim } = call;
        let (ty, span) = (ty.clone(), *span);
        match op {
            Op::Elemental(op @ Elemental::Whole(_)) => {
                let whole = self.elemental(op, values, &self.ty(values[0]).clone(), span)?;
                self.convert(whole, &ty)
            }
            Op::Elemental(op) => self.elementwise(
                ExprKind::Intrinsic { op: Intrinsic::Elemental(op), args: args.clone() },
                ty,
                span,
            ),
            Op::Math if *name == "atan" && values.len() == 2 => {
                self.math("atan2", values, &ty, span)
            }
            Op::Math => self.math(
                name.strip_prefix("__").and_then(|name| name.strip_suffix('f')).unwrap_or(name),
                values,
                &ty,
                span,
            ),
            // A conversion that changes nothing still makes a value of a variable.
            Op::Convert => match self.convert(values[0], &ty)? {
                same if same == values[0] => self.parenthesize(same, span),
                converted => {
                    self.frame_mut().body.exprs[converted].span = span;
                    Ok(converted)
                }
            },
            Op::Array(op) => self.array_function(op(*dim), call),
            Op::Device(device) | Op::Maskless(device) => {
                if matches!(device, DeviceOp::Atomic(_) | DeviceOp::CompareAndSwap)
                    && let ExprKind::Var(var) = self.kind(self.root(values[0]))
                    && self.is_private(*var)
                {
                    let message = format!(
                        "`{name}` needs device or shared memory, but `{}` is private to its thread",
                        self.text(values[0])
                    );
                    return error(self.span(values[0]), message);
                }
                let mask = matches!(op, Op::Maskless(_)).then_some(None);
                let args = mask.into_iter().chain(args.iter().copied()).collect();
                Ok(self.leaf(
                    ExprKind::Intrinsic { op: Intrinsic::Device(device), args },
                    ty,
                    Vec::new(),
                    span,
                ))
            }
            Op::Function(build) | Op::Inquiry(build) => build(self, call),
            Op::Subroutine(_) | Op::Statement(_) => Err(Failure::Reported),
        }
    }

    fn is_private(&self, var: crate::typed::VarId) -> bool {
        self.frame().body.vars[var].storage == Storage::Local || self.frame().facts[var].by_value
    }

    /// A function of the math modules, which have none for `real(2)`.
    fn math(
        &mut self,
        name: &'static str,
        values: &[ExprId],
        ty: &Type,
        span: Span,
    ) -> Checked<ExprId> {
        let widen = |ty: &Type| if *ty == Type::Real(2) { Type::Real(4) } else { ty.clone() };
        if matches!(name, "nearest" | "spacing" | "rrspacing") && *ty == Type::Real(2) {
            return unsupported(span, format!("`{name}` of `real(2)`"));
        }
        let args = values
            .iter()
            .map(|value| self.convert(*value, &widen(self.ty(*value))).map(Some))
            .collect::<Checked<_>>()?;
        let wide = self.elementwise(
            ExprKind::Intrinsic { op: Intrinsic::Math(name), args },
            widen(ty),
            span,
        )?;
        self.convert(wide, ty)
    }

    /// Finds the first row that fits. If none does, the mistake is that of the row that fitted longest.
    fn match_rows(
        &mut self,
        name: &str,
        entry: &'static Entry,
        actuals: &[Actual<'a>],
        span: Span,
    ) -> Checked<(Op, Matched<'static>)> {
        let mut closest = (0, Failure::Reported);
        for row in &entry.rows {
            let mut wanted = row.args.to_vec();
            let numbered: Vec<_> = match standard::VARIADIC.contains(&entry.generic) {
                true => (3..=actuals.len()).map(|number| format!("a{number}")).collect(),
                false => Vec::new(),
            };
            let mut keywords: Vec<_> =
                wanted.iter().map(|arg| (arg.keyword, arg.optional)).collect();
            keywords.extend(numbered.iter().map(|keyword| (keyword.as_str(), false)));
            wanted.extend(numbered.iter().filter_map(|_| row.args.last()));

            let (progress, failure) =
                match self.associate(&format!("`{name}`"), "argument", &keywords, actuals, span) {
                    Err(failure) => (1, failure),
                    Ok(args) => {
                        let misfit = |index: usize| {
                            let value = args[index]?;
                            let old_name = entry.only.filter(|_| wanted[index].role != Role::Kind);
                            let reason = old_name.and_then(|only| self.misfit(value, &only, &args));
                            Some((
                                index,
                                value,
                                reason.or_else(|| self.misfit(value, &wanted[index], &args))?,
                            ))
                        };
                        match (0..args.len()).find_map(misfit) {
                            None => {
                                return Ok((
                                    row.op,
                                    self.converted(entry.generic, row, &wanted, args, span)?,
                                ));
                            }
                            Some((index, value, reason)) => {
                                let message = format!(
                                    "argument `{}` of `{name}` must be {reason}",
                                    keywords[index].0
                                );
                                (2 + index, Diagnostic::error(self.span(value), message).into())
                            }
                        }
                    }
                };
            if progress > closest.0 {
                closest = (progress, failure);
            }
        }
        Err(closest.1)
    }

    /// What an argument should be and is not.
    fn misfit(&self, value: ExprId, wanted: &Arg, args: &[Option<ExprId>]) -> Option<String> {
        let (ty, rank) = (self.ty(value), self.rank(value));
        let wrong_kind =
            wanted.kinds != 15 && wanted.kinds & kind_of(ty) == 0 && !self.is_typeless(value);
        let other = match wanted.role {
            Role::Same(index) | Role::Widened(index) | Role::Mixed(index) => args[index],
            _ => None,
        };
        let other = other
            .filter(|other| !self.is_typeless(*other) && !self.is_typeless(value))
            .map(|other| self.ty(other));
        let expected = match (wanted.role, other, wanted.rank) {
            _ if wanted.sorts & sort(ty) == 0 || wrong_kind => describe_sorts(wanted),
            (Role::Same(_), Some(other), _) if other != ty => describe(other),
            (Role::Widened(_), Some(other), _) if sort(other) != sort(ty) => describe(other),
            (Role::Mixed(_), Some(other), _) if types::common_type(other, ty).is_none() => {
                describe(other)
            }
            (.., Rank::Array) if rank == 0 => return Some("an array, not a scalar".to_owned()),
            (.., Rank::Exactly(exactly)) if rank != exactly => {
                return Some(format!("{}, not {}", describe_rank(exactly), describe_rank(rank)));
            }
            _ => return None,
        };
        Some(format!("{expected}, not {}", describe(ty)))
    }

    fn converted(
        &mut self,
        name: &'static str,
        row: &Row,
        wanted: &[Arg],
        mut args: Vec<Option<ExprId>>,
        span: Span,
    ) -> Checked<Matched<'static>> {
        let in_group = |index: &usize| {
            *index == 0
                || matches!(wanted[*index].role, Role::Same(_) | Role::Widened(_) | Role::Mixed(_))
        };
        let group: Vec<_> =
            (0..args.len()).filter(in_group).filter_map(|index| args[index]).collect();
        let common = self.operand_type(&group).filter(|_| group.len() > 1);
        let (mut kind, mut dim) = (None, None);
        for (index, arg) in wanted.iter().enumerate() {
            let Some(value) = args[index] else { continue };
            if index > 0 || !matches!(row.op, Op::Inquiry(_)) {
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
                Role::Dim => {
                    let rank =
                        args[0].map_or(0, |array| self.rank(array)) + usize::from(name == "spread");
                    dim = match self.known_integer(value) {
                        Some(dim) if (1..=rank as i64).contains(&dim) => Some(dim as usize - 1),
                        Some(dim) => {
                            return error(
                                self.span(value),
                                format!("`dim` must be from 1 to {rank}, not {dim}"),
                            );
                        }
                        None => {
                            return unsupported(self.span(value), "a `dim=` that is not constant");
                        }
                    };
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
        let args: Vec<_> = args
            .into_iter()
            .zip(wanted)
            .filter(|(_, arg)| !matches!(arg.role, Role::Kind | Role::Dim))
            .map(|(value, _)| value)
            .collect();
        Ok(Matched { name, values: args.iter().flatten().copied().collect(), args, dim, ty, span })
    }

    fn result_type(&self, result: Returns, args: &[Option<ExprId>]) -> Type {
        let of = |index: usize| args[index].map_or(types::INTEGER, |arg| self.ty(arg).clone());
        match result {
            Returns::Like(index) => of(index),
            Returns::Kinded => of(0),
            Returns::Part => Type::Real(kind_of(&of(0))),
            Returns::Of(row::REAL, kind) => Type::Real(kind),
            Returns::Of(row::COMPLEX, kind) => Type::Complex(kind),
            Returns::Of(row::LOGICAL, kind) => Type::Logical(kind),
            Returns::Of(row::CHARACTER, _) => Type::Character(Some(1)),
            Returns::Of(_, kind) => Type::Integer(kind),
            Returns::Nothing => types::INTEGER,
        }
    }
}

fn entry(name: &str, function: bool, span: Span) -> Checked<&'static Entry> {
    match TABLE.get(name).filter(|entry| !entry.rows.is_empty()) {
        None => unsupported(span, format!("intrinsic `{name}` in device code")),
        Some(entry) if matches!(entry.rows[0].result, Returns::Nothing) != function => Ok(entry),
        Some(_) if function => error(span, format!("`{name}` is a subroutine, not a function")),
        Some(_) => error(span, format!("`{name}` is a function, not a subroutine")),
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
        12 => " of kind 4 or 8".to_owned(),
        kind => format!(" of kind {kind}"),
    };
    format!("{}{kinds}", sorts.join(" or "))
}
