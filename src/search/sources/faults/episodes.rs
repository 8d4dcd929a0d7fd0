//! Turns a script into steps: chooses each fault, write, read and member, and prefers what has seldom been tried.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use base::error::Result;
use base::threads::lock;
use foldhash::HashMap;
use itertools::Itertools;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom, SliceRandom};

use super::script::{self, CLOSING, Intent, Side};
use crate::model::{Model, Space, StateId};
use crate::oracle::Run;
use crate::run::{Scene, Setup, StepSource};
use crate::search::sources::races_restarts::conflicts::{moves, state, successors};
use crate::search::sources::races_restarts::follow_up::telling_reads;
use crate::trace::cluster::{FaultKind, Faults, Status};
use crate::trace::{Fault, Outcome, Rng, Step, Trace, hash_of};

/// Each write of unknown outcome doubles the states that explain a history, until nothing is ruled out.
const MOST_UNKNOWN_WRITES: usize = 4;
const DRAWN: usize = 6;
const MOST_READ_BACK: usize = 6;
const MOST_COUNTED: usize = 200_000;

/// How often each thing has been tried. All workers share it.
#[derive(Default)]
pub struct Tried(HashMap<u64, u32>);

pub struct Episodes<'a> {
    model: &'a Model,
    names: &'a [Arc<str>],
    setup: &'a Setup,
    kinds: &'a [FaultKind],
    tried: Option<&'a Mutex<Tried>>,
    script: VecDeque<Intent>,
    is_closing: bool,
}

fn faults_of(run: &Run, members: usize) -> Faults {
    run.records.last().and_then(|it| it.timing).map_or(Faults::none(members), |it| it.faults)
}

fn last_write(run: &Run) -> Option<usize> {
    (0..run.records.len()).rev().find(|index| run.has_changed_state(*index))
}

impl<'a> Episodes<'a> {
    /// A trace that takes a route, if one is given, and goes on from there. `None` without a model.
    pub fn new(
        setup: &'a Setup,
        kinds: &'a [FaultKind],
        tried: Option<&'a Mutex<Tried>>,
        route: Trace,
        rng: &mut Rng,
    ) -> Option<Self> {
        let script = match route.is_empty() {
            true => script::fresh(kinds, rng).into(),
            false => route.into_iter().map(Intent::Given).chain(script::round_across(rng)).collect(),
        };
        Some(Self {
            model: setup.model()?,
            names: setup.catalog.members(),
            setup,
            kinds,
            tried,
            script,
            is_closing: false,
        })
    }

    /// Of the candidates, each with its features, the one whose features have been tried least.
    fn rarest<T>(&self, candidates: Vec<(T, Vec<u64>)>) -> Option<T> {
        let Some(tried) = self.tried else { return candidates.into_iter().next().map(|(first, _)| first) };
        let counts = &mut lock(tried).0;
        if counts.len() >= MOST_COUNTED {
            counts.clear();
        }
        let cost = |features: &[u64]| {
            features.iter().map(|it| counts.get(it).map_or(0, |count| count.ilog2() + 1)).sum::<u32>()
        };
        let (chosen, features) = candidates.into_iter().min_by_key(|(_, features)| cost(features))?;
        features
            .into_iter()
            .for_each(|it| _ = counts.entry(it).and_modify(|count| *count = count.saturating_add(1)).or_insert(1));
        Some(chosen)
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|it| **it == *name)
    }

    fn member_on(&self, side: Side, run: &Run, rng: &mut Rng) -> Option<usize> {
        let faults = faults_of(run, self.names.len());
        let last_fault = run.records.iter().rev().find(|it| it.step.is_fault() && !it.step.members().is_empty());
        let victims =
            Vec::from_iter(last_fault.iter().flat_map(|it| it.step.members()).filter_map(|it| self.place(it)));
        let writer = last_write(run).and_then(|index| run.records[index].timing).map(|it| it.member);
        let is_on_side = |member: &usize| match side {
            Side::Victims if !victims.is_empty() => victims.contains(member),
            Side::Others => !victims.contains(member) || victims.len() == self.names.len(),
            Side::Elsewhere => writer != Some(*member) || self.names.len() == 1,
            Side::Anywhere | Side::Victims => true,
        };
        (0..self.names.len()).filter(|it| faults.status(*it) != Status::Killed).filter(is_on_side).choose(rng)
    }

    fn call(&self, choice: usize, member: usize) -> Step {
        Step { member: Some(self.names[member].clone()), ..self.model.choices[choice].step.clone() }
    }

    /// Whether the step can be judged whichever unanswered writes take effect, and whether it is worth an unknown outcome.
    fn is_safe(&self, space: &mut Space, run: &Run, choice: usize, member: usize) -> Result<bool> {
        let action = &self.setup.config.actions[self.model.choices[choice].action];
        let is_unknown =
            |index: &usize| run.records[*index].outcome() == Outcome::Unknown && run.has_changed_state(*index);
        let has_enough_unknown = (0..run.records.len()).filter(is_unknown).count() >= MOST_UNKNOWN_WRITES;
        if !faults_of(run, self.names.len()).should_serve(member) && (has_enough_unknown || action.saves_anything()) {
            return Ok(false);
        }
        let states = Vec::from_iter(run.now().iter().filter_map(|it| Some(space.id(it.model_state()?))));
        for from in states {
            for to in successors(self.model, space, from, choice)? {
                if space.cover_within_bounds(to)?.is_none() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// One of the choices for a member. Coverage is the state that it leads to, together with the faults in force.
    fn choose(
        &self,
        space: &mut Space,
        run: &Run,
        (at, member): (StateId, usize),
        choices: Vec<usize>,
    ) -> Result<Option<Step>> {
        let (faults, mut candidates) = (faults_of(run, self.names.len()), Vec::new());
        for choice in choices {
            if self.is_safe(space, run, choice, member)? {
                let to = successors(self.model, space, at, choice)?.first().copied();
                let cover = to.map(|to| space.cover_within_bounds(to)).transpose()?;
                let role =
                    hash_of((self.model.choices[choice].action, to.is_some(), faults.shape(), faults.position(member)));
                candidates.push((choice, vec![role, hash_of((cover, faults.shape()))]));
            }
        }
        Ok(self.rarest(candidates).map(|choice| self.call(choice, member)))
    }

    fn fault(&self, run: &Run, rng: &mut Rng) -> Option<Step> {
        let (count, faults) = (self.names.len(), faults_of(run, self.names.len()));
        let mut draw = || {
            let mut members = Vec::from_iter(0..count);
            members.shuffle(rng);
            // A second fault often goes on the same member: one that resumes behind a partition hears no news.
            if rng.random() {
                members.sort_by_key(|member| faults.should_serve(*member));
            }
            let (fault, named) = match (self.kinds.choose(rng)?, rng.random_range(0..3)) {
                (FaultKind::Partition, 0) if count > 1 => (Fault::Cut, 2),
                (FaultKind::Partition, 1) if count > 3 => (Fault::Split, rng.random_range(2..=count / 2)),
                (FaultKind::Partition, _) => (Fault::Isolate, 1),
                (FaultKind::Pause, _) => (Fault::Pause, 1),
                (FaultKind::Kill, _) => (Fault::Kill, 1),
            };
            let after = faults.after(fault, &members[..named]).ok().filter(|after| *after != faults)?;
            let step = Step::fault_on(fault, &Vec::from_iter(members[..named].iter().map(|it| &*self.names[*it])));
            Some((Step { no_wait: rng.random_ratio(1, 5), ..step }, vec![after.shape()]))
        };
        self.rarest(Vec::from_iter((0..DRAWN).filter_map(|_| draw()).take(2)))
    }

    fn undoing(&self, run: &Run) -> Step {
        let faults = faults_of(run, self.names.len());
        let undo = |(member, name): (usize, &Arc<str>)| match faults.status(member) {
            Status::Paused => Some(Step::fault_on(Fault::Resume, &[name])),
            Status::Killed => Some(Step::fault_on(Fault::Restart, &[name])),
            Status::Running => None,
        };
        self.names.iter().enumerate().find_map(undo).unwrap_or_else(|| Step::inject(Fault::Heal))
    }

    /// `None` where the intent cannot be met now.
    fn step_for(&mut self, intent: Intent, run: &Run, rng: &mut Rng) -> Result<Option<Step>> {
        let model = self.model;
        let space = &mut *model.space();
        let Some(at) = state(space, run.now()) else { return Ok(None) };
        let side = match intent {
            Intent::Given(step) if step.is_fault() || step.member.is_some() => return Ok(Some(step)),
            Intent::Given(step) => return Ok(Some(Step { member: self.names.choose(rng).cloned(), ..step })),
            Intent::Fault => return Ok(self.fault(run, rng)),
            Intent::KillAll => {
                let faults = faults_of(run, self.names.len());
                let alive = (0..self.names.len()).filter(|member| faults.status(*member) != Status::Killed).choose(rng);
                let kill =
                    alive.map(|member| Step { no_wait: true, ..Step::fault_on(Fault::Kill, &[&self.names[member]]) });
                kill.iter().for_each(|_| self.script.push_front(Intent::KillAll));
                return Ok(kill);
            }
            Intent::Undo { no_wait } => return Ok(Some(Step { no_wait, ..self.undoing(run) })),
            Intent::Heal => {
                let last = run.records.iter().rev().find(|it| it.step.is_fault());
                let is_due = last.is_some_and(|it| it.step.no_wait || !faults_of(run, self.names.len()).is_empty());
                return Ok(is_due.then(|| Step::inject(Fault::Heal)));
            }
            Intent::ReadBack => {
                let first = state(space, &run.start).unwrap_or(at);
                let reads = telling_reads(model, space, [first, at], rng)?;
                let count = reads.len().min(MOST_READ_BACK).max(self.names.len());
                let members = (rng.random_range(0..self.names.len())..).map(|it| it % self.names.len());
                let steps =
                    reads.iter().cycle().zip(members).take(count).map(|(read, member)| self.call(*read, member));
                steps.collect_vec().into_iter().rev().for_each(|step| self.script.push_front(Intent::Given(step)));
                return Ok(None);
            }
            Intent::Write(side) | Intent::HastyWrite(side) | Intent::Look(side) | Intent::Probe(side) => side,
        };
        let Some(member) = self.member_on(side, run, rng) else { return Ok(None) };
        let choices = match intent {
            Intent::Look(_) => {
                // A write with no answer has not changed the likeliest state, so the one that it may lead to is taken.
                let write = last_write(run).unwrap_or(0);
                let before = state(space, run.before(write)).unwrap_or(at);
                let fullest = state(space, &run.now()[run.now().len() - 1..]).filter(|_| before == at).unwrap_or(at);
                match telling_reads(model, space, [before, fullest], rng)?.first() {
                    Some(read) => return Ok(Some(self.call(*read, member))),
                    None => moves(model, space, at)?,
                }
            }
            Intent::Probe(_) => (0..DRAWN)
                .filter_map(|_| self.setup.catalog.place(&self.setup.catalog.random(&run.inventory, rng)))
                .collect(),
            _ => moves(model, space, at)?,
        };
        let step = self.choose(space, run, (at, member), choices.sample(rng, DRAWN).copied().collect())?;
        Ok(step.map(|step| Step { no_wait: matches!(intent, Intent::HastyWrite(_)), ..step }))
    }
}

impl StepSource for Episodes<'_> {
    fn next(&mut self, scene: &Scene, rng: &mut Rng) -> Result<Option<Trace>> {
        loop {
            if !self.is_closing && (self.script.is_empty() || scene.run.records.len() >= self.setup.config.max_steps())
            {
                (self.script, self.is_closing) = (CLOSING.into(), true);
            }
            let Some(intent) = self.script.pop_front() else { return Ok(None) };
            if let Some(step) = self.step_for(intent, scene.run, rng)? {
                return Ok(Some(vec![step]));
            }
        }
    }
}
