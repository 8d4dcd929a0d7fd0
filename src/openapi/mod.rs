//! OpenAPI documents: their operations, which makes what, and data for requests.

mod document;
mod encode;
mod envelopes;
mod filter;
mod generate;
mod json;
mod list_options;
mod operation;
mod path_template;
mod patterns;
mod read;
mod read_only;
mod request_check;
mod resources;
mod response;
mod schema;
#[cfg(test)]
mod tests;
mod things;
mod writes;

pub use document::Document;
pub use encode::Wire;
pub use envelopes::{listed, unwrapped};
pub use generate::values::DataStyle;
pub use json::{pointer_name, pointer_step};
pub use list_options::{ListOption, Purpose};
pub use operation::{Operation, Place, Scheme};
pub use resources::{Effect, Need, Resource, Resources, Role, plain, singular};
pub use things::claims::{Claim, Confinement, Sighting};
pub use things::echoes::{CURRENT, STALE, VERSION, is_if_match, is_revision};
pub use things::ids::{Success, id_fields, id_text, is_identifying, objects, same};
pub use things::inventory::{Inventory, NEW, Thing, VIA};
pub use writes::classify::{Aim, Hold, Write, Writes};
pub use writes::confine::Want;
pub use writes::fields::{EACH, Key, Position, is_among, leaves, name_in, words};

pub use envelopes::unwrapped_mut;
pub use read_only::ReadOnlyField;

pub use things::family::named_things;
