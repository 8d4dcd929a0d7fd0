//! The list of laws.

use super::law::Law;

mod access;
mod bulk;
mod deleted;
mod derived;
mod durable;
mod filter;
mod hidden_field;
mod idempotent_put;
mod list_agrees;
mod list_complete;
mod negation;
mod neighbours;
mod order;
mod orphans;
mod own_value;
mod pages;
mod partial_update;
mod race;
mod range;
mod read_only;
mod read_your_write;
mod references;
mod refused_write;
mod safe_read;
mod selection;
mod stale_version;
mod stored_write;
mod total;
mod unique_value;
mod wrong_parent;

/// In the order in which reports show them.
pub const LAWS: &[&dyn Law] = &[
    &read_your_write::ReadYourWrite,
    &stored_write::StoredWrite,
    &own_value::OwnValue,
    &refused_write::RefusedWrite,
    &partial_update::PartialUpdate,
    &derived::Derived,
    &idempotent_put::IdempotentPut,
    &read_only::ReadOnly,
    &safe_read::SafeRead,
    &stale_version::StaleVersion,
    &bulk::BulkWrite,
    &neighbours::Neighbours,
    &unique_value::UniqueValue,
    &deleted::Deleted,
    &orphans::Orphans,
    &references::References,
    &list_agrees::ListAgrees,
    &list_complete::ListComplete,
    &pages::Pages,
    &filter::Filter,
    &range::Range,
    &negation::Negation,
    &order::Order,
    &selection::Selection,
    &total::Total,
    &access::Access,
    &hidden_field::HiddenField,
    &wrong_parent::WrongParent,
    &race::Race,
    &durable::Durable,
];
