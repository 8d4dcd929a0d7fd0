//! What the traces so far add up to: the graph and the counts.

use std::time::SystemTime;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tla::state_text;

use super::summary::Summary;
use super::visit::Visit;
use crate::config::DetectSettings;
use crate::drivers::{Ending, Introduction, Record, SeenState, Skipped};
use crate::findings::{Finding, Policy, Structure};
use crate::graph::{Coverage, Edge, Extent, Graph, Label, NodeId, Queries, Share, Traffic};
use crate::model::{Model, StateCount, StateRef};
use crate::oracle::Run;
use crate::run::Setup;
use crate::secrets;
use crate::trace::{ActionCounts, Fault, Kind, Outcome, StepKind, mix};

#[derive(Default)]
pub struct Results {
    pub graph: Graph,
    pub summary: Summary,
    pub timeline: Vec<Point>,

    /// For each finding that has turned out to be another, that one's id.
    absorbed: HashMap<String, String>,
}

/// Coverage at one moment.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Point {
    pub elapsed_s: f64,
    pub requests: u64,
    pub states: u64,
    pub transitions: u64,
    pub findings: usize,
}

/// What one run added.
pub struct Gain {
    pub visit: Visit,
    /// How many of its records it takes to reach every state and first outcome that was new.
    pub useful_length: usize,
    pub has_new_edge: bool,
}

impl Results {
    pub fn new(graph: Graph, summary: Summary, timeline: Vec<Point>) -> Self {
        Self { graph, summary, timeline, ..Self::default() }
    }

    /// Makes sure that every action has a line, even one that is never chosen.
    pub fn prepare(&mut self, setup: &Setup) {
        self.summary.engine = setup.engine_name().to_owned();
        self.summary.model.steps = setup.bound_model().map(|model| model.choices.len() as u64);
        for action in setup.catalog.actions() {
            let ActionCounts { request, role, .. } = setup.target.describe(action);
            let counts = self.summary.actions.entry(action.to_string()).or_default();
            (counts.request, counts.role) = (request, role);
        }
        setup.endpoints.iter().for_each(|line| _ = self.summary.endpoints.entry(line.clone()).or_default());
    }

    /// Notes that the target is ready. A resumed campaign keeps its date.
    pub fn note_start(&mut self, setup: &Setup, Introduction { target, endpoint }: Introduction) {
        endpoint.into_iter().for_each(|endpoint| self.count_endpoint(setup, endpoint, Outcome::Ok));
        self.summary.target = target;
        self.summary.started_at.get_or_insert_with(|| humantime::format_rfc3339_seconds(SystemTime::now()).to_string());
    }

    /// Adds a run's states and transitions from the record `first` on, and counts nothing else.
    pub fn draw(&mut self, setup: &Setup, run: &Run, first: usize) -> Gain {
        let (mut visit, edges_before) = (Visit::default(), self.graph.edges.len());
        let mut useful_length = 0;
        // Of several initial states, only the one that the first response leaves is known to be real.
        let start = run.before(first);
        let mut from = self.enter(setup, &start[..start.len().min(1)], start.len() == 1, &mut visit);
        self.graph.roots.extend(if first == 0 { from } else { None });
        for (index, record) in run.records.iter().enumerate().skip(first) {
            let outcome = record.outcome();
            let states_before = self.graph.nodes.len();
            let is_alone = !run.is_midway(index) && record.after.iter().all(|place| place.key == record.after[0].key);
            let to = self.enter(setup, &record.after, is_alone, &mut visit);
            if record.timing.is_some() {
                visit.states.extend(record.after.first().map(|state| record.coverage_of(state)));
            }
            let label = self.graph.label(Label::of(&record.step));
            visit.events = mix(mix(visit.events, self.graph.labels[label as usize]), outcome as u64);
            // A step that ends the judging leads nowhere that the model knows.
            let is_failure = run.fails_at(index);
            let is_idle_restart = record.step.is_fault() && from == to;
            if let (Some(from), Some(to)) = (from, if is_failure { to.or(from) } else { to })
                && !is_idle_restart
            {
                let edge = Edge { from, label, outcome, to };
                let slowest_us = u32::try_from(record.answer.duration.as_micros()).unwrap_or(u32::MAX);
                self.graph.cross(edge, Traffic { count: 1, slowest_us, status: record.answer.code.unwrap_or(0) });
                visit.transitions.push(self.graph.triple(&edge));
            }
            if self.graph.nodes.len() > states_before && !is_failure {
                useful_length = index + 1;
            }
            from = to.or(from);
        }
        visit.states.extend(&run.other_states);
        self.recount();
        Gain { visit, useful_length, has_new_edge: self.graph.edges.len() > edges_before }
    }

    /// Adds a run's records from `first` on. Those before it are known already.
    pub fn add(&mut self, setup: &Setup, run: &Run, first: usize) -> Gain {
        let gain = self.draw(setup, run, first);
        Gain { useful_length: gain.useful_length.max(self.count_steps(setup, run, first)), ..gain }
    }

    /// Counts a run's records from `first` on, and draws nothing. Gives how many it takes to reach all that was new.
    pub fn count_steps(&mut self, setup: &Setup, run: &Run, first: usize) -> usize {
        let mut useful_length = 0;
        for (index, record) in run.records.iter().enumerate().skip(first) {
            match (record.step.kind(), record.timing) {
                (StepKind::Call | StepKind::Inject(Fault::Heal | Fault::Resume), _) => {}
                (StepKind::Inject(Fault::Restart), Some(_)) => {}
                (StepKind::Inject(_), Some(_)) => self.summary.faults += 1,
                (StepKind::Inject(_), None) => self.summary.restarts += 1,
            }
            self.summary.groups += u64::from(index > 0 && run.is_midway(index - 1) && !run.is_midway(index));
            if self.count(setup, record) && !run.fails_at(index) {
                useful_length = index + 1;
            }
        }
        for (index, resource, law) in run.laws_tested.iter().filter(|(index, ..)| *index >= first) {
            if self.summary.laws.add(resource, law) {
                useful_length = useful_length.max(index + 1);
            }
        }
        if first == 0 {
            run.side_calls.iter().for_each(|(endpoint, outcome)| self.count_endpoint(setup, *endpoint, *outcome));
        }
        for Skipped { step, reason, answer } in &run.skipped {
            if let Some(counts) = self.summary.actions.get_mut(&*step.action) {
                counts.passed_over += 1;
                if counts.sent() == 0 {
                    counts.note_obstacle(|| secrets::mask(reason), answer.as_deref());
                }
            }
        }
        self.summary.traces += 1;
        self.summary.out_of_bounds += u64::from(run.ending == Some(Ending::OutOfBounds));
        self.summary.inconclusive += u64::from(matches!(run.ending, Some(Ending::Inconclusive(_))));
        useful_length
    }

    pub fn recount(&mut self) {
        let model = &mut self.summary.model;
        (model.states, model.transitions) = (self.graph.nodes.len() as u64, self.graph.edges.len() as u64);
        model.confirmed_states = self.graph.confirmed.len() as u64;
    }

    /// Visits every place, and gives the node of the first.
    fn enter(&mut self, setup: &Setup, places: &[SeenState], is_alone: bool, visit: &mut Visit) -> Option<NodeId> {
        // With its messages, the text of a protocol's state takes longer to write than the step took.
        const MOST_DESCRIBED_OF_NODES: usize = 1_000;
        let is_described = setup.config.nodes.is_none() || self.graph.nodes.len() < MOST_DESCRIBED_OF_NODES;
        let text = |place| if is_described { setup.describe(place) } else { String::new() };
        visit.states.extend(places.iter().map(|place| place.key));
        places
            .iter()
            .rev()
            .map(|place| self.graph.visit(place.key, is_alone, || text(place)))
            .fold(None, |_, node| Some(node))
    }

    /// Says whether the action never had this outcome before.
    fn count(&mut self, setup: &Setup, record: &Record) -> bool {
        let (answer, outcome) = (&record.answer, record.outcome());
        let is_anonymous = answer.credentials.as_ref().is_none_or(|it| it.actor.is_empty());
        self.summary.checks_credentials |= is_anonymous && answer.class.is_denial();
        for (endpoint, outcome) in answer.side_calls.iter().copied().chain(answer.endpoint.map(|own| (own, outcome))) {
            self.count_endpoint(setup, endpoint, outcome);
        }
        let Some(counts) = self.summary.actions.get_mut(&*record.step.action) else { return false };
        let is_first = counts.add(outcome) == 1;
        counts.pages += u64::from(answer.is_stray_page);
        counts.with_effect += u64::from(answer.has_effect);
        if !answer.is_provoked || counts.ok > 0 || counts.sent() == 1 {
            counts.note_obstacle(|| record.detail.in_a_line(), Some(answer));
        }
        is_first
    }

    fn count_endpoint(&mut self, setup: &Setup, endpoint: usize, outcome: Outcome) {
        self.summary.endpoints.get_mut(&setup.endpoints[endpoint]).map(|counts| counts.add(outcome));
    }

    /// Sets what was reached against all that the model has.
    pub fn compare(&mut self, model: &Model, count: &StateCount) {
        const LISTED: usize = 20;
        let unreached = count.states.iter().filter(|(cover, _)| !self.graph.nodes.contains_key(cover));
        let steps = |call: usize| {
            model.choices.get(call).map_or_else(
                || model.internal[call - model.choices.len()].to_string(),
                |choice| choice.step.to_string(),
            )
        };
        let describe = |(_, state): &(u64, StateRef)| {
            (
                state_text(&model.outline.variables, &state.values()),
                count.route_to(state).into_iter().map(steps).collect(),
            )
        };
        let coverage = &mut self.summary.model;
        (coverage.unreached_states, coverage.unreached_routes) = unreached.take(LISTED).map(describe).unzip();
        (coverage.total_states, coverage.total_allowed) = (Some(count.states.len() as u64), Some(count.transitions));
        let never = |flags: &[bool]| {
            let is_ever = |action: &str| {
                model.choices.iter().zip(flags).any(|(choice, flag)| *flag && *choice.step.action == *action)
            };
            self.summary.actions.keys().filter(|action| !is_ever(action)).cloned().collect()
        };
        (coverage.never_enabled, coverage.never_forbidden) = (never(&count.ever_enabled), never(&count.ever_disabled));
    }

    /// Works out the coverage figures, and the findings that lie in the graph's shape.
    pub fn assess(&mut self, settings: &DetectSettings, policy: &Policy) {
        let (graph, summary) = (&self.graph, &mut self.summary);
        let (queries, model, actions) = (Queries::new(graph), &summary.model, summary.actions.len() as u64);
        let all_but = |names: &[String]| model.total_states.map(|_| actions.saturating_sub(names.len() as u64));
        let extent = model.steps.map(|steps| Extent {
            states: model.total_states,
            steps,
            allowed: model.total_allowed,
            actions,
            actions_ever_allowed: all_but(&model.never_enabled),
            actions_ever_forbidden: all_but(&model.never_forbidden),
        });
        let endpoints = |count: fn(&ActionCounts) -> u64| {
            Share::exact(
                summary.endpoints.values().filter(|counts| count(counts) > 0).count(),
                Some(summary.endpoints.len() as u64),
            )
        };
        summary.coverage = Some(Coverage {
            endpoints: endpoints(ActionCounts::sent),
            endpoints_succeeded: endpoints(|counts| counts.ok),
            endpoints_with_effect: (summary.laws.0.values().any(|it| it.uncovered.is_none()) && !summary.has_model())
                .then(|| {
                    Share::exact(
                        summary.actions.values().filter(|it| it.with_effect > 0).count(),
                        Some(summary.endpoints.len() as u64),
                    )
                }),
            ..Coverage::of(graph, &queries, extent)
        });

        let is_read = graph
            .labels
            .keys()
            .map(|label| summary.actions.get(&*label.action).is_some_and(ActionCounts::is_read))
            .collect();
        let mut found = Structure {
            graph,
            queries: &queries,
            is_read,
            has_model: summary.has_model(),
            renames: &settings.renamed,
            confirmed_cycles: summary.confirmed_cycles.as_ref(),
        }
        .findings(settings);
        found.iter_mut().for_each(|finding| policy.mark(finding));
        summary.findings.retain(|finding| !finding.kind.is_structural());
        summary.findings.extend(found);
        // Beside operations that do check credentials, each open one is a defect of its own.
        for finding in &mut summary.findings {
            if summary.checks_credentials && finding.kind == Kind::AuthenticationFailure {
                (finding.trigger, finding.grouping.trigger) = (None, None);
                policy.mark(finding);
            }
        }
    }

    /// The one with this id, or the one that it has turned out to be.
    pub fn finding(&mut self, id: &str) -> Option<&mut Finding> {
        let id = std::iter::successors(Some(id), |id| self.absorbed.get(*id).map(String::as_str)).take(16).last()?;
        self.summary.findings.iter_mut().find(|finding| finding.id == id)
    }

    /// Adds a finding, or replaces the one with its id. Says whether it stands, and is not another met by a longer way.
    pub fn put(&mut self, finding: Finding) -> bool {
        let (id, findings) = (finding.id.clone(), &mut self.summary.findings);
        self.absorbed.remove(&id);
        let wider = findings.iter().find(|known| known.covers(&finding)).map(|known| known.id.clone());
        let narrower =
            Vec::from_iter(findings.iter().filter(|known| finding.covers(known)).map(|known| known.id.clone()));
        match findings.iter_mut().find(|known| known.id == id) {
            Some(known) => *known = finding,
            None => findings.push(finding),
        }
        match &wider {
            Some(wider) => self.absorb(&id, wider),
            None => narrower.iter().for_each(|narrower| self.absorb(narrower, &id)),
        }
        wider.is_none()
    }

    /// Takes a finding off the list, and counts it under another.
    pub fn absorb(&mut self, id: &str, into: &str) {
        let findings = &mut self.summary.findings;
        let Some(place) = findings.iter().position(|finding| finding.id == id) else { return };
        let Some(heir) = findings.iter().position(|finding| finding.id == into).filter(|heir| *heir != place) else {
            return;
        };
        findings[heir].count += findings[place].count;
        findings[heir].first_request = findings[heir].first_request.min(findings[place].first_request);
        findings.remove(place);
        self.absorbed.insert(id.to_owned(), into.to_owned());
    }

    /// Adds a point to the timeline, each about 2% further than the last, so that a night needs few.
    pub fn mark_time(&mut self) {
        let Summary { elapsed_s, requests, ref model, ref findings, .. } = self.summary;
        if self.timeline.last().map_or(0, |last| last.states + last.transitions) < model.states + model.transitions {
            self.summary.last_growth_at = Some(requests);
        }
        if let [.., before, last] = self.timeline.as_slice()
            && last.requests < before.requests + before.requests / 50 + 20
        {
            self.timeline.pop();
        }
        let elapsed_s = (elapsed_s * 1000.0).round() / 1000.0;
        self.timeline.push(Point {
            elapsed_s,
            requests,
            states: model.states,
            transitions: model.transitions,
            findings: findings.len(),
        });
    }

    /// Says whether the warning is new.
    pub fn warn(&mut self, warning: &str) -> bool {
        const MOST_WARNINGS: usize = 100;
        let warnings = &mut self.summary.warnings;
        let is_new = warnings.len() < MOST_WARNINGS && !warnings.iter().any(|known| known == warning);
        if is_new {
            warnings.push(warning.to_owned());
        }
        is_new
    }
}
