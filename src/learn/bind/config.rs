//! The tlafuzz.toml of a learnt model.

use std::collections::BTreeSet;

use super::plan::{Action, Plan};
use crate::learn::rules::model::{Model, Part};
use crate::learn::toml_writer::Page;

/// What the config says besides its model and its actions. It holds no secret.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// The config that has the target and the actors.
    pub extends: Option<String>,
    pub target: toml::Table,
    /// Those that the extended config lacks.
    pub actors: toml::Table,
    pub waivers: Vec<toml::Value>,
    pub detect: toml::Table,
    /// `target` has a namespace in its place, so that there can be several workers.
    pub has_no_reset: bool,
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
        page.note("With no reset, an action is sent only if it keeps to what its trace made.");
        page.set("own_writes_only", true);
        if !self.target.is_empty() {
            page.section("target");
            self.target.iter().for_each(|(key, value)| page.set(key, value.clone()));
        }
        let fill = |page: &mut Page, table: &toml::Value| {
            table.as_table().into_iter().flatten().for_each(|(key, value)| page.set(key, value.clone()));
        };
        for (name, actor) in &self.actors {
            page.table("actors", name);
            fill(&mut page, actor);
        }
        for waiver in &self.waivers {
            page.section("[waive]");
            fill(&mut page, waiver);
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
        let mut surroundings = surroundings.clone();
        // Workers side by side would get the ids of each other's deleted entities.
        if !reused.is_empty() && surroundings.has_no_reset {
            surroundings.target.remove("reset");
        }
        let mut page = surroundings.page();
        page.section("model");
        page.set("spec", spec);

        for (rule, action) in
            model.rules.iter().filter_map(|rule| Some((rule, &self.actions[self.place(&rule.head.name)?])))
        {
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
