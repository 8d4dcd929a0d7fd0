//! Finds which operations list a resource, what their parameters do, and which field is the total.

use std::sync::Arc;

use itertools::Itertools;

use super::session::{Session, told};
use crate::api::{
    Effect, Entity, Evidence, ListOption, hints_at_a_total, id_text, is_marker, may_be_key, names_a_total, scalars,
    sightings,
};
use crate::drivers::Record;
use crate::drivers::http::Reply;
use crate::run::Over;
use crate::trace::{Fact, Fields, Input, Json, Purpose};

/// Fewer do not tell a page from an offset.
const ITEMS: usize = 4;
const MOST_OPTIONS: usize = 8;

/// The keys that a reply has, and the reply.
type Page = (Vec<String>, Arc<Reply>);

/// One list, with a few entities in it.
struct Specimen<'a> {
    index: usize,
    resource: usize,
    actor: Option<&'a str>,
    input: Input,
    keys: Vec<String>,
    first: Fields,
}

impl<'a> Session<'a> {
    /// After a success that may have shown entities which its request did not name.
    pub fn learn_list(&mut self, index: usize, record: &Record) -> Result<(), Over> {
        let (api, (operation, role)) = (self.api, self.api.operation(index));
        let Some(body) = told(record).map(|it| it.body()).filter(|_| !role.is_item && role.effect != Effect::Delete)
        else {
            return Ok(());
        };
        let is_listed = |entity: &&Entity| {
            let marks = Vec::from_iter(entity.history.sent.values().filter(|it| is_marker(it)).cloned());
            let is_it = |item: &Fields| {
                entity.is_in(&api.resources, item) && !sightings(&item.clone().into(), &marks).is_empty()
            };
            record.step.entities().all(|name| name != entity.name)
                && api.resources.all[entity.resource].items(body).iter().any(is_it)
        };
        let Some(resource) =
            self.inventory().entities.iter().filter(|it| it.is_ours()).find(is_listed).map(|it| it.resource)
        else {
            return Ok(());
        };
        if role.effect != Effect::Read {
            if self.repeat(index)?.as_ref().and_then(told).is_none_or(|it| it.body() != body) {
                return Ok(());
            }
            api.learn(
                Fact::OnlyReads { operation: self.name(index) },
                Evidence::Observed,
                "it showed entities, and the same again",
            );
        }
        let (kind, fact) =
            (&api.resources.all[resource], Fact::Lists { operation: self.name(index), resource: self.path(resource) });
        let depth = kind.pattern.iter().filter(|it| *it == "{}").count() - kind.id_names.len();
        // Any other may show only some, by a rule that no law knows.
        let is_at_create = api.maker_of(resource).is_some_and(|it| api.operation(it).0.path == operation.path);
        let is_whole = (role.path_params.len() == depth || is_at_create)
            && !api.list_options(index).iter().any(ListOption::narrows_always);
        if kind.lists.contains(&index) {
            api.confirm(fact, "it showed what a create had sent");
        } else if kind.lists.is_empty() && is_whole {
            api.learn(fact, Evidence::Observed, "it showed what a create had sent");
        }
        Ok(())
    }

    /// Tries the parameters whose names say nothing.
    pub fn try_list_options(&mut self, index: usize) -> Result<(), Over> {
        let (api, role) = (self.api, self.api.operation(index).1);
        let Some(resource) = role.collection.filter(|it| api.resources.all[*it].lists.contains(&index)) else {
            return Ok(());
        };
        let Some(sample) = self.notes.samples.entities.get(&resource).filter(|it| it.is_ours()) else { return Ok(()) };
        let is_unknown = |it: &&ListOption| {
            let is_scalar = it.is_writable_integer() || it.is_text() || it.is_list();
            it.purpose == Purpose::Other
                && is_scalar
                && !it.is_required
                && it.field_in(&sample.history.shown).is_none()
                && !api.is_given_by_user(api.operation(index).0, &it.name)
                && !api.is_reference(&it.name)
        };
        let unknown = Vec::from_iter(api.list_options(index).iter().filter(is_unknown).take(MOST_OPTIONS));
        let lacks_total = self.notes.samples.answers.get(&index).is_some_and(|all| {
            let counts = Vec::from_iter(
                all.iter().filter(|(at, it)| it.is_u64() && at.starts_with("/body") && !at.contains("/0")),
            );
            !counts.is_empty() && !counts.iter().any(|(at, _)| names_a_total(at))
        });
        if unknown.is_empty() && !lacks_total || self.bench.is_short() {
            return Ok(());
        }
        let Some((list, whole)) = self.fill(index, resource)? else { return Ok(()) };
        let mut size = api.list_options(index).iter().find(|it| it.purpose == Purpose::PageSize);
        // The page size comes first, since the others are tried with it.
        for is_first_pass in [true, false] {
            for option in unknown.iter().filter(|it| !api.usage(index).purposes.contains_key(&it.name)).collect_vec() {
                let purpose = match (option.is_writable_integer(), is_first_pass) {
                    (true, true) => self.counting_purpose(&list, option)?,
                    (true, false) => self.numbers_pages(&list, option, size)?.then_some(Purpose::PageNumber),
                    (false, false) => self.textual_purpose(&list, option, size)?,
                    (false, true) => None,
                };
                size = size.or((purpose == Some(Purpose::PageSize)).then_some(*option));
                let fact =
                    |purpose| Fact::ListOption { operation: self.name(index), name: option.name.clone(), purpose };
                purpose
                    .into_iter()
                    .for_each(|it| _ = api.learn(fact(it), Evidence::Observed, "the list changed so with it"));
            }
        }
        if lacks_total { self.find_total(&list, &whole, size) } else { Ok(()) }
    }

    /// Makes entities until the list has enough.
    fn fill(&mut self, index: usize, resource: usize) -> Result<Option<(Specimen<'a>, Json)>, Over> {
        let (api, maker) = (self.api, self.notes.suppliers[&resource]);
        let Some(request) = self.notes.working.get(&maker).map(|it| it[0].clone()) else { return Ok(None) };
        self.bench.restart()?;
        for _ in 0..ITEMS {
            self.repeat(maker)?;
        }
        let latest = self.inventory().entities.iter().rfind(|it| it.resource == resource && it.is_ours());
        let Some(input) = latest.and_then(|it| api.plainest(index, self.inventory(), Some(it))) else {
            return Ok(None);
        };
        let actor = api.actors(maker).get(request.actor).copied().flatten();
        let Some(reply) = self.probe(index, actor, input.clone())? else { return Ok(None) };
        let entries = api.resources.all[resource].entries(&reply.bytes, reply.json()).filter(|it| it.len() >= ITEMS);
        let specimen = |entries: Vec<(String, Fields)>| {
            let (keys, mut items): (_, Vec<_>) = entries.into_iter().unzip();
            (Specimen { index, resource, actor, input, keys, first: items.swap_remove(0) }, reply.json().clone())
        };
        Ok(entries.map(specimen))
    }

    fn page(&mut self, list: &Specimen, options: &[(&ListOption, Json)]) -> Result<Option<Page>, Over> {
        let input =
            options.iter().fold(list.input.clone(), |input, (option, value)| option.set(&input, Some(value.clone())));
        let reply = self.probe(list.index, list.actor, input)?.filter(|it| it.is_success());
        let keys = |reply: &Reply| self.api.resources.all[list.resource].entries(&reply.bytes, reply.json());
        Ok(reply.map(|reply| (keys(&reply).unwrap_or_default().into_iter().map(|(key, _)| key).collect(), reply)))
    }

    fn counting_purpose(&mut self, list: &Specimen, option: &ListOption) -> Result<Option<Purpose>, Over> {
        let Some((one, _)) =
            self.page(list, &[(option, 1.into())])?.filter(|(it, _)| *it != list.keys && !it.is_empty())
        else {
            return Ok(None);
        };
        let Some((two, _)) = self.page(list, &[(option, 2.into())])? else { return Ok(None) };
        let is_size = one == list.keys[..1] && two == list.keys[..2];
        // A bound on an id would look the same on a list that counts from 1, but not at 0 and beside other ids.
        let skips = |page: &[String]| list.keys.iter().position(|it| Some(it) == page.first());
        let is_offset = skips(&one).zip(skips(&two)).is_some_and(|(one, two)| one > 0 && two == one + 1);
        let could_be_id = list.keys.iter().any(|it| it == "1" || it == "2");
        let is_offset = is_offset && (!could_be_id || option.schema["default"] == 0 || option.schema["minimum"] == 0);
        Ok(is_size.then_some(Purpose::PageSize).or(is_offset.then_some(Purpose::Offset)))
    }

    fn numbers_pages(&mut self, list: &Specimen, option: &ListOption, size: Option<&ListOption>) -> Result<bool, Over> {
        let Some(size) = size else { return Ok(false) };
        let mut starts = Vec::new();
        for number in [1, 2] {
            let page = self.page(list, &[(size, 1.into()), (option, number.into())])?;
            starts.extend(page.and_then(|(keys, _)| list.keys.iter().position(|it| Some(it) == keys.first())));
        }
        Ok(matches!(starts[..], [first, second] if first < second))
    }

    fn textual_purpose(
        &mut self,
        list: &Specimen,
        option: &ListOption,
        size: Option<&ListOption>,
    ) -> Result<Option<Purpose>, Over> {
        let as_value = |text: &str| if option.is_list() { Json::from([text]) } else { text.into() };
        let marked = list.first.iter().find(|(_, it)| is_marker(it) && !list.keys.contains(&id_text(it)));
        let mut tries = Vec::from_iter(option.real_choices().take(3).map(str::to_owned));
        if let Some((name, value)) = marked.filter(|_| tries.is_empty()) {
            tries = vec![id_text(value), name.clone(), format!("-{name}")];
        }
        for (text, place) in tries.iter().zip(0..) {
            let Some((keys, reply)) = self.page(list, &[(option, as_value(text))])? else { continue };
            let items = self.api.resources.all[list.resource].items(reply.json());
            if place == 0 && option.choices().is_none() && keys == list.keys[..1] {
                return Ok(Some(Purpose::Search));
            } else if keys != list.keys && keys.iter().sorted().eq(list.keys.iter().sorted()) {
                return Ok(Some(Purpose::Order));
            } else if items.len() == list.keys.len() && items[0].contains_key(text) && items[0].len() < list.first.len()
            {
                return Ok(Some(Purpose::Selection));
            }
        }
        let Some((size, (_, first))) = (match size {
            Some(size) => self.page(list, &[(size, 1.into())])?.map(|it| (size, it)),
            None => None,
        }) else {
            return Ok(None);
        };
        for (pointer, mark) in
            scalars(first.json(), 0).into_iter().filter(|(_, it)| it.is_string() && may_be_key(it)).take(3)
        {
            let next = self.page(list, &[(size, 1.into()), (option, mark.clone())])?;
            if next.is_some_and(|(keys, _)| keys.len() == 1 && list.keys[1..].contains(&keys[0])) {
                self.api.learn(
                    Fact::NextCursor { operation: self.name(list.index), pointer },
                    Evidence::Observed,
                    "it led to the next page",
                );
                return Ok(Some(Purpose::Cursor));
            }
        }
        Ok(None)
    }

    /// A total equals the count of the items, rises with it, and stays on a short page.
    fn find_total(&mut self, list: &Specimen, whole: &Json, size: Option<&ListOption>) -> Result<(), Over> {
        let maker = self.notes.suppliers[&list.resource];
        self.repeat(maker)?;
        let short = Vec::from_iter(size.map(|it| (it, Json::from(2))));
        let Some((_, later)) = self.page(list, &short)? else { return Ok(()) };
        let count = list.keys.len();
        let is_total = |(pointer, value): &(String, &Json)| {
            // One that is wrong is still meant to be the total.
            let first = value
                .as_u64()
                .filter(|it| *it == count as u64 || hints_at_a_total(pointer) && it.saturating_add(1) >= count as u64);
            first.is_some_and(|first| later.json().pointer(pointer).is_some_and(|it| *it == first.saturating_add(1)))
        };
        if let Some((pointer, _)) = scalars(whole, 0).into_iter().find(is_total) {
            self.api.learn(
                Fact::Total { operation: self.name(list.index), pointer },
                Evidence::Observed,
                "it followed the count of the items",
            );
        }
        Ok(())
    }
}
