//! Finds whether an iteration assigns a private variable before it reads it.

use std::collections::HashMap;

use crate::typed::{ConstructId, ExprId};

/// The order of a body's uses.
pub(super) enum Step {
    /// This entry of `Uses::all`.
    Use(usize),
    /// Takes one of its ways. `lone` is the condition of an `if` with no `else`.
    Branch {
        ways: Vec<Vec<Step>>,
        lone: Option<ExprId>,
    },
    /// `runs` says that it has at least one pass, and `ends` that it can end without an `exit`.
    Loop {
        id: ConstructId,
        runs: bool,
        ends: bool,
        body: Vec<Step>,
    },
    Block(ConstructId, Vec<Step>),
    Leave(ConstructId),
    Cycle(ConstructId),
    /// Ends the iteration.
    Stop,
    Label,
    Goto,
}

/// How sure it is that the iteration has assigned the variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Assigned {
    Never,
    /// Not on a way that iterations take. Only a further test can make it right to read the variable.
    Skipped,
    /// That depends on tests which may well cover every case.
    Perhaps,
    Always,
    /// Nothing gets here.
    Unreached,
}

/// What a use does to the variable.
#[derive(Clone, Copy, Default)]
pub(super) struct Effect {
    pub reads: bool,
    pub writes: bool,
}

/// Follows one variable through a body.
pub(super) struct Flow<'f> {
    effect: &'f dyn Fn(usize) -> Effect,
    varies: &'f dyn Fn(ExprId) -> bool,
    /// For each construct, the state in which `exit` or, with `true`, `cycle` leaves it.
    jumps: HashMap<(ConstructId, bool), Assigned>,
    /// The state in which any `goto` so far has been taken.
    gotos: Assigned,
    /// The read that is least sure to follow an assignment.
    worst: Option<(Assigned, usize)>,
}

/// The first of the reads that are least sure to follow an assignment. `varies` says whether a condition
/// may differ between iterations.
pub(super) fn worst_read(
    steps: &[Step],
    effect: &dyn Fn(usize) -> Effect,
    varies: &dyn Fn(ExprId) -> bool,
) -> Option<(Assigned, usize)> {
    let mut flow =
        Flow { effect, varies, jumps: HashMap::new(), gotos: Assigned::Unreached, worst: None };
    flow.follow(steps, Assigned::Never);
    flow.worst
}

fn join(a: Assigned, b: Assigned) -> Assigned {
    match (a.min(b), a.max(b)) {
        (low, Assigned::Perhaps | Assigned::Always) if low < Assigned::Perhaps => Assigned::Perhaps,
        (Assigned::Never, Assigned::Skipped) => Assigned::Skipped,
        (low, _) => low,
    }
}

/// The state behind a test, which may be the one that makes up for a skipped assignment.
fn tested(state: Assigned) -> Assigned {
    if state == Assigned::Skipped { Assigned::Perhaps } else { state }
}

impl Flow<'_> {
    fn follow(&mut self, steps: &[Step], state: Assigned) -> Assigned {
        steps.iter().fold(state, |state, step| self.step(step, state))
    }

    fn step(&mut self, step: &Step, state: Assigned) -> Assigned {
        match step {
            Step::Use(index) => {
                let Effect { reads, writes } = (self.effect)(*index);
                if reads && self.worst.is_none_or(|(worst, _)| state < worst) {
                    self.worst = Some((state, *index));
                }
                if writes { state.max(Assigned::Always) } else { state }
            }
            Step::Branch { ways, lone } => {
                let ends: Vec<_> = ways.iter().map(|way| self.follow(way, tested(state))).collect();
                match (state, ends.iter().copied().fold(Assigned::Unreached, join)) {
                    (Assigned::Never, Assigned::Perhaps) if lone.is_some_and(self.varies) => {
                        Assigned::Skipped
                    }
                    (Assigned::Skipped, _)
                        if ends.iter().all(|&end| end == Assigned::Perhaps)
                            && !self.writes(step) =>
                    {
                        state
                    }
                    (_, end) => end,
                }
            }
            Step::Loop { id, runs, ends, body } => {
                // A later pass may read what an earlier one has assigned, but the first cannot.
                let start = match state {
                    Assigned::Never if self.writes(step) => Assigned::Skipped,
                    _ if *runs => state,
                    _ => tested(state),
                };
                let end = self.follow(body, start);
                let end =
                    if *ends { join(end, self.jumped(*id, true)) } else { Assigned::Unreached };
                let end = join(end, self.jumped(*id, false));
                if *runs { end } else { join(end, state) }
            }
            Step::Block(id, body) => join(self.follow(body, state), self.jumped(*id, false)),
            Step::Leave(id) | Step::Cycle(id) => {
                let jump = self.jumps.entry((*id, matches!(step, Step::Cycle(_)))).or_insert(state);
                *jump = join(*jump, state);
                Assigned::Unreached
            }
            Step::Goto => {
                self.gotos = join(self.gotos, state);
                Assigned::Unreached
            }
            Step::Stop => Assigned::Unreached,
            // A jump from further on may bring an assignment with it.
            Step::Label if state == Assigned::Unreached => {
                self.gotos.clamp(Assigned::Perhaps, Assigned::Always)
            }
            Step::Label => join(state, self.gotos),
        }
    }

    fn jumped(&self, id: ConstructId, cycle: bool) -> Assigned {
        self.jumps.get(&(id, cycle)).copied().unwrap_or(Assigned::Unreached)
    }

    fn writes(&self, step: &Step) -> bool {
        match step {
            Step::Use(index) => (self.effect)(*index).writes,
            Step::Branch { ways, .. } => ways.iter().flatten().any(|step| self.writes(step)),
            Step::Loop { body, .. } | Step::Block(_, body) => {
                body.iter().any(|step| self.writes(step))
            }
            _ => false,
        }
    }
}
