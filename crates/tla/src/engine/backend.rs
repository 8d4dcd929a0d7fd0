//! What differs between the two engines. `Frontend` checks each question before it comes here.

use std::time::Duration;

use base::error::{Error, Result};
use base::stop::Stop;

use super::interface::{Call, Outline};
use crate::syntax::sources::Sources;
use crate::{Reason, State, Value};

/// How long an answer is waited for once the run should be over.
pub const GRACE: Duration = Duration::from_millis(1_500);

pub type Answer<T> = Result<T, Failure>;

pub enum Failure {
    /// The spec does not evaluate, in the call at this position if in any.
    Spec {
        position: Option<usize>,
        cause: String,
    },
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// The questions are those of `Engine`. No call has an open argument, and states come in any order.
pub trait Backend: Send + Sized {
    /// What it needs besides the spec.
    type Means: Send;

    /// As `Engine::shares_values`.
    const SHARES_VALUES: bool;

    fn load(means: &Self::Means, sources: &Sources, limits: &Limits) -> Result<(Self, Outline)>;

    /// What to do about a failed evaluation, if there is more to say than for any engine.
    fn fix() -> Option<String> {
        None
    }

    fn initial(&mut self) -> Answer<Vec<State>>;

    fn successors(&mut self, state: &State, calls: &[Call]) -> Answer<Vec<Vec<State>>>;

    fn evaluate(&mut self, states: &[State], calls: &[Call]) -> Answer<Vec<Vec<Value>>>;

    fn broken(&mut self, before: Option<&State>, states: &[State]) -> Answer<Vec<Vec<String>>>;

    /// For each call, the lists of arguments that the next-state relation gives its operator, unless it never calls it.
    fn arguments(&mut self, state: &State, calls: &[Call]) -> Answer<Vec<Option<Vec<Vec<Value>>>>>;

    fn reasons(&mut self, state: &State, calls: &[Call]) -> Answer<Vec<Option<Reason>>>;
}

#[derive(Clone)]
pub struct Limits {
    /// How long one call may take in one state.
    pub patience: Duration,
    pub stop: Stop,
}

impl Limits {
    pub fn new(stop: Stop) -> Self {
        Self { patience: Duration::from_secs(60), stop }
    }
}

pub fn abandoned() -> Error {
    Error::abandoned("the run ended while the model was being evaluated")
}
