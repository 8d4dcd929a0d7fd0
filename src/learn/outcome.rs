//! A learnt model as its four files.

use super::bind::config::Surroundings;
use super::bind::plan::Plan;
use super::files::CONFIG;
use super::refine::Learnt;
use super::rules::model::Rule;
use crate::openapi::Document;

pub const FILES: [&str; 4] = ["rules.md", "Api.tla", "Api.cfg", CONFIG];

const PREFACE: &str = "\
Learnt by `tlafuzz learn` from a running service. It says what that service does, and not what it should do.
An action's first lines are its guard: where they hold the service must say yes, and elsewhere it must refuse.
rules.md says the same in plain sentences. Change a rule here, and `tlafuzz fuzz` holds the service to it.";

impl Learnt {
    /// The texts of `FILES`.
    pub fn texts(&self, plan: &Plan, document: &Document, surroundings: &Surroundings) -> [String; 4] {
        let model = &self.trimmed.model;
        let comments = |rule: &Rule| {
            let conditions = model.conditions(rule).into_iter().map(|(_, sentence)| sentence);
            [rule.head.request.clone()].into_iter().chain(conditions).chain(rule.remarks.clone()).collect()
        };
        let title = if document.title.is_empty() { "the service" } else { &document.title };
        let config = plan.config(surroundings, (model, FILES[1]), &self.reused);
        [model.page(title, &self.left_out(document)), model.module(PREFACE, comments), model.cfg(), config]
    }

    /// What the model has no rule for, and why.
    pub fn left_out(&self, document: &Document) -> Vec<(String, String)> {
        let operations =
            self.trimmed.left_out.iter().map(|(index, reason)| (document.operations[*index].line(), reason.clone()));
        self.trimmed.gaps.iter().cloned().chain(operations).collect()
    }

    /// How many actions there are, and the names of those with `may_refuse`.
    pub fn actions(&self) -> (usize, Vec<&str>) {
        let rules = &self.trimmed.model.rules;
        (rules.len(), rules.iter().filter(|rule| rule.may_refuse).map(|rule| rule.head.name.as_str()).collect())
    }

    pub fn has_state(&self) -> bool {
        self.trimmed.model.has_state()
    }
}
