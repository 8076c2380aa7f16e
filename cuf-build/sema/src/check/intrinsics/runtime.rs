//! Calls of the runtime's functions in `cuf_intrinsics.h`, and of the C library's.

use std::sync::Arc;

use cuf_syntax::Span;

use super::row::{Arg, Matched, Role};
use crate::check::{Checked, Checker, error};
use crate::typed::{
    BinaryOp, Call, Dispatch, Dummy, ExprId, ExprKind, Intent, Linkage, Memory, Name, Passing,
    Shape, Signature, StmtKind, Target, Type,
};
use crate::types::INTEGER;

/// The linkage of a function that only reads its arguments.
pub const PURE: Linkage = Linkage::Runtime { pure: true };
pub const IMPURE: Linkage = Linkage::Runtime { pure: false };

impl Checker<'_> {
    /// An elemental call that passes text by address, and any other argument by value in its own type.
    pub(super) fn elemental_call(
        &self,
        (name, linkage): (&str, Linkage),
        args: &[ExprId],
        result: Option<Type>,
    ) -> Call {
        let dummies = args.iter().map(|arg| match self.ty(*arg) {
            Type::Character(_) => dummy("text", Type::Character(None), Passing::Reference),
            ty => dummy("value", ty.clone(), Passing::Value),
        });
        let signature = Signature { elemental: true, ..signature(name, linkage, dummies, result) };
        direct(signature, args.iter().copied().map(Some).collect())
    }

    pub(super) fn library_function(
        &mut self,
        callee: (&str, Linkage),
        args: &[ExprId],
        result: Type,
        span: Span,
    ) -> Checked<ExprId> {
        let call = self.elemental_call(callee, args, Some(result.clone()));
        self.elementwise(ExprKind::Call(call), result, span)
    }

    /// A function of the C library that takes and gives doubles.
    pub(super) fn in_double(
        &mut self,
        callee: (&str, Linkage),
        call: &Matched<'_>,
    ) -> Checked<ExprId> {
        let widened = call.values.iter().map(|value| self.convert(*value, &Type::Real(8)));
        let args = widened.collect::<Checked<Vec<_>>>()?;
        let value = self.library_function(callee, &args, Type::Real(8), call.span)?;
        self.convert(value, &call.ty)
    }

    /// A function that takes descriptors, and gives an integer or a real of kind 8.
    pub(super) fn runtime_function(
        &mut self,
        wanted: &[Arg],
        call: &Matched<'_>,
    ) -> Checked<ExprId> {
        let ty = if matches!(call.ty, Type::Real(_)) { Type::Real(8) } else { Type::Integer(8) };
        let value = ExprKind::Call(described(wanted, call, Some(ty.clone())));
        let value = self.leaf(value, ty, Shape::new(), call.span);
        self.convert(value, &call.ty)
    }

    /// A function called as a subroutine, with one more argument for its result.
    pub(super) fn runtime_status(
        &mut self,
        wanted: &[Arg],
        call: &Matched<'_>,
    ) -> Checked<StmtKind> {
        let last = wanted.len() - 1;
        let ty = call.args[last].map_or(INTEGER, |status| self.ty(status).clone());
        let function = Matched { args: call.args[..last].to_vec(), ty, ..call.clone() };
        let value = self.runtime_function(&wanted[..last], &function)?;
        match call.args[last] {
            Some(status) => self.assign(status, value),
            None => self.discard(value),
        }
    }

    pub fn pause(&self, code: Option<ExprId>) -> StmtKind {
        let callee = signature("pause", IMPURE, [any("code")].into_iter(), None);
        StmtKind::Call(direct(callee, vec![code]))
    }

    /// A statement that evaluates an integer of kind 4 for the effect of doing so.
    pub(super) fn discard(&mut self, value: ExprId) -> Checked<StmtKind> {
        let zero = self.integer_node(&INTEGER, 0, self.span(value));
        let test = self.binary(BinaryOp::Eq, value, zero, self.span(value))?;
        Ok(StmtKind::If { arms: vec![(test, Vec::new())], otherwise: Vec::new() })
    }

    /// What stands for a procedure of the device in host code. A `host,device` procedure may hold one
    /// that it reaches only on the device, so there it is a fault at run time.
    pub(super) fn device_only(&mut self, call: &Matched<'_>) -> Checked<ExprId> {
        let message = format!("`{}` can be called only in device code", call.name);
        if self.frame().target != Some(Target::HostDevice) {
            return error(call.span, message);
        }
        let message = self.string_node(message.into_bytes(), call.span)?;
        let value = self.library_function(("refuse", IMPURE), &[message], INTEGER, call.span)?;
        self.convert(value, &call.ty)
    }
}

/// A call that passes each argument as an optional `type(*), dimension(..)`.
pub fn described(wanted: &[Arg], call: &Matched<'_>, result: Option<Type>) -> Call {
    let dummies = wanted.iter().map(|arg| Dummy {
        intent: Some(if arg.role == Role::Changed { Intent::InOut } else { Intent::In }),
        ..any(arg.keyword)
    });
    direct(signature(call.name, IMPURE, dummies, result), call.args.clone())
}

fn any(name: &str) -> Dummy {
    let passing = Passing::AssumedRank { contiguous: false, deferred: None };
    Dummy { optional: true, ..dummy(name, Type::Assumed, passing) }
}

fn dummy(name: &str, ty: Type, passing: Passing) -> Dummy {
    let (name, intent) = (name.to_owned(), Some(Intent::In));
    Dummy { name, ty, passing, intent, optional: false, memory: Memory::Host, target: false }
}

fn signature(
    name: &str,
    linkage: Linkage,
    dummies: impl Iterator<Item = Dummy>,
    result: Option<Type>,
) -> Signature {
    Signature::plain(Name { module: None, name: name.into() }, linkage, dummies.collect(), result)
}

fn direct(signature: Signature, args: Vec<Option<ExprId>>) -> Call {
    Call { callee: Arc::new(signature), args, dispatch: Dispatch::Direct }
}
