//! What evaluates TLA+: the real TLC in a JVM child, or an embedded checker.

mod embedded;
pub mod interface;
pub mod scan;
pub mod sources;
#[cfg(test)]
mod tests;
pub mod tlc;

use crate::config::EngineKind;
use crate::error::Result;
use interface::Engine;
use sources::{ModelSource, Sources};
use tlc::toolchain::Toolchain;

pub fn open(source: &ModelSource) -> Result<Box<dyn Engine>> {
    let sources = Sources::read(source)?;
    let toolchain = match source.engine {
        EngineKind::Auto => Toolchain::at_hand()?,
        EngineKind::Tlc => Some(Toolchain::find()?),
        EngineKind::Embedded => None,
    };
    Ok(match toolchain {
        Some(toolchain) => Box::new(tlc::Tlc::open(sources, toolchain, tlc::PATIENCE)?),
        None => Box::new(embedded::Embedded::open(sources)?),
    })
}
