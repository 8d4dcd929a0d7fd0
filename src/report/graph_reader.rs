//! Loads a `graph.json`: one of ours, or another tool's in the same format.

use std::borrow::Cow;
use std::path::Path;

use base::error::{Error, Result};
use base::text::{clip, printable};
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::graph_writer::VERSION;
use crate::drivers::Hindrances;
use crate::graph::{Edge, Graph, Label, NodeId, Traffic, key_of, signature_text};
use crate::results::{End, Minimums, Results, StoppedBy, Summary};
use crate::run::NO_ENGINE;
use crate::store::check_version;
use crate::trace::{Args, Json, Outcome};

/// More than any campaign counts, and little enough that sums do not overflow.
const LARGEST_COUNT: u64 = 1 << 36;

#[derive(Deserialize)]
struct Document<'a> {
    version: Option<Json>,
    root_state: Option<String>,
    #[serde(borrow)]
    nodes: Vec<StoredNode<'a>>,
    #[serde(borrow)]
    transitions: Vec<Transition<'a>>,
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
struct Metadata {
    summary: Option<Summary>,
}

#[derive(Deserialize)]
struct StoredNode<'a> {
    #[serde(borrow)]
    signature: Cow<'a, str>,
    #[serde(borrow)]
    response_snapshot: Option<&'a RawValue>,
    #[serde(default)]
    is_terminal: bool,
    visit_count: Option<u64>,
    metadata: Option<NodeMetadata>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeMetadata {
    state: Option<String>,
    is_root: bool,
    is_confirmed: Option<bool>,
    is_expanded: Option<bool>,
}

#[derive(Deserialize)]
struct Transition<'a> {
    #[serde(borrow)]
    from_state: Cow<'a, str>,
    #[serde(borrow)]
    to_state: Cow<'a, str>,
    #[serde(borrow)]
    action: Cow<'a, str>,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
    #[serde(borrow, default)]
    method: Cow<'a, str>,
    #[serde(borrow, default)]
    url: Cow<'a, str>,
    status_code: Option<u16>,
    duration_ms: Option<f64>,
    outcome: Option<Outcome>,
    #[serde(default)]
    is_error: bool,
    count: Option<u64>,
}

impl Transition<'_> {
    fn outcome(&self) -> Outcome {
        self.outcome.unwrap_or(match self.status_code {
            Some(400..500) => Outcome::Refused,
            None | Some(100..400) if !self.is_error => Outcome::Ok,
            _ => Outcome::Unknown,
        })
    }

    fn traffic(&self) -> Traffic {
        Traffic {
            count: self.count.unwrap_or(1).min(LARGEST_COUNT),
            slowest_us: (self.duration_ms.unwrap_or(0.0) * 1000.0).round() as u32,
            status: self.status_code.unwrap_or(0),
        }
    }
}

pub struct Loaded {
    pub results: Results,
    /// It came with a summary, so its responses have been through the detectors.
    pub was_judged: bool,
}

pub fn read(path: &Path) -> Result<Loaded> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<Json>,
    }
    let text = std::fs::read_to_string(path)
        .map_err(|cause| Error::input(format!("cannot read {}: {cause}", path.display())))?;
    let text = text.trim_start_matches('\u{feff}');
    let mut document: Document = serde_json::from_str(text).or_else(|cause| {
        check(path, serde_json::from_str::<Versioned>(text).ok().and_then(|it| it.version))?;
        let (line, cause) = (cause.line().max(1), printable(&clip(&cause.to_string(), 300)));
        Err(Error::input(format!("{}:{line}: this is not a state graph: {cause}", path.display())))
    })?;
    check(path, document.version.take())?;
    let summary = document.metadata.summary.take().map(Summary::migrated);
    let graph = graph_of(&mut document).map_err(|cause| Error::input(format!("{}: {cause}", path.display())))?;
    let was_judged = summary.is_some();
    let summary = summary.unwrap_or_else(|| summary_of(&document.transitions));
    let mut results = Results::new(graph, summary, Vec::new());
    results.recount();
    Ok(Loaded { results, was_judged })
}

/// Only the number before the dot counts.
fn check(path: &Path, version: Option<Json>) -> Result<()> {
    let major = version.and_then(|version| version.to_string().trim_matches('"').split('.').next()?.parse().ok());
    check_version(path, major.unwrap_or(VERSION), VERSION)
}

fn graph_of(document: &mut Document) -> Result<Graph, String> {
    let (mut graph, mut roots) = (Graph::default(), Vec::new());
    for node in std::mem::take(&mut document.nodes) {
        let (key, metadata) = (key_of(&node.signature), node.metadata.unwrap_or_default());
        if signature_text(key) != node.signature {
            graph.names.insert(key, node.signature.into());
        }
        let snapshot = || node.response_snapshot.map(RawValue::get).filter(|text| *text != "{}").map(str::to_owned);
        let text = || metadata.state.or_else(snapshot).unwrap_or_default();
        let id = graph.visit(key, metadata.is_confirmed.unwrap_or(true), text);
        graph.nodes[id as usize].visits = node.visit_count.unwrap_or(1).min(LARGEST_COUNT);
        graph.expanded.extend(metadata.is_expanded.unwrap_or(node.is_terminal).then_some(id));
        roots.extend(metadata.is_root.then_some(id));
    }
    let find = |graph: &Graph, signature: &str| -> Result<NodeId, String> {
        graph
            .find(signature)
            .ok_or_else(|| format!("`{}`, which is not among the nodes", printable(&clip(signature, 80))))
    };
    let first = document.root_state.as_ref().map(|root| find(&graph, root)).transpose();
    graph.roots.extend(first.map_err(|cause| format!("`root_state` is {cause}"))?.into_iter().chain(roots));

    let mut labels = HashMap::default();
    graph.edges.reserve(document.transitions.len());
    for (transition, number) in document.transitions.iter().zip(1_u64..) {
        let place = |signature| find(&graph, signature).map_err(|cause| format!("transition {number} names {cause}"));
        let (from, to) = (place(&transition.from_state)?, place(&transition.to_state)?);
        let spelling @ (action, args) = (&*transition.action, transition.args.map_or("{}", RawValue::get));
        let label = match labels.get(&spelling) {
            Some(label) => *label,
            None => {
                let args: Args = serde_json::from_str(args)
                    .map_err(|_| format!("the `args` of transition {number} are not an object"))?;
                *labels.entry(spelling).or_insert(graph.label(Label { action: action.into(), args }))
            }
        };
        graph.cross(Edge { from, label, outcome: transition.outcome(), to }, transition.traffic());
    }
    Ok(graph)
}

/// All that the transitions of another tool's graph tell of its run.
fn summary_of(transitions: &[Transition]) -> Summary {
    let mut summary = Summary { engine: NO_ENGINE.to_owned(), stopped_by: StoppedBy::Finished, ..Summary::default() };
    for transition in transitions {
        let counts = summary.actions.entry(transition.action.to_string()).or_default();
        counts.add(transition.outcome());
        if counts.request.is_empty() {
            counts.request = format!("{} {}", transition.method, transition.url);
        }
    }
    summary.conclude(End::Completed, Minimums::default(), Hindrances::default());
    summary
}
