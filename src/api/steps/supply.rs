//! What has to succeed in a trace before an operation can, and the arguments that then name it.

use rand::RngExt;
use rand::seq::IteratorRandom;

use crate::api::facts::Takes;
use crate::api::slots::{argument_for, slot_key};
use crate::api::{ApiMap, Entity, Inventory, Need, leaves};
use crate::trace::{Fields, Input, Referent, Rng, Source};

impl ApiMap {
    /// What an operation's request draws on: the innermost entity of its path, and what its slots take.
    pub fn sources(&self, index: usize, takes: &Takes) -> Vec<Source> {
        let (operation, role) = self.operation(index);
        let is_open =
            |need: &&Need| !self.is_given(operation, role.param(need)) && !takes.contains_key(role.param(need));
        let of = |resource: usize| Source::Entity {
            resource: self.resources.all[resource].path.to_string(),
            field: None,
            is_own: false,
        };
        // An entity's own address holds those of its parents.
        let is_whole = |need: &Need| {
            is_open(&need) && self.resources.taken_by(need) == need.resource && self.maker_of(need.resource).is_some()
        };
        let innermost = role.needs.iter().rposition(is_whole).unwrap_or(0);
        let in_path = role.needs[innermost..].iter().filter(is_open).map(|need| of(self.resources.taken_by(need)));
        in_path.chain(takes.values().flatten().cloned()).collect()
    }

    /// Whether a trace has what a source gives.
    pub fn is_supplied(&self, source: &Source, inventory: &Inventory) -> bool {
        match source {
            Source::Entity { .. } => self.suppliers(source, inventory).next().is_some(),
            Source::Answer { operation, pointer } => inventory.value_in(operation, pointer).is_some(),
        }
    }

    fn suppliers<'a>(
        &'a self,
        source: &'a Source,
        inventory: &'a Inventory,
    ) -> impl Iterator<Item = &'a Entity> + Clone {
        inventory.entities.iter().rev().filter(move |entity| match source {
            Source::Entity { resource, field, .. } => {
                entity.is_alive
                    && *self.resources.all[entity.resource].path == **resource
                    && field.as_ref().is_none_or(|field| entity.field(field).is_some())
            }
            Source::Answer { .. } => false,
        })
    }

    /// The arguments for the slots that are known to take something, where the trace has it.
    pub(super) fn taken(
        &self,
        takes: &Takes,
        input: &Input,
        aimed: Option<&Entity>,
        inventory: &Inventory,
        actor: Option<&str>,
        rng: &mut Rng,
    ) -> Fields {
        let (mut found, mut args) = (Vec::new(), Fields::new());
        if takes.is_empty() {
            return args;
        }
        leaves(&input.to_json(), String::new(), Vec::new(), &mut found);
        let around = Vec::from_iter(aimed.into_iter().flat_map(|it| inventory.lineage(it)));
        for argument in found.iter().map(|(pointer, _)| argument_for(pointer)) {
            // The first member of a list of ids stands for the list.
            let Some(Some(source)) = takes.get(&slot_key(&argument)) else { continue };
            let is_in_path = input.path.contains_key(&argument);
            let referent = match source {
                _ if input.invalid.is_some() && !is_in_path => continue,
                // An answer may yet come before the step does.
                Source::Answer { operation, pointer }
                    if self.is_supplied(source, inventory) || is_in_path || rng.random_ratio(7, 8) =>
                {
                    Referent::Answer { operation, pointer }
                }
                Source::Answer { .. } => continue,
                Source::Entity { field, is_own, .. } => {
                    let is_named = |it: &Entity| args.values().any(|name| name == &it.name);
                    let nearness = |it: &Entity| match *is_own || is_in_path {
                        true => {
                            2 * usize::from(around.iter().any(|own| own.name == it.name))
                                + usize::from(aimed.is_some_and(|own| inventory.depends_on(own, it)))
                        }
                        false => {
                            2 * inventory
                                .lineage(it)
                                .skip(1)
                                .filter(|above| around.iter().any(|own| own.name == above.name))
                                .count()
                                + usize::from(!is_named(it))
                        }
                    };
                    let nearness = |it: &Entity| (nearness(it), it.history.owner.as_deref() == actor);
                    let all = self.suppliers(source, inventory);
                    let nearest = all.clone().map(nearness).max();
                    let Some(entity) = all.filter(|it| Some(nearness(it)) == nearest).choose(rng) else { continue };
                    Referent::Entity { name: &entity.name, field: field.as_deref() }
                }
            };
            args.insert(argument, referent.to_string().into());
        }
        args
    }
}
