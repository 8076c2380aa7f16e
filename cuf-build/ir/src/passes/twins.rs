//! Drops the twins that would not do what their kernels do.

use super::calls::{Functions, reached};
use crate::*;

/// A twin has other blocks and threads than its kernel, which a procedure that it calls must not notice.
pub(super) fn drop_unfit(
    kernels: &mut Vec<Function>,
    functions: &Functions,
    is_shared: impl Fn(&Symbol) -> bool,
) {
    let notices = |inst: &Inst| match &inst.op {
        Op::Global(symbol) => is_shared(symbol),
        op => op.tells_thread() || matches!(op, Op::Sync(_)),
    };
    kernels.retain(|kernel| {
        !kernel.header.is_twin()
            || !reached(kernel, functions).iter().any(|it| functions[it].insts.iter().any(notices))
    });
}
