//! The map of an API: inferred once from its document and the config, and read by all that sends or judges a request.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use base::error::{Error, Result, suggest};
use base::threads::lock;
use foldhash::HashMap;
use itertools::Itertools;
use rand::SeedableRng;

use super::Resource;
use super::envelopes::unwrapped;
use super::facts::{Ledger, Usage};
use super::field_roles::{FieldRole, FieldRoles};
use super::latest::Latest;
use super::lists::ListOption;
use super::observations::Observations;
use super::slots::{pointer_of, put};
use super::writes::Aim;
use crate::api::{DataStyle, Effect, Entity, Hold, Inventory, ReadOnlyField, Resources, Role, Write, Writes};
use crate::config::{Actor, Config};
use crate::openapi::{Document, Operation};
use crate::trace::{Fields, Input, Rng, Source};

/// The ways to send a write that is held back.
pub const ALLOWING: &str = "set a `target.reset` that puts the data back, or allow one operation by its id: --allow-write ID, or `target.allow_writes`";

pub struct ApiMap {
    pub document: Document,
    pub resources: Latest<Arc<Resources>>,
    pub fields: Arc<FieldRoles>,
    /// The operations that may be called.
    pub offered: Latest<Vec<usize>>,
    /// Set where no reset undoes a write.
    writes: Latest<Option<Writes>>,
    pub(super) ledger: Mutex<Ledger>,
    pub(super) usages: Vec<Mutex<Arc<Usage>>>,
    pub config: Arc<Config>,
    /// Some law is switched on, so steps ask to be checked.
    pub checks_laws: bool,
    body_fields: Vec<OnceLock<Vec<String>>>,
    places: HashMap<Arc<str>, usize>,
    observations: Mutex<Observations>,
    /// By operation, each worked out when it is first asked for.
    pub(super) list_options: Vec<Latest<OnceLock<Vec<ListOption>>>>,
    read_only: Vec<OnceLock<Vec<ReadOnlyField>>>,
}

/// A mistyped id would leave its operation held back.
pub fn check_allowed<'a>(allowed: &[String], known: impl Iterator<Item = &'a str>) -> Result<()> {
    let known = Vec::from_iter(known);
    match allowed.iter().find(|id| !known.contains(&id.as_str())) {
        Some(id) => Err(Error::input(format!("there is no operation `{id}` to allow")).fix(suggest(id, known))),
        None => Ok(()),
    }
}

impl ApiMap {
    /// `is_offered` if its operations are to be called, and not only checked against.
    pub fn new(config: &Arc<Config>, mut document: Document, is_offered: bool) -> Result<Self> {
        document.retain(&config.target.include, &config.target.exclude)?;
        let resources = Arc::new(Resources::new(&document.operations));
        let is_pinned = |operation: &Operation, name: &str| config.target.pins(&operation.name, name);
        let writes =
            (is_offered && !config.target.reset.wipes()).then(|| Writes::new(&document, &resources, is_pinned));
        let count = document.operations.len();
        let api = Self {
            places: document.operations.iter().map(|operation| operation.name.clone()).zip(0..).collect(),
            fields: Arc::new(FieldRoles::new(&config.signature)),
            observations: Mutex::default(),
            list_options: (0..count).map(|_| Latest::new(OnceLock::new())).collect(),
            ledger: Mutex::default(),
            usages: (0..count).map(|_| Mutex::default()).collect(),
            read_only: vec![OnceLock::new(); count],
            offered: Latest::new(Vec::new()),
            checks_laws: false,
            body_fields: vec![OnceLock::new(); count],
            config: config.clone(),
            resources: Latest::new(resources),
            document,
            writes: Latest::new(writes),
        };
        api.settle_offers();
        api.read_tables()?;
        Ok(api)
    }

    /// For when the resources have changed.
    pub(super) fn settle_writes(&self) {
        if self.writes.is_some() {
            let is_pinned = |operation: &Operation, name: &str| self.is_given_by_user(operation, name);
            self.writes.replace(Some(Writes::new(&self.document, &self.resources, is_pinned)));
            self.settle_offers();
        }
    }

    fn settle_offers(&self) {
        self.offered.replace((0..self.document.operations.len()).filter(|index| self.hold(*index).is_none()).collect());
    }

    pub fn field(&self, name: &str) -> FieldRole {
        self.fields.of(name)
    }

    /// Whether a field refers to an entity.
    pub fn is_reference(&self, name: &str) -> bool {
        self.field(name).is_referring || self.resources.noun_named(name).is_some()
    }

    pub fn observations(&self) -> MutexGuard<'_, Observations> {
        lock(&self.observations)
    }

    /// Whether experiments have given up on an operation, and nothing else has got it to succeed.
    pub fn is_hopeless(&self, index: usize) -> bool {
        let observed = self.observations();
        observed.hopeless.contains(&index) && !observed.succeeded.contains(&index)
    }

    /// Whether it may matter who calls. Many documents have schemes, and say of no operation that it needs one.
    pub fn is_personal(&self, index: usize) -> bool {
        self.document.operations[index].is_secured || !self.document.operations.iter().any(|it| it.is_secured)
    }

    /// What keeps an operation to the trace's own entities, where something has to.
    pub fn own_write(&self, index: usize) -> Option<(&Writes, &Write)> {
        self.writes.as_ref().and_then(|writes| Some((writes, writes.all[index].as_ref()?)))
    }

    /// The resource that a write is aimed at by a field, and not by its path.
    pub fn aimed_by_field(&self, index: usize) -> Option<usize> {
        let Ok(Aim::Field(_, resource)) = self.own_write(index)?.1.aim else { return None };
        Some(resource)
    }

    /// Whether the user lets it change old entities.
    pub fn is_allowed(&self, index: usize) -> bool {
        self.config.target.allows(&self.document.operations[index].name)
    }

    /// Why an operation is held back, if it is.
    pub fn hold(&self, index: usize) -> Option<&Hold> {
        if self.ends_credentials(index) {
            return Some(&Hold::Logout);
        }
        self.own_write(index).filter(|_| !self.is_allowed(index))?.1.aim.as_ref().err()
    }

    /// An actor who cannot log in again would be locked out for the rest of the run, and after it.
    fn ends_credentials(&self, index: usize) -> bool {
        let (operation, role) = self.operation(index);

        let is_fixed = |actor: &Actor| actor.has_credentials() && !actor.logs_in();
        role.purposes.ends_session
            && self.config.actors.values().any(is_fixed)
            && !self.config.target.allow_writes.iter().any(|id| **id == *operation.name)
    }

    pub fn is_confined(&self, index: usize) -> bool {
        self.own_write(index).is_some() && !self.is_allowed(index)
    }

    pub fn place(&self, action: &str) -> Option<usize> {
        self.places.get(action).copied()
    }

    pub fn operation(&self, index: usize) -> (&Operation, &Role) {
        (&self.document.operations[index], &self.resources.roles[index])
    }

    pub fn is_given_by_user(&self, operation: &Operation, name: &str) -> bool {
        self.config.target.pins(&operation.name, name)
    }

    pub fn is_given(&self, operation: &Operation, name: &str) -> bool {
        self.is_given_by_user(operation, name)
            || operation.params.iter().any(|param| param.name == name && param.is_enum)
    }

    pub fn list_options(&self, index: usize) -> &[ListOption] {
        self.list_options[index].get_or_init(|| {
            let (mut options, usage) = (self.document.operations[index].list_options(), self.usage(index));
            options.iter_mut().for_each(|it| it.purpose = usage.purposes.get(&it.name).copied().unwrap_or(it.purpose));
            options
        })
    }

    /// The noun of the entity that an operation makes, or else of the one that its path ends with.
    pub fn noun(&self, index: usize) -> &str {
        self.subject(index).map_or("", |resource| &resource.noun)
    }

    /// What may hold that entity's fields in a body.
    pub fn envelope(&self, index: usize) -> &str {
        let part = self.resources.roles[index].part.map(|it| &self.resources.all[it]);
        part.or(self.subject(index)).map_or("", |resource| &resource.envelope)
    }

    fn subject(&self, index: usize) -> Option<&Resource> {
        let role = &self.resources.roles[index];
        Some(&self.resources.all[role.collection.or(role.needs.last().map(|need| need.resource))?])
    }

    pub fn maker_of(&self, resource: usize) -> Option<usize> {
        self.resources.all[resource].maker
    }

    pub fn resource_of(&self, source: &Source) -> Option<usize> {
        if let Source::Entity { resource, .. } = source { self.resources.at(resource) } else { None }
    }

    /// The names of the fields that its body may have, from within any envelope.
    pub fn body_fields(&self, index: usize) -> &[String] {
        self.body_fields[index].get_or_init(|| {
            let full = self.document.generate(self.operation(index).0, DataStyle::Full, &mut Rng::seed_from_u64(0));
            unwrapped(&full.body, self.envelope(index)).into_iter().map(|(name, _)| name).collect()
        })
    }

    pub fn requires(&self, index: usize, field: &str) -> bool {
        self.list_options(index).iter().any(|it| it.name == field && it.is_required)
    }

    /// Whether no entity of a resource can be made without the field.
    pub fn is_required_of(&self, resource: usize, field: &str) -> bool {
        let makes = |role: &Role| role.makes(resource) && (role.effect == Effect::Create || !role.is_item);
        let mut makers = self.resources.roles.iter().positions(makes).peekable();
        makers.peek().is_some() && makers.all(|maker| self.requires(maker, field))
    }

    pub fn read_only(&self, index: usize) -> &[ReadOnlyField] {
        self.read_only[index].get_or_init(|| self.document.operations[index].read_only_fields(self.envelope(index)))
    }

    /// The plainest request to an operation that may be called, at the path that it has for an entity.
    pub fn plainest(&self, index: usize, inventory: &Inventory, entity: Option<&Entity>) -> Option<Input> {
        let role = self.operation(index).1;
        let path = match entity {
            Some(entity) => inventory.path_to(&self.resources, role, entity)?,
            None if role.needs.iter().all(|it| self.is_given_by_user(self.operation(index).0, role.param(it))) => {
                Fields::new()
            }
            None => return None,
        };
        let mut input = Input { path, ..self.least_input(index)? };
        // A read may take its entity in a field.
        for (slot, source) in &self.usage(index).takes {
            if let (Some(pointer), Some(source @ Source::Entity { field, .. }), Some(entity)) =
                (pointer_of(slot), source, entity)
                && let Some(own) = inventory.lineage(entity).find(|it| Some(it.resource) == self.resource_of(source))
                && input.to_json().pointer(&pointer).is_some()
            {
                put(&mut input, &pointer, field.as_ref().map_or(own.address.last(), |it| own.field(it)).cloned());
            }
        }
        Some(input)
    }

    /// With a made-up path. `None` for an operation that is held back.
    pub fn least_input(&self, index: usize) -> Option<Input> {
        let generate = || self.generate(index, DataStyle::Minimal, &mut Rng::seed_from_u64(0));
        self.hold(index).is_none().then(generate)
    }
}
