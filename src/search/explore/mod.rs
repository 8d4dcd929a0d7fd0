//! Tries every step in every state, going back after each one that may have changed something.

mod expand;
mod foothold;
mod frontier;
pub mod rounds;
mod trials_first;
