//! What all workers have learnt about differences: which are noise, which are steady, and which are yet to be tried.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use itertools::Itertools;

use super::diff::{Aspect, Difference};
use crate::trace::{Step, Trace};

/// A difference that chance makes in one run of two lasts through this many rounds less than once in 250 times.
const LEAST_ROUNDS: u32 = 4;
/// After this many, a difference is taken as it comes.
const ENOUGH_ROUNDS: u32 = 12;
/// A list that is unsteady under this many sets of parameters is so under any.
const MOST_VARIANTS: usize = 3;

/// A difference, apart from the trace that showed it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Topic {
    action: Arc<str>,
    aspect: Aspect,
    place: String,
    /// Set for a list, which may be steady under one sort order and not under another.
    parameters: String,
}

impl Topic {
    pub fn of(step: &Step, Difference { aspect, place, .. }: &Difference) -> Self {
        let input = step.input.as_deref().filter(|_| matches!(aspect, Aspect::Members | Aspect::Order));
        let parameters = input.into_iter().flat_map(|it| it.parameter_names()).sorted().join(" ");
        // Either status may come first.
        let place = if *aspect == Aspect::Status { place.split(", ").sorted().join(", ") } else { place.clone() };
        // A field that is a set is one in every operation.
        let action = if *aspect == Aspect::ValueOrder { "".into() } else { step.action.clone() };
        Self { action, aspect: *aspect, place, parameters }
    }

    /// An order may be steady for as long as a process runs, and different in the next.
    pub fn needs_new_instances(&self) -> bool {
        matches!(self.aspect, Aspect::Order | Aspect::ValueOrder)
    }

    fn in_general(&self) -> Self {
        // A field that comes and goes is as often added as removed.
        let aspect = if self.aspect == Aspect::Added { Aspect::Removed } else { self.aspect };
        Self { aspect, parameters: String::new(), ..self.clone() }
    }
}

#[derive(Default)]
pub struct Noise {
    /// The parameters under which each has differed between two runs of the old version.
    unsteady: HashMap<Topic, HashSet<String>>,
    /// How often each has been seen while the old version agreed with itself.
    rounds: HashMap<Topic, u32>,
    met_aside: HashMap<Topic, u64>,
    leads: VecDeque<Trace>,
}

impl Noise {
    pub fn learn(&mut self, topic: Topic) {
        self.unsteady.entry(topic.in_general()).or_default().insert(topic.parameters);
    }

    pub fn explains(&self, topic: &Topic) -> bool {
        let variants = self.unsteady.get(&topic.in_general());
        variants.is_some_and(|it| it.len() >= MOST_VARIANTS || it.contains(&topic.parameters))
    }

    pub fn count_round(&mut self, topic: Topic) {
        *self.rounds.entry(topic).or_default() += 1;
    }

    fn rounds(&self, topic: &Topic) -> u32 {
        self.rounds.get(topic).copied().unwrap_or_default()
    }

    /// A set's order lasts through twice as many by chance, since only the old version is started again.
    pub fn is_tested(&self, topic: &Topic) -> bool {
        self.rounds(topic) >= if topic.aspect == Aspect::ValueOrder { 2 * LEAST_ROUNDS } else { LEAST_ROUNDS }
    }

    pub fn is_settled(&self, topic: &Topic) -> bool {
        self.rounds(topic) >= ENOUGH_ROUNDS
    }

    /// Queues a trace that has a request as a step which so far was only sent aside. One that keeps coming to nothing
    /// is tried ever more rarely. Says whether it was queued.
    pub fn follow_up(&mut self, topic: Topic, trace: impl FnOnce() -> Trace) -> bool {
        if self.rounds(&topic) > 0 {
            return false;
        }
        let met = self.met_aside.entry(topic.in_general()).or_default();
        *met += 1;
        let is_due = met.is_power_of_two() && met.ilog2().is_multiple_of(2);
        self.leads.extend(is_due.then(trace));
        is_due
    }

    pub fn take_lead(&mut self) -> Option<Trace> {
        self.leads.pop_front()
    }
}
