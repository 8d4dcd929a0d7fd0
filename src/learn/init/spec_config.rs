//! A spec's actions as tables of the config: requests where a document has them, and placeholders where not.

use super::matching;
use super::own_writes::{Wants, hold_back};
use super::spec_actions::{Action, Param};
use crate::api::{ApiMap, Effect, KeySource, Need, Want, names_the_caller};
use crate::learn::names::{Names, camel, words};
use crate::learn::request_draft::{Draft, Field};
use crate::learn::toml_writer::{Page, key_expression};

/// A resource whose ids an action saves.
struct Saved {
    resource: usize,
    maker: usize,
    /// The set that names its entities.
    set: Option<String>,
    tables: Vec<String>,
    sources: Vec<KeySource>,
}

/// For a response that the document does not describe.
const ID_GUESS: &str =
    "body.id | default(body.data.id) | default(headers.location | split('/') | last if headers.location)";

pub struct SpecBinding<'a> {
    api: Option<&'a ApiMap>,
    actions: &'a [Action],
    operations: Vec<Option<usize>>,
    saved: Vec<Saved>,
    has_actors: bool,
}

impl<'a> SpecBinding<'a> {
    pub fn new(api: Option<&'a ApiMap>, actions: &'a [Action], has_actors: bool) -> Self {
        let mut operations = api.map_or_else(|| vec![None; actions.len()], |api| matching::operations(api, actions));
        actions.iter().zip(&mut operations).filter(|(it, _)| it.obstacle.is_some()).for_each(|(_, it)| *it = None);
        let mut binding = Self { api, actions, operations, saved: Vec::new(), has_actors };
        let mut names = Names::default();
        actions.iter().flat_map(|action| &action.params).for_each(|param| drop(names.claim(&param.name)));
        for maker in 0..actions.len() {
            let saved = binding.saved_by(maker, &mut names);
            binding.saved.extend(saved);
        }
        binding
    }

    fn saved_by(&self, maker: usize, names: &mut Names) -> Option<Saved> {
        let api = self.api?;
        let (operation, role) = api.operation(self.operations[maker]?);
        let resource = role.collection.filter(|_| role.effect == Effect::Create)?;
        let (made, param) = (&api.resources.all[resource], self.entity(&self.actions[maker], resource)?);
        let sent = Draft::new(api, operation).open_fields();
        let sent = Vec::from_iter(sent.iter().filter(|field| matches!(field, Field::Body(_))).map(Field::name));
        let sources = made.declared_sources(&api.document, operation, &sent)?;
        let known = self.saved.iter().find(|saved| saved.resource == resource).map(|saved| saved.tables.clone());
        let fresh = || sources.iter().map(|_| names.claim(&format!("{}_id", camel(&made.noun, "Thing")))).collect();
        Some(Saved { resource, maker, set: param.set.clone(), tables: known.unwrap_or_else(fresh), sources })
    }

    /// The parameter that names an entity of the resource: by its set, its name or its initial.
    fn entity(&self, action: &'a Action, resource: usize) -> Option<&'a Param> {
        let noun = &self.api?.resources.all[resource].noun;
        let set = self.saved.iter().find(|saved| saved.resource == resource).and_then(|saved| saved.set.as_ref());
        let mut params = action.params.iter();
        let named = params.clone().find(|param| set.is_some() && param.set.as_ref() == set || param.stands_for(noun));
        named.or_else(|| params.find(|param| noun.starts_with(&param.name) && !is_caller(param)))
    }

    /// The parameter that says who sends an action.
    fn caller(&self, index: usize) -> Option<&'a Param> {
        let (api, operation, action) = (self.api?, self.operations[index]?, &self.actions[index]);
        let role = &api.resources.roles[operation];
        let entities = role.needs.iter().map(|need| need.resource).chain(role.collection);
        let entities: Vec<_> =
            entities.filter_map(|resource| self.entity(action, resource)).map(|it| &it.name).collect();
        let caller = action.params.iter().find(|param| is_caller(param) && !entities.contains(&&param.name));
        caller.filter(|_| self.has_actors && api.is_personal(operation))
    }

    /// The actors that parameters choose.
    pub fn callers(&self) -> Vec<&str> {
        let params = (0..self.actions.len()).filter_map(|index| self.caller(index));
        let mut names: Vec<_> = params.flat_map(|param| &param.values).filter_map(|value| value.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Whether an action that needs credentials does not say whose.
    pub fn needs_default_actor(&self) -> bool {
        let is_personal =
            |index: usize| self.api.zip(self.operations[index]).is_some_and(|(api, it)| api.is_personal(it));
        (0..self.actions.len()).any(|index| is_personal(index) && self.caller(index).is_none())
    }

    /// Gives what is left for the user to do, and the ids of the operations that are held back.
    pub fn write(&self, page: &mut Page) -> (Vec<String>, Vec<String>) {
        let mut held = Vec::new();
        page.gap();
        page.note(
            "An action is sent whether or not the model allows it, and the answer must agree with the model. Keep a \
             new id with `save`, and check a response against an operator or a variable with `expect`:",
        );
        page.example("when = \"j not in id\"\nsave = { \"id[j]\" = \"body.id\" }");
        page.example("expect = { \"Status(j)\" = \"body.status\" }");
        let (mut placeholders, mut unsure, mut notes) = (Vec::new(), Vec::new(), Vec::new());
        for (index, action) in self.actions.iter().enumerate() {
            let mut table = Page::default();
            table.table("actions", &action.name);
            action.write_params(&mut table);
            let is_complete = match self.api.zip(self.operations[index]) {
                Some((api, operation)) => self.write_request(api, index, operation, &mut table, &mut held),
                None => {
                    write_placeholder(action, &mut table);
                    placeholders.extend(action.obstacle.is_none().then(|| action.name.clone()));
                    true
                }
            };
            if let Some(obstacle) = &action.obstacle {
                notes.push(format!("{} is commented out: {obstacle}", action.name));
                page.gap();
                page.note(&format!("TODO: {obstacle}"));
                page.example(table.text.trim());
                continue;
            }
            let has_doubts = !is_complete || action.params.iter().any(|param| param.doubt.is_some());
            unsure.extend(has_doubts.then(|| action.name.clone()));
            page.text += &table.text;
        }
        let heading = if self.api.is_some() { "No operation matches" } else { "Write the requests of" };
        notes.extend(listed(&format!("{heading} these actions, which are placeholders"), &placeholders));
        notes.extend(listed("See the TODO on the parameters of", &unsure));
        let all = self.api.iter().flat_map(|api| api.document.operations.iter().enumerate());
        let unused: Vec<_> =
            all.filter(|(it, _)| !self.operations.contains(&Some(*it))).map(|(_, it)| it.line()).collect();
        notes.extend(listed("No action matches these operations", &unused));
        (notes, held)
    }

    /// The expression for a key of the entity that one of an action's parameters names.
    fn key(&self, api: &ApiMap, (index, operation): (usize, usize), want: &Want) -> Option<String> {
        let own = api.aimed_by_field(operation).or(api.operation(operation).1.needs.last().map(|need| need.resource));
        let (resource, key) = match want {
            Want::Aimed(key) => (own?, key),
            Want::Own(resources, key) if resources.len() == 1 => (resources[0], key),
            _ => return None,
        };
        let saved = self.saved.iter().find(|saved| saved.resource == resource && saved.maker != index)?;
        let (table, entity) = (saved.tables.last()?, self.entity(&self.actions[index], resource)?);
        api.resources.all[resource].has_in_path(key).then(|| format!("{table}[{}]", entity.name))
    }

    /// Says whether every parameter, of the action and of the path, found its place.
    fn write_request(&self, api: &ApiMap, index: usize, place: usize, page: &mut Page, held: &mut Vec<String>) -> bool {
        let (action, (operation, role)) = (&self.actions[index], api.operation(place));
        let (mut draft, mut used) = (Draft::new(api, operation), Vec::new());
        for Need { resource, params } in &role.needs {
            let Some(entity) = self.entity(action, *resource) else { continue };
            let Some(saved) = self.saved.iter().find(|saved| saved.resource == *resource) else { continue };
            for (name, table) in role.path_params[params.clone()].iter().zip(&saved.tables) {
                draft.fill(Field::Path(name.clone()), format!("{table}[{}]", entity.name));
            }
            used.push(&entity.name);
        }
        let key = |want: &Want| self.key(api, (index, place), want);
        let has_own_path = used.len()
            == role.needs.iter().filter(|need| !api.is_given(api.operation(place).0, role.param(need))).count();
        let wants =
            if has_own_path || role.effect == Effect::Read { Wants::of(api, place, &mut draft, key) } else { None };
        let mut saves = Vec::new();
        if let Some(saved) = self.saved.iter().find(|saved| saved.maker == index)
            && let Some(entity) = self.entity(action, saved.resource)
        {
            let entries = saved.tables.iter().map(|table| format!("{table}[{}]", entity.name));
            saves.extend(entries.zip(saved.sources.iter().map(|it| key_expression(it).unwrap_or(ID_GUESS.to_owned()))));
            page.set("when", format!("{} not in {}", entity.name, saved.tables[0]));
            used.push(&entity.name);
        }
        if let Some(caller) = self.caller(index) {
            page.set("actor", format!("{{{{ {} }}}}", caller.name));
            used.push(&caller.name);
        }
        // An entity whose id nothing saves goes by the model's name for it.
        for field in draft.open_fields() {
            let need = role.needs.iter().find(|it| field == Field::Path(role.path_params[it.params.end - 1].clone()));
            let named = action.params.iter().find(|param| param.stands_for(field.name()));
            if let Some(param) = named.or_else(|| self.entity(action, need?.resource)) {
                let saved = self.saved.iter().find(|it| it.set.is_some() && it.set == param.set && it.maker != index);
                let table = saved.and_then(|saved| saved.tables.last());
                draft.fill(field, table.map_or_else(|| param.name.clone(), |table| format!("{table}[{}]", param.name)));
                used.push(&param.name);
            }
        }
        if !saves.is_empty() {
            draft.freshen_names(api, &action.params.iter().map(|param| param.name.as_str()).collect::<Vec<_>>());
        }
        // A model's own name for an entity may be that of an old one.
        let is_param = |expression: &str| action.params.iter().any(|param| param.name == expression);
        match wants.filter(|wants| !wants.any_new(|field| draft.expression(field).is_some_and(is_param))) {
            Some(wants) => {
                let params = Vec::from_iter(action.params.iter().map(|param| param.name.as_str()));
                wants.fill(&mut draft, &params, key, |want| matches!(want, Want::New | Want::NewIfAble));
            }
            None => {
                hold_back(api, place, page);
                held.push(operation.name.to_string());
            }
        }
        let unused: Vec<_> = action.params.iter().filter(|param| !used.contains(&&param.name)).collect();
        unused.iter().for_each(|param| page.note(&format!("TODO: use `{}` in the request.", param.name)));
        let made_up: Vec<_> = draft.open_fields().into_iter().filter(|field| matches!(field, Field::Path(_))).collect();
        made_up.iter().for_each(|field| page.note(&format!("TODO: the path's {{{}}} is made up.", field.name())));
        draft.write(&draft.operation.base_path, page);
        page.set_all("save", saves);
        unused.is_empty() && made_up.is_empty() && draft.is_sendable()
    }
}

fn is_caller(param: &Param) -> bool {
    param.names().any(names_the_caller)
        && !param.values.is_empty()
        && param.values.iter().all(|value| value.as_str().is_some_and(|name| !name.is_empty()))
}

fn write_placeholder(action: &Action, page: &mut Page) {
    page.note("TODO: write the request, and remove this `when`, which keeps it from being sent.");
    page.set("when", "false");
    let params: String = action.params.iter().map(|param| format!("/{{{{ {} }}}}", param.name)).collect();
    page.set("request", format!("POST /{}{params}", words(&action.name).join("-")));
}

const MOST_LISTED: usize = 20;

/// `heading: a, b`, unless there is nothing to list.
pub fn listed(heading: &str, items: &[String]) -> Option<String> {
    let (shown, rest) = items.split_at(items.len().min(MOST_LISTED));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    (!items.is_empty()).then(|| format!("{heading}: {}{more}", shown.join(", ")))
}
