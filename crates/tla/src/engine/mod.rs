//! What evaluates TLA+, in a child process: the real TLC, or an embedded engine.

mod calls;
mod child;
mod embedded;
pub mod interface;
#[cfg(test)]
mod tests;
pub mod tlc;

use base::error::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::syntax::sources::{ModelSource, Sources};
use child::ChildEngine;
use child::launcher::{Launcher, Limits};
use interface::Engine;
use tlc::toolchain::Toolchain;

pub fn open(source: &ModelSource) -> Result<Box<dyn Engine>> {
    let sources = Sources::read(source)?;
    let launcher: Box<dyn Launcher> = match source.engine {
        EngineKind::Auto if let Some(toolchain) = Toolchain::at_hand()? => Box::new(tlc::Tlc(toolchain)),
        EngineKind::Tlc => Box::new(tlc::Tlc(Toolchain::find()?)),
        _ => Box::new(embedded::Embedded),
    };
    Ok(Box::new(ChildEngine::open(launcher, sources, Limits::new(source.stop.clone()))?))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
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
