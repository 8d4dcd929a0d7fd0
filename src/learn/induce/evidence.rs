//! The examples of each action, in the terms of one encoding.

use super::encoding::Encoding;
use crate::learn::bind::plan::Plan;
use crate::learn::facts::{Example, Facts, Success};
use crate::learn::rules::formula::Case;
use crate::learn::rules::vocabulary::State;

pub struct Evidence<'a> {
    pub plan: &'a Plan,
    pub facts: &'a Facts,
    pub encoding: &'a Encoding,
    /// By action, each with how often it came.
    pub examples: Vec<Vec<(Example, usize)>>,
}

impl<'a> Evidence<'a> {
    pub fn new(plan: &'a Plan, facts: &'a Facts, encoding: &'a Encoding) -> Self {
        let mut examples = vec![Vec::new(); plan.actions.len()];
        facts.examples.iter().for_each(|(example, times)| examples[example.call.action].push((*example, *times)));
        Self { plan, facts, encoding, examples }
    }

    /// Those whose effect was seen: each with the state after it.
    pub fn successes(&self, action: usize) -> impl Iterator<Item = (Case<'a>, &'a State, Success)> {
        self.examples[action].iter().filter_map(|(Example { before, call, success }, _)| {
            let states = &self.encoding.states;
            Some((Case { state: &states[*before], names: call.names }, &states[success.as_ref()?.after?], (*success)?))
        })
    }
}
