//! The search for a cluster: episodes of a fault, with writes on one side of it and reads on the other.

mod episodes;
mod script;

use std::sync::Mutex;

use super::strategy_context::StrategyContext;
use crate::run::{Setup, Strategy, TracePlan, Turn};
use crate::search::settings::StrategyKind;
use crate::trace::Trace;
use crate::trace::cluster::FaultKind;
pub use episodes::{Episodes, Tried};

pub fn strategy<'a>(context: &StrategyContext<'a>) -> Option<Box<dyn Strategy + 'a>> {
    let StrategyContext { setup, settings, .. } = context;
    setup.config.cluster.as_ref()?;
    let tried = (settings.strategy != StrategyKind::Random).then(Mutex::default);
    Some(Box::new(FaultSearch { setup, kinds: settings.faults.clone(), tried }))
}

struct FaultSearch<'a> {
    setup: &'a Setup,
    kinds: Vec<FaultKind>,
    /// `None` for the search with no feedback.
    tried: Option<Mutex<Tried>>,
}

impl Strategy for FaultSearch<'_> {
    fn plan(&self, turn: &mut Turn) -> Option<TracePlan<'_>> {
        let steps = Box::new(Episodes::new(self.setup, &self.kinds, self.tried.as_ref(), Trace::new(), turn.rng)?);
        Some(TracePlan { steps, is_open: false, tag: 0, is_stored: false })
    }
}
