//! The requests by which a law asks the service what it would have done otherwise.

use crate::api::{Claim, Entity, VERSION};
use crate::drivers::http::Exchange;
use crate::laws::call::CheckedCall;
use crate::laws::inspection::Inspection;
use crate::trace::{Fields, Input, Json, hash_of};
use std::hash::Hash;
use std::sync::Arc;

impl Inspection<'_> {
    /// Whether to make an experiment that costs requests. A search makes each a few `times`, and then ever more rarely.
    pub fn is_worth(&mut self, experiment: impl Hash, times: u32) -> bool {
        let key = hash_of((self.law.name, experiment));
        let count = || {
            let mut observed = self.api.observations();
            let count = observed.experiments.entry(key).or_default();
            *count = count.saturating_add(1);
            *count <= times || count.is_power_of_two()
        };
        self.is_replay || *self.decisions.entry(key).or_insert_with(count)
    }

    /// The same, for one that a search makes just once.
    pub fn is_new(&mut self, experiment: impl Hash) -> bool {
        let key = hash_of((self.law.name, experiment));
        self.is_replay || self.api.observations().experiments.insert(key, 1).is_none()
    }

    /// Sends a write of a law's own, and waits for it to show.
    pub fn write(&mut self, index: usize, actor: Option<&str>, input: Input) -> Option<Exchange> {
        self.views.clear();
        self.experimenters.insert(self.law.name);
        let exchange = self.send(index, actor, input)?;
        self.probe.pause(self.wait);
        // Nobody follows its task.
        let is_unfinished = exchange.status() == Some(202);
        self.has_altered |= is_unfinished;
        (!is_unfinished).then_some(exchange)
    }

    /// With no reset, only an entity that is surely the trace's own may be written to.
    pub fn may_write(&self, index: usize, entity: &Entity) -> bool {
        !self.api.is_confined(index) || entity.claim == Claim::Proven && entity.is_alive
    }

    /// Gives an entity some values, as its owner.
    pub fn update(&mut self, index: usize, entity: &Entity, changes: &Fields) -> Option<Exchange> {
        let view = self.view(entity).filter(|it| it.is_shown() && self.may_write(index, entity))?;
        let mut input = self.api.update(index, self.inventory, entity, &view.fields, changes)?;
        self.echo(&mut input, entity)?;
        self.write(index, entity.history.owner.as_deref(), input)
    }

    /// Sends a step's write once more, with this body. It names only what the step named.
    pub fn resend(&mut self, call: &CheckedCall, body: Json, entity: Option<&Entity>) -> Option<Exchange> {
        let mut input = Input { body, ..call.input.clone() };
        match entity {
            Some(entity) if !self.may_write(call.index, entity) => return None,
            Some(entity) if call.step.args.contains_key(VERSION) => self.echo(&mut input, entity)?,
            _ => {}
        }
        self.views.clear();
        self.send(call.index, call.actor, input).filter(Exchange::is_success)
    }

    /// Puts in the version that the entity has now.
    fn echo(&mut self, input: &mut Input, entity: &Entity) -> Option<()> {
        let (view, mut entity) = (self.view(entity)?, entity.clone());
        Arc::make_mut(&mut entity.history).see(view.fields.clone(), view.reply()?.header("etag"), 0);
        input.echo(&entity, false, &self.api.fields);
        Some(())
    }
}

pub fn only(name: &str, value: &Json) -> Fields {
    Fields::from_iter([(name.to_owned(), value.clone())])
}
