//! A first config, from a spec, an OpenAPI document or both.

use base::error::Result;
use tla::{EngineKind, ModelSource};
use url::Url;

use super::actors::Credentials;
use super::spec_config::{SpecBinding, listed};
use super::{actors, spec_actions};
use crate::api::ApiMap;
use crate::config::verbatim;
use crate::learn::names;
use crate::learn::toml_writer::Page;

const PLACEHOLDER_URL: &str = "http://127.0.0.1:8080";

/// What the config says besides its actors and actions. Paths are relative to it.
#[derive(Default)]
pub struct Settings {
    pub base_url: Option<Url>,
    pub openapi: Option<String>,
    pub examples: Option<String>,
    pub har_origin: Option<String>,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub allow_writes: Vec<String>,
    pub spec: Option<String>,
    pub cfg: Option<String>,
    pub libraries: Vec<String>,
    pub engine: Option<EngineKind>,
}

#[derive(Default)]
pub struct Scaffold {
    pub config: String,
    /// What was left out or is left to do.
    pub notes: Vec<String>,
    /// The environment variables to set, and those that may be set for a second user.
    pub required: Vec<String>,
    pub optional: Vec<String>,
}

/// A config with no model, so that the laws are the oracle.
pub fn from_document(api: &ApiMap, settings: &Settings) -> Scaffold {
    let (credentials, mut scaffold) = (Credentials::of(&api.document), Scaffold::default());
    let mut page = heading("With no model, `tlafuzz fuzz` tests the laws. `tlafuzz learn` writes a model.", Some(api));
    target(settings, Some(api), credentials.as_ref().map(|_| "user1"), &mut page);
    suggest_reset(Some(api), &mut page);
    match &credentials {
        Some(credentials) => {
            scaffold.require(credentials, "");
            scaffold.optional = credentials.variables("_2");
            credentials.write(&mut page, "user1", "", false);
            credentials.write(&mut page, "user2", "_2", true);
        }
        None => actors::write_example(&mut page),
    }
    let notes = vec!["Until `target.reset` is set, a run writes only to the entities that it has made".to_owned()];
    Scaffold { config: page.text, notes, ..scaffold }
}

pub fn from_spec(source: &ModelSource, api: Option<&ApiMap>, settings: &Settings) -> Result<Scaffold> {
    let (actions, credentials) = (spec_actions::actions(source)?, api.and_then(|api| Credentials::of(&api.document)));
    let (binding, mut scaffold) = (SpecBinding::new(api, &actions, credentials.is_some()), Scaffold::default());
    let (callers, mut names) = (binding.callers(), names::Names::default());
    callers.iter().for_each(|caller| drop(names.claim(caller)));
    let has_default = credentials.is_some() && (callers.is_empty() || binding.needs_default_actor());
    let default = has_default.then(|| names.claim("default"));
    let mut page = heading(
        "Binds each action of the model to a request. `tlafuzz doctor` checks it, and `tlafuzz fuzz` runs it.",
        api,
    );
    target(settings, api, default.as_deref(), &mut page);
    suggest_reset(api, &mut page);
    model(settings, &mut page);
    page.note("Name here the actions that the service takes by itself, and remove their tables:");
    page.example("internal = [\"Expire\"]");
    match &credentials {
        Some(credentials) => {
            let mut suffixes = names::Names::default();
            let suffix = |name: &&str| suffixes.claim(&format!("_{}", names::words(name).join("_"))).to_uppercase();
            let own = callers.iter().copied().zip(callers.iter().map(suffix));
            for (name, suffix) in default.as_deref().map(|name| (name, String::new())).into_iter().chain(own) {
                scaffold.require(credentials, &suffix);
                credentials.write(&mut page, name, &suffix, false);
            }
        }
        None => actors::write_example(&mut page),
    }
    let (mut notes, held) = binding.write(&mut page);
    notes.extend(holds(held, settings));
    notes.push("Set `target.reset`: each trace must start from the model's initial state".to_owned());
    Ok(Scaffold { config: page.text, notes, ..scaffold })
}

impl Scaffold {
    fn require(&mut self, credentials: &Credentials, suffix: &str) {
        let shared = credentials.shared_variable().filter(|_| self.required.is_empty());
        self.required.extend(shared.map(str::to_owned).into_iter().chain(credentials.variables(suffix)));
    }
}

fn heading(purpose: &str, api: Option<&ApiMap>) -> Page {
    let mut page = Page::default();
    page.note(purpose);
    api.iter()
        .filter(|it| !it.document.title.is_empty())
        .for_each(|it| page.note(&format!("The API: {}", it.document.title)));
    page
}

fn target(settings: &Settings, api: Option<&ApiMap>, actor: Option<&str>, page: &mut Page) {
    page.section("target");
    page.note("The only address that is called. Fuzzing creates and deletes data, so use an instance meant for tests.");
    if let Some(api) = api.filter(|api| !api.document.base_path.is_empty()) {
        page.note(&format!("Leave {} out of it: the requests have that.", api.document.base_path));
    }
    page.set(
        "base_url",
        verbatim(settings.base_url.as_ref().map_or(PLACEHOLDER_URL, Url::as_str).trim_end_matches('/')),
    );
    if let Some(openapi) = &settings.openapi {
        page.note(match api.is_some_and(|api| api.document.is_inferred) {
            true => "This document was inferred from recorded requests. Add the operations and fields that it lacks.",
            false => "Responses are checked against this document's schemas.",
        });
        page.set("openapi", openapi.as_str());
    }
    for (key, value) in [("examples", &settings.examples), ("har_origin", &settings.har_origin)] {
        value.iter().for_each(|value| page.set(key, value.as_str()));
    }
    for (key, filters) in
        [("include", &settings.include), ("exclude", &settings.exclude), ("allow_writes", &settings.allow_writes)]
    {
        if !filters.is_empty() {
            page.set(key, filters.clone());
        }
    }
    actor.into_iter().for_each(|actor| page.set("actor", actor));
}

fn suggest_reset(api: Option<&ApiMap>, page: &mut Page) {
    let hook = api.and_then(|api| Some(api.operation(api.resources.roles.iter().position(|it| it.purposes.wipes)?).0));
    let request = hook.map(|hook| format!("{} {}{}", hook.method, hook.base_path, hook.path));
    page.note("To start each trace from an empty service, use one of these:");
    page.example(&format!(
        "reset = {{ request = {} }}",
        toml::Value::from(request.as_deref().unwrap_or("POST /reset"))
    ));
    page.example("reset = { command = [\"./reset.sh\"] }\nreset = { sqlite = \"app.db\" }");
}

fn model(settings: &Settings, page: &mut Page) {
    page.section("model");
    page.set("spec", settings.spec.as_deref().unwrap_or_default());
    settings.cfg.iter().for_each(|cfg| page.set("cfg", cfg.as_str()));
    if !settings.libraries.is_empty() {
        page.set("libraries", settings.libraries.clone());
    }
    settings.engine.and_then(|it| toml::Value::try_from(it).ok()).into_iter().for_each(|it| page.set("engine", it));
}

/// `held` are the ids of operations.
fn holds(mut held: Vec<String>, settings: &Settings) -> Option<String> {
    held.retain(|id| !settings.allow_writes.contains(id));
    held.dedup();
    let list = listed("Held back, as each may change what was there before", &held)?;
    Some(format!("{list}. To send them, set a real `target.reset`, or put their ids in `target.allow_writes`"))
}
