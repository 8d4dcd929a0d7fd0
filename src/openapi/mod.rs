//! OpenAPI documents: their operations, which makes what, and data for requests.

mod document;
mod encode;
mod filter;
mod generate;
mod json;
mod operation;
mod path_template;
mod patterns;
mod read;
mod resources;
mod response;
mod schema;
#[cfg(test)]
mod tests;
mod things;
mod writes;

pub use document::Document;
pub use encode::Wire;
pub use generate::values::DataStyle;
pub use operation::{Operation, Place, Scheme};
pub use resources::{Effect, Need, Resource, Resources, Role, plain, singular};
pub use things::{ACTOR, Inventory, NEW, Novelty, Success, Thing, id_fields, id_text, is_identifying, objects};
pub use writes::classify::{Aim, Hold, Write, Writes};
pub use writes::confine::Want;
pub use writes::fields::Key;
