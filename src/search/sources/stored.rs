//! Runs the traces of the corpus, before any other.

use std::sync::Arc;

use super::strategy_context::{StoredTraces, StrategyContext};
use crate::run::{Setup, Strategy, TracePlan, Turn};

pub fn strategy<'a>(context: &StrategyContext<'a>) -> Option<Box<dyn Strategy + 'a>> {
    Some(Box::new(Stored { setup: context.setup, traces: context.stored.clone() }))
}

struct Stored<'a> {
    setup: &'a Setup,
    traces: Arc<StoredTraces>,
}

impl Strategy for Stored<'_> {
    /// A damaged or stale file is named, and the others still run.
    fn plan(&self, turn: &mut Turn) -> Option<TracePlan<'_>> {
        loop {
            turn.warnings.push(match self.traces.take()? {
                Ok((path, file)) => match self.setup.adopt(&file) {
                    Some(objection) => format!("{} is stale: {objection}", path.display()),
                    None => return Some(TracePlan { is_stored: true, ..TracePlan::fixed(&file.steps, usize::MAX) }),
                },
                Err(damage) => damage.to_string(),
            });
        }
    }
}
