//! Rewrites one generated write so that whatever it names is new, or is the trace's own.

use rand::SeedableRng;
use serde_json::json;

use super::classify::{Aim, Hold, Subject, Write, Writes};
use super::fields::{EACH, Field, Key, Position, leaves, name_in};
use crate::api::entities::ids::id_text;
use crate::api::field_roles::is_identifying;
use crate::api::generate::strings::is_free_text;
use crate::api::generate::values::DataStyle;
use crate::api::names;
use crate::api::spelling::{singular, words};
use crate::openapi::operation::Operation;
use crate::trace::{Input, Json, Rng, fresh};

/// What a field must hold.
#[derive(Clone, Debug, PartialEq)]
pub enum Want {
    /// A key of the entity that the write is aimed at.
    Aimed(Key),
    /// A key of one of the trace's entities, of any of these resources.
    Own(Vec<usize>, Key),
    /// A value that names nothing yet.
    New,
    /// Such a value, if the schema allows one. The service may or may not tell entities apart by it.
    NewIfAble,
}

/// A field that `confine` gave a value.
#[derive(Clone, Debug)]
pub struct Filled {
    /// Into `Input::to_json`.
    pub pointer: String,
    pub position: Position,
    pub want: Want,
    pub value: Json,
}

impl Writes {
    /// How a field's name picks out an entity of a resource, if it does.
    pub fn own_key(&self, resource: usize, name: &str) -> Option<Key> {
        let (name, called) = (singular(name), self.resources.all[resource].id_names.last()?);
        let stem = name.strip_prefix(&self.resources.all[resource].stem).unwrap_or(&name);
        let is_called =
            |name: &String| singular(name).strip_prefix(&self.resources.all[resource].stem).unwrap_or(name) == stem;
        match stem {
            "id" | "pk" => Some(Key::Id),
            _ if stem.is_empty() || called.iter().any(is_called) => Some(Key::Address),
            _ if names::IDS.has(stem) || names::KEY_ENDINGS.has(stem) => Some(Key::Sent(stem.to_owned())),
            _ => None,
        }
    }

    /// Whether a field is one of the subject's own: only envelopes are around it, and no list.
    fn is_at_top(&self, write: &Write, position: &[String]) -> bool {
        let subject = write.subject.map(|resource| self.resources.all[resource].stem.as_str());
        let aimed = if let Ok(Aim::Field(aimed, _)) = &write.aim { &aimed[..] } else { &[] };
        let name = position.iter().rposition(|name| name != EACH).unwrap_or(0);
        (1..name).all(|place| {
            let (outer, noun) = (&position[..place], singular(&position[place]));
            // Beside fields of the subject, an object is something that the subject has.
            let is_alone = || {
                !write.fields.iter().any(|(other, field)| {
                    field.is_open && other[..other.len() - 1] == *outer && other[..] != position[..=place]
                })
            };
            let is_envelope = Some(&*noun) == subject
                || names::AROUND_FIELDS.has(&noun) && self.resources.stem_named(&noun).is_none();
            // A create may take a list of what it makes.
            let is_batch = place == 1 && position[place] == EACH && write.makes.is_some();
            is_batch || aimed.starts_with(&position[..=place]) || is_envelope && (noun == "attribute" || is_alone())
        })
    }

    /// Whether the resource that a field refers to is only guessed from a word such as `source`. To lie within an old
    /// entity does that no harm, so `parent` is no risk.
    pub fn is_guessed(&self, position: &[String]) -> bool {
        let mut names = [name_in(position)].into_iter().chain(holder_in(position));
        !names.any(|name| {
            self.resources.stem_named(name).is_some() || words(name).first().is_some_and(|word| word == "parent")
        })
    }

    fn want(&self, write: &Write, position: &Position, value: &Json) -> Option<Want> {
        let unknown = Field { is_open: true, is_text: value.is_string(), ..Field::default() };
        let (field, name) = (write.fields.get(position).unwrap_or(&unknown), name_in(position));
        let is_member = position.last().is_some_and(|last| last == EACH);
        let is_subject = |noun: &str| write.subject.is_some_and(|resource| self.resources.all[resource].stem == noun);
        let is_top = self.is_at_top(write, position);
        let last_word = singular(&words(name).pop().unwrap_or_default());
        // `{"folder": {"id": 1}}` is as `folder_id`, and so is JSON:API's `{"folder": {"data": {"id": 1}}}`.
        let holder = holder_in(position).filter(|_| !is_top);
        let is_key = value.is_number() && (is_identifying(name) || names::NAMING.has(&last_word));
        let is_id = names::IDS.has(&last_word) || field.format.as_deref() == Some("uuid") || is_key && holder.is_some();
        let held_by =
            holder.and_then(|holder| self.resources.stem_named(holder)).filter(|_| is_id && words(name).len() == 1);
        let own_key = write.subject.and_then(|it| self.own_key(it, name)).filter(|_| is_top);
        // A service may read `true` or 1.0 as the id 1.
        let may_name = value.is_string() || value.is_i64() || value.is_u64() || is_id && !value.is_null();
        if !field.is_open || !may_name || name.is_empty() && !is_member {
            return None;
        }
        let is_relative = is_relative(position) && !is_top || starts_with_one_of(names::RELATIVES, name);
        let relative = write.subject.or(write.holder).filter(|_| is_relative && (is_id || value.is_number()));
        let noun = self
            .resources
            .stem_named(name)
            .or(held_by)
            .or(relative.map(|resource| &*self.resources.all[resource].stem));
        let is_plain = field.format.as_deref().is_none_or(|format| ["email", "uuid"].contains(&format));
        match (own_key, noun) {
            (Some(Key::Sent(key)), _) if key == "name" => Some(Want::NewIfAble),
            (Some(Key::Address), _) if is_subject(&singular(name)) && value.is_string() => Some(Want::New),
            (Some(Key::Sent(_)), _) => Some(Want::New),
            (Some(key), _) => Some(Want::Aimed(key)),
            // As `new_branch_name` is.
            (_, Some(noun)) if write.makes.is_some() && is_subject(noun) && value.is_string() && !is_id => {
                Some(Want::New)
            }
            // A table that no operation writes to, such as that of countries, is there to be referred to.
            (_, Some(noun)) if write.makes.is_some() && !self.written.contains(noun) => None,
            (_, Some(noun)) if is_id || is_plain || value.is_number() => {
                let resources = self.made.iter().copied().filter(|resource| self.resources.all[*resource].stem == noun);
                Some(match (Vec::from_iter(resources), is_id || value.is_number()) {
                    (resources, true) => Want::Own(resources, Key::Id),
                    // A word such as `tag` may well be just a word.
                    (none, false) if none.is_empty() => Want::New,
                    (resources, false) => Want::Own(resources, Key::Address),
                })
            }
            _ if is_id || is_member && value.is_number() => Some(Want::Own(Vec::new(), Key::Id)),
            _ if !value.is_string() || !is_plain || names::CHOOSING.has(&last_word) => None,
            _ => {
                let texts = write.fields.iter().filter(|(it, field)| field.is_text && write.is_always_sent(it));
                let may_be_key = field.is_required && (!field.has_example || texts.count() == 1);
                let is_name = is_identifying(name) || names::NAMING.has(&last_word) || is_member || is_relative;
                // A marker, which an update has to leave in the place of the one that it overwrites.
                let is_sole = || write.fields.values().filter(|field| field.is_text && field.is_open).count() == 1;
                let can_mark =
                    position[0] == "body" && is_top && is_free_text(name, value) && (!field.has_example || is_sole());
                (is_name || may_be_key && write.makes.is_some() || can_mark).then_some(Want::NewIfAble)
            }
        }
    }

    /// Gives every field but those of the path what it must hold, or drops it. `supply` gives the value for what a
    /// field wants, from its position and the value that it has. Those at the `settled` pointers are the trace's own already.
    pub fn confine(
        &self,
        operation: &Operation,
        write: &Write,
        input: &mut Input,
        settled: &[String],
        mut supply: impl FnMut(&Want, &Position, &Json) -> Option<Json>,
    ) -> Result<Vec<Filled>, Hold> {
        let (mut request, mut filled) = (input.to_json(), Vec::new());
        let aimed = if let Ok(Aim::Field(position, _)) = &write.aim { Some(position) } else { None };
        if let Some(position) = aimed {
            narrow(write, position, &mut request, input.invalid.is_none());
            if position[0] == "body" && input.media.is_none() {
                input.media = operation.body.as_ref().map(|body| body.media.clone());
            }
        }
        let mut found = Vec::new();
        leaves(&request, String::new(), Position::new(), &mut found);
        if aimed.is_some_and(|aimed| found.iter().all(|(_, position)| position != aimed)) {
            return Err(Hold::Unaimed);
        }
        for (pointer, position) in found.into_iter().filter(|(_, position)| position[0] != "path") {
            let Some(old) = request.pointer(&pointer).cloned() else { continue };
            let name = name_in(&position);
            let want = match write.subject.filter(|_| Some(&position) == aimed) {
                Some(resource) => self.own_key(resource, name).map(Want::Aimed),
                None => self.want(write, &position, &old),
            };
            // What is being made has no key yet, unless the path gives it one.
            let is_unborn = write.makes.is_some() && !write.is_item;
            let want = want.map(|want| if is_unborn && matches!(want, Want::Aimed(_)) { Want::New } else { want });
            let Some(mut want) = want else { continue };
            let is_settled = settled
                .iter()
                .any(|it| pointer.strip_prefix(it).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')));
            // A word that the service insists on is as one of an enum.
            let is_word = want == Want::NewIfAble
                && input.is_fixed(&pointer)
                && !is_identifying(name)
                && !names::NAMING.occur_in(name);
            if is_word || is_settled && !matches!(want, Want::Aimed(_)) {
                continue;
            }
            if position.get(1).is_some_and(|top| write.pinned.contains(top)) {
                if want == Want::New && is_unborn {
                    return Err(Hold::StaleKey);
                }
                continue;
            }
            // An id of no known kind can only be given a value that names nothing.
            let is_unknown =
                matches!(&want, Want::Own(none, _) if none.is_empty()) && self.resources.stem_named(name).is_none();
            if is_unknown && write.is_always_sent(&position) {
                want = Want::New;
            }
            let is_fresh = matches!(want, Want::New | Want::NewIfAble);
            let new = supply(&want, &position, &old).and_then(|new| shaped_like(&old, new));
            match new.filter(|new| !is_fresh || is_as_valid(operation, input, &request, (&pointer, new))) {
                Some(new) => {
                    request.pointer_mut(&pointer).into_iter().for_each(|slot| *slot = new.clone());
                    filled.push(Filled { pointer, position: position.clone(), want, value: new });
                }
                None if want == Want::NewIfAble => {}
                None if Some(&position) == aimed => return Err(Hold::Unaimed),
                None if drop_optional(write, &mut request, &pointer, &position) => {}
                None if !is_fresh && is_as_valid(operation, input, &request, (&pointer, &Json::Null)) => {
                    request.pointer_mut(&pointer).map(Json::take);
                }
                None if is_fresh => return Err(Hold::StaleKey),
                None => return Err(Hold::Unmade(self.resources.stem_named(name).unwrap_or(name).to_owned())),
            }
        }
        filled.retain(|it| request.pointer(&it.pointer).is_some());
        input.set_from_json(request);
        Ok(filled)
    }

    /// Whether the plainest requests of a write can be confined, once the trace has made all that it can.
    pub fn rehearse(&self, subject: &Subject, write: &Write) -> Result<(), Hold> {
        const TRIES: u64 = 4;
        let attempt = |seed| {
            let mut input =
                subject.document.generate(subject.operation, DataStyle::Minimal, &mut Rng::seed_from_u64(seed));
            let own = subject.role.path_params.last().filter(|_| subject.role.is_item && write.makes.is_some());
            if let Some((name, old)) = own.and_then(|name| input.path.get_key_value(name)) {
                let new = fresh(old, seed).filter(|new| {
                    is_as_valid(subject.operation, &input, &input.to_json(), (&format!("/path/{name}"), new))
                });
                // It can still change what another operation makes.
                if new.is_none() && write.makes.is_some_and(|resource| !self.made.contains(&resource)) {
                    return Err(Hold::StaleKey);
                }
            }
            let supply = |want: &Want, _: &Position, old: &Json| match want {
                Want::New | Want::NewIfAble => fresh(old, seed),
                Want::Own(none, _) if none.is_empty() => None,
                Want::Own(..) | Want::Aimed(_) => Some(old.clone()),
            };
            self.confine(subject.operation, write, &mut input, &[], supply).map(drop)
        };
        (1..TRIES).fold(attempt(0), |result, seed| result.or_else(|_| attempt(seed)))
    }
}

/// The nearest name around a field that is no mere envelope.
fn holder_in(position: &[String]) -> Option<&str> {
    position[1..].iter().rev().filter(|name| *name != EACH).skip(1).map(String::as_str).find(|name| *name != "data")
}

fn starts_with_one_of(list: names::Words, name: &str) -> bool {
    words(name).first().is_some_and(|first| list.has(first))
}

/// Whether what holds a field is named for a relation, as in `{"parent": {"id": 1}}`.
fn is_relative(position: &[String]) -> bool {
    holder_in(position).is_some_and(|holder| starts_with_one_of(names::RELATIVES, holder))
}

/// Whether a request breaks no further rule of the document with one value changed.
fn is_as_valid(operation: &Operation, input: &Input, request: &Json, (pointer, new): (&str, &Json)) -> bool {
    let violations = |request: Json| {
        let mut input = input.clone();
        input.set_from_json(request);
        operation.violations(&input)
    };
    let mut changed = request.clone();
    changed.pointer_mut(pointer).into_iter().for_each(|slot| *slot = new.clone());
    let broken = violations(changed);
    broken.is_empty() || broken.is_subset(&violations(request.clone()))
}

/// A key in the type that the generated value has.
fn shaped_like(generated: &Json, key: Json) -> Option<Json> {
    match generated {
        Json::String(_) => Some(id_text(&key).into()),
        Json::Number(_) => id_text(&key).parse::<i64>().ok().map(Json::from),
        _ => Some(key),
    }
}

/// Leaves a request with the field that aims it, once, and with no option that could widen it.
fn narrow(write: &Write, aimed: &Position, request: &mut Json, may_add: bool) {
    let mut found = Vec::new();
    leaves(request, String::new(), Position::new(), &mut found);
    for (pointer, position) in found.iter().filter(|(_, position)| position != aimed && position[0] != "path") {
        let is_wide = position[1..].iter().flat_map(|name| words(name)).any(|word| names::WIDENING.has(&word));
        let shared = position.iter().zip(aimed).take_while(|(own, other)| own == other).count();
        // The other fields of a list's members are what is written to each.
        let is_data = position[..shared].iter().any(|name| name == EACH);
        if is_wide || write.is_sweeping && !is_data || position[0] == "query" {
            drop_below(write, request, pointer, position, shared);
        }
    }
    let mut slot = request;
    for name in aimed {
        if slot.is_null() && may_add {
            *slot = if name == EACH { json!([]) } else { json!({}) };
        }
        slot = match slot {
            Json::Array(items) if name == EACH && (may_add || !items.is_empty()) => {
                items.resize(1, Json::Null);
                &mut items[0]
            }
            Json::Object(fields) if may_add || fields.contains_key(name) => fields.entry(name).or_insert(Json::Null),
            _ => return,
        };
    }
    if slot.is_null() && write.fields.get(aimed).is_some_and(|field| field.is_text) {
        *slot = "".into();
    }
}

/// Takes out the innermost optional field that holds a leaf, but never the field that aims the write.
fn drop_optional(write: &Write, request: &mut Json, pointer: &str, position: &Position) -> bool {
    let aimed = if let Ok(Aim::Field(aimed, _)) = &write.aim { &aimed[..] } else { &[] };
    drop_below(write, request, pointer, position, position.iter().zip(aimed).take_while(|(a, b)| a == b).count())
}

/// The same, among the fields that lie deeper than `kept`. Says whether there was one.
fn drop_below(write: &Write, request: &mut Json, pointer: &str, position: &Position, kept: usize) -> bool {
    let is_optional = |end: &usize| {
        position[end - 1] != EACH && write.fields.get(&position[..*end]).is_none_or(|field| !field.is_required)
    };
    let Some(end) = (kept.max(1) + 1..=position.len()).rev().find(is_optional) else { return false };
    let holder = Vec::from_iter(pointer.split('/').take(end)).join("/");
    request.pointer_mut(&holder).and_then(Json::as_object_mut).map(|fields| fields.shift_remove(&position[end - 1]));
    true
}
