//! Gathers examples in rounds: each runs the last draft's experiments, and wanders where nothing has been tried.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use base::error::Result;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::bind::plan::CallKind;
use super::induce::draft::Draft;
use super::induce::experiments::{Experiment, Standing, standing};
use super::induce::situation::situation;
use super::induce::trim::{Retreat, Trimmed};
use super::observer::{Observer, Visit};
use super::rules::formula::Case;
use super::rules::model::Call;
use super::rules::page::WELL_TESTED;
use super::rules::reachable::MOST_COUNTED;
use super::rules::vocabulary::{Nature, State};
use crate::run::Runner;
use crate::trace::Rng;

/// In requests. Each round is half as long again as the last, up to the second.
const FIRST_ROUND: u64 = 400;
const LONGEST_ROUND: u64 = 2_500;
const WANDERS_IN_A_ROUND: usize = 6;
/// In tries at a write.
const WANDER: usize = 25;
const AFTER_EXPERIMENT: usize = 1;
const MOST_REPEATS: usize = 12;
/// In one state.
const MOST_PROBES: usize = 12;

pub struct Gatherer<'a> {
    pub observer: Observer<'a>,
    pub draft: Draft,
    pub retreats: BTreeSet<(usize, Retreat)>,
    /// The traces on which fuzzing found the draft wrong.
    pub disagreements: Vec<Vec<Call>>,
    tried: HashSet<u64>,
    /// By action: how often a success was followed by the same call.
    repeats: HashMap<usize, usize>,
    round: u64,
    rng: Rng,
}

/// What has been tried, in the terms of one draft.
struct Tally<'a> {
    draft: &'a Draft,
    trimmed: &'a Trimmed,
    repeats: &'a mut HashMap<usize, usize>,
    situations: HashMap<u64, usize>,
    standings: HashMap<(usize, Standing), usize>,
}

impl<'a> Gatherer<'a> {
    pub fn new(mut observer: Observer<'a>, seed: u64) -> Self {
        let draft = Draft::new(observer.plan, &mut observer.facts);
        let (retreats, disagreements, tried, repeats) = Default::default();
        Self {
            observer,
            draft,
            retreats,
            disagreements,
            tried,
            repeats,
            round: FIRST_ROUND,
            rng: Rng::seed_from_u64(seed),
        }
    }

    pub fn trimmed(&self) -> Trimmed {
        self.draft.trimmed(self.observer.plan, &self.observer.facts, &self.retreats)
    }

    /// Goes on until a round changes nothing and leaves no experiment,  or until `is_over` says so of the
    /// count of requests.
    pub fn gather(&mut self, runner: &mut Runner, is_over: &mut dyn FnMut(u64) -> bool) -> Result<()> {
        let mut trimmed = self.trimmed();
        loop {
            self.draft.model.declared = trimmed.model.declared.iter().copied().chain(self.draft.suspects()).collect();
            let experiments = self.draft.experiments((&self.observer.facts, &trimmed.kept), &self.tried);
            let (is_last, before) = (experiments.is_empty() && self.round == LONGEST_ROUND, trimmed.text());
            tracing::debug!("{} experiments after {} requests", experiments.len(), runner.driver.sent());
            self.run_round(runner, (experiments, &trimmed), is_over)?;
            self.round = (self.round * 3 / 2).min(LONGEST_ROUND);
            self.draft = Draft::new(self.observer.plan, &mut self.observer.facts);
            trimmed = self.trimmed();
            if is_last && trimmed.text() == before || is_over(runner.driver.sent()) {
                return Ok(());
            }
        }
    }

    fn run_round(
        &mut self,
        runner: &mut Runner,
        (experiments, trimmed): (Vec<Experiment>, &Trimmed),
        is_over: &mut dyn FnMut(u64) -> bool,
    ) -> Result<()> {
        let Self { observer, draft, disagreements, tried, repeats, rng, .. } = self;
        let mut tally = Tally { draft, trimmed, repeats, situations: HashMap::new(), standings: HashMap::new() };
        observer
            .facts
            .examples
            .iter()
            .for_each(|(it, times)| tally.count(&draft.encoding.states[it.before], it.call, *times));
        let (end, mut experiments) = (runner.driver.sent() + self.round, VecDeque::from(experiments));
        let mut wanders = 0;
        for turn in 0.. {
            let is_wanted = runner.driver.sent() < end && (!experiments.is_empty() || wanders < WANDERS_IN_A_ROUND);
            if disagreements.is_empty() && (is_over(runner.driver.sent()) || !is_wanted) {
                break;
            }
            let mut visit = observer.visit(runner)?;
            if let Some(calls) = disagreements.pop() {
                visit.distrust();
                calls.into_iter().try_for_each(|call| visit.send(call).map(drop))?;
            } else if let Some(experiment) = experiments.pop_front_if(|_| turn % 16 != 0) {
                tried.extend(experiment.keys());
                visit.travel(&experiment.route)?;
                experiment.calls.into_iter().try_for_each(|call| tally.send(&mut visit, call).map(drop))?;
                tally.wander(&mut visit, AFTER_EXPERIMENT, rng)?;
            } else {
                wanders += 1;
                tally.wander(&mut visit, WANDER, rng)?;
            }
            visit.finish()?;
        }
        Ok(())
    }
}

impl Tally<'_> {
    fn situation(&self, state: &State, Call { action, names }: Call) -> u64 {
        let model = &self.draft.model;
        let counts = |variable: usize| {
            model.declared.contains(&variable) || model.vocabulary.variables[variable].nature <= Nature::Link
        };
        situation(model, (action, Case { state, names }), &counts)
    }

    fn standing(&self, state: &State, Call { action, names }: Call) -> Option<(usize, Standing)> {
        let model = &self.draft.model;
        standing(model, &model.rules[action], Case { state, names }).map(|it| (action, it))
    }

    fn count(&mut self, state: &State, call: Call, times: usize) {
        *self.situations.entry(self.situation(state, call)).or_default() += times;
        self.standing(state, call).into_iter().for_each(|it| *self.standings.entry(it).or_default() += times);
    }

    fn state(&self, visit: &Visit) -> Option<State> {
        let facts = &visit.observer.facts;
        Some(self.draft.encoding.state(facts, &facts.snapshots[visit.now?]))
    }

    fn send(&mut self, visit: &mut Visit, call: Call) -> Result<bool> {
        self.state(visit).filter(|_| visit.can_send(call)).into_iter().for_each(|state| self.count(&state, call, 1));
        let is_accepted = visit.send(call)?;
        // No field may show that something can be done only once, or a few times.
        let repeats = self.repeats.entry(call.action).or_default();
        let action = &visit.observer.plan.actions[call.action];
        if is_accepted
            && action.call_kind == CallKind::Verb
            && action.variant.as_ref().is_none_or(|it| !it.field.contains('.'))
            && *repeats < MOST_REPEATS
        {
            *repeats += 1;
            for _ in 0..if repeats.is_multiple_of(2) { MOST_COUNTED } else { 1 } {
                if !visit.send(call)? {
                    break;
                }
            }
        }
        Ok(is_accepted)
    }

    /// In each state it sends what is new there and should change nothing, and then one write, a new one if it can.
    fn wander(&mut self, visit: &mut Visit, writes: usize, rng: &mut Rng) -> Result<()> {
        let (plan, model) = (visit.observer.plan, &self.draft.model);
        for _ in 0..writes {
            let Some(state) = self.state(visit) else { break };
            let calls = model.rules.iter().enumerate().flat_map(|(action, rule)| {
                rule.head.arguments(&model.vocabulary, &state).into_iter().map(move |names| Call { action, names })
            });
            let (mut probes, mut moves) = (Vec::new(), Vec::new());
            for call in calls.filter(|call| visit.can_send(*call)) {
                let (rule, standing) = (&model.rules[call.action], self.standing(&state, call));
                let times = self.situations.get(&self.situation(&state, call)).copied().unwrap_or(0);
                let is_short =
                    standing.is_some_and(|it| self.standings.get(&it).is_none_or(|times| *times < WELL_TESTED));
                let has_worked = rule.successes > 0;
                if !rule.head.is_read
                    && standing.is_some_and(|(_, it)| it == Standing::Allowed)
                    && (has_worked || times == 0 || rng.random_ratio(1, 4))
                {
                    let interest = match plan.actions[call.action].call_kind {
                        _ if has_worked && !self.trimmed.kept.contains(&call.action) => 0.1,
                        CallKind::Delete => 0.2,
                        _ if has_worked && rule.updates.is_empty() => 0.1,
                        _ => 1.0,
                    };
                    moves.push((
                        call,
                        interest
                            * if times == 0 { 6.0 } else { 1.0 }
                            * if has_worked || times == 0 { 1.0 } else { 0.2 },
                    ));
                } else if times == 0 && (standing.is_some() || rng.random_ratio(1, 8))
                    || is_short && has_worked && rng.random_ratio(1, 3)
                {
                    probes.push(call);
                }
            }
            let mut has_moved = false;
            for call in Vec::from_iter(probes.sample(rng, MOST_PROBES).copied()) {
                has_moved = has_moved || self.send(visit, call)? && !model.rules[call.action].head.is_read;
            }
            if let Some((call, _)) = moves.choose_weighted(rng, |(_, weight)| *weight).ok().filter(|_| !has_moved) {
                self.send(visit, *call)?;
            }
        }
        Ok(())
    }
}
