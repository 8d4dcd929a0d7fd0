//! The `[model]` table.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use tla::EngineKind;

use super::value_types::Spanned;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// The TLA+ module.
    pub spec: Option<Spanned<PathBuf>>,
    /// Its TLC configuration. By default the spec's name with .cfg.
    pub cfg: Option<Spanned<PathBuf>>,
    /// Further folders and jars of modules.
    pub libraries: Vec<PathBuf>,
    /// What evaluates the spec.
    pub engine: Option<EngineKind>,
    /// A TLC server that already runs.
    pub url: Option<String>,
    /// Actions that the service takes by itself.
    pub internal: Vec<Spanned<String>>,
    /// The action that a crash is. Without it a crash must change nothing.
    pub restart: Option<Spanned<String>>,
    /// For nodes, `check` and `serve`: the action that takes each JSON record whole.
    pub map: Option<String>,
    /// An action that may be taken with the record any number of times before that.
    pub map_internal: Option<String>,
    /// The path to a record's name, such as `event.name`.
    pub label: Option<String>,
}
