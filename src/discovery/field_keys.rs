//! Finds the resources that no path names: one operation makes an entity, and another takes its key in a field to read it.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::session::{Session, has_worked, told};
use crate::api::{Candidate, Edit, Effect, Evidence, Slot, id_text, is_marker, scalars};
use crate::drivers::Record;
use crate::openapi::{entries, pointer_name};
use crate::run::Over;
use crate::trace::{Fact, Json, Source};

const MOST_PAIRS: usize = 12;

/// Where a success has its values.
fn shape(record: &Record) -> Option<BTreeSet<String>> {
    Some(
        scalars(told(record).filter(|_| has_worked(record))?.body(), 1)
            .into_iter()
            .map(|(pointer, _)| pointer)
            .collect(),
    )
}

impl Session<'_> {
    pub fn learn_field_keys(&mut self) -> Result<(), Over> {
        let api = self.api;
        let pathless =
            Vec::from_iter(self.notes.working.keys().copied().filter(|it| api.operation(*it).1.needs.is_empty()));
        let is_unread = |maker: usize| {
            let role = api.operation(maker).1;
            let own = role.collection.map(|it| &api.resources.all[it]);
            role.effect != Effect::Read && own.is_some_and(|it| it.read.is_none() && !it.is_addressed)
        };
        let pairs = pathless.iter().filter(|maker| is_unread(**maker)).cartesian_product(&pathless);
        let hypotheses = pairs
            .filter(|(maker, read)| api.may_read_for(**read, **maker))
            .filter_map(|(&maker, &read)| Some((maker, read, self.shared_field(maker, read)?)));
        for (maker, read, (slot, pointer)) in hypotheses.take(MOST_PAIRS).collect_vec() {
            if is_unread(maker) && api.operation(read).1.effect != Effect::Create && !self.bench.is_short() {
                self.try_pair(maker, read, &slot, pointer)?;
            }
        }
        Ok(())
    }

    /// A slot of the read, and the value of the maker's answer that has the same name.
    fn shared_field(&self, maker: usize, read: usize) -> Option<(Slot, String)> {
        let (slots, values) =
            (self.open_slots(read, &self.notes.working[&read][0]), self.notes.samples.answers.get(&maker)?);
        // A request with data besides the key may be an update.
        let texts = Vec::from_iter(slots.iter().filter(|it| it.value.as_ref().is_some_and(is_marker)));
        let keys = slots
            .iter()
            .filter(|it| it.is_open() && it.names().len() == 1 && texts.iter().all(|text| text.pointer == it.pointer));
        let keys = keys.filter(|it| self.api.field(&it.name()).is_identifying || self.api.looks_like_a_reference(it));
        keys.cartesian_product(values).find_map(|(slot, (pointer, _))| {
            (pointer_name(pointer.rsplit('/').next()?) == slot.name()).then(|| (slot.clone(), pointer.clone()))
        })
    }

    fn try_pair(&mut self, maker: usize, read: usize, slot: &Slot, pointer: String) -> Result<(), Over> {
        let (api, plainest) = (self.api, self.notes.working[&read][0].clone());
        let stand_in = slot
            .value
            .clone()
            .unwrap_or_else(|| if slot.kind() == Some("integer") { 987_654_321.into() } else { "987654321".into() });
        let taking = |source| {
            plainest.edited(api, read, &[Edit::Take(slot.pointer.clone(), stand_in.clone(), slot.key(), source)])
        };
        let live = taking(Some(Source::Answer { operation: self.name(maker), pointer: pointer.clone() }));
        self.bench.restart()?;
        let request = self.notes.working[&maker].last().cloned().unwrap_or_default();
        let Some(made) = self.send(maker, &request)?.as_ref().and_then(told).cloned() else { return Ok(()) };
        let (Some(key), Some(first)) = (made.at(&pointer), self.send(read, &live)?) else { return Ok(()) };
        let Some(body) = told(&first).map(|it| it.body()) else { return Ok(()) };
        let Some((shown, _)) = scalars(body, 1).into_iter().find(|(_, it)| id_text(it) == id_text(&key)) else {
            return Ok(());
        };
        // A verb shows the entity too, with a flag or a word that it has changed.
        let is_changed = |(name, old): (&String, &Json)| {
            api.field(name).is_standing(old) && body.get(name).is_some_and(|new| new != old)
        };
        if entries(made.body()).any(is_changed) || self.send(read, &live)?.as_ref().and_then(shape) != shape(&first) {
            return Ok(());
        }
        if self.send(read, &taking(None))?.as_ref().and_then(shape) != shape(&first) {
            self.learn_pair(maker, read, pointer, &shown, taking(None), slot);
        }
        self.bench.restart()
    }

    /// `key` is where the maker's answer has it, and `shown` where the read's body does.
    fn learn_pair(
        &mut self,
        maker: usize,
        read: usize,
        key: String,
        shown: &str,
        mut request: Candidate,
        slot: &Slot,
    ) -> Option<()> {
        let (api, own) = (self.api, self.api.operation(maker).1.collection?);
        let (resource, refused) = (self.path(own), self.notes.working[&read][0].clone());
        let source = Some(Source::Entity { resource: resource.clone(), field: None, is_own: false });
        let mut facts = vec![
            Fact::Creates { operation: self.name(maker), resource: resource.clone(), key: vec![key] },
            Fact::Reads { operation: self.name(read), resource: resource.clone() },
            Fact::Takes { operation: self.name(read), slot: slot.key(), source: source.clone() },
            Fact::KeyField { resource: resource.clone(), field: slot.name() },
        ];
        let outer = shown[1..].split_once('/').map(|(outer, _)| pointer_name(outer));
        facts.extend(outer.map(|name| Fact::Envelope { resource, name }));
        let reason = format!("{} showed what {} had made, twice alike", self.name(read), self.name(maker));
        facts.into_iter().for_each(|fact| _ = api.learn(fact, Evidence::Observed, &reason));
        request.takes.insert(slot.key(), source);
        self.notes.working.insert(read, vec![request]);
        self.notes.suppliers.insert(own, maker);
        self.learn_request(read, Some(&refused), &[], Vec::new());
        Some(())
    }
}
