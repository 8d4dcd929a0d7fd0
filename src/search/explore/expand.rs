//! Chooses the steps to try in one state, and tries them.

use std::collections::VecDeque;

use indexmap::IndexSet;
use rand::{RngExt, SeedableRng};

use super::foothold::Foothold;
use super::frontier::Waiting;
use crate::config::ExploreSettings;
use crate::error::Result;
use crate::openapi::{DataStyle, Effect, Inventory, NEW};
use crate::oracle::{Record, Run};
use crate::run::Ids;
use crate::search::campaign::Campaign;
use crate::search::worker::Worker;
use crate::target::Operations;
use crate::trace::{CountsByAction, Rng, Step, hash_of};

/// Refusals that other data may avoid.
const BAD_DATA: [u16; 6] = [400, 406, 412, 413, 415, 422];

/// What came of trying the steps in one state.
#[derive(Default)]
pub struct Expansion {
    /// Each is the path to the state and one more step.
    pub runs: Vec<Run>,
    /// The path did not lead to the state this time.
    pub astray: Option<Run>,
    /// No limit kept a step from being tried.
    pub is_whole: bool,
}

/// What every worker of a round goes by.
pub struct Round<'a> {
    pub campaign: &'a Campaign<'a>,
    pub settings: &'a ExploreSettings,
    /// In the order of the summary's actions.
    pub counts: CountsByAction,
    pub steps_each: usize,
}

impl Round<'_> {
    pub fn expand(&self, worker: &mut Worker, state: &Waiting) -> Result<Expansion> {
        let mut rng = Rng::seed_from_u64(hash_of((self.campaign.settings.seed, state.key, &state.path)));
        let (mut expansion, setup) = (Expansion::default(), self.campaign.setup);
        let mut hold = Foothold::new(&mut worker.runner, state);
        let inventory = match hold.reach()? {
            Ok(run) => run.inventory,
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
        let is_exit = |run: &Run| !run.ends_with_read() && run.records.last().is_some_and(|record| record.is_ok());
        if expansion.is_whole && !expansion.runs.iter().any(is_exit) {
            expansion.is_whole = self.try_all(&mut hold, too_deep, &mut expansion, &mut rng)?;
        }
        if let Some(operations) = setup.catalog.operations()
            && !expansion.runs.iter().any(is_exit)
        {
            for step in variants_of_writes(operations, &inventory, &mut rng) {
                if expansion.is_whole && !expansion.runs.last().is_some_and(is_exit) {
                    expansion.is_whole = self.try_all(&mut hold, vec![vec![step]], &mut expansion, &mut rng)?;
                } else {
                    break;
                }
            }
        }
        hold.give_up()?;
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
            let (mut alternatives, mut is_second_try) = (VecDeque::from(alternatives), false);
            while let Some(step) = alternatives.pop_front() {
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
                let was_sent = hold.runner.step(&mut run, step.clone(), rng.random())?;
                if was_sent || run.is_over() {
                    hold.go_back(&mut run)?;
                }
                if !was_sent {
                    break;
                }
                let status = run.records.last().and_then(Record::status);
                let is_cut_off =
                    run.mishap().and_then(|at| run.records[at].exchange()).is_some_and(|it| !it.has_timed_out());
                expansion.runs.push(run);
                self.campaign.count_requests(hold.runner);
                if is_cut_off && !std::mem::replace(&mut is_second_try, true) {
                    alternatives.push_front(step);
                } else if !status.is_some_and(|status| BAD_DATA.contains(&status)) {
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
