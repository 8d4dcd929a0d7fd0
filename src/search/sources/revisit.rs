//! Without a model to plan by, a campaign goes back to where some entity was in a new condition, and on from there.

use std::collections::hash_map::Entry;
use std::sync::Mutex;

use base::error::Result;
use base::threads::lock;
use foldhash::HashMap;
use rand::RngExt;

use super::chance::by_chance;
use super::strategy_context::StrategyContext;
use crate::oracle::Run;
use crate::run::{Feedback, Setup, Strategy, TracePlan, Turn};
use crate::search::settings::StrategyKind;
use crate::trace::{Rng, Trace};

const MOST_POINTS: usize = 5_000;
/// Of this many that are drawn, the least visited is taken.
const DRAWN: usize = 8;

pub fn strategy<'a>(context: &StrategyContext<'a>) -> Option<Box<dyn Strategy + 'a>> {
    let applies = !context.has_own_search() && context.settings.strategy == StrategyKind::Planned;
    applies.then(|| Box::new(Revisit { setup: context.setup, points: Mutex::default() }) as _)
}

struct Revisit<'a> {
    setup: &'a Setup,
    points: Mutex<RevisitPoints>,
}

impl Strategy for Revisit<'_> {
    /// Takes half of the turns.
    fn plan(&self, turn: &mut Turn) -> Option<TracePlan<'_>> {
        let route = turn.rng.random::<bool>().then(|| lock(&self.points).next_route(turn.rng))??;
        Some(by_chance(self.setup, route))
    }

    fn observe(&self, feedback: &Feedback) -> Result<()> {
        if let (Feedback::Step(run), Some(_)) = (feedback, self.setup.catalog.generator()) {
            lock(&self.points).note(run);
        }
        Ok(())
    }
}

#[derive(Default)]
struct RevisitPoints {
    /// For each condition of an entity, its place in `all`.
    places: HashMap<u64, usize>,
    all: Vec<RevisitPoint>,
}

struct RevisitPoint {
    /// The shortest that is known.
    route: Trace,
    visits: u64,
}

impl RevisitPoints {
    /// Looks at where a run's last step has led.
    fn note(&mut self, run: &Run) {
        let is_move = |index: &usize| run.records[*index].is_ok() && run.moved(*index);
        if run.sound_length() < run.records.len()
            || !run.records.len().checked_sub(1).is_some_and(|last| is_move(&last))
        {
            return;
        }
        let moves = Vec::from_iter((0..run.records.len()).filter(is_move));
        let route = || moves.iter().map(|index| run.records[*index].step.clone()).collect();
        for &condition in &run.conditions {
            match self.places.entry(condition) {
                Entry::Occupied(place) if moves.len() < self.all[*place.get()].route.len() => {
                    self.all[*place.get()].route = route();
                }
                Entry::Vacant(place) if self.all.len() < MOST_POINTS => {
                    place.insert(self.all.len());
                    self.all.push(RevisitPoint { route: route(), visits: 0 });
                }
                _ => {}
            }
        }
    }

    fn next_route(&mut self, rng: &mut Rng) -> Option<Trace> {
        let drawn = rand::seq::index::sample(rng, self.all.len(), DRAWN.min(self.all.len()));
        let place = drawn.into_iter().min_by_key(|place| self.all[*place].visits)?;
        let point = &mut self.all[place];
        point.visits += 1;
        Some(point.route.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::toy::{Toy, rng, trace};

    #[test]
    fn each_condition_is_revisited_in_turn_by_its_shortest_route() {
        let (toy, mut points) = (Toy::new(), RevisitPoints::default());
        assert_eq!(points.next_route(&mut rng(0)), None);
        for (steps, condition) in [("Up Clear Up Up", 2), ("Up Look Up", 2), ("Clear Up", 1), ("Up Look", 9)] {
            points.note(&Run { conditions: vec![condition], ..toy.replay(steps) });
        }
        let mut routes = Vec::from_iter((0..4).filter_map(|seed| points.next_route(&mut rng(seed))));
        routes.sort_by_key(Vec::len);
        assert_eq!(routes, ["Up", "Up", "Up Up", "Up Up"].map(trace));
    }
}
