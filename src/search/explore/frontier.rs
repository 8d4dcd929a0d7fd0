//! The states that wait to be explored, and the order in which they are.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::agenda::Agenda;
use crate::config::{ExploreSettings, Order};
use crate::trace::Trace;

/// A state's key, and how often it has been offered before.
pub type Visit = (u64, u32);

#[derive(Clone, Default)]
pub struct Waiting {
    pub key: u64,
    /// The path to the state before it, and one step.
    pub path: Trace,
    /// The way that it was really reached, if that was another.
    pub long_path: Option<Trace>,
    /// Its steps, and the penalty for those that repeat.
    pub depth: f64,
    /// A hash of the entities' names. Only a trace that has the same can take its steps.
    pub names: u64,
    pub agenda: Option<Agenda>,
}

impl Waiting {
    pub fn is_done(&self) -> bool {
        self.agenda.as_ref().is_some_and(Agenda::is_done)
    }
}

pub struct Frontier {
    settings: ExploreSettings,
    /// All that have steps left to try.
    states: HashMap<Visit, Waiting>,
    /// Those that were taken, and are finished before any other.
    begun: VecDeque<Visit>,
    /// Each with the length of its path.
    open: VecDeque<(Visit, usize)>,
    /// In a hybrid search: the states in which some entity is as no entity has been before.
    promising: VecDeque<Visit>,
    /// States that only a read tells from another, and second visits.
    later: VecDeque<Visit>,
    visits: HashMap<u64, u32>,
    conditions: HashSet<u64>,
}

impl Frontier {
    pub fn new(settings: ExploreSettings, start: Waiting) -> Self {
        let (states, begun, open, promising, later, visits, conditions) = Default::default();
        let mut frontier = Self { settings, states, begun, open, promising, later, visits, conditions };
        frontier.offer(start, &[], false);
        frontier
    }

    /// The visit that an offer of this state would be.
    fn next_visit(&self, state: &Waiting) -> Option<Visit> {
        let visits = self.visits.get(&state.key).copied().unwrap_or(0);
        let is_near = state.path.is_empty() || state.depth < self.settings.max_depth as f64;
        (is_near && visits < self.settings.max_cycle_visits.max(1)).then_some((state.key, visits))
    }

    pub fn offer(&mut self, state: Waiting, conditions: &[u64], is_by_read: bool) {
        let first = self.states.get_mut(&(state.key, 0));
        if let Some(known) = first.filter(|known| known.names == state.names && state.depth < known.depth) {
            *known = Waiting { agenda: known.agenda.take(), ..state };
            return;
        }
        let Some(visit @ (key, earlier)) = self.next_visit(&state) else { return };
        self.visits.insert(key, earlier + 1);
        let is_novel = conditions.iter().filter(|it| self.conditions.insert(**it)).count() > 0;
        match self.settings.strategy {
            _ if earlier > 0 || is_by_read && !is_novel => self.later.push_back(visit),
            Order::Hybrid if is_novel => self.promising.push_back(visit),
            _ => self.open.push_back((visit, state.path.len())),
        }
        self.states.insert(visit, state);
    }

    /// For a trace that has arrived in a state: the visits in which it could go on, the earliest first.
    pub fn visits_for<'a>(&'a self, arrived: &'a Waiting) -> impl Iterator<Item = (Visit, &'a Waiting)> {
        let visits = self.visits.get(&arrived.key).copied().unwrap_or(0);
        let known = (0..visits).filter_map(|earlier| self.states.get_key_value(&(arrived.key, earlier)));
        let known = known.map(|(visit, state)| (*visit, state));
        known.chain(self.next_visit(arrived).map(|visit| (visit, arrived)))
    }

    /// Takes what a worker has done in a state. Says whether every step has been tried there now.
    pub fn update(&mut self, visit: Visit, worked: Waiting) -> bool {
        let Some(state) = self.states.get_mut(&visit).filter(|state| state.names == worked.names) else { return false };
        state.agenda = state.agenda.take().into_iter().chain(worked.agenda).max_by_key(|it| (it.is_done(), it.tried));
        if worked.depth <= state.depth {
            (state.path, state.long_path, state.depth) = (worked.path, worked.long_path, worked.depth);
        }
        state.is_done() && self.states.remove(&visit).is_some()
    }

    pub fn give_up(&mut self, visit: Visit) {
        self.states.remove(&visit);
    }

    /// The states for one round.
    pub fn take(&mut self, most: usize) -> Vec<(Visit, Waiting)> {
        self.begun.retain(|visit| self.states.contains_key(visit));
        while self.begun.len() < most
            && let Some(visit) = self.next()
        {
            self.begun.extend(self.states.contains_key(&visit).then_some(visit));
        }
        self.begun.iter().map(|visit| (*visit, self.states[visit].clone())).collect()
    }

    /// A hybrid search takes what is promising; then the shallow states breadth first, and the rest depth first.
    fn next(&mut self) -> Option<Visit> {
        let shallow = match self.settings.strategy {
            Order::Bfs => usize::MAX,
            Order::Dfs => 0,
            Order::Hybrid => self.settings.bfs_switch_depth,
        };
        let shallowest = self.open.iter().enumerate().min_by_key(|(_, it)| it.1).filter(|(_, it)| it.1 < shallow);
        let place = shallowest.map_or(self.open.len().saturating_sub(1), |(place, _)| place);
        self.promising.pop_front().or_else(|| Some(self.open.remove(place)?.0)).or_else(|| self.later.pop_front())
    }
}
