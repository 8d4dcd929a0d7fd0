//! Keeps a step's write to the things that its trace made, where no reset would undo it.

use super::allowed_operations::Operations;
use crate::openapi::{Aim, Hold, Inventory, Key, NEW, Need, Novelty, Role, Thing, Want, Write, Writes, id_text};
use crate::trace::{Input, Json, Step, fresh};

/// The argument that names the thing in a field.
pub fn argument(position: &[String]) -> String {
    position[..position.len().min(2)].join(".")
}

/// A write of one step.
pub struct OwnWrite<'a> {
    pub operations: &'a Operations,
    pub writes: &'a Writes,
    pub write: &'a Write,
    pub index: usize,
    pub step: &'a Step,
    pub inventory: &'a Inventory,
    /// New for each trace.
    pub salt: u64,
}

impl OwnWrite<'_> {
    /// Puts real ids into the input. The error says why the step cannot be sent.
    pub fn resolve(&self, input: &mut Input) -> Result<Novelty, String> {
        let (operation, role) = self.operations.operation(self.index);
        let (mut confined, mut novelty) = (input.clone(), Novelty::default());
        let has_fresh_path = self.freshen_path(&mut confined, &mut novelty);
        self.inventory.resolve(role, &self.step.args, &mut confined)?;
        let resolved = confined.clone();
        let aimed =
            self.aimed_thing(role).and_then(|thing| if has_fresh_path { Ok(thing) } else { Err(Hold::StaleKey) });
        let result = aimed.and_then(|aimed| {
            let supply = |want: &Want, position: &Vec<String>, old: &Json| match (want, aimed) {
                (Want::New | Want::NewIfAble, _) => fresh(old, self.salt),
                (Want::Aimed(key), Some(thing)) if role.is_item || self.write.aim != Ok(Aim::Path) => {
                    key_of(thing, key)
                }
                (Want::Aimed(_), _) => resolved.path.get(role.path_params.last()?).cloned(),
                (Want::Own(resources, key), _) => key_of(self.referred(resources, position, &resolved)?, key),
            };
            self.writes.confine((operation, &self.operations.resources), self.write, &mut confined, supply)
        });
        match result {
            Ok(done) => {
                let new = done.filled.into_iter().filter(|(_, _, want, _)| matches!(want, Want::New | Want::NewIfAble));
                novelty.fresh.extend(new.map(|(_, name, _, value)| (name, value)));
                novelty.is_likely = self.write.makes.is_some() && !done.has_old_name;
                *input = confined;
            }
            Err(_) if self.operations.is_allowed(self.index) => *input = resolved,
            Err(Hold::Unmade(noun)) => return Err(format!("it needs some {noun} that this trace made")),
            Err(hold) => return Err(format!("it {hold}")),
        }
        Ok(novelty)
    }

    fn named(&self, argument: &str) -> Option<&Thing> {
        self.inventory.named(self.step.args.get(argument)?.as_str()?)
    }

    fn named_for(&self, role: &Role, need: &Need) -> Option<&Thing> {
        self.named(&role.path_params[need.params.end - 1])
    }

    /// A generated id must not happen to name an old thing. Says whether the document allows all the new ones.
    fn freshen_path(&self, input: &mut Input, novelty: &mut Novelty) -> bool {
        let ((operation, role), generated) = (self.operations.operation(self.index), input.clone());
        let is_named = |place: &usize| {
            role.needs.iter().any(|need| match self.named_for(role, need) {
                Some(thing) if thing.resource == need.resource => *place < need.params.end,
                thing => thing.is_some() && need.params.contains(place),
            })
        };
        for (_, name) in role.path_params.iter().enumerate().filter(|(place, _)| !is_named(place)) {
            if let Some(slot) = input.path.get_mut(name)
                && !self.operations.is_given(operation, name)
            {
                let Some(new) = fresh(slot, self.salt) else { return false };
                novelty.fresh.insert(format!("/{name}"), new.clone());
                *slot = new;
            }
        }
        *input == generated || operation.violations(input).is_subset(&operation.violations(&generated))
    }

    /// The trace's thing that the write is aimed at, unless it makes that thing.
    fn aimed_thing(&self, role: &Role) -> Result<Option<&Thing>, Hold> {
        let (operation, aim) = (self.operations.operation(self.index).0, self.write.aim.clone()?);
        let is_open = |need: &&Need| !self.operations.is_given(operation, &role.path_params[need.params.end - 1]);
        let mut open = role.needs.iter().rev().filter(is_open).peekable();
        let is_unborn = role.is_item && self.write.makes.is_some() && self.step.args.contains_key(NEW);
        let is_unborn = open.next_if(|need| is_unborn && self.named_for(role, need).is_none()).is_some();
        let own = |need: &Need| self.named_for(role, need).filter(|thing| self.may_meet(role, need, thing));
        let holder = open.next().map(|need| own(need).ok_or(Hold::Unaimed)).transpose()?;
        match aim {
            Aim::Field(position, resource) => {
                let thing = self.named(&argument(&position)).filter(|it| it.is_ours && it.resource == resource);
                thing.map(Some).ok_or(Hold::Unaimed)
            }
            Aim::New | Aim::Path => Ok(if is_unborn { None } else { holder }),
        }
    }

    fn may_meet(&self, role: &Role, need: &Need, thing: &Thing) -> bool {
        // A number that counts within a parent would name another thing outside it.
        let is_global = thing.address.last().is_some_and(|last| id_text(last) == id_text(&thing.id));
        let is_in_place = thing.resource == need.resource || need.params.start > 0 || is_global;
        thing.is_ours && is_in_place && self.writes.fits(role, need, thing.resource)
    }

    /// The thing that the step names for a field, or else the latest that would do.
    fn referred(&self, resources: &[usize], position: &[String], input: &Input) -> Option<&Thing> {
        // Two resources with one noun may count their ids apart, so then only a thing of the same parent will do.
        let is_near = |thing: &Thing| {
            let parents = &thing.address[..thing.address.len().saturating_sub(1)];
            resources.len() == 1
                || !parents.is_empty() && parents.iter().all(|it| input.path.values().any(|own| own == it))
        };
        let is_usable = |thing: &&Thing| thing.is_ours && resources.contains(&thing.resource) && is_near(thing);
        let latest = || self.inventory.things.iter().rev().filter(|thing| thing.is_alive).find(is_usable);
        self.named(&argument(position)).filter(is_usable).or_else(latest)
    }
}

fn key_of(thing: &Thing, key: &Key) -> Option<Json> {
    match key {
        Key::Id => Some(thing.id.clone()),
        Key::Address => thing.address.last().cloned(),
        Key::Sent(name) => {
            let like = || thing.names.iter().find(|(own, _)| own.ends_with(name)).map(|(_, value)| value);
            thing.names.get(name).or_else(like).cloned()
        }
    }
}
