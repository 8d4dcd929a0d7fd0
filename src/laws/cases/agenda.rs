//! What all walks share: the conditions that are known, the ways to them, and what is still to be tried in each.

use foldhash::{HashMap, HashMapExt, HashSet};
use indexmap::IndexMap;

use super::conditions::{Condition, is_ambient, present, routes};
use super::variation::{Site, TestCase, Variation};
use crate::api::{ApiMap, Effect, Entity, Inventory};
use crate::drivers::Record;
use crate::drivers::http::AsHttp;
use crate::laws::cases::USUAL_DELAY;
use crate::laws::cases::odd::{Odd, Oddities};
use crate::oracle::Run;
use crate::trace::{Disturbances, NEW, Rng, Step, Trace};

/// A service whose statuses are free text would have no end of them.
const MOST_CONDITIONS_OF_A_KIND: usize = 150;
const MOST_MISSES: u32 = 6;
const MOST_POSTPONEMENTS: u32 = 2;
const MOST_REMATCHES: u32 = 3;

/// The worst that most test cases have when they are first tried.
const FIRST_TRY_RANK: u32 = 2 + USUAL_DELAY;

pub struct Agenda<'a> {
    api: &'a ApiMap,
    variations: Vec<&'static dyn Variation>,
    pub disturbances: Disturbances,
    places: IndexMap<Condition, Place>,
    /// In this round, over all conditions in which the entity holds the same.
    tries: HashMap<(TestCase, Option<usize>), u32>,
    /// How often each has lacked what it needs.
    postponed: HashMap<TestCase, u32>,
    /// In this round: how often each race has been put back.
    rematches: HashMap<TestCase, u32>,
    /// By operation: its last step that succeeded with valid data.
    pub successes: HashMap<usize, Step>,
    /// By resource: the operation that last made one.
    pub makers: IndexMap<usize, usize>,
    /// By operation: the fewest writes of no plain use to it that have come before a success, and whose success that was.
    /// They are sent only once it has been refused.
    pub preludes: HashMap<usize, (Trace, Option<String>)>,
    /// The operations that have been refused whatever their data.
    pub refused: HashSet<usize>,
    /// By operation: who succeeded, where the entity's owner never has.
    pub deputies: HashMap<usize, Option<String>>,
    /// By operation: how many faults have followed it in this round.
    pub faults: HashMap<usize, u32>,
    pub oddities: Oddities,
    /// Since the last goal: the requests of the other traces, and of those with odd values.
    pub spent: [u64; 2],
    /// How far the odd values are behind their share.
    credit: i64,
    /// How often everything has been tried.
    pub rounds: u32,
    /// That of the map, when the places were found.
    version: usize,
}

struct Place {
    /// The last is the one to take.
    routes: Vec<Trace>,
    misses: u32,
    aimed: Vec<usize>,
    lists: Vec<usize>,
    /// Each with its variation's rank.
    open: Vec<(TestCase, u32)>,
    /// None of those ranks is lower.
    least: u32,
}

fn least_rank(open: &[(TestCase, u32)]) -> u32 {
    open.iter().map(|(_, rank)| *rank).min().unwrap_or(u32::MAX)
}

/// Where a trace is to go.
pub struct Goal {
    pub condition: Condition,
    pub route: Trace,
    /// Of the best test case there.
    pub rank: u32,
    /// For a trace of odd values: the operation whose turn it is.
    pub odd: Option<usize>,
}

/// A test case, with the condition that it was due in and the entity that is in that.
pub type Taken<'r> = (TestCase, Condition, Option<&'r Entity>);

impl<'a> Agenda<'a> {
    pub fn new(api: &'a ApiMap, variations: Vec<&'static dyn Variation>, disturbances: Disturbances) -> Self {
        let (places, tries, successes, makers, preludes, refused, deputies, faults, rounds) = Default::default();
        Self {
            api,
            variations,
            disturbances,
            places,
            tries,
            successes,
            makers,
            preludes,
            refused,
            deputies,
            faults,
            rounds,
            oddities: Oddities::default(),
            postponed: HashMap::new(),
            rematches: HashMap::new(),
            spent: [0; 2],
            credit: 0,
            version: api.resources.version(),
        }
    }

    pub fn variation(&self, case: TestCase) -> &'static dyn Variation {
        self.variations.get(case.variation).copied().unwrap_or(&Odd)
    }

    pub fn has_worked(&self, operation: usize) -> bool {
        self.successes.contains_key(&operation)
    }

    /// The delay of a test case that one condition is enough for.
    pub fn once(&self, case: TestCase, condition: Condition) -> Option<u32> {
        (self.has_worked(case.operation) && !self.tries.contains_key(&(case, condition.held()))).then_some(USUAL_DELAY)
    }

    /// What has been tried in many conditions comes last.
    fn rank(&self, case: TestCase, rank: u32, condition: Condition) -> Option<u32> {
        let tries = self.tries.get(&(case, condition.held())).copied().unwrap_or(0);
        let despair = if !self.has_worked(case.operation) && self.api.is_hopeless(case.operation) { 6 } else { 0 };
        Some(rank + despair + self.variation(case).delay(self, case, condition)? + (1 + tries).ilog2())
    }

    /// Of test cases with one rank, those that leave the entity as it is come first.
    fn harm(&self, case: TestCase) -> u8 {
        match self.api.operation(case.operation).1 {
            role if role.effect == Effect::Read => 0,
            _ if self.variation(case).should_be_refused() => 1,
            role if role.effect == Effect::Delete => 4,
            role if role.effect == Effect::Create || role.is_item => 2,
            _ => 3,
        }
    }

    fn discover(
        &mut self,
        condition: Condition,
        inventory: &Inventory,
        entity: Option<&Entity>,
        routes: Vec<Trace>,
        rng: &mut Rng,
    ) {
        let mut aimed = self.api.operations_near(entity);
        aimed.retain(|index| self.api.binding_to(*index, inventory, entity).is_some());
        let lists = entity.into_iter().flat_map(|entity| &self.api.resources.all[entity.resource].lists).copied();
        let lists = lists.filter(|list| self.api.offered.contains(list)).collect();
        let (index, _) =
            self.places.insert_full(condition, Place { routes, misses: 0, aimed, lists, open: Vec::new(), least: 0 });
        self.open(index, rng);
    }

    fn open(&mut self, index: usize, rng: &mut Rng) {
        let Some((&condition, Place { aimed, lists, open, misses, least, .. })) = self.places.get_index_mut(index)
        else {
            return;
        };
        (*open, *misses) = (Vec::new(), 0);
        for (place, &operation) in lists.iter().chain(&*aimed).enumerate() {
            let site = Site {
                api: self.api,
                operation,
                condition,
                is_list: place < lists.len(),
                aimed,
                disturbances: self.disturbances,
            };
            for (variation, own) in self.variations.iter().enumerate() {
                let cases = own.cases(&site, rng).into_iter();
                open.extend(cases.map(|choice| (TestCase { operation, variation, choice }, own.rank(&site))));
            }
        }
        *least = least_rank(open);
    }

    /// When all has been tried, it begins again with other data.
    pub fn goal(&mut self, rng: &mut Rng) -> Option<Goal> {
        if std::mem::replace(&mut self.version, self.api.resources.version()) != self.version {
            self.places.clear();
        }
        if self.places.is_empty() {
            self.discover(Condition::Start, &Inventory::default(), None, vec![Trace::new()], rng);
        }
        let best = self.best_goal();
        if let Some(goal) = self.odd_goal(best.as_ref().is_some_and(|it| it.rank > FIRST_TRY_RANK), rng) {
            return Some(goal);
        }
        if best.is_some() {
            return best;
        }

        self.rounds += 1;

        self.tries.clear();
        self.faults.clear();
        self.rematches.clear();
        (0..self.places.len()).for_each(|index| self.open(index, rng));
        self.best_goal()
    }

    fn best_goal(&self) -> Option<Goal> {
        let mut best: Option<(u32, &Condition, &Trace)> = None;
        for (condition, place) in &self.places {
            let may_be_better = best.is_none_or(|it| place.least < it.0);
            let Some(route) = place.routes.last().filter(|_| may_be_better) else { continue };
            for &(case, least) in &place.open {
                // A variation's own rank is the best that its test case can have, and most need no closer look.
                let is_better = |rank: u32| best.is_none_or(|it| rank < it.0);
                if is_better(least)
                    && let Some(rank) = self.rank(case, least, *condition).filter(|it| is_better(*it))
                {
                    best = Some((rank, condition, route));
                }
            }
        }
        let (rank, condition, route) = best?;
        Some(Goal { condition: *condition, route: route.clone(), rank, odd: None })
    }

    /// Odd values get a third of the requests. Until each has been tried, they get more than test cases that are repeats.
    fn odd_goal(&mut self, are_repeats: bool, rng: &mut Rng) -> Option<Goal> {
        let weight = if (are_repeats || self.rounds > 0) && self.oddities.passes == 0 { 3 } else { 1 };
        let [others, odd] = std::mem::take(&mut self.spent);
        self.credit += weight * others as i64 - 2 * odd as i64;
        if self.rounds == 0 && self.oddities.is_spent() {
            self.credit = 0;
        }
        if self.credit <= 0 || self.api.config.detect.forbids_odd_values {
            return None;
        }
        loop {
            let (operation, condition, tier) = self.oddities.next(self.api, rng)?;
            match self.places.get(&condition).and_then(|it| it.routes.last()) {
                Some(route) => {
                    return Some(Goal { condition, route: route.clone(), rank: tier.into(), odd: Some(operation) });
                }
                None => self.oddities.close(operation),
            }
        }
    }

    /// Takes an odd value of this operation if it can, or else of any, for some entity as it is now.
    pub fn take_odd<'r>(&mut self, run: &'r Run, worst: u32, preferred: usize) -> Option<Taken<'r>> {
        let present = present(self.api, run);
        let open = self.oddities.open().filter(|(.., tier)| u32::from(*tier) <= worst);
        let here = open.filter_map(|(operation, condition, tier)| {
            Some((operation, tier, present.iter().find(|it| it.0 == condition)?))
        });
        let is_delete = |operation: usize| self.api.operation(operation).1.effect == Effect::Delete;
        let (operation, _, &(condition, entity)) =
            here.min_by_key(|(operation, tier, _)| (*tier, *operation != preferred, is_delete(*operation)))?;
        Some((TestCase { operation, variation: usize::MAX, choice: self.oddities.take(operation) }, condition, entity))
    }

    /// Takes the best test case for some entity as it is now, unless that ranks above `worst`.
    pub fn take<'r>(&mut self, run: &'r Run, worst: u32, is_first: bool) -> Option<Taken<'r>> {
        let mut candidates = Vec::new();
        for (condition, entity) in present(self.api, run) {
            let open = self.places.get(&condition).into_iter().flat_map(|place| place.open.iter().enumerate());
            let mut least = worst;
            let ranked = open.filter_map(|(index, &(case, rank))| {
                if rank > least || !is_first && self.variation(case).must_come_first() {
                    return None;
                }
                let rank = self.rank(case, rank, condition)?;
                least = least.min(rank);
                Some(((rank, self.harm(case)), index))
            });
            candidates.extend(ranked.min().map(|(order, index)| (order, condition, index, entity)));
        }
        let (_, condition, index, entity) =
            candidates.into_iter().filter(|it| it.0.0 <= worst).min_by_key(|it| it.0.0)?;
        let place = &mut self.places[&condition];
        let (case, _) = place.open.remove(index);
        place.least = least_rank(&place.open);
        *self.tries.entry((case, condition.held())).or_default() += 1;
        Some((case, condition, entity))
    }

    /// Puts back a test case that lacked an entity, which some later success may show how to make.
    pub fn postpone(&mut self, case: TestCase, condition: Condition) {
        let count = self.postponed.entry(case).or_default();
        *count += 1;
        if let count @ ..=MOST_POSTPONEMENTS = *count {
            self.put_back(case, condition, 1 + count);
        }
    }

    /// Puts back a race that one request won and another lost. A check stands between them, and its window may be narrow.
    pub fn rematch(&mut self, case: TestCase, condition: Condition) {
        let count = self.rematches.entry(case).or_default();
        *count += 1;
        if *count <= MOST_REMATCHES {
            self.put_back(case, condition, 2);
        }
    }

    fn put_back(&mut self, case: TestCase, condition: Condition, rank: u32) {
        if let Some(place) = self.places.get_mut(&condition) {
            place.open.push((case, rank));
            place.least = place.least.min(rank);
            self.tries.remove(&(case, condition.held()));
        }
    }

    /// A route has not led there.
    pub fn miss(&mut self, condition: Condition) {
        if let Some(place) = self.places.get_mut(&condition) {
            place.routes.pop();
            place.misses += 1;
        }
    }

    /// Learns from a run's last step. Unless it `is_plain`, its data is the model for others only for want of any.
    pub fn note_outcome(&mut self, run: &Run, is_plain: bool) {
        let Some((record, earlier)) = run.records.split_last() else { return };
        if record.step.is_fault()
            && let Some(write) = earlier.last().and_then(Record::operation)
        {
            *self.faults.entry(write).or_default() += 1;
        }
        let is_valid = record.step.input.is_some() && !record.step.is_invalid() && !record.step.is_odd();
        let (Some(index), true) = (record.operation(), is_valid && record.is_ok()) else { return };
        let (is_first, step) = (!self.successes.contains_key(&index), &record.step);
        // For one that is aimed at an entity, that entity's condition does the same.
        if self.api.operation(index).1.needs.is_empty() {
            let own = Vec::from_iter(step.entities().filter_map(|name| run.inventory.named(name)));
            let is_needed =
                |made: &Entity| own.iter().any(|it| it.name == made.name || run.inventory.depends_on(it, made));
            let is_aside = |it: &&Record| {
                is_ambient(it) && !it.step.entities().filter_map(|name| run.inventory.named(name)).any(is_needed)
            };
            let ambient = Trace::from_iter(earlier.iter().filter(is_aside).map(|it| it.step.unchecked()));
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
            // A copy needs an original.
            let is_copy = |entity: &Entity| {
                run.inventory
                    .aimed_at(self.api.operation(index).1, &step.args)
                    .is_some_and(|it| it.resource == entity.resource && it.name != entity.name)
            };
            self.makers.extend(
                made.filter(|entity| entity.is_ours() && !is_copy(entity)).map(|entity| (entity.resource, index)),
            );
        }
    }

    /// Routes are kept only if they leave room for a test case within `longest` steps.
    pub fn note_conditions(&mut self, run: &Run, moved: &[Vec<String>], longest: usize, rng: &mut Rng) {
        for (condition, entity) in present(self.api, run) {
            let is_akin = |other: &&Condition| matches!(other, Condition::Alive(it, _) | Condition::Holding(it, ..) if entity.is_some_and(|entity| entity.resource == *it));
            let ways = || Vec::from_iter(routes(run, moved, entity).into_iter().filter(|route| route.len() < longest));
            match self.places.get(&condition) {
                Some(place) if place.routes.is_empty() && place.misses < MOST_MISSES => {
                    self.places[&condition].routes = ways()
                }
                Some(_) => {}
                None if is_akin(&&condition)
                    && self.places.keys().filter(is_akin).count() >= MOST_CONDITIONS_OF_A_KIND => {}
                None => self.discover(condition, &run.inventory, entity, ways(), rng),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::run;
    use crate::testing::notes::Notes;

    #[test]
    fn the_operations_near_an_entity_include_all_that_can_be_aimed_at_it() {
        for has_reset in [true, false] {
            let notes = Notes::new("", has_reset);
            let (api, inventory) = (notes.setup.api().unwrap(), run(&notes, "DELETE note4").inventory);
            assert_eq!(inventory.entities.len(), 6);
            for entity in inventory.entities.iter().map(Some).chain([None]) {
                let can_aim = |index: &usize| api.binding_to(*index, &inventory, entity).is_some();
                let near = api.operations_near(entity);
                assert!(near.len() < api.offered.len());
                let all = Vec::from_iter(api.offered.iter().copied().filter(can_aim));
                assert_eq!(Vec::from_iter(near.into_iter().filter(can_aim)), all);
            }
        }
    }
}
