//! Lets the planner choose a trace, and tells it of those that it did not.

use std::sync::{Arc, Mutex};

use base::error::Result;
use base::threads::lock;

use super::planner::memory::Planner;
use super::planner::walk::Walk;
use super::strategy_context::StrategyContext;
use crate::model::Model;
use crate::oracle::Run;
use crate::run::{Feedback, Scene, Setup, StepSource, Strategy, TracePlan, Turn};
use crate::trace::{Rng, Trace};

pub fn strategy<'a>(context: &StrategyContext<'a>) -> Option<Box<dyn Strategy + 'a>> {
    Some(Box::new(Planned { setup: context.setup, model: context.setup.model()?, planner: context.planner.clone()? }))
}

struct Planned<'a> {
    setup: &'a Setup,
    model: &'a Model,
    planner: Arc<Mutex<Planner>>,
}

impl Strategy for Planned<'_> {
    fn plan(&self, _: &mut Turn) -> Option<TracePlan<'_>> {
        Some(TracePlan::open(PlannedSteps { strategy: self, walk: None }))
    }

    fn observe(&self, feedback: &Feedback) -> Result<()> {
        match *feedback {
            Feedback::Trace { run, tag: None, .. } => lock(&self.planner).observe(self.setup, self.model, run)?,
            Feedback::Bug { id, state, choice, is_slow } => {
                lock(&self.planner).avoid(self.model, id, (state, choice), is_slow)
            }
            Feedback::Trace { .. } | Feedback::Step(_) => {}
        }
        Ok(())
    }
}

struct PlannedSteps<'a> {
    strategy: &'a Planned<'a>,
    /// It starts from the states that the reset has left.
    walk: Option<Walk>,
}

impl StepSource for PlannedSteps<'_> {
    fn next(&mut self, scene: &Scene, rng: &mut Rng) -> Result<Option<Trace>> {
        let Planned { setup, model, planner } = self.strategy;
        let walk = match &mut self.walk {
            Some(walk) => walk,
            none => none.insert(Walk::start(&mut lock(planner), model, scene.run, setup, rng)?),
        };
        Ok(walk.next(&mut lock(planner), model, rng)?.map(|choice| vec![model.choices[choice].step.clone()]))
    }

    fn observe(&mut self, scene: &Scene, was_sent: bool, rng: &mut Rng) -> Result<()> {
        let Planned { model, planner, .. } = self.strategy;
        let after = if was_sent { scene.run.records.last().map(|record| record.after.as_slice()) } else { None };
        self.walk.iter_mut().try_for_each(|walk| walk.learn(&mut lock(planner), model, after, rng))
    }

    fn go_on_from(&mut self, run: &Run) {
        self.walk.iter_mut().for_each(|walk| walk.go_on_from(run.now()));
    }
}
