//! A config joined to its model: all that is settled before the first request.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::action_holds::action_holds;
use super::step_catalog::Catalog;
use crate::api::Hold;
use crate::config::{Config, EngineKind, Reset};
use crate::drivers::{ApiMap, SharedTarget, Target, check_allowed, load_document};
use crate::error::{Error, Result};
use crate::model::{Client, EngineHandle, Model, Origin, binding, model_source, parse_url};
use crate::oracle::{Basis, Described, Oracle, SeenState, StateSource, oracles};
use crate::secrets;
use crate::stop::Stop;
use crate::threads::lock;
use crate::trace::{Kind, LONGEST_DELAY_US, MOST_TOGETHER, Step, groups, state_text};

/// What stands for the engine's name where there is no model.
pub const NO_ENGINE: &str = "none";

/// What the command line says about the model, over the config.
#[derive(Clone, Debug, Default)]
pub struct ModelChoice {
    pub engine: Option<EngineKind>,
    pub tlc_url: Option<String>,
    /// States are to come from responses, even if the config has a model.
    pub is_unwanted: bool,
    /// Though there is no model, only the config's actions are steps.
    pub are_actions_alone: bool,
}

pub struct Setup {
    pub config: Arc<Config>,
    pub shared: Arc<SharedTarget>,
    pub choice: ModelChoice,
    pub states: StateSource,
    pub catalog: Catalog,
    pub api: Option<Arc<ApiMap>>,
    pub oracles: Vec<Box<dyn Oracle>>,
    /// The steps are actions, and the laws are checked on the operations that those call.
    pub laws_follow_actions: bool,
    holds: HashMap<Arc<str>, (Hold, String)>,
    /// The target that served the document, until the first worker takes it.
    opened: Mutex<Option<Target>>,
}

impl Setup {
    pub fn open(config: Config, choice: &ModelChoice, shared: SharedTarget) -> Result<Self> {
        let (config, shared) = (Arc::new(config), Arc::new(shared));
        if choice.is_unwanted && config.target.openapi.is_none() {
            return Err(Error::input("with no model, the steps come from an OpenAPI document")
                .fix("set `target.openapi`, or give --openapi"));
        }
        if config.actions.is_empty() && config.target.openapi.is_none() {
            return Err(Error::input(format!("{} has no actions", config.file.path.display()))
                .fix("add an [actions.NAME] table, or set `target.openapi`"));
        }
        if config.confines_actions() && config.target.openapi.is_none() {
            return Err(Error::input(
                "with no reset, `own_writes_only` needs an OpenAPI document to tell what an action writes to",
            )
            .fix("set `target.openapi`, or a `target.reset`"));
        }
        let (states, steps) = if choice.is_unwanted {
            (StateSource::Signatures, Vec::new())
        } else {
            Self::state_source(&config, choice, &shared.stop)?
        };
        let is_offered = matches!(states, StateSource::Signatures) && !choice.are_actions_alone;
        let laws_follow_actions = choice.are_actions_alone
            || matches!(states, StateSource::Model(_)) && config.detect.is_on(Kind::LawViolation, true);
        let (document, opened) = load_document(&config, &shared)?.unzip();
        let api = document
            .map(|document| {
                ApiMap::new(&config, document, is_offered || laws_follow_actions || config.confines_actions())
                    .map(Arc::new)
            })
            .transpose()?;
        api.iter().for_each(|api| _ = shared.document.set(api.document.clone()));
        let offered = if is_offered { api.clone() } else { None };
        let oracles = oracles(&Basis { config: &config, states: &states, api: api.as_ref() });
        let setup = Self {
            laws_follow_actions: laws_follow_actions && api.is_some(),
            holds: action_holds(&config, api.as_deref()),
            catalog: Catalog::new(&config, steps, offered),
            config,
            shared,
            states,
            api,
            oracles,
            choice: choice.clone(),
            opened: Mutex::new(opened.flatten()),
        };
        if setup.lacks_document() { Ok(setup) } else { setup.check_allowed_writes().map(|()| setup) }
    }

    /// The config names one that could not be had offline.
    pub fn lacks_document(&self) -> bool {
        self.config.target.openapi.is_some() && self.api.is_none()
    }

    pub fn open_target(&self, worker: usize) -> Result<Target> {
        let opened = if worker == 0 { lock(&self.opened).take() } else { None };
        let open = || Target::open(self.config.clone(), self.shared.clone(), worker.to_string());
        opened.map_or_else(|| self.shared.waits.for_start.time(open), Ok)
    }

    /// With the steps that the config's actions give.
    fn state_source(config: &Config, choice: &ModelChoice, stop: &Stop) -> Result<(StateSource, Vec<Step>)> {
        let server = choice.tlc_url.as_ref().or(config.model.url.as_ref()).map(|url| parse_url(url)).transpose()?;
        let local = || model_source(config, choice.engine, stop).map(|source| source.map(Origin::Local));
        let origin = match server {
            Some(url) if Client::new(&url)?.outline()?.is_none() => {
                let sets = local()?.map(EngineHandle::open).transpose()?;
                return Ok((StateSource::CoverageOnly(url), binding::unchecked_steps(config, sets.as_ref())?));
            }
            server => server.map_or_else(local, |url| Ok(Some(Origin::Server(url))))?,
        };
        let Some(origin) = origin else {
            return Ok((StateSource::Signatures, binding::unchecked_steps(config, None)?));
        };
        if config.actions.is_empty() {
            return Err(Error::input(format!("{} has a model, and no actions", config.file.path.display()))
                .fix("bind its operators with [actions.NAME] tables, as `tlafuzz init` does"));
        }
        let model = Model::open(config, origin)?;
        let steps = model.choices.iter().map(|choice| choice.step.clone()).collect();
        Ok((StateSource::Model(Arc::new(model)), steps))
    }

    pub fn model(&self) -> Option<&Model> {
        match &self.states {
            StateSource::Model(model) => Some(model),
            StateSource::CoverageOnly(_) | StateSource::Signatures => None,
        }
    }

    /// The document's operations, where the steps are the config's actions and not those operations themselves.
    pub fn bound_operations(&self) -> Option<&ApiMap> {
        self.api.as_deref().filter(|_| self.catalog.api().is_none())
    }

    /// The operations that the laws take the actions for.
    pub fn followed_operations(&self) -> Option<&ApiMap> {
        self.api.as_deref().filter(|_| self.laws_follow_actions)
    }

    /// The operations by which the actions are kept to the trace's own entities.
    pub fn confining_operations(&self) -> Option<&ApiMap> {
        self.api.as_deref().filter(|_| self.config.confines_actions())
    }

    /// Why an action of the config is never sent, if it is not.
    pub fn hold(&self, action: &str) -> Option<&Hold> {
        self.holds.get(action).map(|(hold, _)| hold)
    }

    /// Each with the name that the user knows it by.
    pub fn held_actions(&self) -> impl Iterator<Item = (Hold, &str)> {
        self.catalog
            .actions()
            .filter_map(|action| self.holds.get(action))
            .map(|(hold, name)| (hold.clone(), name.as_str()))
    }

    /// The operations that the laws are checked on.
    pub fn lawful_operations(&self) -> Option<&ApiMap> {
        self.followed_operations().or(self.catalog.api()).filter(|api| api.checks_laws())
    }

    /// Why a stored trace no longer fits the config, if it does not.
    pub fn objection(&self, trace: &[Step]) -> Option<String> {
        let is_late = |step: &Step| step.together.is_some_and(|it| it.delay_us > LONGEST_DELAY_US);
        let unfit = [
            (
                !self.can_judge_disturbances() && trace.iter().any(Step::disturbs),
                "restarts and groups need a model or a document".to_owned(),
            ),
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

    pub fn can_judge_disturbances(&self) -> bool {
        self.model().is_some() || self.catalog.api().is_some()
    }

    pub fn detects(&self, kind: Kind) -> bool {
        self.config.detect.is_on(kind, self.model().is_some())
    }

    pub fn engine_name(&self) -> &str {
        match &self.states {
            StateSource::Model(model) => &model.outline.engine,
            StateSource::CoverageOnly(_) => "remote",
            StateSource::Signatures => NO_ENGINE,
        }
    }

    pub fn describe(&self, place: &SeenState) -> String {
        match &place.state {
            Described::Model(state) => {
                state_text(self.model().map_or(&[], |model| &model.outline.variables), &state.values())
            }
            Described::Text(text) => text.clone(),
            Described::Inferred(components) => secrets::mask(&components.text()),
        }
    }

    fn check_allowed_writes(&self) -> Result<()> {
        let api = self.api.iter().flat_map(|api| api.document.every_operation());
        let actions = self.config.actions.values().filter_map(|action| action.held_back.as_deref());
        check_allowed(&self.config.target.allow_writes, api.map(|operation| &*operation.name).chain(actions))
    }

    /// Whether workers can run side by side without seeing each other's data.
    pub fn keeps_workers_apart(&self) -> bool {
        let target = &self.config.target;

        match self.can_restart() {
            true => {
                target.has_own_port()
                    && target.reset.database().is_none_or(|database| database.is_one_for_each_worker())
            }
            false => matches!(target.reset, Reset::Namespace),
        }
    }
}
