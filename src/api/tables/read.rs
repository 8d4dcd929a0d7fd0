//! From the config's tables to facts.

use base::error::{Error, Result, suggest};
use indexmap::IndexMap;

use super::{KEY, NONE, OWN};
use crate::api::path_patterns::path_of;
use crate::api::slots::{argument_for, pointer_of, slot_key};
use crate::api::{ApiMap, Evidence, pointer_to_fields, scalars};
use crate::config::{OperationTable, ResourceTable};
use crate::openapi::{entries, pointer_step};
use crate::trace::{Fact, FieldBehaviour, Input, Referent, Source, WorkingRequest};

/// A bare name is a field of the body.
fn pointer(text: &str) -> String {
    if text.starts_with('/') { text.to_owned() } else { format!("/body/{}", pointer_step(text)) }
}

impl ApiMap {
    pub(in crate::api) fn read_tables(&self) -> Result<()> {
        for (name, table) in &self.config.resources {
            let operations = table.create.iter().chain(&table.read).chain(&table.lists).chain(table.operations.keys());
            operations
                .chain(table.operations.values().flat_map(|it| &it.after))
                .try_for_each(|it| self.check_operation(it))?;
            let is_about_one = table.create.is_some()
                || table.read.is_some()
                || table.path.is_some()
                || table.state.is_some()
                || table.operations.is_empty() && table.fields.is_empty();
            let resource =
                if is_about_one { self.resource_named(name)? } else { self.resource_named(name).unwrap_or_default() };
            let mut facts = resource.as_ref().map_or(Ok(Vec::new()), |it| self.facts_of_resource(it, table))?;
            facts.extend(table.fields.iter().map(|(name, it)| Fact::Field { name: name.clone(), behaviour: *it }));
            facts.extend(table.state.clone().map(|name| Fact::Field { name, behaviour: FieldBehaviour::Status }));
            if table.state.is_none() && !table.states.is_empty() {
                let error = self.mistake(name, format!("the `states` of {name} are the values of a field"));
                return Err(error.fix("name that field in `state`"));
            }
            let mut operations = table.operations.clone();
            match &table.create {
                Some(create) => {
                    let own = operations.entry(create.clone()).or_default();
                    own.body = table.body.clone().or(own.body.take());
                    own.references.extend(table.references.clone());
                }
                None if table.body.is_some() || table.key.is_some() || !table.references.is_empty() => {
                    let error =
                        self.mistake(name, format!("`key`, `body` and `references` are about the create of {name}"));
                    return Err(error.fix("name that operation in `create`"));
                }
                None => {}
            }
            for (operation, table) in &operations {
                facts.extend(self.facts_of_operation(operation, table, resource.as_deref())?);
            }
            facts.into_iter().for_each(|fact| _ = self.learn(fact, Evidence::Config, "the config says so"));
        }
        Ok(())
    }

    /// The config's table for a resource, if that names its state field.
    pub fn table_with_state(&self, resource: usize) -> Option<&ResourceTable> {
        let path = &*self.resources.all[resource].path;
        let is_meant = |name: &str| self.resource_named(name).is_ok_and(|it| it.as_deref() == Some(path));
        self.config.resources.iter().find(|(name, it)| it.state.is_some() && is_meant(name)).map(|(_, it)| it)
    }

    fn mistake(&self, word: &str, message: String) -> Error {
        self.config.file.error_after("resources", word, message)
    }

    fn check_operation(&self, name: &str) -> Result<()> {
        let known = || self.document.every_operation().map(|it| &*it.name);
        if known().any(|it| it == name) {
            return Ok(());
        }
        Err(self.mistake(name, format!("there is no operation `{name}`")).fix(suggest(name, known())))
    }

    /// The path of the resource that a table, or else a noun, stands for. `None` if the filters have left it out.
    fn resource_named(&self, name: &str) -> Result<Option<String>> {
        let (table, resources) = (self.config.resources.get(name).cloned().unwrap_or_default(), &self.resources);
        let role = |operation: &Option<String>| Some(self.operation(self.place(operation.as_ref()?)?).1);
        let by_read = role(&table.read).and_then(|it| Some(it.needs.last()?.resource));
        let by_noun =
            || resources.all.iter().position(|it| !it.is_part && it.noun == crate::api::spelling::singular(name));
        let found = match &table.path {
            Some(path) => resources.at(&path_of(path)),
            None => by_read.or_else(|| by_noun().or(role(&table.create)?.collection)).or_else(by_noun),
        };
        if found.is_some() || !self.document.left_out.is_empty() {
            return Ok(found.map(|it| resources.all[it].path.to_string()));
        }
        Err(match &table.path {
            Some(path) => self
                .mistake(path, format!("no operation has the path {path}"))
                .fix(suggest(&path_of(path), resources.all.iter().map(|it| &*it.path))),
            None => self
                .mistake(name, format!("there is no resource `{name}`"))
                .fix("give its `read` or its `path` in a table of that name"),
        })
    }

    fn facts_of_resource(&self, path: &str, table: &ResourceTable) -> Result<Vec<Fact>> {
        let resource = || path.to_owned();
        let key = Vec::from_iter(table.key.iter().flat_map(|it| it.split_whitespace()).map(pointer));
        let mut facts = Vec::from_iter(table.create.clone().map(|operation| Fact::Creates {
            operation,
            resource: resource(),
            key,
        }));
        facts.extend(table.read.clone().map(|operation| Fact::Reads { operation, resource: resource() }));
        facts.extend(table.lists.iter().cloned().map(|operation| Fact::Lists { operation, resource: resource() }));
        facts.extend(table.key_field.clone().map(|field| Fact::KeyField { resource: resource(), field }));
        facts.extend(table.envelope.clone().map(|name| Fact::Envelope { resource: resource(), name }));
        for (paths, is_same) in [(&table.also_at, true), (&table.taken_at, false)] {
            for (other, field) in paths {
                if self.resources.at(&path_of(other)).is_none() && self.document.left_out.is_empty() {
                    return Err(self.mistake(other, format!("no operation has the path {other}")));
                }
                facts.push(Fact::Address {
                    path: path_of(other),
                    resource: resource(),
                    field: (field != KEY).then(|| field.clone()),
                    is_same,
                });
            }
        }
        if let Some(parent) = &table.parent {
            let outer = self.resources.at(path).and_then(|it| self.resources.outer_of(it));
            let unnested = || {
                self.mistake(parent, format!("{path} has no parent in it"))
                    .fix("name the field that refers to one under `references`")
            };
            let path = self.resources.all[outer.ok_or_else(unnested)?].path.to_string();
            let is_known = |resource: &String| {
                outer
                    .and_then(|it| self.resources.all[it].takes.as_ref())
                    .is_some_and(|it| *self.resources.all[it.resource].path == **resource)
            };
            facts.extend(self.resource_named(parent)?.filter(|it| !is_known(it)).map(|resource| Fact::Address {
                path,
                resource,
                field: None,
                is_same: false,
            }));
        }
        Ok(facts)
    }

    fn facts_of_operation(&self, name: &str, table: &OperationTable, resource: Option<&str>) -> Result<Vec<Fact>> {
        let (Some(index), operation) = (self.place(name), || name.to_owned()) else { return Ok(Vec::new()) };
        let mut facts = self.facts_of_references(index, &table.references)?;
        let create = |(key, resource): (&String, &str)| Fact::Creates {
            operation: operation(),
            resource: resource.to_owned(),
            key: key.split_whitespace().map(pointer).collect(),
        };
        facts.extend(table.key.as_ref().zip(resource).map(create));
        facts.extend((table.only_reads == Some(true)).then(|| Fact::OnlyReads { operation: operation() }));
        facts.extend(table.after.clone().map(|earlier| Fact::Follows { operation: operation(), earlier }));
        facts.extend(table.task_key.as_deref().map(|key| Fact::Task { read: operation(), key: pointer(key) }));
        let in_page = |text: &str| pointer(text).trim_start_matches("/body").to_owned();
        facts.extend(table.total.as_deref().map(|it| Fact::Total { operation: operation(), pointer: in_page(it) }));
        facts.extend(
            table.next_cursor.as_deref().map(|it| Fact::NextCursor { operation: operation(), pointer: in_page(it) }),
        );
        for (name, purpose) in &table.options {
            if self.list_options(index).iter().all(|it| it.name != *name) {
                return Err(self.mistake(name, format!("{} has no parameter `{name}`", operation())));
            }
            facts.push(Fact::ListOption { operation: operation(), name: name.clone(), purpose: *purpose });
        }
        if table.body.is_some() || !table.parameters.is_empty() {
            facts.push(Fact::Works { operation: operation(), request: self.working_request(index, table)?.into() });
        }
        Ok(facts)
    }

    fn facts_of_references(&self, index: usize, references: &IndexMap<String, String>) -> Result<Vec<Fact>> {
        let (operation, mut facts) = (self.operation(index).0, Vec::new());
        for (slot, text) in references {
            let (name, is_own) = text.strip_prefix(OWN).map_or((&**text, false), |it| (it, true));
            let source = match Referent::of(name) {
                _ if name == NONE => None,
                Referent::Answer { operation, pointer } => {
                    self.check_operation(operation)?;
                    Some(Source::Answer { operation: operation.to_owned(), pointer: pointer.to_owned() })
                }
                Referent::Entity { name, field } => match self.resource_named(name)? {
                    Some(resource) => Some(Source::Entity { resource, field: field.map(str::to_owned), is_own }),
                    None => continue,
                },
            };
            let slot = match operation.params.iter().find(|it| it.name == *slot) {
                Some(param) => argument_for(&format!("/{}/{}", param.place.name(), pointer_step(slot))),
                None if pointer_of(slot).is_some() => slot_key(slot),
                None if self.list_options(index).iter().any(|it| it.name == *slot) => format!("body.{slot}"),
                None => {
                    let error = self.mistake(slot, format!("{} has no parameter or field `{slot}`", operation.name));
                    return Err(error.fix("a field within another is written as `body/outer/inner`"));
                }
            };
            facts.push(Fact::Takes { operation: operation.name.to_string(), slot, source });
        }
        Ok(facts)
    }

    fn working_request(&self, index: usize, table: &OperationTable) -> Result<WorkingRequest> {
        let operation = self.operation(index).0;
        let mut least = Input { path: Default::default(), ..self.least_input(index).unwrap_or_default() };
        if let Some(body) = &table.body {
            let media = operation.body.as_ref().map_or("application/json", |it| &it.media);
            (least.body, least.media) = (body.clone(), Some(media.to_owned()));
        }
        for (name, value) in &table.parameters {
            let param = operation.params.iter().find(|it| it.name == *name);
            let param =
                param.ok_or_else(|| self.mistake(name, format!("{} has no parameter `{name}`", operation.name)))?;
            least.fields(param.place).insert(name.clone(), value.clone());
        }
        let is_name = |pointer: &str| {
            let role = self.field(pointer.rsplit('/').next().unwrap_or_default());
            role.is_identifying || role.text_rank.is_some()
        };
        let usual =
            || scalars(&least.to_json(), 3).into_iter().map(|(pointer, _)| pointer).filter(|it| !is_name(it)).collect();
        least.fixed = table.fixed.clone().unwrap_or_else(usual);
        let own = least.body.pointer(&pointer_to_fields(&least.body, self.envelope(index)));
        let repaired = own.into_iter().flat_map(entries).chain(&table.optional).map(|(name, _)| name.clone()).collect();
        Ok(WorkingRequest { least, repaired, optional: table.optional.clone(), refused: table.refused.clone() })
    }
}
