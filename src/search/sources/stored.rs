//! Runs the traces of the corpus, before any other.

use std::sync::Arc;

use super::step_source::{Offer, Supply, Turn};
use super::supply_context::{StoredTraces, SupplyContext};
use crate::run::Setup;

pub fn supply<'a>(context: &SupplyContext<'a>) -> Option<Box<dyn Supply + 'a>> {
    Some(Box::new(Stored { setup: context.setup, traces: context.stored.clone() }))
}

struct Stored<'a> {
    setup: &'a Setup,
    traces: Arc<StoredTraces>,
}

impl Supply for Stored<'_> {
    /// A damaged or stale file is named, and the others still run.
    fn offer(&self, turn: &mut Turn) -> Option<Offer<'_>> {
        loop {
            turn.warnings.push(match self.traces.take()? {
                Ok((path, trace)) => match self.setup.objection(&trace) {
                    Some(objection) => format!("{} is stale: {objection}", path.display()),
                    None => return Some(Offer { is_stored: true, ..Offer::fixed(&trace, usize::MAX) }),
                },
                Err(damage) => damage.to_string(),
            });
        }
    }
}
