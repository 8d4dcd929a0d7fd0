//! The flags that name a model with no API, for `check` and `serve`.

use crate::error::Result;
use std::path::PathBuf;
use std::sync::Arc;

use url::Url;

use crate::config::{Config, EngineKind};
use crate::error::Error;
use crate::model::{Call, Checker, EngineHandle, ModelSource, Origin, Space, model_source};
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
    /// Operators that the service takes by itself, with commas between
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    internal: Vec<String>,
}

impl SpecOptions {
    /// Adds the config's internal actions to `internal`.
    fn source(&self, internal: &mut Vec<String>) -> Result<ModelSource> {
        let mut source = match &self.spec {
            Some(spec) => ModelSource {
                spec: spec.clone(),
                cfg: spec.with_extension("cfg"),
                libraries: Vec::new(),
                engine: self.engine.unwrap_or_default(),
            },
            None => {
                let no_spec = || Error::input("no spec was named").mend("give --spec, or a config with `model.spec`");
                let path =
                    self.config.clone().or_else(|| Some(PathBuf::from("tlafuzz.toml")).filter(|path| path.exists()));
                let config = Config::load(&path.ok_or_else(no_spec)?)?;
                internal.extend(config.model.internal.iter().map(|name| name.get_ref().clone()));
                model_source(&config, self.engine)?.ok_or_else(no_spec)?
            }
        };
        source.cfg = self.cfg.clone().unwrap_or(source.cfg);
        source.libraries.extend(self.library.iter().cloned());
        Ok(source)
    }

    /// Gives the model's states and its internal actions. A server's model takes the place of the spec.
    pub fn open(&self, server: Option<Url>, cache_mb: usize) -> Result<(Space, Arc<[Call]>)> {
        let mut internal = self.internal.clone();
        let origin = match server {
            Some(url) => Origin::Server(url),
            None => Origin::Local(self.source(&mut internal)?),
        };
        let mut space = Space::new(EngineHandle::open(origin)?, Arc::default(), &[], cache_mb.saturating_mul(1 << 20))?;
        let internal = space.resolve_internal(&internal)?;
        Checker::start(&mut space, internal.clone())?;
        space.outline.unchecked.iter().for_each(|what| warn(&format!("{what} is not checked")));
        Ok((space, internal))
    }
}
