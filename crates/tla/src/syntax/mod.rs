//! Reads a spec with the TLA+ community's grammar, and resolves its names, instances and cfg.

pub mod ast;
pub mod builtins;
pub mod cfg;
pub mod community;
pub mod expression_text;
mod expressions;
mod levels;
mod modules;
mod parser_limits;
mod precedence;
mod resolver;
pub mod source_file;
pub mod sources;

pub use modules::resolve;
