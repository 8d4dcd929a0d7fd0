//! The seam for oracles: what they are made from, and what a run asks of them.

use std::sync::Arc;
use std::time::Duration;

use base::error::Result;
use dyn_clone::DynClone;
use url::Url;

use super::mode::ReplayMode;
use super::trace_record::Run;
use crate::api::ApiMap;
use crate::config::Config;
use crate::drivers::Record;
use crate::model::{Model, Ruling};
use crate::trace::{Failure, Step};

/// What says which state the API is in.
pub enum StateSource {
    Model(Arc<Model>),
    /// A server that executes whole traces and judges nothing.
    CoverageOnly(Url),
    /// States are inferred from responses.
    Signatures,
}

/// All that an oracle can know before the first request.
pub struct Basis<'a> {
    pub config: &'a Arc<Config>,
    pub states: &'a StateSource,
    pub api: Option<&'a Arc<ApiMap>>,
}

/// The workers share it.
pub trait Oracle: Send + Sync {
    /// A judge for a trace that has just been reset. The first oracle also sets `run.start`.
    fn start(&self, run: &mut Run) -> Result<Box<dyn Judge>>;
}

/// Judges one trace. An exploration clones it where the trace branches.
pub trait Judge: DynClone + Send {
    /// Says which states follow a step, or each step of a group, which it may put in order. Only the first judge is
    /// asked, so its states are the run's coverage.
    fn follow(&mut self, _run: &mut Run, _sent: &mut Vec<Record>) -> Result<Ruling> {
        Ok(Ruling::PassedOver)
    }

    /// The same once an earlier record of the run has been given its answer.
    fn follow_late_answer(&mut self, _run: &mut Run, _index: usize) -> Result<Ruling> {
        Ok(Ruling::PassedOver)
    }

    /// What is wrong with the run's last record, which has no failure of its own.
    fn find_failure(&mut self, _run: &Run) -> Option<Failure> {
        None
    }

    /// Reads what it must know before a checked step goes out.
    fn read_before(&mut self, _run: &Run, _step: &Step, _probe: &mut dyn Probe) {}

    /// What reads show to be wrong after a checked step or group, which is the run's last `count` records.
    fn read_after(&mut self, _run: &mut Run, _count: usize, _probe: &mut dyn Probe) -> Vec<Failure> {
        Vec::new()
    }

    /// What other traces show to be wrong with one that is over, and has notes.
    fn check_trace(&mut self, _run: &Run, _probe: &mut dyn Probe) -> Option<Failure> {
        None
    }

    fn finish(&mut self, _run: &mut Run) -> Result<()> {
        Ok(())
    }
}

dyn_clone::clone_trait_object!(Judge);

/// Sends for a judge what is no step of the trace. `None` is an answer that cannot be judged.
pub trait Probe {
    /// The step has its real values.
    fn send(&mut self, step: &Step) -> Option<Record>;

    /// Runs a trace from a reset.
    fn replay(&mut self, trace: &[Step], mode: ReplayMode) -> Option<Run>;

    fn pause(&mut self, time: Duration);

    /// How many requests have gone out so far.
    fn sent(&self) -> u64;
}

/// An oracle that needs no memory of a trace, besides its run.
pub fn each_step(check: impl Fn(&Run) -> Option<Failure> + Send + Sync + 'static) -> Box<dyn Oracle> {
    Box::new(EachStep(Arc::new(check)))
}

struct EachStep<F>(Arc<F>);

impl<F> Clone for EachStep<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F: Fn(&Run) -> Option<Failure> + Send + Sync + 'static> Oracle for EachStep<F> {
    fn start(&self, _: &mut Run) -> Result<Box<dyn Judge>> {
        Ok(Box::new(self.clone()))
    }
}

impl<F: Fn(&Run) -> Option<Failure> + Send + Sync> Judge for EachStep<F> {
    fn find_failure(&mut self, run: &Run) -> Option<Failure> {
        self.0(run)
    }
}
