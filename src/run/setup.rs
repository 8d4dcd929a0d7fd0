//! A config joined to its model: all that is settled before the first request.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;
use url::Url;

use super::step_catalog::Catalog;
use crate::config::{Config, EngineKind, Reset};
use crate::error::{Error, Result};
use crate::model::{Client, EngineHandle, Model, Origin, binding, model_source, parse_url};
use crate::openapi::Hold;
use crate::oracle::Scrutiny;
use crate::target::{ALLOWING, Operations, SharedTarget, check_allowed};
use crate::trace::{Kind, LONGEST_DELAY_US, MOST_TOGETHER, Step, groups};

/// What the command line says about the model, over the config.
#[derive(Clone, Debug, Default)]
pub struct ModelChoice {
    pub engine: Option<EngineKind>,
    pub tlc_url: Option<String>,
    /// States are to come from responses, even if the config has a model.
    pub is_unwanted: bool,
}

pub struct Setup {
    pub config: Arc<Config>,
    pub shared: Arc<SharedTarget>,
    pub oracle: Oracle,
    pub catalog: Catalog,
    pub operations: Option<Arc<Operations>>,
    pub scrutiny: Scrutiny,
}

/// What says which state the API is in.
pub enum Oracle {
    Model(Box<Model>),
    /// A server that executes whole traces and judges nothing.
    CoverageOnly(Url),
    /// States are inferred from responses.
    Signatures,
}

impl Setup {
    pub fn open(config: Config, choice: &ModelChoice, shared: SharedTarget) -> Result<Self> {
        let (config, shared) = (Arc::new(config), Arc::new(shared));
        if choice.is_unwanted && config.target.openapi.is_none() {
            return Err(Error::input("with no model, the steps come from an OpenAPI document")
                .mend("set `target.openapi`, or give --openapi"));
        }
        if config.actions.is_empty() && config.target.openapi.is_none() {
            return Err(Error::input(format!("{} has no actions", config.file.path.display()))
                .mend("add an [actions.NAME] table, or set `target.openapi`"));
        }
        let (oracle, steps) =
            if choice.is_unwanted { (Oracle::Signatures, Vec::new()) } else { Self::oracle(&config, choice)? };
        let is_offered = matches!(oracle, Oracle::Signatures);
        let operations = Operations::open(&config, &shared, is_offered)?.map(Arc::new);
        let offered = operations.clone().filter(|_| is_offered);
        let setup = Self {
            catalog: Catalog::new(&config, steps, offered),
            config,
            shared,
            oracle,
            operations,
            scrutiny: Scrutiny::default(),
        };
        setup.check_allowed_writes().map(|()| setup)
    }

    /// With the steps that the config's actions give.
    fn oracle(config: &Config, choice: &ModelChoice) -> Result<(Oracle, Vec<Step>)> {
        let server = choice.tlc_url.as_ref().or(config.model.url.as_ref()).map(|url| parse_url(url)).transpose()?;
        let local = || model_source(config, choice.engine).map(|source| source.map(Origin::Local));
        let origin = match server {
            Some(url) if Client::new(&url)?.outline()?.is_none() => {
                let sets = local()?.map(EngineHandle::open).transpose()?;
                return Ok((Oracle::CoverageOnly(url), binding::unchecked_steps(config, sets.as_ref())?));
            }
            server => server.map_or_else(local, |url| Ok(Some(Origin::Server(url))))?,
        };
        let Some(origin) = origin else { return Ok((Oracle::Signatures, binding::unchecked_steps(config, None)?)) };
        if config.actions.is_empty() {
            return Err(Error::input(format!("{} has a model, and no actions", config.file.path.display()))
                .mend("bind its operators with [actions.NAME] tables, as `tlafuzz init` does"));
        }
        let model = Model::open(config, origin)?;
        let steps = model.choices.iter().map(|choice| choice.step.clone()).collect();
        Ok((Oracle::Model(Box::new(model)), steps))
    }

    pub fn model(&self) -> Option<&Model> {
        match &self.oracle {
            Oracle::Model(model) => Some(model),
            Oracle::CoverageOnly(_) | Oracle::Signatures => None,
        }
    }

    /// The TLC server that traces are posted to, if it is not in this process.
    pub fn server(&self) -> Option<&Url> {
        match &self.oracle {
            Oracle::CoverageOnly(url) => Some(url),
            Oracle::Signatures => None,
            Oracle::Model(model) => match &model.origin {
                Origin::Server(url) => Some(url),
                Origin::Local(_) => None,
            },
        }
    }

    /// Why a stored trace no longer fits the config, if it does not.
    pub fn objection(&self, trace: &[Step]) -> Option<String> {
        let is_late = |step: &Step| step.together.is_some_and(|it| it.delay_us > LONGEST_DELAY_US);
        let unfit = [
            (self.model().is_none() && trace.iter().any(Step::disturbs), "restarts and groups need a model".to_owned()),
            (
                !self.can_restart() && trace.iter().any(Step::is_restart),
                "only a target that tlafuzz starts can be restarted".to_owned(),
            ),
            (
                groups(trace).any(|group| group.len() > MOST_TOGETHER),
                format!("a group has more than {MOST_TOGETHER} steps, which is the limit"),
            ),
            (trace.iter().any(is_late), format!("a delay is over {LONGEST_DELAY_US} µs, which is the limit")),
        ];
        let unfit = unfit.into_iter().find_map(|(is_so, reason)| is_so.then_some(reason));
        unfit.or_else(|| trace.iter().find_map(|step| self.catalog.objection(step)))
    }

    pub fn can_restart(&self) -> bool {
        self.shared.starts_target(&self.config)
    }

    pub fn detects(&self, kind: Kind) -> bool {
        self.config.detect.is_on(kind, self.model().is_some())
    }

    pub fn engine_name(&self) -> &str {
        match &self.oracle {
            Oracle::Model(model) => &model.outline.engine,
            Oracle::CoverageOnly(_) => "remote",
            Oracle::Signatures => "none",
        }
    }

    /// What a run on this setup cannot tell.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats =
            self.operations.as_ref().map(|operations| operations.document.warnings.clone()).unwrap_or_default();
        match &self.oracle {
            Oracle::Signatures => {}
            Oracle::Model(model) => {
                caveats.extend(model.outline.unchecked.iter().map(|what| format!("{what} is not checked")))
            }
            Oracle::CoverageOnly(url) => {
                caveats.push(format!("the server at {url} gives only states and keys, so this run is on coverage alone: responses are not held against the model"));
            }
        }
        if matches!(self.config.target.reset, Reset::None) {
            let consequence = match self.oracle {
                Oracle::Signatures => {
                    "traces work on fresh resources and leave them behind: only what they made is written to, and totals and service-wide flags are no part of a state"
                }
                _ => "each trace starts from what the last one left",
            };
            caveats.push(format!("there is no `target.reset`, so {consequence}"));
        }
        let generated = self.catalog.operations().into_iter().flat_map(|operations| {
            let names = operations.document.operations.iter().map(|operation| &*operation.name);
            names.enumerate().filter_map(|(index, name)| Some((operations.hold(index)?.clone(), name)))
        });
        let configured = self.catalog.actions().filter_map(|action| Some((Hold::Unaimed, self.config.hold(action)?)));
        let mut held = BTreeMap::<_, IndexSet<_>>::new();
        generated.chain(configured).for_each(|(hold, name)| _ = held.entry(hold).or_default().insert(name));
        let lines =
            held.iter().map(|(hold, names)| format!("as each {hold}: {}", Vec::from_iter(names.clone()).join(", ")));
        caveats.extend(lines.map(|line| format!("held back, {line}")));
        caveats.extend((!held.is_empty()).then(|| format!("to send what is held back, {ALLOWING}")));
        caveats
    }

    fn check_allowed_writes(&self) -> Result<()> {
        let operations = self.operations.iter().flat_map(|operations| operations.document.every_operation());
        let actions = self.config.actions.values().filter_map(|action| action.held_back.as_deref());
        check_allowed(&self.config.target.allow_writes, operations.map(|operation| &*operation.name).chain(actions))
    }

    /// Whether workers can run side by side without seeing each other's data.
    pub fn keeps_workers_apart(&self) -> bool {
        let target = &self.config.target;
        let has_own_port =
            target.base_url.as_ref().is_some_and(|url| url.names().iter().any(|name| name.starts_with("port")));
        match self.can_restart() {
            true => has_own_port && target.reset.database().is_none_or(|database| database.is_one_for_each_worker()),
            false => matches!(target.reset, Reset::Namespace),
        }
    }
}
