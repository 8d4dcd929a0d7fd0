//! A first model of a document: its resources' lifecycles, with names for everything in it.
//!
//! It knows no business rules, so every action may be refused, and it forbids only what nearly every API does.

use itertools::Itertools;
use reqwest::Method;

use super::api::Api;
use super::id_source::IdSource;
use super::names::{Names, camel, line, pascal, plural, words};
use super::request_draft::{Draft, Field};
use super::selection::{Deed, Kind, Pick, Selection};
use crate::openapi::{Effect, Operation};

/// Verbs become states of their things while the model stays this small.
const MOST_STATES: usize = 20_000;
const MOST_CHOICE_PARAMS: usize = 2;

/// A kind of thing, as the model and the config call it.
pub struct Lifecycle {
    pub kind: Kind,
    pub noun: String,
    pub set: String,
    pub members: Vec<String>,
    pub param: String,
    pub variable: String,
    /// The config's tables, one for each path parameter that picks a thing out.
    pub tables: Vec<String>,
    pub can_be_deleted: bool,
    /// The document gives reason to claim that a deleted thing cannot be read.
    pub stays_deleted: bool,
    /// The actions whose names are states.
    pub verbs: Vec<String>,
}

pub struct Action<'a> {
    pub name: String,
    pub pick: &'a Pick,
    pub operation: &'a Operation,
    pub has_user: bool,
    /// Each parameter with its set: the user, the things from the outermost in, and then the choices.
    pub params: Vec<(String, String)>,
    /// The fields whose values are those last parameters.
    pub choices: Vec<(Field, String)>,
}

pub struct Starter<'a> {
    pub api: &'a Api,
    pub lifecycles: Vec<Lifecycle>,
    pub actions: Vec<Action<'a>>,
    /// The values of enums, by the name of their set.
    pub enums: Vec<(String, Vec<String>)>,
}

impl<'a> Starter<'a> {
    pub fn new(api: &'a Api, selection: &'a Selection, has_actors: bool) -> Self {
        let mut names = Names::default();
        let lifecycles = (0..selection.kinds.len()).map(|index| lifecycle(api, selection, index, &mut names)).collect();
        let mut starter = Self { api, lifecycles, actions: Vec::new(), enums: Vec::new() };
        for pick in &selection.picks {
            let action = starter.action(pick, has_actors && api.is_personal(pick.operation), &mut names);
            starter.actions.push(action);
        }
        starter.track_verbs();
        starter
    }

    /// The kinds in an action's parameters, outermost first.
    pub fn chain(&self, kind: Option<usize>) -> Vec<&Lifecycle> {
        kind.iter().flat_map(|kind| &self.lifecycles[*kind].kind.chain).map(|it| &self.lifecycles[*it]).collect()
    }

    /// `[b][c]`, for a collection in a bucket.
    pub fn index(&self, lifecycle: &Lifecycle) -> String {
        lifecycle.kind.chain.iter().map(|kind| format!("[{}]", self.lifecycles[*kind].param)).collect()
    }

    fn action(&mut self, pick: &'a Pick, has_user: bool, names: &mut Names) -> Action<'a> {
        let (operation, chain) = (&self.api.document.operations[pick.operation], self.chain(pick.kind));
        let is_unnamed = *operation.name == line(operation) || words(&operation.name).is_empty();
        let verb = match pick.deed {
            Deed::Make if operation.method == Method::PUT => Some("put new"),
            Deed::Make if is_unnamed => Some("create"),
            Deed::Read | Deed::Update | Deed::Delete if is_unnamed => Some(operation.method.as_str()),
            _ => None,
        };
        let wanted = match verb.zip(chain.last()) {
            Some((verb, own)) => format!("{verb} {}", own.noun),
            None if is_unnamed => line(operation).split('/').filter(|part| !part.ends_with('}')).join(" "),
            None => operation.name.to_string(),
        };
        let mut params = Vec::from_iter(has_user.then(|| ("u".to_owned(), "Users".to_owned())));
        params.extend(chain.iter().map(|it| (it.param.clone(), it.set.clone())));
        let name = names.claim(&pascal(&wanted, "Call"));

        let (draft, role) = (Draft::new(&self.api.document, operation), &self.api.resources.roles[pick.operation]);
        let named = role.needs.iter().take(chain.len()).filter(|need| !self.api.is_enumerated(pick.operation, need));
        let ids: Vec<_> =
            named.flat_map(|need| &role.path_params[need.params.clone()]).cloned().map(Field::Path).collect();
        let fields = draft.open_fields().into_iter().filter(|field| !ids.contains(field));
        let (mut locals, mut choices) = (names.clone(), Vec::new());
        for (field, values) in fields.filter_map(|it| Some((it.clone(), draft.choices(&it)?))).take(MOST_CHOICE_PARAMS)
        {
            let set = match self.enums.iter().find(|(_, known)| *known == values) {
                Some((set, _)) => set.clone(),
                None => {
                    let set = names.claim(&format!("{}Values", pascal(field.name(), "Field")));
                    self.enums.push((set.clone(), values));
                    set
                }
            };
            let param = locals.claim(&camel(field.name(), "Field"));
            params.push((param.clone(), set));
            choices.push((field, param));
        }
        Action { name, pick, operation, has_user, params, choices }
    }

    fn track_verbs(&mut self) {
        // There are two things of each kind.
        let size = |it: &Lifecycle| (2 + usize::from(it.can_be_deleted) + it.verbs.len()).pow(2);
        for action in self.actions.iter().filter(|action| action.pick.deed == Deed::Verb) {
            let Some(kind) = action.pick.kind else { continue };
            self.lifecycles[kind].verbs.push(action.name.clone());
            if self.lifecycles.iter().map(size).product::<usize>() > MOST_STATES {
                self.lifecycles[kind].verbs.pop();
            }
        }
    }
}

pub fn documents_absence(operation: &Operation) -> bool {
    operation.statuses.iter().any(|status| ["404", "410", "4XX"].contains(&status.as_str()))
}

fn lifecycle(api: &Api, selection: &Selection, index: usize, names: &mut Names) -> Lifecycle {
    let kind = selection.kinds[index].clone();
    let resource = &api.resources.all[kind.resource];
    let noun = camel(&resource.noun, "Thing");
    let param = names.claim(&if noun.starts_with('u') { "x".to_owned() } else { noun[..1].to_owned() });
    let stem = if param.len() == 1 { param.clone() } else { noun.clone() };
    let members = (1..=if kind.chain.len() == 1 { 2 } else { 1 }).map(|it| names.claim(&format!("{stem}{it}")));
    let members = members.collect();
    let tables = resource.id_names.iter().enumerate().map(|(place, called)| match called.first() {
        Some(called) if place + 1 < resource.id_names.len() => {
            names.claim(&format!("{noun}_{}", camel(called, "Part")))
        }
        _ => names.claim(&format!("{noun}_id")),
    });
    let tables = tables.collect();

    let doing = |deed: Deed| {
        let picks = selection.picks.iter().filter(move |pick| pick.kind == Some(index) && pick.deed == deed);
        picks.map(|pick| &api.document.operations[pick.operation])
    };
    // A DELETE that answers with a body or a 202 often cancels, archives or only begins.
    let is_final = |delete: &Operation| delete.statuses.iter().filter(|it| it.starts_with('2')).eq(["204"]);
    // What is made behind the model's back may get a deleted thing's id.
    let makes_unseen = |pick: &Pick| {
        let (operation, role) = api.operation(pick.operation);
        let says_created = operation.statuses.iter().any(|status| status == "201");
        let is_near = pick.kind.is_none_or(|other| kind.chain.contains(&other));
        matches!(pick.deed, Deed::Verb | Deed::OtherWrite)
            && (role.makes(kind.resource) || is_near && says_created && role.effect != Effect::Create)
    };
    let can_be_deleted = doing(Deed::Delete).next().is_some();
    let stays_deleted = can_be_deleted
        && doing(Deed::Delete).all(is_final)
        && doing(Deed::Read).all(documents_absence)
        && !kind.sources.contains(&IdSource::Guess)
        && !selection.picks.iter().any(makes_unseen);
    let set = plural(&pascal(&noun, ""));
    Lifecycle {
        set: names.claim(if set == "Users" { "Accounts" } else { &set }),
        variable: names.claim(&noun),
        kind,
        noun,
        members,
        param,
        tables,
        can_be_deleted,
        stays_deleted,
        verbs: Vec::new(),
    }
}
