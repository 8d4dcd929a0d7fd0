//! One sample as an action: its entities become parameters, and their ids entries of the config's tables.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::action_names::wording;
use super::plan::{Action, CallKind, Plan, Variant};
use super::sources::{fields, path_of};
use super::survey::Sample;
use crate::api::spelling::{plain, singular};
use crate::api::{
    ApiMap, Effect, Entity, Key, Origin, Role, argument_for, list_in, path_to, put, stands_for, unwrapped,
    unwrapped_mut,
};
use crate::config::verbatim;
use crate::learn::names::{camel, pascal, plural, snake};
use crate::learn::request_draft::{Draft, Field};
use crate::learn::rules::formula::MOST_PARAMS;
use crate::learn::rules::model::{Head, Param, Part};
use crate::learn::rules::vocabulary::Sort;
use crate::learn::toml_writer::{Page, key_expression};
use crate::openapi::{Operation, pointer_step};
use crate::trace::{Json, Referent};

pub const CALLER: &str = "caller";
/// The key under which a kind has the table of its ETags.
pub const ETAG: &str = "<etag>";

/// What binding needs besides a sample.
pub struct Context<'a> {
    pub api: &'a ApiMap,
    /// By kind: a sample that makes one.
    pub makers: Vec<&'a Sample>,
    /// The base URL has a path, which takes the place of the document's.
    pub has_own_path: bool,
    /// `target.pin`, as it is written.
    pub pins: toml::Table,
}

/// Why an operation cannot be bound.
pub type Unbound = &'static str;
pub const UNMODELLED: &str = "it needs a resource that the model lacks";

pub struct Binder<'a> {
    pub context: &'a Context<'a>,
    pub plan: &'a mut Plan,
    pub sample: &'a Sample,
    pub operation: &'a Operation,
    pub role: &'a Role,
    pub draft: Draft<'a>,
    pub head: Head,
    /// By the name of an entity in the sample.
    pub slots: BTreeMap<String, usize>,
    pub links: Vec<(String, usize)>,
}

impl Context<'_> {
    pub fn call_kind(&self, plan: &Plan, sample: &Sample) -> CallKind {
        let (role, resources) = (self.api.operation(sample.operation).1, &self.api.resources);
        let aimed = sample.inventory.aimed_at(role, &sample.step.args).filter(|entity| entity.is_ours());
        let is_itself =
            aimed.is_some_and(|entity| plan.kind_of(entity).is_some() && resources.is_about(role, entity.resource));
        match role.effect {
            _ if sample.made().is_some_and(|entity| plan.kind_of(entity).is_some()) => CallKind::Make,
            Effect::Read if is_itself => CallKind::Read,
            Effect::Read if plan.kinds.iter().any(|kind| role.collection == Some(kind.resource)) => CallKind::List,
            Effect::Read => CallKind::OtherRead,
            Effect::Delete if is_itself => CallKind::Delete,
            _ if is_itself => CallKind::Update,
            _ => CallKind::Verb,
        }
    }

    pub fn bind(&self, plan: &mut Plan, sample: &Sample, variant: Option<Variant>) -> Result<Action, Unbound> {
        let (api, call_kind) = (self.api, self.call_kind(plan, sample));
        let ((operation, role), mut input) = (api.operation(sample.operation), sample.drawn.clone());
        if let Some(Variant { pointer, value, .. }) = &variant {
            if input.media.is_none() {
                (input.media, input.body) = (operation.body.as_ref().map(|it| it.media.clone()), serde_json::json!({}));
            }
            // The rules for changing a text would pass for those of the variant.
            if let Some(fields) = unwrapped_mut(&mut input.body, api.noun(sample.operation))
                && sample.has_only_filler(api)
            {
                fields.clear();
            }
            put(&mut input, pointer, Some(value.clone()));
        }
        let draft = Draft::of(&api.document, operation, input);
        if !draft.is_sendable() {
            return Err("its body is neither JSON nor a form");
        }
        let (head, slots, links) = Default::default();
        Binder { context: self, plan, sample, operation, role, draft, head, slots, links }.action(call_kind, variant)
    }
}

impl Plan {
    pub fn kind_of(&self, entity: &Entity) -> Option<usize> {
        self.kinds.iter().position(|kind| kind.resource == entity.resource).filter(|_| entity.is_ours())
    }
}

impl Binder<'_> {
    fn action(mut self, call_kind: CallKind, variant: Option<Variant>) -> Result<Action, Unbound> {
        let (sample, api) = (self.sample, self.context.api);
        let actors = api.actors(sample.operation);
        let caller = self.plan.users.filter(|_| actors.len() > 1).map(|users| self.param(CALLER, users, Part::Caller));
        self.fill_path()?;
        self.fill_references(variant.as_ref())?;
        if let Some(kind) = sample.made().and_then(|entity| self.plan.kind_of(entity)) {
            let parent =
                self.head.subject.map(|slot| (self.plan.sorts[self.head.params[slot].sort].noun.clone(), slot));
            self.links.splice(..0, parent);
            self.head.subject = Some(self.entity(kind, Part::Made));
        }
        self.head.subject = self.head.subject.or(self.head.slot_of(Part::Named));
        self.fill_user();
        self.fill_choices(variant.as_ref());
        let picked = self.picked(call_kind);
        if self.role.effect != Effect::Read {
            self.fill_new_values(call_kind, variant.as_ref())?;
        }
        let is_versioned = self.fill_versions();
        self.fill_pins()?;
        if self.head.params.len() > MOST_PARAMS {
            return Err("it has too many parameters");
        }
        let saves = if call_kind == CallKind::Make { self.address_saves()? } else { Vec::new() };
        let mut page = Page::default();
        page.set(
            "actor",
            caller.map_or_else(|| verbatim(actors[0].unwrap_or_default()), |_| format!("{{{{ {CALLER} }}}}")),
        );
        self.draft.write(if self.context.has_own_path { "" } else { &self.operation.base_path }, &mut page);
        if self.operation.statuses.iter().any(|status| status.starts_with('3')) {
            page.set("refused", "status >= 300");
        }
        let listed_kind = self
            .plan
            .kinds
            .iter()
            .position(|kind| call_kind == CallKind::List && self.role.collection == Some(kind.resource));
        let subject = self.head.subject.filter(|_| picked.is_none()).map(|slot| self.head.params[slot].sort);
        let noun = listed_kind.or(subject).map(|kind| self.plan.sorts[kind].noun.as_str());
        let mut wording = wording(self.operation, call_kind, noun);
        let plain_phrase = wording.phrase.clone();
        if let Some(variant) = &variant {
            wording = wording.varied(self.operation, call_kind, noun.unwrap_or_default(), variant);
        }
        let name = pascal(&wording.name, "Call");
        let phrase = wording.phrase.or(picked.as_ref().map(|_| format!("get {{}} from {name}")));
        let with = variant.iter().map(|it| match it.kind {
            Some(_) if it.is_copy => format!(" with another's {}", it.field),
            Some(_) => format!(" with {}", it.field),
            None => format!(" {}", serde_json::json!({&it.field: it.value})),
        });
        let request = [self.operation.line()].into_iter().chain(with).collect();
        let links = self.lasting_links(call_kind);
        Ok(Action {
            listing: listed_kind.and_then(|kind| Some((kind, self.items(kind)?))),
            head: Head {
                name,
                phrase,
                request,
                listed: listed_kind,
                is_read: self.role.effect == Effect::Read,
                ..self.head
            },
            operation: sample.operation,
            topic: self
                .operation
                .tail()
                .get(if self.role.needs.is_empty() { self.operation.tail().len().saturating_sub(1) } else { 0 })
                .filter(|_| subject.is_some())
                .map_or_else(String::new, |it| (*it).to_owned()),
            links,
            request: page.text,
            is_versioned,
            call_kind,
            variant,
            has_key_list: call_kind == CallKind::Verb && subject.is_some() && api.key_list(sample.operation).is_some(),
            plain_phrase,
            picked,
            saves,
        })
    }

    /// What a verb names stays with its subject only if that has a field for it.
    fn lasting_links(&self, call_kind: CallKind) -> Vec<(String, usize)> {
        let made = self.head.subject.and_then(|slot| self.context.makers[self.head.params[slot].sort].made());
        let is_shown = |link: &str| made.is_some_and(|it| it.history.shown.keys().any(|field| stands_for(field, link)));
        let lasts = |(link, slot): &&(String, usize)| match call_kind {
            CallKind::Make | CallKind::Update => true,
            CallKind::Verb => self.head.params[*slot].part == Part::Named && is_shown(link),
            _ => false,
        };
        self.links.iter().filter(|(_, slot)| self.head.subject != Some(*slot)).filter(lasts).cloned().collect()
    }

    pub fn param(&mut self, name: &str, sort: usize, part: Part) -> usize {
        let is_taken = self.head.params.iter().any(|param| param.name == name);
        let name = if is_taken { format!("other{}", pascal(name, "")) } else { name.to_owned() };
        self.head.params.push(Param { name, sort, part });
        self.head.params.len() - 1
    }

    pub fn entity(&mut self, kind: usize, part: Part) -> usize {
        self.param(&self.plan.sorts[kind].noun.clone(), kind, part)
    }

    fn slot_for(&mut self, entity: &Entity) -> Result<usize, Unbound> {
        if !self.slots.contains_key(&entity.name) {
            let slot = self.entity(self.plan.kind_of(entity).ok_or(UNMODELLED)?, Part::Named);
            self.slots.insert(entity.name.clone(), slot);
        }
        Ok(self.slots[&entity.name])
    }

    pub fn entry(&self, table: &str, slot: usize) -> String {
        format!("{table}[{}]", self.head.params[slot].name)
    }

    /// The innermost entity is the subject, and those around it need no parameter: its address has theirs.
    fn fill_path(&mut self) -> Result<(), Unbound> {
        let (sample, role) = (self.sample, self.role);
        let (mut inner, mut group): (Option<&Entity>, Option<&str>) = (None, None);
        for need in role.needs.iter().rev() {
            let last = role.param(need);
            let named = sample.step.args.get(last).and_then(Json::as_str).or(group.take());
            let Some(entity) = named.and_then(|name| sample.inventory.named(name)) else { continue };
            if self.context.api.is_membership(entity) {
                self.draft.keep(&Field::Path(last.clone()), &sample.sent);
                group = entity.history.parent.as_deref();
                continue;
            }
            if let Some(Referent::Entity { field: Some(key), .. }) =
                named.map(Referent::of).filter(|_| entity.is_ours())
            {
                let slot = self.slot_for(entity)?;
                self.fill_key(Field::Path(last.clone()), slot, &Key::Sent(key.to_owned()))?;
                self.head.subject.get_or_insert(slot);
                continue;
            }
            let start = if need.resource == entity.resource { 0 } else { need.params.start };
            let places = role.path_params[start..need.params.end].iter().rev().zip((0..entity.address.len()).rev());
            let is_around = |inner: &&Entity| {
                inner.address.starts_with(&entity.address) && sample.inventory.depends_on(inner, entity)
            };
            let holder = inner.filter(is_around).unwrap_or(entity);
            for (name, place) in places {
                let field = Field::Path(name.clone());
                if !entity.is_ours() || self.context.api.is_given(self.operation, name) {
                    self.draft.input.path.extend(sample.sent.path.get(name).map(|value| (name.clone(), value.clone())));
                } else if self.draft.expression(&field).is_none() {
                    let slot = self.slot_for(holder)?;
                    self.draft
                        .fill(field, self.entry(&self.plan.kinds[self.head.params[slot].sort].address[place], slot));
                    self.head.subject.get_or_insert(slot);
                    inner.get_or_insert(holder);
                }
            }
        }
        Ok(())
    }

    fn fill_references(&mut self, variant: Option<&Variant>) -> Result<(), Unbound> {
        let sample = self.sample;
        // What only the rule for no reset has pointed at an entity is filled in later, by that rule.
        for (pointer, name) in sample.origins.references().filter(|(_, name)| sample.step.entities().contains(name)) {
            let (pointer, entity) = (pointer.to_owned(), sample.inventory.named(name));
            let is_varied = variant.is_some_and(|it| pointer.ends_with(&format!("/{}", it.field)));
            match entity.filter(|_| !is_varied && self.draft.value(&Field::Deep(pointer.clone())).is_some()) {
                Some(entity) if entity.is_ours() => {
                    let slot = self.slot_for(entity)?;
                    let taken = sample.step.args.get(&argument_for(&pointer)).and_then(Json::as_str).map(Referent::of);
                    let key = if let Some(Referent::Entity { field, .. }) = taken { field } else { None };
                    self.refer(pointer, slot, key)?;
                }
                Some(_) => self.draft.keep(&Field::Deep(pointer), &sample.sent),
                None => {}
            }
        }
        for (pointer, _) in sample.origins.iter().filter(|(_, origin)| *origin == Origin::Answer) {
            self.draft.keep(&Field::Deep(pointer.clone()), &sample.sent);
        }
        match variant {
            Some(Variant { field, pointer, kind: Some(kind), is_copy: true, .. }) => {
                let slot =
                    self.param(&format!("other{}", pascal(&self.plan.sorts[*kind].noun, "")), *kind, Part::Named);
                self.fill_key(Field::at(pointer), slot, &Key::Sent(field.clone()))
            }
            Some(Variant { pointer, kind: Some(kind), .. }) => {
                let slot = self.entity(*kind, Part::Named);
                self.refer(pointer.clone(), slot, None)
            }
            _ => Ok(()),
        }
    }

    /// For a field of the body, which may have an envelope.
    pub fn pointer_to(&self, field: &str) -> Option<String> {
        let (path, _) =
            fields(&self.draft.input.body).into_iter().find(|(path, _)| path.last().is_some_and(|it| it == field))?;
        Some(path.iter().fold("/body".to_owned(), |pointer, step| format!("{pointer}/{}", pointer_step(step))))
    }

    /// Points a field at the entity in a slot, by the key that it was seen to take or that its name and type ask for.
    fn refer(&mut self, mut pointer: String, slot: usize, taken: Option<&str>) -> Result<(), Unbound> {
        let field = pointer
            .rsplit('/')
            .find(|step| *step != "id" && step.parse::<usize>().is_err())
            .unwrap_or_default()
            .to_owned();
        let (called, is_id) = (singular(&field), pointer.ends_with("/id"));
        if let Some(Json::Array(items)) = self.draft.value(&Field::Deep(pointer.clone())) {
            let first = items.first().filter(|it| it.is_string()).cloned().unwrap_or(1.into());
            self.draft.set(&Field::Deep(pointer.clone()), Json::from([first]));
            pointer += "/0";
        }
        let is_number = self.draft.value(&Field::Deep(pointer.clone())).is_some_and(|it| it.is_number());
        let key = self.context.makers[self.head.params[slot].sort]
            .made()
            .ok_or(UNMODELLED)?
            .key_for(&field, is_id || is_number);
        self.fill_key(Field::at(&pointer), slot, &taken.map_or(key, |name| Key::Sent(name.to_owned())))?;
        let noun = &self.plan.sorts[self.head.params[slot].sort].noun;
        let link = if called.starts_with(&plain(noun)) { noun.clone() } else { camel(&called, "Thing") };
        self.links.extend((self.head.subject != Some(slot)).then_some((link, slot)));
        Ok(())
    }

    pub fn fill_key(&mut self, field: Field, slot: usize, key: &Key) -> Result<(), Unbound> {
        let kind = self.head.params[slot].sort;
        let (maker, own) = (self.context.makers[kind], &self.plan.kinds[kind]);
        let made = maker.made().ok_or(UNMODELLED)?;
        let name = match key {
            Key::Id if made.history.shown.contains_key("id") => Some("id"),
            Key::Sent(name) => Some(name.as_str()),
            Key::Id | Key::Address => None,
        };
        let (table, value) = match name.filter(|name| own.id_field.as_deref() != Some(name)) {
            None => (own.id_table().to_owned(), made.address.last()),
            Some(name) => (self.key_table(kind, name), Some(made.history.shown.get(name).ok_or(UNMODELLED)?)),
        };
        let filter = match (self.draft.value(&field), value) {
            (Some(Json::String(_)), Some(Json::Number(_))) => " | string",
            (Some(Json::Number(_)), Some(Json::String(_))) => " | int",
            _ => "",
        };
        self.draft.fill(field, self.entry(&table, slot) + filter);
        Ok(())
    }

    pub fn key_table(&mut self, kind: usize, field: &str) -> String {
        let Plan { kinds, names, .. } = &mut *self.plan;
        let wanted = snake(&format!("{} {field}", kinds[kind].noun));
        kinds[kind].keys.entry(field.to_owned()).or_insert_with(|| names.claim(&wanted)).clone()
    }

    /// An enum is a parameter where it stands for an entity: in a path, in a request that names none, or wherever such a
    /// one comes again.
    fn fill_choices(&mut self, variant: Option<&Variant>) {
        for field in self.draft.open_fields().into_iter().filter(|it| variant.is_none_or(|own| own.field != it.name()))
        {
            let is_pinned = self.context.api.is_given_by_user(self.operation, field.name());
            let Some(members) = self.draft.choices(&field).filter(|_| !is_pinned) else { continue };
            let known = self.plan.sorts.iter().position(|sort| sort.is_quoted && sort.members == members);
            let is_own =
                matches!(field, Field::Path(_)) || self.head.subject.is_none() && self.role.effect != Effect::Read;
            let sort = known.or_else(|| {
                let noun = self.plan.names.claim(&camel(field.name(), "Choice"));
                is_own.then(|| {
                    let name = self.plan.names.claim(&plural(&pascal(&noun, "")));
                    self.plan.sorts.push(Sort { name, noun, members, is_quoted: true, status: None, mark: None });
                    self.plan.sorts.len() - 1
                })
            });
            if let Some(sort) = sort {
                let slot = self.param(&self.plan.sorts[sort].noun.clone(), sort, Part::Choice);
                self.draft.fill(field, self.head.params[slot].name.clone());
            }
        }
    }

    /// A write that names no entity, and answers with one.
    fn picked(&mut self, call_kind: CallKind) -> Option<Vec<String>> {
        let (resources, body) = (&self.context.api.resources, self.sample.reply.json());
        let is_shown =
            |entity: &&Entity| entity.is_in(resources, &unwrapped(body, &resources.all[entity.resource].noun));
        let entities = self
            .sample
            .inventory
            .entities
            .iter()
            .filter(|_| call_kind == CallKind::Verb && self.head.subject.is_none());
        let (entity, kind) = entities.filter(is_shown).find_map(|entity| Some((entity, self.plan.kind_of(entity)?)))?;
        let path = path_of(
            body,
            entity.address.last()?,
            &Vec::from_iter(self.plan.kinds[kind].id_field.as_deref().map(plain)),
        )?;
        self.head.subject = Some(self.entity(kind, Part::Picked));
        Some(path)
    }

    /// What the tables of a new entity's address get: the request's own path, and then what the response says.
    fn address_saves(&self) -> Result<Vec<(String, String)>, Unbound> {
        const UNSAID: Unbound = "its response does not say where the new entity is";
        let (entity, slot) = self.sample.made().zip(self.head.subject).ok_or(UNSAID)?;
        let resource = &self.context.api.resources.all[entity.resource];
        let outer = entity.address.len().saturating_sub(resource.id_names.len());
        let save = |(place, (table, value)): (usize, (&String, &Json))| {
            let given = self.role.path_params.get(place).filter(|_| place < outer || self.role.is_item);
            let source = match given {
                Some(name) => {
                    self.draft.expression(&Field::Path(name.clone())).map_or_else(|| value.to_string(), str::to_owned)
                }
                None => {
                    let source = place.checked_sub(outer).and_then(|own| entity.history.key_sources.get(own));
                    source.and_then(key_expression).ok_or(UNSAID)?
                }
            };
            Ok((self.entry(table, slot), source))
        };
        self.plan.kinds[self.head.params[slot].sort].address.iter().zip(&entity.address).enumerate().map(save).collect()
    }

    fn items(&self, kind: usize) -> Option<Vec<String>> {
        let body = self.sample.reply.json();
        path_to(body, list_in(body, &self.plan.kinds[kind].noun)?)
    }
}
