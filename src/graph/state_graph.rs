//! The state graph that every run fills.

use std::sync::Arc;

use base::text::clip;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::trace::{Args, Outcome, Step, mix};

/// Past this many states their text is not kept, only their keys.
const MOST_DESCRIBED: usize = 250_000;

pub type NodeId = u32;

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub text: Box<str>,
    pub visits: u64,
}

/// An action with its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Label {
    pub action: Arc<str>,
    pub args: Args,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub from: NodeId,
    pub label: u32,
    pub outcome: Outcome,
    pub to: NodeId,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub count: u64,
    pub slowest_us: u32,
    /// The latest HTTP status, or 0 for no response.
    pub status: u16,
}

/// Nodes, labels and edges keep their places for good, so new ones are always at the end.
#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: IndexMap<u64, Node, RandomState>,
    /// Each with a hash of its text.
    pub labels: IndexMap<Label, u64, RandomState>,
    pub edges: IndexMap<Edge, Traffic, RandomState>,
    /// The states that traces start in.
    pub roots: IndexSet<NodeId, RandomState>,
    /// The states that once remained alone, so that the API was in them for certain.
    pub confirmed: IndexSet<NodeId, RandomState>,
    /// The states in which every step was tried.
    pub expanded: IndexSet<NodeId, RandomState>,
    /// The signatures of a loaded graph that are not their keys' text.
    pub names: IndexMap<u64, Box<str>, RandomState>,
}

/// A state's key as people and reports see it.
pub fn signature_text(key: u64) -> String {
    format!("{key:016x}")
}

/// Undoes `signature_text`. Any other text is hashed.
pub fn key_of(signature: &str) -> u64 {
    let is_ours = signature.len() == 16 && signature.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let key = u64::from_str_radix(signature, 16).ok().filter(|_| is_ours);
    key.unwrap_or_else(|| xxhash_rust::xxh3::xxh3_64(signature.as_bytes()))
}

impl Label {
    pub fn of(step: &Step) -> Self {
        Self { action: step.action.clone(), args: step.args.clone() }
    }

    pub fn step(&self) -> Step {
        Step::new(self.action.clone(), self.args.clone())
    }
}

impl Graph {
    pub fn visit(&mut self, key: u64, is_alone: bool, text: impl FnOnce() -> String) -> NodeId {
        let is_described = self.nodes.len() < MOST_DESCRIBED;
        let entry = self.nodes.entry(key);
        let id = entry.index() as NodeId;
        let node = entry
            .or_insert_with(|| Node { text: if is_described { text().into() } else { "".into() }, ..Node::default() });
        node.visits += 1;
        self.confirmed.extend(is_alone.then_some(id));
        id
    }

    pub fn label(&mut self, label: Label) -> u32 {
        let entry = self.labels.entry(label);
        let id = entry.index() as u32;
        entry.or_insert_with_key(|label| xxhash_rust::xxh3::xxh3_64(label.step().to_string().as_bytes()));
        id
    }

    pub fn cross(&mut self, edge: Edge, more: Traffic) {
        let traffic = self.edges.entry(edge).or_default();
        *traffic =
            Traffic { count: traffic.count + more.count, slowest_us: traffic.slowest_us.max(more.slowest_us), ..more };
    }

    /// Adds all of another graph.
    pub fn absorb(&mut self, other: &Self) {
        let mut add_node = |(key, node): (&u64, &Node)| {
            let id = self.visit(*key, false, || node.text.to_string());
            self.nodes[id as usize].visits += node.visits.saturating_sub(1);
            id
        };
        let nodes: Vec<_> = other.nodes.iter().map(&mut add_node).collect();
        let labels: Vec<_> = other.labels.keys().map(|label| self.label(label.clone())).collect();
        self.roots.extend(other.roots.iter().map(|id| nodes[*id as usize]));
        self.confirmed.extend(other.confirmed.iter().map(|id| nodes[*id as usize]));
        self.expanded.extend(other.expanded.iter().map(|id| nodes[*id as usize]));
        for (edge, traffic) in &other.edges {
            let (from, to) = (nodes[edge.from as usize], nodes[edge.to as usize]);
            self.cross(Edge { from, to, label: labels[edge.label as usize], ..*edge }, *traffic);
        }
    }

    pub fn label_at(&self, label: u32) -> &Label {
        self.labels.get_index(label as usize).map(|(label, _)| label).expect("a label of this graph")
    }

    pub fn key(&self, node: NodeId) -> u64 {
        self.nodes.keys()[node as usize]
    }

    pub fn signature(&self, node: NodeId) -> String {
        let key = self.key(node);
        self.names.get(&key).map_or_else(|| signature_text(key), ToString::to_string)
    }

    /// What a picture calls a state: the start of a hash, or a name.
    pub fn short_signature(&self, node: NodeId) -> String {
        let signature = self.signature(node);
        let is_hash = signature.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hash { signature.chars().take(8).collect() } else { clip(&signature, 32) }
    }

    pub fn find(&self, signature: &str) -> Option<NodeId> {
        self.nodes.get_index_of(&key_of(signature)).map(|index| index as NodeId)
    }

    /// A hash of the state, the action and the outcome, equal across runs.
    pub fn triple(&self, edge: &Edge) -> u64 {
        mix(mix(self.key(edge.from), self.labels[edge.label as usize]), edge.outcome as u64)
    }
}
