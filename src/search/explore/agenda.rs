//! The steps that are still to be tried in one state.

use std::collections::VecDeque;

use crate::api::Inventory;
use crate::drivers::{Generator, Record};
use crate::oracle::Run;
use crate::trace::{Class, Rng, Step};

#[derive(Clone)]
pub struct Agenda {
    /// Each entry is one step with different data, to be tried until the data is not what is refused.
    entries: VecDeque<Vec<Step>>,
    /// A state must not pass for a dead end only because of the limits on depth, or of the data that was drawn. So these
    /// follow if no write has succeeded, and then variants of the writes.
    too_deep: Option<Vec<Vec<Step>>>,
    has_variants: bool,
    has_exit: bool,
    is_second_try: bool,
    /// How many steps it has given.
    pub tried: usize,
    pub rng: Rng,
}

impl Agenda {
    pub fn new(entries: Vec<Vec<Step>>, too_deep: Vec<Vec<Step>>, rng: Rng) -> Self {
        let (has_variants, has_exit, is_second_try, tried) = Default::default();
        Self { entries: entries.into(), too_deep: Some(too_deep), has_variants, has_exit, is_second_try, tried, rng }
    }

    pub fn is_done(&self) -> bool {
        self.entries.is_empty() && (self.has_exit || self.has_variants)
    }

    /// It stays the next until `note` is told of it.
    pub fn next(&mut self, generator: Option<&dyn Generator>, inventory: &Inventory) -> Option<Step> {
        while self.entries.is_empty() && !self.is_done() {
            self.has_variants = self.too_deep.is_none();
            let variants = || {
                generator
                    .into_iter()
                    .flat_map(|it| it.variants_of_writes(inventory, &mut self.rng))
                    .map(|step| vec![step])
                    .collect()
            };
            self.entries = self.too_deep.take().unwrap_or_else(variants).into();
        }
        self.entries.front()?.first().cloned()
    }

    /// Takes the run that ends with the step, unless that could not be sent.
    pub fn note(&mut self, run: Option<&Run>) {
        self.tried += 1;
        let last = run.and_then(|run| run.records.last());
        let mishap = run.and_then(|run| Some(run.records[run.mishap()?].answer.class));
        if mishap == Some(Class::Lost) && !std::mem::replace(&mut self.is_second_try, true) {
            return;
        }
        self.has_exit |= last.is_some_and(Record::has_written);
        let is_bad_data = last.is_some_and(|record| record.answer.class == Class::Invalid);
        match self.entries.front_mut() {
            Some(others) if is_bad_data && others.len() > 1 => _ = others.remove(0),
            _ if self.has_variants && self.has_exit => self.entries.clear(),
            _ => (_, self.is_second_try) = (self.entries.pop_front(), false),
        }
    }
}
