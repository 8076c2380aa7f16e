//! Finds what a call of each procedure may do, over the whole call graph: which arguments it
//! writes, whether it reaches static variables, and whether checks cover all that it does.
//!
//! Each file is summed up alone, and the summaries are then solved together. Declared intents are
//! trusted only of procedures that we did not compile.

mod parts;
mod types;
mod walk;

use std::collections::{BTreeMap, BTreeSet};

use cuf_ir::Symbol;
use cuf_lower::convention::{Entry, convention};
use cuf_sema::typed::{Declarations, Name, Signature, Unit};
use cuf_syntax::SourceMap;
use serde::{Deserialize, Serialize};

/// What the procedures of one file do themselves, and what they call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary(Vec<(Symbol, Node)>);

/// A procedure, or a stand-in for all those that a type's values or one of its bindings may call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Node {
    facts: Facts,
    calls: Vec<Edge>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts {
    /// The first thing that checks cannot cover.
    pub hazard: Option<Hazard>,
    /// Whether it uses a variable with static storage.
    pub has_state: bool,
    writes: BTreeSet<Root>,
    /// The variables of which it may free or move an allocatable part.
    frees: BTreeSet<Root>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hazard {
    /// A clause, such as "`step` uses the pointer `p`".
    pub what: String,
    /// `FILE:LINE`.
    pub place: String,
}

/// A whole variable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Root {
    Dummy(Symbol, usize),
    Local(Symbol, u32),
    Global(Name),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Edge {
    to: Symbol,
    /// The variable that each actual is part of.
    args: Vec<Option<Root>>,
    /// Allocated memory that is in use during the call, the argument that uses it if one does, and
    /// what it would mean for the callee to free it.
    held: Vec<(Root, Option<usize>, Hazard)>,
    /// What it means if no file defines the callee.
    if_missing: Option<Hazard>,
}

impl Summary {
    /// Sums up a file.
    pub fn new(unit: &Unit, sources: &SourceMap) -> Summary {
        let mut nodes = types::nodes(&unit.declarations);
        for procedure in &unit.host_procedures {
            walk::procedure(&unit.declarations, sources, procedure, None, false, &mut nodes);
        }
        for procedure in &unit.procedures {
            walk::procedure(&unit.declarations, sources, procedure, None, true, &mut nodes);
        }
        Summary(nodes)
    }
}

/// The facts of every procedure of a library.
pub(crate) struct Safety(BTreeMap<Symbol, Facts>);

impl Safety {
    pub fn solve<'a>(summaries: impl Iterator<Item = &'a Summary>) -> Safety {
        let nodes: Vec<_> = summaries.flat_map(|summary| &summary.0).collect();
        // Only stand-ins come in several parts, and they do nothing themselves.
        let mut all: BTreeMap<_, _> =
            nodes.iter().map(|(key, node)| (key.clone(), node.facts.clone())).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (key, node) in &nodes {
                let mut facts = all[key].clone();
                node.calls.iter().for_each(|edge| edge.apply(all.get(&edge.to), &mut facts));
                if facts != all[key] {
                    all.insert(key.clone(), facts);
                    changed = true;
                }
            }
        }
        Safety(all)
    }

    /// The first thing that a kernel reaches which checks cannot cover.
    pub fn of_kernel(&self, signature: &Signature) -> Option<&Hazard> {
        self.0.get(&device_key(signature))?.hazard.as_ref()
    }

    /// A procedure's facts, and whether it may write each argument, if some file defines it.
    pub fn of(
        &self,
        declarations: &Declarations,
        signature: &Signature,
    ) -> Option<(&Facts, Vec<bool>)> {
        let key = key(declarations, signature);
        let facts = self.0.get(&key)?;
        let written = |position| facts.writes.contains(&Root::Dummy(key.clone(), position));
        Some((facts, (0..signature.dummies.len()).map(written).collect()))
    }
}

impl Edge {
    fn apply(&self, callee: Option<&Facts>, caller: &mut Facts) {
        let Some(callee) = callee else { return caller.risk(self.if_missing.as_ref()) };
        caller.risk(callee.hazard.as_ref());
        caller.has_state |= callee.has_state;
        caller.writes.extend(callee.writes.iter().filter_map(|root| Some(self.outside(root)?.0)));
        for (root, through) in callee.frees.iter().filter_map(|root| self.outside(root)) {
            let mut held = self.held.iter();
            let dangling =
                held.find(|(other, by, _)| *other == root && (by.is_none() || *by != through));
            caller.risk(dangling.map(|(_, _, hazard)| hazard));
            caller.frees.insert(root);
        }
    }

    /// A variable of the callee as the caller knows it, and the argument that it is.
    fn outside(&self, root: &Root) -> Option<(Root, Option<usize>)> {
        match root {
            Root::Dummy(owner, position) if *owner == self.to => {
                Some((self.args.get(*position)?.clone()?, Some(*position)))
            }
            Root::Local(owner, _) if *owner == self.to => None,
            _ => Some((root.clone(), None)),
        }
    }
}

impl Facts {
    fn risk(&mut self, hazard: Option<&Hazard>) {
        if self.hazard.is_none() {
            self.hazard = hazard.cloned();
        }
    }
}

fn key(declarations: &Declarations, signature: &Signature) -> Symbol {
    convention(declarations, signature, Entry::Plain).symbol
}

/// The key of a procedure as device code.
fn device_key(signature: &Signature) -> Symbol {
    format!("device {}", cuf_lower::symbol(&signature.name)).into()
}

impl Hazard {
    /// The section of a binding's docs that says why it is `unsafe`.
    pub fn docs(&self) -> String {
        crate::docs::comment(&format!(
            "\n# Safety\n\nChecks cannot cover all that it does: {} ({}).\n\
             The caller vouches that it uses only memory that it may, and writes no `intent(in)` argument.",
            self.what,
            crate::docs::code(&self.place)
        ))
    }
}
