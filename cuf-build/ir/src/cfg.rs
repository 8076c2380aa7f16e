//! The shape of a function's control flow: order, dominators and loops.

use std::ops::Range;

use crate::{Block, Function, dominators};

/// Facts about the reachable blocks of one function.
pub struct Cfg {
    /// In reverse postorder: a block comes after its dominators.
    pub order: Vec<Block>,
    rank: Vec<usize>,
    preds: Vec<Vec<Block>>,
    idom: Vec<Block>,
    /// For each block, the numbers of those that it dominates, of which the first is its own.
    dominated: Vec<Range<usize>>,
}

/// The natural loops of a function.
pub(crate) struct Loops {
    /// Inner loops come after those that hold them.
    pub all: Vec<Loop>,
    /// For each block, the smallest loop that holds it.
    pub innermost: Vec<Option<usize>>,
}

pub(crate) struct Loop {
    pub header: Block,
    pub parent: Option<usize>,
    /// The blocks that jump back to `header`.
    pub latches: Vec<Block>,
    /// Its blocks and those of inner loops, in reverse postorder.
    pub blocks: Vec<Block>,
}

impl Cfg {
    /// Analyzes a function.
    pub fn new(func: &Function) -> Cfg {
        let search = Search::new(func);
        let order: Vec<_> = search.left.iter().rev().copied().collect();
        let mut rank = vec![usize::MAX; func.blocks.len()];
        let mut preds = vec![Vec::new(); func.blocks.len()];
        for (i, &block) in order.iter().enumerate() {
            rank[block.index()] = i;
            func[block].exit.edges().iter().for_each(|edge| preds[edge.to.index()].push(block));
        }
        let idom = search.dominators(&preds);
        let mut cfg = Cfg { order, rank, preds, idom, dominated: vec![0..0; func.blocks.len()] };
        cfg.number_dominators();
        cfg
    }

    /// The source of each edge into a block.
    pub(crate) fn preds(&self, block: Block) -> &[Block] {
        &self.preds[block.index()]
    }

    pub(crate) fn idom(&self, block: Block) -> Block {
        self.idom[block.index()]
    }

    pub(crate) fn dominates(&self, a: Block, b: Block) -> bool {
        self.dominated[a.index()].contains(&self.dominated[b.index()].start)
    }

    /// Whether an edge goes against `order`, and so closes a cycle.
    pub(crate) fn retreats(&self, from: Block, to: Block) -> bool {
        self.rank[to.index()] <= self.rank[from.index()]
    }

    fn number_dominators(&mut self) {
        let mut sizes = vec![1; self.idom.len()];
        for block in self.order[1..].iter().rev() {
            sizes[self.idom[block.index()].index()] += sizes[block.index()];
        }
        let mut unused = vec![1; sizes.len()];
        self.dominated[Block::ENTRY.index()] = 0..sizes[Block::ENTRY.index()];
        for block in &self.order[1..] {
            let (parent, size) = (self.idom[block.index()].index(), sizes[block.index()]);
            let first = unused[parent];
            unused[parent] += size;
            unused[block.index()] = first + 1;
            self.dominated[block.index()] = first..first + size;
        }
    }

    /// The loops, or nothing if a `goto` gives some cycle two entrances.
    pub(crate) fn loops(&self) -> Option<Loops> {
        let mut loops = Loops { all: Vec::new(), innermost: vec![None; self.rank.len()] };
        for &header in &self.order {
            let mut latches = self.preds(header).to_vec();
            latches.retain(|&pred| self.retreats(pred, header));
            if latches.is_empty() {
                continue;
            }
            if !latches.iter().all(|&latch| self.dominates(header, latch)) {
                return None;
            }
            let id = Some(loops.all.len());
            let parent = std::mem::replace(&mut loops.innermost[header.index()], id);
            let (mut blocks, mut work) = (vec![header], latches.clone());
            while let Some(block) = work.pop() {
                if std::mem::replace(&mut loops.innermost[block.index()], id) != id {
                    blocks.push(block);
                    work.extend(self.preds(block));
                }
            }
            blocks.sort_by_key(|block| self.rank[block.index()]);
            loops.all.push(Loop { header, parent, latches, blocks });
        }
        Some(loops)
    }
}

impl Loops {
    /// The loops that hold a block, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost[block.index()], |&id| self.all[id].parent)
    }

    pub fn contains(&self, id: usize, block: Block) -> bool {
        self.around(block).any(|other| other == id)
    }
}

/// A depth-first search from the entry.
struct Search {
    /// The blocks in the order that it found them, and in the order that it left them.
    found: Vec<Block>,
    left: Vec<Block>,
    /// For each block, its place in `found`.
    place: Vec<Option<usize>>,
    /// For each of `found`, the place of the block that it was found from.
    parents: Vec<usize>,
}

impl Search {
    fn new(func: &Function) -> Search {
        let (mut found, mut left, mut parents) = (vec![Block::ENTRY], Vec::new(), vec![0]);
        let mut place = vec![None; func.blocks.len()];
        place[Block::ENTRY.index()] = Some(0);
        let mut stack = vec![(0, 0)];
        while let Some((at, done)) = stack.pop() {
            // Visiting the last edge first puts a branch's first arm first in reverse postorder.
            let Some(edge) = func[found[at]].exit.edges().iter().rev().nth(done) else {
                left.push(found[at]);
                continue;
            };
            stack.push((at, done + 1));
            if place[edge.to.index()].is_none() {
                place[edge.to.index()] = Some(found.len());
                stack.push((found.len(), 0));
                found.push(edge.to);
                parents.push(at);
            }
        }
        Search { found, left, place, parents }
    }

    /// Each block's immediate dominator, or the entry if it has none.
    fn dominators(&self, preds: &[Vec<Block>]) -> Vec<Block> {
        let places = dominators::immediate(&self.parents, |at| {
            preds[self.found[at].index()].iter().filter_map(|pred| self.place[pred.index()])
        });
        self.place.iter().map(|at| at.map_or(Block::ENTRY, |at| self.found[places[at]])).collect()
    }
}
