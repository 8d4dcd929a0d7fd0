//! Gives test cases their share of a campaign's requests.

use std::sync::Mutex;

use super::agenda::Agenda;
use super::walk::Walk;
use crate::drivers::ApiMap;
use crate::error::Result;
use crate::search::settings::{Settings, StrategyKind};
use crate::search::sources::step_source::{Feedback, Plan, Strategy, Turn};
use crate::search::sources::strategy_context::StrategyContext;
use crate::threads::lock;
use crate::trace::Rng;

/// The percentage of the requests that they get until each has been made once, and after that.
const FIRST_SHARE: u64 = 80;
const LATER_SHARE: u64 = 55;

pub fn strategy<'a>(context: &StrategyContext<'a>) -> Option<Box<dyn Strategy + 'a>> {
    let StrategyContext { setup, settings, .. } = context;
    // Nothing else makes races and restarts where there is no model.
    let applies = settings.strategy == StrategyKind::Planned || settings.concurrency > 1 || settings.restarts;
    let api = setup.catalog.api().filter(|_| applies)?;
    Some(Box::new(TestCases::new(api, settings, setup.config.max_steps())))
}

pub struct TestCases<'a> {
    api: &'a ApiMap,
    agenda: Mutex<Agenda<'a>>,
    concurrency: usize,
    longest: usize,
    /// The requests of all traces, and of its own.
    spent: Mutex<(u64, u64)>,
}

impl<'a> TestCases<'a> {
    /// `longest` is the most steps in a trace.
    pub fn new(api: &'a ApiMap, settings: &Settings, longest: usize) -> Self {
        let agenda = Mutex::new(Agenda::new(api, settings.clone()));
        Self { api, agenda, concurrency: settings.concurrency, longest, spent: Mutex::default() }
    }

    pub fn walk(&self, rng: &mut Rng) -> Option<Plan<'_>> {
        let goal = lock(&self.agenda).goal(rng)?;
        let walk = Walk::new(self.api, &self.agenda, goal, (self.concurrency, self.longest));
        Some(Plan { is_open: false, ..Plan::open(walk) })
    }

    /// How often every test case has been made.
    pub fn rounds(&self) -> u32 {
        lock(&self.agenda).rounds
    }
}

impl Strategy for TestCases<'_> {
    fn plan(&self, turn: &mut Turn) -> Option<Plan<'_>> {
        let ((all, own), share) = (*lock(&self.spent), if self.rounds() == 0 { FIRST_SHARE } else { LATER_SHARE });
        (own * 100 <= all * share).then(|| self.walk(turn.rng))?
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
