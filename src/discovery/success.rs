//! Learns all that an operation's first success shows.

use super::session::Session;
use crate::api::{Candidate, Effect, Evidence};
use crate::drivers::Record;
use crate::run::Over;
use crate::trace::Fact;

impl Session<'_> {
    /// `refused` is the request that the document led to, if that failed.
    pub fn keep(
        &mut self,
        index: usize,
        candidate: &Candidate,
        record: &Record,
        refused: Option<&Candidate>,
    ) -> Result<(), Over> {
        let (operation, was_known) = (self.name(index), self.api.usage(index).works.is_some() && refused.is_none());
        self.notes.working.insert(index, vec![candidate.clone()]);
        self.learn_references(index, candidate);
        if let Some(earlier) = candidate.follows.map(|it| self.name(it)) {
            self.api.learn(Fact::Follows { operation, earlier }, Evidence::Observed, "it was refused until then");
        }
        let refused = refused.filter(|it| {
            (&it.input.body, &it.input.query, &it.input.fixed)
                != (&candidate.input.body, &candidate.input.query, &candidate.input.fixed)
        });
        self.learn_request(index, refused, &[], Vec::new());
        let version = self.api.resources.version();
        self.learn_address(index, candidate, record);
        self.learn_behaviour(index, record);
        self.learn_list(index, record)?;
        self.learn_key(index, candidate, record)?;
        if self.api.resources.version() != version {
            // The trace's entities are as the old map had them.
            self.notes.samples.entities.retain(|resource, _| Some(*resource) != self.api.operation(index).1.collection);
            self.bench.restart()?;
            if self.api.operation(index).1.effect != Effect::Delete {
                self.send(index, &self.notes.working[&index][0].clone())?;
            }
        }
        if !was_known {
            self.try_optional_fields(
                index,
                refused.or((self.notes.working[&index][0] != *candidate).then_some(candidate)),
            )?;
        }
        self.try_list_options(index)
    }

    pub fn learn_references(&self, index: usize, candidate: &Candidate) {
        for (slot, source) in candidate.takes.clone() {
            let reason = if source.is_some() { "the request succeeded with it" } else { "a live id was refused there" };
            self.api.learn(Fact::Takes { operation: self.name(index), slot, source }, Evidence::Observed, reason);
        }
    }
}
