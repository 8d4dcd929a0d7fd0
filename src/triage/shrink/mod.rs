//! The first stage: cuts a failing trace to a short one that fails in the same way.

mod histories;
mod passes;
mod plausible;
mod schedules;
pub mod shrinker;
