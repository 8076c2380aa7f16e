//! Refuses what a few lines can make too large to compile: initial values, interfaces and expressions.

use cuf_syntax::{Diagnostic, Span};

use super::{Checked, Checker, error};
use crate::interface::{Accepts, Protocol};
use crate::limits;
use crate::typed::{Constant, ExprId, Global};

impl Checker<'_> {
    /// Counts a variable against the file's initial values, unless it starts as zeros.
    pub fn reserve_initial(&mut self, global: &Global, span: Span) -> Checked<()> {
        let is_zero = match &global.initial {
            _ if global.deferred.is_some() => true,
            Some(value) => value.is_zero(),
            None => self.types.starts_as_zeros(&global.ty),
        };
        let bytes = if is_zero { 0 } else { self.types.bytes(&global.ty, &global.dims) };
        self.reserve_initial_bytes(bytes, span)
    }

    /// Counts each `common` block and `equivalence`, up to the last byte that has a value.
    pub fn reserve_blocks(&mut self) {
        for (block, span) in std::mem::take(&mut self.block_spans) {
            let end = |(offset, value): &(u64, Constant)| {
                offset + self.types.bytes(&value.ty, &value.dims)
            };
            let bytes = self.blocks[&block].initial.iter().map(end).max().unwrap_or(0);
            let reserved = self.reserve_initial_bytes(bytes, span);
            self.note(reserved);
        }
    }

    fn reserve_initial_bytes(&mut self, bytes: u64, span: Span) -> Checked<()> {
        if bytes > limits::INITIAL_BYTES - self.initial_bytes {
            let most = limits::INITIAL_BYTES >> 20;
            let message = format!("the initial values of this file take more than {most} MiB");
            return Err(Diagnostic::error(span, message)
                .help("assign the values as the program starts")
                .into());
        }
        self.initial_bytes += bytes;
        Ok(())
    }

    /// Checks an intrinsic function's value, in which an argument may stand several times.
    pub fn check_repetition(&self, value: ExprId) -> Checked<()> {
        let frame = self.frame();
        let size = frame.sizes.get(value).copied().unwrap_or(1);
        if size > limits::REPEATED_OPERATIONS + frame.body.exprs.len() {
            let message = "the intrinsic functions nested here expand to too much code";
            return Err(Diagnostic::error(self.span(value), message)
                .help("assign an inner one's result to a variable")
                .into());
        }
        Ok(())
    }
}

/// Checks the interface of a dummy procedure or a pointer, which holds those of its own dummies in full.
pub fn check_interface(protocol: &Protocol, span: Span) -> Checked<()> {
    let (mut pending, mut dummies) = (vec![protocol], 0);
    while let Some(protocol) = pending.pop() {
        let Protocol::Explicit(callee) = protocol else { continue };
        dummies += callee.formals.len();
        pending.extend(callee.formals.iter().filter_map(|formal| match &formal.accepts {
            Accepts::Procedure(protocol) => Some(protocol),
            _ => None,
        }));
    }
    if dummies > limits::INTERFACE_DUMMIES {
        let most = limits::INTERFACE_DUMMIES;
        return error(
            span,
            format!("an interface may have at most {most} dummies, with those of its dummies"),
        );
    }
    Ok(())
}
