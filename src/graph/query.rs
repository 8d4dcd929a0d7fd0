//! Questions about a state graph. Nothing here recurses, so a long chain cannot overflow the stack.
//!
//! A path is a list of indices into `Graph::edges`.

use std::collections::VecDeque;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::state_graph::{Edge, Graph, NodeId};
use crate::trace::Outcome;

pub struct Queries<'a> {
    graph: &'a Graph,
    outgoing: Vec<Vec<usize>>,
    incoming: Vec<Vec<usize>>,
    from_roots: Search,
}

/// What a breadth-first search found for each node.
#[derive(Default)]
struct Search {
    depths: Vec<Option<u32>>,
    reached_by: Vec<Option<usize>>,
}

impl<'a> Queries<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut outgoing = vec![Vec::new(); graph.nodes.len()];
        let mut incoming = outgoing.clone();
        for (index, edge) in graph.edges.keys().enumerate() {
            outgoing[edge.from as usize].push(index);
            incoming[edge.to as usize].push(index);
        }
        let queries = Self { graph, outgoing, incoming, from_roots: Search::default() };
        Self { from_roots: queries.search(graph.roots.iter().copied(), &queries.outgoing, |edge| edge.to), ..queries }
    }

    pub fn edge(&self, index: usize) -> &'a Edge {
        self.graph.edges.get_index(index).map(|(edge, _)| edge).expect("an index of this graph's edges")
    }

    pub fn outgoing(&self, node: NodeId) -> &[usize] {
        &self.outgoing[node as usize]
    }

    pub fn incoming(&self, node: NodeId) -> &[usize] {
        &self.incoming[node as usize]
    }

    pub fn shortest_path(&self, from: NodeId, to: NodeId) -> Option<Vec<usize>> {
        self.trace_back(&self.search([from], &self.outgoing, |edge| edge.to), to)
    }

    /// Up to `limit` paths of at most `max_depth` edges that meet no state twice.
    ///
    /// There can be exponentially many to try, so keep `max_depth` small on a dense graph.
    pub fn paths(&self, from: NodeId, to: NodeId, max_depth: usize, limit: usize) -> Vec<Vec<usize>> {
        if from == to {
            return vec![Vec::new(); limit.min(1)];
        }
        let distances = self.search([to], &self.incoming, |edge| edge.from).depths;
        let (mut found, mut path) = (Vec::new(), Vec::new());
        let mut is_on_path = vec![false; distances.len()];
        is_on_path[from as usize] = true;
        let mut untried = vec![self.outgoing(from).iter()];
        while let Some(edges) = untried.last_mut()
            && found.len() < limit
        {
            let Some(&index) = edges.next() else {
                untried.pop();
                path.pop().into_iter().for_each(|last| is_on_path[self.edge(last).to as usize] = false);
                continue;
            };
            let next = self.edge(index).to;
            let is_in_reach = distances[next as usize].is_some_and(|left| path.len() + (left as usize) < max_depth);
            if is_in_reach && next == to {
                found.push([&path[..], &[index]].concat());
            } else if is_in_reach && !is_on_path[next as usize] {
                is_on_path[next as usize] = true;
                path.push(index);
                untried.push(self.outgoing(next).iter());
            }
        }
        found
    }

    /// For each node, the fewest edges from a root.
    pub fn depths(&self) -> Vec<Option<u32>> {
        self.from_roots.depths.clone()
    }

    /// A shortest path from any root.
    pub fn route_to(&self, node: NodeId) -> Option<Vec<usize>> {
        self.trace_back(&self.from_roots, node)
    }

    /// The states that no successful step has left.
    pub fn dead_ends(&self) -> Vec<NodeId> {
        let leaves = |edge: &Edge| edge.outcome == Outcome::Ok && edge.to != edge.from;
        self.nodes().filter(|node| !self.outgoing(*node).iter().any(|index| leaves(self.edge(*index)))).collect()
    }

    pub fn unreachable(&self) -> Vec<NodeId> {
        self.nodes().filter(|node| self.from_roots.depths[*node as usize].is_none()).collect()
    }

    /// The groups of two or more states that all lead to each other, in order.
    pub fn cycles(&self) -> Vec<Vec<NodeId>> {
        let links = DiGraph::<(), ()>::from_edges(self.graph.edges.keys().map(|edge| (edge.from, edge.to)));
        // petgraph's other algorithm, Tarjan's, is recursive.
        let groups = kosaraju_scc(&links).into_iter().filter(|group| group.len() > 1);
        let mut cycles: Vec<Vec<_>> =
            groups.map(|group| group.iter().map(|node| node.index() as NodeId).collect()).collect();
        cycles.iter_mut().for_each(|cycle| cycle.sort_unstable());
        cycles.sort_unstable();
        cycles
    }

    fn nodes(&self) -> impl Iterator<Item = NodeId> {
        0..self.outgoing.len() as NodeId
    }

    fn search(
        &self,
        starts: impl IntoIterator<Item = NodeId>,
        adjacent: &[Vec<usize>],
        far_end: fn(&Edge) -> NodeId,
    ) -> Search {
        let mut search = Search { depths: vec![None; adjacent.len()], reached_by: vec![None; adjacent.len()] };
        let mut queue: VecDeque<_> = starts.into_iter().map(|node| (node as usize, 0)).collect();
        queue.iter().for_each(|(node, _)| search.depths[*node] = Some(0));
        while let Some((node, depth)) = queue.pop_front() {
            for &index in &adjacent[node] {
                let next = far_end(self.edge(index)) as usize;
                if search.depths[next].is_none() {
                    (search.depths[next], search.reached_by[next]) = (Some(depth + 1), Some(index));
                    queue.push_back((next, depth + 1));
                }
            }
        }
        search
    }

    fn trace_back(&self, search: &Search, node: NodeId) -> Option<Vec<usize>> {
        search.depths[node as usize]?;
        let earlier = |index: &usize| search.reached_by[self.edge(*index).from as usize];
        let mut path: Vec<_> = std::iter::successors(search.reached_by[node as usize], earlier).collect();
        path.reverse();
        Some(path)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::graph::Traffic;

    fn graph(size: u32, roots: &[NodeId], edges: impl Iterator<Item = (NodeId, Outcome, NodeId)>) -> Graph {
        let mut graph = Graph::default();
        (0..size).for_each(|key| _ = graph.visit(key.into(), true, String::new));
        graph.roots.extend(roots);
        edges.for_each(|(from, outcome, to)| graph.cross(Edge { from, label: 0, outcome, to }, Traffic::default()));
        graph
    }

    /// Every simple path, by trying every edge after every path.
    fn all_paths(graph: &Graph, from: NodeId, to: NodeId) -> Vec<Vec<usize>> {
        let (mut open, mut found) = (vec![(vec![from], Vec::new())], Vec::new());
        while let Some((nodes, path)) = open.pop() {
            for (index, edge) in graph.edges.keys().enumerate() {
                if nodes.last() == Some(&edge.from) && !nodes.contains(&edge.to) {
                    open.push(([&nodes[..], &[edge.to]].concat(), [&path[..], &[index]].concat()));
                }
            }
            found.extend((nodes.last() == Some(&to)).then_some(path));
        }
        found.sort();
        found
    }

    fn is_shortest_of(path: Option<Vec<usize>>, all: &[Vec<usize>]) -> bool {
        path.as_ref().map(Vec::len) == all.iter().map(Vec::len).min() && path.is_none_or(|path| all.contains(&path))
    }

    #[test]
    fn every_query_agrees_with_brute_force() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..300 {
            let size = rng.random_range(1..7);
            let roots: Vec<_> = (0..size).filter(|_| rng.random_bool(0.3)).collect();
            let edges = (0..rng.random_range(0..14)).map(|_| {
                let outcome = if rng.random_bool(0.7) { Outcome::Ok } else { Outcome::Unknown };
                (rng.random_range(0..size), outcome, rng.random_range(0..size))
            });
            let graph = graph(size, &roots, edges);
            let (queries, mut cycles) = (Queries::new(&graph), Vec::new());
            for a in 0..size {
                let edges_where = |keep: &dyn Fn(&Edge) -> bool| -> Vec<usize> {
                    graph.edges.keys().enumerate().filter(|(_, edge)| keep(edge)).map(|(index, _)| index).collect()
                };
                assert_eq!(queries.outgoing(a), edges_where(&|edge| edge.from == a));
                assert_eq!(queries.incoming(a), edges_where(&|edge| edge.to == a));
                let exits = edges_where(&|edge| edge.from == a && edge.to != a && edge.outcome == Outcome::Ok);
                assert_eq!(queries.dead_ends().contains(&a), exits.is_empty());

                let routes: Vec<_> = roots.iter().flat_map(|root| all_paths(&graph, *root, a)).collect();
                assert!(is_shortest_of(queries.route_to(a), &routes));
                assert_eq!(queries.depths()[a as usize], routes.iter().map(|route| route.len() as u32).min());
                assert_eq!(queries.unreachable().contains(&a), routes.is_empty());

                let leads = |from, to| !all_paths(&graph, from, to).is_empty();
                let group: Vec<_> = (0..size).filter(|b| leads(a, *b) && leads(*b, a)).collect();
                cycles.extend((group.len() > 1 && group[0] == a).then_some(group));

                for b in 0..size {
                    let (mut all, depth) = (all_paths(&graph, a, b), rng.random_range(0..6));
                    assert!(is_shortest_of(queries.shortest_path(a, b), &all));
                    all.retain(|path| path.len() <= depth);
                    assert_eq!(queries.paths(a, b, depth, usize::MAX), all);
                    assert_eq!(queries.paths(a, b, depth, 2), all[..all.len().min(2)]);
                }
            }
            assert_eq!(queries.cycles(), cycles);
        }
    }

    #[test]
    fn a_long_chain_does_not_overflow_the_stack() {
        const SIZE: u32 = 200_000;
        let ring = graph(SIZE, &[0], (0..SIZE).map(|node| (node, Outcome::Ok, (node + 1) % SIZE)));
        let (queries, chain) = (Queries::new(&ring), Vec::from_iter(0..SIZE as usize - 1));
        assert_eq!(queries.route_to(SIZE - 1).as_ref(), Some(&chain));
        assert_eq!(queries.shortest_path(0, SIZE - 1).as_ref(), Some(&chain));
        assert_eq!(queries.paths(0, SIZE - 1, usize::MAX, 5), [chain]);
        assert_eq!(queries.cycles(), [Vec::from_iter(0..SIZE)]);
    }
}
