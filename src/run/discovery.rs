//! The seam for experiments that find out how a target is to be used.

use crate::drivers::Record;
use crate::oracle::Run;
use crate::trace::{Answer, Rng, Step};

/// The campaign has reached a limit, or has failed.
pub struct Over;

pub trait Discovery: Send + Sync {
    /// Whether anything is to be tried, after this many requests of the campaign.
    fn is_due(&self, requests: u64) -> bool;

    fn discover(&self, bench: &mut dyn Bench, rng: &mut Rng) -> Result<(), Over>;

    /// Why an action has not succeeded, as far as experiments have shown.
    fn obstacle(&self, action: &str) -> Option<Obstacle>;
}

/// Runs a discovery's traces as those of the campaign, so that they are counted and their failures are found.
pub trait Bench {
    /// The trace in hand.
    fn run(&self) -> &Run;

    /// Begins another, unless this one is still empty.
    fn restart(&mut self) -> Result<(), Over>;

    /// Says whether it was sent.
    fn step(&mut self, step: Step) -> Result<bool, Over>;

    /// Sends a read that is no step, with its values as they are.
    fn probe(&mut self, step: &Step) -> Result<Option<Record>, Over>;

    /// The most steps that may lead to a state.
    fn depth(&self) -> usize;

    /// Of the whole campaign.
    fn requests(&self) -> u64;

    /// Whether discovery has had its share of the campaign's limits.
    fn is_short(&self) -> bool;
}

#[derive(Clone, Debug)]
pub enum Obstacle {
    /// What the request that got furthest was answered.
    Refusal { text: String, answer: Box<Answer> },
    /// It needs an entity with this noun, and this action is what should make one.
    Waits { noun: String, maker: Option<String> },
}
