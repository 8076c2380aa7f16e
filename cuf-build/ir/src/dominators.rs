//! Immediate dominators, by the simple algorithm of Lengauer and Tarjan.
//!
//! Climbing the tree from each predecessor would be shorter, but quadratic where many checks share one way out.

/// Each node's immediate dominator. Nodes are numbered in the order that a depth-first search from node 0 finds
/// them, and `parents` says where it found each from.
pub(crate) fn immediate<P: Iterator<Item = usize>>(
    parents: &[usize],
    preds: impl Fn(usize) -> P,
) -> Vec<usize> {
    let count = parents.len();
    let mut forest = Forest {
        ancestor: vec![None; count],
        least: (0..count).collect(),
        semi: (0..count).collect(),
        path: Vec::new(),
    };
    let (mut idom, mut waiting) = (vec![0; count], vec![Vec::new(); count]);
    for (node, &parent) in parents.iter().enumerate().skip(1).rev() {
        for pred in preds(node) {
            let least = forest.least_above(pred);
            forest.semi[node] = forest.semi[node].min(forest.semi[least]);
        }
        waiting[forest.semi[node]].push(node);
        forest.ancestor[node] = Some(parent);
        for below in std::mem::take(&mut waiting[parent]) {
            let least = forest.least_above(below);
            idom[below] = if forest.semi[least] < forest.semi[below] { least } else { parent };
        }
    }
    for node in 1..count {
        if idom[node] != forest.semi[node] {
            idom[node] = idom[idom[node]];
        }
    }
    idom
}

/// The part of the search's tree that has been processed.
struct Forest {
    ancestor: Vec<Option<usize>>,
    /// The node with the least `semi`, from this one up to just below its `ancestor`.
    least: Vec<usize>,
    /// The semidominator: the first node that reaches this one through later nodes only.
    semi: Vec<usize>,
    path: Vec<(usize, usize)>,
}

impl Forest {
    /// The node with the least `semi`, from this one up to just below its root. The way there is shortened.
    fn least_above(&mut self, node: usize) -> usize {
        let mut at = node;
        while let Some(above) = self.ancestor[at].filter(|above| self.ancestor[*above].is_some()) {
            self.path.push((at, above));
            at = above;
        }
        while let Some((at, above)) = self.path.pop() {
            if self.semi[self.least[above]] < self.semi[self.least[at]] {
                self.least[at] = self.least[above];
            }
            self.ancestor[at] = self.ancestor[above];
        }
        self.least[node]
    }
}

#[cfg(test)]
mod tests {
    const NODES: usize = 5;

    /// The nodes that node 0 reaches without `skipped`, each with its parent's place in the list.
    fn search(edge: &dyn Fn(usize, usize) -> bool, skipped: usize) -> Vec<(usize, usize)> {
        let (mut found, mut stack) = (Vec::new(), vec![(0, 0)]);
        while let Some((node, parent)) = stack.pop() {
            if node != skipped && found.iter().all(|(other, _)| *other != node) {
                stack.extend((0..NODES).filter(|to| edge(node, *to)).map(|to| (to, found.len())));
                found.push((node, parent));
            }
        }
        found
    }

    #[test]
    fn every_graph_of_five_nodes_gives_what_the_definition_does() {
        let pairs = (0..NODES).flat_map(|from| (1..NODES).map(move |to| (from, to)));
        let pairs: Vec<_> = pairs.filter(|(from, to)| from != to).collect();
        for graph in 0..1u32 << pairs.len() {
            let mut edges = [[false; NODES]; NODES];
            for (bit, &(from, to)) in pairs.iter().enumerate() {
                edges[from][to] = graph >> bit & 1 == 1;
            }
            let edge = |from: usize, to: usize| edges[from][to];
            let (nodes, parents): (Vec<_>, Vec<_>) = search(&edge, NODES).into_iter().unzip();
            let nodes = &nodes;
            let preds = |to| (0..nodes.len()).filter(move |from| edge(nodes[*from], nodes[to]));
            let mut wanted = vec![0; nodes.len()];
            for above in 1..nodes.len() {
                let reached = search(&edge, nodes[above]);
                for below in above + 1..nodes.len() {
                    if reached.iter().all(|(node, _)| *node != nodes[below]) {
                        wanted[below] = above;
                    }
                }
            }
            assert_eq!(super::immediate(&parents, preds), wanted, "{edges:?}");
        }
    }
}
