//! Plans how the CPU runs neighbouring threads of a kernel as the lanes of one vector.
//!
//! Blocks run in one fixed order, each under a mask of the lanes that are there. Where a branch
//! sends lanes both ways, those bound for the later block wait, and join the others when they get
//! there. A branch that all lanes take alike stays a branch, and a value that they share stays a
//! scalar. At a barrier or warp operation the running lanes save their live values and stop.

mod choose;
mod live;
mod prepare;
mod reach;
mod shape;
mod slots;
mod trend;
mod whole;
mod whole_warp;
mod width;

use std::collections::{BTreeMap, BTreeSet};

pub use shape::Shape;
pub use whole_warp::whole_warp_ops;

use crate::cfg::Loops;
use crate::*;

/// The threads of a warp, and the most lanes that a vector has.
pub const WARP: u32 = 32;

/// How to run a kernel, for one lane or for several.
pub struct Plan {
    /// The kernel, where each `Sync` is last in a block that jumps to a block of its own.
    pub func: Function,
    /// The order in which blocks run. A loop's blocks are together, and its back edge is last.
    pub order: Vec<Block>,
    /// How many lanes a vector has: 1, 8, 16 or 32.
    pub lanes: u32,
    rank: Vec<usize>,
    /// For each block, how many loops hold it.
    depths: Vec<usize>,
    /// For each loop's first block, the rank after its last.
    loop_ends: Vec<Option<usize>>,
    /// For each slot that is interleaved, the size of its elements.
    elements: Vec<Option<u64>>,
    memories: Vec<reach::Memory>,
    shapes: Vec<Shape>,
    trends: Vec<Option<i64>>,
    /// For each block, the ranks of the blocks where lanes may be waiting while it runs.
    waiting: Vec<BTreeSet<usize>>,
    gated: Vec<bool>,
    merged: Vec<bool>,
}

impl Plan {
    /// The plan for one lane.
    pub fn narrow(kernel: &Function, globals: &BTreeMap<Symbol, Global>) -> Plan {
        let mut plan = Plan::uniform(prepare::prepare(kernel, globals)).0;
        plan.elements = slots::element_sizes(&plan.func);
        plan.memories = reach::memories(&plan.func, |symbol| globals[symbol].space);
        plan
    }

    /// The plan for as many lanes as suit, or nothing if a `goto` gives some loop two entrances.
    /// Nor is there one for a kernel with guards, in which each thread must leave by itself.
    pub fn wide(kernel: &Function, globals: &BTreeMap<Symbol, Global>) -> Option<Plan> {
        if kernel.guards().next().is_some() {
            return None;
        }
        let func = prepare::prepare(kernel, globals);
        // A twin's lanes must stay in step, which a stop would end.
        if func.header.is_twin() && func.code().any(|inst| matches!(inst.op, Op::Sync(_))) {
            return None;
        }
        let elements = slots::element_sizes(&func);
        let with = |lanes| {
            let mut func = func.clone();
            slots::interleave(&mut func, &elements, lanes);
            let mut plan = Plan::diverging(func, 1, elements.clone())?;
            plan.trends = trend::trends(&plan);
            plan.memories = reach::memories(&plan.func, |symbol| globals[symbol].space);
            Some(Plan { lanes, ..plan })
        };
        let widest = with(WARP)?;
        match widest.best_lanes() {
            1 => Some(Plan::narrow(kernel, globals)),
            lanes if elements.iter().all(Option::is_none) => Some(Plan { lanes, ..widest }),
            lanes => with(lanes),
        }
    }

    /// The step that a value is likely to have from lane to lane.
    pub fn trend(&self, value: Value) -> Option<i64> {
        self.trends[value.index()]
    }

    /// The size of the elements of the slot that an address is in, if the slot is interleaved: each
    /// element then has room for every lane, and no other code knows of the slot.
    pub fn interleaved(&self, address: Value) -> Option<u64> {
        self.elements[slots::slot_of(&self.func, address)?.index()]
    }

    /// How many loops hold a block.
    pub fn depth(&self, block: Block) -> usize {
        self.depths[block.index()]
    }

    /// Whether a value is a few scalar operations on floating ones, and so not worth saving at a stop.
    pub fn is_recomputed(&self, value: Value) -> bool {
        live::is_cheap(self, value)
    }

    /// How a value differs from lane to lane.
    pub fn shape(&self, value: Value) -> Shape {
        self.shapes[value.index()]
    }

    /// Whether lanes can be left waiting at a block, so that it needs a mask of its own.
    pub fn is_gated(&self, block: Block) -> bool {
        self.gated[block.index()]
    }

    /// Whether a value is set for different lanes at different times, so that setting it must leave
    /// the other lanes as they are.
    pub fn is_merged(&self, value: Value) -> bool {
        self.merged[value.index()]
    }

    /// The block to try after `block`, once its lanes have gone to `targets`.
    pub fn next(&self, block: Block, targets: &[Edge]) -> Option<Block> {
        let targets = targets.iter().map(|edge| self.rank[edge.to.index()]);
        targets
            .chain(self.waiting[block.index()].first().copied())
            .min()
            .map(|rank| self.order[rank])
    }

    /// The `Sync` that a block ends with.
    pub fn stop(&self, block: Block) -> Option<Value> {
        self.func[block]
            .insts
            .last()
            .copied()
            .filter(|&value| matches!(self.func[value].op, Op::Sync(_)))
    }

    /// For each block that ends with a `Sync`, the other values that are needed after it.
    pub fn saved(&self) -> BTreeMap<Block, Vec<Value>> {
        live::across_stops(self)
    }

    /// The plan in which all lanes agree on everything.
    fn uniform(func: Function) -> (Plan, Option<Loops>) {
        let cfg = Cfg::new(&func);
        let loops = cfg.loops();
        let mut order = Vec::new();
        match &loops {
            Some(loops) => nest(loops, None, &cfg.order, &mut order),
            None => order = cfg.order,
        }
        let mut rank = vec![usize::MAX; func.blocks.len()];
        order.iter().enumerate().for_each(|(i, block)| rank[block.index()] = i);
        let mut depths = vec![0; func.blocks.len()];
        let mut loop_ends = vec![None; func.blocks.len()];
        for l in loops.iter().flat_map(|loops| &loops.all) {
            l.blocks.iter().for_each(|block| depths[block.index()] += 1);
            loop_ends[l.header.index()] = Some(rank[l.header.index()] + l.blocks.len());
        }
        let plan = Plan {
            order,
            lanes: 1,
            rank,
            depths,
            loop_ends,
            elements: Vec::new(),
            memories: Vec::new(),
            trends: Vec::new(),
            shapes: vec![Shape::UNIFORM; func.insts.len()],
            waiting: vec![BTreeSet::new(); func.blocks.len()],
            gated: vec![false; func.blocks.len()],
            merged: vec![false; func.insts.len()],
            func,
        };
        (plan, loops)
    }

    /// The plan in which lanes differ in the first `axes` parts of `threadIdx`.
    fn diverging(func: Function, axes: u8, elements: Vec<Option<u64>>) -> Option<Plan> {
        let (mut plan, loops) = Plan::uniform(func);
        plan.elements = elements;
        let loops = loops?;
        // Varying values make branches diverge, and that makes more values vary.
        loop {
            plan.shapes = shape::shapes(&plan, axes);
            plan.find_waiting();
            if !plan.find_merged(&loops) {
                return Some(plan);
            }
        }
    }

    fn diverges(&self, block: Block) -> bool {
        matches!(self.func[block].exit, Exit::Branch(on, _) if self.shape(on) != Shape::UNIFORM)
    }

    fn find_waiting(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in self.order.clone() {
                let edges = self.func[block].exit.edges();
                let mut ways: Vec<&[Edge]> =
                    if self.diverges(block) { vec![edges] } else { edges.chunks(1).collect() };
                // The block may be passed over, or its lanes may stop or return.
                ways.push(&[]);
                for targets in ways {
                    let Some(next) = self.next(block, targets) else { continue };
                    let mut waiting = self.waiting[block.index()].clone();
                    waiting.extend(targets.iter().map(|edge| self.rank[edge.to.index()]));
                    waiting.retain(|&rank| rank > self.rank[next.index()]);
                    changed |= !waiting.is_subset(&self.waiting[next.index()]);
                    self.waiting[next.index()].extend(waiting);
                }
            }
        }
        for &block in &self.order {
            let edges = if self.diverges(block) { self.func[block].exit.edges() } else { &[] };
            let waiting = self.waiting[block.index()].iter().map(|&rank| self.order[rank]);
            waiting
                .chain(edges.iter().map(|edge| edge.to))
                .for_each(|gated| self.gated[gated.index()] = true);
        }
    }

    /// Marks the values that lanes set at different times, and tells whether any is new.
    fn find_merged(&mut self, loops: &Loops) -> bool {
        let func = &self.func;
        let waits =
            |block: Block, at: Block| self.waiting[block.index()].contains(&self.rank[at.index()]);
        let lanes_leave_apart = |(id, l): (usize, &crate::cfg::Loop)| {
            let mut exits = l.blocks.iter().flat_map(|&block| func[block].exit.edges());
            exits.any(|edge| !loops.contains(id, edge.to) && waits(l.latches[0], edge.to))
        };
        let divergent: Vec<bool> = loops.all.iter().enumerate().map(lanes_leave_apart).collect();
        let homes = func.homes();
        let mut merged: Vec<Value> = Vec::new();
        for &block in &self.order {
            let edges = func[block].exit.edges();
            let both = self.diverges(block) && edges[0].to == edges[1].to;
            merged.extend(
                edges
                    .iter()
                    .filter(|edge| both || waits(block, edge.to))
                    .flat_map(|edge| &func[edge.to].params),
            );
            merged.extend(func.uses(block).filter(|value| {
                homes[value.index()].is_some_and(|home| {
                    loops.around(home).any(|id| divergent[id] && !loops.contains(id, block))
                })
            }));
        }
        let new = merged.iter().any(|value| !self.merged[value.index()]);
        merged.iter().for_each(|value| self.merged[value.index()] = true);
        new
    }
}

/// Appends `blocks`, which make up the loop `within`, keeping each inner loop together.
fn nest(loops: &Loops, within: Option<usize>, blocks: &[Block], order: &mut Vec<Block>) {
    for &block in blocks {
        match loops.innermost[block.index()] {
            inner if inner == within => order.push(block),
            Some(id) if loops.all[id].header == block && loops.all[id].parent == within => {
                nest(loops, Some(id), &loops.all[id].blocks, order);
            }
            _ => {}
        }
    }
}
