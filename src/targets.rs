//! Joins a config to its target, its model and its oracles. This is the one place that knows which drivers there are.

use std::any::Any;
use std::sync::{Arc, Mutex};

use base::error::{Error, Result};
use base::stop::Stop;
use tla::{EngineKind, ModelSource};

use crate::api::{ALLOWING, ApiMap, check_allowed};
use crate::compare::ComparedTarget;
use crate::config::{ClusterSettings, Config, NodeSettings};
use crate::discovery::ApiDiscovery;
use crate::drivers::cluster::ClusterTarget;
use crate::drivers::http::{ApiUsage, Handle, HttpDriver, HttpTarget, StepsAre, load_document};
use crate::drivers::nodes::{Network, NodeTarget};
use crate::drivers::{SharedTarget, Target};
use crate::har::HOW_TO_RECORD;
use crate::laws::{LawSuite, check_law_names, laws_in};
use crate::model;
use crate::model::{Client, EngineHandle, Model, binding, model_source, parse_url};
use crate::openapi::Document;
use crate::oracle::{Basis, StateSource, oracles};
use crate::run::{Catalog, ModelChoice, Runner, Setup};
use crate::trace::{Kind, Step};

impl Setup {
    pub fn open(config: Config, choice: &ModelChoice, shared: SharedTarget) -> Result<Self> {
        match (config.nodes.clone(), config.cluster.clone()) {
            (Some(nodes), _) => Self::of_nodes(config, nodes, choice, shared),
            (_, Some(cluster)) => Self::of_cluster(config, cluster, choice, shared),
            _ => Self::of_service(config, choice, shared),
        }
    }

    fn of_cluster(
        mut config: Config,
        settings: Arc<ClusterSettings>,
        choice: &ModelChoice,
        shared: SharedTarget,
    ) -> Result<Self> {
        if shared.base_url.is_some() {
            return Err(
                Error::input("tlafuzz has to start the members of a cluster itself").fix("leave out --base-url")
            );
        }
        if choice.is_unwanted {
            return Err(Error::input("a cluster is tested against its model").fix("use `tlafuzz fuzz`, with the model"));
        }
        config.detect.leave_shapes_to_a_model();
        let (config, shared) = (Arc::new(config), Arc::new(shared));
        let (states @ StateSource::Model(_), steps) = state_source(&config, choice, &shared.stop)? else {
            return Err(Error::input("a cluster needs a model that checks its responses")
                .fix("set `model.spec` to a model of one node. `tlafuzz learn` can write one, from a config with no [cluster]"));
        };
        let usage = Arc::new(ApiUsage::new(config.clone(), None, StepsAre::Actions));
        let service = HttpTarget { usage, shared: shared.clone(), opened: Mutex::default(), has_model: true };
        Ok(Self {
            choice: choice.clone(),
            endpoints: service.endpoints(),
            catalog: Catalog::new(&config, steps, None),
            oracles: oracles(&Basis { config: &config, states: &states, api: None }),
            target: Box::new(ClusterTarget { service, settings }),
            suite: None,
            discovery: None,
            version_flags: None,
            config,
            shared,
            states,
        })
    }

    fn of_nodes(
        mut config: Config,
        settings: Arc<NodeSettings>,
        choice: &ModelChoice,
        shared: SharedTarget,
    ) -> Result<Self> {
        if shared.base_url.is_some() || shared.har.is_some() || config.target.openapi.is_some() {
            return Err(Error::input(
                "--base-url, --har and --openapi are for an HTTP API, and the config has [nodes]",
            ));
        }
        config.detect.leave_shapes_to_a_model();
        let (config, shared) = (Arc::new(config), Arc::new(shared));
        let states = match choice.tlc_url.as_ref().or(config.model.url.as_ref()) {
            _ if choice.is_unwanted => StateSource::Signatures,
            Some(url) => StateSource::CoverageOnly(parse_url(url)?),
            None => match model_source(&config, choice.engine, &shared.stop)? {
                Some(_) if config.model.map.is_none() => {
                    return Err(Error::input("the model of nodes needs `model.map`")
                        .fix("write an action Step(e) that takes one step's record, and set map = \"Step\""));
                }
                Some(source) => StateSource::Model(Arc::new(model_of_nodes(&config, source)?)),
                None => StateSource::Signatures,
            },
        };
        Ok(Self {
            choice: choice.clone(),
            endpoints: Vec::new(),
            catalog: Catalog::new(&config, Network::new(&settings).kinds_of_step(), None),
            oracles: oracles(&Basis { config: &config, states: &states, api: None }),
            target: Box::new(NodeTarget { config: config.clone(), settings, shared: shared.clone() }),
            suite: None,
            discovery: None,
            version_flags: None,
            config,
            shared,
            states,
        })
    }

    fn of_service(config: Config, choice: &ModelChoice, shared: SharedTarget) -> Result<Self> {
        let (config, shared) = (Arc::new(config), Arc::new(shared));
        check_config(&config, choice)?;
        let (states, steps) = if choice.is_unwanted {
            (StateSource::Signatures, Vec::new())
        } else {
            state_source(&config, choice, &shared.stop)?
        };
        let has_model = !matches!(states, StateSource::Signatures);
        let checks_laws = config.detect.is_on(Kind::LawViolation, has_model) && laws_in(&config).next().is_some();
        let steps_are = match states {
            _ if choice.are_actions_alone => StepsAre::FollowedActions,
            StateSource::Signatures => StepsAre::Operations,
            StateSource::Model(_) if checks_laws => StepsAre::FollowedActions,
            _ => StepsAre::Actions,
        };
        let (document, opened) = load_document(&config, &shared)?.unzip();
        let api = document.map(|document| api_map(&config, document, steps_are, checks_laws)).transpose()?;
        api.iter().for_each(|api| _ = shared.document.set(api.document.clone()));
        if api.is_some() || config.target.openapi.is_none() {
            let operations = api.iter().flat_map(|api| api.document.every_operation()).map(|it| &*it.name);
            let actions = config.actions.values().filter_map(|action| action.held_back.as_deref());
            check_allowed(&config.target.allow_writes, operations.chain(actions))?;
        }
        let usage = Arc::new(ApiUsage::new(config.clone(), api, steps_are));
        let suite = usage.offered().or(usage.followed()).map(|api| LawSuite::new(api, usage.followed().is_some()));
        let mut oracles = oracles(&Basis { config: &config, states: &states, api: usage.api.as_ref() });
        oracles.extend(suite.as_ref().and_then(LawSuite::oracle));
        let catalog = Catalog::new(&config, steps, usage.offered().map(|api| api.clone() as _));
        let discovery = usage.offered().map(|api| Box::new(ApiDiscovery::new(api)) as _);
        let target = HttpTarget { usage, shared: shared.clone(), opened: Mutex::new(opened.flatten()), has_model };
        let (endpoints, suite) = (target.endpoints(), suite.map(|suite| Box::new(suite) as _));
        Ok(Self {
            config,
            shared,
            choice: choice.clone(),
            target: Box::new(target),
            endpoints,
            catalog,
            states,
            oracles,
            suite,
            discovery,
            version_flags: None,
        })
    }

    /// For the commands that work on HTTP alone.
    pub fn http(&self) -> Option<&ApiUsage> {
        let target = &*self.target as &dyn Any;
        let old = target.downcast_ref::<ComparedTarget>().map(ComparedTarget::old);
        old.or(target.downcast_ref()).map(|target| &*target.usage)
    }

    pub fn api(&self) -> Option<&ApiMap> {
        self.http()?.api.as_deref()
    }
}

impl Runner<'_> {
    pub fn http(&self) -> Option<&Handle> {
        (&*self.driver as &dyn Any).downcast_ref::<HttpDriver>().map(|driver| &driver.handle)
    }
}

/// Nearly every step of a node is new to the engine, so TLC would make the search ten times as slow.
fn model_of_nodes(config: &Config, source: ModelSource) -> Result<Model> {
    let open = |engine| Model::open(config, model::Origin::Local(ModelSource { engine, ..source.clone() }));
    match source.engine {
        EngineKind::Auto => open(EngineKind::Embedded).or_else(|_| open(EngineKind::Auto)),
        chosen => open(chosen),
    }
}

fn check_config(config: &Config, choice: &ModelChoice) -> Result<()> {
    check_law_names(config)?;
    if config.target.openapi.is_some() {
        Ok(())
    } else if choice.is_unwanted {
        Err(Error::input("with no model, the steps come from an OpenAPI document")
            .fix(format!("set `target.openapi`, or give --openapi. {HOW_TO_RECORD}")))
    } else if config.actions.is_empty() {
        Err(Error::input(format!("{} has no actions", config.file.path.display()))
            .fix(format!("add an [actions.NAME] table, or set `target.openapi`. {HOW_TO_RECORD}")))
    } else if config.confines_actions() {
        Err(Error::input("with no reset, `own_writes_only` needs an OpenAPI document to tell what an action writes to")
            .fix("set `target.openapi`, or a `target.reset`"))
    } else {
        Ok(())
    }
}

fn api_map(config: &Arc<Config>, document: Document, steps: StepsAre, checks_laws: bool) -> Result<Arc<ApiMap>> {
    let mut api = ApiMap::new(config, document, steps != StepsAre::Actions || config.confines_actions())?;
    api.checks_laws = checks_laws;
    if api.offered.is_empty() {
        return Err(
            Error::unusable("every operation is held back, since it may change what was there before").fix(ALLOWING)
        );
    }
    Ok(Arc::new(api))
}

/// With the steps that the config's actions give.
fn state_source(config: &Config, choice: &ModelChoice, stop: &Stop) -> Result<(StateSource, Vec<Step>)> {
    let server = choice.tlc_url.as_ref().or(config.model.url.as_ref()).map(|url| parse_url(url)).transpose()?;
    let local = || model_source(config, choice.engine, stop).map(|source| source.map(model::Origin::Local));
    let origin = match server {
        Some(url) if Client::new(&url)?.outline()?.is_none() => {
            let sets = local()?.map(EngineHandle::open).transpose()?;
            return Ok((StateSource::CoverageOnly(url), binding::unchecked_steps(config, sets.as_ref())?));
        }
        server => server.map_or_else(local, |url| Ok(Some(model::Origin::Server(url))))?,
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
