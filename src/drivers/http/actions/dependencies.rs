//! Whether steps may be sent together: none may depend on what another saves.

use std::collections::BTreeSet;
use std::sync::Arc;

use minijinja::Value;

use crate::config::Action;
use crate::drivers::http::client::ApiClient;
use crate::drivers::http::template_scope::{Names, Scope};
use crate::trace::Step;

/// A place among the saved names. It stops short where an index depends on the response.
struct Entry {
    path: Vec<Value>,
    is_whole: bool,
}

impl ApiClient {
    /// Also false if one of the steps cannot be sent now.
    pub fn can_go_together(&self, steps: &[Step]) -> bool {
        let mut members = Vec::new();
        for step in steps.iter().filter(|step| !step.is_fault()) {
            match self.config.actions.get(&step.action).filter(|action| !action.has_sequel() && action.before.is_none())
            {
                Some(action) => members.push((action, self.step_scope(step, 0))),
                None => return false,
            }
        }
        let entries = Vec::from_iter(members.iter().map(|(action, scope)| saved_entries(action, scope)));
        steps.iter().filter(|step| !step.is_fault()).enumerate().all(|(index, step)| {
            let (action, own) = (members[index].0, &entries[index]);
            let Some(looks) = self.looks(action, step, self.names.clone()) else { return false };
            let others = entries.iter().enumerate().filter(|(other, _)| *other != index);
            others.flat_map(|(_, entries)| entries).all(|entry| {
                let is_shared = own.iter().any(|own| own.path.iter().zip(&entry.path).all(|(a, b)| a == b));
                let is_judged_by = || self.names.holds(&entry.path) && is_read_to_judge(action, entry);
                !(is_shared || self.is_read_to_send(action, step, entry, &looks) || is_judged_by())
            })
        })
    }

    /// The request that a step gives with these saved names, if it can be sent.
    fn looks(&self, action: &Action, step: &Step, names: Arc<Names>) -> Option<String> {
        let scope = Scope { names: names.clone(), old: Some(names), ..self.step_scope(step, 0) };
        self.check_when(action, &scope).ok()?;
        let actor = self.actor_of(&action.request, &scope).ok()?;
        let request = self.render(&action.request, &scope.value()).ok()?;
        Some(format!("{actor:?} {} {:?} {:?}", request.url, request.headers, request.body))
    }

    /// Templates cannot say which entry of a table they read, so the entry is changed to see if that shows.
    fn is_read_to_send(&self, action: &Action, step: &Step, entry: &Entry, looks: &str) -> bool {
        let name = entry.path[0].to_string();
        let is_named = |names: &BTreeSet<String>| names.contains(&name) || names.contains("old");
        let mut credentials = self.config.actors.values().flat_map(|actor| {
            let (headers, keys) = (actor.headers.iter().map(|(_, it)| it), actor.keys.iter().map(|(_, it)| it));
            headers.chain(keys).chain(&actor.basic)
        });
        let in_headers = credentials.any(|value| is_named(&value.names()));
        let is_table_read =
            is_named(&action.request.reads) || action.when.as_ref().is_some_and(|when| is_named(&when.names()));
        let shows = |stand_in: Value| {
            let mut names = self.names.clone();
            Arc::make_mut(&mut names).apply(&[(entry.path.clone(), stand_in)]);
            self.looks(action, step, names).is_none_or(|changed| changed != looks)
        };
        in_headers
            || is_table_read
                && (!entry.is_whole
                    || entry.path.len() == 1
                    || [Value::from("changed"), Value::from(())].into_iter().any(shows))
    }
}

fn saved_entries(action: &Action, scope: &Scope) -> Vec<Entry> {
    let scope = scope.value();
    let entries = action.request.saves.iter().map(|save| {
        let indices = save.indices.iter().map_while(|index| index.defined(&scope).ok());
        let path = Vec::from_iter(std::iter::once(Value::from(save.name.as_str())).chain(indices));
        Entry { is_whole: path.len() > save.indices.len(), path }
    });
    entries.collect()
}

/// A response may rightly show the value that another member is about to replace.
fn is_read_to_judge(action: &Action, entry: &Entry) -> bool {
    let conditions = action.asserts.iter().chain(&action.refused).chain(&action.request.ok);
    let mut expressions = action.expectations.iter().map(|it| &it.observed).chain(conditions);
    expressions
        .any(|expression| expression.names().iter().any(|name| name == "old" || entry.path[0].as_str() == Some(name)))
}
