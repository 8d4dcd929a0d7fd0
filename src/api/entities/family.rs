//! How a trace's entities stand to each other, and to the paths of operations.

use super::inventory::{Entity, Inventory};
use crate::api::resources::{Need, Resources, Role};
use crate::trace::{Args, Fields};

impl Inventory {
    /// The entity that a step names for the end of its path, or else for the field that aims it.
    pub fn aimed_at(&self, role: &Role, args: &Args) -> Option<&Entity> {
        role.needs.iter().rev().find_map(|need| self.named(args.get(role.param(need))?.as_str()?))
    }

    /// The entity itself, its parent, and so on outwards.
    pub fn lineage<'a>(&'a self, entity: &'a Entity) -> impl Iterator<Item = &'a Entity> {
        std::iter::successors(Some(entity), |entity| self.named(entity.history.parent.as_ref()?))
            .take(self.entities.len())
    }

    /// Whether an entity lies within another or refers to it, at any remove.
    pub fn depends_on(&self, entity: &Entity, other: &Entity) -> bool {
        let (mut met, mut next) = (vec![entity], 0);
        while let Some(history) = met.get(next).map(|entity| &entity.history) {
            let names = history.parent.iter().chain(history.references.iter().map(|(_, name)| name));
            for above in names.filter_map(|name| self.named(name)) {
                met.extend(met.iter().all(|known| known.name != above.name).then_some(above));
            }
            next += 1;
        }
        met[1..].iter().any(|above| above.name == other.name)
    }

    /// Whether one depends on the other, or both refer to a third.
    pub fn are_related(&self, one: &Entity, other: &Entity) -> bool {
        let is_shared = |(_, name): &(String, String)| other.history.references.iter().any(|(_, own)| own == name);
        one.history.references.iter().any(is_shared) || self.depends_on(one, other) || self.depends_on(other, one)
    }

    /// The path at which an operation reads an entity, or lists it or what it holds.
    pub fn path_to(&self, resources: &Resources, role: &Role, entity: &Entity) -> Option<Fields> {
        let start = |need: &Need| {
            let is_within =
                |it: &&Entity| resources.all[it.resource].pattern.starts_with(&resources.all[need.resource].pattern);
            self.lineage(entity).find(is_within)?.address.get(..need.params.end)
        };
        let address = match &role.needs[..] {
            [] => Vec::new(),
            [.., last] if let Some(address) = start(last) => address.to_vec(),
            [outer @ .., last] if resources.is_about(role, entity.resource) => {
                let own = entity.address.get(entity.address.len().checked_sub(last.params.len())?..)?;
                [outer.last().map_or(Some(&[][..]), start)?, own].concat()
            }
            _ => return None,
        };
        Some(role.path_params.iter().cloned().zip(address).collect())
    }
}
