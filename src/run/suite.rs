//! The seam for the tests that come with a target, as those of the laws do with an API.

use super::step_source::TracePlan;
use crate::trace::{Disturbances, LawsTested, Rng};

pub trait Suite: Send + Sync {
    /// For each resource, what stands in the way of each law.
    fn untested(&self, disturbances: Disturbances) -> LawsTested;

    /// `longest` is the most steps in a trace.
    fn test_cases(&self, disturbances: Disturbances, longest: usize) -> Option<Box<dyn TestCases + '_>>;

    /// Whether any law is switched on.
    fn checks_laws(&self) -> bool;

    /// Whether the steps are another's to choose, so that the search has to ask for checks.
    fn follows_actions(&self) -> bool;
}

pub trait TestCases: Sync {
    /// A trace that goes to the best test case that is open, and takes those that lie nearby.
    fn next(&self, rng: &mut Rng) -> Option<TracePlan<'_>>;

    /// How often every test case has been run.
    fn rounds(&self) -> u32;
}
