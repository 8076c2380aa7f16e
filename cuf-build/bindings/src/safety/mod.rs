//! Finds what a call of each procedure may do, over the whole call graph: which arguments it
//! writes, whether it reaches static variables or a device, and whether checks cover all that it does.
//!
//! Each file is summed up alone, and the summaries are then solved together. Declared intents are
//! trusted only of procedures that we did not compile.

mod calls;
mod cuda;
mod imports;
mod parts;
mod types;
mod walk;

use std::collections::{BTreeMap, BTreeSet};

use cuf_ir::Symbol;
use cuf_lower::convention::{Entry, convention};
use cuf_sema::typed::{Declarations, Name, Signature, Type, Unit};
use cuf_syntax::SourceMap;
use serde::{Deserialize, Serialize};

pub(crate) use types::owns_memory;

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
    /// Whether such a variable is allocatable, or has a part that is.
    pub has_allocated_state: bool,
    /// Whether it gives a device work, or names data with a CUDA attribute.
    pub uses_device: bool,
    /// Whether its host code names managed data.
    pub uses_managed: bool,
    /// What is a hazard without the lock that host procedures take, as for a kernel that Rust launches.
    unless_locked: Option<Hazard>,
    /// The variables of which device code uses an allocatable part that has no attribute, and what that
    /// means if the host allocated it.
    follows: BTreeMap<Root, Hazard>,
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
    /// For the edge from host code to device code, what it means if that frees what it is given.
    if_freed_by_threads: Option<Hazard>,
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
        // Stand-ins come in several parts.
        let mut all = BTreeMap::<_, Facts>::new();
        for (key, node) in &nodes {
            all.entry(key.clone()).or_insert_with(|| node.facts.clone()).include(&node.facts);
        }
        let mut callers = BTreeMap::<_, Vec<_>>::new();
        for (index, (_, node)) in nodes.iter().enumerate() {
            node.calls.iter().for_each(|edge| callers.entry(&edge.to).or_default().push(index));
        }
        // Round and round in source order, over those whose callees have changed.
        let (mut stale, mut next) = (BTreeSet::from_iter(0..nodes.len()), 0);
        while let Some(&index) = stale.range(next..).next().or(stale.first()) {
            stale.remove(&index);
            next = index + 1;
            let (key, node) = nodes[index];
            let mut facts = all[key].clone();
            node.calls.iter().for_each(|edge| edge.apply(all.get(&edge.to), &mut facts));
            if facts != all[key] {
                all.insert(key.clone(), facts);
                stale.extend(callers.get(key).into_iter().flatten());
            }
        }
        Safety(all)
    }

    /// The first thing that a kernel reaches which checks cannot cover.
    pub fn of_kernel(&self, signature: &Signature) -> Option<&Hazard> {
        let facts = self.0.get(&device_key(signature))?;
        facts.hazard.as_ref().or(facts.unless_locked.as_ref())
    }

    /// What making, copying and ending a value of a type may do.
    pub fn of_type(&self, ty: &Type) -> Facts {
        types::implied(ty).and_then(|key| self.0.get(&key)).cloned().unwrap_or_default()
    }

    /// A procedure's facts, and whether it may write each argument, if some file defines it.
    pub fn of(
        &self,
        declarations: &Declarations,
        signature: &Signature,
    ) -> Option<(&Facts, Vec<bool>)> {
        let key = key(declarations, signature);
        let facts = self.0.get(&key)?;
        let changed = |root| facts.writes.contains(&root) || facts.frees.contains(&root);
        let written = |position| changed(Root::Dummy(key.clone(), position));
        Some((facts, (0..signature.dummies.len()).map(written).collect()))
    }
}

impl Edge {
    fn apply(&self, callee: Option<&Facts>, caller: &mut Facts) {
        let Some(callee) = callee else { return caller.risk(self.if_missing.as_ref()) };
        caller.include(callee);
        for (root, hazard) in &callee.follows {
            match self.outside(root) {
                Some(_) if self.if_freed_by_threads.is_some() => caller.risk(Some(hazard)),
                Some((root, _)) => _ = caller.follows.entry(root).or_insert_with(|| hazard.clone()),
                None => {}
            }
        }
        caller.writes.extend(callee.writes.iter().filter_map(|root| Some(self.outside(root)?.0)));
        for (root, through) in callee.frees.iter().filter_map(|root| self.outside(root)) {
            let mut held = self.held.iter();
            let dangling =
                held.find(|(other, by, _)| *other == root && (by.is_none() || *by != through));
            caller.risk(dangling.map(|(_, _, hazard)| hazard));
            caller.risk(self.if_freed_by_threads.as_ref());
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
    /// Adds what holds of a callee whatever its arguments.
    fn include(&mut self, other: &Facts) {
        self.risk(other.hazard.as_ref());
        self.has_state |= other.has_state;
        self.has_allocated_state |= other.has_allocated_state;
        self.uses_device |= other.uses_device;
        self.uses_managed |= other.uses_managed;
        if self.unless_locked.is_none() {
            self.unless_locked.clone_from(&other.unless_locked);
        }
    }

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
