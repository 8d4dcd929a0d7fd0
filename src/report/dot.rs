//! The graph for Graphviz.

use std::fmt::Write;

use base::text::{clip, printable};
use itertools::Itertools;

use super::data::ReportData;
use super::subgraph::{Excerpt, SLOW_US, Standing, standings};
use crate::graph::Queries;
use crate::trace::Outcome;

/// About what `dot` lays out in a few seconds.
const MOST_STATES: usize = 150;
const MOST_EDGES: usize = 300;

const GREEN: &str = "#22c55e";
const RED: &str = "#ef4444";
const YELLOW: &str = "#f59e0b";
const GRAY: &str = "#6b7280";
const BLUE: &str = "#3b82f6";

pub fn digraph(data: &ReportData, queries: &Queries) -> String {
    let (graph, depths, standings) = (&data.graph, queries.depths(), standings(data, queries));
    let excerpt = Excerpt::new(data, queries, MOST_STATES, MOST_EDGES);
    let mut out = String::from("digraph \"State Graph\" {\n    rankdir=TB;\n");
    if let Some(cut) = &excerpt.cut {
        let _ = writeln!(out, "    label={};\n    labelloc=t;", quoted([cut.as_str()]));
    }
    out.push_str("    node [shape=box, style=\"filled,rounded\"];\n\n");
    for &node in &excerpt.nodes {
        let colour = match standings[node as usize] {
            Standing::Start => BLUE,
            Standing::Error => RED,
            Standing::Terminal => GRAY,
            Standing::Normal => GREEN,
        };
        let depth = depths[node as usize].map_or_else(|| "unreachable".to_owned(), |depth| format!("depth: {depth}"));
        let label = quoted([graph.short_signature(node).as_str(), &depth]);
        let tooltip = quoted(clip(&graph.nodes[node as usize].text, 400).lines());
        let _ = writeln!(out, "    s{node} [label={label}, fillcolor=\"{colour}\", tooltip={tooltip}];");
    }
    out.push('\n');
    for &index in &excerpt.edges {
        let (edge, traffic) = (queries.edge(index), graph.edges[index]);
        let colour = match edge.outcome {
            Outcome::Unknown => RED,
            _ if traffic.slowest_us > SLOW_US => YELLOW,
            _ => GREEN,
        };
        let status = if traffic.status == 0 { "no response".to_owned() } else { traffic.status.to_string() };
        let label = quoted([data.caption(edge).as_str(), &status]);
        let _ = writeln!(out, "    s{} -> s{} [label={label}, color=\"{colour}\"];", edge.from, edge.to);
    }
    out + "}\n"
}

/// Graphviz reads both backslash escapes and HTML entities in a label.
fn quoted<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let escaped = |line| printable(line).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", lines.into_iter().map(escaped).join("\\n"))
}
