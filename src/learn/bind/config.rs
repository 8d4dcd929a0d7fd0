//! The tlafuzz.toml of a learnt model.

use std::collections::BTreeSet;

use super::plan::{Action, Plan};
use crate::learn::rules::model::{Model, Part, Rule};
use crate::learn::toml_writer::Page;

/// What the config says besides its model and its actions. It holds no secret.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// The config that has the target and the actors.
    pub extends: Option<String>,
    pub target: toml::Table,
    /// The headers of each actor that a flag gave.
    pub actors: Vec<(String, Vec<(String, String)>)>,
    pub detect: toml::Table,
}

impl Surroundings {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.note(
            "Written by `tlafuzz learn`. It binds each action of the model to a request, and `tlafuzz fuzz` runs it.",
        );
        if let Some(base) = &self.extends {
            page.note("The target, the actors and the waivers come from this config.");
            page.set("extends", base.as_str());
        }
        if !self.target.is_empty() {
            page.section("target");
            self.target.iter().for_each(|(key, value)| page.set(key, value.clone()));
        }
        for (name, headers) in &self.actors {
            page.table("actors", name);
            page.set_all("headers", headers.clone());
        }
        let mut detect = self.detect.clone();
        detect.entry("law_violation").or_insert(true.into());
        page.section("detect");
        detect.into_iter().for_each(|(key, value)| page.set(&key, value));
        page
    }
}

impl Plan {
    /// Every action, and no model.
    pub fn bare_config(&self, surroundings: &Surroundings) -> String {
        let mut page = surroundings.page();
        for action in &self.actions {
            let members = |sort: usize| self.sorts[sort].members.clone().into();
            self.write_action(action, members, Vec::new(), &mut page);
        }
        page.text
    }

    /// `reused` are the kinds whose ids the service gives out again.
    pub fn config(
        &self,
        surroundings: &Surroundings,
        (model, spec): (&Model, &str),
        reused: &BTreeSet<usize>,
    ) -> String {
        let mut page = surroundings.page();
        page.section("model");
        page.set("spec", spec);
        let bound = |rule: &'_ Rule| self.actions.iter().find(|action| action.head.name == rule.head.name);
        for (rule, action) in model.rules.iter().filter_map(|rule| Some((rule, bound(rule)?))) {
            let conditions = action.head.params.iter().filter_map(|param| {
                let (table, name) = (self.kinds.get(param.sort)?.id_table(), &param.name);
                match param.part {
                    Part::Made => Some(format!("{name} not in {table}")),
                    Part::Named if reused.contains(&param.sort) => {
                        Some(format!("key_of({table}, {table}[{name}]) == {name}"))
                    }
                    _ => None,
                }
            });
            self.write_action(action, |sort| self.sorts[sort].name.as_str().into(), conditions.collect(), &mut page);
            let notation = model.notation(rule);
            page.set_all("expect", rule.shows.iter().map(|(term, shown)| (notation.term(term), shown.as_str())));
            if rule.may_refuse {
                page.note("Some of its refusals are not explained. Remove this once its guard is exact.");
                page.set("may_refuse", true);
            }
        }
        page.text
    }

    fn write_action(
        &self,
        action: &Action,
        set: impl Fn(usize) -> toml::Value,
        conditions: Vec<String>,
        page: &mut Page,
    ) {
        page.table("actions", &action.head.name);
        let given = action.head.params.iter().filter(|param| param.part != Part::Picked);
        page.set_all("params", given.map(|param| (param.name.clone(), set(param.sort))));
        if !conditions.is_empty() {
            page.set("when", conditions.join(" and "));
        }
        page.text += &action.request;
        page.set_all("save", action.saves.clone());
    }
}
