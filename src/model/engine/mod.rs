//! What evaluates TLA+, in a child process: the real TLC, or an embedded engine.

mod child;
mod embedded;
pub mod interface;
#[cfg(test)]
mod tests;
pub mod tlc;

use super::syntax::sources::{ModelSource, Sources};
use crate::config::EngineKind;
use crate::error::Result;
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
