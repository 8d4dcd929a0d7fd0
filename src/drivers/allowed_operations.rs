//! The document's operations: which may be called, and which one a request went to.

use std::sync::{Arc, LazyLock, OnceLock};

use rand::SeedableRng;
use regex::Regex;
use url::Url;

use super::attempt::Attempt;
use super::http::exchange::Outgoing;
use crate::api::spelling::plain;
use crate::api::{
    DataStyle, Effect, Entity, Hold, Inventory, ListOption, ReadOnlyField, Resources, Role, Write, Writes, names,
};
use crate::config::{Action, Actor, Config, Request, Reset};
use crate::error::{Error, Result, suggest};
use crate::openapi::{Document, Operation};
use crate::text::pattern;
use crate::trace::{Fields, Input, Rng, Step};

/// The ways to send a write that is held back.
pub const ALLOWING: &str = "set a `target.reset` that puts the data back, or allow one operation by its id: --allow-write ID, or `target.allow_writes`";

pub struct ApiMap {
    pub document: Document,
    pub resources: Resources,
    /// The operations that may be called.
    pub offered: Vec<usize>,
    /// Set where no reset undoes a write.
    writes: Option<Writes>,
    pub config: Arc<Config>,
    /// By operation, each worked out when it is first asked for.
    list_options: Vec<OnceLock<Vec<ListOption>>>,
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
        let resources = Resources::new(&document.operations);
        let is_pinned = |operation: &Operation, name: &str| config.target.pins(&operation.name, name);
        let writes =
            (is_offered && !config.target.reset.wipes()).then(|| Writes::new(&document, &resources, is_pinned));
        let count = document.operations.len();
        let (list_options, read_only) = (vec![OnceLock::new(); count], vec![OnceLock::new(); count]);
        let mut api =
            Self { resources, document, offered: Vec::new(), writes, config: config.clone(), list_options, read_only };
        api.offered = (0..api.document.operations.len()).filter(|index| api.hold(*index).is_none()).collect();
        if api.offered.is_empty() {
            let error = Error::unusable("every operation is held back, since it may change what was there before");
            return Err(error.fix(ALLOWING));
        }
        Ok(api)
    }

    /// What keeps an operation to the trace's own entities, where something has to.
    pub fn own_write(&self, index: usize) -> Option<(&Writes, &Write)> {
        self.writes.as_ref().and_then(|writes| Some((writes, writes.all[index].as_ref()?)))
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
        let last =
            plain(operation.path.trim_end_matches(".json").rsplit('/').find(|it| !it.is_empty()).unwrap_or_default());
        let is_own_session = role.effect == Effect::Delete && role.needs.is_empty() && names::SESSIONS.has(&last);
        let is_fixed = |actor: &Actor| actor.has_credentials() && actor.login.is_none() && actor.oauth2.is_none();
        (is_own_session || names::LOGOUTS.iter().any(|word| last.contains(word)))
            && self.config.actors.values().any(is_fixed)
            && !self.config.target.allow_writes.iter().any(|id| **id == *operation.name)
    }

    pub fn is_confined(&self, index: usize) -> bool {
        self.own_write(index).is_some() && !self.is_allowed(index)
    }

    pub fn place(&self, action: &str) -> Option<usize> {
        self.document.operations.iter().position(|operation| *operation.name == *action)
    }

    pub fn operation(&self, index: usize) -> (&Operation, &Role) {
        (&self.document.operations[index], &self.resources.roles[index])
    }

    /// The operation that a step's last request went to.
    pub fn called(&self, step: &Step, attempt: &Attempt, base: &Url) -> Option<usize> {
        if step.input.is_some() {
            return self.place(&step.action);
        }
        self.reached_by(&attempt.exchanges.last()?.request, base)
    }

    pub fn reached_by(&self, request: &Outgoing, base: &Url) -> Option<usize> {
        self.place(&self.document.called(&request.method, &request.url, base)?.name)
    }

    /// The operation that a request of the config is written to call.
    pub fn meant_by(&self, request: &Request) -> Option<&Operation> {
        self.described_by(request).filter(|operation| self.place(&operation.name).is_some())
    }

    /// The same, if a filter has left it out.
    pub fn left_out_in(&self, request: &Request) -> Option<&Operation> {
        self.described_by(request).filter(|operation| self.place(&operation.name).is_none())
    }

    fn described_by(&self, request: &Request) -> Option<&Operation> {
        static HOLES: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{.*?\}\}"));
        let base = Url::parse("http://target/").ok()?;
        let path = HOLES.replace_all(request.line.split_once(char::is_whitespace)?.1.trim(), "0");
        self.document.describing(&request.method, &base.join(&path).ok()?, &base)
    }

    /// Those that no request of the config is written to call.
    pub fn unbound(&self) -> impl Iterator<Item = &Operation> {
        let Config { target, actors, actions, .. } = &*self.config;
        let reset = if let Reset::Request(request) = &target.reset { Some(&**request) } else { None };
        let logins = actors.values().filter_map(|actor| actor.login.as_ref());
        let requests = actions.values().flat_map(Action::requests).chain(reset).chain(logins).chain(&target.ready);
        let bound = Vec::from_iter(requests.filter_map(|request| Some(&self.meant_by(request)?.name)));
        self.document.operations.iter().filter(move |operation| !bound.contains(&&operation.name))
    }

    pub fn is_given_by_user(&self, operation: &Operation, name: &str) -> bool {
        self.config.target.pins(&operation.name, name)
    }

    pub fn is_given(&self, operation: &Operation, name: &str) -> bool {
        self.is_given_by_user(operation, name)
            || operation.params.iter().any(|param| param.name == name && param.is_enum)
    }

    pub fn list_options(&self, index: usize) -> &[ListOption] {
        self.list_options[index].get_or_init(|| self.document.operations[index].list_options())
    }

    /// The noun of the entity that an operation makes, or else of the one that its path ends with.
    pub fn noun(&self, index: usize) -> &str {
        let role = &self.resources.roles[index];
        let resource = role.collection.or(role.needs.last().map(|need| need.resource));
        resource.map_or("", |resource| &self.resources.all[resource].noun)
    }

    pub fn read_only(&self, index: usize) -> &[ReadOnlyField] {
        self.read_only[index].get_or_init(|| self.document.operations[index].read_only_fields(self.noun(index)))
    }

    /// The plainest request to an operation that may be called, at the path that it has for an entity.
    pub fn plainest(&self, index: usize, inventory: &Inventory, entity: Option<&Entity>) -> Option<Input> {
        let role = self.operation(index).1;
        let path = match entity {
            Some(entity) => inventory.path_to(&self.resources, role, entity)?,
            None => role.needs.is_empty().then(Fields::new)?,
        };
        Some(Input { path, ..self.least_input(index)? })
    }

    /// With a made-up path. `None` for an operation that is held back.
    pub fn least_input(&self, index: usize) -> Option<Input> {
        let generate =
            || self.document.generate(self.operation(index).0, DataStyle::Minimal, &mut Rng::seed_from_u64(0));
        self.hold(index).is_none().then(generate)
    }
}
