//! An HTTP service, as all workers share it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base::error::Result;
use base::threads::lock;
use indexmap::IndexSet;
use itertools::Itertools;

use super::driver::HttpDriver;
use super::handle::Handle;
use super::usage::ApiUsage;
use crate::api::{ALLOWING, Evidence, Hold, role_of};
use crate::config::{Config, Reset};
use crate::drivers::driver::{Driver, Target};
use crate::drivers::shared::SharedTarget;
use crate::openapi::Operation;
use crate::trace::{ActionCounts, ActionRole, Fact, Fault, Step};

pub struct HttpTarget {
    pub usage: Arc<ApiUsage>,
    pub shared: Arc<SharedTarget>,
    /// The one that fetched the document, until the first worker takes it.
    pub opened: Mutex<Option<Handle>>,
    /// A model, or a server, gives the states.
    pub has_model: bool,
}

impl Target for HttpTarget {
    fn open(&self, worker: usize) -> Result<Box<dyn Driver>> {
        let opened = if worker == 0 { lock(&self.opened).take() } else { None };
        let open = || Handle::open(self.usage.config.clone(), self.shared.clone(), worker.to_string());
        let handle = opened.map_or_else(|| self.shared.waits.for_start.time(open), Ok)?;
        Ok(Box::new(HttpDriver::new(handle, self.usage.clone())))
    }

    fn describe(&self, action: &str) -> ActionCounts {
        let operation = || self.usage.api.as_ref().and_then(|api| Some(api.operation(api.place(action)?).0.line()));
        let configured = self.usage.config.actions.get(action).map(|action| action.request.line.clone());
        let request = configured.or_else(operation).unwrap_or_default();
        let role = request.split_once(' ').map_or(ActionRole::Write, |(method, path)| role_of(method, path));
        ActionCounts { request, role, ..ActionCounts::default() }
    }

    fn endpoints(&self) -> Vec<String> {
        match &self.usage.api {
            Some(api) => api.document.operations.iter().map(Operation::line).collect(),
            None => self.usage.config.actions.values().map(|action| action.request.line.clone()).collect(),
        }
    }

    fn holds_back(&self, action: &str) -> bool {
        self.usage.holds.contains_key(action)
    }

    fn caveats(&self) -> Vec<String> {
        let ApiUsage { config, api, holds, .. } = &*self.usage;
        let mut caveats = api.as_ref().map(|api| api.document.warnings.clone()).unwrap_or_default();
        if matches!(config.target.reset, Reset::None) {
            let consequence = if !self.has_model {
                "traces work on fresh resources and leave them behind: they write only to what they created, and totals and service-wide flags are left out of states"
            } else if config.own_writes_only {
                "each trace creates its own entities and leaves them behind, and writes to no others"
            } else {
                "each trace starts from what the last one left"
            };
            caveats.push(format!("there is no `target.reset`, so {consequence}"));
        }
        let operations = self.usage.offered().into_iter().flat_map(|api| {
            api.document.operations.iter().enumerate().filter_map(|(index, it)| Some((api.hold(index)?, &*it.name)))
        });
        let actions =
            config.actions.keys().filter_map(|name| holds.get(name)).map(|(hold, name)| (hold, name.as_str()));
        let mut held = BTreeMap::<_, IndexSet<_>>::new();
        operations.chain(actions).for_each(|(hold, name)| _ = held.entry(hold).or_default().insert(name));
        caveats
            .extend(held.iter().map(|(hold, names)| format!("held back, as each {hold}: {}", names.iter().join(", "))));
        if held.keys().any(|hold| **hold != Hold::Filtered) {
            caveats.push(format!("to send what is held back, {ALLOWING}"));
        }
        caveats
    }

    fn facts_for(&self, trace: &[Step]) -> Vec<Fact> {
        self.usage.offered().map(|api| api.facts_for(trace)).unwrap_or_default()
    }

    fn adopt(&self, facts: &[Fact]) {
        for (api, fact) in self.usage.offered().into_iter().cartesian_product(facts) {
            api.learn(fact.clone(), Evidence::Observed, "a stored trace had it");
        }
    }

    fn can_inject(&self, fault: Fault) -> bool {
        fault == Fault::Restart && self.shared.starts_target(&self.usage.config)
    }

    fn keeps_workers_apart(&self) -> bool {
        let target = &self.usage.config.target;
        if self.shared.starts_target(&self.usage.config) {
            target.has_own_port() && target.reset.database().is_none_or(|database| database.is_one_for_each_worker())
        } else {
            self.shares_one_service()
        }
    }

    fn shares_one_service(&self) -> bool {
        let config @ Config { target, .. } = &*self.usage.config;
        let writes_only_its_own = (self.usage.offered().is_some() || config.confines_actions())
            && target.allow_writes.is_empty()
            && target.setup.is_empty()
            && target.cleanup.is_empty();
        !self.shared.starts_target(config)
            && (matches!(target.reset, Reset::Namespace) || matches!(target.reset, Reset::None) && writes_only_its_own)
    }
}
