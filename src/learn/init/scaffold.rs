//! A first config, from a spec, an OpenAPI document or both. With no spec, a first model too.

use url::Url;

use super::actors::Credentials;
use super::api::Api;
use super::selection::{MOST_ACTIONS, MOST_KINDS, Omission, Selection};
use super::spec_config::{Binding, listed};
use super::starter_model::Starter;
use super::starter_rules::PREFACE;
use super::{actors, spec_actions};
use crate::config::{EngineKind, verbatim};
use crate::error::{Error, Result};
use crate::learn::disruptive::is_wipe;
use crate::learn::files::CONFIG;
use crate::learn::names;
use crate::learn::rules::model::Rule;
use crate::learn::rules::tla_module::NAME;
use crate::learn::toml_writer::{OWN_WRITES_ONLY, Page};
use crate::model::ModelSource;
use crate::text::counted;

const PLACEHOLDER_URL: &str = "http://127.0.0.1:8080";

/// What the config says besides its actors and actions. Paths are relative to it.
#[derive(Default)]
pub struct Settings {
    pub base_url: Option<Url>,
    pub openapi: Option<String>,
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
    /// Names and contents, the config first.
    pub files: Vec<(String, String)>,
    /// What was left out or is left to do.
    pub notes: Vec<String>,
    /// The environment variables to set, and those that may be set for a second user.
    pub required: Vec<String>,
    pub optional: Vec<String>,
}

pub fn from_document(api: &Api, settings: &Settings) -> Result<Scaffold> {
    let (selection, credentials) = (Selection::new(api), Credentials::of(&api.document));
    let mut notes = omissions(api, &selection);
    if selection.picks.is_empty() {
        return Err(Error::input(format!("no operation can be modelled. {}", notes.join(". ")))
            .mend("include an operation that makes a resource, or use `tlafuzz explore`"));
    }
    let (starter, mut scaffold) = (Starter::new(api, &selection, credentials.is_some()), Scaffold::default());
    let mut page = heading(Some(api));
    page.note(OWN_WRITES_ONLY);
    page.set("own_writes_only", true);
    target(settings, Some(api), credentials.as_ref().map(|_| "user1"), &mut page);
    page.note(
        "With this, each trace makes things of its own under new names, writes only to those, and leaves them behind.",
    );
    page.set("reset", "namespace");
    suggest_reset(Some(api), &mut page);
    model(settings, &format!("{}.tla", NAME), &mut page);
    match &credentials {
        Some(credentials) => {
            scaffold.require(credentials, "");
            scaffold.optional = credentials.variables("_2");
            credentials.write(&mut page, "user1", "", false);
            credentials.write(&mut page, "user2", "_2", true);
        }
        None => actors::write_example(&mut page),
    }
    notes.extend(holds(starter.write_actions(&mut page), settings));
    for reasons in selection.left_out.chunk_by(|a, b| a.0 == b.0) {
        page.gap();
        page.note(&format!("Left out, as {}:", why(reasons[0].0)));
        reasons.iter().for_each(|(_, index)| page.example(&api.document.operations[*index].line()));
    }
    let named = |ending: &str| format!("{}.{ending}", NAME);
    let (model, comments) =
        (starter.model(), |rule: &Rule| [vec![rule.head.request.clone()], rule.remarks.clone()].concat());
    let files = vec![
        (CONFIG.to_owned(), page.text),
        (named("tla"), model.module(PREFACE, comments)),
        (named("cfg"), model.cfg()),
    ];
    Ok(Scaffold { files, notes, ..scaffold })
}

pub fn from_spec(source: &ModelSource, api: Option<&Api>, settings: &Settings) -> Result<Scaffold> {
    let (actions, credentials) = (spec_actions::actions(source)?, api.and_then(|api| Credentials::of(&api.document)));
    let (binding, mut scaffold) = (Binding::new(api, &actions, credentials.is_some()), Scaffold::default());
    let (callers, mut names) = (binding.callers(), names::Names::default());
    callers.iter().for_each(|caller| drop(names.claim(caller)));
    let has_default = credentials.is_some() && (callers.is_empty() || binding.needs_default_actor());
    let default = has_default.then(|| names.claim("default"));
    let mut page = heading(api);
    target(settings, api, default.as_deref(), &mut page);
    suggest_reset(api, &mut page);
    model(settings, settings.spec.as_deref().unwrap_or_default(), &mut page);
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
    Ok(Scaffold { files: vec![(CONFIG.to_owned(), page.text)], notes, ..scaffold })
}

impl Scaffold {
    fn require(&mut self, credentials: &Credentials, suffix: &str) {
        let shared = credentials.shared_variable().filter(|_| self.required.is_empty());
        self.required.extend(shared.map(str::to_owned).into_iter().chain(credentials.variables(suffix)));
    }
}

fn heading(api: Option<&Api>) -> Page {
    let mut page = Page::default();
    page.note("Binds each action of the model to a request. `tlafuzz doctor` checks it, and `tlafuzz fuzz` runs it.");
    api.iter()
        .filter(|it| !it.document.title.is_empty())
        .for_each(|it| page.note(&format!("The API: {}", it.document.title)));
    page
}

fn target(settings: &Settings, api: Option<&Api>, actor: Option<&str>, page: &mut Page) {
    page.section("target");
    page.note("The only address that is called. Fuzzing makes and deletes data, so use an instance meant for tests.");
    if let Some(api) = api.filter(|api| !api.prefix(None).is_empty()) {
        page.note(&format!("Leave {} out of it: the requests have that.", api.prefix(None)));
    }
    page.set(
        "base_url",
        verbatim(settings.base_url.as_ref().map_or(PLACEHOLDER_URL, Url::as_str).trim_end_matches('/')),
    );
    if let Some(openapi) = &settings.openapi {
        page.note("Responses are checked against this document's schemas.");
        page.set("openapi", openapi.as_str());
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

fn suggest_reset(api: Option<&Api>, page: &mut Page) {
    let hook = api.and_then(|api| Some((api, api.document.operations.iter().find(|it| is_wipe(it))?)));
    let request = hook.map(|(api, hook)| format!("{} {}{}", hook.method, api.prefix(Some(hook)), hook.path));
    page.note("To start each trace from an empty service, as exact guards need, use one of these:");
    page.example(&format!(
        "reset = {{ request = {} }}",
        toml::Value::from(request.as_deref().unwrap_or("POST /reset"))
    ));
    page.example("reset = { command = [\"./reset.sh\"] }\nreset = { sqlite = \"app.db\" }");
}

fn model(settings: &Settings, spec: &str, page: &mut Page) {
    page.section("model");
    page.set("spec", spec);
    settings.cfg.iter().for_each(|cfg| page.set("cfg", cfg.as_str()));
    if !settings.libraries.is_empty() {
        page.set("libraries", settings.libraries.clone());
    }
    settings.engine.and_then(|it| toml::Value::try_from(it).ok()).into_iter().for_each(|it| page.set("engine", it));
}

fn why(omission: Omission) -> String {
    match omission {
        Omission::Disruptive => {
            "they may wipe what the trace did not make, move what it did, or end the session".to_owned()
        }
        Omission::Body => "their bodies are neither JSON nor a form".to_owned(),
        Omission::Unmade => format!("they need a resource that the model lacks (it takes {MOST_KINDS} at most)"),
        Omission::Crowded => format!("the model takes {MOST_ACTIONS} actions for each resource, and as many others"),
    }
}

fn omissions(api: &Api, selection: &Selection) -> Vec<String> {
    let note = |reasons: &[(Omission, usize)]| {
        let (count, example) = (reasons.len() as u64, api.document.operations[reasons[0].1].line());
        format!("Left out {}, such as {example}, as {}", counted(count, "operation"), why(reasons[0].0))
    };
    selection.left_out.chunk_by(|a, b| a.0 == b.0).map(note).collect()
}

/// `held` are the ids of operations.
fn holds(mut held: Vec<String>, settings: &Settings) -> Option<String> {
    held.retain(|id| !settings.allow_writes.contains(id));
    held.dedup();
    let list = listed("Held back, as each may change what was there before", &held)?;
    Some(format!("{list}. To send them, set a real `target.reset`, or put their ids in `target.allow_writes`"))
}
