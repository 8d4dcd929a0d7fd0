//! The states that wait to be explored, and the order in which they are.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use crate::config::{ExploreSettings, Order};
use crate::trace::Trace;

#[derive(Clone, Default)]
pub struct Waiting {
    pub key: u64,
    pub path: Trace,
    /// Its steps, and the penalty for those that repeat.
    pub depth: f64,
}

pub struct Frontier {
    settings: ExploreSettings,
    open: VecDeque<Waiting>,
    /// In a hybrid search: the states in which some thing is as no thing has been before.
    promising: VecDeque<Waiting>,
    /// States that only a read tells from another, and second visits.
    later: VecDeque<Waiting>,
    visits: HashMap<u64, u32>,
    conditions: HashSet<u64>,
}

impl Frontier {
    pub fn new(settings: ExploreSettings, start: u64) -> Self {
        let visits = HashMap::from_iter([(start, 1)]);
        let open = VecDeque::from([Waiting { key: start, ..Waiting::default() }]);
        Self {
            settings,
            open,
            promising: VecDeque::new(),
            later: VecDeque::new(),
            visits,
            conditions: HashSet::default(),
        }
    }

    pub fn offer(&mut self, state: Waiting, conditions: &[u64], is_by_read: bool) {
        if state.depth >= self.settings.max_depth as f64 {
            return;
        }
        let visits = self.visits.entry(state.key).or_default();
        if *visits >= self.settings.max_cycle_visits.max(1) {
            return;
        }
        *visits += 1;
        let is_first = *visits == 1;
        let is_novel = conditions.iter().filter(|it| self.conditions.insert(**it)).count() > 0;
        let queue = match self.settings.strategy {
            _ if !is_first || is_by_read && !is_novel => &mut self.later,
            Order::Hybrid if is_novel => &mut self.promising,
            _ => &mut self.open,
        };
        queue.push_back(state);
    }

    /// A hybrid search takes what is promising; then the shallow states breadth first, and the rest depth first.
    pub fn take(&mut self) -> Option<Waiting> {
        let shallow = match self.settings.strategy {
            Order::Bfs => usize::MAX,
            Order::Dfs => 0,
            Order::Hybrid => self.settings.bfs_switch_depth,
        };
        let shallowest = self
            .open
            .iter()
            .enumerate()
            .min_by_key(|(_, state)| state.path.len())
            .filter(|(_, state)| state.path.len() < shallow);
        let place = shallowest.map_or(self.open.len().saturating_sub(1), |(place, _)| place);
        self.promising.pop_front().or_else(|| self.open.remove(place)).or_else(|| self.later.pop_front())
    }
}
