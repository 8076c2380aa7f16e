//! The I/O statements of host code.

use cuf_syntax::ast::IoKind;

use super::{ExprId, Item, LabelId};

/// An I/O statement. `print` is a `write` with no unit.
#[derive(Debug)]
pub struct Io {
    /// Which statement it is.
    pub kind: IoKind,
    /// Its specifiers by keyword, as `cuf_io_specify` takes them. A labelled format is a constant `fmt`.
    /// Each is a scalar, except that an internal `unit` and a `fmt` may be arrays.
    pub specifiers: Vec<(&'static str, ExprId)>,
    /// Whether it is list-directed.
    pub list_directed: bool,
    /// The objects of the group that the specifier `nml` names, each with its name in the group.
    pub namelist: Vec<(String, ExprId)>,
    /// What it transfers. A derived type has no `deferred` component at any depth.
    pub items: Vec<Item>,
    /// Where `err=`, `end=` and `eor=` go.
    pub branches: [Option<LabelId>; 3],
}
