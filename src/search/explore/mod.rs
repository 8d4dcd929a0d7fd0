//! Tries every step in every state. After one that has changed something it rolls back, or else goes on from there.

mod agenda;
mod cases_first;
mod expand;
mod foothold;
mod frontier;
pub mod rounds;
