//! The graph as a Mermaid flowchart.

use std::fmt::Write;

use base::text::printable;

use super::data::ReportData;
use super::subgraph::{Excerpt, Standing, standings};
use crate::graph::Queries;
use crate::trace::Outcome;

/// Mermaid draws no more than 50,000 characters, which leaves these room for long labels full of entities.
const MOST_STATES: usize = 50;
const MOST_EDGES: usize = 100;

const HEAD: &str = "flowchart TD
    classDef success fill:#dcfce7,stroke:#22c55e,color:#111827
    classDef error fill:#fee2e2,stroke:#ef4444,color:#111827
    classDef start fill:#dbeafe,stroke:#3b82f6,color:#111827
    classDef terminal fill:#f3f4f6,stroke:#6b7280,color:#111827
";

pub fn flowchart(data: &ReportData, queries: &Queries) -> String {
    let (excerpt, standings) = (Excerpt::new(data, queries, MOST_STATES, MOST_EDGES), standings(data, queries));
    let mut out = String::from(HEAD);
    if let Some(cut) = &excerpt.cut {
        let _ = writeln!(out, "    cut>\"{cut}\"]");
    }
    for &node in &excerpt.nodes {
        let (open, close, class) = match standings[node as usize] {
            Standing::Start => ("([", "])", "start"),
            Standing::Error => ("[", "]", "error"),
            Standing::Terminal => ("[/", "/]", "terminal"),
            Standing::Normal => ("[", "]", "success"),
        };
        let name = escaped(&data.graph.short_signature(node));
        let _ = writeln!(out, "    s{node}{open}\"State#58; {name}\"{close}:::{class}");
    }
    for edge in excerpt.edges.iter().map(|index| queries.edge(*index)) {
        let arrow = if edge.outcome == Outcome::Unknown { "-.->" } else { "-->" };
        let _ = writeln!(out, "    s{} {arrow}|\"{}\"| s{}", edge.from, escaped(&data.caption(edge)), edge.to);
    }
    out
}

/// A label is read as Markdown and HTML, so all that is not plainly harmless becomes a numbered entity.
fn escaped(text: &str) -> String {
    // Mermaid marks entities with `°` and `¶` while it parses.
    let is_plain = |c: char| {
        c.is_ascii_alphanumeric() || " ,()/".contains(c) || !(c.is_ascii() || c.is_whitespace() || "°¶".contains(c))
    };
    let spell = |c: char| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) };
    // The parser takes any line with `direction TB` in it for that statement, even within quotes.
    printable(text).chars().map(spell).collect::<String>().replace("direction ", "direction#32;")
}
