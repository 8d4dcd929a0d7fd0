//! The entities of one trace.

pub mod answers;
pub mod claims;
mod declared_keys;
pub mod echoes;
pub mod family;
mod history;
pub mod ids;
pub mod inventory;
pub mod origins;
mod parts;
mod resolve;

pub use claims::Claim;
pub use ids::{id_fields, id_text};
pub use origins::Origin;
