//! For each state of each coarse view: the shortest route to it, and how often traces have come by.

use std::sync::Arc;

use base::error::Result;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rand::RngExt;

use super::coarse_view::{Sketch, VIEWS};
use crate::oracle::Run;
use crate::run::Setup;
use crate::trace::{Json, Rng, Step, Trace};

/// In one view.
const MOST_CELLS: usize = 2_000;
/// Of this many cells, the best is taken.
const DRAWN: usize = 32;

pub struct Archive {
    names: Arc<[Arc<str>]>,
    views: Vec<IndexMap<u64, Cell, RandomState>>,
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
    /// The less, the better.
    fn cost(&self) -> usize {
        (self.visits as usize + 1) * (self.length + 3)
    }
}

impl Archive {
    pub fn new(names: Arc<[Arc<str>]>) -> Self {
        Self { names, views: (0..VIEWS).map(|_| IndexMap::default()).collect(), traces: 0 }
    }

    /// The run's first `known` steps were a route from here, of which only the end counts as a visit.
    pub fn note(&mut self, setup: &Setup, run: &Run, known: usize) -> Result<()> {
        self.traces += 1;
        // A route must leave room to go on, and one to a failure would only meet that again.
        let longest = run.sound_length().min(setup.config.max_steps() * 3 / 5);
        let (mut shown, mut improved, mut last) = (IndexMap::<_, _, RandomState>::default(), Vec::new(), None);
        for (record, length) in run.records[..longest].iter().zip(1..) {
            shown.extend(record.shown());
            let Some(state) = record.after.first().filter(|it| length >= known && last.replace(it.key) != Some(it.key))
            else {
                continue;
            };
            let of_model = setup.model().zip(state.model_state());
            let view = of_model.map(|(model, state)| model.space().light_view(state)).transpose()?.flatten();
            let view = view.unwrap_or_else(|| Json::from_iter(shown.iter().map(|(node, it)| (*node, (*it).clone()))));
            let sketch = Sketch::of(&[&view], &self.names, None);
            for (view, cells) in self.views.iter_mut().enumerate() {
                let entry = cells.entry(sketch.view(view));
                let place = entry.index();
                let cell =
                    entry.or_insert_with(|| Cell { trace: Arc::default(), length: usize::MAX, visits: 0, visitor: 0 });
                cell.visits = cell.visits.saturating_add(u32::from(cell.visitor != self.traces));
                cell.visitor = self.traces;
                if length < cell.length {
                    cell.length = length;
                    improved.push((view, place, length));
                }
            }
        }
        if let Some((.., length)) = improved.last() {
            let trace = Arc::from_iter(run.records[..*length].iter().map(|record| record.step.clone()));
            improved.iter().for_each(|(view, place, _)| self.views[*view][*place].trace = trace.clone());
        }
        for cells in self.views.iter_mut().filter(|cells| cells.len() > MOST_CELLS) {
            // The common ones must stay, or they would come back as rare.
            cells.sort_by_cached_key(|_, cell| cell.length / cell.visits as usize);
            cells.truncate(MOST_CELLS * 3 / 4);
        }
        Ok(())
    }

    /// The route to a state that is near, and rare in one of the views.
    pub fn choose(&self, rng: &mut Rng) -> Option<Trace> {
        let cells = &self.views[rng.random_range(0..VIEWS)];
        let drawn = (0..DRAWN.min(2 * cells.len())).map(|_| &cells[rng.random_range(0..cells.len())]);
        drawn.min_by_key(|cell| cell.cost()).map(|cell| cell.trace[..cell.length].to_vec())
    }
}
