//! The entities of one trace.

pub mod claims;
pub mod echoes;
pub mod family;
mod history;
pub mod ids;
pub mod inventory;
