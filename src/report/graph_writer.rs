//! Writes `graph.json`: the whole graph, a state or a transition to a line.
//!
//! What many lines share is turned into JSON once, which makes a million of them quick.

use std::io::{self, Write};
use std::time::SystemTime;

use serde_json::json;

use super::data::ReportData;
use super::subgraph::{Standing, conditions};
use crate::graph::{Label, NodeId, Queries};
use crate::trace::Outcome;

pub const VERSION: u32 = 1;
/// With every path written out, the file of a long chain would grow with the square of its length.
const LONGEST_DISCOVERY_PATH: u32 = 200;

pub fn write(data: &ReportData, queries: &Queries, out: &mut dyn Write) -> io::Result<()> {
    let graph = &data.graph;
    let signatures =
        Vec::from_iter((0..graph.nodes.len()).map(|node| json!(graph.signature(node as NodeId)).to_string()));
    let now = humantime::format_rfc3339_seconds(SystemTime::now());
    let root = graph.roots.first().map_or("null", |root| &signatures[*root as usize]);
    write!(out, r#"{{"version":"{VERSION}.0","generated_at":"{now}","root_state":{root},"#)?;
    out.write_all(b"\n\"nodes\":[")?;
    write_nodes(data, queries, &signatures, out)?;
    out.write_all(b"\n],\n\"transitions\":[")?;
    write_transitions(data, &signatures, out)?;
    let metadata = json!({"node_count": graph.nodes.len(), "edge_count": graph.edges.len(), "summary": data.summary});
    writeln!(out, "\n],\n\"metadata\":{metadata}}}")
}

fn separator(index: usize) -> &'static str {
    if index == 0 { "\n" } else { ",\n" }
}

fn write_nodes(data: &ReportData, queries: &Queries, signatures: &[String], out: &mut dyn Write) -> io::Result<()> {
    let (graph, depths, conditions) = (&data.graph, queries.depths(), conditions(data, queries));
    let steps = Vec::from_iter(graph.labels.keys().map(|label| json!(label.step().to_string()).to_string()));
    for (index, node) in graph.nodes.values().enumerate() {
        let (id, depth) = (index as NodeId, depths[index]);
        let path = depth.filter(|depth| *depth <= LONGEST_DISCOVERY_PATH).and_then(|_| queries.route_to(id));
        let path = path.iter().flatten().map(|edge| steps[queries.edge(*edge).label as usize].as_str());
        write!(
            out,
            concat!(
                r#"{}{{"signature":{},"depth":{},"discovery_path":[{}],"response_snapshot":{{}},"is_terminal":{},"#,
                r#""is_error_state":{},"visit_count":{},"#,
                r#""metadata":{{"state":{},"is_root":{},"is_confirmed":{},"is_expanded":{}}}}}"#,
            ),
            separator(index),
            signatures[index],
            json!(depth),
            Vec::from_iter(path).join(","),
            conditions[index] == Standing::Terminal,
            conditions[index] == Standing::Error,
            node.visits,
            json!(node.text),
            graph.roots.contains(&id),
            graph.confirmed.contains(&id),
            graph.expanded.contains(&id),
        )?;
    }
    Ok(())
}

fn write_transitions(data: &ReportData, signatures: &[String], out: &mut dyn Write) -> io::Result<()> {
    let fields = |Label { action, args }: &Label| {
        let (method, url) = data.request(action);
        format!(r#""action":{},"args":{},"method":{},"url":{}"#, json!(action), json!(args), json!(method), json!(url))
    };
    let labels = Vec::from_iter(data.graph.labels.keys().map(fields));
    for (index, (edge, traffic)) in data.graph.edges.iter().enumerate() {
        let outcome = match (edge.outcome, traffic.status) {
            (Outcome::Ok, _) => r#""ok","is_error":false,"error_message":null"#,
            (Outcome::Refused, _) => r#""refused","is_error":false,"error_message":null"#,
            (Outcome::Unknown, 0) => r#""unknown","is_error":true,"error_message":"no response""#,
            (Outcome::Unknown, _) => r#""unknown","is_error":true,"error_message":"neither a success nor a refusal""#,
        };
        write!(
            out,
            concat!(
                r#"{}{{"from_state":{},"to_state":{},{},"status_code":{},"duration_ms":{}.{:03},"#,
                r#""outcome":{},"timestamp":null,"count":{}}}"#,
            ),
            separator(index),
            signatures[edge.from as usize],
            signatures[edge.to as usize],
            labels[edge.label as usize],
            traffic.status,
            traffic.slowest_us / 1000,
            traffic.slowest_us % 1000,
            outcome,
            traffic.count,
        )?;
    }
    Ok(())
}
