//! How much was tested, as shares of what there is to test.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::query::Queries;
use super::state_graph::Graph;
use crate::trace::Outcome;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Share {
    pub reached: u64,
    /// `None` where the whole is not known.
    pub of: Option<u64>,
    /// Rounded down to a tenth. `None` too where the whole is nothing.
    pub percent: Option<f64>,
    /// The whole is a guess.
    pub is_estimate: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    /// Of all the model's states; or without a model, those wholly explored of those discovered.
    pub states: Share,
    /// The pairs of state and step that were tried.
    pub transitions: Share,
    pub endpoints: Share,
    pub endpoints_succeeded: Share,
    /// With no model: those that made or showed an entity, or were seen to change a live one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoints_with_effect: Option<Share>,
    /// The shortest routes to states, of the routes that so deep and wide a graph may have.
    pub paths: Share,
    pub max_depth: u32,
    pub average_depth: Option<f64>,
    /// The groups of states that all lead to each other.
    pub cycles: u64,
    /// The percentage of steps that got a 4xx, a 5xx or no response, provoked refusals too.
    pub error_rate: Option<f64>,
    pub model: Option<ModelShares>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelShares {
    pub allowed_transitions: Share,
    pub forbidden_transitions: Share,
    /// The actions that succeeded at least once.
    pub allowed_actions: Share,
    /// The actions that were refused at least once, of those that some state forbids.
    pub forbidden_actions: Share,
}

/// What a model has in all.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub states: Option<u64>,
    pub steps: u64,
    pub allowed: Option<u64>,
    pub actions: u64,
    pub actions_ever_allowed: Option<u64>,
    pub actions_ever_forbidden: Option<u64>,
}

pub fn percent(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| (part as f64 / whole as f64 * 1000.0).floor() / 10.0)
}

impl Share {
    pub fn exact(reached: usize, of: Option<u64>) -> Self {
        let (reached, of) = (reached as u64, of.map(|of| of.max(reached as u64)));
        Self { reached, of, percent: of.and_then(|of| percent(reached, of)), is_estimate: false }
    }

    fn estimate(reached: usize, of: u64) -> Self {
        Self { is_estimate: true, ..Self::exact(reached, Some(of)) }
    }
}

impl Coverage {
    /// The endpoints are left for the caller, who knows them.
    pub fn of(graph: &Graph, queries: &Queries, extent: Option<Extent>) -> Self {
        let pairs = |is_wanted: &dyn Fn(Outcome) -> bool| {
            let edges = graph.edges.keys().filter(|edge| is_wanted(edge.outcome));
            HashSet::from_iter(edges.map(|edge| (edge.from, edge.label))).len()
        };
        let (states, tried) = (graph.nodes.len(), pairs(&|_| true));
        let depths = Vec::from_iter(queries.depths().into_iter().flatten());
        let max_depth = depths.iter().copied().max().unwrap_or(0);
        let moves = graph.edges.keys().filter(|edge| edge.from != edge.to).count();
        // JSON readers hold no larger whole number.
        let routes = (moves as f64 / states.max(1) as f64).powf(max_depth.into()).min(2_f64.powi(53));
        let steps = |is_wanted: fn(u16) -> bool| {
            graph.edges.values().filter(|it| is_wanted(it.status)).map(|it| it.count).sum()
        };
        let all_pairs = extent.and_then(|extent| Some(extent.states? * extent.steps));
        Self {
            states: match extent {
                None if !graph.expanded.is_empty() => Share::exact(graph.expanded.len(), Some(states as u64)),
                extent => Share::exact(states, extent.and_then(|extent| extent.states)),
            },
            transitions: match all_pairs {
                Some(_) => Share::exact(tried, all_pairs),
                None => Share::estimate(
                    tried,
                    states as u64 * extent.map_or(graph.labels.len() as u64, |extent| extent.steps),
                ),
            },
            // Each state has a route, so a guess that is no more than the states reached says nothing.
            paths: match extent.and_then(|extent| extent.states) {
                None if states == 0 || routes as usize <= depths.len() => {
                    Share { is_estimate: true, ..Share::exact(depths.len(), None) }
                }
                all => Share::estimate(depths.len(), all.unwrap_or(0).max(routes as u64)),
            },
            max_depth,
            average_depth: (!depths.is_empty())
                .then(|| depths.iter().copied().map(f64::from).sum::<f64>() / depths.len() as f64),
            cycles: queries.cycles().len() as u64,
            error_rate: percent(steps(|status| !(100..400).contains(&status)), steps(|_| true)),
            model: extent.map(|extent| {
                let actions = |outcome| {
                    let labels = HashSet::from_iter(
                        graph.edges.keys().filter(|edge| edge.outcome == outcome).map(|edge| edge.label),
                    );
                    HashSet::from_iter(labels.into_iter().map(|label| &graph.label_at(label).action)).len()
                };
                let of_actions = |outcome, whole: Option<u64>| match whole {
                    Some(_) => Share::exact(actions(outcome), whole),
                    None => Share::estimate(actions(outcome), extent.actions),
                };
                ModelShares {
                    allowed_transitions: Share::exact(pairs(&|outcome| outcome == Outcome::Ok), extent.allowed),
                    forbidden_transitions: Share::exact(
                        pairs(&|outcome| outcome == Outcome::Refused),
                        all_pairs.zip(extent.allowed).map(|(all, allowed)| all.saturating_sub(allowed)),
                    ),
                    allowed_actions: of_actions(Outcome::Ok, extent.actions_ever_allowed),
                    forbidden_actions: of_actions(Outcome::Refused, extent.actions_ever_forbidden),
                }
            }),
            ..Self::default()
        }
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        use base::text::count;
        write!(out, "{}", count(self.reached))?;
        let about = if self.is_estimate { "an estimated " } else { "" };
        self.of.iter().try_for_each(|of| write!(out, " of {about}{}", count(*of)))?;
        self.percent.iter().try_for_each(|percent| write!(out, " ({percent}%)"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_out_of_nothing_has_no_percentage() {
        let graph = Graph::default();
        let coverage = Coverage::of(&graph, &Queries::new(&graph), None);
        assert_eq!(
            [coverage.states.percent, coverage.transitions.percent, coverage.paths.percent, coverage.error_rate],
            [None; 4]
        );
        assert_eq!(Share::exact(9_999, Some(10_000)).to_string(), "9,999 of 10,000 (99.9%)");
        assert_eq!(Share::estimate(1, 4).to_string(), "1 of an estimated 4 (25%)");
    }
}
