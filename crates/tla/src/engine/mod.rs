//! What evaluates TLA+: the real TLC in a JVM, or the embedded engine.

pub(crate) mod backend;
mod calls;
mod embedded;
mod frontend;
pub mod interface;
#[cfg(test)]
mod tests;
pub mod tlc;

use base::error::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::syntax::sources::{ModelSource, Sources};
use backend::Limits;
use embedded::Embedded;
use frontend::Frontend;
use interface::Engine;
use tlc::Tlc;
use tlc::toolchain::Toolchain;

pub fn open(source: &ModelSource) -> Result<Box<dyn Engine>> {
    let (sources, limits) = (Sources::read(source)?, Limits::new(source.stop.clone()));
    let toolchain = match source.engine {
        EngineKind::Auto => Toolchain::at_hand()?,
        EngineKind::Tlc => Some(Toolchain::find()?),
        EngineKind::Embedded => None,
    };
    Ok(match toolchain {
        Some(toolchain) => Box::new(Frontend::<Tlc>::open(toolchain, sources, limits)?),
        None => Box::new(Frontend::<Embedded>::open((), sources, limits)?),
    })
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
