//! A cluster, as all workers share it. Each starts members of its own.

use std::sync::Arc;

use base::error::Result;

use super::caller;
use super::driver::ClusterDriver;
use crate::config::ClusterSettings;
use crate::drivers::driver::{Driver, Target};
use crate::drivers::http::HttpTarget;
use crate::trace::{ActionCounts, Fault};

pub struct ClusterTarget {
    /// What each member is by itself.
    pub service: HttpTarget,
    pub settings: Arc<ClusterSettings>,
}

impl Target for ClusterTarget {
    fn open(&self, worker: usize) -> Result<Box<dyn Driver>> {
        let HttpTarget { usage, shared, .. } = &self.service;
        let open = || ClusterDriver::open(usage.clone(), self.settings.clone(), shared.clone(), worker);
        Ok(Box::new(shared.waits.for_start.time(open)?))
    }

    fn describe(&self, action: &str) -> ActionCounts {
        self.service.describe(action)
    }

    fn endpoints(&self) -> Vec<String> {
        self.service.endpoints()
    }

    fn holds_back(&self, action: &str) -> bool {
        self.service.holds_back(action)
    }

    fn caveats(&self) -> Vec<String> {
        let (target, mut caveats) = (&self.service.usage.config.target, self.service.caveats());
        if target.openapi.is_some() {
            caveats.push("a cluster is checked only against its model, so `target.openapi` is not used".to_owned());
        }
        if target.ready.is_none() {
            caveats.push(
                "set `target.ready` to a request that needs a quorum, so that traces can wait for an election"
                    .to_owned(),
            );
        }
        caveats
    }

    fn can_inject(&self, fault: Fault) -> bool {
        caller::IS_SUPPORTED || !matches!(fault, Fault::Isolate | Fault::Split | Fault::Cut)
    }
}
