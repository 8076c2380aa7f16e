//! Calls: what a name or a component calls, and which actual goes with which dummy.

use std::sync::Arc;

use cuf_syntax::{Diagnostic, Span, ast};

use super::generic::{Generic, Invocation};
use super::implicit::Implicit;
use super::scope::{FILE, Found};
use super::{Checked, Checker, Failure, error, intrinsics, unsupported};
use crate::interface::{Entity, Obstacle};
use crate::typed::{Call, ExprId, ExprKind, Name, Shape, StmtKind, Storage};
use crate::types::{INTEGER, short_name};

/// An actual argument.
#[derive(Clone, Copy)]
pub struct Actual<'a> {
    pub keyword: Option<&'a ast::Name>,
    pub value: ExprId,
}

/// What a call turns out to be of.
pub enum Called {
    Procedure(Invocation),
    Implicit(Implicit),
    Intrinsic(String),
    Constructor(Name),
    StatementFunction(usize),
}

/// What is called, and its arguments if they had to be analyzed to tell.
pub type Resolved<'a> = (Called, Option<Vec<Actual<'a>>>);

impl<'a> Checker<'a> {
    /// `name(args)`, where `name` is not an array.
    pub fn function_reference(
        &mut self,
        name: &'a ast::Name,
        found: Option<Found>,
        args: &'a [ast::Arg],
        span: Span,
    ) -> Checked<ExprId> {
        let resolved = self.called(name, found, args, true, span)?;
        self.call_function(resolved, args, span)
    }

    pub fn call_function(
        &mut self,
        (called, actuals): Resolved<'a>,
        args: &'a [ast::Arg],
        span: Span,
    ) -> Checked<ExprId> {
        if let Some(label) = labels(args).next() {
            return error(label.span, "a function cannot have alternate returns");
        }
        let actuals = match &called {
            Called::Intrinsic(name) => return self.intrinsic_function(name, args, actuals, span),
            _ => self.arguments_for(&called, actuals, args, span)?,
        };
        match called {
            Called::Procedure(invocation) => self.function_call(&invocation, &actuals, span),
            Called::Implicit(implicit) => {
                let call = self.implicit_call(implicit, &actuals, span)?;
                self.call_node(call, None, span)
            }
            Called::Constructor(ty) => {
                actuals.iter().try_for_each(|actual| self.check_sized(actual.value))?;
                self.structure_constructor(&ty, &actuals, span)
            }
            Called::StatementFunction(index) => {
                self.expand_statement_function(index, &actuals, span)
            }
            Called::Intrinsic(_) => Err(Failure::Reported),
        }
    }

    pub fn call_statement(
        &mut self,
        callee: ast::ExprId,
        args: &'a [ast::Arg],
        span: Span,
    ) -> Checked<StmtKind> {
        let (name, (called, actuals)) = match &self.file[callee].kind {
            ast::ExprKind::Name(name) => {
                let found = self.lookup(name)?;
                (name, self.called(name, found, args, false, span)?)
            }
            ast::ExprKind::Component { base, name } => {
                let object = self.expr(*base)?;
                match self.method_called(object, name, args, false, span)? {
                    Some(resolved) => (name, resolved),
                    None => {
                        self.component(object, name, span)?;
                        return error(
                            name.span,
                            format!("`{name}` is a component, not a subroutine"),
                        );
                    }
                }
            }
            _ => return error(self.file[callee].span, "expected the name of a subroutine"),
        };
        let labels: Vec<_> = labels(args).collect();
        let actuals = match &called {
            Called::Intrinsic(name) if labels.is_empty() => {
                return self.intrinsic_subroutine(name, args, actuals, span);
            }
            _ => self.arguments_for(&called, actuals, args, span)?,
        };
        let call = match called {
            Called::Procedure(invocation) => self.call(&invocation, &actuals, false, span)?.0,
            Called::Implicit(implicit) => {
                let result = (!labels.is_empty()).then_some(INTEGER);
                self.implicit_call(Implicit { result, ..implicit }, &actuals, span)?
            }
            Called::Constructor(_) => {
                return error(name.span, format!("`{name}` is a type, not a subroutine"));
            }
            _ => {
                return error(
                    name.span,
                    format!("`{name}` is not a subroutine that can be called so"),
                );
            }
        };
        match (&call.callee.result, labels.first()) {
            (None, None) => Ok(StmtKind::Call(call)),
            (None, Some(label)) => error(label.span, format!("`{name}` has no alternate returns")),
            (Some(_), _) => {
                let taken = self.call_node(call, None, span)?;
                Ok(self.jump_table(&labels, taken))
            }
        }
    }

    /// What `object%name(args)` calls, unless `name` is data.
    pub fn method_called(
        &mut self,
        object: ExprId,
        name: &'a ast::Name,
        args: &'a [ast::Arg],
        function: bool,
        span: Span,
    ) -> Checked<Option<Resolved<'a>>> {
        let Some(ty) = self.declared_type(object).cloned() else { return Ok(None) };
        let mut specifics = self.bound_generic(object, name.as_str(), name.span)?;
        if specifics.len() > 1 {
            let (generic, actuals) = (vec![specifics], self.actuals(args)?);
            return match self.choose(name.as_str(), &generic, &actuals, function, span)? {
                Some(chosen) => Ok(Some((Called::Procedure(chosen), Some(actuals)))),
                None => Err(self.no_specific(name, &generic, &actuals, function, span)),
            };
        } else if let Some(only) = specifics.pop() {
            return Ok(Some((Called::Procedure(only), None)));
        }
        let Some(method) = self.find_method(&ty, name.as_str()) else { return Ok(None) };
        let (pointer, _) = self.component(object, name, span)?;
        let called = match self.indirect(pointer, name, function)? {
            Called::Procedure(plain) => {
                let passed = self.method_invocation(object, method, Some(pointer), span)?.passed;
                Called::Procedure(Invocation { passed, ..plain })
            }
            called => called,
        };
        Ok(Some((called, None)))
    }

    fn called(
        &mut self,
        name: &'a ast::Name,
        found: Option<Found>,
        args: &'a [ast::Arg],
        function: bool,
        span: Span,
    ) -> Checked<Resolved<'a>> {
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
            (None, _) => return Err(self.no_specific(name, &generic, &actuals, function, span)),
        };
        Ok((called, Some(actuals)))
    }

    fn no_specific(
        &mut self,
        name: &ast::Name,
        generic: &Generic,
        actuals: &[Actual<'a>],
        function: bool,
        span: Span,
    ) -> Failure {
        let callees = || generic.iter().flatten().map(|it| &it.callee);
        if callees().any(|callee| matches!(callee.signature, Err(Obstacle::Broken)))
            || self.may_be_missing(name.as_str())
        {
            return Failure::Reported;
        }
        let given: Vec<_> =
            actuals.iter().map(|actual| self.describe_value(actual.value)).collect();
        let specifics: Vec<_> =
            callees().map(|callee| format!("`{}`", short_name(&callee.name))).collect();
        let sort = if function { "function" } else { "subroutine" };
        Diagnostic::error(
            span,
            format!("generic `{name}` has no {sort} for ({})", given.join(", ")),
        )
        .note(format!("its specifics are {}", specifics.join(", ")))
        .into()
    }

    fn specific_called(
        &mut self,
        name: &'a ast::Name,
        found: Option<Found>,
        function: bool,
    ) -> Checked<Called> {
        let mut external = name.as_str();
        let in_file = self.scope_at(FILE).symbols.contains_key(external);
        let intrinsic = self.means_intrinsic(external, function, in_file);
        match found.as_ref().map(|found| (found, &found.entity)) {
            Some((_, Entity::Procedure(callee))) => {
                return Ok(Called::Procedure(Arc::clone(callee).into()));
            }
            Some((_, Entity::Type(ty))) => return Ok(Called::Constructor(ty.clone())),
            Some((_, Entity::Intrinsic(text))) if !intrinsics::is_variable(text) => {
                return Ok(Called::Intrinsic(text.clone()));
            }
            Some((_, Entity::StatementFunction(index))) => {
                return Ok(Called::StatementFunction(*index));
            }
            Some((found, Entity::Local(_) | Entity::Global { .. })) if self.is_host() => {
                return self.variable_called(name, found, function, intrinsic);
            }
            Some((_, Entity::External(text, result))) if self.is_host() => {
                return self.external_called(name, text, result.clone(), function);
            }
            Some((_, Entity::External(text, _))) => external = text,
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
            None if self.is_host() && !self.may_be_missing(external) => {
                return self.external_called(name, external, None, function);
            }
            None => {}
        }
        if self.scope_at(FILE).symbols.contains_key(external) {
            return match self.resolve(FILE, external, name.span)? {
                Entity::Procedure(callee) => Ok(Called::Procedure(callee.into())),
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

    /// The arguments of a call, other than the labels of alternate returns.
    pub fn actuals(&mut self, args: &'a [ast::Arg]) -> Checked<Vec<Actual<'a>>> {
        let mut actuals = Vec::new();
        for arg in args {
            let value = match arg.value {
                ast::ArgValue::Expr(value) => self.operand(value)?,
                ast::ArgValue::Range(_) | ast::ArgValue::Star => {
                    return error(arg.span, "expected an argument");
                }
                ast::ArgValue::Label(_) if self.is_host() => continue,
                ast::ArgValue::Label(_) => return unsupported(arg.span, "alternate returns"),
                _ if !self.is_host() => return unsupported(arg.span, "`%val` and `%ref`"),
                ast::ArgValue::ByReference(value) => self.operand(value)?,
                ast::ArgValue::ByValue(value) => {
                    let value = self.expr(value)?;
                    self.frame_mut().by_value.insert(value);
                    self.expect_scalar(value)?
                }
            };
            actuals.push(Actual { keyword: arg.keyword.as_ref(), value });
        }
        Ok(actuals)
    }

    /// The arguments of a call, unless the callee itself is the mistake.
    fn arguments_for(
        &mut self,
        called: &Called,
        known: Option<Vec<Actual<'a>>>,
        args: &'a [ast::Arg],
        span: Span,
    ) -> Checked<Vec<Actual<'a>>> {
        if let Called::Procedure(invocation) = called {
            self.callable(&invocation.callee, span)?;
        }
        known.map_or_else(|| self.actuals(args), Ok)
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
                            diagnostic.suggest(keyword.as_str(), names.iter().map(|(name, _)| name))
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
        invocation: &Invocation,
        actuals: &[Actual<'_>],
        span: Span,
    ) -> Checked<Vec<Option<ExprId>>> {
        let Invocation { callee, passed, dispatch: _ } = invocation;
        let mut names: Vec<_> =
            callee.formals.iter().map(|formal| (formal.name.as_str(), formal.optional)).collect();
        if let Some((position, _)) = passed {
            names.remove(*position);
        }
        let mut args = self.associate(
            &format!("`{}`", short_name(&callee.name)),
            "argument",
            &names,
            actuals,
            span,
        )?;
        if let Some((position, object)) = passed {
            args.insert(*position, Some(*object));
        }
        Ok(args)
    }

    pub fn function_call(
        &mut self,
        invocation: &Invocation,
        actuals: &[Actual<'a>],
        span: Span,
    ) -> Checked<ExprId> {
        let (call, over) = self.call(invocation, actuals, true, span)?;
        self.call_node(call, invocation.callee.elemental.then_some(over), span)
    }

    /// The value of a call. `over` is the shape that an elemental one is applied over.
    fn call_node(&mut self, call: Call, over: Option<Shape>, span: Span) -> Checked<ExprId> {
        let (ty, shape) = call.callee.result.clone().ok_or(Failure::Reported)?;
        Ok(self.leaf(ExprKind::Call(call), ty, over.unwrap_or(shape), span))
    }
}

fn labels(args: &[ast::Arg]) -> impl Iterator<Item = ast::Label> {
    args.iter().filter_map(|arg| {
        if let ast::ArgValue::Label(label) = arg.value { Some(label) } else { None }
    })
}
