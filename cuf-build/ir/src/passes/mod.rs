//! Transformations of the IR, and the analyses that they need.

mod calls;
mod copy;
mod effects;
mod guards;
mod launch;
mod library;
mod limits;
mod link;
mod link_host;
mod poll;
mod promote;
mod proof;
mod prune;
mod share;
mod stack;
mod twins;
mod unroll;
mod widen;

pub use effects::Effects;
pub(crate) use effects::{Root, roots};
pub use library::Library;
pub use link::{LinkError, link};
pub use link_host::{adopt_library, settle_commons};

use crate::Function;

/// Each round can enable the next: a folded branch frees a slot, whose value folds a branch.
/// What is left after these is only slower.
const ROUNDS: usize = 8;

/// Turns slots into values, folds what is constant, and removes what is unused.
pub fn simplify(func: &Function) -> Function {
    let size = |func: &Function| (func.insts.len(), func.blocks.len(), func.slots.len());
    let mut func = copy::rebuild(func, &mut copy::Verbatim);
    for _ in 0..ROUNDS {
        let before = size(&func);
        promote::promote(&mut func);
        prune::prune(&mut func);
        func = copy::rebuild(&func, &mut copy::Verbatim);
        if size(&func) == before {
            break;
        }
    }
    func
}
