//! Without a model to plan by, a campaign goes back to where some thing was in a new condition, and on from there.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::run::Run;
use crate::trace::{Outcome, Rng, Trace};

const MOST_POINTS: usize = 5_000;
/// Of this many that are drawn, the least visited is taken.
const DRAWN: usize = 8;

#[derive(Default)]
pub struct RevisitPoints {
    /// For each condition of a thing, its place in `all`.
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
    pub fn note(&mut self, run: &Run) {
        let is_move =
            |index: &usize| run.records[*index].attempt.event.outcome == Some(Outcome::Ok) && run.moved(*index);
        if run.sound_length() < run.records.len()
            || !run.records.len().checked_sub(1).is_some_and(|last| is_move(&last))
        {
            return;
        }
        let moves = Vec::from_iter((0..run.records.len()).filter(is_move));
        let route = || moves.iter().map(|index| run.records[*index].step.clone()).collect();
        for condition in run.knowledge.traits() {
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

    pub fn next_route(&mut self, rng: &mut Rng) -> Option<Trace> {
        let drawn = rand::seq::index::sample(rng, self.all.len(), DRAWN.min(self.all.len()));
        let place = drawn.into_iter().min_by_key(|place| self.all[*place].visits)?;
        let point = &mut self.all[place];
        point.visits += 1;
        Some(point.route.clone())
    }
}
