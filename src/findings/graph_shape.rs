//! The detectors that look at the shape of the whole graph.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use base::text::counted;
use foldhash::HashMap;
use itertools::Itertools;

use super::cause::Cause;
use super::finding::Finding;
use crate::config::{DetectSettings, Renames};
use crate::graph::{Graph, NodeId, Queries};
use crate::trace::{Kind, NEW, Outcome};

/// The edges that the search for cycles may follow, from the shallowest states on.
const CYCLE_EFFORT: usize = 2_000_000;
const MOST_CYCLES: usize = 20;

pub struct Structure<'a> {
    pub graph: &'a Graph,
    pub queries: &'a Queries<'a>,
    /// For each of the graph's labels.
    pub is_read: Vec<bool>,
    pub has_model: bool,
    pub renames: &'a Renames,
    /// If set, only the cycles with these ids count.
    pub confirmed_cycles: Option<&'a BTreeSet<String>>,
}

impl Structure<'_> {
    pub fn findings(&self, settings: &DetectSettings) -> Vec<Finding> {
        let is_on = |kind| settings.is_on(kind, self.has_model);
        let groups = [
            is_on(Kind::DeadEnd).then(|| self.dead_ends()),
            is_on(Kind::UnreachableState).then(|| self.unreachable()),
            is_on(Kind::CycleDetected).then(|| self.cycles(settings.max_reportable_cycle_length)),
        ];
        groups.into_iter().flatten().flatten().collect()
    }

    fn action(&self, edge: usize) -> &str {
        &self.graph.label_at(self.queries.edge(edge).label).action
    }

    fn is_successful_write(&self, edge: usize) -> bool {
        let edge = self.queries.edge(edge);
        edge.outcome == Outcome::Ok && !self.is_read[edge.label as usize]
    }

    /// Making an entity and deleting it does not go round: the next time it is another entity.
    fn can_go_round(&self, edge: usize) -> bool {
        self.is_successful_write(edge) && !self.graph.label_at(self.queries.edge(edge).label).args.contains_key(NEW)
    }

    fn finding(&self, kind: Kind, action: &str, cause: &[&str], message: String, path: &[usize]) -> Finding {
        let ends = path
            .first()
            .map(|first| self.queries.edge(*first).from)
            .into_iter()
            .chain(path.iter().map(|edge| self.queries.edge(*edge).to));
        Finding {
            id: Cause::graph_id(kind, self.renames, cause.iter().copied()),
            steps: path.len(),
            route: ends.map(|node| self.graph.signature(node)).collect(),
            ..Finding::new(kind, action, message, None)
        }
    }

    fn steps_text(&self, path: &[usize]) -> String {
        let mut steps = path.iter().map(|edge| self.graph.label_at(self.queries.edge(*edge).label).step().to_string());
        steps.join(", ")
    }

    fn was_wholly_tried(&self, node: NodeId) -> bool {
        let tried =
            || BTreeSet::from_iter(self.queries.outgoing(node).iter().map(|edge| self.queries.edge(*edge).label));
        self.graph.expanded.contains(&node) || self.has_model && tried().len() == self.graph.labels.len()
    }

    /// One finding for each action that leads into them. A write that succeeds is a way on, even if no signature shows it.
    fn dead_ends(&self) -> Vec<Finding> {
        let is_exit = |edge: &usize| {
            self.is_successful_write(*edge)
                && !(self.has_model && self.queries.edge(*edge).to == self.queries.edge(*edge).from)
        };
        let is_stuck =
            |node: &NodeId| !self.queries.outgoing(*node).iter().any(is_exit) && self.was_wholly_tried(*node);
        let mut by_action = BTreeMap::<&str, Vec<Vec<usize>>>::new();
        for path in
            (0..self.graph.nodes.len() as NodeId).filter(is_stuck).filter_map(|node| self.queries.route_to(node))
        {
            if let Some(last) = path.iter().rfind(|edge| self.is_successful_write(**edge)) {
                by_action.entry(self.action(*last)).or_default().push(path);
            }
        }
        let describe = |(action, paths): (&&str, &Vec<Vec<usize>>)| {
            let path = paths.iter().min_by_key(|path| path.len())?;
            let message = format!("no write succeeds after {}", self.steps_text(path));
            Some(Finding { count: paths.len() as u64, ..self.finding(Kind::DeadEnd, action, &[action], message, path) })
        };
        by_action.iter().filter_map(describe).collect()
    }

    /// A state that only ever was one of several candidates has no edge of its own, and is not lost.
    fn unreachable(&self) -> Vec<Finding> {
        let mut lost = self.queries.unreachable();
        lost.retain(|node| self.graph.confirmed.contains(node));
        let describe = |first: &NodeId| {
            let signature = self.graph.signature(*first);
            let message = format!(
                "no known steps lead from a reset to {}, such as {signature}",
                counted(lost.len() as u64, "state")
            );
            Finding {
                count: lost.len() as u64,
                route: vec![signature],
                ..self.finding(Kind::UnreachableState, "", &[], message, &[])
            }
        };
        lost.first().map(describe).into_iter().collect()
    }

    /// One finding for each set of writes that leads back to where it began, and holds no smaller such set.
    fn cycles(&self, longest: usize) -> Vec<Finding> {
        let depths = self.queries.depths();
        let mut starts = self.queries.cycles().concat();
        starts.sort_by_key(|node| depths[*node as usize].unwrap_or(u32::MAX));
        let (mut found, mut effort) = (BTreeMap::<BTreeSet<&str>, (Vec<usize>, u64)>::new(), 0);
        for start in starts {
            for cycle in self.cycles_through(start, longest, &mut effort) {
                found.entry(cycle.iter().map(|edge| self.action(*edge)).collect()).or_insert((cycle, 0)).1 += 1;
            }
        }
        let id = |actions: &BTreeSet<&str>| Cause::graph_id(Kind::CycleDetected, self.renames, actions.iter().copied());
        found.retain(|actions, _| self.confirmed_cycles.is_none_or(|confirmed| confirmed.contains(&id(actions))));
        let mut sets = Vec::from_iter(&found);
        sets.sort_by_key(|(actions, _)| actions.len());
        let mut least = Vec::<(&BTreeSet<&str>, _)>::new();
        for (actions, cycle) in sets {
            if least.len() < MOST_CYCLES && !least.iter().any(|(smaller, _)| smaller.is_subset(actions)) {
                least.push((actions, cycle));
            }
        }
        let describe = |(actions, (cycle, count)): (&BTreeSet<&str>, &(Vec<usize>, u64))| {
            let path =
                [self.queries.route_to(self.queries.edge(cycle[0]).from).unwrap_or_default(), cycle.clone()].concat();
            let (actions, message) = (
                Vec::from_iter(actions.iter().copied()),
                format!("{} lead back to where they began", self.steps_text(cycle)),
            );
            Finding { count: *count, ..self.finding(Kind::CycleDetected, actions[0], &actions, message, &path) }
        };
        least.into_iter().map(describe).collect()
    }

    fn cycles_through(&self, start: NodeId, longest: usize, effort: &mut usize) -> Vec<Vec<usize>> {
        let (mut cycles, mut reached_by, mut queue) =
            (Vec::new(), HashMap::<NodeId, usize>::default(), VecDeque::from([(start, 0)]));
        while let Some((node, length)) =
            queue.pop_front().filter(|(_, length)| *length < longest && *effort < CYCLE_EFFORT)
        {
            *effort += self.queries.outgoing(node).len();
            for &edge in self.queries.outgoing(node).iter().filter(|edge| self.can_go_round(**edge)) {
                let next = self.queries.edge(edge).to;
                if next == start && node != start {
                    let earlier = |edge: &usize| reached_by.get(&self.queries.edge(*edge).from).copied();
                    let mut cycle = Vec::from_iter(std::iter::successors(Some(edge), earlier));
                    cycle.reverse();
                    cycles.push(cycle);
                } else if next != start && !reached_by.contains_key(&next) {
                    reached_by.insert(next, edge);
                    queue.push_back((next, length + 1));
                }
            }
        }
        cycles
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{Edge, Label, Traffic};

    #[test]
    fn only_a_state_that_the_api_was_certainly_in_can_be_unreachable() {
        let found_with = |is_certain| {
            let mut graph = Graph::default();
            let [root, next, _] =
                [(1, true), (2, true), (3, is_certain)].map(|(key, is_alone)| graph.visit(key, is_alone, String::new));
            let label = graph.label(Label { action: "go".into(), args: Default::default() });
            graph.roots.insert(root);
            graph.cross(Edge { from: root, label, outcome: Outcome::Ok, to: next }, Traffic::default());
            let structure = Structure {
                graph: &graph,
                queries: &Queries::new(&graph),
                is_read: vec![false],
                has_model: false,
                renames: &Renames::default(),
                confirmed_cycles: None,
            };
            Vec::from_iter(
                structure.findings(&DetectSettings::default()).into_iter().map(|finding| (finding.kind, finding.route)),
            )
        };
        assert_eq!(found_with(true), [(Kind::UnreachableState, vec!["0000000000000003".to_owned()])]);
        assert_eq!(found_with(false), []);
    }
}
