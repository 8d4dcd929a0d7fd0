//! What all walks share: the conditions that are known, the ways to them, and what is still to be tried in each.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::case::{TestCase, Way, cases_in, operations_for};
use super::conditions::{Condition, is_ambient, present, routes};
use crate::api::{Entity, Inventory, NEW, named_entities};
use crate::drivers::ApiMap;
use crate::oracle::{Record, Run};
use crate::search::settings::Settings;
use crate::trace::{Rng, Step, Trace};

/// A service whose statuses are free text would have no end of them.
const MOST_CONDITIONS_OF_A_KIND: usize = 150;
const MOST_MISSES: u32 = 6;
/// A restart costs as much as hundreds of requests, so one write is followed by only this many in a round.
const MOST_RESTARTS: u32 = 2;

pub struct Agenda<'a> {
    api: &'a ApiMap,
    settings: Settings,
    places: IndexMap<Condition, Place>,
    /// In this round, over all conditions.
    tries: HashMap<TestCase, u32>,
    /// By operation: its last step that succeeded with valid data.
    pub successes: HashMap<usize, Step>,
    /// By resource: the operation that last made one.
    pub makers: IndexMap<usize, usize>,
    /// By operation: the fewest writes of no plain use to it that have come before a success, if it has also been
    /// refused, and whose success that was.
    pub preludes: HashMap<usize, (Trace, Option<String>)>,
    /// The operations that have been refused whatever their data.
    pub refused: HashSet<usize>,
    /// By operation: who succeeded, where the entity's owner never has.
    pub deputies: HashMap<usize, Option<String>>,
    /// By operation, in this round.
    restarts: HashMap<usize, u32>,
    field_counts: HashMap<usize, usize>,
    /// How often everything has been tried.
    pub rounds: u32,
}

struct Place {
    /// The last is the one to take.
    routes: Vec<Trace>,
    misses: u32,
    aimed: Vec<usize>,
    lists: Vec<usize>,
    open: Vec<TestCase>,
}

/// Where a trace is to go.
pub struct Goal {
    pub condition: Condition,
    pub route: Trace,
    /// Of the best test case there.
    pub rank: u32,
}

impl<'a> Agenda<'a> {
    pub fn new(api: &'a ApiMap, settings: Settings) -> Self {
        let (places, tries, successes, makers, preludes, refused, deputies, restarts, field_counts) =
            Default::default();
        Self {
            api,
            settings,
            places,
            tries,
            successes,
            makers,
            preludes,
            refused,
            deputies,
            restarts,
            field_counts,
            rounds: 0,
        }
    }

    /// When all has been tried, it begins again with other data.
    pub fn goal(&mut self, rng: &mut Rng) -> Option<Goal> {
        if self.places.is_empty() {
            self.discover(Condition::Start, (&Inventory::default(), None), vec![Trace::new()], rng);
        }
        if self.best_goal().is_none() {
            self.rounds += 1;
            self.tries.clear();
            self.restarts.clear();
            (0..self.places.len()).for_each(|index| self.open(index, rng));
        }
        self.best_goal()
    }

    fn best_goal(&self) -> Option<Goal> {
        let ranked = self.places.iter().filter_map(|(condition, place)| {
            let rank = place.open.iter().filter_map(|case| self.rank(*case, *condition)).min()?;
            Some((rank, condition, place.routes.last()?))
        });
        let (rank, condition, route) = ranked.min_by_key(|(rank, ..)| *rank)?;
        Some(Goal { condition: *condition, route: route.clone(), rank })
    }

    /// What has never succeeded comes first, and what has been tried in many conditions last.
    fn rank(&self, case: TestCase, condition: Condition) -> Option<u32> {
        let (tries, has_worked) =
            (self.tries.get(&case).copied().unwrap_or(0), self.successes.contains_key(&case.operation));
        let own = case.rank(self.api, condition) + (1 + tries).ilog2();
        match case.way {
            Way::Plain(_) if !has_worked => Some(own.saturating_sub(1)),
            _ if matches!(condition, Condition::After(_)) => None,
            Way::Restart if self.restarts.get(&case.operation) >= Some(&MOST_RESTARTS) || !has_worked => None,
            Way::Race(other) if !has_worked || !self.successes.contains_key(&other) => None,
            Way::Plain(_) | Way::Stranger(_) => Some(own + 1),
            _ => Some(own + if has_worked { 1 } else { 4 }),
        }
    }

    /// Takes the best test case for some entity as it is now, unless that ranks above `worst`.
    pub fn take<'r>(&mut self, run: &'r Run, worst: u32, may_race: bool) -> Option<(TestCase, Option<&'r Entity>)> {
        let mut candidates = Vec::new();
        for (condition, entity) in present(run) {
            let open = self.places.get(&condition).into_iter().flat_map(|place| place.open.iter().enumerate());
            let open = open.filter(|(_, case)| may_race || !matches!(case.way, Way::Race(_)));
            let ranked = open.filter_map(|(index, it)| Some(((self.rank(*it, condition)?, it.harm(self.api)), index)));
            candidates.extend(ranked.min().map(|(order, index)| (order, condition, index, entity)));
        }
        let (_, condition, index, entity) =
            candidates.into_iter().filter(|it| it.0.0 <= worst).min_by_key(|it| it.0.0)?;
        let case = self.places[&condition].open.remove(index);
        *self.tries.entry(case).or_default() += 1;
        Some((case, entity))
    }

    /// A route has not led there.
    pub fn miss(&mut self, condition: Condition) {
        let place = &mut self.places[&condition];
        place.routes.pop();
        place.misses += 1;
    }

    /// Learns from a run's last step. Unless it `is_plain`, its data is the model for others only for want of any.
    pub fn note_outcome(&mut self, run: &Run, is_plain: bool) {
        let Some((record, earlier)) = run.records.split_last() else { return };
        if let Some(write) = earlier.last().and_then(|it| it.operation).filter(|_| record.step.is_restart()) {
            *self.restarts.entry(write).or_default() += 1;
        }
        let Some(index) =
            record.operation.filter(|_| record.step.input.as_ref().is_some_and(|it| it.invalid.is_none()))
        else {
            return;
        };
        if !record.is_ok() {
            return;
        }
        let (is_first, step) = (!self.successes.contains_key(&index), &record.step);
        // For one that is aimed at an entity, that entity's condition does the same.
        if self.refused.contains(&index) && self.api.operation(index).1.needs.is_empty() {
            let own = Vec::from_iter(named_entities(step).filter_map(|name| run.inventory.named(name)));
            let is_needed =
                |made: &Entity| own.iter().any(|it| it.name == made.name || run.inventory.depends_on(it, made));
            let is_aside = |it: &&Record| {
                is_ambient(it) && !named_entities(&it.step).filter_map(|name| run.inventory.named(name)).any(is_needed)
            };
            let ambient =
                Trace::from_iter(earlier.iter().filter(is_aside).map(|it| Step { check: false, ..it.step.clone() }));
            if self.preludes.get(&index).is_none_or(|(old, _)| ambient.len() < old.len()) {
                self.preludes.insert(index, (ambient, step.actor().map(str::to_owned)));
            }
        }
        match run.inventory.aimed_at(self.api.operation(index).1, &step.args) {
            Some(entity) if entity.history.owner.as_deref() == step.actor() => drop(self.deputies.remove(&index)),
            Some(_) if is_first => drop(self.deputies.insert(index, step.actor().map(str::to_owned))),
            _ => {}
        }
        if is_plain || is_first {
            self.successes.insert(index, step.clone());
            let made = step.args.get(NEW).and_then(|name| run.inventory.named(name.as_str()?));
            self.makers.extend(made.filter(|entity| entity.is_ours()).map(|entity| (entity.resource, index)));
        }
    }

    /// Routes are kept only if they leave room for a test case within `longest` steps.
    pub fn note_conditions(&mut self, run: &Run, moved: &[Vec<String>], longest: usize, rng: &mut Rng) {
        for (condition, entity) in present(run) {
            let is_akin = |other: &&Condition| matches!(other, Condition::Alive(it, _) | Condition::Holding(it, ..) if entity.is_some_and(|entity| entity.resource == *it));
            let ways = || Vec::from_iter(routes(run, moved, entity).into_iter().filter(|route| route.len() < longest));
            match self.places.get(&condition) {
                Some(place) if place.routes.is_empty() && place.misses < MOST_MISSES => {
                    self.places[&condition].routes = ways()
                }
                Some(_) => {}
                None if is_akin(&&condition)
                    && self.places.keys().filter(is_akin).count() >= MOST_CONDITIONS_OF_A_KIND => {}
                None => self.discover(condition, (&run.inventory, entity), ways(), rng),
            }
        }
    }

    fn discover(
        &mut self,
        condition: Condition,
        (inventory, entity): (&Inventory, Option<&Entity>),
        routes: Vec<Trace>,
        rng: &mut Rng,
    ) {
        let (aimed, lists) = operations_for(self.api, inventory, entity);
        let (index, _) =
            self.places.insert_full(condition, Place { routes, misses: 0, aimed, lists, open: Vec::new() });
        self.open(index, rng);
    }

    fn open(&mut self, index: usize, rng: &mut Rng) {
        let Self { api, settings, places, field_counts, .. } = self;
        let Some((condition, place)) = places.get_index_mut(index) else { return };
        let fields = |index: usize| *field_counts.entry(index).or_insert_with(|| api.body_fields(index).len());
        place.open = cases_in((api, settings), *condition, (&place.aimed, &place.lists), fields, rng);
        place.misses = 0;
    }
}
