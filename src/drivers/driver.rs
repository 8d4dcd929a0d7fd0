//! The seam for whatever runs steps: a target that the workers share, and its driver for one of them.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use base::error::Result;

use super::nodes::Network;
use super::process::DYING_TIME;
use super::record::{Detail, Ending, Record, Skipped};
use crate::api::Inventory;
use crate::trace::{ActionCounts, Fact, Failure, Fault, Outcome, Step, Trace};

pub trait Target: Any + Send + Sync {
    fn open(&self, worker: usize) -> Result<Box<dyn Driver>>;

    /// An action's line in the summary, with no counts yet.
    fn describe(&self, _action: &str) -> ActionCounts {
        ActionCounts::default()
    }

    /// What a run's coverage of the target is measured by, each in a line.
    fn endpoints(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether an action is never sent.
    fn holds_back(&self, _action: &str) -> bool {
        false
    }

    /// What a run cannot tell of it, or will not send.
    fn caveats(&self) -> Vec<String> {
        Vec::new()
    }

    fn can_inject(&self, _fault: Fault) -> bool {
        false
    }

    /// What has been found out that a trace would not run the same without.
    fn facts_for(&self, _trace: &[Step]) -> Vec<Fact> {
        Vec::new()
    }

    /// Takes over those of a stored trace.
    fn adopt(&self, _facts: &[Fact]) {}

    /// Whether workers can run side by side without seeing each other's data.
    fn keeps_workers_apart(&self) -> bool {
        true
    }

    /// Whether they do so on one service that is already running, so that more of them cost nothing to start.
    fn shares_one_service(&self) -> bool {
        false
    }

    /// A trace that follows up what an earlier one has shown.
    fn take_lead(&self) -> Option<Trace> {
        None
    }
}

pub trait Driver: Any + Send {
    /// Puts the target in its initial state.
    fn reset(&mut self, patience: Patience) -> Result<Start>;

    /// Performs one step, or a group that `can_go_together`, and notes in the inventory what that made.
    fn perform(&mut self, group: Group, inventory: &mut Inventory) -> Result<Vec<Performed>>;

    /// Performs one step, and does other work while the target is busy with it.
    fn perform_beside(&mut self, step: &Step, work: &mut dyn FnMut()) -> Result<Vec<Performed>> {
        work();
        self.perform(Group { steps: std::slice::from_ref(step), seed: 0, in_turn: None }, &mut Inventory::default())
    }

    /// Waits a moment for the requests of a trace that are still unanswered.
    fn last_answers(&mut self) -> Result<Vec<Performed>> {
        Ok(Vec::new())
    }

    /// How many requests have gone out, resets and logins too.
    fn sent(&self) -> u64;

    /// All that the trace has sent, with what was not a step.
    fn take_tape(&mut self) -> Option<Arc<dyn Detail>> {
        None
    }

    /// Ends a trace. Gives the crash, if the target has died unnoticed.
    fn finish(&mut self, _patience: Patience) -> Result<Option<Failure>> {
        Ok(None)
    }

    /// Where the target has two versions, how the other one has answered the trace that has just been finished.
    fn compare(&mut self) -> Result<Option<Comparison>> {
        Ok(None)
    }

    /// The steps that can be taken now, where that depends on the target's state. Otherwise any of the catalog's can.
    fn enabled(&self) -> Option<Vec<Step>> {
        None
    }

    /// Where the target is the nodes of a protocol, what lies between them.
    fn network(&self) -> Option<&Network> {
        None
    }

    fn can_go_together(&self, _group: &[Step]) -> bool {
        false
    }

    /// Steps like this one with less in them, the boldest first.
    fn simpler(&self, _step: &Step) -> Vec<Step> {
        Vec::new()
    }

    /// The step as the judges are to see it before it goes out, if they can.
    fn preview(&mut self, step: &Step, _seed: u64, _inventory: &Inventory) -> Option<Step> {
        Some(step.clone())
    }

    /// Performs for a judge what is no step of the trace, with its values as they are. `None` if the driver will not.
    fn perform_aside(&mut self, _step: &Step) -> Result<Option<Performed>> {
        Ok(None)
    }

    fn introduction(&self) -> Introduction {
        Introduction::default()
    }

    /// The last lines that the target wrote, since `clear_log`.
    fn log_tail(&self) -> String {
        String::new()
    }

    fn clear_log(&mut self) {}

    fn checkpoints(&mut self) -> Option<&mut dyn Checkpoints> {
        None
    }
}

/// Goes back to a state without a reset.
pub trait Checkpoints {
    /// Keeps the present state, in the place of any other.
    fn save(&mut self) -> Result<()>;
    /// False once the target has died.
    fn can_roll_back(&mut self) -> bool;
    fn roll_back(&mut self) -> Result<()>;
    fn release(&mut self) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub steps: &'a [Step],
    /// For data that the steps lack.
    pub seed: u64,
    /// If set, only these members go, one after another. Each is made ready as if they all went together.
    pub in_turn: Option<&'a [usize]>,
}

pub enum Performed {
    Done(Box<Record>),
    /// The answer to an earlier step, whose record has had an unknown outcome so far.
    Answered(Box<Record>),
    Skipped(Skipped),
    /// Nothing more of the trace can be judged.
    Ended(Ending),
}

#[derive(Default)]
pub struct Comparison {
    pub failures: Vec<Failure>,
    /// The signatures of the other version's states.
    pub states: Vec<u64>,
    /// The other version was sent some of the trace, and answered.
    pub has_compared: bool,
}

/// How a trace began.
#[derive(Default)]
pub struct Start {
    /// The target died after the last trace's final answer.
    pub late_crash: Option<Failure>,
    /// The reset's own exchanges.
    pub detail: Option<Arc<dyn Detail>>,
    /// The endpoints that the reset went to.
    pub side_calls: Vec<(usize, Outcome)>,
}

/// What a driver can say once its target is ready.
#[derive(Default)]
pub struct Introduction {
    /// The target, in words.
    pub target: Option<String>,
    /// The endpoint that showed it to be ready.
    pub endpoint: Option<usize>,
}

/// How long one trace waits for the target.
#[derive(Clone, Copy, Default)]
pub struct Patience {
    /// A request is given up after a tenth of its timeout, or after this long if that is more.
    pub short_timeout: Option<Duration>,
    /// How long the trace's end waits to see whether the target dies of it.
    pub for_death: Duration,
}

impl Patience {
    pub fn awaiting_death(is_expected: bool) -> Self {
        Self { short_timeout: None, for_death: if is_expected { DYING_TIME } else { Duration::ZERO } }
    }
}
