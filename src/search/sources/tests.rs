//! Each step source, on the toy model.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use base::error::Error;

use super::chance::by_chance;
use super::mutation_queue::Queue;
use super::mutators::built_in;
use super::planner::memory::Planner;
use super::races_restarts::source::Disturbed;
use super::strategy_context::{StoredTraces, StrategyContext};
use super::{chance, mutation, planned, random_batches, stored};
use crate::oracle::Run;
use crate::run::{Feedback, Score, Strategy, TracePlan, Turn};
use crate::search::settings::{Settings, Shard, StrategyKind};
use crate::testing::toy::{Toy, rng, trace};
use crate::trace::{Step, TraceFile, groups};

impl Toy {
    fn context(&self, strategy: StrategyKind) -> StrategyContext<'_> {
        let planner = || Arc::new(Mutex::new(Planner::new(Shard::default(), [])));
        StrategyContext {
            setup: &self.setup,
            settings: Settings { strategy, ..Settings::default() },
            stored: Arc::default(),
            mutators: built_in(false, false).into(),
            planner: (strategy == StrategyKind::Planned).then(planner),
        }
    }
}

fn plan<'a>(strategy: &'a dyn Strategy, number: u64) -> Option<TracePlan<'a>> {
    strategy.plan(&mut Turn { number, rng: &mut rng(number), warnings: Vec::new() })
}

/// The runs of the turns that a strategy takes, of this many.
fn runs(toy: &Toy, strategy: &dyn Strategy, turns: u64) -> Vec<Run> {
    (0..turns).filter_map(|number| Some(toy.run(plan(strategy, number)?.steps, &mut rng(number)))).collect()
}

fn tell(strategy: &dyn Strategy, run: &Run, new: usize, requests: u64, is_own: bool) {
    strategy.observe(&Feedback::Trace { run, score: Score::of(new, 10), requests, tag: is_own.then_some(0) }).unwrap();
}

fn states(runs: &[Run]) -> usize {
    BTreeSet::from_iter(runs.iter().flat_map(|run| &run.records).map(|record| record.after[0].key)).len()
}

#[test]
fn chance_fills_a_trace_with_every_action_and_follows_its_seed() {
    let toy = Toy::new();
    let strategy = chance::strategy(&toy.context(StrategyKind::Random)).unwrap();
    let [first, second] = [(); 2].map(|()| Vec::from_iter(runs(&toy, &*strategy, 5).iter().map(Run::trace)));
    assert_eq!(first, second);
    assert_eq!(Vec::from_iter(first.iter().map(Vec::len)), [8; 5]);
    assert_eq!(BTreeSet::from_iter(first.iter().flatten().map(Step::action)).len(), 3);
}

#[test]
fn stored_traces_run_as_they_are_and_the_unfit_are_named() {
    let toy = Toy::new();
    let files =
        [Ok(("old".into(), trace("Gone"))), Err(Error::input("damaged")), Ok(("good".into(), trace("Up+Up Look")))];
    let context = StrategyContext {
        stored: Arc::new(StoredTraces::new(
            files.into_iter().map(|file| file.map(|(path, steps)| (path, TraceFile::new(steps, Vec::new(), None)))),
        )),
        ..toy.context(StrategyKind::Random)
    };
    let (strategy, mut turn) =
        (stored::strategy(&context).unwrap(), Turn { number: 0, rng: &mut rng(0), warnings: Vec::new() });
    let first = strategy.plan(&mut turn).unwrap();
    assert!(first.is_stored && !first.is_open);
    assert_eq!(turn.warnings, ["old is stale: the action Gone is gone", "damaged"]);
    assert_eq!(toy.run(first.steps, turn.rng).trace(), trace("Up+Up Look"));
    assert!(plan(&*strategy, 1).is_none());
}

#[test]
fn seeds_come_in_batches_where_nothing_plans() {
    let toy = Toy::new();
    let strategy = random_batches::strategy(&toy.context(StrategyKind::Mutate)).unwrap();
    assert_eq!(Vec::from_iter((0..11).filter(|number| plan(&*strategy, *number).is_some())), [0, 1, 5, 6, 10]);
    assert!(
        [StrategyKind::Planned, StrategyKind::Random]
            .into_iter()
            .all(|other| random_batches::strategy(&toy.context(other)).is_none())
    );
}

#[test]
fn mutants_are_in_proportion_to_what_was_new() {
    let toy = Toy::new();
    let (strategy, parent) =
        (mutation::strategy(&toy.context(StrategyKind::Mutate)).unwrap(), toy.replay("Up ! Up Look"));
    for (new, mutants) in [(0, 0), (1, 3), (4, 12)] {
        tell(&*strategy, &parent, new, 1, false);
        let runs = runs(&toy, &*strategy, 20);
        assert_eq!(runs.len(), mutants);
        assert!(runs.iter().all(|run| !run.is_disturbed()));
        assert_eq!(runs.iter().any(|run| run.trace() != trace("Up Up Look")), new > 0);
    }
}

#[test]
fn beside_a_planner_mutation_keeps_to_its_share() {
    let toy = Toy::new();
    let (strategy, parent) = (mutation::strategy(&toy.context(StrategyKind::Planned)).unwrap(), toy.replay("Up"));
    for (requests, is_own, takes_a_turn) in [(96, false, true), (3, true, true), (1, true, false), (50, false, true)] {
        tell(&*strategy, &parent, 1, requests, is_own);
        assert_eq!(plan(&*strategy, 0).is_some(), takes_a_turn, "{requests}");
    }
}

#[test]
fn the_planner_reaches_the_deep_state_that_chance_misses_and_probes_there() {
    let toy = Toy::new();
    let context = toy.context(StrategyKind::Planned);
    let planned = runs(&toy, &*planned::strategy(&context).unwrap(), 6);
    assert_eq!(states(&planned), 7);
    assert!(planned.iter().flat_map(|run| &run.records).any(|it| it.step.action() == "Up" && it.is_refused()));
    assert!(states(&runs(&toy, &*chance::strategy(&context).unwrap(), 6)) < 7);
}

#[test]
fn races_and_restarts_go_between_open_steps_and_are_read_after() {
    let (toy, tried) = (Toy::new(), Mutex::default());
    let settings = Settings { concurrency: 2, restarts: true, ..Settings::default() };
    let disturbed = |plan, seed| {
        let mut rng = rng(seed);
        toy.run(Disturbed::around(plan, &toy.setup, &settings, &tried, &mut rng), &mut rng).trace()
    };
    assert_eq!(disturbed(TracePlan::fixed(&trace("Up Up"), 2), 0), trace("Up Up"));
    let traces = Vec::from_iter((0..20).map(|seed| disturbed(by_chance(&toy.setup, trace("Up")), seed)));
    assert!(traces[0].starts_with(&trace("Up ! Look")), "{:?}", traces[0]);
    let groups = Vec::from_iter(traces.iter().flat_map(|trace| groups(trace)));
    let after_races =
        Vec::from_iter(groups.windows(2).filter(|pair| pair[0].len() > 1).map(|pair| pair[1][0].action()));
    assert!(after_races.len() > 3 && after_races.iter().all(|action| *action == "Look"), "{after_races:?}");
}

#[test]
fn a_route_leaves_out_what_led_nowhere() {
    let toy = Toy::new();
    for (steps, route) in [("Clear Up Look Up", "Up Up"), ("Up Up Clear Up", "Up"), ("Up ! Look", "Up"), ("Look", "")] {
        let run = toy.replay(steps);
        assert_eq!(run.route(run.records.len()), trace(route), "{steps}");
    }
}

#[test]
fn the_queue_favours_a_state_that_few_steps_have_left() {
    let (toy, mut queue) = (Toy::new(), Queue::new(1_000));
    queue.note(&toy.replay("Up Look Look Look Look Look Up"), 400);
    let mut rng = rng(0);
    let rare = (0..100).filter(|_| queue.take(&mut rng).unwrap().route == trace("Up Up")).count();
    assert!(rare > 65, "{rare}");
}
