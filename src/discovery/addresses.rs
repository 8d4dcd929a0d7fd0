//! Finds the paths that are another way to an entity, as a look-up by name is.

use super::session::{Session, told};
use crate::api::{Candidate, Evidence, is_marker, is_opaque, sightings};
use crate::drivers::Record;
use crate::trace::{Fact, Source};

impl Session<'_> {
    /// After a success whose path took an entity of another resource.
    pub fn learn_address(&self, index: usize, candidate: &Candidate, record: &Record) -> Option<()> {
        let (api, (operation, role)) = (self.api, self.api.operation(index));
        let need =
            role.needs.last().filter(|it| it.params.len() == 1 && !self.notes.suppliers.contains_key(&it.resource))?;
        let Some(Source::Entity { resource, field, .. }) = candidate.takes.get(role.param(need))?.clone() else {
            return None;
        };
        let entity = self.inventory().aimed_at(role, &record.step.args)?;
        let (own, other) = (&api.resources.all[entity.resource], &api.resources.all[need.resource]);
        let marks = entity
            .history
            .sent
            .values()
            .filter(|it| is_marker(it))
            .chain([&entity.id].into_iter().filter(|it| is_opaque(it)));
        let is_shown = role.is_item
            && operation.method.is_safe()
            && !sightings(told(record)?.body(), &Vec::from_iter(marks.cloned())).is_empty();
        // A link to an entity shows it too, and a delete of the link leaves it.
        let is_link = role.needs[..role.needs.len() - 1]
            .iter()
            .any(|outer| self.inventory().lineage(entity).all(|it| it.resource != outer.resource));
        let is_beside = other.pattern.starts_with(&own.pattern[..own.pattern.len() - own.id_names.len()]);
        let is_same = is_shown && !is_link && (own.noun == other.noun || field.is_some() && is_beside);
        let reason = format!("{} {}", operation.name, if is_same { "showed the entity" } else { "took one" });
        api.learn(Fact::Address { path: other.path.to_string(), resource, field, is_same }, Evidence::Observed, reason);
        Some(())
    }
}
