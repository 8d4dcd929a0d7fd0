//! Runs the traces that the target asks for, to follow up what earlier ones have shown.

use super::strategy_context::StrategyContext;
use crate::drivers::Target;
use crate::run::{Strategy, TracePlan, Turn};

pub fn strategy<'a>(context: &StrategyContext<'a>) -> Option<Box<dyn Strategy + 'a>> {
    Some(Box::new(Leads(&*context.setup.target)))
}

struct Leads<'a>(&'a dyn Target);

impl Strategy for Leads<'_> {
    fn plan(&self, _: &mut Turn) -> Option<TracePlan<'_>> {
        self.0.take_lead().map(|trace| TracePlan::fixed(&trace, usize::MAX))
    }
}
