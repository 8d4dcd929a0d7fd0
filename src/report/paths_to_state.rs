//! The ways to one state, as text for a terminal.

use base::error::{Error, Result};
use base::text::{counted, printable};
use indexmap::IndexSet;

use super::terminal::{BOLD, DIM};
use crate::graph::{Graph, NodeId, Queries};

const MOST_OTHER_PATHS: usize = 5;
/// How much longer than the shortest another path may be.
const DETOUR: usize = 2;
const MOST_WAYS_IN: usize = 20;

/// The state with this signature, or the only one whose signature starts with this.
fn state_named(graph: &Graph, start: &str) -> Result<NodeId> {
    let mut matches = (0..graph.nodes.len() as NodeId).filter(|node| graph.signature(*node).starts_with(start));
    match (graph.find(start), matches.next(), matches.count() as u64) {
        (Some(node), ..) | (_, Some(node), 0) => Ok(node),
        (_, None, _) => Err(Error::input(format!("no state's signature starts with `{}`", printable(start)))
            .fix("take one from graph.json or from a picture")),
        (.., others) => {
            Err(Error::input(format!("{} signatures start with `{}`", others + 1, printable(start)))
                .fix("give more of it"))
        }
    }
}

/// Without `from`, the paths start at the nearest root.
pub fn describe(graph: &Graph, from: Option<&str>, to: &str) -> Result<String> {
    let (queries, to) = (Queries::new(graph), state_named(graph, to)?);
    let shortest = match from {
        Some(from) => queries.shortest_path(state_named(graph, from)?, to),
        None => queries.route_to(to),
    };
    let name = |node| printable(&graph.short_signature(node));
    let step = |index: &usize| printable(&graph.label_at(queries.edge(*index).label).step().to_string());
    let heading = |text: &str| format!("\n{BOLD}{text}{BOLD:#}");

    let mut lines = vec![format!("{BOLD}State {}{BOLD:#}", printable(&graph.signature(to)))];
    lines.extend(graph.nodes[to as usize].text.lines().map(|line| format!("  {}", printable(line))));
    if let Some(shortest) = shortest {
        let start = shortest.first().map_or(to, |first| queries.edge(*first).from);
        lines.push(heading(&format!("Shortest path from {}: {}", name(start), counted(shortest.len() as u64, "step"))));
        for (index, number) in shortest.iter().zip(1..) {
            lines.push(format!("  {number:>3}. {}  {DIM}to {}{DIM:#}", step(index), name(queries.edge(*index).to)));
        }
        let lengths = shortest.len()..=shortest.len() + DETOUR;
        let paths = lengths.flat_map(|length| queries.paths(start, to, length, MOST_OTHER_PATHS + 1));
        let others = IndexSet::<_>::from_iter(paths.filter(|path| *path != shortest));
        lines.extend((!others.is_empty()).then(|| heading("Other paths")));
        let spell = |path: &Vec<usize>| format!("  {}", Vec::from_iter(path.iter().map(step)).join(", "));
        lines.extend(others.iter().take(MOST_OTHER_PATHS).map(spell));
    } else {
        lines.push(heading("No known steps lead there."));
    }
    let ways_in = Vec::from_iter(queries.incoming(to).iter().filter(|index| queries.edge(**index).from != to));
    lines.push(heading(&format!("Entered by {}", counted(ways_in.len() as u64, "transition"))));
    let spell = |index: &usize| format!("  {}  {DIM}from {}{DIM:#}", step(index), name(queries.edge(*index).from));
    lines.extend(ways_in.into_iter().take(MOST_WAYS_IN).map(spell));
    Ok(lines.join("\n"))
}
