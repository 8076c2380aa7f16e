//! What host code runs on the device without naming a kernel: `!$cuf` loops, and reductions of arrays.

use super::{ArrayOp, ConstructId, Counter, ExprId, Scope, VarId};

/// A `!$cuf kernel do`. Its body is device code, and all else is the host's.
///
/// The body names no variable of the host code around it: only its own, the counters, the captures, the
/// accumulators, and `constant` globals. It has no barrier, and nothing jumps out of it.
#[derive(Debug)]
pub struct KernelLoop {
    /// The loops that threads share, innermost first. Their variables are `Local`, and in no `Scope`.
    pub counters: Vec<Counter>,
    /// The grid along each axis, as a scalar integer, or nothing for `*`.
    pub grid: [Option<ExprId>; 3],
    /// The block, likewise.
    pub block: [Option<ExprId>; 3],
    /// The stream, if it names one.
    pub stream: Option<ExprId>,
    /// What the body takes from the host.
    pub captures: Vec<Capture>,
    /// What the iterations combine.
    pub reductions: Vec<LoopReduction>,
    /// What a `Cycle` names to end an iteration.
    pub id: ConstructId,
    /// One iteration, with the variables that are private to it.
    pub body: Scope,
    /// Whether the body has a loop of its own.
    pub is_nested: bool,
    /// Whether it calls a procedure, which may reach module data.
    pub calls: bool,
    /// Whether it follows a pointer that lies in device memory.
    pub follows_pointers: bool,
}

/// Something that the host finds before a loop starts, for its body to use.
///
/// Finding it has no effect. It may fail, as for an absent dummy, which is a fault only if it is used.
#[derive(Clone, Copy, Debug)]
pub struct Capture {
    /// Its name in the body: an `Associate` that is in no `Scope`, and whose type is not polymorphic.
    pub var: VarId,
    /// That name's selector.
    pub selector: ExprId,
    /// Whether it is a value of fixed size in host memory. Otherwise it is data that the device can reach.
    pub by_value: bool,
    /// Whether the body may change it.
    pub changed: bool,
}

/// A scalar that takes a contribution from each iteration.
#[derive(Clone, Copy, Debug)]
pub struct LoopReduction {
    /// How contributions combine.
    pub op: Combine,
    /// What the body updates in its stead: a `Local` that is in no `Scope`.
    pub accumulator: VarId,
    /// The scalar, in any memory. The host finds it as it would a capture.
    pub target: ExprId,
}

/// How the contributions to a reduction combine. `And`, `Or` and `Xor` take integers or logicals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in Fortran")]
pub enum Combine {
    Sum,
    Product,
    Max,
    Min,
    And,
    Or,
    Xor,
    Eqv,
    /// The body only assigns it, and the last iteration to do so decides.
    Latest,
}

/// `sum`, `maxval`, `minval`, `maxloc` or `minloc` of an array that the device can reach.
#[derive(Clone, Copy, Debug)]
pub struct DeviceReduction {
    /// Which of them it is.
    pub op: ArrayOp,
    /// A variable with no vector subscript.
    pub array: ExprId,
    /// Such a variable too, or a scalar on the host.
    pub mask: Option<ExprId>,
    /// `back=`.
    pub back: Option<ExprId>,
    /// `stream=`.
    pub stream: Option<ExprId>,
}

impl DeviceReduction {
    /// Its arguments.
    pub fn operands(&self) -> impl Iterator<Item = ExprId> + use<> {
        [Some(self.array), self.mask, self.back, self.stream].into_iter().flatten()
    }
}
