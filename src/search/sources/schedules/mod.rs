//! The search for nodes: bursts, from a reset or from the end of the shortest route to a rare state.

mod archive;
mod bursts;
mod coarse_view;
mod experience;

use std::sync::Mutex;

use base::error::Result;
use base::threads::lock;
use rand::RngExt;

use super::strategy_context::StrategyContext;
use crate::run::{Feedback, Setup, Strategy, TracePlan, Turn};
use crate::search::settings::StrategyKind;
use archive::Archive;
use bursts::Bursts;
use experience::Experience;

/// The share of the traces that take a route from the archive.
const GOING_ON: f64 = 0.8;
/// The share of those that go on to the limit. Long ones reach more states, and short ones try more beginnings.
const LONG: f64 = 0.6;
/// The steps that follow the route in a short one, besides half as many as it has.
const TAIL: usize = 50;

pub fn strategy<'a>(context: &StrategyContext<'a>) -> Option<Box<dyn Strategy + 'a>> {
    let (setup, nodes) = (context.setup, context.setup.config.nodes.as_ref()?);
    let memory = match context.settings.strategy {
        StrategyKind::Planned => {
            Some(Memory { archive: Mutex::new(Archive::new(nodes.names.clone())), experience: Mutex::default() })
        }
        StrategyKind::Bursts => None,
        _ => return None,
    };
    Some(Box::new(Schedules { setup, memory }))
}

struct Schedules<'a> {
    setup: &'a Setup,
    /// `None` for the search with no feedback.
    memory: Option<Memory>,
}

struct Memory {
    archive: Mutex<Archive>,
    experience: Mutex<Experience>,
}

impl Strategy for Schedules<'_> {
    fn plan(&self, turn: &mut Turn) -> Option<TracePlan<'_>> {
        let (memory, most) = (self.memory.as_ref(), self.setup.config.max_steps());
        let going_on = memory.filter(|_| turn.rng.random_bool(GOING_ON));
        let route = going_on.and_then(|memory| lock(&memory.archive).choose(turn.rng)).unwrap_or_default();
        let tag = route.len();
        let is_long = route.is_empty() || turn.rng.random_bool(LONG);
        let length = if is_long { most } else { most.min(route.len() * 3 / 2 + TAIL) };
        let steps = Box::new(Bursts::new(route, length, memory.map(|memory| &memory.experience), turn.rng));
        Some(TracePlan { steps, is_open: false, tag, is_stored: false })
    }

    fn observe(&self, feedback: &Feedback) -> Result<()> {
        match (feedback, &self.memory) {
            (Feedback::Trace { run, tag, .. }, Some(memory)) => {
                lock(&memory.archive).note(self.setup, run, tag.unwrap_or(0))
            }
            _ => Ok(()),
        }
    }
}
