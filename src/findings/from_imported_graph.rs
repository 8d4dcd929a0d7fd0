//! What the responses recorded in another tool's graph show. Nothing can be sent again to confirm them.

use indexmap::IndexMap;

use super::cause::Cause;
use super::finding::Finding;
use crate::config::DetectSettings;
use crate::graph::{Graph, Queries};
use crate::trace::Kind;

/// One finding for each action and 5xx status, and one for each slow action.
pub fn findings(graph: &Graph, settings: &DetectSettings) -> Vec<Finding> {
    let (queries, mut found) = (Queries::new(graph), IndexMap::<_, Finding>::new());
    for (edge, traffic) in &graph.edges {
        let (action, taken) = (&*graph.label_at(edge.label).action, u64::from(traffic.slowest_us / 1000));
        let signs = [
            (traffic.status >= 500).then_some((Kind::ErrorResponse, Some(traffic.status))),
            (taken > settings.slow_transition_threshold_ms).then_some((Kind::SlowTransition, None)),
        ];
        for (kind, status) in signs.into_iter().flatten().filter(|(kind, _)| settings.is_on(*kind, false)) {
            let first = || {
                let path = queries.route_to(edge.from).unwrap_or_default();
                let states = path.iter().map(|index| queries.edge(*index).from).chain([edge.from]);
                let detail = status.map(|status| status.to_string()).unwrap_or_default();
                let message = match status {
                    Some(status) => format!("{action}: the API returned {status}"),
                    None => format!("{action}: the response took {taken} ms"),
                };
                Finding {
                    id: Cause::Graph(kind, &[action, &detail]).id(),
                    count: 0,
                    steps: path.len() + 1,
                    route: states.map(|node| graph.signature(node)).collect(),
                    ..Finding::new(kind, action, message, status)
                }
            };
            found.entry((kind, action, status)).or_insert_with(first).count += traffic.count;
        }
    }
    found.into_values().collect()
}
