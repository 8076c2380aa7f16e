//! Writes a plan's blocks, and moves lanes between them.
//!
//! Where it pays, a block or a loop is written twice: for a whole group, with no mask, and for any
//! other. A whole group has no lanes waiting, so it passes over the gates.

use std::ops::Range;

use cuf_ir::lanes::{Shape, WARP};
use cuf_ir::*;

use super::Emitter;
use crate::cpu::vector::{Fill, Mask};
use crate::text::{Reg, Writer, line};

/// Code with more instructions than this for each access is not worth a second copy.
const SPARSE: usize = 40;

/// One of the two copies of a loop.
pub(super) struct Version {
    /// Its places in the plan's order.
    ranks: Range<usize>,
    fill: Fill,
}

impl Emitter<'_> {
    pub(super) fn blocks(&mut self, w: &mut Writer<'_, '_>) {
        let plan = self.entry.plan;
        let mut rank = 0;
        while rank < plan.order.len() {
            let steady = plan.steady_loop(rank).filter(|_| !plan.is_always_whole(plan.order[rank]));
            let Some(ranks) = steady.filter(|ranks| self.pays(&plan.order[ranks.clone()])) else {
                self.block(w, rank);
                rank += 1;
                continue;
            };
            let header = self.label("b", plan.order[rank]);
            w.label(&header);
            self.choose(w, &format!("whole.{header}"), &format!("part.{header}"));
            for fill in [Fill::Whole, Fill::Part] {
                self.version = Some(Version { ranks: ranks.clone(), fill });
                ranks.clone().for_each(|rank| self.block(w, rank));
            }
            (self.version, rank) = (None, ranks.end);
        }
    }

    /// Whether a copy of these blocks for whole groups is worth its size.
    fn pays(&self, blocks: &[Block]) -> bool {
        let plan = self.entry.plan;
        let insts = || blocks.iter().flat_map(|&block| &self.func[block].insts);
        let differs = |value: Value| self.shape(value) != Shape::UNIFORM;
        let gains = |&&value: &&Value| match &self.func[value] {
            Inst { op: Op::Sync(_), .. } => true,
            inst => !inst.op.is_pure() && inst.args.first().is_some_and(|&arg| differs(arg)),
        };
        let diverges = |&&block: &&Block| self.func[block].exit.operand().is_some_and(differs);
        let count = insts().filter(gains).count() + blocks.iter().filter(diverges).count();
        self.lanes.0 > 1
            && (count * SPARSE > insts().count() || insts().any(|&value| plan.stays_in_warp(value)))
    }

    /// Goes to `whole` if the running lanes are a whole group.
    fn choose(&self, w: &mut Writer<'_, '_>, whole: &str, part: &str) {
        let running = w.get(&self.running);
        let mut all = running.filled(-1);
        // Where rows are not a multiple of 32 threads, a group may lie in two warps.
        if self.frame.saved.keys().any(|&block| self.ends_within_warp(block)) {
            let first = &self.cohort.first;
            let lane = w.binary("and", first, &first.filled(i64::from(WARP) - 1));
            let is_warp = w.compare("icmp eq", &lane, &lane.filled(0));
            all = w.select(&is_warp, &all, &all.filled(0));
        }
        let is_whole = w.compare("icmp eq", &running, &all);
        w.branch_mostly(&is_whole, whole, part);
    }

    fn ends_within_warp(&self, block: Block) -> bool {
        self.entry.plan.stop(block).is_some_and(|stop| self.entry.plan.stays_in_warp(stop))
    }

    /// The label of a block or of its gate, in the current copy of a loop if it is in that loop.
    pub(super) fn label(&self, stem: &str, block: Block) -> String {
        let order = &self.entry.plan.order;
        let version = self.version.as_ref().filter(|it| order[it.ranks.clone()].contains(&block));
        let prefix =
            version.map_or("", |it| if it.fill == Fill::Whole { "whole." } else { "part." });
        format!("{prefix}{stem}{}", block.index())
    }

    fn block(&mut self, w: &mut Writer<'_, '_>, rank: usize) {
        let plan = self.entry.plan;
        let block = plan.order[rank];
        (self.block, self.mask.fill) = (block, Fill::Unknown);
        let label = self.label("b", block);
        if let Some(gate) = self.gates.get(&block) {
            w.label(&self.label("gate", block));
            let mask = w.get(gate);
            w.set(gate, &mask.filled(0));
            w.set(&self.running, &mask);
            let any = w.compare("icmp ne", &mask, &mask.filled(0));
            w.branch(&any, &label, &self.after(&[]));
        }
        w.label(&label);
        if let Some(count) = plan.first_lanes(block) {
            return self.code(w, rank, Fill::First(count));
        }
        match &self.version {
            _ if self.lanes.0 == 1 || plan.is_always_whole(block) => {
                self.code(w, rank, Fill::Whole)
            }
            Some(Version { fill: Fill::Part, .. }) => self.code(w, rank, Fill::Part),
            Some(Version { ranks, .. }) if plan.is_together(block, ranks) => {
                return self.code(w, rank, Fill::Whole);
            }
            _ if self.pays(&[block]) => {
                let labels = [w.fresh("whole"), w.fresh("part")];
                self.choose(w, &labels[0], &labels[1]);
                for (label, fill) in labels.iter().zip([Fill::Whole, Fill::Part]) {
                    w.label(label);
                    self.code(w, rank, fill);
                }
            }
            _ => self.code(w, rank, Fill::Unknown),
        }
        if let Some(stop) = plan.stop(block) {
            self.resume(w, stop);
        }
    }

    /// Writes the current block's instructions and its exit.
    fn code(&mut self, w: &mut Writer<'_, '_>, rank: usize, fill: Fill) {
        let data = &self.func[self.block];
        self.local.clear();
        self.prefetched.get_mut().clear();
        self.mask = match fill {
            Fill::Whole => self.lanes.whole(),
            Fill::First(count) => Mask { bits: self.mask.bits.filled((1 << count) - 1), fill },
            _ => Mask { bits: w.get(&self.running), fill },
        };
        // An edge sets the parameters of its target, so they must be read before this block's own edges.
        data.params.iter().for_each(|&param| _ = self.kept(w, param));
        for &value in &data.insts {
            let inst = &self.func[value];
            w.locate(inst.loc);
            inst.args.iter().for_each(|&arg| _ = self.kept(w, arg));
            let mut reg = match &inst.op {
                Op::Sync(sync) if fill == Fill::Whole && self.entry.plan.stays_in_warp(value) => {
                    self.within_warp(w, *sync, inst)
                }
                Op::Sync(sync) => return self.stop(w, rank, value, *sync),
                Op::Check(site) => {
                    let site = w.module.sites.number(site, inst.loc);
                    self.check(w, site, &inst.args);
                    continue;
                }
                _ => self.inst(w, value, inst),
            };
            if inst.ty != Ty::Void {
                if self.shape(value) == Shape::Varying {
                    reg = self.lanes.spread(w, &reg, 0);
                }
                self.assign(w, value, &reg, &self.mask.bits);
                self.local.insert(value, reg);
            }
        }
        w.locate(data.loc);
        // Read here, where they dominate both edges and before either sets a parameter.
        data.exit.uses().for_each(|value| _ = self.kept(w, value));
        self.exit(w);
    }

    /// The label to go to once the current block's lanes have taken `edges`.
    pub(super) fn after(&self, edges: &[Edge]) -> String {
        match self.entry.plan.next(self.block, edges) {
            _ if self.mask.fill == Fill::Whole && edges.is_empty() => "next".to_owned(),
            Some(next) => {
                self.label(if self.gates.contains_key(&next) { "gate" } else { "b" }, next)
            }
            None => "next".to_owned(),
        }
    }

    fn exit(&self, w: &mut Writer<'_, '_>) {
        match &self.func[self.block].exit {
            Exit::Branch(condition, [then, otherwise])
                if self.shape(*condition) == Shape::UNIFORM =>
            {
                self.take_if(w, self.known(*condition), then);
                self.take(w, otherwise);
            }
            Exit::Branch(condition, edges) => self.diverge(w, *condition, edges),
            Exit::Jump(edge) => self.take(w, edge),
            Exit::Return(_) => w.goto(&self.after(&[])),
        }
    }

    /// Takes a branch on which lanes may differ.
    fn diverge(&self, w: &mut Writer<'_, '_>, condition: Value, edges: &[Edge; 2]) {
        let (mask, plan) = (&self.mask, self.entry.plan);
        let mut unsure = Vec::new();
        for (edge, way) in edges.iter().zip([true, false]) {
            match self.surely(w, condition, way) {
                Some(sure) => self.take_if(w, &sure, edge),
                None => unsure.push((edge, way)),
            }
        }
        let condition = self.vector(w, condition);
        let taken = self.lanes.filter(w, &mask.bits, &condition);
        // Most passes of a loop lose no lane.
        let stays = |edge: &Edge| plan.depth(edge.to) >= plan.depth(self.block);
        for (edge, way) in unsure.into_iter().filter(|_| mask.fill == Fill::Whole) {
            if stays(edge) && !edges.iter().all(stays) {
                let all = w.compare("icmp eq", &taken, &taken.filled(-i64::from(way)));
                self.take_if(w, &all, edge);
            }
        }
        let rest = w.binary("xor", &mask.bits, &taken);
        self.send(w, &edges[0], &taken);
        self.send(w, &edges[1], &rest);
        w.goto(&self.after(edges));
    }

    /// Takes all the running lanes along an edge if a scalar holds, and otherwise goes on.
    fn take_if(&self, w: &mut Writer<'_, '_>, condition: &Reg, edge: &Edge) {
        let [then, otherwise] = ["edge", "other"].map(|stem| w.fresh(stem));
        w.branch(condition, &then, &otherwise);
        w.label(&then);
        self.take(w, edge);
        w.label(&otherwise);
    }

    /// Takes all the running lanes along an edge.
    fn take(&self, w: &mut Writer<'_, '_>, edge: &Edge) {
        if self.mask.fill == Fill::Whole {
            self.pass(w, edge, &self.mask.bits);
            w.set(&self.running, &self.mask.bits);
            let label = self.label("b", edge.to);
            if self.lanes.0 > 1 || !self.entry.plan.starts_loop(edge.to) {
                return w.goto(&label);
            }
            // One thread's loop is often short, and a second loop for the remainder is then a second
            // branch to mispredict. Each misprediction costs more if the loop lies across two cache lines.
            let hints = r#"!{!"llvm.loop.unroll.runtime.disable"}, !{!"llvm.loop.align", i32 64}"#;
            let hint = w.module.debug.distinct(hints.into());
            return line!(w, "br label %{label}, !llvm.loop !{hint}");
        }
        self.send(w, edge, &self.mask.bits);
        w.goto(&self.after(std::slice::from_ref(edge)));
    }

    /// Sends the lanes in `mask` along an edge, to wait at its end if that has a gate.
    fn send(&self, w: &mut Writer<'_, '_>, edge: &Edge, mask: &Reg) {
        self.pass(w, edge, mask);
        if let Some(gate) = self.gates.get(&edge.to) {
            let waiting = w.get(gate);
            let waiting = w.binary("or", &waiting, mask);
            w.set(gate, &waiting);
        }
    }

    fn pass(&self, w: &mut Writer<'_, '_>, edge: &Edge, mask: &Reg) {
        for (&param, &arg) in self.func[edge.to].params.iter().zip(&edge.args) {
            let varies = self.shape(param) == Shape::Varying;
            let reg = if varies { self.vector(w, arg) } else { self.known(arg).clone() };
            self.assign(w, param, &reg, mask);
        }
    }
}
