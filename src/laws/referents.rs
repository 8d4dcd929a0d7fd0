//! The entities that the fields of a step name.

use crate::api::{ApiMap, Entity, Inventory};
use crate::api::{pointer_of, put};
use crate::laws::call::CheckedCall;
use crate::laws::cases::{MOST_FIELDS, Site, Stage, TestCase};
use crate::laws::inspection::Inspection;
use crate::laws::listing::held_values;
use crate::laws::values::holds_id;
use crate::laws::view::View;
use crate::openapi::pointer_name;
use crate::trace::{Json, Rng, Source, Step};
use itertools::Itertools;

/// Each with its argument.
pub fn referents<'a>(inventory: &'a Inventory, step: &Step) -> impl Iterator<Item = (String, &'a Entity)> + use<'a> {
    let in_fields = step.args.iter().filter(|(argument, _)| pointer_of(argument).is_some());
    let named = in_fields.filter_map(|(argument, name)| Some((argument.clone(), inventory.named(name.as_str()?)?)));
    named.collect_vec().into_iter()
}

/// The name of the field that an argument fills.
pub fn field_of(argument: &str) -> String {
    let pointer = pointer_of(argument).unwrap_or_default();
    let mut names =
        pointer.split('/').skip(2).filter(|it| it.parse::<usize>().is_err()).map(pointer_name).collect_vec();
    let last = names.pop().unwrap_or_default();
    if last == "id" { names.pop().unwrap_or(last) } else { last }
}

/// Whether a field's value names an entity.
pub fn names(value: &Json, entity: &Entity) -> bool {
    entity.address.last().into_iter().chain([&entity.id]).any(|key| holds_id(value, key))
}

impl Inspection<'_> {
    /// The response that shows a write's entity to refer to another by a field: the next read, or else the reply.
    pub fn kept_reference(&mut self, call: &CheckedCall, field: &str, referent: &Entity) -> Option<(String, View)> {
        let entity = call.write.as_ref().filter(|it| it.is_about && it.entity.name != referent.name)?.entity;
        let read = self.view(entity).filter(|it| it.is_shown()).map(|it| View::clone(&it));
        let view = read.unwrap_or_else(|| self.view_of(call.exchange, self.envelope(entity)));
        // `site_id` may be shown as `site`.
        let is_namesake = |name: &str| {
            name == field
                || self.resources.noun_named(name).is_some_and(|it| Some(it) == self.resources.noun_named(field))
        };
        let is_new = |name: &str| call.before.view(entity).is_none_or(|it| !names(it.value(name), referent));
        let (name, _) =
            view.fields.iter().find(|(name, value)| is_namesake(name) && names(value, referent) && is_new(name))?;
        // A small number may be the id of another resource's entity too.
        let value = view.value(name);
        if held_values(value).any(|it| it.is_number())
            && !value.is_object()
            && !value[0].is_object()
            && self.resources.noun_named(name) != Some(self.noun(referent))
        {
            return None;
        }
        Some((name.clone(), view))
    }
}

impl<'a> Stage<'a> {
    /// A test case for each field of a request that may refer to an entity.
    pub fn referring_cases(site: &Site) -> Vec<usize> {
        let (api, index) = (site.api, site.operation);
        let takes = api
            .usage(index)
            .takes
            .iter()
            .filter(|(slot, it)| pointer_of(slot).is_some() && matches!(it, Some(Source::Entity { .. })))
            .count();
        let count = if site.is_fresh() {
            takes + api.named_references(index, &api.usage(index).takes, &api.sample(index)).len()
        } else {
            0
        };
        (0..count.min(MOST_FIELDS)).collect()
    }

    /// A step that has the field of a test case's choice and few others, with that field's argument and entity.
    pub fn referring(&self, case: TestCase, rng: &mut Rng) -> Option<(Step, String, &'a Entity)> {
        let (index, full) = (case.operation, self.api.sample(case.operation));
        let all = Vec::from_iter(referents(self.inventory, &self.step(case, full.clone(), rng)?));
        let (argument, _) = all.get(case.choice % all.len().max(1))?;
        let top = pointer_of(argument)?.split('/').take(3).join("/");
        let mut input = self.least(index, &self.binding(index)?, rng);
        if input.to_json().pointer(&pointer_of(argument)?).is_none() {
            put(&mut input, &top, full.to_json().pointer(&top).cloned());
            input.media = full.media;
        }
        let step = self.step(case, input, rng)?;
        let (argument, entity) = referents(self.inventory, &step).find(|(own, _)| own == argument)?;
        Some((step, argument, entity))
    }
}

/// Whether an entity has another status than the service gives a new one. A trip that is over may outlive its vehicle.
pub fn has_moved_on(api: &ApiMap, entity: &Entity, view: &View) -> bool {
    let history = &entity.history;
    let is_changed = |(name, value): (&String, &Json)| {
        history.sent.contains_key(name)
            || history.former.contains_key(name)
            || history.shown.get(name).is_some_and(|known| known != value)
    };
    view.fields.iter().filter(|(name, _)| api.field(name).is_status).any(is_changed)
}
