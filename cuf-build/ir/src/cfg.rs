//! The shape of a function's control flow: order, dominators and loops.

use std::ops::Range;

use crate::{Block, Function};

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
        let order = reverse_postorder(func);
        let mut rank = vec![usize::MAX; func.blocks.len()];
        let mut preds = vec![Vec::new(); func.blocks.len()];
        for (i, &block) in order.iter().enumerate() {
            rank[block.index()] = i;
            func[block].exit.edges().iter().for_each(|edge| preds[edge.to.index()].push(block));
        }
        let idom = vec![Block::ENTRY; func.blocks.len()];
        let mut cfg = Cfg { order, rank, preds, idom, dominated: vec![0..0; func.blocks.len()] };
        cfg.find_dominators();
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

    /// The iteration of Cooper, Harvey and Kennedy.
    fn find_dominators(&mut self) {
        let mut seen = vec![false; self.idom.len()];
        seen[Block::ENTRY.index()] = true;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for i in 1..self.order.len() {
                let block = self.order[i];
                // Last first, so that the arms of a long `else if` climb the tree once between them.
                let preds =
                    self.preds(block).iter().rev().copied().filter(|pred| seen[pred.index()]);
                let idom = preds.reduce(|a, b| self.common_dominator(a, b)).unwrap_or(Block::ENTRY);
                changed |= !seen[block.index()] || idom != self.idom(block);
                seen[block.index()] = true;
                self.idom[block.index()] = idom;
            }
        }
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

    fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            if self.rank[a.index()] > self.rank[b.index()] {
                a = self.idom(a);
            } else {
                b = self.idom(b);
            }
        }
        a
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

fn reverse_postorder(func: &Function) -> Vec<Block> {
    let mut seen = vec![false; func.blocks.len()];
    let mut order = Vec::new();
    let mut stack = vec![(Block::ENTRY, 0)];
    while let Some((block, done)) = stack.pop() {
        // Visiting the last edge first puts a branch's first arm first in the result.
        match func[block].exit.edges().iter().rev().nth(done) {
            Some(edge) => {
                stack.push((block, done + 1));
                if !std::mem::replace(&mut seen[edge.to.index()], true) {
                    stack.push((edge.to, 0));
                }
            }
            None => order.push(block),
        }
    }
    order.reverse();
    order
}
