//! Rules that nearly any API obeys, tested by holding the service against itself. `each/` has a file for each.

mod call;
mod cases;
mod changes;
mod each;
mod experiments;
mod exposure;
mod inspection;
mod judge;
mod law;
mod listing;
mod lists;
mod paging;
mod referents;
mod suite;
mod survey;
#[cfg(test)]
mod testing;
mod values;
mod view;

pub use each::LAWS;
pub use suite::{LawSuite, check_law_names, laws_in};
pub use view::exhibit;
