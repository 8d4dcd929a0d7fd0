//! The values of a body by which one operation is split into several actions.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use itertools::Itertools;
use rand::SeedableRng;

use super::plan::{CallKind, Plan, Variant};
use super::sources::fields;
use super::survey::{Sample, Survey};
use crate::api::{ApiMap, DataStyle, ListOption, pointer_to_fields, put, unwrapped};
use crate::learn::facts::role_at;
use crate::learn::names::{is_plain_word, is_status_word};
use crate::openapi::pointer_step;
use crate::trace::{Json, Rng};

const MOST_FIELDS: usize = 3;
const MOST_VALUES: usize = 12;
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
    let holder = pointer_to_fields(&full.body, noun);
    let pointer_to = |field: &str| match full.body.pointer(&format!("{holder}/{}", pointer_step(field))) {
        Some(_) => format!("/body{holder}/{}", pointer_step(field)),
        None => format!("/body{holder}/{}", field.split('.').map(pointer_step).join("/")),
    };
    let allows = |field: &str, value: &Json| {
        let mut input = full.clone();
        put(&mut input, &pointer_to(field), Some(value.clone()));
        operation.violations(&input).is_subset(&operation.violations(&full))
    };
    let draws = LazyCell::new(|| {
        let draw = |seed| api.document.generate(operation, DataStyle::Full, &mut Rng::seed_from_u64(seed));
        Vec::from_iter((0..DRAWS).map(|seed| draw(seed).to_json()))
    });
    // An enum within an object is no option of its operation.
    let drawn = |field: &str| {
        let words = draws.iter().filter_map(|it| Some(it.pointer(&pointer_to(field))?.as_str()?.to_owned()));
        Some(BTreeSet::from_iter(words))
            .filter(|it| it.len() <= MOST_VALUES && !allows(field, &"unlisted".into()))
            .unwrap_or_default()
    };
    let subject = sample.made().or(sample.inventory.aimed_at(api.operation(index).1, &sample.step.args));
    let table = subject.and_then(|entity| api.table_with_state(entity.resource));
    let of_field = |(field, shape): (String, Json)| {
        let role = role_at(&api.fields, &Vec::from_iter(field.split('.')));
        let is_open = !role.is_bookkeeping && !api.is_given_by_user(operation, &field);
        let named = api.resources.noun_named(&field).filter(|named| *named != noun);
        let kind = plan.kinds.iter().position(|kind| Some(kind.noun.as_str()) == named);
        let (rank, values) = match &shape {
            _ if !is_open => return None,
            // A request may have the field outside the object in which reads show it.
            _ if let Some(table) = table.filter(|it| !it.states.is_empty())
                && table.state.iter().any(|it| *it == field || it.rsplit('.').next() == Some(&field)) =>
            {
                (0, Vec::from_iter(table.states.iter().map(|it| it.as_str().into())))
            }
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
                let is_word = if role.is_status { is_status_word } else { is_plain_word };
                let words = words.into_iter().filter(|word| is_word(word)).sorted().dedup().take(MOST_VALUES);
                (if role.is_status { 0 } else { 3 }, words.map(Json::from).collect())
            }
            _ => return None,
        };
        let is_new = |value: &Json| call_kind != CallKind::Make || plain.get(&field) != Some(value);
        let variants = values.into_iter().filter(is_new).map(|value| Variant {
            field: field.clone(),
            pointer: pointer_to(&field),
            is_copy: false,
            role,
            kind: kind.filter(|_| !value.is_null()),
            value,
        });
        Some((rank, Vec::from_iter(variants))).filter(|(_, variants)| !variants.is_empty())
    };
    let own = unwrapped(&full.body, noun);
    // A create that starts in each status would crowd out the actions that move between them.
    let nested = fields(&own.clone().into())
        .into_iter()
        .filter_map(|(path, value)| {
            let is_status = path.len() > 1 && value.is_string() && role_at(&api.fields, &path).is_status;
            (is_status && call_kind != CallKind::Make).then(|| (path.join("."), value.clone()))
        })
        .collect_vec();
    let all = Vec::from_iter(own.into_iter().chain(nested).filter_map(of_field).sorted_by_key(|(rank, _)| *rank));
    // Beside a status that a verb sets, a flag would be tried with only one of its values.
    let is_transition = call_kind == CallKind::Verb && all.first().is_some_and(|(_, it)| it[0].field.contains('.'));
    all.into_iter().take(if is_transition { 1 } else { MOST_FIELDS }).flat_map(|(_, variants)| variants).collect()
}

/// A create with the name that another entity has, where the survey has seen that refused.
pub fn same_name(api: &ApiMap, plan: &Plan, sample: &Sample) -> Option<Variant> {
    let (index, kind) = (sample.operation, plan.kind_of(sample.made()?)?);
    let (field, own) = (api.naming_field(index, &sample.drawn)?, &plan.kinds[kind]);
    // Where requests name an entity by it, the two could not be told apart.
    if own.keys.contains_key(&field) || own.id_field.as_ref() == Some(&field) {
        return None;
    }
    let pointer = format!("{}/{}", pointer_to_fields(&sample.drawn.body, api.noun(index)), pointer_step(&field));
    let (value, role) = (sample.drawn.body.pointer(&pointer)?.clone(), api.field(&field));
    Some(Variant { field, pointer: format!("/body{pointer}"), role, value, kind: Some(kind), is_copy: true })
}
