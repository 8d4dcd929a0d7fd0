//! The ways to make one part of a working request odd.

use itertools::Itertools;
use rand::seq::IteratorRandom;
use reqwest::Method;
use serde_json::json;

use crate::api::generate::odd_values::odd_values;
use crate::api::generate::values::valid;
use crate::api::slots::put;
use crate::api::{ApiMap, DataStyle, Effect, Slot, pointer_of, pointer_to_fields, slots, unwrapped, unwrapped_mut};
use crate::openapi::operation::{Place, Style};
use crate::openapi::{members, pointer_name};
use crate::secrets::is_secret_field;
use crate::trace::{Input, Json, Rng, hash_of};

/// Of one operation, in one pass.
const MOST_SLOTS: usize = 80;

const ACCEPTS: [(u8, &str); 5] =
    [(0, "text/html"), (1, "text/csv"), (1, "application/xml"), (2, "text/plain"), (2, "application/json;q=x, /")];
const MEDIA: [(u8, &str); 3] =
    [(1, "text/plain"), (2, "application/x-www-form-urlencoded"), (2, "multipart/form-data")];
const METHODS: [Method; 8] = [
    Method::HEAD,
    Method::TRACE,
    Method::OPTIONS,
    Method::GET,
    Method::POST,
    Method::PUT,
    Method::PATCH,
    Method::DELETE,
];

#[derive(Clone, Debug, Default)]
pub struct Oddity {
    /// The lower, the likelier to be mishandled.
    pub tier: u8,
    /// Into `Input::to_json`. Empty where no value changes.
    pub pointer: String,
    /// `None` takes it out.
    pub value: Option<Json>,
    /// The parameter or top-level field that it lies in, with a sound value, for a request that lacks that.
    holder: Option<(String, Json)>,
    media: Option<&'static str>,
    method: Option<Method>,
    /// It only adds that holder.
    pub is_sound: bool,
}

impl Oddity {
    /// The request before its odd value is put in, so that its references can be bound.
    pub fn grafted(&self, base: &Input) -> Input {
        let mut input = base.clone();
        if let Some((pointer, value)) = &self.holder
            && (*pointer != self.pointer || base.to_json().pointer(pointer).is_none())
        {
            put(&mut input, pointer, Some(value.clone()));
        }
        input
    }

    pub fn applied(&self, grafted: &Input) -> Input {
        let mut input = Input { odd: true, method: self.method.as_ref().map(Method::to_string), ..grafted.clone() };
        if !self.pointer.is_empty() && !self.is_sound {
            put(&mut input, &self.pointer, self.value.clone());
        }
        let has_no_body =
            self.pointer == "/body" && self.value.is_none() || self.method.as_ref().is_some_and(Method::is_safe);
        if has_no_body {
            (input.media, input.body) = Default::default();
        }
        input.media = self.media.map(str::to_owned).or(input.media);
        input
    }

    /// Whether an id that an argument puts in would undo it.
    pub fn clashes_with(&self, argument: &str) -> bool {
        let is_within =
            |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|it| it.is_empty() || it.starts_with('/'));
        let is_repeated = matches!(self.value.as_ref().map(members), Some([one, other]) if one == other);
        !self.is_sound
            && !self.pointer.is_empty()
            && pointer_of(argument).is_some_and(|it| {
                is_within(&it, &self.pointer) && !(is_repeated && it != self.pointer) || is_within(&self.pointer, &it)
            })
    }

    /// The name of the parameter or top-level field that it lies in.
    pub fn field(&self) -> String {
        self.holder.as_ref().and_then(|(pointer, _)| pointer.rsplit('/').next()).map(pointer_name).unwrap_or_default()
    }

    /// Equal for the same oddity of another operation. What a value was made from does not count.
    pub fn likeness(&self) -> u64 {
        let gist = self.value.as_ref().map(|it| match it {
            Json::Array(items) => items.len().to_string(),
            Json::String(text) if text.len() > 40 => text.len().to_string(),
            _ => it.to_string(),
        });
        hash_of((&self.pointer, gist, self.media, &self.method, self.is_sound))
    }
}

impl ApiMap {
    pub fn oddities(&self, index: usize, rng: &mut Rng) -> Vec<Oddity> {
        let (operation, role) = self.operation(index);
        if role.purposes.is_disruptive || role.purposes.ends_session {
            return Vec::new();
        }
        let (base, full) = (self.generate(index, DataStyle::Minimal, rng), self.fullest(index, rng));
        let (all_slots, request) = (slots(operation, &full), full.to_json());
        let fields = format!("/body{}", pointer_to_fields(&full.body, self.envelope(index)));
        let is_first_member = |slot: &&Slot| slot.pointer.split('/').all(|step| step.parse().unwrap_or(0) == 0);
        let open = all_slots
            .iter()
            .filter(|slot| slot.value.is_some() && self.may_be_odd(index, slot))
            .filter(is_first_member);

        let mut all = self.oddities_around(index, &full);
        for slot in open.sample(rng, MOST_SLOTS) {
            let depth =
                if slot.pointer.starts_with(&format!("{fields}/")) { fields.matches('/').count() + 1 } else { 2 };
            let holder = slot.pointer.split('/').take(depth + 1).join("/");
            let holder = request.pointer(&holder).filter(|_| holder != "/body").map(|it| (holder.clone(), it.clone()));
            let plain = Oddity { pointer: slot.pointer.clone(), holder, ..Oddity::default() };
            let grafted = plain.grafted(&base);
            let (usual, was_valid) = (slot.value.clone().unwrap_or_default(), operation.allows(&grafted));

            let choices = all_slots.iter().flat_map(|it| members(&it.flat["enum"]));
            let stranger = choices.filter(|it| it.is_string() && !members(&slot.flat["enum"]).contains(it)).choose(rng);
            let mut values =
                Vec::from_iter(odd_values(slot, &usual, stranger).into_iter().map(|(tier, it)| (tier, Some(it))));
            if slot.is_in("path") {
                // Rows that no list shows, such as built-in ones, have the first ids.
                values.splice(..0, [1, 2].map(|id| (0, Some(json!(id)))));
            } else if plain.holder.as_ref().is_some_and(|(it, _)| *it == slot.pointer) && grafted != base {
                all.push(Oddity { is_sound: true, ..plain.clone() });
            } else {
                values.push((0, None));
            }
            for (tier, value) in values {
                let oddity = Oddity { value, ..plain.clone() };
                // What the document allows gets past validation, and so further into the code.
                let is_barred = slot.is_in("path") || was_valid && !operation.allows(&oddity.applied(&grafted));
                all.push(Oddity { tier: tier + u8::from(is_barred), ..oddity });
            }
        }
        all
    }

    /// With every field and every parameter.
    fn fullest(&self, index: usize, rng: &mut Rng) -> Input {
        let mut full = self.generate(index, DataStyle::Full, rng);
        // A field that was refused once is left out of working requests, and may be what shows a bug.
        let documented = unwrapped(
            &self.document.generate(self.operation(index).0, DataStyle::Full, rng).body,
            self.envelope(index),
        );
        if let Some(fields) = unwrapped_mut(&mut full.body, self.envelope(index)) {
            documented.into_iter().for_each(|(name, value)| _ = fields.entry(name).or_insert(value));
        }
        for param in self.operation(index).0.params.iter().filter(|it| it.place != Place::Cookie) {
            let value = valid(&param.schema, &param.name, DataStyle::Full, param.style != Style::Json, rng);
            full.fields(param.place).entry(&param.name).or_insert(value);
        }
        full
    }

    /// With no reset, whatever may name an entity has to stay as it is.
    fn may_be_odd(&self, index: usize, slot: &Slot) -> bool {
        let (name, (operation, role)) = (slot.name(), self.operation(index));
        let may_name = slot.is_in("path")
            || self.field(&name).is_identifying
            || self.is_reference(&name)
            || self.looks_like_a_reference(slot);
        let is_parent = slot.is_in("path") && role.path_params.last() != Some(&name);
        let is_given = slot.names().first().is_some_and(|it| self.is_given_by_user(operation, it));
        !(is_given || is_parent || is_secret_field(&name) || may_name && self.own_write(index).is_some())
    }

    /// Those that leave the data as it is.
    fn oddities_around(&self, index: usize, full: &Input) -> Vec<Oddity> {
        let (operation, role) = self.operation(index);
        let accept = |(tier, media): (u8, &str)| Oddity {
            tier: tier + u8::from(role.effect != Effect::Read),
            pointer: "/header/Accept".to_owned(),
            value: Some(media.into()),
            ..Oddity::default()
        };
        let mut all = Vec::from(ACCEPTS.map(accept));
        // A body that is not understood names no entity, and may then mean all of them.
        if full.media.is_some() && self.own_write(index).is_none() {
            all.extend(MEDIA.map(|(tier, media)| Oddity { tier, media: Some(media), ..Oddity::default() }));
        }
        // Some frameworks parse a body before they know that none is wanted.
        if full.media.is_none() && !operation.method.is_safe() {
            all.push(Oddity {
                tier: 2,
                pointer: "/header/Content-Type".to_owned(),
                value: Some("multipart/form-data".into()),
                ..Oddity::default()
            });
        }
        let at_path = || self.document.every_operation().filter(|other| other.path == operation.path);
        // A write that is routed after all gets further with a body that its path takes.
        let model = |method: &Method| {
            at_path().min_by_key(|it| if method.is_safe() { it.method != Method::GET } else { it.body.is_none() })
        };
        let is_own = |method: &Method| {
            at_path().all(|it| it.method != method) && model(method).is_some_and(|it| it.name == operation.name)
        };
        let body = full.media.as_ref().map(|_| ("/body".to_owned(), full.body.clone()));
        let undeclared = METHODS.into_iter().filter(|it| is_own(it) && self.may_try(index, it));
        all.extend(undeclared.map(|method| Oddity {
            tier: 1,
            method: Some(method),
            holder: body.clone(),
            ..Oddity::default()
        }));
        all
    }

    /// The method that an input is to be sent by. `None` if it must not be.
    pub fn method_for(&self, index: usize, input: &Input) -> Option<Method> {
        match &input.method {
            Some(method) => method.parse().ok().filter(|it| self.may_try(index, it)),
            None => Some(self.operation(index).0.method.clone()),
        }
    }

    /// Nothing says what an undeclared method does, or which other operation's route it fits.
    fn may_try(&self, index: usize, method: &Method) -> bool {
        let ((operation, role), target) = (self.operation(index), &self.config.target);
        let is_free = target.reset.wipes() && self.document.left_out.is_empty();
        method == Method::OPTIONS
            || method == Method::HEAD && operation.method == Method::GET
            || is_free && !role.purposes.authenticates && !role.purposes.is_about_accounts
    }
}
