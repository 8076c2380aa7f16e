//! Orders a function's basic blocks so that running the lowest program counter first reconverges.
//!
//! Each block comes after all that lead to it, and each loop is contiguous and ends in one
//! `Repeat`. So lanes that part at a branch wait where their paths join, and lanes that leave a
//! loop wait after it, in whatever order the compiler wrote the blocks.

use crate::program::{Instruction, Op};

/// Joins `blocks`, whose jumps name blocks and which never fall through, into straight code.
pub fn flatten(mut blocks: Vec<Vec<Instruction>>) -> Vec<Instruction> {
    let successors: Vec<Vec<usize>> =
        blocks.iter_mut().map(|block| targets(block).map(|target| *target).collect()).collect();
    let mut order = postorder(blocks.len(), 0, |block| successors[block].clone());
    order.reverse();
    let mut rank = vec![0; blocks.len()];
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (position, &block) in order.iter().enumerate() {
        rank[block] = position;
        successors[block].iter().for_each(|&next| predecessors[next].push(block));
    }

    // A block sorts by the heads of the loops around it, outermost first, and then by itself.
    let mut keys = vec![Vec::new(); blocks.len()];
    for head in order.clone() {
        let inside = |block: &usize| rank[*block] >= rank[head];
        let mut pending: Vec<_> = predecessors[head].iter().copied().filter(inside).collect();
        if !pending.is_empty() {
            let repeat = blocks.len();
            for &latch in &pending {
                targets(&mut blocks[latch]).filter(|to| **to == head).for_each(|to| *to = repeat);
            }
            let site = blocks[head][0].site;
            blocks.push(vec![Instruction {
                op: Op::Repeat(head),
                guard: None,
                site,
                counted: false,
            }]);
            keys[head].push(rank[head]);
            keys.push([keys[head].as_slice(), &[usize::MAX]].concat());
            order.push(repeat);
        }
        while let Some(block) = pending.pop() {
            if keys[block].last() != Some(&rank[head]) {
                keys[block].push(rank[head]);
                pending.extend(predecessors[block].iter().copied().filter(inside));
            }
        }
        keys[head].push(rank[head]);
    }
    order.sort_by_key(|&block| &keys[block]);

    let mut starts = vec![0; blocks.len()];
    let mut code: Vec<Instruction> = Vec::new();
    for block in order {
        code.pop_if(|last| !last.counted && matches!(last.op, Op::Jump(to) if to == block));
        starts[block] = code.len();
        code.append(&mut blocks[block]);
    }
    targets(&mut code).for_each(|target| *target = starts[*target]);
    code
}

/// The nodes that `root` reaches, each after those that it leads to, cycles aside.
pub fn postorder(count: usize, root: usize, next: impl Fn(usize) -> Vec<usize>) -> Vec<usize> {
    let mut seen = vec![false; count];
    seen[root] = true;
    let mut order = Vec::new();
    let mut path = vec![(root, next(root).into_iter())];
    while let Some((node, rest)) = path.last_mut() {
        if let Some(child) = rest.find(|&child| !seen[child]) {
            seen[child] = true;
            path.push((child, next(child).into_iter()));
        } else {
            order.push(*node);
            path.pop();
        }
    }
    order
}

fn targets(code: &mut [Instruction]) -> impl Iterator<Item = &mut usize> {
    code.iter_mut().flat_map(|instruction| match &mut instruction.op {
        Op::Jump(target) | Op::Repeat(target) => std::slice::from_mut(target),
        Op::JumpTable { targets, .. } => targets,
        _ => &mut [],
    })
}
