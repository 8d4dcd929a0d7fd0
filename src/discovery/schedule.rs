//! The order in which operations are tried, and when those that failed are come back to.

use std::sync::{Arc, Mutex};

use base::threads::lock;
use itertools::Itertools;

use super::session::{Notes, Session};
use crate::api::{ApiMap, Effect, Evidence};
use crate::run::{Bench, Discovery, Obstacle, Over};
use crate::trace::{Class, Fact, Rng};

/// The requests that one operation may take in the first round, and in each later one. Others wait for a create.
const FIRST_TRIES: u32 = 6;
const LATER_TRIES: u32 = 16;
const TRIES_OF_A_CREATE: u32 = 40;
const MOST_ROUNDS: u32 = 8;

pub struct ApiDiscovery {
    api: Arc<ApiMap>,
    notes: Mutex<Notes>,
}

impl ApiDiscovery {
    pub fn new(api: &Arc<ApiMap>) -> Self {
        Self { api: api.clone(), notes: Mutex::default() }
    }
}

impl Discovery for ApiDiscovery {
    fn is_due(&self, requests: u64) -> bool {
        self.notes.try_lock().is_ok_and(|notes| requests >= notes.due_at)
    }

    fn discover(&self, bench: &mut dyn Bench, rng: &mut Rng) -> Result<(), Over> {
        let notes = &mut *lock(&self.notes);
        notes.due_at = u64::MAX;
        let mut session = Session { api: &self.api, notes, bench, rng };
        if session.notes.rounds == 0 {
            session.round()?;
            session.learn_field_keys()?;
        }
        if session.is_anything_left() {
            session.round()?;
        }
        session.note_what_is_unmade();
        session.note_what_is_hopeless();
        if session.is_anything_left() && session.notes.rounds < MOST_ROUNDS {
            session.notes.due_at = 2 * session.bench.requests();
        }
        Ok(())
    }

    fn obstacle(&self, action: &str) -> Option<Obstacle> {
        let (api, notes) = (&*self.api, lock(&self.notes));
        let index = api.place(action)?;
        let Some(lacked) = notes.lack(api, index) else {
            return notes.searches.get(&index)?.refusal.clone();
        };
        // The cause is the first create on the way that has all that it needs.
        let further = |resource: &usize| notes.lack(api, api.maker_of(*resource)?);
        let root = std::iter::successors(Some(lacked), further).take(8).last()?;
        let maker = api.maker_of(root).map(|maker| api.operation(maker).0.name.to_string());
        Some(Obstacle::Waits { noun: api.resources.all[root].noun.clone(), maker })
    }
}

impl Session<'_> {
    fn is_open(&self, index: usize) -> bool {
        !self.notes.working.contains_key(&index) && self.notes.searches.get(&index).is_none_or(|it| !it.is_hopeless)
    }

    /// The search may have got one to succeed meanwhile, as when an entity had to be in some state.
    fn is_anything_left(&self) -> bool {
        self.api.offered.iter().any(|index| self.is_open(*index) && !self.api.observations().succeeded.contains(index))
    }

    /// Tries each operation that has not succeeded, those first that may give the others what they need.
    fn round(&mut self) -> Result<(), Over> {
        let is_first = self.notes.rounds == 0;
        self.notes.rounds += 1;
        let mut tried = vec![false; self.api.document.operations.len()];
        let tables = self.api.lookup_tables();
        loop {
            let is_left = |index: &usize| {
                !tried[*index]
                    && self.is_open(*index)
                    && (is_first || !self.api.observations().succeeded.contains(index))
            };
            let turns = Vec::from_iter(
                self.api
                    .offered
                    .iter()
                    .copied()
                    .filter(is_left)
                    .map(|it| (if tables.contains(&it) { (0, -1) } else { self.turn_of(it, &tried) }, it)),
            );
            let next = turns.into_iter().min_set_by_key(|(turn, _)| *turn);
            if next.is_empty() {
                break;
            }
            for (_, index) in next {
                tried[index] = true;
                self.work_on(index, self.tries_for(index, is_first))?;
            }
        }
        Ok(())
    }

    fn tries_for(&self, index: usize, is_first_round: bool) -> u32 {
        let is_waiting = self.notes.lack(self.api, index).is_some_and(|it| self.api.maker_of(it).is_some());
        match self.api.operation(index).1.effect {
            _ if self.bench.is_short() || is_waiting && is_first_round => 1,
            _ if is_waiting => 3,
            Effect::Create => TRIES_OF_A_CREATE,
            _ if is_first_round => FIRST_TRIES,
            _ => LATER_TRIES,
        }
    }

    /// Tells the search which operations are seldom worth a request. A state that it reaches will not help them.
    fn note_what_is_hopeless(&self) {
        let is_hopeless = |index: &usize| match self.notes.searches.get(index).and_then(|it| it.refusal.as_ref()) {
            _ if self.notes.working.contains_key(index) => false,
            Some(Obstacle::Refusal { answer, .. }) => {
                matches!(answer.code, Some(405 | 501))
                    || answer.class == Class::Invalid && self.notes.searches[index].has_run_long()
            }
            _ => false,
        };
        self.api.observations().hopeless = self.api.offered.iter().copied().filter(is_hopeless).collect();
    }

    /// Whether a field is named for a resource whose create has yet to be tried.
    fn refers_ahead(&self, index: usize, tried: &[bool], is_required: bool) -> bool {
        let api = self.api;
        let named = api
            .list_options(index)
            .iter()
            .filter(|it| it.is_required == is_required)
            .filter_map(|it| api.resources.noun_named(&it.name));
        let resources = named.flat_map(|noun| api.resources.all.iter().positions(move |it| it.noun == noun));
        resources
            .filter_map(|it| api.maker_of(it))
            .any(|maker| maker != index && !tried[maker] && !self.notes.working.contains_key(&maker))
    }

    fn turn_of(&self, index: usize, tried: &[bool]) -> (u8, isize) {
        let (operation, role) = self.api.operation(index);
        let depth = role.needs.len() as isize;
        let lacks = self.notes.lack(self.api, index).is_some();
        match role.effect {
            _ if role.purposes.is_disruptive || role.purposes.ends_session => (9, 0),
            Effect::Delete => (8, -depth),
            // Where no create makes a resource, its list is what finds one.
            Effect::Read
                if !lacks
                    && role.collection.is_some_and(|it| {
                        self.api.resources.all[it].is_addressed && self.api.maker_of(it).is_none()
                    }) =>
            {
                (0, -1)
            }
            Effect::Create if !lacks && self.refers_ahead(index, tried, true) => (0, depth + 16),
            Effect::Create if !lacks => (0, depth + if self.refers_ahead(index, tried, false) { 8 } else { 0 }),
            Effect::Read if !lacks => (if role.collection.is_some() { 2 } else { 1 }, depth),
            Effect::Update if !lacks => (if role.is_item { 3 } else { 4 }, depth),
            Effect::Update if role.is_item && operation.method == "PUT" => (5, depth),
            Effect::Read => (6, depth),
            _ => (7, depth),
        }
    }

    fn note_what_is_unmade(&self) {
        let api = self.api;
        for (resource, supplier) in self.notes.suppliers.iter().filter(|_| !api.config.target.reset.wipes()) {
            if api.operation(*supplier).1.effect == Effect::Read
                && api.resources.roles.iter().any(|it| it.makes(*resource))
            {
                let fact = Fact::Unmade { resource: api.resources.all[*resource].path.to_string() };
                api.learn(fact, Evidence::Observed, "no create of one succeeded");
            }
        }
    }
}
