//! What came of one step, in terms that hold for any driver.

use std::any::Any;
use std::fmt::{self, Debug, Display};
use std::sync::Arc;

use crate::graph::Components;
use crate::model::StateRef;
use crate::trace::cluster::Timing;
use crate::trace::{Answer, Class, Event, Failure, Json, Outcome, Step, Transcript, mix};

/// A state that explains the responses so far.
#[derive(Clone, Debug)]
pub struct SeenState {
    /// The coverage key.
    pub key: u64,
    pub state: Described,
}

#[derive(Clone, Debug)]
pub enum Described {
    Model(StateRef),
    Text(String),
    Inferred(Arc<Components>),
}

impl SeenState {
    pub fn model_state(&self) -> Option<&StateRef> {
        match &self.state {
            Described::Model(state) => Some(state),
            Described::Text(_) | Described::Inferred(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Record {
    pub step: Step,
    pub event: Event,
    pub failure: Option<Failure>,
    /// The rest of the trace cannot be judged: a value to save was lost, or the target was.
    pub is_final: bool,
    pub answer: Answer,
    pub detail: Arc<dyn Detail>,
    /// Among the steps that were to go together, whichever of them were sent.
    pub place_in_group: usize,
    /// The states that remained, the likeliest first. None do after the step that ends the judging.
    pub after: Vec<SeenState>,
    /// Set in a cluster's history.
    pub timing: Option<Timing>,
}

/// The rest of what a driver knows of a step. Its own judges may ask for its type.
pub trait Detail: Any + Debug + Send + Sync {
    /// What was asked and what came of it, for messages.
    fn in_a_line(&self) -> String {
        String::new()
    }

    /// The step's own comes last.
    fn transcripts(&self) -> Vec<Transcript> {
        Vec::new()
    }

    /// What the target said in refusing the step, or in failing at it.
    fn error_text(&self) -> String {
        String::new()
    }

    /// What was sent in the place of the step's symbolic values.
    fn sent_values(&self) -> Vec<&Json> {
        Vec::new()
    }

    /// What the answer shows, without what changes by itself.
    fn steady_view(&self) -> Option<Json> {
        None
    }

    /// Lets go of all that is never shown, once the step has been judged.
    fn abridge(&mut self) {}
}

impl Detail for () {}

impl Record {
    /// Of a step that took no request.
    pub fn new(step: Step, outcome: Outcome) -> Self {
        let (name, params) = (step.action.clone(), step.args.clone());
        let event = Event { name, params, outcome: Some(outcome), ..Event::default() };
        let (failure, is_final, place_in_group, after) = Default::default();
        Self {
            step,
            event,
            failure,
            is_final,
            answer: Answer::of(outcome),
            detail: Arc::new(()),
            place_in_group,
            after,
            timing: None,
        }
    }

    /// What coverage counts for a state after it: in a cluster, the state together with the faults in force.
    pub fn coverage_of(&self, state: &SeenState) -> u64 {
        self.timing.filter(|it| !it.faults.is_empty()).map_or(state.key, |it| mix(state.key, it.faults.shape()))
    }

    pub fn outcome(&self) -> Outcome {
        self.event.outcome.unwrap_or(Outcome::Unknown)
    }

    pub fn is_ok(&self) -> bool {
        self.outcome() == Outcome::Ok
    }

    pub fn is_refused(&self) -> bool {
        self.outcome() == Outcome::Refused
    }

    pub fn is_read(&self) -> bool {
        self.answer.is_read
    }

    /// Whether it is a write that succeeded.
    pub fn has_written(&self) -> bool {
        self.is_ok() && !self.is_read()
    }

    /// Whether it went wrong in a way that the network can bring about.
    pub fn had_mishap(&self) -> bool {
        self.failure.is_some() && matches!(self.answer.class, Class::Lost | Class::TimedOut)
    }

    /// Whether it is a call that overlapped others.
    pub fn has_raced(&self) -> bool {
        self.step.together.is_some() && !self.step.is_fault()
    }

    /// For a node's step: the node, and the `state` of its answer or else its `disk`.
    pub fn shown(&self) -> Option<(&str, &Json)> {
        let record = self.event.record.as_ref()?;
        self.step.node().zip(record.get("state").or_else(|| record.get("disk")))
    }

    /// The text of the step's own response.
    pub fn response(&self) -> String {
        self.detail.transcripts().pop().map(|it| it.response).unwrap_or_default()
    }
}

/// A step that could not be sent.
#[derive(Clone)]
pub struct Skipped {
    pub step: Step,
    pub reason: String,
    /// The one that stood in its way.
    pub answer: Option<Box<Answer>>,
}

impl Display for Skipped {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} could not be sent: {}", self.step, self.reason)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// A failure left nothing more to judge.
    Failed,
    OutOfBounds,
    Inconclusive(String),
}
