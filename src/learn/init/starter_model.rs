//! A first model of a document: its resources' lifecycles, with names for everything in it.
//!
//! It knows no business rules, so every action may be refused, and it forbids only what nearly every API does.

use itertools::Itertools;
use reqwest::Method;

use super::api::Api;
use super::id_source::IdSource;
use super::selection::{Deed, Kind, Pick, Selection};
use crate::api::Effect;
use crate::learn::names::{Names, camel, pascal, words};
use crate::learn::request_draft::{Draft, Field};
use crate::learn::rules::model::{Param, Part};
use crate::learn::rules::vocabulary::Sort;
use crate::openapi::Operation;

/// Verbs become states of their things while the model stays this small.
const MOST_STATES: usize = 20_000;
const MOST_CHOICE_PARAMS: usize = 2;

/// A kind of thing, as the model and the config call it.
pub struct Lifecycle {
    pub kind: Kind,
    pub noun: String,
    pub param: String,
    pub variable: String,
    /// The kind that holds it, and the name of both the variable and the table that say which one does.
    pub parent: Option<(usize, String)>,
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
    /// The user, the innermost thing that is there, the one that it makes, and then the choices.
    pub params: Vec<Param>,
    /// The fields whose values are those last parameters.
    pub choices: Vec<(Field, String)>,
}

pub struct Starter<'a> {
    pub api: &'a Api,
    pub lifecycles: Vec<Lifecycle>,
    pub actions: Vec<Action<'a>>,
    /// Those of the kinds come first, in their order.
    pub sorts: Vec<Sort>,
}

impl<'a> Starter<'a> {
    pub fn new(api: &'a Api, selection: &'a Selection, has_actors: bool) -> Self {
        let mut names = Names::default();
        let users = Vec::from(["user1", "user2"].map(|user| names.claim(user)));
        let (lifecycles, sorts) =
            (0..selection.kinds.len()).map(|index| lifecycle(api, selection, index, &mut names)).unzip();
        let mut starter = Self { api, lifecycles, actions: Vec::new(), sorts };
        if has_actors {
            starter.sorts.push(Sort {
                name: "Users".to_owned(),
                noun: "user".to_owned(),
                members: users,
                ..Sort::default()
            });
        }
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

    fn action(&mut self, pick: &'a Pick, has_user: bool, names: &mut Names) -> Action<'a> {
        let (operation, chain) = (&self.api.document.operations[pick.operation], self.chain(pick.kind));
        let is_unnamed = *operation.name == operation.line() || words(&operation.name).is_empty();
        let verb = match pick.deed {
            Deed::Make if operation.method == Method::PUT => Some("put new"),
            Deed::Make if is_unnamed => Some("create"),
            Deed::Read | Deed::Update | Deed::Delete if is_unnamed => Some(operation.method.as_str()),
            _ => None,
        };
        let wanted = match verb.zip(chain.last()) {
            Some((verb, own)) => format!("{verb} {}", own.noun),
            None if is_unnamed => operation.line().split('/').filter(|part| !part.ends_with('}')).join(" "),
            None => operation.name.to_string(),
        };
        let param = |name: &str, sort, part| Param { name: name.to_owned(), sort, part };
        let mut params = Vec::from_iter(has_user.then(|| param("u", self.lifecycles.len(), Part::Caller)));
        let made = pick.kind.filter(|_| pick.deed == Deed::Make);
        let named = made.map_or(pick.kind, |kind| self.lifecycles[kind].parent.as_ref().map(|(parent, _)| *parent));
        for (kind, part) in [(named, Part::Named), (made, Part::Made)] {
            params.extend(kind.map(|kind| param(&self.lifecycles[kind].param, kind, part)));
        }
        let name = names.claim(&pascal(&wanted, "Call"));

        let (draft, role) = (Draft::new(&self.api.document, operation), &self.api.resources.roles[pick.operation]);
        let named = role.needs.iter().take(chain.len()).filter(|need| !self.api.is_enumerated(pick.operation, need));
        let ids: Vec<_> =
            named.flat_map(|need| &role.path_params[need.params.clone()]).cloned().map(Field::Path).collect();
        let fields = draft.open_fields().into_iter().filter(|field| !ids.contains(field));
        let (mut locals, mut choices) = (names.clone(), Vec::new());
        for (field, values) in fields.filter_map(|it| Some((it.clone(), draft.choices(&it)?))).take(MOST_CHOICE_PARAMS)
        {
            let known = self.sorts.iter().position(|sort| sort.is_quoted && sort.members == values);
            let sort = known.unwrap_or_else(|| {
                let name = names.claim(&format!("{}Values", pascal(field.name(), "Field")));
                self.sorts.push(Sort { name, members: values, is_quoted: true, ..Sort::default() });
                self.sorts.len() - 1
            });
            let name = locals.claim(&camel(field.name(), "Field"));
            params.push(param(&name, sort, Part::Choice));
            choices.push((field, name));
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

fn lifecycle(api: &Api, selection: &Selection, index: usize, names: &mut Names) -> (Lifecycle, Sort) {
    let kind = selection.kinds[index].clone();
    let resource = &api.resources.all[kind.resource];
    let noun = camel(&resource.noun, "Thing");
    let param = names.claim(&if noun.starts_with(['u', 's', 'x', 'y']) {
        noun.chars().take(2).collect()
    } else {
        noun[..1].to_owned()
    });
    let stem = if param.len() == 1 { param.clone() } else { noun.clone() };
    let members = (1..=2).map(|it| names.claim(&format!("{stem}{it}")));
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
    let name = names.claim_set(&noun);
    let parent = kind.chain.iter().rev().nth(1).map(|parent| {
        (
            *parent,
            names.claim(&camel(&format!("{noun} {}", api.resources.all[selection.kinds[*parent].resource].noun), "")),
        )
    });
    let sort = Sort { name, noun: noun.clone(), members, ..Sort::default() };
    let variable = names.claim(&noun);
    (Lifecycle { variable, kind, noun, param, parent, tables, can_be_deleted, stays_deleted, verbs: Vec::new() }, sort)
}
