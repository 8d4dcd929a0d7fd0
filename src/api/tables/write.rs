//! From the map to resources.toml.

use indexmap::IndexMap;
use serde::Serialize;

use super::{KEY, NONE, OWN};
use crate::api::{ApiMap, Effect, Known};
use crate::config::{OperationTable, ResourceTable};
use crate::secrets::mask;
use crate::trace::{Fact, Json, Referent, Source};

const HEADING: &str = "\
# What this run found out about the API. To correct a table, copy it into tlafuzz.toml and change it there.
# A key with no `evidence` follows from the document's paths and names, and no experiment has confirmed it.
";
/// The table of what belongs to no resource.
const SERVICE: &str = "service";

#[derive(Serialize)]
struct File {
    version: u32,
    resources: IndexMap<String, ResourceTable>,
}

struct Writer<'a> {
    api: &'a ApiMap,
    /// By resource.
    names: Vec<String>,
    tables: IndexMap<String, ResourceTable>,
}

/// TOML has no null.
fn without_nulls(value: &Json) -> Json {
    match value {
        Json::Object(fields) => {
            fields.iter().filter(|(_, it)| !it.is_null()).map(|(name, it)| (name.clone(), without_nulls(it))).collect()
        }
        Json::Array(items) => items.iter().filter(|it| !it.is_null()).map(without_nulls).collect(),
        _ if value.is_u64() && !value.is_i64() => value.to_string().into(),
        _ => value.clone(),
    }
}

impl ApiMap {
    pub fn resources_toml(&self) -> Result<String, toml::ser::Error> {
        let mut writer = Writer { api: self, names: Vec::new(), tables: IndexMap::new() };
        for resource in &self.resources.all {
            let numbered = (2..).map(|number| format!("{}{number}", resource.noun));
            let name = [resource.noun.clone()]
                .into_iter()
                .chain(numbered)
                .find(|it| !writer.names.contains(it) && it != SERVICE && it != NONE);
            writer.names.push(name.unwrap_or_default());
        }
        for (place, resource) in self.resources.all.iter().enumerate() {
            if resource.takes.is_none()
                && !resource.is_part
                && (resource.read.is_some() || !resource.lists.is_empty() || self.maker_of(place).is_some())
            {
                writer.table(Some(place));
            }
        }
        self.known().iter().for_each(|known| writer.add(known));
        Ok(mask(&format!("{HEADING}{}", toml::to_string(&File { version: 1, resources: writer.tables })?)))
    }
}

impl Writer<'_> {
    fn table(&mut self, resource: Option<usize>) -> &mut ResourceTable {
        let (api, resources) = (self.api, &self.api.resources);
        let Some(place) = resource else { return self.tables.entry(SERVICE.to_owned()).or_default() };
        let (resource, name) = (&resources.all[place], |index: usize| api.operation(index).0.name.to_string());
        let parent =
            resources.outer_of(place).map(|it| resources.all[it].takes.as_ref().map_or(it, |alias| alias.resource));
        let is_listed = |it: &usize| {
            resources.all[*it].read.is_some() || !resources.all[*it].lists.is_empty() || api.maker_of(*it).is_some()
        };
        self.tables.entry(self.names[place].clone()).or_insert_with(|| ResourceTable {
            path: Some(resource.path.to_string()),
            create: api.maker_of(place).map(name),
            read: resource.read.map(name),
            lists: resource.lists.iter().copied().map(name).collect(),
            parent: parent.filter(is_listed).map(|it| self.names[it].clone()),
            ..ResourceTable::default()
        })
    }

    /// In the table of the resource that it makes, or else is about.
    fn operation(&mut self, name: &str) -> &mut OperationTable {
        let (api, role) = (self.api, self.api.place(name).map(|it| self.api.operation(it).1));
        let own = role.and_then(|it| {
            it.collection.filter(|own| it.effect == Effect::Create || !api.resources.all[*own].lists.is_empty())
        });
        let subject = own.or(role.and_then(|it| it.needs.last()).map(|need| api.resources.taken_by(need)));
        self.table(subject).operations.entry(name.to_owned()).or_default()
    }

    fn source(&mut self, source: Option<&Source>) -> String {
        match source {
            None => NONE.to_owned(),
            Some(Source::Answer { operation, pointer }) => Referent::Answer { operation, pointer }.to_string(),
            Some(source @ Source::Entity { field, is_own, .. }) => {
                let resource = self.api.resource_of(source);
                self.table(resource);
                let name = resource.map_or(SERVICE, |it| &self.names[it]);
                format!("{}{}", if *is_own { OWN } else { "" }, Referent::Entity { name, field: field.as_deref() })
            }
        }
    }

    fn add(&mut self, Known { fact, reason, .. }: &Known) {
        let (kind, about, part) = fact.topic();
        let resource = fact.resource().and_then(|it| self.api.resources.at(it));
        let topic = if part.is_empty() { kind.to_owned() } else { format!("{kind}: {part}") };
        let is_create = |table: &ResourceTable| table.create.as_deref() == Some(about);
        match fact {
            Fact::Creates { key, .. } if is_create(self.table(resource)) => {
                self.table(resource).key = (!key.is_empty()).then(|| key.join(" "))
            }
            Fact::Creates { operation, key, .. } => {
                self.operation(operation).key = (!key.is_empty()).then(|| key.join(" "));
                return drop(self.operation(operation).evidence.insert(KEY.to_owned(), reason.clone()));
            }
            Fact::Reads { .. } | Fact::Lists { .. } | Fact::Unmade { .. } => {}
            Fact::KeyField { field, .. } => self.table(resource).key_field = Some(field.clone()),
            Fact::Envelope { name, .. } => self.table(resource).envelope = Some(name.clone()),
            Fact::Address { path, field, is_same, .. } => {
                let table = self.table(resource);
                let paths = if *is_same { &mut table.also_at } else { &mut table.taken_at };
                paths.insert(path.clone(), field.clone().unwrap_or(KEY.to_owned()));
            }
            Fact::Field { name, behaviour } => drop(self.table(None).fields.insert(name.clone(), *behaviour)),
            Fact::OnlyReads { operation } => self.operation(operation).only_reads = Some(true),
            Fact::Takes { operation, slot, source } => {
                let source = self.source(source.as_ref());
                self.operation(operation).references.insert(slot.clone(), source);
            }
            Fact::Follows { operation, earlier } => self.operation(operation).after = Some(earlier.clone()),
            Fact::Task { read, key } => self.operation(read).task_key = Some(key.clone()),
            Fact::Works { operation, request } => {
                let (table, least) = (self.operation(operation), &request.least);
                table.body = (!least.body.is_null()).then(|| without_nulls(&least.body));
                table.parameters = least
                    .path
                    .iter()
                    .chain(&least.query)
                    .chain(&least.headers)
                    .map(|(name, it)| (name.clone(), without_nulls(it)))
                    .collect();
                table.optional = request
                    .optional
                    .iter()
                    .filter(|(_, it)| !it.is_null())
                    .map(|(name, it)| (name.clone(), without_nulls(it)))
                    .collect();
                (table.refused, table.fixed) = (request.refused.clone(), Some(least.fixed.clone()));
            }
            Fact::ListOption { operation, name, purpose } => {
                _ = self.operation(operation).options.insert(name.clone(), *purpose)
            }
            Fact::Total { operation, pointer } => self.operation(operation).total = Some(format!("/body{pointer}")),
            Fact::NextCursor { operation, pointer } => {
                self.operation(operation).next_cursor = Some(format!("/body{pointer}"))
            }
        }
        let (evidence, topic) = match (fact, fact.operation()) {
            (Fact::Address { .. } | Fact::Field { .. } | Fact::Lists { .. }, _) => {
                (&mut self.table(resource).evidence, format!("{kind}: {about}"))
            }
            (_, Some(operation)) if resource.is_none() => (&mut self.operation(operation).evidence, topic),
            _ => (&mut self.table(resource).evidence, topic),
        };
        evidence.insert(topic, reason.clone());
    }
}
