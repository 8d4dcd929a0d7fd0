//! The ways in which an operation is tried, and which of them are worth trying in a condition.

use rand::seq::IteratorRandom;

use super::conditions::Condition;
use crate::api::{Effect, Entity, Inventory, is_if_match};
use crate::drivers::ApiMap;
use crate::search::settings::Settings;
use crate::trace::Rng;

/// Of one operation's fields, and of the pairs of one condition's writes, no more are tried in a round.
const MOST_FIELDS: usize = 16;
const MOST_RACES: usize = 80;
const MOST_STRANGERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TestCase {
    pub operation: usize,
    pub way: Way,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Way {
    /// By the owner, or where there is none by the actor at this place, with data that should do.
    Plain(usize),
    /// With only this one of its optional fields.
    Field(usize),
    /// By the one at this place among the other actors.
    Stranger(usize),
    /// Through a twin of the parent that is this many levels up.
    Astray(usize),
    /// With values that another entity of its kind has.
    Clash,
    ReadOnly(usize),
    Stale,
    Invalid,
    Boundary,
    Null(usize),
    /// With one integer at this power of two.
    Huge(usize, u32),
    /// Together with this operation.
    Race(usize),
    /// With a restart after it.
    Restart,
}

impl TestCase {
    /// The lower, the sooner.
    pub fn rank(self, api: &ApiMap, condition: Condition) -> u32 {
        let (operation, role) = api.operation(self.operation);
        match (self.way, condition) {
            (Way::Plain(_), Condition::Gone(_)) if role.collection.is_none() || role.effect != Effect::Read => 3,
            (Way::Plain(_), Condition::Written(..) | Condition::Gone(_)) => 0,
            (Way::Plain(_), _) => 1,
            (Way::Field(_), _) if operation.method == reqwest::Method::PATCH => 2,
            (Way::Stranger(_) | Way::Astray(_) | Way::ReadOnly(_) | Way::Stale | Way::Restart | Way::Race(_), _) => 2,
            (Way::Clash | Way::Invalid, _) => 3,
            (Way::Field(_) | Way::Boundary | Way::Null(_) | Way::Huge(..), _) => 4,
        }
    }

    /// Of test cases with one rank, those that leave the entity as it is come first.
    pub fn harm(self, api: &ApiMap) -> u8 {
        match api.operation(self.operation).1 {
            role if role.effect == Effect::Read => 0,
            _ if matches!(self.way, Way::Stranger(_) | Way::Astray(_) | Way::Invalid) => 1,
            role if role.effect == Effect::Delete => 4,
            role if role.effect == Effect::Create || role.is_item => 2,
            _ => 3,
        }
    }
}

/// The operations that can be aimed at an entity, and the lists that would show it.
pub fn operations_for(api: &ApiMap, inventory: &Inventory, entity: Option<&Entity>) -> (Vec<usize>, Vec<usize>) {
    let aimed = api.offered.iter().copied().filter(|index| api.binding_to(*index, inventory, entity).is_some());
    let lists = entity.into_iter().flat_map(|entity| &api.resources.all[entity.resource].lists).copied();
    (aimed.collect(), lists.filter(|list| api.offered.contains(list)).collect())
}

/// `fields` says how many an operation's body has.
pub fn cases_in(
    (api, settings): (&ApiMap, &Settings),
    condition: Condition,
    (aimed, lists): (&[usize], &[usize]),
    mut fields: impl FnMut(usize) -> usize,
    rng: &mut Rng,
) -> Vec<TestCase> {
    let effect = |index: usize| api.operation(index).1.effect;
    let mut trials = Vec::new();
    let mut add = |operation: usize, ways: &mut dyn Iterator<Item = Way>| {
        trials.extend(ways.map(|way| TestCase { operation, way }))
    };
    for &list in lists.iter().filter(|_| !matches!(condition, Condition::Holding(..))) {
        add(
            list,
            &mut [Way::Plain(0), Way::Boundary].into_iter().take(if matches!(condition, Condition::Alive(..)) {
                2
            } else {
                1
            }),
        );
    }
    for &index in aimed {
        let ((operation, role), actors) = (api.operation(index), api.actors(index).len());
        let strangers =
            (0..if condition == Condition::Start { 0 } else { actors.saturating_sub(1).min(MOST_STRANGERS) })
                .map(Way::Stranger);
        match condition {
            Condition::Written(..) => {}
            Condition::After(_) => add(index, &mut (0..actors).map(Way::Plain)),
            Condition::Gone(_) => add(index, &mut [Way::Plain(0)].into_iter()),
            Condition::Holding(..) if role.effect == Effect::Read => add(index, &mut { strangers }),
            Condition::Holding(..) if role.effect == Effect::Create => {}
            Condition::Holding(..) => add(index, &mut [Way::Plain(0)].into_iter()),
            Condition::Start | Condition::Alive(..) => {
                add(
                    index,
                    &mut (0..if condition == Condition::Start { actors } else { 1 }).map(Way::Plain).chain(strangers),
                );
                add(index, &mut (1..role.needs.len().min(3)).map(Way::Astray));
                let has_data = operation.body.is_some() || operation.params.len() > role.path_params.len();
                add(index, &mut [Way::Invalid, Way::Boundary].into_iter().filter(|_| has_data));
                add(
                    index,
                    &mut (0..api.integers(index).len().min(MOST_FIELDS))
                        .flat_map(|it| [31, 63].map(|power| Way::Huge(it, power))),
                );
                if role.effect != Effect::Read {
                    let count = fields(index).min(MOST_FIELDS);
                    add(
                        index,
                        &mut (0..count)
                            .flat_map(|place| [Way::Field(place), Way::Null(place)])
                            .filter(|_| count > 1 || role.is_item),
                    );
                    add(index, &mut std::iter::repeat_n(Way::Clash, count.min(3)));
                    add(index, &mut (0..api.read_only(index).len().min(MOST_FIELDS)).map(Way::ReadOnly));
                    add(index, &mut operation.params.iter().filter(|it| is_if_match(&it.name)).map(|_| Way::Stale));
                    add(index, &mut settings.restarts.then_some(Way::Restart).into_iter());
                }
            }
        }
    }
    if settings.concurrency > 1 && matches!(condition, Condition::Start | Condition::Alive(..)) {
        let writes = || aimed.iter().copied().filter(|index| effect(*index) != Effect::Read);
        // Two resources that are only made side by side have nothing to do with each other.
        let may_conflict = |one, other| {
            one == other
                || one < other
                    && condition != Condition::Start
                    && [one, other].iter().any(|it| effect(*it) != Effect::Create)
        };
        let pairs = writes()
            .flat_map(|one| writes().filter(move |other| may_conflict(one, *other)).map(move |other| (one, other)));
        pairs.sample(rng, MOST_RACES).into_iter().for_each(|(one, other)| {
            add(one, &mut std::iter::repeat_n(Way::Race(other), if one == other { 3 } else { 1 }))
        });
    }
    trials
}
