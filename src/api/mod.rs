//! What is known of an API beyond the letter of its document: resources, entities, writes, lists and request data.

mod entities;
mod envelopes;
pub mod field_roles;
pub mod generate;
mod list_options;
pub mod names;
mod read_only;
mod resources;
pub mod spelling;
mod writes;

pub use entities::claims::{Claim, Confinement, Sighting};
pub use entities::echoes::{CURRENT, STALE, VERSION, is_if_match};
pub use entities::family::named_entities;
pub use entities::ids::{Success, id_fields, id_text, objects, same};
pub use entities::inventory::{Entity, Inventory, NEW, VIA};
pub use envelopes::unwrapped_mut;
pub use envelopes::{listed, unwrapped};
pub use generate::values::DataStyle;
pub use list_options::{ListOption, Purpose};
pub use read_only::ReadOnlyField;
pub use resources::{Effect, Need, Resource, Resources, Role};
pub use writes::classify::{Aim, Hold, Write, Writes};
pub use writes::confine::Want;
pub use writes::fields::{EACH, Key, Position, leaves, name_in};
