//! Chooses the resources and the actions of a model from what a survey saw.

use std::cmp::Reverse;

use itertools::Itertools;
use reqwest::Method;

use super::plan::{Action, CallKind, Kind, Plan, Variant, why_unseen};
use super::request::{CALLER, Context, ETAG, UNMODELLED};
use super::sources::path_of;
use super::survey::{Sample, Survey};
use super::variants::{same_name, variants};
use crate::api::spelling::plain;
use crate::api::{ApiMap, Entity, Role, pointer_to_fields, unwrapped};
use crate::learn::names::{camel, snake};
use crate::learn::request_draft::Draft;
use crate::learn::rules::model::Part;
use crate::learn::rules::vocabulary::{MOST_MEMBERS, Sort};
use crate::learn::toml_writer::{Page, field_of};
use crate::openapi::pointer_name;

pub const MOST_KINDS: usize = 6;
const MOST_OF_A_KIND: usize = 24;
/// A model has room for this many actions, or for more where the budget is large.
const LEAST_ACTIONS: usize = 75;
const REQUESTS_FOR_AN_ACTION: u64 = 400;

/// `pins` is `target.pin` as it is written, and `budget` counts requests.
pub fn plan(api: &ApiMap, survey: &Survey, has_own_path: bool, pins: toml::Table, budget: u64) -> Plan {
    let (mut plan, mut samples) = (Plan::default(), Vec::new());
    plan.names.claim(CALLER);
    plan.fields = api.fields.clone();
    plan.is_confined = !api.config.target.reset.wipes();
    for index in 0..api.document.operations.len() {
        let reason = match api.hold(index) {
            Some(hold) => format!("with no reset it is held back, as it {hold}"),
            None if api.operation(index).1.purposes.is_disruptive => {
                "it may wipe or move what is there, or end a session".to_owned()
            }
            None => {
                let [new, old] = [true, false].map(|is_new| survey.samples.get(&(index, is_new)));
                // A member is put there in one way, whether or not they are there.
                let is_membership = new.and_then(Sample::made).is_some_and(|made| api.is_membership(made));
                // A create that a step did not name is a create all the same.
                let old = old.filter(|_| api.operation(index).1.is_item || new.and_then(Sample::made).is_none());
                let new = new.filter(|it| it.made().is_some() || old.is_none_or(|it| !it.is_ok));
                samples.extend(new.into_iter().chain(old.filter(|_| !is_membership)));
                why_unseen(survey.tried.contains(&index)).to_owned()
            }
        };
        plan.left_out.insert(index, reason);
    }
    let context = Context { makers: makers(api, &samples), api, has_own_path, pins };
    for (maker, entity) in context.makers.iter().filter_map(|maker| Some((maker, maker.made()?))) {
        plan.add_kind(api, api.operation(maker.operation).1, entity);
    }
    plan.add_users(api);
    // Those that name no entity go first, since they say which enums are parameters.
    for sample in samples.iter().sorted_by_key(|sample| sample.named().next().is_some() || sample.made().is_some()) {
        let call_kind = context.call_kind(&plan, sample);
        let may_vary = matches!(call_kind, CallKind::Make | CallKind::Update)
            || call_kind == CallKind::Verb
                && sample.named().next().is_some()
                && api.key_list(sample.operation).is_none();
        let mut variants = if may_vary { variants(api, (survey, &plan), sample, call_kind) } else { Vec::new() };
        variants.retain(|variant| !is_patched(api, &samples, sample, call_kind, variant));
        let is_sent = |it: &Variant| sample.drawn.to_json().pointer(&it.pointer).is_some();
        let is_covered = call_kind != CallKind::Make && variants.iter().any(is_sent);
        for variant in (!is_covered).then_some(None).into_iter().chain(variants.into_iter().map(Some)) {
            match context.bind(&mut plan, sample, variant) {
                Ok(action) => plan.actions.push(action),
                Err(reason) => _ = plan.left_out.insert(sample.operation, reason.to_owned()),
            }
        }
    }
    for sample in context.makers.iter().filter(|it| survey.refused_twins.contains(&it.operation)) {
        // No variable says that two have one name, which would matter if one could move to the other's parent.
        let kind = sample.made().and_then(|entity| plan.kind_of(entity));
        let moves = |it: &Action| it.kind() == kind && it.call_kind != CallKind::Make && !it.links.is_empty();
        let variant = same_name(api, &plan, sample).filter(|_| !plan.actions.iter().any(moves));
        let action = variant.and_then(|it| context.bind(&mut plan, sample, Some(it)).ok());
        plan.actions.extend(action);
    }
    plan.arrange(api, survey, LEAST_ACTIONS.max((budget / REQUESTS_FOR_AN_ACTION) as usize));
    let saves = |action: &Action, plan: &Plan| {
        let sample = survey.samples.get(&(action.operation, action.call_kind == CallKind::Make));
        sample.map(|sample| plan.key_saves(action, sample)).unwrap_or_default()
    };
    for place in 0..plan.actions.len() {
        let action = &plan.actions[place];
        let reader = action.kind().and_then(|kind| plan.kinds[kind].reader).map(|reader| &plan.actions[reader]);
        let before = reader.filter(|_| action.is_versioned).map(|reader| reading(reader, action, saves(reader, &plan)));
        let own =
            if action.call_kind == CallKind::Make || reader.is_none() { saves(action, &plan) } else { Vec::new() };
        let renames = plan.renames(action).into_iter().filter(|(entry, _)| own.iter().all(|(it, _)| it != entry));
        let renames = Vec::from_iter(renames);
        plan.actions[place].saves.extend(own.into_iter().chain(renames));
        plan.actions[place].request += &before.unwrap_or_default();
    }
    plan
}

/// Whether a PUT's variant is one that a PATCH of the same path has too. Each would get half the examples.
fn is_patched(api: &ApiMap, samples: &[&Sample], sample: &Sample, call_kind: CallKind, variant: &Variant) -> bool {
    let own = api.operation(sample.operation).0;
    let patches = |other: &&Sample| {
        let operation = api.operation(other.operation).0;
        (&operation.method, &operation.path) == (&Method::PATCH, &own.path)
            && api.body_fields(other.operation).contains(&variant.field)
    };
    call_kind == CallKind::Update && own.method == Method::PUT && samples.iter().any(patches)
}

/// The line that has an action's actor read its subject first.
fn reading(reader: &Action, action: &Action, saves: Vec<(String, String)>) -> String {
    let [mut read, write] = [reader, action].map(|it| it.request.parse::<toml::Table>().unwrap_or_default());
    read.remove("refused");
    read.extend(write.get("actor").map(|actor| ("actor".to_owned(), actor.clone())));
    read.insert(
        "save".to_owned(),
        toml::Table::from_iter(saves.into_iter().map(|(entry, source)| (entry, source.into()))).into(),
    );
    let mut page = Page::default();
    page.set("before", read);
    page.text
}

/// A sample for each kind: of those that can be made from the ones chosen, the one that most operations need.
fn makers<'a>(api: &ApiMap, samples: &[&'a Sample]) -> Vec<&'a Sample> {
    let resources = &api.resources;
    // What an enum names is there already.
    let is_enumerated = |resource: usize| {
        let is_listed = |(index, role): (usize, &Role)| {
            let needs = role.needs.iter().filter(|need| need.resource == resource);
            needs.map(|need| role.param(need)).any(|name| api.is_given(api.operation(index).0, name))
        };
        resources.roles.iter().enumerate().any(is_listed)
    };
    let uses = |made: &Entity| {
        let needs = |sample: &&&Sample| {
            sample.named().flat_map(|it| sample.inventory.lineage(it)).any(|it| it.resource == made.resource)
        };
        samples.iter().filter(needs).count()
    };
    let is_sendable = |sample: &Sample| {
        Draft::of(&api.document, api.operation(sample.operation).0, sample.drawn.clone()).is_sendable()
    };
    let candidates = samples
        .iter()
        .filter(|sample| sample.reply.status != 202 && is_sendable(sample))
        .filter_map(|it| Some((*it, it.made()?)));
    let candidates = Vec::from_iter(
        candidates.filter(|(_, made)| uses(made) > 0 && !is_enumerated(made.resource) && !api.is_membership(made)),
    );
    let mut chosen: Vec<(&Sample, &Entity)> = Vec::new();
    while chosen.len() < MOST_KINDS {
        let has = |entity: &Entity| chosen.iter().any(|(_, made)| made.resource == entity.resource);
        let open = candidates.iter().filter(|(sample, made)| !has(made) && sample.named().all(has));
        let Some(next) = open.min_by_key(|(_, made)| Reverse(uses(made))) else { break };
        chosen.push(*next);
    }
    chosen.into_iter().sorted_by_key(|(sample, _)| sample.operation).map(|(sample, _)| sample).collect()
}

impl Plan {
    fn add_kind(&mut self, api: &ApiMap, maker: &Role, entity: &Entity) {
        let resource = &api.resources.all[entity.resource];
        let noun = self.names.claim(&camel(&resource.noun, "Thing"));
        let outer = entity.address.len().saturating_sub(resource.id_names.len());
        let own = resource.id_names.iter().filter_map(|names| names.first());
        let parts = Vec::from_iter(
            maker.path_params.iter().take(outer).chain(own).take(entity.address.len().saturating_sub(1)).cloned(),
        );
        let address = parts
            .iter()
            .map(String::as_str)
            .chain(["id"])
            .map(|part| self.names.claim(&snake(&format!("{noun} {part}"))));
        let address = address.collect();
        let called = resource.key_fields.last().cloned().unwrap_or_default();
        let shown = entity.address.last().and_then(|id| path_of(&entity.history.shown.clone().into(), id, &called));
        let id_field = shown.and_then(|path| path.into_iter().exactly_one().ok());
        self.kinds.push(Kind {
            resource: entity.resource,
            noun: resource.noun.clone(),
            address,
            id_field,
            state_field: api.table_with_state(entity.resource).and_then(|table| table.state.clone()),
            ..Kind::default()
        });
        let name = self.names.claim_set(&noun);
        let members = (1..=2).map(|number| self.names.claim(&format!("{noun}{number}"))).collect();
        self.sorts.push(Sort { name, noun, members, ..Sort::default() });
    }

    fn add_users(&mut self, api: &ApiMap) {
        let members = Vec::from_iter(api.config.actors.keys().take(MOST_MEMBERS).cloned());
        if members.len() > 1 {
            // The planner takes model values for interchangeable where the spec does.
            let is_quoted = !members.iter().all(|name| self.names.claim_as_it_is(name));
            self.users = Some(self.sorts.len());
            self.sorts.push(Sort {
                name: "Users".to_owned(),
                noun: "user".to_owned(),
                members,
                is_quoted,
                status: None,
                mark: None,
            });
        }
    }

    /// Puts each kind's actions together, keeps the plainest of them, and names them.
    fn arrange(&mut self, api: &ApiMap, survey: &Survey, most_actions: usize) {
        let depth = |action: &Action| api.operation(action.operation).0.path.matches('/').count();
        let mut actions = std::mem::take(&mut self.actions);
        while let Some(place) = actions.iter().position(|action| action.lacks_a_maker(actions.iter())) {
            self.left_out.insert(actions.remove(place).operation, UNMODELLED.to_owned());
        }
        let is_extra = |action: &Action| {
            action.variant.as_ref().is_some_and(|it| !it.role.is_status && !it.role.is_hiding && !it.is_limit())
        };
        let order = |it: &Action| match it.call_kind {
            CallKind::Make | CallKind::Read | CallKind::Update | CallKind::Delete | CallKind::List if !is_extra(it) => {
                0
            }
            CallKind::Verb if !is_extra(it) => 1,
            CallKind::OtherRead => 3,
            _ => 2,
        };
        actions.sort_by_key(|it| (order(it), depth(it), it.operation));
        for action in actions {
            if self.actions.iter().filter(|other| other.kind() == action.kind()).count() < MOST_OF_A_KIND {
                self.actions.push(action);
            } else {
                self.left_out
                    .insert(action.operation, format!("a model takes {MOST_OF_A_KIND} actions for each resource"));
            }
        }
        self.fit_into(most_actions);
        self.actions
            .sort_by_key(|it| (it.kind().unwrap_or(usize::MAX), it.call_kind, it.operation, it.variant.is_some()));
        for (place, action) in self.actions.iter_mut().enumerate() {
            action.head.name = self.names.claim(&action.head.name);
            self.left_out.remove(&action.operation);
            let mut kind = action.kind().map(|kind| &mut self.kinds[kind]);
            if let Some((kind, variant)) = kind.as_mut().zip(action.variant.as_ref().filter(|it| it.role.is_status)) {
                kind.state_field.get_or_insert_with(|| variant.field.clone());
            }
            if let Some(kind) = kind.filter(|kind| api.resources.all[kind.resource].read == Some(action.operation)) {
                // A read that never finds an entity would have each taken for deleted.
                let works = survey.samples.get(&(action.operation, false)).is_some_and(|sample| sample.is_ok);
                let is_plain = action.head.params.iter().filter(|it| it.part != Part::Caller).count() == 1;
                kind.reader = Some(place).filter(|_| works && is_plain);
            }
        }
    }

    /// Too many actions would each be tried too seldom. Those that say least of an entity's own life go first.
    fn fit_into(&mut self, most_actions: usize) {
        let tiers: [fn(&Action) -> bool; 3] = [
            |it| it.head.subject.is_none() && it.call_kind != CallKind::List,
            |it| it.variant.as_ref().is_some_and(|it| !it.role.is_status && !it.is_copy && !it.is_limit()),
            |it| it.call_kind == CallKind::OtherRead,
        ];
        for is_in_tier in tiers {
            let is_crowded = self.actions.len() > most_actions;
            for action in self.actions.extract_if(.., |it| is_crowded && is_in_tier(it)) {
                self.left_out.insert(action.operation, format!("the budget allows for about {most_actions} actions"));
            }
        }
    }

    /// The keys that an update gives new values.
    fn renames(&self, action: &Action) -> Vec<(String, String)> {
        let Some(slot) = action.head.subject.filter(|_| action.call_kind == CallKind::Update) else {
            return Vec::new();
        };
        let (request, param) = (action.request.parse::<toml::Table>().unwrap_or_default(), &action.head.params[slot]);
        let (body, kind) = (serde_json::json!(request.get("json")), &self.kinds[param.sort]);
        let holder = pointer_to_fields(&body, &kind.noun);
        let sent = kind.keys.iter().filter(|(field, _)| {
            unwrapped(&body, &kind.noun).contains_key(*field) && !self.fields.of(field).is_revision
        });
        let save = |(field, table): (&String, &String)| {
            let path = Vec::from_iter(holder.split('/').skip(1).map(pointer_name).chain([field.clone()]));
            (format!("{table}[{}]", param.name), field_of("sent", &path))
        };
        sent.map(save).collect()
    }

    /// A new entity's other keys, and otherwise the versions that its response has.
    fn key_saves(&self, action: &Action, sample: &Sample) -> Vec<(String, String)> {
        let Some(param) =
            action.head.subject.map(|slot| &action.head.params[slot]).filter(|it| it.part != Part::Picked)
        else {
            return Vec::new();
        };
        let (kind, body) = (&self.kinds[param.sort], sample.reply.json());
        let shown = unwrapped(body, &kind.noun);
        let is_about =
            action.call_kind == CallKind::Make || kind.id_field.as_ref().is_some_and(|field| shown.contains_key(field));
        let save = |(field, table): (&String, &String)| {
            let source = match field.as_str() {
                ETAG => sample.reply.header("etag").map(|_| "headers.etag".to_owned()),
                _ if action.call_kind != CallKind::Make && !self.fields.of(field).is_revision => None,
                _ => path_of(body, shown.get(field)?, &[plain(field)]).map(|path| field_of("body", &path)),
            };
            Some((format!("{table}[{}]", param.name), source?))
        };
        kind.keys.iter().filter(|_| is_about && sample.is_ok).filter_map(save).collect()
    }
}
