//! Gives test cases their share of a campaign's requests.

use std::sync::Mutex;

use base::error::Result;
use base::threads::lock;

use crate::run::{Feedback, Strategy, TestCases, TracePlan, Turn};
use crate::search::settings::StrategyKind;
use crate::search::sources::strategy_context::StrategyContext;

/// The percentage of the requests that they get until each has been made once, and after that.
const FIRST_SHARE: u64 = 80;
const LATER_SHARE: u64 = 55;

pub fn strategy<'a>(context: &StrategyContext<'a>) -> Option<Box<dyn Strategy + 'a>> {
    let StrategyContext { setup, settings, .. } = context;
    // Nothing else makes races and restarts where there is no model.
    let applies = settings.strategy == StrategyKind::Planned || settings.concurrency > 1 || settings.restarts;
    if !applies {
        return None;
    }
    let cases = setup.suite.as_ref()?.test_cases(settings.disturbances(), setup.config.max_steps())?;
    Some(Box::new(Share { cases, spent: Mutex::default() }))
}

struct Share<'a> {
    cases: Box<dyn TestCases + 'a>,
    /// The requests of all traces, and of its own.
    spent: Mutex<(u64, u64)>,
}

impl Strategy for Share<'_> {
    fn plan(&self, turn: &mut Turn) -> Option<TracePlan<'_>> {
        let ((all, own), share) =
            (*lock(&self.spent), if self.cases.rounds() == 0 { FIRST_SHARE } else { LATER_SHARE });
        if own * 100 <= all * share { self.cases.next(turn.rng) } else { None }
    }

    fn observe(&self, feedback: &Feedback) -> Result<()> {
        if let &Feedback::Trace { requests, tag, .. } = feedback {
            // A trace that sends nothing must not keep the turn for ever.
            let ((all, own), cost) = (&mut *lock(&self.spent), requests.max(1));
            (*all, *own) = (*all + cost, *own + if tag.is_some() { cost } else { 0 });
        }
        Ok(())
    }
}
