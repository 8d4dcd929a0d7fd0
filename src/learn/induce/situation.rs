//! What about a state may matter to one call, so that calls in like situations count as one.

use itertools::Itertools;

use crate::learn::rules::formula::Case;
use crate::learn::rules::model::{Model, Part};
use crate::learn::rules::vocabulary::{GONE, Nature, Type, Value, Variable};
use crate::trace::hash_of;

/// A hash of the call's entities, those around them and within them, and whatever belongs to no entity. `counts` says
/// which variables of entities are looked at.
pub fn situation(model: &Model, (action, case): (usize, Case), counts: &dyn Fn(usize) -> bool) -> u64 {
    let (vocabulary, params) = (&model.vocabulary, &model.rules[action].head.params);
    let is_entity = |sort: usize| vocabulary.sorts[sort].status.is_some();
    let of = |sort: usize| {
        vocabulary.variables.iter().enumerate().filter(move |(place, it)| it.index == Some(sort) && counts(*place))
    };
    let named = params.iter().zip(case.names).filter(|(param, _)| param.part != Part::Made);
    let mut around = Vec::from_iter(named.map(|(param, member)| (param.sort, member)));
    let (own, mut signs, mut next) = (around.len(), Vec::new(), 0);
    while let Some(&(sort, member)) = around.get(next) {
        // Entities are alike, and users and choices may not be.
        signs.push(if is_entity(sort) {
            around.iter().position(|it| *it == (sort, member)).unwrap_or(0) as Value
        } else {
            member
        });
        for (variable, about) in of(sort).filter(|_| is_entity(sort) && member >= 0) {
            match (&about.kind, case.state.0[variable][member as usize]) {
                (Type::Member(other), value) if around.len() < 12 && about.nature != Nature::Status => {
                    around.push((*other, value))
                }
                (_, value) => signs.push(value),
            }
        }
        next += 1;
    }
    for (variable, about) in vocabulary.variables.iter().enumerate() {
        match (about.index, &about.kind) {
            (Some(holder), Type::Member(sort))
                if is_entity(holder) && about.nature == Nature::Link && is_entity(*sort) =>
            {
                let is_own =
                    |member: &Value| around[..own].contains(&(*sort, case.state.0[variable][*member as usize]));
                let exists =
                    |member: &Value| vocabulary.status(case.state, holder, *member).is_some_and(|it| it > GONE);
                let is_telling = |about: &Variable| {
                    about.nature == Nature::Status
                        || about.nature == Nature::Shown
                            && about.kind != Type::Count
                            && !matches!(about.kind, Type::Member(_))
                };
                let condition = |member: Value| {
                    Vec::from_iter(
                        of(holder).filter(|(_, it)| is_telling(it)).map(|(it, _)| case.state.0[it][member as usize]),
                    )
                };
                let conditions = vocabulary.members(holder).filter(is_own).filter(exists).map(condition);
                signs.extend(conditions.sorted().dedup().flatten().chain([-1]));
            }
            (index, _)
                if !index.is_some_and(is_entity)
                    && params.iter().all(|it| it.part != Part::Named)
                    && about.nature == Nature::Shown =>
            {
                signs.extend(case.state.0[variable].iter().filter(|_| model.definition(variable).is_none()));
            }
            _ => {}
        }
    }
    hash_of((action, signs))
}
