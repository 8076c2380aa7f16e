//! Whether each actual may go with its dummy, in a call with an explicit interface.

use std::sync::Arc;

use cuf_syntax::{Diagnostic, Span};

use super::assign::Change;
use super::call::Actual;
use super::cuda_host::not_a_kernel;
use super::generic::Invocation;
use super::{Checked, Checker, Failure, error, unsupported};
use crate::interface::{Accepts, Callee, Formal, Obstacle, Protocol};
use crate::typed::{
    Call, Deferred, Dispatch, Dummy, ExprId, ExprKind, Intent, Passing, Shape, Signature, Target,
    Type,
};
use crate::types::{describe, describe_rank, shape_count, short_name};

impl<'a> Checker<'a> {
    /// The signature of a procedure that the code being analyzed may call.
    pub fn callable(&self, callee: &Callee, span: Span) -> Checked<Arc<Signature>> {
        let name = short_name(&callee.name);
        let wrong = |side, what| {
            Diagnostic::error(span, format!("{side} code cannot call `{name}`, which is {what}"))
        };
        let target = match (callee.target, self.is_launch(callee, span)) {
            (Target::Global, true) => Target::Host,
            (_, true) => return Err(not_a_kernel(name, span)),
            (target, false) => target,
        };
        let diagnostic = match (target, self.is_host(), &callee.signature) {
            (Target::Global, true, _) => {
                wrong("host", "a kernel").help("launch it with `<<<grid, block>>>`")
            }
            (Target::Global, false, _) => wrong("device", "a kernel")
                .help("move the shared work into an `attributes(device)` procedure"),
            (Target::Device, true, _) => wrong("host", "a device procedure")
                .help(format!("give `{name}` `attributes(host,device)`")),
            (Target::Host, false, _) => wrong("device", "a host procedure")
                .help(format!("give `{name}` `attributes(device)` or `attributes(host,device)`")),
            (.., Ok(signature)) => return Ok(Arc::clone(signature)),
            (.., Err(Obstacle::Unsupported(feature))) => Diagnostic::unsupported(span, feature)
                .note(format!("this is in the interface of `{name}`")),
            (.., Err(Obstacle::Broken)) => return Err(Failure::Reported),
        };
        Err(diagnostic.into())
    }

    /// A checked call, and the shape that it is applied over if it is elemental.
    pub fn call(
        &mut self,
        invocation: &Invocation,
        actuals: &[Actual<'a>],
        function: bool,
        span: Span,
    ) -> Checked<(Call, Shape)> {
        let Invocation { callee, dispatch, passed: _ } = invocation;
        let (signature, name) = (self.callable(callee, span)?, short_name(&callee.name));
        if callee.function != function {
            let (is, wanted) =
                if function { ("subroutine", "function") } else { ("function", "subroutine") };
            return error(span, format!("`{name}` is a {is}, not a {wanted}"));
        }
        let mut args = self.associate_formals(invocation, actuals, span)?;
        let present: Vec<_> = args.iter().flatten().copied().collect();
        let over = if callee.elemental { self.common_shape(&present)? } else { Shape::new() };
        for ((arg, dummy), formal) in args.iter_mut().zip(&signature.dummies).zip(&callee.formals) {
            let Some(value) = *arg else { continue };
            *arg = self.adapted(value, dummy, formal)?;
            let Some(value) = *arg else { continue };
            if let Some(wanted) =
                self.mismatch(value, dummy, formal, callee.elemental.then_some(over.len()))
            {
                return error(
                    self.span(value),
                    format!("argument `{}` of `{name}` {wanted}", dummy.name),
                );
            }
            if let (Some(wanted), Some(found)) = (formal.elements, shape_count(self.shape(value)))
                && found < wanted
                && self.rank(value) > 0
                && formal.rank.is_some()
                && !matches!(self.ty(value), Type::Character(_))
            {
                let message = format!(
                    "argument `{}` of `{name}` needs {wanted} elements, not {found}",
                    dummy.name
                );
                // Old host code does this where it knows that the rest is not touched.
                if !self.is_host() {
                    return error(self.span(value), message);
                }
                self.warn(Diagnostic::warning(self.span(value), message));
            }
            self.check_memory(&callee.name.name, formal, value)?;
            self.check_passed(value, dummy, formal)?;
            *arg = Some(self.widened(&signature, dummy, value)?);
        }
        if *dispatch == Dispatch::Direct && !self.here().in_kernel_loop {
            self.frame_mut().references.push((callee.name.clone(), span));
        }
        let call = Call { callee: signature, args, dispatch: *dispatch };
        if !self.is_host() {
            self.check_device_call(&call, span)?;
        }
        Ok((call, over))
    }

    /// A folded element of a constant array as it was written, so that it can start a sequence.
    pub fn unfolded(&mut self, value: ExprId) -> ExprId {
        let Some((base, subscripts)) = self.frame_mut().elements.remove(&value) else {
            return value;
        };
        self.leaf(
            ExprKind::Index { base, subscripts },
            self.ty(value).clone(),
            Shape::new(),
            self.span(value),
        )
    }

    /// An actual in the form that its dummy gives it. `null()` for a plain optional one is none.
    fn adapted(
        &mut self,
        value: ExprId,
        dummy: &Dummy,
        formal: &Formal,
    ) -> Checked<Option<ExprId>> {
        let span = self.span(value);
        if self.frame().by_value.contains(&value) && dummy.passing != Passing::Value {
            return unsupported(span, "`%val` for a dummy that has no `value` attribute");
        }
        let held = held_by(dummy).is_some()
            || dummy.ty == Type::Procedure && dummy.passing == Passing::Reference;
        Ok(Some(match dummy.passing {
            _ if matches!(self.kind(value), ExprKind::Null) && !held && dummy.optional => {
                return Ok(None);
            }
            _ if self.is_untyped_null(value) => self.leaf(
                ExprKind::Null,
                dummy.ty.clone(),
                vec![None; formal.rank.unwrap_or(0)],
                span,
            ),
            _ if self.is_typeless(value) && matches!(dummy.ty, Type::Integer(_)) => {
                self.convert(value, &dummy.ty)?
            }
            Passing::Value if matches!(formal.accepts, Accepts::Anything) => {
                self.as_address(value, &dummy.ty)
            }
            Passing::Sequence { .. } => self.unfolded(value),
            _ => value,
        }))
    }

    fn check_passed(&mut self, value: ExprId, dummy: &Dummy, formal: &Formal) -> Checked<()> {
        let span = self.span(value);
        match dummy.passing {
            Passing::AssumedRank { .. } => {}
            Passing::AssumedShape { rank, .. } if usize::from(rank) != self.rank(value) => {
                return unsupported(span, "`ignore_tkr` of the rank of an assumed-shape array");
            }
            Passing::Value
                if matches!(formal.accepts, Accepts::Anything | Accepts::AnyKind(_))
                    && *self.ty(value) != dummy.ty
                    && !matches!(
                        (self.ty(value), &dummy.ty),
                        (Type::Integer(_), Type::Integer(_))
                    ) =>
            {
                return unsupported(span, "`ignore_tkr` of the type of a `value` argument");
            }
            Passing::Sequence { .. } => self.check_ranked(value)?,
            Passing::Reference if formal.rank.is_none() => self.check_ranked(value)?,
            _ => self.check_sized(value)?,
        }
        let change = match held_by(dummy) {
            Some(held) if held.pointer => Change::Association,
            _ => Change::Argument(&dummy.name),
        };
        match dummy.intent {
            Some(Intent::Out | Intent::InOut) if !self.is_procedure(value) => {
                self.check_definable(value, change)
            }
            _ => Ok(()),
        }
    }

    /// Whether a dummy takes the type of this actual.
    pub fn takes(&self, formal: &Formal, actual: ExprId) -> bool {
        let ty = self.ty(actual);
        match &formal.accepts {
            Accepts::Type(wanted) => self.types.is_compatible(wanted, ty),
            Accepts::AnyKind(Type::Derived(_) | Type::Class(_)) => false,
            Accepts::AnyKind(wanted) => {
                std::mem::discriminant(wanted) == std::mem::discriminant(ty)
            }
            Accepts::Procedure(wanted) => {
                self.is_procedure(actual)
                    && self
                        .frame()
                        .protocols
                        .get(&actual)
                        .is_none_or(|given| self.gives_alike(wanted, given))
            }
            Accepts::Anything => true,
            Accepts::Nothing => false,
        }
    }

    /// Whether two procedures may be both subroutines, or both functions of one type and rank.
    pub fn gives_alike(&self, wanted: &Protocol, given: &Protocol) -> bool {
        let result = |protocol: &Protocol| match protocol {
            Protocol::Explicit(callee) if !callee.function => Some(None),
            Protocol::Explicit(callee) => Some(
                callee
                    .signature
                    .as_ref()
                    .ok()?
                    .result
                    .as_ref()
                    .map(|(ty, shape)| (ty.clone(), shape.len())),
            ),
            Protocol::Implicit(result) => Some(Some((result.clone()?, 0))),
        };
        match (result(wanted), result(given)) {
            (Some(Some(wanted)), Some(Some(given))) => {
                wanted.1 == given.1 && self.types.is_compatible(&wanted.0, &given.0)
            }
            (Some(wanted), Some(given)) => wanted.is_none() && given.is_none(),
            _ => true,
        }
    }

    /// What a dummy asks that an actual is not. `elemental` has the rank that such a call is over.
    fn mismatch(
        &self,
        value: ExprId,
        dummy: &Dummy,
        formal: &Formal,
        elemental: Option<usize>,
    ) -> Option<String> {
        let null = matches!(self.kind(value), ExprKind::Null);
        if !(self.takes(formal, value) || null && *self.ty(value) == dummy.ty) {
            if self.is_procedure(value) && dummy.ty == Type::Procedure {
                return Some("must be a procedure with another result".to_owned());
            }
            let (wanted, found) = (describe(&dummy.ty), describe(self.ty(value)));
            let other = if wanted == found { "another " } else { "" };
            return Some(format!("must be {wanted}, not {other}{found}"));
        }
        match held_by(dummy) {
            Some(held) if !null => {
                if let Some(wanted) = self.holder_mismatch(value, dummy, held) {
                    return Some(wanted.to_owned());
                }
            }
            None if null && dummy.ty != Type::Procedure => {
                return Some("cannot be `null()`".to_owned());
            }
            None if dummy.ty == Type::Procedure
                && matches!(dummy.intent, Some(Intent::Out | Intent::InOut))
                && !self.is_pointer(value) =>
            {
                return Some("must be a procedure pointer".to_owned());
            }
            _ => {}
        }
        let (rank, text) = (self.rank(value), matches!(self.ty(value), Type::Character(_)));
        let wanted = match (dummy.passing, elemental) {
            (_, Some(over)) if matches!(dummy.intent, Some(Intent::Out | Intent::InOut)) => over,
            (_, Some(_)) | (Passing::AssumedRank { .. }, None) => rank,
            (
                Passing::Reference | Passing::Sequence { .. } | Passing::AssumedShape { .. },
                None,
            ) if formal.rank.is_none() => rank,
            (Passing::Value | Passing::Reference, None) => 0,
            (
                Passing::AssumedShape { rank, .. } | Passing::Deferred(Deferred { rank, .. }),
                None,
            ) => rank.into(),
            (Passing::Sequence { .. }, None) if text || dummy.ty == Type::Assumed => rank,
            (Passing::Sequence { rank: wanted }, None) if rank == 0 => match self.kind(value) {
                ExprKind::Index { base, .. } if self.is_contiguous(*base) => 0,
                ExprKind::Index { .. } => {
                    return Some(
                        "cannot start at an element of an array that may have gaps".to_owned(),
                    );
                }
                _ => wanted.into(),
            },
            (Passing::Sequence { .. }, None) => rank,
        };
        if rank != wanted {
            return Some(format!("must be {}, not {}", describe_rank(wanted), describe_rank(rank)));
        }
        let memory = self
            .memory(value)
            .filter(|_| !self.is_host() && self.memory_distance(formal, value).is_none())?;
        Some(format!("must be `{}` data, not `{}`", formal.memory.attribute(), memory.attribute()))
    }

    /// What an allocatable or pointer dummy asks that an actual is not.
    fn holder_mismatch(
        &self,
        value: ExprId,
        dummy: &Dummy,
        held: Deferred,
    ) -> Option<&'static str> {
        let read_only = dummy.intent == Some(Intent::In);
        match self.deferred(value).filter(|own| own.pointer == held.pointer) {
            None if held.pointer && read_only && self.is_target(value) => None,
            None if held.pointer => Some("must be a pointer"),
            None => Some("must be allocatable"),
            Some(_) if read_only && held.pointer => None,
            Some(own) if own.length != held.length && !read_only => {
                Some("must have a deferred length just if the actual has")
            }
            // The procedure could otherwise give it a type that it cannot hold.
            Some(_) if !self.types.is_compatible(self.ty(value), &dummy.ty) => {
                Some("must have the same declared type as the actual")
            }
            Some(_) => None,
        }
    }
}

fn held_by(dummy: &Dummy) -> Option<Deferred> {
    match dummy.passing {
        Passing::Deferred(deferred) => Some(deferred),
        Passing::AssumedRank { deferred, .. } => deferred,
        _ => None,
    }
}
