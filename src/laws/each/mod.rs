//! The list of laws.

use super::law::Law;

mod access;
mod deleted;
mod durable;
mod filter;
mod idempotent_put;
mod list_agrees;
mod list_complete;
mod neighbours;
mod orphans;
mod pages;
mod partial_update;
mod race;
mod read_only;
mod read_your_write;
mod refused_write;
mod stale_version;
mod stored_write;
mod total;
mod wrong_parent;

/// In the order in which reports show them.
pub const LAWS: &[&dyn Law] = &[
    &read_your_write::ReadYourWrite,
    &stored_write::StoredWrite,
    &refused_write::RefusedWrite,
    &partial_update::PartialUpdate,
    &idempotent_put::IdempotentPut,
    &read_only::ReadOnly,
    &stale_version::StaleVersion,
    &neighbours::Neighbours,
    &deleted::Deleted,
    &orphans::Orphans,
    &list_agrees::ListAgrees,
    &list_complete::ListComplete,
    &pages::Pages,
    &filter::Filter,
    &total::Total,
    &access::Access,
    &wrong_parent::WrongParent,
    &race::Race,
    &durable::Durable,
];
