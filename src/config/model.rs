//! The `[model]` table.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toml::Spanned;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    pub spec: Option<Spanned<PathBuf>>,
    pub cfg: Option<Spanned<PathBuf>>,
    pub libraries: Vec<PathBuf>,
    pub engine: Option<EngineKind>,
    pub url: Option<String>,
    pub internal: Vec<Spanned<String>>,
    pub restart: Option<Spanned<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum EngineKind {
    /// TLC when a JDK and the jar are at hand, else the embedded one
    #[default]
    Auto,
    /// The real TLC, in a JVM
    Tlc,
    /// Needs no Java, and understands less of TLA+
    Embedded,
}
