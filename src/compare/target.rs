//! Two versions of a service, as all workers share them.

use std::sync::{Arc, Mutex};

use base::error::Result;
use base::stop::Stop;
use base::threads::lock;

use super::driver::ComparingDriver;
use super::noise::Noise;
use crate::api::ApiMap;
use crate::drivers::http::{Handle, HttpDriver, HttpTarget};
use crate::drivers::{Driver, Target};
use crate::oracle::{Basis, Oracle, StateSource, oracles};
use crate::trace::{ActionCounts, Fact, Fault, Step, Trace};

pub struct ComparedTarget(Arc<Versions>);

pub(super) struct Versions {
    pub old: HttpTarget,
    /// `None` where both are one running service.
    pub new: Option<HttpTarget>,
    /// The old version's. Both are sent what a client of that one would send.
    pub api: Option<Arc<ApiMap>>,
    pub signatures: Box<dyn Oracle>,
    pub wipes: bool,
    pub noise: Mutex<Noise>,
    pub stop: Stop,
}

impl Versions {
    /// Whether there can be a second instance of the old version.
    pub fn has_control(&self) -> bool {
        self.old.shared.starts_target(&self.old.usage.config) && self.old.keeps_workers_apart()
    }

    pub fn open_control(&self, worker: usize) -> Result<Option<Box<dyn Driver>>> {
        let HttpTarget { usage, shared, .. } = &self.old;
        if !self.has_control() {
            return Ok(None);
        }
        let handle = Handle::open(usage.config.clone(), shared.clone(), format!("{worker}-again"))?;
        Ok(Some(Box::new(HttpDriver::new(handle, usage.clone()))))
    }
}

impl ComparedTarget {
    pub fn new(old: HttpTarget, new: Option<HttpTarget>) -> Self {
        let (config, api) = (&old.usage.config, old.usage.api.clone());
        let signatures = oracles(&Basis { config, states: &StateSource::Signatures, api: api.as_ref() }).swap_remove(0);
        let (wipes, stop) = (config.target.reset.wipes(), old.shared.stop.clone());
        Self(Arc::new(Versions { old, new, api, signatures, wipes, noise: Mutex::default(), stop }))
    }

    pub fn old(&self) -> &HttpTarget {
        &self.0.old
    }

    fn both(&self) -> impl Iterator<Item = &HttpTarget> {
        [&self.0.old].into_iter().chain(&self.0.new)
    }
}

impl Target for ComparedTarget {
    fn open(&self, worker: usize) -> Result<Box<dyn Driver>> {
        Ok(Box::new(ComparingDriver::open(self.0.clone(), worker)?))
    }

    fn describe(&self, action: &str) -> ActionCounts {
        self.old().describe(action)
    }

    fn endpoints(&self) -> Vec<String> {
        self.old().endpoints()
    }

    fn holds_back(&self, action: &str) -> bool {
        self.both().any(|it| it.holds_back(action))
    }

    fn caveats(&self) -> Vec<String> {
        let shared_data =
            "with no reset on both sides, bodies are compared only where they show what the trace has made";
        self.old().caveats().into_iter().chain((!self.0.wipes).then(|| shared_data.to_owned())).collect()
    }

    fn can_inject(&self, fault: Fault) -> bool {
        self.both().all(|it| it.can_inject(fault))
    }

    fn facts_for(&self, trace: &[Step]) -> Vec<Fact> {
        self.old().facts_for(trace)
    }

    fn adopt(&self, facts: &[Fact]) {
        self.old().adopt(facts);
    }

    fn keeps_workers_apart(&self) -> bool {
        self.both().all(Target::keeps_workers_apart)
    }

    fn take_lead(&self) -> Option<Trace> {
        lock(&self.0.noise).take_lead()
    }
}
