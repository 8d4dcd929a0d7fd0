//! What the strategies are made from.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use base::error::Result;
use base::threads::lock;

use super::mutators::Mutator;
use super::planner::memory::Planner;
use crate::run::Setup;
use crate::search::settings::{Settings, StrategyKind};
use crate::trace::TraceFile;

pub struct StrategyContext<'a> {
    pub setup: &'a Setup,
    pub settings: Settings,
    pub stored: Arc<StoredTraces>,
    /// The built-in ones, and the caller's.
    pub mutators: Arc<[Box<dyn Mutator>]>,
    pub planner: Option<Arc<Mutex<Planner>>>,
}

impl StrategyContext<'_> {
    /// Whether the planner, the scheduler of nodes or the search for a cluster makes the traces that are no mutants.
    pub fn has_own_search(&self) -> bool {
        let is_scheduled = matches!(self.settings.strategy, StrategyKind::Planned | StrategyKind::Bursts);
        self.planner.is_some()
            || self.setup.config.cluster.is_some()
            || self.setup.config.nodes.is_some() && is_scheduled
    }
}

type StoredTrace = Result<(PathBuf, TraceFile)>;

/// Traces to run before any other, each read when its turn comes.
pub struct StoredTraces(Mutex<Box<dyn ExactSizeIterator<Item = StoredTrace> + Send>>);

impl StoredTraces {
    pub fn new(files: impl ExactSizeIterator<Item = StoredTrace> + Send + 'static) -> Self {
        Self(Mutex::new(Box::new(files)))
    }

    pub fn take(&self) -> Option<StoredTrace> {
        lock(&self.0).next()
    }

    pub fn left(&self) -> u64 {
        lock(&self.0).len() as u64
    }
}

impl Default for StoredTraces {
    fn default() -> Self {
        Self::new(std::iter::empty())
    }
}
