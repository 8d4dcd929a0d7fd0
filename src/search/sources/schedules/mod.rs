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

pub fn knob(name: &'static str, usual: f64) -> f64 {
    static ALL: std::sync::LazyLock<foldhash::HashMap<String, f64>> = std::sync::LazyLock::new(|| {
        std::env::vars().filter_map(|(k, v)| Some((k.strip_prefix("K_")?.to_owned(), v.parse().ok()?))).collect()
    });
    ALL.get(name).copied().unwrap_or(usual)
}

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
        let going_on = memory.filter(|_| turn.rng.random_bool(knob("GO", 0.8)));
        let route = going_on.and_then(|memory| lock(&memory.archive).choose(turn.rng)).unwrap_or_default();
        let length = if route.is_empty() {
            most
        } else {
            most.min(route.len() + (route.len() as f64 * knob("TM", 1.0) + knob("TAIL", 60.0)) as usize)
        };
        let steps = Box::new(Bursts::new(
            route,
            length,
            memory.filter(|_| knob("EXP", 1.0) > 0.0).map(|memory| &memory.experience),
            turn.rng,
        ));
        Some(TracePlan { steps, is_open: false, tag: 0, is_stored: false })
    }

    fn observe(&self, feedback: &Feedback) -> Result<()> {
        match (feedback, &self.memory) {
            (Feedback::Trace { run, .. }, Some(memory)) => lock(&memory.archive).note(self.setup, run),
            _ => Ok(()),
        }
    }
}
