//! Calls: what a name calls, which actual goes with which dummy, and whether each may.

use std::sync::Arc;

use cuf_syntax::{Diagnostic, Span, ast};

use super::assign::Change;
use super::scope::{FILE, Found};
use super::{Checked, Checker, Failure, error, intrinsics, suggest, unsupported};
use crate::interface::{Callee, Entity, Formal, Obstacle};
use crate::typed::{
    Call, Dummy, ExprId, ExprKind, Intent, Name, Passing, Shape, Signature, StmtKind, Storage,
    Target, Type,
};
use crate::types::{describe, describe_rank, shape_count};

/// An actual argument.
#[derive(Clone, Copy)]
pub struct Actual<'a> {
    pub keyword: Option<&'a ast::Name>,
    pub value: ExprId,
}

/// What a call turns out to be of.
enum Called {
    Procedure(Arc<Callee>),
    Intrinsic(String),
    Constructor(Name),
}

impl<'a> Checker<'a> {
    /// `name(args)`, where `name` is not an array.
    pub fn function_reference(
        &mut self,
        name: &'a ast::Name,
        found: Option<Found>,
        args: &'a [ast::Arg],
        span: Span,
    ) -> Checked<ExprId> {
        match self.called(name, found, args, true, span)? {
            (Called::Procedure(callee), actuals) => {
                let actuals =
                    actuals.map_or_else(|| self.arguments_for(&callee, args, span), Ok)?;
                self.function_call(&callee, &actuals, span)
            }
            (Called::Intrinsic(name), actuals) => {
                self.intrinsic_function(&name, args, actuals, span)
            }
            (Called::Constructor(ty), actuals) => {
                let actuals = actuals.map_or_else(|| self.actuals(args), Ok)?;
                actuals.iter().try_for_each(|actual| self.check_sized(actual.value))?;
                self.structure_constructor(&ty, &actuals, span)
            }
        }
    }

    pub fn call_statement(
        &mut self,
        callee: ast::ExprId,
        args: &'a [ast::Arg],
        span: Span,
    ) -> Checked<StmtKind> {
        let name = match &self.file[callee].kind {
            ast::ExprKind::Name(name) => name,
            ast::ExprKind::Component { base, name } => {
                self.component(*base, name, span)?;
                return error(name.span, format!("`{name}` is a component, not a subroutine"));
            }
            _ => return error(self.file[callee].span, "expected the name of a subroutine"),
        };
        let found = self.lookup(name)?;
        match self.called(name, found, args, false, span)? {
            (Called::Procedure(callee), actuals) => {
                let actuals =
                    actuals.map_or_else(|| self.arguments_for(&callee, args, span), Ok)?;
                self.subroutine_call(&callee, &actuals, span)
            }
            (Called::Intrinsic(name), actuals) => {
                self.intrinsic_subroutine(&name, args, actuals, span)
            }
            (Called::Constructor(_), _) => {
                error(name.span, format!("`{name}` is a type, not a subroutine"))
            }
        }
    }

    /// What `name` calls, and its arguments if they had to be analyzed to tell.
    fn called(
        &mut self,
        name: &'a ast::Name,
        found: Option<Found>,
        args: &'a [ast::Arg],
        function: bool,
        span: Span,
    ) -> Checked<(Called, Option<Vec<Actual<'a>>>)> {
        let generic = self.generic(name.as_str(), name.span)?;
        if generic.is_empty() {
            return Ok((self.specific_called(name, found, function)?, None));
        }
        let actuals = self.actuals(args)?;
        let called = match (self.choose(name.as_str(), &generic, &actuals, function, span)?, found)
        {
            (Some(callee), _) => Called::Procedure(callee),
            (None, Some(Found { entity: Entity::Type(ty), .. })) => Called::Constructor(ty),
            (None, Some(Found { entity: Entity::Intrinsic(name), .. })) => Called::Intrinsic(name),
            (None, Some(found @ Found { entity: Entity::Unsupported(_) | Entity::Broken, .. })) => {
                return Err(self.misused(name, &found, "a procedure"));
            }
            (None, _) if intrinsics::is_global(name.as_str()) => {
                Called::Intrinsic(name.text.clone())
            }
            (None, _) => {
                let is_broken =
                    |callee: &Arc<Callee>| matches!(callee.signature, Err(Obstacle::Broken));
                if generic.iter().flatten().any(is_broken) || self.may_be_missing(name.as_str()) {
                    return Err(Failure::Reported);
                }
                let given: Vec<_> =
                    actuals.iter().map(|actual| self.describe_value(actual.value)).collect();
                let specifics: Vec<_> = generic
                    .iter()
                    .flatten()
                    .map(|callee| format!("`{}`", callee.name.name))
                    .collect();
                let sort = if function { "function" } else { "subroutine" };
                let diagnostic = Diagnostic::error(
                    span,
                    format!("generic `{name}` has no {sort} for ({})", given.join(", ")),
                );
                return Err(diagnostic
                    .note(format!("its specifics are {}", specifics.join(", ")))
                    .into());
            }
        };
        Ok((called, Some(actuals)))
    }

    fn specific_called(
        &mut self,
        name: &'a ast::Name,
        found: Option<Found>,
        function: bool,
    ) -> Checked<Called> {
        let mut external = name.as_str();
        let in_file = self.scope_at(FILE).symbols.contains_key(external);
        // A name that only some compilers have as an intrinsic may well be the user's own.
        let intrinsic =
            intrinsics::is_global(external) && !(in_file && intrinsics::is_pending(external));
        match found.as_ref().map(|found| (found, &found.entity)) {
            Some((_, Entity::Procedure(callee))) => {
                return Ok(Called::Procedure(Arc::clone(callee)));
            }
            Some((_, Entity::Type(ty))) => return Ok(Called::Constructor(ty.clone())),
            Some((_, Entity::Intrinsic(text))) if !intrinsics::is_variable(text) => {
                return Ok(Called::Intrinsic(text.clone()));
            }
            Some((_, Entity::External(text))) => external = text,
            Some((found, Entity::Local(var))) => {
                let storage = self.frame().body.vars[*var].storage;
                // A function may be declared by its type alone, which looks like a variable.
                let is_function = function && storage == Storage::Local && !self.is_result(name);
                if is_function && intrinsic {
                    return Ok(Called::Intrinsic(name.text.clone()));
                } else if !function && matches!(storage, Storage::Dummy(_)) {
                    return unsupported(name.span, "procedure arguments");
                } else if !is_function || !in_file {
                    let wanted = if function {
                        "an array or a function with an interface"
                    } else {
                        "a subroutine"
                    };
                    let diagnostic =
                        Diagnostic::error(name.span, format!("`{name}` is not {wanted}"));
                    return Err(match self.is_result(name) {
                        true => diagnostic
                            .help("a function that calls itself needs a `result(...)` name")
                            .into(),
                        false => found.explain(diagnostic, name).into(),
                    });
                }
            }
            Some((found, _)) => {
                return Err(self.misused(
                    name,
                    found,
                    if function { "an array or a function" } else { "a subroutine" },
                ));
            }
            None if intrinsic => return Ok(Called::Intrinsic(name.text.clone())),
            None => {}
        }
        if self.scope_at(FILE).symbols.contains_key(external) {
            return match self.resolve(FILE, external, name.span)? {
                Entity::Procedure(callee) => Ok(Called::Procedure(callee)),
                _ => Err(Failure::Reported),
            };
        }
        let help = "for a procedure, `use` its module, or add an interface block that gives it `attributes(device)`";
        Err(match &found {
            Some(found) => {
                let diagnostic = Diagnostic::error(
                    name.span,
                    format!("device code cannot call `{name}`, which has no interface"),
                );
                self.refuse(name, found.explain(diagnostic, name).help(help))
            }
            None => {
                let what = if function { "array or function" } else { "subroutine" };
                self.undeclared(
                    name,
                    Diagnostic::error(name.span, format!("cannot find {what} `{name}`")).help(help),
                )
            }
        })
    }

    pub fn actuals(&mut self, args: &'a [ast::Arg]) -> Checked<Vec<Actual<'a>>> {
        let actual = |arg: &'a ast::Arg| match arg.value {
            ast::ArgValue::Expr(value) => {
                Ok(Actual { keyword: arg.keyword.as_ref(), value: self.operand(value)? })
            }
            ast::ArgValue::Range(_) | ast::ArgValue::Star => {
                error(arg.span, "expected an argument")
            }
            ast::ArgValue::Label(_) => unsupported(arg.span, "alternate returns"),
            ast::ArgValue::ByValue(_) | ast::ArgValue::ByReference(_) => {
                unsupported(arg.span, "`%val` and `%ref`")
            }
        };
        args.iter().map(actual).collect()
    }

    /// The arguments of a call, unless the callee itself is the mistake.
    fn arguments_for(
        &mut self,
        callee: &Callee,
        args: &'a [ast::Arg],
        span: Span,
    ) -> Checked<Vec<Actual<'a>>> {
        callable(callee, span)?;
        self.actuals(args)
    }

    /// The actual for each of `names`, which says of each whether it is optional.
    pub fn associate(
        &self,
        callee: &str,
        noun: &str,
        names: &[(&str, bool)],
        actuals: &[Actual<'_>],
        span: Span,
    ) -> Checked<Vec<Option<ExprId>>> {
        let mut values = vec![None; names.len()];
        let mut by_keyword = false;
        for (position, actual) in actuals.iter().enumerate() {
            let at = self.span(actual.value);
            let index = match actual.keyword {
                Some(keyword) => {
                    by_keyword = true;
                    names.iter().position(|(name, _)| *name == keyword.as_str()).ok_or_else(
                        || {
                            let diagnostic = Diagnostic::error(
                                keyword.span,
                                format!("{callee} has no {noun} `{keyword}`"),
                            );
                            suggest(
                                diagnostic,
                                keyword.as_str(),
                                names.iter().map(|(name, _)| name),
                            )
                        },
                    )?
                }
                None if by_keyword => {
                    return error(
                        at,
                        "a value with no keyword cannot follow one that has a keyword",
                    );
                }
                None if position >= names.len() => {
                    return error(
                        at,
                        format!(
                            "too many {noun}s: {callee} takes {}, not {}",
                            names.len(),
                            actuals.len()
                        ),
                    );
                }
                None => position,
            };
            if values[index].replace(actual.value).is_some() {
                return error(
                    at,
                    format!("{noun} `{}` of {callee} is given twice", names[index].0),
                );
            }
        }
        match names.iter().zip(&values).find(|((_, optional), value)| !optional && value.is_none())
        {
            Some(((name, _), _)) => error(span, format!("{callee} needs {noun} `{name}`")),
            None => Ok(values),
        }
    }

    pub fn associate_formals(
        &self,
        callee: &Callee,
        actuals: &[Actual<'_>],
        span: Span,
    ) -> Checked<Vec<Option<ExprId>>> {
        let names: Vec<_> =
            callee.formals.iter().map(|formal| (formal.name.as_str(), formal.optional)).collect();
        self.associate(&format!("`{}`", callee.name.name), "argument", &names, actuals, span)
    }

    pub fn function_call(
        &mut self,
        callee: &Callee,
        actuals: &[Actual<'a>],
        span: Span,
    ) -> Checked<ExprId> {
        let (call, over) = self.call(callee, actuals, true, span)?;
        let (ty, shape) = call.callee.result.clone().ok_or(Failure::Reported)?;
        Ok(self.leaf(ExprKind::Call(call), ty, if callee.elemental { over } else { shape }, span))
    }

    pub fn subroutine_call(
        &mut self,
        callee: &Callee,
        actuals: &[Actual<'a>],
        span: Span,
    ) -> Checked<StmtKind> {
        Ok(StmtKind::Call(self.call(callee, actuals, false, span)?.0))
    }

    /// A checked call, and the shape that it is applied over if it is elemental.
    fn call(
        &mut self,
        callee: &Callee,
        actuals: &[Actual<'a>],
        function: bool,
        span: Span,
    ) -> Checked<(Call, Shape)> {
        let signature = callable(callee, span)?;
        if callee.function != function {
            let (is, wanted) =
                if function { ("subroutine", "function") } else { ("function", "subroutine") };
            return error(span, format!("`{}` is a {is}, not a {wanted}", callee.name.name));
        }
        let mut args = self.associate_formals(callee, actuals, span)?;
        let present: Vec<_> = args.iter().flatten().copied().collect();
        let over = if callee.elemental { self.common_shape(&present)? } else { Shape::new() };
        for ((arg, dummy), formal) in args.iter_mut().zip(&signature.dummies).zip(&callee.formals) {
            let Some(value) = arg else { continue };
            if let Passing::Sequence { .. } = dummy.passing
                && let Some((base, subscripts)) = self.frame_mut().elements.remove(value)
            {
                let (ty, span) = (self.ty(*value).clone(), self.span(*value));
                *value = self.leaf(ExprKind::Index { base, subscripts }, ty, Shape::new(), span);
            }
            if self.is_typeless(*value) && matches!(dummy.ty, Type::Integer(_)) {
                *value = self.convert(*value, &dummy.ty)?;
            }
            if let Some(wanted) =
                self.mismatch(*value, dummy, formal, callee.elemental.then_some(over.len()))
            {
                return error(
                    self.span(*value),
                    format!("argument `{}` of `{}` {wanted}", dummy.name, callee.name.name),
                );
            }
            if !matches!(dummy.passing, Passing::Sequence { .. }) {
                self.check_sized(*value)?;
            }
            if matches!(dummy.intent, Some(Intent::Out | Intent::InOut)) {
                self.check_definable(*value, Change::Argument(&dummy.name))?;
            }
        }
        Ok((Call { callee: signature, args, dispatch: crate::typed::Dispatch::Direct }, over))
    }

    /// What a dummy asks that an actual is not. `elemental` has the rank that such a call is over.
    fn mismatch(
        &self,
        value: ExprId,
        dummy: &Dummy,
        formal: &Formal,
        elemental: Option<usize>,
    ) -> Option<String> {
        if *self.ty(value) != dummy.ty {
            let (wanted, found) = (describe(&dummy.ty), describe(self.ty(value)));
            let other = if wanted == found { "another " } else { "" };
            return Some(format!("must be {wanted}, not {other}{found}"));
        }
        let rank = self.rank(value);
        let wanted = match (dummy.passing, elemental) {
            (_, Some(over)) if matches!(dummy.intent, Some(Intent::Out | Intent::InOut)) => over,
            (_, Some(_)) => rank,
            (Passing::Value | Passing::Reference, None) => 0,
            (Passing::Deferred(deferred), None) => deferred.rank.into(),
            (Passing::AssumedRank { .. }, None) => rank,
            (Passing::AssumedShape { rank, .. }, None) => rank.into(),
            (Passing::Sequence { rank: wanted }, None) if rank == 0 => match self.kind(value) {
                ExprKind::Index { base, .. } if self.is_contiguous(*base) => 0,
                ExprKind::Index { .. } => {
                    return Some(
                        "cannot start at an element of an array that may have gaps".to_owned(),
                    );
                }
                _ => wanted.into(),
            },
            (Passing::Sequence { .. }, None) => {
                match (formal.elements, shape_count(self.shape(value))) {
                    (Some(wanted), Some(found)) if found < wanted => {
                        return Some(format!("needs {wanted} elements, not {found}"));
                    }
                    _ => rank,
                }
            }
        };
        if rank != wanted {
            return Some(format!("must be {}, not {}", describe_rank(wanted), describe_rank(rank)));
        }
        let memory =
            self.memory(value).filter(|_| self.memory_distance(formal, value).is_none())?;
        Some(format!("must be `{}` data, not `{}`", formal.memory.attribute(), memory.attribute()))
    }
}

/// The signature of a procedure that device code may call.
fn callable(callee: &Callee, span: Span) -> Checked<Arc<Signature>> {
    let name = &callee.name.name;
    let diagnostic = match &callee.signature {
        _ if callee.target == Target::Global => {
            Diagnostic::error(span, format!("device code cannot call `{name}`, which is a kernel"))
                .help("move the shared work into an `attributes(device)` procedure")
        }
        Ok(signature) => return Ok(Arc::clone(signature)),
        Err(Obstacle::Host) => Diagnostic::error(
            span,
            format!("device code cannot call `{name}`, which is a host procedure"),
        )
        .help(format!("give `{name}` `attributes(device)` or `attributes(host,device)`")),
        Err(Obstacle::Unsupported(feature)) => Diagnostic::unsupported(span, feature)
            .note(format!("this is in the interface of `{name}`")),
        Err(Obstacle::Broken) => return Err(Failure::Reported),
    };
    Err(diagnostic.into())
}
