//! For each state of the coarse view: the shortest route to it, and how often traces have come by.

use std::sync::Arc;

use base::error::Result;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rand::RngExt;

use super::coarse_view::{Grain, coarse};
use super::knob;
use crate::oracle::Run;
use crate::run::Setup;
use crate::trace::{Json, Rng, Step, Trace};

const MOST_CELLS: usize = 20_000;
const MOST_KNOWN: usize = 400_000;

pub struct Archive {
    names: Arc<[Arc<str>]>,
    cells: IndexMap<u64, Cell, RandomState>,
    /// For a state's key, its cell.
    known: HashMap<u64, u64>,
    traces: u64,
}

struct Cell {
    /// The route is the first `length` steps.
    trace: Arc<[Step]>,
    length: usize,
    visits: u32,
    /// The number of the last trace that came by.
    visitor: u64,
}

impl Cell {
    fn cost(&self) -> f64 {
        (f64::from(self.visits) + knob("V", 1.0)) * (self.length as f64 + knob("L", 20.0))
    }
}

impl Archive {
    pub fn new(names: Arc<[Arc<str>]>) -> Self {
        Self { names, cells: IndexMap::default(), known: HashMap::default(), traces: 0 }
    }

    pub fn note(&mut self, setup: &Setup, run: &Run) -> Result<()> {
        self.traces += 1;
        if self.known.len() > MOST_KNOWN {
            self.known.clear();
        }
        // A route must leave room to go on, and one to a failure would only meet that again.
        let longest = run.sound_length().min((setup.config.max_steps() as f64 * knob("LONG", 0.5)) as usize);
        let (mut shown, mut improved) = (IndexMap::new(), Vec::new());
        for (record, length) in run.records[..longest].iter().zip(1..) {
            shown.extend(record.shown());
            let Some(state) = record.after.first() else { continue };
            let key = match self.known.get(&state.key) {
                Some(key) => *key,
                None => {
                    let of_model = setup.model().zip(state.model_state());
                    let view = of_model.map(|(model, state)| model.space().light_view(state)).transpose()?.flatten();
                    let view =
                        view.unwrap_or_else(|| Json::from_iter(shown.iter().map(|(node, it)| (*node, (*it).clone()))));
                    let grain = if knob("G", 0.0) > 0.0 { Grain::Outer } else { Grain::Ranks };
                    *self.known.entry(state.key).or_insert(coarse(&[&view], &self.names, None, grain))
                }
            };
            let unvisited = || Cell { trace: Arc::default(), length: usize::MAX, visits: 0, visitor: 0 };
            let cell = self.cells.entry(key).or_insert_with(unvisited);
            cell.visits = cell.visits.saturating_add(u32::from(cell.visitor != self.traces));
            cell.visitor = self.traces;
            if length < cell.length {
                cell.length = length;
                improved.push((key, length));
            }
        }
        if let Some((_, length)) = improved.last() {
            let trace = Arc::from_iter(run.records[..*length].iter().map(|record| record.step.clone()));
            improved.iter().for_each(|(key, _)| self.cells[key].trace = trace.clone());
        }
        if self.cells.len() > MOST_CELLS {
            // The common ones must stay, or they would come back as rare.
            self.cells.sort_by_cached_key(|_, cell| cell.length / cell.visits as usize);
            self.cells.truncate(MOST_CELLS * 3 / 4);
        }
        Ok(())
    }

    /// The route to a state that is rare and near.
    pub fn choose(&mut self, rng: &mut Rng) -> Option<Trace> {
        let drawn = (0..(knob("DRAWN", 8.0) as usize).min(self.cells.len()))
            .map(|_| &self.cells[rng.random_range(0..self.cells.len())]);
        drawn.min_by(|a, b| a.cost().total_cmp(&b.cost())).map(|cell| cell.trace[..cell.length].to_vec())
    }
}
