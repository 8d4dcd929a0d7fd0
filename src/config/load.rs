//! Reads tlafuzz.toml into a whole `Config`.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use base::error::{Error, Result};
use indexmap::IndexMap;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};

use super::action::Action;
use super::actor::Actor;
use super::cluster::{ClusterSettings, ClusterTable};
use super::compile::Compiler;
use super::detect_table::DetectSettings;
use super::explore_table::{ExploreSettings, SignatureSettings};
use super::extends::extend;
use super::fuzz_table::SearchSettings;
use super::literal_secrets::keep_literal_secrets;
use super::model_table::ModelSettings;
use super::nodes::NodeSettings;
use super::source_text::ConfigFile;
use super::target::TargetSettings;
use super::waiver::Waiver;
use super::{ResourceTable, raw};
use crate::trace::Json;

/// The JSON Schema of a config, for editors.
pub fn schema() -> Json {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<raw::Config>().to_value()
}

pub struct Config {
    pub file: ConfigFile,
    pub target: TargetSettings,
    /// Set where the target is a distributed protocol.
    pub nodes: Option<Arc<NodeSettings>>,
    /// Set where the target has several members.
    pub cluster: Option<Arc<ClusterSettings>>,
    pub model: ModelSettings,
    pub actors: IndexMap<String, Actor>,
    pub actions: IndexMap<Arc<str>, Action>,
    /// The saved names that are indexed, and so start each trace empty.
    pub tables: Vec<String>,
    /// The variables that templates read as `env.NAME`.
    pub environment_names: BTreeSet<String>,
    /// A flag has named the OpenAPI document.
    pub is_document_replaced: bool,
    /// The same for the origin of a HAR file.
    pub is_har_origin_replaced: bool,
    pub own_writes_only: bool,
    pub search: SearchSettings,
    pub explore: ExploreSettings,
    pub detect: DetectSettings,
    pub signature: SignatureSettings,
    pub resources: IndexMap<String, ResourceTable>,
    pub waivers: Vec<Arc<Waiver>>,
    /// What `narrow` has applied to the target's own filters.
    pub narrowing: Narrowing,
    /// `-H` and `--other-user` for another command, with no secret in them.
    pub header_flags: String,
    pub flag_actors: Vec<FlagActor>,
}

/// An actor that a flag gave, as a config could have it with no secret.
#[derive(Default)]
pub struct FlagActor {
    pub name: String,
    /// Each with its template.
    pub headers: Vec<(String, String)>,
    /// The variables that those read, and that are yet to be set.
    pub unset: Vec<String>,
}

/// `--include`, `--exclude` and `--allow-write`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Narrowing {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_writes: Vec<String>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Err(Error::input(format!("there is no config at {}", path.display()))
                .fix("name one with --config, write one with `tlafuzz init`, or try `tlafuzz demo`"));
        }
        Self::parse(path, base::text::read(path)?)
    }

    pub fn parse(path: &Path, text: String) -> Result<Self> {
        let mut file = ConfigFile::new(path, text)?;
        let mut raw: raw::Config = toml::from_str(&file.text).map_err(|cause| raw::explain(&file, &cause))?;
        extend(&mut file, &mut raw)?;
        [&file].into_iter().chain(file.base.as_deref()).for_each(|it| keep_literal_secrets(&it.text));
        raw.target.start = raw.target.start.or_else(|| raw.cluster.as_ref().and_then(ClusterTable::any_start));
        let mut compiler = Compiler::new(&file, &raw);
        let target = TargetSettings::compile(&mut compiler, &raw.target)?;
        let nodes = raw.nodes.as_ref().map(|nodes| NodeSettings::compile(&mut compiler, nodes, &raw)).transpose()?;
        let cluster =
            raw.cluster.as_ref().map(|it| ClusterSettings::compile(&mut compiler, it, &target)).transpose()?;
        let actors = raw.actors.iter().map(|(name, actor)| Ok((name.clone(), Actor::compile(&mut compiler, actor)?)));
        let actors = actors.collect::<Result<_>>()?;
        let actions = raw.actions.iter().map(|(name, action)| {
            Ok((Arc::from(name.get_ref().as_str()), Action::compile(&mut compiler, name, action)?))
        });
        let actions = actions.collect::<Result<_>>()?;
        let waivers = raw
            .waive
            .iter()
            .map(|waiver| Waiver::compile(&mut compiler, waiver).map(Arc::new))
            .collect::<Result<_>>()?;
        let environment_names = std::mem::take(&mut compiler.environment_names);
        let tables = compiler.finish()?;
        // What `learn` wrote before there was such a key has only its first line to tell.
        let own_writes_only =
            raw.own_writes_only.unwrap_or_else(|| file.text.starts_with("# Written by `tlafuzz learn`"));
        Ok(Self {
            file,
            own_writes_only,
            target,
            nodes: nodes.map(Arc::new),
            cluster: cluster.map(Arc::new),
            model: raw.model,
            actors,
            actions,
            tables,
            environment_names,
            is_document_replaced: false,
            is_har_origin_replaced: false,
            search: raw.fuzz,
            explore: raw.explore,
            detect: raw.detect,
            signature: raw.signature,
            resources: raw.resources,
            waivers,
            narrowing: Narrowing::default(),
            header_flags: String::new(),
            flag_actors: Vec::new(),
        })
    }

    pub fn narrow(&mut self, narrowing: Narrowing) {
        if !narrowing.include.is_empty() {
            self.target.include = narrowing.include.clone();
        }
        self.target.exclude.extend(narrowing.exclude.iter().cloned());
        self.target.allow_writes.extend(narrowing.allow_writes.iter().cloned());
        self.narrowing = narrowing;
    }

    /// Takes from an earlier run the filters, and the allowed writes, that no flag has given anew.
    pub fn narrow_as(&mut self, earlier: &Narrowing) {
        let mut own = self.narrowing.clone();
        if own.include.is_empty() && own.exclude.is_empty() {
            (own.include, own.exclude) = (earlier.include.clone(), earlier.exclude.clone());
        }
        if own.allow_writes.is_empty() {
            own.allow_writes = earlier.allow_writes.clone();
        }
        self.narrow(own);
    }

    /// The steps in a trace, not counting probes.
    pub fn max_steps(&self) -> usize {
        const USUAL_STEPS: usize = 40;
        const STEPS_OF_A_SCHEDULE: usize = 200;
        let usual = if self.nodes.is_some() { STEPS_OF_A_SCHEDULE } else { USUAL_STEPS * self.target.reset.dearness() };
        self.search.max_steps.map_or(usual, usize::from)
    }

    /// The requests that shrinking one finding may take.
    pub fn shrink_budget(&self) -> u64 {
        self.search.shrink_budget.unwrap_or(if self.nodes.is_some() { 400_000 } else { 5_000 })
    }

    /// Whether the actions are held to the rule for no reset.
    pub fn confines_actions(&self) -> bool {
        self.own_writes_only && !self.target.reset.wipes()
    }

    pub fn is_saved_by_actions(&self, name: &str) -> bool {
        self.actions.values().flat_map(|action| &action.request.saves).any(|save| save.name == name)
    }
}
