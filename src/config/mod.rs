//! tlafuzz.toml, checked and compiled once.

mod action;
mod actor;
mod command;
mod compile;
mod detect_table;
mod explore_table;
mod extends;
mod fuzz_table;
mod header_flags;
mod literal_secrets;
mod load;
mod model_table;
mod raw;
mod redact;
mod rename_action;
mod renames;
mod request;
mod reset;
mod resource_tables;
mod source_text;
mod target;
mod template;
#[cfg(test)]
mod tests;
mod value_types;
mod waiver;

pub use action::{Action, Domain, Expectation, ExpectedArg, Moment, Poll};
pub use actor::{Actor, KeyPlace, OAuth2};
pub use command::Command;
pub use compile::is_built_in;
pub use detect_table::DetectSettings;
pub use explore_table::{ExploreSettings, Order, SignatureSettings};
pub use fuzz_table::SearchSettings;
pub use load::{Config, FlagActor, Narrowing, schema};
pub use model_table::ModelSettings;
pub use rename_action::rename_action;
pub use renames::Renames;
pub use request::{Body, Request, Save};
pub use reset::{DatabaseKind, Hook, Hooks, Reset};
pub use resource_tables::{OperationTable, ResourceTable};
pub use target::TargetSettings;
pub use template::convert::{from_json, to_json};
pub use template::helpers::{PINS, Tape, fake_value};
pub use template::{Expr, JsonTemplate, Template, Unrendered, is_helper, verbatim};
pub use value_types::Spanned;
pub use waiver::Waiver;
