//! The graph and the planner's memory, as numbered parts under `state/`.
//!
//! A part holds what was added since the part before, and is written whole or not at all. Now and
//! then one part that holds everything, with fresh counts, replaces all the others.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};

use base::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::atomic_files::{check_version, write_with};
use crate::graph::{Edge, Graph, Label, Node, NodeId, Traffic};
use crate::trace::Outcome;

const VERSION: u32 = 1;
const MOST_PARTS: usize = 300;
/// The search waits while one line's worth is copied.
const ITEMS_A_LINE: usize = 10_000;

/// What is kept. Every list only grows at its end.
pub trait Journaled {
    fn with_graph<T>(&self, read: impl FnOnce(&Graph) -> T) -> T;
    fn planned(&self, places: Range<usize>) -> Vec<u64>;
}

/// A graph that nothing is adding to, with the planner's memory.
impl Journaled for (&Graph, &[u64]) {
    fn with_graph<T>(&self, read: impl FnOnce(&Graph) -> T) -> T {
        read(self.0)
    }

    fn planned(&self, places: Range<usize>) -> Vec<u64> {
        self.1.iter().take(places.end).skip(places.start).copied().collect()
    }
}

/// The first line of a part.
#[derive(Serialize, Deserialize)]
struct Head {
    version: u32,
    is_whole: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    /// Key, text, visits.
    States(Vec<(u64, Box<str>, u64)>),
    Labels(Vec<Label>),
    /// From, label, outcome, to, count, slowest in microseconds, status.
    Edges(Vec<(NodeId, u32, Outcome, NodeId, u64, u32, u16)>),
    Roots(Vec<NodeId>),
    Confirmed(Vec<NodeId>),
    Expanded(Vec<NodeId>),
    Planned(Vec<u64>),
}

/// The lengths of the graph's lists, in the order of `Line`.
type Lengths = [usize; 6];

fn lengths(graph: &Graph) -> Lengths {
    [
        graph.nodes.len(),
        graph.labels.len(),
        graph.edges.len(),
        graph.roots.len(),
        graph.confirmed.len(),
        graph.expanded.len(),
    ]
}

fn line(graph: &Graph, list: usize, places: Range<usize>) -> Line {
    match list {
        0 => {
            Line::States(graph.nodes[places].iter().map(|(key, node)| (*key, node.text.clone(), node.visits)).collect())
        }
        1 => Line::Labels(graph.labels[places].keys().cloned().collect()),
        2 => Line::Edges(
            graph.edges[places]
                .iter()
                .map(|(edge, it)| (edge.from, edge.label, edge.outcome, edge.to, it.count, it.slowest_us, it.status))
                .collect(),
        ),
        3 => Line::Roots(graph.roots[places].iter().copied().collect()),
        4 => Line::Confirmed(graph.confirmed[places].iter().copied().collect()),
        _ => Line::Expanded(graph.expanded[places].iter().copied().collect()),
    }
}

pub struct Journal {
    folder: PathBuf,
    /// What the parts hold so far. `None` until a whole one has been written.
    written: Option<(Lengths, usize)>,
}

fn parts(folder: &Path) -> Vec<(u64, PathBuf)> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut parts: Vec<_> = paths
        .filter_map(|path| Some((path.file_name()?.to_str()?.strip_suffix(".jsonl")?.parse().ok()?, path)))
        .collect();
    parts.sort();
    parts
}

impl Journal {
    pub fn new(campaign_folder: &Path) -> Self {
        Self { folder: campaign_folder.join("state"), written: None }
    }

    pub fn write(&mut self, source: &impl Journaled, wants_whole: bool) -> Result<()> {
        let earlier = parts(&self.folder);
        let since = if !wants_whole && earlier.len() < MOST_PARTS { self.written } else { None };
        let ((starts, mut planned), ends) = (since.unwrap_or_default(), source.with_graph(lengths));
        if since.is_some() && starts == ends {
            return Ok(());
        }
        let path = self.folder.join(format!("{:08}.jsonl", earlier.last().map_or(0, |(number, _)| number + 1)));
        write_with(&path, since.is_none(), |out| {
            serde_json::to_writer(&mut *out, &Head { version: VERSION, is_whole: since.is_none() })?;
            let mut write_line =
                |line: Line| out.write_all(b"\n").and_then(|()| out.write_all(&serde_json::to_vec(&line)?));
            for (list, (start, end)) in starts.into_iter().zip(ends).enumerate() {
                for first in (start..end).step_by(ITEMS_A_LINE) {
                    write_line(source.with_graph(|graph| line(graph, list, first..end.min(first + ITEMS_A_LINE))))?;
                }
            }
            let mut is_full = true;
            while is_full {
                let hashes = source.planned(planned..planned + ITEMS_A_LINE);
                (planned, is_full) = (planned + hashes.len(), hashes.len() == ITEMS_A_LINE);
                write_line(Line::Planned(hashes))?;
            }
            out.write_all(b"\n")
        })?;
        self.written = Some((ends, planned));
        // Newest first, so that a kill leaves no part without the ones that it adds to.
        earlier
            .iter()
            .rev()
            .filter(|_| since.is_none())
            .try_for_each(|(_, path)| fs::remove_file(path).map_err(Error::writing(path)))
    }

    pub fn read(&self) -> Result<(Graph, Vec<u64>)> {
        // A running campaign may replace the parts between the listing and the reading.
        self.read_parts().or_else(|_| self.read_parts())
    }

    fn read_parts(&self) -> Result<(Graph, Vec<u64>)> {
        let mut kept = <(Graph, Vec<u64>)>::default();
        for (_, path) in parts(&self.folder) {
            let damaged = |cause: io::Error| Error::input(format!("{} is damaged: {cause}", path.display()));
            let mut lines = BufReader::new(File::open(&path).map_err(damaged)?).lines();
            let head = lines
                .next()
                .unwrap_or(Ok(String::new()))
                .and_then(|line| Ok(serde_json::from_str::<Head>(&line)?))
                .map_err(damaged)?;
            check_version(&path, head.version, VERSION)?;
            if head.is_whole {
                kept = Default::default();
            }
            lines.try_for_each(|line| add(&mut kept, serde_json::from_str(&line?)?)).map_err(damaged)?;
        }
        Ok(kept)
    }
}

fn add((graph, planned): &mut (Graph, Vec<u64>), line: Line) -> io::Result<()> {
    let [nodes, labels, ..] = lengths(graph);
    let check = |id: u32, count: usize| {
        if (id as usize) < count { Ok(id) } else { Err(io::Error::other("it refers to a part that is missing")) }
    };
    let check_all = |ids: Vec<NodeId>| ids.into_iter().map(|id| check(id, nodes)).collect::<io::Result<Vec<_>>>();
    match line {
        Line::States(states) => {
            graph.nodes.extend(states.into_iter().map(|(key, text, visits)| (key, Node { text, visits })))
        }
        Line::Labels(added) => added.into_iter().for_each(|label| _ = graph.label(label)),
        Line::Edges(edges) => {
            for (from, label, outcome, to, count, slowest_us, status) in edges {
                let edge =
                    Edge { from: check(from, nodes)?, label: check(label, labels)?, outcome, to: check(to, nodes)? };
                graph.cross(edge, Traffic { count, slowest_us, status });
            }
        }
        Line::Roots(ids) => graph.roots.extend(check_all(ids)?),
        Line::Confirmed(ids) => graph.confirmed.extend(check_all(ids)?),
        Line::Expanded(ids) => graph.expanded.extend(check_all(ids)?),
        Line::Planned(hashes) => planned.extend(hashes),
    }
    Ok(())
}
