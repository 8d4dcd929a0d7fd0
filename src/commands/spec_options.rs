//! The flags that name a model with no API, for `check` and `serve`.

use std::path::PathBuf;
use std::sync::Arc;

use base::error::{Error, Result};
use base::stop::Stop;
use tla::{Call, EngineKind, ModelSource, Outline};
use url::Url;

use crate::config::{Config, ModelSettings};
use crate::model::{Checker, EngineHandle, Mapping, Origin, Space, model_source};
use crate::report::warn;

/// A model with no API.
#[derive(clap::Args)]
pub struct SpecOptions {
    /// The TLA+ module [default: the config's]
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// Its TLC configuration [default: the spec's name, with .cfg]
    #[arg(long, value_name = "FILE")]
    cfg: Option<PathBuf>,
    /// A config whose [model] table names the spec [default: tlafuzz.toml]
    #[arg(short, long, value_name = "FILE", conflicts_with = "spec")]
    config: Option<PathBuf>,
    /// What evaluates the spec [default: auto]
    #[arg(long, value_enum)]
    engine: Option<EngineKind>,
    /// A further folder or jar of modules. May be repeated
    #[arg(long, value_name = "PATH")]
    library: Vec<PathBuf>,
    /// Operators that the service takes by itself, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    internal: Vec<String>,
    /// The action that takes each JSON record whole, as OP(e)
    #[arg(long, value_name = "OP")]
    map: Option<String>,
    /// An action that may be taken with the record any number of times before that
    #[arg(long, value_name = "OP")]
    map_internal: Option<String>,
    /// The path to a record's name, such as event.name
    #[arg(long, value_name = "PATH")]
    label: Option<String>,
}

impl SpecOptions {
    /// With the config's `[model]` table, which is empty if the spec was named by a flag.
    fn source(&self, stop: &Stop) -> Result<(ModelSource, ModelSettings)> {
        let mut settings = ModelSettings::default();
        let mut source = match &self.spec {
            Some(spec) => ModelSource {
                spec: spec.clone(),
                cfg: spec.with_extension("cfg"),
                libraries: Vec::new(),
                engine: self.engine.unwrap_or_default(),
                stop: stop.clone(),
            },
            None => {
                let no_spec = || Error::input("no spec was named").fix("give --spec, or a config with `model.spec`");
                let path =
                    self.config.clone().or_else(|| Some(PathBuf::from("tlafuzz.toml")).filter(|path| path.exists()));
                let config = Config::load(&path.ok_or_else(no_spec)?)?;
                let source = model_source(&config, self.engine, stop)?.ok_or_else(no_spec)?;
                settings = config.model;
                source
            }
        };
        source.cfg = self.cfg.clone().unwrap_or(source.cfg);
        source.libraries.extend(self.library.iter().cloned());
        Ok((source, settings))
    }

    fn mapping(&self, settings: ModelSettings, outline: &Outline) -> Result<Option<Mapping>> {
        let (internal, label) =
            (self.map_internal.clone().or(settings.map_internal), self.label.clone().or(settings.label));
        Mapping::named(outline, self.map.clone().or(settings.map), internal, label).map_err(Error::complaint)
    }

    /// Gives the model's states and its internal actions. A server's model takes the place of the spec.
    pub fn open(&self, server: Option<Url>, cache_mb: usize, stop: &Stop) -> Result<(Space, Arc<[Call]>)> {
        let (origin, settings) = match server {
            Some(url) => (Origin::Server(url), ModelSettings::default()),
            None => self.source(stop).map(|(source, settings)| (Origin::Local(source), settings))?,
        };
        let internal =
            Vec::from_iter(self.internal.iter().chain(settings.internal.iter().map(|name| name.get_ref())).cloned());
        let mut space = Space::new(EngineHandle::open(origin)?, Arc::default(), &[], cache_mb.saturating_mul(1 << 20))?;
        space.mapping = self.mapping(settings, &space.outline)?;
        let internal = space.resolve_internal(&internal)?;
        Checker::start(&mut space, internal.clone())?;
        space.outline.unchecked.iter().for_each(|what| warn(&format!("{what} is not checked")));
        Ok((space, internal))
    }
}
