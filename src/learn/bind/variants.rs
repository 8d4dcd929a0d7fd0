//! The values of a body by which one operation is split into several actions.

use std::collections::BTreeSet;

use itertools::Itertools;
use rand::SeedableRng;

use super::plan::{CallKind, Plan, Variant};
use super::survey::{Sample, Survey};
use crate::api::{ApiMap, DataStyle, ListOption, unwrapped, unwrapped_mut};
use crate::learn::names::is_plain_word;
use crate::trace::{Json, Rng};

const MOST_FIELDS: usize = 3;
const MOST_VALUES: usize = 8;
const DRAWS: u64 = 80;

/// Statuses come first, then what may hide an entity, then references and limits, and then other choices.
pub fn variants(api: &ApiMap, (survey, plan): (&Survey, &Plan), sample: &Sample, call_kind: CallKind) -> Vec<Variant> {
    let (index, operation) = (sample.operation, api.operation(sample.operation).0);
    let full = api.document.generate(operation, DataStyle::Full, &mut Rng::seed_from_u64(0));
    let (plain, noun) = (unwrapped(&sample.drawn.body, api.noun(index)), api.noun(index));
    let listed = |index: usize, name: &str| {
        let options = api.list_options(index).iter().filter(|option| option.name == name);
        Vec::from_iter(options.filter_map(|option| option.schema["enum"].as_array()).flatten().filter_map(Json::as_str))
    };
    let allows = |field: &str, value: &Json| {
        let mut input = full.clone();
        unwrapped_mut(&mut input.body, noun).map(|fields| fields.insert(field.to_owned(), value.clone()));
        operation.violations(&input).is_subset(&operation.violations(&full))
    };
    // An enum within an envelope is no option of its operation.
    let drawn = |field: &str| {
        let draw = |seed| api.document.generate(operation, DataStyle::Full, &mut Rng::seed_from_u64(seed)).body;
        let words = (0..DRAWS).filter_map(|seed| Some(unwrapped(&draw(seed), noun).get(field)?.as_str()?.to_owned()));
        Some(BTreeSet::from_iter(words))
            .filter(|it| it.len() <= MOST_VALUES && !allows(field, &"unlisted".into()))
            .unwrap_or_default()
    };
    let of_field = |(field, shape): (String, Json)| {
        let role = api.field(&field);
        let is_open = !role.is_bookkeeping && !api.is_given_by_user(operation, &field);
        let named = api.resources.noun_named(&field).filter(|named| *named != noun);
        let kind = plan.kinds.iter().position(|kind| Some(kind.noun.as_str()) == named);
        let (rank, values) = match &shape {
            _ if !is_open => return None,
            _ if kind.is_some() && (call_kind != CallKind::Update || shape.is_object()) => return None,
            _ if kind.is_some() => {
                let example = if shape.is_null() {
                    [1.into(), "a".into()].into_iter().find(|it| allows(&field, it))
                } else {
                    Some(shape)
                };
                (2, Vec::from_iter(example.into_iter().chain(allows(&field, &Json::Null).then_some(Json::Null))))
            }
            Json::Bool(_) => {
                let rank = if role.is_hiding || role.is_sharing { 1 } else { 4 };
                let is_set = plain.get(&field).is_some_and(|value| *value == true);
                (
                    rank,
                    if call_kind == CallKind::Make { vec![(!is_set).into()] } else { vec![true.into(), false.into()] },
                )
            }
            // Two entities of a kind reach no higher limit.
            Json::Number(_) if call_kind == CallKind::Make && role.is_limit => {
                let is_new = |limit: &Json| plain.get(&field) != Some(limit) && allows(&field, limit);
                (2, Vec::from_iter([1, 2].map(Json::from).into_iter().find(is_new)))
            }
            Json::String(_) => {
                let (mut words, is_wrapped) = (listed(index, &field), full.body.get(&field).is_none());
                let drawn = if is_wrapped { drawn(&field) } else { BTreeSet::new() };
                words.extend(drawn.iter().map(String::as_str));
                // A document often gives the statuses only where a list is filtered by them.
                if words.is_empty() && role.is_status {
                    let lists = api.resources.all.iter().filter(|it| it.noun == noun).flat_map(|it| &it.lists);
                    let options = lists.flat_map(|list| api.list_options(*list)).filter(|option| option.name == field);
                    words.extend(options.flat_map(ListOption::real_choices));
                    words.extend(
                        survey
                            .statuses
                            .get(&(noun.to_owned(), field.clone()))
                            .into_iter()
                            .flatten()
                            .map(String::as_str),
                    );
                }
                let words = words.into_iter().filter(|word| is_plain_word(word)).sorted().dedup().take(MOST_VALUES);
                (if role.is_status { 0 } else { 3 }, words.map(Json::from).collect())
            }
            _ => return None,
        };
        let is_new = |value: &Json| call_kind != CallKind::Make || plain.get(&field) != Some(value);
        let variants = values.into_iter().filter(is_new).map(|value| Variant {
            field: field.clone(),
            role,
            kind: kind.filter(|_| !value.is_null()),
            value,
        });
        Some((rank, Vec::from_iter(variants))).filter(|(_, variants)| !variants.is_empty())
    };
    let fields = unwrapped(&full.body, noun).into_iter().filter_map(of_field).sorted_by_key(|(rank, _)| *rank);
    fields.take(MOST_FIELDS).flat_map(|(_, variants)| variants).collect()
}
