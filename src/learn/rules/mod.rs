//! A model as data, and the one way in which it is written: as TLA+, and as sentences.

pub mod formula;
pub mod model;
pub mod page;
pub mod reachable;
mod sentences;
mod tla_formula;
pub mod tla_module;
pub mod vocabulary;
