//! With no model: rules that nearly any API obeys, tested by holding the service against itself.

mod access;
mod deletes;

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

pub use judge::oracle;
pub use testable::obstacles;
