//! With no model: rules that nearly any API obeys, tested by holding the service against itself.

mod access;
mod deletes;
pub mod fields;
mod filters;
mod habits;
mod inspection;
mod judge;
mod listing;
mod lists;
mod paging;
mod races;
mod restarts;
pub mod testable;
#[cfg(test)]
mod tests;
mod values;
mod view;
mod writes;

pub use fields::{is_sharing, status_of};
pub use judge::oracle;
pub use testable::obstacles;
