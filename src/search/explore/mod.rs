//! Tries every step in every state, going back after each one that may have changed something.
//!
//! Workers take states in rounds, and their results are added in order, so that one seed gives one
//! graph however the threads are scheduled.

mod frontier;

use crossbeam_channel::Sender;
use indexmap::IndexSet;
use rand::{RngExt, SeedableRng};

use super::campaign::Campaign;
use super::notice::Notice;
use super::worker::Worker;
use crate::config::ExploreSettings;
use crate::error::Result;
use crate::openapi::{DataStyle, Effect, Inventory, NEW};
use crate::results::{ActionCounts, StoppedBy};
use crate::run::{Record, Run, Runner};
use crate::target::{Checkpoint, Ids, Operations};
use crate::threads::joined;
use crate::trace::{Kind, Outcome, Rng, Step, hash_of};
use frontier::{Frontier, Waiting};

/// Refusals that other data may avoid.
const BAD_DATA: [u16; 6] = [400, 406, 412, 413, 415, 422];

/// What came of trying the steps in one state.
#[derive(Default)]
struct Expansion {
    /// Each is the path to the state and one more step.
    runs: Vec<Run>,
    /// The path did not lead to the state this time.
    astray: Option<Run>,
    /// No limit kept a step from being tried.
    is_whole: bool,
}

/// What every worker of a round goes by.
struct Round<'a> {
    campaign: &'a Campaign<'a>,
    settings: &'a ExploreSettings,
    /// In the order of the summary's actions.
    counts: indexmap::IndexMap<String, ActionCounts>,
    steps_each: usize,
}

pub fn explore<'a>(campaign: &'a Campaign<'a>, workers: usize, notices: &'a Sender<Notice>) -> Result<()> {
    let settings = &campaign.setup.config.explore;
    let mut workers = (0..workers).map(|index| Worker::open(campaign, index, notices)).collect::<Result<Vec<_>>>()?;
    let start = workers[0].runner.replay(&[], 0)?;
    let mut frontier = Frontier::new(settings.clone(), start.now().first().map_or(0, |place| place.key));
    let mut tried = 0;
    while !campaign.is_over() {
        let states: Vec<_> = std::iter::from_fn(|| frontier.take()).take(workers.len()).collect();
        if states.is_empty() {
            campaign.stop(StoppedBy::Finished);
            break;
        }
        let counts = campaign.progress().results.summary.actions.clone();
        let round = Round { campaign, settings, counts, steps_each: settings.max_transitions.saturating_sub(tried) };
        let expansions = std::thread::scope(|scope| {
            let threads = Vec::from_iter(
                workers.iter_mut().zip(&states).map(|(worker, state)| scope.spawn(|| round.expand(worker, state))),
            );
            threads.into_iter().map(joined).collect::<Result<Vec<_>>>()
        })?;
        for (state, mut expansion) in states.iter().zip(expansions) {
            for run in &expansion.runs {
                let states_known = campaign.progress().results.graph.nodes.len();
                let limit = [
                    (states_known >= settings.max_states, StoppedBy::MaxStates),
                    (tried >= settings.max_transitions, StoppedBy::MaxTransitions),
                ];
                match limit.into_iter().find(|(is_reached, _)| *is_reached) {
                    Some((_, reason)) => {
                        campaign.stop(reason);
                        expansion.is_whole = false;
                    }
                    None => {
                        tried += 1;
                        workers[0].record(run, state.path.len(), false);
                        campaign.progress().always_refused.note(campaign.setup, run);
                        repeat_now_and_then(campaign, &mut workers[0], run)?;
                        offer(&mut frontier, settings, state, run);
                    }
                }
                run.faults
                    .iter()
                    .filter(|fault| fault.at >= state.path.len())
                    .try_for_each(|fault| workers[0].look_into(run, fault))?;
            }
            expansion
                .astray
                .iter()
                .try_for_each(|run| run.faults.iter().try_for_each(|fault| workers[0].look_into(run, fault)))?;
            let graph = &mut campaign.progress().results.graph;
            graph
                .expanded
                .extend(graph.nodes.get_index_of(&state.key).filter(|_| expansion.is_whole).map(|id| id as u32));
        }
        campaign.check_trace_limits();
        if tried >= settings.max_transitions {
            campaign.stop(StoppedBy::MaxTransitions);
        }
    }
    Ok(())
}

/// Nothing else runs a path's last step twice, and only that shows whether its result is always the same.
fn repeat_now_and_then(campaign: &Campaign, worker: &mut Worker, run: &Run) -> Result<()> {
    const REPEATS: usize = 4;
    let (setup, Some(record)) = (campaign.setup, run.records.last()) else { return Ok(()) };
    let counts = campaign.progress().results.summary.actions.get(&*record.step.action).cloned().unwrap_or_default();
    let so_far = if record.attempt.event.outcome == Some(Outcome::Ok) { counts.ok } else { counts.refused };
    let is_due = [1, 8, 64].contains(&so_far) && run.sound_length() == run.records.len() && !campaign.is_over();
    if is_due && setup.model().is_none() && setup.config.target.reset.wipes() && setup.detects(Kind::InconsistentState)
    {
        for _ in 0..REPEATS {
            let again = worker.runner.replay(&run.trace(), 0)?;
            campaign.count_requests(&mut worker.runner);
            again
                .faults
                .iter()
                .filter(|fault| fault.kind == Kind::InconsistentState)
                .try_for_each(|fault| worker.look_into(&again, fault))?;
        }
    }
    Ok(())
}

fn is_read(run: &Run) -> bool {
    run.records.last().is_some_and(Record::is_read)
}

fn offer(frontier: &mut Frontier, settings: &ExploreSettings, from: &Waiting, run: &Run) {
    let Some(record) = run.records.get(from.path.len()).filter(|_| !run.is_over()) else { return };
    let is_sound = record.attempt.event.outcome == Some(Outcome::Ok)
        && record.step.input.as_ref().is_none_or(|input| input.invalid.is_none());
    if let Some(place) = record.after.first().filter(|place| is_sound && place.key != from.key) {
        let penalty = if from.path.iter().any(|step| step.action == record.step.action) {
            settings.repetition_penalty
        } else {
            0.0
        };
        frontier.offer(
            Waiting { key: place.key, path: run.trace(), depth: from.depth + 1.0 + penalty },
            &run.knowledge,
            is_read(run),
        );
    }
}

/// Each write on live things, by each actor, with several draws of data.
fn variants_of_writes(operations: &Operations, inventory: &Inventory, rng: &mut Rng) -> IndexSet<Step> {
    const DRAWS: usize = 12;
    let mut steps = IndexSet::new();
    for index in
        operations.offered.iter().copied().filter(|index| operations.operation(*index).1.effect != Effect::Read)
    {
        for binding in operations.bindings(index, inventory).iter().filter(|binding| binding.ids == Ids::Live) {
            for actor in operations.actors(index) {
                steps.extend(
                    (0..DRAWS).map(|_| operations.step(index, (binding, actor), DataStyle::Typical, inventory, rng)),
                );
            }
        }
    }
    steps
}

/// A worker's hold on one state of the target.
struct Foothold<'a, 'r> {
    runner: &'a mut Runner<'r>,
    state: &'a Waiting,
    /// The run up to the state, while the target is there.
    run: Option<Run>,
    checkpoint: Option<Checkpoint>,
}

impl Foothold<'_, '_> {
    /// Gives a run that stands in the state, or else the one that went astray on the way.
    fn reach(&mut self) -> Result<Result<Run, Run>> {
        if let Some(run) = &self.run {
            let mut run = run.clone();
            run.is_branch = true;
            return Ok(Ok(run));
        }
        let mut run = self.runner.begin()?;
        for step in &self.state.path {
            if !run.is_over() {
                self.runner.step(&mut run, step.clone(), 0)?;
            }
        }
        if run.is_over()
            || run.records.len() < self.state.path.len()
            || run.now().first().is_none_or(|place| place.key != self.state.key)
        {
            self.runner.finish(&mut run)?;
            return Ok(Err(run));
        }
        self.checkpoint = self.runner.target.can_checkpoint().then(|| self.runner.target.checkpoint()).transpose()?;
        self.run = Some(run.clone());
        Ok(Ok(run))
    }

    /// Undoes a run's last step, by a rollback if there is one to be had.
    fn go_back(&mut self, run: &mut Run) -> Result<()> {
        let is_refused =
            run.records.last().is_some_and(|record| record.attempt.event.outcome == Some(Outcome::Refused));
        let target = &mut self.runner.target;
        match &self.checkpoint {
            _ if run.is_over() => self.leave(run),
            Some(checkpoint) if !target.can_roll_back_to(checkpoint) => self.leave(run),
            _ if is_read(run) => Ok(()),
            Some(checkpoint) => match target.rollback(checkpoint) {
                // The target answered the step and then died, which leaving records as a crash.
                Err(_) if !target.can_roll_back_to(checkpoint) => self.leave(run),
                result => result,
            },
            // A refusal seldom changes anything, and a replay costs too much to make sure.
            None if is_refused => Ok(()),
            None => self.leave(run),
        }
    }

    fn leave(&mut self, run: &mut Run) -> Result<()> {
        let released = self.checkpoint.take().map_or(Ok(()), |checkpoint| self.runner.target.release(checkpoint));
        if self.run.take().is_some() {
            self.runner.finish(run)?;
        }
        // A target that has just died cannot release anything.
        if run.is_over() { Ok(()) } else { released }
    }
}

impl Round<'_> {
    fn expand(&self, worker: &mut Worker, state: &Waiting) -> Result<Expansion> {
        let mut rng = Rng::seed_from_u64(hash_of((self.campaign.settings.seed, state.key, &state.path)));
        let (mut expansion, setup) = (Expansion::default(), self.campaign.setup);
        let mut hold = Foothold { runner: &mut worker.runner, state, run: None, checkpoint: None };
        let inventory = match hold.reach()? {
            Ok(run) => run.knowledge.inventory,
            Err(astray) => return Ok(Expansion { astray: Some(astray), ..expansion }),
        };
        let (mut steps, mut too_deep) =
            (Vec::from_iter(setup.catalog.configured().iter().map(|step| vec![step.clone()])), Vec::new());
        steps.extend(
            setup
                .catalog
                .operations()
                .map(|operations| self.candidates(operations, state, &inventory, &mut too_deep, &mut rng))
                .unwrap_or_default(),
        );
        expansion.is_whole = self.try_all(&mut hold, steps, &mut expansion, &mut rng)?;
        // A state must not pass for a dead end only because of the limits on depth, or of the data that was drawn.
        let is_exit = |run: &Run| {
            !is_read(run) && run.records.last().is_some_and(|record| record.attempt.event.outcome == Some(Outcome::Ok))
        };
        if expansion.is_whole && !expansion.runs.iter().any(is_exit) {
            expansion.is_whole = self.try_all(&mut hold, too_deep, &mut expansion, &mut rng)?;
        }
        if let Some(operations) = setup.catalog.operations().filter(|_| !expansion.runs.iter().any(is_exit)) {
            for step in variants_of_writes(operations, &inventory, &mut rng) {
                if expansion.is_whole && !expansion.runs.last().is_some_and(is_exit) {
                    expansion.is_whole = self.try_all(&mut hold, vec![vec![step]], &mut expansion, &mut rng)?;
                } else {
                    break;
                }
            }
        }
        let mut last = hold.run.clone().unwrap_or_default();
        hold.leave(&mut last)?;
        self.campaign.count_requests(hold.runner);
        Ok(expansion)
    }

    /// Says whether it got through them.
    fn try_all(
        &self,
        hold: &mut Foothold,
        steps: Vec<Vec<Step>>,
        expansion: &mut Expansion,
        rng: &mut Rng,
    ) -> Result<bool> {
        for alternatives in steps {
            for step in alternatives {
                if self.campaign.is_over() || expansion.runs.len() >= self.steps_each {
                    return Ok(false);
                }
                let mut run = match hold.reach()? {
                    Ok(run) => run,
                    Err(astray) => {
                        expansion.astray = Some(astray);
                        return Ok(false);
                    }
                };
                let was_sent = hold.runner.step(&mut run, step, rng.random())?;
                if was_sent || run.is_over() {
                    hold.go_back(&mut run)?;
                }
                if !was_sent {
                    break;
                }
                let status = run.records.last().and_then(Record::status);
                expansion.runs.push(run);
                self.campaign.count_requests(hold.runner);
                if !status.is_some_and(|status| BAD_DATA.contains(&status)) {
                    break;
                }
            }
        }
        Ok(true)
    }

    /// Each entry is one step with different data, to be tried until the data is not what is refused.
    fn candidates(
        &self,
        operations: &Operations,
        state: &Waiting,
        inventory: &Inventory,
        too_deep: &mut Vec<Vec<Step>>,
        rng: &mut Rng,
    ) -> Vec<Vec<Step>> {
        let mut within_limits = Vec::new();
        for &index in &operations.offered {
            let (operation, role) = operations.operation(index);
            let counts = self.counts.get(&*operation.name).cloned().unwrap_or_default();
            let actors = operations.actors(index);
            for binding in operations.bindings(index, inventory) {
                let limits = &self.settings.depth_limits;
                let deepest = match role.effect {
                    Effect::Update if role.is_item && binding.args.contains_key(NEW) => limits.create,
                    Effect::Create => limits.create,
                    Effect::Read => limits.read,
                    Effect::Update => limits.update,
                    Effect::Delete => limits.delete,
                };
                // A thing that takes several steps to make must still get to be deleted once.
                let candidates =
                    if state.depth >= deepest as f64 && counts.ok > 0 { &mut *too_deep } else { &mut within_limits };
                let step =
                    |actor, style, rng: &mut Rng| operations.step(index, (&binding, actor), style, inventory, rng);
                if binding.ids != Ids::Live {
                    let is_due =
                        state.path.is_empty() || rng.random_ratio(1, if binding.ids == Ids::Deleted { 2 } else { 20 });
                    candidates.extend(is_due.then(|| vec![step(actors[0], DataStyle::Minimal, rng)]));
                    continue;
                }
                let styles: &[DataStyle] = match counts.ok {
                    0 => &[DataStyle::Minimal, DataStyle::Typical, DataStyle::Typical, DataStyle::Typical],
                    _ if rng.random() => &[DataStyle::Typical, DataStyle::Minimal],
                    _ => &[DataStyle::Minimal, DataStyle::Typical],
                };
                candidates
                    .extend(actors.iter().map(|actor| styles.iter().map(|style| step(*actor, *style, rng)).collect()));
                let oddities =
                    [(actors[0], DataStyle::Boundary), (actors[0], DataStyle::Invalid), (None, DataStyle::Minimal)];
                for (actor, style) in
                    oddities.into_iter().take(if operation.is_secured && actors[0].is_some() { 3 } else { 2 })
                {
                    let is_due = counts.ok < 3 || rng.random_ratio(1, 12);
                    candidates.extend(is_due.then(|| vec![step(actor, style, rng)]));
                }
            }
        }
        within_limits
    }
}
