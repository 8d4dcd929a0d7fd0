//! The part of a graph that a picture has room for.

use std::collections::BTreeSet;

use base::text::count;
use foldhash::HashSet;
use indexmap::IndexSet;

use super::data::ReportData;
use crate::graph::{NodeId, Queries};
use crate::trace::Outcome;

/// A step that took longer is drawn as slow.
pub const SLOW_US: u32 = 1_000_000;

/// What a state is drawn as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Start,
    /// A finding is about it, or a step from it got a 5xx or no response.
    Error,
    /// Every step was tried in it, and none left it.
    Terminal,
    Normal,
}

pub struct Excerpt {
    pub nodes: IndexSet<NodeId>,
    /// Places in `Graph::edges`: the moves between the nodes, and the steps that failed. Those of routes come first.
    pub edges: Vec<usize>,
    /// Says what was left out, if any state or move was.
    pub cut: Option<String>,
}

pub fn standings(data: &ReportData, queries: &Queries) -> Vec<Standing> {
    let mut standings = conditions(data, queries);
    data.graph.roots.iter().for_each(|root| standings[*root as usize] = Standing::Start);
    standings
}

/// The standings with the roots taken as any other states.
pub fn conditions(data: &ReportData, queries: &Queries) -> Vec<Standing> {
    let graph = &data.graph;
    let mut standings = vec![Standing::Normal; graph.nodes.len()];
    let mut mark =
        |nodes: &mut dyn Iterator<Item = NodeId>, standing| nodes.for_each(|node| standings[node as usize] = standing);
    mark(&mut queries.dead_ends().into_iter().filter(|node| graph.expanded.contains(node)), Standing::Terminal);
    mark(
        &mut graph.edges.keys().filter(|edge| edge.outcome == Outcome::Unknown).map(|edge| edge.from),
        Standing::Error,
    );
    let in_traces = data.entries.iter().filter(|entry| !entry.finding.kind.is_structural());
    mark(&mut in_traces.filter_map(|entry| entry.route.last().copied()), Standing::Error);
    standings
}

impl Excerpt {
    /// Takes the roots and the routes to findings, and fills up with the shallowest states.
    pub fn new(data: &ReportData, queries: &Queries, most_states: usize, most_edges: usize) -> Self {
        let (graph, depths) = (&data.graph, queries.depths());
        let mut by_depth = Vec::from_iter(0..graph.nodes.len() as NodeId);
        by_depth.sort_by_key(|node| depths[*node as usize].unwrap_or(u32::MAX));
        let on_routes = data.entries.iter().flat_map(|entry| &entry.route);
        let mut nodes = IndexSet::new();
        for node in graph.roots.iter().take(1).chain(on_routes).chain(&by_depth) {
            if nodes.len() < most_states {
                nodes.insert(*node);
            }
        }
        let legs = HashSet::from_iter(
            data.entries.iter().flat_map(|entry| entry.route.windows(2).map(|leg| (leg[0], leg[1]))),
        );
        let is_drawn = |index: &usize| {
            let edge = queries.edge(*index);
            nodes.contains(&edge.to) && (edge.from != edge.to || edge.outcome == Outcome::Unknown)
        };
        let mut edges = Vec::from_iter(nodes.iter().flat_map(|node| queries.outgoing(*node)).copied().filter(is_drawn));
        // After the routes, one way into each state, so that none floats.
        let mut entered = BTreeSet::new();
        edges.sort_by_key(|index| depths[queries.edge(*index).from as usize]);
        edges.sort_by_cached_key(|index| {
            let edge = queries.edge(*index);
            (!legs.contains(&(edge.from, edge.to)), !(edge.from != edge.to && entered.insert(edge.to)))
        });
        let is_cut = nodes.len() < graph.nodes.len() || edges.len() > most_edges;
        edges.truncate(most_edges);
        let cut = is_cut.then(|| {
            let [shown, states, drawn, all] = [nodes.len(), graph.nodes.len(), edges.len(), graph.edges.len()].map(|number| count(number as u64));
            format!("Cut to {shown} of {states} states and {drawn} of {all} edges: the routes to findings, and the shallowest states.")
        });
        Self { nodes, edges, cut }
    }
}
