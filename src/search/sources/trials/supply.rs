//! Gives trials their share of a campaign's requests.

use std::sync::Mutex;

use super::agenda::Agenda;
use super::walk::Walk;
use crate::drivers::Operations;
use crate::error::Result;
use crate::search::settings::{Settings, Strategy};
use crate::search::sources::step_source::{News, Offer, Supply, Turn};
use crate::search::sources::supply_context::SupplyContext;
use crate::threads::lock;
use crate::trace::Rng;

/// The percentage of the requests that they get until each has been made once, and after that.
const FIRST_SHARE: u64 = 80;
const LATER_SHARE: u64 = 55;

pub fn supply<'a>(context: &SupplyContext<'a>) -> Option<Box<dyn Supply + 'a>> {
    let SupplyContext { setup, settings, .. } = context;
    // Nothing else makes races and restarts where there is no model.
    let applies = settings.strategy == Strategy::Planned || settings.concurrency > 1 || settings.restarts;
    let operations = setup.catalog.operations().filter(|_| applies)?;
    Some(Box::new(Trials::new(operations, settings, setup.config.max_steps())))
}

pub struct Trials<'a> {
    operations: &'a Operations,
    agenda: Mutex<Agenda<'a>>,
    concurrency: usize,
    longest: usize,
    /// The requests of all traces, and of its own.
    spent: Mutex<(u64, u64)>,
}

impl<'a> Trials<'a> {
    /// `longest` is the most steps in a trace.
    pub fn new(operations: &'a Operations, settings: &Settings, longest: usize) -> Self {
        let agenda = Mutex::new(Agenda::new(operations, settings.clone()));
        Self { operations, agenda, concurrency: settings.concurrency, longest, spent: Mutex::default() }
    }

    pub fn walk(&self, rng: &mut Rng) -> Option<Offer<'_>> {
        let goal = lock(&self.agenda).goal(rng)?;
        let walk = Walk::new(self.operations, &self.agenda, goal, (self.concurrency, self.longest));
        Some(Offer { is_open: false, ..Offer::open(walk) })
    }

    /// How often every trial has been made.
    pub fn rounds(&self) -> u32 {
        lock(&self.agenda).rounds
    }
}

impl Supply for Trials<'_> {
    fn offer(&self, turn: &mut Turn) -> Option<Offer<'_>> {
        let ((all, own), share) = (*lock(&self.spent), if self.rounds() == 0 { FIRST_SHARE } else { LATER_SHARE });
        (own * 100 <= all * share).then(|| self.walk(turn.rng))?
    }

    fn hear(&self, news: &News) -> Result<()> {
        if let &News::Trace { requests, tag, .. } = news {
            // A trace that sends nothing must not keep the turn for ever.
            let ((all, own), cost) = (&mut *lock(&self.spent), requests.max(1));
            (*all, *own) = (*all + cost, *own + if tag.is_some() { cost } else { 0 });
        }
        Ok(())
    }
}
